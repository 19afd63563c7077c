//! Follows a TLS connection record by record, and says what each one is.

use super::blind::Blind;
use super::conversation::Transcript;
use super::framing::{Framed, Framer, Record};
use super::keys::Keys;
use super::moment::{Moment, Nanos};
use super::negotiation::Negotiation;
use super::reassembly::Chunk;
use super::secrets::Secrets;
use super::timeline::{Content, Timeline};
use crate::model::trace::Side;
use crate::wire::messages::{ALERT, APPLICATION_DATA, CHANGE_CIPHER_SPEC, HANDSHAKE, Joiner};

const FATAL: u8 = 2;

#[derive(Default)]
pub struct Session {
    /// False where the capture began after the hellos.
    has_hello: bool,
    peers: [Peer; 2],
    negotiation: Negotiation,
    secrets: Option<Secrets>,
    /// Stands in for the secrets in TLS 1.3.
    blind: Option<Blind>,
    /// What is left of a ClientHello in the framing of SSL 2, and its whole size.
    old_hello: Option<(u64, u64)>,
    early_records: u64,
    has_decrypted: bool,
    has_wrong_keys: bool,
    has_unopened_record: bool,
    alert: Option<u8>,
}

#[derive(Default)]
struct Peer {
    framer: Framer,
    joiner: Joiner,
    /// Part of its handshake was lost, so later messages cannot be told apart.
    is_damaged: bool,
    /// Before TLS 1.3: it has sent ChangeCipherSpec.
    encrypts: bool,
    has_finished: bool,
}

impl Session {
    pub fn new(has_hello: bool) -> Self {
        Self {
            has_hello,
            ..Self::default()
        }
    }

    pub fn after_old_hello(length: u64) -> Self {
        Self {
            old_hello: Some((length + 2, length)),
            ..Self::new(true)
        }
    }

    pub fn feed(
        &mut self,
        sender: Side,
        mut chunk: Chunk,
        moment: Moment,
        keys: &Keys,
        timeline: &mut Timeline,
    ) {
        if sender == Side::Client {
            self.pass_old_hello(&mut chunk, moment, timeline);
        }
        loop {
            let keeps_data = matches!(self.secrets, Some(Secrets::Tls13(_)));
            match self.peers[sender as usize]
                .framer
                .next(&mut chunk, moment, keeps_data)
            {
                Some(Framed::Record(record)) => self.take(sender, &record, keys, timeline),
                Some(Framed::Lost) => self.lose(sender, moment, timeline),
                None => return,
            }
        }
    }

    /// Bytes of no known record.
    pub fn lose(&mut self, sender: Side, moment: Moment, timeline: &mut Timeline) {
        let is_in_handshake = self.has_hello && timeline.handshake_end.is_none();
        self.peers[sender as usize].is_damaged |= is_in_handshake;
        self.has_unopened_record = true;
        let content = if is_in_handshake {
            Content::Unknown
        } else {
            Content::Data
        };
        timeline.note(sender, content, moment.into(), 0);
    }

    pub fn finish(mut self, start: Nanos, timeline: &mut Timeline, transcript: &mut Transcript) {
        for sender in [Side::Client, Side::Server] {
            if let Some(record) = self.peers[sender as usize].framer.take_unfinished() {
                let is_data = !self.has_hello || timeline.handshake_end.is_some();
                let content = if is_data {
                    Content::Data
                } else {
                    Content::Handshake
                };
                timeline.note(sender, content, record.span, 0);
                // The messages before the cut are whole.
                if !is_data
                    && record.header.kind == HANDSHAKE
                    && !self.peers[sender as usize].encrypts
                {
                    self.join(sender, &record.body, record.span.last, &Keys::default());
                }
            }
        }
        if let Some(blind) = &mut self.blind {
            blind.settle(timeline);
            self.negotiation.has_early_data = blind.saw_end_of_early_data;
        }
        let [client, server] = &self.peers;
        let has_ended = timeline.handshake_end.is_some();
        transcript.is_damaged = client.is_damaged || server.is_damaged;
        let is_readable = has_ended && self.blind.is_none() && !transcript.is_damaged;
        let (negotiated, mut tls) = self
            .negotiation
            .describe(server.encrypts && !server.is_damaged, is_readable);
        tls.starttls = timeline.has_preamble;
        tls.decrypted = self.has_decrypted;
        tls.wrong_keys = self.has_wrong_keys;
        tls.inferred =
            self.blind.is_some() || (self.negotiation.is_tls13() && self.has_unopened_record);
        tls.alert = self.alert;
        transcript.tls = Some(tls);
        transcript.trace.negotiated = negotiated;
        transcript.trace.messages = self.negotiation.messages(start);
        transcript.trace.handshake_bytes =
            (has_ended && !transcript.is_damaged).then_some(timeline.handshake_bytes);
    }

    fn pass_old_hello(&mut self, chunk: &mut Chunk, moment: Moment, timeline: &mut Timeline) {
        let Some((left, length)) = self.old_hello.take() else {
            return;
        };
        let count = left.min(chunk.len());
        chunk.skip(count);
        timeline.note(Side::Client, Content::Handshake, moment.into(), count);
        if count < left {
            self.old_hello = Some((left - count, length));
        } else {
            self.negotiation
                .list("ClientHello", Side::Client, length, moment.at);
        }
    }

