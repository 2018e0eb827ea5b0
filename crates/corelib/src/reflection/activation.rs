//! Making instances without `newobj`, and running initializers on request.

use claret_abi::Helper;
use claret_types::Access;
use claret_vm::{entry, helper_entry, virtual_entry};

use super::{refusal, types_at};
use crate::mirrors::type_of;
use crate::prelude::*;

/// `Activator` and `GetUninitializedObject` refuse the same types, with different classes of exception.
fn check_instantiable(ty: Type, unsuitable: &CoreType, is_abstract: &CoreType) -> Throws<()> {
    let (class, key) = match ty {
        _ if ty.is_void() || ty.is_delegate() => (&known::ArgumentException, "NotSupported_Type"),
        _ if ty.is_array() || !TypeHandle::of(ty)?.has_method_table() => (unsuitable, "NotSupported_Type"),
        _ if ty == core().string => (unsuitable, "Argument_NoUninitializedStrings"),
        _ if ty.is_interface() => (is_abstract, "Acc_CreateInterface"),
        _ if ty.is_abstract() => (is_abstract, "Acc_CreateAbst"),
        _ if ty.is_open() => (&known::MemberAccessException, "Acc_CreateGeneric"),
        _ => return Ok(()),
    };
    Err(refusal(class, key))
}

/// CoreLib calls `code` with `argument` to get a zeroed instance.
fn give_allocator(ty: Type, code: Ptr<usize>, argument: Ptr<usize>) -> Throws<()> {
    argument.set(TypeHandle::of(ty)?.address());
    code.set(helper_entry(Helper::NewObject));
    Ok(())
}

/// Runs the initializers that constructing an instance would.
fn initialize_for_instance(cx: &Thread, ty: Type) -> Throws<()> {
    cx.initialize(ty.assembly().module_type()?)?;
    ty.ancestors()?.iter().rev().filter(|class| !class.is_before_field_init()).try_for_each(|&it| cx.initialize(it))
}

#[qcall("RuntimeTypeHandle_GetActivationInfo")]
fn activation_info(
    _: &Thread,
    ty: ObjectOnStack,
    allocator: Ptr<usize>,
    argument: Ptr<usize>,
    on_object: Ptr<usize>,
    on_value: Ptr<usize>,
    is_public: Ptr<i32>,
) -> Throws<()> {
    let ty = type_of(ty.get().ok_or(Fault::NullReference)?);
    check_instantiable(ty, &known::MissingMethodException, &known::MissingMethodException)?;
    let constructor = ty.default_constructor()?;
    if constructor.is_none() && !ty.is_value_type() {
        return Err(refusal(&known::MissingMethodException, "Arg_NoDefCTorWithoutTypeName"));
    }
    if ty.nullable_value().is_some() {
        allocator.set(0);
        argument.set(0);
    } else {
        give_allocator(ty, allocator, argument)?;
    }
    on_object.set(constructor.map_or(0, |constructor| virtual_entry(constructor).address()));
    on_value.set(constructor.filter(|_| ty.is_value_type()).map_or(0, |constructor| entry(constructor).address()));
    is_public.set(constructor.is_none_or(|constructor| constructor.flags().access() == Access::Public).into());
    Ok(())
}

#[qcall("ReflectionSerialization_GetCreateUninitializedObjectInfo")]
fn uninitialized_info(cx: &Thread, QCall(ty): QCall<Type>, allocator: Ptr<usize>, argument: Ptr<usize>) -> Throws<()> {
    check_instantiable(ty, &known::ArgumentException, &known::MemberAccessException)?;
    if ty.is_byref_like() {
        return Err(refusal(&known::NotSupportedException, "NotSupported_ByRefLike"));
    }
    let ty = ty.nullable_value().unwrap_or(ty);
    initialize_for_instance(cx, ty)?;
    give_allocator(ty, allocator, argument)
}

#[qcall("ReflectionInvocation_GetBoxInfo")]
fn box_info(
    _: &Thread,
    QCall(ty): QCall<Type>,
    allocator: Ptr<usize>,
    argument: Ptr<usize>,
    value_offset: Ptr<u32>,
    size: Ptr<u32>,
) -> Throws<()> {
    check_instantiable(ty, &known::ArgumentException, &known::MemberAccessException)?;
    if ty.is_byref_like() {
        return Err(refusal(&known::NotSupportedException, "NotSupported_ByRefLike"));
    }
    let boxed = ty.nullable_value().unwrap_or(ty);
    value_offset.set(if boxed == ty { 0 } else { ty.nullable_value_offset()? });
    size.set(boxed.storage()?.0);
    give_allocator(boxed, allocator, argument)
}

#[qcall("RuntimeTypeHandle_CreateInstanceForAnotherGenericParameter")]
fn create_instantiated(
    cx: &Thread,
    QCall(ty): QCall<Type>,
    arguments: Buffer<usize>,
    result: ObjectOnStack,
) -> Throws<()> {
    let ty = ty.instantiate(&types_at(arguments)?)?;
    result.set(Some(cx.construct(ty.method(".ctor", 0)?, &[])?));
    Ok(())
}

#[qcall("RuntimeTypeHandle_InternalAlloc")]
fn allocate(cx: &Thread, ty: TypeHandle, result: ObjectOnStack) -> Throws<()> {
    initialize_for_instance(cx, ty.ty())?;
    allocate_unchecked(cx, ty, result)
}

#[qcall("RuntimeTypeHandle_InternalAllocNoChecks")]
fn allocate_unchecked(cx: &Thread, ty: TypeHandle, result: ObjectOnStack) -> Throws<()> {
    result.set(Some(cx.new_object(ty)?));
    Ok(())
}

#[fcall("RuntimeTypeHandle::InternalAllocNoChecks_FastPath")]
fn allocate_quickly(cx: &Thread, ty: TypeHandle) -> Throws<Obj> {
    cx.new_object(ty)
}

#[qcall("ReflectionInvocation_RunClassConstructor")]
fn run_type_initializer(cx: &Thread, QCall(ty): QCall<Type>) -> Throws<()> {
    if ty.is_open() {
        return Ok(());
    }
    cx.initialize(ty.assembly().module_type()?)?;
    cx.initialize(ty)
}

#[qcall("ReflectionInvocation_RunModuleConstructor")]
fn run_module_initializer(cx: &Thread, QCall(assembly): QCall<Assembly>) -> Throws<()> {
    cx.initialize(assembly.module_type()?)
}
