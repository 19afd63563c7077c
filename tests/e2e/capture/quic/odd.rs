//! Scripted connections: odd orders, shared ports, damage, and peers that do not stop.

use serde_json::{Value, json};

use super::script::{
    CLIENT, Datagram, IDLE_TIMEOUT_S, INITIAL, SERVER, Script, crypto, http3, stream, varint,
};
use super::udp;
use crate::capture::packets::{Format, Packet, pcap};
use crate::capture::{by_sender, names, only_connection, summary};
use crate::support::{has_warning, list};

const PORT: u16 = 50_000;
const CLOSE: [u8; 3] = [0x1d, 0, 0];

/// 10 ms apart.
fn packets(datagrams: &[Datagram]) -> Vec<Packet> {
    let packet =
        |(index, (sender, bytes)): (u64, &Datagram)| udp(10_000 * index, PORT, *sender, bytes);
    (1..).zip(datagrams).map(packet).collect()
}

/// With the keys in the file.
fn keyed(datagrams: &[Datagram], scripts: &[&Script]) -> Vec<u8> {
    let keys = String::from_iter(scripts.iter().map(|script| script.key_log()));
    Format::default().pcapng(&packets(datagrams), &keys)
}

/// The handshake, a request, a reply of 3,000 B in four datagrams, and the close.
fn fetch(script: &mut Script) -> Vec<Datagram> {
    let mut all = script.handshake();
    all.push(script.one_rtt(CLIENT, stream(0, 0, &http3(0), true)));
    let reply = http3(3000);
    for (offset, part) in (0..).step_by(1000).zip(reply.chunks(1000)) {
        all.push(script.one_rtt(SERVER, stream(0, offset, part, part.len() < 1000)));
    }
    all.push(script.one_rtt(CLIENT, CLOSE.to_vec()));
    all
}

#[track_caller]
fn assert_fetched(connection: &Value) {
    assert_eq!(connection["incomplete"], json!([]), "{connection:#}");
    assert_eq!(connection["http"]["requests"], 1);
    assert_eq!(connection["http"]["header_bytes"], by_sender(10, 10));
    assert_eq!(connection["http"]["body_bytes"], by_sender(0, 3000));
}

#[test]
fn any_order_of_datagrams_gives_the_same_messages_and_bodies() {
    let mut script = Script::new(1);
    let mut datagrams = fetch(&mut script);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..12 {
        let connection = only_connection(&keyed(&datagrams, &[&script]), &[]);
        assert_fetched(&connection);
        assert_eq!(connection["negotiated"]["sni"], "watch.example");
        assert_eq!(
            connection["messages"][0]["bytes"],
            script.client_hello().len()
        );
        assert_eq!(names(&connection, "server").len(), 4);
        random.shuffle(&mut datagrams[..3]);
        random.shuffle(&mut datagrams[3..9]);
    }
}

#[test]
fn the_two_packets_of_a_hello_are_no_duplicates_but_their_copies_are() {
    let mut script = Script::new(1);
    script.ids = [vec![1; 20], vec![2; 20]];
    let mut once = packets(&script.handshake());
    once[1].at_us = once[0].at_us;
    let connection = only_connection(&pcap(&once), &[]);
    assert_eq!(connection["packets"], by_sender(3, 1));
    let twice = Vec::from_iter(
        once.iter()
            .flat_map(|packet| [packet.clone(), packet.clone()]),
    );
    let found = summary(&pcap(&twice), &[]);
    assert_eq!(found["connections"], json!([connection]));
    assert!(has_warning(&found, "duplicates"));
}

#[test]
fn a_repeat_counts_once_and_a_hole_leaves_the_bodies_unknown() {
    let mut script = Script::new(1);
    let mut datagrams = fetch(&mut script);
    datagrams.insert(
        9,
        script.one_rtt(SERVER, stream(0, 500, &http3(3000)[500..1500], false)),
    );
    let connection = only_connection(&keyed(&datagrams, &[&script]), &[]);
    assert_fetched(&connection);
    assert_eq!(connection["repeated_bytes"], by_sender(0, 1000));

    datagrams.remove(6);
    let connection = only_connection(&keyed(&datagrams, &[&script]), &[]);
    assert_eq!(connection["incomplete"], json!(["gap"]));
    assert_eq!(connection["missing_bytes"], by_sender(0, 500));
    assert_eq!(connection["http"]["requests"], 1);
    assert!(connection["http"]["body_bytes"].is_null());
}

