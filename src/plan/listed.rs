//! `--case 'NAME: key=value key=value'`: a case that the user lists and names.

use tlscost_model::settings::LibraryChoice;
use tlscost_model::settings::dimension::{Dimension, Lists};
use tlscost_model::text::{self, excerpt};

use super::value::{self, BadValue};

const MAX_NAME_CHARACTERS: usize = 100;
/// How much of a user's word an error repeats.
const SHOWN_BYTES: usize = 60;

/// One `--case`.
#[derive(Debug)]
pub struct Listed {
    pub name: String,
    pub lists: Lists,
}

/// What is wrong with a `--case`. A value is repeated only under a key that holds no secret.
#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    #[error("a case needs a name: write 'NAME: key=value key=value', as in 'old: tls=1.2'")]
    NoName,
    #[error(
        "a case's name has up to {MAX_NAME_CHARACTERS} characters, with no control character and no ': '"
    )]
    BadName,
    #[error("no case can be named 'plaintext': each gets its plaintext baseline without asking")]
    NamedPlaintext,
    #[error("two cases are named '{0}'")]
    NamedTwice(String),
    #[error("the case '{0}': {1}")]
    Within(String, Box<Self>),
    #[error("a quotation mark is not closed")]
    OpenQuote,
    #[error("write each setting as key=value, with no space beside the =")]
    NotAPair,
    #[error(
        "unknown key '{key}'. Did you mean '{nearest}'? A case takes the flags that take a list; the others hold for all cases, and go outside it"
    )]
    UnknownKey { key: String, nearest: String },
    #[error("'{0}' is given twice")]
    Twice(&'static str),
    #[error("'{0}' needs a value")]
    NoValue(&'static str),
    #[error("'{value}' is no value for '{key}': {reason}")]
    BadValue {
        key: &'static str,
        value: String,
        reason: BadValue,
    },
}

/// The keys of the cases of one command, which is a bit of `dimension::offered`.
pub struct Keys(pub u8);

impl Listed {
    /// A case that has no settings yet.
    pub fn named(name: &str) -> Result<Self, CaseError> {
        let name = name.trim();
        let is_bad = name.chars().count() > MAX_NAME_CHARACTERS
            || name.contains(text::is_obeyed)
            || name.contains(": ");
        match name {
            "" => Err(CaseError::NoName),
            _ if is_bad => Err(CaseError::BadName),
            _ if name.eq_ignore_ascii_case("plaintext") => Err(CaseError::NamedPlaintext),
            _ => Ok(Self {
                name: name.to_owned(),
                lists: Lists::default(),
            }),
        }
    }

    /// Reads `NAME: key=value key=value`.
    pub fn parse(text: &str, keys: &Keys) -> Result<Self, CaseError> {
        // A colon within a value, as in cipher=A:B, comes after an = and has no space behind it.
        let tight = || text.split_once(':').filter(|(name, _)| !name.contains('='));
        let bare = || Some((text.trim_end().strip_suffix(':')?, ""));
        let (name, settings) =
            (text.split_once(": ").or_else(bare).or_else(tight)).ok_or(CaseError::NoName)?;
        let mut case = Self::named(name)?;
        match case.read(settings, keys) {
            Ok(()) => Ok(case),
            Err(error) => Err(CaseError::Within(case.name, error.into())),
        }
    }

    /// Spaces or commas part the settings, and commas the values of a list.
    fn read(&mut self, settings: &str, keys: &Keys) -> Result<(), CaseError> {
        // To a shell, a # would begin a comment and hide the rest.
        let words = shlex::split(&settings.replace(" #", " \\#")).ok_or(CaseError::OpenQuote)?;
        let mut pairs: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut is_list_open = false;
        for word in &words {
            for (index, piece) in word.split(',').map(str::trim).enumerate() {
                match (piece.split_once('='), pairs.last_mut()) {
                    _ if piece.is_empty() => {}
                    // A value with an = of its own, as in library=openssl,mbedtls=DIR.
                    (Some((name, _)), Some((_, values)))
                        if (index > 0 || is_list_open) && name.parse::<LibraryChoice>().is_ok() =>
                    {
                        values.push(piece)
                    }
                    (Some((key, value)), _) if !key.is_empty() => pairs.push((key, vec![value])),
                    (None, Some((_, values))) if index > 0 || is_list_open => values.push(piece),
                    _ => return Err(CaseError::NotAPair),
                }
            }
            is_list_open = word.ends_with(',');
        }
        (pairs.iter()).try_for_each(|(key, values)| self.set(key, values, keys))
    }

    /// Gives one setting its values.
    pub fn set(&mut self, key: &str, values: &[&str], keys: &Keys) -> Result<(), CaseError> {
        let dimension = keys.find(key)?;
        let key = dimension.key;
        if dimension.values.count(&self.lists) > 0 {
            return Err(CaseError::Twice(key));
        }
        if values.is_empty() || values.contains(&"") {
            return Err(CaseError::NoValue(key));
        }
        values.iter().try_for_each(|text| {
            value::add(dimension, text, &mut self.lists).map_err(|reason| {
                let value = excerpt(text.as_bytes(), SHOWN_BYTES);
                CaseError::BadValue { key, value, reason }
            })
        })
    }
}

impl Keys {
    fn find(&self, key: &str) -> Result<&'static Dimension, CaseError> {
        let flag = key
            .trim()
            .trim_start_matches('-')
            .to_lowercase()
            .replace('_', "-");
        let offered = || Dimension::all().filter(|it| it.is_offered_by(self.0));
        let is_letter = |it: &Dimension| it.short.is_some_and(|short| short.to_string() == flag);
        if let Some(dimension) = offered().find(|it| it.flag() == flag || is_letter(it)) {
            return Ok(dimension);
        }
        let known = Vec::from_iter(offered().map(Dimension::flag));
        Err(CaseError::UnknownKey {
            key: excerpt(key.as_bytes(), SHOWN_BYTES),
            nearest: text::nearest(&flag, known.iter().map(String::as_str), 1).concat(),
        })
    }
}

