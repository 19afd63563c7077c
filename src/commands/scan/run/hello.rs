//! ClientHellos built byte by byte, so that they can offer what the TLS library lacks.

use tlscost_tls::wire::hello::{
    KEY_SHARE, PSK_KEY_EXCHANGE_MODES, SERVER_NAME, SUPPORTED_VERSIONS,
};
use tlscost_tls::wire::messages::{CLIENT_HELLO, HANDSHAKE};
use tlscost_tls::wire::versions::{SSL3, TLS10, TLS13};

pub const TLS12: u16 = 0x0303;
pub const X25519: u16 = 29;

const STATUS_REQUEST: u16 = 5;
const SUPPORTED_GROUPS: u16 = 10;
const POINT_FORMATS: u16 = 11;
const SIGNATURE_ALGORITHMS: u16 = 13;
const PADDING: u16 = 21;
const EXTENDED_MASTER_SECRET: u16 = 23;
/// Says, in the list of suites, that the client knows secure renegotiation (RFC 5746).
const RENEGOTIATION_SIGNAL: u16 = 0x00ff;
/// Some load balancers hang on a hello from 256 to 511 bytes long (RFC 7685).
const AWKWARD_SIZES: std::ops::Range<usize> = 256..520;

/// ECDSA, EdDSA, RSA-PSS, RSA, ML-DSA, brainpool, SM2, GOST, DSA, then those with old hashes.
const SIGNATURE_SCHEMES: [u16; 34] = [
    0x0403, 0x0503, 0x0603, 0x0807, 0x0808, 0x0804, 0x0805, 0x0806, 0x0809, 0x080a, 0x080b, 0x0401,
    0x0501, 0x0601, 0x0904, 0x0905, 0x0906, 0x081a, 0x081b, 0x081c, 0x0708, 0x0840, 0x0841, 0x0402,
    0x0502, 0x0602, 0x0303, 0x0301, 0x0302, 0x0203, 0x0201, 0x0202, 0x0101, 0x0103,
];

#[derive(Clone, Debug, Default)]
pub struct Hello {
    /// The only version that the answer may have.
    pub version: u16,
    pub suites: Vec<u16>,
    pub groups: Vec<u16>,
    /// The record is padded up to this.
    pub least_bytes: usize,
}

impl Hello {
    /// One record.
    pub fn encode(&self, sni: Option<&str>) -> Vec<u8> {
        let plain = self.record(sni, None);
        let awkward = AWKWARD_SIZES.contains(&plain.len());
        let wanted = (self.least_bytes).max(if awkward { AWKWARD_SIZES.end } else { 0 });
        match wanted.checked_sub(plain.len()) {
            // The extension's own header counts, and some servers fail on an empty last one.
            Some(lacking @ 1..) => self.record(sni, Some(lacking.saturating_sub(4).max(1))),
            _ => plain,
        }
    }

    fn record(&self, sni: Option<&str>, padding: Option<usize>) -> Vec<u8> {
        let is_tls13 = self.version == TLS13;
        let signal = (!is_tls13).then_some(RENEGOTIATION_SIGNAL);
        let suites: Vec<u16> = self.suites.iter().copied().chain(signal).collect();
        let mut body = self.version.min(TLS12).to_be_bytes().to_vec();
        body.extend(random());
        body.extend(vector(1, &random()[..if is_tls13 { 32 } else { 0 }]));
        body.extend(list(&suites));
        body.extend(vector(1, &[0]));
        // SSL 3.0 knows no extensions, and some of its servers refuse them.
        if self.version > SSL3 {
            body.extend(vector(2, &self.extensions(sni, padding)));
        }
        let message = [&[CLIENT_HELLO][..], &vector(3, &body)].concat();
        let version = self.version.min(TLS10).to_be_bytes();
        [&[HANDSHAKE][..], &version, &vector(2, &message)].concat()
    }

    fn extensions(&self, sni: Option<&str>, padding: Option<usize>) -> Vec<u8> {
        let mut all = Vec::new();
        let mut add = |kind: u16, data: &[u8]| {
            all.extend(kind.to_be_bytes());
            all.extend(vector(2, data));
        };
        if let Some(name) = sni {
            let entry = [&[0][..], &vector(2, name.as_bytes())].concat();
            add(SERVER_NAME, &vector(2, &entry));
        }
        add(EXTENDED_MASTER_SECRET, &[]);
        add(STATUS_REQUEST, &[1, 0, 0, 0, 0]);
        if !self.groups.is_empty() {
            add(SUPPORTED_GROUPS, &list(&self.groups));
        }
        add(POINT_FORMATS, &[1, 0]);
        if self.version >= TLS12 {
            add(SIGNATURE_ALGORITHMS, &list(&SIGNATURE_SCHEMES));
        }
        if self.version == TLS13 {
            add(SUPPORTED_VERSIONS, &vector(1, &TLS13.to_be_bytes()));
            add(PSK_KEY_EXCHANGE_MODES, &[1, 1]);
            add(KEY_SHARE, &vector(2, &self.key_share()));
        }
        if let Some(length) = padding {
            add(PADDING, &vec![0; length]);
        }
        all
    }

    /// Any 255 bits are an X25519 key. For another group the server asks again, and so names it
    /// (RFC 8446 section 4.2.8), which keeps the hello small even for post-quantum groups.
    fn key_share(&self) -> Vec<u8> {
        if !self.groups.contains(&X25519) {
            return Vec::new();
        }
        let mut key = random();
        key[31] &= 0x7f;
        [&X25519.to_be_bytes()[..], &vector(2, &key)].concat()
    }
}

/// No key is ever derived from these bytes.
fn random() -> [u8; 32] {
    std::array::from_fn(|_| fastrand::u8(..))
}

fn list(numbers: &[u16]) -> Vec<u8> {
    let bytes = numbers.iter().flat_map(|number| number.to_be_bytes());
    vector(2, &Vec::from_iter(bytes))
}

/// The bytes, after their length in `width` bytes.
fn vector(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes()[4 - width..], bytes].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_tls::wire::hello::ClientHello;
    use tlscost_tls::wire::records;

    #[test]
    fn a_padded_hello_has_the_size_asked_for_and_still_parses() {
        let hello = Hello {
            version: TLS13,
            suites: vec![0x1301],
            groups: vec![X25519],
            least_bytes: 1800,
        };
        let bytes = hello.encode(Some("example.com"));
        assert_eq!(bytes.len(), 1800);
        let record = records::split(&mut &bytes[..]).unwrap().unwrap();
        let parsed = ClientHello::parse(record.body).unwrap();
        assert_eq!(parsed.sni.as_deref(), Some("example.com"));
    }
}
