//! How two runs differ in what was asked of them, in words.

use tlscost_model::entry::Header;
use tlscost_model::plan::Case;
use tlscost_model::settings::dimension::Dimension;

/// Beside the dimensions: the flags that the plan holds in a form that does not depend on spelling,
/// and the lab's token.
const JUDGED_BY_THE_PLAN: [&str; 10] = [
    "urls",
    "cipher-file",
    "baseline",
    "server-delay",
    "blocks",
    "warmup",
    "duration",
    "seed",
    "timeout",
    "token",
];

/// What these commands looked at. It is no flag, and is meant to differ between two results.
const SUBJECTS: [(&str, &str); 2] = [("capture", "file"), ("scan", "hosts")];

/// The first difference. None if the two are the same plan.
pub fn find(old: &Header, new: &Header) -> Option<String> {
    let (before, after) = (&old.plan, &new.plan);
    let is_same = |(a, b): &(&Case, &Case)| (&a.settings, a.baseline) == (&b.settings, b.baseline);
    let other_case = before
        .cases
        .iter()
        .zip(&after.cases)
        .find(|pair| !is_same(pair));
    let (ours, theirs) = (&before.sampling, &after.sampling);
    let seconds = |value: Option<f64>| value.map(|value| format!("{value}s"));
    differs("the command", Some(&before.command), Some(&after.command))
        .or_else(|| {
            differs(
                "the number of cases",
                Some(before.cases.len()),
                Some(after.cases.len()),
            )
        })
        .or_else(|| {
            other_case.map(|(case, _)| format!("the case '{}' has other settings now", case.name))
        })
        .or_else(|| differs("-n", ours.blocks, theirs.blocks))
        .or_else(|| differs("--warmup", ours.warmup, theirs.warmup))
        .or_else(|| {
            differs(
                "--duration",
                seconds(ours.duration_s),
                seconds(theirs.duration_s),
            )
        })
        .or_else(|| differs("--seed", Some(ours.seed), Some(theirs.seed)))
        .or_else(|| {
            differs(
                "--timeout",
                seconds(Some(ours.timeout_s)),
                seconds(Some(theirs.timeout_s)),
            )
        })
        .or_else(|| {
            let logins = |header: &Header| {
                let urls = header.flags.get("urls").into_iter().flatten();
                Some(urls.filter(|url| url.contains("://***@")).count())
            };
            differs(
                "the number of URLs with credentials",
                logins(old),
                logins(new),
            )
        })
        .or_else(|| of_flags(old, new))
}

/// The first difference that neither the cases nor the sampling show.
pub fn of_flags(old: &Header, new: &Header) -> Option<String> {
    let delay = |header: &Header| Some(format!("{}s", header.plan.server_delay_s));
    let mut names = (old.flags.keys().chain(new.flags.keys()))
        .filter(|name| !SUBJECTS.contains(&(old.plan.command.as_str(), name.as_str())));
    differs("--server-delay", delay(old), delay(new)).or_else(|| {
        names.find_map(|name| {
            let value = |header: &Header| match header.flags.get(name)? {
                // A server that was started again has another process id.
                values if values.is_empty() || name == "watch" => Some("given".to_owned()),
                values => Some(format!("'{}'", values.join("' '"))),
            };
            differs(&format!("--{name}"), value(old), value(new)).filter(|_| {
                !JUDGED_BY_THE_PLAN.contains(&name.as_str()) && Dimension::find(name).is_none()
            })
        })
    })
}

fn differs<T: PartialEq + ToString>(what: &str, old: Option<T>, new: Option<T>) -> Option<String> {
    let shown = |value: Option<T>| value.map_or("not given".to_owned(), |value| value.to_string());
    (old != new).then(|| format!("{what} was {} and is now {}", shown(old), shown(new)))
}
