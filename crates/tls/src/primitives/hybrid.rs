//! TLS's hybrid groups, for a library that offers only their two halves outside a handshake.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::{Encapsulate, Key, KeyMaker, KeyPair, Primitives, Step, put};

/// None if the key is no hybrid.
pub fn key_maker(library: &dyn Primitives, key: &Key) -> Option<Result<KeyMaker>> {
    let Key::Named(name) = key else { return None };
    let (curve, kem, is_kem_first) = match name.as_str() {
        "X25519MLKEM768" => (Key::Named("X25519".to_owned()), "ML-KEM-768", true),
        "SecP256r1MLKEM768" => (Key::Curve("P-256"), "ML-KEM-768", false),
        "SecP384r1MLKEM1024" => (Key::Curve("P-384"), "ML-KEM-1024", false),
        _ => return None,
    };
    let maker = || -> Result<KeyMaker> {
        let mut make_kem = library.key_maker(&Key::Named(kem.to_owned()))?;
        let make_curve = Rc::new(RefCell::new(library.key_maker(&curve)?));
        let layout = Layout {
            is_kem_first,
            point_bytes: make_curve.borrow_mut()()?.share()?.len(),
        };
        Ok(Box::new(move || {
            let curve = make_curve.borrow_mut()()?;
            Ok(Rc::new(Hybrid {
                curve,
                kem: make_kem()?,
                make_curve: make_curve.clone(),
                layout,
            }))
        }))
    };
    Some(maker())
}

/// More than the ciphertext of ML-KEM-1024.
const KEM_ROOM: usize = 1600;
/// More than a secret of either half.
const SECRET_ROOM: usize = 128;

struct Hybrid {
    curve: Rc<dyn KeyPair>,
    kem: Rc<dyn KeyPair>,
    make_curve: Rc<RefCell<KeyMaker>>,
    layout: Layout,
}

/// Shares, ciphertexts and secrets all have their halves in the same order.
#[derive(Clone, Copy)]
struct Layout {
    is_kem_first: bool,
    point_bytes: usize,
}

impl Layout {
    /// The curve's half, and the KEM's.
    fn split(self, both: &[u8]) -> Result<(&[u8], &[u8])> {
        let kem_bytes = both.len().checked_sub(self.point_bytes);
        let kem_bytes = kem_bytes.context("the share is too short")?;
        Ok(match self.is_kem_first {
            true => (&both[kem_bytes..], &both[..kem_bytes]),
            false => both.split_at(self.point_bytes),
        })
    }

    fn join(self, curve: &[u8], kem: &[u8], room: &mut [u8]) -> usize {
        let (first, second) = match self.is_kem_first {
            true => (kem, curve),
            false => (curve, kem),
        };
        put(first, room) + put(second, &mut room[first.len()..])
    }
}

impl KeyPair for Hybrid {
    fn share(&self) -> Result<Vec<u8>> {
        let (curve, kem) = (self.curve.share()?, self.kem.share()?);
        let mut both = vec![0; curve.len() + kem.len()];
        self.layout.join(&curve, &kem, &mut both);
        Ok(both)
    }

    fn encapsulator(&self, peer: &[u8]) -> Result<Encapsulate> {
        let (layout, make_curve) = (self.layout, self.make_curve.clone());
        let (point, kem) = layout.split(peer)?;
        let (point, mut encapsulate) = (point.to_vec(), self.kem.encapsulator(kem)?);
        Ok(Box::new(move |sealed, secret| {
            let (mut ciphertext, [mut agreed, mut sent]) = ([0; KEM_ROOM], [[0; SECRET_ROOM]; 2]);
            let own = make_curve.borrow_mut()()?;
            let agreed_bytes = own.agreement(&point)?(&mut agreed)?;
            let (ciphertext_bytes, sent_bytes) = encapsulate(&mut ciphertext, &mut sent)?;
            Ok((
                layout.join(&own.share()?, &ciphertext[..ciphertext_bytes], sealed),
                layout.join(&agreed[..agreed_bytes], &sent[..sent_bytes], secret),
            ))
        }))
    }

    fn decapsulator(&self) -> Result<Step> {
        let (layout, own) = (self.layout, self.curve.clone());
        let mut decapsulate = self.kem.decapsulator()?;
        Ok(Box::new(move |sealed, secret| {
            let (point, ciphertext) = layout.split(sealed)?;
            let [mut agreed, mut received] = [[0; SECRET_ROOM]; 2];
            let agreed_bytes = own.agreement(point)?(&mut agreed)?;
            let received_bytes = decapsulate(ciphertext, &mut received)?;
            Ok(layout.join(&agreed[..agreed_bytes], &received[..received_bytes], secret))
        }))
    }
}
