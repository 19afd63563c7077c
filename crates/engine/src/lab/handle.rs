//! The run's end of a control channel, to a lab that it starts or to one that runs elsewhere.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tlscost_host::interrupt;
use tlscost_model::settings::{Connection, TlsSettings};
use tlscost_model::summary::Environment;
use tlscost_model::text;
use tlscost_model::warning::Warning;
use tlscost_tls::library::{self, Source};
use tlscost_tls::{ConfOption, control};

use super::messages::{
    Answer, Command, ControlChannel, Endpoint, MAX_ANSWER_BYTES, POLL_INTERVAL, Profile, Spent,
    Subject,
};
use super::version::{Builds, Reason, Version};
use crate::counters::Reading;

/// The hidden command that makes this program a run's lab, with the channel on its standard input.
pub const CHILD_COMMAND: &str = "lab-child";
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const ANSWER_LIMIT: Duration = Duration::from_secs(30);
/// Short, since a run waits for each answer.
const COUNTERS_LIMIT: Duration = Duration::from_secs(5);
/// A small board takes minutes over an RSA-4096 key.
const OPEN_LIMIT: Duration = Duration::from_secs(900);

/// The control channel has ended or fallen silent, and the lab's ports go with it.
#[derive(Debug, thiserror::Error)]
#[error("the lab server was lost")]
pub struct Lost;

#[derive(Debug, thiserror::Error)]
#[error("the lab's answer does not fit the command")]
struct UnexpectedAnswer;

/// A lab, as the run that drives it sees it.
pub struct Lab {
    builds: Builds,
    channel: ControlChannel,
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
    pub fn start_in_namespace(
        options: &[ConfOption],
        with_ipv6: bool,
        enter: impl FnOnce(&mut process::Command),
    ) -> Result<Self> {
        let address = match with_ipv6 {
            true => Ipv6Addr::UNSPECIFIED.into(),
            false => Ipv4Addr::UNSPECIFIED.into(),
        };
        Self::spawn(options, address, enter)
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
            .args(library::allowed().into_iter().flat_map(allow_arguments))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // Out of the terminal's group, so that Ctrl-C reaches us alone.
            .process_group(0)
            .spawn()
            .context("cannot start the lab server")?;
        Ok(Self::new(ControlChannel::new(ours), address, Some(child)))
    }

    /// Connects to the control port of `tlscost serve`, which may be of another build.
    pub fn connect(place: &str, token: &str) -> Result<Self> {
        let greet = || -> Result<Self> {
            let mut lab = Self::dial(place, token)?;
            lab.builds.lab = match lab.ask(&Command::Hello(Version::own()), ANSWER_LIMIT) {
                Ok(Answer::Hello(version)) => version,
                Ok(_) => bail!(UnexpectedAnswer),
                // A lab of protocol 1 closes the channel on a hello.
                Err(error) if error.is::<Lost>() && !interrupt::is_raised() => {
                    lab = Self::dial(place, token)?;
                    Version::first()
                }
                Err(error) => return Err(error),
            };
            lab.builds.check()?;
            Ok(lab)
        };
        greet().with_context(|| format!("cannot use the lab at {place}"))
    }

