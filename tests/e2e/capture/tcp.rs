//! What networks and capture tools do to a connection.

use serde_json::{Value, json};

use super::packets::{ACK, CLIENT, Format, RESET, SERVER, SYN, Tcp, pcap};
use super::talk::{Peers, REPLY, REQUEST, http};
use super::{only_connection, path, summary};
use crate::support::{file_holding, list};

fn contents(connection: &Value) -> Value {
    let messages = list(&connection["messages"])
        .iter()
        .map(|message| json!([message["name"], message["bytes"]]));
    let fields = [
        "client",
        "complete",
        "payload_bytes",
        "handshake_bytes",
        "negotiated",
    ];
    fields
        .iter()
        .map(|field| connection[field].clone())
        .chain(messages)
        .collect()
}

#[test]
fn plaintext_phases_are_exact() {
    let connection = only_connection(&pcap(&Tcp::default().whole(&http())), &[]);
    let phase = |duration_s: f64, packets: [usize; 2], payload: [usize; 2]| {
        json!({
            "duration_s": duration_s,
            "packets": {"client": packets[0], "server": packets[1]},
            "frame_bytes": {"client": 40 * packets[0] + payload[0], "server": 40 * packets[1] + payload[1]},
        })
    };
    let expected = json!({
        "connect": phase(0.051, [2, 1], [0, 0]),
        "handshake": null,
        "data": phase(0.055, [1, 5], [REQUEST.len(), REPLY.len()]),
        "close": phase(0.052, [2, 1], [0, 0]),
    });
    assert_eq!(connection["phases"], expected);
}

#[test]
fn reordering_and_repeats_change_no_content() {
    let mut peers = Peers::usual();
    let packets = Tcp::default().whole(&peers.full());
    let keys = file_holding(peers.keys().as_bytes());
    let flags = ["--keylog", path(&keys)];
    let expected = contents(&only_connection(&pcap(&packets), &flags));
    for seed in 0..25 {
        let (mut random, mut mixed) = (fastrand::Rng::with_seed(seed), packets.clone());
        for _ in 0..3 {
            let index = random.usize(..mixed.len());
            mixed.insert(index, mixed[index].clone());
        }
        random.shuffle(&mut mixed[6..]);
        mixed.swap(0, random.usize(..2));
        assert_eq!(
            contents(&only_connection(&pcap(&mixed), &flags)),
            expected,
            "seed {seed}"
        );
    }
    for index in 1..packets.len() {
        let mut swapped = packets.clone();
        swapped.swap(index - 1, index);
        assert_eq!(
            contents(&only_connection(&pcap(&swapped), &flags)),
            expected,
            "packet {index}"
        );
    }
}

#[test]
fn any_missing_segment_makes_the_connection_incomplete() {
    let packets = Tcp::default().whole(&Peers::usual().full());
    for (index, lost) in packets
        .iter()
        .enumerate()
        .filter(|(_, packet)| packet.ip.len() > 40)
    {
        let summary = summary(
            &pcap(&[&packets[..index], &packets[index + 1..]].concat()),
            &[],
        );
        let connection = &summary["connections"][0];
        let missing =
            ["client", "server"].map(|side| connection["missing_bytes"][side].as_u64().unwrap());
        assert_eq!(
            missing[0] + missing[1],
            lost.ip.len() as u64 - 40,
            "packet {index}"
        );
        assert!(
            list(&connection["incomplete"]).contains(&json!("gap"))
                && list(&summary["cases"]).is_empty()
        );
    }
}

#[test]
fn without_a_syn_the_hello_names_the_client() {
    let packets = Tcp {
        ports: [1025, 50_000],
        ..Tcp::default()
    }
    .whole(&Peers::usual().full());
    let (whole, late) = (
        only_connection(&pcap(&packets), &[]),
        only_connection(&pcap(&packets[3..]), &[]),
    );
    for field in [
        "/client",
        "/payload_bytes",
        "/handshake_bytes",
        "/phases/handshake/frame_bytes",
    ] {
        assert_eq!(late.pointer(field), whole.pointer(field), "{field}");
    }
    assert_eq!(late["incomplete"], json!(["no_start"]));
    assert!(late["phases"]["connect"].is_null() && late["rtt_s"].is_null());
}

#[test]
fn reused_ports_make_new_connections() {
    let again = |next| {
        Tcp {
            next,
            ..Tcp::default()
        }
        .whole(&http())
    };
    let summary = summary(
        &pcap(&[again([1, 1]), again([1, 1]), again([9000, 5])].concat()),
        &[],
    );
    assert_eq!(summary["cases"][0]["samples"]["ok"], 3);
}

#[test]
fn the_last_packet_of_an_older_connection_stays_apart() {
    let mut tcp = Tcp::default();
    tcp.send(CLIENT, ACK, &[]);
    let summary = summary(&pcap(&tcp.whole(&http())), &[]);
    assert_eq!(
        summary["connections"][1]["phases"]["connect"]["duration_s"],
        0.051
    );
}

#[test]
fn a_short_snap_length_keeps_the_counts_and_guesses_no_handshake() {
    let packets = Tcp::default().whole(&Peers::usual().full());
    let whole = only_connection(&pcap(&packets), &[]);
    // With the start of each record, with two bytes of it, and with none.
    for snap_length in [96, 56, 54] {
        let format = Format {
            snap_length,
            ..Format::default()
        };
        let cut = only_connection(&format.pcap(&packets), &[]);
        assert_eq!(
            [&cut["frame_bytes"], &cut["payload_bytes"]],
            [&whole["frame_bytes"], &whole["payload_bytes"]]
        );
        assert!(list(&cut["incomplete"]).contains(&json!("snapped")));
        assert!(cut["handshake_bytes"].is_null() && cut["phases"]["handshake"].is_null());
        assert!(cut["phases"]["data"].is_null() && cut["phases"]["unsplit"].is_object());
    }
}

#[test]
fn a_clients_work_before_its_first_packet_is_no_round_trip() {
    let mut tcp = Tcp::default();
    tcp.send(CLIENT, SYN, &[]);
    tcp.send(SERVER, SYN | ACK, &[]);
    // Each packet of the client's comes 1 ms after the one before, so this is 10 ms of work.
    for _ in 0..10 {
        tcp.send(CLIENT, ACK, b"x");
    }
    tcp.packets.drain(2..11);
    assert!(only_connection(&pcap(&tcp.packets), &[])["rtt_s"].is_null());
}

#[test]
fn a_refused_connection_is_no_sample() {
    let mut tcp = Tcp::default();
    tcp.send(CLIENT, SYN, &[]);
    tcp.send(SERVER, RESET | ACK, &[]);
    assert_eq!(
        only_connection(&pcap(&tcp.packets), &[])["incomplete"],
        json!(["not_connected"])
    );
}

#[test]
fn thousands_of_connections_keep_their_order() {
    let mut packets = Vec::new();
    for port in 0..2500 {
        packets.extend(
            Tcp {
                ports: [10_000 + port, 80],
                ..Tcp::default()
            }
            .whole(&[]),
        );
    }
    // The first connection ends last.
    let closing: Vec<_> = packets.drain(3..6).collect();
    let summary = summary(&pcap(&[packets, closing].concat()), &[]);
    let ids = list(&summary["connections"])
        .iter()
        .map(|connection| connection["id"].as_u64().unwrap());
    assert!(ids.eq(0..2500));
    assert_eq!(summary["totals"]["incomplete_connections"], 0);
}
