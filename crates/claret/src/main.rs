//! The `claret` command.

/// Loading and compiling allocate many small things, which the C library's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // SAFETY: it may be called on any thread at any time.
    claret_cli::main(|| unsafe { libmimalloc_sys::mi_collect(true) })
}
