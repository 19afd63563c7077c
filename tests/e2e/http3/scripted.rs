//! A QUIC end whose streams a test writes byte by byte, for what no real peer does.

use std::net::{Ipv4Addr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn_proto::{Connection, ConnectionHandle, DatagramEvent, Dir, Endpoint, StreamId};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::peers::site::Site;

/// Is called over and over once the handshake is done, with the latest request's stream and with
/// whether that is new.
pub trait Script: FnMut(&mut Connection, StreamId, bool) + Send + 'static {}
impl<T: FnMut(&mut Connection, StreamId, bool) + Send + 'static> Script for T {}

/// It falls silent when it is dropped.
pub struct Scripted {
    pub port: u16,
    has_ended: Arc<AtomicBool>,
}

type Peer = (ConnectionHandle, Connection, Option<StreamId>);

impl Scripted {
    pub fn server(site: &Site, protocol: &str, script: impl Script) -> Self {
        let chain = CertificateDer::from_pem_slice(site.read("server.pem").as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(site.read("server.key").as_bytes()).unwrap();
        let tls = rustls::ServerConfig::builder_with_provider(default_provider().into());
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let mut tls = tls.with_single_cert(vec![chain], key).unwrap();
        tls.alpn_protocols = vec![protocol.into()];
        let tls = Arc::new(QuicServerConfig::try_from(tls).unwrap());
        let config = Arc::new(quinn_proto::ServerConfig::with_crypto(tls));
        Self::start(
            Endpoint::new(Arc::default(), Some(config), false, None),
            Vec::new(),
            script,
        )
    }

    /// It opens one stream.
    pub fn client(ca_pem: &[u8], port: u16, script: impl Script) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(ca_pem).unwrap())
            .unwrap();
        let tls = rustls::ClientConfig::builder_with_provider(default_provider().into());
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let mut tls = tls.with_no_client_auth();
        tls.alpn_protocols = vec![b"h3".into()];
        let config =
            quinn_proto::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
        let mut endpoint = Endpoint::new(Arc::default(), None, false, None);
        let server = (Ipv4Addr::LOCALHOST, port).into();
        let (handle, quic) = endpoint
            .connect(Instant::now(), config, server, "localhost")
            .unwrap();
        Self::start(endpoint, vec![(handle, quic, None)], script)
    }

    fn start(mut endpoint: Endpoint, mut peers: Vec<Peer>, mut script: impl Script) -> Self {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_millis(5)))
            .unwrap();
        let (port, has_ended) = (
            socket.local_addr().unwrap().port(),
            Arc::<AtomicBool>::default(),
        );
        let signal = has_ended.clone();
        thread::spawn(move || {
            while !signal.load(Ordering::Relaxed) {
                receive(&socket, &mut endpoint, &mut peers);
                peers
                    .iter_mut()
                    .for_each(|peer| drive(&socket, peer, &mut script));
            }
        });
        Self { port, has_ended }
    }
}

fn receive(socket: &UdpSocket, endpoint: &mut Endpoint, peers: &mut Vec<Peer>) {
    let (mut buffer, mut answer) = ([0; 2048], Vec::new());
    let Ok((count, from)) = socket.recv_from(&mut buffer) else {
        return;
    };
    match endpoint.handle(
        Instant::now(),
        from,
        None,
        None,
        buffer[..count].into(),
        &mut answer,
    ) {
        Some(DatagramEvent::NewConnection(incoming)) => {
            let accepted = endpoint.accept(incoming, Instant::now(), &mut answer, None);
            peers.extend(accepted.ok().map(|(handle, quic)| (handle, quic, None)));
        }
        Some(DatagramEvent::ConnectionEvent(handle, event)) => {
            let peer = peers.iter_mut().find(|peer| peer.0 == handle);
            peer.unwrap().1.handle_event(event);
        }
        _ => {}
    }
    if !answer.is_empty() {
        socket.send_to(&answer, from).unwrap();
    }
}

fn drive(socket: &UdpSocket, (_, quic, stream): &mut Peer, script: &mut impl Script) {
    quic.handle_timeout(Instant::now());
    while quic.poll().is_some() {}
    if !quic.is_handshaking() && !quic.is_closed() {
        let new = match quic.side().is_client() && stream.is_none() {
            true => quic.streams().open(Dir::Bi),
            false => quic.streams().accept(Dir::Bi),
        };
        *stream = new.or(*stream);
        if let Some(id) = *stream {
            script(quic, id, new.is_some());
        }
    }
    let mut datagram = Vec::new();
    while let Some(sent) = quic.poll_transmit(Instant::now(), 1, &mut datagram) {
        socket.send_to(&datagram, sent.destination).unwrap();
        datagram.clear();
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.has_ended.store(true, Ordering::Relaxed);
    }
}
