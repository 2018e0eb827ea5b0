//! Calls between managed and native code.
//!
//! A [`marshaller`] says how one value is converted, [`convert`] emits the IL for that, and [`stubs`] and
//! [`reverse_stubs`] put such conversions around a call to C or from it.

mod as_any;
mod callbacks;
mod com_wrappers;
mod convert;
mod custom;
mod emitter;
mod hresults;
mod icu;
mod instances;
mod last_error;
mod libraries;
mod marshal;
mod marshaller;
mod native_layout;
mod plan;
mod reverse_stubs;
mod slot;
mod stubs;
mod trail_bytes;

pub use callbacks::static_callback;
pub use libraries::native_import;
pub use stubs::{calli_stub, pinvoke_stub};
