//! The Huffman code of HPACK and QPACK (RFC 7541 appendix B).
//!
//! nghttp2 has it, but offers it only within HPACK. So a text goes through nghttp2 as the value of
//! a field that no table keeps.

use std::cell::Cell;
use std::ptr::null_mut;

use libnghttp2_sys::*;

use super::qpack::{put_integer, take_integer};

/// Begins a field that is never indexed, and whose name is the static table's first.
const FIELD_START: u8 = 0x11;
const FIELD_NAME: &[u8] = b":authority";
/// Marks a value that is in the code.
const CODED: u8 = 0x80;
/// HPACK's default. With another size, a field would follow word of that size.
const TABLE_BYTES: usize = 4096;

thread_local! {
    static CODER: Cell<Option<Coder>> = const { Cell::new(None) };
}

struct Coder {
    deflater: *mut nghttp2_hd_deflater,
    inflater: *mut nghttp2_hd_inflater,
}

/// None unless the code is shorter than the text.
pub fn encode(text: &[u8]) -> Option<Vec<u8>> {
    let field = nghttp2_nv {
        name: FIELD_NAME.as_ptr().cast_mut(),
        namelen: FIELD_NAME.len(),
        value: text.as_ptr().cast_mut(),
        valuelen: text.len(),
        flags: NGHTTP2_NV_FLAG_NO_INDEX as u8,
    };
    let mut block = vec![0; text.len() + 16];
    let length = Coder::with(|coder| {
        let room = block.len();
        // SAFETY: it only reads the field, and writes no more than `room` bytes.
        let length =
            unsafe { nghttp2_hd_deflate_hd2(coder.deflater, block.as_mut_ptr(), room, &field, 1) };
        usize::try_from(length).ok()
    })?;
    let mut value = block[..length].strip_prefix(&[FIELD_START])?;
    let is_coded = value.first()? & CODED != 0;
    take_integer(&mut value, 7)?;
    is_coded.then(|| value.to_vec())
}

/// None for bytes that are no text in the code.
pub fn decode(code: &[u8]) -> Option<Vec<u8>> {
    let mut block = Vec::with_capacity(code.len() + 8);
    block.push(FIELD_START);
    put_integer(&mut block, CODED, 7, code.len());
    block.extend(code);
    // SAFETY: all zeros are an empty field. The one that is given out stays valid until the block
    // is ended, and is copied before that.
    Coder::with(|coder| unsafe {
        let (mut field, mut flags): (nghttp2_nv, _) = (std::mem::zeroed(), 0);
        let (start, length) = (block.as_ptr(), block.len());
        let read = nghttp2_hd_inflate_hd3(coder.inflater, &mut field, &mut flags, start, length, 1);
        if read < 0 || flags & NGHTTP2_HD_INFLATE_EMIT as i32 == 0 {
            return None;
        }
        let text = std::slice::from_raw_parts(field.value, field.valuelen).to_vec();
        nghttp2_hd_inflate_end_headers(coder.inflater);
        Some(text)
    })
}

impl Coder {
    /// One that has failed fails from then on, so it is not kept.
    fn with<T>(work: impl FnOnce(&Self) -> Option<T>) -> Option<T> {
        let coder = CODER.take().unwrap_or_else(Self::new);
        work(&coder).inspect(|_| CODER.set(Some(coder)))
    }

    fn new() -> Self {
        let (mut deflater, mut inflater) = (null_mut(), null_mut());
        // SAFETY: each call writes its pointer, or says that it has not.
        let made = unsafe {
            [
                nghttp2_hd_deflate_new(&mut deflater, TABLE_BYTES),
                nghttp2_hd_inflate_new(&mut inflater),
            ]
        };
        assert_eq!(made, [0, 0], "out of memory");
        Self { deflater, inflater }
    }
}

impl Drop for Coder {
    fn drop(&mut self) {
        // SAFETY: both are ours, and nothing points into them.
        unsafe {
            nghttp2_hd_deflate_del(self.deflater);
            nghttp2_hd_inflate_del(self.inflater);
        }
    }
}
