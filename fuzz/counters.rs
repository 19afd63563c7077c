//! The target for what the kernel says of a watched server, which names its own threads and interfaces.

#![allow(clippy::duplicate_mod, reason = "they are private to the counters")]

#[path = "../crates/engine/src/counters/interfaces.rs"]
mod interfaces;
#[path = "../crates/engine/src/counters/text.rs"]
mod text;

/// Whatever a process calls itself, its other fields read the same.
pub fn read(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (netstat, snmp6) = text.split_once('\0').unwrap_or((&text, ""));
    std::hint::black_box((
        interfaces::read_part(input, &mut Default::default()),
        text::busy_ticks(&text),
        text::kilobytes(&text, "Pss:"),
        text::disk_queue_s(&text, |_| true),
        text::interface_bytes(&text).count(),
        text::ip_bytes(netstat, snmp6),
    ));
    let line = format!(
        "7 ({text}) S 1 7 7 0 -1 0 0 0 0 0 200 50 4 2 20 0 1 0 999{}",
        " 0".repeat(15)
    );
    let stat = text::Stat::parse(line.as_bytes(), 1.0).unwrap();
    assert_eq!((&*stat.name, stat.parent, stat.user_s), (&*text, 1, 200.0));
}
