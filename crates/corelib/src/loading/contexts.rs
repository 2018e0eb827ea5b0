//! `AssemblyLoadContext`, and the calls that load an assembly.

use std::path::Path;

use claret_gc::Handle;
use claret_metadata::{AssemblyName, Metadata};
use claret_types::{Context, LoadError, LoadErrorKind};
use claret_vm::{Argument, Arguments, Hold};
use parking_lot::Mutex;

use super::binder::MISMATCH;
use super::domains;
use super::names::NameParts;
use crate::app;
use crate::prelude::*;
use crate::reflection::{CrawlMark, assembly_object, assembly_of, calling_assembly};

/// What a context with an `AssemblyLoadContext` has. The default one gets its own only if the program asks for it.
struct Managed {
    /// A `GCHandle` of the object.
    handle: usize,
    /// Until the program asks for a collectible one to be unloaded.
    hold: Mutex<Option<Hold>>,
}

static MANAGED: Interner<Context, &Managed> = Interner::new();

/// The collectible contexts of child domains, with their numbers.
static IN_CHILDREN: Interner<Context, u32> = Interner::new();

/// Lets go of the contexts that a domain has not unloaded.
pub fn release_contexts(domain: &claret_vm::Domain) {
    for context in IN_CHILDREN.keys_of(&domain.id) {
        MANAGED.get(&context).map(|managed| managed.hold.lock().take());
    }
}

/// The `GCHandle` of a context's `AssemblyLoadContext`.
fn managed_context(context: Context) -> Option<usize> {
    MANAGED.get(&context).map(|managed| managed.handle)
}

/// A context's `AssemblyLoadContext`, unless it has none or that has been collected.
pub fn context_object(_: &Thread, context: Context) -> Option<Obj> {
    // SAFETY: the handle is freed only as the context ends.
    unsafe { Obj::from_address(Handle::from_address(managed_context(context)?).get()) }
}

/// A collectible lifetime, whose keeper is the `LoaderAllocator` that reflection expects. Hold it before allocating.
pub fn new_lifetime(cx: &Thread) -> Throws<Lifetime> {
    Ok(cx.begin_lifetime(cx.new_object(known::LoaderAllocator.handle())?))
}

/// CoreLib holds a context as the address of its data.
struct NativeContext(Context);

impl NativeContext {
    fn new(address: usize) -> NativeContext {
        // SAFETY: `initialize` gave the address. CoreLib checks that unloading has not begun before it loads anything.
        NativeContext(Context(unsafe { &*(address as *const _) }))
    }
}

impl Argument for NativeContext {
    fn take(arguments: &mut Arguments) -> NativeContext {
        NativeContext::new(arguments.take())
    }
}

/// The context that an `AssemblyLoadContext` stands for. The object may outlast it, so hold it before allocating.
pub fn context_of(object: Obj) -> Throws<Context> {
    match known::AssemblyLoadContext::_nativeAssemblyLoadContext.get(object) {
        0 => Err(resource_exception(&known::InvalidOperationException, "AssemblyLoadContext_Verify_NotUnloading", &[])),
        address => Ok(NativeContext::new(address).0),
    }
}

#[qcall("AssemblyNative_InitializeAssemblyLoadContext")]
fn initialize(cx: &Thread, handle: usize, is_default: bool, is_collectible: bool) -> Throws<usize> {
    let main = domains::main_context(cx.domain());
    let lifetime = if is_collectible { new_lifetime(cx)? } else { main.lifetime() };
    let context = if is_default { main } else { runtime().loader.new_context(lifetime) };
    domains::adopt(cx, context);
    if is_collectible && !cx.domain().is_default() {
        IN_CHILDREN.publish_for(lifetime, context, cx.domain().id);
    }
    MANAGED.publish_for(
        lifetime,
        context,
        lifetime.keep(Managed { handle, hold: is_collectible.then(|| Hold::new(lifetime)).into() }),
    );
    // SAFETY: CoreLib allocated a weak handle of the object, and leaves it to the runtime.
    lifetime.at_end(move || unsafe {
        let handle = Handle::from_address(handle);
        Obj::from_address(handle.get())
            .into_iter()
            .for_each(|object| known::AssemblyLoadContext::_nativeAssemblyLoadContext.set(object, 0));
        runtime().heap.handles().free(handle);
    });
    // Found now, since nothing may be loaded while the lifetime ends.
    known::AssemblyLoadContext::_nativeAssemblyLoadContext.field();
    Ok(std::ptr::from_ref(context.0) as usize)
}

/// From here on the context lasts only while it is in use, and keeps its object alive for that long.
#[qcall("AssemblyNative_PrepareForAssemblyLoadContextRelease")]
fn begin_unloading(_: &Thread, NativeContext(context): NativeContext, strong: usize) {
    let (lifetime, handles) = (context.lifetime(), runtime().heap.handles());
    // SAFETY: CoreLib has just allocated a handle of the object, and leaves it to the runtime.
    let (strong, object) = unsafe {
        let strong = Handle::from_address(strong);
        (strong, Obj::from_address(strong.get()).expect("it is `this`"))
    };
    keep_alive(lifetime, object);
    handles.free(strong);
    MANAGED.get(&context).map(|managed| managed.hold.lock().take());
}

