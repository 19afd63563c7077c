//! Our client against our lab, on loopback.

use std::process::Command;

use serde_json::{Value, json};

use super::{has_finding, measure, over_quic};
use crate::peers::process::build;
use crate::support::{
    Folder, Running, Serve, cases, figure, list, mean, median, run_line, tlscost, warning, words,
};

#[test]
fn each_kind_of_connection_is_the_one_asked_for_and_has_no_connect() {
    let summary = measure("-n 3 --size 100 --connection full,resumed,0rtt,kept-alive");
    let all = over_quic(&summary);
    let seen = all.iter().map(|case| {
        let agreed = &case["negotiated"];
        assert_eq!([&agreed["alpn"], &agreed["version"]], ["h3", "1.3"]);
        assert_eq!(case["library"]["name"], "rustls");
        assert_eq!(case["metrics"]["connect_s"], Value::Null);
        assert!(
            case["unavailable"]["connect_s"]
                .to_string()
                .contains("QUIC")
        );
        assert_eq!(mean(case, "response_body_bytes"), 100.0);
        let phases = ["handshake_s", "send_s", "wait_s", "receive_s"];
        let phases = phases.map(|name| case["metrics"][name]["mean"].as_f64().unwrap_or(0.0));
        assert!((phases.iter().sum::<f64>() - mean(case, "total_s")).abs() < 1e-9);
        let baseline = &cases(&summary)[case["baseline"].as_u64().unwrap() as usize];
        assert_eq!(
            [&baseline["transport"], &baseline["settings"]["protocol"]],
            ["tcp", "http1"]
        );
        json!([
            agreed["resumed"],
            agreed["early_data"],
            median(case, "round_trips")
        ])
    });
    let expected = json!([
        [false, false, 2.0],
        [true, false, 2.0],
        [true, true, 1.0],
        [false, false, 1.0]
    ]);
    assert_eq!(Value::from_iter(seen), expected);
    assert!(has_finding(&summary, "plaintext HTTP/1.1 over TCP"));
    // A hello of some 300 B must fill a datagram.
    assert!(figure(all[0], "padding_sent_bytes", "min") > 800.0);
    assert_eq!(mean(all[3], "padding_sent_bytes"), 0.0);
}

#[test]
fn the_settings_of_tls_hold_over_quic() {
    let (suite, group) = ("TLS_CHACHA20_POLY1305_SHA256", "X25519MLKEM768");
    let flags = "--auth mutual --cert-compression zlib --tickets 1";
    let summary = measure(&format!("-n 1 --cipher {suite} --group {group} {flags}"));
    let case = over_quic(&summary)[0];
    assert_eq!(
        [&case["negotiated"]["cipher"], &case["negotiated"]["group"]],
        [suite, group]
    );
    let count = |name: &str| {
        list(&case["messages"])
            .iter()
            .filter(|it| it["name"] == name)
            .count()
    };
    assert_eq!(
        ["CompressedCertificate", "CertificateVerify"].map(count),
        [1, 2]
    );
}

#[test]
fn a_chain_over_the_amplification_limit_costs_a_round_trip_and_is_named() {
    let summary = measure("-n 3 --size 100 --chain-size 1KB,8KB");
    let trips = over_quic(&summary)
        .into_iter()
        .map(|case| median(case, "round_trips"));
    assert_eq!(Vec::from_iter(trips), [2.0, 3.0]);
    assert!(has_finding(
        &summary,
        "8 KB http3, the server's first flight is over QUIC's amplification limit"
    ));
}

#[test]
fn what_quic_cannot_have_is_skipped_with_the_reason() {
    for (flags, reason) in [
        (
            "--library openssl,rustls",
            "only on rustls, and not on OpenSSL",
        ),
        ("--tls 1.2,1.3", "needs TLS 1.3"),
        ("--auth psk,server", "rustls has no psk"),
    ] {
        let summary = run_line(&format!("run --http3 --dry-run --json {flags}")).json();
        let mut all = cases(&summary).iter();
        assert!(all.any(|case| case["settings"]["protocol"] == "http3"));
        assert!(warning(&summary, "skipped").contains(reason), "{summary}");
    }
    for (flags, reason) in [
        ("http://localhost:9/", "needs an https:// URL"),
        ("--record-size 512", "no TLS records"),
        ("--library openssl", "no case is possible"),
        ("--http2", "cannot be used with"),
    ] {
        let outcome = run_line(&format!("run --http3 {flags}"));
        assert!(
            outcome.status == 2 && outcome.stderr.contains(reason),
            "{outcome:?}"
        );
    }
}

