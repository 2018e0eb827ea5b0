//! `System.Runtime.JitInfo`.

use std::cell::Cell;
use std::time::Duration;

use parking_lot::Mutex;

use crate::prelude::*;

#[derive(Clone, Copy)]
struct Totals {
    methods: u64,
    il_bytes: usize,
    time: Duration,
}

const NONE: Totals = Totals { methods: 0, il_bytes: 0, time: Duration::ZERO };
static PROCESS: Mutex<Totals> = Mutex::new(NONE);
thread_local!(static THREAD: Cell<Totals> = const { Cell::new(NONE) });

/// Records that this thread has compiled a method.
pub fn count_compilation(il_bytes: usize, time: Duration) {
    let add =
        |sum: Totals| Totals { methods: sum.methods + 1, il_bytes: sum.il_bytes + il_bytes, time: sum.time + time };
    THREAD.set(add(THREAD.get()));
    let mut process = PROCESS.lock();
    *process = add(*process);
}

fn totals(of_thread: bool) -> Totals {
    if of_thread { THREAD.get() } else { *PROCESS.lock() }
}

#[fcall("JitInfo::GetCompiledMethodCount")]
fn methods(_: &Thread, of_thread: bool) -> u64 {
    totals(of_thread).methods
}

#[fcall("JitInfo::GetCompiledILBytes")]
fn il_bytes(_: &Thread, of_thread: bool) -> usize {
    totals(of_thread).il_bytes
}

#[fcall("JitInfo::GetCompilationTimeInTicks")]
fn ticks(_: &Thread, of_thread: bool) -> u64 {
    (totals(of_thread).time.as_nanos() / 100) as u64
}
