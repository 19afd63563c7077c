//! The ranking as rows of text, for the terminal and the page alike.

use tlscost_model::units::format_bytes;
use tlscost_model::units::format_life;
use tlscost_report::table::Table;

use crate::commands::advise::summary::{Advice, Objective, Purpose, Ranked};

pub const LEGEND: &str = "Each with its share of fresh handshakes and keep-alive probes. Rows without a \
    number are only to compare with. = tied with the cheapest; * no other candidate is as good on every count.";

/// Its heading, and its cell for a row that has the figure.
type Column<'a> = (String, Box<dyn Fn(&Ranked) -> Option<String> + 'a>);

/// What is minimised, for a transaction and a day; the data of a month; the battery's life.
pub fn long_run(advice: &Advice) -> Table {
    let objective = advice.minimise;
    let a_day =
        move |ranked: &Ranked| Some(objective.format(*ranked.per_day.get(objective.key())?));
    let a_month = |ranked: &Ranked| ranked.bytes_per_month.map(format_bytes);
    let mut columns: Vec<Column> = vec![
        count(objective),
        ("a day".to_owned(), Box::new(a_day)),
        ("data\na month".to_owned(), Box::new(a_month)),
    ];
    for (wanted, source) in [("measured", "meter"), ("modelled", "model")] {
        let life = move |ranked: &Ranked| {
            let (_, life_s) = ranked.battery_lives().find(|(kind, _)| *kind == wanted)?;
            Some(format_life(life_s))
        };
        columns.push((format!("battery,\nby {source}"), Box::new(life)));
    }
    let title = format!(
        "{} confirmed, of {} screened",
        advice.ranking.len(),
        advice.screened.len()
    );
    table(advice, title, columns)
}

pub fn every_count(advice: &Advice) -> Table {
    table(
        advice,
        "one transaction".to_owned(),
        Objective::ALL.map(count).into(),
    )
}

fn count(objective: Objective) -> Column<'static> {
    let cell = move |ranked: &Ranked| Some(objective.format(ranked.value(objective)?));
    (objective.noun().replace(' ', "\n"), Box::new(cell))
}

/// Leaves out the columns that no candidate has a figure for.
fn table(advice: &Advice, title: String, mut columns: Vec<Column>) -> Table {
    columns.retain(|(_, cell)| advice.ranking.iter().any(|ranked| cell(ranked).is_some()));
    let row = |(place, ranked): (Option<usize>, &Ranked)| {
        let cells = columns
            .iter()
            .map(|(_, cell)| cell(ranked).unwrap_or("-".to_owned()));
        [marked(place, ranked)].into_iter().chain(cells).collect()
    };
    let headings = columns.iter().map(|(heading, _)| heading.clone());
    Table::headed(
        [title].into_iter().chain(headings).collect(),
        everything(advice).map(row),
    )
}

/// The candidates with their places from 1, then what they are compared with.
pub fn everything(advice: &Advice) -> impl Iterator<Item = (Option<usize>, &Ranked)> {
    let places = (1..).map(Some).zip(&advice.ranking);
    places.chain(advice.references.iter().map(|ranked| (None, ranked)))
}

pub fn label(ranked: &Ranked) -> String {
    let mut label = ranked.name.clone();
    label.extend(ranked.purposes.iter().map(|purpose| match purpose {
        Purpose::CommonDefault => " (default)",
        Purpose::Today => " (today)",
        Purpose::Batched => " (batched)",
        Purpose::SingleChange => " (one change)",
        Purpose::Plaintext | Purpose::PostQuantum => "",
    }));
    label
}

pub fn numbered(place: Option<usize>, ranked: &Ranked) -> String {
    let place = place.map(|place| format!("{place}. ")).unwrap_or_default();
    place + &label(ranked)
}

fn marked(place: Option<usize>, ranked: &Ranked) -> String {
    let marks = match (ranked.tied, ranked.unbeaten) {
        (true, true) => " =*",
        (true, false) => " =",
        (false, true) => " *",
        (false, false) => "",
    };
    numbered(place, ranked) + marks
}
