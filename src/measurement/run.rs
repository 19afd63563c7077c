//! Runs a plan with any sampler, and saves it or goes on with it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tlscost_energy::meter;
use tlscost_engine::schedule::Sampler;
use tlscost_host::store::Writer;
use tlscost_model::entry::Header;
use tlscost_model::warning::Warning;

use super::digest::Wanted;
use super::energy::{self, Metered};
use super::journal::{Journal, Outcome, Watch};

/// A run that has been checked and can begin.
pub struct Request<'a> {
    pub header: Header,
    /// What was noticed while planning.
    pub notes: Vec<Warning>,
    pub file: Option<ResultFile<'a>>,
    pub wanted: Wanted<'a>,
    pub energy: energy::Request,
    pub meter: Option<meter::Kind>,
    /// The rest that an outside meter gets before each sample.
    pub rest: Option<Duration>,
}

/// Where the samples are saved.
pub enum ResultFile<'a> {
    New {
        path: &'a Path,
        overwrites: bool,
    },
    /// It holds the start of this run.
    Begun(&'a Path),
}

/// `set_up` does the work before the first sample, and may add to the header.
pub fn measure<S: Sampler>(
    request: Request,
    watch: Watch,
    set_up: impl FnOnce(&mut Header) -> Result<S>,
) -> Result<Outcome> {
    let (mut header, wanted) = (request.header, request.wanted);
    let set_up = |header: &mut Header| {
        Metered::new(
            set_up(header)?,
            header,
            &request.energy,
            request.meter,
            request.rest,
        )
    };
    if let Some(ResultFile::Begun(path)) = request.file {
        let journal = Journal::reopen(path, &mut header, wanted, watch)?;
        if journal.has_ended() {
            return Ok(journal.finish());
        }
        return Ok(journal.measure(request.notes, &mut set_up(&mut header)?));
    }
    let start = Instant::now();
    let mut sampler = set_up(&mut header)?;
    header.setup_s = start.elapsed().as_secs_f64();
    let writer = match request.file {
        Some(ResultFile::New { path, overwrites }) => {
            Some(Writer::create(path, overwrites, &header)?)
        }
        _ => None,
    };
    Ok(Journal::begin(header, writer, wanted, watch)?.measure(request.notes, &mut sampler))
}
