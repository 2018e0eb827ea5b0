//! The stubs between managed and native code.
//!
//! A [`marshaller`] says how one value is converted, [`convert`] emits the IL for that, and [`calls`] and [`callbacks`]
//! put such conversions around a call to C or from it.

mod as_any;
mod callbacks;
mod calls;
mod convert;
mod custom;
mod emitter;
mod instances;
mod marshaller;
mod native_layout;
mod plan;
mod slot;
mod structs;

pub use as_any::{Step, array_stub};
pub use callbacks::callback_stub;
pub use calls::calli_stub;
pub(crate) use calls::{delegate_stub, pinvoke_stub};
pub use marshaller::{Directive, Refusal, Text};
pub use native_layout::{NativeLayout, has_layout};
pub use plan::Plan;
pub(crate) use structs::boxed_stub;
pub(crate) use structs::struct_stub;
