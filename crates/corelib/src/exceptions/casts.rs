//! The message of a failed cast.

use super::describe;
use crate::prelude::*;
use crate::reflection::assembly_object;

/// These messages leave out the types that enclose a nested one, except in type arguments.
fn short_name(ty: Type) -> String {
    let name = ty.to_string();
    let Some(enclosing) = ty.innermost().enclosing() else { return name };
    name.strip_prefix(&format!("{}+", enclosing.plain_name())).unwrap_or(&name).to_owned()
}

fn origin(cx: &Thread, assembly: Assembly) -> Throws<String> {
    let mut context = "Default".to_owned();
    if !assembly.context().is_default()
        && let Some(object) = cx
            .call(known::AssemblyLoadContext::GetLoadContext.get(), &[assembly_object(cx, assembly)?.into()])?
            .object()
    {
        context = describe(cx, object);
    }
    let place =
        assembly.path().map_or("in a byte array".to_owned(), |path| format!("at location '{}'", path.display()));
    Ok(format!("'{assembly}' in the context '{context}' {place}"))
}

/// Two types of one name usually mean that an assembly was loaded twice, so the message then says where each came from.
pub fn message(cx: &Thread, from: Type, to: Type) -> Throws<String> {
    let (a, b) = (short_name(from), short_name(to));
    if a != b {
        return Ok(format!("Unable to cast object of type '{a}' to type '{b}'."));
    }
    let (first, second) = (origin(cx, from.assembly())?, origin(cx, to.assembly())?);
    Ok(format!("[A]{a} cannot be cast to [B]{b}. Type A originates from {first}. Type B originates from {second}."))
}
