//! How long a plan would take, worked out without measuring anything.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::plan::{Case, Plan};
use crate::model::settings::Connection;
use crate::model::summary::Source;
use crate::schedule;

/// Round figures for a desktop machine on loopback, with the pause between samples.
const EXCHANGE_S: f64 = 0.000_3;
const HANDSHAKE_S: f64 = 0.001;
const BYTES_PER_S: f64 = 1e9;
/// A guess at the way to a server that is not the lab.
const URL_ROUND_TRIP_S: f64 = 0.02;
const URL_BYTES_PER_S: f64 = 1e7;

#[derive(Serialize, JsonSchema)]
pub struct Estimate {
    pub dry_run: bool,
    pub cases: Vec<Case>,
    pub warmup: u32,
    pub blocks: u32,
    pub estimated_s: f64,
    pub source: Source,
}

impl Estimate {
    pub fn new(plan: &Plan) -> Self {
        let block_s = plan.cases.iter().map(|case| sample_s(case, plan)).sum();
        let (warmup, blocks, estimated_s) = schedule::predict(plan, block_s);
        Self::of(plan.cases.clone(), warmup, blocks, estimated_s)
    }

    pub fn of(cases: Vec<Case>, warmup: u32, blocks: u32, estimated_s: f64) -> Self {
        Self {
            dry_run: true,
            cases,
            warmup,
            blocks,
            estimated_s,
            source: Source::Modelled,
        }
    }
}

fn sample_s(case: &Case, plan: &Plan) -> f64 {
    let settings = &case.settings;
    let (round_trip_s, bytes_per_s) = match settings.url {
        Some(_) => (URL_ROUND_TRIP_S, URL_BYTES_PER_S),
        None => (0.0, BYTES_PER_S),
    };
    let opening_s = match (settings.connection, &settings.tls) {
        (Connection::KeptAlive, _) => 0.0,
        (_, None) => round_trip_s,
        (_, Some(_)) => 2.0 * round_trip_s + HANDSHAKE_S,
    };
    let transfer_s = settings.size.unwrap_or(0) as f64 / bytes_per_s;
    // The time on a link has the server's delay in it already.
    let delay_s = if settings.link.is_none() {
        plan.server_delay_s
    } else {
        0.0
    };
    let page_s = opening_s + EXCHANGE_S + round_trip_s + delay_s + transfer_s;
    settings.path.len().max(1) as f64 * page_s
}
