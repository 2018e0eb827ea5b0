//! The events of the collector, exceptions, locks, the loader and the compiler.

use std::cell::Cell;
use std::time::Duration;

use claret_corelib::prelude::*;
use claret_gc::{Collection, Extent, Request};
use claret_vm::{CompiledCode, Observer, Origin};

use crate::clr::{self, INSTANCE};
use crate::descriptions::{self, MethodInfo};
use crate::event::{self, Event};
use crate::payload::payload;
use crate::session::{self, emit};

/// An allocation is reported for about every so many bytes.
const TICK: u64 = 100 << 10;
/// What programs take for the size of a large object.
const LARGE: usize = 85_000;
pub const OLDEST_GENERATION: u32 = 2;
pub const INDUCED: u32 = 1;

struct Events;

pub fn install() {
    claret_vm::observe(Box::new(Events));
    claret_corelib::on_assembly_load(|assembly| {
        Thread::try_with_current(|cx| {
            emit(Some(cx), &clr::ASSEMBLY_LOAD, || descriptions::assembly(assembly));
            emit(Some(cx), &clr::MODULE_LOAD, || descriptions::module(assembly));
        });
    });
}

impl Observer for Events {
    /// What a pause does is decided within it, so its first events are dated back.
    fn collected(&self, collection: &Collection, request: Request) {
        const FOR_COLLECTION: u32 = 1;
        if !session::is_wanted(&clr::GC_START) {
            return;
        }
        let heap = runtime().heap.counters();
        let summary = heap.last[collection.extent as usize];
        let (number, is_minor) = (summary.number as u32, collection.extent == Extent::Minor);
        let depth = if is_minor { 0 } else { OLDEST_GENERATION };
        let reason = if request == Request::Due { 0 } else { INDUCED };
        let kind = u32::from(collection.extent == Extent::Background);

        let began = event::now() - collection.pause.as_nanos() as u64;
        let early = |kind, payload| session::write(None, Event { time: began, ..Event::of(kind, payload) });
        early(&clr::SUSPEND_BEGIN, payload![FOR_COLLECTION, number - 1, INSTANCE]);
        early(&clr::SUSPEND_END, payload![INSTANCE]);
        early(&clr::GC_START, payload![number, depth, reason, kind, INSTANCE, 0u64]);
        emit(None, &clr::GC_END, || payload![number, depth, INSTANCE]);
        emit(None, &clr::HEAP_STATS, || {
            let (young, old) = if is_minor { (summary.promoted, 0) } else { (0, summary.promoted) };
            let generations = payload![0u64, young, 0u64, 0u64, summary.after.small, old, summary.after.large, 0u64];
            let (finalizable, pinned) = (summary.finalizers_pending, summary.pinned as u32);
            payload![generations[..], 0u64, finalizable, pinned, 0u32, 0u32, INSTANCE, 0u64, 0u64]
        });
        emit(None, &clr::RESTART_BEGIN, || payload![INSTANCE]);
        emit(None, &clr::RESTART_END, || payload![INSTANCE]);
    }

    fn allocated(&self, cx: &Thread, object: Obj) {
        thread_local!(static REPORTED: Cell<Option<u64>> = const { Cell::new(None) });
        let total = cx.allocated_bytes();
        let Some(last) = REPORTED.get() else { return REPORTED.set(Some(total)) };
        let amount = total.saturating_sub(last);
        if amount >= TICK {
            REPORTED.set(Some(total));
            emit(Some(cx), &clr::ALLOCATION_TICK, || {
                let (is_large, class) = (u32::from(object.size() >= LARGE), object.type_handle().address());
                let name = object.ty().to_string();
                payload![amount as u32, is_large, INSTANCE, amount, class, name, 0u32, object.address(), object.size()]
            });
        }
    }

    fn thrown(&self, cx: &Thread, exception: Obj, origin: Origin) {
        const HAS_INNER: u16 = 1;
        const IS_RETHROWN: u16 = 4;
        const IS_EXCEPTION: u16 = 0x10;
        emit(Some(cx), &clr::EXCEPTION_THROWN, || {
            let message = known::Exception::_message.get(exception).map_or(String::new(), Obj::text);
            let has_inner = known::Exception::_innerException.get(exception).is_some();
            let flags =
                IS_EXCEPTION + u16::from(has_inner) * HAS_INNER + u16::from(origin == Origin::Rethrow) * IS_RETHROWN;
            let code = known::Exception::_HResult.get(exception) as u32;
            payload![exception.ty().to_string(), message, 0usize, code, flags, INSTANCE]
        });
    }

    fn contending(&self, cx: &Thread, object: Obj, owner: u32) {
        let describe = || payload![0u8, INSTANCE, object.address(), object.address(), u64::from(owner)];
        emit(Some(cx), &clr::CONTENTION_START, describe);
    }

    fn contended(&self, _: &Thread, waited: Duration) {
        emit(None, &clr::CONTENTION_STOP, || payload![0u8, INSTANCE, waited.as_nanos() as f64]);
    }

    fn installed(&self, code: &CompiledCode) {
        emit(None, &clr::METHOD_LOAD, || MethodInfo::new(code.method, code.address as u64, code.size as u32).0);
    }
}