#[test]
fn a_batch_to_an_empty_connection_id_is_cut_into_its_datagrams() {
    let mut script = Script::new(1);
    script.ids[CLIENT].clear();
    let mut datagrams = fetch(&mut script);
    let batch = datagrams.drain(5..9).flat_map(|(_, bytes)| bytes).collect();
    datagrams.insert(5, (SERVER, batch));
    let found = summary(&keyed(&datagrams, &[&script]), &[]);
    assert_fetched(&found["connections"][0]);
    assert_eq!(
        found["connections"][0]["quic"]["packets"]["one_rtt"]["server"],
        4
    );
    assert!(has_warning(&found, "offload"));
}

#[test]
fn connections_that_share_ports_are_told_apart_or_marked() {
    let (mut one, mut other) = (Script::new(1), Script::new(2));
    let pairs = fetch(&mut one).into_iter().zip(fetch(&mut other));
    let mut datagrams = Vec::from_iter(pairs.flat_map(<[Datagram; 2]>::from));
    let flaws = |file: &[u8]| {
        let found = summary(file, &[]);
        Value::from_iter(
            list(&found["connections"])
                .iter()
                .map(|it| it["incomplete"].clone()),
        )
    };
    assert_eq!(
        flaws(&pcap(&packets(&datagrams))),
        json!([["hidden_end"], ["hidden_end"]])
    );

    // NEW_CONNECTION_ID, and then a packet to that ID.
    let offer = [&[0x18, 1, 0, 8][..], &[9; 8], &[3; 16]].concat();
    datagrams.insert(8, one.one_rtt(SERVER, offer));
    one.ids[SERVER] = vec![9; 8];
    datagrams.insert(9, one.one_rtt(CLIENT, vec![1]));
    let found = summary(&keyed(&datagrams, &[&one, &other]), &[]);
    list(&found["connections"]).iter().for_each(assert_fetched);
    assert_eq!(found["connections"][0]["packets"], by_sender(6, 6));
    let marked = json!(["hidden_end", "shared_path"]);
    assert_eq!(flaws(&pcap(&packets(&datagrams))), json!([marked, marked]));
}

#[test]
fn a_new_port_keeps_the_connection_and_a_new_hello_begins_another() {
    let datagrams = fetch(&mut Script::new(1));
    let mut moved = packets(&datagrams);
    for (packet, (sender, bytes)) in moved.iter_mut().zip(&datagrams).skip(4) {
        *packet = udp(packet.at_us, PORT + 1, *sender, bytes);
    }
    assert_eq!(only_connection(&pcap(&moved), &[])["quic"]["paths"], 2);
    let again = [&datagrams[..], &fetch(&mut Script::new(2))].concat();
    assert_eq!(
        summary(&pcap(&packets(&again)), &[])["totals"]["full_handshakes"],
        2
    );
}

#[test]
fn silence_past_the_idle_timeout_and_a_stateless_reset_end_a_connection() {
    let mut script = Script::new(1);
    let mut datagrams = script.handshake();
    for (silence_s, flaws) in [(IDLE_TIMEOUT_S, json!(["hidden_end"])), (60, json!([]))] {
        let mut all = packets(&datagrams);
        all.push(udp(silence_s * 1_000_000, 53, CLIENT, b"x"));
        assert_eq!(only_connection(&pcap(&all), &[])["incomplete"], flaws);
    }
    let open = only_connection(&keyed(&datagrams, &[&script]), &[]);
    assert_eq!(open["incomplete"], json!(["no_end"]));
    let offer = [&[0x18, 1, 0, 8][..], &[9; 8], &[3; 16]].concat();
    datagrams.push(script.one_rtt(SERVER, offer));
    datagrams.push((SERVER, [&[0x40; 30][..], &[3; 16]].concat()));
    let reset = only_connection(&keyed(&datagrams, &[&script]), &[]);
    assert_eq!(
        (&reset["reset"], &reset["complete"]),
        (&json!(true), &json!(true))
    );
}

