//! Managed objects that Rust holds.

use claret_corelib::hosted;
use claret_gc::{Handle, HandleKind};
use claret_types::known;
use claret_vm::{MethodAccess, Obj, Thread, Throws, runtime};

use super::{Domain, Result};

/// Keeps a managed object alive until this is dropped or its domain is unloaded. Only that domain takes it.
pub struct Object {
    domain: Domain,
    handle: Handle,
}

impl Object {
    pub(super) fn new(cx: &Thread, object: Obj) -> Object {
        // Unloading makes a handle of this kind weak.
        let handle = runtime().heap.handles().alloc(HandleKind::Normal, object.address());
        Object { domain: Domain(cx.domain().clone()), handle }
    }

    pub(super) fn get(&self, cx: &Thread) -> Throws<Obj> {
        // SAFETY: a handle holds null or a live object.
        let object = unsafe { Obj::from_address(self.handle.get()) }.filter(|_| self.domain.0.id == cx.domain().id);
        object.ok_or_else(|| hosted::exception(&known::ArgumentException, "The object belongs to another domain."))
    }

    /// The name of its class, with the namespace.
    pub fn class(&self) -> Result<String> {
        self.domain.enter(|cx| Ok(self.get(cx)?.ty().to_string()))
    }

    /// What its `ToString` returns.
    pub fn text(&self) -> Result<String> {
        self.domain.enter(|cx| {
            Ok(cx
                .call_virtual(known::Object::ToString.get(), self.get(cx)?, &[])?
                .object()
                .map(Obj::text)
                .unwrap_or_default())
        })
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        runtime().heap.handles().free(self.handle);
    }
}
