//! Reads two result files and compares them, whichever command made them.

mod change;
mod limits;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use tlscost_host::store::Reader;
use tlscost_model::UsageError;
use tlscost_model::analysis::warnings::across_cases;
use tlscost_model::entry::Header;
use tlscost_model::settings::dimension::{Dimension, distinct};
use tlscost_model::summary::{Origin, Summary};
use tlscost_model::text::printable;
use tlscost_model::warning::{Code, Warning};

pub use self::limits::Limit;
use super::summary::{AdviceChange, Changes};
use crate::commands;
use crate::measurement::several::{self, environment_differences};
use crate::measurement::snapshot::{Item, Kind, Snapshot};
use crate::measurement::{digest, plan_difference};

pub struct Outcome {
    pub summary: Summary<Changes>,
    pub kind: Kind,
    /// False if the runs share no case, or the new one failed to measure a case.
    pub is_measured: bool,
}

/// Two results, with their items matched.
struct Matched<'a> {
    old: &'a Snapshot,
    new: &'a Snapshot,
    /// The items that both have, old then new.
    pairs: Vec<[&'a Item; 2]>,
}

pub fn compare(old: &Path, new: &Path, limits: &[Limit]) -> Result<Outcome> {
    let mut readers = [Reader::open(old)?, Reader::open(new)?];
    let read = way_to_read(&readers)?;
    digest::prepare(&mut readers)?;
    let [old, new] = readers;
    let other_flags = plan_difference::of_flags(&old.header, &new.header);
    let other_dimensions = other_dimensions(&old.header, &new.header);
    let (old, new) = (read(old)?, read(new)?);
    let rules = limits.iter().map(|limit| limit.rule_for(&new));
    let rules = rules.collect::<Result<Vec<_>, _>>()?;

    let (matched, mut body) = match_and_compare(&old, &new);
    // A name leaves out what all of a run's cases share, so it may not show why two did not match.
    let has_namesakes = (body.only_old.iter()).any(|name| body.only_new.contains(name));
    let differences = [other_flags, other_dimensions.filter(|_| has_namesakes)];
    let mut warnings = Vec::from_iter(differences.into_iter().flatten().map(|difference| {
        let message = format!("The runs were not asked for alike: {difference}.");
        Warning::new(Code::FlagsDiffer, message)
    }));
    warnings.extend(other_environment(&body.old, &body.new, &matched));
    warnings.extend(other_urls(&matched));
    warnings.extend(several::labelled(&body.old.label, &old.run.warnings));
    warnings.extend(several::labelled(&body.new.label, &new.run.warnings));
    warnings.extend(limits::apply(&rules, &matched, &mut body));
    let is_anything_compared = (body.cases.iter())
        .any(|case| !case.metrics.is_empty() || case.old_samples.ok.min(case.new_samples.ok) > 0);
    Ok(Outcome {
        summary: Summary::new("diff", new.run.environment, warnings, body),
        is_measured: new.is_measured && is_anything_compared,
        kind: new.kind,
    })
}

/// The hook of the command that made both files.
fn way_to_read(readers: &[Reader; 2]) -> Result<fn(Reader) -> Result<Snapshot>> {
    let names = readers.each_ref().map(|reader| &reader.header.plan.command);
    if let [Some(old), Some(new)] = names.map(|name| commands::find(name)?.results)
        && old.kind == new.kind
        && let Some(read) = new.snapshot
    {
        return Ok(read);
    }
    let comparable = commands::ALL
        .iter()
        .filter_map(|it| Some((it.results?, it.name)));
    let mut kinds = BTreeMap::<&str, Vec<&str>>::new();
    for (results, name) in comparable.filter(|(results, _)| results.snapshot.is_some()) {
        kinds.entry(results.kind).or_default().push(name);
    }
    let kinds = Vec::from_iter(kinds.values().map(|names| names.join(" or ")));
    bail!(UsageError(format!(
        "diff cannot compare results of {} with results of {}. Both must be of one of these kinds: {}. \
         `tlscost report` shows any result",
        names[0],
        names[1],
        kinds.join("; ")
    )))
}

