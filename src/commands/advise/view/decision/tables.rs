//! The tables of a decision.

use tlscost_energy::units::format_joules;
use tlscost_model::units::{format_bytes, format_number, format_seconds, signed};
use tlscost_report::{Block, Cell, Medium, Row, Sheet, Table, cells};

use crate::commands::advise::scenario::choice::Question;
use crate::commands::advise::scenario::limits::{Checked, Limit};
use crate::commands::advise::scenario::measured::Basis;
use crate::commands::advise::summary::decision::words::{self, percent};
use crate::commands::advise::summary::decision::{Decision, Point, Share};
use crate::commands::advise::summary::{Advice, Objective, Ranked};

const LEGEND: &str = "Each row is the best candidate with that answer, whatever else it must change. The row without TLS keeps the choice's protocols. > marks the choice, and ! a figure that misses its limit.";
const ON_TIES: &str = " A row that is only a little better than the choice is tied with it. The safer or simpler one is then advised, so that every run gives the same answer.";

pub fn figure(limit: Limit, ranked: &Ranked) -> Option<f64> {
    let whole = ranked.whole.as_ref()?;
    match limit {
        Limit::BatteryLife => ranked.battery_life_s.or(ranked.modelled_battery_life_s),
        Limit::MonthlyBytes => ranked.bytes_per_month,
        Limit::Ram => whole.ram_bytes,
        Limit::Latency => {
            // That of an overloaded service is the time on more cores than it may have.
            let lacks_cores = (whole.limits.iter()).any(|it| it.name == Limit::Cores && !it.met);
            (!lacks_cores || whole.latency_cores.is_none()).then_some(whole.latency_s)
        }
        Limit::Cores => whole.cores,
    }
}

/// A page has them as sentences, which fit a phone.
pub fn limits(advice: &Advice) -> Block {
    let cells = |it: &Checked| {
        let [value, outcome] = match it.value {
            // Only an overloaded service has none.
            None if it.name == Limit::Latency => ["ever longer", "missed"].map(str::to_owned),
            None => ["-", "not known"].map(str::to_owned),
            Some(value) => {
                let outcome = if it.met { "met" } else { "missed" };
                [
                    it.name.format(value),
                    format!("{outcome}, by {}", percent(it.gap())),
                ]
            }
        };
        [it.name.format_limit(it.limit), value, outcome]
    };
    let rows = (advice.limits.iter()).map(|it| Row::new(it.name.noun(), cells(it)));
    let facts = advice.limits.iter().map(|it| {
        let [limit, value, outcome] = cells(it);
        (
            it.name.noun(),
            format!("{value}. The limit of {limit} is {outcome}."),
        )
    });
    let table = Table::new("|limit|the choice|outcome", rows).text_from(3);
    Block::group([
        Block::from(table).except(Medium::Page),
        Block::facts(facts).only(Medium::Page),
    ])
}

pub fn breakdown(advice: &Advice, decision: &Decision) -> Table {
    let parts = &decision.breakdown;
    let joules = |it: &Share| {
        (it.energy_per_day_j.or(it.modelled_energy_per_day_j)).filter(|_| !advice.hides_energy)
    };
    let all_j: Option<f64> = parts.iter().map(joules).sum();
    let all_bytes: f64 = parts.iter().map(|it| it.bytes_per_month).sum();
    let pair = |value: f64, all: f64, format: &dyn Fn(f64) -> String| match value {
        0.0 => ["-".to_owned(), "-".to_owned()],
        _ => [format(value), percent(value / all)],
    };
    let row = |name: &str, joules: Option<f64>, bytes: f64| {
        let energy = joules
            .zip(all_j)
            .map(|(joules, all)| pair(joules, all, &format_joules));
        let data = pair(bytes, all_bytes, &|it| Limit::MonthlyBytes.format(it));
        Row::new(name, energy.into_iter().flatten().chain(data))
    };
    let is_shown = |it: &&Share| !decision.is_service || it.bytes_per_month > 0.0;
    let rows = parts
        .iter()
        .filter(is_shown)
        .map(|it| row(words::part(it.part), joules(it), it.bytes_per_month));
    let headings = match all_j {
        Some(_) if parts[0].energy_per_day_j.is_some() => {
            "where it goes|measured energy\na day|share|data\na month|share"
        }
        Some(_) => "where it goes|modelled energy\na day|share|data\na month|share",
        None => "where it goes|data a month|share",
    };
    Table::new(headings, rows.chain([row("all", all_j, all_bytes)]))
}

