//! Targets for services that are not HTTP, for a proxy, and for curl's file of cookies.

use std::time::Instant;

use clap::ValueEnum;
use url::Url;

use crate::flags::cookies::CookieFile;
use tlscost_engine::client::Options;
use tlscost_engine::protocols::dialogue::Listener;
use tlscost_engine::protocols::raw::{Script, Text};
use tlscost_engine::protocols::tunnel::Proxy;
use tlscost_engine::protocols::{self, Reply, starttls};
use tlscost_model::settings::{Protocol, Settings, Starttls};

const SECRET: &str = "S3CRET";

/// A reply before STARTTLS, or from a proxy, is good or not however it is split.
pub fn dialogue(input: &[u8]) {
    let services = Starttls::value_variants().iter();
    let turns =
        services.flat_map(|it| [starttls::upgrade, starttls::without_tls].map(|f| f(*it, "a")));
    let proxy: Proxy = "a.test".parse().unwrap();
    let tunnel = proxy.tunnel_to(&Url::parse("https://b.test/").unwrap());
    for read in turns
        .flatten()
        .chain([tunnel])
        .filter_map(|turn| turn.reply)
    {
        let hear = |part: usize| {
            let mut listener = Listener::new(read);
            let outcome = (input.chunks(part)).find_map(|bytes| listener.feed(bytes).transpose());
            // White space after an XMPP stanza belongs to it only if it comes with it.
            Some(input[..outcome?.ok()?.length].trim_ascii_end())
        };
        assert_eq!(hear(usize::MAX), hear(1 + input.len() / 13));
    }
    std::hint::black_box(crate::quic_versions::read_answer(input, &[0, 0]));
}

/// A reply ends where a plain search says, and no message repeats the request's password.
pub fn script(input: &[u8]) {
    let typed = String::from_utf8_lossy(input);
    let _ = (typed.parse::<Text>(), typed.parse::<Proxy>());
    let Some((wanted, reply)) = input.split_at_checked(1 + input.len() % 5) else {
        return;
    };
    let escaped = String::from_iter(wanted.iter().map(|byte| format!("\\x{byte:02x}")));
    let request = format!("AUTH {SECRET}").parse().ok();
    let options = Options {
        script: Some(Script::new(request, escaped.parse().ok(), None)),
        ..Options::default()
    };
    let protocol = protocols::named(Protocol::Raw);
    let request = (protocol.requests(&Settings::default(), &options).unwrap()).remove(0);
    let (mut client, mut read, now) = (protocol.client(), Reply::awaited(), Instant::now());
    let client = client.serial();
    client.begin(&*request);
    let end = reply.iter().position(|byte| {
        client.feed(&[*byte], now, &mut read).unwrap();
        read.is_complete
    });
    let found = reply.windows(wanted.len()).position(|it| it == wanted);
    let from = found.map_or(reply.len(), |start| start + wanted.len() - 1);
    assert_eq!(end, (from..reply.len()).find(|at| reply[*at] == b'\n'));
    assert!(!client.shortfall().unwrap_or_default().contains(SECRET));
}

/// A file gives no more cookies than it has lines, and a plaintext URL none that its twin lacks.
pub fn cookies(input: &[u8]) {
    let text = tlscost_model::text::decode(input);
    if let Ok(file) = CookieFile::parse(&text) {
        let [secure, plain] = ["https://www.a.test/b/c", "http://www.a.test/b/c"]
            .map(|url| file.pairs_for(&Url::parse(url).unwrap(), 1e9));
        assert!(secure.len() <= text.lines().count());
        assert!(plain.iter().all(|pair| secure.contains(pair)));
    }
}
