//! `System.Reflection`, and the handles beneath it.
//!
//! Generics are fully specialized, so every handle is exact: there are no canonical forms or instantiating stubs.

mod accessors;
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

pub use accessors::unsafe_accessor;
pub use assemblies::{assembly_object, assembly_of, module_object};
pub use stack::{CrawlMark, calling_assembly, keep_symbols};
pub use values::store as store_value;

use crate::mirrors::type_of;
use crate::prelude::*;
use crate::runtime_type;

static TYPE: CoreType = CoreType::new("System.Type");

const ARGUMENT: &str = "System.ArgumentException";

/// An exception whose message is one of CoreLib's, with nothing to fill in.
fn refusal(class: &str, key: &str) -> Thrown {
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
        let element = if as_runtime_types { core().runtime_type } else { TYPE.get() };
        result.set(Some(type_array(cx, element, arguments)?));
    }
    Ok(())
}

/// The types in a buffer of type handles.
fn types_at(handles: Ptr<usize>, count: i32) -> Throws<Vec<Type>> {
    let read = |handle: Ptr<usize>| match handle.get() {
        0 => Err(refusal("System.ArgumentNullException", "Arg_InvalidHandle")),
        // SAFETY: CoreLib filled the buffer with type handles.
        address => Ok(unsafe { TypeHandle::from_address(address) }.ty()),
    };
    handles.each(count as usize).map(read).collect()
}

/// Bytes that CoreLib passes back after [`import`] or [`signatures`] gave them to it.
fn blob_at(start: Ptr<u8>, length: usize) -> &'static [u8] {
    if length == 0 {
        return &[];
    }
    // SAFETY: they are in metadata, which is never freed or changed.
    unsafe { std::slice::from_raw_parts(start.address() as *const u8, length) }
}

/// The method behind an `IRuntimeMethodInfo`.
pub fn method_of(cx: &Thread, info: Obj) -> Throws<Method> {
    static VALUE: CoreMethod = CoreMethod::new("System.IRuntimeMethodInfo", "get_Value", &[]);
    let address = cx.call_virtual(VALUE.get(), info, &[])?.usize();
    // SAFETY: a method handle is null or the address of data that is never freed.
    let data = unsafe { (address as *const claret_types::MethodData).as_ref() };
    data.map(Method).ok_or_else(|| refusal("System.ArgumentNullException", "Arg_InvalidHandle"))
}

/// The type that a name such as an attribute holds means in an assembly. `!0` and `!!0` are `scope`'s parameters.
pub fn type_by_name(cx: &Thread, name: &str, assembly: Assembly, scope: Option<Method>) -> Throws<Type> {
    static RESOLVE: CoreMethod = CoreMethod::new(
        "System.Reflection.TypeNameResolver",
        "GetTypeHelper",
        &["Char*", "RuntimeAssembly", "Boolean", "Boolean", "IntPtr"],
    );
    let text = Vec::from_iter(name.encode_utf16().chain([0]));
    let (assembly, scope) = (assembly_object(cx, assembly)?, scope.map_or(0usize.into(), Into::into));
    let arguments = [(text.as_ptr() as usize).into(), assembly.into(), true.into(), false.into(), scope];
    Ok(type_of(cx.call(RESOLVE.get(), &arguments)?.object().expect("it throws when there is no such type")))
}
