//! One TLS connection, at either end, over a transport that does not block.

use std::cell::RefCell;
use std::ffi::CStr;
use std::io::{Read, Write};

use std::time::Instant;

use foreign_types::ForeignTypeRef;

use openssl::ssl::{NameType, Ssl, SslRef, SslStream, SslVersion};
use tlscost_model::trace::{Certificate, Negotiated, Trace};

use super::notes::Notes;
use super::recorder::Recorder;
use super::suites::{self, Exchange};
use super::transport::{Transport, call};
use super::{Error, Ticket, certificate, ffi};
use crate::wire::groups;
use crate::wire::messages::MAX_RECORD_BYTES;

pub struct Session<T> {
    // Declared before the recorder, so that it is dropped before it.
    stream: SslStream<Transport<T>>,
    recorder: Option<Box<RefCell<Recorder>>>,
    record_size: usize,
    /// A server that takes 0-RTT data, until the client has ended it.
    is_reading_early: bool,
    /// The first 0-RTT data, read by the call that drove the handshake.
    early_data: Vec<u8>,
}

impl<T: Read + Write> Session<T> {
    pub(super) fn new(
        mut ssl: Ssl,
        transport: T,
        notes: Notes,
        record_size: Option<u64>,
        start: Option<Instant>,
    ) -> Result<Self, Error> {
        notes.attach(&mut ssl);
        Ok(Self {
            // SAFETY: the session owns both, and drops the connection first.
            recorder: start.map(|start| unsafe { Recorder::attach(&ssl, start) }),
            record_size: record_size.map_or(MAX_RECORD_BYTES, |size| size as usize),
            is_reading_early: ssl.is_server() && ssl.max_early_data() > 0,
            early_data: Vec::new(),
            stream: SslStream::new(ssl, Transport::new(transport))?,
        })
    }

    /// A server that takes 0-RTT data is done as soon as it has some, so that it can answer
    /// before the client's Finished. Otherwise 0-RTT would save no round trip.
    pub fn handshake(&mut self) -> Result<(), Error> {
        if self.is_reading_early {
            let mut first = [0; 1024];
            let count = self.read_early(&mut first)?;
            if count > 0 {
                self.early_data = first[..count].to_vec();
                return Ok(());
            }
        }
        call(&mut self.stream, SslStream::do_handshake)
    }

