//! File formats and bad input.

use std::io::Write;
use std::process::Stdio;

use flate2::write::GzEncoder;
use serde_json::Value;

use super::packets::{Format, Tcp, pcap};
use super::talk::{Peers, http};
use super::{capture, only_connection, path, summary};
use crate::support::{file_holding, has_warning, tlscost};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_container_gives_the_same_connection() {
    let packets = Tcp::default().whole(&Peers::usual().full());
    let expected = only_connection(&pcap(&packets), &[]);
    for (is_big_endian, has_nanos) in [(false, true), (true, false), (true, true)] {
        let format = Format {
            is_big_endian,
            has_nanos,
            ..Format::default()
        };
        for file in [format.pcap(&packets), format.pcapng(&packets, "")] {
            assert_eq!(only_connection(&file, &[]), expected);
            assert_eq!(only_connection(&gzip(&file), &[]), expected);
        }
    }
}

#[test]
fn keys_are_read_from_the_capture_and_as_windows_saves_them() {
    let mut peers = Peers::usual();
    let packets = Tcp::default().whole(&peers.full());
    let inside = only_connection(&Format::default().pcapng(&packets, &peers.keys()), &[]);
    assert_eq!(inside["tls"]["decrypted"], true);
    let text = format!("\u{feff}# keys\r\n{}", peers.keys().replace('\n', "\r\n"));
    let keys = file_holding(
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert_eq!(
        only_connection(&pcap(&packets), &["--keylog", path(&keys)]),
        inside
    );
}

#[test]
fn a_pipe_is_read() {
    let mut child = tlscost()
        .args(["capture", "-", "--json"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(&pcap(&Tcp::default().whole(&http())))
        .unwrap();
    let summary: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(summary["packets"], 12);
}

#[test]
fn a_file_cut_short_gives_what_it_holds() {
    let packets = Tcp::default().whole(&http());
    for file in [
        pcap(&packets),
        Format::default().pcapng(&packets, ""),
        gzip(&pcap(&packets)),
    ] {
        let summary = summary(&file[..2000], &[]);
        assert!(has_warning(&summary, "cut_short"));
        assert_eq!(
            [
                &summary["read_to_end"],
                &summary["connections"][0]["complete"]
            ],
            [false, false]
        );
        assert_eq!(summary["packets"], 5);
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let packets = Tcp::default().whole(&http());
    let radio = Format {
        link_type: 195,
        ..Format::default()
    };
    let huge = [&pcap(&[])[..], &[0xff; 16]].concat();
    let files: [(&[u8], &str); 6] = [
        (b"", "empty"),
        (b"time,power\n", "not a pcap or pcapng capture"),
        (b"PK\x03\x04", "zip"),
        (&radio.pcap(&packets), "link type 195"),
        (&radio.pcapng(&packets, ""), "link type 195"),
        (&huge, "16 MiB"),
    ];
    for (file, cause) in files {
        let outcome = capture(file, &[]);
        assert!(
            outcome.status == 1 && outcome.stderr.contains(cause),
            "{}",
            outcome.stderr
        );
    }
    let outcome = capture(
        &pcap(&packets),
        &[
            "--keylog",
            path(&file_holding(b"-----BEGIN PRIVATE KEY-----")),
        ],
    );
    assert!(outcome.status == 1 && outcome.stderr.contains("no TLS secrets"));
}
