//! Gives each case the case that it is compared with, and lists that one first.

use std::collections::HashMap;

use serde_json::Value;
use tlscost_model::UsageError;
use tlscost_model::plan::Case;
use tlscost_model::settings::Settings;

use super::rule::{BaselineRule, Fields};

pub(super) fn assign(
    cases: Vec<Case>,
    rule: Option<&BaselineRule>,
) -> Result<Vec<Case>, UsageError> {
    let all = Vec::from_iter(cases.iter().map(|case| &case.settings));
    let mut comparable: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, settings) in all.iter().enumerate() {
        comparable
            .entry(conditions(settings, rule))
            .or_default()
            .push(index);
    }
    let all_fields = Vec::from_iter(all.iter().map(|settings| settings.fields()));
    let selects = |(case, fields)| rule.is_some_and(|rule| rule.selects(case, fields));
    let is_selected = Vec::from_iter(cases.iter().zip(&all_fields).map(selects));
    if let Some(rule) = rule.filter(|_| !is_selected.contains(&true)) {
        return Err(rule.unmatched(&all_fields));
    }
    let mut baselines = vec![None; all.len()];
    for members in comparable.values() {
        match rule {
            Some(_) => by_rule(members, &is_selected, &all, &all_fields, &mut baselines),
            None => by_default(members, &all, &mut baselines),
        }
    }
    Ok(in_order(&cases, &baselines))
}

/// What a case and its baseline must share: all that is not TLS's, or named by the rule.
fn conditions(settings: &Settings, rule: Option<&BaselineRule>) -> String {
    let mut shared = settings.in_plaintext();
    // A rule picks among cases as they were given, and not as their plaintext twins would be.
    if rule.is_some() {
        shared.workload = settings.workload.clone();
    }
    (shared.workload.url, shared.workload.target) = (None, None);
    shared.workload.connection = shared.workload.connection.in_plaintext();
    let mut shared = shared.fields();
    shared.retain(|key, _| rule.is_none_or(|rule| !rule.frees(key)));
    Value::Object(shared).to_string()
}

/// The plaintext twin of the same address, else the first plaintext case, else the first case.
fn by_default(members: &[usize], all: &[&Settings], baselines: &mut [Option<usize>]) {
    let (plaintext, secure): (Vec<usize>, Vec<usize>) = members
        .iter()
        .partition(|index| all[**index].tls().is_none());
    let first = plaintext.first().copied().unwrap_or(members[0]);
    for &index in members {
        baselines[index] = Some(first).filter(|first| *first != index);
    }
    for index in secure {
        if let Some(&twin) = plaintext
            .iter()
            .find(|twin| address(all[**twin]) == address(all[index]))
        {
            baselines[index] = Some(twin);
            baselines[twin] = None;
        }
    }
}

/// The selected case that is most like each other one. Plaintext is not priced against TLS.
fn by_rule(
    members: &[usize],
    is_selected: &[bool],
    all: &[&Settings],
    all_fields: &[Fields],
    baselines: &mut [Option<usize>],
) {
    let (selected, others): (Vec<usize>, Vec<usize>) =
        members.iter().partition(|index| is_selected[**index]);
    for index in others {
        let differences = |candidate: &usize| {
            all_fields[index]
                .iter()
                .filter(|(key, value)| all_fields[*candidate].get(*key) != Some(value))
                .count()
        };
        let candidates = selected
            .iter()
            .copied()
            .filter(|candidate| all[index].tls().is_some() || all[*candidate].tls().is_none());
        baselines[index] = candidates.min_by_key(differences);
    }
}

/// A baseline never has one itself, so one pass is enough.
fn in_order(all: &[Case], baselines: &[Option<usize>]) -> Vec<Case> {
    let (mut cases, mut ids) = (Vec::new(), vec![None; all.len()]);
    for index in (0..all.len()).flat_map(|index| baselines[index].into_iter().chain([index])) {
        if ids[index].is_none() {
            ids[index] = Some(cases.len());
            let baseline = baselines[index].and_then(|baseline| ids[baseline]);
            cases.push(Case {
                id: cases.len(),
                baseline,
                ..all[index].clone()
            });
        }
    }
    cases
}

/// The host and path, without scheme and port.
fn address(settings: &Settings) -> Option<(String, String)> {
    let url = url::Url::parse(settings.workload.url.as_ref()?).ok()?;
    Some((url.host_str()?.to_owned(), url.path().to_owned()))
}
