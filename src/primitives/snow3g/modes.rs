//! SNOW 3G's three uses, as transforms to be timed.

use std::marker::PhantomData;

use anyhow::{Result, ensure};
use tlscost_tls::primitives::Transform;

use super::fast::{self, Fast};
use super::plain::{self, Plain};
use super::{Context, Field, Generator, clmul, uea2, uia2};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Keystream,
    Uea2,
    Uia2,
}

#[derive(Clone, Copy)]
pub enum Form {
    Plain,
    /// Tables alone.
    Portable,
    /// Tables, and carry-less multiplication where the CPU has it.
    Fast,
}

pub fn transform(mode: Mode, form: Form) -> Box<dyn Transform> {
    match form {
        Form::Plain => with::<Plain>(mode, plain::FIELD),
        Form::Portable => with::<Fast>(mode, fast::FIELD),
        Form::Fast => with::<Fast>(mode, clmul::field().unwrap_or(fast::FIELD)),
    }
}

/// Checks a form against the first UIA2 set of TS 35.217, and on a long message against the plain.
pub fn check(mode: Mode, form: Form) -> Result<()> {
    let context = Context {
        key: 0x2bd6459f_82c5b300_952c4910_4881ff48_u128.to_be_bytes(),
        ..CONTEXT
    };
    let message = hex::decode("6b227737296f393c8079353edc87e2e805d2ec49a4f2d8e0")?;
    let mac = uia2::<Plain>(plain::FIELD, &context, &message, 189);
    ensure!(mac == [0x2b, 0xce, 0x18, 0x20], "it fails a known vector");

    let long = message.repeat(7);
    let [expected, found] = [Form::Plain, form].map(|form| {
        let (mut transform, mut output) = (transform(mode, form), vec![0; long.len()]);
        transform.set_key(&context.key)?;
        transform.apply(&long, &mut output).map(|_| output)
    });
    ensure!(expected? == found?, "it differs from the plain form");
    Ok(())
}

const CONTEXT: Context = Context {
    key: [0; 16],
    count: 0x38a6_f056,
    bearer_or_fresh: 0x05d2_ec49,
    direction: 0,
};

fn with<G: Generator + 'static>(mode: Mode, field: Field) -> Box<dyn Transform> {
    match mode {
        Mode::Keystream => Box::new(Keystream(G::new([0; 4], [0; 4]))),
        Mode::Uea2 | Mode::Uia2 => Box::new(Message::<G> {
            context: CONTEXT,
            mac_field: Some(field).filter(|_| mode == Mode::Uia2),
            generator: PhantomData,
        }),
    }
}

struct Keystream<G>(G);

impl<G: Generator> Transform for Keystream<G> {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        let key = key.try_into()?;
        self.0 = G::new(Context { key, ..CONTEXT }.key_words(), [0; 4]);
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        let data = &mut output[..input.len()];
        data.copy_from_slice(input);
        self.0.xor(data);
        Ok(input.len())
    }
}

/// UEA2, or with a field UIA2. Each message starts the generator afresh.
struct Message<G> {
    context: Context,
    mac_field: Option<Field>,
    generator: PhantomData<G>,
}

impl<G: Generator> Transform for Message<G> {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        self.context.key = key.try_into()?;
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        let bits = input.len() * 8;
        if let Some(field) = self.mac_field {
            output[..4].copy_from_slice(&uia2::<G>(field, &self.context, input, bits));
            return Ok(4);
        }
        let data = &mut output[..input.len()];
        data.copy_from_slice(input);
        uea2::<G>(&self.context, data, bits);
        Ok(input.len())
    }
}
