//! The shape of a recorded page. Only origins, sizes and order are read: no header, cookie or body.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tlscost_model::text;
use tlscost_model::warning::{Code, Warning};
use url::Url;

use super::shape::{MAX_DOCUMENT_BYTES, MAX_OBJECTS, Object, Shape};

const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_OBJECT_BYTES: u64 = 4 << 30;

#[derive(Deserialize)]
struct Har {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    pages: Option<Vec<IgnoredAny>>,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    request: Request,
    response: Option<Response>,
}

#[derive(Deserialize)]
struct Request {
    url: String,
}

/// Tools write -1, null or nothing for a size that they do not know.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response {
    body_size: Value,
    /// Chrome's, with the headers. For HTTP/2 it gives no other size.
    #[serde(rename = "_transferSize")]
    transfer_size: Value,
    content: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    size: Value,
}

pub fn read(path: &Path) -> Result<(Shape, Option<Warning>)> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "it is larger than the limit of 256 MiB: save it without content"
        );
        parse(&text::decode(&bytes))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn parse(text: &str) -> Result<(Shape, Option<Warning>)> {
    let Har { log } = serde_json::from_str(text).context("it is not a HAR file")?;
    let (mut origins, mut objects) = (Vec::new(), Vec::new());
    for (entry_number, entry) in (1..).zip(log.entries) {
        let url = Url::parse(&entry.request.url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(origin) = url.map(|url| url.origin()) else {
            continue;
        };
        ensure!(
            objects.len() < MAX_OBJECTS,
            "it has more requests than the limit of {MAX_OBJECTS}"
        );
        let number = origins
            .iter()
            .position(|known| *known == origin)
            .unwrap_or(origins.len());
        if number == origins.len() {
            origins.push(origin);
        }
        let bytes = entry.response.map_or(0, |response| response.bytes());
        ensure!(
            bytes <= MAX_OBJECT_BYTES || objects.is_empty(),
            "the response of entry {entry_number} is larger than the limit of 4 GiB"
        );
        objects.push(Object {
            origin: number,
            bytes,
        });
    }
    ensure!(!objects.is_empty(), "it holds no HTTP request");
    ensure!(
        objects[0].bytes <= MAX_DOCUMENT_BYTES,
        "its first response, the document, is larger than the limit of 100 MB"
    );
    let pages = log.pages.map_or(0, |pages| pages.len());
    let note = (pages > 1).then(|| {
        Warning::new(
            Code::SeveralPages,
            format!("The HAR file has {pages} pages; they are loaded as one."),
        )
    });
    Ok((Shape(objects), note))
}

impl Response {
    /// What crossed the network where that is known, and else the size once decompressed.
    fn bytes(&self) -> u64 {
        let known = |size: &Value| {
            super::number(size)
                .filter(|size| *size >= 0.0)
                .map(|size| size as u64)
        };
        let decoded = self.content.as_ref().and_then(|it| known(&it.size));
        known(&self.body_size)
            .or([known(&self.transfer_size), decoded]
                .into_iter()
                .flatten()
                .min())
            .unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_sizes_and_other_schemes_are_borne() {
        let (shape, note) = parse(
            r#"{"log":{"entries":[
                {"request":{"url":"https://a.test/"},"response":{"bodySize":7,"content":{"size":70}}},
                {"request":{"url":"data:,x"},"response":{"bodySize":1}},
                {"request":{"url":"http://a.test/"},"response":{"status":0,"bodySize":-1,"content":{"size":"5"}}},
                {"request":{"url":"http://a.test/"},"response":{"bodySize":-1,"_transferSize":9,"content":{"size":90}}},
                {"request":{"url":"https://a.test:443/x"},"response":{"bodySize":null}}]}}"#,
        )
        .unwrap();
        let objects =
            [(0, 7), (1, 5), (1, 9), (0, 0)].map(|(origin, bytes)| Object { origin, bytes });
        assert_eq!((shape.0, note), (objects.to_vec(), None));
    }

    #[test]
    fn a_document_too_large_for_memory_is_refused() {
        let entry = r#"{"request":{"url":"http://a.test/"},"response":{"bodySize":3e9}}"#;
        let error = parse(&format!(r#"{{"log":{{"entries":[{entry}]}}}}"#)).unwrap_err();
        assert!(error.to_string().contains("limit of 100 MB"), "{error}");
    }
}
