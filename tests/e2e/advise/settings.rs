//! The settings that are printed for built-in, unusual and generated policies.

use super::deployed::{Advice, s_client};
use super::{ONE, POLICY, advise_under, assert_says, lines, pick, rows};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::support::free_port;

/// Flags under which each kind of connection wins.
const FULL: &str = "--minimise bytes --every 1d -n 1";
const RESUMED: &str = "--minimise bytes --connection-lifetime 1s --chain-size 4KB -n 1";
const KEPT_ALIVE: &str = "--minimise bytes --every 10s -n 1";
pub const EARLY_DATA: &str = "--replay-safe --connection-lifetime 1s --size 0 --rtt 150ms --link-mode stream -n 3 --warmup 0";
const GENERATED: usize = 12;

fn policy(versions: &str, ciphers: &str, groups: &str, key: &str) -> String {
    format!(
        "versions = '{versions}'\nciphers = '{ciphers}'\ngroups = '{groups}'\nkey_types = '{key}'"
    )
}

#[test]
#[ignore = "needs nginx, apache2 and openssl"]
fn the_built_in_policies_load_and_are_met() {
    for policy in ["modern", "intermediate"] {
        for (flags, kind) in [
            (FULL, "full"),
            (RESUMED, "resumed"),
            (KEPT_ALIVE, "kept-alive"),
        ] {
            let advice = Advice::new(policy, flags);
            assert_eq!(advice.chosen("connection"), kind);
            advice.check();
        }
    }
}

#[test]
#[ignore = "needs nginx, apache2 and openssl"]
fn post_quantum_settings_name_the_openssl_that_they_need() {
    let advice = Advice::new("post-quantum", FULL);
    for program in ["nginx", "apache", "openssl"] {
        assert_says(&lines(&advice.summary, program), "OpenSSL 3.5 or later");
    }
    advice.check();
    let brainpool = ONE.replace("X25519", "brainpoolP256r1tls13");
    Advice::new(&brainpool, FULL).check();
}

#[test]
#[ignore = "needs nginx, apache2 and openssl"]
fn dhe_settings_give_the_advised_size() {
    for (bits, flags) in [(2048, RESUMED), (3072, FULL)] {
        let group = format!("ffdhe{bits}");
        let policy = policy("1.2", "DHE-RSA-AES128-GCM-SHA256", &group, "rsa-2048");
        let advice = Advice::new(&policy, flags);
        assert_eq!(advice.chosen("dh_bits"), bits);
        advice.check();
    }
}

#[test]
#[ignore = "needs nginx, apache2 and openssl"]
fn unusual_and_weak_choices_load() {
    let new = "TLS_AES_128_GCM_SHA256";
    let mutual = |flags| format!("{flags} --auth mutual");
    for (policy, flags) in [
        (
            policy(
                "1.0",
                "ECDHE-ECDSA-AES128-SHA",
                "X25519:P-256",
                "ecdsa-p256",
            ),
            FULL,
        ),
        (policy("1.1", "AES128-SHA", "X25519", "rsa-2048"), RESUMED),
        (
            policy("1.2", "ECDHE-ECDSA-NULL-SHA", "X25519", "ecdsa-p384"),
            FULL,
        ),
        (
            policy("1.2", "ECDHE-ECDSA-AES128-CCM8", "P-256", "ecdsa-p256"),
            &mutual(RESUMED),
        ),
        (
            policy("1.2 1.3", "TLS_AES_128_CCM_8_SHA256", "X448", "ed25519"),
            FULL,
        ),
        (policy("1.3", new, "ffdhe2048", "rsa-1024"), FULL),
        (ONE.to_owned(), &mutual(FULL)),
        (super::POLICY.to_owned(), &mutual(FULL)),
        (ONE.to_owned(), EARLY_DATA),
    ] {
        Advice::new(&policy, flags).check();
    }
}

