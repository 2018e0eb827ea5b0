//! From types and members to entries.

use std::sync::Arc;

use claret_metadata::Table::AssemblyRef;
use claret_metadata::col;
use claret_types::{Assembly, Context, Field, Member, Method, MethodKind, Type, TypeKind, without_loading};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{AssemblyId, Builder, Content, Kind, MethodKey, Ref, Refs, Writer};

/// In the number of a type of CoreLib: the row is one of [its overlay's](Assembly::saved_as).
pub(crate) const IN_OVERLAY: u32 = 1 << 24;

/// The methods that the runtime makes alike in every process, by their owner and a number.
#[derive(Clone, Copy)]
pub struct Stubs {
    pub number: fn(Method) -> Option<u32>,
    /// Those of the generic method that it serves, if any.
    pub arguments: fn(Method) -> &'static [Type],
    pub make: fn(Type, u32, &[Type]) -> Option<Method>,
}

impl Stubs {
    /// `None` for a method that cannot be saved.
    pub fn key(self, method: Method) -> Option<MethodKey> {
        match method.kind() {
            MethodKind::Synthetic => MethodKey::new(method, (self.number)(method)?, (self.arguments)(method)),
            _ => MethodKey::new(method, 0, method.arguments()),
        }
    }
}

/// One of an assembly's references that has been bound.
#[derive(Clone, Copy)]
struct Edge {
    target: Assembly,
    /// `None` where it goes without saying.
    binding: Option<Ref>,
}

/// What has been worked out from the bindings, while there have been this many.
#[derive(Default)]
struct Graph {
    bindings_made: u32,
    edges: FxHashMap<Assembly, Option<Arc<[Edge]>>>,
    needs: FxHashMap<Vec<Ref>, Option<Ref>>,
}

/// Names things as code in one load context sees them. It must not outlast that.
/// Each method gives `None` for what has no name outside this process.
pub struct Encoder {
    pub builder: Builder,
    stubs: Stubs,
    scope: Context,
    /// Each one's entry, and whether it is plain.
    assemblies: FxHashMap<Assembly, (Ref, bool)>,
    types: FxHashMap<Type, Ref>,
    graph: Graph,
}

impl Encoder {
    pub fn new(stubs: Stubs, scope: Context) -> Encoder {
        Encoder {
            builder: Builder::default(),
            stubs,
            scope,
            assemblies: FxHashMap::default(),
            types: FxHashMap::default(),
            graph: Graph::default(),
        }
    }

    pub fn assembly(&mut self, assembly: Assembly) -> Option<Ref> {
        let assembly = assembly.saved_as();
        if let Some(&(known, _)) = self.assemblies.get(&assembly) {
            return Some(known);
        }
        if !self.scope.lifetime().may_use(assembly.lifetime()) {
            return None;
        }
        let (id, mut operand) = (AssemblyId::of(assembly)?, Writer::default());
        id.write(&mut operand);
        let entry = self.builder.table.add(Kind::Assembly, &[], &operand.bytes);
        // The name is taken, by a copy in another context.
        if self.builder.contents.insert(entry, Content::default()).is_some() {
            return None;
        }
        self.assemblies.insert(assembly, (entry, id.is_plain));
        Some(entry)
    }

    /// What code depends on if it mentions these assemblies. Layouts and inherited members reach further,
    /// but never beyond the references that have been bound.
    pub fn needs(&mut self, mentioned: &[Assembly]) -> Option<Ref> {
        let mentioned = &Vec::from_iter(mentioned.iter().map(|assembly| assembly.saved_as()));
        let mut entries = mentioned.iter().map(|&assembly| self.assembly(assembly)).collect::<Option<Vec<_>>>()?;
        entries.sort_unstable();
        entries.dedup();
        let bindings_made = self.scope.loader().bindings_made();
        if self.graph.bindings_made != bindings_made {
            self.graph = Graph { bindings_made, ..Graph::default() };
        }
        if let Some(&known) = self.graph.needs.get(&entries) {
            return known;
        }
        let needs = self.reach(mentioned).map(|further| {
            self.builder.table.add_numbered(Kind::Needs, &[&entries[..], &further].concat(), entries.len() as u32)
        });
        *self.graph.needs.entry(entries).or_insert(needs)
    }

