//! A battery's charge, as the energy that it holds.

use serde::{Deserialize, Serialize};

use super::units::parse_volts;
use crate::model::units::parse_quantity;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Battery {
    pub capacity_j: f64,
}

impl Battery {
    /// Reads `410mAh@3.8V` or `1.5Wh`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let capacity_j = match text.split_once('@') {
            Some((charge, volts)) => parse_quantity(charge, &[("mAh", 3.6), ("Ah", 3600.0)])
                .zip(parse_volts(volts).ok())
                .map(|(coulombs, volts)| coulombs * volts),
            None => parse_quantity(text, &[("mWh", 3.6), ("Wh", 3600.0), ("J", 1.0)]),
        };
        (capacity_j.filter(|joules| *joules > 0.0))
            .map(|capacity_j| Self { capacity_j })
            .ok_or_else(|| {
                format!("'{text}' is not a battery: write 410mAh@3.8V, with the voltage, or 1.5Wh")
            })
    }

    /// The part of a full charge, from 0 to 1.
    pub fn share(self, energy_j: f64) -> f64 {
        energy_j / self.capacity_j
    }

    /// How many times a full charge pays for `energy_j`.
    pub fn times(self, energy_j: f64) -> Option<f64> {
        (energy_j > 0.0).then(|| self.capacity_j / energy_j)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charge_needs_its_voltage() {
        assert!((Battery::parse("410mAh@3.8V").unwrap().capacity_j - 5608.8).abs() < 1e-9);
        assert_eq!(Battery::parse("2 Wh").unwrap().capacity_j, 7200.0);
        for wrong in ["410mAh", "0Wh", "410@3.8V", "410mAh@0V"] {
            assert!(Battery::parse(wrong).is_err(), "{wrong}");
        }
    }
}