#[test]
fn a_refusal_no_answer_a_cut_and_wrong_keys_are_named() {
    let mut script = Script::new(1);
    let whole = fetch(&mut script);
    let flaws = |file: &[u8]| only_connection(file, &[])["incomplete"].clone();
    assert_eq!(
        flaws(&pcap(&packets(&whole[..2]))),
        json!(["not_connected", "no_end"])
    );
    assert!(list(&flaws(&pcap(&packets(&whole[2..])))).contains(&json!("no_start")));

    // The alert no_application_protocol.
    let refusal = [&[0x1c][..], &varint(0x178), &[0, 0]].concat();
    let refused = [
        &whole[..2],
        &[script.datagram(SERVER, &[(INITIAL, refusal)])],
    ]
    .concat();
    let connection = only_connection(&pcap(&packets(&refused)), &[]);
    assert_eq!(connection["tls"]["alert"], 120);
    assert_eq!(connection["incomplete"], json!(["unfinished_handshake"]));

    let snapped = Format {
        snap_length: 128,
        ..Format::default()
    };
    let connection = only_connection(&snapped.pcap(&packets(&whole)), &[]);
    assert!(list(&connection["incomplete"]).contains(&json!("snapped")));
    assert_eq!(
        connection["payload_bytes"],
        only_connection(&pcap(&packets(&whole)), &[])["payload_bytes"]
    );
    assert!(connection["handshake_bytes"].is_null());

    let wrong = script.key_log().replace(" 0001", " 1001");
    let found = summary(&Format::default().pcapng(&packets(&whole), &wrong), &[]);
    assert!(has_warning(&found, "wrong_keys"));
    assert!(found["connections"][0]["http"].is_null());
}

#[test]
fn a_packet_in_a_refused_version_is_no_part_of_the_hello() {
    let mut script = Script::new(1);
    let whole = fetch(&mut script);
    // It lists only version 2.
    let [client, server] = script.ids.clone();
    let listing = [
        &[0x80, 0, 0, 0, 0, 8][..],
        &client,
        &[8],
        &server,
        &[0x6b, 0x33, 0x43, 0xcf],
    ]
    .concat();
    let datagrams = [
        whole[0].clone(),
        (SERVER, listing),
        whole[0].clone(),
        whole[1].clone(),
    ];
    let connection = only_connection(&pcap(&packets(&datagrams)), &[]);
    assert_eq!(
        connection["quic"]["versions_offered"],
        json!(["0x6b3343cf"])
    );
    assert_eq!(connection["messages"], json!([]));
}

#[test]
fn a_damaged_byte_never_gives_another_figure() {
    let mut script = Script::new(1);
    let whole = fetch(&mut script);
    let mut random = fastrand::Rng::with_seed(1);
    for index in (0..whole.len()).cycle().take(30) {
        let mut datagrams = whole.clone();
        let bytes = &mut datagrams[index].1;
        let at = random.usize(..bytes.len().min(60));
        bytes[at] ^= 1 << random.u8(..8);
        for connection in list(&summary(&keyed(&datagrams, &[&script]), &[])["connections"]) {
            let bodies = &connection["http"]["body_bytes"];
            let is_marked = connection["complete"] == false || bodies.is_null();
            assert!(
                is_marked || *bodies == by_sender(0, 3000),
                "{index} {at}: {connection:#}"
            );
        }
    }
}

#[test]
fn endless_streams_and_endless_hellos_are_given_up() {
    let mut script = Script::new(1);
    let mut datagrams = script.handshake();
    for batch in 0..100 {
        let ids = (0..2000).map(|index| 4 * (batch * 2000 + index));
        let frames = ids.flat_map(|id| stream(id, 1 << 40, b"x", false));
        datagrams.push(script.one_rtt(CLIENT, frames.collect()));
    }
    let connection = only_connection(&keyed(&datagrams, &[&script]), &[]);
    assert!(connection["http"].is_null() && connection["missing_bytes"].is_null());

    let mut script = Script::new(2);
    let part = |index: u64| {
        script.datagram(
            CLIENT,
            &[(INITIAL, crypto(1 + index * 60_000, &[1; 60_000]))],
        )
    };
    let parts = Vec::from_iter((0..300).map(part));
    let connection = only_connection(&pcap(&packets(&parts)), &[]);
    assert!(list(&connection["incomplete"]).contains(&json!("unreadable")));
}
