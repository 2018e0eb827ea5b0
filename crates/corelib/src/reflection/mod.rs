//! `System.Reflection`, and the handles beneath it.

use std::sync::Arc;

use claret_types::{Body, LoadError};

use crate::prelude::*;

/// The body of a method that has none in metadata, if it is an `[UnsafeAccessor]`.
pub fn unsafe_accessor(_: Method) -> Result<Option<Arc<Body>>, LoadError> {
    Ok(None)
}
