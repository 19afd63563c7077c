//! Finds the encrypted flights of a TLS 1.3 handshake.
//!
//! Most stacks give Finished a record of its own. The suite fixes its size, so it shows both where
//! the flight ends and how its sender pads. The other stacks put a whole flight in one record.

use tlscost_model::trace::Side;
use tlscost_tls::wire::messages::{MAX_RECORD_BYTES, MESSAGE_HEADER_BYTES};

use super::Facts;
use super::alerts::ALERT_BYTES;
use super::http2::ACK_BYTES;
use super::key_updates::KEY_UPDATE_BYTES;
use super::padding::{Padding, STEP_BYTES};
use super::record::{Encrypted, open};
use crate::stream::timeline::Content;

const END_OF_EARLY_DATA_BYTES: usize = MESSAGE_HEADER_BYTES;
const EMPTY_CERTIFICATE_BYTES: usize = 8;
const EMPTY_EXTENSIONS_BYTES: usize = MESSAGE_HEADER_BYTES + 2;
/// EncryptedExtensions with `h2` as the protocol: alone, and with one empty extension.
const HTTP2_EXTENSIONS_BYTES: [usize; 2] = [15, 19];
/// A longer record holds more than EncryptedExtensions.
const MAX_EXTENSIONS_BYTES: usize = 100;
/// EncryptedExtensions, Certificate, CertificateVerify and Finished.
const SIGNED_MESSAGES: usize = 4;
/// Less than any certificate with its signature and Finished.
const SIGNED_FLIGHT_BYTES: usize = 300;

/// How many records a flight has, and how they are padded.
type Flight = (usize, Padding);

pub fn has_client_flight(records: &[Encrypted], facts: &Facts) -> bool {
    let mut after = after_server(records).into_iter();
    after.any(|at| records[at].inner >= facts.protection.finished_bytes)
}

pub fn label(records: &mut [Encrypted], facts: &mut Facts) {
    let client = label_client(records, facts);
    let mut server = open(records, Side::Server);
    server.retain(|&at| records[at].inner != ALERT_BYTES && client.is_none_or(|first| at < first));
    let (count, padding) = server_flight(records, &server, facts);
    facts.paddings[Side::Server as usize] = padding;
    facts.has_usual_flight = padding == Padding::None && count == SIGNED_MESSAGES;
    for &at in &server[..count] {
        records[at].content = Some(Content::Handshake);
    }
    if let (Some(&first), Padding::None | Padding::Fixed) = (server.first(), padding) {
        let bytes = *padding.sizes(records[first].inner).end();
        facts.is_http2 |= facts.offers_http2 && HTTP2_EXTENSIONS_BYTES.contains(&bytes);
        // Either version of HTTP has a name that makes the message's size odd.
        facts.offers_http2 &= bytes >= MAX_EXTENSIONS_BYTES || count == 1 || bytes % 2 == 1;
    }
}

/// Gives the index of the flight's first record.
fn label_client(records: &mut [Encrypted], facts: &mut Facts) -> Option<usize> {
    let finished_bytes = facts.protection.finished_bytes;
    let after = after_server(records);
    let paddings = Padding::possible(after.iter().map(|&at| &records[at]));
    let end_of_early_data = after.windows(2).enumerate().find_map(|(index, pair)| {
        let padding = paddings.iter().find(|padding| {
            let holds = |at: usize, bytes| padding.sizes(records[at].inner).contains(&bytes);
            holds(pair[0], END_OF_EARLY_DATA_BYTES) && holds(pair[1], finished_bytes)
        })?;
        (facts.offers_early_data && facts.has_psk).then_some((index, (2, *padding)))
    });
    let (start, (count, padding)) = match end_of_early_data {
        Some(found) => found,
        None => (0, client_flight(records, &after, &paddings, facts)?),
    };
    let flight = &after[start..start + count];
    facts.has_early_data = end_of_early_data.is_some();
    facts.paddings[Side::Client as usize] = padding;
    for &at in flight {
        records[at].content = Some(Content::Handshake);
    }
    let early = if facts.has_early_data {
        Content::Data
    } else {
        Content::Control
    };
    for at in open(&records[..flight[0]], Side::Client) {
        records[at].content = Some(early);
    }
    let first = &records[flight[0]];
    let has_certificate = count > 1 || !padding.sizes(first.inner).contains(&finished_bytes);
    facts.certificate = (has_certificate && !facts.has_psk).then_some(first.position);
    let last = &mut records[flight[count - 1]];
    (last.ends_handshake, facts.finished) = (true, Some(last.position));
    Some(flight[0])
}

