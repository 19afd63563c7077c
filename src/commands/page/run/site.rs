//! The lab standing in for a page's servers. Every origin is a name for one loopback port.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::select;
use tlscost_engine::lab::{self, ConnectionView, Keyring, Pages, Service};
use tlscost_engine::net::{self, EventLoop};
use tlscost_engine::payload;
use tlscost_model::settings::TlsSettings;
use tlscost_tls::{self as tls, ServerSetup};

use super::shape::{DOMAIN, Shape};

const IDLE_LIMIT: Duration = Duration::from_secs(600);
const SETTLE_LIMIT: Duration = Duration::from_secs(10);
const SETTLE_PAUSE: Duration = Duration::from_millis(5);

pub struct Site {
    pub address: SocketAddr,
    /// The hash by which a browser can be told to trust this site's key, and no other.
    pub key_pin: Option<String>,
    open: Arc<AtomicUsize>,
    views: mpsc::Receiver<ConnectionView>,
    /// The serving thread ends when this closes.
    _stop_signal: UnixStream,
}

impl Site {
    pub fn keyring() -> Result<Keyring> {
        Keyring::new(vec![format!("*.{DOMAIN}")], None)
    }

    pub fn start(shape: Shape, tls: Option<&TlsSettings>, keyring: &mut Keyring) -> Result<Self> {
        let (server, key_pin) = tls
            .map(|settings| tls_server(settings, keyring))
            .transpose()?
            .unzip();
        let (sender, views) = mpsc::channel();
        let service = Service {
            content: lab::Content {
                pages: Some(pages(shape)),
                ..Default::default()
            },
            observer: Some(Arc::new(move |view| drop(sender.send(view)))),
            ..Service::new(server, Duration::ZERO, IDLE_LIMIT)
        };
        payload::prepare_filler();
        let listener = net::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let (stop_signal, far_end) = UnixStream::pair()?;
        let site = Self {
            address: listener.local_addr()?,
            key_pin,
            open: service.open.clone(),
            views,
            _stop_signal: stop_signal,
        };
        std::thread::Builder::new().spawn(move || -> Result<()> {
            let mut event_loop = EventLoop::new()?;
            let io = event_loop.io();
            let (serving, stopped) = (
                pin!(lab::serve(&io, vec![(listener, service)])),
                pin!(io.closed(far_end)),
            );
            event_loop.block_on(select(serving, stopped)).map(drop)
        })?;
        Ok(site)
    }

    /// Waits for the browser's connections to end, and gives those since the last call.
    pub fn settle(&self) -> Vec<ConnectionView> {
        let start = Instant::now();
        while self.open.load(Ordering::Relaxed) > 0 && start.elapsed() < SETTLE_LIMIT {
            std::thread::sleep(SETTLE_PAUSE);
        }
        self.views.try_iter().collect()
    }
}

fn pages(shape: Shape) -> Pages {
    let document = shape.document();
    Arc::new(move |path| match path {
        "/" => Some(("text/html", document.clone())),
        _ => Some(("text/css", shape.object(path)?)),
    })
}

fn tls_server(settings: &TlsSettings, keyring: &mut Keyring) -> Result<(tls::Server, String)> {
    let identity = keyring.server_identity(settings)?;
    let server = tls::Server::new(ServerSetup {
        settings,
        identity: Some(&identity),
        client_trust: None,
        psk: None,
        options: &[],
        resumes: true,
        takes_early_data: false,
        alpn: &[],
    })?;
    Ok((
        server,
        tls::key_pin(&identity.certificates_pem()?.into_bytes())?,
    ))
}
