//! Serves a connection that has turned out to be HTTP/2.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::net::{self, Broken, Stream};
use crate::protocols::http2::Http2Server;

/// Ends when the client does, or once no stream has moved for `idle_limit`.
pub async fn serve(
    stream: &mut Stream,
    server: &mut Http2Server,
    idle_limit: Duration,
) -> Result<()> {
    let mut idle_end = Instant::now() + idle_limit;
    while !server.has_hung_up && !server.has_ended() {
        let until = server.next_due().unwrap_or(idle_end);
        match stream.turn(server, until, true).await {
            Ok(()) => {}
            // Many clients end with a reset once they have their replies.
            Err(Broken::Stream(net::Error::Io(_)))
                if server.requests > 0 && !server.is_mid_request() =>
            {
                return Ok(());
            }
            Err(Broken::Stream(error)) => bail!(error),
            Err(Broken::Protocol(error)) => bail!(error),
        }
        let now = Instant::now();
        if server.has_moved() || server.next_due().is_some() {
            idle_end = now + idle_limit;
        } else if now >= idle_end {
            server.end();
            // The client may be gone, or may not be reading.
            let _ = stream.speak(server);
            if server.is_mid_request() || server.requests == 0 {
                bail!("timed out");
            }
            return Ok(());
        }
    }
    if let Some(error) = server.take_failure() {
        bail!(error);
    }
    if server.is_mid_request() {
        bail!("the client closed in the middle of a request");
    }
    Ok(())
}
