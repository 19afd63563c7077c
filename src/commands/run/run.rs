//! The sampler of `run`: our own client.

use anyhow::Result;
use tlscost_engine::client::{Options, Probe};
use tlscost_model::entry::Header;

/// Does the set-up, and notes the lab's machine in the header.
pub fn probe(header: &mut Header, options: Options) -> Result<Probe> {
    let mut probe = Probe::new(&header.plan, options)?;
    header.lab_environment = probe.lab_environment.take();
    Ok(probe)
}
