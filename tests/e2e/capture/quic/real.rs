//! Recordings on loopback: ngtcp2 fetching three times, and aioquic echoing in version 2.

use serde_json::{Value, json};

use crate::capture::{by_sender, capture, names, path, read_recorded, recorded, summary};
use crate::support::{self, file_holding, has_warning, list};

fn read(name: &str, has_keys: bool, flags: &[&str]) -> Value {
    let keys = recorded(&format!("{name}.keylog"));
    let keys = if has_keys {
        &["--keylog", &keys][..]
    } else {
        &[]
    };
    summary(
        &read_recorded(&format!("{name}.pcap")),
        &[keys, flags].concat(),
    )
}

#[test]
fn a_key_log_gives_http3s_requests_through_offload_early_data_and_a_migration() {
    let found = read("quic-ngtcp2", true, &[]);
    let [full, early, moved] = list(&found["connections"]) else {
        panic!("{found:#}");
    };
    for (connection, requests, body_bytes) in [(full, 1, 5000), (early, 1, 100), (moved, 3, 300)] {
        assert_eq!(connection["transport"], "quic");
        assert_eq!(connection["complete"], true);
        assert_eq!(connection["negotiated"]["alpn"], "h3");
        assert_eq!(connection["quic"]["unopened_packets"], by_sender(0, 0));
        assert_eq!(connection["http"]["requests"], requests);
        assert_eq!(connection["http"]["body_bytes"], by_sender(0, body_bytes));
        assert!(connection["phases"]["connect"].is_null());
    }
    assert_eq!(
        names(full, "server").join(" "),
        "ServerHello EncryptedExtensions Certificate CertificateVerify Finished NewSessionTicket"
    );
    assert_eq!(early["negotiated"]["early_data"], true);
    assert_eq!(
        (&moved["quic"]["paths"], &moved["quic"]["key_updates"]),
        (&json!(2), &json!(1))
    );
    for (case, round_trips) in list(&found["cases"]).iter().zip([2.0, 1.0]) {
        assert_eq!(case["transport"], "quic");
        assert!(case["metrics"]["connect_s"].is_null());
        assert_eq!(support::median(case, "round_trips"), round_trips);
    }
    assert_eq!(found["totals"]["http_requests"], 5);
    assert!(found["not_analysed"]["quic"].is_null() && found["not_analysed"]["udp"].is_null());
    assert!(has_warning(&found, "offload"));
}

#[test]
fn without_keys_the_hellos_are_read_and_the_rest_is_left_open() {
    let (keyed, found) = (
        read("quic-ngtcp2", true, &[]),
        read("quic-ngtcp2", false, &[]),
    );
    let connections = list(&found["connections"]);
    for (connection, keyed) in connections.iter().zip(list(&keyed["connections"])) {
        assert_eq!(connection["negotiated"]["sni"], "localhost");
        assert_eq!(connection["tls"]["alpn_offered"], json!(["h3"]));
        assert_eq!(connection["incomplete"], json!(["hidden_end"]));
        assert_eq!(
            connection["phases"]["handshake"],
            keyed["phases"]["handshake"]
        );
        for unknown in [
            "/negotiated/alpn",
            "/http",
            "/repeated_bytes",
            "/quic/padding_bytes",
        ] {
            assert_eq!(connection.pointer(unknown), Some(&Value::Null), "{unknown}");
        }
    }
    assert!(connections[1]["quic"]["early_data_accepted"].is_null());
    // Only the keys tie the new path to its connection.
    assert_eq!(
        connections[3]["incomplete"],
        json!(["no_start", "hidden_end"])
    );
    assert_eq!(
        found["totals"]["frame_bytes"],
        keyed["totals"]["frame_bytes"]
    );
    assert!(found["cases"][0]["metrics"]["total_s"].is_null());
    assert!(has_warning(&found, "inferred"));
}

#[test]
fn version_2_is_read_after_a_version_negotiation() {
    for has_keys in [false, true] {
        let found = read("quic-version-2", has_keys, &[]);
        let [connection] = list(&found["connections"]) else {
            panic!("{found:#}");
        };
        let quic = &connection["quic"];
        assert_eq!(quic["version"], "0x6b3343cf");
        assert_eq!(quic["versions_offered"], json!(["0x6b3343cf"]));
        // Its key share takes the hello past one packet.
        assert_eq!(connection["negotiated"]["group"], "X25519MLKEM768");
        assert_eq!(
            quic["application_bytes"],
            json!(has_keys.then(|| by_sender(600, 600)))
        );
        assert_eq!(quic["key_updates"], json!(has_keys.then_some(1)));
        assert!(connection["http"].is_null());
    }
}

#[test]
fn quic_reaches_the_filters_the_sheet_and_the_result_file() {
    let (result, sheet) = (file_holding(b""), file_holding(b""));
    let flags = [
        "--host",
        "localhost",
        "-o",
        path(&result),
        "--csv",
        path(&sheet),
        "--force",
    ];
    let found = read("quic-ngtcp2", true, &flags);
    let again = support::run(&["report", path(&result), "--json"]).json();
    assert_eq!(list(&again["connections"]).len(), 3);
    assert_eq!(again["connections"], found["connections"]);
    assert!(
        std::fs::read_to_string(&sheet)
            .unwrap()
            .contains(",quic,h3,3,0,300,")
    );
    assert_eq!(
        read("quic-ngtcp2", true, &["--port", "9"])["filtered_out"],
        3
    );
    let shown = capture(&read_recorded("quic-version-2.pcap"), &[]).stdout;
    assert!(
        shown.contains("1 QUIC connection") && shown.contains("QUIC 2"),
        "{shown}"
    );
}
