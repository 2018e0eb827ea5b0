//! `RuntimeFieldHandle`.

use claret_abi::object::{ARRAY_DATA_OFFSET, FIELDS_OFFSET};

use super::{refusal, values};
use crate::loading::domains;
use crate::prelude::*;

fn field_of(info: Obj) -> Field {
    known::RtFieldInfo::m_fieldHandle.get(info).expect("an `RtFieldInfo` is made with its handle")
}

#[fcall("RuntimeFieldHandle::GetAttributes")]
fn attributes(_: &Thread, field: Field) -> u32 {
    field.flags().bits().into()
}

#[fcall("RuntimeFieldHandle::GetApproxDeclaringMethodTable")]
fn owner(_: &Thread, field: Field) -> Type {
    field.owner()
}

#[fcall("RuntimeFieldHandle::GetToken")]
fn token(_: &Thread, field: Field) -> u32 {
    field.token().0
}

#[fcall("RuntimeFieldHandle::GetStaticFieldForGenericType")]
fn on_owner(_: &Thread, field: Field, owner: Type) -> Throws<Field> {
    Ok(owner.field_by_token(field.token())?)
}

#[fcall("RuntimeFieldHandle::AcquiresContextFromThis")]
fn is_shared(_: &Thread, _: Field) -> bool {
    false
}

/// CoreLib's own access takes a static to have one address, a static struct to be boxed, and no object to be a proxy.
#[fcall("RuntimeFieldHandle::IsFastPathSupported")]
fn has_fast_path(_: &Thread, info: Obj) -> Throws<bool> {
    let field = field_of(info);
    if field.is_kept_apart() || !field.is_static() && field.owner().is_remotable() {
        return Ok(false);
    }
    let is_struct = field.ty()?.is_value_type() && field.ty()?.primitive().is_none();
    let may_move = || domains::planned_sharing().has_domain_statics(field.owner());
    Ok(!(field.is_thread_static() || field.has_rva() || field.is_static() && (is_struct || may_move())))
}

#[fcall("RuntimeFieldHandle::GetInstanceFieldOffset")]
fn offset(_: &Thread, info: Obj) -> Throws<u32> {
    Ok(field_of(info).offset()?)
}

#[fcall("RuntimeFieldHandle::GetStaticFieldAddress")]
fn static_address(cx: &Thread, info: Obj) -> Throws<usize> {
    cx.static_address(field_of(info))
}

#[qcall("RuntimeFieldHandle_GetRVAFieldInfo")]
fn image_data(_: &Thread, field: Field, start: Ptr<usize>, size: Ptr<u32>) -> Throws<bool> {
    let Some(bytes) = field.rva_data()? else { return Ok(false) };
    start.set(bytes.as_ptr() as usize);
    size.set(bytes.len() as u32);
    Ok(true)
}

/// Where the field is, given where its owner's instance fields are.
fn address(cx: &Thread, field: Field, instance: Option<usize>) -> Throws<usize> {
    if field.is_kept_apart() {
        return address_apart(cx, field, instance);
    }
    if field.is_static() {
        return cx.static_address(field);
    }
    Ok(instance.ok_or(Fault::NullReference)? + field.offset()? as usize)
}

/// That of a field that hot reload has added.
fn address_apart(cx: &Thread, field: Field, instance: Option<usize>) -> Throws<usize> {
    let (owner, ty) = (crate::runtime_type(cx, field.owner())?, crate::runtime_type(cx, field.ty()?)?);
    let holder = match field.is_static() {
        true => (!field.is_thread_static()).then_some(owner),
        // SAFETY: only a class has instance fields added, and its fields are those of an object.
        false => unsafe { Obj::from_address(instance.ok_or(Fault::NullReference)? - FIELDS_OFFSET as usize) },
    };
    let cell = cx.call(field.keeper()?, &[holder.into(), owner.into(), field.token().0.into(), ty.into()])?;
    Ok(cell.object().expect("it makes one").address() + ARRAY_DATA_OFFSET as usize)
}

#[qcall("RuntimeFieldHandle_GetFieldDataReference")]
fn reference(cx: &Thread, field: Field, target: ObjectOnStack, result: Ptr<usize>) -> Throws<()> {
    result.set(address(cx, field, target.get().map(Obj::fields))?);
    Ok(())
}

/// Runs the owner's initializer, and returns whether it has finished.
fn initialize(cx: &Thread, field: Field) -> Throws<bool> {
    let owner = field.owner();
    match cx.initialize(owner.assembly().module_type()?).and_then(|()| cx.initialize(owner)) {
        Ok(()) => Ok(owner.initializer()?.is_none() || cx.has_initialized(TypeHandle::of(owner)?)),
        Err(inner) => Err(Thrown(cx.construct(known::TargetInvocationException::new.get(), &[inner.0.into()])?)),
    }
}

