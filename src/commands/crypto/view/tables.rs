//! The tables that the terminal and the page share.

use tlscost_model::metric::{ENERGY, MODELLED_ENERGY};
use tlscost_model::units::{format_count, format_number, format_size};
use tlscost_report::html::Unit;
use tlscost_report::table::Table;
use tlscost_report::wording::{ABSENT, or_absent};

use crate::commands::crypto::primitives::record::{Operation, Row};
use crate::commands::crypto::summary::{
    BYTES_PER_S, Bearer, CRYPTO_PER_BYTE, Cost, Costs, Figure, IO_PER_BYTE, OPERATION, PER_BYTE,
};

const SIZES_PER_TABLE: usize = 6;
const RUNS_PER_TABLE: usize = 4;
pub const INDENT: usize = 2;
/// This form goes down to nanoseconds.
pub const SECONDS: Unit = Unit::Si("s");

pub struct Titled {
    pub title: String,
    pub table: Table,
}

impl Titled {
    pub fn new(title: &str, headings: &str, rows: impl Iterator<Item = Vec<String>>) -> Self {
        Self {
            title: title.to_owned(),
            table: Table::new(headings, rows),
        }
    }

    pub fn text(&self) -> String {
        format!("{}\n{}", self.title, self.table.text(INDENT))
    }
}

/// Every table that has rows. `verbose` adds each size's interval, and key set-up's.
pub fn all(costs: &Costs, verbose: bool) -> Vec<Titled> {
    let results = &costs.results;
    let mut tables = by_size(results, "Speed in MB/s", BYTES_PER_S, 1e-6, verbose);
    tables.extend([
        key_setup(results),
        public_key(results),
        load(costs),
        files(results),
    ]);
    for (name, source) in [(ENERGY, "Measured"), (MODELLED_ENERGY, "Modelled")] {
        let title = format!("{source} energy above idle");
        let per_byte = format!("{name}{PER_BYTE}");
        tables.extend(by_size(
            results,
            &format!("{title}, in nJ/B"),
            &per_byte,
            1e9,
            verbose,
        ));
        tables.push(energy(results, &title, name));
    }
    tables.push(unavailable(results));
    tables.retain(|titled| !titled.table.is_empty());
    tables
}

