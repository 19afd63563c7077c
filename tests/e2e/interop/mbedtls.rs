//! The Mbed TLS client in `mbedtls_client.c` against our lab server.

use serde_json::Value;

use super::harness::{good_connection, serve, serve_mutual};
use crate::peers::process::{build, finish, program};
use crate::support::{Folder, Serve};

struct Client {
    folder: Folder,
}

impl Client {
    fn build() -> Self {
        let folder = Folder::new();
        folder.write("client.c", include_str!("mbedtls_client.c"));
        folder.write(
            "mbedtls_config.c",
            include_str!("../peers/mbedtls_config.c"),
        );
        build(
            program("cc")
                .args(["-Wall", "-o", "client", "client.c"])
                .args(["-lmbedtls", "-lmbedx509", "-lmbedcrypto"])
                .current_dir(folder.root()),
        );
        Self { folder }
    }

    /// Fetches a page, checks that both ends saw the same, and returns the suite's name.
    #[track_caller]
    fn fetch(&self, server: &Serve, credentials: &[&str]) -> Value {
        let mut command = program(self.folder.path("client"));
        command.arg(server.https_port.to_string()).args(credentials);
        let theirs: Value =
            serde_json::from_str(&finish(&mut command, "").expect_success()).unwrap();
        let ours = good_connection(server);
        assert_eq!(theirs["body_bytes"], 5000);
        assert_eq!(ours["received_bytes"], theirs["sent_bytes"]);
        assert_eq!(ours["sent_bytes"], theirs["received_bytes"]);
        let id = ours["negotiated"]["cipher_id"]
            .as_str()
            .unwrap()
            .trim_start_matches("0x");
        assert_eq!(theirs["cipher_id"], u16::from_str_radix(id, 16).unwrap());
        ours["negotiated"]["cipher"].clone()
    }
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn a_device_verifies_the_labs_certificates_and_counts_the_same_bytes() {
    let client = Client::build();
    for flags in [
        "",
        "--key-type rsa-2048",
        "--chain-size 4000",
        "--record-size 512",
    ] {
        let server = serve(flags);
        client.fetch(&server, &["ca", server.ca.to_str().unwrap()]);
    }
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn ccm8_works_with_a_client_certificate() {
    const SUITE: &str = "TLS_ECDHE_ECDSA_WITH_AES_128_CCM_8";
    let client = Client::build();
    let (server, identity) = serve_mutual(&client.folder, &format!("--tls 1.2 --cipher {SUITE}"));
    assert_eq!(
        client.fetch(&server, &["mutual", server.ca.to_str().unwrap(), &identity]),
        SUITE
    );
}

#[test]
#[ignore = "needs Mbed TLS and a C compiler"]
fn ccm8_works_with_a_pre_shared_key() {
    const SUITE: &str = "TLS_PSK_WITH_AES_128_CCM_8";
    const KEY: &str = "sixteen byte key";
    let server = serve(&format!(
        "--tls 1.2 --cipher {SUITE} --auth psk --psk-identity sensor --psk {}",
        hex::encode(KEY)
    ));
    assert_eq!(
        Client::build().fetch(&server, &["psk", "sensor", KEY]),
        SUITE
    );
}
