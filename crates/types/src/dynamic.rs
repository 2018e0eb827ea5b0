//! Assemblies that a running program builds.
//!
//! A `TypeDef` row and its members may change until the type is created. Only then does it get its identity, so no
//! cache ever holds a half-made type. Where something must name it sooner, a stand-in with no members does.

use claret_metadata::{AssemblyFlags, Growable, Metadata, SigCopier, SigReader, Table, Token, TypeName, col};
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::assembly::{Location, MAX_HOPS};
use crate::cache::Interner;
use crate::context::may_bind;
use crate::error::Within;
use crate::recursion::upcall;
use crate::{Assembly, LoadError, LoadErrorKind, Result, Type};

#[derive(Default)]
pub(crate) struct Dynamic {
    created: RwLock<FxHashSet<Token>>,
    stand_ins: Interner<Token, Type>,
    references: Mutex<FxHashMap<Assembly, Token>>,
}

impl Assembly {
    #[inline]
    pub fn is_dynamic(self) -> bool {
        self.0.dynamic.is_some()
    }

    /// # Panics
    /// Unless it is dynamic.
    pub fn growable(self) -> &'static Growable {
        self.metadata().growable().expect("only dynamic assemblies are written to")
    }

    fn dynamic(self) -> &'static Dynamic {
        self.0.dynamic.as_ref().expect("only dynamic assemblies are written to")
    }

    /// Whether a `TypeDef` is complete, as all are in a file.
    #[inline]
    pub fn is_created(self, token: Token) -> bool {
        self.0.dynamic.as_ref().is_none_or(|dynamic| dynamic.created.read().contains(&token))
    }

    /// Declares a `TypeDef` complete, and loads it.
    pub fn create_type(self, token: Token) -> Result<Type> {
        self.dynamic().created.write().insert(token);
        self.type_def(token)?.validated()
    }

    /// Gives the program a chance to create a type that is needed now.
    pub(crate) fn await_creation(self, token: Token) -> Result<()> {
        self.metadata().check_row(token).within(self)?;
        let ty = self.stand_in(token, 0)?;
        if !may_bind() {
            return Err(LoadError::new(LoadErrorKind::NotLoaded, format!("'{ty}' is not created yet.")));
        }
        upcall(|| self.loader().binder.type_needed(self, &ty.to_string()))?;
        if self.is_created(token) { Ok(()) } else { Err(ty.not_created()) }
    }

    /// A type that has only the name of one not created yet. It cannot be loaded, unless it is `<Module>`.
    pub(crate) fn stand_in(self, token: Token, depth: usize) -> Result<Type> {
        let stand_ins = &self.dynamic().stand_ins;
        stand_ins.get(&token).map_or_else(|| Ok(stand_ins.publish(token, self.new_stand_in(token, depth)?)), Ok)
    }

    /// An `AssemblyRef` that binds to this very assembly, whatever its name means in this one's context.
    fn reference_to(self, other: Assembly) -> Result<Token> {
        let mut references = self.dynamic().references.lock();
        if let Some(&token) = references.get(&other) {
            return Ok(token);
        }
        let name = other.name();
        let ([major, minor, build, revision], key) = (name.version.unwrap_or_default().0, name.public_key_token());
        let row = self
            .growable()
            .row(Table::AssemblyRef)
            .with(col::assembly_ref::major, major)
            .with(col::assembly_ref::minor, minor)
            .with(col::assembly_ref::build, build)
            .with(col::assembly_ref::revision, revision)
            .with(col::assembly_ref::flags, name.flags & (AssemblyFlags::RETARGETABLE | AssemblyFlags::WINDOWS_RUNTIME))
            .with(col::assembly_ref::public_key_or_token, key.as_ref().map_or(&[], |key| key))
            .with(col::assembly_ref::name, &name.name)
            .with(col::assembly_ref::culture, name.culture());
        let token = row.add().within(self)?;
        self.lifetime().need(other.lifetime());
        self.0.references.publish(token, other);
        references.insert(other, token);
        Ok(token)
    }

    /// A `TypeRef` to the type that `home` defines as `Namespace.Name`, inside the type `enclosing` if there is one.
    pub fn reference_type(self, home: Assembly, enclosing: Option<Token>, full_name: &str) -> Result<Token> {
        // The name itself may have dots, as those of compiler-made types do.
        let at = |(dot, _)| TypeName { namespace: &full_name[..dot], name: &full_name[dot + 1..] };
        let mut splits = full_name.rmatch_indices('.').map(at).chain([TypeName { namespace: "", name: full_name }]);
        let name = splits.find(|&name| home.rows_named(name).next().is_some());
        self.type_ref(home, enclosing, name.unwrap_or(TypeName::split(full_name)))
    }

    fn type_ref(self, home: Assembly, enclosing: Option<Token>, name: TypeName<'_>) -> Result<Token> {
        let scope = match enclosing {
            Some(enclosing) => enclosing,
            None if home == self => Metadata::MODULE,
            None => self.reference_to(home)?,
        };
        let row = self.growable().row(Table::TypeRef).with(col::type_ref::scope, scope);
        row.with(col::type_ref::namespace, name.namespace).with(col::type_ref::name, name.name).add_once().within(self)
    }

    fn import_definition(self, Location { assembly: home, token }: Location, depth: usize) -> Result<Token> {
        if home == self {
            return Ok(token);
        }
        if depth > MAX_HOPS {
            return Err(home.malformed("a type is nested in itself"));
        }
        let enclosing = home.metadata().enclosing_type(token).within(home)?;
        let enclosing = enclosing.map(|token| self.import_definition(Location { assembly: home, token }, depth + 1));
        self.type_ref(home, enclosing.transpose()?, home.metadata().type_name(token).within(home)?)
    }

    /// A token that means here what `token` means in `source`.
    fn import_type(self, source: Assembly, token: Token, depth: u32) -> Result<Token> {
        if !token.is(Table::TypeSpec) {
            return self.import_definition(source.locate(token)?, 0);
        }
        if depth > SigReader::MAX_DEPTH {
            return Err(source.malformed("a type specification refers to itself"));
        }
        let blob = source.metadata().get(col::type_spec::signature, token).within(source)?;
        let mut import = |token| self.import_type(source, token, depth + 1);
        let blob = SigCopier::new(blob, &mut import, &|cause| source.malformed(cause)).ty()?;
        self.growable().row(Table::TypeSpec).with(col::type_spec::signature, &blob).add_once().within(self)
    }

    /// A `MemberRef` with the name and signature of a `Field` or `MethodDef` of `source`, whose type is not loaded.
    pub fn reference_member(self, parent: Token, source: Assembly, member: Token) -> Result<Token> {
        let (name, signature) = match member.is(Table::Field) {
            true => source.metadata().field(member).map(|row| (row.name, row.signature)),
            false => source.metadata().method_def(member).map(|row| (row.name, row.signature)),
        }
        .within(source)?;
        let mut import = |token| self.import_type(source, token, 0);
        let signature = SigCopier::new(signature, &mut import, &|cause| source.malformed(cause)).member()?;
        self.member_ref(parent, name, &signature)
    }

    pub fn member_ref(self, parent: Token, name: &str, signature: &[u8]) -> Result<Token> {
        let row = self.growable().row(Table::MemberRef).with(col::member_ref::parent, parent);
        row.with(col::member_ref::name, name).with(col::member_ref::signature, signature).add_once().within(self)
    }
}

impl Type {
    pub(crate) fn not_created(self) -> LoadError {
        LoadError::type_not_found(self.name_in_namespace(), self.assembly())
    }

    fn name_in_namespace(self) -> TypeName<'static> {
        TypeName { namespace: self.namespace(), name: self.name() }
    }
}
