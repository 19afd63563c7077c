//! Joules from a radio model and from a power log.

use std::fmt::Write;
use std::ops::Range;

use etherparse::PacketBuilder;
use serde_json::Value;
use tempfile::TempPath;

use super::outputs::repeated;
use super::packets::{ACK, CLIENT, Packet, SERVER, Tcp, pcap};
use super::talk::{Peers, http};
use super::{capture, path, read_recorded, recorded, summary};
use crate::support::{self, file_holding, has_warning, list};

fn assert_near(found: &Value, expected: f64) {
    assert!(
        (found.as_f64().unwrap() / expected - 1.0).abs() < 0.02,
        "{found} for {expected}"
    );
}

#[test]
fn connections_within_one_tail_share_the_radio() {
    let result = file_holding(b"");
    let one = summary(&repeated([http()]), &["--radio", "lte"]);
    let three = summary(
        &repeated(vec![http(); 3]),
        &["--radio", "lte", "-o", path(&result), "--force"],
    );
    assert_eq!(three["energy"]["source"], "modelled");
    assert_eq!(three["energy"]["promotion_j"], one["energy"]["promotion_j"]);
    assert!(three["energy"]["tail_j"].as_f64() > one["energy"]["tail_j"].as_f64());
    assert_near(
        &three["cases"][0]["metrics"]["modelled_energy_j"]["mean"],
        one["energy"]["total_j"].as_f64().unwrap(),
    );
    assert_eq!(
        support::run(&["report", path(&result), "--json"]).json()["energy"],
        three["energy"]
    );
    assert_eq!(
        capture(&repeated([http()]), &["--device", "pi-5"]).status,
        2
    );
}

/// Three seconds, with 1 W over idle in these milliseconds.
fn power_log(busy_ms: Range<u32>) -> TempPath {
    let mut log = "time (s),power (W)\n".to_owned();
    for ms in 0..3000 {
        let watts = if busy_ms.contains(&ms) { 1.1 } else { 0.1 };
        writeln!(log, "{:.3},{watts}", f64::from(ms) / 1e3).unwrap();
    }
    file_holding(log.as_bytes())
}

#[test]
fn plaintext_before_starttls_takes_no_joules_from_the_handshake() {
    let mut tcp = Tcp::default();
    let start_us = tcp.now_us + 1000;
    tcp.connect();
    tcp.send_after(300_000, CLIENT, ACK, b"STARTTLS\r\n");
    tcp.send(SERVER, ACK, b"220 go ahead\r\n");
    let from_ms = 1000 + (tcp.now_us - start_us) as u32 / 1000;
    tcp.exchange(&Peers::usual().full());
    let log = power_log(from_ms..2000);
    let summary = summary(
        &pcap(&tcp.close()),
        &["--power", path(&log), "--offset", "1s"],
    );
    assert_near(
        &summary["cases"][0]["metrics"]["phase_handshake_w"]["mean"],
        1.0,
    );
}

#[test]
fn a_power_log_is_split_by_connection() {
    // The connection lasts 158 ms.
    let log = power_log(1000..1158);
    let summary = summary(
        &repeated([http()]),
        &["--power", path(&log), "--offset", "1s"],
    );
    assert_near(&summary["cases"][0]["metrics"]["energy_j"]["mean"], 0.158);
    assert_near(
        &summary["cases"][0]["metrics"]["phase_data_j"]["mean"],
        0.055,
    );
}

#[test]
fn a_capture_at_the_server_is_joined_at_the_clients_clock() {
    for (name, is_far) in [("power-client.pcap", false), ("power-server.pcap", true)] {
        let summary = summary(&read_recorded(name), &["--power", &recorded("power.csv")]);
        assert_eq!(has_warning(&summary, "far_from_client"), is_far);
        let phases = list(&summary["power"]["cases"][0]["phases"]);
        // The log's watts over idle, times the client's seconds.
        let expected = [
            ("connect", 0.0804),
            ("handshake", 0.291),
            ("data", 0.121),
            ("close", 0.081),
        ];
        assert_eq!(phases.len(), expected.len(), "{name}");
        for (phase, (phase_name, energy_j)) in phases.iter().zip(expected) {
            assert_eq!(phase["name"], phase_name);
            assert_near(&phase["energy_j"], energy_j);
        }
    }
}

