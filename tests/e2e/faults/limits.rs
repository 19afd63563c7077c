//! Input past a limit of `docs/limits.md` is refused, within a cap on memory.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Desk, assert_ends};
use crate::support::{Acceptor, Outcome};

/// Twice the largest file that is read whole, and some room.
const CAP_KIB: u32 = 600 << 10;
const SMALL_CAP_KIB: u32 = 200 << 10;

/// Standard input comes from `source`.
fn capped(desk: &Desk, cap_kib: u32, source: &str, words: &str) -> Outcome {
    desk.shell(&format!("ulimit -d {cap_kib}; {source} | \"$0\" {words}"))
}

#[test]
fn flags_past_their_limits_are_wrong_usage() {
    let desk = Desk::new();
    for (words, limit) in [
        ("run --size 1025GiB", "1TiB"),
        ("run --size 1..1TiB:1", "20000"),
        ("run --size 1..20000:1 --rtt 1ms,2ms", "20000 cases"),
        ("run --chain-size 101KB", "100KB"),
        ("run --record-size 16385", "16"),
        ("run -n 100000001", "100000000"),
        ("run --warmup 100000001", "100000000"),
        ("run --duration 9000h", "a year"),
        ("run --users 1001", "1000"),
        ("run $(seq -f --path=/%g 101)", "100 pages"),
        ("run --auth psk --psk $(printf %0514d 0)", "256"),
        ("run --rtt 61s", "60"),
        ("run --initcwnd 201", "200"),
        ("run --mtu 9001", "9000"),
        ("run --rtt $(seq -s, -f %gms 1001)", "1000 links"),
        ("load -c 200001", "200000"),
        ("load --threads 1025", "1024"),
        ("load --start-at 99999999999", "a week"),
        ("exec --size 513MiB -- true {url}", "512MiB"),
        ("page --size 101MB", "100MB"),
        ("page --objects 2001", "2000"),
        ("crypto --size 1025KiB", "1 MiB"),
        ("crypto --size 1..37:1", "36 values"),
        ("crypto -n 10001", "10000"),
        ("crypto --dir . --files 200,201", "400"),
        ("crypto --dir . --buffer $(seq -s, 17)", "16"),
        ("advise --size 1025MiB", "1GiB"),
    ] {
        let outcome = capped(&desk, SMALL_CAP_KIB, "true", words);
        assert_ends(&outcome, 2, limit, words);
    }
}

#[test]
fn endless_files_are_refused() {
    let desk = Desk::new();
    for name in ["zero.toml", "zero.har"] {
        std::os::unix::fs::symlink("/dev/zero", desk.path(name)).unwrap();
    }
    for (words, cause) in [
        ("run zero.toml", "16 MiB"),
        ("run --cipher-file /dev/zero", "16 MiB"),
        ("run https://127.0.0.1:1/ --cacert /dev/zero", "16 MiB"),
        ("run --radio zero.toml", "16 MiB"),
        ("advise --policy zero.toml", "16 MiB"),
        ("page zero.har", "256 MiB"),
        ("capture a.pcap --keylog /dev/zero", "256 MiB"),
        ("capture /dev/zero", "not a pcap"),
        ("energy /dev/zero", "not text"),
        ("report /dev/zero", "64 MiB"),
        ("diff a.jsonl /dev/zero", "64 MiB"),
    ] {
        let outcome = capped(&desk, CAP_KIB, "true", words);
        let is_refused = matches!(outcome.status, 1 | 2) && outcome.stderr.contains(cause);
        assert!(is_refused, "{words}: {outcome:?}");
    }
}

#[test]
fn a_large_toml_file_is_refused_before_it_is_parsed() {
    let desk = Desk::new();
    desk.write("large.toml", format!("a = [{}]", "1,".repeat(4_900_000)));
    for words in [
        "run large.toml",
        "run --dry-run --link lte --link-file large.toml",
        "run --radio large.toml",
        "run --device large.toml",
        "advise --policy large.toml",
    ] {
        assert_ends(
            &capped(&desk, SMALL_CAP_KIB, "true", words),
            2,
            "1 MiB",
            words,
        );
    }
}