    fn take(&mut self, sender: Side, record: &Record, keys: &Keys, timeline: &mut Timeline) {
        let is_tls13 = self.negotiation.is_tls13();
        let peer = &mut self.peers[sender as usize];
        let content = match record.header.kind {
            ALERT => {
                if let (&[FATAL, description], false) = (&record.body[..], peer.encrypts) {
                    self.alert.get_or_insert(description);
                }
                Content::Alert
            }
            _ if !self.has_hello => Content::Data,
            CHANGE_CIPHER_SPEC => {
                // In TLS 1.3, and before any ServerHello, it is only there to please middleboxes.
                peer.encrypts |= self.negotiation.answer.is_some() && !is_tls13;
                Content::Handshake
            }
            HANDSHAKE if peer.encrypts => self.take_old_finished(sender, record, keys),
            HANDSHAKE => {
                if self.negotiation.has_retry && self.negotiation.answer.is_none() {
                    timeline.void_early_data();
                }
                self.join(sender, &record.body, record.span.last, keys);
                self.peers[sender as usize].is_damaged |= record.has_hole;
                Content::Handshake
            }
            APPLICATION_DATA if is_tls13 => {
                match self.take_sealed(sender, record, keys, timeline) {
                    Some(content) => content,
                    None => return,
                }
            }
            APPLICATION_DATA if self.negotiation.answer.is_none() => {
                self.early_records += 1;
                let is_early = sender == Side::Client && self.negotiation.offered_early_data;
                if is_early {
                    Content::Data
                } else {
                    Content::Unknown
                }
            }
            _ => Content::Data,
        };
        timeline.note(
            sender,
            content,
            record.span,
            record.header.record_bytes() as u64,
        );
        if self.peers.iter().all(|peer| peer.has_finished) {
            timeline.end_handshake(record.span.last);
        }
    }

    /// Before TLS 1.3, Finished follows ChangeCipherSpec, so keys are needed only to list it.
    fn take_old_finished(&mut self, sender: Side, record: &Record, keys: &Keys) -> Content {
        let is_first = !std::mem::replace(&mut self.peers[sender as usize].has_finished, true);
        if let Some(secrets) = &mut self.secrets {
            match secrets.open(sender, record) {
                Some((_, messages)) => {
                    self.has_decrypted = true;
                    self.join(sender, &messages, record.span.last, keys);
                }
                None => self.has_wrong_keys |= is_first && !record.has_hole,
            }
        }
        Content::Handshake
    }

    /// None if the record went to the inference, which notes it itself.
    fn take_sealed(
        &mut self,
        sender: Side,
        record: &Record,
        keys: &Keys,
        timeline: &mut Timeline,
    ) -> Option<Content> {
        let opened = self
            .secrets
            .as_mut()
            .and_then(|secrets| secrets.open(sender, record));
        if let Some((kind, inner)) = opened {
            self.has_decrypted = true;
            return Some(self.take_opened(sender, kind, &inner, record, keys));
        }
        let peer = &self.peers[sender as usize];
        let may_be_early = sender == Side::Client && self.negotiation.offered_early_data;
        if self.secrets.is_some() && (peer.has_finished || may_be_early) {
            // Early data that was turned down opens with no key, and holds no message.
            self.has_unopened_record |= peer.has_finished || self.negotiation.has_early_data;
            return Some(Content::Data);
        }
        if self.secrets.take().is_some() {
            self.has_wrong_keys = !record.has_hole && !peer.is_damaged;
        }
        if self.peers[Side::Client as usize].is_damaged && timeline.handshake_end.is_none() {
            return Some(Content::Unknown);
        }
        let answer = self.negotiation.answer.as_ref()?;
        let offers_early_data = self
            .negotiation
            .offer
            .as_ref()
            .is_some_and(|offer| offer.offers_early_data);
        let begin = || {
            Blind::new(
                answer.suite,
                answer.selected_psk.is_some(),
                offers_early_data,
            )
        };
        self.blind.get_or_insert_with(begin).add(
            sender,
            record.header.length,
            record.span,
            timeline,
        );
        None
    }

    fn take_opened(
        &mut self,
        sender: Side,
        kind: u8,
        inner: &[u8],
        record: &Record,
        keys: &Keys,
    ) -> Content {
        match (kind, inner) {
            (HANDSHAKE, _) => {
                let is_late = self.peers[sender as usize].has_finished;
                self.join(sender, inner, record.span.last, keys);
                if is_late {
                    Content::Ticket
                } else {
                    Content::Handshake
                }
            }
            (ALERT, &[FATAL, description]) => {
                self.alert.get_or_insert(description);
                Content::Alert
            }
            (ALERT, _) => Content::Alert,
            _ => Content::Data,
        }
    }

    fn join(&mut self, sender: Side, fragment: &[u8], moment: Moment, keys: &Keys) {
        let peer = &mut self.peers[sender as usize];
        if peer.is_damaged {
            return;
        }
        peer.joiner.push(fragment);
        loop {
            let message = match peer.joiner.pop() {
                Ok(Some(message)) => message,
                Ok(None) => return,
                Err(_) => return (peer.joiner, peer.is_damaged) = (Joiner::default(), true),
            };
            let is_first_answer = self.negotiation.answer.is_none();
            let name = self.negotiation.read(sender, &message, moment.at);
            match (
                name,
                &self.negotiation.offer,
                &self.negotiation.answer,
                &mut self.secrets,
            ) {
                ("ServerHello", Some(offer), Some(answer), secrets) if is_first_answer => {
                    *secrets = Secrets::find(keys, &offer.random, answer, self.early_records);
                }
                ("ServerHello", _, None, _) => return peer.is_damaged = true,
                ("Finished", ..) => peer.has_finished = true,
                ("KeyUpdate", .., Some(secrets)) => secrets.update(sender),
                _ => {}
            }
        }
    }
}
