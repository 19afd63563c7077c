//! Stream mode: relays on loopback that delay and pace bytes, where namespaces are forbidden.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tlscost_host::{interrupt, lock};
use tlscost_model::Interrupted;
use tlscost_model::settings::link::{LinkMode, LinkSettings};
use tlscost_model::trace::Side;

use super::POLL_INTERVAL;
use super::fidelity::Fidelity;
use super::relay::Pace;
use super::shaper::Shaper;
use crate::net;
use crate::net::connector::{self, Connector, Method};

pub struct Streams {
    pub paces: Vec<Arc<Mutex<Pace>>>,
    connect_times: Arc<ConnectTimes>,
}

/// A relay cannot delay TCP's own handshake, so the client waits one round trip before it dials.
#[derive(Default)]
struct ConnectTimes(Mutex<HashMap<SocketAddr, Duration>>);

impl Connector for ConnectTimes {
    fn method_for(&self, address: SocketAddr, _: socket2::Type) -> Option<io::Result<Method>> {
        lock(&self.0)
            .get(&address)
            .map(|delay| Ok(Method::After(*delay)))
    }
}

impl Streams {
    pub fn new(links: &[LinkSettings], seed: u64, fidelity: &Arc<Mutex<Fidelity>>) -> Self {
        let mut seeds = fastrand::Rng::with_seed(seed);
        let paces = links.iter().map(|link| {
            let mut shapers = |link: &LinkSettings| {
                let shaper = |sender| Shaper::new(link, sender, seeds.u64(..), Instant::now());
                [Side::Client, Side::Server].map(shaper)
            };
            Arc::new(Mutex::new(Pace {
                shapers: shapers(link),
                datagram_shapers: shapers(&LinkSettings {
                    link_mode: LinkMode::Packet,
                    ..link.clone()
                }),
                round_trip_s: link.round_trip_s(),
                fidelity: fidelity.clone(),
            }))
        });
        let connect_times = Arc::new(ConnectTimes::default());
        connector::add(&connect_times);
        Self {
            paces: paces.collect(),
            connect_times,
        }
    }

    pub fn listen(&self, link: usize) -> io::Result<TcpListener> {
        let listener = net::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let round_trip = Duration::from_secs_f64(lock(&self.paces[link]).round_trip_s);
        lock(&self.connect_times.0).insert(listener.local_addr()?, round_trip);
        Ok(listener)
    }

    /// Waits, up to `deadline`, for what is on its way to arrive.
    pub fn drain(&self, deadline: Instant) -> Result<(), Interrupted> {
        let ends = self.paces.iter().filter_map(|pace| {
            let pace = lock(pace);
            let shapers = pace.shapers.iter().chain(&pace.datagram_shapers);
            shapers.map(Shaper::empty_at).max()
        });
        let end = ends.max().unwrap_or(deadline).min(deadline);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            interrupt::check()?;
            thread::sleep(left.min(POLL_INTERVAL));
        }
        Ok(())
    }
}
