//! Reads the parts of a JSON summary that every command has.

use serde_json::Value;

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    let items = value.as_array();
    items.unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
pub fn cases(summary: &Value) -> &[Value] {
    list(&summary["cases"])
}

#[track_caller]
pub fn figure(case: &Value, metric: &str, statistic: &str) -> f64 {
    match case["metrics"][metric][statistic].as_f64() {
        Some(figure) => figure,
        None => panic!("{} has no {metric}", case["name"]),
    }
}

#[track_caller]
pub fn mean(case: &Value, metric: &str) -> f64 {
    figure(case, metric, "mean")
}

#[track_caller]
pub fn median(case: &Value, metric: &str) -> f64 {
    figure(case, metric, "median")
}

/// The message of the warning with this code.
pub fn find_warning<'a>(summary: &'a Value, code: &str) -> Option<&'a str> {
    let mut warnings = list(&summary["warnings"]).iter();
    let warning = warnings.find(|warning| warning["code"] == code)?;
    Some(warning["message"].as_str().unwrap())
}

pub fn has_warning(summary: &Value, code: &str) -> bool {
    find_warning(summary, code).is_some()
}

/// The message of a warning that must be there.
#[track_caller]
pub fn warning<'a>(summary: &'a Value, code: &str) -> &'a str {
    match find_warning(summary, code) {
        Some(message) => message,
        None => panic!("no {code} in {}", summary["warnings"]),
    }
}
