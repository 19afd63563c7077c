//! Single algorithms, for `crypto` and `run --explain`: each operation checked, then timed in blocks.

mod asymmetric;
mod blocks;
pub mod catalogue;
pub mod cpu;
pub mod job;
mod names;
pub mod record;
mod snow3g;
pub mod symmetric;

use anyhow::{Context, Result};
use tlscost_tls::primitives::Primitives;

pub use asymmetric::Keyring;
pub use blocks::measure;
pub use job::Job;
pub use names::select;

use catalogue::{Algorithm, Recipe};

/// The algorithm's operations, each already checked for a right answer.
///
/// One that the library lacks gives a single job without work.
pub fn jobs(algorithm: &Algorithm, sizes: &[usize], keyring: &mut Keyring) -> Result<Vec<Job>> {
    let jobs = match &algorithm.recipe {
        Recipe::Symmetric(recipe) => symmetric::jobs(algorithm, recipe, sizes),
        Recipe::Signature(key, scheme) => {
            asymmetric::signature_jobs(algorithm, key, *scheme, keyring)
        }
        Recipe::Agreement(key) => asymmetric::agreement_jobs(algorithm, key),
        Recipe::Encapsulation(key) => asymmetric::encapsulation_jobs(algorithm, key),
    };
    job::or_unavailable(algorithm, jobs)
        .with_context(|| format!("{} failed its check", algorithm.name))
}

/// Whose algorithms are timed.
fn library() -> &'static dyn Primitives {
    tlscost_tls::library::default().primitives()
}
