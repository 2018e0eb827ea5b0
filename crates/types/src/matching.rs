//! Compares signatures as written, custom modifiers included.
//!
//! No type is loaded, and an assembly is bound only when both sides spell a type's name the same way. So choosing
//! among overloads does not depend on assemblies that only the other overloads mention.

use claret_metadata::{Element, MetadataError, MethodHeader, SigReader, Table, Token, TypeName, col};

use crate::error::Within;
use crate::{Assembly, Result, Type, TypeKind};

/// A place in a signature, and what `!n` stands for there. `!!n` is compared by position.
#[derive(Clone, Copy)]
pub(crate) struct Written {
    assembly: Assembly,
    reader: SigReader<'static>,
    arguments: &'static [Type],
}

impl Written {
    pub fn new(assembly: Assembly, blob: &'static [u8], arguments: &'static [Type]) -> Written {
        Written { assembly, reader: SigReader::new(blob), arguments }
    }

    /// The signature of a `MethodDef` or `Field` of `owner`.
    pub fn of(owner: Type, member: Token) -> Result<Written> {
        let assembly = owner.assembly();
        let column = if member.is(Table::Field) { col::field::signature } else { col::method_def::signature };
        Ok(Written::new(assembly, assembly.metadata().get(column, member).within(assembly)?, owner.arguments()))
    }

    /// Whether two members' signatures are the same. `self` may be a call's, with variable arguments at its end.
    pub fn matches(mut self, mut other: Written) -> Result<bool> {
        if self.assembly == other.assembly
            && self.arguments == other.arguments
            && self.reader.rest() == other.reader.rest()
        {
            return Ok(true);
        }
        if self.reader.is_field() {
            self.reader.field_header().within(self.assembly)?;
            return Ok(other.reader.field_header().is_ok() && self.same_type(&mut other, 0)?);
        }
        self.same_method(&mut other, 0)
    }

    /// Whether two methods' signatures are the same but for their results.
    pub fn has_parameters_of(mut self, mut other: Written) -> Result<bool> {
        let header = self.header()?;
        if header != other.header()? {
            return Ok(false);
        }
        self.reader.skip_type().within(self.assembly)?;
        other.reader.skip_type().within(other.assembly)?;
        self.same_types(&mut other, header.param_count, 0)
    }

    fn element(&mut self, depth: u32) -> Result<Element> {
        if depth > SigReader::MAX_DEPTH {
            return Err(self.assembly.malformed(MetadataError::Malformed("a signature")));
        }
        self.reader.element().within(self.assembly)
    }

    fn header(&mut self) -> Result<MethodHeader> {
        self.reader.method_header().within(self.assembly)
    }

    fn argument(&self, index: u32) -> Option<Type> {
        self.arguments.get(index as usize).copied()
    }

    fn specification(&self, token: Token) -> Result<Written> {
        let blob = self.assembly.metadata().get(col::type_spec::signature, token).within(self.assembly)?;
        Ok(Written { reader: SigReader::new(blob), ..*self })
    }

    fn same_method(&mut self, other: &mut Written, depth: u32) -> Result<bool> {
        let (call, declared) = (self.header()?, other.header()?);
        let has_extra = call.kind == claret_metadata::CallKind::VarArg && call.param_count > declared.param_count;
        let call = if has_extra { MethodHeader { param_count: declared.param_count, ..call } } else { call };
        Ok(call == declared
            && self.same_types(other, declared.param_count + 1, depth)?
            && (!has_extra || self.reader.take_sentinel()))
    }

