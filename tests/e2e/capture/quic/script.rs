//! A QUIC connection written packet by packet, for what real peers do not do. The fuzzer uses it too.

use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use openssl::symm::{Cipher, encrypt, encrypt_aead};

pub const CLIENT: usize = 0;
pub const SERVER: usize = 1;
pub const INITIAL: usize = 0;
pub const ZERO_RTT: usize = 1;
pub const HANDSHAKE: usize = 2;
pub const ONE_RTT: usize = 3;
pub const IDLE_TIMEOUT_S: u64 = 10;
const SALT: &str = "38762cf7f55934b34d179ae6a4c80cadccbb7f0a";

/// Its sender, and its payload.
pub type Datagram = (usize, Vec<u8>);

#[derive(Clone)]
pub struct Script {
    /// It tells one connection's IDs and secrets from another's.
    name: u32,
    /// Those on which each side receives.
    pub ids: [Vec<u8>; 2],
    numbers: [u32; 2],
}

impl Script {
    pub fn new(name: u32) -> Self {
        let id = |side: u8| [name.to_be_bytes(), [side; 4]].concat();
        Self {
            name,
            ids: [id(0xc1), id(0x5e)],
            numbers: [0; 2],
        }
    }

    pub fn key_log(&self) -> String {
        let line = |(label, sender, kind)| {
            let [random, secret] = [self.random(), self.secret(sender, kind)].map(hex::encode);
            format!("{label} {random} {secret}\n")
        };
        [
            ("CLIENT_EARLY_TRAFFIC_SECRET", CLIENT, ZERO_RTT),
            ("CLIENT_HANDSHAKE_TRAFFIC_SECRET", CLIENT, HANDSHAKE),
            ("SERVER_HANDSHAKE_TRAFFIC_SECRET", SERVER, HANDSHAKE),
            ("CLIENT_TRAFFIC_SECRET_0", CLIENT, ONE_RTT),
            ("SERVER_TRAFFIC_SECRET_0", SERVER, ONE_RTT),
        ]
        .map(line)
        .concat()
    }

    /// It offers HTTP/3 to `watch.example`.
    pub fn client_hello(&self) -> Vec<u8> {
        let timeout = varint(IDLE_TIMEOUT_S * 1000);
        let extensions = [
            extension(0, b"\0\x10\0\0\x0dwatch.example"),
            extension(16, b"\0\x03\x02h3"),
            extension(0x39, &[&[1, 8][..], &timeout].concat()),
            extension(21, &[0; 1500]),
        ];
        let fixed = [&[3, 3][..], &self.random(), &[0, 0, 2, 0x13, 1, 1, 0]].concat();
        message(1, &[fixed, vector16(&extensions.concat())].concat())
    }

    /// Four datagrams: the hello in two, the server's flight, and the client's Finished.
    pub fn handshake(&mut self) -> Vec<Datagram> {
        let hello = self.client_hello();
        let choices = [extension(43, &[3, 4]), extension(51, &[0, 0x1d, 0, 0])].concat();
        let answer = [&[3, 3][..], &[7; 32], &[0, 0x13, 1, 0], &vector16(&choices)].concat();
        let finished = message(20, &[0; 32]);
        let extensions = message(8, &vector16(&extension(16, b"\0\x03\x02h3")));
        let flight = [extensions, message(11, &[0; 600]), finished.clone()].concat();
        let mut part = |offset, bytes| {
            let mut frames = crypto(offset, bytes);
            frames.resize(1150, 0);
            self.datagram(CLIENT, &[(INITIAL, frames)])
        };
        vec![
            part(0, &hello[..1000]),
            part(1000, &hello[1000..]),
            self.datagram(
                SERVER,
                &[
                    (INITIAL, crypto(0, &message(2, &answer))),
                    (HANDSHAKE, crypto(0, &flight)),
                ],
            ),
            self.datagram(
                CLIENT,
                &[(HANDSHAKE, crypto(0, &finished)), (ONE_RTT, vec![1])],
            ),
        ]
    }

    pub fn one_rtt(&mut self, sender: usize, frames: Vec<u8>) -> Datagram {
        self.datagram(sender, &[(ONE_RTT, frames)])
    }

