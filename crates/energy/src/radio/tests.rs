use tlscost_model::sample::Burst;

use super::*;

fn burst(start_s: f64, end_s: f64, sent_bytes: u64) -> Burst {
    Burst {
        start_s,
        end_s,
        sent_bytes,
        received_bytes: 0,
    }
}

fn energy(name: &str, bursts: &[Burst], interval_s: Option<f64>) -> RadioEnergy {
    Radio::load(name).unwrap().energy(bursts, interval_s)
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-9, "{found} is not {expected}");
}

#[test]
fn one_packet_costs_what_each_table_says() {
    let lte_tail = 10.12 * (1.06 * 38.0 + 1.68 * 2.0) / 40.0;
    // 1,250 bytes are 0.01 Mbit, and they take 1 ms here.
    let table = [
        ("lte", 0.26 * 1.21, 0.0012 + 0.0043839, Some(lte_tail)),
        ("3g", 2.0 * 0.65, 0.0013, Some(4.0 * 1.3 + 10.0 * 0.3)),
        ("wifi", 0.0, 0.000403, Some(0.25 * 0.403)),
        ("bluetooth", 0.0, 0.000761, None),
        (
            "bluetooth-relay",
            0.0,
            2.0 * 0.000761 + 0.000403,
            Some(0.25 * 0.403),
        ),
        ("lte-m", 0.105, 0.001 * 0.1 * 3.7, None),
        ("nb-iot", 0.55, 0.001 * 0.04 * 3.7, None),
        (
            "n95-wlan",
            0.0,
            0.001176 + 0.01 * Radio::load("n95-wlan").unwrap().active.up_w_per_mbit_s,
            None,
        ),
        ("n95-3g", 0.0, 0.001402, None),
    ];
    assert_eq!(table.len(), BUILT_IN.len());
    for (name, promotion_j, active_j, tail_j) in table {
        let found = energy(name, &[burst(0.0, 0.001, 1250)], None);
        assert_near(found.promotion_j, promotion_j);
        assert_near(found.active_j, active_j);
        assert_near(found.tail_j.unwrap_or(-1.0), tail_j.unwrap_or(-1.0));
        assert_near(
            found.total_j,
            promotion_j + active_j + tail_j.unwrap_or(0.0),
        );
    }
}

#[test]
fn overlapping_connections_share_the_radio() {
    let both = energy("3g", &[burst(0.5, 2.0, 0), burst(0.0, 1.0, 0)], None);
    assert_near(
        both.total_j,
        energy("3g", &[burst(0.0, 2.0, 0)], None).total_j,
    );
}

#[test]
fn a_packet_in_fach_pays_the_shorter_promotion() {
    let found = energy("3g", &[burst(0.0, 0.0, 0), burst(6.0, 6.0, 0)], None);
    assert_near(found.promotion_j, 1.3 + 1.2);
    assert_near(found.tail_j.unwrap(), 5.2 + 0.6 + 8.2);
}

#[test]
fn a_short_interval_cuts_the_tail_and_saves_the_promotion() {
    let found = energy("3g", &[burst(0.0, 1.0, 0)], Some(3.0));
    assert_near(found.promotion_j, 0.0);
    assert_near(found.tail_j.unwrap(), 2.6);
    assert_eq!(
        energy("3g", &[burst(0.0, 1.0, 0)], Some(60.0)),
        energy("3g", &[burst(0.0, 1.0, 0)], None)
    );
}

#[test]
fn the_n95_models_are_within_a_quarter_of_the_published_services() {
    for (name, duration_s, published_j) in [
        ("n95-wlan", 0.234, 0.280),
        ("n95-wlan", 0.713, 0.930),
        ("n95-wlan", 0.799, 0.833),
        ("n95-3g", 0.831, 1.207),
        ("n95-3g", 1.358, 2.149),
        ("n95-3g", 1.934, 2.323),
    ] {
        let packets = [burst(0.0, 0.0, 300), burst(duration_s, duration_s, 37)];
        let error = energy(name, &packets, None).total_j / published_j - 1.0;
        assert!(error.abs() < 0.25, "{name} {duration_s}: {error}");
    }
}
