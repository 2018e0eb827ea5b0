//! `System.GC`, handles and finalization.
//!
//! The collector has two generations, which programs see as 0 and 2.

mod finalizer;
mod handles;
mod memory_info;
mod notifications;
mod settings;
mod weak_reference;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use claret_gc::Request;

pub use finalizer::{await_finalizers, finalizers_pending, is_finalized_in_domain};
pub use handles::Weak;

use crate::prelude::*;

const MAX_GENERATION: i32 = 2;

/// The minor collections that have been asked for as collections of generation 1.
static OF_GENERATION_1: AtomicU64 = AtomicU64::new(0);

/// A negative generation means all.
#[qcall("GCInterface_Collect")]
fn collect(cx: &Thread, generation: i32, mode: i32, _low_memory: u8) {
    const NON_BLOCKING: i32 = 1;
    const ONLY_IF_PRODUCTIVE: i32 = 4;
    const COMPACTING: i32 = 8;
    const AGGRESSIVE: i32 = 16;
    /// What would be in generation 1 is old here, and tracing this much takes no longer than a collection of that does.
    const CHEAP: usize = 8 << 20;
    if mode & ONLY_IF_PRODUCTIVE != 0 {
        return;
    }
    settings::note_induced_collection();
    let request = match generation {
        0 => Request::Minor,
        1 if runtime().heap.counters().old <= CHEAP => Request::Full,
        1 => Request::Minor,
        _ if mode & AGGRESSIVE != 0 => Request::Aggressive,
        _ if mode & NON_BLOCKING != 0 => Request::Major,
        _ if mode & COMPACTING != 0 => Request::Compacting,
        _ => Request::Full,
    };
    // SAFETY: it has no object.
    unsafe { cx.bare(|| cx.collect(request)) };
    OF_GENERATION_1.fetch_add(u64::from(generation == 1 && request == Request::Minor), Relaxed);
}

#[fcall("GC::GetMaxGeneration")]
fn max_generation(_: &Thread) -> i32 {
    MAX_GENERATION
}

#[fcall("GC::GetGenerationInternal")]
fn generation(_: &Thread, object: Obj) -> u32 {
    runtime().heap.generation_of(object.address())
}

fn collections() -> u64 {
    let counters = runtime().heap.counters();
    counters.minor_collections + counters.major_collections
}

/// The special collections are the background ones.
#[fcall("GC::_CollectionCount")]
fn collection_count(_: &Thread, generation: i32, only_special: bool) -> i32 {
    let counters = runtime().heap.counters();
    (match generation {
        MAX_GENERATION if only_special => counters.background_collections,
        _ if only_special || generation > MAX_GENERATION => 0,
        0 => counters.minor_collections + counters.major_collections,
        1 => counters.major_collections + OF_GENERATION_1.load(Relaxed),
        _ => counters.major_collections,
    }) as i32
}

/// Every array is zeroed, whatever the flags say.
#[qcall("GCInterface_AllocateNewArray")]
fn allocate_array(cx: &Thread, ty: TypeHandle, length: i32, flags: i32, result: ObjectOnStack) -> Throws<()> {
    const PINNED: i32 = 0x40;
    let array = cx.new_vector(ty, length as isize)?;
    result.set(Some(if flags & PINNED != 0 { array.pinned() } else { array }));
    Ok(())
}

#[qcall("GCInterface_AddMemoryPressure")]
fn add_pressure(cx: &Thread, bytes: i64) {
    if runtime().heap.add_pressure(bytes) {
        cx.collect(Request::Due);
    }
}

#[qcall("GCInterface_RemoveMemoryPressure")]
fn remove_pressure(_: &Thread, bytes: i64) {
    runtime().heap.add_pressure(-bytes);
}

/// The memory that CoreLib registers comes from `localloc`, and so is on the side stack, which is scanned whole.
#[leaf("GCFrameRegistration::RegisterForGCReporting", "GCFrameRegistration::UnregisterForGCReporting")]
extern "C" fn register_frame(_: usize) {}
