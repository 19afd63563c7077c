//! Opens the ports, and serves any client or a run on another machine.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join;
use serde::Serialize;
use tlscost_engine::counters::Watcher;
use tlscost_engine::lab::{self, Host, Http3Port, Keyring, Observer, Service};
use tlscost_engine::net::{self, EventLoop};
use tlscost_engine::payload;
use tlscost_host::files::{self, Readers};
use tlscost_host::machine;
use tlscost_model::libraries::LibraryBuild;
use tlscost_model::settings::{Auth, Connection, Direction, Protocol, TlsSettings, Version};
use tlscost_model::trace::Side;
use tlscost_tls::{self as tls, ConfOption, Identity, Psk, ServerSetup, Trust};

const USUAL_PORTS: Ports<u16> = Ports {
    http: 8080,
    https: 8443,
    control: 8444,
};

pub struct Ports<T> {
    pub http: T,
    pub https: T,
    pub control: T,
}

/// What to serve, and where.
pub struct Request {
    pub address: IpAddr,
    /// A port that is not given is the usual one, or any free one if that is taken.
    pub ports: Ports<Option<u16>>,
    pub token: Option<String>,
    pub names: Vec<String>,
    pub state_dir: Option<PathBuf>,
    pub ca_out: Option<PathBuf>,
    pub client_cert_out: Option<PathBuf>,
    pub tls: TlsSettings,
    /// The UDP port if one was given, and its own settings. None for no HTTP/3.
    pub http3: Option<(Option<u16>, TlsSettings)>,
    /// `Full` refuses resumption; `EarlyData` allows 0-RTT.
    pub connection: Option<Connection>,
    pub identity: Option<Identity>,
    pub client_trust: Option<Trust>,
    pub psk: Option<Psk>,
    pub openssl_options: Vec<ConfOption>,
    pub protocol: Option<Protocol>,
    pub direction: Option<Direction>,
    pub size: Option<u64>,
    pub delay: Duration,
    pub idle_limit: Duration,
    /// The process whose counters the control port serves.
    pub watched: Option<u32>,
}

/// Where clients find the server.
#[derive(Serialize)]
pub struct Listening {
    pub address: IpAddr,
    pub http_port: u16,
    pub https_port: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http3_port: Option<u16>,
    pub control_port: u16,
    pub token: String,
    /// That of the TLS port.
    pub server_library: LibraryBuild,
}

/// Serves until interrupted. `announce` is called once everything is ready.
pub fn serve(
    request: Request,
    observer: Option<Observer>,
    announce: impl FnOnce(&Listening) -> Result<()>,
) -> Result<()> {
    let watcher = request.watched.map(Watcher::new).transpose()?;
    let names = certificate_names(&request);
    let mut keyring = Keyring::new(names.clone(), request.state_dir.clone())?;
    let (secure, secure_over_quic) = tls_servers(&request, &mut keyring)?;
    let http = open(
        request.address,
        request.ports.http,
        USUAL_PORTS.http,
        net::bind,
    )?;
    let https = open(
        request.address,
        request.ports.https,
        USUAL_PORTS.https,
        net::bind,
    )?;
    let control = open(
        request.address,
        request.ports.control,
        USUAL_PORTS.control,
        net::bind,
    )?;
    let https_port = https.local_addr()?.port();
    let http3 = (request.http3.as_ref())
        .map(|(port, _)| open(request.address, *port, https_port, net::bind_udp))
        .transpose()?;
    let listening = Listening {
        address: request.address,
        http_port: http.local_addr()?.port(),
        https_port,
        http3_port: (http3.as_ref().map(UdpSocket::local_addr).transpose()?).map(|it| it.port()),
        control_port: control.local_addr()?.port(),
        token: request.token.clone().map_or_else(lab::new_token, Ok)?,
        server_library: tls::library::build(&request.tls, Side::Server)?,
    };
    payload::prepare_filler();
    // A run's certificates are its own: the same wherever the lab runs, and never written to disk.
    let mut host = Host::new(
        Keyring::new(Vec::new(), None)?,
        request.openssl_options.clone(),
        observer.clone(),
    );
    if let Some(watcher) = watcher {
        host.watch(watcher);
    }
    lab::open_control_port(control, listening.token.clone(), host)?;
    let http3 = (http3.zip(request.http3.as_ref())).map(|(socket, (_, tls))| {
        let service = service(&request, secure_over_quic, observer.clone());
        Http3Port::new(socket, service, tls, u32::MAX)
    });
    let ports = vec![
        (http, service(&request, None, observer.clone())),
        (https, service(&request, Some(secure), observer)),
    ];
    let mut event_loop = EventLoop::new()?;
    let io = event_loop.io();
    announce(&listening)?;
    let serving = try_join(
        lab::serve(&io, ports),
        lab::serve_http3(&io, Vec::from_iter(http3)),
    );
    Ok(event_loop.block_on(serving)?.map(drop)?)
}

