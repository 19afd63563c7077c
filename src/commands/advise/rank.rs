//! Ranks the confirmed candidates, and puts the summary's cases in that order.

use std::collections::BTreeMap;

use tlscost_energy::battery::{Battery, meter_idle_w};
use tlscost_energy::transaction::ABOVE_IDLE;
use tlscost_model::metric::MODELLED_ENERGY;
use tlscost_model::settings::{Connection, Settings};
use tlscost_model::summary::{CaseSummary, Source, Summary};
use tlscost_model::units::format_seconds;
use tlscost_model::warning::{Code, Warning};

use super::summary::{Advice, Advised, Brief, Counts, Objective, Purpose, Ranked, Role};
use super::tie::Judge;
use super::{Ledger, answer, configuration, cycle, protection};

const DAY_S: f64 = 86_400.0;
const MONTH_DAYS: f64 = 30.0;

pub fn conclude(summary: Summary, ledger: &Ledger, brief: &Brief) -> Summary<Advised> {
    let Summary {
        format,
        command,
        environment,
        mut warnings,
        body: mut comparison,
    } = summary;
    let mut brief = brief.clone();
    for (id, case) in comparison.cases.iter().enumerate().take(brief.roles.len()) {
        brief.roles[id].fresh_share =
            cycle::fresh_share(&case.settings, brief.roles[id].batch, &brief);
    }
    let brief = &brief;
    let meter_idle_w = meter_idle_w(&comparison.cases);
    let today = (comparison.cases.iter().zip(&brief.roles))
        .find(|(_, role)| role.purposes.contains(&Purpose::Today))
        .map(|(case, _)| &case.settings);
    let all = comparison.cases.iter().filter_map(|case| {
        Some(Ranked {
            gives_up: protection::given_up(today, &case.settings, brief.expects_client_auth),
            ..figures(case, ledger, brief, meter_idle_w)?
        })
    });
    let is_candidate = |ranked: &Ranked| ranked.case.is_some_and(|id| brief.roles[id].is_candidate);
    let (mut ranking, references): (Vec<Ranked>, Vec<Ranked>) = all.partition(is_candidate);
    let mut links = (ranking.iter()).filter_map(|ranked| ranked.settings.link.as_ref());
    let judge = Judge::new(ledger, &brief.roles, brief.objective, brief)
        .with_loss(links.any(|link| link.delivery() < 1.0));
    order(&mut ranking, &judge);
    warnings.extend(ranking.first().and_then(|choice| overrun(choice, brief)));
    let lacks_idle = brief.battery_j.is_some() && brief.modelled_idle_w.is_none();
    warnings.extend(lacks_idle.then(|| {
        let message = "The result file does not hold the idle draw, so there is no battery life: \
                       run advise again.";
        Warning::new(Code::NoIdleDraw, message)
    }));
    let mut advice = Advice {
        minimise: brief.objective,
        policy: brief.policy.clone(),
        every_s: brief.every_s,
        assumptions: brief.assumptions.clone(),
        configuration: ranking
            .first()
            .map(|choice| configuration::of(&choice.settings, today, brief))
            .unwrap_or_default(),
        ranking,
        references,
        screened_by: brief.screened_by,
        screened: brief.screened.clone(),
    };
    // Before the cases are renumbered, while their ids are those of the plan.
    comparison.findings = answer::write(&advice, &brief.remarks, &judge);
    comparison.cases = reorder(
        &comparison.cases,
        &mut advice.ranking,
        &mut advice.references,
    );
    Summary {
        format,
        command,
        environment,
        warnings,
        body: Advised { comparison, advice },
    }
}

fn overrun(choice: &Ranked, brief: &Brief) -> Option<Warning> {
    let time_s = choice
        .value(Objective::Time)
        .filter(|time_s| *time_s > brief.every_s)?;
    let message = format!(
        "A transaction takes {}, so one cannot follow another every {}. The figures for a day, a \
         month and the battery do not hold: raise --every.",
        format_seconds(time_s),
        format_seconds(brief.every_s)
    );
    Some(Warning::new(Code::ScheduleTooTight, message))
}

/// None for a case that could not be measured. Plaintext has no TLS heap, and stays.
fn figures(
    case: &CaseSummary,
    ledger: &Ledger,
    brief: &Brief,
    meter_idle_w: Option<f64>,
) -> Option<Ranked> {
    let role = brief.roles.get(case.id).filter(|_| case.samples.ok > 0)?;
    let value = |objective| ledger.estimate(case.id, role, objective, brief.probe);
    if role.is_candidate {
        value(brief.objective)?;
    }
    let a_day = |objective| {
        value(objective)
            .filter(|_| objective != Objective::Memory)
            .map(|value| value * DAY_S / brief.every_s)
    };
    let by_key = |value: &dyn Fn(Objective) -> Option<f64>| -> BTreeMap<String, f64> {
        Objective::ALL
            .into_iter()
            .filter_map(|objective| Some((objective.key().to_owned(), value(objective)?)))
            .collect()
    };
    let life_s = |idle_w: Option<f64>, above_idle_j: Option<f64>| {
        let capacity_j = brief.battery_j?;
        Battery { capacity_j }.life_s(idle_w?, above_idle_j?, brief.every_s)
    };
    // While the radio is awake for a request or a probe, it does not draw its idle power too.
    let modelled_above_idle_j = || {
        let of_request = case.mean(ABOVE_IDLE)? - case.mean(MODELLED_ENERGY)?;
        let of_probe = brief.probe.modelled_above_idle_j - brief.probe.modelled_energy_j;
        Some(value(Objective::ModelledEnergy)? + (of_request + role.probes * of_probe) / role.batch)
    };
    Some(Ranked {
        case: Some(case.id),
        name: case.name.clone(),
        settings: case.settings.clone(),
        purposes: role.purposes.clone(),
        per_transaction: by_key(&value),
        per_day: by_key(&a_day),
        counts_per_day: counts_per_day(&case.settings, role, brief.every_s),
        gives_up: Vec::new(),
        bytes_per_month: a_day(Objective::Bytes).map(|bytes| bytes * MONTH_DAYS),
        battery_life_s: life_s(meter_idle_w, value(Objective::Energy)),
        modelled_battery_life_s: life_s(brief.modelled_idle_w, modelled_above_idle_j()),
        tied: false,
        unbeaten: false,
        source: Source::Modelled,
    })
}

