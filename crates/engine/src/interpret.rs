//! Running a method's bytecode: warming the method, and answering what the interpreter asks.

use claret_import::Name;
use claret_interp::{AtLoop, CALL_HEAT, CacheSite, Event, Host};
use claret_ir::{CacheKind, Operation, Symbol};
use claret_types::without_loading;
use claret_vm::{Interpreted, Outcome, Registers, Thread, Throws};

use crate::baseline::Baseline;
use crate::options::Policy;
use crate::{link, recording};

/// The calls on a deep stack that make a method hot.
const DEEP_CALLS: u32 = 4;

impl Interpreted for Baseline {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        let policy = self.driver.options().policy;
        let (hot, is_urgent) = (policy.promotion_heat(), policy == Policy::Adaptive && cx.is_deep());
        let heat = self.routine.warm(if is_urgent { hot / DEEP_CALLS } else { CALL_HEAT });
        if heat >= hot
            && let Some(code) = claret_sys::keeping_errno(|| self.driver.promote(cx, self))
        {
            self.routine.review_at(self, 0);
            return Outcome::Jump(code);
        }
        self.routine.review_at(self, if heat < hot { hot } else { self.heat().saturating_add(policy.review_heat()) });
        self.routine.run(cx, self, registers, false)
    }

    fn routine(&'static self) -> usize {
        self.routine.address()
    }
}

impl Host for Baseline {
    fn resolve(&self, cx: &Thread, symbol: Symbol) -> Throws<usize> {
        let inner = |_| self.continuation().and_then(|frame| frame.inner).expect("a callee was saved");
        let failures = self.past().map_or(&[][..], |career| &career.failures);
        link::resolve(cx, self.method().lifetime(), &*self.name(symbol)?, failures, &inner)
    }

    fn compile(&self, operation: &Operation) -> Throws<usize> {
        self.driver.operations().entry(operation)
    }

    fn answer(&self, site: CacheSite, table: usize) -> Option<usize> {
        without_loading(|| match (site.kind, &*self.name(site.symbol).ok()?) {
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
        self.driver.options().policy.replacement_turns().min(if self.continuation().is_some() { 16 } else { 256 })
    }

    fn record(&self, event: Event) -> bool {
        recording::record(self, event)
    }

    fn recorded_callee(&self, il_offset: u32, address: usize) -> usize {
        recording::recorded_callee(il_offset, address)
    }
}
