//! `gnutls-cli` against our lab server.

use super::harness::{LAST_REQUEST, assert_contains, good_connection, serve, serve_mutual};
use crate::peers::gnutls::{PSK, PSK_IDENTITY};
use crate::peers::process::{finish, program};
use crate::support::{Folder, Serve};

/// `flags` are split at spaces.
#[track_caller]
fn fetch(server: &Serve, flags: &str) -> String {
    let mut command = program("gnutls-cli");
    command.args(["127.0.0.1", "--port", &server.https_port.to_string()]);
    if server.ca.exists() {
        command.arg("--x509cafile").arg(&server.ca);
    }
    let text = finish(command.args(flags.split_whitespace()), LAST_REQUEST).expect_success();
    assert_contains(&text, "HTTP/1.1 200");
    text
}

#[test]
#[ignore = "needs gnutls-cli"]
fn both_agree_on_version_and_suite() {
    for (version, suite, description) in [
        (
            "1.0",
            "TLS_RSA_WITH_RC4_128_SHA",
            "(RSA)-(ARCFOUR-128)-(SHA1)",
        ),
        (
            "1.1",
            "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
            "(RSA)-(3DES-CBC)-(SHA1)",
        ),
        (
            "1.2",
            "TLS_DHE_RSA_WITH_AES_256_GCM_SHA384",
            "(AES-256-GCM)",
        ),
        ("1.3", "TLS_CHACHA20_POLY1305_SHA256", "(CHACHA20-POLY1305)"),
    ] {
        let server = serve(&format!(
            "--key-type rsa-2048 --tls {version} --cipher {suite}"
        ));
        let text = fetch(&server, "--priority NORMAL:+ARCFOUR-128:+3DES-CBC");
        assert_contains(&text, "The certificate is trusted");
        assert_contains(&text, &format!("(TLS{version}-X.509)"));
        assert_contains(&text, description);
        let connection = good_connection(&server);
        assert_eq!(connection["negotiated"]["version"], version);
        assert_eq!(connection["negotiated"]["cipher"], suite);
    }
}

#[test]
#[ignore = "needs gnutls-cli"]
fn both_agree_on_resumption() {
    for flags in ["--waitresumption", "--priority NORMAL:-VERS-TLS1.3"] {
        let server = serve("");
        assert_contains(
            &fetch(&server, &format!("--resume {flags}")),
            "This is a resumed session",
        );
        let resumed = [(); 2].map(|()| server.next_connection()["negotiated"]["resumed"] == true);
        assert!(resumed[0] != resumed[1], "{flags}: {resumed:?}");
    }
}

#[test]
#[ignore = "needs gnutls-cli"]
fn a_client_certificate_is_accepted() {
    let folder = Folder::new();
    let (server, identity) = serve_mutual(&folder, "");
    let text = fetch(
        &server,
        &format!("--x509certfile {identity} --x509keyfile {identity}"),
    );
    assert_contains(&text, "Successfully sent 1 certificate");
    good_connection(&server);
}

#[test]
#[ignore = "needs gnutls-cli"]
fn a_pre_shared_key_is_accepted() {
    for version in ["1.2", "1.3"] {
        let server = serve(&format!(
            "--tls {version} --auth psk --psk {PSK} --psk-identity {PSK_IDENTITY}"
        ));
        let priority = "NORMAL:+PSK:+ECDHE-PSK:+DHE-PSK";
        let flags = format!("--priority {priority} --pskusername {PSK_IDENTITY} --pskkey {PSK}");
        assert_contains(
            &fetch(&server, &flags),
            &format!("Connected as '{PSK_IDENTITY}'"),
        );
        good_connection(&server);
    }
}
