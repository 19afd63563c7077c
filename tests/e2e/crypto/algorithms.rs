//! Which algorithms are measured, and what is said of them.

use serde_json::{Value, json};

use super::{assert_refused, rows, summary};
use crate::support::{self, median};

#[test]
fn the_default_set_is_todays_tls_without_the_slow_kinds() {
    let found = summary("-n 1");
    let sealing = rows(&found, "AES-128-GCM", "encrypt");
    let sizes: Value = sealing
        .iter()
        .map(|row| row["block_bytes"].clone())
        .collect();
    assert_eq!(sizes, json!([16, 64, 256, 1024, 8192, 16384]));
    for (row, size) in sealing.iter().zip(sizes.as_array().unwrap()) {
        let bytes = median(row, "bytes_per_s") * median(row, "operation_s");
        assert_eq!(bytes.round(), size.as_f64().unwrap());
    }
    assert!(rows(&found, "RSA-2048", "keygen").is_empty());
    assert!(!found.to_string().contains("SLH-DSA"));

    // From FIPS 203 and 204, and RFC 7748 and 8032.
    for (algorithm, operation, bits, key, (field, bytes)) in [
        (
            "ML-KEM-768",
            "encapsulate",
            192,
            1184,
            ("ciphertext_bytes", 1088),
        ),
        ("ML-DSA-44", "sign", 128, 1312, ("signature_bytes", 2420)),
        ("Ed25519", "verify", 128, 32, ("signature_bytes", 64)),
        ("RSA-2048", "sign", 112, 256, ("signature_bytes", 256)),
        ("X25519", "agree", 128, 32, ("key_bytes", 32)),
        ("AES-256-GCM", "key_setup", 256, 32, ("digest_bytes", 16)),
    ] {
        let row = rows(&found, algorithm, operation)[0];
        let sizes = json!([row["security_bits"], row["key_bytes"], row[field]]);
        assert_eq!(sizes, json!([bits, key, bytes]), "{algorithm}");
        assert!(median(row, "operations_per_s") > 0.0);
    }
}

/// Only the sets that take seconds to make a key or a signature are left out.
#[test]
fn the_listed_algorithms_pass_their_checks() {
    let listed = support::run(&["crypto", "--list"]).stdout;
    let is_slow = |name: &&str| {
        let is_slow_slh = name.starts_with("SLH") && *name != "SLH-DSA-SHA2-128f";
        is_slow_slh
            || ["3072", "4096", "6144", "8192"]
                .iter()
                .any(|bits| name.contains(bits))
    };
    let names: Vec<&str> = (listed.lines().filter(|line| line.starts_with(' ')))
        .flat_map(|line| line.split([' ', '*']))
        .filter(|name| !name.is_empty() && !is_slow(name))
        .collect();
    assert!(names.len() > 100);
    let found = summary(&format!("{} -n 1 --size 48", names.join(" ")));
    let results = found["results"].as_array().unwrap();
    for name in names {
        assert!(results.iter().any(|row| row["algorithm"] == name), "{name}");
    }
    for row in results {
        // The library refuses to make a DSA key this small.
        let is_lacking = row["algorithm"] == "DSA-512";
        assert_eq!(row["metrics"]["operation_s"].is_null(), is_lacking, "{row}");
        assert_eq!(row["unavailable"]["operation_s"].is_string(), is_lacking);
    }
}

#[test]
fn rsa_loads_the_server() {
    let found = summary("rsa-pss-2048 -n 5");
    assert_eq!(found["signature_load"][0]["borne_by"], "server");
}

#[test]
fn what_cannot_be_measured_is_null_with_a_reason() {
    let found = summary("aes-128-cbc --size 10,16 -n 1");
    let row = rows(&found, "AES-128-CBC", "encrypt")[0];
    assert_eq!(row["metrics"]["bytes_per_s"], Value::Null);
    assert!(
        row["unavailable"]["bytes_per_s"]
            .as_str()
            .unwrap()
            .contains("16 B block")
    );
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[test]
fn the_cpus_instructions_can_be_turned_off() {
    for (flag, is_off) in [("", false), ("--no-acceleration", true)] {
        let found = summary(&format!("aes-128-gcm sha256 uia2 --size 64 -n 1 {flag}"));
        assert_eq!(found["instructions"]["turned_off"], is_off);
        assert!(found["instructions"]["aes"].is_boolean());
    }
}

#[test]
fn wrong_usage_is_named() {
    assert_refused("aes-128-gmc", 2, "AES-128-GCM");
    assert_refused("sha256 --size 0", 2, "from 1 B to 1 MiB");
    assert_refused("sha256 --size 1..100:1", 2, "at most 36");
    assert_refused("sha256 --all", 2, "--all");
    assert_refused("sha256 --buffer 16", 2, "--dir");
    assert_refused("sha256 --cpu-scale 2", 2, "--device");
}
