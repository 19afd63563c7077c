//! One navigation, from a blank tab to the load event, as the page's own process reports it.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tlscost_host::clock;
use url::Url;

use super::devtools::DevTools;
use super::failure::{BrowserError, LoadError};

const LOAD_TIME_MS: &str = "performance.getEntriesByType('navigation')[0].loadEventStart";

#[derive(Default)]
pub struct PageLoad {
    pub started_unix_s: f64,
    pub total_s: f64,
    /// Those that came over the network, redirects included, in order.
    pub responses: Vec<Response>,
    /// The document's own status, after any redirects.
    pub status: Option<u16>,
    /// Where the document was last redirected to.
    pub redirect: Option<Url>,
    pub failed_objects: u32,
}

pub struct Response {
    pub url: Url,
    /// The socket's number in the network log.
    pub socket: u64,
    pub protocol: String,
}

pub struct Tab<'a> {
    devtools: &'a mut DevTools,
    session: String,
}

impl<'a> Tab<'a> {
    pub fn open(devtools: &'a mut DevTools, deadline: Instant) -> Result<Self> {
        let targets = devtools.call(None, "Target.getTargets", json!({}), deadline)?;
        let first = targets["targetInfos"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|target| target["type"] == "page");
        let target = match first {
            Some(target) => target.clone(),
            None => devtools.call(
                None,
                "Target.createTarget",
                json!({ "url": "about:blank" }),
                deadline,
            )?,
        };
        let request = json!({ "targetId": target["targetId"], "flatten": true });
        let attached = devtools.call(None, "Target.attachToTarget", request, deadline)?;
        let session = attached["sessionId"]
            .as_str()
            .context(BrowserError::NoTab)?
            .to_owned();
        let mut tab = Self { devtools, session };
        for domain in ["Page.enable", "Network.enable", "Inspector.enable"] {
            tab.call(domain, json!({}), deadline)?;
        }
        Ok(tab)
    }

    pub fn load(&mut self, url: &str, deadline: Instant) -> Result<PageLoad> {
        // A round trip through the page's process, after which nothing is left of an earlier load.
        self.evaluate("0", deadline)?;
        self.devtools.forget_events();
        let mut load = PageLoad {
            started_unix_s: clock::unix_s(),
            ..PageLoad::default()
        };
        let navigation = self.call("Page.navigate", json!({ "url": url }), deadline)?;
        if let Some(reason) = navigation["errorText"].as_str() {
            bail!(LoadError::Navigation(reason.to_owned()));
        }
        // A reply from the memory cache looks just as it did when it came over the network.
        let mut from_memory = HashSet::new();
        loop {
            let event = self.devtools.next_event(deadline)?;
            let details = &event["params"];
            let is_document = details["requestId"] == navigation["loaderId"];
            let request = details["requestId"].to_string();
            let fetched = |reply| Response::of(reply).filter(|_| !from_memory.contains(&request));
            match event["method"].as_str().unwrap_or_default() {
                "Network.requestServedFromCache" => _ = from_memory.insert(request),
                "Network.requestWillBeSent" if details["redirectResponse"].is_object() => {
                    load.responses.extend(fetched(&details["redirectResponse"]));
                    if is_document {
                        load.redirect = details["request"]["url"]
                            .as_str()
                            .and_then(|url| url.parse().ok());
                    }
                }
                "Network.responseReceived" => {
                    load.responses.extend(fetched(&details["response"]));
                    if is_document {
                        load.status = details["response"]["status"]
                            .as_u64()
                            .and_then(|status| status.try_into().ok());
                    }
                }
                "Network.loadingFailed" => load.failed_objects += 1,
                "Inspector.targetCrashed" => bail!("the page crashed"),
                "Page.loadEventFired" if load.status.is_some() => break,
                _ => {}
            }
        }
        let load_ms = self
            .evaluate(LOAD_TIME_MS, deadline)?
            .as_f64()
            .filter(|ms| *ms > 0.0);
        load.total_s = load_ms.context("the page went elsewhere as soon as it had loaded")? / 1e3;
        Ok(load)
    }

    /// Leaves the cache and the tickets, as time between two visits would.
    pub fn leave(&mut self, deadline: Instant) -> Result<()> {
        self.evaluate("chrome.benchmarking.closeConnections()", deadline)?;
        self.call("Page.navigate", json!({ "url": "about:blank" }), deadline)?;
        while self.devtools.next_event(deadline)?["method"] != "Page.loadEventFired" {}
        Ok(())
    }

    fn evaluate(&mut self, expression: &str, deadline: Instant) -> Result<Value> {
        let mut answer = self.call(
            "Runtime.evaluate",
            json!({ "expression": expression }),
            deadline,
        )?;
        if answer["exceptionDetails"].is_object() {
            bail!("this browser cannot run {expression}");
        }
        Ok(answer["result"]["value"].take())
    }

    fn call(&mut self, method: &str, parameters: Value, deadline: Instant) -> Result<Value> {
        self.devtools
            .call(Some(&self.session), method, parameters, deadline)
    }
}

impl Response {
    /// None for what a cache, a service worker or a `data:` URL gave.
    fn of(response: &Value) -> Option<Self> {
        let is_local = ["fromDiskCache", "fromPrefetchCache", "fromServiceWorker"]
            .iter()
            .any(|source| response[source] == true);
        Some(Self {
            url: response["url"].as_str()?.parse().ok()?,
            socket: response["connectionId"]
                .as_u64()
                .filter(|id| *id != 0 && !is_local)?,
            protocol: response["protocol"]
                .as_str()
                .unwrap_or("unknown")
                .to_owned(),
        })
    }
}
