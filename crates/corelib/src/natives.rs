//! The table of native calls, which the attributes of `claret-macros` fill.

mod results;
#[cfg(test)]
mod tests;

use claret_abi::Ty;
use claret_types::Method;
use claret_vm::NativeFn;
use linkme::distributed_slice;
pub use results::call_checked;

pub struct Native {
    /// QCalls' entry points, and `Class::Method` for the others.
    pub names: &'static [&'static str],
    pub binding: Binding,
}

pub enum Binding {
    Native {
        function: NativeFn,
        /// For the test that compares it with the managed declaration.
        #[cfg_attr(not(test), allow(dead_code))]
        parts: fn() -> (Vec<Ty>, Option<Ty>),
    },
    Leaf(fn() -> usize),
}

#[distributed_slice]
pub static NATIVES: [Native];

macro_rules! register {
    (native, $function:path, $($name:literal),+ $(,)?) => {
        $crate::natives::register!(@add [$($name),+], $crate::natives::Binding::Native {
            function: claret_vm::native!($function),
            parts: || claret_vm::NativeFunction::parts(&$function),
        });
    };
    (leaf, $function:path, $($name:literal),+ $(,)?) => {
        $crate::natives::register!(@add [$($name),+], $crate::natives::Binding::Leaf(|| $function as *const () as usize));
    };
    (@add $names:expr, $binding:expr) => {
        const _: () = {
            #[linkme::distributed_slice($crate::natives::NATIVES)]
            static NATIVE: $crate::natives::Native = $crate::natives::Native { names: &$names, binding: $binding };
        };
    };
}

pub(crate) use register;

/// Whether a native stands in for the IL that a method has.
pub fn is_replaced(method: Method) -> bool {
    method.assembly().is_corelib()
        && (matches!(
            (method.owner().name(), method.name()),
            ("RuntimeAssembly", "get_GlobalAssemblyCache") | ("WeakReference`1", "Finalize")
        ) || crate::domains::is_replaced(method)
            || crate::threading::is_replaced(method)
            || results::is_replaced(method))
}

/// The name that a method of CoreLib has in the table, if the runtime must implement it.
pub fn name_of(method: Method) -> Option<String> {
    if !method.assembly().is_corelib() && !method.assembly().is_overlay() {
        return None;
    }
    match method.pinvoke() {
        Some(import) => (import.library == "QCall").then(|| import.entry.to_owned()),
        None => {
            let is_internal = method.impl_flags().contains(claret_metadata::MethodImplFlags::INTERNAL_CALL);
            (is_internal || is_replaced(method)).then(|| format!("{}::{}", method.owner().name(), method.name()))
        }
    }
}

pub fn find(name: &str) -> Option<&'static Binding> {
    NATIVES.iter().find(|native| native.names.contains(&name)).map(|native| &native.binding)
}
