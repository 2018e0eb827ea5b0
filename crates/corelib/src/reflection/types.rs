//! What a type is, and the types made from it.

use claret_gc::{Handle, HandleKind};
use claret_metadata::{Token, col};
use claret_types::{ElementType, GenericContext, LoadError, LoadErrorKind, ParameterOwner, TypeFlags, TypeKind};

use super::import::Readable;
use super::{give_arguments, give_type, refusal, type_array, types_at};
use crate::method_object;
use crate::mirrors::type_of;
use crate::prelude::*;

#[qcall("RuntimeTypeHandle_GetRuntimeTypeFromHandleSlow")]
fn from_handle(cx: &Thread, ty: Type, result: ObjectOnStack) -> Throws<()> {
    give_type(cx, result, ty)
}

#[qcall("TypeHandle_GetCorElementType")]
fn element_type(_: &Thread, ty: Type) -> i32 {
    (if ty == core().typed_reference { ElementType::TypedByRef } else { ty.element_type() }) as i32
}

#[qcall("TypeHandle_CanCastTo_NoCacheLookup")]
fn can_cast(_: &Thread, from: TypeHandle, to: TypeHandle) -> Throws<bool> {
    from.can_cast_to(to)
}

#[leaf("MethodTable::GetNumInstanceFieldBytes")]
extern "C" fn field_bytes(handle: TypeHandle) -> u32 {
    handle.field_bytes()
}

#[leaf("MethodTable::GetPrimitiveCorElementType")]
extern "C" fn primitive_element_type(handle: TypeHandle) -> i32 {
    let ty = handle.ty();
    ty.primitive().map_or_else(|| ty.element_type(), |primitive| primitive.element_type()) as i32
}

#[fcall("MethodTable::InstantiationArg0")]
fn first_argument(_: &Thread, ty: Type) -> Type {
    ty.arguments()[0]
}

#[fcall("MethodTable::GetMethodTableMatchingParentClass")]
fn matching_ancestor(_: &Thread, ty: Type, like: Type) -> Throws<Option<TypeHandle>> {
    optional(ty.ancestors()?.iter().copied().rfind(|ancestor| ancestor.definition() == like.definition()))
}

fn optional(ty: Option<Type>) -> Throws<Option<TypeHandle>> {
    Ok(ty.map(TypeHandle::of).transpose()?)
}

#[fcall("MethodTable::GetLoaderAllocatorHandle")]
fn keeper_handle(_: &Thread, ty: TypeHandle) -> usize {
    // CoreLib only reads through it.
    if ty.ty().lifetime().is_collectible() { &raw const ty.auxiliary().keeper as usize } else { 0 }
}

#[fcall("RuntimeMethodHandle::GetLoaderAllocatorInternal")]
fn keeper_of_method(_: &Thread, method: Method) -> Option<Obj> {
    keeper(method.lifetime())
}

#[fcall("RuntimeFieldHandle::GetLoaderAllocatorInternal")]
fn keeper_of_field(_: &Thread, field: Field) -> Option<Obj> {
    keeper(field.owner().lifetime())
}

#[qcall("RuntimeTypeHandle_IsCollectible")]
fn is_collectible(_: &Thread, QCall(ty): QCall<Type>) -> bool {
    ty.lifetime().is_collectible()
}

#[qcall("RuntimeTypeHandle_RegisterCollectibleTypeDependency")]
fn keep_loaded(_: &Thread, QCall(ty): QCall<Type>, QCall(user): QCall<Option<Assembly>>) {
    user.map_or(Lifetime::PERMANENT, Assembly::lifetime).need(ty.lifetime());
}

#[qcall("RuntimeTypeHandle_AllocateTypeAssociatedMemory")]
fn associated_memory(_: &Thread, QCall(ty): QCall<Type>, size: u32) -> Throws<usize> {
    let address = claret_sys::c_library::allocate(size as usize) as usize;
    // SAFETY: the program may not free it, nor use it once the type has gone.
    ty.lifetime().at_end(move || unsafe { claret_sys::c_library::free(address as *mut _) });
    if address == 0 { Err(Fault::OutOfMemory.into()) } else { Ok(address) }
}

#[qcall("RuntimeTypeHandle_AllocateTypeAssociatedMemoryAligned@11")]
fn aligned_memory(cx: &Thread, ty: QCall<Type>, size: u32, alignment: u32) -> Throws<usize> {
    let room = size.checked_add(alignment).ok_or(Fault::OutOfMemory)?;
    Ok(associated_memory(cx, ty, room)?.next_multiple_of(alignment.max(1) as usize))
}

/// The types are the result's and then the parameters'.
#[qcall("RuntimeTypeHandle_MakeFunctionPointer@11")]
fn function_pointer_type(
    cx: &Thread,
    types: Ptr<usize>,
    count: u32,
    is_unmanaged: bool,
    result: ObjectOnStack,
) -> Throws<()> {
    // SAFETY: CoreLib has pinned so many.
    let types = super::types_at(unsafe { types.buffer(count as usize + 1) })?;
    let mut signature = claret_types::Signature::new(false, types[0], types[1..].to_vec());
    if is_unmanaged {
        signature.convention = claret_types::Convention::Unmanaged(Default::default());
    }
    result.set(Some(crate::runtime_type(cx, Type::fn_pointer(signature))?));
    Ok(())
}

