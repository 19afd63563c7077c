//! A driver's key pairs: shares for a key exchange, and signers.

use std::cell::Cell;
use std::ffi::{CString, c_int};
use std::rc::Rc;

use anyhow::{Result, bail, ensure};

use super::{Bytes, Function, Object};
use crate::driver::abi::input;
use crate::driver::joint::Driver;
use crate::primitives::{
    Agree, Encapsulate, Key, KeyMaker, KeyPair, Lacking, Reference, Scheme, Step, Verify, put,
};

const KEM_SECRET_BYTES: usize = 32;
/// That of ML-KEM-1024.
const MOST_SHARE_BYTES: usize = 1568;

/// An `enum key_operation`.
#[derive(Clone, Copy)]
enum Operation {
    Public,
    SetPeer,
    Agree,
    Encapsulate,
    Decapsulate,
    Sign,
    SignPss,
    Verify,
    VerifyPss,
    Encrypt,
    Decrypt,
}

/// A `struct key_call`.
#[repr(C)]
struct Call {
    operation: c_int,
    input: Bytes,
    signature: Bytes,
    output: *mut u8,
    room: usize,
}

/// A share or a signer.
struct Driven {
    object: Object,
    work: Function,
    /// How many peers it has been given. It knows only the last.
    peers: Cell<u64>,
}

pub fn maker(driver: &'static Driver, key: &Key) -> Result<KeyMaker> {
    let (name, find) = (name_of(key)?, |name| Function::find(driver, name));
    let (bits, signs) = match key {
        Key::Rsa(bits) => (*bits as usize, true),
        Key::Named(name) => (0, name.starts_with("Ed") || name.contains("-DSA")),
        _ => (0, false),
    };
    let names = match signs {
        true => [
            c"driver_signer_new",
            c"driver_signer_do",
            c"driver_signer_free",
        ],
        false => [
            c"driver_share_new",
            c"driver_share_do",
            c"driver_share_free",
        ],
    };
    let (new, work, free) = (find(names[0])?, find(names[1])?, find(names[2])?);
    let make = move || {
        let name = name.as_ptr() as usize;
        // SAFETY: the name outlives the call, and each function gets what it declares.
        let object = Object::new(free, |place| unsafe {
            match signs {
                true => new.call([name, bits, place]),
                false => new.call([name, place]),
            }
        });
        Ok(Driven::pair(object?, work))
    };
    // A lack shows only when a key is made. That takes seconds for a large one of RSA.
    match key {
        Key::Rsa(1024..) => {
            let name = c"RSA".as_ptr() as usize;
            // SAFETY: as above.
            drop(Object::new(free, |place| unsafe {
                new.call([name, 0, place])
            })?);
        }
        _ => drop(make()?),
    }
    Ok(Box::new(make))
}

pub fn import(driver: &'static Driver, key: &Key, pair: &Reference) -> Result<Rc<dyn KeyPair>> {
    let (name, find) = (name_of(key)?, |name| Function::find(driver, name));
    let (private, public) = pair.export()?;
    let (private, public) = (Bytes::of(&private), Bytes::of(&public));
    let import = find(c"driver_signer_import")?;
    // SAFETY: the name and the keys outlive the call.
    let object = Object::new(find(c"driver_signer_free")?, |place| unsafe {
        import.call([
            name.as_ptr() as usize,
            input(&private),
            input(&public),
            place,
        ])
    });
    Ok(Driven::pair(object?, find(c"driver_signer_do")?))
}

fn name_of(key: &Key) -> Result<CString> {
    Ok(CString::new(match key {
        Key::Named(name) => name.as_str(),
        Key::Curve(name) | Key::Dh(name) => name,
        Key::Rsa(_) => "RSA",
        // Neither library's TLS has it.
        Key::Dsa(_) => bail!(Lacking),
    })?)
}

impl Driven {
    fn pair(object: Object, work: Function) -> Rc<dyn KeyPair> {
        let peers = Cell::new(0);
        Rc::new(Rc::new(Self {
            object,
            work,
            peers,
        }))
    }

    fn call(
        &self,
        operation: Operation,
        [data, signature]: [&[u8]; 2],
        room: &mut [u8],
    ) -> Result<usize> {
        let call = Call {
            operation: operation as c_int,
            input: Bytes::of(data),
            signature: Bytes::of(signature),
            output: room.as_mut_ptr(),
            room: room.len(),
        };
        // SAFETY: the object is live and of the function's type, and each buffer is as long as stated.
        unsafe { self.work.call([self.object.address, input(&call)]) }
    }

    fn step(self: &Rc<Self>, operation: Operation) -> Step {
        let key = self.clone();
        Box::new(move |data, room| key.call(operation, [data, &[]], room))
    }

    fn with_peer(self: &Rc<Self>, peer: &[u8], operation: Operation) -> Result<Agree> {
        self.call(Operation::SetPeer, [peer, &[]], &mut [])?;
        let (key, number) = (self.clone(), self.peers.get() + 1);
        self.peers.set(number);
        Ok(Box::new(move |room| {
            ensure!(key.peers.get() == number, "the key has a newer peer");
            key.call(operation, [&[], &[]], room)
        }))
    }
}

impl KeyPair for Rc<Driven> {
    fn share(&self) -> Result<Vec<u8>> {
        let mut room = [0; MOST_SHARE_BYTES];
        let length = self.call(Operation::Public, [&[], &[]], &mut room)?;
        Ok(room[..length].to_vec())
    }

    fn signer(&self, scheme: Scheme) -> Result<Step> {
        Ok(self.step(match scheme {
            Scheme::Pss => Operation::SignPss,
            _ => Operation::Sign,
        }))
    }

    fn verifier(&self, scheme: Scheme) -> Result<Verify> {
        let key = self.clone();
        let operation = match scheme {
            Scheme::Pss => Operation::VerifyPss,
            _ => Operation::Verify,
        };
        Ok(Box::new(move |message, signature| {
            Ok(key.call(operation, [message, signature], &mut [])? == 1)
        }))
    }

    fn transport(&self) -> Result<(Step, Step)> {
        Ok((self.step(Operation::Encrypt), self.step(Operation::Decrypt)))
    }

    fn agreement(&self, peer: &[u8]) -> Result<Agree> {
        self.with_peer(peer, Operation::Agree)
    }

    fn encapsulator(&self, peer: &[u8]) -> Result<Encapsulate> {
        let mut encapsulate = self.with_peer(peer, Operation::Encapsulate)?;
        Ok(Box::new(move |sealed, secret| {
            let length = encapsulate(sealed)? - KEM_SECRET_BYTES;
            Ok((length, put(&sealed[length..][..KEM_SECRET_BYTES], secret)))
        }))
    }

    fn decapsulator(&self) -> Result<Step> {
        Ok(self.step(Operation::Decapsulate))
    }
}
