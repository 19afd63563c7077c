//! Where in a log the connections lie.
//!
//! The phases are taken as stretches of level power, and slid along the log. The right place is the
//! one where they explain the most of its variance.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_model::units::format_seconds;
use tlscost_model::warning::{Code, Warning};

use super::Edges;
use super::pattern::{Fit, Pattern, Signal};
use crate::curve::Curve;

/// Shares of the variance: under the first nothing matches, and from the second a match is sure.
const NO_MATCH: f64 = 0.3;
const SURE_MATCH: f64 = 0.6;
/// Another place that scores this close to the best makes the match doubtful.
const CLOSE_RIVAL: f64 = 0.98;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Alignment {
    pub method: Method,
    /// When the first connection starts, from the start of the log.
    pub first_connection_s: f64,
    /// The value of `--offset` that gives this alignment.
    pub offset_s: f64,
    /// The share of the log's variance around the pattern that the pattern explains.
    pub explained: Option<f64>,
    /// The score of the next best place, as a share of the best's.
    pub rival: Option<f64>,
    /// False if the match is weak, or if only the two clocks vouch for it.
    pub sure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Offset,
    Timestamps,
    Sync,
    Marker,
    Activity,
}

/// Times count from the first connection. `by_timestamps_s` is its place in the log by the clocks.
pub fn find(
    curve: &Curve,
    marker: Option<&Curve>,
    connections: &[Edges],
    sync: &[(f64, f64)],
    by_timestamps_s: Option<f64>,
    offset_s: Option<f64>,
) -> Result<Alignment> {
    let zero_s = by_timestamps_s.unwrap_or(0.0);
    let given = |method, offset_s: f64| Alignment {
        method,
        first_connection_s: zero_s + offset_s,
        offset_s,
        explained: None,
        rival: None,
        sure: method == Method::Offset,
    };
    if let Some(offset_s) = offset_s {
        return Ok(given(Method::Offset, offset_s));
    }
    let signal = Signal::new(marker.unwrap_or(curve));
    let activity = || Pattern::of_connections(connections, curve.step_s());
    let matched = |method, pattern: Pattern| {
        let Fit {
            shift_s,
            explained,
            rival,
        } = pattern.find(&signal, by_timestamps_s)?;
        (explained >= NO_MATCH).then(|| Alignment {
            explained: Some(explained),
            rival: Some(rival),
            sure: explained >= SURE_MATCH && rival < CLOSE_RIVAL,
            ..given(method, shift_s - zero_s)
        })
    };
    let by_sync = (marker.is_none() && !sync.is_empty())
        .then(|| matched(Method::Sync, Pattern::of_sync(sync)))
        .flatten();
    let found = match by_sync {
        Some(sure) if sure.sure => Some(sure),
        // Firmware may also hold its pin high for the whole connection.
        _ if marker.is_some() => [Pattern::of_handshakes(connections), Some(activity())]
            .into_iter()
            .filter_map(|pattern| matched(Method::Marker, pattern?))
            .reduce(|a, b| if b.explained > a.explained { b } else { a }),
        doubtful => matched(Method::Activity, activity())
            .filter(|found| found.sure || doubtful.is_none())
            .or(doubtful),
    };
    match (found, by_timestamps_s) {
        (Some(found), None) => Ok(found),
        // One connection looks like any bump, which is too little to overrule a date.
        (Some(found), _)
            if found.sure
                && (found.method != Method::Activity
                    || connections.len() >= 3
                    || found.offset_s.abs() < curve.end_s()) =>
        {
            Ok(found)
        }
        (_, Some(_)) => Ok(given(Method::Timestamps, 0.0)),
        (None, None) => bail!(
            "the power log has no dates, and nothing in it matches the connections: give the time \
             in the log at which the first one starts, with --offset, or record a run with --sync"
        ),
    }
}

impl Alignment {
    pub fn describe(&self) -> String {
        let by = match self.method {
            Method::Offset => "the given offset",
            Method::Timestamps => "its timestamps alone",
            Method::Sync => "the sync pattern",
            Method::Marker => "its marker",
            Method::Activity => "the connections' bursts",
        };
        let place = format_seconds(self.first_connection_s);
        let text = format!(
            "The power log is aligned by {by}: the first connection starts {place} into it"
        );
        let (Some(explained), Some(rival)) = (self.explained, self.rival) else {
            return text + ".";
        };
        format!(
            "{text} (--offset {:.6}s). The match is {}: it explains {:.0}% of the variance, and the \
             next best place scores {:.0}% as well.",
            self.offset_s,
            if self.sure { "sure" } else { "doubtful" },
            explained * 100.0,
            rival * 100.0
        )
    }

    pub fn warning(&self) -> Option<Warning> {
        let message = match self.method {
            _ if self.sure => return None,
            Method::Timestamps => {
                "The power log's shape does not confirm its timestamps, so the phases are only as good as the two clocks agree: correct them with --offset, or run with --sync."
            }
            _ => {
                "The power log's alignment is doubtful: check the chart in --html, give --offset, or run with --sync."
            }
        };
        Some(Warning::new(Code::Alignment, message))
    }
}
