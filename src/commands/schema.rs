//! `tlscost schema`.

use anyhow::Result;
use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use tlscost_model::summary::Summary;

use crate::cli::{Status, output};

/// Print the JSON Schema of a command's --json summary
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tlscost schema run > run.schema.json")]
pub struct Args {
    #[arg(default_value = "run")]
    command: Subject,
}

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    Run,
    Load,
    Exec,
    Capture,
    Energy,
    Crypto,
    Scan,
    Advise,
    Diff,
}

pub fn execute(args: &Args) -> Result<Status> {
    let generator = SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator();
    output::print_json(&match args.command {
        Subject::Run | Subject::Exec => generator.into_root_schema_for::<Summary>(),
        Subject::Load => super::load::args::schema(generator),
        Subject::Capture => super::capture::args::schema(generator),
        Subject::Energy => super::energy::args::schema(generator),
        Subject::Crypto => super::crypto::args::schema(generator),
        Subject::Scan => super::scan::args::schema(generator),
        Subject::Advise => super::advise::args::schema(generator),
        Subject::Diff => super::diff::args::schema(generator),
    })?;
    Ok(Status::Done)
}
