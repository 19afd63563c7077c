//! Link layers and tunnels.

use std::process::Command;

use serde_json::{Value, json};

use super::framings::{LINKS, PROTECTED, RADIOTAP, WIFI, aggregate, framed, radiotap, udp, wifi};
use super::packets::{Format, Packet, Tcp, in_both_versions, pcap};
use super::talk::{Peers, http};
use super::{by_sender, only_connection, path, read_recorded, summary};
use crate::support::{file_holding, has_warning};

pub fn format(link_type: u32) -> Format {
    Format {
        link_type,
        ..Format::default()
    }
}

/// What no framing changes.
pub fn contents(connection: &Value) -> Value {
    let fields = [
        "complete",
        "negotiated",
        "messages",
        "payload_bytes",
        "repeated_bytes",
        "rtt_s",
    ];
    fields
        .iter()
        .map(|field| connection[field].clone())
        .collect()
}

fn total_bytes(frames: &[Packet]) -> u64 {
    frames.iter().map(|frame| frame.ip.len() as u64).sum()
}

fn frame_bytes(connection: &Value) -> u64 {
    let sides = connection["frame_bytes"].as_object().unwrap().values();
    sides.map(|bytes| bytes.as_u64().unwrap()).sum()
}

#[test]
fn a_recorded_connection_is_found_in_each_rewriting() {
    let plain = only_connection(&read_recorded("plain-tls.pcap"), &[]);
    assert_eq!(plain["payload_bytes"], by_sender(686, 2962));
    assert_eq!(plain["negotiated"]["cipher_id"], "0x1302");
    for (name, packets, server_bytes) in [
        ("wifi-plain-header.pcap", by_sender(9, 9), 3726),
        ("pktap.pcap", by_sender(9, 9), 4536),
        ("erspan3.pcap", by_sender(9, 9), 4050),
        ("ip-fragments.pcap", by_sender(9, 13), 3700),
        ("two-syn-acks.pcap", by_sender(10, 10), 3638),
    ] {
        let found = only_connection(&read_recorded(name), &[]);
        assert_eq!(contents(&found), contents(&plain), "{name}");
        assert_eq!(found["packets"], packets, "{name}");
        assert_eq!(found["frame_bytes"]["server"], server_bytes, "{name}");
    }
}

#[test]
fn every_link_and_tunnel_gives_the_same_connection() {
    let flights = Peers::usual().full();
    in_both_versions(|tcp| {
        let is_pcapng = tcp.is_ipv6;
        let packets = tcp.whole(&flights);
        let expected = only_connection(&pcap(&packets), &[]);
        for (name, link_type, framing) in LINKS {
            let (format, frames) = (format(*link_type), framed(&packets, framing));
            let file = if is_pcapng {
                format.pcapng(&frames, "")
            } else {
                format.pcap(&frames)
            };
            let found = only_connection(&file, &[]);
            assert_eq!(contents(&found), contents(&expected), "{name}");
            assert_eq!(found["packets"], expected["packets"], "{name}");
            assert_eq!(frame_bytes(&found), total_bytes(&frames), "{name}");
        }
    });
}

/// The tests' frames and the reader could share a misreading of a format.
#[test]
#[ignore = "needs tshark"]
fn tshark_finds_the_same_payload_in_those_frames() {
    let packets = Tcp::default().whole(&http());
    // One section for each link type, and one port for each framing.
    let mut file = Vec::new();
    // tshark 4.0 names that frame type, and reads no further.
    let known = || {
        (1000..)
            .zip(LINKS)
            .filter(|(_, (name, ..))| *name != "ERSPAN III of IP")
    };
    for (port, (name, link_type, framing)) in known() {
        let packets = Tcp {
            ports: [40_000, port],
            ..Tcp::default()
        }
        .whole(&http());
        let format = Format {
            is_big_endian: name.starts_with("big-endian"),
            ..format(*link_type)
        };
        file.extend(format.pcapng(&framed(&packets, framing), ""));
    }
    let file = file_holding(&file);
    let mut tshark = Command::new("tshark");
    tshark.args(["-n", "-r", path(&file)]);
    tshark.args("-T fields -e tcp.srcport -e tcp.dstport -e tcp.len".split(' '));
    let text = String::from_utf8(tshark.output().unwrap().stdout).unwrap();
    let rows: Vec<Vec<usize>> = (text.lines())
        .map(|line| line.split('\t').flat_map(str::parse).collect())
        .collect();
    let expected = Vec::from_iter(packets.iter().map(|packet| packet.ip.len() - 40));
    let differs = |port: u16| {
        let own = rows
            .iter()
            .filter(|row| row.len() == 3 && row[..2].contains(&port.into()));
        !own.map(|row| row[2]).eq(expected.iter().copied())
    };
    let wrong = Vec::from_iter(
        known()
            .filter(|(port, _)| differs(*port))
            .map(|(_, (name, ..))| name),
    );
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn each_packet_of_an_aggregate_is_read() {
    in_both_versions(|tcp| {
        let packets = tcp.whole(&[(0, vec![1; 2001]), (1, vec![2; 3002])]);
        let mut frames = framed(&packets, |ip| wifi(0, ip));
        let reply = Vec::from_iter(packets[6..10].iter().rev().map(|packet| &packet.ip[..]));
        frames.splice(
            6..10,
            [Packet {
                ip: aggregate(&reply),
                ..packets[9]
            }],
        );
        let found = only_connection(&format(WIFI).pcap(&frames), &[]);
        assert_eq!(found["payload_bytes"], by_sender(2001, 3002));
        assert_eq!(
            [&found["packets"], &found["complete"]],
            [&by_sender(7, 6), &json!(true)]
        );
        assert_eq!(frame_bytes(&found), total_bytes(&frames));
    });
}

#[test]
fn wifi_frames_that_cannot_be_read_are_named() {
    let packets = Tcp::default().whole(&http());
    // A driver has decrypted these, and left the cipher's header in.
    let mut frames = framed(&packets, |ip| {
        let frame = wifi(PROTECTED, ip);
        [&radiotap(0)[..], &frame[..26], &[9; 8], &frame[26..]].concat()
    });
    let secret = [
        &radiotap(0)[..],
        &wifi(PROTECTED, &packets[0].ip)[..26],
        &[9; 80],
    ]
    .concat();
    let damaged = [radiotap(0x40), wifi(0, &packets[4].ip)].concat();
    let beacon = [&radiotap(0)[..], &[0x80], &[0; 60]].concat();
    frames.extend([secret, damaged, beacon].map(|ip| Packet { ip, ..packets[11] }));
    let summary = summary(&format(RADIOTAP).pcap(&frames), &[]);
    assert_eq!(summary["connections"][0]["packets"], by_sender(5, 7));
    for name in ["encrypted_wifi", "damaged_wifi", "other"] {
        assert_eq!(summary["not_analysed"][name]["packets"], 1, "{name}");
    }
    assert!(has_warning(&summary, "not_analysed"));
}

#[test]
fn other_udp_on_a_tunnels_port_stays_udp() {
    let ip = udp(2152, &[0x30, 0xff, 0, 0, 0, 0, 0, 0, 1, 2, 3]);
    let summary = summary(&pcap(&[Packet { at_us: 1, ip }]), &[]);
    assert_eq!(summary["not_analysed"]["udp"]["packets"], 1);
}
