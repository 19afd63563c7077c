//! What `tlscost energy` makes of a log: its total, and the energy of each marked pulse.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::battery::Battery;
use super::curve::Curve;
use super::log::{self, Reading, Step};

use crate::model::summary::{Source, Warning};
use crate::model::units::{format_seconds, parse_duration, parse_watts, plural};
use crate::stats;

const CHART_POINTS: usize = 1000;
const MAX_PULSES: usize = 1_000_000;
/// Under this many rows a pulse, its edges are a large part of it.
const ROWS_PER_PULSE: f64 = 10.0;

#[derive(Clone, Copy, Debug)]
pub enum Idle {
    Watts(f64),
    /// A stretch of the log, in seconds from its start.
    Window(f64, f64),
    /// Wherever the marker is low.
    Unmarked,
}

impl Idle {
    pub fn parse(text: &str) -> Result<Self, String> {
        let seconds = |text: &str| match text {
            "0" => Ok(0.0),
            _ => parse_duration(text).map(|duration| duration.as_secs_f64()),
        };
        match text.split_once("..") {
            Some((from, to)) => Ok(Self::Window(seconds(from)?, seconds(to)?)),
            None if text == "unmarked" => Ok(Self::Unmarked),
            None => (parse_watts(text).map(Self::Watts)).map_err(|_| {
                "write a power (12mW), a stretch of the log (0s..2s) or 'unmarked'".to_owned()
            }),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Question {
    pub from_s: Option<f64>,
    pub to_s: Option<f64>,
    pub idle: Option<Idle>,
    pub battery: Option<Battery>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Total {
    pub file: String,
    /// Where the window starts, from the start of the log.
    pub from_s: f64,
    pub duration_s: f64,
    /// Less idle, if `idle_w` is given; so is `mean_power_w`.
    pub energy_j: f64,
    pub mean_power_w: f64,
    pub idle_w: Option<f64>,
    pub source: Source,
    /// With `--marker`.
    pub pulses: Option<Pulses>,
    /// With `--battery`.
    pub battery: Option<Charge>,
    pub log: Reading,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pulses {
    pub count: usize,
    /// The mean of a pulse, less idle if that is given.
    pub energy_j: f64,
    /// The 95% interval of that mean. Null under six pulses.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub duration_s: f64,
    pub mean_power_w: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Charge {
    pub capacity_j: f64,
    /// The window's part of a full charge, from 0 to 1.
    pub share: f64,
    /// How long a charge lasts at the window's power, idle included.
    pub life_s: Option<f64>,
    pub pulses_per_charge: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    pub start_s: f64,
    pub duration_s: f64,
    pub energy_j: f64,
}

impl Span {
    fn add(&mut self, duration_s: f64, energy_j: f64) {
        self.duration_s += duration_s;
        self.energy_j += energy_j;
    }
}

/// The total, and what the table and the chart are drawn from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measured {
    pub total: Total,
    pub warnings: Vec<Warning>,
    /// Seconds and watts, thinned.
    pub power: Vec<(f64, f64)>,
    #[serde(skip)]
    pub pulses: Vec<Span>,
}

#[derive(Default)]
struct Sums {
    window: Span,
    idle: Span,
    steps: u64,
    log_end_s: f64,
    /// A pulse that was already high when the window opened is not a whole one.
    has_been_low: bool,
    open_pulse: Option<Span>,
    pulses: Vec<Span>,
}

pub fn measure(path: &Path, options: &log::Options, question: Question) -> Result<Measured> {
    let (from_s, to_s) = (
        question.from_s.unwrap_or(0.0),
        question.to_s.unwrap_or(f64::INFINITY),
    );
    let (mut sums, mut curve) = (Sums::default(), Curve::new(CHART_POINTS));
    let mut log = log::read(path, options, |step| {
        sums.add_idle(step, question.idle);
        if let Some(step) = step.within(from_s, to_s) {
            sums.add(step);
            curve.add(step);
        }
    })?;
    let mut warnings = std::mem::take(&mut log.warnings);
    let (window, length) = (sums.window, format_seconds(sums.log_end_s));
    ensure!(
        window.duration_s > 0.0,
        "--from is past the end of the log, which lasts {length}"
    );
    if question
        .to_s
        .is_some_and(|to_s| to_s > sums.log_end_s * (1.0 + 1e-9))
    {
        warnings.push(Warning::new(
            "short_log",
            format!("the log ends at {length}, before --to"),
        ));
    }
    let idle_w = match question.idle {
        None => None,
        Some(Idle::Watts(watts)) => Some(watts),
        Some(_) if sums.idle.duration_s > 0.0 => Some(sums.idle.energy_j / sums.idle.duration_s),
        Some(_) => bail!("--idle names no part of the log, which lasts {length}"),
    };
    let less_idle = |span: &Span| span.energy_j - idle_w.unwrap_or(0.0) * span.duration_s;
    sums.pulses
        .iter_mut()
        .for_each(|pulse| pulse.energy_j = less_idle(pulse));
    let pulses = options
        .marker
        .as_ref()
        .map(|name| sums.describe_pulses(name, &mut warnings))
        .transpose()?;
    let total = Total {
        file: path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        from_s,
        duration_s: curve.end_s() - from_s,
        energy_j: less_idle(&window),
        mean_power_w: less_idle(&window) / window.duration_s,
        idle_w,
        source: Source::Measured,
        battery: question.battery.map(|battery| Charge {
            capacity_j: battery.capacity_j,
            share: battery.share(less_idle(&window)),
            life_s: battery
                .times(window.energy_j)
                .map(|times| times * window.duration_s),
            pulses_per_charge: pulses
                .as_ref()
                .and_then(|pulses| battery.times(pulses.energy_j)),
        }),
        pulses,
        log,
    };
    Ok(Measured {
        total,
        warnings,
        power: curve.powers().collect(),
        pulses: sums.pulses,
    })
}

impl Sums {
    fn add_idle(&mut self, step: Step, idle: Option<Idle>) {
        self.log_end_s = step.end_s;
        match idle {
            Some(Idle::Window(from_s, to_s)) => {
                if let Some(part) = step.within(from_s, to_s) {
                    self.idle.add(part.duration_s(), part.energy_j());
                }
            }
            Some(Idle::Unmarked) if !step.is_marked => {
                self.idle.add(step.duration_s(), held_j(step))
            }
            _ => {}
        }
    }

    fn add(&mut self, step: Step) {
        self.window.add(step.duration_s(), step.energy_j());
        self.steps += 1;
        if !step.is_marked {
            self.has_been_low = true;
            self.pulses.extend(self.open_pulse.take());
        } else if self.has_been_low && self.pulses.len() <= MAX_PULSES {
            let fresh = Span {
                start_s: step.start_s,
                ..Span::default()
            };
            self.open_pulse
                .get_or_insert(fresh)
                .add(step.duration_s(), held_j(step));
        }
    }

    fn describe_pulses(&self, marker: &str, warnings: &mut Vec<Warning>) -> Result<Pulses> {
        let count = self.pulses.len();
        ensure!(
            count > 0,
            "the marker {marker} never rises and falls: check the pin, or choose another --marker"
        );
        ensure!(
            count <= MAX_PULSES,
            "the marker has more than the limit of a million pulses: choose a window with --from and --to"
        );
        let energies: Vec<f64> = self.pulses.iter().map(|pulse| pulse.energy_j).collect();
        let duration_s = self
            .pulses
            .iter()
            .map(|pulse| pulse.duration_s)
            .sum::<f64>()
            / count as f64;
        let rows = duration_s / (self.window.duration_s / self.steps as f64);
        if rows < ROWS_PER_PULSE {
            let message = format!(
                "a pulse spans only {}: sample faster, or mark a batch",
                plural(rows.round() as usize, "row")
            );
            warnings.push(Warning::new("slow_meter", message));
        }
        if self.open_pulse.is_some() {
            warnings.push(Warning::new(
                "cut_pulse",
                "left out a last pulse that does not end",
            ));
        }
        let interval = stats::interval(&energies, stats::mean);
        let energy_j = stats::mean(&energies);
        Ok(Pulses {
            count,
            energy_j,
            low: interval.map(|(low, _)| low),
            high: interval.map(|(_, high)| high),
            duration_s,
            mean_power_w: energy_j / duration_s,
        })
    }
}

/// A row's power holds until the next row. A trapezoid would mix idle rows into a pulse's edge.
fn held_j(step: Step) -> f64 {
    step.start_w * step.duration_s()
}
