//! HTTP/3 servers on loopback, and ngtcp2's client.

use std::fs;
use std::process::Command;

use crate::peers::process::{self, program, wait_until};
use crate::peers::site::{Key, Site};
use crate::support::{Running, free_port};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    Retry,
    /// Its certificate takes 9 KB.
    LongChain,
    /// It has only a group for which the client sends no share.
    OtherGroup,
    Mutual,
    /// It prefers the draft of version 2.
    Upgrading,
    Caddy,
}

pub const KINDS: [Kind; 7] = [
    Kind::Plain,
    Kind::Retry,
    Kind::LongChain,
    Kind::OtherGroup,
    Kind::Mutual,
    Kind::Upgrading,
    Kind::Caddy,
];

pub struct Server {
    pub port: u16,
    _process: Running,
}

pub fn site() -> Site {
    let site = Site::new(Key::EcdsaP256);
    let mut request = program("openssl");
    request.args([
        "req",
        "-x509",
        "-subj",
        "/CN=localhost",
        "-key",
        &site.path("server.key"),
    ]);
    request.args(["-addext", &format!("nsComment={}", "x".repeat(8600))]);
    process::finish(request.args(["-out", &site.path("long.pem")]), "").expect_success();
    site
}

impl Server {
    pub fn start(kind: Kind, site: &Site) -> Self {
        let port = free_port();
        let mut command = match kind {
            Kind::Caddy => caddy(site, port),
            _ => ngtcp2(kind, site, port),
        };
        let process = Running::start(command.current_dir(site.root()));
        let address = format!("0100007F:{port:04X} ");
        let is_bound = || {
            fs::read_to_string("/proc/net/udp")
                .unwrap()
                .contains(&address)
        };
        assert!(wait_until(is_bound), "{command:?} did not start");
        Self {
            port,
            _process: process,
        }
    }
}

/// Runs it to its end. Its secrets are added to the file `keys`.
pub fn fetch(site: &Site, keys: &str, flags: &[String], port: u16, url: &str) {
    let mut client = program("gtlsclient");
    client.current_dir(site.root()).env("SSLKEYLOGFILE", keys);
    client.args(["-q", "--exit-on-all-streams-close", "--sni=localhost"]);
    client.args([
        "--key=client.key",
        "--cert=client.pem",
        "--initial-rtt=100ms",
    ]);
    client
        .args(flags)
        .args(["127.0.0.1", &port.to_string(), url]);
    process::finish(&mut client, "").expect_success();
}

fn ngtcp2(kind: Kind, site: &Site, port: u16) -> Command {
    let mut server = program("gtlsserver");
    server.args(match kind {
        Kind::Retry => Some("--validate-addr"),
        Kind::OtherGroup => Some("--groups=-GROUP-ALL:+GROUP-SECP384R1"),
        Kind::Mutual => Some("--verify-client"),
        Kind::Upgrading => Some("--preferred-versions=v2draft,v1"),
        _ => None,
    });
    server.args(["-q", "--initial-rtt=100ms", "-d", &site.path("www")]);
    server.args(["127.0.0.1", &port.to_string(), "server.key"]);
    server.arg(if kind == Kind::LongChain {
        "long.pem"
    } else {
        "server.pem"
    });
    server
}

fn caddy(site: &Site, port: u16) -> Command {
    let config = format!(
        "{{\nadmin off\nauto_https off\nocsp_stapling off\npersist_config off\n}}\n\
         https://:{port} {{\nbind 127.0.0.1\ntls server.pem server.key\nroot * www\nfile_server\n}}\n"
    );
    let mut server = program("caddy");
    server.args(["run", "--config", &site.write("Caddyfile", config)]);
    for folder in ["XDG_DATA_HOME", "XDG_CONFIG_HOME"] {
        server.env(folder, site.root());
    }
    server
}
