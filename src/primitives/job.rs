//! A row, and the work that times it.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use tlscost_host::clock;
use tlscost_tls::primitives::Lacking;

use super::catalogue::Algorithm;
use super::record::{Kind, Operation, Row, Timing};

/// Does the operation so many times, and says how long that took.
pub type Work = Box<dyn FnMut(u64, Purpose) -> Result<Timing>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Time,
    /// A meter sees everything, so nothing may be done besides the repetitions.
    Energy,
}

/// From this many repetitions on, one more goes first to fill the caches.
const WARMED_FROM: u64 = 4;

pub struct Job {
    pub row: Row,
    /// Absent where the row is skipped.
    pub work: Option<Work>,
    /// More than 1 for an operation whose time varies by chance, so that a turn gives its mean.
    pub min_repetitions: u64,
}

impl Job {
    pub fn new(row: Row, work: Work) -> Self {
        Self {
            row,
            work: Some(work),
            min_repetitions: 1,
        }
    }

    /// The result of `once` counts as used, so the optimiser must keep the call.
    pub fn repeating<T>(row: Row, mut once: impl FnMut() -> Result<T> + 'static) -> Self {
        let work = move |repetitions, purpose| {
            if purpose == Purpose::Time && repetitions >= WARMED_FROM {
                black_box(once()?);
            }
            timed(repetitions, || {
                for _ in 0..repetitions {
                    black_box(once()?);
                }
                Ok(())
            })
        };
        Self::new(row, Box::new(work))
    }

    pub fn skipped(mut row: Row, reason: String) -> Self {
        row.skipped = Some(reason);
        Self {
            row,
            work: None,
            min_repetitions: 1,
        }
    }
}

pub fn timed(repetitions: u64, work: impl FnOnce() -> Result<()>) -> Result<Timing> {
    let (wall, cpu) = (Instant::now(), clock::thread_cpu());
    work()?;
    Ok(Timing {
        cpu_s: (clock::thread_cpu() - cpu).as_secs_f64(),
        wall_s: wall.elapsed().as_secs_f64(),
        repetitions,
        ..Timing::default()
    })
}

/// Turns the library's lack of an algorithm into a row that says so.
pub fn or_unavailable(algorithm: &Algorithm, jobs: Result<Vec<Job>>) -> Result<Vec<Job>> {
    match jobs {
        Err(error) if error.is::<Lacking>() => {
            let row = algorithm.row().doing(match algorithm.kind() {
                Kind::Hash => Operation::Hash,
                Kind::Mac => Operation::Make,
                Kind::Signature | Kind::KeyAgreement | Kind::Kem => Operation::Keygen,
                Kind::Cipher | Kind::Aead | Kind::Io => Operation::Encrypt,
            });
            Ok(vec![Job::skipped(row, Lacking.to_string())])
        }
        other => other,
    }
}

impl Row {
    pub fn doing(&self, operation: Operation) -> Self {
        Self {
            operation,
            ..self.clone()
        }
    }
}

/// Bytes to work on. Nothing here is secret, so they need only look random.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::fill(&mut bytes);
    bytes
}
