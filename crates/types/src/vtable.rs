//! Virtual slots of classes (II.10.3).
//!
//! Slots are assigned once for a definition. An entry names its method by row and by the declaring class's place among
//! the ancestors, so it holds for every instantiation, and no method is instantiated until it is asked for.

use claret_metadata::{Access, MethodFlags, Token, col, hash_name};

use crate::cache::cached;
use crate::error::Within;
use crate::matching::Written;
use crate::{LoadError, LoadErrorKind, Method, Result, Site, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    /// The declaring class's index in [`Type::ancestors`].
    level: u32,
    token: Token,
    /// The method's own slot. An explicit override puts it in others too.
    home: u32,
}

#[derive(Default)]
pub(crate) struct VTable {
    entries: Box<[Entry]>,
    /// The slot of each virtual method that the class declares, ordered by token.
    declared: Box<[(Token, u32)]>,
    /// The same methods, in order of the hashes of their names.
    named: Box<[(u32, Token)]>,
}

impl VTable {
    fn slot_of(&self, method: Token) -> Option<u32> {
        slot_in(&self.declared, method)
    }
}

fn slot_in(declared: &[(Token, u32)], method: Token) -> Option<u32> {
    declared.binary_search_by_key(&method, |&(token, _)| token).ok().map(|index| declared[index].1)
}

struct Builder {
    class: Type,
    /// From `Object` down to the parent.
    bases: &'static [Type],
    inherited: &'static [Entry],
    entries: Vec<Entry>,
    declared: Vec<(Token, u32)>,
    named: Vec<(u32, Token)>,
}

impl Builder {
    fn build(class: Type) -> Result<VTable> {
        let Some(definition) = class.0.definition.filter(|_| !class.is_interface()) else {
            return Ok(VTable::default());
        };
        let bases = class.ancestors()?.split_last().map_or(&[][..], |(_, bases)| bases);
        let inherited = bases.last().map(|parent| parent.vtable()).transpose()?.map_or(&[][..], |table| &table.entries);
        let mut builder =
            Builder { class, bases, inherited, entries: inherited.to_vec(), declared: Vec::new(), named: Vec::new() };
        for token in definition.methods.clone() {
            builder.declare(token)?;
        }
        builder.declared.sort_unstable();
        builder.named.sort_unstable();
        builder.apply_explicit_overrides()?;
        builder.follow_overridden_bodies();
        Ok(VTable { entries: builder.entries.into(), declared: builder.declared.into(), named: builder.named.into() })
    }

    fn entry(&self, token: Token, home: u32) -> Entry {
        Entry { level: self.bases.len() as u32, token, home }
    }

    fn declare(&mut self, token: Token) -> Result<()> {
        let (assembly, metadata) = (self.class.assembly(), self.class.assembly().metadata());
        let flags = metadata.get(col::method_def::flags, token).within(assembly)?;
        if !flags.contains(MethodFlags::VIRTUAL) || flags.contains(MethodFlags::STATIC) {
            return Ok(());
        }
        let mut slot = self.entries.len() as u32;
        if !flags.contains(MethodFlags::NEW_SLOT) {
            let name = metadata.get(col::method_def::name, token).within(assembly)?;
            if let Some(base) =
                find_virtual(self.bases, name, Written::of(self.class, token)?, Access::CompilerControlled)?
            {
                self.class.check_override(base.owner, base.flags, name)?;
                slot = base.slot;
            }
        }
        let entry = self.entry(token, slot);
        match self.entries.get_mut(slot as usize) {
            Some(overridden) => *overridden = entry,
            None => self.entries.push(entry),
        }
        self.declared.push((token, slot));
        self.named.push((metadata.name_hash(col::method_def::name, token), token));
        Ok(())
    }

    /// The slot of a method of this class or of a base class.
    fn slot(&self, method: Method) -> Result<u32> {
        let slot = match method.owner() {
            owner if owner == self.class => slot_in(&self.declared, method.token()),
            owner if self.bases.contains(&owner) => method.slot()?,
            _ => None,
        };
        slot.ok_or_else(|| self.class.invalid(format_args!("'{method}' cannot take part in an explicit override here")))
    }

