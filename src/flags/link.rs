//! The flags that put an emulated link between client and server.

use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use tlscost_engine::link::{self, Capture, MAX_LINKS, Preset, Presets};
use tlscost_host::files;
use tlscost_model::UsageError;
use tlscost_model::settings::link::{
    Bandwidth, DEFAULT_CONGESTION, DEFAULT_INITCWND, DEFAULT_MTU, FirstHop, LinkMode, LinkSettings,
    format_delay, parse_bandwidth, parse_delay, parse_loss,
};
use tlscost_model::warning::{Code, Warning};

use crate::cli::require;
use crate::plan::multiply;

/// Linux never offers a segment that would fit a smaller packet.
const LEAST_MTU: i64 = 296;
const NO_HOP: &str = "none";

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Link")]
pub struct LinkFlags {
    /// Emulate these links, such as lte or nb-iot; the other flags override them (see `list links`)
    #[arg(long, value_name = "PRESET", value_delimiter = ',')]
    link: Vec<String>,

    /// The round-trip time, half of it each way
    #[arg(long, value_name = "DURATION", value_delimiter = ',', allow_hyphen_values = true, value_parser = parse_delay)]
    rtt: Vec<f64>,

    /// Shared by all connections, headers included, as in 5Mbit/1Mbit
    #[arg(long, value_name = "DOWN[/UP]", value_delimiter = ',', allow_hyphen_values = true, value_parser = parse_bandwidth)]
    bandwidth: Vec<Bandwidth>,

    /// The share of packets lost each way, as in 3%; --seed fixes which
    #[arg(long, value_name = "PERCENT", value_delimiter = ',', allow_hyphen_values = true, value_parser = parse_loss)]
    loss: Vec<f64>,

    /// Plus or minus this much delay each way, without reordering
    #[arg(long, value_name = "DURATION", value_delimiter = ',', allow_hyphen_values = true, value_parser = parse_delay)]
    jitter: Vec<f64>,

    /// TCP's initial congestion window at both ends [default: 10]
    #[arg(long, value_name = "PACKETS", value_delimiter = ',', allow_hyphen_values = true, value_parser = value_parser!(u32).range(1..=200))]
    initcwnd: Vec<u32>,

    /// The largest IP packet [default: 1500]
    #[arg(long, value_name = "BYTES", value_delimiter = ',', allow_hyphen_values = true, value_parser = value_parser!(u32).range(LEAST_MTU..=9000))]
    mtu: Vec<u32>,

    /// TCP's congestion control at both ends, such as reno or bbr [default: cubic]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_congestion)]
    congestion: Vec<String>,

    /// Full packets that may wait for the bandwidth [default: a round trip's worth, at least 100]
    #[arg(long, value_name = "PACKETS", value_delimiter = ',', hide_short_help = true, value_parser = value_parser!(u32).range(1..=100_000))]
    queue: Vec<u32>,

    /// A hop between the client and the link, as in bluetooth; none leaves it out
    #[arg(long, value_name = "PRESET", value_delimiter = ',')]
    hop: Vec<String>,

    /// More presets, in TOML
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    link_file: Option<PathBuf>,

    /// How to emulate [default: packet where namespaces are allowed, else stream]
    #[arg(long, value_name = "MODE", hide_short_help = true)]
    link_mode: Option<LinkMode>,

    /// Write the packets that pass the client to this pcapng file
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,

    /// Put the TLS keys in that file, so that anyone who has it can read the traffic
    #[arg(long, requires = "pcap")]
    pcap_keys: bool,
}

impl LinkFlags {
    /// As if `--rtt` alone were given.
    pub fn of_round_trip(rtt_s: f64) -> Self {
        Self {
            rtt: vec![rtt_s],
            ..Self::default()
        }
    }

    /// Every combination of the flags. Empty if none was given.
    pub fn links(&self, notes: &mut Vec<Warning>) -> Result<Vec<LinkSettings>> {
        if *self == Self::default() {
            return Ok(Vec::new());
        }
        let mut links = self.combinations(&self.presets()?)?;
        require(
            links.len() <= MAX_LINKS,
            &format!("the link flags multiply to more than the limit of {MAX_LINKS} links"),
        )?;
        for link in &links {
            let (jitter, rtt) = (format_delay(link.jitter_s), format_delay(link.rtt_s));
            require(
                link.jitter_s <= link.rtt_s / 2.0,
                &format!(
                    "--jitter {jitter} is over half of --rtt {rtt}, so a delay would be negative"
                ),
            )?;
        }
        let why_stream = match self.link_mode {
            Some(LinkMode::Stream) => Some("--link-mode stream was given".to_owned()),
            _ => link::check_namespaces()
                .err()
                .map(|error| format!("network namespaces are not allowed here: {error:#}")),
        };
        if let Some(reason) = why_stream {
            if let Some(flag) = self.needing_packets(&links) {
                return Err(UsageError(format!(
                    "{flag} needs packet-level emulation, and {reason}"
                ))
                .into());
            }
            links.iter_mut().for_each(make_stream);
            let message = format!(
                "The link is a stream relay, with delay and bandwidth but no slow start, and the \
                 connect time is modelled, because {reason}."
            );
            notes.push(Warning::new(Code::LinkStream, message));
        }
        Ok(links)
    }

