//! Questions that span tables: members, owners, attributes and resources.

use std::fmt;

use crate::metadata::MemberList;
use crate::{
    Col, Column, Element, Image, Metadata, MetadataError, MethodBody, Reader, Result, SigReader, Table, Token, Tokens,
    col, column,
};

const FIELDS: MemberList<column::Field> =
    MemberList { start: col::type_def::field_list, members: Table::Field, pointer: col::field_ptr::field };
const METHODS: MemberList<column::MethodDef> =
    MemberList { start: col::type_def::method_list, members: Table::MethodDef, pointer: col::method_ptr::method };
const PARAMS: MemberList<column::Param> =
    MemberList { start: col::method_def::param_list, members: Table::Param, pointer: col::param_ptr::param };
const EVENTS: MemberList<column::Event> =
    MemberList { start: col::event_map::event_list, members: Table::Event, pointer: col::event_ptr::event };
const PROPERTIES: MemberList<column::Property> = MemberList {
    start: col::property_map::property_list,
    members: Table::Property,
    pointer: col::property_ptr::property,
};

/// A type's own name, without its enclosing types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeName<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> TypeName<'a> {
    /// Splits `Namespace.Name` at its last dot. A name may itself begin with a dot.
    pub fn split(full: &'a str) -> TypeName<'a> {
        let dot = full.rfind('.').map(|dot| if full[..dot].ends_with('.') { dot - 1 } else { dot });
        match dot {
            Some(dot) if dot > 0 => TypeName { namespace: &full[..dot], name: &full[dot + 1..] },
            _ => TypeName { namespace: "", name: full },
        }
    }
}

impl fmt::Display for TypeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}.", self.namespace)?;
        }
        f.write_str(self.name)
    }
}

impl Metadata {
    pub fn fields_of(&self, type_def: Token) -> Result<Tokens> {
        self.members(FIELDS, type_def)
    }

    pub fn methods_of(&self, type_def: Token) -> Result<Tokens> {
        self.members(METHODS, type_def)
    }

    pub fn params_of(&self, method: Token) -> Result<Tokens> {
        self.members(PARAMS, method)
    }

    pub fn events_of(&self, type_def: Token) -> Result<Tokens> {
        let map = self.find(col::event_map::parent, type_def).next();
        map.map_or(Ok(Tokens::default()), |map| self.members(EVENTS, map))
    }

    pub fn properties_of(&self, type_def: Token) -> Result<Tokens> {
        let map = self.find(col::property_map::parent, type_def).next();
        map.map_or(Ok(Tokens::default()), |map| self.members(PROPERTIES, map))
    }

    /// The type that declares a field, method, event or property, or the method that has a parameter.
    pub fn owner_of(&self, member: Token) -> Result<Token> {
        let holder = self.holder_of(member)?;
        match holder.table() {
            Some(Table::EventMap) => self.get(col::event_map::parent, holder),
            Some(Table::PropertyMap) => self.get(col::property_map::parent, holder),
            _ => Ok(holder),
        }
    }

    /// The row whose list has the member.
    pub(crate) fn holder_of(&self, member: Token) -> Result<Token> {
        match member.table() {
            Some(Table::Field) => self.owner(FIELDS, member),
            Some(Table::MethodDef) => self.owner(METHODS, member),
            Some(Table::Param) => self.owner(PARAMS, member),
            Some(Table::Event) => self.owner(EVENTS, member),
            Some(Table::Property) => self.owner(PROPERTIES, member),
            _ => Err(MetadataError::BadToken(member)),
        }
    }

    /// The `wanted` column of the first row whose `key` column refers to `target`.
    pub fn lookup<K, C>(&self, key: Col<K>, target: Token, wanted: Col<C>) -> Result<Option<C::Value>>
    where
        K: Column<Value = Token>,
        C: Column,
    {
        self.find(key, target).next().map(|row| self.get(wanted, row)).transpose()
    }

    pub fn enclosing_type(&self, type_def: Token) -> Result<Option<Token>> {
        self.lookup(col::nested_class::nested, type_def, col::nested_class::enclosing)
    }

    pub fn nested_types(&self, type_def: Token) -> Result<Vec<Token>> {
        self.find(col::nested_class::enclosing, type_def).map(|row| self.get(col::nested_class::nested, row)).collect()
    }

    /// The `GenericParam` rows of a type or method.
    pub fn generic_params_of(&self, owner: Token) -> Tokens {
        self.find(col::generic_param::owner, owner)
    }

