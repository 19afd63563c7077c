//! The shape of a page: which origin serves how many bytes, in what order.

use std::fmt::Write;

use tlscost_engine::payload::Body;

pub const MAX_OBJECTS: usize = 2000;
/// The document is made in memory, and may be the whole of a page.
pub const MAX_DOCUMENT_BYTES: u64 = 100_000_000;
/// Reserved for testing (RFC 6761), so no real host has one of these names.
pub const DOMAIN: &str = "tlscost.test";

/// Never empty. The first object is the document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape(pub(super) Vec<Object>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    /// Numbered from 0, in order of first use.
    pub origin: usize,
    pub bytes: u64,
}

impl Shape {
    /// Objects of equal size, dealt to the origins in turn.
    pub fn even(bytes: u64, objects: u32, origins: u32) -> Self {
        let edge = |index: u32| bytes * u64::from(index) / u64::from(objects);
        let object = |index| Object {
            origin: (index % origins) as usize,
            bytes: edge(index + 1) - edge(index),
        };
        Self((0..objects).map(object).collect())
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|object| object.bytes).sum()
    }

    pub fn objects(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn origins(&self) -> u32 {
        self.0
            .iter()
            .map(|object| object.origin as u32 + 1)
            .max()
            .unwrap_or(0)
    }

    /// The objects are style sheets, since the browser reads those whole before the load event.
    /// The document is padded to its size, unless its links need more.
    pub fn document(&self) -> Body {
        let mut text = String::from("<!doctype html><link rel=icon href=data:,>");
        for (index, object) in self.0.iter().enumerate().skip(1) {
            // Writing to a string cannot fail.
            let _ = write!(
                text,
                "<link rel=stylesheet href=//{}/{index}>",
                host(object.origin)
            );
        }
        let padding = (self.0[0].bytes as usize).saturating_sub(text.len());
        text.extend("<!--".chars().chain(std::iter::repeat('x')).take(padding));
        Body::Bytes(text.into_bytes().into())
    }

    pub fn object(&self, path: &str) -> Option<Body> {
        let index: usize = path.strip_prefix('/')?.parse().ok()?;
        Some(Body::Filler(self.0.get(index)?.bytes))
    }
}

pub fn host(origin: usize) -> String {
    format!("o{origin}.{DOMAIN}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_even_page_has_exactly_its_bytes_and_origins() {
        let shape = Shape::even(100_003, 7, 3);
        assert_eq!(
            (shape.bytes(), shape.objects(), shape.origins()),
            (100_003, 7, 3)
        );
        assert_eq!(shape.document().length(), shape.0[0].bytes);
    }
}