    /// Each packet's type, and its frames.
    pub fn datagram(&mut self, sender: usize, packets: &[(usize, Vec<u8>)]) -> Datagram {
        let seal = |(kind, frames): &(usize, Vec<u8>)| self.seal(sender, *kind, frames);
        (sender, packets.iter().flat_map(seal).collect())
    }

    fn seal(&mut self, sender: usize, kind: usize, frames: &[u8]) -> Vec<u8> {
        let number = self.numbers[sender].to_be_bytes();
        self.numbers[sender] += 1;
        let (to, from) = (&self.ids[1 - sender], &self.ids[sender]);
        let mut header = match kind {
            ONE_RTT => [&[0x43], &to[..]].concat(),
            _ => [
                &[0xc3 | (kind as u8) << 4, 0, 0, 0, 1, to.len() as u8],
                &to[..],
                &[from.len() as u8],
                from,
                &[0][..usize::from(kind == INITIAL)],
                &varint(frames.len() as u64 + 20),
            ]
            .concat(),
        };
        header.extend(number);
        let secret = self.secret(sender, kind);
        let mut nonce = expand(&secret, "quic iv", 12);
        (nonce[8..].iter_mut().zip(number)).for_each(|(byte, number)| *byte ^= number);
        let (key, cipher, mut tag) = (
            expand(&secret, "quic key", 16),
            Cipher::aes_128_gcm(),
            [0; 16],
        );
        let mut body = encrypt_aead(cipher, &key, Some(&nonce), &header, frames, &mut tag).unwrap();
        body.extend(tag);
        let key = expand(&secret, "quic hp", 16);
        let mask = encrypt(Cipher::aes_128_ecb(), &key, None, &body[..16]).unwrap();
        header[0] ^= mask[0] & if kind == ONE_RTT { 0x1f } else { 0x0f };
        let number_at = header.len() - 4;
        (header[number_at..].iter_mut().zip(&mask[1..])).for_each(|(byte, mask)| *byte ^= mask);
        [header, body].concat()
    }

    fn random(&self) -> Vec<u8> {
        self.name.to_be_bytes().repeat(8)
    }

    fn secret(&self, sender: usize, kind: usize) -> Vec<u8> {
        if kind != INITIAL {
            return [&self.random()[2..], &[sender as u8, kind as u8]].concat();
        }
        let first = hmac(&hex::decode(SALT).unwrap(), &self.ids[SERVER]);
        expand(&first, ["client in", "server in"][sender], 32)
    }
}

/// Always of 8 bytes.
pub fn varint(number: u64) -> Vec<u8> {
    (number | 3 << 62).to_be_bytes().to_vec()
}

pub fn crypto(offset: u64, bytes: &[u8]) -> Vec<u8> {
    [
        &[6],
        &varint(offset)[..],
        &varint(bytes.len() as u64),
        bytes,
    ]
    .concat()
}

pub fn stream(id: u64, offset: u64, bytes: &[u8], is_last: bool) -> Vec<u8> {
    let numbers = [id, offset, bytes.len() as u64].map(varint).concat();
    [&[0x0e | u8::from(is_last)], &numbers[..], bytes].concat()
}

/// A request or a reply in HTTP/3, with 10 B of headers.
pub fn http3(body_bytes: usize) -> Vec<u8> {
    let data = [vec![0], varint(body_bytes as u64), vec![1; body_bytes]];
    [&[1, 10][..], &[0; 10], &data.concat()].concat()
}

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind, 0], &vector16(body)[..]].concat()
}

fn extension(kind: u16, data: &[u8]) -> Vec<u8> {
    [&kind.to_be_bytes()[..], &vector16(data)].concat()
}

fn vector16(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

fn expand(secret: &[u8], label: &str, length: u8) -> Vec<u8> {
    let label = format!("tls13 {label}");
    let info = [&[0, length, label.len() as u8], label.as_bytes(), &[0, 1]].concat();
    hmac(secret, &info)[..length.into()].to_vec()
}

fn hmac(key: &[u8], message: &[u8]) -> Vec<u8> {
    let key = PKey::hmac(key).unwrap();
    let mut signer = Signer::new(MessageDigest::sha256(), &key).unwrap();
    signer.sign_oneshot_to_vec(message).unwrap()
}
