//! The table of native calls, which the attributes of `claret-macros` fill.

mod results;

use claret_abi::Ty;
use claret_vm::NativeFn;
#[doc(hidden)]
pub use linkme;
use linkme::distributed_slice;
pub(crate) use results::call_checked;

pub struct Native {
    /// QCalls' entry points, and `Class::Method` for the others. One that ends in `@11` is for that version alone.
    pub names: &'static [&'static str],
    pub binding: Binding,
}

pub enum Binding {
    Native {
        function: NativeFn,
        /// For the test that compares it with the managed declaration.
        parts: fn() -> (Vec<Ty>, Option<Ty>),
    },
    Leaf(fn() -> usize),
}

#[distributed_slice]
pub static NATIVES: [Native];

#[doc(hidden)]
#[macro_export]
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
            #[$crate::natives::linkme::distributed_slice($crate::natives::NATIVES)]
            #[linkme(crate = $crate::natives::linkme)]
            static NATIVE: $crate::natives::Native = $crate::natives::Native { names: &$names, binding: $binding };
        };
    };
}

pub use register;

pub fn find(name: &str, version: claret_types::known::Version) -> Option<&'static Binding> {
    let fits = |listed: &&str| match listed.strip_prefix(name) {
        Some(rest) => {
            rest.is_empty() || rest.strip_prefix('@').is_some_and(|major| major.parse() == Ok(version as u16))
        }
        None => false,
    };
    NATIVES.iter().find(|native| native.names.iter().any(fits)).map(|native| &native.binding)
}
