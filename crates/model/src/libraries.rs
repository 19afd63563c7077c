//! The builds of the TLS libraries that made a case's figures.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::entry::Header;
use crate::plan::Case;
use crate::settings::LibraryName;
use crate::summary::Environment;
use crate::trace::Side;

/// One build of a TLS library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LibraryBuild {
    pub name: LibraryName,
    pub version: String,
    /// The options that bear on results, such as the backend and whether assembly is used.
    pub build: String,
}

/// The libraries at the two ends of a case. Both are null in plaintext.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Libraries {
    /// The client's. Null where the client is another program.
    pub library: Option<LibraryBuild>,
    /// The lab's. Null for a real server.
    pub server_library: Option<LibraryBuild>,
}

impl Libraries {
    /// A file that saved none was made with the built-in OpenSSL, which its environments describe.
    pub fn of(case: &Case, header: &Header) -> Self {
        let Some(tls) = case.settings.tls() else {
            return Self::default();
        };
        let built_in = |side, machine: Option<&Environment>| {
            let machine = machine.filter(|_| tls.library_at(side).name == LibraryName::OpenSsl)?;
            Some(LibraryBuild {
                name: LibraryName::OpenSsl,
                version: machine.library_version.strip_prefix("OpenSSL ")?.to_owned(),
                build: machine.library_options.clone(),
            })
        };
        let has_own_client = matches!(header.plan.command.as_str(), "run" | "load" | "advise");
        let own = has_own_client.then_some(&header.environment);
        let saved = case.libraries.clone().unwrap_or_default();
        Self {
            library: saved.library.or_else(|| built_in(Side::Client, own)),
            server_library: (saved.server_library)
                .or_else(|| built_in(Side::Server, header.lab_environment.as_ref())),
        }
    }

    pub fn at(&self, side: Side) -> Option<&LibraryBuild> {
        match side {
            Side::Client => self.library.as_ref(),
            Side::Server => self.server_library.as_ref(),
        }
    }
}

impl fmt::Display for LibraryBuild {
    /// The name and the version's number, without the date that OpenSSL puts behind it.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let number = self.version.split(' ').next().unwrap_or_default();
        write!(f, "{} {number}", self.name.title())
    }
}
