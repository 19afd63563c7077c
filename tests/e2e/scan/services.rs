//! Servers with several certificates, with HTTP/3, or with no HTTP at all.

use std::io::{Read, Write};
use std::net::UdpSocket;

use openssl::ssl::{Ssl, SslContext, SslFiletype, SslMethod};
use serde_json::json;

use super::servers::Https;
use super::{scan, texts};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::peers::process::{Daemon, program, wait_until};
use crate::peers::site::{Key, Site};
use crate::support::{Acceptor, free_port, run_line};

/// The leaf's key, as `scan` and as `run` see it.
fn keys(port: u16) -> [String; 2] {
    let profile = scan(port, "-k");
    let measured = run_line(&format!("run https://127.0.0.1:{port}/ -k -n 1 --json")).cases();
    [
        &profile["certificate"]["key"],
        &measured[0]["certificates"][0]["key"],
    ]
    .map(|key| key.as_str().unwrap().to_lowercase())
}

/// Greets each client, and gives what the client then sent.
fn greeting_service(greeting: &'static str) -> Acceptor<String> {
    let mut context = SslContext::builder(SslMethod::tls_server()).unwrap();
    let site = Site::new(Key::EcdsaP256);
    context
        .set_certificate_chain_file(site.path("server.pem"))
        .unwrap();
    context
        .set_private_key_file(site.path("server.key"), SslFiletype::PEM)
        .unwrap();
    let context = context.build();
    Acceptor::start(move |socket| {
        let mut heard = String::new();
        if let Ok(mut stream) = Ssl::new(&context).unwrap().accept(socket) {
            let _ = stream.write_all(greeting.as_bytes());
            let _ = stream.read_to_string(&mut heard);
        }
        heard
    })
}

#[test]
#[ignore = "needs nginx"]
fn a_browsers_certificate_is_taken_where_there_is_one() {
    let rsa = Site::new(Key::Rsa(2048));
    let (certificate, key) = (rsa.path("server.pem"), rsa.path("server.key"));
    let second = format!("ssl_certificate {certificate}; ssl_certificate_key {key};");
    for (extra, expected) in [(second, "rsa"), (String::new(), "ed25519")] {
        let nginx = Nginx::start(&Config {
            key: Key::Ed25519,
            extra: format!("{extra} location = / {{ return 204; }}"),
            ..Config::default()
        });
        assert_eq!(keys(nginx.https_port), [expected; 2]);
    }
}

#[test]
#[ignore = "needs nginx"]
fn wider_signatures_do_not_cost_the_group_that_was_asked_for() {
    let nginx = Nginx::start(&Config {
        key: Key::Ed25519,
        groups: "P-384:X25519",
        extra: "ssl_prefer_server_ciphers on;".to_owned(),
        ..Config::default()
    });
    for command in ["run -n 2", "load --duration 200ms"] {
        let url = nginx.https("/page");
        let cases = run_line(&format!(
            "{command} {url} -k --tls 1.2 --group X25519 --json"
        ))
        .cases();
        assert_eq!(cases[0]["negotiated"]["group"], "X25519");
    }
}

#[test]
fn a_client_certificate_may_have_a_key_that_no_browser_offers_to_verify() {
    let client = Site::new(Key::Ed25519);
    let server = Https::with(|context, _| {
        use openssl::ssl::SslVerifyMode as Mode;
        context.set_verify_callback(Mode::PEER | Mode::FAIL_IF_NO_PEER_CERT, |_, _| true);
    });
    let (certificate, key) = (client.path("server.pem"), client.path("server.key"));
    let flags = format!("-k --cert {certificate} --key {key}");
    assert_eq!(scan(server.port, &flags)["software"], "mock/1");
}

#[test]
fn a_service_that_is_not_http_is_sent_none() {
    for (greeting, scheme) in [("* OK IMAP4rev1 ready\r\n", ""), ("", "tls://")] {
        let service = greeting_service(greeting);
        let outcome = run_line(&format!(
            "scan {scheme}127.0.0.1:{} -k --json",
            service.port
        ));
        assert_eq!(outcome.json()["resumption"]["supported"], true);
        assert_eq!(service.results().concat(), "");
    }
}

#[test]
#[ignore = "needs nginx"]
fn an_offer_of_http3_is_named() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    let offer = format!(r#"h3=":{port}"; ma=86400, h2="a,b=c:443""#);
    for (header, protocols, is_named) in [(&*offer, &["h3", "h2"][..], true), ("clear", &[], false)]
    {
        let nginx = Nginx::start(&Config {
            extra: format!("add_header Alt-Svc '{header}' always;"),
            ..Config::default()
        });
        let profile = scan(nginx.https_port, "-k --timeout 3s");
        assert_eq!(profile["alt_svc"], json!(protocols));
        let (status, port) = match is_named {
            true => ("inconclusive", port),
            false => ("refused", nginx.https_port),
        };
        let http3 = &profile["http3"];
        assert_eq!(
            [&http3["status"], &http3["port"]],
            [&json!(status), &json!(port)]
        );
        assert_eq!(
            texts(&profile["warnings"], "code").contains(&"http3_offered"),
            is_named
        );
    }
}

#[test]
#[ignore = "needs caddy and nginx"]
fn http3_is_accepted_once_a_request_has_been_answered() {
    let (site, port) = (Site::new(Key::EcdsaP256), free_port());
    let config = format!(
        "{{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}}\n\
         https://:{port} {{\ntls server.pem server.key\nlog\nrespond 404\n}}\n"
    );
    site.write("Caddyfile", config);
    let mut command = program("caddy");
    command.arg("run").current_dir(site.root());
    command.envs(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|name| (name, site.root())));
    let caddy = Daemon::start(&mut command, site.path("output").into(), port);

    let profile = scan(port, "-k --sni localhost");
    assert_eq!(profile["alpn"], json!(["h2", "http/1.1"]));
    assert_eq!(profile["http3"]["status"], "accepted", "{profile}");
    assert_eq!(profile["http3"]["quic_versions"][0], "1");
    let logged = format!(r#""proto":"HTTP/3.0","method":"HEAD","host":"localhost:{port}""#);
    let requests = || caddy.output().matches(&logged).count();
    assert!(wait_until(|| requests() == 1), "{}", caddy.output());
    assert_eq!(scan(port, "-k --no-http")["http3"], json!(null));

    let nginx = Nginx::start(&Config {
        extra: format!(r#"add_header Alt-Svc 'h3=":{port}"' always;"#),
        ..Config::default()
    });
    let elsewhere = &scan(nginx.https_port, "-k")["http3"];
    assert_eq!(
        [&elsewhere["status"], &elsewhere["port"]],
        [&json!("accepted"), &json!(port)]
    );
}
