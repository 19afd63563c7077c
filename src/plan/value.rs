//! Reads a dimension's value as the user wrote it, in a flag, `--case` or `--baseline`.

use tlscost_model::settings::dimension::{Dimension, Lists, ValueError};
use tlscost_tls::suites;
use tlscost_tls::wire::groups::{self, GROUPS};

/// Why a text is no value for a dimension.
#[derive(Debug, thiserror::Error)]
pub enum BadValue {
    #[error(transparent)]
    Refused(#[from] ValueError),
    #[error("{0}")]
    NotASuite(String),
    #[error("'{0}' is not a group. The groups are {known}", known = known_groups())]
    NotAGroup(String),
}

/// Appends to the dimension's list. Suites and groups get the names that the catalogue has for them.
pub fn add(dimension: &Dimension, text: &str, lists: &mut Lists) -> Result<(), BadValue> {
    let look_up: fn(&str) -> Result<&'static str, BadValue> = match dimension.key {
        "cipher" => |name| match suites::parse(name) {
            Ok(suite) => Ok(suite.name),
            Err(error) => Err(BadValue::NotASuite(error.to_string())),
        },
        "group" => |name| match groups::by_name(name) {
            Some(group) => Ok(group.name),
            None => Err(BadValue::NotAGroup(name.to_owned())),
        },
        _ => return Ok(dimension.values.add(text, lists)?),
    };
    let names: Result<Vec<_>, _> = text.split(':').map(look_up).collect();
    Ok(dimension.values.add(&names?.join(":"), lists)?)
}

fn known_groups() -> String {
    Vec::from_iter(GROUPS.iter().map(|group| group.name)).join(", ")
}