    /// Returns 0 at the end of the stream.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        if !self.early_data.is_empty() {
            let count = self.early_data.as_slice().read(buffer)?;
            self.early_data.drain(..count);
            return Ok(count);
        }
        if self.is_reading_early
            && let count @ 1.. = self.read_early(buffer)?
        {
            return Ok(count);
        }
        match call(&mut self.stream, |stream| stream.ssl_read(buffer)) {
            Err(Error::Closed) => Ok(0),
            result => result,
        }
    }

    /// Writes one record.
    pub fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        if self.is_reading_early {
            return self.write_early(bytes);
        }
        let record = &bytes[..bytes.len().min(self.record_size)];
        call(&mut self.stream, |stream| stream.ssl_write(record))
    }

    /// Writes one record before the handshake has ended. A client's first call makes its hello.
    pub fn write_early(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        let record = &bytes[..bytes.len().min(self.record_size)];
        call(&mut self.stream, |stream| stream.write_early_data(record))
    }

    /// Queues a close_notify. Without one the library voids the session's tickets.
    pub fn shut_down(&mut self) {
        // It fails only on a connection that has already failed.
        let _ = self.stream.shutdown();
    }

    /// Whether the library holds bytes that it has not handed on.
    pub fn has_pending(&self) -> bool {
        // SAFETY: the connection is live.
        unsafe { ffi::SSL_has_pending(self.stream.ssl().as_ptr()) == 1 }
    }

    /// Whether the peer has sent its closure alert, which shows that nothing was cut off.
    pub fn has_close_notify(&self) -> bool {
        // SAFETY: the connection is live.
        let state = unsafe { openssl_sys::SSL_get_shutdown(self.stream.ssl().as_ptr()) };
        state & openssl_sys::SSL_RECEIVED_SHUTDOWN != 0
    }

    /// The handshakes that have begun since the first.
    pub fn renegotiations(&self) -> u64 {
        let (ssl, control) = (self.stream.ssl(), ffi::CTRL_GET_TOTAL_RENEGOTIATIONS);
        // SAFETY: the connection is live, and this control takes no argument.
        unsafe { openssl_sys::SSL_ctrl(ssl.as_ptr(), control, 0, std::ptr::null_mut()) as u64 }
    }

    pub fn transport(&mut self) -> &mut T {
        &mut self.stream.get_mut().inner
    }

    pub fn record_size(&self) -> usize {
        self.record_size
    }

    /// None until a suite is agreed.
    pub fn negotiated(&self) -> Option<Negotiated> {
        let ssl = self.stream.ssl();
        let cipher = ssl.current_cipher()?;
        let id = u16::from_be_bytes(cipher.protocol_id());
        let version = match ssl.version2()? {
            SslVersion::TLS1 => "1.0",
            SslVersion::TLS1_1 => "1.1",
            SslVersion::TLS1_2 => "1.2",
            _ => "1.3",
        };
        let resumed = self.is_resumed();
        // Before TLS 1.3 the library reports a resumed session's old group, which was not used now.
        let exchanged_keys = suites::all().iter().any(|suite| {
            suite.id == id
                && match suite.exchange {
                    Exchange::AnyGroup => true,
                    Exchange::Ecdhe | Exchange::Dhe => !resumed,
                    Exchange::Rsa | Exchange::Psk | Exchange::Srp => false,
                }
        });
        Some(Negotiated {
            version: version.to_owned(),
            cipher: cipher.standard_name().unwrap_or(cipher.name()).to_owned(),
            cipher_id: format!("0x{id:04x}"),
            group: group_name(ssl).filter(|_| exchanged_keys),
            sni: ssl
                .servername_raw(NameType::HOST_NAME)
                .map(|name| String::from_utf8_lossy(name).into()),
            resumed,
            early_data: self.has_early_data(),
        })
    }

    pub fn is_resumed(&self) -> bool {
        let ssl = self.stream.ssl();
        // The library also calls a TLS 1.3 handshake with an outside PSK "reused".
        ssl.session_reused()
            && Notes::of(ssl).is_some_and(|notes| {
                if ssl.is_server() {
                    !notes.took_psk.get()
                } else {
                    notes.offers_ticket
                }
            })
    }

    pub fn has_early_data(&self) -> bool {
        has_early_data(self.stream.ssl())
    }

    pub fn has_ticket(&self) -> bool {
        Notes::of(self.stream.ssl()).is_some_and(|notes| notes.ticket.get().is_some())
    }

    /// The newest ticket that this connection brought.
    pub fn ticket(&self) -> Option<Ticket> {
        Notes::of(self.stream.ssl())?.ticket.get()
    }

    /// The chain that the server sent, as the client sees it. Empty where the session resumed.
    pub fn peer_chain(&self) -> Vec<Certificate> {
        let chain = self
            .stream
            .ssl()
            .peer_cert_chain()
            .filter(|_| !self.is_resumed());
        chain
            .into_iter()
            .flatten()
            .map(certificate::describe)
            .collect()
    }

    /// Saves the library some calls for each record.
    pub fn stop_recording(&self) {
        // SAFETY: the connection is live, and may have no callback.
        unsafe { ffi::SSL_set_msg_callback(self.stream.ssl().as_ptr(), None) };
    }

    /// Moves the messages and handshake bytes recorded so far into `trace`.
    pub fn move_recording(&self, trace: &mut Trace) {
        if let Some(recorder) = &self.recorder {
            let mut recorder = recorder.borrow_mut();
            trace.messages = std::mem::take(&mut recorder.messages);
            trace.handshake_bytes = Some(std::mem::take(&mut recorder.handshake_bytes));
        }
    }

    fn read_early(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        let count = call(&mut self.stream, |stream| stream.read_early_data(buffer))?;
        self.is_reading_early = count > 0;
        Ok(count)
    }
}

/// Only once a suite is agreed.
pub(super) fn group_name(ssl: &SslRef) -> Option<String> {
    // SAFETY: the name is null, or a C string that lives as long as the context.
    let name = unsafe {
        ffi::SSL_get0_group_name(ssl.as_ptr())
            .as_ref()
            .map(|name| CStr::from_ptr(name))
    };
    let name = name?.to_str().ok()?;
    Some(
        groups::by_name(name)
            .map_or(name, |group| group.name)
            .to_owned(),
    )
}

pub(super) fn has_early_data(ssl: &SslRef) -> bool {
    // SAFETY: the connection is live.
    unsafe { ffi::SSL_get_early_data_status(ssl.as_ptr()) == ffi::EARLY_DATA_ACCEPTED }
}
