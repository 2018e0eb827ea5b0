//! Resolves tokens to types, methods and fields.

use claret_metadata::{Metadata, MetadataError, SigReader, Table, Token, col, row};

use crate::cache::RowCache;
use crate::display::describe_method;
use crate::error::Within;
use crate::matching::Written;
use crate::signature::Resolver;
use crate::{Assembly, Field, GenericContext, LoadError, Method, Result, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Member {
    Type(Type),
    Method(Method),
    Field(Field),
}

impl Member {
    pub fn as_type(self) -> Option<Type> {
        if let Member::Type(ty) = self { Some(ty) } else { None }
    }

    /// The type itself, or the one that declares it.
    pub fn owner(self) -> Type {
        match self {
            Member::Type(ty) => ty,
            Member::Method(method) => method.owner(),
            Member::Field(field) => field.owner(),
        }
    }

    pub fn as_method(self) -> Option<Method> {
        if let Member::Method(method) = self { Some(method) } else { None }
    }

    pub fn as_field(self) -> Option<Field> {
        if let Member::Field(field) = self { Some(field) } else { None }
    }
}

/// The row that a `MemberRef` means in every instantiation of `parent`.
#[derive(Clone, Copy)]
struct Target {
    parent: Type,
    /// The declaring type's place among the parent's ancestors, unless it is the parent itself.
    level: Option<u16>,
    token: Token,
}

/// What an assembly's tokens have resolved to, for those that mean the same in every generic context.
pub(crate) struct Resolved {
    type_specs: RowCache<Type>,
    member_refs: RowCache<Member>,
    method_specs: RowCache<Method>,
    /// For the other `MemberRef`s, so that signatures are compared only once.
    targets: RowCache<Target>,
}

impl Resolved {
    pub fn new(metadata: &Metadata) -> Resolved {
        Resolved {
            type_specs: RowCache::new(metadata.row_count(Table::TypeSpec)),
            member_refs: RowCache::new(metadata.row_count(Table::MemberRef)),
            method_specs: RowCache::new(metadata.row_count(Table::MethodSpec)),
            targets: RowCache::new(metadata.row_count(Table::MemberRef)),
        }
    }
}

impl Assembly {
    pub fn resolve_type(self, token: Token, generics: &GenericContext) -> Result<Type> {
        Resolver::new(self, generics).type_token(token)
    }

    pub fn resolve_method(self, token: Token, generics: &GenericContext) -> Result<Method> {
        self.resolve_member(token, generics)?.as_method().ok_or_else(|| self.bad_token(token))
    }

    pub fn resolve_field(self, token: Token, generics: &GenericContext) -> Result<Field> {
        self.resolve_member(token, generics)?.as_field().ok_or_else(|| self.bad_token(token))
    }

    pub fn resolve_member(self, token: Token, generics: &GenericContext) -> Result<Member> {
        let mut resolver = Resolver::new(self, generics);
        match token.table() {
            Some(Table::Field) => self.field_def(token).map(Member::Field),
            Some(Table::MethodDef) => self.method_def(token).map(Member::Method),
            Some(Table::MemberRef) => resolver.member_ref(token),
            Some(Table::MethodSpec) => resolver.method_spec(token).map(Member::Method),
            _ => resolver.type_token(token).map(Member::Type),
        }
    }

    /// The class through which a token names a member, if it is a reference. That may be a subclass of the owner.
    pub(crate) fn class_named_by(self, mut token: Token, generics: &GenericContext) -> Result<Option<Type>> {
        if token.is(Table::MethodSpec) {
            token = self.metadata().method_spec(token).within(self)?.method;
        }
        if !token.is(Table::MemberRef) {
            return Ok(None);
        }
        let parent = self.metadata().get(col::member_ref::parent, token).within(self)?;
        match parent.present().and_then(Token::table) {
            Some(Table::TypeDef | Table::TypeRef | Table::TypeSpec) => self.resolve_type(parent, generics).map(Some),
            _ => Ok(None),
        }
    }

    /// The field that a `Field` row defines, on its type's definition.
    pub fn field_def(self, token: Token) -> Result<Field> {
        self.type_def(self.metadata().owner_of(token).within(self)?)?.field_by_token(token)
    }

    pub(crate) fn bad_token(self, token: Token) -> LoadError {
        self.malformed(MetadataError::BadToken(token))
    }

    /// Looks for a `MemberRef`'s member in a definition and its base classes.
    fn find_target(self, parent: Type, row: &row::MemberRef) -> Result<Option<Target>> {
        let wanted = Written::new(self, row.signature, parent.arguments());
        let is_field = SigReader::new(row.signature).is_field();
        let search = |owner: Type, level: Option<u16>| -> Result<Option<Target>> {
            for token in owner.rows_named(if is_field { Table::Field } else { Table::MethodDef }, row.name) {
                if wanted.matches(Written::of(owner, token)?)? {
                    return Ok(Some(Target { parent, level, token }));
                }
            }
            Ok(None)
        };
        let mut found = search(parent, None)?;
        if found.is_none() && !matches!(row.name, ".ctor" | ".cctor") {
            let mut bases = parent.ancestors()?.iter().enumerate().rev().skip(1);
            found = bases.find_map(|(level, &base)| search(base, Some(level as u16)).transpose()).transpose()?;
        }
        Ok(found)
    }
}

impl Resolver<'_> {
    /// Resolves a row, and caches the result unless it depends on the generic context.
    fn through<T: Copy>(
        &mut self,
        cache: &RowCache<T>,
        token: Token,
        resolve: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if let Some(value) = cache.get(token) {
            return Ok(value);
        }
        let used_before = std::mem::take(&mut self.used_generics);
        let value = resolve(self)?;
        if !self.used_generics {
            cache.publish(token, value);
        }
        self.used_generics |= used_before;
        Ok(value)
    }

    pub fn type_token(&mut self, token: Token) -> Result<Type> {
        let assembly = self.assembly;
        if !token.is(Table::TypeSpec) {
            return assembly.locate(token)?.load();
        }
        self.through(&assembly.0.resolved.type_specs, token, |this| {
            this.ty(&mut SigReader::new(assembly.metadata().get(col::type_spec::signature, token).within(assembly)?))
        })
    }

    fn method_spec(&mut self, token: Token) -> Result<Method> {
        let assembly = self.assembly;
        self.through(&assembly.0.resolved.method_specs, token, |this| {
            let row = assembly.metadata().method_spec(token).within(assembly)?;
            let generic = match row.method.is(Table::MethodDef) {
                true => assembly.method_def(row.method)?,
                false => this.member_ref(row.method)?.as_method().ok_or_else(|| assembly.bad_token(token))?,
            };
            let mut reader = SigReader::new(row.instantiation);
            let count = reader.instantiation_header().within(assembly)?;
            generic.instantiate(&this.types(&mut reader, count)?)
        })
    }

    fn member_ref(&mut self, token: Token) -> Result<Member> {
        let assembly = self.assembly;
        self.through(&assembly.0.resolved.member_refs, token, |this| {
            let parent = assembly.metadata().get(col::member_ref::parent, token).within(assembly)?;
            match parent.table() {
                Some(Table::MethodDef) => assembly.method_def(parent).map(Member::Method),
                Some(Table::ModuleRef) => this.member_of(assembly.module_type()?, token),
                _ if parent.is_nil() => this.member_of(assembly.module_type()?, token),
                _ => this.type_token(parent).and_then(|parent| this.member_of(parent, token)),
            }
        })
    }

    fn member_of(&mut self, parent: Type, token: Token) -> Result<Member> {
        let assembly = self.assembly;
        let targets = &assembly.0.resolved.targets;
        let target = match targets.get(token).filter(|target| target.parent == parent.definition()) {
            Some(target) => target,
            None => {
                let row = assembly.metadata().member_ref(token).within(assembly)?;
                let mut signature = SigReader::new(row.signature);
                if parent.is_array() && !signature.is_field() {
                    let count = signature.method_header().within(assembly)?.param_count;
                    if let Some(method) = parent.find_method(row.name, count as usize)? {
                        return Ok(Member::Method(method));
                    }
                }
                let Some(target) = assembly.find_target(parent.definition(), &row)? else {
                    if let Some(Ok(member)) = parent.supplement()?.map(|class| self.member_of(class, token)) {
                        return Ok(member);
                    }
                    return Err(match SigReader::new(row.signature).is_field() {
                        true => LoadError::missing_field(parent, row.name),
                        false => LoadError::missing_method(describe_method(assembly, parent, &row).within(assembly)?),
                    });
                };
                if self.used_generics {
                    targets.publish(token, target);
                }
                target
            }
        };
        let owner = match target.level {
            Some(level) => parent.ancestors()?[usize::from(level)],
            None => parent,
        };
        match target.token.is(Table::Field) {
            true => owner.field_by_token(target.token).map(Member::Field),
            false => owner.method_by_token(target.token).map(Member::Method),
        }
    }
}
