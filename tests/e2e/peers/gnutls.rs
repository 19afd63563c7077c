//! `gnutls-serv`. It answers any path with a page about the connection, and closes.

use super::Config;
use super::process::{Daemon, build, program, wait_until};
use super::site::Site;
use crate::support::free_port;

pub const PSK_IDENTITY: &str = "sensor";
pub const PSK: &str = "000102030405060708090a0b0c0d0e0f";

pub struct Gnutls {
    pub daemon: Daemon,
    pub site: Site,
    pub https_port: u16,
}

impl Gnutls {
    /// The server takes [`PSK`] if `config.suites` adds a key exchange such as `+ECDHE-PSK`.
    pub fn start(config: &Config) -> Self {
        let site = Site::new(config.key);
        let https_port = free_port();
        let source = site.write("loopback.c", include_str!("loopback.c"));
        let preload = site.path("loopback.so");
        build(program("cc").args(["-shared", "-fPIC", "-o", &preload, &source, "-ldl"]));

        // Line buffering lets a test read the output while the server runs.
        let mut command = program("stdbuf");
        command
            .env("LD_PRELOAD", preload)
            .args([
                "-oL",
                "gnutls-serv",
                "--http",
                "--port",
                &https_port.to_string(),
            ])
            .args(["--priority", &priority(config)])
            .args(["--x509certfile", &site.path("server.pem")])
            .args(["--x509keyfile", &site.path("server.key")])
            .args(["--x509cafile", &site.path("ca.pem")])
            .args([
                "--pskpasswd",
                &site.write("psk", format!("{PSK_IDENTITY}:{PSK}\n")),
            ])
            .args((!config.tickets).then_some("--noticket"))
            .args((!config.session_cache).then_some("--nodb"))
            .args(config.early_data.then_some("--earlydata"))
            .args(config.extra.split_whitespace());
        if config.require_client_certificate {
            command.args(["--require-client-cert", "--verify-client-cert"]);
        } else {
            command.arg("--disable-client-cert");
        }
        let daemon = Daemon::start(&mut command, site.path("output").into(), https_port);
        let is_on_loopback = wait_until(|| daemon.output().contains("on IPv4 127.0.0.1 port"));
        assert!(is_on_loopback, "{}", daemon.output());
        Self {
            daemon,
            site,
            https_port,
        }
    }

    pub fn https(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}{path}", self.https_port)
    }
}

fn priority(config: &Config) -> String {
    let versions = config
        .versions
        .iter()
        .map(|version| format!("+VERS-TLS{version}"));
    let parts = ["NORMAL:-VERS-ALL".to_owned()].into_iter().chain(versions);
    parts
        .chain(config.suites.map(str::to_owned))
        .collect::<Vec<_>>()
        .join(":")
}
