//! When the server's certificates stop being valid.

use tlscost_host::clock;
use tlscost_model::trace::Certificate;
use tlscost_tls::inspect;

use crate::commands::check::summary::{Checked, DAY_S, DAYS_LEFT, Expiry};

/// A chain that is made in one go expires in one go, but for the seconds that the making took.
const SAME_MOMENT_S: f64 = 60.0;

/// Every certificate of a path must be in date (RFC 5280 section 6.1.3), so the first to expire counts.
pub fn note(path: Vec<Certificate>, checked: &mut Checked) {
    if checked.certificates.is_empty() {
        checked.certificates.clone_from(&path);
    }
    let mut expiries = path.into_iter().map(|certificate| {
        let unix_s = inspect::expires_unix_s(&certificate)?;
        Some(Expiry {
            certificate,
            unix_s,
        })
    });
    let Some(leaf) = expiries.next().flatten() else {
        return;
    };
    let issuer = (expiries.flatten())
        .filter(|issuer| issuer.unix_s < leaf.unix_s - SAME_MOMENT_S)
        .min_by(|a, b| a.unix_s.total_cmp(&b.unix_s));
    let days = (issuer.as_ref().unwrap_or(&leaf).unix_s - clock::unix_s()) / DAY_S;
    checked.values.insert(DAYS_LEFT.to_owned(), days);
    checked.expiries = [leaf].into_iter().chain(issuer).collect();
}
