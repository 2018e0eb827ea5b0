//! `AssemblyLoadContext`, and the calls that load an assembly.

use std::path::Path;

use claret_metadata::{AssemblyName, Metadata};
use claret_types::{Context, LoadError, LoadErrorKind};
use claret_vm::{Argument, Arguments};
use parking_lot::RwLock;

use super::binder::MISMATCH;
use super::names::NameParts;
use crate::app;
use crate::prelude::*;
use crate::reflection::{CrawlMark, assembly_object, assembly_of, calling_assembly};

pub const CLASS: &str = "System.Runtime.Loader.AssemblyLoadContext";

/// A context that has an `AssemblyLoadContext`. The default one gets its own only if the program asks for it.
#[derive(Clone, Copy)]
struct Managed {
    context: Context,
    /// A `GCHandle` of the object.
    handle: usize,
    is_collectible: bool,
}

/// By [`Context::id`], which is also what CoreLib holds as the native context, plus 1.
static MANAGED: RwLock<Vec<Option<Managed>>> = RwLock::new(Vec::new());

fn managed(id: usize) -> Option<Managed> {
    MANAGED.read().get(id).copied().flatten()
}

/// The `GCHandle` of a context's `AssemblyLoadContext`.
pub fn managed_context(context: Context) -> Option<usize> {
    managed(context.id() as usize).map(|managed| managed.handle)
}

pub fn is_collectible(context: Context) -> bool {
    managed(context.id() as usize).is_some_and(|managed| managed.is_collectible)
}

struct NativeContext(Context);

impl NativeContext {
    fn new(number: usize) -> NativeContext {
        NativeContext(managed(number - 1).expect("`initialize` gave the number").context)
    }
}

impl Argument for NativeContext {
    fn take(arguments: &mut Arguments) -> NativeContext {
        NativeContext::new(arguments.take())
    }
}

/// The context that an `AssemblyLoadContext` stands for.
pub fn context_of(object: Obj) -> Context {
    static NATIVE: CoreField<usize> = CoreField::new(CLASS, "_nativeAssemblyLoadContext");
    NativeContext::new(NATIVE.get(object)).0
}

#[qcall("AssemblyNative_InitializeAssemblyLoadContext")]
fn initialize(_: &Thread, handle: usize, is_default: bool, is_collectible: bool) -> usize {
    let context = if is_default { runtime().loader.default_context() } else { runtime().loader.new_context() };
    let (id, mut all) = (context.id() as usize, MANAGED.write());
    if all.len() <= id {
        all.resize(id + 1, None);
    }
    all[id] = Some(Managed { context, handle, is_collectible });
    id + 1
}

/// Nothing of a context is freed yet, so its object stays too, held by the strong handle that is passed here.
#[qcall("AssemblyNative_PrepareForAssemblyLoadContextRelease")]
fn begin_unloading(_: &Thread, _: NativeContext, _strong_handle: usize) {}

#[qcall("AssemblyNative_GetLoadContextForAssembly")]
fn context_for(_: &Thread, QCall(assembly): QCall<Assembly>) -> usize {
    managed_context(assembly.context()).unwrap_or(0)
}

fn give(cx: &Thread, assembly: Assembly, result: ObjectOnStack) -> Throws<()> {
    assembly_object(cx, assembly).map(|object| result.set(Some(object)))
}

#[qcall("AssemblyNative_InternalLoad")]
fn load(
    cx: &Thread,
    parts: Ptr<NameParts>,
    requester: ObjectOnStack,
    mark: CrawlMark,
    must_exist: bool,
    context: ObjectOnStack,
    result: ObjectOnStack,
) -> Throws<()> {
    let name = parts.get().to_name();
    if name.name.is_empty() {
        return Err(resource_exception("System.ArgumentException", "Format_StringZeroLength", &[]));
    }
    let context = context.get().map(context_of);
    let requester = match requester.get() {
        None if context.is_none() => calling_assembly(cx, mark),
        given => given.map(assembly_of),
    };
    let context = context.or(requester.map(Assembly::context)).unwrap_or(runtime().loader.default_context());
    match context.bind_for(&name, requester) {
        Err(error) if !must_exist && matches!(error.kind(), LoadErrorKind::FileNotFound { .. }) => Ok(()),
        outcome => give(cx, outcome?, result),
    }
}

/// What a context uses in place of an image: in the default one, the program's own assembly of that name.
fn substitute(context: Context, image: Option<Metadata>) -> Result<Option<Assembly>, LoadError> {
    let Some(name) = image.and_then(|image| image.assembly_name().ok()?) else { return Ok(None) };
    if name.name.eq_ignore_ascii_case(&context.loader().corelib().name().name) && !context.is_default() {
        return Err(LoadError::file_not_found(name));
    }
    let own = app().find_assembly(&name.name).filter(|_| context.is_default() && name.culture().is_empty());
    let Some(own) = own else { return Ok(None) };
    context.find(&name.name).map_or_else(|| context.load_file(own), Ok)?;
    let found = context.bound(&AssemblyName { public_key_or_token: None, ..name.clone() });
    found.map(Some).ok_or_else(|| LoadError::file_load(name, MISMATCH))
}

#[qcall("AssemblyNative_LoadFromPath")]
fn load_path(cx: &Thread, context: NativeContext, path: Ptr<u16>, _native: usize, result: ObjectOnStack) -> Throws<()> {
    let path = path.text().unwrap_or_default();
    let (context, path) = (context.0, Path::new(&path));
    give(cx, substitute(context, Metadata::open(path).ok())?.map_or_else(|| context.load_file(path), Ok)?, result)
}

#[qcall("AssemblyNative_LoadFromStream")]
fn load_image(
    cx: &Thread,
    NativeContext(context): NativeContext,
    image: Ptr<u8>,
    length: u32,
    symbols: Ptr<u8>,
    symbols_length: u32,
    result: ObjectOnStack,
) -> Throws<()> {
    let image = image.to_vec(length as usize);
    let substitute = substitute(context, Metadata::from_bytes(image.clone()).ok())?;
    let assembly = substitute.map_or_else(|| context.load_bytes(image), Ok)?;
    crate::reflection::keep_symbols(assembly, symbols.to_vec(symbols_length as usize));
    give(cx, assembly, result)
}

#[qcall("AssemblyNative_GetLoadedAssemblies")]
fn loaded_assemblies(cx: &Thread, result: ObjectOnStack) -> Throws<()> {
    static ELEMENT: CoreType = CoreType::new("System.Reflection.RuntimeAssembly");
    let assemblies = runtime().loader.assemblies();
    let array = cx.new_vector(TypeHandle::of(ELEMENT.get().vector())?, assemblies.len() as isize)?;
    for (index, assembly) in assemblies.into_iter().enumerate() {
        array.set_element(index, Some(assembly_object(cx, assembly)?));
    }
    result.set(Some(array));
    Ok(())
}

#[qcall("AssemblyNative_GetAssemblyCount")]
fn assembly_count(_: &Thread) -> u32 {
    runtime().loader.assemblies().len() as u32
}

#[qcall("AssemblyNative_GetIsCollectible")]
fn is_assembly_collectible(_: &Thread, QCall(assembly): QCall<Assembly>) -> bool {
    is_collectible(assembly.context())
}
