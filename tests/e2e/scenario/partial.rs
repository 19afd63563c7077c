//! Scenarios that leave much unsaid, or ask for what their parts cannot do.

use std::time::Duration;

use rustix::process::Signal;

use super::{Advised, POLICY, SENSOR, assert_near, number};
use crate::support::{self, Folder, Running, list};

const JOB: &str = "[[job]]\nevery = '15min'\nsize = 200\ndirection = 'up'\n";
const BATTERY: &str = "policy = 'policy.toml'\nbattery = '2400mAh@3.6V'\n";

fn warnings(advised: &Advised) -> String {
    advised.outcome.json()["warnings"].to_string()
}

#[test]
fn a_device_file_without_a_ciphers_rate_serves_for_a_large_job() {
    let folder = Folder::new();
    let rows = [
        ("ecdsa-p256", "verify"),
        ("x25519", "keygen"),
        ("x25519", "derive"),
    ]
    .map(|(algorithm, operation)| {
        format!(
            "[[operation]]\nalgorithm = '{algorithm}'\noperation = '{operation}'\nseconds = 0.1\n"
        )
    });
    let device = folder.write(
        "own.toml",
        format!("source = 'ours'\nsleep_w = 18e-6\n{}", rows.concat()),
    );
    let text = format!(
        "{BATTERY}link = 'lte-m'\ndevice = '{device}'\n{JOB}[[job]]\nevery = '30d'\nsize = '400KB'"
    );
    let advised = Advised::of(&text, "");
    let advice = advised.advice();
    let payload = list(&advice["breakdown"])
        .iter()
        .find(|it| it["part"] == "payload");
    assert_near(
        number(&payload.unwrap()["bytes_per_month"]),
        2880.0 * 200.0 + 400e3,
        1e-6,
    );
    assert!(warnings(&advised).contains("encrypt the payload are left out"));
    assert!(
        advice["assumptions"]
            .to_string()
            .contains("own computing is not counted")
    );
}

#[test]
fn power_saving_that_a_radio_lacks_is_left_out_and_said_to_be() {
    let text = format!("{BATTERY}link = 'wifi'\n{JOB}[network]\n");
    let [plain, saving] = ["", "psm = true\nedrx = '20s'\nrelease_assistance = true"]
        .map(|keys| Advised::of(&format!("{text}{keys}"), ""));
    let life = |it: &Advised| number(&it.advice()["ranking"][0]["modelled_battery_life_s"]);
    assert_near(life(&saving), life(&plain), 0.01);
    let says = |it: &Advised| warnings(it).contains("wifi has no figures for them");
    assert_eq!([&plain, &saving].map(says), [false, true]);
    assert!(
        !saving.advice()["assumptions"]
            .to_string()
            .contains("sleeps deeply")
    );
}

#[test]
fn a_batterys_life_says_what_it_lacks() {
    for (keys, expected) in [
        ("", "is not worked out"),
        ("device = 'cortex-m4'", "leaves out the radio"),
        ("radio = 'lte-m'", "give the link too"),
    ] {
        let said = warnings(&Advised::of(&format!("{BATTERY}{keys}\n{JOB}"), ""));
        assert!(said.contains(expected), "{keys}: {said}");
    }
}

#[test]
fn a_choice_that_libcoap_cannot_serve_comes_with_a_caution() {
    let cautions = |auth: &str, version: &str| {
        let folder = Folder::new();
        let policy = folder.write("own.toml", POLICY.replace("'1.2', '1.3'", version));
        let text = SENSOR.replace("['mqtt', 'coap']", "'coap'");
        let text = format!("auth = '{auth}'\n{text}");
        let advice = Advised::of(&text, &format!("--policy {policy}")).advice();
        assert_eq!(advice["ranking"][0]["settings"]["connection"], "resumed");
        let verdict = advice["verdict"].to_string();
        ["libcoap 4.3.1", "has DTLS 1.3"].map(|it| verdict.contains(it))
    };
    assert_eq!(cautions("server", "'1.2'"), [false, false]);
    assert_eq!(cautions("mutual", "'1.2'"), [true, false]);
    assert_eq!(cautions("mutual", "'1.3'"), [false, true]);
}

#[test]
#[ignore = "needs Mbed TLS 2.28"]
fn a_pre_shared_key_leads_to_the_policy_that_has_its_suites() {
    let text = format!("auth = 'psk'\nlibrary = 'mbedtls'\nlink = 'lte-m'\n{JOB}protocol = 'coap'");
    let refused = Advised::of(&text, "").outcome;
    let said = Vec::from_iter(refused.stderr.split_whitespace()).join(" ");
    assert!(
        refused.status == 2 && said.contains("Write policy = \"constrained\""),
        "{said}"
    );
    let advice = Advised::of(&format!("policy = 'constrained'\n{text}"), "").advice();
    assert_eq!(advice["ranking"][0]["settings"]["auth"], "psk");
}

#[test]
#[ignore = "needs Mbed TLS"]
fn a_smaller_library_is_tried_where_none_is_named() {
    let advised = Advised::of(
        &format!("{BATTERY}link = 'lte-m'\n{JOB}[limits]\nram = '64KB'"),
        "",
    );
    assert_eq!(advised.outcome.status, 0);
    assert!(
        advised.advice()["verdict"]
            .to_string()
            .contains("using Mbed TLS")
    );
    assert!(warnings(&advised).contains("OpenSSL does not fit the memory"));
    let text = format!("{BATTERY}link = 'lte-m'\n{JOB}[limits]\nram = '2KB'");
    let nearest = Advised::of(&text, "").advice();
    assert!(
        number(&nearest["limits"][0]["value"]) < 64e3,
        "{}",
        nearest["verdict"]
    );
}

#[test]
fn an_interruption_while_screening_is_no_mistake_in_the_file() {
    let folder = Folder::new();
    let text = format!("link = ['lte-m', 'nb-iot']\n{JOB}protocol = ['mqtt', 'coap', 'http2']");
    let file = folder.write("s.toml", &text);
    let running = Running::start(support::tlscost().args(["advise", &file]));
    // The screen takes seconds. On a slow start the signal comes before it, and ends the process.
    std::thread::sleep(Duration::from_millis(300));
    running.signal(Signal::INT);
    let outcome = running.finish();
    assert!([130, -1].contains(&outcome.status), "{}", outcome.stderr);
}

#[test]
fn a_cause_that_bars_several_protocols_is_named_once() {
    let text = format!("library = 'mbedtls=/nowhere'\n{JOB}protocol = ['mqtt', 'coap', 'http1']");
    let refused = Advised::of(&text, "").outcome;
    let said = Vec::from_iter(refused.stderr.split_whitespace()).join(" ");
    assert_eq!(refused.status, 2, "{said}");
    assert!(said.contains("mqtt, coap, http1: cannot open"), "{said}");
    assert_eq!(said.matches("/nowhere").count(), 1, "{said}");
}
