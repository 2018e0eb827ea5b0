//! The managed objects that stand for types, methods and fields.

use std::sync::atomic::Ordering::*;

use crate::prelude::*;

static RUNTIME_TYPE: CoreType = CoreType::new("System.RuntimeType");
static TYPE_HANDLE: CoreField<usize> = CoreField::new("System.RuntimeType", "m_handle");
static TYPE_KEEPER: CoreField<Option<Obj>> = CoreField::new("System.RuntimeType", "m_keepalive");
static METHOD_KEEPER: CoreField<Option<Obj>> = CoreField::new("System.RuntimeMethodInfoStub", "m_keepalive");
static FIELD_KEEPER: CoreField<Option<Obj>> = CoreField::new("System.RuntimeFieldInfoStub", "m_keepalive");
static METHOD_STUB: CoreType = CoreType::new("System.RuntimeMethodInfoStub");
static METHOD_HANDLE: CoreField<Option<Method>> = CoreField::new("System.RuntimeMethodInfoStub", "m_value");
static FIELD_STUB: CoreType = CoreType::new("System.RuntimeFieldInfoStub");
static FIELD_HANDLE: CoreField<Option<Field>> = CoreField::new("System.RuntimeFieldInfoStub", "m_fieldHandle");

/// The type's one `RuntimeType`, which lives as long as it.
pub fn runtime_type(cx: &Thread, ty: Type) -> Throws<Obj> {
    let handle = TypeHandle::of(ty)?;
    let slot = handle.runtime_type_slot();
    if slot.load(Acquire) == 0 {
        let object = cx.new_object(RUNTIME_TYPE.handle())?;
        TYPE_HANDLE.set(object, handle.address());
        attach(&TYPE_KEEPER, object, ty.lifetime());
        if slot.compare_exchange(0, object.address(), AcqRel, Acquire).is_ok() {
            keep_alive(ty.lifetime(), object);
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

/// Makes an object keep a lifetime going, through one of its fields.
pub fn attach(field: &CoreField<Option<Obj>>, object: Obj, lifetime: Lifetime) {
    if let Some(keeper) = keeper(lifetime) {
        field.set(object, Some(keeper));
    }
}

/// A new `IRuntimeMethodInfo`.
pub fn method_object(cx: &Thread, method: Method) -> Throws<Obj> {
    let object = cx.new_object(METHOD_STUB.handle())?;
    METHOD_HANDLE.set(object, Some(method));
    attach(&METHOD_KEEPER, object, method.lifetime());
    Ok(object)
}

/// The reverse of [`field_object`].
pub fn field_of_stub(object: Obj) -> Field {
    FIELD_HANDLE.get(object).expect("`field_object` made it")
}

/// A new `IRuntimeFieldInfo`.
pub fn field_object(cx: &Thread, field: Field) -> Throws<Obj> {
    let object = cx.new_object(FIELD_STUB.handle())?;
    FIELD_HANDLE.set(object, Some(field));
    attach(&FIELD_KEEPER, object, field.owner().lifetime());
    Ok(object)
}
