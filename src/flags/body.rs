//! curl's flags for a request's body.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use tlscost_engine::payload::Body;
use tlscost_model::settings::MAX_PAYLOAD_BYTES;

/// A pipe is copied to a temporary file, since every sample sends it again.
const MAX_PIPED_BYTES: u64 = 1 << 30;
/// A file that is changed or joined to other parts is held in memory.
const MAX_PART_BYTES: u64 = 64 << 20;

/// How a flag's value becomes a part of the body.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Text,
    Raw,
    Binary,
    Encoded,
}

const FLAGS: [(&str, Kind, &str); 4] = [
    (
        "data",
        Kind::Text,
        "The request's body: the text itself, or @FILE without its line breaks. Several parts are joined by &",
    ),
    ("data-raw", Kind::Raw, "The same, but @ means nothing"),
    (
        "data-binary",
        Kind::Binary,
        "The same, but @FILE is sent as it is. @- is standard input",
    ),
    (
        "data-urlencode",
        Kind::Encoded,
        "A part to URL-encode: TEXT, NAME=TEXT, @FILE or NAME@FILE",
    ),
];

/// The parts of the body, in the order of the command line.
pub struct BodyFlags(Vec<(Kind, OsString)>);

impl BodyFlags {
    pub fn is_given(&self) -> bool {
        !self.0.is_empty()
    }

    /// Whether it seems to be a login form. `--data-binary` is taken for opaque.
    pub fn names_a_password(&self) -> bool {
        let mut texts = self.0.iter().filter(|(kind, _)| *kind != Kind::Binary);
        texts.any(|(_, text)| text.to_string_lossy().to_lowercase().contains("passw"))
    }

    pub fn body(&self) -> Result<Option<Body>> {
        if let [(Kind::Binary, text)] = &self.0[..]
            && let Some(name) = text.as_bytes().strip_prefix(b"@")
        {
            return from_file(name, stream).map(Some);
        }
        let mut body = Vec::new();
        for (kind, text) in &self.0 {
            body.extend((!body.is_empty()).then_some(b'&'));
            body.extend(part(*kind, text.as_bytes())?);
        }
        Ok(self.is_given().then(|| Body::Bytes(body.into())))
    }
}

fn part(kind: Kind, text: &[u8]) -> Result<Vec<u8>> {
    Ok(match (kind, text) {
        (Kind::Binary, [b'@', name @ ..]) => from_file(name, hold)?,
        (Kind::Text, [b'@', name @ ..]) => {
            let mut bytes = from_file(name, hold)?;
            bytes.retain(|byte| !b"\r\n\0".contains(byte));
            bytes
        }
        (Kind::Encoded, _) => {
            let place = |sign| text.iter().position(|byte| *byte == sign);
            let (name, content) = match (place(b'='), place(b'@')) {
                (Some(at), _) => (&text[..at], text[at + 1..].to_vec()),
                (None, Some(at)) => (&text[..at], from_file(&text[at + 1..], hold)?),
                (None, None) => (&[][..], text.to_vec()),
            };
            let sign = if name.is_empty() { "" } else { "=" };
            [name, sign.as_bytes(), encode(&content).as_bytes()].concat()
        }
        _ => text.to_vec(),
    })
}

/// As a form is encoded, but curl leaves exactly the unreserved characters of RFC 3986 as they are.
fn encode(bytes: &[u8]) -> String {
    let encoded = String::from_iter(url::form_urlencoded::byte_serialize(bytes));
    encoded.replace('*', "%2A").replace("%7E", "~")
}

/// `-` names standard input.
fn from_file<T>(name: &[u8], read: fn(File) -> Result<T>) -> Result<T> {
    if name == b"-" {
        let input = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?;
        return read(input.into()).context("cannot read the body from standard input");
    }
    let path = Path::new(OsStr::from_bytes(name));
    let read = File::open(path).map_err(Into::into).and_then(read);
    read.with_context(|| format!("cannot read {}", path.display()))
}

fn hold(file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_PART_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_PART_BYTES,
        "the limit for a part of a body is 64MiB: send a larger file with one --data-binary"
    );
    Ok(bytes)
}

fn stream(mut file: File) -> Result<Body> {
    let found = file.metadata()?;
    // Standard input may be a file of which a part has been read.
    if !found.is_file() || io::Seek::stream_position(&mut file)? > 0 {
        return spool(file);
    }
    ensure!(
        found.len() <= MAX_PAYLOAD_BYTES,
        "the limit for a payload is 1TiB"
    );
    Ok(Body::File {
        file: Arc::new(file),
        length: found.len(),
    })
}

fn spool(source: File) -> Result<Body> {
    let mut file = tempfile::tempfile()?;
    let length = io::copy(&mut source.take(MAX_PIPED_BYTES + 1), &mut file)?;
    ensure!(
        length <= MAX_PIPED_BYTES,
        "the limit for a piped body is 1GiB: put it in a file"
    );
    Ok(Body::File {
        file: Arc::new(file),
        length,
    })
}

impl Args for BodyFlags {
    fn augment_args(command: Command) -> Command {
        let flags = FLAGS.map(|(name, kind, help)| {
            let flag = Arg::new(name)
                .long(name)
                .value_name("DATA")
                .help(help)
                .action(ArgAction::Append)
                .allow_hyphen_values(true)
                .value_parser(value_parser!(OsString));
            match kind {
                Kind::Text => flag.short('d').alias("data-ascii"),
                _ => flag,
            }
        });
        command.args(flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for BodyFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut parts = Vec::new();
        for (name, kind, _) in FLAGS {
            let texts = matches.get_many::<OsString>(name).into_iter().flatten();
            let places = matches.indices_of(name).into_iter().flatten();
            parts.extend(places.zip(texts.map(|text| (kind, text.clone()))));
        }
        parts.sort_by_key(|(place, _)| *place);
        Ok(Self(parts.into_iter().map(|(_, part)| part).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
