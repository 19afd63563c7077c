//! The bytes of a schedule against living through it: Python's `ssl` is the client, nginx decides
//! when tickets expire, the kernel sends the probes, and a relay counts the bytes.

use std::thread;

use serde_json::Value;

use super::deployed::openssl_cnf;
use super::{advise_under, bytes, pick};
use crate::peers::Config;
use crate::peers::nginx::Nginx;
use crate::peers::process::{finish, program};
use crate::peers::site::Key;
use crate::support::CountingRelay;

/// OpenSSL counts a ticket's age in whole seconds, and the kernel a probe's. With this period and
/// the lifetimes below, no job comes near the moment when either changes its mind.
const EVERY_S: f64 = 2.4;
const SERVERS: usize = 8;

#[derive(Debug)]
struct Setup {
    version: &'static str,
    key: (Key, &'static str),
    group: &'static str,
    size: usize,
    ticket_s: u32,
    connection_s: f64,
}

impl Setup {
    fn generate(rng: &mut fastrand::Rng, index: usize) -> Self {
        let keys = [(Key::EcdsaP256, "ecdsa-p256"), (Key::Rsa(2048), "rsa-2048")];
        Self {
            version: ["1.3", "1.2"][index % 2],
            key: *pick(rng, &keys),
            group: ["X25519", "X25519", "P-256"][index % 3],
            size: [100, 100, 1000, 1000, 5000, 20_000][index % 6],
            ticket_s: *pick(rng, &[1, 3, 3, 6, 6]),
            connection_s: *pick(rng, &[2.9, 3.9, 5.3, 6.3]),
        }
    }

    fn suite(&self) -> &'static str {
        match (self.version, self.key.0) {
            ("1.3", _) => "TLS_AES_128_GCM_SHA256",
            (_, Key::Rsa(_)) => "ECDHE-RSA-AES128-GCM-SHA256",
            _ => "ECDHE-ECDSA-AES128-GCM-SHA256",
        }
    }

    fn start(&self, has_tickets: bool) -> Nginx {
        let tickets = match has_tickets {
            true => format!("ssl_session_timeout {}s;", self.ticket_s),
            false => {
                "ssl_session_tickets off; ssl_session_cache off; ssl_conf_command NumTickets 0;"
                    .to_owned()
            }
        };
        let nginx = Nginx::start(&Config {
            key: self.key.0,
            advised: Some(format!(
                "ssl_protocols TLSv{}; ssl_ecdh_curve {}; {tickets}",
                self.version, self.group
            )),
            ..Config::default()
        });
        nginx.site.write("www/file", "x".repeat(self.size));
        nginx
    }

    /// The bytes of one transaction, over a whole cycle from one full handshake to the next.
    fn live(&self, row: &Value) -> f64 {
        let nginx = self.start(row["settings"]["tickets"] != 0);
        let relay = CountingRelay::start(nginx.https_port);
        let curve = match (self.version, self.group, self.key.0) {
            ("1.2", "X25519", Key::EcdsaP256) => ":P-256",
            _ => "",
        };
        let offer = format!(
            "Groups = {}{curve}\nCiphersuites = TLS_AES_128_GCM_SHA256\n",
            self.group
        );
        let mut client = program("python3");
        client
            .env(
                "OPENSSL_CONF",
                nginx.site.write("client.cnf", openssl_cnf(&offer)),
            )
            .args(["-c", include_str!("lived.py"), &relay.port.to_string()])
            .args([self.version, self.suite()])
            .arg(row["settings"]["connection"].as_str().unwrap())
            .args([EVERY_S, self.connection_s].map(|seconds| seconds.to_string()));
        let printed = finish(&mut client, "").expect_success();
        let counts = Vec::from_iter(
            printed
                .split_whitespace()
                .map(|count| count.parse::<usize>().unwrap()),
        );
        let [jobs, connections, probes] = counts[..] else {
            panic!("{printed}");
        };
        let carried = relay.connections().into_iter().take(connections);
        let payload: u64 = carried.map(|(sent, received)| sent + received).sum();
        // The packets without payload, as the docs count them.
        (payload as f64 + 52.0 * (7 * connections + 2 * probes) as f64) / jobs as f64
    }

    fn advise(&self) -> Value {
        let nginx = self.start(true);
        let policy = format!(
            "versions = '{}'\nciphers = '{}'\ngroups = '{}'\nkey_types = '{}'",
            self.version,
            self.suite(),
            self.group,
            self.key.1
        );
        let flags = format!(
            "-k {} --minimise bytes --every {EVERY_S}s --connection-lifetime {}s --keepalive 1s",
            nginx.https("/file"),
            self.connection_s
        );
        advise_under(&policy, &flags)
    }
}

#[test]
#[ignore = "needs nginx and python3"]
fn bytes_come_within_two_percent_of_living_through_the_schedule() {
    let mut rng = fastrand::Rng::with_seed(15);
    let setups = Vec::from_iter((0..SERVERS).map(|index| Setup::generate(&mut rng, index)));
    let summaries = Vec::from_iter(setups.iter().map(Setup::advise));
    let rows = setups.iter().zip(&summaries).flat_map(|(setup, summary)| {
        let ranking = summary["advice"]["ranking"].as_array().unwrap();
        ranking.iter().map(move |row| (setup, row))
    });
    let errors = thread::scope(|scope| {
        let lives = Vec::from_iter(rows.map(|(setup, row)| {
            // So that one client's start does not make another late.
            thread::sleep(std::time::Duration::from_millis(300));
            (setup, row, scope.spawn(move || setup.live(row)))
        }));
        Vec::from_iter(lives.into_iter().map(|(setup, row, life)| {
            let (advised, lived) = (bytes(row), life.join().unwrap());
            println!(
                "{advised:.0} B advised, {lived:.0} B lived: {} {setup:?}",
                row["name"]
            );
            (advised / lived - 1.0).abs()
        }))
    });
    let worst = errors.iter().copied().fold(0.0, f64::max);
    println!(
        "{} schedules, at worst {:.2}% off",
        errors.len(),
        100.0 * worst
    );
    assert!(errors.len() >= 3 * SERVERS && worst < 0.02);
}
