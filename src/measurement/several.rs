//! Several runs at once: which of their cases are the same, and one summary of them all.

use std::collections::HashMap;

use tlscost_model::libraries::Libraries;
use tlscost_model::settings::{LibraryName, Settings};
use tlscost_model::summary::{CaseSummary, Environment, HasCase, HasComparison, Summary, Verdict};
use tlscost_model::trace::Side;
use tlscost_model::warning::Warning;

/// Sizes are near if they differ by no more than this share of the larger, and these bytes.
const NEAR_SHARE: f64 = 0.2;
const NEAR_BYTES: f64 = 256.0;

/// What decides whether two things of different runs are the same one.
#[derive(Clone, Default)]
pub struct Identity {
    pub exact: String,
    /// It matches what `exact` has left over.
    pub loose: Option<String>,
    /// Tells apart those that are exactly alike otherwise: the nearest in size match, if they are near.
    pub size_bytes: Option<f64>,
}

impl Identity {
    /// Cases are the same if their settings are, or else if only their URLs differ.
    pub fn of(settings: &Settings) -> Self {
        let mut settings = settings.clone();
        settings.workload.noticeable_s = None;
        if let Some(tls) = settings.tls_mut() {
            tls.drop_library_defaults();
        }
        let target = settings.workload.target.take();
        let exact = format!("{settings:?}");
        (settings.workload.url, settings.workload.target) = (None, target);
        Self {
            exact,
            loose: Some(format!("{settings:?}")),
            size_bytes: None,
        }
    }
}

/// Groups the cases that are the same. A group has a place for each run, in order.
pub fn match_cases<'a>(runs: &[&'a Summary]) -> Vec<Vec<Option<&'a CaseSummary>>> {
    let lists = Vec::from_iter(runs.iter().map(|run| run.body.cases.as_slice()));
    match_items(&lists, |case| Identity::of(&case.settings))
}

/// As [`match_cases`], for anything with an identity.
pub fn match_items<'a, T>(
    runs: &[&'a [T]],
    identity: impl Fn(&T) -> Identity,
) -> Vec<Vec<Option<&'a T>>> {
    // Each group goes by the identity of its first member.
    let (mut groups, mut firsts) = (Vec::<Vec<Option<&T>>>::new(), Vec::new());
    for (run, items) in runs.iter().enumerate() {
        let own = Vec::from_iter(items.iter().map(&identity));
        let partners = partners(&firsts, &own);
        for ((item, identity), partner) in items.iter().zip(own).zip(partners) {
            let group = partner.unwrap_or_else(|| {
                groups.push(vec![None; runs.len()]);
                firsts.push(identity);
                groups.len() - 1
            });
            groups[group][run] = Some(item);
        }
    }
    groups
}

/// For each of `new`, its place among `known`. Those that are equally alike pair up in order.
fn partners(known: &[Identity], new: &[Identity]) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; new.len()], vec![false; known.len()]);
    for (ours, theirs) in near_in_size(known, new) {
        if partners[ours].is_none() && !std::mem::replace(&mut is_taken[theirs], true) {
            partners[ours] = Some(theirs);
        }
    }
    let keys: [fn(&Identity) -> Option<&String>; 2] = [
        |it| it.size_bytes.is_none().then_some(&it.exact),
        |it| it.loose.as_ref(),
    ];
    for key in keys {
        let mut open: HashMap<&String, Vec<usize>> = HashMap::new();
        for (index, identity) in known.iter().enumerate().rev() {
            if let Some(key) = key(identity).filter(|_| !is_taken[index]) {
                open.entry(key).or_default().push(index);
            }
        }
        let unmatched = partners.iter_mut().zip(new).filter(|(it, _)| it.is_none());
        for (partner, identity) in unmatched {
            let found = key(identity).and_then(|key| open.get_mut(key)?.pop());
            *partner = found.inspect(|&index| is_taken[index] = true);
        }
    }
    partners
}

