//! Machine-independent passes over the IR.
//!
//! Every method is optimized at its first call, so each pass takes about linear time and none recurses over
//! the flow graph. No pass makes an address that the program did not compute and then uses it: a byref
//! keeps alive, and moves with, only the object that it points into.
#![forbid(unsafe_code)]

mod alias;
mod barriers;
mod cleanup;
mod cold;
mod dce;
mod divide;
mod duplicate;
mod editor;
mod hoist;
mod invert;
mod peel;
mod polls;
mod promote;
mod ranges;
mod select;
mod simplify;
mod sink;
#[cfg(test)]
mod tests;
mod thread;
mod unroll;
mod vectorize;
mod version;

use claret_ir::{Function, Ty};

use editor::Editor;

/// Simplifying frees slots and settles branches, which gives it more to simplify. Few methods need three rounds.
const MAX_ROUNDS: usize = 6;
const MAX_UNROLLED_DEPTH: usize = 2;

/// A pass says whether it changed anything that the passes after it could build on.
struct Pass {
    name: &'static str,
    run: fn(&mut Editor) -> bool,
}

macro_rules! passes {
    ($($constant:ident = $module:ident;)*) => {
        $(const $constant: Pass = Pass { name: stringify!($module), run: $module::run };)*
        #[cfg(test)]
        const PASSES: &[Pass] = &[$($constant),*];
    };
}

passes! {
    BARRIERS = barriers;
    CLEANUP = cleanup;
    COLD = cold;
    DCE = dce;
    DIVIDE = divide;
    HOIST = hoist;
    INVERT = invert;
    PEEL = peel;
    POLLS = polls;
    PROMOTE = promote;
    RANGES = ranges;
    SELECT = select;
    SIMPLIFY = simplify;
    SINK = sink;
    THREAD = thread;
    UNROLL = unroll;
    VECTORIZE = vectorize;
    VERSION = version;
}

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether objects are promoted, as well as slots.
    pub escape_analysis: bool,
    /// What loops are vectorized with: 128 or 256 bits.
    pub vector: Ty,
}

impl Default for Options {
    fn default() -> Options {
        Options { escape_analysis: true, vector: Ty::V128 }
    }
}

/// Optimizes a function that [`claret_ir::verify`] accepts, and makes its loops poll.
pub fn optimize(f: &mut Function, options: Options) {
    let mut e = Editor::new(f);
    e.options = options;
    e.run(&CLEANUP);
    e.run(&PROMOTE);
    for _ in 0..MAX_ROUNDS {
        e.run(&SIMPLIFY);
        e.run(&DCE);
        e.run(&CLEANUP);
        if !(e.run(&THREAD) | e.run(&PROMOTE)) {
            break;
        }
    }

    // Ranges come before inversion, while a loop's test still dominates its body.
    let mut changed = e.run(&RANGES);
    if changed {
        e.run(&CLEANUP);
    }
    e.run(&COLD);
    if e.cfg().has_cycle() {
        if e.run(&INVERT) {
            e.run(&CLEANUP);
        }
        e.run(&HOIST);
        e.run(&SIMPLIFY);
        for _ in 0..MAX_UNROLLED_DEPTH {
            if !e.run(&UNROLL) {
                break;
            }
            for pass in [&CLEANUP, &SIMPLIFY, &DCE, &CLEANUP, &PROMOTE, &HOIST] {
                e.run(pass);
            }
        }
        if e.run(&PEEL) {
            for pass in [&CLEANUP, &SIMPLIFY, &DCE, &CLEANUP, &HOIST] {
                e.run(pass);
            }
        }
        changed = true;
    }
    if changed {
        e.run(&DCE);
        e.run(&CLEANUP);
    }
    if e.run(&SELECT) {
        e.run(&CLEANUP);
    }
    if e.cfg().has_cycle() {
        e.run(&VECTORIZE);
        if e.run(&VERSION) {
            for pass in [&CLEANUP, &SIMPLIFY, &DCE, &CLEANUP] {
                e.run(pass);
            }
        }
    }
    e.run(&DIVIDE);
    e.run(&POLLS);
    e.run(&BARRIERS);
    if e.cfg().has_cycle() {
        e.run(&SINK);
    }
    e.finish();
}

/// Only what saves the back end more time than it takes, and what code cannot do without.
pub fn optimize_quickly(f: &mut Function) {
    let mut e = Editor::new(f);
    e.options.escape_analysis = false;
    for pass in [&CLEANUP, &PROMOTE, &SIMPLIFY, &DCE, &CLEANUP, &COLD, &POLLS, &BARRIERS] {
        e.run(pass);
    }
    e.finish();
}
