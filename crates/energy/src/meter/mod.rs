//! A meter on this machine, read around batches of work.

mod error;
mod sysfs;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tlscost_host::{interrupt, lock};

pub use self::error::Error;
pub use self::sysfs::Kind;
use self::sysfs::{Found, Sensor};

/// Far more often than a counter wraps, and seldom enough to cost next to nothing.
const COUNTER_POLL: Duration = Duration::from_millis(50);
const POWER_POLL: Duration = Duration::from_millis(5);
/// A batch spans this many of the meter's updates, within the limits below.
const UPDATES_PER_BATCH: u32 = 20;
const SHORTEST_BATCH: Duration = Duration::from_millis(100);
const LONGEST_BATCH: Duration = Duration::from_secs(30);
const READ_ATTEMPTS: u32 = 20;

pub struct Meter {
    /// Which sensors stand behind the total, and which were left out.
    pub description: String,
    total: Arc<Mutex<Total>>,
    update_period: Duration,
}

/// What a run does between its batches for the sake of a meter.
#[derive(Default)]
pub struct Metering {
    /// The device's own.
    pub meter: Option<Meter>,
    /// For one outside: the rest before each batch.
    pub rest: Option<Duration>,
}

impl Metering {
    pub fn is_on(&self) -> bool {
        self.meter.is_some() || self.rest.is_some()
    }

    pub fn rest(&self) {
        self.rest.into_iter().for_each(sleep);
    }
}

/// A batch that has begun, with the idle power that was measured just before it.
pub struct Batch {
    pub idle_w: f64,
    start: (Instant, f64),
    length: Duration,
}

impl Batch {
    /// Whether the batch has lasted long enough for the meter to resolve it.
    pub fn is_long_enough(&self) -> bool {
        self.start.0.elapsed() >= self.length
    }
}

impl Meter {
    /// Takes the first sensors of this kind that move. `TLSCOST_SYSFS` stands in for `/sys`.
    pub fn open(kind: Kind) -> Result<Self, Error> {
        let root = std::env::var_os("TLSCOST_SYSFS").map_or("/sys".into(), PathBuf::from);
        type Finder = fn(&Path) -> Result<Vec<Found>, Error>;
        let finders: [(Kind, &str, Finder, u64); 3] = [
            (Kind::Powercap, "powercap", sysfs::powercap, 2),
            (Kind::Hwmon, "hwmon", sysfs::hwmon, 3),
            (Kind::Battery, "battery", sysfs::battery, 20),
        ];
        let mut reasons = Vec::new();
        let wanted = finders
            .into_iter()
            .filter(|(own, ..)| [Kind::Auto, *own].contains(&kind));
        for (_, name, find, patience_s) in wanted {
            let choices = find(&root).map_err(|reason| reasons.push((name, reason)));
            for found in choices.unwrap_or_default() {
                match Self::start(found, Duration::from_secs(patience_s)) {
                    Ok(meter) => return Ok(meter),
                    Err(reason) => reasons.push((name, reason)),
                }
            }
        }
        Err(Error::NoneWorks(reasons))
    }

    /// The shortest batch that this meter resolves.
    pub fn batch_length(&self) -> Duration {
        (self.update_period * UPDATES_PER_BATCH).clamp(SHORTEST_BATCH, LONGEST_BATCH)
    }

    /// Sleeps through an idle window as long as a batch, then starts the batch.
    pub fn begin(&self) -> Result<Batch, Error> {
        let length = self.batch_length();
        let before = self.read()?;
        sleep(length);
        let start = self.read()?;
        let idle_w = (start.1 - before.1) / (start.0 - before.0).as_secs_f64();
        Ok(Batch {
            idle_w,
            start,
            length,
        })
    }

    /// Leaves the work done so far out of the batch.
    pub fn restart(&self, batch: Batch) -> Result<Batch, Error> {
        sleep(self.update_period);
        let start = self.read()?;
        Ok(Batch { start, ..batch })
    }

    /// The batch's joules, less idle. Noise can make them negative.
    pub fn end(&self, batch: Batch) -> Result<f64, Error> {
        // The last of the work shows only in the meter's next update.
        sleep(self.update_period);
        let (now, joules) = self.read()?;
        if joules == batch.start.1 {
            return Err(Error::Stopped(self.description.clone()));
        }
        Ok(joules - batch.start.1 - batch.idle_w * (now - batch.start.0).as_secs_f64())
    }

