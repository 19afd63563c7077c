//! Finished connections wait in a temporary file, so that memory does not grow with the capture.
//!
//! Each is read back several times, so the file is in MessagePack, which is far quicker than JSON.
//! Its structs have no field names, so only a struct's last field may be `skip_serializing_if`.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::analyser::Finished;

/// A small capture never touches the disk.
const BUFFER_BYTES: usize = 1 << 18;

#[derive(Default)]
pub struct Spool {
    file: Option<File>,
    written: u64,
    buffer: Vec<u8>,
    slots: Vec<Slot>,
}

struct Slot {
    id: u64,
    offset: u64,
    length: u32,
    case: Option<u16>,
}

impl Spool {
    pub fn push(&mut self, finished: &Finished) -> io::Result<()> {
        let start = self.buffer.len();
        rmp_serde::encode::write(&mut self.buffer, finished).map_err(io::Error::other)?;
        self.slots.push(Slot {
            id: finished.connection.id,
            offset: self.written + start as u64,
            length: (self.buffer.len() - start) as u32,
            case: None,
        });
        if self.buffer.len() >= BUFFER_BYTES {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile().map_err(explain)?),
            };
            file.write_all(&self.buffer).map_err(explain)?;
            self.written += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(())
    }

    /// Puts the connections in order of first packet, and lets `group` give each one its case.
    pub fn arrange(&mut self, mut group: impl FnMut(&Finished) -> Option<u16>) -> io::Result<()> {
        self.slots.sort_unstable_by_key(|slot| slot.id);
        for index in 0..self.slots.len() {
            self.slots[index].case = group(&self.read(&self.slots[index])?);
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = io::Result<Finished>> {
        self.slots.iter().map(|slot| self.read(slot))
    }

    fn read(&self, slot: &Slot) -> io::Result<Finished> {
        let mut bytes = vec![0; slot.length as usize];
        match (&self.file, slot.offset.checked_sub(self.written)) {
            (Some(file), None) => file
                .read_exact_at(&mut bytes, slot.offset)
                .map_err(explain)?,
            (_, start) => bytes.copy_from_slice(
                &self.buffer[start.unwrap_or(0) as usize..][..slot.length as usize],
            ),
        }
        let mut finished: Finished = rmp_serde::from_slice(&bytes).map_err(io::Error::other)?;
        finished.connection.case = slot.case.map(usize::from);
        Ok(finished)
    }
}

/// As the list of its connections.
impl Serialize for Spool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.slots.len()))?;
        for finished in self.iter() {
            list.serialize_element(&finished.map_err(S::Error::custom)?.connection)?;
        }
        list.end()
    }
}

fn explain(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    io::Error::other(format!(
        "cannot keep the connections in {}: {error}. Set TMPDIR to a folder with room",
        folder.display()
    ))
}
