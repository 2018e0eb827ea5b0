//! Finding and loading assemblies.

mod binder;
mod components;
mod contexts;
pub mod domains;
mod failures;
mod names;
mod strong;

pub use binder::{AppBinder, Found, MISMATCH, load_candidate, on_assembly_load};
pub use components::host_function;
pub use contexts::{context_object, context_of, new_lifetime, release_contexts};
pub use names::NameParts;
pub use strong::{gac, is_in_gac, read_policy};