#[cfg(test)]
mod tests {
    use tlscost_model::settings::dimension::offered;

    use super::*;

    fn parse(text: &str) -> Result<Listed, CaseError> {
        Listed::parse(text, &Keys(offered::RUN))
    }

    #[test]
    fn a_case_as_people_write_it_equals_a_clean_one() {
        let clean = parse("a b: key-type=rsa-2048 group=X25519:P-256 size=1,2").unwrap();
        assert_eq!(clean.lists.workload.sizes, [1, 2]);
        for text in [
            "a b:key_type=RSA-2048 group=x25519:p-256 size=1,2",
            " a b :  Key-Type=rsa-2048,group=X25519:P-256, size=1, 2 ",
            "a b: --key-type='rsa-2048' group=\"X25519:P-256\" size=1..2:1",
        ] {
            let case = parse(text).unwrap();
            assert_eq!((&case.name, &case.lists), (&clean.name, &clean.lists));
        }
    }

    #[test]
    fn a_name_may_hold_what_settings_hold() {
        for name in ["rtt=5", "9:30", "a, b", "it's #1"] {
            for rest in [":", ": group=X25519:P-256"] {
                assert_eq!(parse(&format!("{name}{rest}")).unwrap().name, name);
            }
        }
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, reason) in [
            ("tls=1.2 group=X25519:P-256", "needs a name"),
            (": tls=1.2", "needs a name"),
            ("a\x1b[2J: tls=1.2", "no control character"),
            ("Plaintext:", "plaintext baseline"),
            ("a: tls='1.2", "not closed"),
            ("a: tls=1.2 resumed", "key=value"),
            ("a: tls=1.2 # size=1", "key=value"),
            ("a: tls = 1.2", "key=value"),
            ("a: ciphre=x", "Did you mean 'cipher'?"),
            ("a: psk=00", "and go outside it"),
            ("a: tls=1.2 TLS=1.3", "'tls' is given twice"),
            ("a: tls=", "'tls' needs a value"),
            ("a: tls=1.4", "'1.4' is no value for 'tls': the values are"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(reason), "{text}: {error}");
        }
    }
}
