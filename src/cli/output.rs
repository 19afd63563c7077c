//! Writing to the terminal. Results go to stdout, and everything else to stderr.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use tlscost_model::text;
use tlscost_model::warning::Warning;

pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    unless_unread((stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush()))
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
            let lines = String::from_utf8_lossy(&self.0[..self.0.len() - 1]);
            print(&escape_controls(&lines)).map_err(io::Error::other)?;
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

/// One line on stderr, such as `warning: ...`. The message may hold a peer's text.
pub fn tell(kind: &str, message: &str) {
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{kind}: {}", text::printable(message));
}

pub fn warn(warnings: &[Warning]) {
    for warning in warnings {
        tell("warning", &warning.message);
    }
}

/// JSON lets DEL and the C1 controls stand bare, and a terminal would obey them.
fn escape_controls(json: &str) -> String {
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
