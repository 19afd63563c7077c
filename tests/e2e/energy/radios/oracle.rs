//! Each model against the simulation, and against the rule that more never costs less.

use fastrand::Rng;

use super::models::{self, Model};
use super::simulation::simulate;
use super::traffic::{self, Burst, Results, end_ms, packet, silence_ms, stretched};
use super::{interval_flag, report};
use crate::energy::json;
use crate::support::Folder;

const ENERGY: &str = "modelled_energy_j";

/// The built-in models, and `count` model files.
fn all_models(rng: &mut Rng, folder: &Folder, count: usize, is_orderly: bool) -> Vec<Model> {
    let own = (0..count).map(|at| {
        let radio = models::generate(rng, is_orderly);
        let path = folder.write(&format!("radio-{at}.toml"), radio.toml());
        Model {
            flags: format!("--radio {path}"),
            radios: vec![radio],
        }
    });
    models::built_in().into_iter().chain(own).collect()
}

#[track_caller]
fn assert_agrees(found_j: f64, simulated_j: f64, doubt_j: f64, case: &str) {
    let is_near = (found_j - simulated_j).abs() <= 1e-6 + doubt_j;
    assert!(
        is_near,
        "{found_j} J, but {simulated_j} J simulated: {case}"
    );
}

#[test]
fn every_model_agrees_with_the_simulation() {
    let (rng, results, mut cases) = (&mut Rng::with_seed(1), Results::new(), 0);
    for model in all_models(rng, &results.folder, 20, true) {
        let all = Vec::from_iter((0..25).map(|_| traffic::generate(rng, &model)));
        let saved = results.save(&all);
        let [short_ms, long_ms] = [0, 9000].map(|ms| Some(ms + silence_ms(rng, &model)));
        for interval_ms in [None, short_ms, long_ms] {
            let flags = format!("{} {}", model.flags, interval_flag(interval_ms));
            let found = report(
                &saved,
                &flags,
                [ENERGY, "modelled_promotion_j", "modelled_above_idle_j"],
            );
            for (traffic, found) in all.iter().zip(found) {
                let lived = simulate(&model, traffic, interval_ms);
                let total_j = lived.drawn_j + lived.promotions_j;
                let simulated = [total_j, lived.promotions_j, total_j - lived.idle_j];
                for (found_j, simulated_j) in found.into_iter().zip(simulated) {
                    assert_agrees(
                        found_j,
                        simulated_j,
                        lived.doubt_j,
                        &format!("{flags} {traffic:?}"),
                    );
                }
                cases += 1;
            }
        }
    }
    assert_eq!(cases, 2400);
}

/// The traffic, then the same with more bytes, one more packet, a longer handshake and a longer pause.
fn with_more(rng: &mut Rng, traffic: Vec<Burst>) -> [Vec<Burst>; 5] {
    let chosen = rng.usize(..traffic.len());
    let (at_ms, more_ms) = (traffic[chosen].to_ms, rng.u32(1..600));
    let mut bytes = traffic.clone();
    bytes[chosen].bytes[rng.usize(..2)] += rng.u32(1..5000);
    let mut packets = traffic.clone();
    packets.push(packet(rng.u32(..end_ms(&traffic) + 4000), [1, 0]));
    let pause = stretched(&traffic, at_ms, more_ms);
    let mut handshake = pause.clone();
    handshake[chosen].to_ms += more_ms;
    [traffic, bytes, packets, handshake, pause]
}

#[test]
fn more_never_costs_less_in_a_report() {
    const KINDS: [&str; 4] = ["bytes", "packets", "handshake", "pause"];
    let (rng, results, mut pairs) = (&mut Rng::with_seed(2), Results::new(), 0);
    for model in all_models(rng, &results.folder, 24, false) {
        let families = (0..40).map(|_| {
            let traffic = traffic::generate(rng, &model);
            with_more(rng, traffic)
        });
        let all = Vec::from_iter(families.flatten());
        let saved = results.save(&all);
        let mut intervals_ms = [0, 0, 300, 6000].map(|ms| ms + silence_ms(rng, &model));
        intervals_ms.sort_unstable();
        let mut more_often = Vec::new();
        for interval_ms in intervals_ms.map(Some).into_iter().chain([None]) {
            let flags = format!("{} {}", model.flags, interval_flag(interval_ms));
            let found = report(&saved, &flags, [ENERGY]).concat();
            let mut check = |kind: &str, less_j: f64, at: usize| {
                let (before, after, more_j) = (&all[at / 5 * 5], &all[at], found[at]);
                assert!(
                    more_j >= less_j - 1e-9,
                    "{kind}: {less_j} J, then {more_j} J: {flags} {before:?} {after:?}"
                );
                pairs += 1;
            };
            // At a fixed interval, what a pause gains the gap to the next transaction loses.
            let kinds = &KINDS[..if interval_ms.is_some() { 3 } else { 4 }];
            for first in (0..all.len()).step_by(5) {
                for (kind, at) in kinds.iter().zip(first + 1..) {
                    check(kind, found[first], at);
                }
            }
            for (at, less_j) in more_often.into_iter().enumerate() {
                check("interval", less_j, at);
            }
            more_often = found;
        }
    }
    assert_eq!(pairs, 51_840);
}

#[test]
fn a_capture_agrees_with_whole_promotions_and_more_never_costs_less() {
    let (rng, folder, mut captures) = (&mut Rng::with_seed(3), Folder::new(), 0);
    let data = |rng: &mut Rng, at_ms| {
        let mut bytes = [0, 0];
        bytes[rng.usize(..2)] = rng.u32(41..1000);
        packet(at_ms, bytes)
    };
    for model in all_models(rng, &folder, 4, true) {
        for _ in 0..3 {
            // Packets under 2 ms apart would be read as one burst.
            let mut packets = vec![packet(0, [40, 0]), packet(20, [0, 40])];
            for _ in 0..3 {
                let at_ms = end_ms(&packets) + 4 + silence_ms(rng, &model);
                packets.push(data(rng, at_ms));
            }
            let chosen = rng.usize(2..packets.len());
            let [from_ms, to_ms] = [chosen - 1, chosen].map(|at| packets[at].from_ms);
            let (mut larger, mut more) = (packets.clone(), packets.clone());
            larger[chosen].bytes = packets[chosen].bytes.map(|bytes| bytes + bytes / 2);
            let between_ms = rng.u32(from_ms + 2..=to_ms - 2);
            more.insert(chosen, data(rng, between_ms));
            let longer = stretched(&packets, from_ms, rng.u32(1..600));
            let all = [
                (&packets, None),
                (&larger, None),
                (&more, None),
                (&more, Some(chosen)),
                (&longer, None),
            ];
            let totals_j = all.map(|(packets, datagram)| {
                let path = folder.write("made.pcap", traffic::pcap(packets, datagram));
                let summary = json(&format!("capture {path} {}", model.flags));
                let [total_j, waived_j] = ["total_j", "waived_promotion_j"]
                    .map(|name| summary["energy"][name].as_f64().unwrap());
                let lived = simulate(&model, packets, None);
                let whole_j = lived.drawn_j + lived.whole_promotions_j;
                assert_agrees(
                    total_j + waived_j,
                    whole_j,
                    lived.doubt_j,
                    &format!("{} {packets:?}", model.flags),
                );
                captures += 1;
                total_j
            });
            let never_less = totals_j.iter().all(|joules| *joules >= totals_j[0] - 1e-9);
            assert!(never_less, "{totals_j:?}: {} {packets:?}", model.flags);
        }
    }
    assert_eq!(captures, 240);
}
