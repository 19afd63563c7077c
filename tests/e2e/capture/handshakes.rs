//! Each kind of handshake, with and without its keys.

use openssl::ssl::{SslOptions, SslVersion};
use serde_json::{Value, json};

use super::packets::{CLIENT, Flight, SERVER, Tcp, pcap};
use super::talk::{Peers, REPLY, REQUEST, sent_bytes};
use super::{names, only_connection, path, summary};
use crate::support::{file_holding, has_warning, list};

/// With keys, after checking that the handshake's end is found at the same packet without them.
fn opened(peers: &Peers, flights: &[Flight]) -> Value {
    let file = pcap(&Tcp::default().whole(flights));
    let keyed = only_connection(
        &file,
        &["--keylog", path(&file_holding(peers.keys().as_bytes()))],
    );
    let blind = only_connection(&file, &[]);
    assert_eq!(keyed["phases"], blind["phases"]);
    assert_eq!(keyed["negotiated"], blind["negotiated"]);
    assert_eq!(keyed["handshake_bytes"], blind["handshake_bytes"]);
    assert_eq!(
        blind["tls"]["inferred"],
        keyed["negotiated"]["version"] == "1.3"
    );
    assert_eq!(
        [
            &keyed["tls"]["inferred"],
            &keyed["tls"]["decrypted"],
            &keyed["complete"]
        ],
        [false, true, true],
        "{keyed:#}"
    );
    keyed
}

#[test]
fn tls13_is_opened_in_each_suite_and_its_bytes_are_exact() {
    for (suite, tag) in [
        ("AES_128_GCM_SHA256", 16),
        ("AES_256_GCM_SHA384", 16),
        ("CHACHA20_POLY1305_SHA256", 16),
        ("AES_128_CCM_8_SHA256", 8),
    ] {
        let mut peers = Peers::new(SslVersion::TLS1_3, |_, builder| {
            builder.set_ciphersuites(&format!("TLS_{suite}")).unwrap()
        });
        let flights = peers.full();
        let connection = opened(&peers, &flights);
        assert_eq!(
            names(&connection, "server").join(" "),
            "ServerHello EncryptedExtensions Certificate CertificateVerify Finished NewSessionTicket NewSessionTicket"
        );
        assert_eq!(
            connection["messages"][3]["bytes"],
            peers.certificate_bytes + 13
        );
        // All but one record of data and one alert.
        let handshake = |side, data: usize| sent_bytes(&flights, side) - (data + 2 + 2 * (6 + tag));
        let expected = json!({"client": handshake(CLIENT, REQUEST.len()), "server": handshake(SERVER, REPLY.len())});
        assert_eq!(connection["handshake_bytes"], expected);
    }
}

#[test]
fn older_versions_list_finished_only_with_keys() {
    let suites = [
        (SslVersion::TLS1, "AES128-SHA"),
        (SslVersion::TLS1, "DES-CBC3-SHA"),
        (SslVersion::TLS1_1, "AES256-SHA"),
        (SslVersion::TLS1_2, "AES256-SHA384"),
        (SslVersion::TLS1_2, "AES128-GCM-SHA256"),
        (SslVersion::TLS1_2, "AES128-CCM8"),
        (SslVersion::TLS1_2, "CHACHA20-POLY1305"),
        (SslVersion::TLS1_2, "NULL-SHA"),
    ];
    const NO_ENCRYPT_THEN_MAC: SslOptions = SslOptions::from_bits_retain(1 << 19);
    for ((version, suite), options) in suites
        .into_iter()
        .flat_map(|suite| [(suite, SslOptions::empty()), (suite, NO_ENCRYPT_THEN_MAC)])
    {
        let mut peers = Peers::new(version, |_, builder| {
            builder.set_options(options);
            builder
                .set_cipher_list(&format!("ECDHE-ECDSA-{suite}"))
                .unwrap();
        });
        let flights = peers.full();
        let connection = opened(&peers, &flights);
        assert_eq!(
            names(&connection, "client"),
            ["ClientHello", "ClientKeyExchange", "Finished"],
            "{suite}"
        );
        assert_eq!(list(&connection["messages"]).last().unwrap()["bytes"], 16);
        assert_eq!(connection["negotiated"]["group"], "X25519");
    }
}