/// Each row's median in several runs, against the first run that has it.
pub fn side_by_side(runs: &[(String, &Costs)]) -> Vec<Titled> {
    let mut names: Vec<String> = Vec::new();
    for cost in runs.iter().flat_map(|(_, costs)| &costs.results) {
        let name = full_name(&cost.row);
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let line = |name: &String, shown: &[(String, &Costs)]| {
        let time_in = |(_, costs): &(String, &Costs)| {
            let mut results = costs.results.iter();
            results
                .find(|cost| full_name(&cost.row) == *name)?
                .operation_s()
        };
        let first = runs.iter().find_map(time_in);
        let cells = shown.iter().map(|run| match time_in(run).zip(first) {
            Some((s, first)) => format!("{} {:.2}×", SECONDS.format(s), s / first),
            None => ABSENT.to_owned(),
        });
        [name.clone()].into_iter().chain(cells).collect()
    };
    let table = |shown: &[(String, &Costs)]| {
        let labels = shown.iter().map(|(label, _)| textwrap::fill(label, 16));
        let headings = [String::new()].into_iter().chain(labels).collect();
        Titled {
            title: "Time for one operation, and as a multiple of the first".to_owned(),
            table: Table::headed(headings, names.iter().map(|name| line(name, shown))),
        }
    };
    runs.chunks(RUNS_PER_TABLE).map(table).collect()
}

pub fn is_public_key(cost: &Cost) -> bool {
    cost.row.block_bytes.is_none() && cost.row.operation != Operation::KeySetup
}

pub fn is_bulk(cost: &Cost) -> bool {
    cost.row.block_bytes.is_some() && cost.row.files.is_none()
}

fn by_size(results: &[Cost], title: &str, metric: &str, scale: f64, verbose: bool) -> Vec<Titled> {
    let bulk: Vec<&Cost> = (results.iter())
        .filter(|cost| is_bulk(cost) && cost.metric(metric).is_some())
        .collect();
    let mut sizes: Vec<u64> = bulk
        .iter()
        .filter_map(|cost| cost.row.block_bytes)
        .collect();
    sizes.sort_unstable();
    sizes.dedup();
    let line = |group: &[&Cost], sizes: &[u64]| {
        let figures = sizes.iter().map(|&size| {
            let cost = group.iter().find(|cost| cost.row.block_bytes == Some(size));
            cost?.metric(metric)
        });
        let widest = figures
            .clone()
            .filter_map(|figure| figure?.margin())
            .reduce(f64::max);
        let cells = figures.map(|figure| match figure {
            Some(f) if verbose => format!("{}\n{}", format_number(f.median * scale), margin(f)),
            Some(f) => format_number(f.median * scale),
            None => ABSENT.to_owned(),
        });
        let start = [group[0].row.name(), bits(&group[0].row)];
        start
            .into_iter()
            .chain(cells)
            .chain([percent(widest)])
            .collect()
    };
    let table = |sizes: &[u64]| {
        let columns: Vec<String> = sizes.iter().map(|&size| format_size(size)).collect();
        let groups = bulk.chunk_by(|a, b| a.row.name() == b.row.name());
        let headings = format!("|bits|{}|widest", columns.join("|"));
        Titled::new(title, &headings, groups.map(|group| line(group, sizes)))
    };
    sizes.chunks(SIZES_PER_TABLE).map(table).collect()
}

fn key_setup(results: &[Cost]) -> Titled {
    let setups = results
        .iter()
        .filter(|cost| cost.row.operation == Operation::KeySetup);
    let lines = setups.filter_map(|cost| {
        let (row, time) = (&cost.row, cost.metric(OPERATION)?);
        Some(vec![
            row.algorithm.clone(),
            bits(row),
            count(row.key_bytes),
            count(row.digest_bytes),
            SECONDS.format(time.median),
            margin(time),
        ])
    });
    Titled::new("Key set-up", "|bits|key, B|tag, B|time|", lines)
}

fn public_key(results: &[Cost]) -> Titled {
    let lines = results
        .iter()
        .filter(|cost| is_public_key(cost))
        .filter_map(|cost| {
            let (row, time) = (&cost.row, cost.metric(OPERATION)?);
            Some(vec![
                row.name(),
                bits(row),
                count(row.key_bytes),
                count(row.signature_bytes.or(row.ciphertext_bytes)),
                format_number(cost.rate()?.median),
                SECONDS.format(time.median),
                margin(time),
            ])
        });
    let headings = "|bits|public\nkey, B|signature or\nciphertext, B|a second|time|";
    Titled::new("Public-key operations", headings, lines)
}

fn load(costs: &Costs) -> Titled {
    let lines = costs.signature_load.iter().map(|load| {
        let ratio = format_number((load.sign_s / load.verify_s).max(load.verify_s / load.sign_s));
        let bearer = match load.borne_by {
            Bearer::Server => format!("the server, {ratio}×"),
            Bearer::Client => format!("the client, {ratio}×"),
            Bearer::Both => "both".to_owned(),
        };
        let [sign, verify] = [load.sign_s, load.verify_s].map(|s| SECONDS.format(s));
        vec![load.algorithm.clone(), sign, verify, bearer]
    });
    let headings = "|server signs|client verifies|the load is on";
    Titled::new("Who bears a signature's load", headings, lines)
}

fn files(results: &[Cost]) -> Titled {
    let lines = results.iter().filter_map(|cost| {
        let (files, rate) = (cost.row.files?, cost.rate()?);
        let per_byte = |name| {
            let figure = cost.metric(name);
            figure.map_or(ABSENT.to_owned(), |f| format_number(f.median * 1e9))
        };
        Some(vec![
            cost.row.name()
                + if files.key_per_file {
                    ", a key each"
                } else {
                    ""
                },
            format!("{} × {}", files.count, format_size(files.file_bytes)),
            format_size(cost.row.block_bytes?),
            per_byte(IO_PER_BYTE),
            per_byte(CRYPTO_PER_BYTE),
            format_number(rate.median / 1e6),
            margin(rate),
        ])
    });
    let headings = "|files|buffer|I/O,\nns/B|crypto,\nns/B|MB/s|";
    Titled::new("Files, by the wall clock", headings, lines)
}

fn energy(results: &[Cost], title: &str, metric: &str) -> Titled {
    let lines = results
        .iter()
        .filter(|cost| !is_bulk(cost))
        .filter_map(|cost| {
            let (name, unit) = match cost.row.files {
                Some(_) => (format!("{metric}{PER_BYTE}"), "J/B"),
                None => (metric.to_owned(), "J"),
            };
            let figure = cost.metric(&name)?;
            Some(vec![
                full_name(&cost.row),
                Unit::Si(unit).format(figure.median),
                margin(figure),
            ])
        });
    Titled::new(title, "|each|", lines)
}

fn unavailable(results: &[Cost]) -> Titled {
    let lines = results.iter().filter_map(|cost| {
        let name = match cost.row.block_bytes {
            Some(_) => full_name(&cost.row),
            None => cost.row.algorithm.clone(),
        };
        Some(vec![name, cost.row.skipped.clone()?])
    });
    Titled::new("Unavailable", "|why", lines)
}

pub fn full_name(row: &Row) -> String {
    let mut name = row.name();
    if let Some(size) = row.block_bytes {
        name += &format!(", {}", format_size(size));
    }
    if let Some(files) = row.files {
        name += &format!(", {} × {}", files.count, format_size(files.file_bytes));
        name += if files.key_per_file {
            ", a key each"
        } else {
            ""
        };
    }
    name
}

fn bits(row: &Row) -> String {
    count(row.security_bits.map(u64::from)) + if row.weak { "!" } else { "" }
}

fn count(value: Option<u64>) -> String {
    value.map_or(ABSENT.to_owned(), |value| format_count(value as f64))
}

fn margin(figure: &Figure) -> String {
    percent(figure.margin())
}

fn percent(share: Option<f64>) -> String {
    or_absent(share, |share| format!("±{:.1}%", 100.0 * share))
}
