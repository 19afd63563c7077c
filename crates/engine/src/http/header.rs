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
    pub(super) role: Role,
}

/// Where a header stands in a request, as in curl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Among those that a client adds by itself.
    Usual,
    /// After those, in the user's order.
    Given,
    /// Nowhere: it only takes out the usual one of its name.
    Removal,
}

impl Header {
    pub(super) fn new(name: &str, value: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            value: value.into(),
            role: Role::Usual,
        }
    }

    /// One that a flag of its own sets, such as `--user-agent`. An empty value takes it out.
    pub fn usual(name: &str, value: &str) -> Result<Self, HeaderError> {
        Self::checked(name, value, (!value.is_empty()).then_some(Role::Usual))
    }

    /// The Content-Length header that `text` is, if it states this `length`.
    pub fn stating(text: &str, length: u64) -> Option<Self> {
        let (name, value) = text.split_once(':')?;
        let header = Self::checked(name.trim(), value.trim(), Some(Role::Given)).ok()?;
        (header.is("content-length") && header.value == length.to_string()).then_some(header)
    }

    fn checked(name: &str, value: &str, role: Option<Role>) -> Result<Self, HeaderError> {
        if value.chars().any(|c| c.is_control() && c != '\t') {
            return Err(HeaderError::ControlCharacter(name.to_owned()));
        }
        Ok(Self {
            role: role.unwrap_or(Role::Removal),
            ..Self::new(name, value)
        })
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
        // curl's `Name;` sends a header with no value, since `Name:` takes one out.
        let empty = text.trim().strip_suffix(';').map(|name| (name, "", true));
        let valued = text.split_once(':');
        let valued = valued.map(|(name, value)| (name, value, !value.trim().is_empty()));
        let (name, value, is_sent) = (valued.or(empty))
            .filter(|(name, ..)| Self::is_token(name.trim()))
            .ok_or(HeaderError::Syntax)?;
        let header = Self::checked(name.trim(), value.trim(), is_sent.then_some(Role::Given))?;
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
