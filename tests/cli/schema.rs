//! The published JSON Schema.

use serde_json::{Value, json};

use crate::peer::{HELLO, Peer, redirect_to};
use crate::summary::run;
use crate::support;

fn published() -> Value {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schema/run.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_published_schema_is_the_one_that_the_program_prints() {
    let is_current = support::run(&["schema", "run"]).json() == published();
    assert!(
        is_current,
        "update it with: cargo run -- schema run > docs/schema/run.json"
    );
}

#[test]
fn real_summaries_fit_the_schema() {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler
        .add_resource("urn:tlscost:run", support::run(&["schema", "run"]).json())
        .unwrap();
    let schema = compiler.compile("urn:tlscost:run", &mut schemas).unwrap();

    let (secure, broken) = (Peer::https(HELLO), Peer::replying("nonsense\r\n\r\n"));
    let redirecting = Peer::replying(redirect_to(&secure.url));
    let mut summaries = [
        run("-n 6 --warmup 1").succeeds().json,
        run("--tls 1.0,1.3 --connection 0rtt,kept-alive --protocol raw -n 1")
            .succeeds()
            .json,
        run(format!("{} {} -L -k", redirecting.url, broken.url))
            .exits(1)
            .json,
    ];
    for summary in &summaries {
        if let Err(error) = schemas.validate(summary, schema) {
            panic!("{error:#}");
        }
    }
    summaries[0]["cases"][0]["samples"] = json!("many");
    assert!(schemas.validate(&summaries[0], schema).is_err());
}