/// As large as a TCP segment without options and with this payload. The TCP client is host 1.
fn datagram(after_s: u64, from: (u8, u16), to: (u8, u16), payload_bytes: usize) -> Packet {
    let mut ip = Vec::new();
    let builder = PacketBuilder::ipv4([10, 0, 0, from.0], [10, 0, 0, to.0], 64).udp(from.1, to.1);
    builder
        .write(&mut ip, &vec![0; payload_bytes + 12])
        .unwrap();
    Packet {
        at_us: Tcp::default().now_us + after_s * 1_000_000,
        ip,
    }
}

fn lte(packets: &[Packet], flags: &[&str]) -> Value {
    summary(&pcap(packets), &[&["--radio", "lte"], flags].concat())
}

#[test]
fn udp_costs_the_radio_what_tcp_of_its_size_and_direction_does() {
    let mut tcp = Tcp::default();
    tcp.connect();
    let mut with_udp = tcp.packets.clone();
    // The server speaks first, and sending costs this radio more than receiving.
    for (after_s, sender, bytes) in [(60, SERVER, 100), (120, CLIENT, 60_000)] {
        tcp.now_us = Tcp::default().now_us;
        tcp.send_after(after_s * 1_000_000, sender, ACK, &vec![0; bytes]);
        let ends = [(1, 50_000), (9, 5683)];
        with_udp.push(datagram(after_s, ends[sender], ends[1 - sender], bytes));
    }
    let result = file_holding(b"");
    let found = lte(&with_udp, &["-o", path(&result), "--force"]);
    let (ours, expected) = (
        &found["energy"]["total_j"],
        &lte(&tcp.packets, &[])["energy"]["total_j"],
    );
    assert!((ours.as_f64().unwrap() - expected.as_f64().unwrap()).abs() < 1e-6);
    assert!(!has_warning(&found, "several_clients"));
    let again = support::run(&["report", path(&result), "--json"]).json();
    assert_eq!(again["energy"], found["energy"]);
}

#[test]
fn only_the_clients_packets_that_pass_the_filters_wake_the_radio() {
    let others = [
        datagram(100, (1, 50_000), (53, 53), 30),
        datagram(200, (1, 50_001), (2, 8443), 30),
        // Between two neighbours, and a neighbour's broadcast.
        datagram(300, (7, 50_000), (53, 53), 30),
        datagram(400, (7, 137), (255, 137), 30),
    ];
    let tcp = Tcp::default().whole(&Peers::usual().full());
    let promotion_j = lte(&tcp, &[])["energy"]["promotion_j"].as_f64().unwrap();
    let all = [&tcp[..], &others].concat();
    for (flags, packets, wake_ups) in [
        ("", 2, 3.0),
        ("--host 10.0.0.1", 2, 3.0),
        ("--host watch.example", 1, 2.0),
        ("--port 8443", 1, 2.0),
        ("--host 10.0.0.7 --port 53", 1, 1.0),
    ] {
        let found = lte(&all, &Vec::from_iter(flags.split_whitespace()));
        assert_eq!(found["modelled_other_packets"], packets, "{flags}");
        assert_near(&found["energy"]["promotion_j"], wake_ups * promotion_j);
    }
    assert!(lte(&all, &["--port", "9"])["energy"].is_null());
}

#[test]
fn a_day_of_rare_packets_costs_a_wake_up_each() {
    let ping = |minute: u64| datagram(60 * minute, (1, 50_000), (2, 5684), 30);
    let one_j = lte(&[ping(0)], &[])["energy"]["total_j"].as_f64().unwrap();
    let day = Vec::from_iter((0..1440).map(ping));
    assert_near(&lte(&day, &[])["energy"]["total_j"], 1440.0 * one_j);
}
