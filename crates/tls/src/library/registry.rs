//! The libraries that this process has opened.
//!
//! To open the user's copy of a library is to compile and run it. So a path must first be given to
//! [`load`] or [`allow`], which are for what the command line names. Settings may come from a result
//! file or from a peer, and can only pick among those.

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, bail};
use tlscost_host::lock;
use tlscost_model::settings::{LibraryChoice, LibraryName, TlsSettings};
use tlscost_model::trace::Side;

use super::Library;
use crate::driver::{self, is_source_tree};
use crate::openssl::OpenSsl;

static ALLOWED: Mutex<Vec<Source>> = Mutex::new(Vec::new());
static OPENED: Mutex<Vec<(Source, &'static dyn Library)>> = Mutex::new(Vec::new());

/// One build of a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub name: LibraryName,
    /// An install prefix or a source tree. Absent for a built-in library or the system's copy.
    pub dir: Option<PathBuf>,
    /// The configuration header of a source tree.
    pub config: Option<PathBuf>,
}

impl Source {
    /// `config` is left out unless the choice is a source tree.
    pub fn new(choice: &LibraryChoice, config: Option<&str>) -> Self {
        let dir = choice.dir.as_deref().map(path_of);
        let takes_config = |_: &&str| {
            dir.as_ref()
                .is_some_and(|it| is_source_tree(choice.name, it))
        };
        Self {
            name: choice.name,
            config: config.filter(takes_config).map(path_of),
            dir,
        }
    }

    /// The build at one end of a case.
    pub fn at(settings: &TlsSettings, side: Side) -> Self {
        Self::new(
            &settings.library_at(side),
            settings.library_config.as_deref(),
        )
    }
}

/// A shell leaves the `~` in `openssl,mbedtls=~/src` as it is.
fn path_of(text: &str) -> PathBuf {
    match text.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => text.into(),
    }
}

/// Lets settings pick a build that the command line names. It is opened when they first do.
pub fn allow(source: &Source) {
    let mut allowed = lock(&ALLOWED);
    if source.dir.is_some() && !allowed.contains(source) {
        allowed.push(source.clone());
    }
}

/// The builds with a path that the command line has named.
pub fn allowed() -> Vec<Source> {
    lock(&ALLOWED).clone()
}

/// Opens a library that the command line names, and compiles its driver if need be.
pub fn load(source: &Source) -> Result<&'static dyn Library> {
    allow(source);
    let mut opened = lock(&OPENED);
    if let Some((_, library)) = opened.iter().find(|(known, _)| known == source) {
        return Ok(*library);
    }
    let library = open(source)?;
    library.init();
    opened.push((source.clone(), library));
    Ok(library)
}

/// The library at one end of a case. One with a path must have been allowed.
pub fn of(settings: &TlsSettings, side: Side) -> Result<&'static dyn Library> {
    let choice = settings.library_at(side);
    let Some(dir) = choice.dir.as_deref().map(path_of) else {
        return load(&Source::new(&choice, None));
    };
    // Nothing is looked up on the disk for a folder that is not known.
    let allowed = allowed();
    let is_known = allowed.iter().any(|it| it.dir.as_ref() == Some(&dir));
    let source = is_known.then(|| Source::at(settings, side));
    if let Some(source) = source.filter(|source| allowed.contains(source)) {
        return load(&source);
    }
    let config = settings.library_config.as_ref();
    let config = config.map_or(String::new(), |path| format!(" with {path}"));
    bail!("{choice}{config} is not used, since this machine's command line did not name it")
}

/// A sentence for each library of this process that has crashed.
pub fn crashes() -> Vec<String> {
    let opened = lock(&OPENED);
    opened.iter().filter_map(|(_, it)| it.crash()).collect()
}

fn open(source: &Source) -> Result<&'static dyn Library> {
    match source.name {
        LibraryName::OpenSsl => Ok(&OpenSsl),

        LibraryName::Rustls => Ok(&crate::rustls::Rustls),

        LibraryName::MbedTls | LibraryName::WolfSsl => Ok(Box::leak(driver::load(source)?)),
    }
}