fn certificate_names(request: &Request) -> Vec<String> {
    let addresses = if request.address.is_unspecified() {
        machine::addresses()
    } else {
        vec![request.address]
    };
    let reachable = addresses
        .iter()
        .filter(|address| request.address.is_ipv6() || address.is_ipv4());
    reachable
        .map(IpAddr::to_string)
        .chain(request.names.iter().cloned())
        .collect()
}

/// That of the TLS port, and that of HTTP/3. They have the same certificate.
fn tls_servers(
    request: &Request,
    keyring: &mut Keyring,
) -> Result<(tls::Server, Option<tls::Server>)> {
    let identity = match &request.identity {
        None if request.tls.key_type.is_some() => Some(keyring.server_identity(&request.tls)?),
        given => given.clone(),
    };
    if let Some(path) = &request.ca_out {
        let mut pem = request.identity.as_ref().map_or_else(
            || keyring.root_pem(&request.tls),
            Identity::certificates_pem,
        )?;
        if let Some(identity) = identity
            .as_ref()
            .filter(|_| request.tls.auth == Some(Auth::RawKey))
        {
            pem += &tls::public_key_pem(&identity.public_key()?)?;
        }
        files::replace(path, pem.as_bytes(), Readers::Everyone)?;
    }
    if let Some(path) = &request.client_cert_out {
        files::replace(
            path,
            keyring.client_identity(&request.tls)?.to_pem()?.as_bytes(),
            Readers::Owner,
        )?;
    }
    let needs_own_trust = request.tls.auth == Some(Auth::Mutual) && request.client_trust.is_none();
    let own_trust = needs_own_trust
        .then(|| Trust::parse(keyring.root_pem(&request.tls)?.as_bytes()))
        .transpose()?;
    let setup = ServerSetup {
        settings: &request.tls,
        identity: identity.as_ref(),
        client_trust: request.client_trust.as_ref().or(own_trust.as_ref()),
        psk: request.psk.as_ref(),
        options: &request.openssl_options,
        resumes: request.connection != Some(Connection::Full),
        takes_early_data: request.connection == Some(Connection::EarlyData),
        alpn: match request.protocol {
            None if allows_http2(&request.tls) => &["h2", "http/1.1"],
            None => &[],
            Some(protocol) => protocol.alpn(),
        },
    };
    let over_quic = request.http3.as_ref().map(|(_, settings)| {
        tls::Server::new(ServerSetup {
            settings,
            alpn: Protocol::Http3.alpn(),
            ..setup
        })
    });
    Ok((tls::Server::new(setup)?, over_quic.transpose()?))
}

/// A browser gives up on HTTP/2 over an old version or suite (RFC 9113 section 9.2).
fn allows_http2(tls: &TlsSettings) -> bool {
    let mut suites = tls.ciphers().filter_map(tls::suites::by_name);
    tls.version.is_none_or(|version| version >= Version::Tls12)
        && suites.all(|suite| suite.has_forward_secrecy() && suite.tag_bytes().is_some())
}

fn service(request: &Request, tls: Option<tls::Server>, observer: Option<Observer>) -> Service {
    Service {
        protocol: request.protocol,
        content: lab::Content {
            size: request.size,
            direction: request.direction,
            pages: None,
        },
        observer,
        ..Service::new(tls, request.delay, request.idle_limit)
    }
}

fn open<T>(
    address: IpAddr,
    given: Option<u16>,
    usual: u16,
    bind: fn(SocketAddr) -> io::Result<T>,
) -> Result<T> {
    let place = SocketAddr::new(address, given.unwrap_or(usual));
    match bind(place) {
        Err(error) if given.is_none() && error.kind() == ErrorKind::AddrInUse => {
            bind((address, 0).into())
        }
        bound => bound,
    }
    .with_context(|| format!("cannot listen on {place}"))
}
