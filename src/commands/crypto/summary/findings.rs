//! What the figures mean, and what may have spoilt them.

use tlscost_model::metric::crypto::OPERATION;
use tlscost_model::stats;
use tlscost_model::summary::Environment;
use tlscost_model::units::{format_number, format_size};
use tlscost_model::warning::{Code, Warning};

use super::{Bearer, Cost, Costs, SignatureLoad};
use crate::primitives::record::{Instructions, Kind, Operation};

/// Signing and verifying closer than this ratio count as even.
const EVEN_RATIO: f64 = 1.1;
const TYPICAL_MARGIN: f64 = 0.05;

pub fn signature_load(results: &[Cost]) -> Vec<SignatureLoad> {
    let load = |signing: &Cost| {
        let algorithm = &signing.row.algorithm;
        let verifying = results.iter().find(|cost| {
            cost.row.operation == Operation::Verify
                && cost.row.algorithm == *algorithm
                && cost.row.build() == signing.row.build()
        })?;
        let (sign, verify) = (signing.metric(OPERATION)?, verifying.metric(OPERATION)?);
        let overlap =
            (sign.interval().zip(verify.interval())).is_some_and(|(a, b)| a.0 <= b.1 && b.0 <= a.1);
        let borne_by = match sign.median / verify.median {
            ratio if !overlap && ratio > EVEN_RATIO => Bearer::Server,
            ratio if !overlap && ratio < 1.0 / EVEN_RATIO => Bearer::Client,
            _ => Bearer::Both,
        };
        Some(SignatureLoad {
            label: signing.label.clone(),
            library: signing.row.library.clone(),
            library_config: signing.row.library_config.clone(),
            algorithm: algorithm.clone(),
            sign_s: sign.median,
            verify_s: verify.median,
            borne_by,
        })
    };
    let signings = results
        .iter()
        .filter(|cost| cost.row.operation == Operation::Sign);
    signings.filter_map(load).collect()
}

pub fn sentences(costs: &Costs) -> Vec<String> {
    let results = &costs.results;
    let mut sentences = vec![instructions(costs.instructions)];
    match costs.libraries.len() {
        0 | 1 => sentences.extend(fastest_aead(results)),
        _ => sentences.extend(against_first(costs)),
    }
    sentences.extend(snow3g_gains(results));
    sentences.extend(page_cache(results));
    sentences
}

pub fn warnings(costs: &Costs, environment: &Environment) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if !costs.complete {
        warnings.push(Warning::new(Code::Interrupted, "The run was cut short."));
    }
    if environment.build == "debug" {
        let message = "This is a debug build, which slows small messages and SNOW 3G: \
            measure with a release build.";
        warnings.push(Warning::new(Code::DebugBuild, message));
    }
    let margins: Vec<f64> = (costs.results.iter())
        .filter_map(|cost| cost.rate()?.margin())
        .collect();
    let typical = stats::median(&margins);
    if typical > TYPICAL_MARGIN {
        let message = format!(
            "The typical interval is ±{:.0}%: quieten the machine, or raise -n or --duration.",
            100.0 * typical
        );
        warnings.push(Warning::new(Code::Noisy, message));
    }
    warnings
}

fn instructions(found: Instructions) -> String {
    let [aes, sha, multiply] = [found.aes, found.sha, found.carryless_multiply]
        .map(|has| has.map_or("unknown", |has| if has { "present" } else { "absent" }));
    let state = if found.turned_off {
        " All were turned off for this run."
    } else {
        ""
    };
    format!("CPU instructions: AES {aes}, SHA {sha}, carry-less multiplication {multiply}.{state}")
}