    fn apply_explicit_overrides(&mut self) -> Result<()> {
        for row in self.class.overrides()? {
            if !row.is_of_class(self.class)? {
                continue;
            }
            let (declaration, body) = (row.declaration(self.class)?, row.body(self.class)?);
            let (slot, home) = (self.slot(declaration)? as usize, self.slot(body)?);
            self.class.check_override(declaration.owner(), declaration.flags(), declaration.name())?;
            let entry =
                if body.owner() == self.class { self.entry(body.token(), home) } else { self.entries[home as usize] };
            self.entries[slot] = entry;
            // A covariant override stands in for the methods above it, so replacing it anywhere replaces it everywhere.
            if let Some(&replaced) = self.inherited.get(slot)
                && replaced.home as usize != slot
                && self.preserves_base_overrides(replaced)
            {
                self.entries.iter_mut().filter(|other| **other == replaced).for_each(|other| *other = entry);
            }
        }
        Ok(())
    }

    fn preserves_base_overrides(&self, entry: Entry) -> bool {
        let class = "System.Runtime.CompilerServices.PreserveBaseOverridesAttribute";
        // The attribute may be on any earlier holder of the method's slot.
        let holders = self.bases.iter().filter_map(|base| base.vtable().ok()?.entries.get(entry.home as usize));
        holders
            .into_iter()
            .any(|holder| self.bases[holder.level as usize].assembly().has_attribute(holder.token, class))
    }

    /// Overriding a method also overrides it in the slots that a base class explicitly gave it. Each slot changes at
    /// most once, so this ends.
    fn follow_overridden_bodies(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (slot, &old) in self.inherited.iter().enumerate() {
                let home = old.home as usize;
                if self.entries[slot] == old && self.entries[home] != self.inherited[home] && self.entries[home] != old
                {
                    self.entries[slot] = self.entries[home];
                    changed = true;
                }
            }
        }
    }
}

pub(crate) struct Found {
    owner: Type,
    token: Token,
    flags: MethodFlags,
    pub slot: u32,
}

impl Found {
    pub fn method(&self) -> Result<Method> {
        self.owner.method_by_token(self.token)
    }
}

/// The most derived virtual method in a chain of classes with this name and signature and at least this access.
pub(crate) fn find_virtual(classes: &[Type], name: &str, signature: Written, access: Access) -> Result<Option<Found>> {
    let hash = hash_name(name.as_bytes());
    for &owner in classes.iter().rev().filter(|class| class.0.definition.is_some()) {
        let (vtable, metadata) = (owner.vtable()?, owner.assembly().metadata());
        let candidates = &vtable.named[..vtable.named.partition_point(|entry| entry.0 <= hash)];
        for &(_, token) in candidates.iter().rev().take_while(|entry| entry.0 == hash) {
            let is_named = |_: &u32| metadata.name_is(col::method_def::name, token, name);
            let Some(slot) = vtable.slot_of(token).filter(is_named) else { continue };
            let flags = metadata.get(col::method_def::flags, token).within(owner.assembly())?;
            if flags.access() >= access && signature.matches(Written::of(owner, token)?)? {
                return Ok(Some(Found { owner, token, flags, slot }));
            }
        }
    }
    Ok(None)
}

