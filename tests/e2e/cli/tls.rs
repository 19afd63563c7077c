//! Every TLS dimension, in the lab.

use serde_json::json;

use super::summary::{assert_mentions, assert_near, number, run};
use crate::support::{self, file_holding, list};

#[test]
fn unnamed_settings_take_the_pinned_defaults() {
    let summary = run("--connection full").succeeds();
    assert_eq!(summary.cases.len(), 2);
    let expected = json!({
        "version": "1.3", "cipher": "TLS_AES_128_GCM_SHA256", "cipher_id": "0x1301",
        "group": "X25519", "sni": "localhost", "resumed": false, "early_data": false, "alpn": null,
    });
    assert_eq!(summary.last()["negotiated"], expected);
    assert_eq!(summary.last()["settings"]["key_type"], "ecdsa-p256");
    assert_eq!(summary.warning("insecure"), None);
}

#[test]
fn every_version_is_negotiated_and_the_old_ones_are_marked() {
    let summary = run("--tls 1.0,1.1,1.2,1.3").succeeds();
    assert_eq!(
        summary.each_tls("/negotiated/version"),
        ["1.0", "1.1", "1.2", "1.3"]
    );
    let marked: Vec<_> = summary
        .each_tls("/insecure")
        .iter()
        .map(|why| !list(why).is_empty())
        .collect();
    assert_eq!(marked, [true, true, false, false]);
    assert!(summary.warning("insecure").is_some());
}

#[test]
fn every_kind_of_group_is_negotiated_with_a_share_of_its_own_size() {
    let shares = [
        ("X25519", 32.0),
        ("X448", 56.0),
        ("P-256", 65.0),
        ("P-384", 97.0),
        ("P-521", 133.0),
        ("ffdhe2048", 256.0),
        ("MLKEM512", 768.0),
        ("MLKEM768", 1088.0),
        ("MLKEM1024", 1568.0),
        ("X25519MLKEM768", 1120.0),
        ("SecP256r1MLKEM768", 1153.0),
        ("SecP384r1MLKEM1024", 1665.0),
    ];
    let names = shares.map(|(name, _)| name);
    let summary = run(format!("--group {}", names.join(","))).succeeds();
    assert_eq!(summary.each_tls("/negotiated/group"), names);
    let hello = |index: usize| {
        number(
            &summary.tls_cases()[index]
                .message("server", "ServerHello")
                .unwrap()["bytes"],
        )
    };
    for (index, (name, share)) in shares.into_iter().enumerate() {
        assert_eq!(hello(index) - hello(0), share - 32.0, "{name}");
    }
}

#[test]
fn a_colon_offers_several_values_in_one_hello() {
    let summary =
        run("--group P-256:X25519 --cipher TLS_AES_256_GCM_SHA384:TLS_AES_128_GCM_SHA256")
            .succeeds();
    assert_eq!(summary.each_tls("/settings/group"), ["P-256:X25519"]);
}

#[test]
fn every_kind_of_certificate_signs_with_its_own_algorithm() {
    // The signature's length, and how far its DER form may fall short of that.
    let signatures = [
        ("rsa-1024", 128.0, 0.0),
        ("rsa-2048", 256.0, 0.0),
        ("ecdsa-p256", 72.0, 4.0),
        ("ecdsa-p384", 104.0, 4.0),
        ("ed25519", 64.0, 0.0),
        ("ml-dsa-44", 2420.0, 0.0),
        ("ml-dsa-65", 3309.0, 0.0),
        ("ml-dsa-87", 4627.0, 0.0),
    ];
    let names = signatures.map(|(name, ..)| name);
    let summary = run(format!("--key-type {}", names.join(","))).succeeds();
    assert_eq!(summary.each_tls("/settings/key_type"), names);
    for (case, (name, bytes, margin)) in summary.tls_cases().into_iter().zip(signatures) {
        let verify = case.message("server", "CertificateVerify").unwrap();
        assert_near(number(&verify["bytes"]) - 8.0, bytes, margin);
        assert_eq!(
            list(&case["insecure"]).is_empty(),
            name != "rsa-1024",
            "{name}"
        );
    }
}

