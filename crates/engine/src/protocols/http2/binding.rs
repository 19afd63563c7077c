//! The calls into nghttp2, which does no I/O: it takes bytes, gives bytes, and tells of frames.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::slice;

use libnghttp2_sys::*;

use crate::protocols::MAX_HEAD_BYTES;
use crate::protocols::streams::{MAX_STREAMS, WINDOW_BYTES};

pub const NO_ERROR: u32 = NGHTTP2_NO_ERROR;
pub const REFUSED_STREAM: u32 = NGHTTP2_REFUSED_STREAM;
/// With its 9-byte header, a full DATA frame then fills one TLS record.
const DATA_BYTES: usize = 16_384 - 9;

/// What is worth telling of a frame.
pub enum Frame<'a> {
    /// HEADERS or DATA that ends its sender's side of this stream.
    Last(i32),
    Reset(i32),
    Settings,
    GoAway {
        code: u32,
        reason: &'a [u8],
    },
}

/// A part of a body that has been written.
pub struct Filled {
    pub bytes: usize,
    /// After the last part, its trailers, which may be none.
    pub end: Option<&'static [(&'static str, &'static str)]>,
}

/// What one end does as frames come and go. A stream is named by its number.
pub trait Events {
    /// False resets the stream.
    fn field(&mut self, stream: i32, name: &[u8], value: &[u8]) -> bool;
    fn data(&mut self, stream: i32, bytes: &[u8]);
    fn received(&mut self, frame: Frame);
    fn sent(&mut self, frame: Frame);
    fn closed(&mut self, stream: i32, code: u32);
    /// None resets the stream.
    fn fill(&mut self, stream: i32, buffer: &mut [u8]) -> Option<Filled>;
}

/// One end of a connection. An error is nghttp2's own wording.
pub struct Session<E> {
    raw: *mut nghttp2_session,
    /// Room for a head's fields. They point to nothing once the call that took them has returned.
    fields: Vec<nghttp2_nv>,
    events: PhantomData<fn(&mut E)>,
}

