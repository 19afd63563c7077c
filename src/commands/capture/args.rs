//! `tlscost capture`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use tlscost_host::interrupt;
use tlscost_host::store::{Reader, Writer};
use tlscost_model::UsageError;
use tlscost_model::summary::Summary;
use tlscost_model::warning::Code;

use super::run::read::{self, Filter, STANDARD_INPUT};
use super::run::{self as capture, saved};
use super::summary::Capture;
use super::view;
use crate::cli::{Status, output, require};
use crate::flags::energy::{ModelFlags, PowerFlags};
use crate::flags::{FileFlags, OutputFlags};
use crate::measurement::energy::Request;

/// Split the connections of a packet capture into phases, with their time and bytes
///
/// It reads pcap and pcapng, plain or in gzip, and finds TLS on any port. It sends nothing and looks
/// up no name.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("csv", |arg| arg.help("Write a table with a row for each connection")))]
#[command(mut_arg("output", |arg| arg.help("Save the connections, without payload or keys, for `tlscost report`")))]
#[command(mut_arg("verbose", |arg| arg.help("Show every connection, with its phases, messages and gaps")))]
#[command(mut_arg("device", |arg| arg.help("With --battery: a TOML file whose sleep_w is what the device draws while idle")))]
#[command(mut_arg("cpu_scale", |arg| arg.hide(true)))]
#[command(mut_arg("radio", |arg| arg.help(RADIO_HELP)))]
pub struct Args {
    /// The capture, or - for standard input
    file: PathBuf,

    /// A key log, as clients write to SSLKEYLOGFILE, to name the encrypted handshake messages
    #[arg(long, alias = "keys", value_name = "FILE", help_heading = "Capture")]
    keylog: Vec<PathBuf>,

    /// A capture of the same work in plaintext, for the HTTPS/HTTP ratios
    #[arg(long, value_name = "FILE", help_heading = "Capture")]
    baseline: Option<PathBuf>,

    /// Only connections with one of these addresses at either end, or one of these SNI names
    #[arg(long, value_delimiter = ',', help_heading = "Filters")]
    host: Vec<String>,

    /// Only connections with one of these ports at either end
    #[arg(long, value_delimiter = ',', help_heading = "Filters")]
    port: Vec<u16>,

    #[command(flatten)]
    models: ModelFlags,

    #[command(flatten)]
    power: PowerFlags,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    files: FileFlags,
}

const RADIO_HELP: &str = "Model the client's radio: lte, 3g, wifi, bluetooth, bluetooth-relay, lte-m, \
    nb-iot, n95-wlan, n95-3g or a TOML file";

const EXAMPLES: &str = "\
Examples:
  tlscost capture watch.pcap
  tlscost capture watch.pcapng --keylog keys.log --host api.example.com -v
  tlscost capture https.pcap --baseline http.pcap --html report.html
  tlscost capture watch.pcap --radio lte --battery 410mAh@3.8V
  tcpdump -w - port 443 | tlscost capture -";

pub fn execute(args: Args) -> Result<Status> {
    args.check()?;
    let start = Instant::now();
    let request = Request {
        models: args.models.resolve()?,
        power: args.power.resolve()?,
        ..Request::default()
    };
    refuse_cpu_models(&request)?;
    let mut header = args.files.header(capture::plan());
    capture::energy::save(&request, &mut header)?;
    let keys = read::keys(&args.keylog)?;
    let filter = Filter {
        hosts: args.host,
        ports: args.port,
    };
    let baseline = args.baseline.map(|path| (path, filter.for_baseline()));
    let baseline = baseline
        .map(|(path, filter)| read::capture(&path, Default::default(), &filter))
        .transpose()?;
    interrupt::catch()?;
    let recording = read::capture(&args.file, keys, &filter)?;
    // A capture from a pipe cannot be read again, so it is shown even if it cannot be saved.
    let saved = args.files.output.as_deref().map_or(Ok(()), |path| {
        let mut writer = Writer::create(path, args.files.force, &header)?;
        let elapsed_s = start.elapsed().as_secs_f64();
        saved::write(&mut writer, &recording, baseline.as_ref(), elapsed_s)
    });
    let summary = capture::summarise(header, recording, baseline, &request)?;
    saved.and(present(&summary, &args.output, &args.files))
}

/// Gives the output again from saved results. Several files are set side by side.
pub fn replay(
    readers: Vec<Reader>,
    output: &OutputFlags,
    files: &FileFlags,
    request: Request,
) -> Result<Status> {
    refuse_cpu_models(&request)?;
    let mut summaries = readers.into_iter().map(|reader| {
        let header = reader.header.clone();
        let (recording, baseline) = saved::read(reader)?;
        capture::summarise(header, recording, baseline, &request)
    });
    let mut first = summaries.next().context("no result file was given")??;
    for other in summaries {
        capture::set_beside(&mut first, other?);
    }
    present(&first, output, files)
}

pub fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<Summary<Capture>>()
}

impl Args {
    fn check(&self) -> Result<()> {
        let captures = || self.baseline.iter().chain([&self.file]);
        let from_input = captures()
            .filter(|path| *path == Path::new(STANDARD_INPUT))
            .count();
        require(
            from_input < 2,
            "only one capture can come from standard input",
        )?;
        require(
            from_input == 0 || !std::io::stdin().is_terminal(),
            "- reads a capture from a pipe, as in: tcpdump -w - | tlscost capture -",
        )?;
        let inputs: Vec<PathBuf> = captures()
            .chain(&self.keylog)
            .chain(&self.power.power)
            .flat_map(|path| path.canonicalize())
            .collect();
        for path in [&self.files.output, &self.files.csv, &self.files.html]
            .into_iter()
            .flatten()
        {
            let is_input = path
                .canonicalize()
                .is_ok_and(|place| inputs.contains(&place));
            require(
                !is_input,
                &format!(
                    "{} is an input: choose another name for the output",
                    path.display()
                ),
            )?;
        }
        self.files.check()
    }
}

fn refuse_cpu_models(request: &Request) -> Result<(), UsageError> {
    require(
        (request.models.board.is_none() || request.models.battery.is_some())
            && request.models.cpu_scale.is_none(),
        "--device and --cpu-scale need CPU time, which a capture does not show. With --battery, \
         --device gives what the device draws while idle",
    )
}

fn present(summary: &Summary<Capture>, flags: &OutputFlags, files: &FileFlags) -> Result<Status> {
    let printed = print(summary, flags);
    let is_unmeasured = summary
        .warnings
        .iter()
        .any(|warning| warning.code == Code::UnusablePowerLog);
    if !flags.quiet || is_unmeasured {
        output::warn(&summary.warnings);
    }
    printed.and(files.write_reports(
        || view::csv::render(&summary.body),
        || Ok(view::html::render(summary)?),
    ))?;
    Ok(if interrupt::is_raised() {
        Status::Interrupted
    } else if is_unmeasured {
        Status::NotMeasured
    } else {
        Status::Done
    })
}

fn print(summary: &Summary<Capture>, flags: &OutputFlags) -> Result<()> {
    use view::terminal;
    if flags.json {
        return output::print_json(summary);
    }
    output::print(&terminal::render(&summary.body, flags.verbose)?)?;
    if flags.verbose {
        for finished in summary.body.connections.iter() {
            output::print(&terminal::connection(&finished?.connection))?;
        }
    }
    Ok(())
}
