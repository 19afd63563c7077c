//! A security policy: the versions, suites, groups and keys that may be advised.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use serde::Deserialize;

use crate::host::files;
use crate::model::UsageError;
use crate::model::settings::Version;
use crate::plan::{self, Choices, TlsChoices};
use crate::tls::suites;
use crate::wire::groups;

const BUILT_IN: [(&str, &str); 3] = [
    ("modern", include_str!("policies/modern.toml")),
    ("intermediate", include_str!("policies/intermediate.toml")),
    ("post-quantum", include_str!("policies/post-quantum.toml")),
];

pub struct Policy {
    pub name: String,
    pub source: Option<String>,
    pub allows: TlsChoices,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    source: Option<String>,
    versions: Vec<toml::Value>,
    ciphers: Vec<String>,
    groups: Vec<String>,
    #[serde(alias = "key-types")]
    key_types: Vec<String>,
}

impl Policy {
    /// A built-in policy's name, or the path of a TOML file.
    pub fn load(name: &str) -> Result<Self> {
        let text = match BUILT_IN
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
        {
            Some((_, text)) => (*text).to_owned(),
            None if Path::new(name).exists() => files::read_text(Path::new(name))?,
            None => {
                let known = BUILT_IN.map(|(known, _)| known).join(", ");
                return Err(UsageError(format!(
                    "there is no policy '{name}': give one of {known}, or a TOML file"
                ))
                .into());
            }
        };
        let policy = Self::parse(name, &text)
            .map_err(|reason| UsageError(format!("policy {name}: {reason}")))?;
        match policy.last_straw() {
            None => Ok(policy),
            Some(rule) => Err(UsageError(format!(
                "nothing meets the policy {name}: its rule '{rule}' excludes the last candidate"
            ))
            .into()),
        }
    }

    fn parse(name: &str, text: &str) -> Result<Self, String> {
        let written: Written = toml::from_str(text).map_err(|error| {
            let line = error
                .span()
                .map(|span| format!("line {}: ", text[..span.start].matches('\n').count() + 1));
            format!("{}{}", line.unwrap_or_default(), error.message())
        })?;
        let version = |value: &toml::Value| {
            choice::<Version>("TLS version", value.to_string().trim_matches('"'))
        };
        let group = |name: &String| {
            groups::by_name(name)
                .map(|group| group.name.to_owned())
                .ok_or(format!(
                    "'{name}' is not a group: see `tlscost list groups`"
                ))
        };
        let allows = TlsChoices {
            versions: written
                .versions
                .iter()
                .map(version)
                .collect::<Result<_, _>>()?,
            ciphers: written
                .ciphers
                .iter()
                .map(|name| Ok(suites::parse(name)?.name.to_owned()))
                .collect::<Result<_, String>>()?,
            groups: written.groups.iter().map(group).collect::<Result<_, _>>()?,
            key_types: written
                .key_types
                .iter()
                .map(|name| choice("key type", name))
                .collect::<Result<_, _>>()?,
            ..TlsChoices::default()
        };
        Ok(Self {
            name: name.to_owned(),
            source: written.source,
            allows,
        })
    }

    /// Applies the rules in turn, and names the one after which nothing is left.
    fn last_straw(&self) -> Option<&'static str> {
        let TlsChoices {
            versions,
            ciphers,
            groups,
            key_types,
            ..
        } = self.allows.clone();
        let mut so_far = TlsChoices::default();
        let mut leaves_nothing = |is_empty: bool, add: &dyn Fn(&mut TlsChoices)| {
            add(&mut so_far);
            is_empty
                || plan::expand(&Choices {
                    tls: so_far.clone(),
                    sizes: vec![1],
                    ..Choices::default()
                })
                .is_err()
        };
        [
            (
                "versions",
                leaves_nothing(versions.is_empty(), &|tls| {
                    tls.versions.clone_from(&versions)
                }),
            ),
            (
                "ciphers",
                leaves_nothing(ciphers.is_empty(), &|tls| tls.ciphers.clone_from(&ciphers)),
            ),
            (
                "groups",
                leaves_nothing(groups.is_empty(), &|tls| tls.groups.clone_from(&groups)),
            ),
            (
                "key_types",
                leaves_nothing(key_types.is_empty(), &|tls| {
                    tls.key_types.clone_from(&key_types)
                }),
            ),
        ]
        .into_iter()
        .find_map(|(rule, is_last)| is_last.then_some(rule))
    }
}

fn choice<T: ValueEnum + ToString>(what: &str, text: &str) -> Result<T, String> {
    T::from_str(text.trim(), true).map_err(|_| {
        let known: Vec<String> = T::value_variants().iter().map(T::to_string).collect();
        format!("'{text}' is not a {what}: give one of {}", known.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tls::weakness;

    #[test]
    fn built_in_policies_allow_nothing_weak() {
        for (name, _) in BUILT_IN {
            let choices = Choices {
                tls: Policy::load(name).unwrap().allows,
                sizes: vec![1],
                ..Choices::default()
            };
            let (cases, _) = plan::expand(&choices).unwrap();
            assert!(
                cases
                    .iter()
                    .filter_map(|case| case.settings.tls.as_ref())
                    .all(|tls| weakness::of_settings(tls).is_empty())
            );
        }
    }

    #[test]
    fn the_rule_that_leaves_nothing_is_named() {
        let text = "versions = [1.2]\nciphers = ['ECDHE-RSA-AES128-GCM-SHA256']\ngroups = ['x25519']\nkey-types = ['ed25519']";
        assert_eq!(
            Policy::parse("p", text).unwrap().last_straw(),
            Some("key_types")
        );
        let text = text.replace("x25519", "MLKEM768");
        assert_eq!(
            Policy::parse("p", &text).unwrap().last_straw(),
            Some("groups")
        );
    }
}
