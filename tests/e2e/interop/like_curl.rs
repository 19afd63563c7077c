//! With the same files and flags, our client accepts and refuses what curl does.

use openssl::ssl::SslVerifyMode;

use crate::peers::chain::{AUTHORITY, Signed, YEAR_H};
use crate::peers::process::{build, finish, program};
use crate::peers::site::{Key, Site};
use crate::support::{self, words};

fn curl_succeeds(flags: &str) -> bool {
    let mut curl = program("curl");
    curl.args(words("-q -s --noproxy * -w %{http_code}"));
    finish(curl.args(words(flags)), "").text.ends_with("200")
}

#[track_caller]
fn assert_ours(flags: &str, succeeds: bool) {
    for command in ["run -n 1 --warmup 0", "check --ping tcp"] {
        let outcome = support::run(&words(&format!("{command} {flags}")));
        assert_eq!(outcome.status == 0, succeeds, "{flags}: {outcome:?}");
    }
}

#[track_caller]
fn assert_both(flags: &str, succeeds: bool) {
    assert_eq!(curl_succeeds(flags), succeeds, "curl {flags}");
    assert_ours(flags, succeeds);
}

fn openssl(site: &Site, line: &str) {
    build(
        program("openssl")
            .current_dir(site.path(""))
            .args(words(line)),
    );
}

#[test]
#[ignore = "needs curl"]
fn a_name_is_matched_as_curl_does() {
    let limits = ("nameConstraints", "critical,excluded;DNS:barred.test");
    let root = Signed::new(&["root"], &[AUTHORITY, limits], YEAR_H, None);
    let site = Site::new(Key::EcdsaP256);
    let trusted = site.write("root.pem", root.pem());
    for (common_names, alternatives, host, is_covered) in [
        ("app.test", "", "app.test", true),
        ("APP.test.", "", "app.test", true),
        ("app.test", "", "app.test.", true),
        ("*.app.test", "", "a.app.test", true),
        ("*.app.test", "", "app.test", false),
        ("*.app.test", "", "a.b.app.test", false),
        ("*.test", "", "app.test", false),
        ("a*.app.test", "", "ab.app.test", false),
        ("127.0.0.1", "", "127.0.0.1", true),
        ("*.0.0.1", "", "127.0.0.1", false),
        ("app.test other.test", "", "app.test", false),
        ("app.test other.test", "", "other.test", true),
        ("barred.test", "", "barred.test", false),
        ("app.test", "email:me@app.test", "app.test", true),
        ("app.test", "URI:https://x.test/", "app.test", true),
        ("app.test", "IP:127.0.0.1", "app.test", false),
        ("app.test", "DNS:other.test", "app.test", false),
        ("127.0.0.1", "DNS:127.0.0.1", "127.0.0.1", false),
        ("x", "DNS:*.app.test", "a_b.app.test", true),
    ] {
        let names = Some(("subjectAltName", alternatives)).filter(|_| !alternatives.is_empty());
        let leaf = Signed::new(&words(common_names), names.as_slice(), YEAR_H, Some(&root));
        let server = leaf.serve(&[], |_| {});
        let port = server.port;
        let flags =
            format!("https://{host}:{port}/ --resolve *:{port}:127.0.0.1 --cacert {trusted}");
        assert_both(&flags, is_covered);
    }
}

#[test]
#[ignore = "needs curl and openssl"]
fn trusted_certificates_are_read_with_their_uses() {
    let (root, site) = (
        Signed::authority("root", YEAR_H, None),
        Site::new(Key::EcdsaP256),
    );
    let server = Signed::server(YEAR_H, &root).serve(&[], |_| {});
    site.write("root.pem", root.pem());
    let other = std::fs::read_to_string(site.path("ca.pem")).unwrap();
    for (setting, is_trusted) in [("-addtrust", true), ("-addreject", false)] {
        openssl(
            &site,
            &format!("x509 -in root.pem {setting} serverAuth -trustout -out marked.pem"),
        );
        let marked = std::fs::read_to_string(site.path("marked.pem")).unwrap();
        for bundle in [marked.clone(), format!("{other}{marked}")] {
            let file = site.write("bundle.pem", bundle);
            assert_both(
                &format!("https://127.0.0.1:{}/ --cacert {file}", server.port),
                is_trusted,
            );
        }
    }
}

#[test]
#[ignore = "needs curl and openssl"]
fn a_client_certificate_is_read_in_each_format() {
    let (root, site) = (
        Signed::authority("root", YEAR_H, None),
        Site::new(Key::EcdsaP256),
    );
    let issuer = Signed::authority("issuer", YEAR_H, Some(&root));
    let client = Signed::new(&["client"], &[], YEAR_H, Some(&issuer));
    // The server knows only the root, so the issuer's certificate must be sent too.
    let server = Signed::server(YEAR_H, &root).serve(&[], |context| {
        context
            .cert_store_mut()
            .add_cert(root.certificate.clone())
            .unwrap();
        context.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
        context.set_session_id_context(b"test").unwrap();
    });
    site.write("chain", client.pem() + &issuer.pem());
    site.write("reversed", root.pem() + &issuer.pem() + &client.pem());
    site.write("key", client.key.private_key_to_pem_pkcs8().unwrap());
    for line in [
        "pkcs12 -export -in chain -inkey key -passout pass: -out open.p12",
        "pkcs12 -export -in chain -inkey key -passout pass:sesame -out shut.p12",
        "pkcs12 -export -in chain -inkey key -passout pass:sesame -legacy -out old.p12",
        "pkey -in key -aes256 -passout pass:sesame -out pkcs8",
        "ec -in key -aes128 -passout pass:sesame -out traditional",
        "pkcs8 -topk8 -in key -passout pass:sesame -outform DER -out der",
    ] {
        openssl(&site, line);
    }
    let flags = |files: &str| {
        let files = files.replace('@', &site.path(""));
        format!("https://127.0.0.1:{}/ -k --cert {files}", server.port)
    };
    for (files, succeeds) in [
        ("@open.p12 --cert-type P12", true),
        ("@shut.p12 --cert-type p12 --pass sesame", true),
        ("@shut.p12 --cert-type P12 --pass barley", false),
        ("@shut.p12 --cert-type PEM --pass sesame", false),
        ("@chain --key @pkcs8 --pass sesame", true),
        ("@chain --key @pkcs8 --pass barley", false),
        ("@chain --key @traditional --pass sesame", true),
        ("@chain --key @key --pass unneeded", true),
        ("@chain --key @client.key", false),
    ] {
        assert_both(&flags(files), succeeds);
    }
    // curl reads none of these.
    for files in [
        "@open.p12",
        "@old.p12 --pass sesame",
        "@chain --key @der --pass sesame",
        "@reversed --key @key",
    ] {
        assert_ours(&flags(files), true);
    }
}
