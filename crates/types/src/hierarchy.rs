//! Base classes and interfaces. Each is worked out once for a definition, and substituted for its instantiations.

use claret_metadata::{Element, SigReader, Table, Token, col};
use rustc_hash::FxHashSet;

use crate::cache::{cached, cached_box};
use crate::error::Within;
use crate::generics::TypeList;
use crate::recursion::{MAX_DEPENDENCY_DEPTH, Query, enter};
use crate::{Result, Type, TypeKind};

impl Type {
    /// The base class. Interfaces, pointers, generic parameters and `Object` have none.
    #[inline]
    pub fn parent(self) -> Result<Option<Type>> {
        Ok(self.ancestors()?.iter().rev().nth(1).copied())
    }

    /// The chain of base classes, from `Object` down to and including this type.
    #[inline]
    pub fn ancestors(self) -> Result<&'static [Type]> {
        Ok(cached(&self.0.lazy.ancestors, || self.load_ancestors())?)
    }

    fn load_ancestors(self) -> Result<Box<[Type]>> {
        let _running = enter(Query::Ancestors, self)?;
        let inherited = self.load_parent()?.map(Type::ancestors).transpose()?.unwrap_or_default();
        if inherited.len() >= MAX_DEPENDENCY_DEPTH {
            return Err(self.invalid(format_args!("it has over {MAX_DEPENDENCY_DEPTH} base classes")));
        }
        Ok(inherited.iter().copied().chain([self]).collect())
    }

    fn load_parent(self) -> Result<Option<Type>> {
        let core = self.loader().core();
        let Some(definition) = self.0.definition else { return Ok(self.is_array().then_some(core.array)) };
        if let Some(generic) = self.0.generic {
            return generic.parent()?.map(|parent| self.specialize(parent)).transpose();
        }
        let Some(extends) = definition.extends else {
            let is_root = self == core.object || self.is_interface() || definition.token.row() == 1;
            if self.is_stand_in() && !is_root {
                return Err(self.not_created());
            }
            return if is_root { Ok(None) } else { Err(self.invalid("the parent does not exist")) };
        };
        let parent = self.resolve_base(extends)?;
        let fault = match parent {
            _ if parent.is_interface() => "the parent type is an interface",
            _ if parent.is_sealed() || parent.is_value_type() => "the parent type is sealed",
            _ if parent.0.definition.is_none() || parent == core.array => "the parent type cannot be derived from",
            _ => return Ok(Some(parent)),
        };
        Err(self.invalid(fault))
    }

    /// Resolves a base class or an interface. That it can be neither matters more than a fault in its type arguments.
    fn resolve_base(self, token: Token) -> Result<Type> {
        let assembly = self.assembly();
        let resolved = assembly.resolve_type(token, &self.generic_context());
        if resolved.is_err() && token.is(Table::TypeSpec) {
            let head =
                SigReader::new(assembly.metadata().get(col::type_spec::signature, token).within(assembly)?).element();
            if let Ok(Element::Instance { is_value_type: true, .. } | Element::TypeParameter(_)) = head {
                return Err(self.invalid("it inherits from a value type or a generic parameter"));
            }
        }
        resolved
    }

    /// Whether `base` is this type or one of its base classes.
    #[inline]
    pub fn derives_from(self, base: Type) -> Result<bool> {
        Ok(self.ancestors()?.get(base.ancestors()?.len() - 1) == Some(&base))
    }

    /// The interfaces that its definition names.
    pub fn declared_interfaces(self) -> Result<impl Iterator<Item = Type>> {
        let (assembly, metadata) = (self.assembly(), self.assembly().metadata());
        let resolve = |row| {
            let token = metadata.get(col::interface_impl::interface, row).within(assembly)?;
            let interface = self.resolve_base(token)?;
            if interface.is_interface() {
                Ok(interface)
            } else {
                Err(self.invalid("it implements a class as an interface"))
            }
        };
        let rows = self.0.definition.map(|definition| metadata.find(col::interface_impl::class, definition.token));
        Ok(rows.unwrap_or_default().map(resolve).collect::<Result<TypeList>>()?.into_iter())
    }

    /// Every interface it implements: its base class's, then each declared one followed by those that it requires.
    #[inline]
    pub fn interfaces(self) -> Result<&'static [Type]> {
        Ok(cached_box(&self.0.lazy.interfaces, || self.load_interfaces())?)
    }

    fn load_interfaces(self) -> Result<Box<[Type]>> {
        let _running = enter(Query::Interfaces, self)?;
        let mut all = Vec::new();
        if let Some(generic) = self.0.generic {
            all = generic.interfaces()?.iter().map(|&interface| self.specialize(interface)).collect::<Result<_>>()?;
        } else {
            if let Some(parent) = self.parent()? {
                all.extend(parent.interfaces()?);
            }
            for required in self.declared_interfaces()?.chain(self.constraints()?.iter().copied()) {
                all.extend(Some(required).filter(|required| required.is_interface()));
                for &inherited in required.definition().interfaces()? {
                    all.push(required.specialize(inherited)?);
                }
            }
            if let TypeKind::Vector(element) = *self.kind()
                && !element.is_pointer()
            {
                for generic in self.loader().vector_interfaces()? {
                    all.push(generic.instantiate(&[element])?);
                }
            }
        }
        let mut seen = FxHashSet::with_capacity_and_hasher(all.len(), Default::default());
        all.retain(|&interface| seen.insert(interface));
        Ok(all.into())
    }

    /// Its interfaces that share `like`'s definition: each as its own definition states it, and as it applies here.
    /// No other interface is instantiated.
    pub(crate) fn interfaces_like(self, like: Type) -> Result<impl Iterator<Item = Result<(Type, Type)>>> {
        let stated = self.definition().interfaces()?.iter().filter(move |it| it.definition() == like.definition());
        Ok(stated.map(move |&interface| Ok((interface, self.specialize(interface)?))))
    }
}
