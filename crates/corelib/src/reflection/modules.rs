//! `RuntimeModule` and `ModuleHandle`. An assembly has one module, and the two share a handle.

use claret_metadata::{CliFlags, Metadata, Table, Token, col};
use claret_types::{GenericContext, Member};

use super::import::Readable;
use super::{assembly_of, give_string, give_type, module_object, types_at};
use crate::mirrors::type_of;
use crate::prelude::*;
use crate::{field_object, runtime_type};

#[fcall("RuntimeTypeHandle::GetModuleIfExists")]
fn of_type(cx: &Thread, ty: Obj) -> Throws<Obj> {
    module_object(cx, type_of(ty).assembly())
}

#[qcall("RuntimeTypeHandle_GetModuleSlow")]
fn of_type_slowly(cx: &Thread, ty: ObjectOnStack, result: ObjectOnStack) -> Throws<()> {
    result.set(ty.get().map(|ty| of_type(cx, ty)).transpose()?);
    Ok(())
}

#[fcall("RuntimeAssembly::GetManifestModule")]
fn of_assembly(cx: &Thread, assembly: Obj) -> Throws<Obj> {
    module_object(cx, assembly_of(assembly))
}

#[qcall("AssemblyHandle_GetManifestModuleSlow")]
fn of_assembly_slowly(cx: &Thread, assembly: ObjectOnStack, result: ObjectOnStack) -> Throws<()> {
    result.set(assembly.get().map(|assembly| of_assembly(cx, assembly)).transpose()?);
    Ok(())
}

#[qcall("ModuleHandle_GetToken")]
fn token(_: &Thread, _: QCall<Assembly>) -> u32 {
    Metadata::MODULE.0
}

#[qcall("ModuleHandle_GetModuleType")]
fn module_type(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    // CoreLib would keep the answer, so a dynamic module has none until its global members are complete.
    if assembly.is_created(Metadata::MODULE_TYPE) { give_type(cx, result, assembly.module_type()?) } else { Ok(()) }
}

#[qcall("ModuleHandle_GetMDStreamVersion")]
fn table_version(_: &Thread, QCall(assembly): QCall<Assembly>) -> u32 {
    let (major, minor) = assembly.metadata().table_version();
    u32::from(major) << 16 | u32::from(minor)
}

/// Gives a `PortableExecutableKinds` and an `ImageFileMachine`.
#[qcall("ModuleHandle_GetPEKind")]
fn image_kind(_: &Thread, QCall(assembly): QCall<Assembly>, kind: Ptr<i32>, machine: Ptr<i32>) {
    const IL_ONLY: i32 = 1;
    const I386: i32 = 0x14C;
    let (kinds, processor) = match assembly.metadata().image() {
        None => (0, 0),
        // Only the IL of a precompiled image is used, and it runs anywhere.
        Some(image) if image.is_ready_to_run() => (IL_ONLY, I386),
        Some(image) => {
            let width = match image.flags {
                _ if image.is_pe32_plus => 4,
                flags if flags.contains(CliFlags::PREFERS_32_BIT) => 0x10,
                flags if flags.contains(CliFlags::REQUIRES_32_BIT) => 2,
                _ => 0,
            };
            (width | i32::from(image.flags.contains(CliFlags::IL_ONLY)), image.machine.into())
        }
    };
    kind.set(kinds);
    machine.set(processor);
}

#[qcall("RuntimeModule_GetScopeName")]
fn scope_name(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    give_string(cx, result, assembly.metadata().get(col::module::name, Metadata::MODULE).of(assembly)?)
}

#[qcall("RuntimeModule_GetFullyQualifiedName")]
fn path(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    let unknown = if assembly.metadata().image().is_some() { "<Unknown>" } else { "<In Memory Module>" };
    give_string(cx, result, &crate::program::location(assembly).map_or(unknown.into(), |path| path.to_string_lossy()))
}

/// CoreLib would make the same exception from a list of failures.
#[qcall("RuntimeModule_GetTypes@11")]
fn types_or_failures(cx: &Thread, assembly: QCall<Assembly>, result: ObjectOnStack, _: ObjectOnStack) -> Throws<()> {
    types(cx, assembly, result)
}

#[qcall("RuntimeModule_GetTypes@10")]
fn types(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    let rows = assembly.metadata().rows(Table::TypeDef).skip(1);
    // CoreLib returns this very array as `DefinedTypes`, which are `TypeInfo`s.
    let types = cx.new_vector(TypeHandle::of(core().runtime_type.vector())?, rows.len() as isize)?;
    let mut failures = Vec::new();
    for (index, row) in rows.enumerate() {
        let loaded = assembly.type_def(row).and_then(Type::validated);
        match loaded.map_err(Thrown::from).and_then(|ty| runtime_type(cx, ty)) {
            // Those that load come first.
            Ok(object) => types.set_element(index - failures.len(), Some(object)),
            Err(thrown) => failures.push(Root::new(thrown.0)),
        }
    }
    if !failures.is_empty() {
        let failures = super::array_of(cx, core().exception, &failures, |failure| Ok(failure.get()))?;
        let message = cx.new_string("Unable to load one or more of the requested types.")?;
        return Err(Thrown(cx.construct(
            known::ReflectionTypeLoadException::new.get(),
            &[types.into(), failures.into(), message.into()],
        )?));
    }
    result.set(Some(types));
    Ok(())
}

fn context(types: Buffer<usize>, methods: Buffer<usize>) -> Throws<GenericContext> {
    let list = |handles: Buffer<usize>| -> Throws<&'static [Type]> {
        Ok(if handles.is_empty() { &[] } else { runtime().loader.intern(&types_at(handles)?) })
    };
    Ok(GenericContext { type_arguments: list(types)?, method_arguments: list(methods)? })
}

#[qcall("ModuleHandle_ResolveType")]
fn resolve_type(
    cx: &Thread,
    QCall(assembly): QCall<Assembly>,
    token: u32,
    types: Buffer<usize>,
    methods: Buffer<usize>,
    result: ObjectOnStack,
) -> Throws<()> {
    let ty = assembly.resolve_type(Token(token), &context(types, methods)?)?;
    give_type(cx, result, ty.validated()?)
}

#[qcall("ModuleHandle_ResolveMethod")]
fn resolve_method(
    _: &Thread,
    QCall(assembly): QCall<Assembly>,
    token: u32,
    types: Buffer<usize>,
    methods: Buffer<usize>,
) -> Throws<Method> {
    let method = assembly.resolve_method(Token(token), &context(types, methods)?)?;
    Member::Method(method).validate()?;
    Ok(method)
}

#[qcall("ModuleHandle_ResolveField")]
fn resolve_field(
    cx: &Thread,
    QCall(assembly): QCall<Assembly>,
    token: u32,
    types: Buffer<usize>,
    methods: Buffer<usize>,
    result: ObjectOnStack,
) -> Throws<()> {
    let field = assembly.resolve_field(Token(token), &context(types, methods)?)?;
    field.owner().validate()?;
    if field.is_literal() {
        // A literal has no handle. CoreLib catches this and reads it from metadata.
        return Err(exception(&known::MissingFieldException, &format!("Field not found: '{field}'.")));
    }
    result.set(Some(field_object(cx, field)?));
    Ok(())
}
