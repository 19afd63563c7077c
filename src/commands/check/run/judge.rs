//! Holds what was found against what the user expects.

use std::net::IpAddr;

use tlscost_model::metric::TOTAL;

use crate::commands::check::summary::{Checked, DAYS_LEFT, State, first_to_expire, format_value};
use crate::commands::check::threshold::Threshold;

#[derive(Clone, Default)]
pub struct Expectations {
    pub addresses: Vec<IpAddr>,
    pub statuses: Vec<u16>,
    pub thresholds: Vec<Threshold>,
}

impl Expectations {
    /// Naming an IPv4 address says nothing about the IPv6 ones, and the other way round.
    pub fn judge_addresses(&self, found: &[IpAddr], checked: &mut Checked) {
        let is_expected = |address: &IpAddr| self.addresses.contains(address);
        let is_covered = |address: &&IpAddr| {
            (self.addresses.iter()).any(|expected| expected.is_ipv4() == address.is_ipv4())
        };
        let matches =
            found.iter().any(is_expected) && found.iter().filter(is_covered).all(is_expected);
        if !self.addresses.is_empty() && !matches {
            let (found, expected) = (list(found), list(&self.addresses));
            let problem = format!("the address is {found}, not {expected}");
            checked.report(State::Critical, problem);
        }
    }

    /// Of a request that failed, only the certificate is judged, if it came.
    pub fn judge(&self, checked: &mut Checked) {
        let is_answered = checked.value(TOTAL).is_some();
        if let Some(status) = checked.http_status.filter(|_| is_answered) {
            self.judge_status(status, checked);
        }
        let mut thresholds: Vec<&Threshold> = self.thresholds.iter().collect();
        thresholds.retain(|threshold| {
            is_answered || (threshold.metric == DAYS_LEFT && !checked.expiries.is_empty())
        });
        thresholds.sort_by_key(|threshold| std::cmp::Reverse(threshold.state));
        let mut reported = Vec::new();
        for threshold in thresholds {
            if !reported.contains(&&threshold.metric)
                && let Some((state, problem)) = breach(threshold, checked)
            {
                checked.report(state, problem);
                reported.push(&threshold.metric);
            }
        }
    }

    /// Without a list, as check_http judges it.
    fn judge_status(&self, status: u16, checked: &mut Checked) {
        if self.statuses.is_empty() {
            match status {
                ..400 => {}
                400..500 => checked.report(State::Warning, format!("HTTP status {status}")),
                _ => checked.report(State::Critical, format!("HTTP status {status}")),
            }
        } else if !self.statuses.contains(&status) {
            let problem = format!("HTTP status {status}, not {}", list(&self.statuses));
            checked.report(State::Critical, problem);
        }
    }
}

fn breach(threshold: &Threshold, checked: &Checked) -> Option<(State, String)> {
    let Threshold { metric, range, .. } = threshold;
    let Some(value) = checked.value(metric) else {
        let problem = format!("{metric} has a threshold, but this check did not give it");
        return Some((State::Unknown, problem));
    };
    let shown = |value| format_value(metric, value);
    let problem = match value {
        _ if !threshold.alerts(value) => return None,
        ..0.0 if metric == DAYS_LEFT => format!("the {} has expired", first_to_expire(checked)),
        _ if metric == DAYS_LEFT => format!(
            "the {} expires in {}",
            first_to_expire(checked),
            shown(value)
        ),
        _ if range.alerts_inside => format!("{metric} is {}, within {range}", shown(value)),
        _ if value < range.low => {
            format!("{metric} is {}, under {}", shown(value), shown(range.low))
        }
        _ => format!("{metric} is {}, over {}", shown(value), shown(range.high)),
    };
    Some((threshold.state, problem))
}

fn list(items: &[impl ToString]) -> String {
    let items: Vec<String> = items.iter().map(ToString::to_string).collect();
    items.join(" or ")
}
