//! What one client is told to do with one server.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::clients::mbedtls_prefix;
use crate::support::pick;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Curl,
    Java,
    Go,
    Gnutls,
    Mbedtls,
    Mosquitto,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http1,
    Http2,
    Mqtt,
    /// Lines, which the server sends back.
    Echo,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    Nginx,
    NginxWithoutTickets,
    NginxPadding,
    NginxAskingForCertificate,
    Go,
    GoAskingForCertificate,
    Java,
    Gnutls,
    Mosquitto,
}

#[derive(Debug)]
pub struct Script {
    pub number: u16,
    pub client: Client,
    pub protocol: Protocol,
    pub server: Server,
    pub is_tls13: bool,
    pub is_ipv6: bool,
    pub is_captured_at_server: bool,
    /// Without, the link is as fast as loopback.
    pub has_delay: bool,
    pub has_certificate: bool,
    /// With two, the second may resume the first.
    pub connections: usize,
    /// In MQTT, the first is CONNECT, and the others are pings or messages.
    pub exchanges: Vec<Exchange>,
    /// The pause before the close.
    pub linger_ms: u64,
    pub sends_disconnect: bool,
    pub sends_alert: bool,
}

#[derive(Debug)]
pub struct Exchange {
    pub pause_ms: u64,
    pub updates_keys: bool,
    pub request_bytes: usize,
    /// The server's own wait before its reply.
    pub delay_ms: u64,
    pub reply_bytes: usize,
}

const PAIRS: [(Client, Protocol); 15] = [
    (Client::Curl, Protocol::Http1),
    (Client::Curl, Protocol::Http2),
    (Client::Java, Protocol::Http1),
    (Client::Java, Protocol::Http2),
    (Client::Java, Protocol::Mqtt),
    (Client::Go, Protocol::Http1),
    (Client::Go, Protocol::Http2),
    (Client::Go, Protocol::Mqtt),
    (Client::Go, Protocol::Echo),
    (Client::Gnutls, Protocol::Http1),
    (Client::Gnutls, Protocol::Mqtt),
    (Client::Mbedtls, Protocol::Http1),
    (Client::Mbedtls, Protocol::Mqtt),
    (Client::Mosquitto, Protocol::Mqtt),
    (Client::Curl, Protocol::Http2),
];

impl Script {
    pub fn generate(number: u16, random: &mut Rng) -> Self {
        let (client, protocol) = PAIRS[usize::from(number) % PAIRS.len()];
        let is_tls13 =
            random.u8(..4) > 0 && (client != Client::Mbedtls || mbedtls_prefix().is_some());
        let is_http = matches!(protocol, Protocol::Http1 | Protocol::Http2);
        // The others are finished programs, with fewer choices.
        let follows_steps = !matches!(client, Client::Curl | Client::Mosquitto);
        let owns_socket = follows_steps && protocol != Protocol::Http2;
        let may_update = is_tls13 && owns_socket && matches!(client, Client::Java | Client::Gnutls);
        let exchanges = (0..random.usize(1..=4)).map(|_| Exchange {
            pause_ms: pick(random, &[0, 0, 30, 250]) * u64::from(follows_steps),
            updates_keys: random.u8(..8) == 0 && may_update,
            request_bytes: pick(random, &[0, 0, 0, 1, 4, 300, 20_000]),
            delay_ms: pick(random, &[0, 0, 40, 300]) * u64::from(is_http),
            reply_bytes: match random.u8(..4) {
                0 => random.usize(1..20),
                1 | 2 => random.usize(20..2000),
                _ => random.usize(2000..100_000),
            },
        });
        Self {
            number,
            client,
            protocol,
            exchanges: exchanges.collect(),
            server: pick(random, &servers(client, protocol)),
            is_tls13,
            is_ipv6: random.u8(..4) == 0,
            is_captured_at_server: random.u8(..4) == 0,
            has_delay: random.u8(..4) > 0,
            has_certificate: random.bool(),
            connections: 1 + usize::from(random.u8(..3) == 0 && owns_socket),
            linger_ms: pick(random, &[0, 300]) * u64::from(follows_steps),
            sends_disconnect: protocol == Protocol::Mqtt && (random.bool() || !follows_steps),
            sends_alert: random.u8(..4) > 0,
        }
    }

    /// Each script has its own, by which the network knows its packets.
    pub fn address(&self) -> SocketAddr {
        let [high, low] = self.number.to_be_bytes();
        let ip = if self.is_ipv6 {
            IpAddr::from(Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, self.number))
        } else {
            IpAddr::from(Ipv4Addr::new(10, 7, high, low))
        };
        SocketAddr::new(ip, self.server.port())
    }

    pub fn version(&self) -> &'static str {
        if self.is_tls13 { "1.3" } else { "1.2" }
    }

    pub fn capture(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.pcap", self.number))
    }
}

impl Server {
    pub fn port(self) -> u16 {
        8400 + self as u16
    }
}

fn servers(client: Client, protocol: Protocol) -> Vec<Server> {
    let mut web = vec![
        Server::Nginx,
        Server::Nginx,
        Server::NginxWithoutTickets,
        Server::NginxPadding,
        Server::NginxAskingForCertificate,
        Server::Go,
        Server::Go,
        Server::GoAskingForCertificate,
    ];
    // Java writes no key log, so its peer must.
    let logs_keys = matches!(client, Client::Curl | Client::Go | Client::Gnutls);
    web.extend((logs_keys && protocol == Protocol::Http1).then_some(Server::Java));
    match protocol {
        Protocol::Http1 | Protocol::Http2 => web,
        Protocol::Mqtt => vec![Server::Mosquitto],
        Protocol::Echo => vec![Server::Gnutls],
    }
}
