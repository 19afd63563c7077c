//! The TLS libraries: what an adapter must provide, and which one an end of a case uses.

mod registry;

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use tlscost_host::machine;
use tlscost_model::settings::{
    Auth, CertCompression, Connection, KeyType, ResumeBy, TlsSettings, Version,
};
use tlscost_model::summary::Environment;
use tlscost_model::trace::Side;

pub use self::registry::{Source, load, of};
pub use crate::context::Context;
use crate::openssl::OpenSsl;
pub use crate::openssl::random_bytes;
use crate::primitives::Primitives;
use crate::suites::{self, Suite};
use crate::wire::groups::{self, Group};
use crate::{ClientSetup, ServerSetup};

/// A TLS library's adapter. It makes contexts, and they make [`crate::Session`]s.
pub trait Library: Sync {
    /// Which library this is, for results and messages.
    fn about(&self) -> About;

    /// Runs before any other use of the library, and hooks its allocator to [`crate::heap`].
    fn init(&self);

    /// Whether the library can do this as a client, or as a server.
    fn has(&self, feature: Feature, side: Side) -> bool;

    /// What the library lacks for these settings together, though it has each of them alone.
    /// The words follow "has no", as in "raw-key authentication in TLS 1.2".
    fn lacks(
        &self,
        _settings: &TlsSettings,
        _connection: Connection,
        _side: Side,
    ) -> Option<String> {
        None
    }

    /// The code and constants that the library adds to a program that is a client, or a server.
    fn code_bytes(&self, _side: Side) -> Option<u64> {
        None
    }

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
    /// A client asks for it, and a server obeys.
    MaxFragment(u16),
    /// Never `Off`.
    CertCompression(CertCompression),
    /// Asked of a server only.
    Tickets(u8),
    RecordSize(u64),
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
            Self::MaxFragment(_) => f.write_str("maximum fragment length"),
            Self::CertCompression(method) => write!(f, "{method} certificate compression"),
            Self::Tickets(count) => write!(f, "way to send {count} tickets"),
            Self::RecordSize(size) => write!(f, "records of {size} bytes"),
        }
    }
}

/// A case asks for what the library at one of its ends cannot do.
#[derive(Debug, thiserror::Error)]
pub enum Unsupported {
    #[error("{library} has no {feature} as a {end}")]
    Lacks {
        library: &'static str,
        feature: String,
        end: &'static str,
    },
    #[error("{0:#}")]
    NotAtHand(anyhow::Error),
}

/// Must run before any other use of this crate. Later calls do nothing.
pub fn init() {
    default().init();
    crate::rustls::hook_allocator();
}

/// The library of whatever names none.
pub fn default() -> &'static dyn Library {
    &OpenSsl
}

/// Fails if the library at this end lacks something that the settings ask for.
pub fn check(
    settings: &TlsSettings,
    connection: Connection,
    side: Side,
) -> Result<(), Unsupported> {
    let library = of(settings, side).map_err(Unsupported::NotAtHand)?;
    check_in(library, settings, connection, side)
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
        .chain(settings.max_fragment.map(Feature::MaxFragment))
        .chain(settings.compression().map(Feature::CertCompression))
        .chain(
            settings
                .tickets
                .filter(|_| side == Side::Server)
                .map(Feature::Tickets),
        )
        .chain(settings.record_size.map(Feature::RecordSize))
        .chain([Feature::Connection(connection)]);
    let missing = asked.find(|feature| !library.has(*feature, side));
    let missing = missing.map(|feature| feature.to_string());
    match missing.or_else(|| library.lacks(settings, connection, side)) {
        None => Ok(()),
        Some(feature) => Err(Unsupported::Lacks {
            library: library.about().name,
            feature,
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
