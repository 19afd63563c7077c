//! The TLS libraries: what an adapter must provide, and which one an end of a case uses.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use tlscost_host::machine;
use tlscost_model::settings::{Auth, Connection, KeyType, ResumeBy, TlsSettings, Version};
use tlscost_model::summary::Environment;
use tlscost_model::trace::Side;

pub use crate::context::Context;
use crate::openssl::OpenSsl;
pub use crate::openssl::random_bytes;
use crate::primitives::Primitives;
use crate::suites::{self, Suite};
use crate::wire::groups::{self, Group};
use crate::{ClientSetup, ServerSetup};

/// The first is the default.
static LIBRARIES: [&dyn Library; 1] = [&OpenSsl];

/// A TLS library's adapter. It makes contexts, and they make [`crate::Session`]s.
pub trait Library: Sync {
    /// Which library this is, for results and messages.
    fn about(&self) -> About;

    /// Runs before any other use of the library, and hooks its allocator to [`crate::heap`].
    fn init(&self);

    /// Whether the library can do this as a client, or as a server.
    fn has(&self, feature: Feature, side: Side) -> bool;

    /// Does all the work that connections can share, so that none of them pays for it.
    fn client(&self, setup: ClientSetup) -> Result<Arc<dyn Context>>;

    /// The same for the lab's end.
    fn server(&self, setup: ServerSetup) -> Result<Arc<dyn Context>>;

    /// The library's algorithms, one by one.
    fn primitives(&self) -> &dyn Primitives;
}

/// What a library says of itself.
pub struct About {
    pub name: &'static str,
    pub version: String,
    /// The build's options that bear on results.
    pub build: String,
}

/// Something that a case asks of a library.
#[derive(Clone, Copy)]
pub enum Feature {
    Version(Version),
    Suite(&'static Suite),
    Group(&'static Group),
    KeyType(KeyType),
    Auth(Auth),
    Connection(Connection),
    ResumeBy(ResumeBy),
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Version(version) => write!(f, "TLS {version}"),
            Self::Suite(suite) => f.write_str(suite.name),
            Self::Group(group) => f.write_str(group.name),
            Self::KeyType(key) => write!(f, "{key} certificates"),
            Self::Auth(auth) => write!(f, "{auth} authentication"),
            Self::Connection(connection) => write!(f, "{connection} connections"),
            Self::ResumeBy(means) => write!(f, "resumption by {means}"),
        }
    }
}

/// A case asks for what the library at one of its ends cannot do.
#[derive(Debug, thiserror::Error)]
#[error("{library} has no {feature} as a {end}")]
pub struct Unsupported {
    library: &'static str,
    feature: String,
    end: &'static str,
}

/// Must run before any other use of this crate. Later calls do nothing.
pub fn init() {
    LIBRARIES.iter().for_each(|library| library.init());
}

/// The library of whatever names none.
pub fn default() -> &'static dyn Library {
    LIBRARIES[0]
}

/// The library at one end of a case. No setting names one, so both ends use the default.
pub(crate) fn of(_settings: &TlsSettings, _side: Side) -> &'static dyn Library {
    default()
}

/// Fails if the library at this end lacks something that the settings ask for.
pub fn check(
    settings: &TlsSettings,
    connection: Connection,
    side: Side,
) -> Result<(), Unsupported> {
    check_in(of(settings, side), settings, connection, side)
}

/// This machine and the default library's build.
pub fn environment() -> Environment {
    let about = default().about();
    Environment {
        library_version: format!("{} {}", about.name, about.version),
        library_options: about.build,
        ..machine::describe()
    }
}

fn check_in(
    library: &dyn Library,
    settings: &TlsSettings,
    connection: Connection,
    side: Side,
) -> Result<(), Unsupported> {
    let suites = settings.ciphers().filter_map(suites::by_name);
    let groups = settings.groups().filter_map(groups::by_name);
    let mut asked = (settings.version.map(Feature::Version).into_iter())
        .chain(suites.map(Feature::Suite))
        .chain(groups.map(Feature::Group))
        .chain(settings.key_type.map(Feature::KeyType))
        .chain(settings.auth.map(Feature::Auth))
        .chain(settings.resume_by.map(Feature::ResumeBy))
        .chain([Feature::Connection(connection)]);
    match asked.find(|feature| !library.has(*feature, side)) {
        None => Ok(()),
        Some(feature) => Err(Unsupported {
            library: library.about().name,
            feature: feature.to_string(),
            end: side.name(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// OpenSSL, but for a server without RC4.
    struct Small;

    impl Library for Small {
        fn about(&self) -> About {
            About {
                name: "Small",
                ..OpenSsl.about()
            }
        }

        fn init(&self) {}

        fn has(&self, feature: Feature, side: Side) -> bool {
            side == Side::Client
                || !matches!(feature, Feature::Suite(suite) if suite.cipher == suites::Cipher::Rc4)
        }

        fn client(&self, setup: ClientSetup) -> Result<Arc<dyn Context>> {
            OpenSsl.client(setup)
        }

        fn server(&self, setup: ServerSetup) -> Result<Arc<dyn Context>> {
            OpenSsl.server(setup)
        }

        fn primitives(&self) -> &dyn Primitives {
            &OpenSsl
        }
    }

    #[test]
    fn what_a_library_lacks_is_named_with_the_library_and_its_end() {
        let settings = TlsSettings {
            cipher: Some("AES128-SHA:RC4-SHA".to_owned()),
            ..TlsSettings::default()
        };
        let check = |side| check_in(&Small, &settings, Connection::Full, side);
        assert!(check(Side::Client).is_ok());
        assert_eq!(
            check(Side::Server).unwrap_err().to_string(),
            "Small has no TLS_RSA_WITH_RC4_128_SHA as a server"
        );
    }
}
