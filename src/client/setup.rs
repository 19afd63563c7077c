//! All the work that comes before the first sample, the lab's included.

use anyhow::Result;

use super::job::Job;
use super::route::{self, Route};
use super::{LabChoice, Options};
use crate::http::{self, target::Target};
use crate::lab::Lab;
use crate::model::plan::Plan;
use crate::model::settings::Direction;
use crate::model::summary::Environment;
use crate::tls::Trust;

pub struct Setup {
    /// In the lab, a route's number is also its endpoint's.
    pub routes: Vec<Route>,
    /// One for each case.
    pub jobs: Vec<Job>,
    pub trust: Option<Trust>,
    pub lab: Option<Lab>,
    pub lab_environment: Option<Environment>,
}

impl Setup {
    pub fn new(plan: &Plan, options: &Options) -> Result<Self> {
        let (route_of_case, route_settings) = route::share_routes(plan)?;
        let jobs = plan
            .cases
            .iter()
            .zip(route_of_case)
            .map(|(case, route)| Job::new(&case.settings, route, options));
        let jobs = jobs.collect::<Result<_>>()?;
        if plan
            .cases
            .iter()
            .any(|case| case.settings.direction == Direction::Up)
        {
            http::prepare_filler();
        }
        let trust = load_trust(options)?;
        let mut lab = match &options.lab {
            _ if !options.targets.is_empty() => None,
            LabChoice::Local => Some(Lab::start(&options.openssl_options)?),
            LabChoice::Remote { place, token } => Some(Lab::connect(place, token)?),
        };
        let (lab_environment, routes) = match &mut lab {
            Some(lab) => {
                let (machine, routes) = route::to_lab(lab, &route_settings, plan, options)?;
                (Some(machine), routes)
            }
            None => {
                let routes = route_settings
                    .iter()
                    .map(|settings| route::to_server(settings, trust.as_ref(), options));
                (None, routes.collect::<Result<_>>()?)
            }
        };
        Ok(Self {
            routes,
            jobs,
            trust,
            lab,
            lab_environment,
        })
    }
}

fn load_trust(options: &Options) -> Result<Option<Trust>> {
    let meets_tls = options.follows_redirects || options.targets.iter().any(Target::is_tls);
    if options.skips_verification || options.targets.is_empty() || !meets_tls {
        return Ok(None);
    }
    options
        .ca_file
        .as_deref()
        .map_or_else(Trust::system, Trust::load)
        .map(Some)
}
