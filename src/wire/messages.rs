//! Record types and handshake messages (RFC 5246 section 7.4, RFC 8446 section 4).

pub const CHANGE_CIPHER_SPEC: u8 = 20;
pub const HANDSHAKE: u8 = 22;
pub const RECORD_HEADER_BYTES: usize = 5;
/// The most plaintext that one record holds.
pub const MAX_RECORD_BYTES: usize = 16_384;

/// A ServerHello with this random is a HelloRetryRequest (RFC 8446 section 4.1.3).
const RETRY_RANDOM: [u8; 32] = [
    0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c, 0x02, 0x1e, 0x65, 0xb8, 0x91,
    0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb, 0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c,
];

/// Names a handshake message from its first bytes, header included.
pub fn name(message: &[u8]) -> &'static str {
    match message.first() {
        Some(0) => "HelloRequest",
        Some(1) => "ClientHello",
        Some(2) if message.get(6..38) == Some(&RETRY_RANDOM) => "HelloRetryRequest",
        Some(2) => "ServerHello",
        Some(4) => "NewSessionTicket",
        Some(5) => "EndOfEarlyData",
        // The drafts of TLS 1.3 gave it a type of its own.
        Some(6) => "HelloRetryRequest",
        Some(8) => "EncryptedExtensions",
        Some(11) => "Certificate",
        Some(12) => "ServerKeyExchange",
        Some(13) => "CertificateRequest",
        Some(14) => "ServerHelloDone",
        Some(15) => "CertificateVerify",
        Some(16) => "ClientKeyExchange",
        Some(20) => "Finished",
        Some(22) => "CertificateStatus",
        Some(24) => "KeyUpdate",
        Some(25) => "CompressedCertificate",
        _ => "Unknown",
    }
}
