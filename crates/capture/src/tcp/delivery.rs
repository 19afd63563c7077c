//! Hands both directions' bytes to the conversation, in the order in which the peers read them.

use tlscost_model::trace::Side;

use crate::moment::Moment;
use crate::packet::Segment;
use crate::stream::conversation::Conversation;
use crate::tcp::reassembly::{Chunk, Direction, Held};
use crate::tls::keys::Keys;

/// How much waits for a missing segment before that is given up.
const MAX_HELD_BYTES: usize = 4 << 20;
/// Up to here, where a handshake lies, bytes also wait for those that they answer.
const ORDERED_BYTES: i64 = 128 << 10;
const SIDES: [Side; 2] = [Side::Client, Side::Server];

pub struct Delivery {
    pub directions: [Direction; 2],
    pub conversation: Conversation,
}

impl Delivery {
    pub fn new(is_from_start: bool) -> Self {
        Self {
            directions: Default::default(),
            conversation: Conversation::new(is_from_start),
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.directions[0].held_bytes + self.directions[1].held_bytes
    }

    /// A FIN or a reset.
    pub fn close(&mut self, moment: Moment) {
        self.conversation.close(moment);
        let has_ended = |direction: &Direction| direction.fin_at == Some(direction.delivered);
        if self.directions.iter().all(has_ended) && self.held_bytes() == 0 {
            self.conversation.settle();
        }
    }

    /// Delivers what is held, without waiting any longer for what is missing.
    pub fn give_up_waiting(&mut self, keys: &Keys) {
        let age = |delivery: &Self, side: Side| {
            let (_, held) = delivery.directions[side as usize].first_held()?;
            Some((held.moment.number(), side))
        };
        while let Some((_, side)) =
            (SIDES.into_iter().filter_map(|side| age(self, side))).min_by_key(|(number, _)| *number)
        {
            self.release(side, keys);
            self.release_ready(keys);
        }
    }

    pub fn take_payload(
        &mut self,
        sender: Side,
        offset: i64,
        segment: &Segment,
        answers: Option<i64>,
        moment: Moment,
        keys: &Keys,
    ) {
        let bytes = segment.payload;
        let missing = u64::from(segment.length) - bytes.len() as u64;
        if self.is_ready(sender, offset, answers) {
            self.deliver(sender, offset, Chunk { bytes, missing }, moment, keys);
        } else {
            let held = Held {
                bytes: bytes.to_vec(),
                missing,
                moment,
                answers,
            };
            self.directions[sender as usize].hold(offset, held);
        }
        self.release_ready(keys);
        if self.held_bytes() > MAX_HELD_BYTES {
            self.give_up_waiting(keys);
        }
    }

    fn is_ready(&self, sender: Side, offset: i64, answers: Option<i64>) -> bool {
        let other = &self.directions[sender.other() as usize];
        let answered = answers.unwrap_or(0).min(other.fin_at.unwrap_or(i64::MAX));
        offset <= self.directions[sender as usize].delivered
            && (offset > ORDERED_BYTES || answered <= other.delivered)
    }

    fn release_ready(&mut self, keys: &Keys) {
        let has_ready = |delivery: &Self, side: Side| {
            let first = delivery.directions[side as usize].first_held();
            first.is_some_and(|(offset, held)| delivery.is_ready(side, offset, held.answers))
        };
        while let Some(side) = SIDES.into_iter().find(|&side| has_ready(self, side)) {
            self.release(side, keys);
        }
    }

    fn release(&mut self, sender: Side, keys: &Keys) {
        let direction = &mut self.directions[sender as usize];
        let Some((offset, held)) = direction.release() else {
            return;
        };
        let reached = direction.delivered;
        let hole = Chunk {
            bytes: &[],
            missing: (offset - reached).max(0) as u64,
        };
        self.deliver(sender, reached, hole, held.moment, keys);
        let chunk = Chunk {
            bytes: &held.bytes,
            missing: held.missing,
        };
        self.deliver(sender, offset, chunk, held.moment, keys);
    }

    fn deliver(&mut self, sender: Side, offset: i64, chunk: Chunk, moment: Moment, keys: &Keys) {
        if let Some((chunk, moment)) =
            self.directions[sender as usize].deliver(offset, chunk, moment)
        {
            self.conversation.feed(sender, chunk, moment, keys);
        }
    }
}
