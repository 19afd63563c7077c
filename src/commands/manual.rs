//! `tlscost completions` and `tlscost man`, from the definitions that `--help` comes from.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::cli::{self, Command, Status, output};
use crate::study::Invocation;

/// Print a shell's completions
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tlscost completions bash > ~/.local/share/bash-completion/completions/tlscost
  tlscost completions fish > ~/.config/fish/completions/tlscost.fish")]
pub struct CompletionsArgs {
    shell: Shell,
}

/// Print the man page, or write one for every command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tlscost man | man -l -
  tlscost man ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Write tlscost.1, tlscost-run.1 and the others here
    folder: Option<PathBuf>,
}

impl Command for CompletionsArgs {
    const NAME: &str = "completions";

    fn execute(self, _: &Invocation) -> Result<Status> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut cli::definition(false),
            "tlscost",
            &mut script,
        );
        output::print(&String::from_utf8_lossy(&script))?;
        Ok(Status::Done)
    }
}

impl Command for ManArgs {
    const NAME: &str = "man";

    fn execute(self, _: &Invocation) -> Result<Status> {
        let mut root = cli::definition(false).disable_help_subcommand(true);
        root.build();
        let Some(folder) = &self.folder else {
            output::print(&page(&root)?)?;
            return Ok(Status::Done);
        };
        let cannot = || format!("cannot write to {}", folder.display());
        std::fs::create_dir_all(folder).with_context(cannot)?;
        for command in root.get_subcommands().chain([&root]) {
            let name = command.get_display_name().unwrap_or(command.get_name());
            std::fs::write(folder.join(format!("{name}.1")), page(command)?)
                .with_context(cannot)?;
        }
        Ok(Status::Done)
    }
}

fn page(command: &clap::Command) -> Result<String> {
    let source = concat!("tlscost ", env!("CARGO_PKG_VERSION"));
    let mut roff = Vec::new();
    // A flag that only the long help has would be left without its text.
    let command = command.clone().mut_args(|flag| flag.hide_short_help(false));
    Man::new(command).source(source).render(&mut roff)?;
    // What follows the flags is laid out by hand, so it must not be filled.
    let roff = String::from_utf8(roff)?.replace(".SH EXTRA\n", ".SH USAGE\n.nf\n");
    Ok(roff.replace(".SH VERSION\n", ".fi\n.SH VERSION\n"))
}
