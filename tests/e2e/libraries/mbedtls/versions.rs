//! Installed copies: 2.28, 3.6 and 4 at both ends, and several in one process.

use serde_json::Value;

use super::{command, copy_of_system, finish, good_cases, replace_in};
use crate::support::{Folder, cases, mean, warning};

/// Each copy as `--library` names it, with how its version begins and its versions of TLS.
fn copies() -> Vec<(String, &'static str, &'static str)> {
    let prefixes = [("TLSCOST_MBEDTLS", "3.6."), ("TLSCOST_MBEDTLS4", "4.")];
    let prefixes = prefixes.into_iter().filter_map(|(variable, version)| {
        let prefix = std::env::var(variable).ok()?;
        Some((format!("mbedtls={prefix}"), version, "1.2,1.3"))
    });
    let system = ("mbedtls".to_owned(), "2.28.", "1.2");
    [system].into_iter().chain(prefixes).collect()
}

fn sends(case: &Value, name: &str) -> usize {
    let messages = case["messages"].as_array().unwrap().iter();
    messages.filter(|message| message["name"] == name).count()
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn each_version_authenticates_and_resumes_at_both_ends() {
    for (library, version, tls) in copies() {
        for (end, peer) in [("library", "server-library"), ("server-library", "library")] {
            let cases = good_cases(&mut command(&format!(
                "--{end} {library} --{peer} openssl --tls {tls} --connection full,resumed \
                 --auth server,mutual,psk,psk-only"
            )));
            assert_eq!(cases.len(), 8 * tls.split(',').count(), "{end} {library}");
            for case in cases {
                let about = &case[end.replace('-', "_")];
                assert!(about["version"].as_str().unwrap().starts_with(version));
                assert!(about["build"].as_str().unwrap().contains("16384 B in"));
                let is_full = case["settings"]["connection"] == "full";
                assert_eq!(case["negotiated"]["resumed"], !is_full);
                let certificates = match case["settings"]["auth"].as_str().unwrap() {
                    "server" if is_full => 1,
                    "mutual" if is_full => 2,
                    _ => 0,
                };
                assert_eq!(
                    sends(&case, "Certificate"),
                    certificates,
                    "{}",
                    case["name"]
                );
                // Its two record buffers alone are this large.
                let heap = if end == "library" {
                    "heap_peak_bytes"
                } else {
                    "server_heap_peak_bytes"
                };
                assert!((32_768.0..70_000.0).contains(&mean(&case, heap)));
            }
        }
    }
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn each_version_resumes_by_id_and_obeys_limits_on_records() {
    for (library, ..) in copies() {
        let run = |flags: &str| {
            let ends = format!("--library {library} --server-library {library} --tls 1.2");
            good_cases(&mut command(&format!("{ends} {flags}"))).remove(0)
        };
        let by_id = run("--connection resumed --resume-by id");
        assert_eq!(by_id["negotiated"]["resumed"], true);
        // What a record of AES-GCM adds in TLS 1.2: its header, its nonce and its tag.
        let records = |case: &Value| {
            let payload =
                mean(case, "response_body_bytes") + mean(case, "handshake_received_bytes");
            ((mean(case, "received_bytes") - payload) / 29.0) as u32
        };
        let few = records(&run("--size 8KiB"));
        for limit in ["--max-fragment 1024", "--record-size 1024"] {
            let more = records(&run(&format!("--size 8KiB {limit}"))) - few;
            assert!((7..=8).contains(&more), "{library} {limit}: {more}");
        }
    }
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn the_lab_sends_as_many_tickets_as_it_is_told() {
    for (library, ..) in copies().split_off(1) {
        let flags = format!("--library {library} --server-library {library} --tickets 0,1,3");
        let cases = good_cases(&mut command(&flags));
        let tickets = Vec::from_iter(cases.iter().map(|case| sends(case, "NewSessionTicket")));
        assert_eq!(tickets, [0, 1, 3], "{library}");
    }
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn a_build_without_what_is_asked_for_says_so() {
    let flags = "--library mbedtls --tls 1.2 --key-type ecdsa-p256,ed25519";
    let summary = finish(&mut command(flags)).json();
    assert!(warning(&summary, "skipped").contains("Mbed TLS has no ed25519 certificates"));
    assert_eq!(cases(&summary).len(), 2);
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn two_prefixes_with_the_same_library_names_share_nothing() {
    let folder = Folder::new();
    let damaged = copy_of_system(&folder, "damaged", "so");
    // With another label it derives other keys than its peer does.
    replace_in(
        &damaged.join("lib64/libmbedtls.so"),
        "key expansion",
        "key explosion",
    );
    let damaged = format!("mbedtls={}", damaged.display());
    for order in [["mbedtls", &damaged], [&damaged, "mbedtls"]] {
        let mut run = command(&format!("--tls 1.2 --library {}", order.join(",")));
        let summary = finish(run.env("XDG_CACHE_HOME", folder.root())).json();
        let good = |library: &str| {
            let mut cases = cases(&summary).iter();
            let case = cases.find(|case| case["settings"]["library"] == library);
            case.unwrap()["samples"]["ok"].clone()
        };
        assert_eq!([good("mbedtls"), good(&damaged)], [1, 0]);
    }
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn static_libraries_use_the_same_heap_and_less_code() {
    let folder = Folder::new();
    let prefix = copy_of_system(&folder, "static", "a");
    let mut run = command(&format!(
        "--tls 1.2 --auth psk-only --library mbedtls,mbedtls={}",
        prefix.display()
    ));
    let cases = good_cases(run.env("XDG_CACHE_HOME", folder.root()));
    let both = |metric| [0, 1].map(|index| mean(&cases[index], metric));
    let ([shared, linked], [whole, kept]) = (both("heap_peak_bytes"), both("code_bytes"));
    assert_eq!(shared, linked);
    assert!(kept < whole && kept > whole / 4.0, "{kept} of {whole}");
}
