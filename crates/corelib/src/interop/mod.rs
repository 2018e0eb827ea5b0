//! Calls between managed and native code.
//!
//! A [`marshaller`] says how one value is converted, [`convert`] emits the IL for that, and [`stubs`] puts
//! such conversions around a call in either direction.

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
mod stubs;
mod trail_bytes;

pub use callbacks::static_callback;
pub use libraries::native_import;
pub use stubs::{calli_stub, pinvoke_stub};
