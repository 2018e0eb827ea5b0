//! Storage for static and thread-static fields. It lies outside the heap and is a precise root.

use std::alloc::{self, handle_alloc_error};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering::*};

use claret_gc::RootsId;
use claret_types::{Field, Interner, Layout, Lifetime, LoadError, Shape, Type};
use parking_lot::Mutex;

use crate::call::widen;
use crate::os::Mapping;
use crate::{Obj, Thread, Throws, TypeHandle, Word, keeper, runtime};

struct Area {
    address: usize,
    memory: alloc::Layout,
    roots: Option<RootsId>,
}

impl Area {
    fn new(layout: &'static Layout, lifetime: Lifetime) -> Area {
        let memory = alloc::Layout::from_size_align(layout.size.max(1) as usize, layout.align.max(8) as usize)
            .expect("layouts are bounded");
        // SAFETY: the size is not zero.
        let address = unsafe { alloc::alloc_zeroed(memory) } as usize;
        if address == 0 {
            handle_alloc_error(memory);
        }
        let keeper = keeper(lifetime).map_or(0, Obj::address);
        // SAFETY: the slots are zeroed, and stay allocated until `drop` has removed them.
        let add = || unsafe { runtime().heap.add_roots(address, &layout.references, keeper) };
        Area { address, memory, roots: (!layout.references.is_empty()).then(add) }
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        if let Some(roots) = self.roots.take() {
            runtime().heap.remove_roots(roots);
        }
        // SAFETY: `new` allocated it so.
        unsafe { alloc::dealloc(self.address as *mut u8, self.memory) };
    }
}

/// The address of a type's static fields. It does not initialize them.
pub fn statics(ty: Type) -> Result<usize, LoadError> {
    let layout = ty.static_layout()?;
    Ok(*TypeHandle::of(ty)?.record().statics.get_or_init(|| {
        let area = ManuallyDrop::new(Area::new(layout, ty.lifetime()));
        let address = area.address;
        ty.lifetime().at_end(move || drop(ManuallyDrop::into_inner(area)));
        address
    }))
}

/// Files are mapped read-only, so a field in one that may be assigned lives in a copy of its section.
/// Such fields may overlap, or be reached from each other's addresses.
fn writable_copy(field: Field) -> Option<usize> {
    static COPIES: Interner<usize, usize> = Interner::new();
    let lifetime = field.assembly().lifetime();
    let metadata = Some(field.assembly().metadata()).filter(|_| !field.is_init_only())?;
    let (stored, size, offset) = metadata.image()?.section_around(metadata.rva_of(field.token()).ok()??).ok()?;
    let copy = || {
        let start = lifetime.keep(Mapping::new(size).ok()?).0.start;
        // SAFETY: the mapping is new, and at least as large.
        unsafe { stored.as_ptr().copy_to_nonoverlapping(start as *mut u8, stored.len()) };
        Some(COPIES.publish_for(lifetime, stored.as_ptr() as usize, start))
    };
    Some(COPIES.get(&(stored.as_ptr() as usize)).or_else(copy)? + offset)
}

/// The bits of a static field that fits in a register, extended as a load would.
pub fn static_bits(field: Field) -> Option<Word> {
    let Shape::Scalar(mem) = field.ty().ok()?.shape().ok()? else { return None };
    let offset = field.offset().ok().filter(|_| field.is_static() && !field.is_thread_static() && !field.has_rva())?;
    let mut bits = 0u64;
    // SAFETY: the field lies there, and is no larger than `bits`.
    unsafe { widen(mem, (statics(field.owner()).ok()? + offset as usize) as *const u8, (&raw mut bits).cast()) };
    Some(bits.into())
}

#[derive(Default)]
pub(crate) struct ThreadStatics {
    /// What `ThreadContext::thread_statics` points to.
    addresses: Vec<usize>,
    areas: Vec<(Type, Area)>,
}

/// The next index that has never been used, and those that unloaded types have left.
static INDEXES: Mutex<(u32, Vec<u32>)> = Mutex::new((0, Vec::new()));

fn assign_index(ty: Type, index: &AtomicU32) -> usize {
    if index.load(Relaxed) == u32::MAX {
        let (next, free) = &mut *INDEXES.lock();
        if index.load(Relaxed) == u32::MAX {
            let chosen = free.pop().unwrap_or_else(|| std::mem::replace(next, *next + 1));
            index.store(chosen, Relaxed);
            ty.lifetime().at_end(move || INDEXES.lock().1.push(chosen));
        }
    }
    index.load(Relaxed) as usize
}

impl Thread {
    pub fn thread_statics(&self, ty: Type) -> Throws<usize> {
        let layout = ty.thread_static_layout()?;
        let index = assign_index(ty, &TypeHandle::of(ty)?.method_table().thread_static_index);
        let ThreadStatics { addresses, areas } = &mut *self.statics.borrow_mut();
        if index >= addresses.len() {
            addresses.resize(index + 1, 0);
            self.context.thread_statics.set(addresses.as_ptr() as usize);
            self.context.thread_statics_len.set(addresses.len());
        }
        if addresses[index] == 0 {
            let area = Area::new(layout, ty.lifetime());
            addresses[index] = area.address;
            areas.push((ty, area));
        }
        Ok(addresses[index])
    }

    /// Frees the thread statics of types that are being unloaded. The thread must be stopped.
    pub(crate) fn forget_statics(&self, has_ended: &dyn Fn(Lifetime) -> bool) {
        let ThreadStatics { addresses, areas } = &mut *self.statics.borrow_mut();
        for (_, area) in areas.extract_if(.., |(ty, _)| has_ended(ty.lifetime())) {
            addresses.iter_mut().filter(|address| **address == area.address).for_each(|address| *address = 0);
        }
    }

    /// Where a static field of any kind is. It does not initialize the field's type.
    pub fn static_address(&self, field: Field) -> Throws<usize> {
        if let Some(data) = field.rva_data()? {
            return Ok(writable_copy(field).unwrap_or(data.as_ptr() as usize));
        }
        let base = if field.is_thread_static() { self.thread_statics(field.owner())? } else { statics(field.owner())? };
        Ok(base + field.offset()? as usize)
    }
}
