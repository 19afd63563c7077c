//! The advice in a few sentences.

use super::shortlist::{differences, is_post_quantum};
use crate::model::advise::{Advice, Objective, Purpose, Ranked};
use crate::model::settings::Connection;
use crate::model::units::{format_bytes, format_number, plural};

const DAY_S: f64 = 86_400.0;

pub fn write(advice: &Advice) -> Vec<String> {
    let Some(choice) = advice.ranking.first() else {
        return vec!["No candidate could be confirmed, so there is no advice.".to_owned()];
    };
    let answer = Answer {
        advice,
        choice,
        objective: advice.minimise,
    };
    let sentences = [
        answer.choice(),
        answer.ties(),
        answer.over_plaintext(),
        answer.saving(),
        answer.changes(),
        answer.post_quantum(),
        answer.batching(),
        answer.long_run(),
    ];
    sentences.into_iter().flatten().collect()
}

struct Answer<'a> {
    advice: &'a Advice,
    choice: &'a Ranked,
    objective: Objective,
}

impl Answer<'_> {
    fn choice(&self) -> Option<String> {
        Some(format!(
            "Use {}: under the {} policy it needs the least {}, {} a transaction (modelled for the schedule).",
            self.choice.name,
            self.advice.policy,
            self.objective.noun(),
            self.objective.format(self.choice.value(self.objective)?)
        ))
    }

    fn ties(&self) -> Option<String> {
        let others = self.advice.ranking[1..]
            .iter()
            .filter(|ranked| ranked.tied)
            .count();
        (others > 0).then(|| format!("{} cannot be told apart from the cheapest; of the tied, the simplest to deploy comes first.", plural(others, "other candidate")))
    }

    fn over_plaintext(&self) -> Option<String> {
        let is_held = |ranked: &Ranked| ranked.settings.connection == Connection::KeptAlive;
        let plaintext = self
            .all(Purpose::Plaintext)
            .find(|ranked| is_held(ranked) == is_held(self.choice))?;
        Some(format!(
            "That is {} than plaintext used in the same way.",
            self.compared(self.choice, plaintext)?
        ))
    }

    fn saving(&self) -> Option<String> {
        let (reference, words) = match self.all(Purpose::Today).next() {
            Some(today) => (today, "today's settings"),
            None => (
                self.all(Purpose::CommonDefault).next()?,
                "the common default",
            ),
        };
        Some(format!(
            "It needs {} than {words}, {}.",
            self.compared(self.choice, reference)?,
            reference.name
        ))
    }

    fn changes(&self) -> Option<String> {
        let today = self.all(Purpose::Today).next()?;
        let changes = self.advice.ranking.iter().filter_map(|ranked| {
            match &differences(&today.settings, &ranked.settings)[..] {
                [change] => Some((
                    today.value(self.objective)? - ranked.value(self.objective)?,
                    change.clone(),
                )),
                _ => None,
            }
        });
        let mut changes: Vec<_> = changes.filter(|(saved, _)| *saved > 0.0).collect();
        changes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let listed: Vec<String> = changes
            .iter()
            .map(|(saved, change)| format!("{change} saves {}", self.objective.format(*saved)))
            .collect();
        (!listed.is_empty()).then(|| format!("One change at a time: {}.", listed.join("; ")))
    }

    fn post_quantum(&self) -> Option<String> {
        if is_post_quantum(&self.choice.settings) {
            return Some("Its key exchange is already post-quantum.".to_owned());
        }
        let safe = self.all(Purpose::PostQuantum).next()?;
        let difference = if safe.tied && self.choice.tied {
            "no more that can be measured".to_owned()
        } else {
            self.compared(safe, self.choice)?
        };
        Some(format!(
            "Post-quantum key exchange, as {}, would need {difference}.",
            safe.name
        ))
    }

    fn batching(&self) -> Option<String> {
        let Some(batched) = self.all(Purpose::Batched).next() else {
            return Some("Batching was not tried, since a payload of this size outweighs a transaction's fixed cost.".to_owned());
        };
        let count = batched
            .settings
            .size?
            .checked_div(self.choice.settings.size?)?;
        let difference = self
            .compared(batched, self.choice)
            .filter(|_| self.objective != Objective::Memory)?;
        Some(format!(
            "Sending {count} transactions at once, {count} times less often, would need {difference} for each."
        ))
    }

    fn long_run(&self) -> Option<String> {
        let battery = self.choice.battery_life_s.map(|life_s| {
            format!(
                ", and the battery would last {} days if it powered nothing else (modelled)",
                format_number(life_s / DAY_S)
            )
        });
        Some(format!(
            "A month of it moves {}{}.",
            format_bytes(self.choice.bytes_per_month?),
            battery.unwrap_or_default()
        ))
    }

    fn all(&self, purpose: Purpose) -> impl Iterator<Item = &Ranked> {
        let all = self.advice.ranking.iter().chain(&self.advice.references);
        all.filter(move |ranked| ranked.purposes.contains(&purpose))
    }

    /// "3 ms (10%) more".
    fn compared(&self, this: &Ranked, that: &Ranked) -> Option<String> {
        let (this, that) = (
            this.value(self.objective)?,
            that.value(self.objective).filter(|that| *that > 0.0)?,
        );
        let (gap, word) = (
            (this - that).abs(),
            if this < that { "less" } else { "more" },
        );
        Some(format!(
            "{} ({}%) {word}",
            self.objective.format(gap),
            format_number(100.0 * gap / that)
        ))
    }
}