#[test]
fn resumption_and_client_certificates_are_seen() {
    for version in [SslVersion::TLS1_2, SslVersion::TLS1_3] {
        let mut peers = Peers::mutual(version);
        let (full, resumed) = (peers.full(), peers.resumed(false));
        let (full, resumed) = (opened(&peers, &full), opened(&peers, &resumed));
        assert_eq!(
            [
                &full["negotiated"]["resumed"],
                &full["tls"]["client_certificate"]
            ],
            [false, true]
        );
        assert_eq!(
            [
                &resumed["negotiated"]["resumed"],
                &resumed["tls"]["client_certificate"]
            ],
            [true, false]
        );
    }
}

#[test]
fn a_fatal_alert_before_any_reply_is_a_failed_handshake() {
    let mut flights = Peers::new(SslVersion::TLS1_3, |_, _| {}).full();
    let finished = flights
        .iter()
        .skip(1)
        .position(|(side, _)| *side == CLIENT)
        .unwrap()
        + 1;
    flights.truncate(finished + 1);
    let flaws = |flights: &[Flight]| {
        only_connection(&pcap(&Tcp::default().whole(flights)), &[])["incomplete"].clone()
    };
    assert_eq!(flaws(&flights), json!([]));
    // certificate_required
    flights.push((SERVER, vec![21, 3, 3, 0, 2, 2, 116]));
    assert_eq!(flaws(&flights), json!(["unfinished_handshake"]));
}

#[test]
fn early_data_is_no_part_of_the_handshake() {
    let mut peers = Peers::new(SslVersion::TLS1_3, |_, builder| {
        builder.set_max_early_data(1000).unwrap()
    });
    peers.full();
    let flights = peers.resumed(true);
    let connection = opened(&peers, &flights);
    assert_eq!(connection["negotiated"]["early_data"], true);
    assert_eq!(
        names(&connection, "client"),
        ["ClientHello", "EndOfEarlyData", "Finished"]
    );
    assert_eq!(
        connection["handshake_bytes"]["client"],
        sent_bytes(&flights, CLIENT) - (REQUEST.len() + 22) - 24
    );
}

#[test]
fn a_retry_voids_early_data() {
    let mut peers = Peers::new(SslVersion::TLS1_3, |side, builder| {
        builder.set_max_early_data(1000).unwrap();
        let groups = ["X25519:P-256", "P-256"][side];
        builder.set_groups_list(groups).unwrap()
    });
    peers.full();
    let file = pcap(&Tcp::default().whole(&peers.resumed(true)));
    let keys = file_holding(peers.keys().as_bytes());
    for flags in [&[][..], &["--keylog", path(&keys)]] {
        let summary = summary(&file, flags);
        let (tls, metrics) = (
            &summary["connections"][0]["tls"],
            &summary["cases"][0]["metrics"],
        );
        assert_eq!(tls["early_data_offered"], true);
        assert_eq!(tls["hello_retry_request"], true);
        // TCP, two hellos and the request.
        assert_eq!(metrics["round_trips"]["median"], 4.0);
        assert!(metrics["handshake_s"]["median"].as_f64() > Some(0.1));
    }
}

