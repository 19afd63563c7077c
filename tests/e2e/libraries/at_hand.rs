//! The libraries that `.ci/run` installs, and what each is known to do.

pub struct Library {
    pub name: &'static str,
    /// None for a built-in library, or the system's copy.
    pub prefix: Option<String>,
    pub versions: &'static [&'static str],
}

impl Library {
    const fn named(name: &'static str, versions: &'static [&'static str]) -> Self {
        Self {
            name,
            prefix: None,
            versions,
        }
    }

    /// As `--library` takes it.
    pub fn flag(&self) -> String {
        match &self.prefix {
            Some(prefix) => format!("{}={prefix}", self.name),
            None => self.name.to_owned(),
        }
    }
}

pub const VERSIONS: &[&str] = &["1.2", "1.3"];
/// Debian 12's is 2.28.
pub const MBEDTLS: Library = Library::named("mbedtls", &["1.2"]);
pub const WOLFSSL: Library = Library::named("wolfssl", VERSIONS);

pub fn mbedtls_in(variable: &str) -> Option<Library> {
    Some(Library {
        prefix: Some(std::env::var(variable).ok()?),
        ..Library::named("mbedtls", VERSIONS)
    })
}

pub fn all() -> Vec<Library> {
    let built_in = ["openssl", "rustls"].map(|name| Library::named(name, VERSIONS));
    built_in.into_iter().chain(in_c()).collect()
}

/// Those that are joined through a driver.
pub fn in_c() -> Vec<Library> {
    let prefixes = ["TLSCOST_MBEDTLS", "TLSCOST_MBEDTLS4"].into_iter();
    let system = [MBEDTLS, WOLFSSL].into_iter();
    system.chain(prefixes.filter_map(mbedtls_in)).collect()
}

/// Each library's flag with each of its versions.
pub fn flags_and_versions() -> Vec<(String, &'static str)> {
    let pairs =
        |library: Library| (library.versions.iter()).map(move |each| (library.flag(), *each));
    all().into_iter().flat_map(pairs).collect()
}

/// A suite that all of them have with an ECDSA certificate, by IANA's name and by OpenSSL's.
pub fn suite(version: &str) -> (&'static str, &'static str) {
    match version {
        "1.3" => ("TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256"),
        _ => (
            "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
            "ECDHE-ECDSA-AES128-GCM-SHA256",
        ),
    }
}
