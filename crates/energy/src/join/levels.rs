//! What only the log can show: the idle power, and how long the power stays up around a connection.

use anyhow::{Context, Result, bail, ensure};
use tlscost_model::stats;

use super::{Edges, STEPS_PER_PHASE};
use crate::curve::Curve;
use crate::log::Step;
use crate::total::{Idle, Rest};

/// Power counts as raised while it is this share of the way from idle to a connection's mean.
const RAISED_SHARE: f64 = 0.05;
const LONGEST_FLANK_S: f64 = 20.0;
const FLANKS_AVERAGED: usize = 100;
const IDLE_BINS: f64 = 400.0;

/// A connection with the raised power before and after it.
pub struct Widened {
    pub edges_s: [f64; 7],
    /// With a step of the log more each side, into which a meter smears an edge.
    pub from_s: f64,
    pub to_s: f64,
    /// The log can tell it from its neighbours.
    pub stands_apart: bool,
}

pub fn idle_w(
    curve: &Curve,
    marker: Option<&Curve>,
    placed: &[Edges],
    given: Option<Idle>,
) -> Result<f64> {
    match (given, marker) {
        (None, _) => lowest_plateau_w(curve, placed),
        (Some(Idle::Watts(watts)), _) => Ok(watts),
        (Some(Idle::Window(from_s, to_s)), _) => {
            let to_s = to_s.min(curve.end_s());
            ensure!(from_s < to_s, "--idle names no part of the log");
            Ok(curve.energy_j(from_s, to_s) / (to_s - from_s))
        }
        (Some(Idle::Unmarked), Some(marker)) => {
            let mut rest = Rest::default();
            let powers = curve.powers().zip(marker.powers());
            for (ends, ((_, watts), (_, level))) in curve.points().windows(2).zip(powers) {
                rest.add(Step {
                    start_s: ends[0].0,
                    end_s: ends[1].0,
                    start_w: watts,
                    end_w: watts,
                    is_marked: level >= 0.5,
                });
            }
            (rest.power_w()).context("--idle names no part of the log: the marker is never low")
        }
        (Some(Idle::Unmarked), None) => bail!("--idle unmarked needs --marker"),
    }
}

/// Between connections lie tails and other work too, so only the quietest stretches count.
fn lowest_plateau_w(curve: &Curve, placed: &[Edges]) -> Result<f64> {
    let width_s = (curve.end_s() / IDLE_BINS).max(curve.step_s());
    let is_quiet = |from_s: &f64| {
        !placed
            .iter()
            .any(|edges| edges[0] < from_s + width_s && *from_s < edges[5])
    };
    let starts = (0..(curve.end_s() / width_s) as usize).map(|bin| bin as f64 * width_s);
    let powers: Vec<f64> = (starts.filter(is_quiet))
        .map(|from_s| curve.energy_j(from_s, from_s + width_s) / width_s)
        .collect();
    ensure!(
        powers.len() >= 2,
        "the power log has no idle stretch outside the connections: give the idle power with --idle"
    );
    let ceiling_w =
        stats::quantile(&stats::sorted(&powers), 0.05) + 5.0 * noise_w(powers.iter().copied());
    Ok(stats::mean(&Vec::from_iter(
        powers.into_iter().filter(|watts| *watts <= ceiling_w),
    )))
}

/// The usual change from one reading to the next.
fn noise_w(powers: impl Iterator<Item = f64>) -> f64 {
    let powers = Vec::from_iter(powers);
    stats::median(&Vec::from_iter(
        powers.windows(2).map(|pair| (pair[1] - pair[0]).abs()),
    ))
}

