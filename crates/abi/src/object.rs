//! The layout of heap objects. CoreLib's IL depends on all of it but the header.
//!
//! ```text
//! -8  header: lock word and flags      +0  method table      +8  fields, or length and elements
//! ```
//!
//! An object occupies [`size`] bytes from its header on. A byref may point one past its end, at the
//! next object's header, so an address belongs to the object `o` when `o <= address <= o - 8 + size`.

/// Bytes before the address that a reference holds.
pub const HEADER_SIZE: usize = 8;
/// The header's first `u32` belongs to `Monitor`.
pub const LOCK_WORD_OFFSET: isize = -8;
/// The header's second `u32` holds the identity hash and, in [`COLLECTOR_BITS`], the collector's flags.
/// Mutators change it only by atomic read-modify-write.
pub const FLAGS_WORD_OFFSET: isize = -4;
pub const COLLECTOR_BITS: u32 = 0xF000_0000;
/// Among those: the object only stands for one in another domain.
pub const PROXY_BIT: u32 = 0x4000_0000;

/// The first field of a class instance or a box.
pub const FIELDS_OFFSET: u32 = 8;
/// The `u32` length of an array or a string.
pub const LENGTH_OFFSET: u32 = 8;
pub const STRING_CHARS_OFFSET: u32 = 12;
/// The elements of a `T[]`; the lengths, then the lower bounds, of any other array.
pub const ARRAY_DATA_OFFSET: u32 = 16;

pub const ALIGNMENT: usize = 8;
pub const MIN_SIZE: usize = 24;
pub const STRING_BASE_SIZE: u32 = 22;
pub const VECTOR_BASE_SIZE: u32 = 24;
pub const MAX_ARRAY_LENGTH: usize = 0x7FFF_FFC7;
pub const MAX_STRING_LENGTH: usize = 0x3FFF_FFDF;

/// Compiled code allocates an object from its thread's buffer only up to this size.
pub const MAX_INLINE_ALLOCATION: usize = 8192;

/// An access through an address below this is a null dereference. No such page is ever mapped.
pub const NULL_GUARD_SIZE: u64 = 4096;

/// A card covers `1 << CARD_SHIFT` bytes of heap.
pub const CARD_SHIFT: u32 = 9;
/// What the write barrier stores in the card of the slot that it wrote.
pub const CARD_DIRTY: u8 = 1;

/// The bytes that an object takes, header included.
pub const fn size(base_size: u32, component_size: u32, length: usize) -> usize {
    (base_size as usize + component_size as usize * length).next_multiple_of(ALIGNMENT)
}
