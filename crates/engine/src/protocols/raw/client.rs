//! Reading a download, or the receipt of an upload.

use std::borrow::Cow;
use std::time::Instant;

use tlscost_model::text;

use super::first_line;
use super::line::LineClient;
use crate::payload::Message;
use crate::protocols::head::{HeadBuffer, decimal, skip};
use crate::protocols::{Client, Error, Reply, Request};

#[derive(Default)]
pub struct RawClient {
    /// What is still to come of a download. None for an upload.
    download_left: Option<u64>,
    upload_bytes: u64,
    receipt: HeadBuffer,
    /// It takes over where the request has a script.
    line: Option<LineClient>,
}

impl Client for RawClient {
    fn begin<'a>(&mut self, request: &'a dyn Request) -> Cow<'a, Message> {
        if let Some(script) = request.script() {
            let line = self.line.get_or_insert_with(|| LineClient::new(script));
            return line.begin(request);
        }
        *self = Self {
            download_left: request.reply_bytes(),
            upload_bytes: request.message().body.length(),
            ..Self::default()
        };
        Cow::Borrowed(request.message())
    }

    fn feed(&mut self, mut bytes: &[u8], now: Instant, reply: &mut Reply) -> Result<(), Error> {
        reply.keeps_alive &= !bytes.is_empty();
        if let Some(line) = &mut self.line {
            return line.feed(bytes, now, reply);
        }
        if !reply.is_complete {
            if bytes.is_empty() {
                return Err(self.truncation(reply.body_bytes));
            }
            reply.began.get_or_insert(now);
            reply.is_complete = match &mut self.download_left {
                Some(left) => {
                    reply.body_bytes += skip(&mut bytes, left);
                    reply.bytes_left = *left;
                    *left == 0
                }
                None => {
                    let parse = |line: &[u8]| parse_receipt(line, self.upload_bytes);
                    self.receipt.feed(&mut bytes, parse)?.is_some()
                }
            };
        }
        reply.note_excess(bytes);
        Ok(())
    }

    fn next_message(&mut self) -> Option<Message> {
        self.line.as_mut()?.next_message()
    }

    fn shortfall(&self) -> Option<String> {
        self.line.as_ref()?.shortfall()
    }
}

impl RawClient {
    fn truncation(&self, received: u64) -> Error {
        Error::Truncated(match self.download_left {
            Some(left) => format!("after {received} of {} bytes", received + left),
            None if self.receipt.is_empty() => "before its first byte".to_owned(),
            None => "within its receipt".to_owned(),
        })
    }
}

fn parse_receipt(bytes: &[u8], size: u64) -> Result<Option<(usize, ())>, Error> {
    match first_line(bytes) {
        Some(line) if decimal(line) != Some(size) => Err(Error::Malformed(format!(
            "the lab answered \"{}\" to an upload of {size} bytes",
            text::excerpt(line, 40)
        ))),
        line => Ok(line.map(|line| (line.len() + 1, ()))),
    }
}
