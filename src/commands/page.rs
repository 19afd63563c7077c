//! `tlscost page`: the plan for pages in a browser.

use crate::browser::Shape;
use crate::model::plan::{Case, Plan, Sampling};
use crate::model::settings::Settings;
use crate::model::summary::Warning;
use crate::model::{UsageError, metric};
use crate::plan::{self, Choices, MAX_CASES};

/// Where the lab makes up the page. Each list has at least one value.
pub struct Layouts {
    /// Empty for one object an origin.
    pub objects: Vec<u32>,
    pub origins: Vec<u32>,
}

/// What a browser does not tell.
const UNSEEN: [&str; 19] = [
    metric::DNS,
    metric::CONNECT,
    metric::HANDSHAKE,
    metric::SEND,
    metric::WAIT,
    metric::RECEIVE,
    metric::CLOSE,
    metric::HANDSHAKE_SENT,
    metric::HANDSHAKE_RECEIVED,
    metric::WIRE_SENT,
    metric::WIRE_RECEIVED,
    metric::PACKETS,
    metric::ROUND_TRIPS,
    metric::CLIENT_CPU,
    metric::SERVER_CPU,
    metric::HEAP_PEAK,
    metric::THROUGHPUT,
    metric::REQUEST_RATE,
    metric::ENERGY,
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
        choices.common = Settings {
            objects,
            origins,
            ..choices.common
        };
        let (more, more_notes) = plan::expand(&choices)?;
        let first = cases.len();
        let words = pair
            .filter(|_| pairs.len() > 1)
            .map(|(objects, origins)| format!(" {objects} objects on {origins} origins"));
        cases.extend(more.into_iter().map(|case| Case {
            id: first + case.id,
            baseline: case.baseline.map(|id| first + id),
            // The browser, not the case, decides which handshakes resume.
            name: case.name.replace(" full", "") + words.as_deref().unwrap_or_default(),
            ..case
        }));
        notes.extend(more_notes);
        if cases.len() > MAX_CASES {
            return Err(UsageError(format!(
                "the lists multiply to more than the limit of {MAX_CASES} cases"
            )));
        }
    }
    let unavailable = UNSEEN.iter().map(|name| {
        (
            name.to_string(),
            "it is not measured for a whole page".to_owned(),
        )
    });
    Ok((
        Plan {
            command: "page".to_owned(),
            cases,
            sampling,
            unavailable: unavailable.collect(),
            ..Plan::default()
        },
        notes,
    ))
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
