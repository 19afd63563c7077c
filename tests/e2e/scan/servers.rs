//! Servers that behave, and misbehave, as a test tells them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

use openssl::ssl::{Ssl, SslContext, SslContextBuilder, SslFiletype, SslMethod};

use crate::peers::site::{Claims, Key, Site};
use crate::support::Acceptor;

pub const REFUSAL: [u8; 7] = [21, 3, 1, 0, 2, 2, 40];
pub const SLOW: Duration = Duration::from_millis(600);

/// Answers `/slow` late, `/404` and the like with that status, and the rest with 200.
pub struct Https {
    pub port: u16,
    pub site: Site,
    /// Gives each connection's request line, which is empty where there was none.
    pub acceptor: Acceptor<String>,
}

impl Https {
    pub fn claiming(claims: Claims) -> Self {
        Self::start(claims, |_, _| {})
    }

    pub fn with(configure: impl FnOnce(&mut SslContextBuilder, &Site)) -> Self {
        Self::start(Claims::default(), configure)
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}{path}", self.port)
    }

    /// The flag that makes its certificate trusted.
    pub fn trust(&self) -> String {
        format!("--cacert {}", self.site.path("ca.pem"))
    }

    fn start(claims: Claims, configure: impl FnOnce(&mut SslContextBuilder, &Site)) -> Self {
        let site = Site::claiming(Key::EcdsaP256, claims);
        let mut context = SslContext::builder(SslMethod::tls_server()).unwrap();
        let (certificate, key) = (site.path("server.pem"), site.path("server.key"));
        context.set_certificate_chain_file(certificate).unwrap();
        context.set_private_key_file(key, SslFiletype::PEM).unwrap();
        context.set_session_id_context(b"test").unwrap();
        configure(&mut context, &site);
        let context = context.build();
        let acceptor = Acceptor::start(move |socket| {
            let Ok(mut stream) = Ssl::new(&context).unwrap().accept(socket) else {
                return String::new();
            };
            let line = answer(&mut stream);
            let _ = stream.shutdown();
            line
        });
        let port = acceptor.port;
        Self {
            port,
            site,
            acceptor,
        }
    }
}

pub fn http() -> Acceptor<String> {
    Acceptor::start(|mut socket| answer(&mut socket))
}

fn answer(stream: &mut (impl Read + Write)) -> String {
    let lines = BufReader::new(&mut *stream).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
        return String::new();
    };
    if path == "/slow" {
        thread::sleep(SLOW);
    }
    let status = path[1..].parse().unwrap_or(200);
    let fields = "Server: mock/1\r\nContent-Length: 2\r\nConnection: close";
    let _ = stream.write_all(format!("HTTP/1.1 {status} So\r\n{fields}\r\n\r\nok").as_bytes());
    head[0].clone()
}

/// Sends what `reply` makes of each connection's first record, and hangs up.
pub fn scripted(reply: impl Fn(&[u8]) -> Vec<u8> + Send + Sync + 'static) -> Acceptor<()> {
    Acceptor::start(move |mut socket| {
        if let Some(hello) = first_record(&mut socket) {
            let _ = socket.write_all(&reply(&hello));
        }
    })
}

pub fn silent() -> Acceptor<()> {
    Acceptor::start(|mut socket| drop(io::copy(&mut socket, &mut io::sink())))
}

/// Passes on the connections whose first record `admits` likes, and hangs up on the others.
pub fn gate(port: u16, admits: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Acceptor<()> {
    Acceptor::start(move |mut client| {
        let Some(hello) = first_record(&mut client).filter(|hello| admits(hello)) else {
            return;
        };
        let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        server.set_nodelay(true).unwrap();
        server.write_all(&hello).unwrap();
        let pass = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ = io::copy(&mut from, &mut to);
            let _ = to.shutdown(Shutdown::Write);
        };
        thread::scope(|scope| {
            scope.spawn(|| pass(&client, &server));
            pass(&server, &client);
        });
    })
}

/// The version and the suites of a ClientHello's record.
pub fn offered(hello: &[u8]) -> (u16, Vec<u16>) {
    let number = |at: usize| u16::from_be_bytes([hello[at], hello[at + 1]]);
    let start = 44 + usize::from(hello[43]);
    let places = (start + 2..)
        .step_by(2)
        .take(usize::from(number(start)) / 2);
    (number(9), places.map(number).collect())
}

/// A ServerHello, then ServerHelloDone.
pub fn server_hello(version: u16, suite: u16) -> Vec<u8> {
    let (version, suite) = (version.to_be_bytes(), suite.to_be_bytes());
    let header = [22, version[0], version[1], 0, 46, 2, 0, 0, 38];
    [
        &header[..],
        &version,
        &[7; 32],
        &[0],
        &suite,
        &[0, 14, 0, 0, 0],
    ]
    .concat()
}

fn first_record(socket: &mut TcpStream) -> Option<Vec<u8>> {
    let mut record = vec![0; 5];
    socket.read_exact(&mut record).ok()?;
    record.resize(
        5 + usize::from(u16::from_be_bytes([record[3], record[4]])),
        0,
    );
    socket.read_exact(&mut record[5..]).ok()?;
    Some(record)
}
