//! arm64, where `x28` holds the thread and `x29` chains the frames.

mod from_c;
mod routines;

pub(crate) use from_c::*;
pub use routines::*;

/// From the frame pointer of [`call_managed`] down to the address of its record.
pub(super) const RECORD_OFFSET: usize = 96;
