//! The run-time form of a type: a method table, or a descriptor for types that no object has.

use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::mem::{offset_of, size_of};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::*};

use claret_abi::{Auxiliary, MethodTable, flags, object};
use claret_types::known;
use claret_types::{Lifetime, LoadError, Type, TypeData, TypeKind};

use crate::code::Part;
use crate::{Obj, cast, entry, keeper, lifetime_at, lifetimes, stack};

/// As CoreLib passes it around.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct TypeHandle(usize);

const DESCRIPTOR_TAG: usize = 2;

/// For pointers, byrefs, function pointers and generic parameters. CoreLib reads the first two fields.
#[repr(C, align(64))]
struct Descriptor {
    flags: u32,
    runtime_type: AtomicUsize,
    ty: Type,
}

impl Descriptor {
    fn new(ty: Type) -> Descriptor {
        const COLLECTIBLE: u32 = 0x100;
        Descriptor {
            flags: if ty.lifetime().is_collectible() { COLLECTIBLE } else { 0 },
            runtime_type: AtomicUsize::new(0),
            ty,
        }
    }
}

/// The virtual slots follow.
#[repr(C)]
pub(crate) struct Record {
    pub statics: OnceLock<usize>,
    /// For a stand-in, the portable names of the interfaces that its proxies' objects implement.
    pub remote_interfaces: Option<&'static [String]>,
    /// The table that was made before it, in a list of those that outlast every domain.
    previous: usize,
    slots: u32,
    field_bytes: u32,
    /// What `MethodTable::element` leads to for a `Nullable<T>`.
    nullable_argument: [usize; 2],
    pub auxiliary: Auxiliary,
    table: MethodTable,
}

const _: () = assert!(offset_of!(Record, table) - offset_of!(Record, auxiliary) == size_of::<Auxiliary>());
const _: () = assert!(offset_of!(Record, table) + size_of::<MethodTable>() == size_of::<Record>());

impl TypeHandle {
    #[inline]
    pub fn of(ty: Type) -> Result<TypeHandle, LoadError> {
        match TypeHandle::existing(ty) {
            Some(handle) => Ok(handle),
            None => create(ty),
        }
    }

    pub(crate) fn existing(ty: Type) -> Option<TypeHandle> {
        Some(TypeHandle(ty.runtime().load(Acquire))).filter(|handle| handle.0 != 0)
    }

    /// # Safety
    /// `address` must come from [`TypeHandle::address`].
    #[inline]
    pub unsafe fn from_address(address: usize) -> TypeHandle {
        TypeHandle(address)
    }

    /// The type of a method table that a method of lifetime `user` once saw, if its code may depend on it.
    ///
    /// # Safety
    /// `address` must have come from [`TypeHandle::address`], though the type may have been freed since.
    pub unsafe fn remembered(address: usize, user: Lifetime) -> Option<Type> {
        if !crate::runtime().code.memory.data.contains(&address) {
            return Some(TypeHandle(address)).filter(|handle| !handle.is_stand_in()).map(TypeHandle::ty);
        }
        let lifetime = lifetime_at(address);
        let is_table = lifetime.is_collectible() && user.may_use(lifetime) && lifetimes::has_table(lifetime, address);
        (is_table && !TypeHandle(address).is_stand_in()).then(|| TypeHandle(address).ty())
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0
    }

    #[inline]
    fn descriptor(self) -> Option<&'static Descriptor> {
        // SAFETY: the tag says what was allocated, and it lasts as long as the type.
        (self.0 & DESCRIPTOR_TAG != 0).then(|| unsafe { &*((self.0 - DESCRIPTOR_TAG) as *const Descriptor) })
    }

    #[inline]
    pub fn has_method_table(self) -> bool {
        self.0 & DESCRIPTOR_TAG == 0
    }

    #[inline]
    pub(crate) fn record(self) -> &'static Record {
        if !self.has_method_table() {
            lacks_method_table(self);
        }
        // SAFETY: an untagged handle points at the table of a record, which lasts as long as the type.
        unsafe { &*((self.0 - offset_of!(Record, table)) as *const Record) }
    }

    /// # Panics
    /// Unless [`TypeHandle::has_method_table`].
    #[inline]
    pub fn method_table(self) -> &'static MethodTable {
        &self.record().table
    }

    /// The size of a value, or else of an object's fields with their padding.
    #[inline]
    pub fn field_bytes(self) -> u32 {
        self.record().field_bytes
    }

    pub fn auxiliary(self) -> &'static Auxiliary {
        &self.record().auxiliary
    }

    #[inline]
    pub fn ty(self) -> Type {
        match self.descriptor() {
            Some(descriptor) => descriptor.ty,
            // SAFETY: `create` stored this address.
            None => Type(unsafe { &*(self.method_table().ty as *const TypeData) }),
        }
    }

    /// Where CoreLib looks for the type's `RuntimeType`. It is no root.
    pub fn runtime_type_slot(self) -> &'static AtomicUsize {
        match self.descriptor() {
            Some(descriptor) => &descriptor.runtime_type,
            None => &self.auxiliary().runtime_type,
        }
    }

    /// `slot` must be one that the type system gave for this type.
    pub(crate) fn set_slot(self, slot: u32, code: usize) {
        // SAFETY: `create` allocated all of the type's slots.
        unsafe { &*((self.0 + MethodTable::slot_offset(slot) as usize) as *const AtomicUsize) }.store(code, Release);
    }
}

