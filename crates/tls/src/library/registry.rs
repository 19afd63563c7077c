//! The libraries that this process has opened.
//!
//! To open the user's copy of a library is to compile and run it. So a path is opened only by
//! [`load`], for what the command line names. Settings, which may come from a result file or from
//! a peer, can only find it afterwards.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, bail};
use tlscost_host::lock;
use tlscost_model::settings::{LibraryChoice, LibraryName, TlsSettings};
use tlscost_model::trace::Side;

use super::Library;
use crate::driver::{self, is_source_tree};
use crate::openssl::OpenSsl;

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
        let dir = choice.dir.as_ref().map(PathBuf::from);
        let takes_config = |_: &&str| {
            dir.as_ref()
                .is_some_and(|it| is_source_tree(choice.name, it))
        };
        Self {
            name: choice.name,
            config: config.filter(takes_config).map(PathBuf::from),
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

/// Opens a library that the command line names, and compiles its driver if need be.
pub fn load(source: &Source) -> Result<&'static dyn Library> {
    let mut opened = lock(&OPENED);
    if let Some((_, library)) = opened.iter().find(|(known, _)| known == source) {
        return Ok(*library);
    }
    let library = open(source)?;
    library.init();
    opened.push((source.clone(), library));
    Ok(library)
}

/// The library at one end of a case. One with a path must have been loaded before.
pub fn of(settings: &TlsSettings, side: Side) -> Result<&'static dyn Library> {
    let choice = settings.library_at(side);
    let Some(dir) = choice.dir.as_deref().map(Path::new) else {
        return load(&Source::new(&choice, None));
    };
    // Nothing is looked up on the disk for a folder that is not known.
    let is_known = |(source, _): &(Source, _)| source.dir.as_deref() == Some(dir);
    let source = (lock(&OPENED).iter().any(is_known)).then(|| Source::at(settings, side));
    let opened = lock(&OPENED);
    match opened.iter().find(|(it, _)| Some(it) == source.as_ref()) {
        Some((_, library)) => Ok(*library),
        None => {
            let config = settings.library_config.as_ref();
            let config = config.map_or(String::new(), |path| format!(" with {path}"));
            bail!("{choice}{config} is not used, since this machine's command line did not name it")
        }
    }
}

fn open(source: &Source) -> Result<&'static dyn Library> {
    match source.name {
        LibraryName::OpenSsl => Ok(&OpenSsl),

        LibraryName::Rustls => Ok(&crate::rustls::Rustls),

        LibraryName::MbedTls | LibraryName::WolfSsl => Ok(Box::leak(driver::load(source)?)),
    }
}