    /// The name of a `TypeDef`, `TypeRef` or `ExportedType`.
    pub fn type_name(&self, token: Token) -> Result<TypeName<'static>> {
        let (namespace, name) = name_columns(token).ok_or(MetadataError::BadToken(token))?;
        Ok(TypeName { namespace: self.get(namespace, token)?, name: self.get(name, token)? })
    }

    /// Whether `token` is a `TypeDef`, `TypeRef` or `ExportedType` with this name.
    pub fn type_name_is(&self, token: Token, wanted: TypeName<'_>) -> bool {
        name_columns(token).is_some_and(|(namespace, name)| {
            self.name_is(name, token, wanted.name) && self.name_is(namespace, token, wanted.namespace)
        })
    }

    /// The `CustomAttribute` rows of anything.
    pub fn attributes_of(&self, parent: Token) -> Tokens {
        self.find(col::custom_attribute::parent, parent)
    }

    /// The `TypeDef` or `TypeRef` of an attribute's class; for a generic attribute, of its definition.
    pub fn attribute_type(&self, attribute: Token) -> Result<Token> {
        let constructor = self.get(col::custom_attribute::constructor, attribute)?;
        if constructor.is(Table::MethodDef) {
            return self.owner_of(constructor);
        }
        let parent = self.get(col::member_ref::parent, constructor)?;
        if !parent.is(Table::TypeSpec) {
            return Ok(parent);
        }
        match SigReader::new(self.get(col::type_spec::signature, parent)?).element()? {
            Element::Instance { definition, .. } => Ok(definition),
            _ => Err(MetadataError::BadToken(parent)),
        }
    }

    /// The value blobs of `parent`'s attributes of the class `Namespace.Name`. Unreadable rows do not match.
    pub fn attributes_named(&self, parent: Token, class: &str) -> impl Iterator<Item = &'static [u8]> {
        self.attributes_of(parent)
            .filter(move |&row| self.attribute_type(row).is_ok_and(|ty| self.type_name_is(ty, TypeName::split(class))))
            .filter_map(|row| self.get(col::custom_attribute::value, row).ok())
    }

    pub fn attribute(&self, parent: Token, class: &str) -> Option<&'static [u8]> {
        self.attributes_named(parent, class).next()
    }

    pub fn has_attribute(&self, parent: Token, class: &str) -> bool {
        self.attribute(parent, class).is_some()
    }

    /// Whether it is a file that serves only to compile against, and so has no real bodies.
    pub fn is_reference_assembly(&self) -> bool {
        self.image().is_some_and(|image| !image.is_ready_to_run())
            && self.has_attribute(Metadata::ASSEMBLY, "System.Runtime.CompilerServices.ReferenceAssemblyAttribute")
    }

    /// Whether it is built for debugging. The attribute takes two Booleans, or flags whose first two bytes mean the
    /// same.
    pub fn disables_optimization(&self) -> bool {
        let attribute = self.attribute(Metadata::ASSEMBLY, "System.Diagnostics.DebuggableAttribute");
        matches!(attribute, Some(&[_, _, tracks, disables, ..]) if tracks & 1 != 0 && disables != 0)
    }

    pub(crate) fn require_image(&self) -> Result<&Image> {
        self.image().ok_or(MetadataError::NotPe)
    }

    pub fn entry_point(&self) -> Option<Token> {
        self.image()?.entry_point()
    }

    /// A method's IL, or `None` if it has none.
    pub fn method_body(&self, method: Token) -> Result<Option<MethodBody<'static>>> {
        let (rva, edited) = self.rva_in(col::method_def::rva, method)?;
        if rva == 0 || !self.get(col::method_def::impl_flags, method)?.is_il() {
            return Ok(None);
        }
        match (edited, self.growable()) {
            (Some(il), _) => MethodBody::parse(Reader::at(il, rva as usize, "a method body")?.rest(), rva).map(Some),
            (None, Some(growable)) => MethodBody::parse(growable.data(rva)?, 0).map(Some),
            (None, None) => MethodBody::parse(self.require_image()?.at(rva)?, rva).map(Some),
        }
    }

    /// The `size` bytes that a field with an RVA starts with.
    pub fn field_data(&self, field: Token, size: u32) -> Result<Option<&'static [u8]>> {
        const WHAT: &str = "a field's initial data";
        let Some(row) = self.find(col::field_rva::field, field).next() else { return Ok(None) };
        let (rva, edited) = self.rva_in(col::field_rva::rva, row)?;
        match (edited, self.growable()) {
            (Some(il), _) => Reader::at(il, rva as usize, WHAT)?.bytes(size as usize).map(Some),
            (None, Some(growable)) => Reader::new(growable.data(rva)?, WHAT).bytes(size as usize).map(Some),
            (None, None) => self.require_image()?.data(rva, size).map(Some),
        }
    }

    /// The RVA of a field's data, unless a delta has brought that.
    pub fn rva_of(&self, field: Token) -> Result<Option<u32>> {
        let found = self
            .find(col::field_rva::field, field)
            .next()
            .map(|row| self.rva_in(col::field_rva::rva, row))
            .transpose()?;
        Ok(found.and_then(|(rva, edited)| edited.is_none().then_some(rva)))
    }

    /// The `ManifestResource` row with this name.
    pub fn find_resource(&self, name: &str) -> Option<Token> {
        self.rows(Table::ManifestResource).find(|&row| self.name_is(col::manifest_resource::name, row, name))
    }

    /// A resource's bytes, or `None` if they are in another file or assembly.
    pub fn resource_data(&self, resource: Token) -> Result<Option<&'static [u8]>> {
        let row = self.manifest_resource(resource)?;
        row.implementation.is_nil().then(|| self.require_image()?.resource(row.offset)).transpose()
    }
}

fn name_columns(token: Token) -> Option<(Col<column::Str>, Col<column::Str>)> {
    match token.table()? {
        Table::TypeDef => Some((col::type_def::namespace, col::type_def::name)),
        Table::TypeRef => Some((col::type_ref::namespace, col::type_ref::name)),
        Table::ExportedType => Some((col::exported_type::namespace, col::exported_type::name)),
        _ => None,
    }
}
