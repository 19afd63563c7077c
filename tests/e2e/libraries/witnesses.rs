//! Each library's figures against those of nginx's log, a counting relay and tshark.

use std::collections::BTreeMap;

use serde_json::Value;

use super::at_hand;
use crate::interop::harness::{
    SAMPLES, assert_body_bytes, client_certificate_flags, measure_counted,
};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::peers::process::program;
use crate::peers::site::{Key, PAGE_BYTES};
use crate::support::{Folder, Running, cases, list, measure, median, words};

#[test]
#[ignore = "needs nginx, Mbed TLS, wolfSSL and a C compiler"]
fn nginx_and_a_relay_agree_on_bytes_version_suite_and_resumption() {
    let nginx = Nginx::start(&Config::default());
    let mut logged = 0;
    for (library, version) in at_hand::flags_and_versions() {
        let (suite, logged_suite) = at_hand::suite(version);
        let ways: &[&str] = match version {
            "1.2" => &["full", "resumed", "resumed --resume-by id"],
            _ => &["full", "resumed"],
        };
        for way in ways {
            let flags =
                format!("--library {library} --tls {version} --cipher {suite} --connection {way}");
            let case = measure_counted(&nginx.site, "https", nginx.https_port, "/page", &flags);
            assert_body_bytes(&case, PAGE_BYTES);
            let resumes = *way != "full";
            assert_eq!(case["negotiated"]["resumed"], resumes, "{flags}");
            assert_eq!(case["negotiated"]["version"], version, "{flags}");
            assert_eq!(case["negotiated"]["cipher"], suite, "{flags}");
            logged += usize::from(resumes) + SAMPLES;
            for request in &nginx.requests(logged)[logged - SAMPLES..] {
                assert_eq!(request.version, format!("TLSv{version}"), "{flags}");
                assert_eq!(request.suite, logged_suite, "{flags}");
                assert_eq!(request.resumed(), resumes, "{flags}");
            }
        }
    }
}

#[test]
#[ignore = "needs nginx, Mbed TLS, wolfSSL and a C compiler"]
fn nginx_with_rsa_gets_the_name_and_the_client_certificate() {
    let nginx = Nginx::start(&Config {
        key: Key::Rsa(2048),
        require_client_certificate: true,
        ..Config::default()
    });
    let identity = client_certificate_flags(&nginx.site);
    for (index, (library, version)) in at_hand::flags_and_versions().iter().enumerate() {
        let flags = format!("--library {library} --tls {version} --sni localhost {identity}");
        let case = measure_counted(&nginx.site, "https", nginx.https_port, "/empty", &flags);
        let chain = list(&case["certificates"]);
        assert_eq!(chain[0]["bytes"], nginx.site.certificate_bytes, "{flags}");
        for request in &nginx.requests((index + 1) * SAMPLES)[index * SAMPLES..] {
            assert_eq!(request.client_verify, "SUCCESS", "{flags}");
            assert_eq!(request.sni, "localhost", "{flags}");
        }
    }
}

/// What one end sent of a handshake.
#[derive(Debug, Default, PartialEq)]
struct Sent {
    message_bytes: Vec<u64>,
    record_bytes: u64,
}

fn reported(case: &Value) -> [Sent; 2] {
    let ends = [
        ("client", "handshake_sent_bytes"),
        ("server", "handshake_received_bytes"),
    ];
    ends.map(|(end, metric)| Sent {
        message_bytes: (list(&case["messages"]).iter())
            .filter(|message| message["from"] == end)
            .map(|message| message["bytes"].as_u64().unwrap())
            .collect(),
        record_bytes: median(case, metric) as u64,
    })
}

/// Each connection of a capture that holds its keys.
fn dissected(file: &str) -> Vec<[Sent; 2]> {
    const CLIENT: &str = "198.18.0.1";
    const CHANGE_CIPHER_SPEC: u64 = 20;
    const HANDSHAKE: u64 = 22;
    let mut tshark = program("tshark");
    tshark.args(["-r", file]).args(words(
        "-o tcp.try_heuristic_first:TRUE -Y tls -T fields -e tcp.stream -e ip.src \
         -e tls.handshake.length -e tls.record.content_type -e tls.record.length",
    ));
    let outcome = Running::start(&mut tshark).finish();
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let numbers = |text: &str| Vec::from_iter(text.split(',').flat_map(str::parse::<u64>));
    let mut connections = BTreeMap::<&str, [Sent; 2]>::new();
    for line in outcome.stdout.lines() {
        let [stream, from, messages, kinds, records] = Vec::from_iter(line.split('\t'))[..] else {
            panic!("tshark printed {line}")
        };
        let sent = &mut connections.entry(stream).or_default()[usize::from(from != CLIENT)];
        (sent.message_bytes).extend(numbers(messages).iter().map(|length| 4 + length));
        for (kind, length) in numbers(kinds).into_iter().zip(numbers(records)) {
            if matches!(kind, CHANGE_CIPHER_SPEC | HANDSHAKE) {
                sent.record_bytes += 5 + length;
            }
        }
    }
    connections.into_values().collect()
}

#[test]
#[ignore = "needs network namespaces, tshark, Mbed TLS, wolfSSL and a C compiler"]
fn tshark_finds_the_same_ladder_with_each_librarys_key_log() {
    let folder = Folder::new();
    let file = folder.path("link.pcapng");
    let mut named = Vec::new();
    for (library, version) in at_hand::flags_and_versions() {
        for way in ["connection=full auth=mutual", "connection=resumed"] {
            let ends = format!("library={library} server-library={library}");
            named.push(format!("c{}: {ends} tls={version} {way}", named.len()));
        }
    }
    let mut args = words("--rtt 1ms -n 1 --warmup 0 --size 100 --pcap-keys --pcap");
    args.push(&file);
    args.extend(named.iter().flat_map(|case| ["--case", case]));
    let summary = measure(&args);
    let dissected = dissected(&file);
    let secure = cases(&summary).iter();
    let secure = Vec::from_iter(secure.filter(|case| !case["negotiated"].is_null()));
    assert_eq!(secure.len(), named.len(), "{}", summary["warnings"]);
    for case in secure {
        let ours = reported(case);
        let settings = &case["settings"];
        assert!(
            dissected.contains(&ours),
            "{settings}: {ours:?} in {dissected:?}"
        );
    }
}
