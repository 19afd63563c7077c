//! Reserved.

use anyhow::Result;

use super::Status;

#[derive(clap::Args)]
pub struct Args {}

pub(super) fn execute(_args: Args) -> Result<Status> {
    anyhow::bail!("not built")
}

/// Gives the output again from saved results. Several files are shards of one run, or to be set side by side.
pub(super) fn replay(
    _readers: Vec<crate::store::Reader>,
    _output: &super::flags::OutputFlags,
    _files: &super::flags::FileFlags,
) -> Result<Status> {
    anyhow::bail!("not built")
}

pub(super) fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<()>()
}
