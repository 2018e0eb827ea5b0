//! The first tier: an interpreter that profiles.
//!
//! It runs a register bytecode made in one pass from the importer's unoptimized IR, so IL has one meaning
//! for every tier. To the VM an interpreted method is like a compiled one: it takes the same registers,
//! calls the same helpers and has the same kind of map, so the two call each other freely.

mod bytecode;
mod cache;
mod calls;
mod execute;
mod frame;
mod host;
mod lower;
mod rare;
mod registers;
mod routine;
mod vectors;

pub use bytecode::Code;
pub use cache::{CacheSite, CacheState, InlineCache, Seen};
pub use host::{AtLoop, Event, Host};
pub use lower::{Layout, Origin, lower};
pub use routine::{CALL_HEAT, Routine};
