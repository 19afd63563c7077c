//! curl and `openssl s_client` against a lab server of each library.

use super::at_hand;
use crate::interop::harness::{LAST_REQUEST, assert_contains, good_connection, serve};
use crate::interop::{curl::curl, s_client::s_client};
use crate::support::{CountingRelay, Folder};

#[test]
#[ignore = "needs curl, Mbed TLS, wolfSSL and a C compiler"]
fn curl_downloads_what_the_lab_and_a_relay_count() {
    for library in at_hand::all() {
        let library = library.flag();
        let server = serve(&format!("--server-library {library}"));
        let relay = CountingRelay::start(server.https_port);
        let url = format!("https://127.0.0.1:{}/get_response?size=50000", relay.port);
        assert_eq!(
            curl(&server, &url).expect_success().len(),
            50_000,
            "{library}"
        );
        let (connection, (sent, received)) = (good_connection(&server), relay.connections()[0]);
        assert_eq!(connection["received_bytes"], sent, "{library}");
        assert_eq!(connection["sent_bytes"], received, "{library}");
    }
}

#[test]
#[ignore = "needs openssl, Mbed TLS, wolfSSL and a C compiler"]
fn s_client_and_the_lab_agree_on_version_and_resumption() {
    for library in at_hand::all() {
        let server = serve(&format!("--server-library {}", library.flag()));
        for version in library.versions {
            let folder = Folder::new();
            let (session, only) = (folder.path("session"), version.replace('.', "_"));
            for (flag, said) in [("-sess_out", "New"), ("-sess_in", "Reused")] {
                let flags = format!("-tls{only} {flag} {session}");
                let text = s_client(&server, &flags, LAST_REQUEST).expect_success();
                assert_contains(&text, "HTTP/1.1 200");
                assert_contains(&text, &format!("{said}, TLSv{version}"));
                let agreed = &good_connection(&server)["negotiated"];
                assert_eq!(agreed["version"], *version, "{}", library.flag());
                assert_eq!(agreed["resumed"], said == "Reused", "{}", library.flag());
            }
        }
    }
}
