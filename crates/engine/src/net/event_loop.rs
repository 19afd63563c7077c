//! A single-threaded mio loop that drives futures, so that protocol code reads top to bottom.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::future::{Future, poll_fn};
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use mio::event::Source;
use mio::{Events, Interest, Registry, Token};
use slab::Slab;
use tlscost_host::interrupt;

use super::wake_timer::WakeTimer;

pub struct EventLoop {
    poll: mio::Poll,
    events: Events,
    timer: WakeTimer,
    io: Io,
}

/// A handle on the loop, for making sockets and timers.
#[derive(Clone)]
pub struct Io(Rc<Shared>);

struct Shared {
    registry: Registry,
    sources: RefCell<Slab<Readiness>>,
    timers: RefCell<BTreeMap<TimerKey, Waker>>,
    timers_made: Cell<u64>,
    /// Each socket's alarm, with its key in `sources`.
    alarms: RefCell<BTreeSet<(Instant, usize)>>,
    favours_throughput: Cell<bool>,
}

type TimerKey = (Instant, u64);

/// What the loop last heard of a socket. Events come on edges, so a flag stays until it is spent.
#[derive(Default)]
pub(super) struct Readiness {
    pub readable: bool,
    pub writable: bool,
    /// The peer has closed or reset: no further event will come.
    pub hung_up: bool,
    waker: Option<Waker>,
    /// At or before the deadline of its wait. It stays set from one wait to the next, since moving
    /// it for every request would cost more than waking early once in a while.
    alarm: Option<Instant>,
}

impl EventLoop {
    pub fn new() -> io::Result<Self> {
        let poll = mio::Poll::new()?;
        let shared = Shared {
            registry: poll.registry().try_clone()?,
            sources: RefCell::default(),
            timers: RefCell::default(),
            timers_made: Cell::new(0),
            alarms: RefCell::default(),
            favours_throughput: Cell::new(false),
        };
        Ok(Self {
            timer: WakeTimer::new(poll.registry())?,
            poll,
            events: Events::with_capacity(1024),
            io: Io(Rc::new(shared)),
        })
    }

    /// A loop whose clients read in large parts and wake seldom. That saves system
    /// calls, but is not how an ordinary client behaves.
    pub fn for_throughput() -> io::Result<Self> {
        let event_loop = Self::new()?;
        event_loop.io.0.favours_throughput.set(true);
        Ok(event_loop)
    }

    pub fn io(&self) -> Io {
        self.io.clone()
    }

    /// Runs `future` to its end, or fails with `Interrupted` on Ctrl-C.
    pub fn block_on<T>(&mut self, future: impl Future<Output = T>) -> anyhow::Result<T> {
        let mut future = pin!(future);
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        let waker = Waker::from(woken.clone());
        loop {
            interrupt::check()?;
            if woken.0.swap(false, Ordering::Relaxed)
                && let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker))
            {
                return Ok(value);
            }
            self.wait(!woken.0.load(Ordering::Relaxed))?;
        }
    }

    fn wait(&mut self, may_sleep: bool) -> io::Result<()> {
        let next_timer = self.io.0.timers.borrow().keys().next().map(|(due, _)| *due);
        let next_alarm = self.io.0.alarms.borrow().first().map(|(due, _)| *due);
        let timeout = (self.timer).set(next_timer.into_iter().chain(next_alarm).min())?;
        let timeout = if may_sleep {
            timeout
        } else {
            Some(Duration::ZERO)
        };
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        let mut sources = self.io.0.sources.borrow_mut();
        for event in &self.events {
            if let Some(source) = sources.get_mut(event.token().0) {
                source.hung_up |= event.is_read_closed() || event.is_error();
                source.readable |= event.is_readable() || source.hung_up;
                source.writable |=
                    event.is_writable() || event.is_write_closed() || event.is_error();
                source.waker.take().into_iter().for_each(Waker::wake);
            }
        }
        if !self.timer.has_expired(&self.events) {
            return Ok(());
        }
        let (mut timers, now) = (self.io.0.timers.borrow_mut(), Instant::now());
        while let Some(timer) = timers.first_entry().filter(|timer| timer.key().0 <= now) {
            timer.remove().wake();
        }
        let mut alarms = self.io.0.alarms.borrow_mut();
        while let Some(&(_, key)) = alarms.first().filter(|(due, _)| *due <= now) {
            alarms.pop_first();
            sources[key].alarm = None;
            sources[key].waker.take().into_iter().for_each(Waker::wake);
        }
        Ok(())
    }
}

impl Io {
    pub fn favours_throughput(&self) -> bool {
        self.0.favours_throughput.get()
    }

    pub async fn sleep_until(&self, due: Instant) {
        let mut timer = Timer {
            io: self,
            due,
            key: None,
        };
        poll_fn(|context| timer.poll(context)).await;
    }

    /// Lets other connections have a turn.
    pub async fn yield_now(&self) {
        let mut has_yielded = false;
        poll_fn(|context| {
            if std::mem::replace(&mut has_yielded, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    pub(super) fn register(
        &self,
        source: &mut impl Source,
        interest: Interest,
    ) -> io::Result<Registration> {
        let key = self.0.sources.borrow_mut().insert(Readiness::default());
        let registration = Registration {
            io: self.clone(),
            key,
        };
        self.0.registry.register(source, Token(key), interest)?;
        Ok(registration)
    }
}

/// A socket's place in the loop. Closing the socket takes it out of the kernel's set.
pub(super) struct Registration {
    pub io: Io,
    key: usize,
}

impl Registration {
    pub fn with<T>(&self, action: impl FnOnce(&mut Readiness) -> T) -> T {
        action(&mut self.io.0.sources.borrow_mut()[self.key])
    }

    /// False if the deadline came first.
    pub async fn wait(
        &self,
        deadline: Option<Instant>,
        is_ready: impl Fn(&Readiness) -> bool,
    ) -> bool {
        poll_fn(|context| {
            self.with(|state| {
                if is_ready(state) {
                    return Poll::Ready(true);
                }
                if let Some(due) = deadline.filter(|due| state.alarm.is_none_or(|at| at > *due)) {
                    if Instant::now() >= due {
                        return Poll::Ready(false);
                    }
                    self.set_alarm(state, Some(due));
                }
                state.waker = Some(context.waker().clone());
                Poll::Pending
            })
        })
        .await
    }

    fn set_alarm(&self, state: &mut Readiness, due: Option<Instant>) {
        let mut alarms = self.io.0.alarms.borrow_mut();
        if let Some(old) = std::mem::replace(&mut state.alarm, due) {
            alarms.remove(&(old, self.key));
        }
        alarms.extend(due.map(|due| (due, self.key)));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut state = self.io.0.sources.borrow_mut().remove(self.key);
        self.set_alarm(&mut state, None);
    }
}

struct Timer<'a> {
    io: &'a Io,
    due: Instant,
    key: Option<TimerKey>,
}

impl Timer<'_> {
    fn poll(&mut self, context: &Context) -> Poll<()> {
        if Instant::now() >= self.due {
            return Poll::Ready(());
        }
        let shared = &self.io.0;
        let key = *self.key.get_or_insert_with(|| {
            (
                self.due,
                shared.timers_made.replace(shared.timers_made.get() + 1),
            )
        });
        shared
            .timers
            .borrow_mut()
            .insert(key, context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        if let Some(key) = &self.key {
            self.io.0.timers.borrow_mut().remove(key);
        }
    }
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
