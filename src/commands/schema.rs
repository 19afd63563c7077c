//! `tlscost schema`.

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use schemars::generate::SchemaSettings;

use crate::cli::{Command, Status, output};
use crate::study::Invocation;

/// Print the JSON Schema of a command's --json summary
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tlscost schema run > run.schema.json")]
pub struct Args {
    #[arg(default_value = "run", value_parser = commands_with_a_schema())]
    command: String,
}

impl Command for Args {
    const NAME: &str = "schema";

    fn execute(self, _: &Invocation) -> Result<Status> {
        let describe = super::find(&self.command).and_then(|command| command.schema);
        let generator = SchemaSettings::draft2020_12()
            .for_serialize()
            .into_generator();
        output::print_json(&describe.context("that command has no schema")?(generator))?;
        Ok(Status::Done)
    }
}

fn commands_with_a_schema() -> PossibleValuesParser {
    let described = super::ALL.iter().filter(|command| command.schema.is_some());
    PossibleValuesParser::new(described.map(|command| command.name))
}