/// For a service: its cores, and its time at the 99th percentile.
pub fn by_requests(decision: &Decision) -> Vec<Table> {
    let table = |title: &str, cell: fn(&Point) -> String| {
        let counts = decision
            .curves
            .first()
            .into_iter()
            .flat_map(|it| &it.points)
            .enumerate();
        let rows = counts.map(|(place, point)| {
            let cells = decision
                .curves
                .iter()
                .map(|it| it.points.get(place).map_or("-".to_owned(), cell));
            Row::new(point.requests_per_connection.to_string(), cells)
        });
        let names = decision
            .curves
            .iter()
            .map(|it| it.name.replace(" (", "\n(").replace(", ", ",\n"));
        Table::headed(
            [format!("{title},\nby requests on\na connection")]
                .into_iter()
                .chain(names),
            rows,
        )
    };
    vec![
        table("busy cores", |it| {
            it.cores.map_or("-".to_owned(), format_number)
        }),
        table("99th percentile", |it| format_seconds(it.latency_s)),
    ]
}

/// The figures that this scenario is about.
fn columns(advice: &Advice) -> Vec<Limit> {
    let is_service = advice.decision.as_ref().is_some_and(|it| it.is_service);
    let is_limited = |limit: &Limit| advice.limits.iter().any(|it| it.name == *limit);
    let is_known = |limit: &Limit| advice.ranking.iter().any(|it| figure(*limit, it).is_some());
    let is_wanted = |limit: &Limit| *limit != Limit::Ram || !is_service || is_limited(limit);
    Limit::ALL
        .into_iter()
        .filter(is_known)
        .filter(is_wanted)
        .collect()
}

fn figures<'a>(columns: &'a [Limit], ranked: &'a Ranked) -> impl Iterator<Item = String> + 'a {
    columns.iter().map(|limit| {
        let mut limits = ranked.whole.iter().flat_map(|it| &it.limits);
        let mark = if limits.any(|it| it.name == *limit && !it.met) {
            "! "
        } else {
            ""
        };
        let basis = ranked.whole.as_ref().and_then(|whole| match limit {
            Limit::BatteryLife => whole.energy_basis,
            Limit::Cores => whole.server_cpu_basis,
            _ => None,
        });
        let own = if basis == Some(Basis::Measured) {
            "* "
        } else {
            ""
        };
        figure(*limit, ranked).map_or("-".to_owned(), |it| {
            format!("{mark}{own}{}", limit.format(it))
        })
    })
}

fn headings(title: &str, columns: &[Limit]) -> Vec<String> {
    let names = columns.iter().map(|it| it.noun().replacen(' ', "\n", 1));
    [title.to_owned()].into_iter().chain(names).collect()
}

