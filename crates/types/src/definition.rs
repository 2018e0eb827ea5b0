//! Gives a `TypeDef` row its identity, and holds what all instantiations of it share.

use std::sync::OnceLock;

use claret_metadata::{Element, FieldFlags, MetadataError, SigReader, Table, Token, Tokens, TypeFlags, col, row};

use once_cell::race::OnceBox;

use crate::assembly::{Location, MAX_HOPS};
use crate::cache::{Interner, NameIndex};
use crate::error::Within;
use crate::interface::Override;
use crate::ty::Traits;
use crate::vtable::VTable;
use crate::{Assembly, GenericParamFlags, LoadError, ParameterOwner, Primitive, Result, Type, TypeData, TypeKind};

pub(crate) struct Definition {
    pub assembly: Assembly,
    pub token: Token,
    pub name: &'static str,
    pub namespace: &'static str,
    pub flags: TypeFlags,
    pub extends: Option<Token>,
    pub enclosing: Option<Type>,
    pub fields: Tokens,
    pub methods: Tokens,
    pub instances: Interner<&'static [Type], Type>,
    pub field_names: OnceBox<NameIndex>,
    pub method_names: OnceBox<NameIndex>,
    pub initializer: OnceLock<Option<Token>>,
    pub vtable: OnceLock<VTable>,
    pub overrides: OnceLock<Box<[Override]>>,
}

impl Definition {
    pub fn location(&self) -> Location {
        Location { assembly: self.assembly, token: self.token }
    }

    /// What the base class makes of the type. The base class is found, but not loaded.
    fn inherited_traits(&self) -> Result<Traits> {
        let Some(extends) = self.extends.filter(|token| !token.is(Table::TypeSpec)) else { return Ok(Traits::empty()) };
        let base = self.assembly.metadata().type_name(extends).within(self.assembly)?;
        let traits = match (base.namespace, base.name) {
            ("System", "ValueType") if !self.is_system("Enum") => Traits::VALUE,
            ("System", "Enum") => Traits::VALUE | Traits::ENUM,
            ("System", "MulticastDelegate") => Traits::DELEGATE,
            _ => return Ok(Traits::empty()),
        };
        Ok(if self.assembly.locate(extends)?.assembly.is_corelib() { traits } else { Traits::empty() })
    }

    fn is_in_system(&self) -> bool {
        self.assembly.is_corelib() && self.namespace == "System"
    }

    fn is_system(&self, name: &str) -> bool {
        self.is_in_system() && self.name == name
    }

    /// The type of an enum's one instance field, or what underlies that if it is another enum.
    fn underlying(&self, depth: usize) -> Result<Primitive> {
        let (assembly, metadata) = (self.assembly, self.assembly.metadata());
        let is_instance = |&field: &Token| {
            metadata.get(col::field::flags, field).is_ok_and(|flags| !flags.contains(FieldFlags::STATIC))
        };
        if let Some(field) = self.fields.clone().find(is_instance) {
            let mut signature = SigReader::new(metadata.get(col::field::signature, field).within(assembly)?);
            signature.field_header().within(assembly)?;
            let primitive = match signature.unmodified_element().within(assembly)? {
                Element::Simple(element) => Primitive::from_element_type(element),
                Element::Named { token, is_value_type: true } if !token.is(Table::TypeSpec) => {
                    let home = assembly.locate(token)?;
                    home.assembly.nested_type_def(home.token, depth + 1)?.primitive()
                }
                _ => None,
            };
            if let Some(primitive) = primitive.filter(|&found| found != Primitive::Void) {
                return Ok(primitive);
            }
        }
        Err(LoadError::unloadable(self.name, assembly, " because an enum needs one field of a primitive type"))
    }
}

impl Assembly {
    /// The type that a `TypeDef` row defines.
    #[inline]
    pub fn type_def(self, token: Token) -> Result<Type> {
        self.nested_type_def(token, 0)
    }

