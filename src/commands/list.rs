//! `tlscost list`.

use anyhow::Result;
use clap::ValueEnum;
use tlscost_engine::link::{Preset, Presets};
use tlscost_model::settings::link::{format_delay, format_rate};
use tlscost_tls::wire::groups::GROUPS;
use tlscost_tls::{suites, weakness};

use crate::cli::{Command, Status, output, require};
use crate::study::{Invocation, built_in};

/// List the values that a flag takes in this build
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tlscost list ciphers\n  tlscost list groups\n  tlscost list links\n  tlscost list studies b-uploads > mine.toml"
)]
pub struct Args {
    topic: Topic,

    /// Print this study's file
    study: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    /// Cipher suites: IANA name, OpenSSL name, number and oldest version
    Ciphers,
    /// Key exchange groups, with their other names
    Groups,
    /// Presets of --link and --hop: round trip, bandwidth down and up, and source
    Links,
    /// The published experiments of --study, each with the command that it runs
    Studies,
}

impl Command for Args {
    const NAME: &str = "list";

    fn execute(self, _: &Invocation) -> Result<Status> {
        if let Some(name) = &self.study {
            require(
                matches!(self.topic, Topic::Studies),
                "only `list studies` takes a name",
            )?;
            output::print(built_in::text(name)?)?;
            return Ok(Status::Done);
        }
        let lines: Vec<String> = match self.topic {
            Topic::Ciphers => suites::all().iter().map(describe_suite).collect(),
            Topic::Groups => GROUPS
                .iter()
                .map(|group| format!("{:22}{}", group.name, group.aliases.join(" ")))
                .collect(),
            Topic::Studies => built_in::list()?,
            Topic::Links => Presets::with("")
                .map_err(anyhow::Error::msg)?
                .0
                .iter()
                .map(describe_link)
                .collect(),
        };
        output::print(
            &lines
                .iter()
                .flat_map(|line| [line.trim_end(), "\n"])
                .collect::<String>(),
        )?;
        Ok(Status::Done)
    }
}

fn describe_link(preset: &Preset) -> String {
    let rates = [preset.bandwidth.down, preset.bandwidth.up]
        .map(format_rate)
        .join("/");
    format!(
        "{:10}{:>6}  {rates:20}{}",
        preset.name,
        format_delay(preset.rtt_s),
        preset.source
    )
}

fn describe_suite(suite: &suites::Suite) -> String {
    let mark = if weakness::of_suite(suite).is_empty() {
        ""
    } else {
        "insecure"
    };
    format!(
        "{:47}{:31}0x{:04x}  {}  {mark}",
        suite.name, suite.openssl_name, suite.id, suite.oldest
    )
}