/// The client's records that it sent with the server's flight in hand.
fn after_server(records: &[Encrypted]) -> Vec<usize> {
    let first = records.iter().find(|record| record.is_open(Side::Server));
    let mut client = open(records, Side::Client);
    client.retain(|&at| first.is_some_and(|first| records[at].follows(first)));
    client
}

fn client_flight(
    records: &[Encrypted],
    after: &[usize],
    paddings: &[Padding],
    facts: &Facts,
) -> Option<Flight> {
    let finished_bytes = facts.protection.finished_bytes;
    let first = &records[*after.first()?];
    let answer = (records.iter())
        .position(|record| record.is_open(Side::Server) && record.follows(first))
        .unwrap_or(records.len());
    // Go sends its ticket on the client's certificate, without waiting for Finished.
    let unanswered = after.partition_point(|&at| at < answer);
    let with_own_record = after
        .iter()
        .take(unanswered.max(SIGNED_MESSAGES - 1))
        .enumerate()
        .find_map(|(index, &at)| {
            let padding = paddings.iter().find(|padding| {
                let holds =
                    |record: &Encrypted, bytes| padding.sizes(record.inner).contains(&bytes);
                // A certificate that is not empty has its signature between it and Finished.
                let may_be_last =
                    index != 1 || facts.offers_early_data || holds(first, EMPTY_CERTIFICATE_BYTES);
                may_be_last && holds(&records[at], finished_bytes)
            })?;
            Some((index + 1, *padding))
        });
    with_own_record.or_else(|| {
        let last = (after.iter())
            .position(|&at| (finished_bytes..MAX_RECORD_BYTES).contains(&records[at].inner))?;
        let padding = match records[after[last]].inner - finished_bytes {
            EMPTY_CERTIFICATE_BYTES => Padding::None,
            more if more == EMPTY_CERTIFICATE_BYTES + STEP_BYTES => Padding::Fixed,
            more => match padding_by_short_records(records, Side::Client) {
                // Too long for Finished, too short for a certificate, and no record is short.
                Padding::None
                    if more < SIGNED_FLIGHT_BYTES && paddings.contains(&Padding::Fixed) =>
                {
                    Padding::Unknown
                }
                padding => padding,
            },
        };
        Some((last + 1, padding))
    })
}

/// `server` lists the server's records before the client's flight.
fn server_flight(records: &[Encrypted], server: &[usize], facts: &Facts) -> Flight {
    let finished_bytes = facts.protection.finished_bytes;
    let (messages_before, least_bytes) = if facts.has_psk {
        (1, EMPTY_EXTENSIONS_BYTES + finished_bytes)
    } else {
        (SIGNED_MESSAGES - 1, SIGNED_FLIGHT_BYTES)
    };
    let paddings = Padding::possible(records.iter().filter(|one| one.is_open(Side::Server)));
    let mut later = server.iter().enumerate().skip(messages_before);
    let with_own_record = later.find_map(|(index, &at)| {
        let holds = |padding: &&Padding| padding.sizes(records[at].inner).contains(&finished_bytes);
        Some((index + 1, *paddings.iter().find(holds)?))
    });
    with_own_record.unwrap_or_else(|| {
        // A size that is a power of two was set by a limit, so the flight goes on.
        let is_whole = |inner: usize| inner >= least_bytes && !inner.is_power_of_two();
        let count = match server.first() {
            Some(&first) if is_whole(records[first].inner) => 1,
            _ => server.len(),
        };
        (count, padding_by_short_records(records, Side::Server))
    })
}

/// Where Finished shares its record, other messages of a fixed size still show Java's padding.
fn padding_by_short_records(records: &[Encrypted], sender: Side) -> Padding {
    let own = records.iter().filter(|record| record.is_open(sender));
    let is_padded = |record: &Encrypted, bytes| record.inner == bytes + STEP_BYTES;
    let has_padded = |bytes| own.clone().any(|record| is_padded(record, bytes));
    let is_peers_update = |one: &Encrypted| one.sender != sender && one.inner == KEY_UPDATE_BYTES;
    let shows_it = (own.clone().next_back()).is_some_and(|last| is_padded(last, ALERT_BYTES))
        || has_padded(ACK_BYTES)
        || (has_padded(KEY_UPDATE_BYTES) && records.iter().any(is_peers_update));
    if shows_it && Padding::possible(own).contains(&Padding::Fixed) {
        Padding::Fixed
    } else {
        Padding::None
    }
}
