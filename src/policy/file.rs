//! A policy as people write it in TOML.

use clap::ValueEnum;
use tlscost_model::settings::{TlsChoices, Version};
use tlscost_model::text;
use tlscost_tls::suites;
use tlscost_tls::wire::groups;
use toml::de::{DeTable, DeValue};

use super::Policy;

const RULES: [&str; 4] = ["versions", "ciphers", "groups", "key_types"];

/// Why a policy's text cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("{0}")]
    Syntax(String),
    #[error("line {0}: {1}")]
    At(usize, Box<Mistake>),
    #[error("'{0}' is given twice")]
    Twice(String),
    #[error("'{key}' is not a key of a policy: did you mean '{nearest}'?")]
    UnknownKey { key: String, nearest: String },
    #[error("'{0}' is missing: a policy lists {rules}", rules = RULES.join(", "))]
    Missing(&'static str),
    #[error("'auths' is empty, so nothing is allowed")]
    NoAuths,
    #[error("a name in quotes belongs here, not this {0}")]
    NotAName(&'static str),
    #[error(transparent)]
    Suite(#[from] suites::UnknownSuite),
    #[error("'{0}' is not a group: see `tlscost list groups`")]
    Group(String),
    #[error("'{name}' is not a {what}: give one of {known}")]
    Choice {
        name: String,
        what: &'static str,
        known: String,
    },
}

/// Every rule must be there: one left out by mistake must not allow everything.
pub fn parse(name: &str, text: &str) -> Result<Policy, Mistake> {
    let text = text.replace('\u{a0}', " ");
    let at = |offset: usize, mistake| {
        let lines_before = text.bytes().take(offset).filter(|byte| *byte == b'\n');
        Mistake::At(lines_before.count() + 1, Box::new(mistake))
    };
    let table = DeTable::parse(&text)
        .map_err(|error| Mistake::Syntax(text::toml_mistake(&text, &error)))?;
    let mut policy = Policy {
        name: name.to_owned(),
        source: None,
        allows: TlsChoices::default(),
    };
    let mut seen = Vec::new();
    for (written, value) in table.get_ref() {
        let key = written.get_ref().trim().to_lowercase().replace('-', "_");
        if seen.contains(&key) {
            return Err(at(written.span().start, Mistake::Twice(key)));
        }
        if key == "source" {
            let source = word(value.get_ref()).map_err(|reason| at(value.span().start, reason))?;
            policy.source = Some(source).filter(|source| !source.trim().is_empty());
        } else if RULES.contains(&key.as_str()) || key == "auths" {
            let items = value.get_ref().as_array();
            if key == "auths" && items.is_some_and(|items| items.is_empty()) {
                return Err(at(value.span().start, Mistake::NoAuths));
            }
            for item in items.map_or(std::slice::from_ref(value), |items| &items[..]) {
                allow(&mut policy.allows, &key, item.get_ref())
                    .map_err(|reason| at(item.span().start, reason))?;
            }
        } else {
            let nearest =
                text::nearest(&key, RULES.into_iter().chain(["source", "auths"]), 1).join("");
            let key = text::printable(&key);
            let reason = Mistake::UnknownKey { key, nearest };
            return Err(at(written.span().start, reason));
        }
        seen.push(key);
    }
    match RULES
        .iter()
        .find(|rule| !seen.iter().any(|key| key == *rule))
    {
        Some(rule) => Err(Mistake::Missing(rule)),
        None => Ok(policy),
    }
}

/// An item may be a list in the manner of OpenSSL or nginx, as in `"X25519:P-256"`.
fn allow(allows: &mut TlsChoices, rule: &str, item: &DeValue) -> Result<(), Mistake> {
    let names = word(item)?.replace("TLS ", "TLS");
    let names = names.split(|c: char| c == ':' || c == ',' || c.is_whitespace());
    for name in names.filter(|name| !name.is_empty()) {
        match rule {
            "versions" => add(&mut allows.versions, version(name)?),
            "ciphers" => add(&mut allows.ciphers, suites::parse(name)?.name.to_owned()),
            "groups" => add(&mut allows.groups, group(name)?),
            "auths" => add(&mut allows.auths, choice("kind of authentication", name)?),
            _ => add(&mut allows.key_types, choice("key type", name)?),
        }
    }
    Ok(())
}

fn add<T: PartialEq>(list: &mut Vec<T>, value: T) {
    if !list.contains(&value) {
        list.push(value);
    }
}

fn word(value: &DeValue) -> Result<String, Mistake> {
    match value {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Float(number) => Ok(number.as_str().to_owned()),
        other => Err(Mistake::NotAName(other.type_str())),
    }
}

fn version(name: &str) -> Result<Version, Mistake> {
    let name = name.to_lowercase();
    match name.trim_start_matches("tls").trim_start_matches('v') {
        "1" if name.starts_with("tls") => Ok(Version::Tls10),
        number => choice("TLS version", number),
    }
}

fn group(name: &str) -> Result<String, Mistake> {
    let found = groups::by_name(name).map(|group| group.name.to_owned());
    found.ok_or_else(|| Mistake::Group(name.to_owned()))
}

fn choice<T: ValueEnum + ToString>(what: &'static str, name: &str) -> Result<T, Mistake> {
    T::from_str(name, true).map_err(|_| {
        let known: Vec<String> = T::value_variants().iter().map(T::to_string).collect();
        Mistake::Choice {
            name: name.to_owned(),
            what,
            known: known.join(", "),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::settings::KeyType;

    const WRITTEN: &str = "Versions = 'TLSv1.2 TLSv1.3'\nCIPHERS = [\n'ECDHE-ECDSA-AES128-GCM-SHA256',\n]\n\
        groups = 'x25519:prime256v1'\nkey-types\u{a0}= ['ECDSA-P256', 'ecdsa-p256']\n";

    #[test]
    fn the_spellings_of_servers_settings_are_read() {
        let allows = parse("p", WRITTEN).unwrap().allows;
        assert_eq!(allows.versions, [Version::Tls12, Version::Tls13]);
        assert_eq!(allows.ciphers, ["TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"]);
        assert_eq!(allows.groups, ["X25519", "P-256"]);
        assert_eq!(allows.key_types, [KeyType::EcdsaP256]);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (right, wrong, error) in [
            (
                "groups",
                "group",
                "line 5: 'group' is not a key of a policy: did you mean 'groups'?",
            ),
            ("GCM-SHA256", "GCM-SHA257", "line 3: "),
            ("TLSv1.2", "1,1", "line 1: '1' is not a TLS version"),
            ("groups", "# groups", "'groups' is missing"),
            (
                "groups",
                "versions = 1.3\ngroups",
                "'versions' is given twice",
            ),
        ] {
            let found = parse("p", &WRITTEN.replace(right, wrong))
                .err()
                .unwrap()
                .to_string();
            assert!(found.contains(error), "{found}");
        }
    }
}
