//! Storage for static and thread-static fields. It lies outside the heap and is a precise root.

use std::alloc::{self, handle_alloc_error};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering::*};

use claret_abi::Mem;
use claret_abi::ThreadContext;
use claret_gc::RootsId;
use claret_sys::Mapping;
use claret_types::{Field, Interner, Layout, Lifetime, LoadError, Shape, Type};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::call::widen;
use crate::{Domain, Obj, Root, Thread, Throws, TypeHandle, Word, keeper, lifetimes, runtime, sharing};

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

/// The address of a type's static fields; the default domain's, if each has its own. It does not initialize them.
pub fn statics(ty: Type) -> Result<usize, LoadError> {
    let layout = ty.static_layout()?;
    Ok(*TypeHandle::of(ty)?.record().statics.get_or_init(|| {
        let area = ManuallyDrop::new(Area::new(layout, ty.lifetime()));
        let address = area.address;
        if !ty.assembly().is_corelib() {
            lifetimes::add_statics(ty.lifetime(), address..address + area.memory.size());
        }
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
        let start = lifetime.keep(Mapping::new(size).ok()?).range().start;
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
    // SAFETY: the field holds null or a live object.
    Some(if mem == Mem::Ref { unsafe { Obj::from_address(bits as usize) }.into() } else { bits.into() })
}

/// Each domain that has made the type's static fields, and their address.
pub fn existing_statics(ty: Type) -> Vec<(u32, usize)> {
    let area = |domain: &Domain| match domain.is_default() {
        true => TypeHandle::existing(ty).filter(|handle| handle.has_method_table())?.record().statics.get().copied(),
        false => Some(domain.statics.lock().get(&ty)?.area.as_ref()?.address),
    };
    runtime().domains.all().iter().filter_map(|domain| Some((domain.id, area(domain)?))).collect()
}

/// What a child domain has for one type.
#[derive(Default)]
pub(crate) struct TypeState {
    area: Option<Area>,
    /// How its initializer ended, if it has.
    pub outcome: Option<Result<(), Root>>,
}

pub(crate) type DomainStatics = FxHashMap<Type, TypeState>;

/// Those of one thread in one domain.
#[derive(Default)]
pub(crate) struct ThreadStatics {
    /// What `ThreadContext::thread_statics` points to. It also caches addresses that are kept elsewhere.
    addresses: Vec<usize>,
    areas: Vec<(Type, Area)>,
}

impl ThreadStatics {
    #[inline]
    pub(crate) fn publish(&self, context: &ThreadContext) {
        context.thread_statics.set(self.addresses.as_ptr() as usize);
        context.thread_statics_len.set(self.addresses.len());
    }

    fn get(&self, index: &AtomicU32) -> Option<usize> {
        self.addresses.get(index.load(Relaxed) as usize).copied().filter(|&address| address != 0)
    }

    fn set(&mut self, index: usize, address: usize) {
        self.addresses.resize(self.addresses.len().max(index + 1), 0);
        self.addresses[index] = address;
    }
}

struct Indexes {
    next: u32,
    /// Those that unloaded types have left.
    free: Vec<u32>,
    collectible: Vec<(Lifetime, u32)>,
}

static INDEXES: Mutex<Indexes> = Mutex::new(Indexes { next: 0, free: Vec::new(), collectible: Vec::new() });

fn assign_index(ty: Type, index: &AtomicU32) -> usize {
    if index.load(Relaxed) == u32::MAX {
        let Indexes { next, free, collectible } = &mut *INDEXES.lock();
        if index.load(Relaxed) == u32::MAX {
            let chosen = free.pop().unwrap_or_else(|| std::mem::replace(next, *next + 1));
            index.store(chosen, Relaxed);
            collectible.extend(ty.lifetime().is_collectible().then_some((ty.lifetime(), chosen)));
        }
    }
    index.load(Relaxed) as usize
}

/// Frees what threads and domains have for types that are being unloaded. Every thread must be stopped.
pub(crate) fn forget<'a>(threads: impl Iterator<Item = &'a Thread>, has_ended: &dyn Fn(Lifetime) -> bool) {
    let Indexes { free, collectible, .. } = &mut *INDEXES.lock();
    let ended =
        Vec::from_iter(collectible.extract_if(.., |(lifetime, _)| has_ended(*lifetime)).map(|(_, index)| index));
    if ended.is_empty() {
        return;
    }
    for thread in threads {
        thread.each_residence(|residence, _| {
            let ThreadStatics { addresses, areas } = &mut *residence.statics.borrow_mut();
            areas.retain(|(ty, _)| !has_ended(ty.lifetime()));
            for &index in &ended {
                addresses.get_mut(index as usize).into_iter().for_each(|address| *address = 0);
            }
        });
    }
    runtime().domains.all().iter().for_each(|domain| domain.statics.lock().retain(|ty, _| !has_ended(ty.lifetime())));
    free.extend(ended);
}

impl Domain {
    pub(crate) fn with_type<R>(&self, handle: TypeHandle, work: impl FnOnce(&mut TypeState) -> R) -> R {
        // The index is what has the entry removed when the type is unloaded.
        assign_index(handle.ty(), &handle.method_table().domain_static_index);
        work(self.statics.lock().entry(handle.ty()).or_default())
    }
}

impl Thread {
    /// The current domain, if it is a child that has the type's statics for itself.
    pub(crate) fn child_with_own(&self, ty: Type) -> Option<&Domain> {
        Some(&**self.domain()).filter(|domain| !domain.is_default() && sharing().has_domain_statics(ty))
    }

    /// The address of a type's static fields as this thread sees them. It does not initialize them.
    pub fn statics(&self, ty: Type) -> Result<usize, LoadError> {
        let Some(domain) = self.child_with_own(ty) else { return statics(ty) };
        let (layout, handle) = (ty.static_layout()?, TypeHandle::of(ty)?);
        Ok(domain.with_type(handle, |state| state.area.get_or_insert_with(|| Area::new(layout, ty.lifetime())).address))
    }

    fn cache_statics(&self, index: usize, address: usize) {
        let mut own = self.residence().statics.borrow_mut();
        own.set(index, address);
        own.publish(&self.context);
    }

    pub(crate) fn domain_statics(&self, handle: TypeHandle) -> Throws<usize> {
        let index = &handle.method_table().domain_static_index;
        if let Some(address) = self.residence().statics.borrow().get(index) {
            return Ok(address);
        }
        self.initialize(handle.ty())?;
        let address = self.statics(handle.ty())?;
        if self.has_initialized(handle) {
            self.cache_statics(assign_index(handle.ty(), index), address);
        }
        Ok(address)
    }

    pub fn thread_statics(&self, ty: Type) -> Throws<usize> {
        let slot = &TypeHandle::of(ty)?.method_table().thread_static_index;
        if let Some(address) = self.residence().statics.borrow().get(slot) {
            return Ok(address);
        }
        let (layout, index) = (ty.thread_static_layout()?, assign_index(ty, slot));
        let holder =
            self.child_with_own(ty).map_or_else(|| self.residence_in(&runtime().domains.default), |_| self.residence());
        let mut held = holder.statics.borrow_mut();
        let address = held.get(slot).unwrap_or_else(|| {
            let area = Area::new(layout, ty.lifetime());
            let address = area.address;
            held.set(index, address);
            held.areas.push((ty, area));
            address
        });
        drop(held);
        self.cache_statics(index, address);
        Ok(address)
    }

    /// Zeroes the thread statics of an unloaded domain's own types. The thread must be stopped.
    pub(crate) fn clear_statics(&self, is_of_domain: &dyn Fn(Lifetime) -> bool) {
        let home = self.residence_in(&runtime().domains.default).statics.borrow();
        for (_, area) in home.areas.iter().filter(|(ty, _)| is_of_domain(ty.lifetime())) {
            // SAFETY: `Area::new` allocated that much.
            unsafe { (area.address as *mut u8).write_bytes(0, area.memory.size()) };
        }
    }

    /// Where a static field of any kind is. It does not initialize the field's type.
    pub fn static_address(&self, field: Field) -> Throws<usize> {
        if let Some(data) = field.rva_data()? {
            return Ok(writable_copy(field).unwrap_or(data.as_ptr() as usize));
        }
        let base =
            if field.is_thread_static() { self.thread_statics(field.owner())? } else { self.statics(field.owner())? };
        Ok(base + field.offset()? as usize)
    }
}