#[test]
fn streams_share_round_trips_up_to_the_labs_limit() {
    let summary =
        measure("-n 1 --tls 1.3 --size 10 --streams 8,1500 --requests-per-connection 2000");
    for (case, streams) in over_quic(&summary).into_iter().zip([8.0, 1000.0]) {
        assert_eq!(mean(case, "concurrent_streams"), streams);
        assert_eq!(mean(case, "response_body_bytes"), 20_000.0);
        assert_eq!(mean(case, "round_trips"), 1.0 + 2000.0 / streams);
        assert_eq!(case["baseline"], 0);
    }
    assert_eq!(mean(&cases(&summary)[0], "response_body_bytes"), 20_000.0);
}

/// Datagrams are counted one by one, so none is larger than 1,200 B.
#[track_caller]
fn assert_uploaded(case: &Value, bytes: f64) {
    assert_eq!(mean(case, "request_body_bytes"), bytes);
    let datagrams = (mean(case, "wire_sent_bytes") - mean(case, "sent_bytes")) / 28.0;
    assert!(datagrams * 1200.0 >= mean(case, "sent_bytes") && mean(case, "sent_bytes") > bytes);
}

#[test]
#[cfg(target_os = "linux")]
fn an_upload_goes_with_gso_and_without_and_the_result_says_which() {
    let summary = measure("-n 1 --direction up --size 10MB --gso on,off");
    let all = over_quic(&summary);
    all.iter().for_each(|case| assert_uploaded(case, 1e7));
    assert_eq!([&all[0]["gso"], &all[1]["gso"]], [true, false]);
}

/// Fails each process's first batch, as a driver without checksum offload does.
const REFUSING_DRIVER: &str = r#"
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
    static int has_failed;
    struct msghdr own = *message;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&own); part; part = CMSG_NXTHDR(&own, part))
        if (part->cmsg_level == SOL_UDP && part->cmsg_type == UDP_SEGMENT && !has_failed) {
            has_failed = 1;
            errno = EIO;
            return -1;
        }
    return syscall(SYS_sendmsg, socket, message, flags);
}
"#;

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a C compiler"]
fn a_batch_that_fails_with_eio_ends_gso_and_is_told() {
    let (folder, lab) = (Folder::new(), Serve::start(&["--http3-port", "0"]));
    let (source, driver) = (
        folder.write("driver.c", REFUSING_DRIVER),
        folder.path("driver.so"),
    );
    build(Command::new("cc").args([
        "-Wall", "-Werror", "-shared", "-fPIC", &source, "-o", &driver,
    ]));
    let (body, port) = (
        folder.write("body", vec![b'x'; 1_000_000]),
        lab.http3_port.unwrap(),
    );
    let line = format!(
        "run --http3 -k -n 1 --warmup 0 --json --data-binary @{body} https://127.0.0.1:{port}/"
    );
    let summary = Running::start(tlscost().args(words(&line)).env("LD_PRELOAD", driver))
        .finish()
        .json();
    assert_uploaded(&cases(&summary)[0], 1e6);
    assert_eq!(cases(&summary)[0]["gso"], false);
    assert!(has_finding(&summary, "sent them one by one"));
}

#[test]
fn load_makes_each_kind_of_connection_with_streams() {
    let kinds = "--connection full,resumed,0rtt,kept-alive";
    let line =
        format!("load --http3 -c 2 --streams 4 --size 100 {kinds} -n 1 --window 100ms --json");
    let summary = run_line(&line).json();
    let seen = over_quic(&summary).into_iter().map(|case| {
        assert_eq!(list(&case["errors"]), &[] as &[Value], "{}", case["name"]);
        assert!(case["samples"]["ok"].as_u64() >= Some(8));
        assert_eq!(case["negotiated"]["alpn"], "h3");
        assert_eq!(case["metrics"]["connect_s"], Value::Null);
        json!([
            case["negotiated"]["resumed"],
            case["negotiated"]["early_data"]
        ])
    });
    let expected = json!([[false, false], [true, false], [true, true], [false, false]]);
    assert_eq!(Value::from_iter(seen), expected);
}
