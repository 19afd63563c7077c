//! What the tests of several peers share.

use serde_json::Value;

use crate::peers::site::Site;
use crate::support::{self, CountingRelay, Folder, Serve};

/// The samples of each case.
pub const SAMPLES: usize = 7;

/// The one case of a run without warm-up, all of whose samples must be good.
///
/// The server sees one untimed request first if the case resumes or is kept alive, then the
/// samples, and with TLS one more handshake for the heap pass. `flags` are split at spaces.
#[track_caller]
pub fn measure(site: &Site, url: &str, flags: &str) -> Value {
    let outcome = run(site, url, flags);
    assert_eq!(
        outcome.status, 0,
        "{url} {flags}\n{}{}",
        outcome.stderr, outcome.stdout
    );
    let case = only_case(&outcome);
    assert_eq!(
        case["samples"]["ok"], SAMPLES,
        "{url} {flags}: {}",
        case["errors"]
    );
    case
}

/// The one case of a run that must end without a good sample.
#[track_caller]
pub fn fail_to_measure(site: &Site, url: &str, flags: &str) -> Value {
    let outcome = run(site, url, flags);
    assert_eq!(outcome.status, 1, "{url} {flags}\n{}", outcome.stderr);
    let case = only_case(&outcome);
    assert_eq!(case["samples"]["ok"], 0, "{url} {flags}");
    assert!(case["metrics"]["total_s"].is_null(), "{url} {flags}");
    case
}

fn run(site: &Site, url: &str, flags: &str) -> support::Outcome {
    let (samples, authority) = (SAMPLES.to_string(), site.path("ca.pem"));
    let mut args = vec!["run", url, "--json", "-n", &samples, "--warmup", "0"];
    if !url.starts_with("http:") {
        args.extend(["--cacert", &authority]);
    }
    args.extend(flags.split_whitespace());
    support::run(&args)
}

#[track_caller]
fn only_case(outcome: &support::Outcome) -> Value {
    let summary = outcome.json();
    assert_eq!(summary["cases"].as_array().unwrap().len(), 1);
    summary["cases"][0].clone()
}

pub fn client_certificate_flags(site: &Site) -> String {
    format!(
        "--cert {} --key {}",
        site.path("client.pem"),
        site.path("client.key")
    )
}

/// Checks a metric's least, greatest and summed value against one value for each sample.
#[track_caller]
pub fn assert_metric(case: &Value, name: &str, expected: impl IntoIterator<Item = u64>) {
    let expected: Vec<u64> = expected.into_iter().collect();
    let figure = |field: &str| case["metrics"][name][field].as_f64();
    let context = format!("{name} of {}, counted as {expected:?}", case["settings"]);
    assert_eq!(figure("n"), Some(expected.len() as f64), "{context}");
    assert_eq!(
        figure("min"),
        expected.iter().min().map(|&min| min as f64),
        "{context}"
    );
    assert_eq!(
        figure("max"),
        expected.iter().max().map(|&max| max as f64),
        "{context}"
    );
    let sum = figure("mean").unwrap() * expected.len() as f64;
    assert_eq!(
        sum.round() as u64,
        expected.iter().sum::<u64>(),
        "{context}"
    );
}

#[track_caller]
pub fn assert_body_bytes(case: &Value, bytes: usize) {
    assert_metric(case, "response_body_bytes", [bytes as u64; SAMPLES]);
}

/// Measures through a relay in front of `port`, and checks the bytes against the relay's count.
#[track_caller]
pub fn measure_counted(site: &Site, scheme: &str, port: u16, path: &str, flags: &str) -> Value {
    let relay = CountingRelay::start(port);
    let case = measure(
        site,
        &format!("{scheme}://127.0.0.1:{}{path}", relay.port),
        flags,
    );
    let priming = usize::from(case["negotiated"]["resumed"] == true);
    let heap_pass = usize::from(scheme != "http" && case["negotiated"]["early_data"] != true);
    let connections = relay.connections();
    assert_eq!(
        connections.len(),
        priming + SAMPLES + heap_pass,
        "connections of {flags}"
    );
    let counted = &connections[priming..priming + SAMPLES];
    assert_metric(&case, "sent_bytes", counted.iter().map(|&(sent, _)| sent));
    assert_metric(
        &case,
        "received_bytes",
        counted.iter().map(|&(_, received)| received),
    );
    case
}

/// The length of the first handshake message with this name from this side.
pub fn message_bytes(view: &Value, from: &str, name: &str) -> Option<u64> {
    let mut messages = view["messages"].as_array().unwrap().iter();
    messages.find(|message| message["from"] == from && message["name"] == name)?["bytes"].as_u64()
}

/// The lab server. `flags` are split at spaces.
pub fn serve(flags: &str) -> Serve {
    Serve::start(&flags.split_whitespace().collect::<Vec<_>>())
}

/// A lab server that demands a client certificate, and the file with one and its key.
pub fn serve_mutual(folder: &Folder, flags: &str) -> (Serve, String) {
    let identity = folder.path("client.pem");
    (
        serve(&format!(
            "--auth mutual --client-cert-out {identity} {flags}"
        )),
        identity,
    )
}

/// The lab server's account of its next connection, which must have gone well.
#[track_caller]
pub fn good_connection(server: &Serve) -> Value {
    let connection = server.next_connection();
    assert!(connection["error"].is_null(), "{connection}");
    connection
}

/// A request after which the lab server closes, for clients that send their standard input.
pub const LAST_REQUEST: &str =
    "GET /get_response?size=100 HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "no {expected:?} in:\n{text}");
}