    #[inline]
    fn nested_type_def(self, token: Token, depth: usize) -> Result<Type> {
        match self.0.types.get(token) {
            Some(ty) if token.is(Table::TypeDef) => Ok(ty),
            _ => self.define(token, depth),
        }
    }

    /// A definition with no base class and no members.
    fn bare_definition(self, token: Token, row: &row::TypeDef, depth: usize) -> Result<Definition> {
        if depth > MAX_HOPS {
            return Err(self.malformed(MetadataError::Malformed("the nesting of types")));
        }
        let enclosing = if row.flags.is_nested() { self.metadata().enclosing_type(token).within(self)? } else { None };
        let enclosing = enclosing.map(|outer| match self.is_created(outer) {
            true => self.nested_type_def(outer, depth + 1),
            false => self.stand_in(outer, depth + 1),
        });
        Ok(Definition {
            enclosing: enclosing.transpose()?,
            assembly: self,
            token,
            name: row.name,
            namespace: row.namespace,
            flags: row.flags,
            extends: None,
            fields: Tokens::default(),
            methods: Tokens::default(),
            instances: Interner::default(),
            field_names: OnceBox::new(),
            method_names: OnceBox::new(),
            initializer: OnceLock::new(),
            vtable: OnceLock::new(),
            overrides: OnceLock::new(),
        })
    }

    pub(crate) fn new_stand_in(self, token: Token, depth: usize) -> Result<Type> {
        let row = self.metadata().type_def(token).within(self)?;
        let mut data = TypeData::new(TypeKind::Definition, self, Traits::REFERENCE | Traits::STAND_IN);
        data.definition = Some(self.lifetime().keep(self.bare_definition(token, &row, depth)?));
        Ok(data.finish())
    }

    fn define(self, token: Token, depth: usize) -> Result<Type> {
        if !self.is_created(token) {
            self.await_creation(token)?;
        }
        let metadata = self.metadata();
        let row = metadata.type_def(token).within(self)?;
        let definition = Definition {
            extends: row.extends.present().filter(|_| !row.flags.contains(TypeFlags::INTERFACE)),
            fields: metadata.fields_of(token).within(self)?,
            methods: metadata.methods_of(token).within(self)?,
            ..self.bare_definition(token, &row, depth)?
        };
        let parameters = self.parameter_rows(token)?;
        let mut traits = definition.inherited_traits()?;
        let is_value = traits.contains(Traits::VALUE);
        let primitive = match traits.contains(Traits::ENUM) {
            true => Some(definition.underlying(depth)?),
            false if is_value && definition.is_in_system() => Primitive::from_name(row.name),
            false => None,
        };
        let variance = GenericParamFlags::COVARIANT | GenericParamFlags::CONTRAVARIANT;
        let marker = "System.Runtime.CompilerServices.IsByRefLikeAttribute";
        traits.set(Traits::REFERENCE, !is_value);
        traits.set(Traits::INTERFACE, row.flags.contains(TypeFlags::INTERFACE));
        traits.set(Traits::BYREF_LIKE, is_value && primitive.is_none() && self.has_attribute(token, marker));
        traits.set(Traits::NULLABLE, definition.is_system("Nullable`1"));
        traits.set(Traits::OPEN, !parameters.is_empty());
        traits.set(
            Traits::VARIANT,
            traits.intersects(Traits::INTERFACE | Traits::DELEGATE)
                && parameters.iter().any(|(_, parameter)| parameter.flags.intersects(variance)),
        );

        let mut data = TypeData::new(TypeKind::Definition, self, traits);
        data.definition = Some(self.lifetime().keep(definition));
        data.primitive = primitive;
        let ty = data.finish();
        if !parameters.is_empty() {
            ty.0.arguments.get_or_init(|| Type::parameters(ParameterOwner::Type(ty), self, &parameters));
        }
        Ok(self.0.types.publish(token, ty))
    }
}
