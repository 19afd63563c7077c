//! `-L`, and where credentials may go.

use super::peer::{self, HELLO, Peer, header, redirect_to};
use super::summary::{assert_mentions, assert_near, number, run};
use crate::support::list;

#[test]
fn a_redirect_is_not_followed_unless_asked() {
    let end = Peer::replying(HELLO);
    let start = Peer::replying(redirect_to(&end.url));
    let summary = run(&start.url).succeeds();
    assert_eq!(summary.last()["status"], 302);
    assert!(end.requests().is_empty());
}

#[test]
fn each_hop_has_its_own_phases() {
    let end = Peer::https(HELLO);
    let middle = Peer::replying(redirect_to(&end.url));
    let start = Peer::replying(redirect_to(&middle.url));
    let summary = run(format!("{} -L -k -n 1", start.url)).succeeds();
    let case = summary.last();
    let hops = list(&case["hops"]);
    assert_eq!(
        hops.iter()
            .map(|hop| number(&hop["status"]))
            .collect::<Vec<_>>(),
        [302.0, 302.0, 200.0]
    );
    let shook_hands: Vec<_> = hops
        .iter()
        .map(|hop| hop["metrics"]["handshake_s"].is_number())
        .collect();
    assert_eq!(shook_hands, [false, false, true]);
    assert_near(
        case.mean("handshake_s"),
        number(&hops[2]["metrics"]["handshake_s"]),
        1e-9,
    );
    for metric in ["total_s", "sent_bytes", "received_bytes"] {
        assert_near(
            hops.iter().map(|hop| number(&hop["metrics"][metric])).sum(),
            case.mean(metric),
            1e-8,
        );
    }
    case.assert_phases_add_up();
}

#[test]
fn credentials_stay_within_their_origin() {
    let other = Peer::replying(HELLO);
    let elsewhere = redirect_to(&other.url);
    let start = Peer::start("http", move |mut stream| {
        let request = peer::read_request(&mut stream);
        let reply = if request.starts_with("GET /next ") {
            elsewhere.clone()
        } else {
            redirect_to("next")
        };
        let _ = std::io::Write::write_all(&mut stream, reply.as_bytes());
        request
    });
    let flags = "-L -n 1 -H Authorization:secret -H cookie:secret -H X-Other:kept";
    run(format!("{} {flags}", start.url)).succeeds();
    assert_eq!(start.requests()[1].matches("secret").count(), 2);
    run(format!(
        "http://user:secret@127.0.0.1:{} -L -n 1",
        start.port
    ))
    .succeeds();
    assert_eq!(
        header(&start.requests()[2], "authorization"),
        Some("Basic dXNlcjpzZWNyZXQ=")
    );
    let crossed = other.requests();
    assert_eq!(header(&crossed[0], "x-other"), Some("kept"));
    for request in crossed {
        assert_eq!(
            (
                header(&request, "authorization"),
                header(&request, "cookie")
            ),
            (None, None)
        );
    }
}

#[test]
fn the_status_decides_whether_a_post_is_repeated() {
    for (status, method, has_body) in [("303", "GET ", false), ("307", "POST ", true)] {
        let end = Peer::replying(HELLO);
        let start = Peer::replying(redirect_to(&end.url).replacen("302", status, 1));
        run(format!("{} -L --data-binary payload", start.url)).succeeds();
        let request = &end.requests()[0];
        assert!(request.starts_with(method), "{status}: {request}");
        assert_eq!(request.ends_with("payload"), has_body, "{status}");
    }
}

#[test]
fn a_redirect_loop_stops_at_the_limit() {
    let peer = Peer::replying(redirect_to("/again"));
    let message = run(format!("{} -L -n 1", peer.url)).fails(&["wait", "receive"], "redirect");
    assert_mentions(&message, &["10"]);
    assert_eq!(peer.requests().len(), 11);
}

#[test]
fn a_redirect_to_another_protocol_is_a_failed_sample() {
    let other = Peer::replying(HELLO);
    for scheme in ["ftp", "tcp"] {
        let peer = Peer::replying(redirect_to(&format!(
            "{scheme}://127.0.0.1:{}/",
            other.port
        )));
        run(format!("{} -L", peer.url)).fails(&["wait", "receive"], "redirect");
    }
}

#[test]
fn credentials_in_plaintext_to_another_machine_are_refused() {
    // A label over 63 bytes fits in no DNS query, so nothing leaves this machine even if the guard fails.
    let host = format!("{}.invalid", "a".repeat(64));
    for target in [
        format!("http://{host}/ -H Authorization:secret"),
        format!("http://{host}/ -H cookie:secret"),
        format!("http://user:secret@{host}/"),
    ] {
        let message = run(target).is_refused();
        assert_mentions(&message, &["--allow-plaintext-credentials"]);
        assert!(!message.contains("secret"), "{message}");
    }
}

#[test]
fn secrets_are_kept_out_of_the_output() {
    let peer = Peer::replying(HELLO);
    let target = format!(
        "http://user:hunter2@127.0.0.1:{}/?key=hunter2 -H Cookie:hunter2",
        peer.port
    );
    for format in ["-v", "--json"] {
        let outcome = run(format!("{target} {format}")).outcome();
        assert_eq!(outcome.status, 0);
        assert!(!format!("{outcome:?}").contains("hunter2"), "{outcome:?}");
    }
}