    /// The other assemblies that these refer to, directly or not, and the bindings on the way.
    fn reach(&mut self, mentioned: &[Assembly]) -> Option<Vec<Ref>> {
        let mut seen = FxHashSet::from_iter(mentioned.iter().copied());
        let mut pending = Vec::from_iter(seen.iter().copied());
        let (mut found, mut bound) = (Vec::new(), Vec::new());
        while let Some(assembly) = pending.pop() {
            for &Edge { target, binding } in self.edges(assembly)?.iter() {
                if let Some(binding) = binding {
                    found.push(binding);
                    bound.push(target);
                }
                if seen.insert(target) {
                    pending.push(target);
                    found.push(self.assemblies[&target].0);
                }
            }
        }
        // The linker must be able to find each, by its name or through another.
        let is_found = |&assembly: &Assembly| {
            self.assemblies[&assembly].1
                || bound.contains(&assembly)
                || AssemblyId::of(assembly).and_then(|id| id.loaded_for(self.scope)) == Some(assembly)
        };
        found.sort_unstable();
        mentioned.iter().all(is_found).then_some(found)
    }

    fn edges(&mut self, assembly: Assembly) -> Option<Arc<[Edge]>> {
        if let Some(known) = self.graph.edges.get(&assembly) {
            return known.clone();
        }
        let mut find = || {
            let (metadata, mut edges) = (assembly.metadata(), Vec::new());
            for row in metadata.rows(AssemblyRef) {
                let Ok(target) = without_loading(|| assembly.reference(row)) else { continue };
                let ends = [self.assembly(assembly)?, self.assembly(target)?];
                let is_implied = self.assemblies[&assembly].1
                    && self.assemblies[&target].1
                    && metadata.get(col::assembly_ref::name, row).ok()?.eq_ignore_ascii_case(&target.name().name);
                let binding = (!is_implied).then(|| self.builder.table.add_numbered(Kind::Binding, &ends, row.row()));
                edges.push(Edge { target, binding });
            }
            Some(edges.into())
        };
        let edges = find();
        self.graph.edges.entry(assembly).or_insert(edges).clone()
    }

    fn types(&mut self, first: Type, rest: &[Type]) -> Option<Refs> {
        [first].iter().chain(rest).map(|&ty| self.ty(ty)).collect()
    }

    pub fn ty(&mut self, ty: Type) -> Option<Ref> {
        if let Some(&known) = self.types.get(&ty) {
            return Some(known);
        }
        let (kind, children, number) = match *ty.kind() {
            TypeKind::Definition => {
                let row = ty.token().row() | if ty.assembly().is_own() { IN_OVERLAY } else { 0 };
                (Kind::Definition, [self.assembly(ty.assembly())?][..].into(), row)
            }
            TypeKind::Instance => (Kind::Instance, self.types(ty.definition(), ty.arguments())?, 0),
            TypeKind::Vector(element) => (Kind::Array, self.types(element, &[])?, 0),
            TypeKind::Array(element, rank) => (Kind::Array, self.types(element, &[])?, rank),
            TypeKind::ByRef(element) => (Kind::ByRef, self.types(element, &[])?, 0),
            TypeKind::Pointer(element) => (Kind::Pointer, self.types(element, &[])?, 0),
            TypeKind::Placeholder(number) => (Kind::Placeholder, [self.assembly(ty.assembly())?][..].into(), number),
            TypeKind::FnPointer(_) | TypeKind::Parameter { .. } => return None,
        };
        Some(*self.types.entry(ty).or_insert(self.builder.table.add_numbered(kind, &children, number)))
    }

    pub fn method(&mut self, method: Method) -> Option<Ref> {
        let arguments = match method.kind() {
            MethodKind::Synthetic => (self.stubs.arguments)(method),
            _ if method == method.uninstantiated() => &[],
            _ => method.arguments(),
        };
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
