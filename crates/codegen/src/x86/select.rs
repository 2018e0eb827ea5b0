//! The choice of this processor's instructions.

mod conditions;
mod floats;
mod forms;
mod integers;
mod machine;
mod memory;
mod shuffles;
mod vectors;

pub use floats::float_lanes;

use crate::select::{Bytes, Selector, size_of};
