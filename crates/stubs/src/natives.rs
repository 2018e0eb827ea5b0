//! Which of the library's methods have a native in place of IL.

use claret_metadata::MethodImplFlags;

use crate::prelude::*;

/// Whether a native stands in for the IL that a method has.
pub fn is_replaced(method: Method) -> bool {
    let (owner, name) = (method.owner(), method.name());
    if !method.assembly().is_corelib() || method.source().is_some() {
        return false;
    }
    // Debug builds learn from it which class each native must give back.
    if cfg!(debug_assertions) && name == "Create" && owner.is(&known::ObjectHandleOnStack) {
        return true;
    }
    let library = method.loader().library();
    let is_listed =
        known::REPLACED.iter().chain(library.replaced).any(|&(class, names)| owner.is(class) && names.contains(&name))
            || known::REPLACED_OVERLOADS.iter().chain(library.replaced_overloads).any(|overload| overload.is(method));
    // This one has a stub, which calls the other overload.
    is_listed && !(name == "Abort" && method == known::Thread::Abort.get_in(method.loader()))
}

/// The name of a method's native, if the runtime must have one: a QCall's entry point, or else `Class::Method`.
pub fn native_name(method: Method) -> Option<String> {
    if !method.assembly().is_corelib() && !method.assembly().is_overlay() {
        return None;
    }
    match method.pinvoke() {
        Some(import) => (import.library == "QCall").then(|| import.entry.to_owned()),
        None => {
            let is_internal = method.impl_flags().contains(MethodImplFlags::INTERNAL_CALL);
            (is_internal || is_replaced(method)).then(|| format!("{}::{}", method.owner().name(), method.name()))
        }
    }
}
