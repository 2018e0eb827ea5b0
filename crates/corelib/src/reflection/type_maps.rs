//! `TypeMapping`: finds the attributes that make up a group's maps. CoreLib keeps the names, and loads types on demand.

use claret_metadata::{AssemblyName, Metadata, Reader, Table, TypeName, col};
use claret_types::GenericContext;
use claret_vm::Word;

use super::import::Readable;
use super::{assembly_object, names};
use crate::prelude::*;

/// A `ProcessAttributesCallbackArg`: two strings of UTF-8, which last as long as their assembly.
#[repr(C)]
struct Entry {
    starts: [*const u8; 2],
    lengths: [i32; 2],
}

/// The values of an assembly's attributes of the class `name<group>`, each at its first argument.
fn attributes(assembly: Assembly, name: &str, group: Type) -> Throws<Vec<Reader<'static>>> {
    let metadata = assembly.metadata();
    let wanted = TypeName { namespace: "System.Runtime.InteropServices", name };
    let mut found = Vec::new();
    for row in metadata.attributes_of(Metadata::ASSEMBLY) {
        let constructor = metadata.get(col::custom_attribute::constructor, row).of(assembly)?;
        let class = metadata.attribute_type(row).of(assembly)?;
        if !constructor.is(Table::MemberRef) || !metadata.type_name_is(class, wanted) {
            continue;
        }
        let class = metadata.get(col::member_ref::parent, constructor).of(assembly)?;
        if assembly.resolve_type(class, &GenericContext::default())?.arguments() == [group] {
            let value = metadata.get(col::custom_attribute::value, row).of(assembly)?;
            found.push(Reader::attribute(value).of(assembly)?);
        }
    }
    Ok(found)
}

fn string(assembly: Assembly, value: &mut Reader<'static>) -> Throws<&'static str> {
    let text = value.serialized_str().of(assembly)?;
    text.ok_or_else(|| {
        exception(&known::COMException, &format!("A type map's attribute in '{assembly}' has a null argument."))
    })
}

/// Gives each entry to the callback for its kind, unless that is null. One that returns 0 has kept an exception.
/// The other two callbacks are for maps in ReadyToRun code.
#[qcall("TypeMapLazyDictionary_ProcessAttributes@11")]
#[expect(clippy::too_many_arguments, reason = "CoreLib declares them")]
fn process_or_look_up(
    cx: &Thread,
    first: QCall<Assembly>,
    group: QCall<Type>,
    on_external: usize,
    on_proxy: usize,
    _: usize,
    _: usize,
    context: Ptr<u8>,
) -> Throws<()> {
    process(cx, first, group, on_external, on_proxy, context)
}

#[qcall("TypeMapLazyDictionary_ProcessAttributes@10")]
fn process(
    cx: &Thread,
    QCall(first): QCall<Assembly>,
    QCall(group): QCall<Type>,
    on_external: usize,
    on_proxy: usize,
    context: Ptr<u8>,
) -> Throws<()> {
    // SAFETY: CoreLib passes such a struct.
    let current = unsafe { known::CallbackContext::_currAssembly.within(context) };
    let mut assemblies = vec![first];
    let mut next = 0;
    while let Some(&assembly) = assemblies.get(next) {
        next += 1;
        for mut value in attributes(assembly, "TypeMapAssemblyTargetAttribute`1", group)? {
            let name =
                string(assembly, &mut value)?.parse::<AssemblyName>().map_err(|cause| assembly.malformed(cause))?;
            let target = assembly.context().bind_for(&name, Some(assembly))?;
            if !assemblies.contains(&target) {
                assemblies.push(target);
            }
        }
        current.set(Some(assembly_object(cx, assembly)?));
        for (name, callback) in [("TypeMapAttribute`1", on_external), ("TypeMapAssociationAttribute`1", on_proxy)] {
            if callback == 0 {
                continue;
            }
            // SAFETY: CoreLib passes `UnmanagedCallersOnly` methods with that signature.
            let callback = unsafe { std::mem::transmute::<usize, extern "C" fn(usize, &Entry) -> i32>(callback) };
            for mut value in attributes(assembly, name, group)? {
                let strings = [string(assembly, &mut value)?, string(assembly, &mut value)?];
                let entry = Entry { starts: strings.map(str::as_ptr), lengths: strings.map(|text| text.len() as i32) };
                if cx.blocking(|| callback(context.address(), &entry)) == 0 {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// It must agree with CoreLib's hash of the name in an attribute, so CoreLib is asked for the hash of the type's name.
#[qcall("VersionResilientHashCode_TypeHashCode")]
fn hash(cx: &Thread, QCall(ty): QCall<Type>) -> Throws<i32> {
    let text = Vec::from_iter(names::assembly_qualified(ty).encode_utf16());
    // The span and the absent options take two words each.
    let (span, no) = ([text.as_ptr() as usize, text.len()].map(Word::from), Word::from(false));
    let name = cx.call(known::TypeNameParser::Parse.get(), &[span[0], span[1], no, no, no])?;
    // No attribute can be about a type that has no name, so any hash will do for one.
    name.object()
        .map_or(Ok(0), |name| Ok(cx.call(known::VersionResilientHashCode::TypeHashCode.get(), &[name.into()])?.i32()))
}
