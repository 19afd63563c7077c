//! Each protocol's two sides as a pair, in memory.

use tlscost_model::settings::Protocol::{Http1, Raw};
use tlscost_model::settings::Workload;

use super::*;

fn wire(message: &Message) -> Vec<u8> {
    let (mut outgoing, mut all, mut scratch) = (message.outgoing(), Vec::new(), [0; 4096]);
    while !outgoing.is_done() {
        let part = outgoing.peek(&mut scratch).unwrap();
        all.extend_from_slice(part);
        outgoing.advance(part.len());
    }
    all
}

fn request(protocol: settings::Protocol, direction: Direction, size: u64) -> Arc<dyn Request> {
    let workload = Workload {
        size: Some(size),
        direction,
        ..Workload::default()
    };
    let settings = Settings {
        workload,
        protocol,
        ..Settings::default()
    };
    let requests = named(protocol).requests(&settings, &Options::default());
    requests.unwrap().remove(0)
}

/// Both ways, the bytes arrive `part` at a time. Also gives the lab's payload.
fn exchange(
    client: &mut dyn Client,
    server: &mut dyn Server,
    request: &dyn Request,
    part: usize,
) -> (Reply, Vec<u8>) {
    let sent = wire(&client.begin(request));
    let responses = sent
        .chunks(part)
        .filter_map(|mut bytes| server.feed(&mut bytes));
    let [response] = <[_; 1]>::try_from(Vec::from_iter(responses)).unwrap();
    assert_eq!(response.kind, Kind::Reply { keeps_alive: true });
    assert!(!server.is_mid_request());
    let (mut answer, mut reply) = (wire(&response.message), Reply::awaited());
    for bytes in answer.chunks(part) {
        assert!(!reply.is_complete);
        client.feed(bytes, Instant::now(), &mut reply).unwrap();
    }
    assert!(reply.is_complete && reply.keeps_alive, "{reply:?}");
    assert_eq!(request.refusal(&reply), None);
    (reply, answer.split_off(response.message.head.len()))
}

#[test]
fn a_connection_carries_downloads_and_uploads_however_its_bytes_are_split() {
    let ports = [
        (Http1, Some(Http1)),
        (Raw, Some(Raw)),
        (Http1, None),
        (Raw, None),
    ];
    for (protocol, port) in ports {
        let (mut client, mut server) =
            (named(protocol).client(), server(port, &Content::default()));
        for (size, part) in [(1, 1), (300, 1), (300, 7), (300, 7), (70_000, 16_384)] {
            let download = request(protocol, Direction::Down, size);
            let (reply, _) = exchange(client.serial(), &mut *server, &*download, part);
            assert_eq!(
                (reply.body_bytes, download.reply_bytes()),
                (size, Some(size))
            );
            let upload = request(protocol, Direction::Up, size);
            let (_, receipt) = exchange(client.serial(), &mut *server, &*upload, part);
            assert_eq!(receipt, format!("{size}\n").as_bytes());
        }
    }
}

#[test]
fn a_download_that_is_cut_short_or_runs_over_is_noticed() {
    for protocol in [Http1, Raw] {
        let download = request(protocol, Direction::Down, 10);
        let response = server(None, &Content::default()).feed(&mut &wire(download.message())[..]);
        let answer = wire(&response.unwrap().message);
        let read = |parts: [&[u8]; 2]| {
            let (mut client, mut reply) = (named(protocol).client(), Reply::awaited());
            let client = client.serial();
            client.begin(&*download);
            let feed = |bytes| client.feed(bytes, Instant::now(), &mut reply);
            parts.into_iter().try_for_each(feed).map(|()| reply)
        };
        let cut = read([&answer[..answer.len() - 1], b""]);
        assert_eq!(cut, Err(Error::Truncated("after 9 of 10 bytes".to_owned())));
        let over = read([&answer, b"abc"]).unwrap();
        assert_eq!(
            (over.body_bytes, over.excess_bytes, over.keeps_alive),
            (10, 3, false)
        );
    }
}

#[test]
fn a_pipelined_request_is_left_for_the_next_call() {
    let mut rest = &b"POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\nabcGET"[..];
    let response = server(None, &Content::default()).feed(&mut rest).unwrap();
    assert!(wire(&response.message).ends_with(b"\r\n\r\n3\n"));
    assert_eq!(rest, b"GET");
}

#[test]
fn raw_transfers_are_told_from_http_on_one_connection() {
    let mut server = server(None, &Content::default());
    let mut answer = |mut bytes: &[u8]| wire(&server.feed(&mut bytes).unwrap().message);
    assert_eq!(answer(b"?1024\n").len(), 1024);
    assert!(answer(b"GET / HTTP/1.1\r\n\r\n").starts_with(b"HTTP/1.1 200 OK\r\n"));
    assert_eq!(answer(b"0f\n"), b"3\n");
}
