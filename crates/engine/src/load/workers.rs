//! The generator's threads, each with a loop and a share of the connections.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures_util::stream::{self, StreamExt};
use tlscost_host::interrupt;
use tlscost_tls::Ticket;

use super::period::{self, Pace, Period};
use super::record::{Opened, Window};
use super::task::{Client, Task};
use crate::net::{EventLoop, Io};

/// Connections that a thread primes at once, so that no server's backlog overflows.
const AT_ONCE: usize = 64;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priming {
    Nothing,
    Tickets,
    Connections,
}

enum Command {
    Prime(Arc<Task>, Priming, usize),
    Run(Arc<Task>, Period),
    Release,
}

enum Report {
    /// With how many clients hold a connection.
    Done(Opened, usize),
    Window(u32, Box<Window>),
    Failed(anyhow::Error),
}

/// The threads end when it is dropped.
pub struct Workers {
    commands: Vec<Sender<Command>>,
    reports: Receiver<Report>,
    /// The threads that the case at hand has connections for.
    pub active: usize,
}

impl Workers {
    pub fn start(threads: usize) -> Result<Self> {
        let (reporter, reports) = mpsc::channel();
        let mut commands = Vec::new();
        for _ in 0..threads {
            let (sender, receiver) = mpsc::channel();
            let reporter = reporter.clone();
            let work = move || {
                if let Err(error) = work_until_dropped(&receiver, &reporter) {
                    // Nobody listens once the run has ended.
                    let _ = reporter.send(Report::Failed(error));
                }
            };
            thread::Builder::new()
                .spawn(work)
                .context("cannot start a thread: lower --threads")?;
            commands.push(sender);
        }
        Ok(Self {
            commands,
            reports,
            active: 0,
        })
    }

    /// Sets up the case's clients. Gives what that asked of the server, and the connections held.
    pub fn prime(&mut self, task: &Arc<Task>, priming: Priming) -> Result<(Opened, usize)> {
        let clients = task.settings.workload.connections.unwrap_or(1) as usize;
        self.active = clients.min(self.commands.len());
        self.tell(|thread| {
            let share = (clients - thread).div_ceil(self.active);
            Command::Prime(task.clone(), priming, share)
        });
        self.wait_until_done()
    }

    /// Every active thread then gives each window to `next_window`.
    pub fn run(&self, task: &Arc<Task>, period: Period) {
        self.tell(|thread| {
            let pace = period.pace.map(|pace| Pace {
                thread: thread as u64,
                threads: self.active as u64,
                ..pace
            });
            Command::Run(task.clone(), Period { pace, ..period })
        });
    }

    /// None if `until` came first.
    pub fn next_window(&self, until: Option<Instant>) -> Result<Option<(u32, Box<Window>)>> {
        Ok(match self.receive(until)? {
            Some(Report::Window(index, window)) => Some((index, window)),
            _ => None,
        })
    }

    /// Closes what the clients hold open.
    pub fn release(&self) -> Result<()> {
        self.tell(|_| Command::Release);
        self.wait_until_done().map(drop)
    }

    fn tell(&self, order: impl Fn(usize) -> Command) {
        for (thread, sender) in self.commands[..self.active].iter().enumerate() {
            // A thread that has ended has reported why.
            let _ = sender.send(order(thread));
        }
    }

    fn wait_until_done(&self) -> Result<(Opened, usize)> {
        let (mut all, mut all_held) = (Opened::default(), 0);
        for _ in 0..self.active {
            if let Some(Report::Done(opened, held)) = self.receive(None)? {
                all.add(opened);
                all_held += held;
            }
        }
        Ok((all, all_held))
    }

    fn receive(&self, until: Option<Instant>) -> Result<Option<Report>> {
        loop {
            interrupt::check()?;
            let left = until.map(|until| until.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return Ok(None);
            }
            match self
                .reports
                .recv_timeout(left.unwrap_or(POLL_INTERVAL).min(POLL_INTERVAL))
            {
                Ok(Report::Failed(error)) => return Err(error),
                Ok(report) => return Ok(Some(report)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the generator's threads have ended"),
            }
        }
    }
}

fn work_until_dropped(commands: &Receiver<Command>, reporter: &Sender<Report>) -> Result<()> {
    let mut event_loop = EventLoop::for_throughput()?;
    let io = event_loop.io();
    // The run may have ended, and then the commands end too.
    let report = |report| drop(reporter.send(report));
    let (mut states, mut route) = (Vec::<Client>::new(), 0);
    // Tickets wait here, by route, while other cases run.
    let mut tickets = HashMap::<usize, Vec<Ticket>>::new();
    for order in commands {
        match order {
            Command::Prime(task, priming, clients) => {
                route = task.route;
                let spare = tickets.entry(route).or_default();
                states.resize_with(clients, || Client {
                    ticket: spare.pop().filter(|ticket| ticket.is_usable()),
                    held: None,
                });
                let opened = event_loop.block_on(prime(&io, &task, priming, &mut states))?;
                let held = states.iter().filter(|client| client.held.is_some()).count();
                report(Report::Done(opened, held));
            }
            Command::Run(task, period) => {
                let each = |index, window| report(Report::Window(index, Box::new(window)));
                event_loop.block_on(period::run(&io, &task, period, &mut states, &each))?;
            }
            Command::Release => {
                let spare = tickets.entry(route).or_default();
                spare.extend(states.iter_mut().filter_map(|client| client.ticket.take()));
                event_loop.block_on(release(std::mem::take(&mut states)))?;
                report(Report::Done(Opened::default(), 0));
            }
        }
    }
    Ok(())
}

/// Stops at the first failure. The window will meet the same fault, and count it.
async fn prime(io: &Io, task: &Task, priming: Priming, states: &mut [Client]) -> Opened {
    let has_failed = &Cell::new(false);
    let primings = stream::iter(states).map(|client| async move {
        let mut opened = Opened::default();
        match priming {
            _ if has_failed.get() => {}
            Priming::Tickets if client.ticket.is_none() => {
                client.ticket = task.fetch_ticket(io, &mut opened).await;
                has_failed.update(|failed| failed || client.ticket.is_none());
            }
            Priming::Connections => {
                client.held = task.open_in_use(io, &mut opened).await.ok();
                has_failed.update(|failed| failed || client.held.is_none());
            }
            Priming::Tickets | Priming::Nothing => {}
        }
        opened
    });
    let add = async |mut all: Opened, opened| {
        all.add(opened);
        all
    };
    primings
        .buffer_unordered(AT_ONCE)
        .fold(Opened::default(), add)
        .await
}

/// All at once, so that a server that never closes costs one wait.
async fn release(states: Vec<Client>) {
    let held = stream::iter(states.into_iter().filter_map(|client| client.held));
    // The requests are counted, and how the server takes its leave changes nothing.
    held.for_each_concurrent(None, async |mut held| drop(held.connection.close().await))
        .await;
}