/// For each further library, the range of its times over the first library's, by kind of work.
fn against_first(costs: &Costs) -> Vec<String> {
    let parts = costs.by_library();
    let largest = (costs.results.iter()).filter_map(|cost| cost.row.block_bytes);
    let largest = largest.max();
    let range = |part: &Costs, size: Option<u64>| {
        let rows = (part.results.iter()).filter(|cost| {
            cost.row.block_bytes == size && cost.row.operation != Operation::KeySetup
        });
        let ratios = rows.filter_map(|cost| {
            let mut firsts = parts[0].results.iter();
            let first = firsts.find(|first| first.row.is_same_work(&cost.row))?;
            Some(cost.operation_s()? / first.operation_s()?)
        });
        let ratios = stats::sorted(&Vec::from_iter(ratios));
        let [least, most] = [ratios.first()?, ratios.last()?].map(|it| format_number(*it));
        Some(match least == most {
            true => least,
            false => format!("{least} to {most}"),
        })
    };
    let sentence = |part: &Costs| {
        let public_key = range(part, None).map(|it| (it, "public-key operations".to_owned()));
        let bulk = largest.and_then(|size| {
            let work = format!("messages of {}", format_size(size));
            Some((range(part, largest)?, work))
        });
        let [own, first] = [part, &parts[0]].map(|it| costs.title(&it.libraries[0]));
        let mut all = public_key.into_iter().chain(bulk);
        let (range, work) = all.next()?;
        let more = all.map(|(range, work)| format!(", and {range} times for {work}"));
        Some(format!(
            "{own} takes {range} times as long as {first} for {work}{}.",
            String::from_iter(more)
        ))
    };
    parts[1..].iter().filter_map(sentence).collect()
}

fn fastest_aead(results: &[Cost]) -> Option<String> {
    let sealing = results
        .iter()
        .filter(|cost| (cost.row.kind, cost.row.operation) == (Kind::Aead, Operation::Encrypt));
    let size = sealing
        .clone()
        .filter_map(|cost| cost.row.block_bytes)
        .max()?;
    let mut ranked: Vec<_> = sealing
        .filter(|cost| cost.row.block_bytes == Some(size))
        .filter_map(|cost| Some((&cost.row.algorithm, cost.rate()?)))
        .collect();
    ranked.sort_by(|a, b| b.1.median.total_cmp(&a.1.median));
    let [(first, best), (second, next), ..] = ranked[..] else {
        return None;
    };
    let size = format_size(size);
    Some(if best.low? > next.high? {
        let ratio = format_number(best.median / next.median);
        format!("At {size}, {first} is the fastest AEAD: {ratio} times as fast as {second}.")
    } else {
        format!("At {size}, {first} and {second} are the fastest AEADs, too close to rank.")
    })
}

fn snow3g_gains(results: &[Cost]) -> Vec<String> {
    let at_largest = |name: String| {
        let rows = results.iter().filter(|cost| {
            cost.row.algorithm == name
                && matches!(cost.row.operation, Operation::Encrypt | Operation::Make)
        });
        let cost = rows.max_by_key(|cost| cost.row.block_bytes)?;
        Some((cost.row.block_bytes?, cost.rate()?.median))
    };
    let families = ["SNOW3G", "UEA2", "UIA2"];
    let gain = |family: &&str| {
        let (size, plain) = at_largest(format!("{family}-plain"))?;
        let (_, fast) = at_largest(format!("{family}-fast"))?;
        let (size, ratio) = (format_size(size), format_number(fast / plain));
        Some(format!(
            "At {size}, fast {family} is {ratio} times as fast as its plain form."
        ))
    };
    let mut sentences: Vec<String> = families.iter().filter_map(gain).collect();
    let is_snow = |cost: &Cost| {
        families
            .iter()
            .any(|name| cost.row.algorithm.starts_with(name))
    };
    if results.iter().any(is_snow) {
        sentences.push(
            "SNOW 3G, UEA2 and UIA2 are tlscost's own code, whichever library is named. They are \
             there to be measured, and not to protect data."
                .to_owned(),
        );
    }
    sentences
}

fn page_cache(results: &[Cost]) -> Option<String> {
    let timed = results
        .iter()
        .filter(|cost| cost.row.files.is_some() && cost.rate().is_some());
    let states: Vec<Option<bool>> = timed.map(|cost| cost.page_cache_bypassed).collect();
    let sentence = match *states.first()? {
        first if states.iter().any(|&state| state != first) => {
            "The page cache was bypassed in only some rows: see page_cache_bypassed in the JSON."
        }
        Some(true) => {
            "The page cache was bypassed: reads came from the device, and writes were flushed."
        }
        Some(false) => {
            "The page cache was not bypassed: these are figures for memory, not a device."
        }
        None => "This kernel does not say whether the page cache was bypassed.",
    };
    Some(sentence.to_owned())
}
