//! What a run learns of the libraries at its two ends.

use anyhow::Result;
use tlscost_model::libraries::Libraries;
use tlscost_model::metric::{self, Metrics};
use tlscost_model::plan::Plan;
use tlscost_model::settings::{Connection, LibraryName, TlsSettings, Workload};
use tlscost_model::text;
use tlscost_model::trace::Side;
use tlscost_model::warning::{Code, Warning};
use tlscost_tls::{heap, library};

use super::Setup;
use super::route::Route;
use crate::lab::Spent;

impl Setup {
    /// Gives each case that names a library the builds at its two ends.
    pub fn stamp(&self, plan: &mut Plan) -> Result<()> {
        for (case, requests) in plan.cases.iter_mut().zip(&self.requests) {
            if let Some(tls) = case.settings.tls().filter(|tls| tls.names_a_library()) {
                case.libraries = Some(Libraries {
                    library: Some(library::build(tls, Side::Client)?),
                    server_library: self.routes[requests.route].server_library.clone(),
                });
            }
        }
        Ok(())
    }

    /// A warning for each library that crashed, at either end.
    pub(super) fn crashes(&mut self) -> Vec<Warning> {
        let mut served = self
            .routes
            .iter()
            .filter_map(|it| it.server_library.as_ref());
        let has_driver = served.any(|library| !library.name.is_built_in());
        // A lab that is lost says so elsewhere.
        let at_lab = (self.lab.as_mut().filter(|_| has_driver)).and_then(|lab| lab.crashes().ok());
        let ends = [
            ("client", library::crashes()),
            ("lab", at_lab.unwrap_or_default()),
        ];
        let warn = |end: &str, crash: &String| {
            let message = format!(
                "In the {end}, {}. The samples before that count, and its later ones failed.",
                text::excerpt(crash.as_bytes(), 200)
            );
            Warning::new(Code::LibraryCrashed, message)
        };
        let of_end =
            |(end, all): &(&str, Vec<String>)| Vec::from_iter(all.iter().map(|it| warn(end, it)));
        ends.iter().flat_map(of_end).collect()
    }
}

/// wolfSSL may cache a table for each point of a NIST curve that it meets twice. The key shares of
/// one case would crowd out the certificates' keys of another, whose time and heap would then be
/// several times too large.
pub(super) struct SharedTables {
    is_contended: bool,
    /// The route whose keys are in the cache.
    owner: Option<usize>,
}

impl SharedTables {
    /// The handshakes after which the cache holds a route's keys.
    pub const WARM_UPS: usize = 2;

    pub fn new(routes: &[Route]) -> Self {
        let users = Vec::from_iter(routes.iter().filter_map(Self::user));
        let has_nist_share = |tls: &&TlsSettings| tls.groups().any(|it| it != "X25519");
        Self {
            is_contended: users.len() > 1 && users.iter().any(has_nist_share),
            owner: None,
        }
    }

    /// Empties the cache if it is another route's, and says whether it must be filled again.
    pub fn hand_to(&mut self, number: usize, route: &Route) -> bool {
        let library = Self::user(route).and_then(|tls| library::of(tls, Side::Client).ok());
        library.is_some_and(|library| {
            self.is_contended
                && self.owner.replace(number) != Some(number)
                && library.forget_tables()
        })
    }

    /// A real server gets no handshake that the user did not count.
    fn user(route: &Route) -> Option<&TlsSettings> {
        let Workload {
            url, connection, ..
        } = &route.settings.workload;
        let tls = route.settings.tls()?;
        let is_wolfssl = tls.library_at(Side::Client).name == LibraryName::WolfSsl;
        (is_wolfssl && url.is_none() && *connection != Connection::KeptAlive).then_some(tls)
    }
}

/// The memory of both ends, from the untimed pass.
pub(super) fn memory(route: &Route, client: heap::Usage, lab: Spent) -> Metrics {
    let own = (route.settings.tls()).and_then(|tls| library::of(tls, Side::Client).ok());
    let figures = [
        (metric::HEAP_PEAK, Some(client.peak)),
        (metric::HEAP_SETTLED, Some(client.current)),
        (metric::HEAP_LARGEST, Some(client.largest)),
        (metric::STACK_PEAK, client.stack),
        (metric::CODE, own.and_then(|it| it.code_bytes(Side::Client))),
        (metric::SERVER_HEAP_PEAK, lab.heap_peak_bytes),
        (metric::SERVER_STACK_PEAK, lab.stack_peak_bytes),
        (metric::SERVER_CODE, route.server_code_bytes),
    ];
    let known = figures.into_iter();
    Metrics::from_iter(known.filter_map(|(name, bytes)| Some((name, bytes? as f64))))
}
