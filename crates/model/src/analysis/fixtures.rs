//! Made-up runs with known figures, for tests of the analysis and the reports.

use super::Analysis;
use crate::entry::{Entry, Header};
use crate::metric;
use crate::plan::Case;
use crate::sample::{Detail, Sample};
use crate::settings::TlsSettings;
use crate::summary::Summary;
use crate::trace::{BySender, Message, Negotiated, Side, Trace};

/// Cases whose names start with "TLS" use it. The first case is the others' baseline.
pub fn summarise(names: &[&str], samples: impl IntoIterator<Item = Sample>) -> Summary {
    let mut header = Header::default();
    header.plan.sampling.timeout_s = 5.0;
    for (id, name) in names.iter().enumerate() {
        let mut case = Case {
            id,
            baseline: (id > 0).then_some(0),
            name: (*name).to_owned(),
            ..Case::default()
        };
        case.settings.security = name.starts_with("TLS").then(TlsSettings::default).into();
        header.plan.cases.push(case);
    }
    let mut analysis = Analysis::new(header);
    for sample in samples {
        analysis.add(&Entry::Sample(sample));
    }
    analysis.add(&Entry::End { elapsed_s: 1.0 });
    analysis.finish()
}

/// 200 µs and 1,100 B in plaintext. A handshake adds its time and 1,500 B.
pub fn sample(case: usize, block: u32, handshake_s: Option<f64>) -> Sample {
    let mut trace = Trace {
        bytes: BySender {
            client: 100,
            server: 1000,
        },
        round_trips: 2,
        ..Trace::default()
    };
    let mut detail = Detail::default();
    trace.mark(metric::CONNECT, 50e-6);
    if let Some(handshake_s) = handshake_s {
        trace.mark(metric::HANDSHAKE, 50e-6 + handshake_s);
        trace.bytes = BySender {
            client: 400,
            server: 2200,
        };
        trace.handshake_bytes = Some(BySender {
            client: 300,
            server: 1200,
        });
        trace.round_trips = 3;
        detail.negotiated = Some(Negotiated {
            version: "1.3".into(),
            cipher: "TLS_AES_128_GCM_SHA256".into(),
            group: Some("X25519".into()),
            ..Negotiated::default()
        });
        detail.messages = vec![
            Message {
                name: "ClientHello".into(),
                from: Side::Client,
                bytes: 254,
                at_s: 100e-6,
                extensions: Vec::new(),
            },
            Message {
                name: "ServerHello".into(),
                from: Side::Server,
                bytes: 122,
                at_s: handshake_s,
                extensions: Vec::new(),
            },
        ];
    }
    trace.mark(metric::WAIT, trace.total_s() + 150e-6);
    let mut metrics = trace.metrics();
    metrics.set(metric::DOWNLOADED, 900.0);
    metrics.set(metric::CLIENT_CPU, 80e-6);
    if let Some(handshake_s) = handshake_s {
        let work_s = (handshake_s / 2.0).min(400e-6);
        metrics.add(metric::CLIENT_CPU, work_s);
        metrics.set(metric::HANDSHAKE_CPU, work_s);
        metrics.set(metric::HANDSHAKE_WAIT, handshake_s - work_s);
    }
    Sample {
        case,
        block,
        metrics,
        detail: Some(Box::new(detail)),
        ..Sample::default()
    }
}

/// Plaintext as case 0, and TLS as case 1.
pub fn pairs(blocks: u32, handshake_s: impl Fn(u32) -> f64) -> Vec<Sample> {
    (0..blocks)
        .flat_map(|block| {
            [
                sample(0, block, None),
                sample(1, block, Some(handshake_s(block))),
            ]
        })
        .collect()
}