#[qcall("QCall_GetGCHandleForTypeHandle")]
fn new_handle(_: &Thread, QCall(ty): QCall<Type>, kind: i32) -> usize {
    let kinds = [HandleKind::Weak, HandleKind::WeakTrackResurrection, HandleKind::Strong, HandleKind::Pinned];
    let handle = runtime().heap.handles().alloc(kinds[kind as usize], 0);
    ty.lifetime().at_end(move || runtime().heap.handles().free(handle));
    handle.address()
}

#[qcall("QCall_FreeGCHandleForTypeHandle")]
fn free_handle(_: &Thread, QCall(ty): QCall<Type>, handle: usize) -> usize {
    // A collectible type's handles are freed with it.
    if !ty.lifetime().is_collectible() {
        // SAFETY: `new_handle` made it.
        runtime().heap.handles().free(unsafe { Handle::from_address(handle) });
    }
    0
}

#[leaf("RuntimeTypeHandle::GetAttributes")]
extern "C" fn attributes(ty: Obj) -> u32 {
    type_of(ty).flags().bits()
}

#[leaf("RuntimeTypeHandle::GetToken")]
extern "C" fn token(ty: Obj) -> u32 {
    type_of(ty).token().0
}

#[fcall("RuntimeTypeHandle::GetElementTypeHandle")]
fn element(_: &Thread, ty: Type) -> Throws<Option<TypeHandle>> {
    optional(ty.element())
}

#[leaf("RuntimeTypeHandle::GetArrayRank")]
extern "C" fn rank(ty: Obj) -> u32 {
    type_of(ty).rank()
}

#[leaf("RuntimeTypeHandle::CompareCanonicalHandles")]
extern "C" fn share_code(left: Obj, right: Obj) -> i32 {
    (left == right).into()
}

#[leaf("RuntimeTypeHandle::IsGenericVariable")]
extern "C" fn is_parameter(ty: Obj) -> i32 {
    type_of(ty).is_parameter().into()
}

#[leaf("RuntimeTypeHandle::ContainsGenericVariables")]
extern "C" fn is_open(ty: Obj) -> i32 {
    type_of(ty).is_open().into()
}

fn parameter(ty: Type) -> Throws<(ParameterOwner, u32)> {
    match *ty.kind() {
        TypeKind::Parameter { owner, index } => Ok((owner, index)),
        _ => Err(refusal(&known::ArgumentException, "Arg_InvalidHandle")),
    }
}

#[fcall("RuntimeTypeHandle::GetGenericVariableIndex")]
fn parameter_index(_: &Thread, ty: Obj) -> Throws<u32> {
    Ok(parameter(type_of(ty))?.1)
}

#[qcall("RuntimeTypeHandle_GetDeclaringTypeHandleForGenericVariable")]
fn parameter_type(_: &Thread, ty: Type) -> Throws<Type> {
    Ok(match parameter(ty)?.0 {
        ParameterOwner::Type(owner) => owner,
        ParameterOwner::Method(owner) => owner.owner(),
    })
}

#[qcall("RuntimeTypeHandle_GetDeclaringMethodForGenericParameter")]
fn parameter_method(cx: &Thread, QCall(ty): QCall<Type>, result: ObjectOnStack) -> Throws<()> {
    if let (ParameterOwner::Method(owner), _) = parameter(ty)? {
        result.set(Some(method_object(cx, owner)?));
    }
    Ok(())
}

#[qcall("RuntimeTypeHandle_GetDeclaringTypeHandle")]
fn enclosing(_: &Thread, ty: Type) -> Throws<Option<TypeHandle>> {
    optional(ty.enclosing().map(Type::validated).transpose()?)
}

#[qcall("RuntimeTypeHandle_GetConstraints")]
fn constraints(cx: &Thread, QCall(ty): QCall<Type>, result: ObjectOnStack) -> Throws<()> {
    give_arguments(cx, result, ty.constraints()?, false)
}

#[qcall("RuntimeTypeHandle_SatisfiesConstraints")]
fn satisfies_constraints(
    _: &Thread,
    QCall(parameter): QCall<Type>,
    QCall(ty): QCall<Option<TypeHandle>>,
    method: Option<Method>,
    QCall(argument): QCall<Type>,
) -> Throws<bool> {
    let context = GenericContext {
        type_arguments: ty.map_or(&[], |ty| ty.ty().arguments()),
        method_arguments: method.map_or(&[], Method::arguments),
    };
    Ok(argument.satisfies(parameter, &context)?)
}

#[qcall("RuntimeTypeHandle_GetInterfaces")]
fn interfaces(cx: &Thread, ty: Type, result: ObjectOnStack) -> Throws<()> {
    // CoreLib adds an array's generic interfaces itself.
    let ty = if ty.is_array() { core().array } else { ty };
    give_arguments(cx, result, ty.interfaces()?, false)
}

