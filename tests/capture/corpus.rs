//! Real captures against what tshark finds in them.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{list, names, only_connection, summary};

fn folder() -> PathBuf {
    PathBuf::from(std::env::var_os("TLSCOST_CORPUS").expect("TLSCOST_CORPUS")).join("captures")
}

#[test]
#[ignore = "needs TLSCOST_CORPUS"]
fn the_corpus_agrees_with_tshark() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder().join("expected.json")).unwrap()).unwrap();
    for (name, expected) in expected.as_object().unwrap() {
        let found = summary(&std::fs::read(folder().join(name)).unwrap(), &[]);
        assert_eq!(found["packets"], expected["packets"], "{name}");
        assert_eq!(found["read_to_end"], expected["read_to_end"], "{name}");
        let others = found["not_analysed"].as_object().unwrap().iter();
        let others: Value = others
            .map(|(kind, volume)| (kind.clone(), volume["packets"].clone()))
            .collect();
        assert_eq!(others, expected["non_tcp_packets"], "{name}");
        let (streams, connections) = (list(&expected["tcp_streams"]), list(&found["connections"]));
        assert_eq!(streams.len(), connections.len(), "{name}");
        for (stream, connection) in streams.iter().zip(connections) {
            let (mut stream, correction) = (stream.clone(), &expected["where_tshark_is_wrong"]);
            if correction["stream"] == stream["stream"] {
                stream["tls"]["handshake_types"] = correction["tls"]["handshake_types"].clone();
            }
            compare(name, &stream, connection);
        }
    }
}

#[test]
#[ignore = "needs TLSCOST_CORPUS"]
fn a_corpus_key_log_names_the_encrypted_messages() {
    let file = std::fs::read(folder().join("tls13-loopback.pcap")).unwrap();
    let keys = folder().join("tls13-loopback.keylog");
    let connection = only_connection(&file, &["--keylog", keys.to_str().unwrap()]);
    assert_eq!(names(&connection, "client"), ["ClientHello", "Finished"]);
    assert_eq!(names(&connection, "server").len(), 7);
    assert_eq!(
        connection["phases"]["handshake"],
        only_connection(&file, &[])["phases"]["handshake"]
    );
}

fn compare(name: &str, stream: &Value, connection: &Value) {
    for field in ["client", "server", "packets", "frame_bytes"] {
        assert_eq!(connection[field], stream[field], "{name}: {field}");
    }
    assert_eq!(
        connection["payload_bytes"], stream["unique_payload_bytes"],
        "{name}"
    );
    assert_eq!(connection["reset"], stream["rst_seen"], "{name}");
    let lacks = |flaw: &str| list(&connection["incomplete"]).contains(&json!(flaw));
    assert_eq!(stream["syn_seen"], !lacks("no_start"), "{name}");
    let time = |field: &str| stream[field].as_str().unwrap().parse::<f64>().unwrap();
    let start_s = connection["started_unix_s"].as_f64().unwrap();
    let end_s = start_s + connection["duration_s"].as_f64().unwrap();
    // We give the earliest and the latest time, and tshark those of the first and the last packet.
    let is_same = (start_s - time("first_time")).abs() + (end_s - time("last_time")).abs() < 2e-6;
    assert_eq!(is_same, !lacks("clock_step"), "{name}");

    let (tls, negotiated) = (&connection["tls"], &connection["negotiated"]);
    let types = |side| {
        names(connection, side)
            .into_iter()
            .map(type_of)
            .collect::<Vec<_>>()
    };
    let found = (!tls.is_null()).then(|| {
        json!({
            "version": tls["version_id"],
            "cipher_suite": negotiated["cipher_id"],
            "key_share_group": (negotiated["version"] == "1.3").then_some(&tls["group_id"]),
            "sni": tls["sni"],
            "resumed": tls["resumed"],
            "hello_retry_request": tls["hello_retry_request"],
            "early_data_offered": tls["early_data_offered"],
            "handshake_types": {"client": types("client"), "server": types("server")},
        })
    });
    assert_eq!(json!(found), stream["tls"], "{name}");
}

fn type_of(name: &str) -> u8 {
    match name {
        "ClientHello" => 1,
        "ServerHello" | "HelloRetryRequest" => 2,
        "NewSessionTicket" => 4,
        "Certificate" => 11,
        "ServerKeyExchange" => 12,
        "CertificateRequest" => 13,
        "ServerHelloDone" => 14,
        "CertificateVerify" => 15,
        "ClientKeyExchange" => 16,
        "CertificateStatus" => 22,
        other => panic!("{other}"),
    }
}
