//! Real meters' logs, against the answers that come with them.

use std::path::PathBuf;

use serde_json::Value;

use super::assert_near;
use crate::support;

#[test]
#[ignore = "needs the corpus, in TLSCOST_CORPUS"]
fn each_corpus_log_gives_its_answer_or_its_message() {
    let folder = PathBuf::from(std::env::var_os("TLSCOST_CORPUS").unwrap()).join("power");
    let answers: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for (name, answer) in answers.as_object().unwrap() {
        let path = folder.join(name);
        let run = |flags: &[&str]| {
            support::run(&[&["energy", path.to_str().unwrap(), "--json"], flags].concat())
        };
        let volts = answer["assumed_voltage_v"].to_string();
        let flags = if answer["assumed_voltage_v"].is_number() {
            vec!["--voltage", &volts]
        } else if answer["rows_with_positive_current"].is_number() {
            vec!["--discharge", "negative"]
        } else {
            Vec::new()
        };
        if let Some(flag) = flags.first() {
            assert!(run(&[]).stderr.contains(flag), "{name}");
        }
        match answer["meter_cumulative_j"]
            .as_f64()
            .or(answer["energy_j"].as_f64())
        {
            Some(energy_j) => assert_near(&run(&flags).json()["energy_j"], energy_j, 1e-6),
            None => assert!(run(&[]).stderr.contains("only a voltage"), "{name}"),
        }
    }
}
