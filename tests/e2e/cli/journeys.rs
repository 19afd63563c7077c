//! Visits of several pages, by several users.

use super::peer::{self, HELLO, Peer, header};
use super::summary::{assert_mentions, assert_near, number, run};
use crate::support::list;

const PAGES: &str = "--path /login --path /display --path /dashboard";

#[test]
fn pages_add_up_to_the_visit_and_one_kept_connection_saves_round_trips() {
    let summary = run(format!(
        "{PAGES} --tls 1.3 --connection full,kept-alive --users 2"
    ))
    .succeeds();
    let round_trips: Vec<f64> = summary
        .cases
        .iter()
        .map(|case| case.mean("round_trips"))
        .collect();
    assert_eq!(round_trips, [6.0, 9.0, 4.0, 5.0]);
    for case in &summary.cases {
        let pages = list(&case["pages"]);
        let paths: Vec<_> = pages.iter().map(|page| &page["path"]).collect();
        assert_eq!(paths, ["/login", "/display", "/dashboard"]);
        let sum = pages
            .iter()
            .map(|page| number(&page["metrics"]["total_s"]["mean"]))
            .sum();
        assert_near(case.mean("total_s"), sum, 1e-9);
        assert_eq!(case.mean("response_body_bytes"), 3.0 * 10_240.0);
        case.assert_phases_add_up();
    }
}

#[test]
fn each_user_logs_in_afresh_and_carries_the_cookie() {
    let site =
        Peer::replying("HTTP/1.1 200 OK\r\nSet-Cookie: id=7; Path=/\r\nContent-Length: 0\r\n\r\n");
    run(format!(
        "{} --path /home --path /login --users 3 -n 2",
        site.url
    ))
    .succeeds();
    let requests = site.requests();
    assert_eq!(requests.len(), 2 * 3 * 2);
    for request in &requests {
        let expected = request.starts_with("GET /login").then_some("id=7");
        assert_eq!(header(request, "cookie"), expected, "{request}");
    }
}

#[test]
fn a_step_has_its_own_method_headers_and_body() {
    let site = Peer::replying(HELLO);
    let step = r#"{"path":"/login?code=hunter2","headers":["X-Step: one"],"body":"a=b"}"#;
    let summary = run(format!("{} -n 1", site.url))
        .with("--step", step)
        .succeeds();
    let request = &site.requests()[0];
    assert!(
        request.starts_with("POST /login?code=hunter2 "),
        "{request}"
    );
    assert_eq!(
        (header(request, "x-step"), header(request, "content-length")),
        (Some("one"), Some("3"))
    );
    assert!(!summary.json.to_string().contains("hunter2"));
}

#[test]
fn only_a_page_that_is_delayed_past_the_threshold_is_marked() {
    let quick = Peer::replying(HELLO);
    let slow = Peer::start("http", |mut stream| {
        let request = peer::read_request(&mut stream);
        if request.starts_with("GET /slow") {
            std::thread::sleep(std::time::Duration::from_millis(600));
        }
        std::io::Write::write_all(&mut stream, HELLO.as_bytes()).unwrap();
        request
    });
    let summary = run(format!(
        "{} {} --path /quick --path /slow -n 3",
        quick.url, slow.url
    ))
    .succeeds();
    let marks: Vec<_> = list(&summary.last()["pages"])
        .iter()
        .map(|page| &page["noticeable"])
        .collect();
    assert_eq!(marks, [false, true]);
}

#[test]
fn a_page_that_fails_is_named() {
    let message = run("--path /login --path /missing --tls 1.3").fails(&["receive"], "status");
    assert_mentions(&message, &["/missing", "404"]);
}

#[test]
fn a_path_cannot_lead_to_another_server() {
    assert_mentions(
        &run("--path http://elsewhere.invalid/").is_refused(),
        &["begins with /"],
    );
}
