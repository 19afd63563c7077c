//! The schedule's counts against a job-by-job replay, and the figures that follow from them.

use serde_json::Value;

use super::{
    ONE, advise_under, answer, assert_about, assert_says, bytes, choice, lines, pick, row_for,
    rows, strings,
};

const BOTH_VERSIONS: &str = "versions = '1.2 1.3'\ngroups = 'X25519'\nkey_types = 'ed25519'\n\
    ciphers = 'TLS_AES_128_GCM_SHA256:ECDHE-ECDSA-AES128-GCM-SHA256'\n";
const DAY_MS: u64 = 86_400_000;
const SCHEDULES: usize = 60;

#[derive(Clone, Copy, Debug)]
struct Schedule {
    every_ms: u64,
    ticket_ms: u64,
    connection_ms: u64,
    keepalive_ms: u64,
}

impl Schedule {
    /// From a tenth of a second to weeks. Lifetimes often end just before, at or just after a job.
    fn generate(rng: &mut fastrand::Rng) -> Self {
        let every_ms = rng.u64(1..10) * pick(rng, &[100, 1000, 60_000, 3_600_000, DAY_MS]);
        let mut about = |most: u64| match rng.u8(..4) {
            0 => every_ms * rng.u64(1..most),
            1 => every_ms * rng.u64(1..most) + rng.u64(..3) - 1,
            2 => every_ms / *pick(rng, &[1, 2, 4, 5, 10]),
            _ => rng.u64(every_ms / 10..every_ms * most),
        };
        Self {
            every_ms,
            ticket_ms: about(30),
            connection_ms: about(30),
            keepalive_ms: about(2),
        }
    }

    fn flags(self) -> String {
        format!(
            "--every {}ms --ticket-lifetime {}ms --connection-lifetime {}ms --keepalive {}ms",
            self.every_ms, self.ticket_ms, self.connection_ms, self.keepalive_ms
        )
    }

    /// Lives through the jobs one by one, until the fourth full handshake would begin. Gives the
    /// full handshakes, resumptions and probes of a day.
    fn replay(self, version: &str, connection: &str, batch: u64) -> [f64; 3] {
        let (mut full, mut resumed, mut probes) = (0, 0, 0);
        let (mut now, mut ticket_ends, mut connection_ends) = (0, 0, 0);
        loop {
            if now < connection_ends {
                // The job uses the open connection.
            } else if now < ticket_ends {
                resumed += 1;
            } else if full == 3 {
                let days = now as f64 / DAY_MS as f64;
                return [full, resumed, probes].map(|count| f64::from(count) / days);
            } else {
                full += 1;
                match (connection, version) {
                    ("full", _) => {}
                    ("kept-alive", _) => connection_ends = now + self.connection_ms,
                    (_, "1.3") => ticket_ends = now + self.ticket_ms.min(7 * DAY_MS),
                    _ => ticket_ends = now + self.ticket_ms,
                }
            }
            let next = now + batch * self.every_ms;
            let mut probe_at = now + self.keepalive_ms;
            while probe_at < next.min(connection_ends) {
                probes += 1;
                probe_at += self.keepalive_ms;
            }
            now = next;
        }
    }
}

fn counts(row: &Value) -> [f64; 3] {
    ["full_handshakes", "resumptions", "probes"]
        .map(|name| row["counts_per_day"][name].as_f64().unwrap())
}

/// The measured bytes of one transaction with the row's settings, over that kind of connection.
fn measured(summary: &Value, row: &Value, connection: &str) -> Option<f64> {
    let mut settings = row["settings"].clone();
    settings["connection"] = connection.into();
    let mut cases = summary["cases"].as_array().unwrap().iter();
    let case = cases.find(|case| case["settings"] == settings)?;
    let opening = if connection == "kept-alive" {
        0.0
    } else {
        364.0
    };
    Some(crate::support::mean(case, "total_bytes") + opening)
}

