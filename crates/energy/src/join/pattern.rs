//! Slides a pattern of level stretches along a log.

use super::Edges;
use crate::curve::Curve;

/// The first and the last connections make the pattern, so that both ends of the run pin it.
const CONNECTIONS_PER_END: usize = 20;
/// Stretches looked up in one search.
const SEARCH_BUDGET: f64 = 4e6;
const ZOOM_POINTS: i32 = 50;
/// Where each phase takes one round trip, the pattern fits as well a whole phase off, with idle
/// power for one of them. What tells against that gets this weight: too little to move an edge.
const TIE_WEIGHT: f64 = 0.03;

/// Kinds of stretch, each with one level: the five phases, then what lies around them.
const BUSY_KINDS: usize = 5;
const BEFORE: usize = 5;
const AFTER: usize = 6;
const KINDS: usize = 9;

/// A log with the running sum of its squared power, so that any stretch's variance is two look-ups.
pub struct Signal<'a> {
    curve: &'a Curve,
    squares: Vec<f64>,
}

pub struct Pattern {
    /// With long flanks, to find the place.
    wide: Vec<Stretch>,
    /// With short ones, to pin the edges: a tail of unknown length would pull them.
    tight: Vec<Stretch>,
    start_s: f64,
    end_s: f64,
    /// The length of one connection or burst.
    feature_s: f64,
}

#[derive(Clone, Copy)]
struct Stretch {
    kind: usize,
    from_s: f64,
    to_s: f64,
}

pub struct Fit {
    pub shift_s: f64,
    pub explained: f64,
    pub rival: f64,
}

struct Variance {
    between: f64,
    within: f64,
    /// The part of `between` that lies among the busy stretches.
    uneven: f64,
    /// The busy stretches draw more than those around them.
    rises: bool,
}

impl<'a> Signal<'a> {
    pub fn new(curve: &'a Curve) -> Self {
        let sums = curve.points().windows(2).scan(0.0, |sum, pair| {
            *sum += (pair[1].1 - pair[0].1).powi(2) / (pair[1].0 - pair[0].0);
            Some(*sum)
        });
        Self {
            curve,
            squares: [0.0].into_iter().chain(sums).collect(),
        }
    }

    /// Time, energy and squared power, each summed up to `time_s`.
    fn until(&self, time_s: f64) -> [f64; 3] {
        let points = self.curve.points();
        let time_s = time_s.clamp(self.curve.start_s(), self.curve.end_s());
        let next = points
            .partition_point(|point| point.0 <= time_s)
            .clamp(1, points.len() - 1);
        let (before, after) = (points[next - 1], points[next]);
        let between =
            |from: f64, to: f64| from + (to - from) * (time_s - before.0) / (after.0 - before.0);
        [
            time_s,
            between(before.1, after.1),
            between(self.squares[next - 1], self.squares[next]),
        ]
    }

    fn variance(&self, stretches: &[Stretch], shift_s: f64) -> Variance {
        let mut kinds = [[0.0; 3]; KINDS];
        let mut last = (f64::NAN, [0.0; 3]);
        for stretch in stretches {
            let from = if stretch.from_s == last.0 {
                last.1
            } else {
                self.until(stretch.from_s + shift_s)
            };
            last = (stretch.to_s, self.until(stretch.to_s + shift_s));
            kinds[stretch.kind] =
                std::array::from_fn(|at| kinds[stretch.kind][at] + last.1[at] - from[at]);
        }
        let sum = |kinds: &[[f64; 3]]| -> [f64; 3] {
            std::array::from_fn(|at| kinds.iter().map(|kind| kind[at]).sum())
        };
        let level = |[time, energy, _]: [f64; 3]| {
            if time > 0.0 {
                energy * energy / time
            } else {
                0.0
            }
        };
        let mean_w = |[time, energy, _]: [f64; 3]| energy / time;
        let levels: f64 = kinds.into_iter().map(level).sum();
        let busy_w = mean_w(sum(&kinds[..BUSY_KINDS]));
        let is_lower = |flank: [f64; 3]| flank[0] <= 0.0 || mean_w(flank) < busy_w;
        let busy = &kinds[..BUSY_KINDS];
        Variance {
            uneven: busy.iter().copied().map(level).sum::<f64>() - level(sum(busy)),
            between: (levels - level(sum(&kinds))).max(0.0),
            within: (sum(&kinds)[2] - levels).max(0.0),
            rises: is_lower(kinds[BEFORE]) && is_lower(sum(&kinds[AFTER..])),
        }
    }
}

impl Variance {
    fn explained(&self) -> f64 {
        if self.rises && self.between > 0.0 {
            self.between / (self.between + self.within)
        } else {
            0.0
        }
    }

    /// By share alone a small ripple could win, and by size alone any large step.
    fn score(&self) -> f64 {
        (self.between - TIE_WEIGHT * self.uneven) * self.explained()
    }
}

