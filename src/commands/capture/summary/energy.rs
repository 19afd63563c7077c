//! A capture's joules: from a radio model over its packets, or from a power log taken beside it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::Result;
use tlscost_capture::Finished;
use tlscost_capture::connection::Phase;
use tlscost_energy::Models;
use tlscost_energy::battery::{IdleDraw, overlap_warning};
use tlscost_energy::board::Board;
use tlscost_energy::join::{self, Joined, PowerLog, Timeline};
use tlscost_energy::units::format_joules;
use tlscost_model::entry::Header;
use tlscost_model::sample::Burst;
use tlscost_model::stats;
use tlscost_model::units::{format_seconds, plural};
use tlscost_model::warning::{Code, Warning};

use super::super::run::{Recording, SavedEnergy};
use super::Capture;
use crate::measurement::energy::Request;

/// 16 MB. Past this, bursts that are close together are merged.
const MAX_BURSTS: usize = 500_000;

/// The request, with the header's models for those that it leaves open.
pub fn settle(request: &Request, header: &Header, warnings: &mut Vec<Warning>) -> Result<Request> {
    let saved: SavedEnergy = header.read_energy()?;
    let given = request.models.clone().over(saved.models);
    let models = Models {
        radio: given.radio.map(|radio| radio.with_tail(given.tail)),
        board: given.board.map(Board::at_rest),
        battery: given.battery,
        interval_s: given.interval_s,
        ..Models::default()
    };
    warnings.extend(models.radio.as_ref().and_then(|radio| radio.warning()));
    if saved.expects_log && request.power.is_none() {
        let message = "The capture was read with a power log, which the result file does not hold: give it again with --power.";
        warnings.push(Warning::new(Code::NoPowerLog, message));
    }
    let needs_radio = given.tail.is_some()
        || (models.interval_s.is_some() && models.battery.is_none())
        || (models.battery.is_some() && request.power.is_none());
    if needs_radio && models.radio.is_none() {
        let message =
            "--radio-tail and --interval need --radio, and --battery needs that or --power.";
        warnings.push(Warning::new(Code::EnergyFlagUnused, message));
    }
    Ok(Request {
        models,
        ..request.clone()
    })
}

/// All connections and the client's other packets share the one radio, so a tail that covers several is paid once.
pub fn model(recording: &mut Recording, models: &Models) -> Result<()> {
    recording.overview.energy = None;
    recording.overview.modelled_other_packets = None;
    let Some(radio) = &models.radio else {
        return Ok(());
    };
    let (mut bursts, mut clients) = (Vec::new(), BTreeSet::new());
    let (mut origin_unix_s, mut pause_s) = (None, 0.001);
    let mut add = |client: IpAddr, started_unix_s: f64, activity: &[Burst]| {
        let shift_s = started_unix_s - *origin_unix_s.get_or_insert(started_unix_s);
        let shifted = |burst: &Burst| Burst {
            start_s: burst.start_s + shift_s,
            end_s: burst.end_s + shift_s,
            ..*burst
        };
        bursts.extend(activity.iter().map(shifted));
        if clients.len() < 3 {
            clients.insert(client);
        }
        if bursts.len() > MAX_BURSTS {
            thin(&mut bursts, &mut pause_s);
        }
    };
    for finished in recording.connections.iter() {
        let Finished {
            connection,
            activity,
            ..
        } = finished?;
        add(connection.client.ip(), connection.started_unix_s, &activity);
    }
    for other in &recording.others {
        add(other.client, other.started_unix_s, &other.activity);
    }
    recording.overview.modelled_other_packets = Some(
        recording
            .others
            .iter()
            .fold(0u64, |sum, other| sum.saturating_add(other.packets)),
    );
    // One device may have an address of each family.
    if clients.iter().filter(|ip| ip.is_ipv4()).count() > 1
        || clients.iter().filter(|ip| ip.is_ipv6()).count() > 1
    {
        let message = "The radio model takes all connections for one device's, but they come from several addresses. Choose one with --host.";
        recording.warn(Code::SeveralClients, message);
    }
    recording.overview.energy = origin_unix_s.map(|_| radio.energy(&bursts, models.interval_s));
    (recording.warnings).extend(recording.overview.energy.and_then(|it| it.warning()));
    Ok(())
}

