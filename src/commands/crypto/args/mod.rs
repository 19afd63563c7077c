//! The flags of `crypto`.

mod files;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;
use tlscost_energy::board::Board;
use tlscost_model::plan::Sampling;
use tlscost_model::settings::LibraryChoice;
use tlscost_model::settings::dimension::distinct;
use tlscost_model::{UsageError, units};

use self::files::ExperimentFlags;
use super::run::{Request, Subject};
use crate::cli::require;
use crate::flags::energy::{MeterFlags, parse_factor};
use crate::flags::{FileFlags, OutputFlags, parse_positive_duration};
use crate::primitives::catalogue::{ALGORITHMS, Algorithm, Standing};
use crate::primitives::{self, Build, record};

const MAX_BLOCKS: i64 = 10_000;
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
/// Every row keeps buffers of its own.
const MAX_BYTES_OF_SIZES: usize = 2 << 20;
const MAX_SIZES: usize = 36;
const MAX_BUILDS: usize = 16;
const FILE_ALGORITHMS: &str =
    "AES-128-CTR AES-192-CTR AES-256-CTR SHA-1 SHA-256 HMAC-SHA1 HMAC-SHA256";

/// Measure what single algorithms cost on this device
///
/// Each operation is checked for a right answer, then timed by the thread's CPU clock, in blocks
/// where all take turns. Without a name it measures what today's TLS uses.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Names such as aes-128-gcm, sha256 or rsa-2048, or families such as aes, ml-kem or p-256
    #[arg(value_name = "ALGORITHM", value_delimiter = ',')]
    algorithms: Vec<String>,

    /// Measure everything, with the old algorithms, SLH-DSA and RSA key generation
    #[arg(long, conflicts_with = "algorithms", help_heading = "Algorithms")]
    all: bool,

    /// Print the names of the algorithms
    #[arg(long, exclusive = true, help_heading = "Algorithms")]
    pub(super) list: bool,

    /// Message sizes (a list)
    #[arg(long, default_value = "16,64,256,1KiB,8KiB,16KiB", value_delimiter = ',', value_parser = parse_message_sizes, help_heading = "Algorithms")]
    size: Vec<Sizes>,

    /// Do without the CPU's AES, SHA and carry-less instructions, as a weaker device must
    #[arg(long, help_heading = "Algorithms")]
    pub(super) no_acceleration: bool,

    /// Whose algorithms to time: openssl, rustls, mbedtls or wolfssl (a list). mbedtls=DIR or
    /// wolfssl=DIR names an install prefix or a source tree [default: openssl]
    #[arg(long, value_delimiter = ',', help_heading = "Algorithms")]
    library: Vec<LibraryChoice>,

    /// A configuration header to build a library's source tree with (a list)
    #[arg(
        long,
        value_name = "FILE",
        value_delimiter = ',',
        help_heading = "Algorithms"
    )]
    library_config: Vec<String>,

    /// Blocks to count; a block gives every row one turn [default: 30, fewer for slow rows]
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_BLOCKS), help_heading = "Sampling")]
    blocks: Option<u32>,

    /// How long the timing should take; a turn is at least 1ms and one operation [default: up to 7s]
    #[arg(long, value_parser = parse_positive_duration, help_heading = "Sampling")]
    duration: Option<Duration>,

    /// Fixes the order of the rows in each block [default: random]
    #[arg(long, value_name = "N", help_heading = "Sampling")]
    seed: Option<u64>,

    #[command(flatten)]
    experiment: ExperimentFlags,

    #[command(flatten)]
    meter: MeterFlags,

    /// Model joules from CPU time: pi-zero-w, pi-2b, pi-3b-plus, pi-4b, pi-5 or a TOML file
    #[arg(long, value_name = "MODEL", help_heading = "Energy")]
    device: Option<String>,

    /// Model a device this many times slower than this machine
    #[arg(long, value_name = "FACTOR", requires = "device", value_parser = parse_factor, help_heading = "Energy")]
    cpu_scale: Option<f64>,

    #[command(flatten)]
    pub(super) output: OutputFlags,

    #[command(flatten)]
    pub(super) saved: FileFlags,
}

type Sizes = Vec<usize>;