fn match_and_compare<'a>(old: &'a Snapshot, new: &'a Snapshot) -> (Matched<'a>, Changes) {
    let groups = several::match_items(&[&old.items, &new.items], |item| item.identity.clone());
    let pairs = groups
        .iter()
        .filter_map(|group| Some([group[0]?, group[1]?]));
    let matched = Matched {
        old,
        new,
        pairs: pairs.collect(),
    };
    let only = |side: usize| {
        let alone = groups.iter().filter(|group| group[1 - side].is_none());
        alone
            .filter_map(|group| Some(group[side]?.name.clone()))
            .collect()
    };
    let changes = Changes {
        old: old.run.body.origin(&old.run.environment),
        new: new.run.body.origin(&new.run.environment),
        advice: advice_change(&matched),
        facts: change::of_facts(&old.facts, &new.facts),
        cases: change::of_items(&matched),
        only_old: only(0),
        only_new: only(1),
        limits: Vec::new(),
    };
    (matched, changes)
}

fn advice_change(Matched { old, new, pairs }: &Matched) -> Option<AdviceChange> {
    let (before, after) = (old.choice.as_ref()?, new.choice.as_ref()?);
    let name = |side: &Snapshot, id| Some(side.items.iter().find(|it| it.id == id)?.name.clone());
    let ids = || pairs.iter().map(|[old, new]| (old.id, new.id));
    let changed = !ids().any(|ids| ids == (before.chosen, after.chosen));
    let is_tie = |(old, new)| {
        (old == before.chosen && after.tied.contains(&new))
            || (new == after.chosen && before.tied.contains(&old))
    };
    Some(AdviceChange {
        old: name(old, before.chosen)?,
        new: name(new, after.chosen)?,
        changed,
        tied: changed && ids().any(is_tie),
    })
}

/// Every dimension whose flag was written differently, which may be a matter of spelling alone.
fn other_dimensions(old: &Header, new: &Header) -> Option<String> {
    let all = Vec::from_iter(Dimension::all().filter_map(|dimension| {
        let flag = dimension.flag();
        let [old, new] = [old, new].map(|header| match header.flags.get(&flag) {
            Some(values) => format!("'{}'", values.join("' '")),
            None => "not given".to_owned(),
        });
        (old != new).then(|| format!("--{flag} was {old} and is now {new}"))
    }));
    (!all.is_empty()).then(|| all.join("; "))
}

fn other_urls(matched: &Matched) -> Option<Warning> {
    let moved = (matched.pairs.iter())
        .filter(|[old, new]| old.settings.workload.url != new.settings.workload.url)
        .map(|[old, new]| printable(&format!("{} (was {})", new.name, old.name)));
    let advice = "They are compared because all else is the same.";
    across_cases(
        Code::UrlDiffers,
        "URLs differ",
        &Vec::from_iter(moved),
        advice,
    )
}

fn other_environment(old: &Origin, new: &Origin, matched: &Matched) -> Option<Warning> {
    let mut differences = environment_differences(&old.environment, &new.environment);
    if let Some((old, new)) = old
        .lab_environment
        .as_ref()
        .zip(new.lab_environment.as_ref())
    {
        let mut at_the_lab = environment_differences(old, new);
        at_the_lab.retain(|difference| !differences.contains(difference));
        differences.extend(
            at_the_lab
                .iter()
                .map(|difference| format!("the lab's {difference}")),
        );
    }
    let of_libraries = matched.pairs.iter().filter_map(|[old, new]| {
        let (old, new) = matched.old.case(old).zip(matched.new.case(new))?;
        Some(several::library_differences(&old.libraries, &new.libraries))
    });
    differences.extend(distinct(&Vec::from_iter(of_libraries.flatten())));
    let list = differences.join("; ");
    let message = format!("The environments differ, which may explain a change: {list}.");
    (!differences.is_empty()).then(|| Warning::new(Code::EnvironmentDiffers, message))
}
