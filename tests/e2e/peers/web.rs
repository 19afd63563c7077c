//! A web server with a plaintext port, a TLS port and an access log.

use std::marker::PhantomData;
use std::process::Command;

use super::process::{Daemon, wait_until};
use super::site::Site;
use super::{Config, Request};
use crate::support::free_port;

pub trait Program {
    /// Writes the configuration into the site, and gives the command that serves it.
    fn command(config: &Config, site: &Site, http_port: u16, https_port: u16) -> Command;
}

pub struct WebServer<P> {
    pub daemon: Daemon,
    pub site: Site,
    pub http_port: u16,
    pub https_port: u16,
    program: PhantomData<P>,
}

impl<P: Program> WebServer<P> {
    pub fn start(config: &Config) -> Self {
        let site = Site::new(config.key);
        let (http_port, https_port) = (free_port(), free_port());
        let mut command = P::command(config, &site, http_port, https_port);
        Self {
            daemon: Daemon::start(&mut command, site.path("output").into(), https_port),
            site,
            http_port,
            https_port,
            program: PhantomData,
        }
    }

    pub fn http(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.http_port)
    }

    pub fn https(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}{path}", self.https_port)
    }

    /// Waits for `count` requests in the log, which is written after the reply, and allows no more.
    /// Apache's threads write it in any order.
    pub fn requests(&self, count: usize) -> Vec<Request> {
        let read = || std::fs::read_to_string(self.site.path("access.log")).unwrap_or_default();
        wait_until(|| read().matches('\n').count() >= count);
        let log = read();
        assert_eq!(log.lines().count(), count, "requests in the log:\n{log}");
        log.lines()
            .map(|line| serde_json::from_str(line).expect(line))
            .collect()
    }
}
