//! The two byte substitutions, worked out at compile time from their algebraic definitions.

/// The low terms of the polynomial of each field of bytes.
pub const SR_FIELD: u8 = 0x1b;
pub const SQ_FIELD: u8 = 0x69;
pub const ALPHA_FIELD: u8 = 0xa9;

/// The powers of x in each byte of a multiplication, and of a division, by alpha.
pub const MUL_ALPHA_POWERS: [u8; 4] = [23, 245, 48, 239];
pub const DIV_ALPHA_POWERS: [u8; 4] = [16, 39, 6, 64];

/// Rijndael's box: the inverse, then an affine map.
pub static SR: [u8; 256] = {
    let mut table = [0; 256];
    let mut x = 0;
    while x < 256 {
        let inverse = power(x as u8, 254, SR_FIELD);
        table[x] = 0x63;
        let mut turn = 0;
        while turn < 5 {
            table[x] ^= inverse.rotate_left(turn);
            turn += 1;
        }
        x += 1;
    }
    table
};

/// The Dickson polynomial g49, plus a constant.
pub static SQ: [u8; 256] = {
    const EXPONENTS: [u8; 9] = [1, 9, 13, 15, 33, 41, 45, 47, 49];
    let mut table = [0x25; 256];
    let mut x = 0;
    while x < 256 {
        let mut term = 0;
        while term < EXPONENTS.len() {
            table[x] ^= power(x as u8, EXPONENTS[term], SQ_FIELD);
            term += 1;
        }
        x += 1;
    }
    table
};

/// The specification's MULx.
pub const fn times_x(value: u8, field: u8) -> u8 {
    if value & 0x80 == 0 {
        value << 1
    } else {
        value << 1 ^ field
    }
}

pub const fn multiply(mut a: u8, mut b: u8, field: u8) -> u8 {
    let mut product = 0;
    while b != 0 {
        product ^= a * (b & 1);
        a = times_x(a, field);
        b >>= 1;
    }
    product
}

pub const fn power(mut base: u8, mut exponent: u8, field: u8) -> u8 {
    let mut result = 1;
    while exponent != 0 {
        if exponent & 1 == 1 {
            result = multiply(result, base, field);
        }
        base = multiply(base, base, field);
        exponent >>= 1;
    }
    result
}
