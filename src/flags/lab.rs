//! The flags that shape the lab server and its payloads.

use std::time::Duration;

use tlscost_model::settings::{
    DH_BITS, Direction, KeyType, MAX_CHAIN_BYTES, MAX_PAYLOAD_BYTES, Protocol,
};
use tlscost_model::units;

#[derive(clap::Args)]
#[command(next_help_heading = "Lab and payload")]
pub struct LabFlags {
    /// The key of the lab's certificate and of its CA
    #[arg(long, value_name = "TYPE", value_delimiter = ',', ignore_case = true)]
    pub key_type: Vec<KeyType>,

    /// The size of the DHE group, from 1024 to 8192
    #[arg(long, value_name = "BITS", value_delimiter = ',', value_parser = parse_dh_bits)]
    pub dh_bits: Vec<u32>,

    /// The certificates sent, in DER, padded to this size (at most 100KB)
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = parse_chain_size)]
    pub chain_size: Vec<u64>,

    /// What carries the payload; raw with --size 0 is a handshake alone
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    pub protocol: Vec<Protocol>,

    /// Payload sizes, such as 10240, 10KiB or 1KiB..1MiB:1KiB [lab's default: 10KiB]
    #[arg(long, value_delimiter = ',', value_parser = parse_payload_sizes)]
    size: Vec<Sizes>,

    /// Download or upload
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    pub direction: Vec<Direction>,

    /// How long the lab waits before each reply
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    pub server_delay: Option<Duration>,
}

impl LabFlags {
    pub fn sizes(&self) -> Vec<u64> {
        self.size
            .iter()
            .flat_map(|sizes| sizes.0.iter().copied())
            .collect()
    }

    /// A flag that was given and that no real server can obey.
    pub fn needing_the_lab(&self) -> Option<&'static str> {
        let given = [
            ("--key-type", !self.key_type.is_empty()),
            ("--dh-bits", !self.dh_bits.is_empty()),
            ("--chain-size", !self.chain_size.is_empty()),
            ("--protocol raw", self.protocol.contains(&Protocol::Raw)),
            ("--server-delay", self.server_delay.is_some()),
        ];
        given
            .into_iter()
            .find_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

/// One value of `--size`, which may be a range.
#[derive(Clone)]
struct Sizes(Vec<u64>);

fn parse_payload_sizes(text: &str) -> Result<Sizes, String> {
    let sizes = units::parse_sizes(text)?;
    if sizes.iter().any(|size| *size > MAX_PAYLOAD_BYTES) {
        return Err("the limit for a payload is 1TiB".to_owned());
    }
    Ok(Sizes(sizes))
}

pub fn parse_chain_size(text: &str) -> Result<u64, String> {
    let size = Some(units::parse_size(text)?).filter(|size| *size <= MAX_CHAIN_BYTES);
    size.ok_or_else(|| "the limit for a chain is 100KB".to_owned())
}

fn parse_dh_bits(text: &str) -> Result<u32, String> {
    let bits = text
        .trim()
        .parse()
        .ok()
        .filter(|bits| DH_BITS.contains(bits));
    bits.ok_or_else(|| {
        format!(
            "the sizes are {}",
            DH_BITS.map(|bits| bits.to_string()).join(", ")
        )
    })
}
