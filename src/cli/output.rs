//! Writing to the terminal. Results go to stdout, and everything else to stderr.

use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use serde::Serialize;
use tlscost_model::text;
use tlscost_report::terminal;

pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    unless_unread((stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush()))
}

/// Prints text as it is made, since it may be larger than memory should hold.
pub fn stream(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    unless_unread(write(&mut stdout).and_then(|()| stdout.flush()))
}

/// The width to print for: `COLUMNS`, or else the terminal's, or else 80 for a pipe or a file.
pub fn columns() -> usize {
    (named_columns().or_else(|| columns_of(io::stdout()))).unwrap_or(80)
}

fn named_columns() -> Option<usize> {
    std::env::var("COLUMNS").ok()?.parse().ok()
}

fn columns_of(stream: impl AsFd) -> Option<usize> {
    Some(terminal_size::terminal_size_of(stream)?.0.0.into())
}

/// A line of a log, made printable. It is broken to fit a terminal, and stays whole for `grep` elsewhere.
pub fn log_line(line: &str, stream: impl AsFd) -> String {
    match columns_of(stream) {
        Some(columns) => terminal::paragraph(line, named_columns().unwrap_or(columns)),
        None => text::printable(line) + "\n",
    }
}

/// A reader that has gone, as `head` does, is no error.
pub fn unless_unread(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

/// Written as it is serialised, since a summary may be larger than memory should hold.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut pieces = Pieces(Vec::new());
    serde_json::to_writer_pretty(&mut pieces, value)?;
    print(&escape_controls(&String::from_utf8_lossy(&pieces.0)))
}

/// Prints JSON some whole lines at a time.
struct Pieces(Vec<u8>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const PIECE_BYTES: usize = 1 << 16;
        self.0.extend_from_slice(bytes);
        if self.0.len() >= PIECE_BYTES && bytes.ends_with(b"\n") {
            let lines = str::from_utf8(&self.0[..self.0.len() - 1]).map_err(io::Error::other)?;
            print(&escape_controls(lines)).map_err(io::Error::other)?;
            self.0.clear();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn print_json_line(value: &impl Serialize) -> Result<()> {
    print(&escape_controls(&serde_json::to_string(value)?))
}

/// One message on stderr, such as `warning: ...`. The message may hold a peer's text.
pub fn tell(kind: &str, message: &str) {
    let line = log_line(&format!("{kind}: {message}"), io::stderr());
    // With stderr gone there is nowhere left to complain.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// JSON lets DEL and the C1 controls stand bare, and a terminal would obey them.
fn escape_controls(json: &str) -> String {
    // Valid JSON holds no other ASCII control, and most of it is ASCII.
    if json.is_ascii() && !json.as_bytes().contains(&0x7f) {
        return [json, "\n"].concat();
    }
    let mut escaped = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if text::is_obeyed(c) && c != '\n' {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    escaped + "\n"
}
