use tlscost_model::analysis::fixtures::{pairs, sample, summarise};
use tlscost_model::entry::Entry;
use tlscost_model::metric;
use tlscost_model::sample::Sample;

use super::*;

fn measured(label: &str, name: &str, samples: Vec<Sample>) -> (Header, Summary, Series) {
    let mut header = Header {
        label: Some(label.to_owned()),
        ..Header::default()
    };
    header.plan.cases.resize_with(2, Default::default);
    let mut series = Series::new(&header);
    for sample in &samples {
        series.add(&Entry::Sample(sample.clone()));
    }
    (header, summarise(&["plaintext", name], samples), series)
}

fn report(results: &[(Header, Summary, Series)]) -> String {
    let borrowed: Vec<Measured> = results.iter().map(|(a, b, c)| (a, b, c)).collect();
    render(&borrowed)
}

#[test]
fn devices_stand_side_by_side_with_their_own_costs() {
    let page = report(&[
        measured("watch", "TLS", pairs(10, |_| 0.25)),
        measured("phone", "TLS", pairs(10, |_| 0.002)),
    ]);
    let chart = page.split("</svg>").next().unwrap();
    let places = [">watch: TLS<", ">250 ms<", ">phone: TLS<", ">2.00 ms<"]
        .map(|text| chart.rfind(text).unwrap());
    assert!(places.is_sorted(), "{chart}");
}

#[test]
fn hostile_text_stays_text() {
    let hostile = "TLS</title></svg><script>alert(1)</script>\" onload=\"x\u{202e}";
    let mut result = measured(hostile, hostile, pairs(10, |_| 0.002));
    result.0.repeat = hostile.to_owned();
    let page = report(&[result]);
    assert!(page.contains("&lt;script&gt;"));
    for raw in ["<script", "\" onload", "\u{202e}"] {
        assert!(!page.contains(raw), "{raw}");
    }
}

#[test]
fn a_run_without_samples_says_so_and_draws_nothing() {
    let page = report(&[measured("watch", "TLS", Vec::new())]);
    assert!(page.contains("No case has a good sample") && !page.contains("<figure"));
}

#[test]
fn energy_is_named_by_its_source() {
    let mut samples = pairs(10, |_| 0.002);
    for sample in &mut samples {
        sample
            .metrics
            .set(metric::MODELLED_ENERGY, 0.5 + sample.case as f64);
    }
    let page = report(&[measured("watch", "TLS", samples)]);
    assert!(page.contains("Mean extra modelled energy") && page.contains(">1.00 J<"));
    assert!(!page.contains("measured energy"));
}

#[test]
fn differences_pair_by_block_whatever_the_order() {
    let samples = vec![
        sample(1, 2, Some(0.5)),
        sample(1, 1, Some(9.0)),
        sample(0, 2, None),
        sample(0, 0, None),
    ];
    let differences = measured("", "TLS", samples).2.differences(1, 0);
    assert!(matches!(differences[..], [(3.0, extra_s)] if (extra_s - 0.5).abs() < 1e-6));
}

#[test]
fn overhead_counts_as_small_only_from_where_it_stays_small() {
    let ratios = [(1.0, 1.05), (2.0, 1.2), (3.0, 1.09), (4.0, 1.01)];
    assert_eq!(sweeps::small_from(&ratios), Some(3.0));
    assert_eq!(sweeps::small_from(&ratios[..2]), None);
}

#[test]
fn a_sweep_is_named_without_the_setting_that_varies() {
    let names = ["TLS 1.3 chain 1 KB 1 KiB up", "TLS 1.3 chain 1 KB 1 MiB up"];
    assert_eq!(sweeps::shared_name(&names), "TLS 1.3 chain 1 KB up");
}
