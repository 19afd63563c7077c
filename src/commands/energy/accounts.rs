//! Adds joules to a run's samples on their way to the analysis. The result file holds none of them,
//! so that it can be reported again under another model or with a log.

use anyhow::{Context, Result};

use super::{Request, Saved, findings};
use crate::energy::join::{self, Joined, PowerLog};
use crate::energy::radio::Radio;
use crate::energy::{Models, transaction};
use crate::model::entry::{Entry, Header};
use crate::model::metric;
use crate::model::plan::Case;
use crate::model::sample::{Sample, Stage};
use crate::model::summary::{Summary, Warning};

/// The code of the warning that makes the exit status 1.
pub const UNUSABLE_LOG: &str = "unusable_power_log";

pub struct Accounts {
    saved: Saved,
    models: Models,
    /// By case.
    radios: Vec<Option<Radio>>,
    power: Option<PowerLog>,
    /// A log may still be growing, so samples wait for the run's end.
    waiting: Vec<Sample>,
    joined: Option<Result<Joined>>,
    has_seen_packets: bool,
}

impl Accounts {
    pub fn new(header: &Header, request: &Request) -> Result<Self> {
        let saved = Saved::of(header).context("the result file's energy settings are damaged")?;
        let (new, old) = (request.models.clone(), saved.models.clone());
        let models = Models {
            radio: new.radio.or(old.radio),
            board: new.board.or(old.board),
            battery: new.battery.or(old.battery),
            cpu_scale: new.cpu_scale.or(old.cpu_scale),
            interval_s: new.interval_s.or(old.interval_s),
            tail: new.tail.or(old.tail),
        };
        let radio = |case: &Case| {
            let of_link = || Radio::of_link(case.settings.link.as_ref()?.preset.as_deref()?);
            Some(
                models
                    .radio
                    .clone()
                    .or_else(of_link)?
                    .with_tail(models.tail),
            )
        };
        Ok(Self {
            radios: header.plan.cases.iter().map(radio).collect(),
            saved,
            models,
            power: request.power.clone(),
            waiting: Vec::new(),
            joined: None,
            has_seen_packets: false,
        })
    }

    /// Hands the entry on to `sink`, now or in [`Self::flush`].
    pub fn add(&mut self, entry: &Entry, mut sink: impl FnMut(&Entry) -> Result<()>) -> Result<()> {
        let Entry::Sample(sample) = entry else {
            return sink(entry);
        };
        let radio = self.radios.get(sample.case).and_then(Option::as_ref);
        let has_model =
            radio.is_some() || self.models.board.is_some() || self.models.cpu_scale.is_some();
        if !has_model && self.power.is_none() {
            return sink(entry);
        }
        let mut sample = sample.clone();
        self.has_seen_packets |= !sample.activity.is_empty();
        if sample.fault.is_none() && sample.stage != Stage::Heap {
            transaction::model(&mut sample, radio, &self.models);
        }
        if self.power.is_some() {
            self.waiting.push(sample);
            return Ok(());
        }
        sink(&Entry::Sample(sample))
    }

    /// Joins the log, if there is one, and hands on the samples that waited for it.
    pub fn flush(&mut self, mut sink: impl FnMut(&Entry) -> Result<()>) {
        let Some(power) = &self.power else {
            return;
        };
        let timelines: Vec<_> = self.waiting.iter().map(transaction::timeline).collect();
        let known: Vec<_> = timelines.iter().flatten().copied().collect();
        let joined = self
            .joined
            .insert(join::join(power, &known, &self.saved.sync));
        let mut spent = joined.iter().flat_map(|joined| &joined.connections);
        let mut failure = None;
        for (mut sample, timeline) in self.waiting.drain(..).zip(timelines) {
            transaction::record(
                &mut sample.metrics,
                timeline.and_then(|_| spent.next()?.as_ref()),
            );
            failure = failure.or(sink(&Entry::Sample(sample)).err());
        }
        if let Some(error) = failure {
            self.joined = Some(Err(error));
        }
    }

    /// Adds the findings, the warnings and the reasons for what is missing.
    pub fn conclude(self, summary: &mut Summary) -> Option<Joined> {
        let why_unmeasured = self.explain_measurement(summary);
        for (case, radio) in summary.body.cases.iter_mut().zip(&self.radios) {
            let why_no_tail = match radio {
                Some(_) => Some("the radio model has no tail: give --radio-tail"),
                None => self
                    .models
                    .board
                    .as_ref()
                    .map(|_| "no radio model was given"),
            };
            let why_no_total = self
                .models
                .board
                .as_ref()
                .map(|_| "the client's CPU time is unknown");
            let reasons = [
                (metric::ENERGY, why_unmeasured.as_deref()),
                (metric::MODELLED_TAIL, why_no_tail),
                (metric::MODELLED_ENERGY, why_no_total),
            ];
            for (name, reason) in reasons {
                if let (Some(known), Some(reason)) = (case.unavailable.get_mut(name), reason) {
                    *known = if case.samples.ok > 0 {
                        reason
                    } else {
                        "no good sample"
                    }
                    .to_owned();
                }
            }
        }
        let mut radios: Vec<&Radio> = self.radios.iter().flatten().collect();
        radios.sort_by_key(|radio| &radio.name);
        radios.dedup_by_key(|radio| &radio.name);
        findings::add(summary, &self.models, &radios, self.has_seen_packets);
        self.joined?.ok()
    }

    /// Gives the reason why a case may lack `energy_j`, where a meter was asked for.
    fn explain_measurement(&self, summary: &mut Summary) -> Option<String> {
        let (warnings, findings) = (&mut summary.warnings, &mut summary.body.findings);
        let mut warn = |code, message: String| {
            warnings.push(Warning::new(code, &message));
            Some(message)
        };
        match (&self.joined, &self.saved.meter) {
            (Some(Ok(joined)), _) => {
                findings.push(joined.log.describe());
                findings.extend(joined.findings());
                warnings.extend(joined.warnings.clone());
                Some("the power log does not cover or resolve its samples".to_owned())
            }
            (Some(Err(error)), _) => warn(UNUSABLE_LOG, format!("{error:#}")),
            (None, Some(Ok(meter))) => {
                findings.push(format!(
                    "Energy is measured by {meter}, in batches, less idle. It covers all that this \
                     meter sees, a lab server on this machine included."
                ));
                Some("the meter failed".to_owned())
            }
            (None, Some(Err(reason))) => warn("no_meter", reason.clone()),
            (None, None) if self.saved.expects_log => warn("no_power_log", "the run was made with a power log, which the result file does not hold: give it again with --power".to_owned()),
            (None, None) => None,
        }
    }
}
