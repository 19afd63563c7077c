//! `tlscost serve`.

pub mod args;
pub mod run;

pub use self::args::Args;

impl crate::cli::Command for Args {
    const NAME: &str = "serve";

    fn execute(self, _: &crate::study::Invocation) -> anyhow::Result<crate::cli::Status> {
        args::execute(self)
    }
}
