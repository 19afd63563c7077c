//! The capture file: pcapng, with bare IP packets as they passed the client.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use tlscost_tls as tls;

const SECTION_HEADER: u32 = 0x0a0d_0d0a;
const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;
const INTERFACE: u32 = 1;
const ENHANCED_PACKET: u32 = 6;
const DECRYPTION_SECRETS: u32 = 10;
const LINKTYPE_RAW: u32 = 101;
const TLS_KEY_LOG: u32 = 0x544c_534b;
/// A reader needs a connection's keys before its packets, so packets are held back up to this size.
const MOST_HELD_BYTES: usize = 4 << 20;

pub struct Pcap {
    file: BufWriter<File>,
    origin: (Instant, SystemTime),
    held: Vec<(Instant, Vec<u8>)>,
    held_bytes: usize,
    /// The first error, kept for whoever flushes next.
    failure: Option<io::Error>,
}

impl Pcap {
    /// With keys, only the owner may read the file.
    pub fn create(path: &Path, with_keys: bool) -> Result<Self> {
        let create = || -> io::Result<Self> {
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
            let mut file = BufWriter::new(file);
            // Version 1.0, and a section of unstated length.
            write_block(
                &mut file,
                SECTION_HEADER,
                &[BYTE_ORDER_MAGIC, 1, u32::MAX, u32::MAX],
                &[],
            )?;
            write_block(&mut file, INTERFACE, &[LINKTYPE_RAW, 0], &[])?;
            file.flush()?;
            let origin = (Instant::now(), SystemTime::now());
            Ok(Self {
                file,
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

    pub fn flush(&mut self) -> io::Result<()> {
        let (mut packets, keys) = (std::mem::take(&mut self.held), tls::key_log::take());
        self.held_bytes = 0;
        self.failure.take().map_or(Ok(()), Err)?;
        if !keys.is_empty() {
            let fields = [TLS_KEY_LOG, keys.len() as u32];
            write_block(&mut self.file, DECRYPTION_SECRETS, &fields, keys.as_bytes())?;
        }
        packets.sort_by_key(|(at, _)| *at);
        for (at, ip) in packets {
            let time = self.origin.1 + (at - self.origin.0);
            let micros = time
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_micros();
            let length = ip.len() as u32;
            let fields = [0, (micros >> 32) as u32, micros as u32, length, length];
            write_block(&mut self.file, ENHANCED_PACKET, &fields, &ip)?;
        }
        self.file.flush()
    }
}

impl Drop for Pcap {
    fn drop(&mut self) {
        // Only a run that has already failed leaves anything to write.
        let _ = self.flush();
    }
}

fn write_block(file: &mut impl Write, kind: u32, fields: &[u32], data: &[u8]) -> io::Result<()> {
    let padded = data.len().next_multiple_of(4);
    let length = (12 + 4 * fields.len() + padded) as u32;
    for word in [kind, length].iter().chain(fields) {
        file.write_all(&word.to_le_bytes())?;
    }
    file.write_all(data)?;
    file.write_all(&[0; 3][..padded - data.len()])?;
    file.write_all(&length.to_le_bytes())
}
