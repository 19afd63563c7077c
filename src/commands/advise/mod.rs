//! Finds the cheapest configuration that a policy allows: screen all on loopback, confirm the
//! leaders on fresh samples over the link, and rank those.

mod answer;
pub mod args;
mod assumptions;
mod configuration;
mod cycle;
mod extra;
mod field;
mod job;
mod ledger;
mod naming;
mod protection;
mod rank;
pub mod run;
mod shortlist;
pub mod summary;
mod tie;
mod today;
pub mod view;

pub use extra::Extra;
pub use field::Field;
pub use job::Job;
pub use ledger::Ledger;
pub use rank::conclude;
pub use shortlist::shortlist;
pub use today::Today;

pub use self::args::Args;

impl crate::cli::Command for Args {
    const NAME: &str = "advise";
    const SCHEMA: Option<crate::cli::Describe> = Some(args::schema);
    const RESULTS: Option<crate::cli::Results> =
        Some(crate::cli::Results::new(Self::NAME, |readers, flags| {
            args::replay(readers, &flags.output, &flags.files)
        }));

    fn execute(self, _: &crate::study::Invocation) -> anyhow::Result<crate::cli::Status> {
        args::execute(self)
    }
}
