//! Keep-alive and zero-window probes.

use serde_json::Value;

use super::packets::{ACK, CLIENT, SERVER, Tcp, in_both_versions, pcap};
use super::talk::{REQUEST, http};
use super::{by_sender, only_connection};

const IDLE_US: u64 = 45_000_000;

/// Sends a segment from this far back in the stream, which moves the stream no further.
fn resend(tcp: &mut Tcp, pause_us: u64, sender: usize, back: u32, payload: &[u8]) {
    let next = tcp.next;
    tcp.next[sender] = next[sender].wrapping_sub(back);
    tcp.send_after(pause_us, sender, ACK, payload);
    tcp.next = next;
}

fn keep_alive(tcp: &mut Tcp, sender: usize, payload: &[u8]) {
    for _ in 0..5 {
        resend(tcp, IDLE_US, sender, 1, payload);
        tcp.send(1 - sender, ACK, &[]);
    }
}

fn after_a_reply(mut tcp: Tcp) -> Tcp {
    tcp.connect();
    tcp.exchange(&http());
    tcp.send(CLIENT, ACK, &[]);
    tcp
}

fn closed(tcp: Tcp) -> Value {
    only_connection(&pcap(&tcp.close()), &[])
}

#[test]
fn keep_alive_probes_are_no_repeats_and_lie_in_the_phase_that_holds_their_time() {
    in_both_versions(|tcp| {
        let quiet = closed(after_a_reply(tcp.clone()));
        for (sender, payload) in [
            (CLIENT, &[0][..]),
            (CLIENT, &[]),
            (SERVER, &[0]),
            (SERVER, &[]),
        ] {
            let mut tcp = after_a_reply(tcp.clone());
            keep_alive(&mut tcp, sender, payload);
            let found = closed(tcp.clone());
            for field in [
                "/repeated_bytes",
                "/payload_bytes",
                "/complete",
                "/phases/data",
            ] {
                assert_eq!(found.pointer(field), quiet.pointer(field), "{field}");
            }
            assert_eq!(found["phases"]["close"]["packets"], by_sender(7, 6));
            assert_eq!(found["probes"], by_sender(5 - 5 * sender, 5 * sender));
            assert_eq!(
                found["probe_answers"],
                by_sender(5 * sender, 5 - 5 * sender)
            );

            // A later request takes the pause, and so its probes, into the data phase.
            tcp.exchange(&http());
            keep_alive(&mut tcp, sender, payload);
            let found = closed(tcp);
            assert_eq!(found["phases"]["data"]["packets"], by_sender(8, 15));
            assert_eq!(found["phases"]["close"]["packets"], by_sender(7, 6));
        }
    });
}

#[test]
fn a_probe_before_any_data_is_no_payload() {
    let mut tcp = Tcp::default();
    tcp.connect();
    keep_alive(&mut tcp, CLIENT, &[0]);
    tcp.exchange(&http());
    let found = closed(tcp);
    assert_eq!(found["payload_bytes"], by_sender(REQUEST.len(), 5000));
    assert_eq!(found["repeated_bytes"], by_sender(0, 0));
}

#[test]
fn a_lone_byte_that_is_sent_again_is_a_repeat() {
    for is_acknowledged in [false, true] {
        let mut tcp = after_a_reply(Tcp::default());
        tcp.send(CLIENT, ACK, b"q");
        if is_acknowledged {
            tcp.send(SERVER, ACK, &[]);
        }
        resend(&mut tcp, 200_000, CLIENT, 1, b"q");
        let found = closed(tcp);
        assert_eq!(found["repeated_bytes"], by_sender(1, 0));
        assert_eq!(found["probes"], by_sender(0, 0));
    }
}

#[test]
fn probes_of_a_closed_window_are_no_repeats() {
    // Linux sends an old number and no byte, and others send the stream's next byte.
    for (back, payload) in [(1, &b""[..]), (0, b"x")] {
        let mut tcp = after_a_reply(Tcp::default());
        for _ in 0..3 {
            tcp.window = 0;
            tcp.send(CLIENT, ACK, &[]);
            tcp.window = 1000;
            resend(&mut tcp, 300_000, SERVER, back, payload);
        }
        tcp.send(CLIENT, ACK, &[]);
        tcp.send(SERVER, ACK, b"xyz");
        let found = closed(tcp);
        assert_eq!(found["payload_bytes"]["server"], 5003);
        assert_eq!(found["probes"], by_sender(0, 3));
        assert_eq!(found["probe_answers"], by_sender(3, 0));
        assert_eq!(found["repeated_bytes"], by_sender(0, 0));
        assert_eq!(found["phases"]["close"]["packets"], by_sender(2, 1));
    }
}
