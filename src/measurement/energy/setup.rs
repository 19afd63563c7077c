//! What joules are worked out from: the user's request, over what the result file holds.

use anyhow::Result;
use tlscost_energy::Models;
use tlscost_energy::join::PowerLog;
use tlscost_energy::radio::Radio;
use tlscost_model::entry::Header;
use tlscost_model::plan::Case;

use super::{Request, Saved};

pub struct Setup {
    pub saved: Saved,
    pub models: Models,
    /// By case.
    pub radios: Vec<Option<Radio>>,
    pub power: Option<PowerLog>,
    /// The run left a held connection silent for this same interval.
    pub is_paced: bool,
    /// By a flag, now or when the run was made. A link brings its radio without that.
    pub is_asked_for: bool,
}

impl Setup {
    pub fn new(header: &Header, request: &Request) -> Result<Self> {
        let saved: Saved = header.read_energy()?;
        let models = request.models.clone().over(saved.models.clone());
        let radio = |case: &Case| {
            let of_link = || Radio::of_link(case.settings.link.as_ref()?);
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
            is_paced: (header.plan.cases.iter())
                .any(|case| case.interval_s.is_some() && case.interval_s == models.interval_s),
            is_asked_for: request.has_budget
                || request.power.is_some()
                || !models.is_empty()
                || saved.meter.is_some()
                || !saved.sync.is_empty()
                || saved.expects_log,
            saved,
            models,
            power: request.power.clone(),
        })
    }
}