/// Out of line, since a message that is built in place costs every caller a frame.
#[cold]
#[inline(never)]
fn lacks_method_table(handle: TypeHandle) -> ! {
    panic!("{} has no method table", handle.ty())
}

#[cold]
fn create(ty: Type) -> Result<TypeHandle, LoadError> {
    let address = match ty.kind() {
        TypeKind::ByRef(_) | TypeKind::Pointer(_) | TypeKind::FnPointer(_) | TypeKind::Parameter { .. } => {
            let start = allocate(ty.lifetime(), Layout::new::<Descriptor>());
            // SAFETY: the memory was just allocated for it.
            unsafe { (start as *mut Descriptor).write(Descriptor::new(ty)) };
            start + DESCRIPTOR_TAG
        }
        _ => create_method_table(ty, None)?,
    };
    // The loser of a race leaves its table unused.
    let handle = TypeHandle(ty.runtime().compare_exchange(0, address, AcqRel, Acquire).err().unwrap_or(address));
    if handle.0 == address && handle.has_method_table() {
        crate::observe::add_table(handle);
    }
    Ok(handle)
}

/// Zeroed memory. A collectible type's is in the code space, where its address tells its lifetime.
fn allocate(lifetime: Lifetime, layout: Layout) -> usize {
    if lifetime.is_collectible() {
        let start = lifetimes::allocate(lifetime, Part::Data, layout.size());
        return start.unwrap_or_else(|error| stack::fail(&format!("Out of memory: {error}.")));
    }
    // SAFETY: the size is not zero.
    let start = unsafe { alloc_zeroed(layout) } as usize;
    if start == 0 {
        handle_alloc_error(layout);
    }
    start
}

pub(crate) fn create_stand_in(base: Type, interfaces: &'static [String]) -> Result<TypeHandle, LoadError> {
    create_method_table(base, Some(interfaces)).map(TypeHandle)
}

/// The latest permanent method table.
static LATEST: AtomicUsize = AtomicUsize::new(0);

/// Empties every virtual slot and method cache. Every thread must be stopped.
pub(crate) fn forget_all_code() {
    let previous = |&table: &usize| Some(TypeHandle(table).record().previous).filter(|&table| table != 0);
    let permanent = std::iter::successors(Some(LATEST.load(Acquire)).filter(|&table| table != 0), previous);
    for handle in permanent.chain(lifetimes::all_tables()).map(TypeHandle) {
        entry::slot_entries(handle.record().slots, |slot, entry| handle.set_slot(slot, entry));
        handle.method_table().dispatch.store(cast::empty_table(), Release);
    }
}

fn create_method_table(ty: Type, remote_interfaces: Option<&'static [String]>) -> Result<usize, LoadError> {
    let mut table = describe(ty)?;
    crate::overrides::add_class(ty, ty.ancestors()?);
    let can_have_instances = !ty.is_open() && !ty.is_interface() && (!ty.is_abstract() || remote_interfaces.is_some());
    let slots = if can_have_instances { ty.slot_count()? } else { 0 };
    let is_value = ty.is_value_type() && !ty.is_open();
    let field_bytes = if is_value { ty.storage()?.0 } else { table.base_size - 2 * object::HEADER_SIZE as u32 };
    let argument = ty.nullable_value().map(TypeHandle::of).transpose()?;
    let initialized = if ty.initializer()?.is_none() { Auxiliary::INITIALIZED } else { 0 };

    let layout = Layout::from_size_align(size_of::<Record>() + 8 * slots as usize, 16).expect("a small size");
    let start = allocate(ty.lifetime(), layout);
    table.auxiliary = start + offset_of!(Record, auxiliary);
    let mut nullable_argument = [0; 2];
    if let Some(argument) = argument {
        table.element = start + offset_of!(Record, nullable_argument);
        nullable_argument = [table.element + 8, argument.0];
    }
    let keeper = keeper(ty.lifetime()).map_or(0, Obj::address);
    let auxiliary = Auxiliary { flags: AtomicU32::new(initialized), keeper, ..Auxiliary::default() };
    let handle = TypeHandle(start + offset_of!(Record, table));
    // The list is read only while every thread is stopped, by when this record has been written.
    let previous = if ty.lifetime().is_collectible() { 0 } else { LATEST.swap(handle.0, AcqRel) };
    // SAFETY: the memory was just allocated for it.
    unsafe {
        (start as *mut Record).write(Record {
            statics: OnceLock::new(),
            remote_interfaces,
            previous,
            slots,
            field_bytes,
            nullable_argument,
            auxiliary,
            table,
        })
    };
    entry::slot_entries(slots, |slot, entry| handle.set_slot(slot, entry));
    lifetimes::add_table(ty.lifetime(), handle.0);
    Ok(handle.0)
}

