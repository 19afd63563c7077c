//! The published JSON Schema.

use serde_json::json;

use super::peer::{HELLO, Peer, redirect_to};
use super::summary::run;
use crate::support::Schema;

#[test]
fn the_published_schema_is_the_one_that_the_program_prints() {
    Schema::published("run");
}

#[test]
fn real_summaries_fit_the_schema() {
    let schema = Schema::of("run");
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
        schema.assert_fits(summary);
    }
    summaries[0]["cases"][0]["samples"] = json!("many");
    assert!(schema.rejects(&summaries[0]));
}
