use super::fast::{self, Fast};
use super::plain::{self, Plain};
use super::*;

fn sets(kind: &str) -> Vec<Vec<&'static str>> {
    let lines = include_str!("test_sets.txt").lines();
    lines
        .filter_map(|line| line.strip_prefix(kind))
        .map(|line| line.split_whitespace().collect())
        .collect()
}

fn number(text: &str) -> u32 {
    u32::from_str_radix(text, 16).unwrap()
}

/// A set's context, length in bits, input and output.
fn parse(set: &[&str]) -> (Context, usize, Vec<u8>, Vec<u8>) {
    let bytes = |index: usize| hex::decode(set[index]).unwrap();
    let context = Context {
        key: bytes(0).try_into().unwrap(),
        count: number(set[1]),
        bearer_or_fresh: number(set[2]),
        direction: number(set[3]),
    };
    (context, set[4].parse().unwrap(), bytes(5), bytes(6))
}

fn ciphertexts(context: &Context, input: &[u8], bits: usize) -> [Vec<u8>; 2] {
    [uea2::<Plain>, uea2::<Fast>].map(|encrypt| {
        let mut data = input.to_vec();
        encrypt(context, &mut data, bits);
        data
    })
}

fn macs(context: &Context, input: &[u8], bits: usize) -> [[u8; 4]; 3] {
    [
        uia2::<Plain>(plain::FIELD, context, input, bits),
        uia2::<Fast>(fast::FIELD, context, input, bits),
        uia2::<Fast>(clmul::field().unwrap_or(fast::FIELD), context, input, bits),
    ]
}

#[test]
fn both_forms_give_the_standard_keystreams_in_pieces_of_any_size() {
    fn keystream<G: Generator>(set: &[&str], piece: usize) -> Vec<u8> {
        let words = |text: &str| std::array::from_fn(|index| number(&text[8 * index..][..8]));
        let (mut generator, mut data) = (G::new(words(set[0]), words(set[1])), vec![0; 10_000]);
        data.chunks_mut(piece).for_each(|part| generator.xor(part));
        data
    }
    assert_eq!(sets("keystream").len(), 4);
    for set in sets("keystream") {
        let fast = [4, 64, 100, 10_000].map(|piece| keystream::<Fast>(&set, piece));
        for data in fast.iter().chain([&keystream::<Plain>(&set, 100)]) {
            for (place, word) in set[2..].iter().map(|z| z.split_once(':').unwrap()) {
                let end = 4 * place.parse::<usize>().unwrap();
                assert_eq!(hex::encode(&data[end - 4..end]), word);
            }
        }
    }
}

#[test]
fn both_forms_pass_the_uea2_sets() {
    assert_eq!(sets("uea2").len(), 5);
    for set in sets("uea2") {
        let (context, bits, input, output) = parse(&set);
        assert_eq!(ciphertexts(&context, &input, bits), [&output[..]; 2]);
    }
}

#[test]
fn every_form_passes_the_uia2_sets() {
    assert_eq!(sets("uia2").len(), 6);
    for set in sets("uia2") {
        let (context, bits, input, output) = parse(&set);
        assert_eq!(macs(&context, &input, bits), [&output[..]; 3]);
    }
}

#[test]
fn the_forms_agree_on_random_input_of_every_bit_length() {
    let mut rng = fastrand::Rng::with_seed(3);
    for bits in (0..=1100).chain([4099, 16_385]) {
        let context = Context {
            key: rng.u128(..).to_be_bytes(),
            count: rng.u32(..),
            bearer_or_fresh: rng.u32(..),
            direction: rng.u32(..2),
        };
        let mut input = vec![0; usize::div_ceil(bits, 8)];
        rng.fill(&mut input);
        let [plain, fast] = ciphertexts(&context, &input, bits);
        assert_eq!(plain, fast, "{bits} bits");
        let found = macs(&context, &input, bits);
        assert_eq!(found, [found[0]; 3], "{bits} bits");
        if bits % 8 != 0 {
            input[bits / 8] ^= 1;
            assert_eq!(macs(&context, &input, bits), found, "a spare bit counted");
        }
    }
}
