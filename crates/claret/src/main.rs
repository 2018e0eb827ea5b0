//! The `claret` command.

/// Loading and compiling allocate many small things, which the C library's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the bindings lack.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

fn main() -> std::process::ExitCode {
    // Importing a large method takes megabytes for a moment, which would otherwise be kept for a second.
    // SAFETY: there is no other thread yet.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 5) };
    // SAFETY: it may be called on any thread at any time.
    claret_cli::main(|| unsafe { libmimalloc_sys::mi_collect(true) })
}
