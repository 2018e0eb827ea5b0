//! Collectible lifetimes: what keeps one going, and freeing its types and code when nothing does.
//!
//! An object, the *keeper*, stands for each. Instances of its types, delegates and frames in its code, and its
//! reflection objects all reach the keeper. Its statics are roots only while that is alive.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::*;

use claret_gc::{Handle, HandleKind};
use claret_metadata::Kept;
use claret_types::Lifetime;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::Part;
use crate::{Domain, Obj, Root, Thread, cast, runtime, statics};

/// The most memory that a lifetime takes ahead of its need.
const LARGEST_STEP: usize = 64 << 10;

/// What the VM has for a collectible lifetime.
struct Record {
    keeper: usize,
    handle: Handle,
    /// The number of the domain in which it began.
    domain: u32,
    resources: Mutex<Resources>,
}

#[derive(Default)]
struct Resources {
    /// Of each [`Part`] of the code space: all that it has taken, and what it has not used of the latest.
    chunks: [Vec<Range<usize>>; 2],
    unused: [Range<usize>; 2],
    handles: Vec<Handle>,
    /// The statics that go when its domain does.
    statics: Vec<Range<usize>>,
    /// The addresses of its method tables, which profiles may hold long after.
    tables: FxHashSet<usize>,
    /// The native memory that the collector has been told of.
    pressure: usize,
}

/// By keeper.
#[derive(Default)]
pub(crate) struct Lifetimes(Mutex<FxHashMap<usize, Lifetime>>);

fn record(lifetime: Lifetime) -> Option<&'static Record> {
    // SAFETY: it is null, or `begin_lifetime` stored a record that the lifetime keeps.
    unsafe { (lifetime.runtime().load(Acquire) as *const Record).as_ref() }
}

impl Thread {
    /// A lifetime that ends when `keeper`, which must stand for no other, is collected.
    pub fn begin_lifetime(&self, keeper: Obj) -> Lifetime {
        let lifetime = Lifetime::collectible(|user, needed| _ = self::keeper(needed).map(|it| keep_alive(user, it)));
        let handle = runtime().heap.handles().alloc(HandleKind::Keeper, keeper.address());
        let record = lifetime.keep(Record {
            keeper: keeper.address(),
            handle,
            domain: self.domain().id,
            resources: Mutex::default(),
        });
        lifetime.runtime().store(std::ptr::from_ref(record) as usize, Release);
        runtime().lifetimes.0.lock().insert(keeper.address(), lifetime);
        add_pressure(lifetime, 2 << 10);
        lifetime
    }
}

/// The object that keeps a collectible lifetime going.
pub fn keeper(lifetime: Lifetime) -> Option<Obj> {
    // SAFETY: the collection that reclaims a keeper ends its lifetime.
    unsafe { Obj::from_address(record(lifetime)?.keeper) }
}

