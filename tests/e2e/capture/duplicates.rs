//! What the point of capture does to the packets: shows them twice, or not as a wire carries them.

use serde_json::json;

use super::framings::{
    ETHERNET, RAW_IP, RETRY, WIFI, cooked, cooked_v2, either, ethernet, framed, nflog, wifi,
};
use super::links::format;
use super::packets::{ACK, CLIENT, Format, Packet, SERVER, Tcp, in_both_versions, pcap};
use super::talk::{REQUEST, http};
use super::{by_sender, only_connection, read_recorded, summary};
use crate::support::{has_warning, warning};

/// The frame of a packet's first sighting or, with 1, of its second.
type Sighting = fn(u8, &[u8]) -> Vec<u8>;

fn routed(hops: u8, ip: &[u8]) -> Vec<u8> {
    let mut packet = ip.to_vec();
    packet[either(ip, 8, 7)] -= hops;
    packet
}

fn bridged(sighting: u8, ip: &[u8]) -> Vec<u8> {
    [&[sighting; 12], &ethernet(ip)[12..]].concat()
}

fn twice(packets: &[Packet], delay_us: u64, frame: Sighting) -> Vec<Packet> {
    let sightings = |packet: &Packet| {
        [0, 1].map(|sighting| Packet {
            at_us: packet.at_us + delay_us * u64::from(sighting),
            ip: frame(sighting, &packet.ip),
        })
    };
    let mut frames = Vec::from_iter(packets.iter().flat_map(sightings));
    frames.sort_by_key(|frame| frame.at_us);
    frames
}

/// With a retransmission and repeated acknowledgements, none of which differs from its original by a bit.
fn lossy(mut tcp: Tcp) -> Vec<Packet> {
    tcp.connect();
    tcp.exchange(&http());
    (0..3).for_each(|_| tcp.send_after(10, CLIENT, ACK, &[]));
    tcp.now_us += 2000;
    tcp.packets.push(Packet {
        at_us: tcp.now_us,
        ..tcp.packets[8].clone()
    });
    tcp.close()
}

#[test]
fn a_recorded_bridge_counts_each_packet_once() {
    let summary = summary(&read_recorded("any-bridge.pcap"), &[]);
    let connection = &summary["connections"][0];
    assert_eq!(connection["packets"], by_sender(9, 7));
    assert_eq!(connection["frame_bytes"], by_sender(1342, 2475));
    assert_eq!(connection["repeated_bytes"], by_sender(0, 0));
    assert_eq!(
        summary["duplicates"],
        json!({"packets": 16, "frame_bytes": 3817})
    );
    assert!(has_warning(&summary, "duplicates"));
}

#[test]
fn a_second_sighting_does_not_count_and_a_second_sending_does() {
    let ways: [(&str, u32, u64, Sighting); 7] = [
        ("mirror port", ETHERNET, 5, |_, ip| ethernet(ip)),
        ("cooked", 113, 5, |sighting, ip| cooked(4 * sighting, ip)),
        ("cooked v2", 276, 30_000, cooked_v2),
        ("NFLOG", 239, 30_000, |hook, ip| {
            nflog(hook, u16::to_le_bytes, ip)
        }),
        ("other addresses", ETHERNET, 30_000, bridged),
        ("router", ETHERNET, 5, |hops, ip| {
            bridged(hops, &routed(hops, ip))
        }),
        ("router with a queue", RAW_IP, 800_000, routed),
    ];
    in_both_versions(|tcp| {
        let packets = lossy(tcp);
        for (name, link_type, delay_us, frame) in ways {
            let format = format(link_type);
            let once = summary(&format.pcap(&framed(&packets, |ip| frame(0, ip))), &[]);
            assert_eq!(once["connections"][0]["repeated_bytes"], by_sender(0, 1000));
            assert_eq!(once["connections"][0]["packets"], by_sender(8, 8));
            assert_eq!(once["warnings"], json!([]));
            let found = summary(&format.pcap(&twice(&packets, delay_us, frame)), &[]);
            assert_eq!(found["connections"], once["connections"], "{name}");
            assert_eq!(found["duplicates"]["packets"], packets.len(), "{name}");
        }
    });
}

#[test]
fn the_interfaces_of_a_pcapng_file_tell_sightings_apart() {
    let packets = lossy(Tcp::default());
    let later = |packet: &Packet| Packet {
        at_us: packet.at_us + 30_000,
        ..packet.clone()
    };
    let both = Vec::from_iter(
        packets
            .iter()
            .flat_map(|packet| [packet.clone(), later(packet)]),
    );
    let format = Format {
        interfaces: 2,
        ..Format::default()
    };
    assert_eq!(
        only_connection(&format.pcapng(&both, ""), &[]),
        only_connection(&pcap(&packets), &[])
    );
}

