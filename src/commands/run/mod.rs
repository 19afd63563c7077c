//! `tlscost run`.

pub mod args;
#[allow(clippy::module_inception, reason = "every command has a `run`")]
pub mod run;

pub use self::args::Args;

impl crate::cli::Command for Args {
    const NAME: &str = "run";
    const SCHEMA: Option<crate::cli::Describe> =
        Some(schemars::SchemaGenerator::into_root_schema_for::<tlscost_model::summary::Summary>);
    const RESULTS: Option<crate::cli::Results> = Some(crate::measurement::present::SAMPLES);

    fn execute(self, _: &crate::study::Invocation) -> anyhow::Result<crate::cli::Status> {
        args::execute(self)
    }
}
