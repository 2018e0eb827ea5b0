//! The `claret` command.

mod background;
mod baseline;
mod cli;
mod jit;
mod link;
mod speculation;
mod stats;
mod tiers;

use std::error::Error;
use std::process::ExitCode;

use claret_corelib::{CoreLibrary, Program};
use claret_host::App;
use claret_vm::{Runtime, Thread};

use crate::cli::Run;
use crate::jit::Jit;
use crate::tiers::Tiers;

/// Loading and compiling allocate many small things, which the C library's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Err(error) = run(cli::parse());
    eprintln!("claret: {}", error.to_string().trim_end());
    ExitCode::FAILURE
}

/// Returns only if the program cannot be started.
fn run(options: Run) -> Result<std::convert::Infallible, Box<dyn Error>> {
    let program = Program::load(App::resolve(&options.program)?)?;
    let heap = claret_gc::Config { stress: options.gc_stress, limit: None };
    Runtime::start(
        program.loader,
        heap,
        Box::new(Tiers::start(options.tier, Jit::new(options.tier.enough_calls(), options.dump))),
        Box::new(CoreLibrary),
    )?;
    let at_exit = Box::new(move || options.stats.iter().for_each(|path| stats::write(path)));
    Ok(Thread::enter(None, |cx| program.run(cx, &options.arguments, at_exit))?)
}
