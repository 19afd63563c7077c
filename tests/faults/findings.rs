//! What fuzzing found.

use crate::{Desk, assert_ends};

#[test]
fn saved_counts_that_would_overflow_are_damage() {
    for (words, field) in [
        ("load --tls 1.3 -c 1 -n 2 --window 50ms", r#""sent_bytes":"#),
        ("capture a.pcap", r#""packets":{"client":"#),
    ] {
        let desk = Desk::new();
        assert_ends(&desk.run(&format!("{words} -o b.jsonl")), 0, "", words);
        let saved = desk.read("b.jsonl");
        let parts = saved
            .split(field)
            .map(|part| part.trim_start_matches(char::is_numeric));
        let largest = format!("{field}{}", u64::MAX);
        desk.write("b.jsonl", Vec::from_iter(parts).join(&largest));
        assert_ends(
            &desk.run("report b.jsonl"),
            1,
            "a count is too large",
            words,
        );
    }
}
