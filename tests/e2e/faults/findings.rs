//! What fuzzing found.

use super::{Desk, assert_ends};

const LOAD: &str = "load --tls 1.3 -c 1 -n 2 --window 50ms";
const DAMAGED: (i32, &str) = (1, "a count is too large");

#[test]
fn the_largest_number_in_a_result_file_overflows_nothing() {
    for (words, field, (status, cause)) in [
        (LOAD, r#""sent_bytes":"#, DAMAGED),
        (LOAD, r#""buckets":{""#, (0, "")),
        ("capture a.pcap", r#""packets":{"client":"#, DAMAGED),
    ] {
        let desk = Desk::new();
        assert_ends(&desk.run(&format!("{words} -o b.jsonl")), 0, "", words);
        let saved = desk.read("b.jsonl");
        assert!(saved.contains(field), "{field}");
        let parts = saved
            .split(field)
            .map(|part| part.trim_start_matches(char::is_numeric));
        let largest = format!("{field}{}", u64::MAX);
        desk.write("b.jsonl", Vec::from_iter(parts).join(&largest));
        assert_ends(&desk.run("report b.jsonl"), status, cause, field);
    }
}
