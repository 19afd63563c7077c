//! A check in Prometheus's text format, for node_exporter's textfile collector.

use tlscost_model::metric;
use tlscost_model::text::printable;

use crate::commands::check::summary::Checked;

/// The check's name for a value, its name here, and its help text.
#[rustfmt::skip]
const PLAIN_GAUGES: [(&str, &str, &str); 8] = [
    (metric::TOTAL, "duration_seconds", "From the name look-up to the reply's last byte."),
    (metric::SENT, "sent_bytes", "TCP payload sent."),
    (metric::RECEIVED, "received_bytes", "TCP payload received."),
    (metric::HANDSHAKE_RECEIVED, "handshake_received_bytes", "Handshake records received."),
    (metric::CLIENT_CPU, "client_cpu_seconds", "The client's CPU time."),
    ("cost.total_s", "cost_duration_seconds", "Total time, less the plaintext URL's."),
    ("cost.total_bytes", "cost_bytes", "Bytes both ways, less the plaintext URL's."),
    ("cost.client_cpu_s", "cost_client_cpu_seconds", "Client CPU, less the plaintext URL's."),
];

/// A sample's labels beyond the URL, and its value.
type Sample<'a> = (Vec<(&'a str, &'a str)>, f64);

/// What was not measured has no sample, so that an old value cannot pass for a new one.
pub fn render(checked: &Checked) -> String {
    let mut text = String::new();
    let mut gauge = |name: &str, help: &str, samples: Vec<Sample>| {
        text += &family(&checked.url, name, help, &samples);
    };
    let bare = |value: Option<f64>| Vec::from_iter(value.map(|value| (Vec::new(), value)));
    gauge(
        "check_status",
        "0 OK, 1 warning, 2 critical, 3 unknown.",
        bare(Some(checked.state.exit_status().into())),
    );
    gauge(
        "check_timestamp_seconds",
        "When the check began.",
        bare(Some(checked.started_unix_s)),
    );
    gauge(
        "up",
        "1 if the server gave a whole answer.",
        bare(Some(checked.value(metric::TOTAL).is_some().into())),
    );
    gauge(
        "http_status_code",
        "The reply's HTTP status.",
        bare(checked.http_status.map(f64::from)),
    );
    for (value, name, help) in PLAIN_GAUGES {
        gauge(name, help, bare(checked.value(value)));
    }
    let phases = metric::phases()
        .filter_map(|phase| Some((vec![("phase", phase.name)], checked.value(phase.metric)?)));
    gauge(
        "phase_duration_seconds",
        "The time of each phase.",
        phases.collect(),
    );
    let round_trip = checked.round_trip_by.zip(checked.value(metric::RTT));
    gauge(
        "round_trip_seconds",
        "One round trip to the server.",
        Vec::from_iter(round_trip.map(|(method, value)| (vec![("method", method)], value))),
    );
    let mut expiries = Vec::from_iter(checked.expiries.iter().map(|expiry| {
        let one = &expiry.certificate;
        let labels = vec![("subject", &*one.subject), ("issuer", &*one.issuer)];
        (labels, expiry.unix_s)
    }));
    // Two samples must not have the same labels, and the issuer's is the one that alerts.
    if matches!(&expiries[..], [leaf, issuer] if leaf.0 == issuer.0) {
        expiries.remove(0);
    }
    gauge(
        "certificate_expiry_timestamp_seconds",
        "When the server's certificate expires, and an issuer's if that is sooner.",
        expiries,
    );
    text
}

fn family(url: &str, name: &str, help: &str, samples: &[Sample]) -> String {
    if samples.is_empty() {
        return String::new();
    }
    let mut text = format!("# HELP tlscost_{name} {help}\n# TYPE tlscost_{name} gauge\n");
    for (labels, value) in samples {
        let labels = [("url", url)].into_iter().chain(labels.iter().copied());
        let labels: Vec<String> = labels
            .map(|(key, text)| {
                let text = printable(text).replace('\\', "\\\\").replace('"', "\\\"");
                format!("{key}=\"{text}\"")
            })
            .collect();
        text += &format!("tlscost_{name}{{{}}} {value}\n", labels.join(","));
    }
    text
}
