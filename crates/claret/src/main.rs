//! The `claret` command.

use libmimalloc_sys::{mi_option_set, mi_option_t};

/// Loading and compiling allocate many small things, which the C library's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rust allocates before `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static CONFIGURE: extern "C" fn() = configure_allocators;

extern "C" fn configure_allocators() {
    // The bindings lack these two of `mi_option_t`.
    const PURGE_DELAY_IN_MS: mi_option_t = 15;
    const ARENA_RESERVE_IN_KB: mi_option_t = 23;
    // Importing a large method takes megabytes for a moment, which would otherwise be kept for a second.
    // SAFETY: there is no other thread yet.
    unsafe { mi_option_set(PURGE_DELAY_IN_MS, 5) };
    // Both allocators reserve a gigabyte or more of addresses that they seldom use.
    if claret_sys::limits::address_space() != usize::MAX {
        // SAFETY: the same.
        unsafe { mi_option_set(ARENA_RESERVE_IN_KB, 32 << 10) };
        claret_sys::c_library::use_one_arena();
    }
}

fn main() -> std::process::ExitCode {
    // SAFETY: it may be called on any thread at any time.
    claret_cli::main(|| unsafe { libmimalloc_sys::mi_collect(true) })
}
