//! `RuntimeAssembly`: what a loaded assembly says of itself.

use std::path::Path;

use claret_metadata::{Metadata, Table, Token, TypeName, col};
use claret_types::{AssemblyName, LoadError};

use super::import::Readable;
use super::names::equal_ignoring_case;
use super::{array_of, give_string, give_type, type_array, types};
use crate::mirrors::{attach, mirror, type_of};
use crate::prelude::*;
use crate::{method_object, program};

/// The assembly's one `RuntimeModule`, which holds its `RuntimeAssembly`.
#[inline]
pub fn module_object(cx: &Thread, assembly: Assembly) -> Throws<Obj> {
    mirror(assembly.runtime(), assembly.lifetime(), || new_module(cx, assembly))
}

fn new_module(cx: &Thread, assembly: Assembly) -> Throws<Obj> {
    let (owner, module) =
        (cx.new_object(known::RuntimeAssembly.handle())?, cx.new_object(known::RuntimeModule.handle())?);
    known::RuntimeAssembly::m_assembly.set(owner, Some(assembly));
    known::RuntimeModule::m_pData.set(module, Some(assembly));
    known::RuntimeModule::m_runtimeAssembly.set(module, Some(owner));
    attach(&known::RuntimeAssembly::m_syncRoot, owner, assembly.lifetime());
    Ok(module)
}

/// The assembly's one `RuntimeAssembly`.
pub fn assembly_object(cx: &Thread, assembly: Assembly) -> Throws<Obj> {
    Ok(known::RuntimeModule::m_runtimeAssembly
        .get(module_object(cx, assembly)?)
        .expect("a module is made with its assembly"))
}

/// The assembly behind a `RuntimeAssembly` or a `RuntimeModule`.
pub fn assembly_of(object: Obj) -> Assembly {
    let handle = if object.type_handle() == known::RuntimeModule.handle() {
        &known::RuntimeModule::m_pData
    } else {
        &known::RuntimeAssembly::m_assembly
    };
    handle.get(object).expect("only `module_object` makes them")
}

#[fcall("RuntimeTypeHandle::GetAssemblyIfExists")]
fn of_type(cx: &Thread, ty: Obj) -> Throws<Obj> {
    assembly_object(cx, type_of(ty).assembly())
}

#[qcall("RuntimeTypeHandle_GetAssemblySlow")]
fn of_type_slowly(cx: &Thread, ty: ObjectOnStack, result: ObjectOnStack) -> Throws<()> {
    result.set(ty.get().map(|ty| of_type(cx, ty)).transpose()?);
    Ok(())
}

#[qcall("AssemblyNative_GetEntryAssembly")]
fn entry_assembly(cx: &Thread, result: ObjectOnStack) -> Throws<()> {
    result.set(
        program::entry_assembly()
            .filter(|_| cx.domain().is_default())
            .map(|assembly| assembly_object(cx, assembly))
            .transpose()?,
    );
    Ok(())
}

#[fcall("RuntimeAssembly::GetTokenInternal")]
fn token(_: &Thread, _: Obj) -> u32 {
    Metadata::ASSEMBLY.0
}

#[fcall("RuntimeAssembly::GetIsDynamic")]
fn is_dynamic(_: &Thread, assembly: Assembly) -> bool {
    assembly.is_dynamic()
}

#[qcall("AssemblyNative_GetFullName")]
fn full_name(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    give_string(cx, result, &assembly.to_string())
}

#[qcall("AssemblyNative_GetSimpleName")]
fn simple_name(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    give_string(cx, result, &assembly.name().name)
}

#[qcall("AssemblyNative_GetLocale")]
fn culture(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    match assembly.name().culture() {
        "" => Ok(()),
        culture => give_string(cx, result, culture),
    }
}

#[qcall("AssemblyNative_GetVersion")]
fn version(
    _: &Thread,
    QCall(assembly): QCall<Assembly>,
    major: Ptr<i32>,
    minor: Ptr<i32>,
    build: Ptr<i32>,
    revision: Ptr<i32>,
) {
    let parts = assembly.name().version.unwrap_or_default().0;
    [major, minor, build, revision].into_iter().zip(parts).for_each(|(slot, part)| slot.set(part.into()));
}