/// Cheapest first, but for the winner of a tie.
fn order(ranking: &mut [Ranked], judge: &Judge) {
    let cost = |ranked: &Ranked| ranked.cost(judge.objective);
    ranking.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    let unmarked = ranking.to_vec();
    for ranked in ranking.iter_mut() {
        ranked.unbeaten = !unmarked.iter().any(|other| beats(other, ranked));
    }
    let entrants = (unmarked.iter()).filter_map(|ranked| Some((ranked.case?, &ranked.settings)));
    let Some(winner) = judge.pick(&Vec::from_iter(entrants)) else {
        return;
    };
    let place = ranking.iter().position(|r| r.case == Some(winner));
    let place = place.unwrap_or_default();
    for (index, ranked) in ranking.iter_mut().enumerate() {
        ranked.tied = index <= place || ranked.case.is_some_and(|id| judge.are_tied(winner, id));
    }
    ranking[..=place].rotate_right(1);
    if ranking[1..].iter().all(|ranked| !ranked.tied) {
        ranking[0].tied = false;
    }
}

fn counts_per_day(settings: &Settings, role: &Role, every_s: f64) -> Counts {
    let requests = DAY_S / every_s / role.batch;
    let fresh = match settings.workload.connection {
        Connection::Full => requests,
        _ => requests * role.fresh_share,
    };
    let resumptions = match settings.workload.connection.resumes() {
        true => requests - fresh,
        false => 0.0,
    };
    Counts {
        requests,
        connections: fresh + resumptions,
        full_handshakes: settings.tls().map_or(0.0, |_| fresh),
        resumptions,
        probes: requests * role.probes,
    }
}

fn beats(a: &Ranked, b: &Ranked) -> bool {
    let pairs = || {
        Objective::ALL
            .into_iter()
            .filter_map(|objective| a.value(objective).zip(b.value(objective)))
    };
    pairs().all(|(a, b)| a <= b) && pairs().any(|(a, b)| a < b)
}

/// The baselines, then the ranking. What the policy forbids is left out, so that no script takes it for advice.
fn reorder(
    cases: &[CaseSummary],
    ranking: &mut [Ranked],
    references: &mut [Ranked],
) -> Vec<CaseSummary> {
    let baselines = references
        .iter()
        .filter(|ranked| ranked.purposes.contains(&Purpose::Plaintext));
    let kept: Vec<usize> = baselines
        .chain(ranking.iter())
        .filter_map(|ranked| ranked.case)
        .collect();
    let new_id = |old: Option<usize>| kept.iter().position(|id| Some(*id) == old);
    for ranked in ranking.iter_mut().chain(references) {
        ranked.case = new_id(ranked.case);
    }
    let renumber = |(id, old): (usize, &usize)| CaseSummary {
        id,
        baseline: new_id(cases[*old].baseline),
        ..cases[*old].clone()
    };
    kept.iter().enumerate().map(renumber).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::metric::{self, Metrics};
    use tlscost_model::sample::Sample;

    /// A full handshake takes `full_s`, and a held connection 50 ms, but for one lost packet.
    fn advised(full_s: f64) -> Connection {
        let role = Role {
            batch: 1.0,
            ..Role::default()
        };
        let brief = Brief {
            roles: vec![role; 2],
            ..Brief::default()
        };
        let mut ledger = Ledger::new(2);
        for block in 0..7 {
            for (case, total_s) in [full_s, if block == 4 { 1.05 } else { 0.05 }]
                .into_iter()
                .enumerate()
            {
                ledger.add(&Sample {
                    case,
                    block,
                    metrics: Metrics::from_iter([(metric::TOTAL, total_s)]),
                    ..Sample::default()
                });
            }
        }
        let mut ranking =
            [(0, Connection::Full), (1, Connection::KeptAlive)].map(|(id, connection)| {
                let mut case = CaseSummary {
                    id,
                    ..CaseSummary::default()
                };
                (case.samples.ok, case.settings.workload.connection) = (7, connection);
                figures(&case, &ledger, &brief, None).unwrap()
            });
        let judge = Judge::new(&ledger, &brief.roles, brief.objective, &brief);
        order(&mut ranking, &judge);
        ranking[0].settings.workload.connection
    }

    #[test]
    fn a_tie_goes_to_the_simplest_only_if_it_is_close() {
        assert_eq!(
            [0.05005, 0.15].map(advised),
            [Connection::Full, Connection::KeptAlive]
        );
    }
}
