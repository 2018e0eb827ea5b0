//! A generational collector with sticky mark bits, which marks concurrently and evacuates sparse blocks.
//!
//! It knows layouts and roots, not types or threads: the caller stops the world and supplies [`Roots`].
//! Addresses are `usize`, and an object is the address of its method-table word.
//!
//! An object is *old* if its mark bit is set. Only a major collection clears mark bits, so every survivor
//! is old, and an old object can refer to a young one only from a slot whose card is dirty.

mod allocate;
mod background;
mod bitset;
mod block;
mod collect;
mod conservative;
mod crew;
mod cycle;
mod evacuate;
mod finalize;
mod handles;
mod heap;
mod keepers;
mod mark;
mod marks;
mod notices;
mod object;
mod owners;
mod parallel;
mod pause;
mod policy;
mod pool;
mod space;
mod statics;
mod statistics;
mod survey;
#[cfg(test)]
mod tests;
mod verify;
mod work;

pub use allocate::{Exhausted, Mutator, Uncleared};
pub use collect::{Collection, Request, Roots, StackRoot};
pub use handles::{Handle, HandleKind, Handles};
pub use heap::{Config, Heap};
pub use notices::{Awaited, Notice};
pub use owners::Account;
pub use policy::Latency;
pub use statics::RootsId;
pub use statistics::{Extent, Sizes, Statistics, Summary};
pub use survey::Survey;
