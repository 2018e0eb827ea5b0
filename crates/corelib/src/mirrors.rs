//! The managed objects that stand for types, methods and fields.

use std::sync::atomic::Ordering::*;

use crate::prelude::*;

static RUNTIME_TYPE: CoreType = CoreType::new("System.RuntimeType");
static TYPE_HANDLE: CoreField<usize> = CoreField::new("System.RuntimeType", "m_handle");
static METHOD_STUB: CoreType = CoreType::new("System.RuntimeMethodInfoStub");
static METHOD_HANDLE: CoreField<Option<Method>> = CoreField::new("System.RuntimeMethodInfoStub", "m_value");
static FIELD_STUB: CoreType = CoreType::new("System.RuntimeFieldInfoStub");
static FIELD_HANDLE: CoreField<Option<Field>> = CoreField::new("System.RuntimeFieldInfoStub", "m_fieldHandle");

/// The type's one `RuntimeType`, which lives for ever.
pub fn runtime_type(cx: &Thread, ty: Type) -> Throws<Obj> {
    let handle = TypeHandle::of(ty)?;
    let slot = handle.runtime_type_slot();
    if slot.load(Acquire) == 0 {
        let object = cx.new_object(RUNTIME_TYPE.handle())?;
        TYPE_HANDLE.set(object, handle.address());
        if slot.compare_exchange(0, object.address(), AcqRel, Acquire).is_ok() {
            Root::forever(object);
        }
    }
    // SAFETY: the slot holds an object that was rooted above.
    Ok(unsafe { Obj::from_address(slot.load(Acquire)) }.expect("it has been set"))
}

/// The reverse of [`runtime_type`].
pub fn type_of(runtime_type: Obj) -> Type {
    // SAFETY: `runtime_type` stored a handle there.
    unsafe { TypeHandle::from_address(TYPE_HANDLE.get(runtime_type)) }.ty()
}

/// A new `IRuntimeMethodInfo`.
pub fn method_object(cx: &Thread, method: Method) -> Throws<Obj> {
    cx.new_object(METHOD_STUB.handle()).inspect(|&object| METHOD_HANDLE.set(object, Some(method)))
}

/// A new `IRuntimeFieldInfo`.
pub fn field_object(cx: &Thread, field: Field) -> Throws<Obj> {
    cx.new_object(FIELD_STUB.handle()).inspect(|&object| FIELD_HANDLE.set(object, Some(field)))
}