    pub fn capture(&self) -> Option<Capture> {
        Some(Capture {
            path: self.pcap.clone()?,
            with_keys: self.pcap_keys,
        })
    }

    fn presets(&self) -> Result<Presets> {
        let Some(path) = &self.link_file else {
            return Ok(Presets::with("").map_err(UsageError)?);
        };
        require(
            !self.link.is_empty() || !self.hop.is_empty(),
            "--link-file needs --link or --hop, to name a preset",
        )?;
        let presets = Presets::with(&files::read_toml(path)?);
        Ok(presets.map_err(|error| UsageError(format!("{}: {error}", path.display())))?)
    }

    fn combinations(&self, presets: &Presets) -> Result<Vec<LinkSettings>, UsageError> {
        let find = |name: &String| presets.find(name).map_err(UsageError);
        let named = self.link.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        let hops = self
            .hop
            .iter()
            .map(|name| (name != NO_HOP).then(|| find(name)).transpose());
        let hops = hops.collect::<Result<Vec<_>, _>>()?;
        let mut all = vec![LinkSettings {
            initcwnd: Some(DEFAULT_INITCWND),
            mtu: Some(DEFAULT_MTU),
            congestion: Some(DEFAULT_CONGESTION.to_owned()),
            ..LinkSettings::default()
        }];
        multiply(&mut all, &named, |link, preset| {
            link.preset = Some(preset.name.clone());
            (link.rtt_s, link.loss, link.jitter_s) = (preset.rtt_s, preset.loss, preset.jitter_s);
            set_bandwidth(link, preset.bandwidth);
        })?;
        multiply(&mut all, &hops, |link, hop| {
            link.first_hop = hop.map(first_hop)
        })?;
        multiply(&mut all, &self.rtt, |link, rtt_s| link.rtt_s = rtt_s)?;
        multiply(&mut all, &self.bandwidth, set_bandwidth)?;
        multiply(&mut all, &self.loss, |link, loss| link.loss = loss)?;
        multiply(&mut all, &self.jitter, |link, jitter_s| {
            link.jitter_s = jitter_s
        })?;
        multiply(&mut all, &self.initcwnd, |link, packets| {
            link.initcwnd = Some(packets)
        })?;
        multiply(&mut all, &self.mtu, |link, bytes| link.mtu = Some(bytes))?;
        multiply(&mut all, &self.congestion, |link, name| {
            link.congestion = Some(name)
        })?;
        multiply(&mut all, &self.queue, |link, packets| {
            link.queue = Some(packets)
        })?;
        let is_limited =
            |link: &LinkSettings| link.transfer_s(1.0, true) + link.transfer_s(1.0, false) > 0.0;
        require(
            self.queue.is_empty() || all.iter().any(is_limited),
            "--queue needs --bandwidth or --link",
        )?;
        Ok(all)
    }

    fn needing_packets(&self, links: &[LinkSettings]) -> Option<&'static str> {
        let flags = [
            ("--loss", links.iter().any(|link| link.delivery() < 1.0)),
            ("--initcwnd", !self.initcwnd.is_empty()),
            ("--mtu", !self.mtu.is_empty()),
            ("--congestion", !self.congestion.is_empty()),
            ("--queue", !self.queue.is_empty()),
            ("--pcap", self.pcap.is_some()),
            (
                "--link-mode packet",
                self.link_mode == Some(LinkMode::Packet),
            ),
        ];
        flags
            .into_iter()
            .find_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

fn set_bandwidth(link: &mut LinkSettings, bandwidth: Bandwidth) {
    (link.down_bits_per_s, link.up_bits_per_s) = (bandwidth.down, bandwidth.up);
}

fn first_hop(preset: &Preset) -> FirstHop {
    FirstHop {
        hop: preset.name.clone(),
        hop_rtt_s: preset.rtt_s,
        hop_down_bits_per_s: preset.bandwidth.down,
        hop_up_bits_per_s: preset.bandwidth.up,
        hop_loss: preset.loss,
        hop_jitter_s: preset.jitter_s,
    }
}

fn make_stream(link: &mut LinkSettings) {
    link.link_mode = LinkMode::Stream;
    (link.initcwnd, link.mtu, link.congestion) = (None, None, None);
}

fn parse_congestion(text: &str) -> Result<String, String> {
    let is_name = (1..16).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name
        .then(|| text.to_lowercase())
        .ok_or_else(|| "write the kernel's name for it, such as cubic, reno or bbr".to_owned())
}
