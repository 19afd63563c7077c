//! How long samples take on an emulated link, roughly. It only sizes a run, and is never a result.

use tlscost_model::plan::Plan;
use tlscost_model::settings::link::LinkMode;
use tlscost_model::settings::{Connection, Direction, Settings, Version};

/// A usual handshake without its certificates, and a usual chain or reply.
const HANDSHAKE_BYTES: f64 = 1500.0;
const USUAL_BYTES: f64 = 1500.0;
/// The packets of a short exchange, and the wait that losing one of them costs on average.
const EXCHANGE_PACKETS: f64 = 10.0;
const LOSS_WAIT_S: f64 = 0.5;

/// A rough time for one block, from the settings alone. None without a link.
pub fn block_s(plan: &Plan) -> Option<f64> {
    let samples = plan.cases.iter().map(|case| {
        Some((sample_s(&case.settings)? + plan.server_delay_s).min(plan.sampling.timeout_s))
    });
    samples
        .sum::<Option<f64>>()
        .filter(|block_s| *block_s > 0.0)
}

/// Under load, this is for one request from each connection. None without a link.
pub fn sample_s(settings: &Settings) -> Option<f64> {
    let link = settings.link.as_ref()?;
    let tls = settings
        .tls()
        .filter(|_| settings.workload.connection != Connection::KeptAlive);
    let is_full = settings.workload.connection == Connection::Full;
    // With the teardown, which the next sample waits for.
    let trips = match (settings.workload.connection, tls) {
        (Connection::KeptAlive, _) => 1.5,
        (Connection::EarlyData, _) | (_, None) => 3.5,
        (_, Some(tls))
            if is_full && tls.version.is_some_and(|version| version < Version::Tls13) =>
        {
            5.5
        }
        _ => 4.5,
    };
    let payload = settings
        .workload
        .size
        .map_or(USUAL_BYTES, |size| size as f64);
    let chain = |size: Option<u64>| size.map_or(USUAL_BYTES, |size| size as f64);
    let handshake = tls.map_or(0.0, |tls| {
        HANDSHAKE_BYTES + if is_full { chain(tls.chain_size) } else { 0.0 }
    });
    let doublings = match link.link_mode {
        LinkMode::Packet => {
            let windows = (payload + handshake) / f64::from(link.initial_window_bytes());
            (windows + 1.0).log2().floor()
        }
        LinkMode::Stream => 0.0,
    };
    let sharers = f64::from(settings.workload.connections.unwrap_or(1));
    let transfer_s = link.transfer_s(
        sharers * payload,
        settings.workload.direction == Direction::Up,
    ) + link.transfer_s(sharers * handshake, false);
    let loss_s = EXCHANGE_PACKETS * LOSS_WAIT_S * (1.0 / link.delivery() - 1.0);
    let request_s =
        trips * link.round_trip_s() + transfer_s.max(doublings * link.round_trip_s()) + loss_s;
    Some(request_s * settings.workload.path.len().max(1) as f64)
}
