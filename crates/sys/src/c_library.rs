//! What managed code shares with C: `errno`, the C heap and shared libraries.

use std::cell::Cell;
use std::ffi::CStr;

/// For compiled code, which calls them directly.
pub use libc::{memmove, memset};

#[inline]
fn with_errno<R>(work: impl FnOnce(&Cell<i32>) -> R) -> R {
    // SAFETY: the location is this thread's own and lives as long as it, and a cell has its content's layout.
    work(unsafe { &*libc::__errno_location().cast::<Cell<i32>>() })
}

#[inline]
pub fn errno() -> i32 {
    with_errno(Cell::get)
}

#[inline]
pub fn set_errno(code: i32) {
    with_errno(|errno| errno.set(code));
}

/// Runs `work` and restores `errno`, which managed code may be about to read.
#[inline]
pub fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    with_errno(|errno| {
        let saved = errno.get();
        let result = work();
        errno.set(saved);
        result
    })
}

/// Zeroed memory that C's `free` takes, or null.
pub fn allocate(size: usize) -> *mut u8 {
    // SAFETY: it takes any size.
    unsafe { libc::calloc(size.max(1), 1).cast() }
}

/// # Safety
/// `block` must be null or from the C heap, and never used again.
pub unsafe fn free(block: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { libc::free(block.cast()) }
}

/// The handle of a shared library, or the system's account of why it did not load.
///
/// # Safety
/// The library's initializers run, and may do anything.
pub unsafe fn open_library(path: &CStr) -> Result<usize, String> {
    // SAFETY: the caller's promise. After a failure there is an error, which is a C string.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        if library.is_null() {
            Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        } else {
            Ok(library as usize)
        }
    }
}

/// # Safety
/// `library` must be the handle of an open library.
pub unsafe fn find_symbol(library: usize, name: &CStr) -> Option<usize> {
    // SAFETY: the caller's promise.
    let address = unsafe { libc::dlsym(library as *mut _, name.as_ptr()) };
    (!address.is_null()).then_some(address as usize)
}

/// Returns whether it could.
///
/// # Safety
/// `library` must be the handle of an open library, whose code is not used again through this handle.
pub unsafe fn close_library(library: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { libc::dlclose(library as *mut _) == 0 }
}
