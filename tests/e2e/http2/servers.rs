//! Our client against real servers, whose logs must agree with it.

use std::collections::HashSet;

use serde_json::Value;

use super::{fault, once};
use crate::interop::harness::{self, SAMPLES, assert_body_bytes, assert_contains, measure_counted};
use crate::peers::Config;
use crate::peers::grpc::Grpc;
use crate::peers::nginx::Nginx;
use crate::peers::process::{Daemon, program, wait_until};
use crate::peers::site::{Key, PAGE_BYTES, Site};
use crate::support::{cases, free_port, has_warning, mean, warning};

const MIX: &str = "--streams 3 --requests-per-connection 5";
/// The requests of all samples of [`MIX`].
const REQUESTS: usize = 5 * SAMPLES;

/// With its plaintext port and its TLS port for HTTP/2. Its usual ports have only HTTP/1.1.
fn nginx(directives: &str) -> (Nginx, [u16; 2]) {
    let [plain, secure] = [free_port(), free_port()];
    let ports = format!("listen 127.0.0.1:{plain} http2; listen 127.0.0.1:{secure} ssl http2;");
    let config = Config {
        extra: ports + directives,
        early_data: true,
        ..Config::default()
    };
    (Nginx::start(&config), [plain, secure])
}

fn nghttpd(site: &Site, flags: &[&str]) -> (Daemon, u16) {
    let (port, mut command) = (free_port(), program("nghttpd"));
    command
        .args(["-a", "127.0.0.1", "-d", &site.path("www")])
        .args(flags);
    command.args([
        port.to_string(),
        site.path("server.key"),
        site.path("server.pem"),
    ]);
    (
        Daemon::start(&mut command, site.path(&port.to_string()).into(), port),
        port,
    )
}

#[test]
#[ignore = "needs nginx"]
fn nginx_agrees_on_each_kind_of_connection() {
    for (scheme, kind) in [
        ("http", ""),
        ("https", "--tls 1.2"),
        ("https", "--tls 1.3 --library rustls"),
        ("https", "--tls 1.3 --connection resumed"),
        ("https", "--tls 1.3 --connection 0rtt"),
    ] {
        let (server, ports) = nginx("");
        let (port, resumes) = (
            ports[usize::from(scheme == "https")],
            kind.contains("connection"),
        );
        let case = measure_counted(
            &server.site,
            scheme,
            port,
            "/page",
            &format!("--http2 {MIX} {kind}"),
        );
        assert_body_bytes(&case, 5 * PAGE_BYTES);
        let log = server.requests(usize::from(resumes) + REQUESTS);
        for sample in log[usize::from(resumes)..].chunks(5) {
            for request in sample {
                assert_eq!(
                    (&*request.protocol, request.resumed()),
                    ("HTTP/2.0", resumes)
                );
                assert_eq!(request.connection, sample[0].connection);
            }
        }
        assert_eq!(
            case["negotiated"]["early_data"] == true,
            kind.contains("0rtt")
        );
    }
}

#[test]
#[ignore = "needs nginx"]
fn another_protocol_is_a_mismatch_and_gets_no_request() {
    let (server, [plain, _]) = nginx("");
    let only_http2 = format!("http://127.0.0.1:{plain}/page");
    for (url, flag, words) in [
        (
            server.https("/page"),
            "--http2",
            "did not agree to h2 by ALPN",
        ),
        (
            server.http("/page"),
            "--http2-prior-knowledge",
            "answered in HTTP/1",
        ),
        (only_http2, "--http1.1", "use --http2"),
    ] {
        let case = harness::fail_to_measure(&server.site, &url, flag);
        assert_eq!(fault(&case)[1], "mismatch");
        assert_contains(fault(&case)[2], words);
    }
    assert!(!server.site.read("access.log").contains("/page"));
}

#[test]
#[ignore = "needs nginx"]
fn a_server_that_takes_4_streams_and_sends_goaway_after_20_requests_fails_none() {
    let start = |command, flags| {
        let (server, [_, port]) = nginx("keepalive_requests 20; http2_max_concurrent_streams 4;");
        let flags = format!("https://127.0.0.1:{port}/page -k --http2 --streams 16 {flags}");
        let summary = once(command, &flags).json();
        let case = cases(&summary)[0].clone();
        assert_eq!(case["errors"], Value::Array(Vec::new()));
        assert_eq!(mean(&case, "concurrent_streams"), 4.0);
        assert_contains(warning(&summary, "stream_limit"), "4 of 16 streams");
        assert!(has_warning(&summary, "goaway"));
        (server, case)
    };
    let connections = |server: &Nginx, requests| {
        let log = server.requests(requests);
        HashSet::<u64>::from_iter(log.iter().map(|request| request.connection)).len() as u64
    };

    let (server, case) = start("run", "--requests-per-connection 50");
    assert_eq!((connections(&server, 50), mean(&case, "goaways")), (3, 2.0));

    let (server, case) = start("load", "-c 1 --connection kept-alive --window 2s");
    let count = |part: &str, key: &str| case[part][key].as_u64().unwrap();
    assert_eq!(count("samples", "ok"), count("counted", "requests"));
    let requests = count("counted", "requests") + count("uncounted", "requests");
    // The first connection is opened before the window.
    let handshakes = count("counted", "full_handshakes") + 1;
    assert_eq!(connections(&server, requests as usize), handshakes);
    assert_eq!(count("incidents", "goaways"), requests / 20);
}

