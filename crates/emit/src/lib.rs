//! `System.Reflection.Emit`.
//!
//! The library assembles IL and signatures itself. A `DynamicMethod` keeps them in managed objects, which the
//! compiler calls back; a `TypeBuilder` has them written to its assembly's growable metadata.

mod dynamic_method;
mod marshal_as;
mod module_builder;
mod pseudo_attributes;
mod type_builder;

use claret_corelib::prelude::*;
use claret_metadata::MetadataError;

/// Blames the program's arguments for what could not be written.
trait OrArgumentException<T> {
    fn or_throw(self) -> Throws<T>;
}

impl<T> OrArgumentException<T> for Result<T, MetadataError> {
    fn or_throw(self) -> Throws<T> {
        self.map_err(|cause| exception(&known::ArgumentException, &format!("The module cannot be written: {cause}.")))
    }
}

/// A NUL-terminated name; empty for a null pointer.
fn text(units: Terminated<u16>) -> String {
    units.text().unwrap_or_default()
}