#[qcall("RuntimeTypeHandle_GetInstantiation")]
fn arguments(cx: &Thread, QCall(ty): QCall<Type>, result: ObjectOnStack, as_runtime_types: bool) -> Throws<()> {
    give_arguments(cx, result, ty.arguments(), as_runtime_types)
}

#[qcall("RuntimeTypeHandle_GetGenericTypeDefinition")]
fn definition(cx: &Thread, QCall(ty): QCall<Type>, result: ObjectOnStack) -> Throws<()> {
    give_type(cx, result, ty.definition())
}

#[qcall("RuntimeTypeHandle_Instantiate")]
fn instantiate(cx: &Thread, QCall(ty): QCall<Type>, arguments: Buffer<usize>, result: ObjectOnStack) -> Throws<()> {
    let instance = ty.instantiate(&types_at(arguments)?)?;
    instance.check_constraints()?;
    give_type(cx, result, instance.validated()?)
}

#[qcall("RuntimeTypeHandle_MakeArray")]
fn make_array(cx: &Thread, QCall(ty): QCall<Type>, rank: u32, result: ObjectOnStack) -> Throws<()> {
    ty.check_element(rank)?;
    give_type(cx, result, ty.array(rank))
}

#[qcall("RuntimeTypeHandle_MakeSZArray")]
fn make_vector(cx: &Thread, QCall(ty): QCall<Type>, result: ObjectOnStack) -> Throws<()> {
    ty.check_element(1)?;
    give_type(cx, result, ty.vector())
}

fn check_pointee(ty: Type, what: &str) -> Result<(), LoadError> {
    if !ty.is_byref() {
        return Ok(());
    }
    let (type_name, assembly) = (ty.to_string(), ty.assembly().to_string());
    let message = format!("Could not create a {what} a ByRef. Type: '{type_name}'. Assembly: '{assembly}'.");
    Err(LoadError::new(LoadErrorKind::TypeLoad { type_name, assembly }, message))
}

#[qcall("RuntimeTypeHandle_MakeByRef")]
fn make_byref(cx: &Thread, QCall(ty): QCall<Type>, result: ObjectOnStack) -> Throws<()> {
    check_pointee(ty, "ByRef of")?;
    give_type(cx, result, ty.byref())
}

#[qcall("RuntimeTypeHandle_MakePointer")]
fn make_pointer(cx: &Thread, QCall(ty): QCall<Type>, result: ObjectOnStack) -> Throws<()> {
    check_pointee(ty, "pointer to")?;
    give_type(cx, result, ty.pointer())
}

/// The result first.
#[qcall("RuntimeTypeHandle_GetArgumentTypesFromFunctionPointer")]
fn function_types(cx: &Thread, QCall(ty): QCall<Type>, result: ObjectOnStack) -> Throws<()> {
    let TypeKind::FnPointer(signature) = ty.kind() else {
        return Err(refusal(&known::ArgumentException, "Arg_InvalidHandle"));
    };
    result.set(Some(type_array(cx, known::Type.get(), &[&[signature.ret], &signature.params[..]].concat())?));
    Ok(())
}

#[fcall("RuntimeTypeHandle::IsUnmanagedFunctionPointer")]
fn is_unmanaged_function(_: &Thread, ty: Obj) -> bool {
    matches!(type_of(ty).kind(), TypeKind::FnPointer(signature) if signature.is_unmanaged())
}

fn is_public(flags: TypeFlags) -> bool {
    matches!((flags & TypeFlags::VISIBILITY_MASK).bits(), 1 | 2)
}

/// Whether the type and those that enclose it are public.
fn is_exported(ty: Type) -> bool {
    std::iter::successors(Some(ty), |ty| ty.enclosing()).all(|ty| is_public(ty.flags()))
}

/// The same for a `TypeDef`, which is not loaded unless it is public itself.
pub fn is_exported_row(assembly: Assembly, row: Token) -> Result<bool, LoadError> {
    let flags = assembly.metadata().get(col::type_def::flags, row).of(assembly)?;
    Ok(is_public(flags) && is_exported(assembly.type_def(row)?))
}

fn is_visible(ty: Type) -> bool {
    let ty = ty.innermost();
    match ty.kind() {
        TypeKind::FnPointer(signature) => is_visible(signature.ret) && signature.params.iter().copied().all(is_visible),
        _ => is_exported(ty) && ty.arguments().iter().copied().all(is_visible),
    }
}

#[qcall("RuntimeTypeHandle_IsVisible")]
fn visible(_: &Thread, QCall(ty): QCall<Type>) -> bool {
    is_visible(ty)
}

#[qcall("ReflectionInvocation_SizeOf")]
fn size_of(_: &Thread, QCall(ty): QCall<Type>) -> Throws<i32> {
    Ok(if ty.is_void() || ty.is_open() { -1 } else { ty.storage()?.0 as i32 })
}
