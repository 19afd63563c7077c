//! `openssl s_client` against our lab server.

use super::harness::{LAST_REQUEST, assert_contains, good_connection, serve};
use crate::peers::process::{Finished, finish, program};
use crate::support::{Folder, Serve};

/// Sends `input`, and reads until the server closes. `flags` are split at spaces.
pub fn s_client(server: &Serve, flags: &str, input: &str) -> Finished {
    let mut command = program("openssl");
    command
        .args([
            "s_client",
            "-ign_eof",
            "-verify_return_error",
            "-x509_strict",
        ])
        .args(["-connect", &format!("127.0.0.1:{}", server.https_port)])
        .args(["-verify_ip", "127.0.0.1", "-CAfile"])
        .arg(&server.ca);
    finish(command.args(flags.split_whitespace()), input)
}

#[track_caller]
fn fetch(server: &Serve, flags: &str) -> String {
    let text = s_client(server, flags, LAST_REQUEST).expect_success();
    assert_contains(&text, "HTTP/1.1 200");
    text
}

#[test]
#[ignore = "needs openssl"]
fn every_classical_key_type_verifies() {
    for (key_type, signature) in [
        ("rsa-2048", "RSA-PSS"),
        ("ecdsa-p256", "ECDSA"),
        ("ecdsa-p384", "ECDSA"),
        ("ed25519", "ed25519"),
    ] {
        let text = fetch(&serve(&format!("--key-type {key_type}")), "").to_lowercase();
        assert_contains(&text, "verification: ok");
        let line = text
            .lines()
            .find(|line| line.starts_with("peer signature type"))
            .unwrap();
        assert_contains(
            &line.replace("rsa_pss", "rsa-pss"),
            &signature.to_lowercase(),
        );
    }
}

#[test]
#[ignore = "needs openssl"]
fn both_see_the_same_messages_with_the_same_lengths() {
    for version in ["-tls1_2", "-tls1_3"] {
        let server = serve("");
        let text = fetch(&server, &format!("-msg {version}"));
        let connection = good_connection(&server);
        for (arrow, side) in [(">>>", "client"), ("<<<", "server")] {
            // Such as `>>> TLS 1.3, Handshake [length 0124], ClientHello`.
            let theirs: Vec<u64> = text
                .lines()
                .filter_map(|line| line.split_once(arrow)?.1.split_once("Handshake [length "))
                .map(|(_, rest)| u64::from_str_radix(&rest[..4], 16).unwrap())
                .collect();
            let ours: Vec<u64> = (connection["messages"].as_array().unwrap().iter())
                .filter(|message| message["from"] == side && message["name"] != "ChangeCipherSpec")
                .map(|message| message["bytes"].as_u64().unwrap())
                .collect();
            assert!(!theirs.is_empty(), "{text}");
            assert_eq!(ours, theirs, "{version}, from the {side}");
        }
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_fixed_suite_is_the_only_one() {
    let server = serve("--tls 1.2 --cipher ECDHE-ECDSA-CHACHA20-POLY1305");
    assert_contains(
        &fetch(&server, ""),
        "Cipher is ECDHE-ECDSA-CHACHA20-POLY1305",
    );
    assert_eq!(
        good_connection(&server)["negotiated"]["cipher_id"]
            .as_str()
            .map(str::to_lowercase),
        Some("0xcca9".to_owned())
    );
    for flags in ["-tls1_3", "-cipher ECDHE-ECDSA-AES128-GCM-SHA256"] {
        assert!(!s_client(&server, flags, LAST_REQUEST).succeeded, "{flags}");
        assert!(!server.next_connection()["error"].is_null(), "{flags}");
    }
}

#[test]
#[ignore = "needs openssl"]
fn sessions_resume_unless_the_server_is_told_to_refuse() {
    for flags in ["-tls1_3", "-tls1_2", "-tls1_2 -no_ticket"] {
        for (server_flags, resumes) in [("", true), ("--connection full", false)] {
            let server = serve(server_flags);
            let folder = Folder::new();
            let session = folder.path("session");
            fetch(&server, &format!("{flags} -sess_out {session}"));
            assert_eq!(good_connection(&server)["negotiated"]["resumed"], false);

            // A server may refuse by giving the client nothing to come back with.
            let has_session = std::fs::metadata(&session).is_ok_and(|file| file.len() > 0);
            let offer = if has_session {
                format!("-sess_in {session}")
            } else {
                String::new()
            };
            let text = fetch(&server, &format!("{flags} {offer}"));
            assert_eq!(
                text.contains("Reused, TLS"),
                resumes,
                "{flags}, {server_flags}"
            );
            assert_eq!(good_connection(&server)["negotiated"]["resumed"], resumes);
        }
    }
}

#[test]
#[ignore = "needs openssl"]
fn early_data_is_answered() {
    let server = serve("--connection 0rtt");
    let folder = Folder::new();
    let (session, request) = (folder.path("session"), folder.path("request"));
    std::fs::write(&request, LAST_REQUEST).unwrap();
    fetch(&server, &format!("-sess_out {session}"));
    good_connection(&server);

    let flags = format!("-sess_in {session} -early_data {request}");
    let text = s_client(&server, &flags, "").expect_success();
    assert_contains(&text, "Early data was accepted");
    assert_contains(&text, "HTTP/1.1 200");
    assert_eq!(good_connection(&server)["negotiated"]["early_data"], true);
}

#[test]
#[ignore = "needs openssl"]
fn a_padded_chain_verifies_and_has_the_size_asked_for() {
    let text = fetch(&serve("--chain-size 6000"), "-showcerts");
    let chain = openssl::x509::X509::stack_from_pem(text.as_bytes()).unwrap();
    let bytes: usize = chain
        .iter()
        .map(|certificate| certificate.to_der().unwrap().len())
        .sum();
    assert_eq!(bytes, 6000);
}
