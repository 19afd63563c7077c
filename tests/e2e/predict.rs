//! The predictor against `run`, over generated cases. On a link, lateness only ever adds time, so
//! time is compared in whole round trips.

use fastrand::Rng;
use serde_json::Value;
use tlscost_model::metric::Metrics;
use tlscost_model::settings::Settings;
use tlscost_model::trace::Trace;

use crate::support::{self, cases, mean, pick, words};

const RTT_S: f64 = 0.3;
/// Signatures and HTTP's heads vary by a few bytes, and hellos by what they offer.
const BYTES_OFF: f64 = 48.0;
const SHARE_OFF: f64 = 0.02;

/// Each case of one block of `tlscost run FLAGS`, and its prediction from the settings alone.
fn measured_and_predicted(flags: &str) -> Vec<(Value, Trace)> {
    let summary = support::measure(&words(&format!("-n 1 --warmup 0 {flags}")));
    let pair = |case: &Value| {
        let settings: Settings = serde_json::from_value(case["settings"].clone()).unwrap();
        let link = settings.link.clone().unwrap_or_default();
        (
            case.clone(),
            tlscost_predict::predict(&settings, &link, &Metrics::default()),
        )
    };
    cases(&summary).iter().map(pair).collect()
}

fn workload(rng: &mut Rng, sizes: &[u64]) -> String {
    format!(
        "--protocol {} --direction {} --size {}",
        pick(rng, &["http1", "raw"]),
        pick(rng, &["down", "up"]),
        pick(rng, sizes)
    )
}

fn tls(rng: &mut Rng) -> String {
    match rng.bool() {
        true => format!(
            "--tls 1.3 --cipher {} --group {} --key-type {}",
            pick(
                rng,
                &[
                    "TLS_AES_128_GCM_SHA256",
                    "TLS_AES_256_GCM_SHA384",
                    "TLS_AES_128_CCM_8_SHA256"
                ]
            ),
            pick(
                rng,
                &[
                    "X25519",
                    "P-384",
                    "ffdhe2048",
                    "X25519MLKEM768",
                    "MLKEM1024"
                ]
            ),
            pick(
                rng,
                &[
                    "ecdsa-p256",
                    "ecdsa-p384",
                    "ed25519",
                    "rsa-2048",
                    "ml-dsa-44",
                    "ml-dsa-87"
                ]
            ),
        ),
        false => format!(
            "--tls 1.2 --resume-by {} --cipher {}",
            pick(rng, &["ticket", "id"]),
            pick(
                rng,
                &[
                    "ECDHE-ECDSA-AES128-GCM-SHA256",
                    "ECDHE-ECDSA-AES128-SHA",
                    "ECDHE-RSA-CHACHA20-POLY1305",
                    "ECDHE-RSA-AES256-SHA384",
                    "DHE-RSA-AES256-GCM-SHA384",
                    "AES128-GCM-SHA256",
                ]
            ),
        ),
    }
}

#[test]
fn bytes_and_round_trips_are_those_of_a_run() {
    let (mut compared, mut misses) = (0, Vec::new());
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let flags = format!(
            "{} {} {} --auth server,mutual,psk,raw-key,psk-only --connection full,resumed,0rtt,kept-alive",
            workload(rng, &[0, 1, 700, 16_384, 100_000]),
            tls(rng),
            pick(
                rng,
                &[
                    "",
                    "",
                    "--chain-size 9000",
                    "--chain-size 40000",
                    "--record-size 1000",
                    "--max-fragment 512"
                ]
            ),
        );
        for (case, trace) in measured_and_predicted(&flags) {
            compared += 1;
            let predicted = trace.metrics();
            for name in ["round_trips", "sent_bytes", "received_bytes"] {
                let (measured, predicted) = (mean(&case, name), predicted.get(name).unwrap());
                let allowed = match name {
                    "round_trips" => 0.0,
                    _ => BYTES_OFF + SHARE_OFF * measured.min(5000.0),
                };
                if (predicted - measured).abs() > allowed {
                    misses.push(format!(
                        "{flags}: {}: {name} {measured}, predicted {predicted}",
                        case["name"]
                    ));
                }
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    assert!(compared >= 200, "{compared}");
}

#[test]
#[ignore = "needs network namespaces"]
fn the_time_on_a_link_has_as_many_round_trips() {
    let compare = |seed| {
        let rng = &mut Rng::with_seed(seed);
        let flags = format!(
            "--rtt {RTT_S}s --initcwnd {} --tls {} {} --chain-size {} --connection full,{}",
            pick(rng, &[4, 10, 10]),
            pick(rng, &["1.2", "1.3"]),
            workload(rng, &[100, 4000, 24_000, 50_000]),
            pick(rng, &[1000, 9000, 24_000]),
            pick(rng, &["resumed", "0rtt"]),
        );
        let miss = |(case, trace): (Value, Trace)| {
            let whole = |time_s: f64| (time_s / RTT_S + 1e-9).floor();
            let measured = [mean(&case, "round_trips"), whole(mean(&case, "total_s"))];
            let predicted = [trace.round_trips.into(), whole(trace.total_s())];
            (measured != predicted).then(|| {
                format!(
                    "{flags}: {}: {measured:?}, predicted {predicted:?}",
                    case["name"]
                )
            })
        };
        Vec::from_iter(measured_and_predicted(&flags).into_iter().filter_map(miss))
    };
    // The runs mostly wait, so they go at once.
    let misses = std::thread::scope(|scope| {
        let runs = Vec::from_iter((0..12).map(|seed| scope.spawn(move || compare(seed))));
        Vec::from_iter(runs.into_iter().flat_map(|run| run.join().unwrap()))
    });
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}
