//! What `tlscost energy` makes of a log: its total, and the energy of each marked pulse.

mod rest;
mod sums;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_model::summary::Source;
use tlscost_model::units::{format_seconds, parse_duration, parse_watts};
use tlscost_model::warning::{Code, Warning};

pub use self::rest::Rest;
use self::sums::Sums;
use super::battery::Battery;
use super::curve::Curve;
use super::log::{self, Reading};
use super::units::{ValueError, format_joules};

const CHART_POINTS: usize = 1000;
/// A total is coarse if its last digit is more than this share of the energy.
const COARSE_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
pub enum Idle {
    Watts(f64),
    /// A stretch of the log, in seconds from its start.
    Window(f64, f64),
    /// The lowest plateau where the marker is low.
    Unmarked,
}

impl Idle {
    pub fn parse(text: &str) -> Result<Self, ValueError> {
        let seconds = |text: &str| match text {
            "0" => Ok(0.0),
            _ => parse_duration(text).map(|duration| duration.as_secs_f64()),
        };
        match text.split_once("..") {
            Some((from, to)) => Ok(Self::Window(seconds(from)?, seconds(to)?)),
            None if text == "unmarked" => Ok(Self::Unmarked),
            None => (parse_watts(text).map(Self::Watts)).map_err(|_| ValueError::Idle),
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
    /// The energy above idle while the marker is low, as in a radio's tail, for each pulse. It is
    /// not part of `energy_j`. Null without `--idle`.
    #[serde(default)]
    pub unmarked_j: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Charge {
    pub capacity_j: f64,
    /// The window's part of a full charge, from 0 to 1.
    pub share: f64,
    /// How long a charge lasts at the window's power, idle included.
    pub life_s: Option<f64>,
    /// How many pulses a charge would pay for if nothing were drawn between them.
    pub pulses_per_charge: Option<f64>,
    /// How many pulses `life_s` holds at the window's pace, so with idle and tails paid for.
    #[serde(default)]
    pub pulses_in_life: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    pub start_s: f64,
    pub duration_s: f64,
    pub energy_j: f64,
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
            Code::ShortLog,
            format!("The log ends at {length}, before --to."),
        ));
    }
    if log.resolution_j > COARSE_SHARE * window.energy_j.abs() {
        let message = format!(
            "meter's total moves in steps of {}",
            format_joules(log.resolution_j)
        );
        ensure!(
            window.energy_j != 0.0,
            "the {message}, and does not move in this window: widen --from and --to, or name a \
             --power-column"
        );
        let message = format!("The {message}, so the energy may be off by that much.");
        warnings.push(Warning::new(Code::CoarseTotal, message));
    }
    let idle_w = question.idle.map(|idle| {
        (sums.idle_w(idle))
            .with_context(|| format!("--idle names no part of the log, which lasts {length}"))
    });
    let idle_w = idle_w.transpose()?;
    let less_idle = |span: &Span| span.energy_j - idle_w.unwrap_or(0.0) * span.duration_s;
    sums.pulses
        .iter_mut()
        .for_each(|pulse| pulse.energy_j = less_idle(pulse));
    let pulses = options
        .marker
        .as_ref()
        .map(|name| sums.describe_pulses(name, idle_w, &mut warnings))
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
            pulses_in_life: (pulses.as_ref().zip(battery.times(window.energy_j)))
                .map(|(pulses, windows)| windows * sums.pulses_in_window(pulses)),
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
