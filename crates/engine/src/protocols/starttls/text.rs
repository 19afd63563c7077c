//! The services that talk in lines: SMTP (RFC 3207), FTP (RFC 4217), IMAP and POP3 (RFC 2595).

use crate::protocols::dialogue::{Error, Turn, lines, may_begin, quote};

type Length = Result<Option<usize>, Error>;

/// The name is reserved (RFC 2606), so it tells nothing of this machine.
const EHLO: &str = "EHLO tlscost.invalid\r\n";

pub fn smtp(upgrades: bool) -> Vec<Turn> {
    let greeting = Turn::greeting(|bytes| coded("SMTP", bytes, 220, Error::Unwelcome));
    if !upgrades {
        let hello = Turn::asking(EHLO, |bytes| coded("SMTP", bytes, 250, Error::Unwelcome));
        return vec![greeting, hello];
    }
    let hello = Turn::asking(EHLO, |bytes| {
        // A server that does not know EHLO has no extension at all.
        let failure = |text: String| match text.starts_with("\"50") {
            true => Error::NotOffered,
            false => Error::Unwelcome(text),
        };
        let length = coded("SMTP", bytes, 250, failure)?;
        offering(bytes, length, |line| {
            line.get(4..)
                .is_some_and(|rest| begins_with_word(rest, "STARTTLS"))
        })
    });
    let start = Turn::asking("STARTTLS\r\n", |bytes| {
        coded("SMTP", bytes, 220, Error::Refused)
    });
    vec![greeting, hello, start]
}

/// A client asks without a list of features, as RFC 4217 section 6 allows.
pub fn ftp(upgrades: bool) -> Vec<Turn> {
    let greeting = Turn::greeting(|bytes| coded("FTP", bytes, 220, Error::Unwelcome));
    let start = Turn::asking("AUTH TLS\r\n", |bytes| {
        coded("FTP", bytes, 234, Error::Refused)
    });
    Vec::from_iter([greeting].into_iter().chain(upgrades.then_some(start)))
}

pub fn imap(upgrades: bool) -> Vec<Turn> {
    const CAPABILITY: &str = "a CAPABILITY\r\n";
    let greeting = Turn::greeting(|bytes| match lines(bytes).next() {
        _ if !may_begin(bytes, b"* ") => Err(Error::not("IMAP", bytes)),
        Some((line, _)) if begins_with_word(line, "* BYE") => Err(Error::Unwelcome(quote(line))),
        line => Ok(line.map(|(_, end)| end)),
    });
    if !upgrades {
        let list = Turn::asking(CAPABILITY, |bytes| tagged(bytes, "a", Error::Unwelcome));
        return vec![greeting, list];
    }
    let list = Turn::asking(CAPABILITY, |bytes| {
        offering(bytes, tagged(bytes, "a", Error::Unwelcome)?, |line| {
            let mut words = line.split(u8::is_ascii_whitespace);
            begins_with_word(line, "* CAPABILITY")
                && words.any(|word| word.eq_ignore_ascii_case(b"STARTTLS"))
        })
    });
    let start = Turn::asking("b STARTTLS\r\n", |bytes| tagged(bytes, "b", Error::Refused));
    vec![greeting, list, start]
}

pub fn pop3(upgrades: bool) -> Vec<Turn> {
    let greeting = Turn::greeting(|bytes| status(bytes, Error::Unwelcome));
    if !upgrades {
        return vec![greeting, Turn::asking("CAPA\r\n", capabilities)];
    }
    let list = Turn::asking("CAPA\r\n", |bytes| match capabilities(bytes)? {
        // A server without CAPA (RFC 2449) has no list, so only STLS itself can tell.
        length if bytes.starts_with(b"-") => Ok(length),
        length => offering(bytes, length, |line| begins_with_word(line, "STLS")),
    });
    let start = Turn::asking("STLS\r\n", |bytes| status(bytes, Error::Refused));
    vec![greeting, list, start]
}

/// A reply with a number, which ends at the line that has that number and no dash after it
/// (RFC 959 section 4.2, RFC 5321 section 4.2). One from 100 to 199 only says that another follows.
fn coded(
    protocol: &'static str,
    bytes: &[u8],
    wanted: u16,
    failure: fn(String) -> Error,
) -> Length {
    let mut start = 0;
    for (line, end) in lines(bytes) {
        let code = &bytes[start..end.min(start + 3)];
        if !code.iter().all(u8::is_ascii_digit) {
            break;
        }
        match line.strip_prefix(code) {
            Some([] | [b' ', ..]) if code[0] == b'1' => start = end,
            Some([] | [b' ', ..]) if code == wanted.to_string().as_bytes() => return Ok(Some(end)),
            Some([] | [b' ', ..]) => return Err(failure(quote(&bytes[start..end]))),
            _ => {}
        }
    }
    match bytes[start..].iter().take(3).all(u8::is_ascii_digit) {
        true => Ok(None),
        false => Err(Error::not(protocol, &bytes[start..])),
    }
}

/// An IMAP reply, which ends at the line that begins with the command's tag.
fn tagged(bytes: &[u8], tag: &str, failure: fn(String) -> Error) -> Length {
    let is_untagged = |line: &[u8]| line.starts_with(b"* ") && !begins_with_word(line, "* BYE");
    match lines(bytes).find(|(line, _)| !is_untagged(line)) {
        Some((line, end)) if begins_with_word(line, &format!("{tag} OK")) => Ok(Some(end)),
        Some((line, _)) => Err(failure(quote(line))),
        None => Ok(None),
    }
}

/// The line with which a POP3 reply begins.
fn status(bytes: &[u8], failure: fn(String) -> Error) -> Length {
    match lines(bytes).next() {
        _ if !may_begin(bytes, b"+OK") && !may_begin(bytes, b"-ERR") => {
            Err(Error::not("POP3", bytes))
        }
        Some((line, _)) if line.starts_with(b"-") => Err(failure(quote(line))),
        line => Ok(line.map(|(_, end)| end)),
    }
}

/// POP3's list, which ends with a dot, or the one line that says that there is none.
fn capabilities(bytes: &[u8]) -> Length {
    let last = match status(bytes, Error::Refused) {
        Err(Error::Refused(_)) => lines(bytes).next(),
        other => other?.and(lines(bytes).find(|(line, _)| *line == b".")),
    };
    Ok(last.map(|(_, end)| end))
}

/// Passes on the `length` of a list of features if, once it is whole, a line of it offers TLS.
fn offering(bytes: &[u8], length: Option<usize>, is_offer: fn(&[u8]) -> bool) -> Length {
    match length {
        Some(end) if !lines(&bytes[..end]).any(|(line, _)| is_offer(line)) => {
            Err(Error::NotOffered)
        }
        length => Ok(length),
    }
}

fn begins_with_word(line: &[u8], word: &str) -> bool {
    line.split_at_checked(word.len())
        .is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(word.as_bytes()) && matches!(rest, [] | [b' ', ..])
        })
}
