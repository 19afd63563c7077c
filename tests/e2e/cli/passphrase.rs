//! The passphrase of a key opens it, and is found nowhere afterwards.

use std::fs;

use openssl::pkcs12::Pkcs12;
use openssl::symm::Cipher;

use super::peer::{HELLO, Peer, self_signed};
use super::summary::assert_mentions;
use crate::support::{self, file_holding};

const SECRET: &str = "-S3CRET ";

#[test]
fn a_passphrase_stays_out_of_results_and_messages() {
    let (peer, client) = (Peer::https(HELLO), self_signed("client", 1));
    let mut bundle = Pkcs12::builder();
    bundle.cert(&client.certificate).pkey(&client.key);
    let bundle = file_holding(bundle.build2(SECRET).unwrap().to_der().unwrap());
    let key =
        (client.key).private_key_to_pem_pkcs8_passphrase(Cipher::aes_128_cbc(), SECRET.as_bytes());
    let pem = file_holding([client.certificate.to_pem().unwrap(), key.unwrap()].concat());
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let (result, page, study) = (path("result"), path("page.html"), path("study.toml"));
    fs::write(&study, format!("pass = {SECRET:?}")).unwrap();
    let saving = ["--json", "--force", "-o", &result, "--html", &page];
    let brief = ["-n", "1", "--warmup", "0"];

    for file in [bundle.to_str().unwrap(), pem.to_str().unwrap()] {
        let run = |command: &str, file: &str, flags: &[&str], status| {
            let words = [&[command, &peer.url, "-k", "--cert", file], flags].concat();
            let outcome = support::run(&words);
            assert_eq!(outcome.status, status, "{words:?}: {outcome:?}");
            let saved = [&result, &page].map(|path| fs::read_to_string(path).unwrap_or_default());
            let all = outcome.stdout + &outcome.stderr + &saved.concat();
            assert!(!all.contains("S3CRET"), "{words:?}: {all}");
            all
        };
        let pass = ["--pass", SECRET];
        assert_mentions(&run("run", file, &[], 1), &["encrypted", "--pass"]);
        assert_mentions(
            &run("run", file, &["--pass", "S3CRET2"], 1),
            &["does not open"],
        );
        assert_mentions(
            &run("run", &format!("{file}:{SECRET}"), &[], 2),
            &["with --pass"],
        );
        let shown = run("run", file, &[&pass[..], &saving, &brief].concat(), 0);
        assert_mentions(&shown, &["--pass '***'"]);
        run("run", file, &[&[&*study][..], &saving, &brief].concat(), 0);
        let window = ["-c", "1", "--window", "100ms"];
        run(
            "load",
            file,
            &[&pass[..], &saving, &brief, &window].concat(),
            0,
        );
        run("scan", file, &[&pass[..], &saving].concat(), 0);
        run("check", file, &["-v", "--pass", SECRET], 0);
        run("check", file, &["--pass", "S3CRET2"], 3);
    }
}
