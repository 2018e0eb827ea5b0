//! The managed objects that stand for types, methods and fields.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::*;

use crate::prelude::*;

/// The object in a word that nothing else writes. The first that is made stays there, and lives as long as `lifetime`.
#[inline]
pub(crate) fn mirror(word: &AtomicUsize, lifetime: Lifetime, make: impl FnOnce() -> Throws<Obj>) -> Throws<Obj> {
    if word.load(Acquire) == 0 {
        let object = make()?;
        if word.compare_exchange(0, object.address(), AcqRel, Acquire).is_ok() {
            keep_alive(lifetime, object);
        }
    }
    // SAFETY: the word holds an object that was rooted above.
    Ok(unsafe { Obj::from_address(word.load(Acquire)) }.expect("it has been set"))
}

/// The type's one `RuntimeType`, which lives as long as it.
pub fn runtime_type(cx: &Thread, ty: Type) -> Throws<Obj> {
    let handle = TypeHandle::of(ty)?;
    mirror(handle.runtime_type_slot(), ty.lifetime(), || {
        let object = cx.new_object(known::RuntimeType.handle())?;
        known::RuntimeType::m_handle.set(object, handle.address());
        attach(&known::RuntimeType::m_keepalive, object, ty.lifetime());
        Ok(object)
    })
}

/// The reverse of [`runtime_type`].
pub fn type_of(runtime_type: Obj) -> Type {
    // SAFETY: `runtime_type` stored a handle there.
    unsafe { TypeHandle::from_address(known::RuntimeType::m_handle.get(runtime_type)) }.ty()
}

/// Makes an object keep a lifetime going, through one of its fields.
pub fn attach(field: &CoreField<Reference>, object: Obj, lifetime: Lifetime) {
    if let Some(keeper) = keeper(lifetime) {
        field.set(object, Some(keeper));
    }
}

/// A new `IRuntimeMethodInfo`.
pub fn method_object(cx: &Thread, method: Method) -> Throws<Obj> {
    let object = cx.new_object(known::RuntimeMethodInfoStub.handle())?;
    known::RuntimeMethodInfoStub::m_value.set(object, Some(method));
    attach(&known::RuntimeMethodInfoStub::m_keepalive, object, method.lifetime());
    Ok(object)
}

/// The reverse of [`field_object`].
pub fn field_of_stub(object: Obj) -> Field {
    known::RuntimeFieldInfoStub::m_fieldHandle.get(object).expect("`field_object` made it")
}

/// A new `IRuntimeFieldInfo`.
pub fn field_object(cx: &Thread, field: Field) -> Throws<Obj> {
    let object = cx.new_object(known::RuntimeFieldInfoStub.handle())?;
    known::RuntimeFieldInfoStub::m_fieldHandle.set(object, Some(field));
    attach(&known::RuntimeFieldInfoStub::m_keepalive, object, field.owner().lifetime());
    Ok(object)
}
