//! The form that follows the specification step by step, recursion included.

use super::boxes::{
    ALPHA_FIELD, DIV_ALPHA_POWERS, MUL_ALPHA_POWERS, SQ, SQ_FIELD, SR, SR_FIELD, times_x,
};
use super::{FIELD_POLYNOMIAL, Field, Generator, initial_cells, xor_word};

pub const FIELD: Field = Field { multiply, evaluate };

pub struct Plain {
    s: [u32; 16],
    r1: u32,
    r2: u32,
    r3: u32,
}

impl Generator for Plain {
    fn new(key: [u32; 4], iv: [u32; 4]) -> Self {
        let mut state = Self {
            s: initial_cells(key, iv),
            r1: 0,
            r2: 0,
            r3: 0,
        };
        for _ in 0..32 {
            let f = state.clock_machine();
            state.clock_register(f);
        }
        state.clock_machine();
        state.clock_register(0);
        state
    }

    fn xor(&mut self, data: &mut [u8]) {
        for word in data.chunks_mut(4) {
            xor_word(word, self.clock_machine() ^ self.s[0]);
            self.clock_register(0);
        }
    }
}

impl Plain {
    fn clock_machine(&mut self) -> u32 {
        let f = self.s[15].wrapping_add(self.r1) ^ self.r2;
        let r = self.r2.wrapping_add(self.r3 ^ self.s[5]);
        self.r3 = substitute(self.r2, &SQ, SQ_FIELD);
        self.r2 = substitute(self.r1, &SR, SR_FIELD);
        self.r1 = r;
        f
    }

    /// `f` is the machine's output during initialisation, and 0 after it.
    fn clock_register(&mut self, f: u32) {
        let s = &mut self.s;
        let times_alpha = s[0] << 8 ^ spread((s[0] >> 24) as u8, MUL_ALPHA_POWERS);
        let over_alpha = s[11] >> 8 ^ spread(s[11] as u8, DIV_ALPHA_POWERS);
        let v = times_alpha ^ s[2] ^ over_alpha ^ f;
        s.copy_within(1.., 0);
        s[15] = v;
    }
}

/// S1 and S2: a box on each byte, then a mix of the four.
fn substitute(word: u32, table: &[u8; 256], field: u8) -> u32 {
    let w = word.to_be_bytes().map(|byte| table[usize::from(byte)]);
    u32::from_be_bytes(std::array::from_fn(|i| {
        let before = w[(i + 3) % 4];
        times_x(w[i], field) ^ w[(i + 1) % 4] ^ w[(i + 2) % 4] ^ times_x(before, field) ^ before
    }))
}

/// MULalpha and DIValpha.
fn spread(byte: u8, powers: [u8; 4]) -> u32 {
    u32::from_be_bytes(powers.map(|power| times_x_to(byte, power)))
}

/// MULxPOW on bytes.
fn times_x_to(value: u8, power: u8) -> u8 {
    match power {
        0 => value,
        _ => times_x(times_x_to(value, power - 1), ALPHA_FIELD),
    }
}

fn evaluate(blocks: &[[u8; 8]], point: u64) -> u64 {
    blocks.iter().fold(0, |sum, block| {
        multiply(sum ^ u64::from_be_bytes(*block), point)
    })
}

fn multiply(v: u64, p: u64) -> u64 {
    (0..64)
        .filter(|bit| p >> bit & 1 == 1)
        .fold(0, |product, bit| product ^ wide_times_x_to(v, bit))
}

/// MULxPOW on 64 bits.
fn wide_times_x_to(value: u64, power: u32) -> u64 {
    match power {
        0 => value,
        _ => wide_times_x(wide_times_x_to(value, power - 1)),
    }
}

pub fn wide_times_x(value: u64) -> u64 {
    (value << 1) ^ ((value >> 63) * FIELD_POLYNOMIAL)
}
