//! Reserved.

use anyhow::Result;

use super::Status;

#[derive(clap::Args)]
pub struct Args {}

pub(super) fn execute(_args: Args) -> Result<Status> {
    anyhow::bail!("not built")
}

pub(super) fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<()>()
}
