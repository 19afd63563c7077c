//! Which of the packets outside connections are the client's, and so keep its radio awake.

use std::collections::HashSet;
use std::net::IpAddr;

use tlscost_capture::connection::Connection;
use tlscost_capture::others::{Exchange, MAX_PAIRS};

use super::Filter;

/// The client and server addresses of the connections that passed the filters.
#[derive(Default)]
pub struct Device {
    pairs: HashSet<(IpAddr, IpAddr)>,
}

impl Device {
    pub fn add(&mut self, connection: &Connection) {
        if self.pairs.len() < MAX_PAIRS {
            self.pairs
                .insert((connection.client.ip(), connection.server.ip()));
        }
    }

    /// The exchanges that pass the filter and are the device's, each with the device as its client.
    pub fn select(&self, mut exchanges: Vec<Exchange>, filter: &Filter) -> Vec<Exchange> {
        // A name stands for the addresses of the connections that asked for it.
        exchanges.retain(|&Exchange { client, server, .. }| {
            filter.hosts.is_empty()
                || filter.lists(client)
                || filter.lists(server)
                || self.pairs.contains(&(client, server))
                || self.pairs.contains(&(server, client))
        });
        let mut own: HashSet<IpAddr> = self.pairs.iter().map(|(client, _)| *client).collect();
        let has_no_connection = own.is_empty();
        let is_filtered = !(filter.hosts.is_empty() && filter.ports.is_empty());
        let has_secured = exchanges.iter().any(|exchange| exchange.is_secured);
        let mut has_family = [false; 2];
        own.iter()
            .for_each(|ip| has_family[usize::from(ip.is_ipv6())] = true);
        for exchange in exchanges
            .iter()
            .filter(|exchange| is_unicast(exchange.server))
        {
            let client = exchange.client;
            // A device may use one family for its connections and the other for the rest.
            let is_other_family = !has_family[usize::from(client.is_ipv6())] && is_routed(client);
            let names_device = exchange.is_secured
                || is_filtered
                || if has_no_connection {
                    !has_secured
                } else {
                    is_other_family
                };
            if names_device && !own.contains(&exchange.server) {
                own.insert(client);
                has_family[usize::from(client.is_ipv6())] = true;
            }
        }
        exchanges.retain_mut(|exchange| {
            if !own.contains(&exchange.client) {
                exchange.reverse();
            }
            own.contains(&exchange.client)
        });
        exchanges
    }
}

/// A subnet's broadcast address cannot be told without its mask, so the usual one is meant.
fn is_unicast(ip: IpAddr) -> bool {
    !ip.is_multicast() && !matches!(ip, IpAddr::V4(ip) if ip.octets()[3] == 255)
}

fn is_routed(ip: IpAddr) -> bool {
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !(is_link_local || ip.is_loopback() || ip.is_unspecified())
}
