//! A power log's result for people.

use tlscost_energy::total::Total;
use tlscost_energy::units::{format_joules, format_share, format_watts};
use tlscost_model::units::{format_count, format_number, format_seconds, plural};
use tlscost_report::{Block, Cell, Document, Sheet, Span, blocks, cells};

use super::run::Log;
use crate::comparison::energy::power_over_time;

const PULSES_SHADED: usize = 200;
/// Energy outside the pulses is shown from this share of a pulse's own.
const NOTABLE_SHARE: f64 = 0.05;
const COLUMNS: [&str; 6] = [
    "label",
    "file",
    "start_s",
    "duration_s",
    "energy_j",
    "mean_power_w",
];

/// A section for each log.
pub fn document(logs: &[Log]) -> Document<'_> {
    let sheet = Sheet::new(COLUMNS, logs.iter().flat_map(rows));
    let mut document = Document::new("Energy from a power log").sheet(sheet);
    for Log { header, measured } in logs {
        let total = &measured.total;
        let shaded = measured
            .pulses
            .iter()
            .take(PULSES_SHADED)
            .map(|pulse| Span {
                label: "marked".to_owned(),
                from: pulse.start_s,
                to: pulse.start_s + pulse.duration_s,
            });
        document = document.titled_section(
            header.label.as_ref().unwrap_or(&total.file),
            blocks![
                Block::facts(facts(total)),
                power_over_time("Power over time", &measured.power, shaded.collect()),
                Block::paragraph(total.log.describe()),
            ],
        );
    }
    match logs {
        [Log { header, .. }] => document.environment(&header.environment, &header.repeat),
        _ => document,
    }
}

/// A row for each pulse, or else one for the whole window.
fn rows(Log { header, measured }: &Log) -> impl Iterator<Item = Vec<Cell>> {
    let (total, pulses) = (&measured.total, &measured.pulses);
    let whole = (pulses.is_empty()).then_some((total.from_s, total.duration_s, total.energy_j));
    let spans = (pulses.iter()).map(|pulse| (pulse.start_s, pulse.duration_s, pulse.energy_j));
    spans.chain(whole).map(|(start_s, duration_s, energy_j)| {
        let (label, power_w) = (header.label.as_deref(), energy_j / duration_s);
        cells![label, &total.file, start_s, duration_s, energy_j, power_w]
    })
}

fn facts(total: &Total) -> Vec<(&'static str, String)> {
    let less_idle = (total.idle_w).map_or(String::new(), |idle_w| {
        format!(", less an idle of {}", format_watts(idle_w))
    });
    let from = if total.from_s > 0.0 {
        format!(", from {}", format_seconds(total.from_s))
    } else {
        String::new()
    };
    let mut facts = vec![
        ("Duration", format_seconds(total.duration_s) + &from),
        (
            "Energy",
            format!("{}, measured{less_idle}", format_joules(total.energy_j)),
        ),
        ("Mean power", format_watts(total.mean_power_w)),
    ];
    if let Some(pulses) = &total.pulses {
        let interval = match pulses.low.zip(pulses.high) {
            Some((low, high)) => format!("95%: {} to {}", format_joules(low), format_joules(high)),
            None => "too few for an interval".to_owned(),
        };
        facts.push((
            "Each pulse",
            format!(
                "{} ({}; {interval}), {} at {}",
                format_joules(pulses.energy_j),
                plural(pulses.count, "pulse"),
                format_seconds(pulses.duration_s),
                format_watts(pulses.mean_power_w)
            ),
        ));
        let is_notable = |joules: &f64| *joules > NOTABLE_SHARE * pulses.energy_j.abs();
        if let Some(joules) = pulses.unmarked_j.filter(is_notable) {
            let fact = format!(
                "{} more for each pulse, while the pin is low",
                format_joules(joules)
            );
            facts.push(("Unmarked", fact));
        }
    }
    if let Some(charge) = &total.battery {
        let mut parts = vec![format!("{} of a charge", format_share(charge.share))];
        parts.extend(
            charge.life_s.map(|life_s| {
                format!("it lasts {} h at this load", format_number(life_s / 3600.0))
            }),
        );
        let counts = [
            (charge.pulses_in_life, "pulses a charge at this pace"),
            (charge.pulses_per_charge, "if only the pulses drew on it"),
        ];
        parts.extend(counts.into_iter().filter_map(|(times, words)| {
            Some(format!("{} {words}", format_count(times?.floor())))
        }));
        facts.push(("Battery", parts.join("; ")));
    }
    facts
}
