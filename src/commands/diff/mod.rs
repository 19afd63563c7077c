//! `tlscost diff`.

pub mod args;
pub mod change;
pub mod run;
pub mod summary;
pub mod view;

pub use self::args::Args;

impl crate::cli::Command for Args {
    const NAME: &str = "diff";
    const SCHEMA: Option<crate::cli::Describe> = Some(args::schema);

    fn execute(self, _: &crate::study::Invocation) -> anyhow::Result<crate::cli::Status> {
        args::execute(self)
    }
}
