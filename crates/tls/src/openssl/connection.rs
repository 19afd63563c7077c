//! OpenSSL's connection, over a transport that it holds only during a call.

use std::ffi::CStr;
use std::io::{self, ErrorKind, Read, Write};
use std::ptr::NonNull;

use foreign_types::ForeignTypeRef;
use openssl::ssl::{self, NameType, Ssl, SslRef, SslStream};

use super::ffi;
use super::notes::Notes;
use crate::session::Agreement;
use crate::wire::groups;
use crate::{Error, Transport};

/// The stream is private, so that nothing can make it read or write except [`Self::call`].
pub struct Connection(SslStream<Borrowed>);

impl Connection {
    pub fn new(mut ssl: Ssl, notes: Notes) -> Result<Self, Error> {
        notes.attach(&mut ssl);
        let unset = Borrowed {
            transport: None,
            has_ended: false,
        };
        Ok(Self(SslStream::new(ssl, unset)?))
    }

    /// Runs one of the library's operations, and tells the end of the stream from a pause.
    pub fn call<R>(
        &mut self,
        transport: &mut dyn Transport,
        operation: impl FnOnce(&mut SslStream<Borrowed>) -> Result<R, ssl::Error>,
    ) -> Result<R, Error> {
        self.0.get_mut().transport = Some(NonNull::from(transport));
        let outcome = operation(&mut self.0);
        self.0.get_mut().transport = None;
        outcome.map_err(|error| match Error::of(error, self.ssl()) {
            Error::WouldBlock if self.0.get_ref().has_ended => Error::Closed,
            error => error,
        })
    }

    /// Writes a close_notify.
    pub fn shut_down(&mut self, transport: &mut dyn Transport) {
        // It fails only on a connection that has already failed.
        let _ = self.call(transport, SslStream::shutdown);
    }

    pub fn ssl(&self) -> &SslRef {
        self.0.ssl()
    }

    pub fn notes(&self) -> &Notes {
        Notes::of(self.ssl()).expect("`new` attached them")
    }

    pub fn version(&self) -> u16 {
        // SAFETY: the connection is live.
        unsafe { openssl_sys::SSL_version(self.ssl().as_ptr()) as u16 }
    }

    /// None until a suite is agreed.
    pub fn agreement(&self) -> Option<Agreement> {
        let ssl = self.ssl();
        let suite = ssl.current_cipher()?;
        // SAFETY: a connection with a suite has the session that this call reads. The name is
        // null, or a C string that lives as long as the connection's context.
        let group = unsafe {
            let name = ffi::SSL_get0_group_name(ssl.as_ptr());
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy())
        };
        let sni = ssl.servername_raw(NameType::HOST_NAME);
        Some(Agreement {
            version: self.version(),
            suite: u16::from_be_bytes(suite.protocol_id()),
            group: group.map(|name| {
                groups::by_name(&name)
                    .map_or(&*name, |known| known.name)
                    .to_owned()
            }),
            sni: sni.map(|name| String::from_utf8_lossy(name).into()),
            alpn: (ssl.selected_alpn_protocol()).map(|name| String::from_utf8_lossy(name).into()),
        })
    }

    pub fn has_early_data(&self) -> bool {
        // SAFETY: the connection is live.
        unsafe { ffi::SSL_get_early_data_status(self.ssl().as_ptr()) == ffi::EARLY_DATA_ACCEPTED }
    }
}

/// The caller's transport, with the end of its stream kept from the library.
///
/// Many servers close without a close_notify. OpenSSL takes that for an attack and voids the
/// session's tickets, although a reply's length already shows whether it was cut. Whoever reads a
/// reply without one must ask for the close_notify.
pub struct Borrowed {
    transport: Option<NonNull<dyn Transport>>,
    has_ended: bool,
}

impl Borrowed {
    fn transport(&mut self) -> io::Result<&mut dyn Transport> {
        let mut transport = self.transport.ok_or(ErrorKind::NotConnected)?;
        // SAFETY: only `Connection::call` reaches this, and it has just set the pointer from a
        // unique borrow that it holds until the operation returns.
        Ok(unsafe { transport.as_mut() })
    }
}

impl Read for Borrowed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.transport()?.read(buffer) {
            Ok(0) => {
                self.has_ended = true;
                Err(ErrorKind::WouldBlock.into())
            }
            result => result,
        }
    }
}

impl Write for Borrowed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.transport()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.transport()?.flush()
    }
}
