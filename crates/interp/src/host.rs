//! What bytecode needs from whoever made it.

use claret_ir::{Operation, Symbol};
use claret_vm::{Thread, Throws};

use crate::CacheSite;

pub trait Host: Sync {
    fn resolve(&self, cx: &Thread, symbol: Symbol) -> Throws<usize>;

    /// The address of the code of [`Operation::function`].
    fn compile(&self, operation: &Operation) -> Throws<usize>;

    /// What a cache is to answer for a method table, if that can be told without loading anything: a stable address
    /// for a call, and a mask of the object's bits for a cast.
    fn answer(&self, site: CacheSite, table: usize) -> Option<usize>;

    /// Asked now and then while a frame loops, unless it is being recorded.
    fn at_loop(&self, cx: &Thread, il_offset: u32, turns: u32) -> AtLoop;

    /// The turns between two such questions, a power of two.
    fn loop_period(&self) -> u32;

    /// Returns whether the frame is to go on reporting.
    fn record(&self, event: Event) -> bool;

    /// The address that a frame which is being recorded calls in place of this one.
    fn recorded_callee(&self, il_offset: u32, address: usize) -> usize;
}

pub enum AtLoop {
    Stay,
    /// Report each [`Event`] from here on.
    Record,
    /// This code finishes the method from the loop's header, given an array of its variables' addresses.
    Enter(usize),
}

/// A step of a frame that is being recorded, by IL offset.
#[derive(Clone, Copy)]
pub enum Event {
    Block(u32),
    /// What an inline cache was asked about.
    Key(u32, usize),
    Exception,
    End,
}
