//! The password of the SRP suites (RFC 5054), which the `openssl` crate does not bind.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use foreign_types::{ForeignType, ForeignTypeRef};
use openssl::bn::BigNum;
use openssl::ex_data::Index;
use openssl::ssl::{SslContext, SslContextBuilder, SslRef};
use openssl_sys::{BIGNUM, SSL, SSL_CTX};
use tlscost_model::settings::TlsSettings;

use crate::Psk;
use crate::suites::{self, Exchange};

const FATAL_ALERT: c_int = 2;

#[repr(C)]
struct Group {
    id: *const c_char,
    generator: *const BIGNUM,
    prime: *const BIGNUM,
}

type UserCallback = unsafe extern "C" fn(*mut SSL, *mut c_int, *mut c_void) -> c_int;

unsafe extern "C" {
    fn SRP_get_default_gN(id: *const c_char) -> *const Group;
    fn SRP_create_verifier_BN(
        user: *const c_char,
        password: *const c_char,
        salt: *mut *mut BIGNUM,
        verifier: *mut *mut BIGNUM,
        prime: *const BIGNUM,
        generator: *const BIGNUM,
    ) -> c_int;
    fn SSL_CTX_set_srp_username(context: *mut SSL_CTX, name: *const c_char) -> c_int;
    fn SSL_CTX_set_srp_password(context: *mut SSL_CTX, password: *const c_char) -> c_int;
    fn SSL_CTX_set_srp_username_callback(context: *mut SSL_CTX, callback: UserCallback) -> c_int;
    fn SSL_set_srp_server_param(
        ssl: *mut SSL,
        prime: *const BIGNUM,
        generator: *const BIGNUM,
        salt: *mut BIGNUM,
        verifier: *mut BIGNUM,
        info: *mut c_char,
    ) -> c_int;
}

/// Made once, as a real server stores it, so that no handshake pays for it.
struct Verifier {
    salt: BigNum,
    value: BigNum,
}

static VERIFIER: LazyLock<Index<SslContext, Verifier>> =
    LazyLock::new(|| SslContext::new_ex_index().expect("an index needs only memory"));

pub fn set_password(
    context: &mut SslContextBuilder,
    settings: &TlsSettings,
    psk: &Psk,
) -> Result<()> {
    let Some((user, password)) = login(settings, psk)? else {
        return Ok(());
    };
    // SAFETY: the library copies both strings.
    let is_set = unsafe {
        SSL_CTX_set_srp_username(context.as_ptr(), user.as_ptr()) == 1
            && SSL_CTX_set_srp_password(context.as_ptr(), password.as_ptr()) == 1
    };
    ensure!(is_set, "the library refuses the SRP user name");
    Ok(())
}

pub fn set_verifier(
    context: &mut SslContextBuilder,
    settings: &TlsSettings,
    psk: &Psk,
) -> Result<()> {
    let Some((user, password)) = login(settings, psk)? else {
        return Ok(());
    };
    let (mut salt, mut value) = (null_mut(), null_mut());
    // SAFETY: on success both numbers are new and ours.
    let verifier = unsafe {
        let Group {
            prime, generator, ..
        } = *group();
        let made = SRP_create_verifier_BN(
            user.as_ptr(),
            password.as_ptr(),
            &mut salt,
            &mut value,
            prime,
            generator,
        );
        ensure!(made == 1, "the library cannot make an SRP verifier");
        Verifier {
            salt: BigNum::from_ptr(salt),
            value: BigNum::from_ptr(value),
        }
    };
    context.set_ex_data(*VERIFIER, verifier);
    // SAFETY: the callback has the signature that the library expects.
    unsafe { SSL_CTX_set_srp_username_callback(context.as_ptr(), on_user) };
    Ok(())
}

/// None unless the settings name an SRP suite.
fn login(settings: &TlsSettings, psk: &Psk) -> Result<Option<(CString, CString)>> {
    let mut named = settings.ciphers().filter_map(suites::by_name);
    if !named.any(|suite| suite.exchange == Exchange::Srp) {
        return Ok(None);
    }
    Ok(Some((
        CString::new(psk.identity.as_str())?,
        CString::new(hex::encode(&psk.key))?,
    )))
}

fn group() -> &'static Group {
    // SAFETY: "2048" names one of the library's static groups.
    unsafe { &*SRP_get_default_gN(c"2048".as_ptr()) }
}

/// Any other user fails later, since the verifier is bound to the name.
unsafe extern "C" fn on_user(ssl: *mut SSL, _alert: *mut c_int, _: *mut c_void) -> c_int {
    // SAFETY: the library passes a live connection, and copies the numbers.
    let is_set = unsafe {
        SslRef::from_ptr(ssl)
            .ssl_context()
            .ex_data(*VERIFIER)
            .is_some_and(|Verifier { salt, value }| {
                SSL_set_srp_server_param(
                    ssl,
                    group().prime,
                    group().generator,
                    salt.as_ptr(),
                    value.as_ptr(),
                    null_mut(),
                ) == 1
            })
    };
    if is_set { 0 } else { FATAL_ALERT }
}