    fn start(found: Found, patience: Duration) -> Result<Self, Error> {
        let Found {
            description,
            sensors,
            status,
        } = found;
        let update_period =
            update_period(&sensors[0], patience)?.ok_or_else(|| Error::NeverMoved {
                sensors: description.clone(),
                seconds: patience.as_secs(),
            })?;
        let poll = match sensors[0] {
            Sensor::Counter { .. } => COUNTER_POLL,
            Sensor::Power { .. } => (update_period / 2).max(POWER_POLL),
        };
        let total = Arc::new(Mutex::new(Total::new(sensors, status)?));
        let watched = Arc::downgrade(&total);
        thread::spawn(move || {
            while let Some(total) = watched.upgrade() {
                lock(&total).advance();
                drop(total);
                thread::sleep(poll);
            }
        });
        Ok(Self {
            description,
            total,
            update_period,
        })
    }

    fn read(&self) -> Result<(Instant, f64), Error> {
        let mut total = lock(&self.total);
        total.advance();
        total
            .failure
            .take()
            .map_or(Ok((total.at, total.joules)), Err)
    }
}

/// The running sum of the sensors' energy.
struct Total {
    sensors: Vec<(Sensor, f64)>,
    status: Option<PathBuf>,
    at: Instant,
    joules: f64,
    /// What went wrong since the last reading was taken.
    failure: Option<Error>,
}

impl Total {
    fn new(sensors: Vec<Sensor>, status: Option<PathBuf>) -> Result<Self, Error> {
        let with_value = |sensor| read(&sensor).map(|value| (sensor, value));
        Ok(Self {
            sensors: sensors
                .into_iter()
                .map(with_value)
                .collect::<Result<_, _>>()?,
            status,
            at: Instant::now(),
            joules: 0.0,
            failure: None,
        })
    }

    fn advance(&mut self) {
        let elapsed_s = self.at.elapsed().as_secs_f64();
        self.at = Instant::now();
        for (sensor, last) in &mut self.sensors {
            let step = read(sensor)
                .and_then(|value| step_j(sensor, std::mem::replace(last, value), value, elapsed_s));
            match step {
                Ok(joules) => self.joules += joules,
                Err(reason) => self.failure = Some(reason),
            }
        }
        if let Some(Err(reason)) = self.status.as_deref().map(sysfs::check_discharging) {
            self.failure = Some(reason);
        }
    }
}

fn step_j(sensor: &Sensor, last: f64, value: f64, elapsed_s: f64) -> Result<f64, Error> {
    match sensor {
        Sensor::Power { .. } => Ok((last + value) / 2.0 * elapsed_s),
        Sensor::Counter { .. } if value >= last => Ok((value - last) * 1e-6),
        Sensor::Counter {
            range: Some(range), ..
        } if *range >= last => Ok((range - last + value) * 1e-6),
        Sensor::Counter { path, .. } => Err(Error::WentBack(path.clone())),
    }
}

/// A sensor on a bus fails now and then, so one bad read is tried again.
fn read(sensor: &Sensor) -> Result<f64, Error> {
    for _ in 1..READ_ATTEMPTS {
        if let Ok(value) = sensor.read() {
            return Ok(value);
        }
        thread::sleep(Duration::from_millis(2));
    }
    sensor.read()
}

/// Reads without a pause, which is also the load that makes a live sensor move.
fn update_period(sensor: &Sensor, patience: Duration) -> Result<Option<Duration>, Error> {
    const CHANGES: u32 = 4;
    let (start, mut last, mut changes) = (Instant::now(), read(sensor)?, 0);
    while changes < CHANGES && start.elapsed() < patience && !interrupt::is_raised() {
        let value = read(sensor)?;
        changes += u32::from(value != last);
        last = value;
    }
    Ok(start.elapsed().checked_div(changes))
}

/// Ends early on Ctrl-C.
pub fn sleep(length: Duration) {
    let start = Instant::now();
    while let Some(left) = length
        .checked_sub(start.elapsed())
        .filter(|_| !interrupt::is_raised())
    {
        thread::sleep(left.min(Duration::from_millis(100)));
    }
}

#[cfg(test)]
mod tests;