#[test]
fn duplicates_are_found_without_a_syn() {
    let packets = &lossy(Tcp::default())[3..];
    assert_eq!(
        only_connection(&pcap(&twice(packets, 5, |_, ip| ip.to_vec())), &[]),
        only_connection(&pcap(packets), &[])
    );
}

#[test]
fn a_mirror_that_misses_the_first_copies_is_found_by_later_ones() {
    in_both_versions(|tcp| {
        let packets = lossy(tcp);
        let copied = twice(&packets[3..], 5, |_, ip| ip.to_vec());
        let found = summary(&pcap(&[&packets[..3], &copied].concat()), &[]);
        assert_eq!(
            found["connections"][0],
            only_connection(&pcap(&packets), &[])
        );
        assert!(has_warning(&found, "duplicates"));
    });
}

#[test]
fn a_copied_acknowledgement_is_known_by_its_ip_id() {
    let mut tcp = Tcp::default();
    tcp.connect();
    let mut packets = tcp.close();
    for (id, packet) in packets.iter_mut().enumerate() {
        packet.ip[5] = id as u8 + 1;
    }
    let mut frames = packets.clone();
    frames.insert(2, packets[2].clone());
    assert_eq!(
        only_connection(&pcap(&frames), &[]),
        only_connection(&pcap(&packets), &[])
    );
}

#[test]
fn quick_repeats_that_the_peer_prompted_are_no_duplicates() {
    in_both_versions(|mut tcp| {
        tcp.connect();
        let lost = tcp.next[SERVER];
        tcp.send(SERVER, ACK, &[1; 1000]);
        for _ in 0..3 {
            tcp.send_after(10, SERVER, ACK, &[1; 1000]);
            let next = std::mem::replace(&mut tcp.next[SERVER], lost);
            tcp.send_after(10, CLIENT, ACK, &[]);
            tcp.next[SERVER] = next;
        }
        tcp.packets.push(Packet {
            at_us: tcp.now_us + 10,
            ..tcp.packets[3].clone()
        });
        let packets = tcp.close();
        for first in [0, 4] {
            let found = summary(&pcap(&packets[first..]), &[]);
            assert_eq!(found["duplicates"]["packets"], 0, "from {first}");
        }
    });
}

#[test]
fn a_wifi_retry_was_sent_twice() {
    let frames = twice(&Tcp::default().whole(&http()), 200, |again, ip| {
        wifi(again * RETRY, ip)
    });
    let connection = only_connection(&format(WIFI).pcap(&frames), &[]);
    assert_eq!(connection["packets"], by_sender(10, 14));
    assert!((connection["rtt_s"].as_f64().unwrap() - 0.051).abs() < 0.001);
}

#[test]
fn a_connection_on_both_sides_of_a_nat_is_named() {
    let frames = twice(&Tcp::default().whole(&http()), 5, |hops, ip| {
        let mut packet = routed(hops, ip);
        let client_at = if packet[15] == 1 { 15 } else { 19 };
        packet[client_at] += 100 * hops;
        packet
    });
    assert!(has_warning(&summary(&pcap(&frames), &[]), "translated"));
    assert_eq!(
        summary(&pcap(&frames), &["--host", "10.0.0.1"])["warnings"],
        json!([])
    );
}

/// An upload in segments of this size.
fn upload(mut tcp: Tcp, max_segment_bytes: u16, segment_bytes: usize) -> Vec<Packet> {
    tcp.max_segment_bytes = Some(max_segment_bytes);
    tcp.connect();
    for segment in [1; 8400].chunks(segment_bytes) {
        tcp.send(CLIENT, ACK, segment);
    }
    tcp.send(SERVER, ACK, REQUEST);
    tcp.close()
}

#[test]
fn segments_larger_than_the_mss_are_named() {
    let recorded = summary(&read_recorded("offload.pcap"), &[]);
    assert!(warning(&recorded, "offload").contains("at least 22 packets"));
    in_both_versions(|tcp| {
        let joined = upload(tcp.clone(), 1200, 2400);
        assert!(warning(&summary(&pcap(&joined), &[]), "offload").contains("at least 6 packets"));
        assert!(warning(&summary(&pcap(&joined[3..]), &[]), "offload").contains("jumbo"));
        for bytes in [1200, 8400] {
            let ordinary = upload(tcp.clone(), bytes, bytes.into());
            assert_eq!(summary(&pcap(&ordinary), &[])["warnings"], json!([]));
        }
    });
}

#[test]
fn bytes_that_a_router_cuts_up_count_once() {
    let [joined, cut] = [8400, 1200].map(|bytes| upload(Tcp::default(), 1200, bytes));
    let sent_on = framed(&cut, |ip| routed(1, ip));
    let frames = [&joined[..4], &sent_on[..10], &joined[4..], &sent_on[10..]].concat();
    assert_eq!(
        only_connection(&pcap(&frames), &[]),
        only_connection(&pcap(&joined), &[])
    );
}
