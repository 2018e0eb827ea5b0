//! The bodies of `[UnsafeAccessor]` methods.
//!
//! An accessor is matched as it is written: its generic parameters stand for the target's by position.

use std::sync::Arc;

use claret_metadata::il::op;
use claret_metadata::{Reader, col};
use claret_types::{Body, GenericContext, LoadError, LoadErrorKind};

use crate::prelude::*;

type Result<T> = std::result::Result<T, LoadError>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Constructor,
    Method,
    StaticMethod,
    Field,
    StaticField,
}

struct Accessor {
    method: Method,
    kind: Kind,
    name: &'static str,
    /// The result and then the parameters of the typical method, with the types that attributes name put in.
    types: Vec<Type>,
}

fn failure(class: &'static CoreType, message: &str) -> LoadError {
    LoadError::new(LoadErrorKind::Other(class), message)
}

fn invalid() -> LoadError {
    failure(&known::BadImageFormatException, "Invalid usage of UnsafeAccessorAttribute.")
}

fn without_byref(ty: Type) -> Type {
    ty.element().filter(|_| ty.is_byref()).unwrap_or(ty)
}

/// The body of a method that has none in metadata, if it is an `[UnsafeAccessor]`.
pub fn unsafe_accessor(method: Method) -> Result<Option<Arc<Body>>> {
    let Some(blob) = method.unsafe_accessor() else {
        return Ok(None);
    };
    let (kind, name) = read_attribute(blob).map_err(|cause| method.assembly().malformed(cause))?;
    let kinds = [Kind::Constructor, Kind::Method, Kind::StaticMethod, Kind::Field, Kind::StaticField];
    let kind = *kinds.get(kind as usize).filter(|_| method.is_static()).ok_or_else(invalid)?;
    let name = match (kind, name) {
        (Kind::Constructor, None | Some("")) => ".ctor",
        (Kind::Constructor, Some(_)) => return Err(invalid()),
        (_, name) => name.unwrap_or(method.name()),
    };
    Accessor { method, kind, name, types: stated_types(method.definition())? }.body().map(Some)
}

fn read_attribute(blob: &'static [u8]) -> claret_metadata::Result<(u32, Option<&'static str>)> {
    let mut reader = Reader::attribute(blob)?;
    let kind = reader.u32()?;
    if reader.u16()? == 0 {
        return Ok((kind, None));
    }
    // The only named argument is the string property `Name`.
    reader = reader.after(2)?;
    reader.serialized_str()?;
    Ok((kind, reader.serialized_str()?))
}

fn stated_types(method: Method) -> Result<Vec<Type>> {
    let (assembly, metadata, signature) = (method.assembly(), method.assembly().metadata(), method.signature()?);
    let mut types = [&[signature.ret], &signature.params[..]].concat();
    for row in metadata.params_of(method.token()).map_err(|cause| assembly.malformed(cause))? {
        let class = "System.Runtime.CompilerServices.UnsafeAccessorTypeAttribute";
        let Some(blob) = metadata.attribute(row, class) else { continue };
        let name = Reader::attribute(blob)
            .and_then(|mut blob| blob.serialized_str())
            .map_err(|cause| assembly.malformed(cause))?;
        let index = usize::from(metadata.get(col::param::sequence, row).map_err(|cause| assembly.malformed(cause))?);
        let written = types.get_mut(index).ok_or_else(invalid)?;
        let named = method.type_named(name.unwrap_or_default())?;
        let core = method.loader().core();
        let stand_in = if without_byref(named).is_pointer() { core.void.pointer() } else { core.object };
        // A byref result would let the caller store any object in the variable.
        let is_safe = !(without_byref(named).is_value_type() || index == 0 && named.is_byref());
        if !is_safe || without_byref(*written) != stand_in || written.is_byref() != named.is_byref() {
            return Err(failure(&known::NotSupportedException, "Invalid usage of UnsafeAccessorTypeAttribute."));
        }
        *written = named;
    }
    Ok(types)
}

impl Accessor {
    fn actual(&self, ty: Type) -> Result<Type> {
        ty.substitute(&self.method.generic_context())
    }

    /// The type that has the member.
    fn target(&self) -> Result<Type> {
        let stated = *self.types.get(usize::from(self.kind != Kind::Constructor)).ok_or_else(invalid)?;
        let target = without_byref(stated);
        let is_valid = match self.kind {
            Kind::Constructor => !stated.is_byref() && !stated.is_void(),
            Kind::Method | Kind::Field => stated.is_byref() || !stated.is_value_type(),
            Kind::StaticMethod | Kind::StaticField => true,
        };
        if is_valid && !target.is_parameter() && !target.is_pointer() { self.actual(target) } else { Err(invalid()) }
    }

