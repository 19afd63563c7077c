//! The flags of `exec`.

use std::path::PathBuf;

use anyhow::Result;
use tlscost_engine::lab::DEFAULT_SIZE;
use tlscost_model::settings::{Auth, Version};
use tlscost_model::warning::Warning;

use super::run::{MAX_BYTES, Options, Request, Template, adapt};
use crate::cli::require;
use crate::commands::run::run;
use crate::flags::link::LinkFlags;
use crate::flags::{LabFlags, SamplingFlags, TlsFlags};
use crate::measurement::conduct::ResultFlags;
use crate::plan::{BaselineRule, Choices};

/// Measure what TLS costs any other client program
///
/// It runs the program against the lab, by turns in plaintext and with TLS, and watches its
/// connections. The TLS flags set what the lab accepts. No shell reads the command.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_args(fit_to_a_program))]
pub struct Args {
    /// The program and its arguments
    #[arg(
        value_name = "COMMAND",
        last = true,
        required = true,
        help_heading = "Program"
    )]
    command: Vec<String>,

    /// What each run of the program reads on its standard input [default: nothing]
    #[arg(long, value_name = "FILE", help_heading = "Program")]
    stdin: Option<PathBuf>,

    /// Compare with this case instead of plaintext, as in group=X25519
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Program")]
    baseline: Option<BaselineRule>,

    #[command(flatten)]
    tls: TlsFlags,

    #[command(flatten)]
    lab: LabFlags,

    #[command(flatten)]
    link: LinkFlags,

    #[command(flatten)]
    sampling: SamplingFlags,

    #[command(flatten)]
    pub results: ResultFlags,
}

const AFTER_HELP: &str = "\
Placeholders:
  {url}                   the lab's URL, with http or https and the size
  {scheme} {host} {port}  its parts; {size} is the payload in bytes
  {ca}                    a file with the CA certificate to trust
  {cert}                  a file with a client certificate and its key, for --auth mutual
  {psk} {psk-identity}    the key in hex and its name, for --auth psk

Examples:
  tlscost exec -- curl -sS --cacert {ca} {url}
  tlscost exec --link lte --tls 1.2,1.3 -- curl -sS --cacert {ca} {url}
  tlscost exec --key-type rsa-2048,ecdsa-p256 -- gnutls-cli --x509cafile {ca} -p {port} {host}";

/// The flags of `run` that only the program can decide, and that are therefore refused.
const THE_PROGRAMS_CHOICE: [&str; 4] = ["connection", "resume_by", "protocol", "direction"];

fn fit_to_a_program(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "timeout" => flag
            .help("The limit for one run of the program [default: 30s, more for large payloads]"),
        "openssl_option" => flag.help("An OpenSSL SSL_CONF command for the lab. May be repeated"),
        "pcap_keys" => flag.hide(true),
        name if THE_PROGRAMS_CHOICE.contains(&name) => flag.hide(true),
        _ => flag,
    }
}

impl Args {
    pub fn request(&self) -> Result<Request> {
        let mut notes = Vec::new();
        let options = self.options()?;
        let choices = self.choices(&options.template, &mut notes)?;
        let sampling = self.sampling.sampling(choices.heaviest_payload());
        let delay = self.lab.server_delay.unwrap_or_default();
        let (mut plan, skipped) = run::plan(&choices, sampling, delay)?;
        notes.extend(skipped);
        adapt(&mut plan);
        Ok(Request {
            plan,
            notes,
            options,
        })
    }

    fn options(&self) -> Result<Options> {
        let template = Template::new(self.command.clone())?;
        let capture = self.link.capture();
        require(
            !capture.as_ref().is_some_and(|capture| capture.with_keys),
            "exec takes no --pcap-keys: most programs write their keys to the file that SSLKEYLOGFILE names",
        )?;
        if let Some(path) = &self.stdin {
            let message = format!(
                "--stdin needs a file that each run can read again, and {} is none",
                path.display()
            );
            require(path.is_file(), &message)?;
        }
        Ok(Options {
            template,
            input: self.stdin.clone(),
            openssl_options: self.tls.openssl_option.clone(),
            capture,
            error_outputs: Default::default(),
        })
    }

    fn choices(&self, template: &Template, notes: &mut Vec<Warning>) -> Result<Choices> {
        let mut tls = self.tls.choices(&self.lab)?;
        let is_left_open = tls.connections.is_empty()
            && tls.resume_by.is_empty()
            && self.lab.protocol.is_empty()
            && self.lab.direction.is_empty();
        require(
            is_left_open,
            "the program decides how it connects and what it sends, so exec takes no --connection, \
             --resume-by, --protocol or --direction",
        )?;
        require(
            template.mentions_any(&["{url}", "{port}"]),
            "the command needs {url} or {port} to find the lab, as in: curl -sS --cacert {ca} {url}",
        )?;
        for (auth, placeholder) in [(Auth::Mutual, "{cert}"), (Auth::Psk, "{psk}")] {
            require(
                !tls.auths.contains(&auth) || template.mentions_any(&[placeholder]),
                &format!("--auth {auth} needs {placeholder} in the command"),
            )?;
        }
        // The usual set of cases has resumption and groups that few programs offer.
        if tls.is_empty() {
            tls.versions.push(Version::Tls13);
        }
        Ok(Choices {
            tls,
            sizes: self.sizes(template)?,
            links: self.link.links(notes)?,
            baseline: self.baseline.clone(),
            ..Choices::default()
        })
    }

    fn sizes(&self, template: &Template) -> Result<Vec<u64>> {
        let (sizes, is_told) = (
            self.lab.sizes(),
            template.mentions_any(&["{url}", "{size}"]),
        );
        require(
            is_told || sizes.is_empty(),
            "--size needs {url} or {size} in the command",
        )?;
        require(
            sizes.iter().all(|size| *size <= MAX_BYTES / 2),
            "the limit for a program's payload is 512MiB",
        )?;
        Ok(if is_told && sizes.is_empty() {
            vec![DEFAULT_SIZE]
        } else {
            sizes
        })
    }
}
