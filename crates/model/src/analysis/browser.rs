//! What can be said of whole pages loaded in a browser.

use super::warnings;
use crate::metric::{self, page};
use crate::summary::{CaseSummary, Cost};
use crate::units::{format_bytes, format_number, format_seconds};
use crate::warning::{Code, Warning};

/// A browser opens up to this many HTTP/1.1 connections to one origin.
const CONNECTIONS_PER_ORIGIN: f64 = 6.0;
/// Adverts and trackers vary a little from load to load.
const OBJECTS_TOLERANCE: f64 = 0.1;

/// Of the last page that was compared, which in a study is the largest. Empty for other commands.
pub fn findings(cases: &[CaseSummary]) -> Vec<String> {
    let pages = || {
        cases
            .iter()
            .rev()
            .filter(|case| case.mean(page::OBJECTS).is_some())
    };
    let Some(case) = pages()
        .find(|case| case.baseline.is_some())
        .or(pages().next())
    else {
        return Vec::new();
    };
    let sentences = [
        ratios(case),
        Some(protocol(case)),
        fewer_origins(case),
        resumption(case),
    ];
    sentences.into_iter().flatten().collect()
}

pub fn warnings(cases: &[CaseSummary]) -> impl Iterator<Item = Warning> {
    different_pages(cases)
        .into_iter()
        .chain(failed_objects(cases))
}

fn failed_objects(cases: &[CaseSummary]) -> Option<Warning> {
    let notes = warnings::notes(cases, &|case| {
        let failed = case.median(page::FAILED_OBJECTS)?;
        (failed >= 1.0).then(|| format!("{failed:.0} in a load"))
    });
    warnings::across_cases(
        Code::FailedObjects,
        "Objects failed to load",
        &notes,
        "The figures are for the page without them.",
    )
}

/// Says where the two pages of a comparison were not the same page.
fn different_pages(cases: &[CaseSummary]) -> Option<Warning> {
    let notes = warnings::notes(cases, &|case| difference(case, cases.get(case.baseline?)?));
    warnings::across_cases(
        Code::DifferentPages,
        "The two pages are not the same page, so the cost is not TLS's alone",
        &notes,
        "Record the page as a HAR file, and let the lab serve it both ways.",
    )
}

fn difference(case: &CaseSummary, baseline: &CaseSummary) -> Option<String> {
    let (objects, other_objects) = (case.median(page::OBJECTS)?, baseline.median(page::OBJECTS)?);
    let in_plaintext = case.median(page::PLAINTEXT_OBJECTS)?;
    let in_tls = other_objects - baseline.median(page::PLAINTEXT_OBJECTS)?;
    let is_tls_against_plaintext =
        case.settings.tls().is_some() && baseline.settings.tls().is_none();
    if (objects - other_objects).abs() > OBJECTS_TOLERANCE * objects.max(other_objects) {
        Some(format!(
            "it has {objects:.0} objects, and its baseline {other_objects:.0}"
        ))
    } else if is_tls_against_plaintext && (in_plaintext > 0.0 || in_tls > 0.0) {
        Some(format!(
            "mixed content: {in_plaintext:.0} of its objects came in plaintext, and {in_tls:.0} of its baseline's over TLS"
        ))
    } else {
        None
    }
}

fn ratios(case: &CaseSummary) -> Option<String> {
    let words = |cost: &Cost| {
        let interval = cost
            .ratio_low
            .zip(cost.ratio_high)
            .map(|(low, high)| format!(" ({low:.2} to {high:.2})"));
        Some(format!(
            "{:.2} times{}",
            cost.ratio?,
            interval.unwrap_or_default()
        ))
    };
    Some(format!(
        "Against its baseline, {} takes {} as long to load, and moves {} the bytes.",
        case.name,
        words(case.cost_of(metric::TOTAL)?)?,
        words(case.cost_of(metric::BOTH_WAYS)?)?
    ))
}

fn protocol(case: &CaseSummary) -> String {
    match (case.median(page::HTTP2_OBJECTS), case.median(page::OBJECTS)) {
        (Some(newer), Some(all)) if newer > 0.0 => {
            format!("{newer:.0} of {all:.0} objects came over HTTP/2, and the rest over HTTP/1.1.")
        }
        _ => "The objects came over HTTP/1.1.".to_owned(),
    }
}

fn fewer_origins(case: &CaseSummary) -> Option<String> {
    let handshakes = case.mean(page::FULL_HANDSHAKES)? + case.mean(page::RESUMED_HANDSHAKES)?;
    let needed = if case.mean(page::HTTP2_OBJECTS)? > 0.0 {
        1.0
    } else {
        CONNECTIONS_PER_ORIGIN
    };
    let spared = Some(handshakes - needed).filter(|spared| *spared >= 1.0)?;
    let durations = case
        .detail
        .waterfall
        .iter()
        .filter_map(|lane| Some(lane.handshake_end_s? - lane.start_s));
    Some(format!(
        "Modelled: serving it from one origin would spare about {spared:.0} of its {handshakes:.0} handshakes, or {}. \
         Each connection took about {} to set up, but they overlap, so the page would gain less than their sum.",
        format_bytes(case.mean(page::TLS_SETUP)? * spared / handshakes),
        format_seconds(crate::stats::median(&durations.collect::<Vec<_>>()))
    ))
}

fn resumption(case: &CaseSummary) -> Option<String> {
    let certificate_bytes = case.mean(page::CERTIFICATES).filter(|bytes| *bytes > 0.0)?;
    Some(format!(
        "Modelled: resuming every handshake would spare the {} of certificates, {}% of all bytes, and their checks.",
        format_bytes(certificate_bytes),
        format_number(100.0 * certificate_bytes / case.mean(metric::BOTH_WAYS)?)
    ))
}
