//! `System.Reflection`, and the handles beneath it.
//!
//! Generics are fully specialized, so every handle is exact: there are no canonical forms or instantiating stubs.

mod activation;
mod assemblies;
mod attributes;
mod bodies;
mod fields;
mod guids;
mod import;
mod invoke;
mod members;
mod methods;
mod modules;
mod names;
mod signatures;
mod stack;
mod type_maps;
mod types;
mod values;

pub use assemblies::{assembly_object, assembly_of, module_object};
pub use stack::{CrawlMark, calling_assembly, keep_symbols, kept_symbols};
pub use values::store as store_value;

use claret_abi::Ty;
use claret_vm::{Argument, Arguments};

use crate::mirrors::type_of;
use crate::prelude::*;
use crate::runtime_type;

/// An exception whose message is one of CoreLib's, with nothing to fill in.
fn refusal(class: &CoreType, key: &str) -> Thrown {
    resource_exception(class, key, &[])
}

fn give_type(cx: &Thread, result: ObjectOnStack, ty: Type) -> Throws<()> {
    result.set(Some(runtime_type(cx, ty)?));
    Ok(())
}

fn give_string(cx: &Thread, result: ObjectOnStack, text: &str) -> Throws<()> {
    result.set(Some(cx.new_string(text)?));
    Ok(())
}

/// An array of `element` with an object for each item.
fn array_of<T>(
    cx: &Thread,
    element: Type,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut make: impl FnMut(T) -> Throws<Obj>,
) -> Throws<Obj> {
    let items = items.into_iter();
    let array = cx.new_vector(TypeHandle::of(element.vector())?, items.len() as isize)?;
    for (index, item) in items.enumerate() {
        array.set_element(index, Some(make(item)?));
    }
    Ok(array)
}

/// A `Type[]` or a `RuntimeType[]`.
fn type_array(cx: &Thread, element: Type, types: &[Type]) -> Throws<Obj> {
    array_of(cx, element, types, |&ty| runtime_type(cx, ty))
}

/// Type arguments, of which CoreLib takes null to mean none.
fn give_arguments(cx: &Thread, result: ObjectOnStack, arguments: &[Type], as_runtime_types: bool) -> Throws<()> {
    if !arguments.is_empty() {
        let element = if as_runtime_types { core().runtime_type } else { known::Type.get() };
        result.set(Some(type_array(cx, element, arguments)?));
    }
    Ok(())
}

/// The types in a buffer of type handles.
fn types_at(handles: Buffer<usize>) -> Throws<Vec<Type>> {
    let read = |handle: Ptr<usize>| match handle.get() {
        0 => Err(refusal(&known::ArgumentNullException, "Arg_InvalidHandle")),
        // SAFETY: CoreLib filled the buffer with type handles.
        address => Ok(unsafe { TypeHandle::from_address(address) }.ty()),
    };
    handles.places().map(read).collect()
}

/// Bytes of metadata that CoreLib passes back, with their length, after [`import`] or [`signatures`] gave them to it.
struct Blob(&'static [u8]);

impl Argument for Blob {
    const PARTS: &'static [Ty] = &[Ty::I64, Ty::I32];

    fn take(arguments: &mut Arguments) -> Blob {
        // SAFETY: the native declared it.
        Blob(unsafe { blob_at(arguments.take(), arguments.take::<u32>() as usize) })
    }
}

/// # Safety
/// The bytes must be in the metadata of an assembly that CoreLib is keeping loaded.
unsafe fn blob_at(start: usize, length: usize) -> &'static [u8] {
    if length == 0 {
        return &[];
    }
    // SAFETY: the caller's promise. Metadata is never changed.
    unsafe { std::slice::from_raw_parts(start as *const u8, length) }
}

/// The method behind an `IRuntimeMethodInfo`.
pub fn method_of(cx: &Thread, info: Obj) -> Throws<Method> {
    let address = match version() {
        Version::Net10 => cx.call_virtual(net10::IRuntimeMethodInfo::get_Value.get(), info, &[])?.usize(),
        Version::Net11 => cx.call(net11::IRuntimeMethodInfo::GetValue.get(), &[info.into()])?.usize(),
    };
    // SAFETY: a method handle is null or the address of data that is never freed.
    let data = unsafe { (address as *const claret_types::MethodData).as_ref() };
    data.map(Method).ok_or_else(|| refusal(&known::ArgumentNullException, "Arg_InvalidHandle"))
}

/// The type that a name such as an attribute holds means in an assembly. `!0` and `!!0` are `scope`'s parameters.
pub fn type_by_name(cx: &Thread, name: &str, assembly: Assembly, scope: Option<Method>) -> Throws<Type> {
    let text = Vec::from_iter(name.encode_utf16());
    let (assembly, scope) = (assembly_object(cx, assembly)?, scope.map_or(0usize.into(), Into::into));
    let arguments =
        [(text.as_ptr() as usize).into(), text.len().into(), assembly.into(), true.into(), false.into(), scope];
    Ok(type_of(
        cx.call(known::TypeNameResolver::GetTypeHelper.get(), &arguments)?
            .object()
            .expect("it throws when there is no such type"),
    ))
}
