//! Energy over time, in bounded memory: past its capacity it keeps every second point.

use super::log::Step;

pub struct Curve {
    /// Seconds, and the joules spent until then.
    points: Vec<(f64, f64)>,
    capacity: usize,
    stride: u64,
    steps: u64,
}

impl Curve {
    pub fn new(capacity: usize) -> Self {
        Self {
            points: Vec::new(),
            capacity: capacity | 1,
            stride: 1,
            steps: 0,
        }
    }

    pub fn add(&mut self, step: Step) {
        if self.points.is_empty() {
            self.points.push((step.start_s, 0.0));
        }
        let point = (
            step.end_s,
            self.points[self.points.len() - 1].1 + step.energy_j(),
        );
        // The last point moves along until it has taken a whole stride.
        if !self.steps.is_multiple_of(self.stride) {
            self.points.pop();
        } else if self.points.len() >= self.capacity {
            let mut is_kept = false;
            self.points.retain(|_| {
                is_kept = !is_kept;
                is_kept
            });
            self.stride *= 2;
        }
        self.points.push(point);
        self.steps += 1;
    }

    pub fn points(&self) -> &[(f64, f64)] {
        &self.points
    }

    pub fn start_s(&self) -> f64 {
        self.points.first().map_or(0.0, |point| point.0)
    }

    pub fn end_s(&self) -> f64 {
        self.points.last().map_or(0.0, |point| point.0)
    }

    /// The mean time between points.
    pub fn step_s(&self) -> f64 {
        (self.end_s() - self.start_s()) / (self.points.len().max(2) - 1) as f64
    }

    pub fn energy_j(&self, from_s: f64, to_s: f64) -> f64 {
        self.until(to_s) - self.until(from_s)
    }

    /// Each stretch's middle and mean power.
    pub fn powers(&self) -> impl Iterator<Item = (f64, f64)> {
        (self.points.windows(2)).map(|pair| {
            let (before, after) = (pair[0], pair[1]);
            (
                (before.0 + after.0) / 2.0,
                (after.1 - before.1) / (after.0 - before.0),
            )
        })
    }

    fn until(&self, time_s: f64) -> f64 {
        let next = self.points.partition_point(|point| point.0 <= time_s);
        match (
            next.checked_sub(1).map(|at| self.points[at]),
            self.points.get(next),
        ) {
            (Some(before), Some(after)) => {
                before.1 + (after.1 - before.1) * (time_s - before.0) / (after.0 - before.0)
            }
            (Some(last), None) => last.1,
            (None, _) => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_energy() {
        let mut curve = Curve::new(10);
        for second in 0..1000 {
            let start_s = f64::from(second);
            curve.add(Step {
                start_s,
                end_s: start_s + 1.0,
                start_w: 2.0,
                end_w: 2.0,
                is_marked: false,
            });
        }
        assert!(curve.points.len() <= 11);
        assert_eq!(curve.energy_j(-5.0, 2000.0), 2000.0);
        assert_eq!(curve.energy_j(100.0, 150.0), 100.0);
    }
}
