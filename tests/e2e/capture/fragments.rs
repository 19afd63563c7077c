//! IP fragments.

use serde_json::json;

use super::framings::{be16, framed, udp, vxlan};
use super::links::contents;
use super::packets::{Format, Packet, Tcp, in_both_versions, pcap};
use super::talk::{Peers, http};
use super::{only_connection, summary};
use crate::support::has_warning;

/// `bytes` is how much payload a fragment has, and a multiple of 8.
fn fragment(packet: &Packet, id: usize, bytes: usize) -> Vec<Packet> {
    let is_ipv4 = packet.ip[0] >> 4 == 4;
    let (header, payload) = packet.ip.split_at(if is_ipv4 { 20 } else { 40 });
    if payload.len() <= bytes {
        return vec![packet.clone()];
    }
    let part = |(index, part): (usize, &[u8])| {
        let (offset, mut ip) = (index * bytes, header.to_vec());
        let more = usize::from(offset + part.len() < payload.len());
        if is_ipv4 {
            ip.splice(
                2..8,
                [20 + part.len(), id, (more << 13) | (offset / 8)]
                    .map(be16)
                    .concat(),
            );
        } else {
            ip.extend([[header[6], 0], be16(offset | more), [0, 0], be16(id)].concat());
            ip.splice(4..7, [&be16(8 + part.len())[..], &[44]].concat());
        }
        ip.extend(part);
        Packet { ip, ..*packet }
    };
    payload.chunks(bytes).enumerate().map(part).collect()
}

fn fragment_all(packets: &[Packet], bytes: usize) -> Vec<Packet> {
    (packets.iter().enumerate())
        .flat_map(|(id, packet)| fragment(packet, id, bytes))
        .collect()
}

#[test]
fn fragments_in_any_order_give_the_same_connection() {
    let flights = Peers::usual().full();
    in_both_versions(|tcp| {
        let packets = tcp.whole(&flights);
        let expected = contents(&only_connection(&pcap(&packets), &[]));
        for seed in 0..12 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut frames = fragment_all(&packets, 8 * random.usize(3..80));
            if seed % 3 == 0 {
                frames = fragment_all(&framed(&frames, vxlan), 200);
            }
            // Those of one packet share a time, and so do not leave their place among the others.
            frames
                .chunk_by_mut(|a, b| a.at_us == b.at_us)
                .for_each(|parts| random.shuffle(parts));
            let count = frames.len();
            if seed % 2 == 0 {
                frames = frames
                    .iter()
                    .flat_map(|frame| [frame.clone(), frame.clone()])
                    .collect();
            }
            let summary = summary(&Format::default().pcapng(&frames, ""), &[]);
            assert_eq!(
                contents(&summary["connections"][0]),
                expected,
                "seed {seed}"
            );
            assert_eq!(summary["not_analysed"], json!({}), "seed {seed}");
            let counted = &summary["connections"][0]["packets"];
            let counted = counted["client"].as_u64().unwrap() + counted["server"].as_u64().unwrap();
            assert_eq!(counted, count as u64, "seed {seed}");
        }
    });
}

#[test]
fn fragments_count_once_where_a_mirror_copies_them_after_the_last() {
    in_both_versions(|tcp| {
        let frames = fragment_all(&tcp.whole(&http()), 400);
        let of_one_packet = frames.chunk_by(|a, b| a.at_us == b.at_us);
        let copied = Vec::from_iter(of_one_packet.flat_map(|parts| [parts, parts].concat()));
        assert_eq!(
            only_connection(&pcap(&copied), &[]),
            only_connection(&pcap(&frames), &[])
        );
    });
}

#[test]
fn a_packet_that_lacks_a_fragment_is_a_gap_and_spoils_no_later_one_with_its_id() {
    in_both_versions(|tcp| {
        let packets = tcp.whole(&http());
        let mut frames = Vec::from_iter(packets.iter().flat_map(|packet| fragment(packet, 7, 400)));
        frames.remove(5);
        let summary = summary(&pcap(&frames), &[]);
        assert_eq!(summary["connections"][0]["missing_bytes"]["server"], 1000);
        assert_eq!(summary["not_analysed"]["ip_fragment"]["packets"], 2);
        assert!(has_warning(&summary, "not_analysed"));
    });
}

#[test]
fn a_snap_length_loses_no_count_of_fragments() {
    let frames = fragment_all(&Tcp::default().whole(&http()), 400);
    let snapped = Format {
        snap_length: 96,
        ..Format::default()
    };
    let [whole, cut] =
        [pcap(&frames), snapped.pcap(&frames)].map(|file| only_connection(&file, &[]));
    for field in ["packets", "frame_bytes", "payload_bytes", "missing_bytes"] {
        assert_eq!(cut[field], whole[field], "{field}");
    }
}

#[test]
fn the_oldest_fragments_are_given_up_when_too_many_wait() {
    let datagram = Packet {
        at_us: 1,
        ip: udp(9, &[0; 60_000]),
    };
    let parts = Vec::from_iter((0..200).map(|id| fragment(&datagram, id, 59_000)));
    // 11.8 MB wait, and then the first and the last datagram get their rest.
    let mut frames = Vec::from_iter(parts.iter().map(|parts| parts[0].clone()));
    frames.extend([parts[0][1].clone(), parts[199][1].clone()]);
    let others = &summary(&pcap(&frames), &[])["not_analysed"];
    assert_eq!(
        [&others["udp"]["packets"], &others["ip_fragment"]["packets"]],
        [2, 200]
    );
}