#[test]
#[ignore = "needs nginx, apache2 and openssl"]
fn generated_policies_load_and_are_kept_to() {
    let mut rng = fastrand::Rng::with_seed(15);
    let new = [
        "TLS_AES_128_GCM_SHA256",
        "TLS_CHACHA20_POLY1305_SHA256",
        "TLS_AES_128_CCM_SHA256",
    ];
    let old = [
        "AES128-GCM-SHA256",
        "CHACHA20-POLY1305",
        "AES256-SHA384",
        "AES128-SHA",
    ];
    for _ in 0..GENERATED {
        let key = *pick(&mut rng, &["ecdsa-p256", "ecdsa-p384", "rsa-2048"]);
        let signer = if key == "rsa-2048" { "RSA" } else { "ECDSA" };
        let mut suites = Vec::new();
        for _ in 0..2 {
            suites.push(pick(&mut rng, &new).to_string());
            suites.push(format!("ECDHE-{signer}-{}", pick(&mut rng, &old)));
        }
        suites.push(pick(&mut rng, &["DHE-RSA-AES128-GCM-SHA256", "AES256-SHA"]).to_string());
        let versions = pick(
            &mut rng,
            &["1.3", "1.2", "1.2 1.3", "1.2 1.3", "1.0 1.1 1.2 1.3"],
        );
        let groups = pick(
            &mut rng,
            &["X25519", "P-256:X25519MLKEM768", "P-384:X25519:ffdhe2048"],
        );
        let auth = pick(&mut rng, &["server", "server", "mutual"]);
        let flags = format!(
            "{} --auth {auth}",
            pick(&mut rng, &[FULL, RESUMED, KEPT_ALIVE])
        );
        Advice::new(&policy(versions, &suites.join(":"), groups, key), &flags).check();
    }
}

#[test]
#[ignore = "needs nginx and openssl"]
fn nginx_obeys_the_versions_only_where_the_comment_says() {
    let advised = lines(&advise_under(ONE, FULL), "nginx");
    assert_says(&advised, "in the http block, or in the default server");
    for (mark, lets_in) in [("", true), ("default_server", false)] {
        let port = free_port();
        let nginx = Nginx::start(&Config {
            extra: format!(
                "listen 127.0.0.1:{port} ssl; }} server {{ listen 127.0.0.1:{port} ssl {mark}; \
                 server_name named; ssl_certificate server.pem; ssl_certificate_key server.key;\n{advised}"
            ),
            ..Config::default()
        });
        let old = s_client(port, &nginx.site, "", &["-tls1_2", "-servername", "named"]);
        assert_eq!(old.succeeded, lets_in, "{}", old.text);
    }
}

#[test]
fn a_given_number_of_tickets_drops_no_candidate_and_is_printed() {
    let flags = format!("{RESUMED} --tickets 3");
    let summary = advise_under(POLICY, &format!("{flags} --auth server,psk"));
    let screened = summary["advice"]["screened"].to_string();
    for name in [
        "TLS 1.2 ChaCha20 X25519 ecdsa-p256 resumed",
        "TLS 1.3 ChaCha20 X25519 psk resumed",
    ] {
        assert_says(&screened, name);
    }
    let summary = advise_under(ONE, &flags);
    assert_says(&lines(&summary, "nginx"), "ssl_conf_command NumTickets 3;");
    assert_says(&lines(&summary, "apache"), "SSLOpenSSLConfCmd NumTickets 3");
    assert_says(&lines(&summary, "openssl"), "NumTickets = 3");
}

#[test]
fn without_tickets_no_row_has_any() {
    let summary = advise_under(ONE, &format!("{RESUMED} --tickets 0"));
    for row in rows(&summary).filter(|row| row["settings"]["tls"].is_string()) {
        assert_eq!(row["settings"]["tickets"], 0, "{}", row["name"]);
    }
    let assumed = summary["advice"]["assumptions"].to_string();
    assert_says(&assumed, "resumption is left out");
}