impl Pattern {
    pub fn of_connections(all: &[Edges], step_s: f64) -> Self {
        let feature_s = (all.iter().map(|edges| edges[5] - edges[0]).sum::<f64>()
            / all.len() as f64)
            .max(step_s);
        let stretches = |before_s: f64, afters_s: &[f64]| {
            let mut stretches = Vec::new();
            let is_at_an_end = |(at, _): &(usize, _)| {
                *at < CONNECTIONS_PER_END || at + CONNECTIONS_PER_END >= all.len()
            };
            for (at, edges) in all.iter().enumerate().filter(is_at_an_end) {
                let last_end_s = at
                    .checked_sub(1)
                    .map_or(f64::NEG_INFINITY, |last| all[last][5]);
                let next_s = all.get(at + 1).map_or(f64::INFINITY, |next| next[0]);
                let room_before_s = before_s.min((edges[0] - last_end_s) / 4.0);
                let limit_s = next_s - before_s.min((next_s - edges[5]) / 4.0);
                stretches.push(Stretch {
                    kind: BEFORE,
                    from_s: edges[0] - room_before_s,
                    to_s: edges[0],
                });
                stretches.extend((0..BUSY_KINDS).map(|kind| Stretch {
                    kind,
                    from_s: edges[kind],
                    to_s: edges[kind + 1],
                }));
                let mut from_s = edges[5];
                for (kind, length_s) in (AFTER..).zip(afters_s) {
                    let to_s = (edges[5] + length_s).min(limit_s);
                    stretches.push(Stretch { kind, from_s, to_s });
                    from_s = to_s;
                }
            }
            stretches.retain(|stretch| stretch.to_s > stretch.from_s);
            stretches
        };
        let (long_s, short_s) = (
            feature_s.max(10.0 * step_s),
            (feature_s / 20.0).max(3.0 * step_s),
        );
        Self {
            wide: stretches(long_s, &[long_s / 4.0, long_s / 2.0, long_s]),
            tight: stretches(short_s, &[short_s]),
            start_s: 0.0,
            end_s: all.iter().map(|edges| edges[5]).fold(0.0, f64::max),
            feature_s,
        }
    }

    /// A pin's pulses. None without a handshake.
    pub fn of_handshakes(all: &[Edges]) -> Option<Self> {
        let spans = all.iter().map(|edges| (edges[2], edges[3]));
        let pulses = spans.filter(|(from_s, to_s)| to_s > from_s);
        let pulses = Vec::from_iter(pulses.take(2 * CONNECTIONS_PER_END));
        (!pulses.is_empty()).then(|| Self::of_sync(&pulses))
    }

    /// There must be a burst.
    pub fn of_sync(bursts: &[(f64, f64)]) -> Self {
        let feature_s = bursts
            .iter()
            .map(|(from, to)| to - from)
            .fold(f64::INFINITY, f64::min);
        let (start_s, mut end_s) = (bursts[0].0, bursts[0].0 - feature_s);
        let mut stretches = Vec::new();
        for &(from_s, to_s) in bursts {
            stretches.push(Stretch {
                kind: BEFORE,
                from_s: end_s,
                to_s: from_s,
            });
            stretches.push(Stretch {
                kind: 0,
                from_s,
                to_s,
            });
            end_s = to_s;
        }
        stretches.push(Stretch {
            kind: BEFORE,
            from_s: end_s,
            to_s: end_s + feature_s,
        });
        Self {
            wide: stretches.clone(),
            tight: stretches,
            start_s,
            end_s,
            feature_s,
        }
    }

    /// None if the log is too short to hold the pattern. Of places that fit alike, `hint_s` wins.
    pub fn find(&self, signal: &Signal, hint_s: Option<f64>) -> Option<Fit> {
        let curve = signal.curve;
        let (first_s, last_s) = (curve.start_s() - self.start_s, curve.end_s() - self.end_s);
        let most_places = SEARCH_BUDGET / self.wide.len() as f64;
        let grid_s = (self.feature_s / 16.0).max((last_s - first_s) / most_places);
        if !(last_s >= first_s && grid_s > 0.0) {
            return None;
        }
        let score = |shift_s: f64| signal.variance(&self.wide, shift_s).score();
        let places = (0..=((last_s - first_s) / grid_s) as usize)
            .map(|place| first_s + place as f64 * grid_s);
        let scores: Vec<(f64, f64)> = places.map(|shift_s| (shift_s, score(shift_s))).collect();
        let reach_s = (self.feature_s / 2.0).max(grid_s);
        // A peak between two points of the grid would lose to a lesser one that lies on it.
        let peak = |is_allowed: &dyn Fn(f64) -> bool| {
            let mut allowed: Vec<&(f64, f64)> = scores
                .iter()
                .filter(|(shift_s, _)| is_allowed(*shift_s))
                .collect();
            allowed.sort_by(|a, b| b.1.total_cmp(&a.1));
            let peaks = allowed
                .iter()
                .take(12)
                .map(|(shift_s, _)| zoom(*shift_s, grid_s, 1, score));
            peaks
                .map(|shift_s| (shift_s, score(shift_s)))
                .max_by(|a, b| a.1.total_cmp(&b.1))
        };
        let best = peak(&|_| true).filter(|(_, score)| *score > 0.0)?;
        let hinted = hint_s.and_then(|hint_s| peak(&|shift_s| (shift_s - hint_s).abs() <= reach_s));
        let best = hinted
            .filter(|(_, score)| *score >= 0.95 * best.1)
            .unwrap_or(best);
        let rival = peak(&|shift_s| (shift_s - best.0).abs() > 3.0 * reach_s);
        let shift_s = zoom(best.0, reach_s, 3, |shift_s| {
            let [tight, wide] = [&self.tight, &self.wide].map(|it| signal.variance(it, shift_s));
            -tight.within - TIE_WEIGHT * (tight.uneven + wide.within)
        });
        Some(Fit {
            shift_s,
            explained: signal.variance(&self.wide, shift_s).explained(),
            rival: rival.map_or(0.0, |(_, score)| score / best.1),
        })
    }
}

/// The best place within `reach_s`, on a grid that gets finer each round.
fn zoom(mut centre_s: f64, mut reach_s: f64, rounds: u32, merit: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..rounds {
        reach_s /= f64::from(ZOOM_POINTS);
        let places =
            (-ZOOM_POINTS..=ZOOM_POINTS).map(|place| centre_s + f64::from(place) * reach_s);
        let best = places
            .map(|shift_s| (shift_s, merit(shift_s)))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        centre_s = best.map_or(centre_s, |(shift_s, _)| shift_s);
    }
    centre_s
}
