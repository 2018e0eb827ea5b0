//! `System.GC`, handles and finalization.
//!
//! The collector has two generations, which programs see as 0 and 2.

mod finalizer;
mod handles;
mod memory_info;
mod notifications;
mod settings;
mod weak_reference;

use claret_gc::Generation;

pub use finalizer::{await_finalizers, finalizers_pending, is_finalized_in_domain};
pub use handles::Weak;

use crate::prelude::*;

const MAX_GENERATION: i32 = 2;

#[qcall("GCInterface_Collect")]
fn collect(cx: &Thread, generation: i32, mode: i32, _low_memory: u8) {
    const ONLY_IF_PRODUCTIVE: i32 = 4;
    if mode & ONLY_IF_PRODUCTIVE == 0 {
        settings::note_induced_collection();
        // What would be in generation 1 is old here.
        cx.collect(if generation == 0 { Generation::Minor } else { Generation::Major });
    }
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

/// The special collections are the background and compacting ones, which never happen.
#[fcall("GC::_CollectionCount")]
fn collection_count(_: &Thread, generation: i32, only_special: bool) -> i32 {
    match generation {
        _ if only_special || generation > MAX_GENERATION => 0,
        0 => collections() as i32,
        _ => runtime().heap.counters().major_collections as i32,
    }
}

/// Every array is zeroed and none moves, so the flags change nothing.
#[qcall("GCInterface_AllocateNewArray")]
fn allocate_array(cx: &Thread, ty: TypeHandle, length: i32, _flags: i32, result: ObjectOnStack) -> Throws<()> {
    cx.new_vector(ty, length as isize).map(|array| result.set(Some(array)))
}

#[qcall("GCInterface_AddMemoryPressure")]
fn add_pressure(cx: &Thread, bytes: i64) {
    if let Some(generation) = runtime().heap.add_pressure(bytes) {
        cx.collect(generation);
    }
}

#[qcall("GCInterface_RemoveMemoryPressure")]
fn remove_pressure(_: &Thread, bytes: i64) {
    runtime().heap.add_pressure(-bytes);
}

/// The memory that CoreLib registers is on a stack, and stacks are scanned whole.
#[leaf("GCFrameRegistration::RegisterForGCReporting", "GCFrameRegistration::UnregisterForGCReporting")]
extern "C" fn register_frame(_: usize) {}
