//! Sizes, durations and other amounts, as users type them and as they read them.

mod format;
mod parse;

pub use format::*;
pub use parse::*;

/// What a metric's values count. They are always in the base unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Bytes,
    Joules,
    Watts,
    BytesPerSecond,
    PerSecond,
    SecondsPerByte,
    JoulesPerByte,
    /// A plain number.
    Count,
}

impl Unit {
    /// Whether it counts something in each second.
    pub fn is_rate(self) -> bool {
        matches!(self, Self::BytesPerSecond | Self::PerSecond)
    }
}

const SIZE_UNITS: [(&str, f64); 10] = [
    ("", 1.0),
    ("B", 1.0),
    ("KB", 1e3),
    ("MB", 1e6),
    ("GB", 1e9),
    ("TB", 1e12),
    ("KiB", 1024.0),
    ("MiB", 1_048_576.0),
    ("GiB", 1_073_741_824.0),
    ("TiB", 1_099_511_627_776.0),
];

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn decimal_and_binary_sizes_differ() {
        assert_eq!(parse_size("10KB"), Ok(10_000));
        assert_eq!(parse_size(" 10 kib "), Ok(10_240));
        assert_eq!(parse_size("4.5KB"), Ok(4_500));
        for wrong in ["", "10K", "-1", "1.5", "1e3", "KiB", "1.2.3"] {
            assert!(parse_size(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn ranges_include_both_ends_and_are_bounded() {
        let sizes = parse_sizes("1KiB..1MiB:1KiB").unwrap();
        assert_eq!((sizes.len(), sizes[0], sizes[1023]), (1024, 1024, 1 << 20));
        let refusal = parse_sizes("1..1TB:1").unwrap_err();
        assert!(refusal.to_string().contains("limit"));
        for wrong in ["2..1:1", "1..2:0", "1..2"] {
            assert!(parse_sizes(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn durations_need_a_unit() {
        assert_eq!(parse_duration("80ms"), Ok(Duration::from_millis(80)));
        assert_eq!(parse_duration("1.5min"), Ok(Duration::from_secs(90)));
        for wrong in ["80", "-1s", "999999d", "infs"] {
            assert!(parse_duration(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn figures_are_rounded_for_reading() {
        assert_eq!(format_seconds(0.000_612_3), "612 µs");
        assert_eq!(format_seconds(-0.012_34), "-12.3 ms");
        assert_eq!(format_bytes(1_061_300.0), "1,061,300 B");
        assert_eq!(format_count(-0.2), "0");
        assert_eq!(format_size(1_024_000), "1000 KiB");
        assert_eq!(format_size(200_000_000), "200 MB");
    }

    #[test]
    fn a_metric_is_read_and_shown_in_its_unit() {
        for (metric, typed, shown) in [
            ("throughput_bytes_per_s", "2MB/s", "2.00 MB/s"),
            ("requests_per_s", "1500", "1,500/s"),
            ("energy_j", "0.25uJ", "250 nJ"),
            ("energy_j", "999.9mJ", "1.00 J"),
            ("energy_j", "0J", "0 J"),
            ("energy_j", "0.0001uJ", "0.100 nJ"),
            ("phase_data_w", "50mW", "50.0 mW"),
            ("total_s", "2ms", "2.00 ms"),
        ] {
            assert_eq!(
                format_amount(metric, crate::metric::of(metric).unit.parse(typed).unwrap()),
                shown
            );
        }
    }

    #[test]
    fn counts_pass_32_bits() {
        assert_eq!(plural(1_u64 << 32 | 1, "packet"), "4,294,967,297 packets");
    }
}
