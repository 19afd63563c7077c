//! What one case asks its server for.

use anyhow::Result;
use tlscost_model::settings::{Direction, Protocol, Settings};
use url::Url;

use super::redirect::Ask;
use super::{Options, Step};
use crate::http::{Body, Request};
use crate::lab::SERVER_NAME;

#[derive(Default)]
pub struct Requests {
    pub route: usize,
    /// None for a handshake alone, and for a journey.
    pub request: Option<Request>,
    /// The request in a form that a redirect can change. None unless it is HTTP.
    pub ask: Option<Ask>,
    /// The reply's length, where the lab makes it known.
    pub reply_bytes: Option<u64>,
    /// The pages of a journey, which take the request's place.
    pub journey: Vec<Ask>,
}

impl Requests {
    pub fn new(settings: &Settings, route: usize, options: &Options) -> Result<Self> {
        let size = settings.workload.size.unwrap_or(0);
        let is_upload = settings.workload.direction == Direction::Up;
        if settings.protocol == Protocol::Raw {
            let request = if is_upload {
                Request::raw_upload(size)
            } else {
                Request::raw_download(size)
            };
            let request = (!settings.is_handshake_only()).then_some(request);
            return Ok(Self {
                route,
                request,
                ..Self::default()
            });
        }
        // A lab URL names no port, so that every case sends the same request to the byte.
        let url = match settings
            .workload
            .target
            .and_then(|index| options.targets.get(index))
        {
            Some(target) => target.url(settings.workload.size),
            None if is_upload => Url::parse(&format!("http://{SERVER_NAME}/upload"))?,
            None => Url::parse(&format!("http://{SERVER_NAME}/get_response?size={size}"))?,
        };
        let body = match &options.body {
            Some(body) => body.clone(),
            None if is_upload => Body::Filler(size),
            None => Body::Empty,
        };
        let method = options
            .method
            .as_deref()
            .unwrap_or(if is_upload { "POST" } else { "GET" });
        let ask = Ask {
            url,
            method: method.to_owned(),
            headers: options.headers.clone(),
            body,
        };
        let is_lab = settings.workload.target.is_none();
        if !options.steps.is_empty() {
            let journey = options
                .steps
                .iter()
                .map(|step| page(&ask, step, is_lab))
                .collect();
            return Ok(Self {
                route,
                journey,
                ..Self::default()
            });
        }
        let reply_bytes = (is_lab && method == "GET").then_some(size);
        Ok(Self {
            route,
            request: Some(ask.request(None)),
            ask: Some(ask),
            reply_bytes,
            journey: Vec::new(),
        })
    }
}

/// The step's own method, headers and body go over those of the flags.
fn page(base: &Ask, step: &Step, is_lab: bool) -> Ask {
    let mut ask = base.clone();
    let (path, query) = step.path_and_query();
    ask.url.set_path(path);
    // In the lab a page keeps the query that asks for the case's size.
    if query.is_some() || !is_lab {
        ask.url.set_query(query);
    }
    ask.headers
        .retain(|header| !step.headers.iter().any(|own| own.is(&header.name)));
    ask.headers.extend(step.headers.iter().cloned());
    if let Some(body) = &step.body {
        ask.body = Body::Bytes(body.as_bytes().into());
        ask.method = "POST".to_owned();
    }
    if let Some(method) = &step.method {
        ask.method.clone_from(method);
    }
    ask
}
