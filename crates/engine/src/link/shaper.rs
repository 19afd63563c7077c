//! What a link does to each packet. Nothing is reordered, so a packet's fate is known as it enters.

use std::time::{Duration, Instant};

use tlscost_model::settings::link::{DEFAULT_MTU, LinkMode, LinkSettings};
use tlscost_model::trace::Side;

/// One direction of a link, shared by all its connections.
pub struct Shaper {
    hops: Vec<Hop>,
    random: fastrand::Rng,
}

struct Hop {
    delay_s: f64,
    jitter_s: f64,
    loss: f64,
    bits_per_s: Option<f64>,
    /// The longest that a packet may wait for its turn.
    queue: Duration,
    /// When the last packet has been sent, and when it arrives.
    free_at: Instant,
    last_due: Instant,
}

impl Shaper {
    pub fn new(link: &LinkSettings, sender: Side, seed: u64, now: Instant) -> Self {
        let hop = |rtt_s: f64, jitter_s, loss, down, up| {
            let bits_per_s = if sender == Side::Server { down } else { up };
            Hop {
                delay_s: rtt_s / 2.0,
                jitter_s,
                loss,
                bits_per_s,
                queue: queue_limit(link, bits_per_s),
                free_at: now,
                last_due: now,
            }
        };
        let mut hops = vec![hop(
            link.rtt_s,
            link.jitter_s,
            link.loss,
            link.down_bits_per_s,
            link.up_bits_per_s,
        )];
        hops.extend(link.first_hop.iter().map(|first| {
            hop(
                first.hop_rtt_s,
                first.hop_jitter_s,
                first.hop_loss,
                first.hop_down_bits_per_s,
                first.hop_up_bits_per_s,
            )
        }));
        if sender == Side::Client {
            hops.reverse();
        }
        Self {
            hops,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.random.seed(seed);
    }

    /// When a packet that enters `now` leaves the link. None if it is lost or finds the queue full.
    pub fn admit(&mut self, now: Instant, bytes: usize) -> Option<Instant> {
        let mut hops = self.hops.iter_mut();
        hops.try_fold(now, |at, hop| hop.admit(at, bytes, &mut self.random))
    }

    /// When the bandwidth is next free.
    pub fn free_at(&self) -> Instant {
        self.hops[0].free_at
    }

    /// When all that has entered will have left.
    pub fn empty_at(&self) -> Instant {
        self.hops[self.hops.len() - 1].last_due
    }
}

impl Hop {
    fn admit(&mut self, now: Instant, bytes: usize, random: &mut fastrand::Rng) -> Option<Instant> {
        let start = self.free_at.max(now);
        if start - now > self.queue {
            return None;
        }
        let sending_s = self
            .bits_per_s
            .map_or(0.0, |rate| 8.0 * bytes as f64 / rate);
        self.free_at = start + Duration::from_secs_f64(sending_s);
        // A lost packet has used its share of the bandwidth, as on a radio.
        if random.f64() < self.loss {
            return None;
        }
        let delay_s = self.delay_s + self.jitter_s * (2.0 * random.f64() - 1.0);
        let due = self.free_at + Duration::from_secs_f64(delay_s.max(0.0));
        self.last_due = self.last_due.max(due);
        Some(self.last_due)
    }
}

fn queue_limit(link: &LinkSettings, bits_per_s: Option<f64>) -> Duration {
    // A stream's bytes cannot be dropped: its relay stops reading instead.
    let Some(rate) = bits_per_s.filter(|_| link.link_mode == LinkMode::Packet) else {
        return Duration::MAX;
    };
    let packet_s = 8.0 * f64::from(link.mtu.unwrap_or(DEFAULT_MTU)) / rate;
    Duration::from_secs_f64(link.queue_s(packet_s))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::settings::link::FirstHop;

    /// When each of a burst of 1,500-byte packets arrives, in milliseconds.
    fn burst(link: &LinkSettings, sender: Side, seed: u64, count: usize) -> Vec<Option<u128>> {
        let now = Instant::now();
        let mut shaper = Shaper::new(link, sender, seed, now);
        let arrival = |_| Some(((shaper.admit(now, 1500)? - now).as_micros() + 500) / 1000);
        (0..count).map(arrival).collect()
    }

    fn link() -> LinkSettings {
        LinkSettings {
            rtt_s: 0.1,
            ..LinkSettings::default()
        }
    }

    #[test]
    fn delay_does_not_pile_up_and_a_full_queue_drops() {
        let link = LinkSettings {
            down_bits_per_s: Some(1.2e6),
            queue: Some(2),
            ..link()
        };
        assert_eq!(
            burst(&link, Side::Server, 0, 4),
            [Some(60), Some(70), Some(80), None]
        );
        assert_eq!(burst(&link, Side::Client, 0, 4), [Some(50); 4]);
    }

    #[test]
    fn loss_follows_its_seed_and_its_rate() {
        let link = LinkSettings {
            loss: 0.03,
            ..link()
        };
        let fates = burst(&link, Side::Client, 1, 100_000);
        assert_eq!(fates, burst(&link, Side::Client, 1, 100_000));
        assert_ne!(fates, burst(&link, Side::Client, 2, 100_000));
        let lost = fates.iter().filter(|fate| fate.is_none()).count();
        assert!((2800..3200).contains(&lost), "{lost}");
    }

    #[test]
    fn jitter_stays_in_bounds_and_keeps_the_order() {
        let link = LinkSettings {
            jitter_s: 0.01,
            ..link()
        };
        assert!(burst(&link, Side::Client, 1, 100).is_sorted());
        let firsts =
            Vec::from_iter((0..500).filter_map(|seed| burst(&link, Side::Client, seed, 1)[0]));
        assert_eq!(
            (firsts.iter().min(), firsts.iter().max()),
            (Some(&40), Some(&60))
        );
    }

    #[test]
    fn a_second_hop_adds_its_delay_and_the_narrower_sets_the_pace() {
        let first_hop = Some(FirstHop {
            hop_rtt_s: 0.04,
            hop_down_bits_per_s: Some(0.6e6),
            ..FirstHop::default()
        });
        let link = LinkSettings {
            down_bits_per_s: Some(1.2e6),
            first_hop,
            ..link()
        };
        assert_eq!(burst(&link, Side::Server, 0, 2), [Some(100), Some(120)]);
    }
}