    fn find_field(&self, target: Type) -> Result<Field> {
        let [result, _] = self.types[..] else { return Err(invalid()) };
        let wanted = result.element().filter(|_| result.is_byref()).ok_or_else(invalid)?;
        let wanted = wanted.substitute(&target.definition().generic_context())?;
        for field in target.definition().fields()? {
            let is_wanted = field.name() == self.name && field.is_static() == (self.kind == Kind::StaticField);
            if is_wanted && !field.is_literal() && field.ty()? == wanted {
                return target.field_by_token(field.token());
            }
        }
        let message = format!("Field not found: '{}.{}'.", target.plain_name(), self.name);
        Err(LoadError::new(LoadErrorKind::MissingField, message))
    }

    fn matches(&self, candidate: Method) -> Result<bool> {
        let (result, params) = match self.kind {
            Kind::Constructor => (candidate.loader().core().void, &self.types[1..]),
            _ => (self.types[0], &self.types[2..]),
        };
        if candidate.is_static() != (self.kind == Kind::StaticMethod)
            || candidate.generic_count() != self.method.generic_count()
        {
            return Ok(false);
        }
        let generics: GenericContext = candidate.generic_context();
        let params = params.iter().map(|param| param.substitute(&generics)).collect::<Result<Vec<_>>>()?;
        let signature = candidate.signature()?;
        Ok(signature.params[..] == params && signature.ret == result.substitute(&generics)?)
    }

    fn find_method(&self, target: Type) -> Result<Method> {
        let mut found = Vec::new();
        for candidate in target.definition().methods_named(self.name)? {
            found.extend(self.matches(candidate)?.then_some(candidate));
        }
        match found[..] {
            [] => {
                let message = format!("Method not found: '{}.{}'.", target.plain_name(), self.name);
                Err(LoadError::new(LoadErrorKind::MissingMethod, message))
            }
            [method] if target.is_array() => Ok(method),
            [method] => {
                let method = target.method_by_token(method.token())?.instantiate(self.method.arguments())?;
                method.check_constraints().map(|()| method).map_err(|error| LoadError::invalid_program(error.message()))
            }
            _ => Err(failure(&known::AmbiguousMatchException, "Ambiguity in binding of UnsafeAccessorAttribute.")),
        }
    }

    /// Pushes the arguments, cast to the types that attributes name. Returns the byrefs that go through a local.
    fn push_arguments(&self, stub: &mut Stub) -> Result<Vec<(usize, usize)>> {
        let mut copies = Vec::new();
        let first = usize::from(matches!(self.kind, Kind::StaticMethod | Kind::StaticField));
        for (index, &written) in self.method.signature()?.params.iter().enumerate().skip(first) {
            let stated = self.actual(self.types[index + 1])?;
            let class = without_byref(stated);
            let is_receiver = index == 0 && self.kind != Kind::Constructor;
            stub.ldarg(index);
            if is_receiver && stated.is_byref() && class.is_reference() {
                stub.op(op::LDIND_REF).ty(op::CASTCLASS, class);
            } else if stated != written && stated.is_reference() {
                stub.ty(op::CASTCLASS, class);
            } else if stated != written && class.is_reference() {
                let local = stub.local(class, false);
                stub.op(op::LDIND_REF).ty(op::CASTCLASS, class).stloc(local).variable(op::LDLOCA, local);
                copies.push((index, local));
            }
        }
        Ok(copies)
    }

    fn body(&self) -> Result<Arc<Body>> {
        let target = self.target()?;
        let mut stub = Stub::new(target.loader());
        let copies = self.push_arguments(&mut stub)?;
        match self.kind {
            Kind::Constructor => stub.method(op::NEWOBJ, self.find_method(target)?),
            Kind::Method if target.is_reference() => stub.method(op::CALLVIRT, self.find_method(target)?),
            Kind::Method | Kind::StaticMethod => stub.call(self.find_method(target)?),
            Kind::Field => stub.field(op::LDFLDA, self.find_field(target)?),
            Kind::StaticField => stub.field(op::LDSFLDA, self.find_field(target)?),
        };
        for (index, local) in copies {
            stub.ldarg(index).ldloc(local).op(op::STIND_REF);
        }
        stub.op(op::RET);
        Ok(stub.finish())
    }
}
