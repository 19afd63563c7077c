//! Notes each handshake message and record as the library handles it.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::time::Instant;

use foreign_types::ForeignTypeRef;
use openssl::ssl::SslRef;
use openssl_sys::SSL;
use tlscost_model::trace::{BySender, Message, Side};

use super::ffi;
use crate::wire::messages::{self, CHANGE_CIPHER_SPEC, HANDSHAKE, RECORD_HEADER_BYTES};

/// A peer may send tickets without end; their bytes are still counted.
const MAX_MESSAGES: usize = 64;

pub struct Recorder {
    side: Side,
    start: Instant,
    pub messages: Vec<Message>,
    pub handshake_bytes: BySender,
    /// The last record read and written, until TLS 1.3 tells what was inside.
    sealed_bytes: [u64; 2],
}

impl Recorder {
    /// # Safety
    /// The box must outlive every later call into `ssl`.
    pub unsafe fn attach(ssl: &SslRef, start: Instant) -> Box<RefCell<Self>> {
        let recorder = Box::new(RefCell::new(Self {
            side: if ssl.is_server() {
                Side::Server
            } else {
                Side::Client
            },
            start,
            messages: Vec::with_capacity(16),
            handshake_bytes: BySender::default(),
            sealed_bytes: [0; 2],
        }));
        let address = std::ptr::from_ref::<RefCell<Self>>(&recorder)
            .cast_mut()
            .cast();
        // SAFETY: the caller keeps the box alive, and its contents do not move.
        unsafe {
            ffi::SSL_set_msg_callback(ssl.as_ptr(), Some(on_message));
            openssl_sys::SSL_ctrl(ssl.as_ptr(), ffi::CTRL_SET_MSG_CALLBACK_ARG, 0, address);
        }
        recorder
    }

    fn note(&mut self, is_write: bool, kind: c_int, bytes: &[u8]) {
        let from = if is_write {
            self.side
        } else {
            self.side.other()
        };
        let sealed = &mut self.sealed_bytes[usize::from(is_write)];
        match (kind, bytes) {
            (ffi::RECORD_HEADER, &[outer, _, _, high, low]) => {
                *sealed = RECORD_HEADER_BYTES as u64 + u64::from(u16::from_be_bytes([high, low]));
                if matches!(outer, HANDSHAKE | CHANGE_CIPHER_SPEC) {
                    self.handshake_bytes.add(from, std::mem::take(sealed));
                }
            }
            (ffi::INNER_CONTENT_TYPE, &[HANDSHAKE]) => {
                self.handshake_bytes.add(from, std::mem::take(sealed));
            }
            _ if kind == c_int::from(HANDSHAKE) && self.messages.len() < MAX_MESSAGES => {
                self.messages.push(Message {
                    name: messages::name(bytes).into(),
                    from,
                    bytes: bytes.len() as u64,
                    at_s: self.start.elapsed().as_secs_f64(),
                });
            }
            _ => {}
        }
    }
}

unsafe extern "C" fn on_message(
    is_write: c_int,
    _version: c_int,
    kind: c_int,
    bytes: *const c_void,
    length: usize,
    _ssl: *mut SSL,
    recorder: *mut c_void,
) {
    if bytes.is_null() {
        return;
    }
    // SAFETY: the library passes `length` readable bytes, and the address that `attach` gave it.
    let (bytes, recorder) = unsafe {
        (
            std::slice::from_raw_parts(bytes.cast::<u8>(), length),
            &*recorder.cast::<RefCell<Recorder>>(),
        )
    };
    recorder.borrow_mut().note(is_write != 0, kind, bytes);
}
