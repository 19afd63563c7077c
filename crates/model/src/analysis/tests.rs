use super::fixtures::{pairs, sample, summarise};
use super::*;
use crate::metric;
use crate::sample::{Cause, Fault};
use crate::warning::Code;

const NAMES: [&str; 2] = ["plaintext", "TLS"];

fn codes(samples: Vec<Sample>) -> Vec<Code> {
    let warnings = summarise(&NAMES, samples).warnings;
    warnings.into_iter().map(|warning| warning.code).collect()
}

#[test]
fn cost_is_paired_by_block_in_any_order() {
    let mut samples = pairs(10, |_| 0.001);
    for sample in &mut samples {
        sample.metrics.add(metric::TOTAL, f64::from(sample.block));
    }
    samples.remove(0);
    samples.push(sample(99, 0, None));
    fastrand::Rng::with_seed(1).shuffle(&mut samples);
    let run = summarise(&NAMES, samples).body;
    let total = run.cases[1].cost_of(metric::TOTAL).unwrap();
    assert!((total.low.unwrap() - 0.001).abs() < 1e-9 && total.resolved);
    assert_eq!(total.pairs, 9);
    assert_eq!(run.cases[1].cost_of(metric::HANDSHAKE).unwrap().ratio, None);
    assert_eq!(
        run.cases[1].cost_of(metric::BOTH_WAYS).unwrap().difference,
        1500.0
    );
    assert_eq!(
        run.cases[0].unavailable[metric::HANDSHAKE],
        "no handshake in plaintext"
    );
    assert!(run.findings[0].ends_with("longer than plaintext; it moves 1,500 B more."));
}

#[test]
fn a_timeout_enters_the_tail_but_not_the_cost() {
    let mut samples = pairs(10, |_| 0.001);
    samples[1].fault = Some(Fault::new(metric::WAIT, Cause::Timeout, "no reply"));
    let case = &summarise(&NAMES, samples).body.cases[1];
    let total = case.metric(metric::TOTAL).unwrap();
    assert_eq!((total.n, total.censored, total.max), (10, 1, 5.0));
    assert_eq!(
        (
            case.samples.failed,
            case.cost_of(metric::TOTAL).unwrap().pairs
        ),
        (1, 9)
    );
}

#[test]
fn warm_up_and_heap_samples_stay_out_of_the_times() {
    let cold = Sample {
        stage: Stage::Warmup,
        ..sample(0, 0, Some(1.0))
    };
    let mut heap = Sample {
        stage: Stage::Heap,
        ..sample(0, 0, Some(2.0))
    };
    heap.metrics.set(metric::HEAP_PEAK, 9000.0);
    let case = &summarise(&["TLS"], [cold, sample(0, 0, Some(0.001)), heap])
        .body
        .cases[0];
    assert_eq!(case.metric(metric::TOTAL).unwrap().n, 1);
    assert_eq!(case.median(metric::HEAP_PEAK), Some(9000.0));
    assert!(case.cold.as_ref().unwrap().get(metric::TOTAL).unwrap() > 1.0);
}

#[test]
fn plaintext_that_does_other_work_is_no_baseline() {
    let changes: [fn(&mut Sample); 2] = [
        |sample| sample.metrics.set(metric::DOWNLOADED, 100.0),
        |sample| sample.detail.as_mut().unwrap().redirect = Some("https://a/".into()),
    ];
    for change in changes {
        let mut samples = pairs(6, |_| 0.001);
        samples.iter_mut().step_by(2).for_each(change);
        let summary = summarise(&NAMES, samples);
        assert_eq!(summary.body.cases[1].cost, None);
        assert_eq!(summary.warnings[0].code, Code::NoBaseline);
    }
}

#[test]
fn each_trouble_has_its_warning_and_a_quiet_run_none() {
    assert!(codes(pairs(50, |block| 0.001 + f64::from(block % 3) * 1e-4)).is_empty());
    assert_eq!(codes(pairs(5, |_| 0.001)), [Code::FewBlocks]);
    assert_eq!(codes(pairs(10, |_| 0.041)), [Code::TcpStall]);
    let mut of_a_program = pairs(10, |_| 0.041);
    for sample in &mut of_a_program {
        let known = sample.metrics.clone().into_pairs();
        sample.metrics = known
            .filter(|(name, _)| name != metric::HANDSHAKE_WAIT)
            .collect();
    }
    assert_eq!(codes(of_a_program), [Code::TcpStall]);
    assert_eq!(
        codes(pairs(50, |block| 0.001 + f64::from(block) * 1e-4)),
        [Code::Drift]
    );
    assert_eq!(
        codes(pairs(50, |block| if block == 7 { 0.2 } else { 0.001 })),
        [Code::Outliers]
    );
}
