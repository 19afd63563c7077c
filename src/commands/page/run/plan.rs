//! The plan for pages in a browser.

use tlscost_model::plan::{Case, Plan, Sampling};
use tlscost_model::settings::dimension::{MAX_CASES, too_many_cases};
use tlscost_model::warning::Warning;
use tlscost_model::{UsageError, metric};

use super::shape::Shape;
use crate::plan::{self, Choices};

/// Where the lab makes up the page. Each list has at least one value.
pub struct Layouts {
    /// Empty for one object an origin.
    pub objects: Vec<u32>,
    pub origins: Vec<u32>,
}

/// Of the usual metrics, those that a browser tells, or that a meter or a model adds.
const SEEN: [&str; 6] = [
    metric::TOTAL,
    metric::SENT,
    metric::RECEIVED,
    metric::ENERGY,
    metric::MODELLED_ENERGY,
    metric::MODELLED_TAIL,
];

pub fn plan(
    mut choices: Choices,
    layouts: &Layouts,
    recorded: Option<&Shape>,
    sampling: Sampling,
) -> Result<(Plan, Vec<Warning>), UsageError> {
    let pairs: Vec<Option<(u32, u32)>> = match recorded {
        _ if !choices.targets.is_empty() => vec![None],
        Some(shape) => vec![Some((shape.objects(), shape.origins()))],
        None => layouts.pairs()?.into_iter().map(Some).collect(),
    };
    let (mut cases, mut notes) = (Vec::new(), Vec::new());
    for pair in &pairs {
        let (objects, origins) = pair.unzip();
        (
            choices.common.workload.objects,
            choices.common.workload.origins,
        ) = (objects, origins);
        let (more, more_notes) = plan::expand(&choices)?;
        let first = cases.len();
        let words = pair
            .filter(|_| pairs.len() > 1)
            .map(|(objects, origins)| format!(" {objects} objects on {origins} origins"));
        cases.extend(more.into_iter().map(|case| Case {
            id: first + case.id,
            baseline: case.baseline.map(|id| first + id),
            // The browser, not the case, decides which handshakes resume.
            name: match choices.listed.is_empty() {
                true => case.name.replace(" full", ""),
                false => case.name,
            } + words.as_deref().unwrap_or_default(),
            ..case
        }));
        notes.extend(more_notes);
        if cases.len() > MAX_CASES {
            return Err(too_many_cases());
        }
    }
    let mut plan = Plan {
        command: "page".to_owned(),
        cases,
        sampling,
        ..Plan::default()
    };
    let unseen = metric::listed(metric::Listing::Always).filter(|name| !SEEN.contains(name));
    plan.cannot_give(unseen, "it is not measured for a whole page");
    Ok((plan, notes))
}

impl Layouts {
    fn pairs(&self) -> Result<Vec<(u32, u32)>, UsageError> {
        let mut pairs = Vec::new();
        for &origins in &self.origins {
            for &objects in if self.objects.is_empty() {
                std::slice::from_ref(&origins)
            } else {
                &self.objects
            } {
                if objects < origins {
                    return Err(UsageError(format!(
                        "{objects} objects cannot come from {origins} origins"
                    )));
                }
                pairs.push((objects, origins));
            }
        }
        Ok(pairs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn energy_is_left_to_the_meter() {
        let layouts = Layouts {
            objects: Vec::new(),
            origins: vec![1],
        };
        let (plan, _) = plan(Choices::default(), &layouts, None, Sampling::default()).unwrap();
        assert!(plan.unavailable.contains_key(metric::HANDSHAKE));
        assert!(!plan.unavailable.contains_key(metric::ENERGY));
    }
}
