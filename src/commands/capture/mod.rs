//! `tlscost capture`.

pub mod args;
pub mod run;
mod snapshot;
pub mod summary;
pub mod view;

pub use self::args::Args;

impl crate::cli::Command for Args {
    const NAME: &str = "capture";
    const SCHEMA: Option<crate::cli::Describe> = Some(args::schema);
    const RESULTS: Option<crate::cli::Results> = Some(crate::cli::Results {
        takes_energy: true,
        ..crate::cli::Results::new(Self::NAME, |readers, flags| {
            args::replay(
                readers,
                &flags.output,
                &flags.files,
                flags.energy.request().cloned().unwrap_or_default(),
            )
        })
        .compared_by(snapshot::read)
    });

    fn execute(self, _: &crate::study::Invocation) -> anyhow::Result<crate::cli::Status> {
        args::execute(self)
    }
}
