//! Gets a user the ticket or the open connection that a case needs, with an untimed request.

use std::time::Duration;

use cookie_store::CookieStore;
use tlscost_model::metric;
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::settings::Connection;

use super::requests::Requests;
use super::route::Route;
use super::validity;
use super::visit::{FetchOptions, Fetcher, User};

const TICKET_WAIT: Duration = Duration::from_secs(1);
/// After this many primings in a row without a ticket, the next ones do not wait for one.
const MAX_TICKET_MISSES: u32 = 2;

pub fn is_ready(requests: &Requests, route: &Route, user: &mut User) -> bool {
    user.ticket.take_if(|ticket| !ticket.is_usable());
    user.held
        .take_if(|connection| !connection.is_idle_and_open());
    // A journey opens the connection that it keeps alive.
    let is_held = user.held.is_some() || !requests.journey.is_empty();
    validity::unreadiness(&route.settings, user.ticket.as_ref(), is_held).is_none()
}

pub async fn prime_user(
    fetcher: &Fetcher,
    requests: &Requests,
    route: &Route,
    user: &mut User,
) -> Result<(), Fault> {
    let waits =
        route.settings.workload.connection.resumes() && user.ticket_misses < MAX_TICKET_MISSES;
    let how = FetchOptions {
        holds: route.settings.workload.connection == Connection::KeptAlive,
        ticket_wait: waits.then_some(TICKET_WAIT.min(fetcher.timeout)),
        decodes_chain: false,
    };
    user.ticket = None;
    user.cookies = requests.journey.first().map(|_| CookieStore::default());
    let first = requests.journey.first().or(requests.single.as_ref());
    let fetched = fetcher.fetch(first, route, user, how).await;
    if let Some(held) = &mut user.held
        && held.await_silence().await.is_err()
    {
        user.held = None;
    }
    user.ticket.take_if(|ticket| !ticket.is_usable());
    user.ticket_misses = if user.ticket.is_some() {
        0
    } else {
        user.ticket_misses + 1
    };
    match (
        fetched,
        validity::unreadiness(&route.settings, user.ticket.as_ref(), user.held.is_some()),
    ) {
        // This was no timed sample, so it must not enter the tail as one.
        (Err(fault), _) if fault.cause == Cause::Timeout => Err(Fault {
            cause: Cause::Other,
            ..fault
        }),
        (Err(fault), _) => Err(fault),
        (Ok(_), Some(reason)) => Err(Fault::new(metric::HANDSHAKE, Cause::Mismatch, reason)),
        // The samples on a held connection have no handshake, so this is the one to judge.
        (Ok(mut transfers), None) if user.held.is_some() => {
            transfers[0].open_recording();
            let first = &transfers[0].trace;
            validity::check_handshake(&route.settings, first.negotiated.as_ref(), first)
                .inspect_err(|_| user.held = None)
        }
        (Ok(_), None) => Ok(()),
    }
}