impl Type {
    fn vtable(self) -> Result<&'static VTable> {
        let core = self.loader().core();
        match self.0.definition {
            Some(definition) => cached(&definition.vtable, || Builder::build(self.definition())),
            None if self.is_array() => core.array.vtable(),
            None => Err(self.invalid("it has no virtual methods")),
        }
    }

    /// Checks that its method `name` may override a method of `base` that has these flags.
    pub(crate) fn check_override(self, base: Type, flags: MethodFlags, name: &str) -> Result<()> {
        if flags.contains(MethodFlags::FINAL) {
            let sentence = "Declaration referenced in a method implementation cannot be a final method";
            return Err(self.implementation_fault(sentence));
        }
        if flags.contains(MethodFlags::STRICT) && !Site::in_type(self).has_access(base, flags.access())? {
            return Err(self.method_fault(name, "is overriding a method that is not visible from that assembly"));
        }
        Ok(())
    }

    /// A method in one of its slots that is abstract.
    pub(crate) fn abstract_slot_method(self) -> Result<Option<Method>> {
        for entry in &self.vtable()?.entries {
            let owner = self.ancestors()?[entry.level as usize];
            let flags = owner.assembly().metadata().get(col::method_def::flags, entry.token);
            if flags.within(owner.assembly())?.contains(MethodFlags::ABSTRACT) {
                return owner.method_by_token(entry.token).map(Some);
            }
        }
        Ok(None)
    }

    /// Each of its own methods that takes a slot from an explicit override, and that override.
    pub(crate) fn replaced_overrides(self) -> Result<Vec<(Method, Method)>> {
        let Some(parent) = self.parent()? else { return Ok(Vec::new()) };
        let (level, mut pairs) = (parent.ancestors()?.len() as u32, Vec::new());
        for (slot, (own, inherited)) in (0..).zip(self.vtable()?.entries.iter().zip(&parent.vtable()?.entries)) {
            if own.level == level && inherited.home != slot {
                pairs.push((self.slot_method(slot)?, parent.slot_method(slot)?));
            }
        }
        Ok(pairs)
    }

    /// How many virtual slots its objects have. Interfaces and pointers have none.
    pub fn slot_count(self) -> Result<u32> {
        Ok(if self.0.definition.is_some() || self.is_array() { self.vtable()?.entries.len() as u32 } else { 0 })
    }

    /// The method in a slot. It may be abstract; a generic one is not instantiated.
    pub fn slot_method(self, slot: u32) -> Result<Method> {
        let missing = || self.invalid(format_args!("it has no virtual slot {slot}"));
        let entry = self.vtable()?.entries.get(slot as usize).ok_or_else(missing)?;
        self.ancestors()?[entry.level as usize].method_by_token(entry.token)
    }

    /// What a virtual call of `method` runs for an object of exactly this type, or a constrained call for this type.
    /// A method that is not virtual is its own answer.
    pub fn resolve_virtual(self, method: Method) -> Result<Method> {
        if !method.is_virtual() {
            return Ok(method);
        }
        let target = match method.slot()? {
            None if method.owner().is_interface() => self.resolve_interface_method(method.uninstantiated())?,
            None => return Ok(method),
            Some(_) if self.is_interface() && method.owner() == self.loader().core().object => return Ok(method),
            Some(slot) => {
                // Definitions are compared because a delegate's own methods are called through variant conversions.
                let level = method.owner().ancestors()?.len() - 1;
                if self.ancestors()?.get(level).map(|base| base.definition()) != Some(method.owner().definition()) {
                    return Err(self.lacks(method));
                }
                self.slot_method(slot)?
            }
        };
        if target.is_abstract() && !self.is_abstract() {
            return Err(self.unimplemented(method));
        }
        if method == method.uninstantiated() { Ok(target) } else { target.instantiate(method.arguments()) }
    }

    /// The error for calling a method on a type that has nothing to do with it.
    pub(crate) fn lacks(self, method: Method) -> LoadError {
        LoadError::new(
            LoadErrorKind::EntryPointNotFound,
            format!("The type '{self}' has no entry point for '{method}'."),
        )
    }

    pub(crate) fn unimplemented(self, method: Method) -> LoadError {
        let (name, ty, assembly) = (method.name(), self.plain_name(), self.assembly());
        if method.is_static() {
            return self.error(format!(
                "Virtual static method '{name}' is not implemented on type '{ty}' from assembly '{assembly}'."
            ));
        }
        self.error(format!(
            "Method '{name}' in type '{ty}' from assembly '{assembly}' does not have an implementation."
        ))
    }
}

impl Method {
    /// What a call that is not virtual runs. That is another method only if its own class explicitly overrides it.
    pub fn own_override(self) -> Result<Method> {
        if !self.is_virtual() || self.owner().is_interface() || self.assembly().is_trusted() {
            return Ok(self);
        }
        self.owner().resolve_virtual(self)
    }

    /// The slot of a class's or struct's virtual method. All instantiations of a generic one share it.
    pub fn slot(self) -> Result<Option<u32>> {
        if !self.is_virtual() || self.owner().is_interface() {
            return Ok(None);
        }
        Ok(self.owner().vtable()?.slot_of(self.token()))
    }
}
