//! Finding and loading assemblies.

mod binder;
mod components;
mod contexts;
mod names;
mod strong;

pub use binder::AppBinder;
pub use components::host_function;
pub use contexts::{context_of, managed_context, new_lifetime};
pub use names::NameParts;
pub use strong::read_policy;