#[qcall("AssemblyNative_GetLoadContextForAssembly")]
fn context_for(_: &Thread, QCall(assembly): QCall<Assembly>) -> usize {
    // For 0, CoreLib takes the current domain's default context.
    managed_context(assembly.context()).filter(|_| !domains::is_main(assembly.context())).unwrap_or(0)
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
        return Err(resource_exception(&known::ArgumentException, "Format_StringZeroLength", &[]));
    }
    let context = context.get().map(context_of).transpose()?;
    let _hold = context.map(|context| Hold::new(context.lifetime()));
    let requester = match requester.get() {
        None if context.is_none() => calling_assembly(cx, mark),
        given => given.map(assembly_of),
    };
    // Shared code loads for the domain that it runs in.
    let own = requester.map(Assembly::context).filter(|&context| !domains::is_main(context));
    let context = context.or(own).unwrap_or_else(|| domains::main_context(cx.domain()));
    match context.bind_for(&name, requester) {
        Err(error) if !must_exist && matches!(error.kind(), LoadErrorKind::FileNotFound { .. }) => Ok(()),
        outcome => give(cx, outcome?, result),
    }
}

/// What a context uses in place of an image: in the default one, the program's own assembly of that name.
fn substitute(context: Context, name: Option<AssemblyName>) -> Result<Option<Assembly>, LoadError> {
    let Some(name) = name else { return Ok(None) };
    if name.name.eq_ignore_ascii_case(&context.loader().corelib().name().name) && !context.is_default() {
        return Err(LoadError::file_not_found(name));
    }
    if !context.is_default() && domains::is_main(context) {
        return Ok(context.bound(&name).filter(|bound| bound.context() != context));
    }
    let own = app().find_assembly(&name.name).filter(|_| context.is_default() && name.culture().is_empty());
    let Some(own) = own else { return Ok(None) };
    context.find(&name.name).map_or_else(|| context.load_file(own), Ok)?;
    let found = context.bound(&AssemblyName { public_key_or_token: None, ..name.clone() });
    found.map(Some).ok_or_else(|| LoadError::file_load(name, MISMATCH))
}

/// As on `dotnet`, a file that is already loaded answers to its path in any case.
fn known_spelling(path: &Path) -> &Path {
    if path.exists() {
        return path;
    }
    let mut loaded = runtime().loader.default_context().assemblies().into_iter().filter_map(Assembly::path);
    loaded.find(|known| known.as_os_str().eq_ignore_ascii_case(path)).unwrap_or(path)
}

#[qcall("AssemblyNative_LoadFromPath@10")]
fn load_either_path(
    cx: &Thread,
    context: NativeContext,
    path: Terminated<u16>,
    _native: usize,
    result: ObjectOnStack,
) -> Throws<()> {
    load_path(cx, context, path, result)
}

#[qcall("AssemblyNative_LoadFromPath@11")]
fn load_path(cx: &Thread, context: NativeContext, path: Terminated<u16>, result: ObjectOnStack) -> Throws<()> {
    let path = path.text().unwrap_or_default();
    let (context, path) = (context.0, known_spelling(Path::new(&path)));
    let name = Metadata::peek_file_name(path);
    if let Some(redirected) = name.as_ref().and_then(|name| domains::follow_redirect(context, name)) {
        return give(cx, redirected, result);
    }
    give(cx, substitute(context, name)?.map_or_else(|| context.load_file(path), Ok)?, result)
}

#[qcall("AssemblyNative_LoadFromStream")]
fn load_image(
    cx: &Thread,
    NativeContext(context): NativeContext,
    image: Buffer<u8>,
    symbols: Buffer<u8>,
    result: ObjectOnStack,
) -> Throws<()> {
    let image = image.to_vec();
    let substitute = substitute(context, Metadata::peek_name(&image))?;
    let assembly = substitute.map_or_else(|| context.load_bytes(image), Ok)?;
    crate::reflection::keep_symbols(assembly, symbols.to_vec());
    give(cx, assembly, result)
}

#[qcall("AssemblyNative_GetLoadedAssemblies")]
fn loaded_assemblies(cx: &Thread, result: ObjectOnStack) -> Throws<()> {
    let mut assemblies = runtime().loader.assemblies();
    assemblies.retain(|&assembly| domains::is_visible(assembly, cx.domain()));
    let _holds = Vec::from_iter(assemblies.iter().map(|assembly| Hold::new(assembly.lifetime())));
    let array = cx.new_vector(TypeHandle::of(known::RuntimeAssembly.get().vector())?, assemblies.len() as isize)?;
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

#[fcall("RuntimeAssembly::GetIsCollectible@11")]
fn is_handle_collectible(_: &Thread, assembly: Assembly) -> bool {
    assembly.lifetime().is_collectible()
}

#[qcall("AssemblyNative_GetIsCollectible")]
fn is_assembly_collectible(_: &Thread, QCall(assembly): QCall<Assembly>) -> bool {
    assembly.lifetime().is_collectible()
}
