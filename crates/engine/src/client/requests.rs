//! What one case asks its server for.

use std::sync::Arc;

use anyhow::Result;
use tlscost_model::settings::Settings;

use super::Options;
use crate::protocols::{self, Request};

pub struct Requests {
    pub route: usize,
    /// None for a handshake alone, and for a journey.
    pub single: Option<Arc<dyn Request>>,
    /// The pages of a journey.
    pub journey: Vec<Arc<dyn Request>>,
}

impl Requests {
    pub fn new(settings: &Settings, route: usize, options: &Options) -> Result<Self> {
        let mut all = protocols::named(settings.protocol).requests(settings, options)?;
        let single = all.pop_if(|_| options.steps.is_empty());
        Ok(Self {
            route,
            single,
            journey: all,
        })
    }
}