const EXAMPLES: &str = "\
Examples:
  tlscost crypto
  tlscost crypto aes-128-gcm chacha20-poly1305 --no-acceleration
  tlscost crypto x25519 ml-kem ed25519 ml-dsa
  tlscost crypto p-256 aes-128-gcm --library openssl,rustls
  tlscost crypto --all -o board.jsonl --html board.html
  tlscost crypto aes-256-ctr --dir /media/card --files 1,5 --keys one,each --buffer 16,4KiB";

impl Args {
    /// Checks the flags, and that the files can be written.
    pub(super) fn request(&self) -> Result<Request> {
        let subject = match self.experiment.experiment()? {
            Some(experiment) => Subject::Files(experiment),
            None => Subject::Memory {
                sizes: self.sizes()?,
                slow_keygen: self.all || !self.algorithms.is_empty(),
            },
        };
        let board = self.device.as_deref().map(Board::load).transpose()?;
        let model = |board: Board| -> Result<_, UsageError> {
            let lacks = || UsageError(format!("the device model {} needs busy_w", board.name));
            Ok(record::Model {
                busy_w: board.thread_w().ok_or_else(lacks)?,
                cpu_scale: self.cpu_scale.unwrap_or(1.0),
                device: board.name,
            })
        };
        let request = Request {
            sampling: Sampling {
                seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
                blocks: self.blocks,
                duration_s: self.duration.map(|duration| duration.as_secs_f64()),
                ..Sampling::default()
            },
            output: self.saved.output.clone(),
            overwrites: self.saved.force,
            algorithms: self.algorithms()?,
            builds: self.builds()?,
            subject,
            meter: self.meter.meter,
            model: board.map(model).transpose()?,
        };
        self.saved.check()?;
        self.output.check()?;
        Ok(request)
    }

    fn algorithms(&self) -> Result<Vec<&'static Algorithm>, UsageError> {
        let (known, in_files) = (ALGORITHMS.iter(), self.experiment.dir.is_some());
        let chosen = match &self.algorithms[..] {
            [] if self.all => known.filter(|a| a.is_symmetric() || !in_files).collect(),
            [] if in_files => primitives::select(&Vec::from_iter(FILE_ALGORITHMS.split(' ')))?,
            [] => known.filter(|a| a.standing == Standing::Current).collect(),
            names => primitives::select(names)?,
        };
        match chosen.iter().find(|a| in_files && !a.is_symmetric()) {
            Some(Algorithm { name, .. }) => Err(UsageError(format!(
                "--dir is for ciphers, hashes and MACs, and {name} is none of them"
            ))),
            None => Ok(chosen),
        }
    }

    fn builds(&self) -> Result<Vec<Build>, UsageError> {
        require(
            self.library.len() * self.library_config.len().max(1) <= MAX_BUILDS,
            &format!(
                "--library and --library-config may multiply into {MAX_BUILDS} builds at most"
            ),
        )?;
        let builds = Build::load_all(&self.library, &self.library_config)?;
        let is_fixed = |build: &&Build| build.primitives().restriction().is_none();
        match builds
            .iter()
            .find(is_fixed)
            .filter(|_| self.no_acceleration)
        {
            None => Ok(builds),
            Some(build) => Err(UsageError(format!(
                "--no-acceleration cannot reach {}, whose build decides that: give its source tree, and a --library-config without the instructions",
                build.choice.name.title()
            ))),
        }
    }

    fn sizes(&self) -> Result<Vec<usize>, UsageError> {
        let sizes = distinct(&self.size.concat());
        require(
            sizes.len() <= MAX_SIZES && sizes.iter().sum::<usize>() <= MAX_BYTES_OF_SIZES,
            &format!("--size takes at most {MAX_SIZES} values, of 2 MiB together"),
        )?;
        Ok(sizes)
    }
}

fn parse_message_size(text: &str) -> Result<usize> {
    message_size(units::parse_size(text)?)
}

fn parse_message_sizes(text: &str) -> Result<Sizes> {
    units::parse_sizes(text)?
        .into_iter()
        .map(message_size)
        .collect()
}

fn message_size(bytes: u64) -> Result<usize> {
    ensure!(
        (1..=MAX_MESSAGE_BYTES).contains(&bytes),
        "it must be from 1 B to 1 MiB"
    );
    Ok(bytes as usize)
}
