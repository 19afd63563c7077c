//! What a service's cores and its 99th percentile take for granted.

use tlscost_model::units::format_number;

use super::words::percent;
use crate::commands::advise::scenario::Scenario;
use crate::commands::advise::scenario::latency::USUAL_UTILISATION;
use crate::commands::advise::scenario::ledger::{Ledger, SLOW_SHARE};
use crate::commands::advise::scenario::limits::Limit;

/// For the verdict, where the load is more than the cores can do.
pub fn overload(scenario: &Scenario, ledger: &Ledger) -> Option<String> {
    let (limit, cores) = (scenario.limits.get(&Limit::Cores)?, ledger.queue_cores?);
    ledger.is_overloaded.then(|| {
        format!(
            "Within the limit of {limit} the queue would grow without end, so the response times are those on {} cores.",
            format_number(cores)
        )
    })
}

pub fn assumptions(scenario: &Scenario, ledger: &Ledger) -> Vec<String> {
    let Some((cores, busy)) = ledger.queue_cores.zip(ledger.cores) else {
        return Vec::new();
    };
    let of_cores = match ledger.watched_share {
        Some(_) => {
            "The cores are those of your server, kept as busy as when it was measured. Any reserve comes on top."
        }
        None => {
            "The cores are those of the machine that ran tlscost, kept fully busy. The work of your own application comes on top, and so does any reserve."
        }
    };
    let given = match scenario.limits.get(&Limit::Cores) == Some(&cores) {
        true => format!(
            "the {cores} cores of the limit, which are {} busy",
            percent(busy / cores)
        ),
        false => format!(
            "enough cores to be at most {} busy",
            percent(USUAL_UTILISATION)
        ),
    };
    let mut all = vec![
        of_cores.to_owned(),
        format!(
            "The response time is modelled, with the wait in the queue on {given}. Requests come at random and in no bursts, each connection stays with one core, and the application waits for nothing else."
        ),
    ];
    let most = (scenario.traffic.requests_per_connection).map_or(1.0, |[_, most]| most);
    all.extend((most * SLOW_SHARE >= 1.0).then(|| {
        "From 100 requests on a connection, those that open one are all among the slowest 1 in 100, so their time no longer shows in that figure.".to_owned()
    }));
    let mut links = scenario.paths.iter().filter_map(|path| path.link.as_ref());
    all.extend(links.any(|link| link.delivery() < 1.0).then(|| {
        "The response time leaves out the long waits for lost packets, so it is too low where more than 1 request in 100 loses one. `tlscost load` measures it over such a link.".to_owned()
    }));
    all
}
