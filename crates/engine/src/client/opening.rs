//! What is said between the TCP connect and the handshake: to a proxy, and before STARTTLS.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Instant;

use tlscost_model::metric::CONNECT;
use tlscost_model::metric::opening::{self, Names};
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::settings::Starttls;
use tlscost_model::trace::{BySender, Talk};
use url::Url;

use super::{Options, fault};
use crate::net::Socket;
use crate::protocols::dialogue::{self, Heard, Listener, Turn};
use crate::protocols::starttls;
use crate::target;

/// No less than a socket reads ahead, so that it never holds bytes that a talk has not seen.
const READ_BYTES: usize = 4096;
const NO_GREETING: &str =
    "no greeting came. If the port speaks TLS from its first byte, leave out --starttls";

/// The talks that every connection to one server begins with. Built ahead of any timed span.
#[derive(Clone, Default)]
pub struct Opening {
    tunnel: Vec<Turn>,
    upgrade: Vec<Turn>,
}

/// Why a connection got no further than its opening.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.fault().message)]
pub struct Failure {
    names: &'static Names,
    pub reason: Reason,
}

#[derive(Debug)]
pub enum Reason {
    /// With what the client was waiting for, or what had come of it.
    Io(io::Error, String),
    Reply(dialogue::Error),
}

impl Opening {
    /// For the server of `url`. A plaintext URL gets the part of the talk that is not for TLS.
    pub fn new(url: &Url, service: Option<Starttls>, options: &Options) -> Self {
        let name = options.sni.as_deref().filter(|name| !name.is_empty());
        let domain = name.unwrap_or(target::host(url));
        let upgrade = service.map(|service| match target::is_tls(url) {
            true => starttls::upgrade(service, domain),
            false => starttls::without_tls(service, domain),
        });
        Self {
            tunnel: Vec::from_iter(options.proxy.iter().map(|proxy| proxy.tunnel_to(url))),
            upgrade: upgrade.unwrap_or_default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tunnel.is_empty() && self.upgrade.is_empty()
    }

    /// The fault of a connect that failed. With a proxy, that is whom it was made to.
    pub fn unreached(&self, error: &io::Error) -> Fault {
        let mut fault = fault::of_io(CONNECT, error);
        if !self.tunnel.is_empty() {
            fault.message = format!("cannot reach the proxy: {}", fault.message);
        }
        fault
    }

    /// Holds the talks on a new socket, and tells `ended` of each as it ends. The socket's own count
    /// of round trips then starts afresh, for the handshake.
    pub async fn hold(
        &self,
        socket: &mut Socket,
        deadline: Instant,
        mut ended: impl FnMut(Talk),
    ) -> Result<(), Failure> {
        let talks = [
            (&opening::PROXY, &self.tunnel),
            (&opening::UPGRADE, &self.upgrade),
        ];
        for (names, turns) in talks.into_iter().filter(|(_, turns)| !turns.is_empty()) {
            let mut talk = Talk {
                names,
                bytes: BySender::default(),
                round_trips: 0,
            };
            for turn in turns {
                let taken = self.take(turn, socket, deadline, &mut talk).await;
                taken.map_err(|reason| Failure { names, reason })?;
            }
            ended(talk);
        }
        socket.round_trips = 0;
        Ok(())
    }

    async fn take(
        &self,
        turn: &Turn,
        socket: &mut Socket,
        deadline: Instant,
        talk: &mut Talk,
    ) -> Result<(), Reason> {
        let written = socket.write_all(&turn.says);
        talk.bytes.client += turn.says.len() as u64;
        let Some(read) = turn.reply else {
            return written.map_err(|error| Reason::Io(error, String::new()));
        };
        let (mut listener, is_greeting) = (Listener::new(read), turn.says.is_empty());
        let heard = listen(socket, &mut listener, deadline).await;
        let state = || match listener.so_far() {
            Some(text) => format!("the reply ends after {text}"),
            None if is_greeting => NO_GREETING.to_owned(),
            None => "no reply came".to_owned(),
        };
        let heard = heard.map_err(|error| Reason::Io(error, state()))?;
        let Heard { length, excess } = heard.map_err(Reason::Reply)?;
        talk.bytes.server += length as u64;
        // A server greets once the connect's last packet is there, so that takes a round trip too.
        // Through a tunnel, the greeting follows the proxy's reply unasked.
        talk.round_trips += u32::from(!is_greeting || self.tunnel.is_empty());
        if talk.names == &opening::PROXY {
            socket.unread(excess);
        } else if !excess.is_empty() {
            let text = dialogue::quote(&excess);
            return Err(Reason::Reply(dialogue::Error::Excess(text)));
        }
        Ok(())
    }
}

async fn listen(
    socket: &mut Socket,
    listener: &mut Listener,
    deadline: Instant,
) -> io::Result<Result<Heard, dialogue::Error>> {
    let mut buffer = [0; READ_BYTES];
    loop {
        socket.push()?;
        match socket.read(&mut buffer) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => match listener.feed(&buffer[..count]).transpose() {
                Some(outcome) => return Ok(outcome),
                None => continue,
            },
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        socket.wait(true, deadline).await?;
    }
}

impl Failure {
    pub fn fault(&self) -> Fault {
        use dialogue::Error::*;
        let phase = self.names.time;
        match &self.reason {
            Reason::Io(error, state) => {
                let Fault { cause, message, .. } = fault::of_io(phase, error);
                Fault::new(phase, cause, format!("{message}: {state}"))
            }
            Reason::Reply(error) => {
                let cause = match error {
                    NotOffered | Refused(_) => Cause::NotTls,
                    Unwelcome(_) | NoTunnel(_) => Cause::Status,
                    OtherProtocol { .. } | Excess(_) | TooLong => Cause::Malformed,
                };
                Fault::new(phase, cause, error.to_string())
            }
        }
    }
}
