//! UIA2's field by the CPU's carry-less multiplication.

use super::Field;
use crate::primitives::cpu;

/// `None` where the CPU lacks the instruction, or it is turned off.
pub fn field() -> Option<Field> {
    native::field().filter(|_| !cpu::is_restricted())
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod native {
    use super::{Field, cpu};

    /// Blocks that share one reduction. Their multiplications do not wait for each other.
    const LANES: usize = 8;

    pub fn field() -> Option<Field> {
        (cpu::instructions().carryless_multiply == Some(true)).then_some(Field {
            // SAFETY: the CPU has just been found to have the instruction.
            multiply: |a, b| unsafe { multiply(a, b) },
            // SAFETY: as above.
            evaluate: |blocks, point| unsafe { evaluate(blocks, point) },
        })
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "pclmulqdq"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "aes"))]
    fn evaluate(blocks: &[[u8; 8]], point: u64) -> u64 {
        let (groups, rest) = blocks.as_chunks::<LANES>();
        let mut sum = 0;
        if !groups.is_empty() {
            let mut powers = [point; LANES];
            for lane in (0..LANES - 1).rev() {
                powers[lane] = multiply(powers[lane + 1], point);
            }
            for group in groups {
                let mut wide = product(sum ^ u64::from_be_bytes(group[0]), powers[0]);
                for lane in 1..LANES {
                    wide ^= product(u64::from_be_bytes(group[lane]), powers[lane]);
                }
                sum = reduce(wide);
            }
        }
        for block in rest {
            sum = multiply(sum ^ u64::from_be_bytes(*block), point);
        }
        sum
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "pclmulqdq"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "aes"))]
    fn multiply(a: u64, b: u64) -> u64 {
        reduce(product(a, b))
    }

    /// x^64 is x^4 + x^3 + x + 1. Folding the high half spills four bits, which fold again.
    fn reduce(wide: u128) -> u64 {
        let high = (wide >> 64) as u64;
        let folded = high ^ high >> 60 ^ high >> 61 ^ high >> 63;
        wide as u64 ^ folded ^ folded << 1 ^ folded << 3 ^ folded << 4
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "pclmulqdq")]
    fn product(a: u64, b: u64) -> u128 {
        use std::arch::x86_64::{__m128i, _mm_clmulepi64_si128, _mm_cvtsi64_si128};
        let (a, b) = (_mm_cvtsi64_si128(a as i64), _mm_cvtsi64_si128(b as i64));
        // SAFETY: both types are sixteen bytes of plain data.
        unsafe { std::mem::transmute::<__m128i, u128>(_mm_clmulepi64_si128::<0>(a, b)) }
    }

    #[cfg(target_arch = "aarch64")]
    #[target_feature(enable = "aes")]
    fn product(a: u64, b: u64) -> u128 {
        std::arch::aarch64::vmull_p64(a, b)
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod native {
    pub fn field() -> Option<super::Field> {
        None
    }
}
