//! Single algorithms: each operation checked, timed in blocks, and summarised.

mod blocks;
pub mod catalog;
mod cipher;
pub mod cpu;
mod digest;
mod exchange;
pub mod files;
mod findings;
mod job;
mod keys;
mod names;
pub mod record;
mod signature;
mod snow3g;
mod symmetric;
mod tally;

use anyhow::{Context, Result};

pub use blocks::measure;
pub use job::Job;
pub use keys::Keyring;
pub use names::select;
pub use tally::Tally;

use catalog::{Algorithm, Recipe};

/// The algorithm's operations, each already checked for a right answer.
///
/// One that the library lacks gives a single job without work.
pub fn jobs(algorithm: &Algorithm, sizes: &[usize], keyring: &mut Keyring) -> Result<Vec<Job>> {
    let jobs = match &algorithm.recipe {
        Recipe::Symmetric(recipe) => symmetric::jobs(algorithm, recipe, sizes),
        Recipe::Signature(key, scheme) => signature::jobs(algorithm, key, *scheme, keyring),
        Recipe::Agreement(key) => exchange::agreement_jobs(algorithm, key),
        Recipe::Encapsulation(key) => exchange::encapsulation_jobs(algorithm, key),
    };
    job::or_unavailable(algorithm, jobs)
        .with_context(|| format!("{} failed its check", algorithm.name))
}
