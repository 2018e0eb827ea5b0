//! Calls between managed and native code, as they run: libraries, callbacks and `Marshal`. The IL that converts their
//! values is in `claret_stubs::marshalling`.

mod as_any;
mod callbacks;
mod children;
mod com_wrappers;
mod custom;
mod hresults;
mod icu;
mod last_error;
mod libraries;
mod marshal;
mod trail_bytes;

pub use callbacks::callback_by_name;
pub use children::keep_children;
pub use libraries::{bound_import, native_import};
