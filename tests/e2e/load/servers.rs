//! Against real servers, whose logs are the oracle.

use super::{load, number};
use crate::peers::{Config, apache::Apache, nginx::Nginx, site::Key};
use crate::support::{cases, warning};

#[test]
#[ignore = "needs nginx"]
fn requests_and_handshakes_equal_the_log_of_nginx() {
    for version in ["1.2", "1.3"] {
        let nginx = Nginx::start(&Config {
            extra: "keepalive_requests 20;".to_owned(),
            ..Config::default()
        });
        let flags = "-k --connection full,resumed,kept-alive -c 4 --threads 2 -n 1 --window 200ms";
        let summary = load(&format!("{} --tls {version} {flags}", nginx.https("/page")));
        let sum = |path| {
            cases(&summary)
                .iter()
                .map(|case| number(case, path))
                .sum::<f64>() as usize
        };
        let log = nginx.requests(sum("samples/ok"));
        let resumed = log.iter().filter(|request| request.resumed()).count();
        assert_eq!(resumed, sum("counted/resumed_handshakes"));
        let mut connections: Vec<u64> = log.iter().map(|request| request.connection).collect();
        connections.sort_unstable();
        connections.dedup();
        let primed = number(&summary, "cases/2/uncounted/full_handshakes") as usize;
        assert_eq!(
            connections.len() - resumed,
            sum("counted/full_handshakes") + primed
        );
    }
}

#[test]
#[ignore = "needs nginx"]
fn only_a_server_that_refuses_the_usual_offer_gets_spare_connections() {
    for (key, refused) in [(Key::Rsa(2048), 0.0..=0.0), (Key::Ed25519, 1.0..=4.0)] {
        let nginx = Nginx::start(&Config {
            key,
            ..Config::default()
        });
        let flags = "-k --connection full,resumed,kept-alive -c 4 --threads 2 -n 2 --window 100ms";
        let summary = load(&format!(
            "https://127.0.0.1:{}/page {flags}",
            nginx.https_port
        ));
        for case in cases(&summary) {
            let both = |name| {
                number(case, &format!("counted/{name}"))
                    + number(case, &format!("uncounted/{name}"))
            };
            let spare = both("connections") - both("full_handshakes") - both("resumed_handshakes");
            assert!(refused.contains(&spare), "{case}");
            assert!(number(case, "samples/ok") > 0.0 && number(case, "samples/failed") == 0.0);
        }
        assert_eq!(number(&summary, "cases/0/uncounted/connections"), 0.0);
    }
}

#[test]
#[ignore = "needs apache2"]
fn five_clients_go_up_and_down_through_a_watched_apache() {
    let apache = Apache::start(&Config::default());
    for size in [200_000, 1_000_000] {
        apache.site.write(&format!("www/{size}"), vec![b'x'; size]);
    }
    let urls = format!("{} {} -k", apache.http("/{size}"), apache.https("/{size}"));
    let flags = "-c 5 --size 200KB,1MB --direction down,up -n 1 --window 50ms";
    let summary = load(&format!("{urls} {flags} --watch {}", apache.daemon.id()));
    assert_eq!(cases(&summary).len(), 8);
    for case in cases(&summary) {
        assert_eq!(number(case, "samples/failed"), 0.0);
        // The parent serves nothing itself, so this is its children's.
        assert!(number(case, "metrics/server_cpu_s/mean") > 5e-5);
    }
    // Apache answers a POST to a file with the file.
    warning(&summary, "large_reply");
    apache.requests(
        cases(&summary)
            .iter()
            .map(|case| number(case, "samples/ok") as usize)
            .sum(),
    );
}
