//! Which connections `--host` and `--port` let pass.

use std::net::IpAddr;

use tlscost_capture::connection::Connection;

/// An empty list lets everything pass.
pub struct Filter {
    pub hosts: Vec<String>,
    pub ports: Vec<u16>,
}

impl Filter {
    /// Plaintext has its own port and no SNI, so only addresses carry over.
    pub fn for_baseline(&self) -> Self {
        let has_names = self.hosts.iter().any(|host| address(host).is_none());
        Self {
            hosts: if has_names {
                Vec::new()
            } else {
                self.hosts.clone()
            },
            ports: Vec::new(),
        }
    }

    /// Whether the address is one of the hosts.
    pub fn lists(&self, ip: IpAddr) -> bool {
        self.hosts.iter().any(|host| address(host) == Some(ip))
    }

    /// Whether it has one of the hosts, and one of the ports, at either end.
    pub fn passes(&self, connection: &Connection) -> bool {
        let ends = [connection.client, connection.server];
        let sni = connection.tls.as_ref().and_then(|tls| tls.sni.as_deref());
        let is_named = |host: &String| {
            sni.is_some_and(|name| name.eq_ignore_ascii_case(host.trim_end_matches('.')))
        };
        let is_host =
            self.hosts.iter().any(is_named) || ends.iter().any(|end| self.lists(end.ip()));
        (self.hosts.is_empty() || is_host)
            && (self.ports.is_empty() || ends.iter().any(|end| self.ports.contains(&end.port())))
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}