#[test]
fn a_retry_costs_a_gap_on_each_side() {
    let mut peers = Peers::new(SslVersion::TLS1_3, |side, builder| {
        builder
            .set_groups_list(["X25519:P-256", "P-256"][side])
            .unwrap()
    });
    let flights = peers.full();
    let connection = opened(&peers, &flights);
    assert_eq!(
        names(&connection, "server")[..2],
        ["HelloRetryRequest", "ServerHello"]
    );
    assert_eq!(connection["negotiated"]["group"], "P-256");
    assert_eq!(
        connection["rtt_s"]
            .as_f64()
            .map(|rtt_s| (rtt_s * 1e3).round()),
        Some(51.0)
    );
    let gaps: Vec<Value> = list(&connection["gaps"])
        .iter()
        .map(|gap| json!([gap["side"], gap["duration_s"]]))
        .collect();
    let (client, server) = (json!(["client", 0.001]), json!(["server", 0.05]));
    assert_eq!(json!(gaps), json!([client, server, client, server, client]));
}

#[test]
fn a_large_message_is_joined_across_records_and_warned_of() {
    let mut flights = Peers::new(SslVersion::TLS1_2, |_, _| {}).full();
    let hello_bytes = 5 + usize::from(flights[1].1[4]);
    let certificate = [&[11, 0, 0x5a, 0][..], &[7; 0x5a00]].concat();
    let record = |part: &[u8]| [&[22, 3, 3], &(part.len() as u16).to_be_bytes()[..], part].concat();
    flights[1].1.splice(
        hello_bytes..hello_bytes,
        certificate.chunks(512).flat_map(record),
    );
    let summary = summary(&pcap(&Tcp::default().whole(&flights)), &[]);
    assert_eq!(
        summary["connections"][0]["messages"][2]["bytes"],
        certificate.len()
    );
    assert!(has_warning(&summary, "large_message"));
}

#[test]
fn tls_is_found_after_plaintext_and_in_single_bytes() {
    let mut peers = Peers::usual();
    let flights = peers.full();
    let expected = opened(&peers, &flights);
    let greeting = [
        (SERVER, b"220 ready\r\n".to_vec()),
        (CLIENT, b"STARTTLS\r\n".to_vec()),
        (SERVER, b"220 go\r\n".to_vec()),
    ];
    let mut proxied = flights.clone();
    proxied[0]
        .1
        .splice(..0, *b"PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n");
    let dripped = flights
        .iter()
        .flat_map(|(side, bytes)| bytes.iter().map(|byte| (*side, vec![*byte])))
        .collect();
    for (flights, starttls) in [
        ([&greeting[..], &flights].concat(), true),
        (proxied, true),
        (dripped, false),
    ] {
        let connection = opened(&peers, &flights);
        assert_eq!(connection["handshake_bytes"], expected["handshake_bytes"]);
        assert_eq!(connection["tls"]["starttls"], starttls);
    }
}

#[test]
fn wrong_keys_are_named_and_change_no_figure() {
    for version in [SslVersion::TLS1_2, SslVersion::TLS1_3] {
        let mut peers = Peers::new(version, |_, _| {});
        let file = pcap(&Tcp::default().whole(&peers.full()));
        let wrong: String = peers
            .keys()
            .lines()
            .map(|line| format!("{}00000000\n", &line[..line.len() - 8]))
            .collect();
        let summary = summary(&file, &["--keylog", path(&file_holding(wrong.as_bytes()))]);
        assert!(has_warning(&summary, "wrong_keys"));
        assert_eq!(
            summary["connections"][0]["phases"],
            only_connection(&file, &[])["phases"]
        );
    }
}

#[test]
fn a_refused_handshake_is_incomplete() {
    let flights = [
        Peers::usual().full().remove(0),
        (SERVER, vec![21, 3, 3, 0, 2, 2, 40]),
    ];
    let summary = summary(&pcap(&Tcp::default().whole(&flights)), &[]);
    let connection = &summary["connections"][0];
    assert_eq!(connection["incomplete"], json!(["unfinished_handshake"]));
    assert_eq!(connection["tls"]["alert"], 40);
    assert!(connection["handshake_bytes"].is_null() && list(&summary["cases"]).is_empty());
}
