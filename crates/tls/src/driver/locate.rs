//! Finds the user's copy of a library: the system's, an install prefix, or a source tree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tlscost_model::text;

use super::compiler::{Compiler, Said};
use super::fault::Fault;
use super::recipe::{Recipe, Tree, flag};
use crate::library::Source;

pub enum Origin {
    Installed(Installed),
    Tree {
        tree: Tree,
        /// The configuration header's name.
        config: Option<String>,
    },
}

/// A library that is compiled already.
pub struct Installed {
    /// None for the system's copy.
    pub prefix: Option<PathBuf>,
    /// In the order of linking. Never empty.
    pub files: Vec<PathBuf>,
    pub is_shared: bool,
}

impl Origin {
    pub fn find(recipe: &'static Recipe, source: &Source, compiler: &Compiler) -> Result<Self> {
        let Some(named) = &source.dir else {
            let prefix = system_prefix(recipe, compiler)?;
            let found = Installed::find(recipe, &prefix, compiler)?;
            return Ok(Self::Installed(Installed {
                prefix: None,
                ..found
            }));
        };
        let dir = (named.canonicalize())
            .with_context(|| format!("cannot open {}, the folder of {recipe}", named.display()))?;
        if dir.join(recipe.tree_mark).is_file() {
            let config = source.config.as_deref().map(config_header).transpose()?;
            let name = source.config.as_deref().and_then(Path::file_name);
            Ok(Self::Tree {
                tree: (recipe.tree)(&dir, config.as_deref(), compiler)?,
                config: name.map(|name| text::printable(&name.to_string_lossy())),
            })
        } else if dir.join("include").join(recipe.header).is_file() {
            Installed::find(recipe, &dir, compiler).map(Self::Installed)
        } else {
            let dir = named.clone();
            Err(Fault::NeitherKind { recipe, dir }.into())
        }
    }

    /// Where the code came from, for a result.
    pub fn describe(&self, compiler: &Compiler) -> String {
        match self {
            Self::Installed(installed) => {
                let place = match installed.prefix {
                    Some(_) => "an install prefix",
                    None => "the system",
                };
                match installed.is_shared {
                    true => format!("shared libraries of {place} (all of them count as code)"),
                    false => format!("static libraries of {place}"),
                }
            }
            Self::Tree { tree, config } => {
                let config = config.as_deref().unwrap_or("its own configuration");
                let (note, compiler) = (tree.config_note, compiler.describe());
                format!("source tree with {config}{note}, {compiler}")
            }
        }
    }
}

impl Installed {
    /// Shared libraries are preferred, as a linker prefers them.
    fn find(recipe: &'static Recipe, prefix: &Path, compiler: &Compiler) -> Result<Self> {
        let multiarch = compiler.run(&[], ["-print-multiarch"]).unwrap_or_default();
        let multiarch = format!("lib/{}", multiarch.trim());
        let folders = [&multiarch, "lib64", "lib"].map(|name| prefix.join(name));
        let places = ["so", "a"].map(|ending| folders.iter().map(move |it| (it, ending)));
        for (folder, ending) in places.into_iter().flatten() {
            let find = |names: &&[&str]| {
                let mut paths =
                    (names.iter()).map(|name| folder.join(format!("lib{name}.{ending}")));
                paths.find(|path| path.is_file())
            };
            if find(&recipe.libraries[0]).is_some() {
                return Ok(Self {
                    prefix: Some(prefix.to_owned()),
                    files: recipe.libraries.iter().filter_map(find).collect(),
                    is_shared: ending == "so",
                });
            }
        }
        let prefix = prefix.to_owned();
        Err(Fault::NoLibrary { recipe, prefix }.into())
    }

    pub fn flags(&self) -> Vec<String> {
        Vec::from_iter((self.prefix.iter()).map(|prefix| flag("-I", &prefix.join("include"))))
    }
}

/// The library is taken from beside the headers that the compiler finds, so that a copy in
/// /usr/local is not mixed with the distribution's.
fn system_prefix(recipe: &'static Recipe, compiler: &Compiler) -> Result<PathBuf> {
    let source = format!("#include <{}>\n", recipe.header);
    let text = compiler
        .preprocess(&source, &[], &[])
        .map_err(|Said(said)| {
            if said.contains("<stdin>") {
                return Fault::NoHeaders { recipe, said };
            }
            let what = format!(
                "the system's {} (of the package {})",
                recipe.header, recipe.package
            );
            Fault::DoesNotCompile { what, said }
        })?;
    // A line marker is `# 1 "/usr/include/mbedtls/ssl.h" 1`.
    let markers = text.lines().filter(|line| line.starts_with("# "));
    let mut files = markers.filter_map(|line| line.split('"').nth(1));
    let includes = files.find_map(|file| file.strip_suffix(recipe.header));
    let prefix = includes.and_then(|folder| Path::new(folder).join("..").canonicalize().ok());
    prefix.with_context(|| format!("the compiler does not tell where {} is", recipe.header))
}

fn config_header(named: &Path) -> Result<PathBuf> {
    let unreadable = || format!("cannot read the configuration header {}", named.display());
    let path = named.canonicalize().with_context(unreadable)?;
    ensure!(path.is_file(), "{}: it is not a file", unreadable());
    Ok(path)
}
