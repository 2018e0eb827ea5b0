//! From types and members to entries.

use claret_metadata::Table::AssemblyRef;
use claret_metadata::col;
use claret_types::{Assembly, AssemblyName, Field, Member, Method, MethodKind, Type, TypeKind, without_loading};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{AssemblyFile, Builder, Key, Kind, Ref, Refs, Variant};

/// The methods that the runtime makes alike in every process, by their owner and a number.
#[derive(Clone, Copy)]
pub struct Stubs {
    pub number: fn(Method) -> Option<u32>,
    pub make: fn(Type, u32) -> Option<Method>,
}

impl Stubs {
    /// `None` for a method that cannot be saved.
    pub fn key(self, method: Method, variant: Variant) -> Option<Key> {
        let stub = if method.kind() == MethodKind::Synthetic { (self.number)(method)? } else { 0 };
        Key::new(method, stub, variant)
    }
}

/// Each method gives `None` for what has no name outside this process.
pub struct Encoder {
    pub builder: Builder,
    stubs: Stubs,
    assemblies: FxHashMap<Assembly, Option<Ref>>,
    types: FxHashMap<Type, Ref>,
    /// For as long as the number of loaded assemblies is this.
    needs: (usize, FxHashMap<Vec<Ref>, Option<Ref>>),
}

impl Encoder {
    pub fn new(stubs: Stubs) -> Encoder {
        let (assemblies, types, needs) = Default::default();
        Encoder { builder: Builder::default(), stubs, assemblies, types, needs }
    }

    pub fn assembly(&mut self, assembly: Assembly) -> Option<Ref> {
        *self.assemblies.entry(assembly).or_insert_with(|| {
            // Its simple name must be enough to find it.
            let found = assembly.loader().default_context().bound(&AssemblyName::simple(&assembly.name().name));
            let file =
                AssemblyFile::of(assembly).filter(|_| found == Some(assembly) && assembly.context().is_default())?;
            Some(self.builder.table.add(Kind::Assembly, &[], &file.to_bytes()))
        })
    }

    /// What code depends on if it mentions these assemblies. Layouts and inherited members reach further,
    /// but never beyond the references that have been bound.
    pub fn needs(&mut self, mentioned: &[Assembly]) -> Option<Ref> {
        let mut entries = mentioned.iter().map(|&assembly| self.assembly(assembly)).collect::<Option<Vec<_>>>()?;
        entries.sort_unstable();
        entries.dedup();
        let loaded = mentioned.first()?.loader().assemblies().len();
        if std::mem::replace(&mut self.needs.0, loaded) != loaded {
            self.needs.1.clear();
        }
        if let Some(&known) = self.needs.1.get(&entries) {
            return known;
        }
        let further = reach(mentioned)
            .and_then(|all| all.into_iter().map(|each| self.assembly(each)).collect::<Option<Vec<_>>>());
        let needs = further.map(|mut further| {
            further.sort_unstable();
            self.builder.table.add_numbered(Kind::Needs, &[&entries[..], &further].concat(), entries.len() as u32)
        });
        *self.needs.1.entry(entries).or_insert(needs)
    }

    fn types(&mut self, first: Type, rest: &[Type]) -> Option<Refs> {
        [first].iter().chain(rest).map(|&ty| self.ty(ty)).collect()
    }

    pub fn ty(&mut self, ty: Type) -> Option<Ref> {
        if let Some(&known) = self.types.get(&ty) {
            return Some(known);
        }
        let (kind, children, number) = match *ty.kind() {
            TypeKind::Definition => (Kind::Definition, [self.assembly(ty.assembly())?][..].into(), ty.token().row()),
            TypeKind::Instance => (Kind::Instance, self.types(ty.definition(), ty.arguments())?, 0),
            TypeKind::Vector(element) => (Kind::Array, self.types(element, &[])?, 0),
            TypeKind::Array(element, rank) => (Kind::Array, self.types(element, &[])?, rank),
            TypeKind::ByRef(element) => (Kind::ByRef, self.types(element, &[])?, 0),
            TypeKind::Pointer(element) => (Kind::Pointer, self.types(element, &[])?, 0),
            TypeKind::FnPointer(_) | TypeKind::Parameter { .. } => return None,
        };
        Some(*self.types.entry(ty).or_insert(self.builder.table.add_numbered(kind, &children, number)))
    }

    pub fn method(&mut self, method: Method) -> Option<Ref> {
        let arguments = if method == method.uninstantiated() { &[] } else { method.arguments() };
        let children = self.types(method.owner(), arguments)?;
        let (kind, number) = match method.kind() {
            MethodKind::Metadata => (Kind::Method, method.token().row()),
            MethodKind::Array(_) => {
                (Kind::ArrayMethod, method.owner().methods().ok()?.iter().position(|&other| other == method)? as u32)
            }
            MethodKind::Synthetic => (Kind::Stub, (self.stubs.number)(method)?),
        };
        Some(self.builder.table.add_numbered(kind, &children, number))
    }

    pub fn member(&mut self, member: Member) -> Option<Ref> {
        match member {
            Member::Type(ty) => self.ty(ty),
            Member::Method(method) => self.method(method),
            Member::Field(field) => self.field(field),
        }
    }

    pub fn field(&mut self, field: Field) -> Option<Ref> {
        let owner = self.ty(field.owner())?;
        Some(self.builder.table.add_numbered(Kind::Field, &[owner], field.token().row()))
    }
}

/// The other loaded assemblies that these refer to, directly or not. `None` if a handler has given one for another name.
fn reach(mentioned: &[Assembly]) -> Option<Vec<Assembly>> {
    let mut seen = FxHashSet::from_iter(mentioned.iter().copied());
    let (mut pending, mut found) = (Vec::from_iter(seen.iter().copied()), Vec::new());
    while let Some(assembly) = pending.pop() {
        for token in assembly.metadata().rows(AssemblyRef) {
            let Ok(other) = without_loading(|| assembly.reference(token)) else { continue };
            if !assembly.metadata().get(col::assembly_ref::name, token).ok()?.eq_ignore_ascii_case(&other.name().name) {
                return None;
            }
            if seen.insert(other) {
                pending.push(other);
                found.push(other);
            }
        }
    }
    Some(found)
}
