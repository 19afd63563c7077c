//! The services that talk in packets: LDAP, PostgreSQL and MySQL.

use crate::protocols::dialogue::{Error, Turn, quote};

const BER_SEQUENCE: u8 = 0x30;
const LDAP_EXTENDED_RESPONSE: u8 = 0x78;
const MYSQL_HANDSHAKE_V10: u8 = 10;
const MYSQL_ERROR: u8 = 0xff;
const MYSQL_SSL: u32 = 0x800;
/// Long passwords, protocol 4.1, its authentication and authentication plugins.
const MYSQL_USUAL: u32 = 0x1 | 0x200 | 0x8000 | 0x8_0000;
const MYSQL_MAX_PACKET_BYTES: u32 = 1 << 24;
const MYSQL_UTF8: u8 = 33;

/// The extended operation StartTLS, as message 1 (RFC 4511 section 4.14).
pub fn ldap() -> Vec<Turn> {
    let request = b"\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037";
    vec![Turn::asking(&request[..], |bytes| {
        let is_other = bytes.first().is_some_and(|tag| *tag != BER_SEQUENCE);
        let mut rest = bytes;
        let Some((_, message)) = element(&mut rest).filter(|_| !is_other) else {
            return if is_other {
                Err(Error::not("LDAP", bytes))
            } else {
                Ok(None)
            };
        };
        match ldap_result(message).ok_or_else(|| Error::not("LDAP", bytes))? {
            (0, _) => Ok(Some(bytes.len() - rest.len())),
            (code, text) => Err(Error::Refused(format!("result {code}, {}", quote(text)))),
        }
    })]
}

/// The result code and the diagnostic message of an extended response.
fn ldap_result(mut message: &[u8]) -> Option<(u8, &[u8])> {
    let _id = element(&mut message)?;
    let (LDAP_EXTENDED_RESPONSE, mut response) = element(&mut message)? else {
        return None;
    };
    let (_, &[code]) = element(&mut response)? else {
        return None;
    };
    let _matched_name = element(&mut response)?;
    Some((code, element(&mut response)?.1))
}

/// Takes one whole BER element off `bytes`, and gives its tag and its content.
fn element<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&[tag, first], mut rest) = bytes.split_first_chunk()?;
    let length = match first {
        ..0x80 => usize::from(first),
        _ => (rest.split_off(..usize::from(first & 0x7f))?.iter()).fold(0, |sum: usize, byte| {
            sum.saturating_mul(256).saturating_add(usize::from(*byte))
        }),
    };
    let content = rest.split_off(..length)?;
    *bytes = rest;
    Some((tag, content))
}

/// SSLRequest, whose whole answer is one byte.
pub fn postgres() -> Vec<Turn> {
    let request = [8, 80_877_103].map(u32::to_be_bytes).concat();
    vec![Turn::asking(request, |bytes| match bytes {
        [] => Ok(None),
        [b'S', ..] => Ok(Some(1)),
        [b'N', ..] => Err(Error::Refused(
            "it answered N, as PostgreSQL does with ssl = off".to_owned(),
        )),
        [b'E', ..] => Err(Error::Unwelcome(quote(bytes))),
        _ => Err(Error::not("PostgreSQL", bytes)),
    })]
}

/// The server's greeting lists what it can do. SSLRequest gets no answer, so it leaves with the hello.
pub fn mysql(upgrades: bool) -> Vec<Turn> {
    if !upgrades {
        return vec![Turn::greeting(|bytes| mysql_greeting(bytes, 0))];
    }
    // The header: 32 bytes follow, and it is packet 1.
    let mut says = vec![32, 0, 0, 1];
    says.extend((MYSQL_USUAL | MYSQL_SSL).to_le_bytes());
    says.extend(MYSQL_MAX_PACKET_BYTES.to_le_bytes());
    says.push(MYSQL_UTF8);
    says.resize(4 + 32, 0);
    let greeting = Turn::greeting(|bytes| mysql_greeting(bytes, MYSQL_SSL));
    vec![greeting, Turn { says, reply: None }]
}

/// `needed` are the capabilities without which there is no going on.
fn mysql_greeting(bytes: &[u8], needed: u32) -> Result<Option<usize>, Error> {
    let Some((&[low, middle, high, number], rest)) = bytes.split_first_chunk() else {
        return Ok(None);
    };
    let length = usize::from(u16::from_le_bytes([low, middle]));
    let capabilities = match rest.get(..length) {
        _ if high != 0 || number != 0 => None,
        None => return Ok(None),
        Some([MYSQL_ERROR, _, _, text @ ..]) => return Err(Error::Unwelcome(quote(text))),
        Some([MYSQL_HANDSHAKE_V10, fields @ ..]) => mysql_capabilities(fields),
        Some(_) => None,
    };
    match capabilities.ok_or_else(|| Error::not("MySQL", bytes))? & needed == needed {
        true => Ok(Some(4 + length)),
        false => Err(Error::NotOffered),
    }
}

/// Their lower half follows the version's text, a connection's number, a challenge and a filler.
fn mysql_capabilities(fields: &[u8]) -> Option<u32> {
    let start = fields.iter().position(|byte| *byte == 0)? + 1 + 4 + 8 + 1;
    Some(u16::from_le_bytes(*fields.get(start..)?.first_chunk()?).into())
}
