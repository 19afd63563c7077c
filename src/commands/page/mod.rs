//! `tlscost page`: what HTTPS costs for a whole page. Its summary and view are those of `run`.

pub mod args;
mod run;

use anyhow::Result;

pub use self::args::Args;
use self::run::PageSampler;
use crate::cli::Status;
use crate::measurement::conduct::conduct;

pub fn execute(args: Args) -> Result<Status> {
    let request = args.request()?;
    conduct(request.plan, request.notes, &args.results, |header| {
        PageSampler::new(&header.plan, request.options)
    })
}