#[test]
fn a_har_entry_past_the_limit_is_named() {
    let desk = Desk::new();
    for size in [
        r#""bodySize":1e19"#,
        r#""bodySize":1e13"#,
        r#""content":{"size":5e9}"#,
    ] {
        let entry =
            |size| format!(r#"{{"request":{{"url":"http://a.test/"}},"response":{{{size}}}}}"#);
        let entries = [r#""bodySize":1"#, size].map(entry).join(",");
        desk.write("a.har", format!(r#"{{"log":{{"entries":[{entries}]}}}}"#));
        let cause = "entry 2 is larger than the limit of 4 GiB";
        assert_ends(&desk.run("page a.har --dry-run"), 1, cause, size);
    }
}

#[test]
fn endless_lines_and_blocks_are_refused_also_in_gzip() {
    let desk = Desk::new();
    let pcap = std::fs::read(desk.path("a.pcap")).unwrap();
    desk.write("huge.pcap", [&pcap[..24], &[0x7f; 16]].concat());
    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all(&vec![b'1'; 1 << 20]).unwrap();
    // A gigabyte, once unpacked.
    desk.write("bomb.gz", member.finish().unwrap().repeat(1000));
    for (start, words, limit) in [
        ("power.csv", "energy /dev/stdin", "1 MiB"),
        ("huge.pcap", "capture -", "16 MiB"),
    ] {
        for source in [
            "yes | tr -d '\\n' | cat START -",
            "gzip <START | cat - bomb.gz",
        ] {
            let outcome = capped(&desk, SMALL_CAP_KIB, &source.replace("START", start), words);
            assert_ends(&outcome, 1, limit, words);
        }
    }
    let words = "report /dev/stdin";
    let outcome = capped(&desk, SMALL_CAP_KIB, "cat a.jsonl /dev/zero", words);
    assert_ends(&outcome, 1, "64 MiB", words);
}

#[test]
fn small_files_that_would_swell_are_refused() {
    let desk = Desk::new();
    let list = |item: &str, count| format!("[{}1]", item.repeat(count));
    for (text, limit) in [
        (list("1,", 600_000), "1 MiB"),
        (list("1,", 20_000), "20000"),
        (list("'1..20000:1',", 10_000), "20000"),
        ("[".repeat(10_000), "recursion"),
    ] {
        desk.write("a.toml", format!("size = {text}"));
        let outcome = capped(&desk, SMALL_CAP_KIB, "true", "run a.toml --dry-run");
        assert_ends(&outcome, 2, limit, &text[..20]);
    }
    let value = list("0,", 4_000_000);
    desk.write(
        "wide",
        format!(r#"{{"record":{{"kind":"a","value":{value}}}}}"#),
    );
    let outcome = capped(
        &desk,
        SMALL_CAP_KIB,
        "cat a.jsonl wide",
        "report /dev/stdin",
    );
    assert_ends(&outcome, 1, "two million values", "report");
}

#[test]
fn endless_replies_are_refused() {
    const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    let desk = Desk::new();
    for (start, repeated, limit) in [
        ("HTTP/1.1 200 OK\r\nA: ", "a", "64 KiB"),
        ("HTTP/1.1 200 OK\r\n", "A: b\r\n", "256 fields"),
        (&format!("{CHUNKED}1;"), "a", "64 KiB"),
        (&format!("{CHUNKED}0\r\n"), "A: b\r\n", "64 KiB"),
        ("", "HTTP/1.1 100 Continue\r\n\r\n", "32 interim"),
    ] {
        let start = start.to_owned();
        let server = Acceptor::start(move |mut stream| {
            let (_, more) = (stream.write_all(start.as_bytes()), repeated.repeat(4096));
            (0..1 << 18).all(|_| stream.write_all(more.as_bytes()).is_ok())
        });
        let words = format!("run http://127.0.0.1:{}/ -n 1 --warmup 0", server.port);
        assert_ends(
            &capped(&desk, SMALL_CAP_KIB, "true", &words),
            1,
            limit,
            &words,
        );
    }
}

#[test]
#[ignore = "writes 1 GiB"]
fn an_endless_body_is_refused() {
    let words = "run http://127.0.0.1:1/ --data-binary @-";
    let outcome = capped(&Desk::new(), SMALL_CAP_KIB, "cat /dev/zero", words);
    assert_ends(&outcome, 1, "1GiB", words);
}
