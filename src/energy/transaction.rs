//! One sample through the models, and its timeline for a power log.

use super::Models;
use super::join::{PHASES, Spent, Timeline};
use super::radio::Radio;
use crate::model::metric::{self, Metrics};
use crate::model::sample::{Burst, Sample, Stage};

pub const PROMOTION: &str = "modelled_promotion_j";
pub const TRANSMISSION: &str = "modelled_transmission_j";
pub const CPU: &str = "modelled_cpu_j";
/// The part of [`CPU`] spent in the handshake.
pub const HANDSHAKE_CPU: &str = "modelled_handshake_cpu_j";
pub const SCALED_TOTAL: &str = "modelled_total_s";
pub const SCALED_HANDSHAKE: &str = "modelled_handshake_s";
pub const SCALED_CPU: &str = "modelled_client_cpu_s";

/// Adds the `modelled_*` metrics. The measured ones stay as they are.
pub fn model(sample: &mut Sample, radio: Option<&Radio>, models: &Models) {
    let scale = models.cpu_scale.unwrap_or(1.0);
    let metrics = &sample.metrics;
    let (cpu_s, handshake_cpu_s) = (
        metrics.get(metric::CLIENT_CPU),
        metrics.get(metric::HANDSHAKE_CPU),
    );
    let slower_s = |cpu_s: Option<f64>| Some(cpu_s? * (scale - 1.0));
    // Another program also works between and after its connections, as in its exit.
    let outside_s = || {
        let [whole, startup, total] =
            [metric::PROCESS_TIME, metric::STARTUP, metric::TOTAL].map(|name| metrics.get(name));
        Some((whole? - startup? - total?).max(0.0))
    };
    let holding_up_s = cpu_s.map(|cpu_s| (cpu_s - outside_s().unwrap_or(0.0)).max(0.0));
    let mut added: Vec<(&'static str, Option<f64>)> = Vec::new();
    if models.cpu_scale.is_some() {
        let stretched = |name, cpu_s| Some((metrics.get(name)? + slower_s(cpu_s)?).max(0.0));
        added.extend([
            (SCALED_TOTAL, stretched(metric::TOTAL, holding_up_s)),
            (
                SCALED_HANDSHAKE,
                stretched(metric::HANDSHAKE, handshake_cpu_s),
            ),
            (SCALED_CPU, cpu_s.map(|cpu_s| cpu_s * scale)),
        ]);
    }
    let mut parts_j = Vec::new();
    if let Some(radio) = radio {
        let energy = radio.energy(
            &bursts(sample, slower_s(holding_up_s).unwrap_or(0.0)),
            models.interval_s,
        );
        added.extend([
            (PROMOTION, Some(energy.promotion_j)),
            (TRANSMISSION, Some(energy.active_j)),
            (metric::MODELLED_TAIL, energy.tail_j),
        ]);
        parts_j.push(Some(energy.total_j));
    }
    if let Some(board) = &models.board {
        let energy_j = |cpu_s: Option<f64>| Some(board.cpu_j(cpu_s? * scale));
        added.extend([
            (CPU, energy_j(cpu_s)),
            (HANDSHAKE_CPU, energy_j(handshake_cpu_s)),
        ]);
        parts_j.push(energy_j(cpu_s));
    }
    if !parts_j.is_empty() {
        added.push((metric::MODELLED_ENERGY, parts_j.into_iter().sum()));
    }
    sample.metrics.set_known(added);
}

/// The packets where they were seen, or else one burst as long as the connection. A slower client
/// keeps the radio active for `longer_s` more.
fn bursts(sample: &Sample, longer_s: f64) -> Vec<Burst> {
    let value = |name| sample.metrics.get(name).unwrap_or(0.0);
    let bytes = |wire, payload| sample.metrics.get(wire).unwrap_or(value(payload)) as u64;
    let mut bursts = sample.activity.clone();
    if bursts.is_empty() {
        bursts.push(Burst {
            start_s: 0.0,
            end_s: value(metric::TOTAL) + value(metric::CLOSE),
            sent_bytes: bytes(metric::WIRE_SENT, metric::SENT),
            received_bytes: bytes(metric::WIRE_RECEIVED, metric::RECEIVED),
        });
    }
    if let Some(last) = bursts.last_mut() {
        last.end_s = (last.end_s + longer_s).max(last.start_s);
    }
    bursts
}

/// None for a sample whose length is unknown.
pub fn timeline(sample: &Sample) -> Option<Timeline> {
    let value = |name| sample.metrics.get(name).unwrap_or(0.0);
    let [dns_s, connect_s, handshake_s] =
        [metric::DNS, metric::CONNECT, metric::HANDSHAKE].map(value);
    let data_s = sample.metrics.get(metric::TOTAL)? - dns_s - connect_s - handshake_s;
    Some(Timeline {
        case: (sample.stage == Stage::Counted && sample.fault.is_none()).then_some(sample.case),
        started_unix_s: sample.started_unix_s,
        phases_s: [
            dns_s,
            connect_s,
            handshake_s,
            if data_s > 1e-9 { data_s } else { 0.0 },
            value(metric::CLOSE),
        ],
    })
}

/// Sets `energy_j`, and each phase's energy and power, as `phase_handshake_j` and the like.
pub fn record(metrics: &mut Metrics, spent: Option<&Spent>) {
    // A figure from the device's own meter must not stand among those from the log.
    metrics.remove(metric::ENERGY);
    let Some(spent) = spent else { return };
    metrics.set(metric::ENERGY, spent.energy_j);
    for ((name, _), phase) in PHASES.iter().zip(spent.phases) {
        if let Some((duration_s, energy_j)) = phase {
            metrics.set(format!("phase_{name}_j"), energy_j);
            metrics.set(format!("phase_{name}_w"), energy_j / duration_s);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_work_after_its_connection_does_not_lengthen_it() {
        let mut sample = Sample {
            metrics: Metrics::from_iter([
                (metric::STARTUP, 1.0),
                (metric::TOTAL, 0.5),
                (metric::PROCESS_TIME, 3.5),
                (metric::CLIENT_CPU, 2.25),
            ]),
            ..Sample::default()
        };
        let models = Models {
            cpu_scale: Some(5.0),
            ..Models::default()
        };
        model(&mut sample, None, &models);
        let scaled = [SCALED_TOTAL, SCALED_CPU].map(|name| sample.metrics.get(name));
        assert_eq!(scaled, [Some(1.5), Some(11.25)]);
    }
}