#[test]
fn tls_1_2_works_with_each_classical_certificate() {
    let summary =
        run("--tls 1.2 --key-type rsa-2048,ecdsa-p256,ecdsa-p384,ed25519,ml-dsa-44").succeeds();
    assert_eq!(summary.each_tls("/negotiated/group"), ["X25519"; 4]);
    assert!(summary.warning("skipped").is_some());
}

#[test]
fn every_listed_suite_completes_a_handshake() {
    let listing = support::run(&["list", "ciphers"]).stdout;
    let first_words = listing
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let names: Vec<_> = first_words
        .filter(|word| word.starts_with("TLS_"))
        .collect();
    assert_mentions(
        &names.join(" "),
        &["_RC4_", "_3DES_", "_CCM_8", "_CAMELLIA_", "_PSK_", "_DHE_"],
    );
    let file = file_holding(names.join("\n"));
    let summary = run("-n 1 --size 100")
        .with("--cipher-file", &file)
        .succeeds();
    assert_eq!(summary.each_tls("/negotiated/cipher"), names);
}

#[test]
fn weak_suites_take_openssl_names_and_are_marked() {
    let weak = run("--cipher RC4-SHA,DES-CBC3-SHA,TLS_AES_128_CCM_8_SHA256");
    let summary = weak.succeeds();
    assert_eq!(
        summary.each_tls("/negotiated/version"),
        ["1.2", "1.2", "1.3"]
    );
    assert_eq!(
        summary.each_tls("/negotiated/cipher_id")[..2],
        ["0x0005", "0x000a"]
    );
    for (why, word) in summary
        .each_tls("/insecure")
        .iter()
        .zip(["RC4", "3DES", "CCM8"])
    {
        assert_mentions(&why.to_string(), &[word]);
    }
    assert_mentions(&weak.outcome().stdout, &["insecure"]);
}

#[test]
fn the_chain_has_the_size_asked_for() {
    let summary = run("--chain-size 2000,5001,23000 --record-size 512").succeeds();
    let total = |chain| {
        list(chain)
            .iter()
            .map(|certificate| number(&certificate["bytes"]))
            .sum()
    };
    let chains = summary.each_tls("/certificates");
    assert_eq!(
        chains.iter().map(total).collect::<Vec<f64>>(),
        [2000.0, 5001.0, 23000.0]
    );
    let messages = list(&summary.last()["messages"]);
    assert_eq!(
        messages
            .iter()
            .filter(|message| message["name"] == "Certificate")
            .count(),
        1
    );
    assert!(summary.warning("large_message").is_some());
}

#[test]
fn each_way_to_authenticate_sends_its_own_certificates() {
    let summary = run("--tls 1.2,1.3 --auth server,mutual,psk").succeeds();
    assert_eq!(summary.tls_cases().len(), 6);
    for case in summary.tls_cases() {
        let auth = &case["settings"]["auth"];
        assert_eq!(
            case.message("server", "Certificate").is_some(),
            auth != "psk"
        );
        assert_eq!(
            case.message("client", "CertificateVerify").is_some(),
            auth == "mutual"
        );
        assert_eq!(
            case["negotiated"]["resumed"], false,
            "a PSK is not a resumption"
        );
    }
}

#[test]
fn each_way_to_authenticate_resumes() {
    let summary = run("--tls 1.2,1.3 --auth server,mutual,psk --connection resumed").succeeds();
    assert_eq!(summary.each_tls("/negotiated/resumed"), [true; 6]);
}

#[test]
fn a_plan_with_only_impossible_combinations_is_wrong_usage() {
    assert_mentions(
        &run("--tls 1.2 --group MLKEM768").is_refused(),
        &["1.2", "MLKEM768"],
    );
}

#[test]
fn a_finite_field_group_before_tls13_is_a_prime_of_its_size() {
    let summary = crate::support::measure(&["--tls", "1.2", "--group", "ffdhe3072", "-n", "1"]);
    assert_eq!(summary["cases"][1]["settings"]["dh_bits"], 3072);
}
