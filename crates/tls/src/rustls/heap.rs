//! The allocator hooks of rustls, which uses Rust's allocator, and of aws-lc, which has its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Once;

use crate::heap::{note, note_if_counted};

/// aws-lc keeps a block's size before it, in this many bytes.
const PREFIX_BYTES: usize = 8;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The system's allocator, which also reports what is asked of it within [`crate::heap::counted`].
struct Counting;

// SAFETY: every call goes on to the system's allocator, with the same arguments.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        let block = unsafe { System.alloc(layout) };
        note_if_counted(null_mut(), block.cast(), layout.size());
        block
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        let block = unsafe { System.alloc_zeroed(layout) };
        note_if_counted(null_mut(), block.cast(), layout.size());
        block
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        let block = unsafe { System.realloc(old, layout, size) };
        note_if_counted(old.cast(), block.cast(), size);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(block.cast(), null_mut(), 0);
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) };
    }
}

/// Hooks aws-lc's allocator. The hooks do what its own functions do, so they cost the same: a
/// block is wiped when it is freed.
pub fn install() {
    static INSTALLED: Once = Once::new();
    // SAFETY: the hooks lay a block out as aws-lc does, so they can also free its earlier ones.
    INSTALLED.call_once(|| unsafe {
        aws_lc_sys::CRYPTO_set_mem_functions(Some(allocate), Some(reallocate), Some(free));
    });
}

unsafe extern "C" fn allocate(size: usize, _: *const c_char, _: c_int) -> *mut c_void {
    // SAFETY: any size is valid, and a block that was given has room for the prefix.
    unsafe {
        let start = libc::malloc(size.saturating_add(PREFIX_BYTES));
        if start.is_null() {
            return start;
        }
        start.cast::<usize>().write(size);
        note(null_mut(), start, size);
        start.byte_add(PREFIX_BYTES)
    }
}

unsafe extern "C" fn reallocate(
    old: *mut c_void,
    size: usize,
    file: *const c_char,
    line: c_int,
) -> *mut c_void {
    // SAFETY: the library passes a live block, never null, and the copy fits both blocks.
    unsafe {
        let block = allocate(size, file, line);
        if !block.is_null() {
            let old_size = old.byte_sub(PREFIX_BYTES).cast::<usize>().read();
            block.copy_from_nonoverlapping(old, old_size.min(size));
            free(old, file, line);
        }
        block
    }
}

unsafe extern "C" fn free(block: *mut c_void, _: *const c_char, _: c_int) {
    // SAFETY: the library passes a live block, never null, and its prefix has its size.
    unsafe {
        let start = block.byte_sub(PREFIX_BYTES);
        note(start, null_mut(), 0);
        aws_lc_sys::OPENSSL_cleanse(start, start.cast::<usize>().read() + PREFIX_BYTES);
        libc::free(start);
    }
}