#[qcall("AssemblyNative_GetPublicKey")]
fn public_key(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    let key = assembly.metadata().get(col::assembly::public_key, Metadata::ASSEMBLY).of(assembly)?;
    result.set(Some(cx.new_vector_of(core().u8, key)?));
    Ok(())
}

#[qcall("AssemblyNative_GetFlags")]
fn flags(_: &Thread, QCall(assembly): QCall<Assembly>) -> Throws<u32> {
    Ok(assembly.metadata().get(col::assembly::flags, Metadata::ASSEMBLY).of(assembly)?.bits())
}

#[qcall("AssemblyNative_GetHashAlgorithm")]
fn hash_algorithm(_: &Thread, QCall(assembly): QCall<Assembly>) -> Throws<u32> {
    Ok(assembly.metadata().get(col::assembly::hash_algorithm, Metadata::ASSEMBLY).of(assembly)?)
}

#[qcall("AssemblyNative_GetLocation")]
fn location(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    give_string(cx, result, &program::location(assembly).unwrap_or(Path::new("")).to_string_lossy())
}

/// It is empty for an image in memory. A packed one has none.
#[qcall("AssemblyNative_GetCodeBase")]
fn code_base(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<bool> {
    if program::location(assembly) != assembly.path() {
        return Ok(false);
    }
    let url = assembly.path().map(|path| format!("file://{}", path.display()));
    give_string(cx, result, url.as_deref().unwrap_or_default())?;
    Ok(true)
}

#[qcall("AssemblyNative_GetImageRuntimeVersion")]
fn runtime_version(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    give_string(cx, result, assembly.metadata().version())
}

#[qcall("AssemblyNative_GetEntryPoint")]
fn entry_point(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    result.set(assembly.entry_point()?.map(|method| method_object(cx, method)).transpose()?);
    Ok(())
}

#[qcall("AssemblyNative_InternalTryGetRawMetadata")]
fn raw_metadata(_: &Thread, QCall(assembly): QCall<Assembly>, start: Ptr<usize>, length: Ptr<i32>) -> Throws<bool> {
    let Some(image) = assembly.metadata().image() else { return Ok(false) };
    let bytes = image.metadata_bytes().of(assembly)?;
    start.set(bytes.as_ptr() as usize);
    length.set(bytes.len() as i32);
    Ok(true)
}

#[qcall("AssemblyNative_GetModules")]
fn modules(cx: &Thread, QCall(assembly): QCall<Assembly>, _: bool, _: bool, result: ObjectOnStack) -> Throws<()> {
    result.set(Some(array_of(cx, known::RuntimeModule.get(), [assembly], |assembly| module_object(cx, assembly))?));
    Ok(())
}

fn utf16(text: Terminated<u16>) -> Throws<String> {
    let units = text.units().ok_or_else(|| super::refusal(&known::ArgumentNullException, "ArgumentNull_String"))?;
    Ok(String::from_utf16_lossy(&units))
}

#[qcall("AssemblyNative_GetModule")]
fn module(cx: &Thread, QCall(assembly): QCall<Assembly>, name: Terminated<u16>, result: ObjectOnStack) -> Throws<()> {
    let name = utf16(name)?;
    if name.is_empty() {
        return Err(super::refusal(&known::ArgumentException, "Argument_EmptyFileName"));
    }
    if equal_ignoring_case(&name, assembly.metadata().get(col::module::name, Metadata::MODULE).of(assembly)?) {
        result.set(Some(module_object(cx, assembly)?));
    }
    Ok(())
}

/// A managed `AssemblyName`.
fn name_object(cx: &Thread, name: &AssemblyName) -> Throws<Obj> {
    #[repr(C)]
    struct Parts {
        name: *const u16,
        version: [u16; 4],
        culture: *const u16,
        key: *const u8,
        key_length: i32,
        flags: u32,
    }
    let terminated = |text: &str| Vec::from_iter(text.encode_utf16().chain([0]));
    let (simple, culture) = (terminated(&name.name), terminated(name.culture()));
    let key = name.public_key_or_token.as_deref().unwrap_or_default();
    let parts = Parts {
        name: simple.as_ptr(),
        version: name.version.unwrap_or_default().0,
        culture: culture.as_ptr(),
        key: key.as_ptr(),
        key_length: key.len() as i32,
        flags: name.flags.bits(),
    };
    cx.construct(known::AssemblyName::new_NativeAssemblyNameParts.get(), &[(&raw const parts as usize).into()])
}

#[qcall("AssemblyNative_GetReferencedAssemblies")]
fn references(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    let metadata = assembly.metadata();
    let name = |row| name_object(cx, &metadata.assembly_ref_name(row).of(assembly)?);
    result.set(Some(array_of(cx, known::AssemblyName.get(), metadata.rows(Table::AssemblyRef), name)?));
    Ok(())
}

#[qcall("AssemblyNative_GetExportedTypes")]
fn exported_types(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    let metadata = assembly.metadata();
    let mut exported = Vec::new();
    for row in metadata.rows(Table::TypeDef).skip(1) {
        // Private types are not loaded, since they may need what is missing.
        if types::is_exported_row(assembly, row)? {
            exported.push(assembly.type_def(row)?.validated()?);
        }
    }
    result.set(Some(type_array(cx, known::Type.get(), &exported)?));
    Ok(())
}

#[qcall("AssemblyNative_GetForwardedType")]
fn forwarded_type(cx: &Thread, QCall(assembly): QCall<Assembly>, row: u32, result: ObjectOnStack) -> Throws<()> {
    let row = assembly.metadata().exported_type(Token(row)).of(assembly)?;
    if !row.implementation.is(Table::AssemblyRef) {
        return Ok(());
    }
    let name = TypeName { namespace: row.namespace, name: row.name };
    let ty = assembly.find_type(row.namespace, row.name)?;
    give_type(cx, result, ty.ok_or_else(|| LoadError::type_not_found(name, assembly))?.validated()?)
}

/// Gives the type that a chain of names leads to, if there is one.
fn give_nested(
    cx: &Thread,
    result: ObjectOnStack,
    mut found: Option<Type>,
    names: impl Iterator<Item = String>,
    nested: impl Fn(Type, &str) -> Result<Option<Type>, LoadError>,
) -> Throws<()> {
    for name in names {
        found = found.map(|outer| nested(outer.validated()?, &name)).transpose()?.flatten();
    }
    found.map_or(Ok(()), |ty| give_type(cx, result, ty.validated()?))
}

#[qcall("AssemblyNative_GetTypeCore")]
fn find_type(
    cx: &Thread,
    QCall(assembly): QCall<Assembly>,
    name: Terminated<u8>,
    nested: Buffer<Terminated<u8>>,
    result: ObjectOnStack,
) -> Throws<()> {
    let text = |name: Terminated<u8>| String::from_utf8_lossy(&name.units().unwrap_or_default()).into_owned();
    let name = text(name);
    let name = TypeName::split(&name);
    let outermost = assembly.find_type(name.namespace, name.name)?;
    give_nested(cx, result, outermost, nested.places().map(|name| text(name.get())), Type::nested)
}

#[qcall("AssemblyNative_GetTypeCoreIgnoreCase")]
fn find_type_ignoring_case(
    cx: &Thread,
    QCall(assembly): QCall<Assembly>,
    name: Terminated<u16>,
    nested: Buffer<Terminated<u16>>,
    result: ObjectOnStack,
) -> Throws<()> {
    let text = |name: Terminated<u16>| String::from_utf16_lossy(&name.units().unwrap_or_default());
    let is_like = |own: &TypeName, wanted: &str| {
        let wanted = TypeName::split(wanted);
        equal_ignoring_case(own.name, wanted.name) && equal_ignoring_case(own.namespace, wanted.namespace)
    };
    let (name, metadata) = (text(name), assembly.metadata());
    let rows = metadata.rows(Table::TypeDef).chain(metadata.rows(Table::ExportedType));
    let spellings = rows.filter_map(|row| metadata.type_name(row).ok()).filter(|own| is_like(own, &name));
    let mut found = spellings.filter_map(|own| assembly.find_type(own.namespace, own.name).transpose());
    let inner = |outer: Type, name: &str| {
        let (assembly, metadata) = (outer.assembly(), outer.assembly().metadata());
        let rows = metadata.nested_types(outer.token()).of(assembly)?;
        let row = rows.into_iter().find(|&row| metadata.type_name(row).is_ok_and(|own| is_like(&own, name)));
        row.map(|row| assembly.type_def(row)).transpose()
    };
    give_nested(cx, result, found.next().transpose()?, nested.places().map(|name| text(name.get())), inner)
}

#[qcall("AssemblyNative_GetManifestResourceNames")]
fn resource_names(cx: &Thread, QCall(assembly): QCall<Assembly>, result: ObjectOnStack) -> Throws<()> {
    let metadata = assembly.metadata();
    let name = |row| cx.new_string(metadata.get(col::manifest_resource::name, row).of(assembly)?);
    result.set(Some(array_of(cx, core().string, metadata.rows(Table::ManifestResource), name)?));
    Ok(())
}

/// A resource's bytes and the assembly that has them. The `ResourceResolve` event is asked once.
fn find_resource(cx: &Thread, mut assembly: Assembly, name: &str) -> Throws<Option<(Assembly, &'static [u8])>> {
    if name.is_empty() {
        return Err(super::refusal(&known::ArgumentException, "Format_StringZeroLength"));
    }
    if assembly.metadata().find_resource(name).is_none() {
        let arguments = [assembly_object(cx, assembly)?.into(), cx.new_string(name)?.into()];
        let Some(other) = cx.call(known::AssemblyLoadContext::OnResourceResolve.get(), &arguments)?.object() else {
            return Ok(None);
        };
        assembly = assembly_of(other);
    }
    let mut visited = Vec::new();
    while let Some(row) = assembly.metadata().find_resource(name).filter(|_| !visited.contains(&assembly)) {
        let home = assembly.metadata().get(col::manifest_resource::implementation, row).of(assembly)?;
        if home.is_nil() || !home.is(Table::AssemblyRef) {
            return Ok(assembly.metadata().resource_data(row).of(assembly)?.map(|bytes| (assembly, bytes)));
        }
        visited.push(assembly);
        assembly = assembly.reference(home)?;
    }
    Ok(None)
}

#[qcall("AssemblyNative_GetResource")]
fn resource(cx: &Thread, QCall(assembly): QCall<Assembly>, name: Terminated<u16>, length: Ptr<u32>) -> Throws<usize> {
    let Some((_, bytes)) = find_resource(cx, assembly, &utf16(name)?)? else { return Ok(0) };
    length.set(bytes.len() as u32);
    Ok(bytes.as_ptr() as usize)
}

/// Returns a `ResourceLocation`, or -1.
#[qcall("AssemblyNative_GetManifestResourceInfo")]
fn resource_info(
    cx: &Thread,
    QCall(assembly): QCall<Assembly>,
    name: Terminated<u16>,
    other: ObjectOnStack,
    _file: ObjectOnStack,
) -> Throws<i32> {
    const EMBEDDED_IN_MANIFEST_FILE: i32 = 5;
    const IN_ANOTHER_ASSEMBLY: i32 = 2;
    match find_resource(cx, assembly, &utf16(name)?)? {
        None => Ok(-1),
        Some((home, _)) if home == assembly => Ok(EMBEDDED_IN_MANIFEST_FILE),
        Some((home, _)) => {
            other.set(Some(assembly_object(cx, home)?));
            Ok(EMBEDDED_IN_MANIFEST_FILE | IN_ANOTHER_ASSEMBLY)
        }
    }
}