/// The object that has an instance field, if it is a proxy.
fn proxy(field: Field, instance: Option<usize>) -> Option<Obj> {
    if field.is_static() || !field.owner().is_remotable() {
        return None;
    }
    // SAFETY: the fields of a class are those of an object.
    unsafe { Obj::from_address(instance? - FIELDS_OFFSET as usize) }.filter(|object| object.is_proxy())
}

fn load(cx: &Thread, field: Field, instance: Option<usize>) -> Throws<Option<Obj>> {
    if let Some(proxy) = proxy(field, instance) {
        runtime().crossings.load_field(cx, proxy, field)?;
    }
    // SAFETY: the instance has been checked to have the field.
    unsafe { values::load(cx, field.ty()?, address(cx, field, instance)?) }
}

fn store(cx: &Thread, field: Field, instance: Option<usize>, value: Option<Obj>) -> Throws<()> {
    // Compiled code may have folded the value.
    if field.is_static() && field.is_init_only() && initialize(cx, field)? {
        let names = [field.name(), &field.owner().to_string()];
        return Err(resource_exception(&known::FieldAccessException, "RFLCT_CannotSetInitonlyStaticField", &names));
    }
    if field.has_rva() && field.is_init_only() {
        return Err(exception(&known::FieldAccessException, &format!("The field '{field}' is in a read-only image.")));
    }
    if let Some(proxy) = proxy(field, instance) {
        let holder = cx.new_proxy(proxy.type_handle())?;
        let variable = address(cx, field, Some(holder.fields()))?;
        // SAFETY: the holder has the field, and no other thread can see it.
        return unsafe {
            values::store(cx, field.ty()?, variable, value)?;
            runtime().crossings.store_field(cx, proxy, field, variable)
        };
    }
    // SAFETY: the instance has been checked to have the field.
    unsafe { values::store(cx, field.ty()?, address(cx, field, instance)?, value) }
}

#[qcall("RuntimeFieldHandle_GetValue")]
fn get(
    cx: &Thread,
    field: Field,
    target: ObjectOnStack,
    _: QCall<usize>,
    _: QCall<usize>,
    initialized: Ptr<i32>,
    result: ObjectOnStack,
) -> Throws<()> {
    // CoreLib remembers the answer for every domain.
    if initialized.get() == 0 || claret_vm::sharing().has_domain_statics(field.owner()) {
        initialized.set(initialize(cx, field)?.into());
    }
    result.set(load(cx, field, target.get().map(Obj::fields))?);
    Ok(())
}

#[qcall("RuntimeFieldHandle_SetValue")]
fn set(
    cx: &Thread,
    field: Field,
    target: ObjectOnStack,
    value: ObjectOnStack,
    _: QCall<usize>,
    _: QCall<usize>,
    initialized: Ptr<i32>,
) -> Throws<()> {
    // CoreLib remembers the answer for every domain.
    if initialized.get() == 0 || claret_vm::sharing().has_domain_statics(field.owner()) {
        initialized.set(initialize(cx, field)?.into());
    }
    store(cx, field, target.get().map(Obj::fields), value.get())
}

/// The instance fields of what a `TypedReference` refers to, which must have `field`.
fn referent(cx: &Thread, field: Field, reference: Ptr<[usize; 2]>) -> Throws<Option<usize>> {
    initialize(cx, field)?;
    if field.is_static() {
        return Ok(None);
    }
    let [address, handle] = reference.get();
    // SAFETY: a typed reference is the address of a variable and the handle of its type.
    let (ty, fields) = unsafe {
        match TypeHandle::from_address(handle).ty() {
            ty if ty.is_reference() => {
                let object = Obj::from_address(*(address as *const usize)).ok_or(Fault::NullReference)?;
                (object.ty(), object.fields())
            }
            ty => (ty, address),
        }
    };
    if ty.derives_from(field.owner())? {
        Ok(Some(fields))
    } else {
        Err(refusal(&known::ArgumentException, "Arg_ObjObj"))
    }
}

#[qcall("RuntimeFieldHandle_GetValueDirect")]
fn get_direct(
    cx: &Thread,
    field: Field,
    reference: Ptr<[usize; 2]>,
    _: QCall<usize>,
    _: QCall<usize>,
    result: ObjectOnStack,
) -> Throws<()> {
    result.set(load(cx, field, referent(cx, field, reference)?)?);
    Ok(())
}

#[qcall("RuntimeFieldHandle_SetValueDirect")]
fn set_direct(
    cx: &Thread,
    field: Field,
    reference: Ptr<[usize; 2]>,
    value: ObjectOnStack,
    _: QCall<usize>,
    _: QCall<usize>,
) -> Throws<()> {
    let instance = referent(cx, field, reference)?;
    store(cx, field, instance, value.get())
}
