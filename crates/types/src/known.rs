//! What the runtime knows of the class library by name: `known::Delegate`, `known::Delegate::_target`.
//!
//! Members are found by name, since each patch release has other tokens. A test checks every entry against the
//! installed library, whose major version is checked at start-up, so a missing one is a bug here and panics.

/// Declares a static for each class, and a module of the same name with one for each of its members.
macro_rules! table {
    (@name $own:ident) => { stringify!($own) };
    (@name $own:ident $name:literal) => { $name };
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
    (@class $home:expr, $class:ident $(= $name:literal)? $(in $outer:ident)? {
        $(let $field:ident $(= $field_name:literal)? : $held:ty;)*
        $(fn $method:ident $(= $method_name:literal)? ($($param:literal),*);)*
    }) => {
        pub static $class: super::CoreType = super::CoreType {
            home: $home,
            outer: table!(@option $(&$outer)?),
            name: table!(@name $class $($name)?),
            found: super::classes::Memo::new(),
            methods: &[$(&$class::$method),*],
            #[cfg(test)]
            fields: &[$(&$class::$field),*],
        };

        pub mod $class {
            #[allow(unused_imports, reason = "a class may have no members here")]
            use crate::known::members::*;

            $(pub static $field: CoreField<$held> = CoreField::new(&super::$class, table!(@name $field $($field_name)?));)*
            $(pub static $method: CoreMethod = CoreMethod::new(&super::$class, table!(@name $method $($method_name)?), &[$($param),*]);)*
        }
    };
    (@namespace $home:expr, { $($class:ident $(= $name:literal)? $(in $outer:ident)? { $($members:tt)* })* }) => {
        $(table!(@class $home, $class $(= $name)? $(in $outer)? { $($members)* });)*
    };
    (@list { $($class:ident $(= $name:literal)? $(in $outer:ident)? { $($members:tt)* })* }) => { &[$(&$class),*] };
    ($($namespace:literal $(in $assembly:literal)? { $($classes:tt)* })*) => {
        $(table!(@namespace super::classes::Home { namespace: $namespace, assembly: table!(@option $($assembly)?) }, { $($classes)* });)*

        /// By namespace.
        pub static ALL: &[&[&super::CoreType]] = &[$(table!(@list { $($classes)* })),*];
    };
}

mod classes;
mod library;
mod lists;
mod members;
pub mod net10;
pub mod net11;
mod table;

pub use classes::CoreType;
pub use library::{LIBRARIES, Library, Version};
pub use lists::*;
pub use members::{CoreField, CoreMethod, Reference};
pub use table::*;
