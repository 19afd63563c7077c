//! How long a plan would take, worked out without measuring anything.

use schemars::JsonSchema;
use serde::Serialize;
use tlscost_engine::load;
use tlscost_engine::load::record::Shape;
use tlscost_engine::schedule::{self, link_time};
use tlscost_model::plan::{Case, Plan};
use tlscost_model::settings::Connection;
use tlscost_model::summary::Source;

/// Round figures for a desktop machine on loopback, with the pause between samples.
const EXCHANGE_S: f64 = 0.000_3;
const HANDSHAKE_S: f64 = 0.001;
const BYTES_PER_S: f64 = 1e9;
/// To start and end a browser, and a small program.
const BROWSER_S: f64 = 0.7;
const PROGRAM_S: f64 = 0.02;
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
        let start_s = match plan.command.as_str() {
            "page" => BROWSER_S,
            "exec" => PROGRAM_S,
            _ => 0.0,
        };
        let samples = plan.cases.iter().map(|case| start_s + sample_s(case, plan));
        let (warmup, blocks, estimated_s) = schedule::predict(plan, samples.sum());
        Self::of(plan, warmup, blocks, estimated_s)
    }

    /// A window lasts until its last request ends.
    pub fn of_load(plan: &Plan, shape: &Shape) -> Self {
        let request_s = |case: &Case| {
            let on_link_s = link_time::sample_s(&case.settings).map(|s| s + plan.server_delay_s);
            (sample_s(case, plan) + on_link_s.unwrap_or(0.0)).min(plan.sampling.timeout_s)
        };
        if let [lone] = &plan.cases[..] {
            let windows_s = f64::from(shape.warmup + shape.blocks) * shape.window_s;
            return Self::of(
                plan,
                shape.warmup,
                shape.blocks,
                windows_s.max(request_s(lone)),
            );
        }
        let (slot_s, limit_s) = match shape.shard {
            Some(_) => (load::slot_s(shape.window_s), None),
            None => (shape.window_s, load::time_limit_s(&plan.sampling)),
        };
        let block_s: f64 = plan
            .cases
            .iter()
            .map(|case| slot_s.max(request_s(case)))
            .sum();
        let begun = limit_s.map_or(u32::MAX, |limit_s| (limit_s / block_s) as u32);
        let blocks = begun
            .saturating_sub(shape.warmup)
            .clamp(1, shape.blocks.max(1));
        Self::of(
            plan,
            shape.warmup,
            blocks,
            f64::from(shape.warmup + blocks) * block_s,
        )
    }

    fn of(plan: &Plan, warmup: u32, blocks: u32, estimated_s: f64) -> Self {
        Self {
            dry_run: true,
            cases: plan.cases.clone(),
            warmup,
            blocks,
            estimated_s,
            source: Source::Modelled,
        }
    }
}

fn sample_s(case: &Case, plan: &Plan) -> f64 {
    let settings = &case.settings;
    let (round_trip_s, bytes_per_s) = match settings.workload.url {
        Some(_) => (URL_ROUND_TRIP_S, URL_BYTES_PER_S),
        None => (0.0, BYTES_PER_S),
    };
    let opening_s = match (settings.workload.connection, settings.tls()) {
        (Connection::KeptAlive, _) => 0.0,
        (_, None) => round_trip_s,
        (_, Some(_)) => 2.0 * round_trip_s + HANDSHAKE_S,
    };
    let sharers = f64::from(settings.workload.connections.unwrap_or(1));
    let transfer_s = sharers * settings.workload.size.unwrap_or(0) as f64 / bytes_per_s;
    // The time on a link has the server's delay in it already.
    let delay_s = if settings.link.is_none() {
        plan.server_delay_s
    } else {
        0.0
    };
    let page_s = opening_s + EXCHANGE_S + round_trip_s + delay_s + transfer_s;
    settings.workload.path.len().max(1) as f64 * page_s
}