#[test]
#[ignore = "needs nghttpd"]
fn nghttpd_sees_every_request_and_our_wide_window() {
    let site = Site::new(Key::EcdsaP256);
    for (scheme, flags) in [("http", &["-v", "--no-tls"][..]), ("https", &["-v"])] {
        let (server, port) = nghttpd(&site, flags);
        let case = measure_counted(&site, scheme, port, "/page", &format!("--http2 {MIX}"));
        assert_body_bytes(&case, 5 * PAGE_BYTES);
        let limits = &case["flow_control"];
        assert_eq!(limits["server_stream_window_bytes"], 65_535);
        assert_eq!(limits["server_max_streams"], 100);
        let log = server.output();
        assert_eq!(log.matches(":path: /page").count(), REQUESTS);
        assert_contains(
            &log,
            &format!("WINDOW_SIZE(0x04):{}]", limits["stream_window_bytes"]),
        );
    }
}

#[test]
#[ignore = "needs nghttpd"]
fn a_wait_for_a_narrow_window_is_named_unless_the_link_is_the_limit() {
    let site = Site::new(Key::EcdsaP256);
    let upload = |windows: &[&str], link: &str| {
        let (_server, port) = nghttpd(&site, windows);
        let url = format!("https://127.0.0.1:{port}/page");
        once(
            "run",
            &format!("{url} -k --http2 --direction up --size 400KB --link-mode stream {link}"),
        )
        .json()
    };
    // Either window can be the narrow one.
    for windows in [&["-W", "30"], &["-w", "30"]] {
        let summary = upload(windows, "--rtt 200ms");
        assert_contains(warning(&summary, "flow_control"), "no cost of TLS");
        assert!(mean(&cases(&summary)[0], "flow_control_wait_s") > 0.8);
    }
    assert!(!has_warning(
        &upload(&["-w", "30", "-W", "30"], "--rtt 200ms"),
        "flow_control"
    ));
    let slow = upload(&[], "--rtt 20ms --bandwidth 3Mbit");
    assert_eq!(cases(&slow)[0]["samples"]["ok"], 1);
    assert!(!has_warning(&slow, "flow_control"));
}

#[test]
#[ignore = "needs Caddy"]
fn caddy_agrees_on_protocol_and_resumption() {
    let site = Site::new(Key::EcdsaP256);
    let [plain, secure] = [free_port(), free_port()];
    let serving = "bind 127.0.0.1\nroot www\nfile_server\nlog {\noutput file access.log\n}";
    let text = format!(
        "{{\nadmin off\nauto_https off\nservers {{\nprotocols h1 h2 h2c\n}}\n}}\n\
         http://:{plain} {{\n{serving}\n}}\n\
         https://:{secure} {{\ntls server.pem server.key\n{serving}\n}}\n"
    );
    let mut command = program("caddy");
    command.args(["run", "--config", &site.write("Caddyfile", text)]);
    command.current_dir(site.root());
    command.envs(["XDG_DATA_HOME", "XDG_CONFIG_HOME"].map(|name| (name, site.root())));
    let server = Daemon::start(&mut command, site.path("output").into(), secure);
    assert!(wait_until(|| server
        .output()
        .contains("serving initial configuration")));
    let mut logged = 0;
    for (scheme, port, kind) in [
        ("http", plain, ""),
        ("https", secure, ""),
        ("https", secure, "--connection resumed"),
    ] {
        let case = measure_counted(
            &site,
            scheme,
            port,
            "/page",
            &format!("--http2 {MIX} {kind}"),
        );
        assert_body_bytes(&case, 5 * PAGE_BYTES);
        logged += usize::from(!kind.is_empty()) + REQUESTS;
        wait_until(|| site.read("access.log").matches('\n').count() >= logged);
        let log = site.lines("access.log");
        assert_eq!(log.len(), logged);
        let has_resumed = |line: &&Value| line["request"]["tls"]["resumed"] == true;
        assert_eq!(
            log.iter().filter(has_resumed).count(),
            if kind.is_empty() { 0 } else { REQUESTS }
        );
        assert!(
            log.iter()
                .all(|line| line["request"]["proto"] == "HTTP/2.0")
        );
    }
}

#[test]
#[ignore = "needs Go"]
fn grpc_go_reads_our_messages_and_its_statuses_are_judged() {
    let server = Grpc::start();
    let site = &server.site;
    let given = format!("--data-binary @{}", site.write("message", b"\n\x02hi"));
    let mut logged = 0;
    for (scheme, port, flags, message_bytes, value_bytes) in [
        ("http", server.http_port, &*given, 4, 2),
        ("https", server.https_port, "--size 100000", 100_000, 99_996),
        (
            "https",
            server.https_port,
            "--size 100 --connection resumed",
            100,
            98,
        ),
    ] {
        let resumes = flags.contains("resumed");
        let flags = format!("--protocol grpc {MIX} {flags}");
        let case = measure_counted(site, scheme, port, "/test.Peer/Echo", &flags);
        assert_body_bytes(&case, 5 * message_bytes);
        let calls = server.calls().split_off(logged + usize::from(resumes));
        logged += usize::from(resumes) + REQUESTS;
        assert_eq!(calls.len(), REQUESTS);
        assert_eq!(
            HashSet::<&Value>::from_iter(calls.iter().map(|it| &it["client"])).len(),
            SAMPLES
        );
        for call in calls {
            assert_eq!(
                (call["alpn"] == "h2", &call["resumed"]),
                (scheme == "https", &resumes.into())
            );
            assert_eq!(call["value_bytes"], value_bytes);
        }
    }
    for (method, words) in [
        ("Fail", "grpc-status 13 (INTERNAL): it broke, 100%"),
        ("Other", "grpc-status 12 (UNIMPLEMENTED)"),
    ] {
        let url = format!("https://127.0.0.1:{}/test.Peer/{method}", server.https_port);
        let case = harness::fail_to_measure(site, &url, "--protocol grpc");
        assert_contains(fault(&case)[2], words);
    }
}
