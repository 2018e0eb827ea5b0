//! The structure that the first word of every object points to.

use std::mem::{offset_of, size_of};
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// Bits of [`MethodTable::flags`], as CoreLib reads them.
pub mod flags {
    /// The low 16 bits are then the size of an element, and the `LOW_` flags do not apply.
    pub const HAS_COMPONENT_SIZE: u32 = 0x8000_0000;
    pub const CONTAINS_GENERIC_VARIABLES: u32 = 0x2000_0000;
    /// Our own: the fields of an instance may hold addresses of collectible code.
    pub const HOLDS_CODE: u32 = 0x0800_0000;
    /// An instance keeps [`crate::Auxiliary::keeper`] alive.
    pub const COLLECTIBLE: u32 = 0x0020_0000;
    pub const CONTAINS_REFERENCES: u32 = 0x0100_0000;
    pub const HAS_FINALIZER: u32 = 0x0010_0000;
    /// Only meaningful without [`HAS_COMPONENT_SIZE`].
    pub const HAS_CRITICAL_FINALIZER: u32 = 0x0000_0002;
    /// Like the last, for a weak reference, whose finalizer runs before all others. CoreLib does not read it.
    pub const HAS_EAGER_FINALIZER: u32 = 0x0000_0001;

    pub const CATEGORY_VALUE_TYPE: u32 = 0x4_0000;
    pub const CATEGORY_NULLABLE: u32 = 0x5_0000;
    pub const CATEGORY_ENUM: u32 = 0x6_0000;
    pub const CATEGORY_PRIMITIVE: u32 = 0x7_0000;
    pub const CATEGORY_ARRAY: u32 = 0x8_0000;
    pub const CATEGORY_VECTOR: u32 = 0xA_0000;
    pub const CATEGORY_INTERFACE: u32 = 0xC_0000;

    pub const LOW_BYREF_LIKE: u32 = 0x1000;
    pub const LOW_HAS_DEFAULT_CONSTRUCTOR: u32 = 0x200;
    pub const LOW_GENERIC_INSTANCE: u32 = 0x10;
    pub const LOW_GENERIC_DEFINITION: u32 = 0x30;
}

/// The first place to look for a key in [`MethodTable::dispatch`], which begins with a mask, is at
/// `(key >> KEY_SHIFT & mask) + KEY_OFFSET`.
pub mod method_cache {
    pub const KEY_SHIFT: i32 = 2;
    pub const KEY_OFFSET: u32 = 16;
    pub const VALUE_OFFSET: u32 = 24;
    /// Added to a type's handle, it is the key for reflection's casts to that, which can differ from an object's.
    pub const REFLECTION_KEY: usize = 8;
}

/// CoreLib reads `flags`, `base_size`, `parent`, `auxiliary`, `element` and `nullable` at these offsets.
/// The virtual method slots, one code address each, follow the structure in memory.
#[repr(C)]
#[derive(Debug, Default)]
pub struct MethodTable {
    pub flags: u32,
    /// The size of an instance with no elements, header included.
    pub base_size: u32,
    /// The index into [`crate::ThreadContext::thread_statics`], or `u32::MAX` before one is assigned.
    pub thread_static_index: AtomicU32,
    /// The same for the statics that each domain has for itself, whose address a thread keeps there too.
    pub domain_static_index: AtomicU32,
    pub parent: usize,
    /// The type system's description of this type.
    pub ty: usize,
    /// The address of the [`Auxiliary`], which lies just before this structure.
    pub auxiliary: usize,
    /// The address of a hash table from interface methods to code and from types to cast results.
    pub dispatch: AtomicUsize,
    /// An array's element type handle. For `Nullable<T>`, the address of the address of `T`'s.
    pub element: usize,
    /// The offset and size of a `Nullable<T>`'s value.
    pub nullable: [u32; 2],
    /// Where the references are, ascending: offsets from the object's address or, with
    /// [`flags::HAS_COMPONENT_SIZE`], from the start of each element. Elements begin at `base_size - 8`.
    pub references: &'static [u32],
}

impl MethodTable {
    pub const BASE_SIZE_OFFSET: u32 = offset_of!(Self, base_size) as u32;
    pub const DISPATCH_OFFSET: u32 = offset_of!(Self, dispatch) as u32;
    pub const ELEMENT_OFFSET: u32 = offset_of!(Self, element) as u32;
    pub const THREAD_STATIC_INDEX_OFFSET: u32 = offset_of!(Self, thread_static_index) as u32;
    pub const DOMAIN_STATIC_INDEX_OFFSET: u32 = offset_of!(Self, domain_static_index) as u32;
    /// Of the `u32` that holds [`Auxiliary::INITIALIZED`].
    pub const AUXILIARY_FLAGS_OFFSET: i32 = -(size_of::<Auxiliary>() as i32);

    pub const fn slot_offset(slot: u32) -> u32 {
        size_of::<Self>() as u32 + 8 * slot
    }

    /// The size of an array's element or a string's character, else 0.
    pub const fn component_size(&self) -> u32 {
        if self.flags & flags::HAS_COMPONENT_SIZE != 0 { self.flags & 0xFFFF } else { 0 }
    }
}

/// The mutable part of a method table, which CoreLib reads too.
#[repr(C)]
#[derive(Debug, Default)]
pub struct Auxiliary {
    pub flags: AtomicU32,
    /// The object that stands for a collectible type's lifetime, else 0.
    pub keeper: usize,
    /// The `RuntimeType`, or 0 before it is first asked for.
    pub runtime_type: AtomicUsize,
}

impl Auxiliary {
    pub const INITIALIZED: u32 = 1;
}

const _: () = {
    assert!(offset_of!(MethodTable, parent) == 16 && offset_of!(MethodTable, auxiliary) == 32);
    assert!(offset_of!(MethodTable, element) == 48 && offset_of!(MethodTable, nullable) == 56);
    assert!(offset_of!(Auxiliary, runtime_type) == 16);
};
