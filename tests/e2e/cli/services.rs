//! STARTTLS, line protocols and a proxy, against real servers.

use serde_json::json;

use super::summary::{Case, assert_mentions, run};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::peers::services::Service;
use crate::support::{CountingRelay, Schema, mean, run_line};

const BRIEF_LOAD: &str = "-c 2 -n 2 --window 50ms --json";

/// One sample's bytes are those of the first connection that the relay saw.
#[track_caller]
fn assert_counted(case: &Case, relay: &CountingRelay) {
    let (sent, received) = relay.connections()[0];
    let ours = ["sent_bytes", "received_bytes"].map(|name| case.mean(name) as u64);
    assert_eq!(ours, [sent, received]);
    case.assert_phases_add_up();
}

/// Every command upgrades. `trips` are those of the talk, with TLS and without.
#[track_caller]
fn assert_upgrades(server: &Service, service: &str, trips: [f64; 2]) {
    let [secure, plain] = [(); 2].map(|()| CountingRelay::start(server.port));
    let flags = format!(
        "--starttls {service} --sni localhost --cacert {}",
        server.site.path("ca.pem")
    );
    let urls = format!(
        "tls://127.0.0.1:{} tcp://127.0.0.1:{}",
        secure.port, plain.port
    );
    let summary = run(format!("{urls} {flags} -n 1 --tls 1.3 --group P-256")).succeeds();
    Schema::of("run").assert_fits(&summary.json);
    let [baseline, case] = &summary.cases[..] else {
        panic!("{}", summary.json)
    };
    assert_counted(case, &secure);
    assert_counted(baseline, &plain);
    assert_eq!(case["settings"]["starttls"], service);
    assert_eq!(
        case["cost"]["round_trips"]["difference"],
        trips[0] + 1.0 - trips[1]
    );
    assert_eq!(case.mean("upgrade_round_trips"), trips[0]);
    assert_eq!(case.mean("round_trips"), 1.0 + trips[0] + 1.0);
    // Each side's first TLS record begins where its part of the talk is said to end.
    let (sent, received) = &secure.transcripts()[0];
    for (bytes, name) in [
        (sent, "upgrade_sent_bytes"),
        (received, "upgrade_received_bytes"),
    ] {
        assert_eq!(bytes[case.mean(name) as usize..][..2], [22, 3], "{name}");
    }

    let relay = CountingRelay::start(server.port);
    let flags_of_rustls = format!("{flags} -n 1 --library rustls");
    let other = run(format!("tls://127.0.0.1:{} {flags_of_rustls}", relay.port)).succeeds();
    assert_counted(other.last(), &relay);
    let has_retry = other.last().mean("round_trips") > case.mean("round_trips");
    assert_eq!(other.warning("hello_retry").is_some(), has_retry);

    let url = format!("tls://127.0.0.1:{}", server.port);
    let checked = run_line(&format!(
        "check -H 127.0.0.1 -p {} {flags} --ping tcp -C 30",
        server.port
    ));
    assert_eq!(checked.status, 0, "{checked:?}");
    assert_mentions(&checked.stdout, &["'upgrade_s'=", "'certificate_days'="]);
    let loaded = run_line(&format!("load {url} {flags} {BRIEF_LOAD}")).cases();
    assert_eq!(loaded[0]["samples"]["failed"], 0, "{}", loaded[0]["errors"]);
    assert!(mean(&loaded[0], "upgrade_s") > 0.0 && mean(&loaded[0], "handshake_s") > 0.0);
    let found = run_line(&format!("scan 127.0.0.1:{} {flags} --json", server.port)).json();
    Schema::of("scan").assert_fits(&found);
    assert_eq!(found["versions"]["1.3"]["status"], "accepted", "{found}");
    assert_eq!(found["certificate"]["trusted"], true);
    assert_eq!(
        found["certificate"]["chain_bytes"],
        server.site.certificate_bytes
    );
    assert_eq!(
        found["starttls"]["sent_bytes"],
        json!(case.mean("upgrade_sent_bytes") as u64)
    );
}

