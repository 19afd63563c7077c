//! What an emulated link adds to a sample.

use std::time::{Duration, Instant};

use anyhow::Result;
use tlscost_model::metric;
use tlscost_model::metric::link::{LATENESS, WINDOW_WAITS};
use tlscost_model::sample::{Fault, Sample};
use tlscost_model::settings::link::LinkSettings;

use super::fault;
use super::transfer::{Transfer, Visit};
use crate::link::tally::{self, Timeline};
use crate::link::{Links, Packet};

/// What the link saw of one sample.
#[derive(Default)]
pub struct LinkReport {
    packets: Option<Vec<Packet>>,
    link: LinkSettings,
    lateness: Option<Duration>,
    /// A relay accepts a connection before it knows that the real server will.
    pub relay_fault: Option<Fault>,
}

impl LinkReport {
    /// Waits for the link to fall quiet.
    pub fn finish(links: &Links, link: &LinkSettings, awaits_close: bool) -> Result<Self> {
        Ok(Self {
            packets: links.finish(link, awaits_close)?,
            link: link.clone(),
            lateness: links.lateness(),
            relay_fault: links
                .take_relay_failure()
                .map(|error| fault::of_io(metric::CONNECT, &error)),
        })
    }

    pub fn add_to(&self, sample: &mut Sample, visits: &[Visit], start: Instant) {
        if let Some(lateness) = self.lateness {
            sample.metrics.set(LATENESS, lateness.as_secs_f64());
        }
        let Some(packets) = &self.packets else { return };
        // Several users are in different phases at once.
        let timelines = match visits {
            [visit] => visit.iter().flatten().map(timeline).collect(),
            _ => Vec::new(),
        };
        for (name, sum) in tally::metrics(packets, &timelines, &self.link).into_pairs() {
            sample.metrics.set(name, sum / visits.len() as f64);
        }
        if let Some(waits) = sample.metrics.get(WINDOW_WAITS) {
            sample.metrics.add(metric::ROUND_TRIPS, waits);
        }
        sample.activity = tally::activity(packets, start);
    }
}

fn timeline(transfer: &Transfer) -> Timeline {
    let after = |seconds| transfer.started + Duration::from_secs_f64(seconds);
    let handshake = transfer
        .trace
        .marks
        .iter()
        .find(|mark| mark.phase == metric::HANDSHAKE);
    Timeline {
        start: transfer.started,
        handshake_end: handshake.map(|mark| after(mark.at_s)),
        reply_end: after(transfer.trace.total_s()),
    }
}