/// Keeps a lifetime going from outside the heap and the stacks.
pub struct Hold(#[expect(dead_code, reason = "it is a root")] Option<Root>);

impl Hold {
    pub fn new(lifetime: Lifetime) -> Hold {
        Hold(keeper(lifetime).map(Root::new))
    }
}

/// An object that lives as long as some lifetime.
#[derive(Clone, Copy)]
pub struct Lasting(usize);

impl Lasting {
    pub fn get(self) -> Obj {
        // SAFETY: it is kept in that lifetime's own tables.
        unsafe { Obj::from_address(self.0) }.expect("it is not null")
    }
}

/// Keeps an object alive and in place until a lifetime ends, without making that last.
pub fn keep_alive(lifetime: Lifetime, object: Obj) -> Lasting {
    let handles = runtime().heap.handles();
    match record(lifetime) {
        Some(record) => {
            record.resources.lock().handles.push(handles.alloc_dependent(record.keeper, object.pinned().address()))
        }
        None => _ = handles.alloc(HandleKind::Strong, object.address()),
    }
    Lasting(object.address())
}

/// Tells the collector of native memory that it can free by ending a lifetime.
pub fn add_pressure(lifetime: Lifetime, bytes: usize) {
    if let Some(record) = record(lifetime) {
        record.resources.lock().pressure += bytes;
        runtime().heap.add_pressure(bytes as i64);
    }
}

/// The lifetime of the code, entry or method table at an address, which is permanent if there is none.
pub fn lifetime_at(address: usize) -> Lifetime {
    let keeper = runtime().code.memory.range().contains(&address).then(|| runtime().heap.keeper_at(address)).flatten();
    keeper.map_or(Lifetime::PERMANENT, |keeper| runtime().lifetimes.0.lock()[&keeper])
}

pub(crate) fn add_table(lifetime: Lifetime, address: usize) {
    record(lifetime).map(|record| record.resources.lock().tables.insert(address));
}

pub(crate) fn has_table(lifetime: Lifetime, address: usize) -> bool {
    record(lifetime).is_some_and(|record| record.resources.lock().tables.contains(&address))
}

pub(crate) fn all_tables() -> Vec<usize> {
    let all = runtime().lifetimes.0.lock();
    all.values().filter_map(|&lifetime| record(lifetime)).flat_map(|it| it.resources.lock().tables.clone()).collect()
}

pub fn began_in(lifetime: Lifetime, domain: &Domain) -> bool {
    record(lifetime).is_some_and(|record| record.domain == domain.id)
}

pub(crate) fn add_statics(lifetime: Lifetime, statics: Range<usize>) {
    record(lifetime).into_iter().for_each(|record| record.resources.lock().statics.push(statics.clone()));
}

/// Zeroes the statics of an unloaded domain's types, so that a stale reference to one of those holds little.
pub(crate) fn clear_statics(domain: &Domain) {
    let all = runtime().lifetimes.0.lock();
    for record in all.values().filter_map(|&lifetime| record(lifetime)).filter(|record| record.domain == domain.id) {
        // SAFETY: they last as long as the lifetime, and no thread is in the domain.
        record.resources.lock().statics.iter().for_each(|it| unsafe { (it.start as *mut u8).write_bytes(0, it.len()) });
    }
}

/// Room in the code space. Data is zeroed.
pub(crate) fn allocate(lifetime: Lifetime, part: Part, size: usize) -> io::Result<usize> {
    /// The loader's and the interpreter's data, which grow with code and method tables but are not counted themselves.
    const OVERHEAD: usize = 4;
    let (space, size) = (&runtime().code, size.next_multiple_of(crate::code::ALIGNMENT));
    let Some(record) = record(lifetime) else { return space.take_for_good(part, size) };
    let Resources { chunks, unused, pressure, .. } = &mut *record.resources.lock();
    let (chunks, unused) = (&mut chunks[part as usize], &mut unused[part as usize]);
    if unused.len() < size {
        let step = size.max(chunks.last().map_or(0, |last| 2 * last.len()).min(LARGEST_STEP));
        *unused = space.take(part, step).map(|start| start..start + step)?;
        chunks.push(unused.clone());
        // SAFETY: `end_collected` removes it.
        unsafe { runtime().heap.add_kept_memory(unused.clone(), record.keeper) };
        *pressure += OVERHEAD * step;
        runtime().heap.add_pressure((OVERHEAD * step) as i64);
    }
    unused.start += size;
    Ok(unused.start - size)
}

/// What lifetimes that have ended kept. No thread can reach any of it.
#[derive(Default)]
pub(crate) struct Remains(Vec<(Kept, Resources)>);

/// Ends the lifetimes whose keepers a major collection has just reclaimed. Every thread must still be stopped.
pub(crate) fn end_collected<'a>(threads: impl Iterator<Item = &'a Thread>) -> Remains {
    let runtime = runtime();
    let has_ended = |lifetime: Lifetime| record(lifetime).is_some_and(|record| record.handle.get() == 0);
    let any_has_ended = runtime.lifetimes.0.lock().values().copied().any(has_ended);
    if !any_has_ended {
        return Remains::default();
    }
    runtime.engine.unloading(&has_ended);
    statics::forget(threads, &has_ended);
    cast::forget(&|address| has_ended(lifetime_at(address)));
    let ended = Vec::from_iter(runtime.lifetimes.0.lock().extract_if(|_, lifetime| has_ended(*lifetime)));
    let end = |(_, lifetime): (usize, Lifetime)| {
        let record = record(lifetime).expect("it is collectible");
        let resources = std::mem::take(&mut *record.resources.lock());
        resources.handles.iter().chain([&record.handle]).for_each(|&handle| runtime.heap.handles().free(handle));
        resources.chunks.iter().flatten().for_each(|chunk| runtime.heap.remove_kept_memory(chunk.start));
        for chunk in &resources.chunks[Part::Code as usize] {
            runtime.code.uninstall(chunk);
            runtime.thunks.remove_batches(chunk);
        }
        runtime.heap.add_pressure(-(resources.pressure as i64));
        (lifetime.end(), resources)
    };
    Remains(ended.into_iter().map(end).collect())
}

impl Remains {
    pub(crate) fn free(self) {
        for (kept, Resources { chunks, .. }) in self.0 {
            // SAFETY: no object, frame or other lifetime used it, and the shared tables have forgotten it.
            unsafe { kept.free() };
            for (part, chunks) in [Part::Code, Part::Data].into_iter().zip(chunks) {
                chunks.into_iter().for_each(|chunk| runtime().code.give_back(part, chunk));
            }
        }
    }
}
