//! Single algorithms, for `crypto` and `run --explain`: each operation checked, then timed in blocks.

mod asymmetric;
mod blocks;
mod build;
pub mod catalogue;
pub mod cpu;
pub mod job;
mod names;
pub mod record;
mod snow3g;
pub mod symmetric;

use anyhow::Result;

pub use asymmetric::Keyring;
pub use blocks::measure;
pub use build::Build;
pub use job::Job;
pub use names::select;

use catalogue::{Algorithm, Recipe};

/// The algorithm's operations in one library, each already checked for a right answer.
///
/// One that the library lacks gives a single job without work.
pub fn jobs(
    build: &Build,
    algorithm: &Algorithm,
    sizes: &[usize],
    keyring: &mut Keyring,
) -> Result<Vec<Job>> {
    let library = build.primitives();
    let jobs = match &algorithm.recipe {
        Recipe::Symmetric(recipe) => symmetric::jobs(library, algorithm, recipe, sizes),
        Recipe::Signature(key, scheme) => {
            asymmetric::signature_jobs(library, algorithm, key, *scheme, keyring)
        }
        Recipe::Agreement(key) => asymmetric::agreement_jobs(library, algorithm, key),
        Recipe::Encapsulation(key) => asymmetric::encapsulation_jobs(library, algorithm, key),
    };
    build.claim(algorithm, jobs)
}
