//! The file experiments.

use std::fs;

use serde_json::json;

use super::{assert_refused, rows, summary};
use crate::support::median;

#[test]
fn io_and_cryptography_are_apart_and_the_folder_is_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let own = folder.path().join("notes.txt");
    fs::write(&own, "mine").unwrap();
    let flags = "--total-size 50001 --files 1,5 --keys one,each --buffer 1KiB -n 1";
    let names = "aes-256-ctr aes-128-gcm aes-128-ige sha256";
    let found = summary(&format!(
        "{names} --dir {} {flags}",
        folder.path().display()
    ));

    let encrypting = rows(&found, "AES-256-CTR", "read_encrypt_write");
    let sets: Vec<_> = encrypting.iter().map(|row| row["files"].clone()).collect();
    let set =
        |count, bytes, each| json!({"count": count, "file_bytes": bytes, "key_per_file": each});
    assert_eq!(
        sets,
        [
            set(1, 50_001, false),
            set(5, 10_000, false),
            set(5, 10_000, true)
        ]
    );
    for row in encrypting {
        let parts = median(row, "io_s_per_byte") + median(row, "crypto_s_per_byte");
        assert!((parts * median(row, "bytes_per_s") - 1.0).abs() < 1e-9);
    }
    assert_eq!(rows(&found, "SHA-256", "read_hash_write").len(), 2);
    assert_eq!(rows(&found, "none", "read_write").len(), 2);
    assert!(rows(&found, "none", "read")[0]["metrics"]["crypto_s_per_byte"].is_null());

    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(own).unwrap(), "mine");
}

#[test]
fn reads_from_the_cache_are_not_called_bypassed() {
    let folder = tempfile::tempdir().unwrap();
    let found = summary(&format!(
        "sha1 --dir {} --cached -n 2",
        folder.path().display()
    ));
    assert_ne!(rows(&found, "none", "read")[0]["page_cache_bypassed"], true);
    assert!(found["findings"].to_string().contains("page cache"));
}

#[test]
fn a_folder_that_cannot_take_the_files_is_a_clear_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    fs::write(folder.path().join("file"), "").unwrap();
    assert_refused(&format!("--dir {path}/missing"), 1, "cannot write in");
    assert_refused(&format!("--dir {path}/file"), 1, "Not a directory");
    assert_refused(
        &format!("--dir {path} --total-size 9000000TB"),
        1,
        "too full",
    );
    assert_refused(&format!("x25519 --dir {path}"), 2, "X25519");
    assert_refused(&format!("--dir {path} --keys each"), 2, "--files");
}