/// The connections must be in order of their start.
pub fn widen(curve: &Curve, placed: &[Edges], idle_w: f64) -> Vec<Widened> {
    let step_s = curve.step_s();
    let mut last_end_s = f64::NEG_INFINITY;
    let mut gaps_s: Vec<f64> = (placed.iter())
        .map(|edges| {
            let gap_s = edges[0] - last_end_s;
            last_end_s = last_end_s.max(edges[5]);
            gap_s
        })
        .collect();
    gaps_s.push(f64::INFINITY);
    let before_s = |at: usize| gaps_s[at].min(placed[at][0] - curve.start_s()).max(0.0);
    let after_s = |at: usize| gaps_s[at + 1].min(curve.end_s() - placed[at][5]).max(0.0);

    let is_covered =
        |at: &usize| placed[*at][0] >= curve.start_s() && placed[*at][5] <= curve.end_s();
    let sampled: Vec<usize> = (0..placed.len())
        .filter(is_covered)
        .take(FLANKS_AVERAGED)
        .collect();
    let sum = |of: &dyn Fn(usize) -> f64| sampled.iter().map(|&at| of(at)).sum::<f64>();
    let busy_w = sum(&|at| curve.energy_j(placed[at][0], placed[at][5]))
        / sum(&|at| placed[at][5] - placed[at][0]);
    // A slow meter may miss the connections, and any noise would then pass for a tail.
    let is_seen =
        sum(&|at| placed[at][5] - placed[at][0]) >= STEPS_PER_PHASE * step_s * sampled.len() as f64;
    let least_w = if is_seen {
        0.0
    } else {
        noise_w(curve.powers().map(|(_, watts)| watts))
    };
    let raised_w = idle_w + (RAISED_SHARE * (busy_w - idle_w).abs()).max(least_w);
    let over_j = |from_s: f64, to_s: f64| curve.energy_j(from_s, to_s) - raised_w * (to_s - from_s);
    // The step next to a neighbour holds some of that one's power.
    let clear_s = |room_s: f64| (room_s - step_s).max(0.0);
    let tail_s = raised_for_s(step_s, |length_s| {
        sum(&|at| {
            over_j(
                placed[at][5],
                placed[at][5] + length_s.min(clear_s(after_s(at))),
            )
        })
    });
    let lead_room_s = |at: usize| before_s(at).min(gaps_s[at] - tail_s).max(0.0);
    let lead_s = raised_for_s(step_s, |length_s| {
        sum(&|at| {
            over_j(
                placed[at][0] - length_s.min(clear_s(lead_room_s(at))),
                placed[at][0],
            )
        })
    });

    let widened = placed.iter().enumerate().map(|(at, edges)| {
        let (lead_s, tail_s) = (lead_s.min(lead_room_s(at)), tail_s.min(after_s(at)));
        let mut edges_s = [edges[5] + tail_s; 7];
        edges_s[..6].copy_from_slice(edges);
        edges_s[0] -= lead_s;
        let gap_s = gaps_s[at].min(gaps_s[at + 1]);
        let is_long = edges[5] - edges[0] >= STEPS_PER_PHASE * step_s;
        Widened {
            from_s: edges_s[0] - step_s.min((lead_room_s(at) - lead_s) / 2.0),
            to_s: edges_s[6] + step_s.min((after_s(at) - tail_s) / 2.0),
            stands_apart: gap_s >= if is_long { 0.0 } else { 2.0 * step_s },
            edges_s,
        }
    });
    widened.collect()
}

/// The length at which the energy over the raised level stops growing. 0 for a mere smear.
fn raised_for_s(step_s: f64, over_j: impl Fn(f64) -> f64) -> f64 {
    let (mut best_s, mut best_j, mut length_s) = (0.0, 0.0, step_s);
    while length_s < LONGEST_FLANK_S.max(3.0 * step_s) && length_s < 1.25 * best_s + 20.0 * step_s {
        let energy_j = over_j(length_s);
        if energy_j > best_j {
            (best_s, best_j) = (length_s, energy_j);
        }
        length_s += step_s.max(length_s / 500.0);
    }
    if best_s > 2.0 * step_s { best_s } else { 0.0 }
}
