//! The back end for arm64.

mod emit;
mod encode;
mod inst;
mod jumps;
pub mod registers;
mod select;
#[cfg(test)]
mod tests;

pub use inst::{Condition, Own};
pub use jumps::{Reach, pad};
