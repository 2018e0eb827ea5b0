//! The `claret` command.

/// Loading and compiling allocate many small things, which the C library's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    claret::command_line()
}
