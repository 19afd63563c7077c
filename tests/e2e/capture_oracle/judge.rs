//! Holds the keyed reading of a capture against its script, and the other reading against the keyed.

use std::fmt;
use std::path::Path;

use serde_json::Value;

use super::script::Script;
use crate::support;

pub const KEYS: &str = "keys.log";
/// The metrics that depend on what each record is taken for.
const INFERRED: [&str; 9] = [
    "handshake_s",
    "send_s",
    "wait_s",
    "receive_s",
    "total_s",
    "close_s",
    "round_trips",
    "handshake_sent_bytes",
    "handshake_received_bytes",
];

#[derive(Default)]
pub struct Score {
    pub faults: Vec<String>,
    connections: usize,
    /// Those in TLS 1.3 or HTTP/2, and those of them with every figure.
    inferred: usize,
    whole: usize,
    /// In the inferred connections.
    figures: usize,
    exact: usize,
    ranges: usize,
}

/// One connection, and the case that it alone makes up.
struct Reading {
    connection: Value,
    case: Value,
}

impl Score {
    pub fn add(&mut self, script: &Script, folder: &Path) {
        let (file, keys) = (script.capture(folder), folder.join(KEYS));
        let capture = |flags: &[&str]| {
            support::run(&[&["capture", "--json", file.to_str().unwrap()], flags].concat()).json()
        };
        let all = capture(&[]);
        let connections = all["connections"].as_array().unwrap();
        assert_eq!(connections.len(), script.connections, "{script:?}");
        for connection in connections {
            let port = connection["client"]
                .as_str()
                .unwrap()
                .rsplit(':')
                .next()
                .unwrap();
            let read = |flags: &[&str]| {
                let summary = capture(&[&["--port", port], flags].concat());
                Reading {
                    connection: summary["connections"][0].clone(),
                    case: summary["cases"][0].clone(),
                }
            };
            let keyed = read(&["--keylog", keys.to_str().unwrap()]);
            let mut faults = against_script(&keyed, script);
            faults.extend(self.compare(&read(&[]), &keyed));
            self.connections += 1;
            if !faults.is_empty() {
                self.faults
                    .push(format!("{script:?}\n  port {port}: {}", faults.join("; ")));
            }
        }
    }

    pub fn share(&self) -> f64 {
        self.figures as f64 / (self.figures + self.ranges) as f64
    }

    fn compare(&mut self, blind: &Reading, keyed: &Reading) -> Vec<String> {
        let is_inferred =
            blind.connection["tls"]["inferred"] == true || blind.connection["tls"]["alpn"] == "h2";
        // Times count as the same within 1 ms, and 1% of the total.
        let same_s = 0.001_f64.min(0.01 * keyed.metric("total_s").unwrap_or(0.0)) + 1e-9;
        let (mut faults, mut is_whole) = (Vec::new(), true);
        for name in keyed.case["metrics"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name)
        {
            let counts = usize::from(is_inferred && INFERRED.contains(&name.as_str()));
            let slack = if name.ends_with("_s") { same_s } else { 0.0 };
            match (blind.metric(name), keyed.metric(name), blind.range(name)) {
                (None, None, None) => {}
                (Some(found), Some(right), None) if (found - right).abs() <= slack => {
                    self.figures += counts;
                    self.exact += counts * usize::from(found == right);
                }
                (None, right, Some((low, high)))
                    if (low - slack..=high + slack).contains(&right.unwrap_or(0.0))
                        && (blind.case["unavailable"][name].as_str())
                            .is_some_and(|reason| reason.contains("key log")) =>
                {
                    self.ranges += 1;
                    is_whole = false;
                }
                (found, right, range) => faults.push(format!(
                    "{name} is {found:?} in {range:?}, with keys {right:?}"
                )),
            }
        }
        let mut fields = vec!["/phases/connect", "/phases/handshake", "/complete"];
        if blind.range("packets_before_close").is_none() {
            fields.push("/phases/close/packets");
        }
        if !blind.connection["handshake_bytes"].is_null() {
            fields.push("/handshake_bytes");
        }
        fields.retain(|field| blind.connection.pointer(field) != keyed.connection.pointer(field));
        faults.extend(fields.iter().map(|field| format!("{field} differs")));
        // TLS 1.3 encrypts the server's choice of protocol.
        let mut visible = keyed.connection["negotiated"].clone();
        if visible["version"] == "1.3" {
            visible["alpn"] = Value::Null;
        }
        if blind.connection["negotiated"] != visible {
            faults.push("/negotiated differs".to_owned());
        }
        self.inferred += usize::from(is_inferred);
        self.whole += usize::from(is_inferred && is_whole);
        faults
    }
}

/// A busy machine only adds time, so each pause is a least time for the phase that must hold it.
fn against_script(keyed: &Reading, script: &Script) -> Vec<String> {
    let (tls, negotiated) = (&keyed.connection["tls"], &keyed.connection["negotiated"]);
    let is_short = negotiated["version"] == "1.3" || negotiated["resumed"] == true;
    let handshake = 2 - usize::from(is_short) + usize::from(tls["hello_retry_request"] == true);
    let round_trips = (1 + handshake + script.exchanges.len()) as f64;
    let later = script.exchanges[1..].iter();
    let later_ms: u64 = later.map(|one| one.pause_ms + one.delay_ms).sum();
    // MQTT's DISCONNECT is data, and comes after the last pause.
    let (data_ms, close_ms) = if script.sends_disconnect {
        (script.linger_ms, 0)
    } else {
        (0, script.linger_ms)
    };
    let least_ms = [
        ("wait_s", script.exchanges[0].delay_ms),
        ("receive_s", later_ms + data_ms),
        ("close_s", close_ms),
    ];
    let mut faults = Vec::new();
    if negotiated["version"] != script.version() {
        faults.push(format!("the version is {}", negotiated["version"]));
    }
    // Go and GnuTLS log no secret for a resumed TLS 1.2 session. Its record types are in clear.
    let needs_keys = script.is_tls13 || negotiated["resumed"] == false;
    if (needs_keys && tls["decrypted"] != true)
        || tls["inferred"] != false
        || tls["doubts"][0].is_object()
    {
        faults.push("the keys did not open it".to_owned());
    }
    if keyed.metric("round_trips") != Some(round_trips) {
        let found = keyed.metric("round_trips");
        faults.push(format!(
            "{found:?} round trips with keys, not {round_trips}"
        ));
    }
    for (name, ms) in least_ms {
        if keyed
            .metric(name)
            .is_none_or(|found| found < ms as f64 / 1e3)
        {
            faults.push(format!(
                "{name} is {:?} with keys, under {ms} ms",
                keyed.metric(name)
            ));
        }
    }
    faults
}

impl Reading {
    fn metric(&self, name: &str) -> Option<f64> {
        self.case["metrics"][name]["median"].as_f64()
    }

    fn range(&self, name: &str) -> Option<(f64, f64)> {
        let mut doubts = self.connection["tls"]["doubts"].as_array()?.iter();
        let doubt = doubts.find(|doubt| doubt["figure"] == name)?;
        doubt["low"].as_f64().zip(doubt["high"].as_f64())
    }
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} connections. {} needed inference, and {} of those had every figure. They gave {} \
             figures ({} equal to the last digit) and {} ranges: {:.1}% figures.",
            self.connections,
            self.inferred,
            self.whole,
            self.figures,
            self.exact,
            self.ranges,
            100.0 * self.share()
        )
    }
}
