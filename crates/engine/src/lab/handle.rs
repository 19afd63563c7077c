//! The run's end of a control channel, to a lab that it starts or to one that runs elsewhere.

use std::net::{IpAddr, Ipv4Addr, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tlscost_model::summary::Environment;
use tlscost_tls::{ConfOption, control};

use super::protocol::{Answer, Command, ControlChannel, Endpoint, POLL_INTERVAL, Profile, Spent};

/// The hidden command that makes this program a run's lab, with the channel on its standard input.
pub const CHILD_COMMAND: &str = "lab-child";
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const ANSWER_LIMIT: Duration = Duration::from_secs(30);
/// A small board takes minutes over an RSA-4096 key.
const OPEN_LIMIT: Duration = Duration::from_secs(900);

/// The control channel has ended or fallen silent, and the lab's ports go with it.
#[derive(Debug, thiserror::Error)]
#[error("the lab server was lost")]
pub struct Lost;

pub struct Lab {
    line: ControlChannel,
    /// Where its ports are.
    pub address: IpAddr,
    child: Option<Child>,
}

impl Lab {
    /// The child ends when its channel closes, so it cannot outlive us, even if we are killed.
    pub fn start(options: &[ConfOption]) -> Result<Self> {
        Self::spawn(options, Ipv4Addr::LOCALHOST.into(), |_| {})
    }

    /// Starts it in the private network that `enter` puts it in, where it listens on every address.
    pub fn start_elsewhere(
        options: &[ConfOption],
        enter: impl FnOnce(&mut process::Command),
    ) -> Result<Self> {
        Self::spawn(options, Ipv4Addr::UNSPECIFIED.into(), enter)
    }

    fn spawn(
        options: &[ConfOption],
        address: IpAddr,
        prepare: impl FnOnce(&mut process::Command),
    ) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL_INTERVAL))?;
        let mut command = tlscost_host::program::again()?;
        prepare(&mut command);
        let child = command
            .args([CHILD_COMMAND, "--listen", &address.to_string()])
            .args(
                options
                    .iter()
                    .map(|option| format!("--openssl-option={}={}", option.key, option.value)),
            )
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // Out of the terminal's group, so that Ctrl-C reaches us alone.
            .process_group(0)
            .spawn()
            .context("cannot start the lab server")?;
        Ok(Self {
            line: ControlChannel::new(ours),
            address,
            child: Some(child),
        })
    }

    pub fn connect(place: &str, token: &str) -> Result<Self> {
        let connect = || -> Result<Self> {
            let mut attempt = Err(anyhow!("the name has no address"));
            for address in place.to_socket_addrs()? {
                attempt =
                    attempt.or_else(|_| Ok(TcpStream::connect_timeout(&address, CONNECT_LIMIT)?));
            }
            let socket: TcpStream = attempt?;
            socket.set_nodelay(true)?;
            socket.set_read_timeout(Some(CONNECT_LIMIT))?;
            socket.set_write_timeout(Some(ANSWER_LIMIT))?;
            let line = ControlChannel::new(control::connect(socket.try_clone()?, token)?);
            socket.set_read_timeout(Some(POLL_INTERVAL))?;
            Ok(Self {
                line,
                address: socket.peer_addr()?.ip(),
                child: None,
            })
        };
        connect().with_context(|| format!("cannot use the lab at {place}"))
    }

    /// One endpoint for each profile, in order.
    pub fn open(&mut self, profiles: Vec<Profile>) -> Result<(Environment, Vec<Endpoint>)> {
        let count = profiles.len();
        let Answer::Opened {
            environment,
            endpoints,
        } = self.ask(&Command::Open { profiles }, OPEN_LIMIT)?
        else {
            bail!("the lab answered out of turn");
        };
        ensure!(
            endpoints.len() == count,
            "the lab opened the wrong number of ports"
        );
        Ok((*environment, endpoints))
    }

    /// Waits for the lab to finish closing, down to `open` connections on the endpoint.
    pub fn settle(&mut self, endpoint: usize, open: usize) -> Result<Spent> {
        match self.ask(&Command::Settle { endpoint, open }, ANSWER_LIMIT)? {
            Answer::Settled(spent) => Ok(spent),
            _ => bail!("the lab answered out of turn"),
        }
    }

    pub fn count_heap(&mut self) -> Result<()> {
        self.ask(&Command::CountHeap, ANSWER_LIMIT).map(drop)
    }

    /// The secrets since the last call. Only ports opened after the first call keep theirs.
    pub fn take_keys(&mut self) -> Result<String> {
        match self.ask(&Command::TakeKeys, ANSWER_LIMIT)? {
            Answer::Keys(lines) => Ok(lines),
            _ => bail!("the lab answered out of turn"),
        }
    }

    pub(super) fn ask(&mut self, command: &Command, limit: Duration) -> Result<Answer> {
        let answer = self
            .line
            .send(command)
            .and_then(|()| self.line.receive(limit));
        match answer.context(Lost)? {
            Some(Answer::Refused(reason)) => bail!("the lab refused: {reason}"),
            Some(answer) => Ok(answer),
            None => Err(anyhow!("it closed its control channel").context(Lost)),
        }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            // Both fail only if it has already ended.
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
