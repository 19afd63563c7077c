//! The fast form that needs no special instructions: tables, and a register that never shifts.

use super::boxes::{
    self, ALPHA_FIELD, DIV_ALPHA_POWERS, MUL_ALPHA_POWERS, SQ, SQ_FIELD, SR, SR_FIELD,
};
use super::plain::wide_times_x;
use super::{Field, Generator, initial_cells, xor_word};

pub const FIELD: Field = Field { multiply, evaluate };

static S1: [[u32; 256]; 4] = mixing_tables(&SR, SR_FIELD);
static S2: [[u32; 256]; 4] = mixing_tables(&SQ, SQ_FIELD);
static MUL_ALPHA: [u32; 256] = alpha_table(MUL_ALPHA_POWERS);
static DIV_ALPHA: [u32; 256] = alpha_table(DIV_ALPHA_POWERS);

/// Each clock overwrites the oldest cell, so sixteen clocks leave the cells in order again.
#[derive(Clone, Copy)]
pub struct Fast {
    s: [u32; 16],
    r1: u32,
    r2: u32,
    r3: u32,
}

impl Generator for Fast {
    fn new(key: [u32; 4], iv: [u32; 4]) -> Self {
        let mut state = Self {
            s: initial_cells(key, iv),
            r1: 0,
            r2: 0,
            r3: 0,
        };
        state.turn::<true>();
        state.turn::<true>();
        state.xor(&mut [0; 4]);
        state
    }

    fn xor(&mut self, data: &mut [u8]) {
        let mut state = *self;
        let (turns, rest) = data.as_chunks_mut::<64>();
        for turn in turns {
            let keystream = state.turn::<false>();
            for (word, key) in turn.as_chunks_mut().0.iter_mut().zip(keystream) {
                *word = (u32::from_be_bytes(*word) ^ key).to_be_bytes();
            }
        }
        for (oldest, word) in rest.chunks_mut(4).enumerate() {
            xor_word(word, state.clock::<false>(oldest));
        }
        state.s.rotate_left(rest.len().div_ceil(4));
        *self = state;
    }
}

impl Fast {
    /// Sixteen clocks, written out so that every cell's place is a constant.
    #[inline(always)]
    fn turn<const INITIALISING: bool>(&mut self) -> [u32; 16] {
        macro_rules! clocks {
            ($($oldest:literal)*) => { [$(self.clock::<INITIALISING>($oldest)),*] };
        }
        clocks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    }

    #[inline(always)]
    fn clock<const INITIALISING: bool>(&mut self, oldest: usize) -> u32 {
        let cell = |index: usize| self.s[(oldest + index) % 16];
        let (s0, s2, s5, s11, s15) = (cell(0), cell(2), cell(5), cell(11), cell(15));
        let f = s15.wrapping_add(self.r1) ^ self.r2;
        (self.r1, self.r2, self.r3) = (
            self.r2.wrapping_add(self.r3 ^ s5),
            substitute(&S1, self.r1),
            substitute(&S2, self.r2),
        );
        let times_alpha = s0 << 8 ^ MUL_ALPHA[(s0 >> 24) as usize];
        let over_alpha = s11 >> 8 ^ DIV_ALPHA[s11 as u8 as usize];
        self.s[oldest % 16] = times_alpha ^ s2 ^ over_alpha ^ if INITIALISING { f } else { 0 };
        f ^ s0
    }
}

#[inline(always)]
fn substitute(tables: &[[u32; 256]; 4], word: u32) -> u32 {
    let part = |index: usize| tables[index][(word >> (24 - 8 * index)) as u8 as usize];
    part(0) ^ part(1) ^ part(2) ^ part(3)
}

/// What each byte of a word adds to the word's substitution.
const fn mixing_tables(table: &[u8; 256], field: u8) -> [[u32; 256]; 4] {
    let mut tables = [[0; 256]; 4];
    let mut entry = 0;
    while entry < 4 * 256 {
        let (place, byte) = (entry / 256, entry % 256);
        let (once, twice) = (table[byte], boxes::times_x(table[byte], field));
        let column = u32::from_be_bytes([twice, twice ^ once, once, once]);
        tables[place][byte] = column.rotate_right(8 * place as u32);
        entry += 1;
    }
    tables
}

const fn alpha_table(powers: [u8; 4]) -> [u32; 256] {
    let mut table = [0; 256];
    let mut entry = 0;
    while entry < 4 * 256 {
        let (place, byte) = (entry / 256, entry % 256);
        let factor = boxes::power(2, powers[place], ALPHA_FIELD);
        table[byte] = table[byte] << 8 | boxes::multiply(byte as u8, factor, ALPHA_FIELD) as u32;
        entry += 1;
    }
    table
}

/// The point is new for each message, so its tables are small: one for each four bits.
fn evaluate(blocks: &[[u8; 8]], point: u64) -> u64 {
    let mut tables = [[0; 16]; 16];
    let mut shifted = point;
    for table in &mut tables {
        for bit in [1, 2, 4, 8] {
            for lower in 0..bit {
                table[bit + lower] = table[lower] ^ shifted;
            }
            shifted = wide_times_x(shifted);
        }
    }
    blocks.iter().fold(0, |sum, block| {
        let value = sum ^ u64::from_be_bytes(*block);
        (0..16).fold(0, |product, place| {
            product ^ tables[place][(value >> (4 * place) & 15) as usize]
        })
    })
}

fn multiply(a: u64, b: u64) -> u64 {
    (0..64).rev().fold(0, |product, bit| {
        wide_times_x(product) ^ (a * (b >> bit & 1))
    })
}
