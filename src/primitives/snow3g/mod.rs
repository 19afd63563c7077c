//! SNOW 3G, and the mobile networks' cipher UEA2 and MAC UIA2 (3GPP TS 35.215 and 35.216).
//!
//! This code is here to be measured. Its look-ups depend on the key, so it must not protect data.

mod boxes;
mod clmul;
mod fast;
mod modes;
mod plain;
#[cfg(test)]
mod tests;

pub use modes::{Form, Mode, check, transform};

/// The keystream generator, in one of its forms.
trait Generator {
    /// The words are the specification's k0 to k3, and IV0 to IV3.
    fn new(key: [u32; 4], iv: [u32; 4]) -> Self;

    /// Adds keystream to `data`. The unused bytes of the last word are dropped.
    fn xor(&mut self, data: &mut [u8]);
}

/// UIA2's arithmetic in GF(2^64), in one of its forms.
#[derive(Clone, Copy)]
struct Field {
    multiply: fn(u64, u64) -> u64,
    /// Horner's rule at a point: adds each block, then multiplies.
    evaluate: fn(&[[u8; 8]], u64) -> u64,
}

/// The low terms of x^64 + x^4 + x^3 + x + 1.
const FIELD_POLYNOMIAL: u64 = 0x1b;

/// What UEA2 and UIA2 take besides the message.
#[derive(Clone, Copy, Debug)]
struct Context {
    key: [u8; 16],
    count: u32,
    /// UEA2's five-bit BEARER, or UIA2's FRESH.
    bearer_or_fresh: u32,
    direction: u32,
}

impl Context {
    /// The key's first four bytes are k3.
    fn key_words(&self) -> [u32; 4] {
        let words = self.key.as_chunks().0;
        [3, 2, 1, 0].map(|index| u32::from_be_bytes(words[index]))
    }
}

/// Encrypts or decrypts `bits` bits in place. `data` has just the bytes that hold them.
fn uea2<G: Generator>(context: &Context, data: &mut [u8], bits: usize) {
    let radio = context.bearer_or_fresh << 27 | context.direction << 26;
    let iv = [radio, context.count, radio, context.count];
    G::new(context.key_words(), iv).xor(data);
    if let Some(last) = data.last_mut() {
        *last &= 0xff << (bits.wrapping_neg() % 8);
    }
}

/// The MAC of the first `bits` bits of `message`.
fn uia2<G: Generator>(field: Field, context: &Context, message: &[u8], bits: usize) -> [u8; 4] {
    let (count, fresh) = (context.count, context.bearer_or_fresh);
    let iv = [
        fresh ^ context.direction << 15,
        count ^ context.direction << 31,
        fresh,
        count,
    ];
    let mut keystream = [0; 24];
    G::new(context.key_words(), iv).xor(&mut keystream[..20]);
    let [p, q, pad] = [0, 1, 2].map(|index| u64::from_be_bytes(keystream.as_chunks().0[index]));

    let (whole, rest) = message[..bits.div_ceil(8)].split_at(bits / 64 * 8);
    let mut sum = (field.evaluate)(whole.as_chunks().0, p);
    if !rest.is_empty() {
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        let kept = u64::MAX << (64 - bits % 64);
        sum = (field.multiply)(sum ^ (u64::from_be_bytes(last) & kept), p);
    }
    let mac = (field.multiply)(sum ^ bits as u64, q) ^ pad;
    ((mac >> 32) as u32).to_be_bytes()
}

/// The shift register's sixteen cells before the first clock.
fn initial_cells([k0, k1, k2, k3]: [u32; 4], [iv0, iv1, iv2, iv3]: [u32; 4]) -> [u32; 16] {
    let quarters = [
        [!k0, !k1, !k2, !k3],
        [k0, k1, k2, k3],
        [!k0, !k1 ^ iv3, !k2 ^ iv2, !k3],
        [k0 ^ iv1, k1, k2, k3 ^ iv0],
    ];
    std::array::from_fn(|cell| quarters[cell / 4][cell % 4])
}

fn xor_word(data: &mut [u8], word: u32) {
    for (byte, key) in data.iter_mut().zip(word.to_be_bytes()) {
        *byte ^= key;
    }
}
