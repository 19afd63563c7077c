//! A sampler that gives a meter what it needs: batches for the device's own, and a sync pattern and
//! rests for one outside.

use std::time::{Duration, Instant};

use anyhow::Result;
use tlscost_energy::meter::{self, Meter, Metering};
use tlscost_engine::schedule::Sampler;
use tlscost_host::{clock, interrupt};
use tlscost_model::entry::Header;
use tlscost_model::metric::{self, Metrics};
use tlscost_model::sample::Sample;
use tlscost_model::warning::{Code, Warning};

use super::{OwnMeter, Request, Saved};

/// Busy and idle in turn, in beats. It is uneven, so that it matches itself in one place only.
const SYNC_BEATS: [(u32, u32); 5] = [(3, 2), (1, 1), (2, 3), (1, 2), (4, 5)];
const SYNC_BEAT: Duration = Duration::from_millis(100);

pub struct Metered<S> {
    sampler: S,
    metering: Metering,
    has_run: Vec<bool>,
    /// Why batches went without a reading.
    failures: Vec<meter::Error>,
}

/// Opens the meter and notes it in the header. With `rest`, it emits the sync pattern now.
pub fn begin_metering(
    header: &mut Header,
    request: &Request,
    kind: Option<meter::Kind>,
    rest: Option<Duration>,
) -> Result<Metering> {
    let meter = kind.map(Meter::open);
    let saved = Saved {
        models: request.models.clone(),
        meter: meter.as_ref().map(|opened| match opened {
            Ok(meter) => OwnMeter::Used(meter.description.clone()),
            Err(error) => OwnMeter::Unusable(error.to_string()),
        }),
        sync: rest.map(emit_sync).unwrap_or_default(),
        expects_log: request.power.is_some(),
    };
    interrupt::check()?;
    header.save_energy(&saved)?;
    Ok(Metering {
        meter: meter.and_then(Result::ok),
        rest,
    })
}

impl<S: Sampler> Metered<S> {
    pub fn new(sampler: S, cases: usize, metering: Metering) -> Self {
        Self {
            sampler,
            metering,
            has_run: vec![false; cases],
            failures: Vec::new(),
        }
    }

    /// Repeats the case until the meter can resolve it. One of the batch stands for all.
    fn sample_batch(&mut self, meter: &Meter, case: usize, with_detail: bool) -> Result<Sample> {
        self.sampler.prepare(case)?;
        let batch = meter.begin();
        let is_cold = !std::mem::replace(&mut self.has_run[case], true);
        let mut sample = self.sampler.sample(case, with_detail)?;
        let mut count = 1.0;
        while sample.fault.is_none() && batch.as_ref().is_ok_and(|batch| !batch.is_long_enough()) {
            interrupt::check()?;
            let next = self.sampler.sample(case, false)?;
            count += 1.0;
            // The second has warm caches, as the rest do; but a case's very first is kept as its cold one.
            if next.fault.is_some() || (count == 2.0 && !is_cold) {
                sample = Sample {
                    detail: sample.detail.take().filter(|_| next.fault.is_none()),
                    ..next
                };
            }
        }
        let idle_w = batch.as_ref().ok().map(|batch| batch.idle_w);
        sample.metrics.set_known([(metric::meter::IDLE, idle_w)]);
        match batch.and_then(|batch| meter.end(batch)) {
            _ if sample.fault.is_some() => {}
            Ok(energy_j) => sample.metrics.set(metric::ENERGY, energy_j / count),
            Err(reason) => self.failures.push(reason),
        }
        Ok(sample)
    }
}

impl<S: Sampler> Sampler for Metered<S> {
    fn sample(&mut self, case: usize, with_detail: bool) -> Result<Sample> {
        self.metering.rest();
        let Some(meter) = self.metering.meter.take() else {
            return self.sampler.sample(case, with_detail);
        };
        let sample = self.sample_batch(&meter, case, with_detail);
        self.metering.meter = Some(meter);
        sample
    }

    fn count_heap(&mut self, case: usize) -> Result<Option<Metrics>> {
        self.sampler.count_heap(case)
    }

    fn warnings(&mut self) -> Vec<Warning> {
        // The heap pass follows, and must not fall into the last sample's high-power idle.
        self.metering.rest();
        let mut warnings = self.sampler.warnings();
        warnings.extend(self.failures.first().map(|reason| {
            Warning::new(
                Code::MeterFailed,
                format!(
                    "{} of the batches have no energy: {reason}.",
                    self.failures.len()
                ),
            )
        }));
        warnings
    }
}

fn emit_sync(rest: Duration) -> Vec<(f64, f64)> {
    // A meter that needs long rests is a slow one, and needs long beats too.
    let beat = SYNC_BEAT.max(rest / 3);
    meter::sleep(beat * 3);
    let burst = |(busy, idle): (u32, u32)| {
        let (start, from_unix_s) = (Instant::now(), clock::unix_s());
        while start.elapsed() < beat * busy && !interrupt::is_raised() {}
        let to_unix_s = clock::unix_s();
        meter::sleep(beat * idle);
        (from_unix_s, to_unix_s)
    };
    SYNC_BEATS.map(burst).to_vec()
}
