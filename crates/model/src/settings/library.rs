//! Which TLS library an end of a case uses, and where the user's copy of it is.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::dimension::ValueError;
use super::{CertCompression, LibraryName, TlsChoices, TlsSettings};

/// A value of `--library`: a name, or `NAME=DIR`. It is saved as it was typed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LibraryChoice {
    pub name: LibraryName,
    /// An install prefix or a source tree. Absent for a built-in library or the system's copy.
    pub dir: Option<String>,
}

impl LibraryName {
    /// Whether it is part of the binary, and so needs no driver.
    pub fn is_built_in(self) -> bool {
        matches!(self, Self::OpenSsl | Self::Rustls)
    }

    /// The name as its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Self::OpenSsl => "OpenSSL",
            Self::Rustls => "rustls",
            Self::MbedTls => "Mbed TLS",
            Self::WolfSsl => "wolfSSL",
        }
    }
}

impl TlsSettings {
    /// Whether the user named a library for either end.
    pub fn names_a_library(&self) -> bool {
        self.library.is_some() || self.server_library.is_some()
    }

    /// Leaves out the settings of libraries that only say what holds anyway, so that they mean the
    /// same to a release that lacks them.
    pub fn drop_library_defaults(&mut self) {
        for library in [&mut self.library, &mut self.server_library] {
            library.take_if(|it| it.name == LibraryName::OpenSsl);
        }
        (self.cert_compression).take_if(|it| *it == CertCompression::Off);
    }
}

impl TlsChoices {
    /// Whether a value names a library's folder or header, whose code would be compiled and run.
    pub fn names_a_path(&self) -> bool {
        let mut libraries = self.libraries.iter().chain(&self.server_libraries);
        !self.library_configs.is_empty() || libraries.any(|library| library.dir.is_some())
    }
}

impl From<LibraryName> for LibraryChoice {
    fn from(name: LibraryName) -> Self {
        Self { name, dir: None }
    }
}

impl FromStr for LibraryChoice {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let (name, dir) = (text.split_once('=')).map_or((text, None), |(it, dir)| (it, Some(dir)));
        let name = LibraryName::from_str(name.trim(), true).map_err(|_| {
            ValueError::Breaks(
                "the values are openssl, rustls, mbedtls, wolfssl, mbedtls=DIR and wolfssl=DIR",
            )
        })?;
        if dir.is_some() && name.is_built_in() {
            return Err(ValueError::Breaks(
                "openssl and rustls are built in; only mbedtls and wolfssl take a folder",
            ));
        }
        let dir = dir.map(parse_path).transpose()?;
        Ok(Self { name, dir })
    }
}

/// A path becomes part of a case's name, so it must be fit to show.
pub(super) fn parse_path(text: &str) -> Result<String, ValueError> {
    match text.trim() {
        "" => Err(ValueError::Breaks("the path is empty")),
        path if path.contains(char::is_control) => {
            Err(ValueError::Breaks("the path has a control character"))
        }
        path => Ok(path.to_owned()),
    }
}

impl TryFrom<String> for LibraryChoice {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        text.parse()
    }
}

impl From<LibraryChoice> for String {
    fn from(choice: LibraryChoice) -> Self {
        choice.to_string()
    }
}

impl fmt::Display for LibraryChoice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.dir {
            Some(dir) => write!(f, "{}={dir}", self.name),
            None => self.name.fmt(f),
        }
    }
}

impl JsonSchema for LibraryChoice {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "LibraryChoice".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