    fn same_types(&mut self, other: &mut Written, count: u32, depth: u32) -> Result<bool> {
        for _ in 0..count {
            if !self.same_type(other, depth + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn same_type(&mut self, other: &mut Written, depth: u32) -> Result<bool> {
        use Element::*;
        Ok(match (self.element(depth)?, other.element(depth)?) {
            (TypeParameter(index), head) => other.is_argument(head, self.argument(index), depth)?,
            (head, TypeParameter(index)) => self.is_argument(head, other.argument(index), depth)?,
            (Simple(left), Simple(right)) => left == right,
            (MethodParameter(left), MethodParameter(right)) => left == right,
            (Named { is_value_type: left, .. }, Named { is_value_type: right, .. })
            | (Instance { is_value_type: left, .. }, Instance { is_value_type: right, .. })
                if left != right =>
            {
                false
            }
            (Named { token: left, .. }, Named { token: right, .. }) => self.same_token(left, other, right, depth)?,
            (Instance { definition: left, count, .. }, Instance { definition: right, count: other_count, .. }) => {
                count == other_count
                    && self.same_token(left, other, right, depth)?
                    && self.same_types(other, count, depth)?
            }
            (Modifier { required, token: left }, Modifier { required: other_required, token: right }) => {
                required == other_required
                    && self.same_token(left, other, right, depth)?
                    && self.same_type(other, depth + 1)?
            }
            (Vector, Vector) | (ByRef, ByRef) | (Pointer, Pointer) | (Sentinel, Sentinel) => {
                self.same_type(other, depth + 1)?
            }
            (Array, Array) => self.same_type(other, depth + 1)? && self.shape()? == other.shape()?,
            (FnPointer, FnPointer) => self.same_method(other, depth)?,
            _ => false,
        })
    }

    /// An array's shape. Compilers differ on whether they write lower bounds of zero.
    fn shape(&mut self) -> Result<claret_metadata::ArrayShape> {
        let mut shape = self.reader.array_shape().within(self.assembly)?;
        while shape.lower_bounds.pop_if(|bound| *bound == 0).is_some() {}
        Ok(shape)
    }

    fn same_token(&self, left: Token, other: &Written, right: Token, depth: u32) -> Result<bool> {
        match (left.is(Table::TypeSpec), right.is(Table::TypeSpec)) {
            (true, true) => self.specification(left)?.same_type(&mut other.specification(right)?, depth + 1),
            (false, false) if self.assembly == other.assembly && left == right => Ok(true),
            (false, false) => {
                let name = self.assembly.metadata().type_name(left).within(self.assembly)?;
                Ok(other.assembly.metadata().type_name_is(right, name)
                    && self.assembly.locate(left)? == other.assembly.locate(right)?)
            }
            _ => Ok(false),
        }
    }

    fn names(&self, token: Token, ty: Type) -> Result<bool> {
        let Some(definition) = ty.0.definition else { return Ok(false) };
        let name = TypeName { namespace: definition.namespace, name: definition.name };
        Ok(self.assembly.metadata().type_name_is(token, name) && self.assembly.locate(token)? == definition.location())
    }

    fn are(&mut self, types: &[Type], depth: u32) -> Result<bool> {
        for &ty in types {
            let head = self.element(depth + 1)?;
            if !self.is_argument(head, Some(ty), depth + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the type that begins with `head` is `argument`.
    fn is_argument(&mut self, head: Element, argument: Option<Type>, depth: u32) -> Result<bool> {
        let Some(ty) = argument else { return Ok(false) };
        Ok(match (head, *ty.kind()) {
            (Element::TypeParameter(index), _) => self.argument(index) == argument,
            (Element::Simple(element), _) => ty.loader().core().simple(element) == argument,
            (Element::Named { token, .. }, TypeKind::Definition) => self.names(token, ty)?,
            (Element::Instance { definition, count, .. }, _) => {
                count as usize == ty.arguments().len()
                    && self.names(definition, ty)?
                    && self.are(ty.arguments(), depth)?
            }
            (Element::Vector, TypeKind::Vector(element))
            | (Element::ByRef, TypeKind::ByRef(element))
            | (Element::Pointer, TypeKind::Pointer(element)) => self.are(&[element], depth)?,
            (Element::Array, TypeKind::Array(element, rank)) => {
                self.are(&[element], depth)? && self.shape()?.rank == rank
            }
            (Element::FnPointer, TypeKind::FnPointer(signature)) => {
                self.header()?.param_count as usize == signature.params.len()
                    && self.are(&[signature.ret], depth)?
                    && self.are(&signature.params, depth)?
            }
            _ => false,
        })
    }
}
