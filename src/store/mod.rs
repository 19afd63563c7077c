//! The result file: a header, then one entry a line.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::model::entry::{Entry, Header};

pub struct Writer(File);

impl Writer {
    pub fn create(path: &Path, overwrite: bool, header: &Header) -> Result<Self> {
        let mut file = if overwrite {
            File::create(path)
        } else {
            File::create_new(path)
        }?;
        writeln!(file, "{}", serde_json::to_string(header)?)?;
        Ok(Self(file))
    }

    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        Ok(writeln!(self.0, "{}", serde_json::to_string(entry)?)?)
    }
}

pub struct Reader {
    pub header: Header,
    lines: Lines<BufReader<File>>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut lines = BufReader::new(File::open(path)?).lines();
        let header = serde_json::from_str(&lines.next().context("the file is empty")??)?;
        Ok(Self { header, lines })
    }
}

impl Iterator for Reader {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Result<Entry>> {
        Some(
            self.lines
                .next()?
                .map_err(Into::into)
                .and_then(|line| Ok(serde_json::from_str(&line)?)),
        )
    }
}
