//! Has a power meter measure each window as one batch.

use std::fmt::Display;

use tlscost_energy::meter::{Batch, Metering};
use tlscost_engine::load::{self, record::Window};
use tlscost_model::metric;
use tlscost_model::warning::{Code, Warning};

pub struct Batches<'a> {
    metering: &'a Metering,
    /// That of the window at hand, on the device's own meter.
    batch: Option<Result<Batch, Warning>>,
}

impl<'a> Batches<'a> {
    pub fn new(metering: &'a Metering) -> Self {
        Self {
            metering,
            batch: None,
        }
    }
}

impl load::Metering for Batches<'_> {
    fn is_on(&self) -> bool {
        self.metering.is_on()
    }

    fn rest(&mut self) {
        self.metering.rest();
    }

    fn measure_idle(&mut self) {
        self.batch = (self.metering.meter.as_ref()).map(|meter| meter.begin().map_err(failure));
    }

    fn begin_window(&mut self) {
        self.batch = (self.metering.meter.as_ref().zip(self.batch.take()))
            .map(|(meter, batch)| meter.restart(batch?).map_err(failure));
    }

    fn end_window(&mut self, window: &mut Window) -> Option<Warning> {
        let (meter, batch) = self.metering.meter.as_ref().zip(self.batch.take())?;
        let ended = batch.and_then(|batch| {
            window.idle_w = Some(batch.idle_w);
            let joules = meter.end(batch).map_err(failure)?;
            window.joules.insert(metric::ENERGY.to_owned(), joules);
            Ok(())
        });
        ended.err()
    }
}

fn failure(reason: impl Display) -> Warning {
    Warning::new(
        Code::MeterFailed,
        format!("Some windows have no energy: {reason}."),
    )
}