fn describe(ty: Type) -> Result<MethodTable, LoadError> {
    let mut table = MethodTable {
        flags: category(ty),
        thread_static_index: AtomicU32::new(u32::MAX),
        domain_static_index: AtomicU32::new(u32::MAX),
        parent: ty.parent()?.map(TypeHandle::of).transpose()?.map_or(0, TypeHandle::address),
        ty: ty.0 as *const TypeData as usize,
        dispatch: cast::empty_table().into(),
        base_size: object::MIN_SIZE as u32,
        ..MethodTable::default()
    };
    if ty.is_open() {
        table.flags |= flags::CONTAINS_GENERIC_VARIABLES;
    }
    if ty.lifetime().is_collectible() {
        table.flags |= flags::COLLECTIBLE;
    }
    if ty.is_delegate() {
        table.flags |= flags::HOLDS_CODE;
    }
    if ty == ty.loader().core().string {
        table.flags |= flags::HAS_COMPONENT_SIZE | 2;
        table.base_size = object::STRING_BASE_SIZE;
    } else if ty.is_array() {
        describe_array(ty, &mut table)?;
    } else {
        describe_instance(ty, &mut table)?;
    }
    if !table.references.is_empty() {
        table.flags |= flags::CONTAINS_REFERENCES;
    }
    Ok(table)
}

fn category(ty: Type) -> u32 {
    match ty.kind() {
        TypeKind::Vector(_) => flags::CATEGORY_VECTOR,
        TypeKind::Array(..) => flags::CATEGORY_ARRAY,
        _ if ty.is_interface() => flags::CATEGORY_INTERFACE,
        _ if ty.is_enum() => flags::CATEGORY_ENUM,
        _ if ty.primitive().is_some() => flags::CATEGORY_PRIMITIVE,
        _ if ty.nullable_value().is_some() => flags::CATEGORY_NULLABLE,
        _ if ty.is_value_type() => flags::CATEGORY_VALUE_TYPE,
        _ => 0,
    }
}

fn describe_array(ty: Type, table: &mut MethodTable) -> Result<(), LoadError> {
    let element = ty.element().expect("an array has elements");
    table.element = TypeHandle::of(element)?.0;
    table.flags |= flags::HAS_COMPONENT_SIZE;
    table.base_size = ty.array_data_offset() + object::HEADER_SIZE as u32;
    if !element.is_open() {
        table.flags |= ty.element_size()?;
        table.references = element.shape()?.references();
    }
    Ok(())
}

fn describe_instance(ty: Type, table: &mut MethodTable) -> Result<(), LoadError> {
    if !ty.arguments().is_empty() {
        table.flags |= if ty.definition() == ty { flags::LOW_GENERIC_DEFINITION } else { flags::LOW_GENERIC_INSTANCE };
    }
    if ty.is_byref_like() {
        table.flags |= flags::LOW_BYREF_LIKE;
    }
    if ty.is_open() || ty.is_interface() {
        return Ok(());
    }
    if ty.is_value_type() && ty.default_constructor()?.is_some() {
        table.flags |= flags::LOW_HAS_DEFAULT_CONSTRUCTOR;
    }
    if ty.finalizer()?.is_some() {
        table.flags |= flags::HAS_FINALIZER;
        if ty.can_cast_to(known::CriticalFinalizerObject.get_in(ty.loader()))? {
            table.flags |= flags::HAS_CRITICAL_FINALIZER;
        }
        if ty.is(&known::WeakReference) || ty.is(&known::WeakReferenceOfT) {
            table.flags |= flags::HAS_EAGER_FINALIZER;
        }
    }
    let layout = ty.layout()?;
    table.base_size = ty.instance_size()?;
    let references = layout.references.iter().map(|offset| offset + object::FIELDS_OFFSET);
    table.references = ty.lifetime().arena().keep_all(references.collect());
    if let Some(value) = ty.nullable_value() {
        table.nullable = [ty.nullable_value_offset()?, value.storage()?.0];
    }
    Ok(())
}
