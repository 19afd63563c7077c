//! Why a C library cannot be used, and what to do about it.

use std::io;
use std::path::PathBuf;

use super::recipe::Recipe;

/// A `said` is the compiler's first error.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(
        "this tlscost is linked statically, so it cannot load a driver for {0}. \
         Build one with `cargo install`, or choose openssl or rustls"
    )]
    StaticProgram(&'static Recipe),
    #[error("tlscost can load a driver for {0} only on Linux with the GNU C library")]
    OtherSystem(&'static Recipe),
    #[error(
        "there is no C compiler for the driver of {recipe}: `{program}` cannot be run: {error}. \
         Install the packages gcc and libc6-dev, or name a compiler in CC"
    )]
    NoCompiler {
        recipe: &'static Recipe,
        program: String,
        error: io::Error,
    },
    #[error(
        "the C compiler `{program}` does not work. Check CC and CFLAGS, and that the packages gcc \
         and libc6-dev are installed. The compiler's first error: {said}"
    )]
    BrokenCompiler { program: String, said: String },
    #[error(
        "the headers of {recipe} are not installed. Install the package {}, or name a copy with \
         --library {}=DIR. The compiler's first error: {said}",
        recipe.package, recipe.name
    )]
    NoHeaders {
        recipe: &'static Recipe,
        said: String,
    },
    #[error(
        "{} has the headers of {recipe}, but no lib{}.so or lib{}.a in lib or lib64. Install the \
         library there, or the package {}",
        prefix.display(), recipe.libraries[0][0], recipe.libraries[0][0], recipe.package
    )]
    NoLibrary {
        recipe: &'static Recipe,
        prefix: PathBuf,
    },
    #[error(
        "{} is neither an install prefix of {recipe}, which has include/{}, nor a source tree, \
         which has {}. For the system's copy, install the package {} and give no folder",
        dir.display(), recipe.header, recipe.tree_mark, recipe.package
    )]
    NeitherKind {
        recipe: &'static Recipe,
        dir: PathBuf,
    },
    #[error(
        "{what} does not compile.{} The compiler's first error: {said}",
        board_hint(said)
    )]
    DoesNotCompile { what: String, said: String },
    #[error("{what} does not link. {hint} The linker's first error: {said}")]
    DoesNotLink {
        what: String,
        hint: &'static str,
        said: String,
    },
    #[error(
        "the headers of {recipe} are of version {headers}, but the library {} is of version \
         {library}. Install both from one build, as the package {} has them",
        file.display(), recipe.package
    )]
    OtherVersion {
        recipe: &'static Recipe,
        headers: String,
        library: String,
        file: PathBuf,
    },
}

fn board_hint(said: &str) -> &'static str {
    match said.contains("_alt.h") {
        true => " An _ALT option needs the board's own code, so take it out of the header.",
        false => "",
    }
}