impl<E: Events> Session<E> {
    /// Queues its SETTINGS, and opens the connection's window.
    pub fn new(is_server: bool) -> Self {
        let setting = |id, value| nghttp2_settings_entry {
            settings_id: id as i32,
            value,
        };
        let settings = [
            setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES),
            match is_server {
                true => setting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS as u32),
                false => setting(NGHTTP2_SETTINGS_ENABLE_PUSH, 0),
            },
        ];
        let (mut raw, mut calls, mut options) = (null_mut(), null_mut(), null_mut());
        // SAFETY: each pointer is checked before its use, and the session copies what it is given.
        unsafe {
            let made = [
                nghttp2_session_callbacks_new(&mut calls),
                nghttp2_option_new(&mut options),
            ];
            assert_eq!(made, [0, 0], "out of memory");
            nghttp2_session_callbacks_set_on_header_callback(calls, Some(on_field::<E>));
            nghttp2_session_callbacks_set_on_data_chunk_recv_callback(calls, Some(on_data::<E>));
            nghttp2_session_callbacks_set_on_frame_recv_callback(calls, Some(on_frame::<E, false>));
            nghttp2_session_callbacks_set_on_frame_send_callback(calls, Some(on_frame::<E, true>));
            nghttp2_session_callbacks_set_on_stream_close_callback(calls, Some(on_close::<E>));
            // It is for the server to say that a user's headers are too large.
            nghttp2_option_set_max_send_header_block_length(options, 256 * MAX_HEAD_BYTES);
            let made = match is_server {
                true => nghttp2_session_server_new2(&mut raw, calls, null_mut(), options),
                false => nghttp2_session_client_new2(&mut raw, calls, null_mut(), options),
            };
            nghttp2_session_callbacks_del(calls);
            nghttp2_option_del(options);
            assert_eq!(made, 0, "out of memory");
            nghttp2_submit_settings(raw, 0, settings.as_ptr(), settings.len());
            nghttp2_session_set_local_window_size(raw, 0, 0, WINDOW_BYTES as i32);
        }
        Self {
            raw,
            fields: Vec::new(),
            events: PhantomData,
        }
    }

    pub fn receive(&mut self, events: &mut E, bytes: &[u8]) -> Result<(), &'static str> {
        // SAFETY: callbacks run only within this call and the one in `send`, which borrow `events`.
        checked(unsafe {
            nghttp2_session_set_user_data(self.raw, std::ptr::from_mut(events).cast());
            nghttp2_session_mem_recv2(self.raw, bytes.as_ptr(), bytes.len())
        })
        .map(drop)
    }

    /// Appends frames while there is room for a full one within `most`. True if more may be due.
    pub fn send(
        &mut self,
        events: &mut E,
        out: &mut Vec<u8>,
        most: usize,
    ) -> Result<bool, &'static str> {
        // SAFETY: as in `receive`. The bytes stay valid until the next call.
        unsafe {
            nghttp2_session_set_user_data(self.raw, std::ptr::from_mut(events).cast());
            while out.len() + DATA_BYTES < most {
                let mut bytes = null();
                match checked(nghttp2_session_mem_send2(self.raw, &mut bytes))? {
                    0 => return Ok(false),
                    count => out.extend_from_slice(slice::from_raw_parts(bytes, count)),
                }
            }
        }
        Ok(true)
    }

    /// Queues the reply on `stream`, or without one a request, whose stream it then gives.
    pub fn submit<'a>(
        &mut self,
        stream: Option<i32>,
        fields: impl Iterator<Item = (&'a [u8], &'a [u8])>,
        has_body: bool,
    ) -> Result<i32, &'static str> {
        self.fields.clear();
        self.fields.extend(fields.map(field));
        let (fields, count) = (self.fields.as_ptr(), self.fields.len());
        let provider = nghttp2_data_provider2 {
            source: nghttp2_data_source { fd: 0 },
            read_callback: Some(on_fill::<E>),
        };
        let body = if has_body { &provider } else { null() };
        // SAFETY: the fields and the provider outlive the call, which copies them.
        let result = unsafe {
            match stream {
                Some(stream) => nghttp2_submit_response2(self.raw, stream, fields, count, body),
                None => nghttp2_submit_request2(self.raw, null(), fields, count, body, null_mut()),
            }
        };
        checked(result as isize).map(|stream| stream as i32)
    }

    pub fn cancel(&mut self, stream: i32) {
        // SAFETY: the session is live.
        unsafe { nghttp2_submit_rst_stream(self.raw, 0, stream, NGHTTP2_CANCEL) };
    }

    /// Queues GOAWAY.
    pub fn end(&mut self) {
        // SAFETY: the session is live.
        unsafe { nghttp2_session_terminate_session(self.raw, NO_ERROR) };
    }

    /// Whether nothing more will be read or written.
    pub fn has_ended(&self) -> bool {
        // SAFETY: the session is live.
        unsafe { nghttp2_session_want_read(self.raw) | nghttp2_session_want_write(self.raw) == 0 }
    }

    /// What the peer lets us send now, on all streams together.
    pub fn peer_window(&self) -> u32 {
        // SAFETY: the session is live.
        unsafe { nghttp2_session_get_remote_window_size(self.raw) }.max(0) as u32
    }

    /// From the peer's SETTINGS: how many streams it takes at once, and the window of each.
    pub fn peer_limits(&self) -> [u32; 2] {
        let ids = [
            NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
            NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
        ];
        // SAFETY: the session is live.
        ids.map(|id| unsafe { nghttp2_session_get_remote_settings(self.raw, id) })
    }
}

impl<E> Drop for Session<E> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the session after this, and freeing it calls nothing back.
        unsafe { nghttp2_session_del(self.raw) };
    }
}

/// The name of an error code of RST_STREAM or GOAWAY.
pub fn code_name(code: u32) -> &'static str {
    // SAFETY: it gives a static string for any code.
    let name = unsafe { CStr::from_ptr(nghttp2_http2_strerror(code)) };
    name.to_str().unwrap_or_default()
}

/// What the peer did, for our end to send GOAWAY with this code.
pub fn breach(code: u32) -> &'static str {
    match code {
        NGHTTP2_ENHANCE_YOUR_CALM => "it sent a flood of frames that carry nothing",
        _ => code_name(code),
    }
}

fn checked(result: isize) -> Result<usize, &'static str> {
    usize::try_from(result).map_err(|_| {
        // SAFETY: it gives a static string for any code.
        let text = unsafe { CStr::from_ptr(nghttp2_strerror(result as c_int)) };
        text.to_str().unwrap_or_default()
    })
}

