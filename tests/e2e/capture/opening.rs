//! TCP handshakes in which a SYN or its answer comes more than once.

use serde_json::Value;

use super::packets::{ACK, CLIENT, FIN, Packet, SERVER, SYN, Tcp, in_both_versions, pcap};
use super::talk::http;
use super::{by_sender, only_connection, path, summary};
use crate::support::{self, file_holding, list};

const SECOND_US: u64 = 1_000_000;

/// What happens to a connection whose SYN is repeated after 1 s and after 3 s.
#[derive(Clone, Copy, Debug)]
struct Story {
    /// From the point of capture to the client and back, and to the server and back.
    paths_us: [u64; 2],
    /// The side whose SYN or SYN-ACK is repeated.
    repeater: usize,
    /// Which of its three gets the answer that is captured first, and which that answer echoes.
    answered: usize,
    echoed: Option<usize>,
}

impl Story {
    /// The handshake's packets, and then those of two requests and the close.
    fn tell(self, mut tcp: Tcp) -> (Vec<Packet>, usize) {
        const SENT_US: [u64; 3] = [0, SECOND_US, 3 * SECOND_US];
        tcp.timestamps = self.echoed.map(|_| [0; 2]);
        let mut pause_us = 0;
        for (sender, flags) in [(CLIENT, SYN), (SERVER, SYN | ACK)] {
            tcp.send_after(pause_us, sender, flags, &[]);
            let first_us = tcp.now_us;
            pause_us = self.paths_us[1 - sender];
            if sender == self.repeater {
                let answer_us = first_us + SENT_US[self.answered] + pause_us;
                let repeats = SENT_US[1..].iter().map(|after_us| first_us + after_us);
                for at_us in repeats.filter(|at_us| *at_us < answer_us) {
                    tcp.next[sender] = tcp.next[sender].wrapping_sub(1);
                    tcp.send_after(at_us - tcp.now_us, sender, flags, &[]);
                }
                if let (Some(stamps), Some(echoed)) = (&mut tcp.timestamps, self.echoed) {
                    stamps[sender] = ((first_us + SENT_US[echoed]) / 1000) as u32;
                }
                pause_us = answer_us - tcp.now_us;
            }
        }
        tcp.send_after(pause_us, CLIENT, ACK, &[]);
        let opening = tcp.packets.len();
        for (flags, payload) in [(ACK, &b"ask"[..]), (ACK, b"again"), (FIN | ACK, b"")] {
            for sender in [CLIENT, SERVER] {
                tcp.send_after(self.paths_us[sender] + 3000, sender, flags, payload);
            }
        }
        (tcp.packets, opening)
    }
}

fn round_trip_us(packets: &[Packet]) -> Option<u64> {
    let rtt_s = only_connection(&pcap(packets), &[])["rtt_s"].as_f64();
    rtt_s.map(|rtt_s| (rtt_s * 1e6).round() as u64)
}

#[test]
fn the_round_trip_counts_from_the_syn_that_was_answered() {
    // Slow paths, then lost SYNs, and then a lost answer whose repeat echoes the first SYN.
    let fates = [
        (1_600_000, 0, 0),
        (3_400_000, 0, 0),
        (40_000, 1, 1),
        (600_000, 2, 2),
        (2_500_000, 1, 1),
        (40_000, 1, 0),
    ];
    for (far_us, answered, echoed) in fates {
        for (repeater, paths_us) in [(CLIENT, [100, far_us]), (SERVER, [far_us, 100])] {
            for echoed in [Some(echoed), None] {
                let story = Story {
                    paths_us,
                    repeater,
                    answered,
                    echoed,
                };
                let (packets, opening) = story.tell(Tcp::default());
                assert_eq!(round_trip_us(&packets), Some(far_us + 100), "{story:?}");
                // With nothing after the handshake, only the timestamps can tell.
                if echoed.is_none_or(|echoed| echoed == answered) {
                    let expected = echoed.map(|_| far_us + 100);
                    assert_eq!(round_trip_us(&packets[..opening]), expected, "{story:?}");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn a_slow_links_waits_are_put_on_the_network() {
    let file = file_holding(b"");
    let words = "run --rtt 1.2s --tls 1.3 -n 1 --warmup 0 --pcap".split(' ');
    support::run(&Vec::from_iter(words.chain([path(&file)])));
    let summary = summary(&std::fs::read(&file).unwrap(), &[]);
    let is_tls = |connection: &&Value| connection["protocol"] == "tls";
    let connection = list(&summary["connections"]).iter().find(is_tls).unwrap();
    // A busy machine only adds to them, and the repeated SYN would give 1 s less.
    for figure in [&connection["rtt_s"], &connection["gaps"][1]["network_s"]] {
        assert!(
            (1.1..2.0).contains(&figure.as_f64().unwrap()),
            "{connection:#}"
        );
    }
}

#[test]
fn an_answer_that_the_client_ignores_starts_no_connection() {
    in_both_versions(|tcp| {
        let packets = tcp.clone().whole(&http());
        let other = Tcp {
            next: [tcp.next[CLIENT], 900_000_000],
            ..tcp
        }
        .whole(&[]);
        let expected = only_connection(&pcap(&packets), &[]);
        // From before the answer that the client takes, to after the close.
        for index in 1..=packets.len() {
            let mut mixed = packets.clone();
            mixed.insert(
                index,
                Packet {
                    at_us: packets[(index - 1).max(1)].at_us,
                    ..other[1].clone()
                },
            );
            let found = only_connection(&pcap(&mixed), &[]);
            for field in ["complete", "payload_bytes", "missing_bytes", "rtt_s"] {
                assert_eq!(found[field], expected[field], "{field} at {index}");
            }
            assert_eq!(found["packets"], by_sender(5, 8));
        }
    });
}

#[test]
fn a_device_that_restarts_with_the_same_number_starts_a_connection() {
    let mut first = Tcp::default();
    first.connect();
    first.exchange(&http());
    let again = Tcp {
        next: [7, 900_000_000],
        now_us: first.now_us + SECOND_US,
        ..Tcp::default()
    };
    let summary = summary(&pcap(&[first.packets, again.whole(&http())].concat()), &[]);
    let received = |connection: &Value| connection["payload_bytes"]["server"].clone();
    assert_eq!(
        Vec::from_iter(list(&summary["connections"]).iter().map(received)),
        [5000, 5000]
    );
}
