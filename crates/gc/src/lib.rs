//! A generational, non-moving collector with sticky mark bits.
//!
//! It knows layouts and roots, not types or threads: the caller stops the world and supplies [`Roots`].
//! Addresses are `usize`, and an object is the address of its method-table word.
//!
//! An object is *old* if its mark bit is set. Only a major collection clears mark bits, so every survivor
//! is old, and an old object can refer to a young one only from a slot whose card is dirty.

mod allocate;
mod bitset;
mod collect;
mod conservative;
mod finalize;
mod handles;
mod heap;
mod keepers;
mod mark;
mod notices;
mod object;
mod owners;
mod policy;
mod pool;
mod space;
mod statics;
mod survey;
#[cfg(test)]
mod tests;
mod verify;

pub use allocate::{Exhausted, Mutator};
pub use collect::{Collection, Generation, Roots, StackRoot};
pub use handles::{Handle, HandleKind, Handles};
pub use heap::{Config, Heap, Statistics, Summary};
pub use notices::{Awaited, Notice};
pub use owners::Account;
pub use statics::RootsId;
pub use survey::Survey;
