//! The JSON summary of a capture. Doc comments here become its schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_capture::connection::Connection;
use tlscost_capture::overview::{Server, Totals};
use tlscost_capture::spool::Spool;
use tlscost_capture::traffic::Traffic;
use tlscost_energy::join::Joined;
use tlscost_energy::radio::RadioEnergy;
use tlscost_model::analysis::margins::Margins;
use tlscost_model::summary::{BatteryLife, CaseSummary};

#[derive(Serialize, JsonSchema)]
pub struct Capture {
    /// The command that repeats the analysis.
    pub repeat: String,
    #[serde(flatten)]
    pub overview: Overview,
    /// The main results, in sentences for people.
    pub findings: Vec<String>,
    /// Most bytes first.
    pub servers: Vec<Server>,
    /// The capture given with `--baseline`.
    pub baseline: Option<Overview>,
    /// This capture's totals over the baseline's.
    pub ratios: Option<Ratios>,
    /// Where several result files stand side by side: those after the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Overview>,
    /// What the log given with `--power` measured.
    pub power: Option<Joined>,
    /// Alike connections, with statistics. The baseline's come first.
    pub cases: Vec<CaseSummary>,
    /// One for each case, for `diff`.
    #[serde(skip)]
    pub margins: Vec<Margins>,
    /// In order of first packet.
    #[schemars(with = "Vec<Connection>")]
    pub connections: Spool,
}

/// One capture file as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overview {
    pub file: String,
    /// The name given with `--label`.
    pub label: Option<String>,
    /// False if the file was cut short or damaged, or reading was interrupted.
    pub read_to_end: bool,
    #[serde(flatten)]
    pub traffic: Traffic,
    /// A key log was given, or the file held one.
    pub has_keys: bool,
    /// Connections that `--host` and `--port` left out.
    pub filtered_out: u64,
    /// Of the TCP connections that passed the filters.
    pub totals: Totals,
    /// With `--radio`: of those connections and the client's other packets, on one radio that starts idle.
    pub energy: Option<RadioEnergy>,
    /// With `--radio`: how many packets outside TCP `energy` covers.
    pub modelled_other_packets: Option<u64>,
    /// The whole capture counts as one transaction.
    #[serde(flatten)]
    pub battery: BatteryLife,
}

impl Overview {
    pub fn name(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.file)
    }
}

/// Each is null where the baseline's figure is 0 or missing.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Ratios {
    pub connections: Option<f64>,
    pub active_s: Option<f64>,
    pub packets: Option<f64>,
    pub frame_bytes: Option<f64>,
    /// Of the frames that servers sent.
    pub downloaded_frame_bytes: Option<f64>,
    pub payload_bytes: Option<f64>,
    pub modelled_energy_j: Option<f64>,
}

impl Ratios {
    pub fn between(capture: &Overview, baseline: &Overview) -> Self {
        let ratio = |figure: fn(&Overview) -> f64| {
            Some(figure(capture) / figure(baseline)).filter(|ratio| ratio.is_finite())
        };
        Self {
            connections: ratio(|file| file.totals.connections as f64),
            active_s: ratio(|file| file.totals.active_s),
            packets: ratio(|file| file.totals.packets.total() as f64),
            frame_bytes: ratio(|file| file.totals.frame_bytes.total() as f64),
            downloaded_frame_bytes: ratio(|file| file.totals.frame_bytes.server as f64),
            payload_bytes: ratio(|file| file.totals.payload_bytes.total() as f64),
            modelled_energy_j: ratio(|file| file.energy.map_or(f64::NAN, |energy| energy.total_j)),
        }
    }
}
