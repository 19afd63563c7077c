//! Adds joules to the windows of `load` on their way to the analysis, as `samples` does to samples.

use anyhow::Result;
use tlscost_energy::join::{self, Joined, Timeline};
use tlscost_engine::load::record::{Record, Shape, Window};
use tlscost_model::entry::Header;
use tlscost_model::metric::{ENERGY, REQUEST_RATE};
use tlscost_model::sample::Burst;
use tlscost_model::summary::{CaseSummary, HasComparison, Summary};
use tlscost_model::units::plural;
use tlscost_model::warning::{Code, Warning};
use tlscost_predict::device;

use super::Request;
use super::findings::Findings;
use super::setup::Setup;

/// The place among a timeline's phases that a whole window takes.
const DATA_PHASE: usize = 3;
const PACE: &str = "All connections share one radio, which the load keeps awake, and each request \
                    takes its share. Packet headers are not counted.";

pub struct WindowEnergy {
    setup: Setup,
    shape: Shape,
    /// A log may still be growing, so windows wait for the run's end.
    waiting: Vec<Window>,
    joined: Option<Result<Joined>>,
    unresolved: usize,
    timer_warning: Option<Warning>,
    /// The sum of what the device's own meter read before each window, and the number of those.
    idle_w: (f64, f64),
}

impl WindowEnergy {
    pub fn new(header: &Header, request: &Request) -> Result<Self> {
        Ok(Self {
            setup: Setup::new(header, request)?,
            shape: Shape::default(),
            waiting: Vec::new(),
            joined: None,
            unresolved: 0,
            timer_warning: None,
            idle_w: (0.0, 0.0),
        })
    }

    /// None for a window that waits for [`Self::flush`].
    pub fn add(&mut self, mut record: Record) -> Option<Record> {
        match &mut record {
            Record::Shape(shape) => self.shape.clone_from(shape),
            Record::Window(window) if window.elapsed_s > 0.0 => {
                self.model(window);
                if let Some(idle_w) = window.idle_w {
                    self.idle_w = (self.idle_w.0 + idle_w, self.idle_w.1 + 1.0);
                }
                if self.setup.power.is_some() {
                    self.waiting.push(std::mem::take(window));
                    return None;
                }
            }
            _ => {}
        }
        Some(record)
    }

    /// Joins the log, if there is one, and gives the windows that waited for it.
    pub fn flush(&mut self) -> Vec<Record> {
        let Some(power) = &self.setup.power else {
            return Vec::new();
        };
        let timelines = Vec::from_iter(self.waiting.iter().map(timeline));
        let joined = (self.joined).insert(join::join(power, &timelines, &self.setup.saved.sync));
        let mut spent = joined.iter().flat_map(|joined| &joined.connections);
        let mut records = Vec::new();
        for mut window in self.waiting.drain(..) {
            // A figure from the device's own meter must not stand among those from the log.
            window.joules.remove(ENERGY);
            match spent
                .next()
                .and_then(|spent| spent.as_ref()?.phases[DATA_PHASE])
            {
                Some((_, joules)) => drop(window.joules.insert(ENERGY.to_owned(), joules)),
                None => self.unresolved += 1,
            }
            records.push(Record::Window(Box::new(window)));
        }
        records
    }

    pub fn conclude(&self, summary: &mut Summary<impl HasComparison>) {
        let log = (self.joined.as_ref()).map(|joined| Ok(self.remarks(joined.as_ref()?)));
        let log_idle_w = self.joined.iter().flatten().map(|log| log.idle_w).next();
        let (sum_w, count) = self.idle_w;
        let idle_w = log_idle_w.or((count > 0.0).then(|| sum_w / count));
        let every_s = |case: &CaseSummary| Some(1.0 / case.mean(REQUEST_RATE)?);
        let of_timers = self.timer_warning.clone();
        Findings::of(summary, idle_w, &every_s).add(&self.setup, log, PACE.to_owned(), of_timers);
    }

    fn remarks(&self, joined: &Joined) -> (Vec<String>, Vec<Warning>) {
        let unresolved = (self.unresolved > 0).then(|| {
            let message = format!(
                "No energy for {}, which lie outside the power log, or are too short or too close \
                 together for it: use --sync, which rests between windows, or a longer --window.",
                plural(self.unresolved, "window")
            );
            Warning::new(Code::UnresolvedWindows, message)
        });
        (
            vec![joined.log.describe(), joined.alignment.describe()],
            unresolved
                .into_iter()
                .chain(joined.alignment.warning())
                .collect(),
        )
    }

    fn model(&mut self, window: &mut Window) {
        if window.ok == 0 {
            return;
        }
        let models = &self.setup.models;
        let (burst, interval_s, repeats) = traffic(window, self.shape.rate_per_s);
        let radio = self.setup.radios.get(window.case).and_then(Option::as_ref);
        let energy = radio.map(|radio| radio.energy(&[burst], Some(interval_s)));
        self.timer_warning = (self.timer_warning.take()).or_else(|| energy?.warning());
        let cpu_s = window.client_cpu_s * models.cpu_scale.unwrap_or(1.0) / repeats;
        let each = device::joules(energy, models.board.as_ref(), Some(cpu_s), burst.end_s);
        let in_all = |(name, joules): (&str, Option<f64>)| Some((name.into(), joules? * repeats));
        window.joules.extend(each.into_iter().filter_map(in_all));
    }
}

/// The window as one burst, how often that comes, and how many of them the window holds.
fn traffic(window: &Window, rate_per_s: Option<f64>) -> (Burst, f64, f64) {
    // The teardown is not timed. It takes a round trip, as the connect does.
    let request_s = (window.total.sum_s + window.connect.sum_s) / window.total.count as f64;
    let (length_s, interval_s, repeats) = match rate_per_s {
        Some(rate) if request_s * rate < 1.0 => (request_s, 1.0 / rate, window.ok),
        // Requests overlap or follow at once, so the radio never rests.
        _ => (window.elapsed_s, 0.0, 1),
    };
    let burst = Burst {
        start_s: 0.0,
        end_s: length_s,
        sent_bytes: window.sent_bytes / repeats,
        received_bytes: window.received_bytes / repeats,
    };
    (burst, interval_s, repeats as f64)
}

fn timeline(window: &Window) -> Timeline {
    let mut phases_s = [0.0; 5];
    phases_s[DATA_PHASE] = window.elapsed_s;
    Timeline {
        case: Some(window.case),
        started_unix_s: window.started_unix_s,
        phases_s,
    }
}