/// The places in `new` and in `known` of each pair that differs only a little in size, nearest first.
fn near_in_size(known: &[Identity], new: &[Identity]) -> impl Iterator<Item = (usize, usize)> {
    let mut pairs = Vec::new();
    for (ours, own) in new.iter().enumerate() {
        let Some(size) = own.size_bytes else { continue };
        let alike = (known.iter().enumerate()).filter(|(_, other)| other.exact == own.exact);
        pairs.extend(alike.filter_map(|(theirs, other)| {
            let distance = (size - other.size_bytes?).abs();
            let is_near = distance <= NEAR_SHARE * size.max(other.size_bytes?) + NEAR_BYTES;
            is_near.then_some((distance, ours, theirs))
        }));
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs.into_iter().map(|(_, ours, theirs)| (ours, theirs))
}

/// One summary with the cases of all the runs, numbered anew. None for a single run. What describes
/// a whole run is the first one's.
pub fn join<Body: HasComparison + Clone>(runs: &[Summary<Body>]) -> Option<Summary<Body>> {
    let mut joined = runs.first().filter(|_| runs.len() > 1)?.clone();
    let all = joined.body.comparison_mut();
    (joined.warnings, all.findings, all.cases, all.budgets) = Default::default();
    for summary in runs {
        let run = summary.body.comparison();
        let (origin, offset) = (run.origin(&summary.environment), all.cases.len());
        let label = &origin.label;
        joined.warnings.extend(labelled(label, &summary.warnings));
        all.complete &= run.complete;
        (all.findings).extend(
            run.findings
                .iter()
                .map(|finding| format!("{label}: {finding}")),
        );
        for mut case in run.cases.iter().cloned() {
            let common = case.common_mut();
            common.id += offset;
            common.baseline = common.baseline.map(|id| offset + id);
            common.label.clone_from(&run.label);
            all.cases.push(case);
        }
        all.budgets
            .extend(run.budgets.iter().map(|verdict| Verdict {
                case: offset + verdict.case,
                ..verdict.clone()
            }));
        all.results.push(origin);
    }
    Some(joined)
}

/// A run's warnings, each with the run's label before it.
pub fn labelled(label: &str, warnings: &[Warning]) -> Vec<Warning> {
    let labelled = |it: &Warning| Warning::new(it.code.clone(), format!("{label}: {}", it.message));
    warnings.iter().map(labelled).collect()
}

/// Each fact that differs, as `name: old, then new`.
pub fn environment_differences(old: &Environment, new: &Environment) -> Vec<String> {
    let facts = |machine: &Environment| {
        [
            ("CPU", machine.cpu.clone()),
            ("cores", machine.cores.map(|count| count.to_string())),
            ("governor", machine.governor.clone()),
            ("architecture", Some(machine.architecture.clone())),
            ("system", Some(machine.os.clone())),
            ("kernel", machine.kernel.clone()),
            ("library", Some(machine.library_version.clone())),
            ("library options", Some(machine.library_options.clone())),
            ("tlscost", Some(machine.tool_version.clone())),
            ("build", Some(machine.build.clone())),
        ]
    };
    let shown = |fact: Option<String>| fact.unwrap_or_else(|| "unknown".to_owned());
    (facts(old).into_iter().zip(facts(new)))
        .filter(|(old, new)| old != new)
        .map(|((name, old), (_, new))| format!("{name} was {}, is {}", shown(old), shown(new)))
        .collect()
}

/// As [`environment_differences`], for the libraries of one case. The built-in OpenSSL is part of
/// the environment.
pub fn library_differences(old: &Libraries, new: &Libraries) -> Vec<String> {
    let at = |side: Side| {
        let (old, new) = old.at(side).zip(new.at(side))?;
        let end = side.name();
        match new.name {
            LibraryName::OpenSsl => None,
            _ if old.version != new.version => {
                Some(format!("the {end}'s library was {old}, is {new}"))
            }
            _ => (old.build != new.build).then(|| {
                format!(
                    "the build of the {end}'s {new} was {}, is {}",
                    old.build, new.build
                )
            }),
        }
    };
    [Side::Client, Side::Server]
        .into_iter()
        .filter_map(at)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::analysis::fixtures::summarise;

    fn run(urls: &[&str]) -> Summary {
        let mut summary = summarise(urls, []);
        for case in &mut summary.body.cases {
            case.settings.workload.url = Some(case.name.clone());
            case.settings.workload.target = Some(case.id);
        }
        summary
    }

    #[test]
    fn cases_match_by_url_first_and_then_by_place() {
        let (old, new) = (run(&["a", "b", "c"]), run(&["b", "a", "moved", "added"]));
        let names: Vec<Vec<&str>> = (match_cases(&[&old, &new]).iter())
            .map(|group| {
                group
                    .iter()
                    .map(|case| case.map_or("", |case| &case.name))
                    .collect()
            })
            .collect();
        assert_eq!(
            names,
            [["a", "a"], ["b", "b"], ["c", "moved"], ["", "added"]]
        );
    }
}