pub fn alternatives(advice: &Advice, decision: &Decision) -> [Block; 2] {
    let (columns, mut rows) = (columns(advice), Vec::new());
    for answers in decision
        .alternatives
        .chunk_by(|a, b| (a.question, &a.job) == (b.question, &b.job))
    {
        let (question, job) = (answers[0].question, &answers[0].job);
        rows.push(Row::heading(match question {
            Question::Protocol | Question::Reuse if decision.jobs.len() > 1 => {
                format!("{} for {job}", words::question(question))
            }
            _ => words::question(question).to_owned(),
        }));
        for answer in answers {
            let ranked = &advice.ranking[answer.place];
            let mut ways = ranked.whole.iter().flat_map(|it| &it.jobs);
            let settings = ways
                .find(|it| it.name == *job)
                .map_or(&ranked.settings, |it| &it.settings);
            let mark = if answer.place == 0 { "> " } else { "" };
            rows.push(
                Row::new(
                    mark.to_owned() + &words::answer(question, settings),
                    figures(&columns, ranked),
                )
                .part(),
            );
        }
    }
    rows.extend((!advice.references.is_empty()).then(|| Row::heading("only to compare with")));
    rows.extend(
        (advice.references.iter())
            .map(|it| Row::new(words::reference(&it.settings), figures(&columns, it)).part()),
    );
    let cost = |place: usize| advice.ranking[place].value(advice.minimise);
    let mut places = decision.alternatives.iter().map(|it| it.place);
    let legend = match places.any(|it| advice.ranking[it].tied && cost(it) < cost(0)) {
        true => format!("{LEGEND}{ON_TIES}"),
        false => LEGEND.to_owned(),
    };
    [
        Table::headed(headings("the other choices", &columns), rows).into(),
        Block::note(match decision.measured.is_empty() {
            true => legend,
            false => format!(
                "{legend} * marks one that rests on your own measurement of that candidate."
            ),
        }),
    ]
}

pub fn ranking(advice: &Advice) -> Table {
    let columns = columns(advice);
    let places = (1..).map(|place| format!("{place}. ")).zip(&advice.ranking);
    let all = places.chain(advice.references.iter().map(|it| (String::new(), it)));
    let rows = all.map(|(place, it)| {
        let tie = if it.tied { " (tied)" } else { "" };
        Row::new(format!("{place}{}{tie}", it.name), figures(&columns, it))
    });
    Table::headed(headings("candidate", &columns), rows)
}

pub fn sensitivities(decision: &Decision) -> Table {
    let change = |share: f64| {
        signed(share, |it| {
            format!("{}{}", if it < 0.0 { "-" } else { "" }, percent(it))
        })
    };
    let rows = (decision.sensitivities.iter())
        .map(|it| Row::new(&it.assumption, [change(it.if_lower), change(it.if_higher)]));
    Table::new(
        "the main figure's change with|a fifth\nless|a quarter\nmore",
        rows,
    )
}

pub fn steps(decision: &Decision) -> Table {
    let rows = decision.steps.iter().map(|step| {
        let name = match (&step.job, &step.settings) {
            (Some(job), Some(settings)) => format!("{job}, {}", settings.workload.connection),
            _ => "keep-alive".to_owned(),
        };
        let server = step.server_cpu_s.map_or("-".to_owned(), format_seconds);
        let times = [step.time_s, step.client_cpu_s].map(format_seconds);
        Row::new(
            name,
            [format_number(step.per_month), format_bytes(step.bytes)]
                .into_iter()
                .chain(times)
                .chain([server]),
        )
    });
    Table::new(
        "one transaction|times\na month|data|time|client\nCPU|server\nCPU",
        rows,
    )
}

pub fn sheet(advice: &Advice) -> Sheet<'_> {
    let last = [
        "modelled_battery_life_s",
        "bytes_per_month",
        "ram_bytes",
        "latency_s",
        "cores",
        "meets_limits",
        "tied",
        "confirmed",
        "battery_life_s",
    ];
    let row = |ranked: &Ranked| {
        let whole = ranked.whole.as_ref();
        let mut row = cells![&ranked.name];
        row.extend(Objective::ALL.map(|objective| Cell::from(ranked.value(objective))));
        row.push(ranked.modelled_battery_life_s.into());
        row.extend(
            Limit::ALL[1..]
                .iter()
                .map(|limit| Cell::from(figure(*limit, ranked))),
        );
        let fits = whole.is_some_and(|it| it.limits.iter().all(|it| it.met));
        row.extend(cells![
            fits,
            ranked.tied,
            whole.is_some_and(|it| it.confirmed),
            ranked.battery_life_s
        ]);
        row
    };
    let columns = ["name"]
        .into_iter()
        .chain(Objective::ALL.map(Objective::key));
    Sheet::new(
        columns.chain(last),
        advice.ranking.iter().chain(&advice.references).map(row),
    )
}
