//! Our end of the channel to the child that keeps the namespaces. Its answers carry file descriptors.

use std::collections::{HashMap, HashSet};
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};
use socket2::{Socket, Type};
use tlscost_host::lock;
use tlscost_model::settings::link::LinkSettings;
use tlscost_model::trace::Side;

use super::link_of;
use crate::link::SocketKind;
use crate::net::connector::{Connector, Method};

const CHILD_COMMAND: &str = "link-child";
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
/// Sockets are fetched this many at a time, before they are needed.
pub const BATCH: usize = 64;
const DONE: &[u8] = b"\0";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives the near and the far tap, then the namespaces.
    Build(Vec<LinkSettings>),
    NearSockets(SocketKind),
    FarSocket(SocketKind),
    /// Routes the near end's 127.0.0.1 over this link.
    RedirectLocalhost(usize),
}

pub struct NamespaceProcess {
    channel: Mutex<UnixStream>,
    child: Child,
    links: usize,
    near_sockets: Mutex<HashMap<SocketKind, Vec<OwnedFd>>>,
}

impl NamespaceProcess {
    /// The child ends when its channel closes, so it cannot outlive us, even if we are killed.
    pub fn start(links: usize, kinds: HashSet<SocketKind>) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(ANSWER_LIMIT))?;
        let child = tlscost_host::program::again()?
            .arg(CHILD_COMMAND)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start the namespaces' process")?;
        Ok(Self {
            channel: Mutex::new(ours),
            child,
            links,
            near_sockets: Mutex::new(kinds.into_iter().map(|kind| (kind, Vec::new())).collect()),
        })
    }

    pub fn ask(&self, request: &Request) -> Result<Vec<OwnedFd>> {
        let mut channel = lock(&self.channel);
        channel.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        let mut text = [0; 1024];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let answer = rustix::io::retry_on_intr(|| {
            recvmsg(
                &*channel,
                &mut [IoSliceMut::new(&mut text)],
                &mut attached,
                RecvFlags::CMSG_CLOEXEC,
            )
        })?;
        match &text[..answer.bytes] {
            DONE => {}
            [] => bail!("the namespaces' process was lost"),
            reason => bail!("{}", String::from_utf8_lossy(reason)),
        }
        let mut descriptors = Vec::new();
        for message in attached.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                descriptors.extend(rights);
            }
        }
        Ok(descriptors)
    }

    pub fn far_socket(&self, kind: SocketKind) -> Result<Socket> {
        let socket = self.ask(&Request::FarSocket(kind))?.pop();
        Ok(socket.context("too many files are open")?.into())
    }

    /// Fetches sockets now, so that a sample will not have to.
    pub fn prepare_sockets(&self) -> Result<()> {
        for (kind, sockets) in lock(&self.near_sockets).iter_mut() {
            if sockets.len() < BATCH / 2 {
                sockets.extend(self.ask(&Request::NearSockets(*kind))?);
            }
        }
        Ok(())
    }

    fn near_socket(&self, kind: SocketKind) -> io::Result<Socket> {
        let mut all = lock(&self.near_sockets);
        let sockets = all.entry(kind).or_default();
        if sockets.is_empty() {
            *sockets = self
                .ask(&Request::NearSockets(kind))
                .map_err(io::Error::other)?;
        }
        // The kernel leaves out the descriptors for which this process has no room.
        let socket = sockets.pop().ok_or(rustix::io::Errno::MFILE)?;
        Ok(socket.into())
    }
}

impl Connector for NamespaceProcess {
    fn method_for(&self, address: SocketAddr, kind: Type) -> Option<io::Result<Method>> {
        let kind = SocketKind {
            is_udp: kind == Type::DGRAM,
            is_ipv6: address.is_ipv6(),
        };
        (link_of(Side::Server, address.ip())? < self.links)
            .then(|| self.near_socket(kind).map(Method::From))
    }
}

impl Drop for NamespaceProcess {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The child's side of [`NamespaceProcess::ask`].
pub fn answer(channel: &UnixStream, outcome: Result<Vec<OwnedFd>>) -> io::Result<()> {
    let (text, descriptors) = match outcome {
        Ok(descriptors) => (DONE.to_vec(), descriptors),
        Err(error) => (format!("{error:#}").into_bytes(), Vec::new()),
    };
    let borrowed = Vec::from_iter(descriptors.iter().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&borrowed));
    sendmsg(
        channel,
        &[IoSlice::new(&text)],
        &mut attached,
        SendFlags::empty(),
    )?;
    Ok(())
}
