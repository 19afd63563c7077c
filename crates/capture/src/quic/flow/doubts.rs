//! The ranges of the figures that packets which stayed closed would settle.

use tlscost_model::metric;
use tlscost_model::trace::Side;

use super::Flow;
use crate::moment::{Nanos, seconds_between};
use crate::results::connection::Doubt;
use crate::stream::readings::{SAME_S, SAME_SHARE};

const EARLY_DATA: &str = "the server's answer to early data is encrypted";
const FINISHED: &str = "more than one packet may hold the client's Finished";
const ROUND_TRIP: &str =
    "the only acknowledgements in clear may have waited for work on the hellos";
const AMPLIFICATION: &str =
    "a pause in the server's flight may be a wait for the amplification limit";
const TICKETS: &str = "encrypted QUIC packets may hold tickets and padding";
const DATA: &str = "QUIC encrypts its acknowledgements and its close as it does data";

impl Flow {
    /// Gives them with the phases that they concern. `is_hidden` if the application's packets were not all read.
    pub(super) fn doubts(&self, is_hidden: bool) -> (Vec<Doubt>, Vec<String>) {
        let (seen, tally) = (&self.seen, &self.tally);
        let (mut doubts, mut phases) = (Vec::new(), Vec::new());
        let Some(end) = seen.timeline.handshake_end else {
            return (doubts, phases);
        };
        let mut doubt = |figure: &str, low: f64, high: f64, cause: &str| {
            doubts.push(Doubt {
                figure: figure.to_owned(),
                low,
                high,
                reason: format!("{cause}; a key log would settle it"),
            })
        };
        let seconds = |at: Nanos| seconds_between(tally.start, at);
        let whole_s = seconds(tally.end);
        let span = seen.hidden_finished.candidates.unwrap_or(end.into());
        if span.first.number() != span.last.number() {
            phases.push("handshake".to_owned());
        }
        let early = (seen.first_zero_rtt_at)
            .filter(|_| is_hidden && self.has_accepted_early_data() != Some(false));
        let low_s = seconds(early.unwrap_or(end.at).min(span.first.at).min(end.at));
        let high_s = seconds(span.last.at.max(end.at));
        if high_s - low_s > SAME_S.min(SAME_SHARE * high_s) {
            let cause = if early.is_some() {
                EARLY_DATA
            } else {
                FINISHED
            };
            doubt(metric::HANDSHAKE, low_s, high_s, cause);
        }
        if let Some(round_trip) = seen.round_trip.whole().filter(|_| !seen.has_decrypted) {
            doubt(metric::RTT, 0.0, seconds_between(0, round_trip), ROUND_TRIP);
        }
        if self.has_waited_for_amplification().is_none() {
            doubt(
                metric::incident::AMPLIFICATION_WAITS,
                0.0,
                1.0,
                AMPLIFICATION,
            );
        }
        let (sure, unsure) = (seen.handshake_bytes, seen.unsure_handshake_bytes);
        for (figure, side) in [
            (metric::HANDSHAKE_SENT, Side::Client),
            (metric::HANDSHAKE_RECEIVED, Side::Server),
        ] {
            let (low, more) = match side {
                Side::Client => (sure.client, unsure.client),
                Side::Server => (sure.server, unsure.server),
            };
            if more > 0 {
                doubt(figure, low as f64, (low + more) as f64, TICKETS);
            }
        }
        if is_hidden {
            for figure in [metric::SEND, metric::WAIT, metric::RECEIVE, metric::CLOSE] {
                doubt(figure, 0.0, whole_s - low_s, DATA);
            }
            doubt(metric::TOTAL, low_s, whole_s, DATA);
            let least = self.opening_round_trips();
            let most = tally.turns.max(least) + 1;
            doubt(metric::ROUND_TRIPS, least.into(), most.into(), DATA);
            phases.extend(["data", "close"].map(str::to_owned));
        }
        (doubts, phases)
    }
}
