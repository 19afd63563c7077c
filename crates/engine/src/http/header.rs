//! A header as the user gives it, and whether it holds a secret.

use std::str::FromStr;

/// A header whose name holds one of these is taken for a credential.
const CREDENTIAL_WORDS: [&str; 8] = [
    "auth",
    "cookie",
    "token",
    "secret",
    "key",
    "password",
    "session",
    "credential",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub name: String,
    pub value: String,
}

impl Header {
    pub(super) fn new(name: &str, value: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            value: value.into(),
        }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn is_credential(&self) -> bool {
        let name = self.name.to_ascii_lowercase();
        !self.value.is_empty() && CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
    }

    /// Whether `text` may stand as a method or a header's name (RFC 9110 section 5.6.2).
    pub fn is_token(text: &str) -> bool {
        !text.is_empty()
            && text
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b))
    }
}

impl FromStr for Header {
    type Err = String;

    /// Errors name the header but never its value, which may be a secret.
    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text
            .split_once(':')
            .filter(|(name, _)| Self::is_token(name.trim()))
            .ok_or("a header is written 'Name: value'")?;
        let header = Self::new(name.trim(), value.trim());
        if header.value.chars().any(|c| c.is_control() && c != '\t') {
            return Err(format!(
                "the header {} holds a line break or control character",
                header.name
            ));
        }
        if header.is("content-length") || header.is("transfer-encoding") {
            return Err(format!(
                "{} cannot be set: it follows from the body",
                header.name
            ));
        }
        Ok(header)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_cannot_smuggle_another() {
        assert!("A: b\r\nC: d".parse::<Header>().is_err());
        assert!("A B: c".parse::<Header>().is_err());
    }
}
