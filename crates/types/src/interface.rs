//! Finds the implementation of an interface method (II.12.2), on demand and one method at a time.
//!
//! Classes are searched from the most derived up. In each, an implementation of the very interface comes before one
//! of a variant of it. Only then are default implementations considered, again exact before variant.

use claret_metadata::{Access, Element, SigReader, Table, Token, col};

use crate::cache::cached;
use crate::error::Within;
use crate::known;
use crate::matching::Written;
use crate::vtable::find_virtual;
use crate::{LoadError, LoadErrorKind, Method, Result, Type};

/// A `MethodImpl` row.
pub(crate) struct Override {
    /// The name of the overridden method.
    name: &'static str,
    declaration: Token,
    body: Token,
}

impl Override {
    pub fn declaration(&self, owner: Type) -> Result<Method> {
        let (assembly, generics) = (owner.assembly(), owner.generic_context());
        match assembly.resolve_method(self.declaration, &generics) {
            // What its own definition lacks is no other type's fault.
            Err(error)
                if matches!(error.kind(), LoadErrorKind::MissingMethod)
                    && assembly.class_named_by(self.declaration, &generics)? == Some(owner) =>
            {
                Err(owner.method_fault(self.name, "cannot be overridden, since there is none with that signature"))
            }
            found => found,
        }
    }

    pub fn body(&self, owner: Type) -> Result<Method> {
        match self.body.is(Table::MethodDef) {
            true if owner.assembly().method_def(self.body)?.owner() == owner.definition() => {
                owner.method_by_token(self.body)
            }
            _ => owner.assembly().resolve_method(self.body, &owner.generic_context()),
        }
    }

    /// `method` must be of the type that has this row.
    pub fn has_body(&self, method: Method) -> bool {
        self.body == method.token()
    }

    /// Whether it overrides a class's method. An interface's is left unresolved until it is called.
    pub fn is_of_class(&self, owner: Type) -> Result<bool> {
        let (assembly, metadata) = (owner.assembly(), owner.assembly().metadata());
        let mut parent = match self.declaration.is(Table::MethodDef) {
            true => metadata.owner_of(self.declaration),
            false => metadata.get(col::member_ref::parent, self.declaration),
        }
        .within(assembly)?;
        if parent.is(Table::TypeSpec) {
            let blob = metadata.get(col::type_spec::signature, parent).within(assembly)?;
            if let Element::Instance { definition, .. } = SigReader::new(blob).element().within(assembly)? {
                parent = definition;
            }
        }
        Ok(!assembly.resolve_type(parent, &owner.generic_context())?.is_interface())
    }
}

/// How a class implements an interface method.
enum Implementation {
    /// With whatever a derived class puts in this slot.
    Slot(u32),
    Exactly(Method),
}

