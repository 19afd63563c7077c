//! The lab's control channel: TLS 1.3 with a key derived from the token, and no certificates.
//! Each end thereby proves that it knows the token, which itself is never sent.

use std::io::{Read, Write};

use anyhow::{Result, anyhow};
use openssl::ssl::{Ssl, SslContext, SslContextBuilder, SslMethod, SslVerifyMode, SslVersion};

use super::credentials::{fill, offer_psk};
use crate::Psk;

/// The end that gives the orders.
pub fn connect<T: Read + Write>(transport: T, token: &str) -> Result<impl Read + Write + use<T>> {
    let psk = derive(token);
    let mut context = begin(SslMethod::tls_client())?;
    // With nothing trusted, a server that answers with a certificate instead is refused.
    context.set_verify(SslVerifyMode::PEER);
    context.set_psk_client_callback(move |_, _, identity, key| Ok(offer_psk(&psk, identity, key)));
    Ssl::new(&context.build())?
        .connect(transport)
        .map_err(|_| anyhow!("the token is wrong, or this is not a lab's control port"))
}

/// The lab's end.
pub fn accept<T: Read + Write>(transport: T, token: &str) -> Result<impl Read + Write + use<T>> {
    let psk = derive(token);
    let mut context = begin(SslMethod::tls_server())?;
    context.set_num_tickets(0)?;
    context.set_psk_server_callback(move |_, _, key| Ok(fill(key, &psk.key)));
    Ssl::new(&context.build())?
        .accept(transport)
        .map_err(|_| anyhow!("the peer does not know the token"))
}

fn begin(method: SslMethod) -> Result<SslContextBuilder> {
    let mut context = SslContext::builder(method)?;
    context.set_min_proto_version(Some(SslVersion::TLS1_3))?;
    context.set_ciphersuites("TLS_AES_128_GCM_SHA256")?;
    Ok(context)
}

fn derive(token: &str) -> Psk {
    Psk {
        identity: "tlscost-control".to_owned(),
        key: openssl::sha::sha256(token.trim().as_bytes()).to_vec(),
    }
}
