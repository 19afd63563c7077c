//! `--chain-depth`.

use std::process::Command;

use super::summary::{assert_mentions, run};
use crate::support::{Folder, Serve, list};

#[test]
fn the_lab_sends_real_intermediates_and_no_root() {
    let summary = run("--chain-depth 1,3 --key-type ecdsa-p384,ml-dsa-44").succeeds();
    assert_eq!(summary.each_tls("/settings/chain_depth"), [1, 3, 1, 3]);
    for case in summary.tls_cases() {
        let chain = list(&case["certificates"]);
        assert_eq!(chain.len(), case["settings"]["chain_depth"]);
        for pair in chain.windows(2) {
            assert_eq!(pair[0]["issuer"], pair[1]["subject"]);
            assert_eq!(pair[0]["key"], pair[1]["key"]);
            assert_eq!(pair[0]["signature"], pair[1]["signature"]);
        }
        let top = chain.last().unwrap();
        assert_ne!(top["issuer"], top["subject"]);
    }
}

#[test]
fn the_chain_size_is_that_of_all_the_certificates() {
    let summary = run("--chain-depth 3 --chain-size 1KB,4KB").succeeds();
    assert_mentions(summary.warning("skipped").unwrap(), &["too small"]);
    let chain = list(&summary.last()["certificates"]);
    let bytes: u64 = chain.iter().map(|it| it["bytes"].as_u64().unwrap()).sum();
    assert_eq!((chain.len(), bytes), (3, 4000));
}

#[test]
#[ignore = "needs curl"]
fn curl_verifies_each_depth_by_the_one_root_that_a_state_folder_keeps() {
    let folder = Folder::new();
    let (state, first_root) = (folder.path("lab"), folder.path("root.pem"));
    drop(Serve::start(&["--state-dir", &state]));
    std::fs::copy(format!("{state}/ca-ecdsa-p256.pem"), &first_root).unwrap();
    for depth in ["3", "3", "2", "1"] {
        let lab = Serve::start(&["--state-dir", &state, "--chain-depth", depth]);
        let url = format!("https://localhost:{}/get_response?size=1", lab.https_port);
        let curl = Command::new("curl")
            .args([
                "-sS",
                "--noproxy",
                "*",
                "-o",
                "/dev/null",
                "-w",
                "%{num_certs}",
            ])
            .args(["--cacert", &first_root, &url])
            .output()
            .unwrap();
        assert!(curl.status.success(), "{curl:?}");
        assert_eq!(curl.stdout, depth.as_bytes());
    }
}