impl Type {
    /// The `MethodImpl` rows of its definition, ordered by name.
    pub(crate) fn overrides(self) -> Result<&'static [Override]> {
        let Some(definition) = self.0.definition else { return Ok(&[]) };
        let metadata = self.assembly().metadata();
        let read = |row| {
            let row = metadata.method_impl(row)?;
            let column =
                if row.declaration.is(Table::MethodDef) { col::method_def::name } else { col::member_ref::name };
            Ok(Override { name: metadata.get(column, row.declaration)?, declaration: row.declaration, body: row.body })
        };
        Ok(cached(&definition.overrides, || {
            let rows = metadata.find(col::method_impl::class, definition.token).map(read);
            let mut rows = rows.collect::<claret_metadata::Result<Box<[_]>>>().within(self.assembly())?;
            rows.sort_by_key(|row| row.name);
            Ok(rows)
        })?)
    }

    /// The body that this type explicitly gives `method` for an interface that `accepts` approves, which sees the
    /// interface as this type's definition states it.
    fn explicit_body(self, method: Method, accepts: impl Fn(Type) -> Result<bool>) -> Result<Option<Method>> {
        let rows = self.overrides()?;
        let first = rows.partition_point(|row| row.name < method.name());
        for row in rows[first..].iter().take_while(|row| row.name == method.name()) {
            let declaration = row.declaration(self.definition())?;
            if declaration.definition() == method.definition() && accepts(declaration.owner())? {
                return row.body(self).map(Some);
            }
        }
        Ok(None)
    }

    /// `method` has no type arguments of its own.
    pub(crate) fn resolve_interface_method(self, method: Method) -> Result<Method> {
        let interface = method.owner();
        if self.is_vector() && !interface.arguments().is_empty() && self.can_cast_to(interface)? {
            let helper = known::SZArrayHelper.get_in(self.loader());
            return helper.method(method.name(), method.signature()?.params.len())?.instantiate(interface.arguments());
        }
        let classes = self.ancestors()?.iter().rev().filter(|class| !class.is_array() && !class.is_interface());
        for &class in classes {
            for exact in [true, false].into_iter().filter(|&exact| exact || interface.has_variance()) {
                for candidate in class.interfaces_like(interface)? {
                    let (stated, actual) = candidate?;
                    if (actual == interface) != exact || !actual.is_variant_of(interface)? {
                        continue;
                    }
                    match class.own_implementation(stated, method)? {
                        Some(Implementation::Slot(slot)) => return self.slot_method(slot),
                        Some(Implementation::Exactly(body)) => return Ok(body),
                        None => {}
                    }
                }
            }
        }
        for exact in [true, false].into_iter().filter(|&exact| exact || interface.has_variance()) {
            if let Some(body) = self.default_implementation(method, exact)? {
                return Ok(body);
            }
        }
        Err(if !self.is_interface() && self.can_cast_to(interface)? {
            self.unimplemented(method)
        } else {
            self.lacks(method)
        })
    }

    /// What this class itself, and not a base class, says about a method of `interface`, one of its definition's.
    fn own_implementation(self, interface: Type, method: Method) -> Result<Option<Implementation>> {
        if let Some(body) = self.explicit_body(method, |stated| Ok(stated == interface))? {
            return Ok(Some(body.slot()?.map_or(Implementation::Exactly(body), Implementation::Slot)));
        }
        if method.is_static() {
            return Ok(None);
        }
        let class = self.definition();
        let find = |classes| {
            let found = find_virtual(classes, method.name(), Written::of(interface, method.token())?, Access::Public)?;
            Ok(found.map(|found| Implementation::Slot(found.slot)))
        };
        let parent = match class.parent()? {
            Some(parent) if parent.implements(interface)? => parent,
            _ => return find(class.ancestors()?),
        };
        // The class's own methods, and only those, can take over an inherited interface: if it names the interface
        // again, or where an abstract parent leaves a method to it.
        let is_named_again = class.declared_interfaces()?.any(|declared| declared == interface);
        if !is_named_again && !parent.is_abstract() {
            return Ok(None);
        }
        let ancestors = class.ancestors()?;
        let own = find(&ancestors[ancestors.len() - 1..])?;
        if own.is_some() && !is_named_again && parent.has_class_implementation(interface, method)? {
            return Ok(None);
        }
        Ok(own)
    }

    /// Whether it or a base class implements a method of exactly this interface.
    fn has_class_implementation(self, interface: Type, method: Method) -> Result<bool> {
        // From the top down, which keeps the recursion through `own_implementation` shallow.
        for class in self.ancestors()? {
            for candidate in class.interfaces_like(interface)? {
                let (stated, actual) = candidate?;
                if actual == interface && class.own_implementation(stated, method)?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether `interface` is among its interfaces, without regard to variance.
    pub fn implements(self, interface: Type) -> Result<bool> {
        for candidate in self.interfaces_like(interface)? {
            if candidate?.1 == interface {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The body that this interface offers for `method`.
    fn offered_body(self, method: Method, exact: bool) -> Result<Option<Method>> {
        let fits = |interface: Type| {
            if exact { Ok(interface == method.owner()) } else { interface.is_variant_of(method.owner()) }
        };
        if self.definition() != method.owner().definition() {
            return self.explicit_body(method, |stated| fits(self.specialize(stated)?));
        }
        (!method.is_abstract() && fits(self)?).then(|| self.method_by_token(method.token())).transpose()
    }

    /// The most specific body among those that its interfaces offer.
    fn default_implementation(self, method: Method, exact: bool) -> Result<Option<Method>> {
        let mut offers = Vec::new();
        // The interfaces that a derived class adds come before those it inherits.
        let mut interfaces = Vec::from_iter(self.is_interface().then_some(self));
        for &class in self.ancestors()?.iter().rev() {
            let inherited = class.parent()?.map(Type::interfaces).transpose()?.unwrap_or_default();
            interfaces.extend(class.interfaces()?.iter().skip(inherited.len()));
        }
        for interface in interfaces {
            offers.extend(interface.offered_body(method, exact)?.map(|body| (interface, body)));
        }
        let mut best = Vec::new();
        'offers: for &(interface, body) in &offers {
            for &(other, _) in &offers {
                if other.definition() != interface.definition()
                    && other.can_cast_to(interface)?
                    && (!exact || other.implements(interface)?)
                {
                    continue 'offers;
                }
            }
            best.push(body);
        }
        let (name, interface, assembly) = (method.name(), method.owner(), self.assembly());
        let failure = |kind, cause: &str| {
            let call =
                format!("method '{name}' on interface '{interface}' with type '{self}' from assembly '{assembly}'");
            Err(LoadError::new(kind, format!("Could not call {call} because {cause}.")))
        };
        match best[..] {
            [_, _, ..] if exact => failure(
                LoadErrorKind::AmbiguousImplementation,
                "there are multiple incompatible interface methods overriding this method",
            ),
            [body, ..] if body.is_abstract() => {
                failure(LoadErrorKind::EntryPointNotFound, "there is no implementation for the method")
            }
            _ => Ok(best.first().copied()),
        }
    }
}
