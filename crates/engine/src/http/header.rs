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

/// It names the header but never its value, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum HeaderError {
    #[error("a header is written 'Name: value'")]
    Syntax,
    #[error("the header {0} holds a line break or control character")]
    ControlCharacter(String),
    #[error("{0} cannot be set: it follows from the body")]
    Framing(String),
}

impl FromStr for Header {
    type Err = HeaderError;

    fn from_str(text: &str) -> Result<Self, HeaderError> {
        let (name, value) = text
            .split_once(':')
            .filter(|(name, _)| Self::is_token(name.trim()))
            .ok_or(HeaderError::Syntax)?;
        let header = Self::new(name.trim(), value.trim());
        if header.value.chars().any(|c| c.is_control() && c != '\t') {
            return Err(HeaderError::ControlCharacter(header.name));
        }
        if header.is("content-length") || header.is("transfer-encoding") {
            return Err(HeaderError::Framing(header.name));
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
