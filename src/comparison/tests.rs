use tlscost_model::analysis::fixtures::{pairs, sample, summarise};
use tlscost_model::entry::{Entry, Header};
use tlscost_model::sample::{Cause, Fault, Sample};
use tlscost_model::summary::PageSummary;
use tlscost_report::{html, terminal};

use super::*;

fn measured(label: &str, name: &str, samples: Vec<Sample>) -> (Summary, Series) {
    let mut header = Header::default();
    header.plan.cases.resize_with(2, Default::default);
    let mut series = Series::new(&header);
    for sample in &samples {
        series.add(&Entry::Sample(sample.clone()));
    }
    let mut summary = summarise(&["plaintext", name], samples);
    summary.body.label = Some(label.to_owned());
    (summary, series)
}

fn report<const N: usize>(results: [(Summary, Series); N]) -> String {
    let (runs, series): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    html::render(&document(&runs, &series, None, false))
}

fn text(summary: Summary, is_verbose: bool) -> String {
    terminal::text(document(&[summary], &[], None, is_verbose), is_verbose).unwrap()
}

#[test]
fn costs_stand_above_their_intervals() {
    let text = text(
        summarise(
            &["plaintext", "TLS"],
            pairs(10, |block| 0.002 + 1e-7 * f64::from(block)),
        ),
        false,
    );
    for expected in ["baseline", "+2.00 (11.0x)", "2.00..2.00", "+1,500", "exact"] {
        assert!(text.contains(expected), "{expected}\n{text}");
    }
}

#[test]
fn a_failing_case_shows_its_error_and_no_figure() {
    let mut failed = sample(0, 0, None);
    failed.fault = Some(Fault::new(metric::CONNECT, Cause::Timeout, "no answer"));
    let text = text(summarise(&["TLS"], [failed]), true);
    assert!(
        text.ends_with("TLS\n  1 failed of 1, in connect: no answer\n"),
        "{text}"
    );
}

#[test]
fn hostile_names_are_escaped_and_wrapped() {
    let name = format!("TLS\x1b[2J{}", "x".repeat(300));
    let text = text(summarise(&["plaintext", &name], pairs(10, |_| 0.002)), true);
    assert!(!text.contains('\x1b'));
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
}

#[test]
fn a_long_list_is_thinned() {
    let text = text(summarise(&["TLS"; 500], []), false);
    assert!(text.contains("Showing 60 of 500 cases"), "{text}");
}

#[test]
fn a_journeys_pages_are_escaped_and_worded_as_the_cases_are() {
    let mut summary = summarise(&["plaintext", "TLS\x1b[2J"], pairs(3, |_| 0.002));
    let case = &mut summary.body.cases[1];
    case.pages.push(PageSummary {
        path: "/\x1b[2J".to_owned(),
        metrics: case.metrics.clone(),
        cost: case.cost.clone(),
        noticeable: false,
    });
    let text = text(summary, false);
    assert!(!text.contains('\x1b'), "{text}");
    assert!(text.contains("+2.00 ms   no interval"), "{text}");
}

#[test]
fn too_few_pairs_give_no_interval_as_in_the_table_of_time() {
    let mut samples = pairs(3, |_| 0.002);
    for sample in &mut samples {
        sample
            .metrics
            .set(metric::ENERGY, 0.001 + sample.case as f64 * 0.002);
    }
    let text = text(summarise(&["plaintext", "TLS"], samples), false);
    assert!(text.contains("3.00 mJ  +2.00 mJ   no interval"), "{text}");
}

#[test]
fn devices_stand_side_by_side_with_their_own_costs() {
    let page = report([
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
    result.0.body.repeat = hostile.to_owned();
    let page = report([result]);
    assert!(page.contains("&lt;script&gt;"));
    for raw in ["<script", "\" onload", "\u{202e}"] {
        assert!(!page.contains(raw), "{raw}");
    }
}

#[test]
fn a_run_without_samples_says_so_and_draws_nothing() {
    let page = report([measured("watch", "TLS", Vec::new())]);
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
    let page = report([measured("watch", "TLS", samples)]);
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
    let differences = measured("", "TLS", samples).1.differences(1, 0);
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
