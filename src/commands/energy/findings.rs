//! A run's energy in sentences, with what each figure rests on.

use crate::energy::Models;
use crate::energy::radio::Radio;
use crate::energy::units::{format_joules, format_share};
use crate::model::metric;
use crate::model::summary::{CaseSummary, Summary, Warning};
use crate::model::units::{format_count, format_number, format_seconds};

/// The table has the others.
const CASES_TOLD: usize = 3;

pub fn add(summary: &mut Summary, models: &Models, radios: &[&Radio], has_seen_packets: bool) {
    let cases = &summary.body.cases;
    let mut findings = Vec::new();
    for (name, source) in [
        (metric::ENERGY, "Measured"),
        (metric::MODELLED_ENERGY, "Modelled"),
    ] {
        let is_told = |case: &&CaseSummary| case.baseline.is_some() || cases.len() == 1;
        let sentences = cases
            .iter()
            .filter(is_told)
            .filter_map(|case| Some(format!("{source}: {}", cost(case, cases, name, models)?)));
        findings.extend(sentences.take(CASES_TOLD));
    }
    let has_energy = cases.iter().any(|case| {
        case.mean(metric::ENERGY)
            .or(case.mean(metric::MODELLED_ENERGY))
            .is_some()
    });
    findings.extend(radios.iter().map(|radio| radio.describe()));
    if !radios.is_empty() {
        findings.push(pace(models, has_seen_packets));
    }
    findings.extend(whose_cpu(models, summary.environment.cpu.as_deref()));
    summary.body.findings.extend(findings);

    summary
        .warnings
        .extend(radios.iter().filter_map(|radio| radio.warning()));
    let unused = [
        (
            models.battery.is_some() && !has_energy,
            "--battery needs energy from --radio, --device, --meter or --power",
        ),
        (
            models.interval_s.is_some() && radios.is_empty(),
            "--interval needs --radio",
        ),
        (
            models.tail.is_some() && radios.is_empty(),
            "--radio-tail needs --radio",
        ),
    ];
    for (_, message) in unused.into_iter().filter(|(is_unused, _)| *is_unused) {
        summary
            .warnings
            .push(Warning::new("energy_flag_unused", message));
    }
}

fn cost(case: &CaseSummary, cases: &[CaseSummary], name: &str, models: &Models) -> Option<String> {
    let energy_j = case.mean(name)?;
    let mut text = format!("{} takes {}", case.name, format_joules(energy_j));
    if let Some(tail_j) = case
        .mean(metric::MODELLED_TAIL)
        .filter(|_| name == metric::MODELLED_ENERGY)
    {
        text += &format!(" ({} of it the radio's tail)", format_joules(tail_j));
    }
    if let (Some(cost), Some(baseline)) = (
        case.cost_of(name),
        case.baseline.and_then(|id| cases.get(id)),
    ) {
        let side = if cost.difference < 0.0 {
            "less"
        } else {
            "more"
        };
        let doubt = if cost.resolved { "" } else { " (not resolved)" };
        text += &format!(
            ", {} {side} than {}{doubt}",
            format_joules(cost.difference.abs()),
            baseline.name
        );
    }
    if let Some((battery, times)) = models
        .battery
        .and_then(|battery| Some((battery, battery.times(energy_j)?)))
    {
        text += &format!(
            ". That is {} of a charge, or {} transactions a charge",
            format_share(battery.share(energy_j)),
            format_count(times.floor())
        );
    }
    Some(text + ".")
}

fn pace(models: &Models, has_seen_packets: bool) -> String {
    let pace = match models.interval_s {
        Some(interval_s) => format!("A transaction starts every {}.", format_seconds(interval_s)),
        None => "Each sample is one transaction from an idle radio.".to_owned(),
    };
    match has_seen_packets {
        true => pace,
        false => {
            pace + " No packets were seen, so the radio counts as active for the whole connection, as long as it took on this run's network."
        }
    }
}

fn whose_cpu(models: &Models, cpu: Option<&str>) -> Option<String> {
    let whose = format!(
        "The CPU time is that of the machine that ran the test ({})",
        cpu.unwrap_or("CPU unknown")
    );
    let scaled = models
        .cpu_scale
        .map(|scale| format!(", times {} for a modelled client", format_number(scale)));
    match (&models.board, scaled) {
        (None, scaled) => Some(format!("{whose}{}.", scaled?)),
        (Some(board), scaled) => Some(format!(
            "The board is modelled as {} ({}), above idle. Source: {}. {whose}{}.",
            board.name,
            board.description,
            board.source,
            scaled.unwrap_or(
                ", not the board's own unless that is the same: --cpu-scale models a slower one"
                    .to_owned()
            )
        )),
    }
}
