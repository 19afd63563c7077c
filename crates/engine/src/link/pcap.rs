//! The capture file: pcapng, with bare IP packets as they passed the client.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;
use pcap_file::pcapng::blocks::unknown::UnknownBlock;
use pcap_file::{DataLink, Endianness};
use tlscost_tls as tls;

const DECRYPTION_SECRETS_BLOCK: u32 = 10;
const TLS_KEY_LOG: u32 = 0x544c_534b;
/// A reader needs a connection's keys before its packets, so packets are held back up to this size.
const MOST_HELD_BYTES: usize = 4 << 20;

pub struct Pcap {
    writer: PcapNgWriter<BufWriter<File>>,
    origin: (Instant, SystemTime),
    held: Vec<(Instant, Vec<u8>)>,
    held_bytes: usize,
    /// The first error, kept for whoever flushes next.
    failure: Option<anyhow::Error>,
}

impl Pcap {
    /// With keys, only the owner may read the file.
    pub fn create(path: &Path, with_keys: bool) -> Result<Self> {
        let create = || -> Result<Self> {
            let mode = if with_keys { 0o600 } else { 0o666 };
            let file = OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(mode)
                .open(path)?;
            if with_keys && file.metadata()?.is_file() {
                file.set_permissions(Permissions::from_mode(mode))?;
            }
            let mut writer =
                PcapNgWriter::with_endianness(BufWriter::new(file), Endianness::Little)?;
            writer.write_pcapng_block(InterfaceDescriptionBlock::new(DataLink::RAW, 0))?;
            writer.get_mut().flush()?;
            let origin = (Instant::now(), SystemTime::now());
            Ok(Self {
                writer,
                origin,
                held: Vec::new(),
                held_bytes: 0,
                failure: None,
            })
        };
        if with_keys {
            tls::key_log::start();
        }
        create().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn add(&mut self, at: Instant, ip: &[u8]) {
        self.held.push((at, ip.to_vec()));
        self.held_bytes += ip.len();
        if self.held_bytes > MOST_HELD_BYTES {
            self.failure = self.flush().err();
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        let (mut packets, keys) = (std::mem::take(&mut self.held), tls::key_log::take());
        self.held_bytes = 0;
        self.failure.take().map_or(Ok(()), Err)?;
        if !keys.is_empty() {
            let fields = [TLS_KEY_LOG, keys.len() as u32].map(u32::to_le_bytes);
            let body = [fields.as_flattened(), keys.as_bytes()].concat();
            // The writer works out the block's length.
            self.writer.write_pcapng_block(UnknownBlock::new(
                DECRYPTION_SECRETS_BLOCK,
                0,
                &body,
            ))?;
        }
        packets.sort_by_key(|(at, _)| *at);
        for (at, ip) in packets {
            let time = self.origin.1 + (at - self.origin.0);
            self.writer.write_pcapng_block(EnhancedPacketBlock {
                timestamp: time.duration_since(UNIX_EPOCH).unwrap_or_default(),
                original_len: ip.len() as u32,
                data: ip.into(),
                ..EnhancedPacketBlock::default()
            })?;
        }
        Ok(self.writer.get_mut().flush()?)
    }
}

impl Drop for Pcap {
    fn drop(&mut self) {
        // Only a run that has already failed leaves anything to write.
        let _ = self.flush();
    }
}
