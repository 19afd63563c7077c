//! Gets a user the ticket or the open connection that a case needs, with an untimed request.

use std::time::Duration;

use cookie_store::CookieStore;
use tlscost_model::metric;
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::settings::Connection;

use super::job::Job;
use super::mismatch;
use super::route::Route;
use super::visit::{Manner, Seat, Visitor};

const TICKET_WAIT: Duration = Duration::from_secs(1);
/// After this many primings in a row without a ticket, the next ones do not wait for one.
const PATIENT_PRIMINGS: u32 = 2;

pub fn is_ready(job: &Job, route: &Route, seat: &mut Seat) -> bool {
    seat.ticket.take_if(|ticket| !ticket.is_usable());
    seat.held
        .take_if(|connection| !connection.is_idle_and_open());
    // A journey opens the connection that it keeps alive.
    let is_held = seat.held.is_some() || !job.journey.is_empty();
    mismatch::unreadiness(&route.settings, seat.ticket.as_ref(), is_held).is_none()
}

pub async fn prime_seat(
    visitor: &Visitor,
    job: &Job,
    route: &Route,
    seat: &mut Seat,
) -> Result<(), Fault> {
    let waits =
        route.settings.workload.connection.resumes() && seat.ticket_misses < PATIENT_PRIMINGS;
    let manner = Manner {
        holds: route.settings.workload.connection == Connection::KeptAlive,
        ticket_wait: waits.then_some(TICKET_WAIT.min(visitor.timeout)),
        decodes_chain: false,
    };
    seat.ticket = None;
    seat.cookies = job.journey.first().map(|_| CookieStore::default());
    let fetched = visitor
        .fetch(
            job.journey.first().or(job.ask.as_ref()),
            job.request.as_ref(),
            route,
            seat,
            manner,
        )
        .await;
    seat.ticket.take_if(|ticket| !ticket.is_usable());
    seat.ticket_misses = if seat.ticket.is_some() {
        0
    } else {
        seat.ticket_misses + 1
    };
    match (
        fetched,
        mismatch::unreadiness(&route.settings, seat.ticket.as_ref(), seat.held.is_some()),
    ) {
        // This was no timed sample, so it must not enter the tail as one.
        (Err(fault), _) if fault.cause == Cause::Timeout => Err(Fault {
            cause: Cause::Other,
            ..fault
        }),
        (Err(fault), _) => Err(fault),
        (Ok(_), Some(reason)) => Err(Fault::new(metric::HANDSHAKE, Cause::Mismatch, reason)),
        (Ok(_), None) => Ok(()),
    }
}
