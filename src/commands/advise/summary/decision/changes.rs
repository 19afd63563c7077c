//! Other assumptions in sentences: what would make a candidate fit, and where the winner changes.

use std::iter::successors;

use tlscost_model::units::format_si;

use super::verdict::Verdict;
use super::words::{self, duration, period};
use super::{WhatIf, name};
use crate::commands::advise::scenario::choice::{Entry, Question};
use crate::commands::advise::scenario::limits::{Checked, Limit};
use crate::commands::advise::scenario::what_if::{Change, Knob};

/// The search for enough cores goes up to about seven times as many.
const CORES_STEP: f64 = 1.02;
const MOST_CORES_STEPS: usize = 100;

/// A limit with a value that the choice meets, as its key takes it and in its base unit.
type Eased = (Limit, (String, f64));

impl Verdict<'_> {
    /// The changes in their order. A change of a limit comes last, since to give it up is no way to
    /// meet it.
    pub fn remedies(&self, changes: Vec<Change>, limits: &[Checked]) -> Vec<WhatIf> {
        let mut all = Vec::from_iter(changes.iter().map(|change| {
            let then = Some(self.differences(&change.choice)).filter(|it| !it.is_empty());
            let then = then.map_or(String::new(), |it| format!(", and then {it}"));
            self.what_if(change, format!("{}{then}", self.deed(change)))
        }));
        let eased = self.least_cores().into_iter().chain(self.eased(limits));
        all.extend(eased.map(|(limit, (text, value))| {
            let set = format!("{}={text}", limit.key());
            WhatIf {
                sentence: format!(
                    "accept {} for {} ({set}).",
                    limit.format_limit(value),
                    limit.noun()
                ),
                winner: self.ranked.name.clone(),
                set,
            }
        }));
        all
    }

    /// On just the cores that are kept busy, the queue may be too long, so this tries ever more.
    fn least_cores(&self) -> Option<Eased> {
        let mut other = self.reckoner.scenario.clone();
        let least = (other.limits.get(&Limit::Cores)?).max(self.choice.ledger.cores?);
        let more = successors(Some(least), |cores| Some(cores * CORES_STEP));
        let mut counts = (more.take(MOST_CORES_STEPS)).map(|cores| Limit::Cores.eased(cores));
        let enough = counts.find(|(_, cores)| {
            other.limits.insert(Limit::Cores, *cores);
            let entry =
                (self.reckoner.under(&other)).entry(&self.choice.candidate, &other.all_limits());
            entry.is_ok_and(|it| it.misses == 0)
        });
        Some((Limit::Cores, enough?))
    }

    fn eased(&self, limits: &[Checked]) -> Option<Eased> {
        let missed = (limits.iter().find(|it| !it.met))
            .filter(|it| self.choice.misses == 1 && it.name != Limit::Cores)?;
        let (text, value) = missed.name.eased(missed.value?);
        let has = self.reckoner.scenario.device_ram();
        let is_too_much = missed.name == Limit::Ram && has.is_some_and(|bytes| value > bytes);
        (!is_too_much).then_some((missed.name, (text, value)))
    }

    fn deed(&self, change: &Change) -> String {
        let (scenario, value) = (self.reckoner.scenario, change.value);
        match change.knob {
            None if change.key == "psm" => "let the radio use its power saving mode".to_owned(),
            None if change.key == "edrx" => "let the idle radio listen less often".to_owned(),
            None => "let the radio leave the network as soon as it is done".to_owned(),
            Some(Knob::Every(job)) => format!(
                "run '{}' only every {}",
                scenario.jobs[job].name,
                period(value)
            ),
            Some(Knob::Battery) => format!(
                "fit a battery of {} times the capacity",
                (change.factor * 100.0).round() / 100.0
            ),
            Some(knob) => {
                let verb = if change.factor > 1.0 {
                    "raise"
                } else {
                    "lower"
                };
                format!("{verb} {} to {}", knob.noun(scenario), amount(knob, change))
            }
        }
    }

    pub fn crossover(&self, change: &Change) -> WhatIf {
        let (scenario, is_up) = (self.reckoner.scenario, change.factor > 1.0);
        let condition = match change.knob {
            Some(Knob::Every(job)) => format!(
                "With '{}' every {} or {} often",
                scenario.jobs[job].name,
                period(change.value),
                if is_up { "less" } else { "more" }
            ),
            Some(knob) => format!(
                "If {} is {} or {}",
                knob.noun(scenario),
                amount(knob, change),
                if is_up { "more" } else { "less" }
            ),
            None => format!("With {}={}", change.key, change.text),
        };
        self.what_if(
            change,
            format!("{condition}, {}", self.differences(&change.choice)),
        )
    }

    fn what_if(&self, change: &Change, words: String) -> WhatIf {
        let set = format!("{}={}", change.key, change.text);
        WhatIf {
            sentence: format!("{words} ({set})."),
            winner: name(self.reckoner, &change.choice.candidate),
            set,
        }
    }

    /// What to do otherwise than the choice does, as orders.
    fn differences(&self, other: &Entry) -> String {
        self.differences_in(other, Question::OF_STACK)
    }

    pub(super) fn differences_in(&self, other: &Entry, questions: &[Question]) -> String {
        let (old, new) = (self.settings(self.choice), self.settings(other));
        let changed = questions
            .iter()
            .filter(|it| it.answer(old) != it.answer(new));
        let (reuse, others): (Vec<Question>, Vec<_>) =
            changed.partition(|it| **it == Question::Reuse);
        let answers = Vec::from_iter(others.into_iter().map(|it| words::answer(it, new)));
        let used = (!answers.is_empty()).then(|| format!("use {}", answers.join(" with ")));
        let reuse = reuse.iter().map(|_| words::reuse(new).to_owned());
        Vec::from_iter(used.into_iter().chain(reuse)).join(", and ")
    }
}

fn amount(knob: Knob, change: &Change) -> String {
    match knob {
        _ if knob.is_time() => duration(change.value),
        Knob::SleepPower => format_si(change.value, "W"),
        _ => change.text.clone(),
    }
}
