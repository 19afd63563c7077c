//! OpenSSL's allocator hooks.

use std::ffi::{c_char, c_int, c_void};

use super::ffi;
use crate::heap::note;

/// Has no effect once the library has allocated anything.
pub(super) fn install() {
    // SAFETY: the hooks pass every call on to the C allocator, as the defaults do.
    unsafe { ffi::CRYPTO_set_mem_functions(allocate, reallocate, free) };
}

unsafe extern "C" fn allocate(size: usize, _: *const c_char, _: c_int) -> *mut c_void {
    // SAFETY: any size is valid.
    let block = unsafe { libc::malloc(size) };
    note(std::ptr::null_mut(), block, size);
    block
}

unsafe extern "C" fn reallocate(
    old: *mut c_void,
    size: usize,
    _: *const c_char,
    _: c_int,
) -> *mut c_void {
    // SAFETY: the library passes null or a live block from these hooks.
    let block = unsafe { libc::realloc(old, size) };
    note(old, block, size);
    block
}

unsafe extern "C" fn free(block: *mut c_void, _: *const c_char, _: c_int) {
    note(block, std::ptr::null_mut(), 0);
    // SAFETY: the library passes null or a live block from these hooks.
    unsafe { libc::free(block) };
}