/// Cuts the log at the phases of each connection.
pub fn measure(recording: &Recording, log: &PowerLog) -> Result<Joined> {
    let (mut timelines, mut distances_s) = (Vec::new(), Vec::new());
    for finished in recording.connections.iter() {
        let Finished {
            connection,
            capture_point,
            ..
        } = finished?;
        // The meter is on the client, so the phases must be those that the client saw.
        let (started_unix_s, phases) = match &capture_point.at_client {
            Some(seen) => {
                distances_s.push(seen.distance_s);
                (seen.started_unix_s, &seen.phases)
            }
            None => (connection.started_unix_s, &connection.phases),
        };
        let seconds = |phase: Option<Phase>| phase.map_or(0.0, |phase| phase.duration_s);
        // The log is cut in the order of the phases, so plaintext before the handshake joins `connect`.
        let has_preamble = connection.tls.as_ref().is_some_and(|tls| tls.starttls);
        let distance_s = capture_point
            .at_client
            .as_ref()
            .map_or(0.0, |seen| seen.distance_s);
        let preamble_s = match connection.gaps.first().filter(|_| has_preamble) {
            Some(gap) => (gap.at_s + distance_s - seconds(phases.connect))
                .min(seconds(phases.data))
                .max(0.0),
            None => 0.0,
        };
        let data_s = seconds(phases.data) + seconds(phases.unsplit) - preamble_s;
        timelines.push(Timeline {
            case: connection.case.filter(|_| connection.complete),
            started_unix_s,
            phases_s: [
                0.0,
                seconds(phases.connect) + preamble_s,
                seconds(phases.handshake),
                data_s,
                seconds(phases.close),
            ],
        });
    }
    let mut joined = join::join(log, &timelines, &[])?;
    if !distances_s.is_empty() {
        let message = format!(
            "The capture was taken far from the client: {} there and back, in {}. Their phases were \
             moved to the client's clock by half of that, so they are not sure where the delay \
             varied. For exact phases, capture at the client.",
            format_seconds(stats::median(&distances_s)),
            plural(distances_s.len(), "connection")
        );
        joined
            .warnings
            .push(Warning::new(Code::FarFromClient, message));
    }
    Ok(joined)
}

/// Gives the battery its life, and says what the energy comes to.
pub fn conclude(
    capture: &mut Capture,
    models: &Models,
    warnings: &mut Vec<Warning>,
) -> Vec<String> {
    let mut longest_s = 0.0;
    let mut battery =
        |whose: &str, [energy_j, above_idle_j, length_s]: [f64; 3], idle: IdleDraw| {
            longest_s = length_s.max(longest_s);
            // A capture that outlasts the interval is followed at once.
            let every_s = models.interval_s.map(|interval_s| interval_s.max(length_s));
            let battery = models.battery?;
            let text = format!(
                "The {whose} energy is {} {}",
                battery.describe_share(energy_j, above_idle_j, &idle, every_s)?,
                battery.describe_idle(&idle, every_s.is_some())
            );
            let life_s =
                every_s.and_then(|every_s| battery.life_s(idle.power_w, above_idle_j, every_s));
            Some((text, life_s))
        };
    let mut findings = Vec::new();
    if let (Some(energy), Some(radio)) = (capture.overview.energy, &models.radio) {
        let tail = energy
            .tail_j
            .map(|tail_j| format!(", {} of it in tails", format_joules(tail_j)));
        let ratio = capture.ratios.and_then(|ratios| ratios.modelled_energy_j);
        let packets = plural(
            capture.overview.modelled_other_packets.unwrap_or(0),
            "packet",
        );
        let traffic = match (
            capture.overview.totals.connections,
            capture.overview.modelled_other_packets,
        ) {
            (_, None | Some(0)) => "these connections".to_owned(),
            (0, _) => format!("the client's {packets} outside TCP and QUIC"),
            _ => format!("these connections and the client's {packets} outside them"),
        };
        findings.push(format!(
            "Modelled: {traffic} cost the radio {}{}{}.",
            format_joules(energy.total_j),
            tail.unwrap_or_default(),
            ratio
                .map(|ratio| format!("; that is {ratio:.2} times the baseline's"))
                .unwrap_or_default(),
        ));
        let idle = IdleDraw::modelled(Some(radio), models.board.as_ref());
        let figures = [energy.total_j, energy.above_idle_j, energy.traffic_s];
        if let Some((text, life_s)) = battery("modelled", figures, idle) {
            findings.push(text);
            capture.overview.battery.modelled_battery_life_s = life_s;
        }
        findings.push(radio.describe());
    }
    if let Some(joined) = &capture.power {
        findings.push(joined.log.describe());
        findings.extend(joined.findings());
        let idle = IdleDraw::measured(Some(joined.idle_w));
        let figures = [joined.batch_j, joined.batch_j, joined.batch_s];
        if let Some((text, life_s)) = battery("measured", figures, idle) {
            findings.push(text);
            capture.overview.battery.battery_life_s = life_s;
        }
    }
    warnings.extend(overlap_warning(longest_s, models.interval_s));
    findings
}

fn thin(bursts: &mut Vec<Burst>, pause_s: &mut f64) {
    bursts.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    while bursts.len() > MAX_BURSTS / 2 {
        bursts.dedup_by(|next, kept| {
            let is_close = next.start_s - kept.end_s <= *pause_s;
            if is_close {
                kept.end_s = kept.end_s.max(next.end_s);
                kept.sent_bytes += next.sent_bytes;
                kept.received_bytes += next.received_bytes;
            }
            is_close
        });
        *pause_s *= if bursts.len() > MAX_BURSTS / 2 {
            2.0
        } else {
            1.0
        };
    }
}
