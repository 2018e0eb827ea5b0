//! What managed code shares with C: `errno`, the C heap and shared libraries.

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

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

/// The file that is loaded at this address, as it was named then.
pub fn module_at(address: usize) -> Option<PathBuf> {
    // SAFETY: it takes any address, and on success the name is a C string.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address as *const _, &mut found) != 0 && !found.dli_fname.is_null();
        is_known.then(|| OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into())
    }
}

/// The program that loads shared libraries. It can also run one that has an entry point.
pub fn dynamic_loader() -> Option<PathBuf> {
    // SAFETY: it has no preconditions.
    module_at(unsafe { libc::getauxval(libc::AT_BASE) } as usize)
}

/// A copy on the C heap, or null.
pub fn duplicate(text: &CStr) -> *mut c_char {
    // SAFETY: it reads a C string.
    unsafe { libc::strdup(text.as_ptr()) }
}

/// Defines the entry point of a shared library, which starts the C library and calls `$main` as C's `main`.
#[macro_export]
macro_rules! library_entry_point {
    ($name:ident => $main:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() -> ! {
            // The System V ABI has the count and the arguments on the stack, and the loader's finalizer in `rdx`.
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "xor ebp, ebp",
                "mov r9, rdx",
                "mov esi, [rsp]",
                "lea rdx, [rsp + 8]",
                "push rsp",
                "push rsp",
                "xor ecx, ecx",
                "xor r8d, r8d",
                "mov rdi, [rip + {main}@GOTPCREL]",
                "call [rip + __libc_start_main@GOTPCREL]",
                "ud2",
                main = sym $main,
            );
            // There the finalizer is in `x0`.
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "mov x29, 0; mov x30, 0; mov x5, x0",
                "ldr x1, [sp]; add x2, sp, 8; mov x3, 0; mov x4, 0; mov x6, sp",
                "adrp x0, :got:{main}; ldr x0, [x0, :got_lo12:{main}]",
                "bl __libc_start_main",
                "udf 0",
                main = sym $main,
            );
        }
    };
}

/// Keeps `malloc` from reserving 64 MB of addresses for each thread.
pub fn use_one_arena() {
    // SAFETY: it takes only numbers.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
}