    fn dial(place: &str, token: &str) -> Result<Self> {
        let mut attempt = Err(anyhow!("the name has no address"));
        for address in place.to_socket_addrs()? {
            attempt = attempt.or_else(|_| Ok(TcpStream::connect_timeout(&address, CONNECT_LIMIT)?));
        }
        let socket: TcpStream = attempt?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(CONNECT_LIMIT))?;
        socket.set_write_timeout(Some(ANSWER_LIMIT))?;
        let channel = ControlChannel::new(control::connect(socket.try_clone()?, token)?);
        socket.set_read_timeout(Some(POLL_INTERVAL))?;
        Ok(Self::new(channel, socket.peer_addr()?.ip(), None))
    }

    fn new(channel: ControlChannel, address: IpAddr, child: Option<Child>) -> Self {
        let builds = Builds {
            run: Version::own(),
            lab: Version::own(),
        };
        Self {
            builds,
            channel,
            address,
            child,
        }
    }

    /// Says so if the lab is of another build.
    pub(crate) fn warning(&self) -> Option<Warning> {
        self.builds.warning()
    }

    /// One endpoint for each profile, in order.
    pub fn open(&mut self, profiles: Vec<Profile>) -> Result<(Environment, Vec<Endpoint>)> {
        for tls in profiles.iter().filter_map(|profile| profile.tls.as_ref()) {
            self.builds.check_settings(tls)?;
        }
        let protocol = profiles.iter().find_map(|profile| profile.protocol);
        if let Some(protocol) = protocol.filter(|_| self.builds.has_first_lab()) {
            bail!(self.builds.incompatible(Reason::LacksProtocol(protocol)));
        }
        let count = profiles.len();
        let (environment, endpoints) = match self.ask(&Command::Open { profiles }, OPEN_LIMIT) {
            Ok(Answer::Opened {
                environment,
                endpoints,
            }) => (environment, endpoints),
            Ok(_) => bail!(UnexpectedAnswer),
            Err(error) if error.is::<Lost>() && self.builds.has_first_lab() => {
                return Err(error.context(self.builds.incompatible(Reason::Closed)));
            }
            Err(error) => {
                let is_unknown = error.to_string().contains("unknown field `protocol`");
                return Err(match protocol.filter(|_| is_unknown) {
                    Some(protocol) => self
                        .builds
                        .incompatible(Reason::LacksProtocol(protocol))
                        .into(),
                    None => error,
                });
            }
        };
        ensure!(
            endpoints.len() == count,
            "the lab opened the wrong number of ports"
        );
        Ok((*environment, endpoints))
    }

    /// What the lab's library lacks for these settings, as a clause that names it.
    pub fn lack(&mut self, tls: &TlsSettings, connection: Connection) -> Result<Option<String>> {
        let share = Profile::share_of(tls);
        self.builds.check_settings(&share)?;
        let tls = Some(share);
        // The lab may have to compile a driver first.
        match self.ask(&Command::Lack { tls, connection }, OPEN_LIMIT)? {
            Answer::Lack(lack) => Ok(lack.map(|lack| text::excerpt(lack.as_bytes(), 400))),
            _ => bail!(UnexpectedAnswer),
        }
    }

    /// A sentence for each of the lab's libraries that has crashed.
    pub fn crashes(&mut self) -> Result<Vec<String>> {
        match self.ask(&Command::Crashes, ANSWER_LIMIT)? {
            Answer::Crashes(all) => Ok(all),
            _ => bail!(UnexpectedAnswer),
        }
    }

    /// Waits for the lab to finish closing, down to `open` connections on the endpoint.
    pub fn settle(&mut self, endpoint: usize, open: usize) -> Result<Spent> {
        match self.ask(&Command::Settle { endpoint, open }, ANSWER_LIMIT)? {
            Answer::Settled(spent) => Ok(spent),
            _ => bail!(UnexpectedAnswer),
        }
    }

    pub fn count_heap(&mut self) -> Result<()> {
        self.ask(&Command::CountHeap, ANSWER_LIMIT).map(drop)
    }

    pub fn counters(&mut self, subject: Subject) -> Result<Reading> {
        match self.ask(&Command::Counters(subject), COUNTERS_LIMIT)? {
            Answer::Counters(reading) => Ok(*reading),
            _ => bail!(UnexpectedAnswer),
        }
    }

    /// The secrets since the last call. Only ports opened after the first call keep theirs.
    pub fn take_keys(&mut self) -> Result<String> {
        match self.ask(&Command::TakeKeys, ANSWER_LIMIT)? {
            Answer::Keys(lines) => Ok(lines),
            _ => bail!(UnexpectedAnswer),
        }
    }

    fn ask(&mut self, command: &Command, limit: Duration) -> Result<Answer> {
        let answer = self
            .channel
            .send(command)
            .and_then(|()| self.channel.receive(limit, MAX_ANSWER_BYTES));
        match answer.context(Lost)? {
            Some(Answer::Refused(reason)) => bail!("the lab refused: {reason}"),
            Some(answer) => Ok(answer),
            None => Err(anyhow!("it closed its control channel").context(Lost)),
        }
    }
}

/// Passes a build that our command line named on to the child's.
fn allow_arguments(source: Source) -> [OsString; 4] {
    let path = |path: Option<PathBuf>| path.unwrap_or_default().into();
    let name = source.name.to_string().into();
    [
        "--allow".into(),
        name,
        path(source.dir),
        path(source.config),
    ]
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
