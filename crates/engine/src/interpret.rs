//! Running a method's bytecode: warming the method, and answering what the interpreter asks.

use claret_import::Name;
use claret_interp::{AtLoop, Event, Host, InlineCache};
use claret_ir::{CacheKind, Operation, Symbol};
use claret_types::without_loading;
use claret_vm::{Interpreted, Outcome, Registers, Thread, Throws};

use crate::baseline::Baseline;
use crate::options::{CALL_HEAT, Policy};
use crate::{link, recording};

/// The calls on a deep stack that make a method hot.
const DEEP_CALLS: u32 = 4;

impl Interpreted for Baseline {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        let hot = self.options.policy.promotion_heat();
        let is_urgent = self.options.policy == Policy::Adaptive && cx.is_deep();
        if self.warm(if is_urgent { hot / DEEP_CALLS } else { CALL_HEAT }) >= hot
            && let Some(code) = claret_sys::keeping_errno(|| self.driver.promote(cx, self))
        {
            return Outcome::Jump(code);
        }
        self.code.run(cx, self, registers, false)
    }
}

impl Host for Baseline {
    fn resolve(&self, cx: &Thread, symbol: Symbol) -> Throws<usize> {
        let inner = |_| self.continuation.as_ref().and_then(|frame| frame.inner).expect("a callee was saved");
        link::resolve(cx, self.method().lifetime(), &self.names[symbol.index()], &self.failures, &inner)
    }

    fn compile(&self, operation: &Operation) -> Throws<usize> {
        self.driver.operations().entry(operation)
    }

    fn answer(&self, cache: &InlineCache, table: usize) -> Option<usize> {
        without_loading(|| match (cache.kind, &self.names[cache.symbol.index()]) {
            (CacheKind::Call, &Name::MethodHandle(method)) => {
                Some(claret_vm::virtual_entry(self.class(table)?.resolve_virtual(method).ok()?).address())
            }
            (CacheKind::Cast, &Name::TypeHandle(target)) => {
                self.class(table)?.decides_cast_to(target).ok()?.map(|passes| if passes { usize::MAX } else { 0 })
            }
            _ => None,
        })
    }

    fn at_loop(&self, cx: &Thread, il_offset: u32, turns: u32) -> AtLoop {
        // Continuations share the trees and the loop entries of the method's own bytecode.
        Baseline::of(self.method()).map_or(AtLoop::Stay, |own| self.driver.at_loop(cx, own, il_offset, turns))
    }

    fn loop_period(&self) -> u32 {
        self.options.policy.replacement_turns().min(if self.continuation.is_some() { 16 } else { 256 })
    }

    fn record(&self, event: Event) -> bool {
        recording::record(self, event)
    }

    fn recorded_callee(&self, il_offset: u32, address: usize) -> usize {
        recording::recorded_callee(il_offset, address)
    }

    fn looped(&self, turns: u32) {
        self.warm(turns);
    }
}
