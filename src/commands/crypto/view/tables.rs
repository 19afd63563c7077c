//! The tables of the costs.

use tlscost_model::metric::crypto::{
    BYTES_PER_S, CRYPTO_PER_BYTE, ENERGY_PER_BYTE, IO_PER_BYTE, MODELLED_ENERGY_PER_BYTE, OPERATION,
};
use tlscost_model::metric::{ENERGY, MODELLED_ENERGY};
use tlscost_model::units::{format_count, format_number, format_size};
use tlscost_report::wording::{ABSENT, or_absent};
use tlscost_report::{Table, Unit};

use crate::commands::crypto::summary::{Bearer, Cost, Costs, Figure};
use crate::primitives::record::{Operation, Row};

/// This form goes down to nanoseconds.
pub const SECONDS: Unit = Unit::Si("s");

/// Every table, with its title. `verbose` adds each size's interval.
pub fn all(costs: &Costs, verbose: bool) -> Vec<(String, Table)> {
    let results = &costs.results;
    let tables = [
        (
            "Speed in MB/s",
            by_size(results, BYTES_PER_S, 1e-6, verbose),
        ),
        ("Key set-up", key_setup(results)),
        ("Public-key operations", public_key(results)),
        ("Who bears a signature's load", load(costs)),
        ("Files, by the wall clock", files(results)),
        (
            "Measured energy above idle, in nJ/B",
            by_size(results, ENERGY_PER_BYTE, 1e9, verbose),
        ),
        (
            "Measured energy above idle",
            energy(results, ENERGY, ENERGY_PER_BYTE),
        ),
        (
            "Modelled energy above idle, in nJ/B",
            by_size(results, MODELLED_ENERGY_PER_BYTE, 1e9, verbose),
        ),
        (
            "Modelled energy above idle",
            energy(results, MODELLED_ENERGY, MODELLED_ENERGY_PER_BYTE),
        ),
        ("Unavailable", unavailable(results)),
    ];
    tables
        .map(|(title, table)| (title.to_owned(), table))
        .into()
}

pub fn is_public_key(cost: &Cost) -> bool {
    cost.row.block_bytes.is_none() && cost.row.operation != Operation::KeySetup
}

fn is_bulk(cost: &Cost) -> bool {
    cost.row.block_bytes.is_some() && cost.row.files.is_none()
}

fn by_size(results: &[Cost], metric: &str, scale: f64, verbose: bool) -> Table {
    let bulk: Vec<&Cost> = (results.iter())
        .filter(|cost| is_bulk(cost) && cost.metric(metric).is_some())
        .collect();
    let mut sizes: Vec<u64> = bulk
        .iter()
        .filter_map(|cost| cost.row.block_bytes)
        .collect();
    sizes.sort_unstable();
    sizes.dedup();
    let line = |group: &[&Cost]| -> Vec<String> {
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
    let columns: Vec<String> = sizes.iter().map(|&size| format_size(size)).collect();
    let groups = bulk.chunk_by(|a, b| a.row.name() == b.row.name());
    Table::new(
        &format!("|bits|{}|widest", columns.join("|")),
        groups.map(line),
    )
}

fn key_setup(results: &[Cost]) -> Table {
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
    Table::new("|bits|key, B|tag, B|time|", lines)
}

fn public_key(results: &[Cost]) -> Table {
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
    Table::new(headings, lines)
}

fn load(costs: &Costs) -> Table {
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
    Table::new(headings, lines)
}

fn files(results: &[Cost]) -> Table {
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
    Table::new(headings, lines)
}

fn energy(results: &[Cost], each: &str, per_byte: &str) -> Table {
    let lines = results
        .iter()
        .filter(|cost| !is_bulk(cost))
        .filter_map(|cost| {
            let (name, unit) = match cost.row.files {
                Some(_) => (per_byte, "J/B"),
                None => (each, "J"),
            };
            let figure = cost.metric(name)?;
            Some(vec![
                full_name(&cost.row),
                Unit::Si(unit).format(figure.median),
                margin(figure),
            ])
        });
    Table::new("|each|", lines)
}

fn unavailable(results: &[Cost]) -> Table {
    let is_partly_there = |cost: &Cost| {
        (results.iter())
            .any(|it| it.row.algorithm == cost.row.algorithm && it.row.skipped.is_none())
    };
    let lines = results.iter().filter_map(|cost| {
        let name = match cost.row.block_bytes {
            Some(_) => full_name(&cost.row),
            None if is_partly_there(cost) => cost.row.name(),
            None => cost.row.algorithm.clone(),
        };
        Some(vec![name, cost.row.skipped.clone()?])
    });
    Table::new("|why", lines).text_from(1)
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

pub fn margin(figure: &Figure) -> String {
    percent(figure.margin())
}

fn percent(share: Option<f64>) -> String {
    or_absent(share, |share| format!("±{:.1}%", 100.0 * share))
}
