//! Calls between managed and native code.

mod last_error;

use std::sync::Arc;

use claret_metadata::il::op;
use claret_types::{Body, Convention, LoadError, Signature, Unmanaged};
use claret_vm::Stub;

pub use last_error::set_errno;

use crate::app;
use crate::prelude::*;

/// The body of a P/Invoke method. In it, `ldftn` of the method itself gives the C function.
pub fn pinvoke_stub(method: Method) -> Result<Arc<Body>, LoadError> {
    let signature = method.signature()?;
    let suppress_gc_transition = method.has_attribute("System.Runtime.InteropServices.SuppressGCTransitionAttribute");
    let convention = Convention::Unmanaged(Unmanaged { suppress_gc_transition, ..Unmanaged::default() });
    let mut stub = Stub::default();
    stub.ldargs(0..signature.params.len()).method(op::LDFTN, method);
    stub.calli(Signature { convention, ..signature.clone() }).op(op::RET);
    Ok(stub.finish())
}

/// The address of the C function that a P/Invoke method names.
pub fn native_import(_: &Thread, method: Method) -> Throws<usize> {
    let import = method.pinvoke().expect("it is a P/Invoke method");
    let path = app().framework_dir.join(format!("{}.so\0", import.library));
    let name = format!("{}\0", import.entry);
    // SAFETY: both are C strings.
    let address = unsafe {
        let library = libc::dlopen(path.as_os_str().as_encoded_bytes().as_ptr().cast(), libc::RTLD_LAZY);
        if library.is_null() {
            return Err(exception("System.DllNotFoundException", import.library));
        }
        libc::dlsym(library, name.as_ptr().cast())
    };
    if address.is_null() {
        Err(exception("System.EntryPointNotFoundException", import.entry))
    } else {
        Ok(address as usize)
    }
}
