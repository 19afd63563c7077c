//! What is refused, and what is listed.

use crate::support::{run, words};

#[test]
fn impossible_values_are_refused_by_name() {
    for (args, named) in [
        ("--rtt -5ms", "--rtt"),
        ("--rtt 50", "--rtt"),
        ("--rtt 2h", "--rtt"),
        ("--loss 101%", "--loss"),
        ("--loss 3", "--loss"),
        ("--mtu 20", "--mtu"),
        ("--initcwnd 0", "--initcwnd"),
        ("--bandwidth 0kbit", "--bandwidth"),
        ("--bandwidth 10MB", "--bandwidth"),
        ("--rtt 10ms --jitter 6ms", "--jitter"),
        ("--link lt", "lte"),
        ("--pcap-keys", "--pcap"),
        ("--link-mode stream --loss 1%", "--loss"),
        ("--link-mode stream --initcwnd 2", "--initcwnd"),
    ] {
        let outcome = run(&words(&format!("run {args}")));
        assert_eq!(outcome.status, 2, "{args}");
        assert!(outcome.stderr.contains(named), "{args}: {}", outcome.stderr);
    }
}

#[test]
fn presets_are_listed_with_their_sources() {
    let listed = run(&["list", "links"]).stdout;
    let line = listed.lines().find(|line| line.starts_with("3g ")).unwrap();
    assert!(line.contains("300ms  1.6Mbit/768kbit") && line.contains("WebPageTest"));
    assert!(listed.lines().all(|line| line.len() <= 100));
}
