//! The Go `crypto/tls` server in `server.go`. It answers any path with a chunked page.

use serde_json::Value;

use super::process::{Daemon, build, program};
use super::site::{Key, Site};
use crate::support::free_port;

pub struct Go {
    pub daemon: Daemon,
    pub site: Site,
    pub https_port: u16,
}

impl Go {
    pub fn start() -> Self {
        let site = Site::new(Key::EcdsaP256);
        let https_port = free_port();
        site.write("server.go", include_str!("server.go"));
        site.write("go.mod", "module server\n\ngo 1.24\n");
        build(
            program("go")
                .args(["build", "-buildvcs=false", "-o", "server"])
                .env("CGO_ENABLED", "0")
                .current_dir(site.path("")),
        );
        let mut command = program(site.path("server"));
        command.args([
            https_port.to_string(),
            site.path("server.pem"),
            site.path("server.key"),
        ]);
        let daemon = Daemon::start(&mut command, site.path("output").into(), https_port);
        Self {
            daemon,
            site,
            https_port,
        }
    }

    /// Each request's `cipher` and `resumed`, printed before its reply.
    pub fn requests(&self) -> Vec<Value> {
        let output = self.daemon.output();
        let lines = output.lines().filter(|line| line.starts_with('{'));
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}