#[test]
fn counts_and_bytes_equal_those_of_a_replay() {
    let mut rng = fastrand::Rng::with_seed(15);
    let (mut counted, mut priced) = (0, 0);
    for _ in 0..SCHEDULES {
        let schedule = Schedule::generate(&mut rng);
        let objective = pick(&mut rng, &["bytes", "bytes", "bytes", "memory"]);
        let flags = format!(
            "--size 100 --minimise {objective} --replay-safe -n 1 --warmup 0 {}",
            schedule.flags()
        );
        let summary = advise_under(BOTH_VERSIONS, &flags);
        for row in rows(&summary).filter(|row| row["settings"]["tls"].is_string()) {
            let [version, connection] =
                ["tls", "connection"].map(|key| row["settings"][key].as_str().unwrap());
            let batch = row["settings"]["size"].as_u64().unwrap() / 100;
            let replayed = schedule.replay(version, connection, batch);
            let is_equal = |a: f64, b: f64| (a - b).abs() <= 1e-9 * b;
            let pairs = counts(row).into_iter().zip(replayed);
            assert!(
                pairs.clone().all(|(a, b)| is_equal(a, b)),
                "{flags}: {}: {:?}",
                row["name"],
                Vec::from_iter(pairs)
            );
            counted += 1;
            let both = measured(&summary, row, "full").zip(measured(&summary, row, connection));
            if let Some((full, reused)) = both {
                let [fulls, _, probes] = replayed;
                let jobs = DAY_MS as f64 / schedule.every_ms as f64;
                let a_day = fulls * full + (jobs - fulls) * reused + 104.0 * probes;
                assert!(is_equal(bytes(row) * jobs, a_day), "{flags}: {row}");
                priced += 1;
            }
        }
        // A kind of reuse is screened if, and only if, the replay ever gets to use it.
        let screened = summary["advice"]["screened"].as_array().unwrap();
        for (version, connection) in [
            ("1.2", "resumed"),
            ("1.3", "resumed"),
            ("1.3", "0rtt"),
            ("1.2", "kept-alive"),
            ("1.3", "kept-alive"),
        ] {
            let is_screened = screened.iter().any(|candidate| {
                let name = candidate["name"].as_str().unwrap();
                name.contains(version) && name.ends_with(connection)
            });
            let fulls = |connection| schedule.replay(version, connection, 1)[0];
            assert_eq!(is_screened, fulls(connection) < fulls("full"), "{flags}");
        }
    }
    println!("{SCHEDULES} schedules: {counted} rows counted, {priced} priced");
    assert!(counted > 5 * SCHEDULES && priced > 3 * SCHEDULES);
}

fn least_bytes(flags: &str) -> Value {
    advise_under(ONE, &format!("--size 100 --minimise bytes {flags}"))
}

#[test]
fn jobs_are_whole() {
    let summary = least_bytes("--every 55min --keepalive 1h");
    assert_eq!(choice(&summary)["connection"], "kept-alive");
    for (connection, expected) in [("kept-alive", 1350.0), ("resumed", 1973.0)] {
        let row = rows(&summary).find(|row| row["settings"]["connection"] == connection);
        assert_about(bytes(row.unwrap()), expected);
    }
}

#[test]
fn a_tls13_ticket_lasts_a_week_at_most() {
    let flags = "--chain-size 4KB --ticket-lifetime 30d";
    let summary = least_bytes(&format!("{flags} --every 10d"));
    assert_eq!(choice(&summary)["connection"], "full");
    assert_about(bytes(&summary["advice"]["ranking"][0]), 5921.0 - 476.0);

    let only_old = BOTH_VERSIONS.replace(" 1.3", "");
    for (policy, seconds) in [(ONE, "604800"), (&only_old, "2592000")] {
        let summary = advise_under(policy, &format!("{flags} --minimise bytes --every 1d"));
        let [nginx, apache] = ["nginx", "apache"].map(|server| lines(&summary, server));
        assert_says(&nginx, &format!("ssl_session_timeout {seconds}s;"));
        assert_says(&apache, &format!("SSLSessionCacheTimeout {seconds}\n"));
    }
}

#[test]
fn tickets_that_cannot_be_used_are_turned_off() {
    let summary = least_bytes("--every 1d");
    assert_about(bytes(&summary["advice"]["ranking"][0]), 1860.0);
    assert_says(&lines(&summary, "nginx"), "ssl_session_tickets off;");
    assert_says(&lines(&summary, "apache"), "SSLSessionTickets off");
    assert_says(&lines(&summary, "openssl"), "\nNumTickets = 0");

    let held = least_bytes("--every 3h --connection-lifetime 1d --keepalive 1d");
    assert_eq!(choice(&held)["connection"], "kept-alive");
    assert_eq!(choice(&held)["tickets"], 0);
}

#[test]
fn references_keep_the_clients_authentication_and_the_key() {
    let summary = least_bytes("--every 1d --auth mutual");
    assert_about(bytes(row_for(&summary, "common_default")), 5343.0 + 364.0);

    let rsa = ONE.replace("ecdsa-p256", "rsa-2048");
    let others = [(ONE, "psk"), (&rsa, "server")].map(|(policy, auth)| {
        advise_under(
            policy,
            &format!("--minimise bytes --every 1d --auth {auth}"),
        )
    });
    for summary in others.iter().chain([&summary]) {
        let (chosen, safe) = (
            &summary["advice"]["ranking"][0],
            row_for(summary, "post_quantum"),
        );
        assert_about(bytes(safe) - bytes(chosen), 2270.0);
        assert_says(&answer(summary), "would need 2,2");
        let default = row_for(summary, "common_default");
        assert_eq!(default["settings"]["auth"], chosen["settings"]["auth"]);
    }
}

#[test]
fn memory_and_cpu_are_named_as_openssls() {
    for (objective, words) in [("memory", "OpenSSL's heap"), ("client-cpu", "in OpenSSL")] {
        let summary = advise_under(ONE, &format!("--minimise {objective} --every 1d"));
        assert_says(strings(&summary["findings"])[0], words);
    }
}
