//! Protocol version numbers.

pub const SSL3: u16 = 0x0300;
pub const TLS10: u16 = 0x0301;
pub const TLS13: u16 = 0x0304;

/// Whether the handshake is that of TLS 1.3, in its final form or a draft.
pub fn is_tls13(version: u16) -> bool {
    version == TLS13 || draft(version).is_some()
}

/// The number of a draft of TLS 1.3. Facebook deployed its own under 0xfb.
pub fn draft(version: u16) -> Option<u8> {
    let [high, low] = version.to_be_bytes();
    matches!(high, 0x7f | 0xfb).then_some(low)
}

/// `ssl3`, `1.0` to `1.3` (its drafts too), or else the number.
pub fn name(version: u16) -> String {
    match (version, draft(version)) {
        (SSL3, _) => "ssl3".to_owned(),
        (TLS10..=TLS13, _) => format!("1.{}", version - TLS10),
        (_, Some(_)) => "1.3".to_owned(),
        _ => format!("0x{version:04x}"),
    }
}