/// Every command says `reason`, and none sends a hello or its request.
#[track_caller]
fn assert_stops(server: &Service, service: &str, reason: &str) {
    let relay = CountingRelay::start(server.port);
    let flags = format!("tls://127.0.0.1:{} --starttls {service} -k", relay.port);
    let message = run(format!("{flags} --send S3CRET")).fails(&["upgrade"], "not_tls");
    assert_mentions(&message, &[reason]);
    for (command, status) in [
        ("scan", 1),
        ("check --ping tcp", 2),
        ("load -c 1 -n 1 --window 20ms", 1),
    ] {
        let outcome = run_line(&format!("{command} {flags}"));
        assert_eq!(outcome.status, status, "{outcome:?}");
        let all = outcome.stdout + &outcome.stderr;
        assert_mentions(&Vec::from_iter(all.split_whitespace()).join(" "), &[reason]);
    }
    for (sent, _) in relay.transcripts() {
        assert!(
            sent.len() < 40 && !sent.ends_with(b"S3CRET\r\n"),
            "{sent:?}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_with_ssl_on_and_off() {
    let server = Service::postgres(true);
    // A start-up packet: its length, protocol 3.0, the user and the database. The reply ends with Z.
    let login = r"\0\0\0\x27\0\x03\0\0user\0tester\0database\0postgres\0\0\c";
    let flags = format!(
        "tls://127.0.0.1:{} --starttls postgres -k --tls 1.2",
        server.port
    );
    let summary = run(flags)
        .with("--send", login)
        .with("--expect", r"Z\0\0\0\x05I\c")
        .succeeds();
    assert_eq!(server.logged("SSL enabled (protocol=TLSv1.2", 2), 2);
    let talk = ["upgrade_sent_bytes", "upgrade_received_bytes"].map(|it| summary.last().mean(it));
    assert_eq!(talk, [8.0, 1.0]);
    assert_upgrades(&server, "postgres", [1.0, 0.0]);
    assert_stops(&Service::postgres(false), "postgres", "ssl = off");
}

#[test]
#[ignore = "needs exim4"]
fn exim_with_and_without_an_offer() {
    let server = Service::exim(true);
    let flags = r"-k --send QUIT --expect 221 --tls 1.3";
    run(format!(
        "tls://127.0.0.1:{} --starttls smtp {flags}",
        server.port
    ))
    .succeeds();
    assert_eq!(server.logged("C=EHLO,STARTTLS,QUIT", 2), 2);
    let implicit = run(format!("tls://127.0.0.1:{} {flags}", server.second_port));
    let summary = implicit.with("--greeting", "220 second").succeeds();
    assert_eq!(server.logged("C=QUIT", 2), 2);
    // The connect, the handshake, the greeting and the request.
    assert_eq!(summary.last().mean("round_trips"), 4.0);
    assert_upgrades(&server, "smtp", [3.0, 2.0]);
    assert_stops(&Service::exim(false), "smtp", "does not offer STARTTLS");
}

#[test]
#[ignore = "needs dovecot"]
fn dovecot_in_imap_and_pop3() {
    for (service, request, reply) in [("imap", "c NOOP", "c OK"), ("pop3", "CAPA", r"\n.\r\n")] {
        let server = Service::dovecot(service);
        let flags = format!(
            "tls://127.0.0.1:{} --starttls {service} -k --tls 1.2",
            server.port
        );
        run(flags)
            .with("--send", request)
            .with("--expect", reply)
            .succeeds();
        server.logged("TLSv1.2 with cipher", 2);
        assert_upgrades(&server, service, [3.0, 2.0]);
    }
}

#[test]
#[ignore = "needs vsftpd"]
fn vsftpd() {
    let server = Service::vsftpd();
    assert_upgrades(&server, "ftp", [2.0, 1.0]);
    server.logged("234 Proceed", 1);
}

#[test]
#[ignore = "needs slapd"]
fn slapd_with_and_without_a_certificate() {
    let server = Service::slapd(true);
    assert_upgrades(&server, "ldap", [1.0, 0.0]);
    server.logged("TLS established", 1);
    assert_stops(&Service::slapd(false), "ldap", "result 2");
}

#[test]
#[ignore = "needs mariadbd"]
fn mariadb_with_and_without_a_certificate() {
    assert_upgrades(&Service::mariadb(true), "mysql", [1.0, 1.0]);
    assert_stops(&Service::mariadb(false), "mysql", "does not offer STARTTLS");
}

#[test]
#[ignore = "needs prosody"]
fn prosody() {
    let server = Service::prosody();
    assert_upgrades(&server, "xmpp", [2.0, 1.0]);
    // The stream begins anew under TLS, and its replies are no lines.
    let header = r"<stream:stream to='localhost' version='1.0' xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams'>\c";
    let flags = "--starttls xmpp -k --sni localhost --tls 1.2";
    run(format!("tls://127.0.0.1:{} {flags}", server.port))
        .with("--send", header)
        .with("--expect", r"</stream:features>\c")
        .succeeds();
    assert_eq!(server.logged("Stream encrypted (TLSv1.2", 2), 2);
    let flags = format!(
        "tls://127.0.0.1:{} --starttls xmpp -k --sni other.test",
        server.port
    );
    assert_mentions(&run(flags).fails(&["upgrade"], "status"), &["host-unknown"]);
}

#[test]
#[ignore = "needs redis-server"]
fn a_pooled_connection_to_redis_is_priced() {
    let server = Service::redis("S3CRET");
    let urls = format!(
        "tls://127.0.0.1:{} tcp://127.0.0.1:{} -k",
        server.port, server.second_port
    );
    let ping = r"AUTH S3CRET\r\nPING\r\n";
    let summary = run(format!(
        "{urls} --connection full,resumed,kept-alive --tls 1.3"
    ));
    let summary = summary
        .with("--send", ping)
        .with("--expect", "+PONG")
        .succeeds();
    let pooled = summary.last();
    assert_eq!(
        (
            pooled.mean("round_trips"),
            pooled.mean("response_body_bytes")
        ),
        (1.0, 12.0)
    );
    // A record's header, its type and its tag.
    assert_eq!(pooled.mean("sent_bytes"), 19.0 + 22.0);

    let relay = CountingRelay::start(server.port);
    let once = run(format!(
        "tls://127.0.0.1:{} -k -n 1 --expect PONG",
        relay.port
    ));
    assert_counted(once.with("--send", ping).succeeds().last(), &relay);

    // A value that takes many reads is read to its end, though only its first line is named.
    let fill = r"AUTH\x20S3CRET\r\nSETRANGE\x20big\x20999999\x20x --expect :1000000";
    run(format!("{urls} -n 1 --send {fill}")).succeeds();
    let get = r"AUTH\x20S3CRET\r\nGET\x20big --expect $1000000 --connection kept-alive";
    for case in run(format!("{urls} --send {get}")).succeeds().cases {
        assert_eq!(case.mean("response_body_bytes"), 1_000_017.0);
    }

    let count = r"AUTH\x20S3CRET\r\nINCR\x20hits";
    let flags = format!("{urls} --connection kept-alive --send {count} --expect : {BRIEF_LOAD}");
    let cases = run_line(&format!("load {flags}")).cases();
    let made = |kind: &str| {
        cases
            .iter()
            .map(|it| it[kind]["requests"].as_u64().unwrap())
            .sum::<u64>()
    };
    let total = made("counted") + made("uncounted");
    assert!(total > 10 && cases.iter().all(|case| case["samples"]["failed"] == 0));
    let flags = format!(r"--send AUTH\x20S3CRET\r\nGET\x20hits -e \n{total}\r\n --ping tcp -t 2");
    let checked = run_line(&format!("check tls://127.0.0.1:{} -k {flags}", server.port));
    assert_eq!(checked.status, 0, "{checked:?}");
}

#[test]
#[ignore = "needs tinyproxy, nginx and slapd"]
fn a_proxy_has_its_own_phase() {
    let (nginx, slapd) = (Nginx::start(&Config::default()), Service::slapd(true));
    let ports = [nginx.https_port, nginx.http_port, slapd.port];
    let proxy = Service::tinyproxy("me", "S3CRET", &ports);
    let (relay, port) = (CountingRelay::start(proxy.port), proxy.port);
    let (secure, plain) = (nginx.https("/page"), nginx.http("/page"));
    let summary = run(format!(
        "{secure} -k -n 1 -x me:S3CRET@127.0.0.1:{}",
        relay.port
    ))
    .succeeds();
    let case = summary.last();
    assert_counted(case, &relay);
    assert_eq!(
        (case.mean("proxy_round_trips"), case.mean("round_trips")),
        (1.0, 4.0)
    );
    let (sent, _) = &relay.transcripts()[0];
    assert_eq!(sent[case.mean("proxy_sent_bytes") as usize..][..2], [22, 3]);
    assert_eq!(nginx.requests(1)[0].version, "TLSv1.3");

    let flags = format!("-k --proxy http://127.0.0.1:{port} -U me:S3CRET");
    let summary = run(format!("{secure} {plain} {flags}")).succeeds();
    assert_eq!(summary.last()["cost"]["round_trips"]["difference"], 1.0);
    assert_eq!(
        proxy.logged(&format!("CONNECT 127.0.0.1:{} HTTP", ports[1]), 2),
        2
    );
    run(format!("{} -L {flags}", nginx.https("/moved"))).succeeds();
    let ldap = run(format!(
        "tls://127.0.0.1:{} --starttls ldap {flags}",
        slapd.port
    ))
    .succeeds();
    ldap.last().assert_phases_add_up();
    let loaded = run_line(&format!("load {secure} {flags} {BRIEF_LOAD}")).cases();
    assert!(mean(&loaded[0], "proxy_s") > 0.0);
    let checked = run_line(&format!("check {secure} {flags} --ping tcp"));
    assert!(
        checked.status == 0 && checked.stdout.contains("'proxy_s'="),
        "{checked:?}"
    );

    let stranger = run(format!("{secure} -x 127.0.0.1:{port}")).fails(&["proxy"], "status");
    assert_mentions(&stranger, &["407", "--proxy-user"]);
    let barred = run(format!("https://127.0.0.1:{port}/ {flags}")).fails(&["proxy"], "status");
    assert_mentions(&barred, &["403", "allow CONNECT"]);
}