fn field((name, value): (&[u8], &[u8])) -> nghttp2_nv {
    nghttp2_nv {
        name: name.as_ptr().cast_mut(),
        value: value.as_ptr().cast_mut(),
        namelen: name.len(),
        valuelen: value.len(),
        flags: 0,
    }
}

/// # Safety
/// Unless `count` is 0, `start` must point to that many bytes.
unsafe fn bytes_at<'a>(start: *const u8, count: usize) -> &'a [u8] {
    match count {
        0 => &[],
        // SAFETY: the caller's promise.
        _ => unsafe { slice::from_raw_parts(start, count) },
    }
}

// In each callback, `events` is what `receive` or `send` has borrowed, and nghttp2 keeps the other
// pointers valid until it returns.

unsafe extern "C" fn on_field<E: Events>(
    _: *mut nghttp2_session,
    frame: *const nghttp2_frame,
    name: *const u8,
    name_bytes: usize,
    value: *const u8,
    value_bytes: usize,
    _: u8,
    events: *mut c_void,
) -> c_int {
    // SAFETY: see above.
    let goes_on = unsafe {
        let (name, value) = (bytes_at(name, name_bytes), bytes_at(value, value_bytes));
        (*events.cast::<E>()).field((*frame).hd.stream_id, name, value)
    };
    match goes_on {
        true => 0,
        false => NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE,
    }
}

unsafe extern "C" fn on_data<E: Events>(
    _: *mut nghttp2_session,
    _: u8,
    stream: i32,
    bytes: *const u8,
    count: usize,
    events: *mut c_void,
) -> c_int {
    // SAFETY: see above.
    unsafe { (*events.cast::<E>()).data(stream, bytes_at(bytes, count)) };
    0
}

unsafe extern "C" fn on_frame<E: Events, const IS_SENT: bool>(
    _: *mut nghttp2_session,
    frame: *const nghttp2_frame,
    events: *mut c_void,
) -> c_int {
    // SAFETY: see above. Every kind of frame begins with its header, whose type tells the rest.
    unsafe {
        let (head, events) = (&(*frame).hd, &mut *events.cast::<E>());
        let has = |flag| u32::from(head.flags) & flag != 0;
        let frame = match head.type_.into() {
            NGHTTP2_HEADERS | NGHTTP2_DATA if has(NGHTTP2_FLAG_END_STREAM) => {
                Frame::Last(head.stream_id)
            }
            NGHTTP2_RST_STREAM => Frame::Reset(head.stream_id),
            NGHTTP2_SETTINGS if !has(NGHTTP2_FLAG_ACK) => Frame::Settings,
            NGHTTP2_GOAWAY => Frame::GoAway {
                code: (*frame).goaway.error_code,
                reason: bytes_at((*frame).goaway.opaque_data, (*frame).goaway.opaque_data_len),
            },
            _ => return 0,
        };
        match IS_SENT {
            true => events.sent(frame),
            false => events.received(frame),
        }
    }
    0
}

unsafe extern "C" fn on_close<E: Events>(
    _: *mut nghttp2_session,
    stream: i32,
    code: u32,
    events: *mut c_void,
) -> c_int {
    // SAFETY: see above.
    unsafe { (*events.cast::<E>()).closed(stream, code) };
    0
}

unsafe extern "C" fn on_fill<E: Events>(
    session: *mut nghttp2_session,
    stream: i32,
    buffer: *mut u8,
    room: usize,
    flags: *mut u32,
    _: *mut nghttp2_data_source,
    events: *mut c_void,
) -> isize {
    // SAFETY: see above. The buffer is only written, and trailers may be queued from here.
    unsafe {
        let buffer = slice::from_raw_parts_mut(buffer, room.min(DATA_BYTES));
        let Some(filled) = (*events.cast::<E>()).fill(stream, buffer) else {
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE as isize;
        };
        if let Some(trailers) = filled.end {
            *flags |= NGHTTP2_DATA_FLAG_EOF;
            if !trailers.is_empty() {
                *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
                let fields = (trailers.iter()).map(|it| field((it.0.as_bytes(), it.1.as_bytes())));
                let fields = Vec::from_iter(fields);
                nghttp2_submit_trailer(session, stream, fields.as_ptr(), fields.len());
            }
        }
        filled.bytes as isize
    }
}
