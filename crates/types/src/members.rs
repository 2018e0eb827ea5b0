//! Lists and finds the fields and methods that a type declares.

use claret_metadata::{MethodFlags, SigReader, Table, Token, Tokens, col};
use smallvec::SmallVec;

use crate::cache::{NameIndex, cached, cached_box};
use crate::error::Within;
use crate::known;
use crate::{ArrayMethod, Field, LoadError, Method, Result, Signature, Type, TypeKind};

/// With more members than this, hashing their names once beats comparing them at each search.
const INDEX_THRESHOLD: usize = 32;

impl Type {
    /// The `Field` or `MethodDef` rows of its definition that have this name.
    pub(crate) fn rows_named(self, table: Table, name: &str) -> SmallVec<[Token; 4]> {
        let Some(definition) = self.0.definition else { return SmallVec::new() };
        let metadata = definition.assembly.metadata();
        let (rows, index, column) = match table {
            Table::Field => (&definition.fields, &definition.field_names, col::field::name),
            _ => (&definition.methods, &definition.method_names, col::method_def::name),
        };
        let has_name = |&token: &Token| metadata.name_is(column, token, name);
        if rows.len() <= INDEX_THRESHOLD || metadata.is_editable() {
            return rows.clone().chain(self.added_rows(table)).filter(has_name).collect();
        }
        let named = |token| (token, metadata.name_hash(column, token));
        index
            .get_or_init(|| Box::new(NameIndex::new(rows.clone().map(named))))
            .candidates(name)
            .filter(has_name)
            .collect()
    }

    /// The `MethodDef` rows of its definition.
    pub(crate) fn method_rows(self) -> Tokens {
        self.0.definition.map(|definition| definition.methods.clone()).unwrap_or_default()
    }

    /// The fields it declares, static ones included, in the order of their rows.
    pub fn fields(self) -> Result<&'static [Field]> {
        let Some(definition) = self.0.definition else { return Ok(&[]) };
        let load = || definition.fields.clone().zip(0..).map(|(token, index)| Field::new(self, token, index)).collect();
        Ok(cached(&self.0.lazy.fields, load)?)
    }

    /// Its copy of the field in a `Field` row of its definition.
    pub fn field_by_token(self, token: Token) -> Result<Field> {
        match self.0.definition.and_then(|definition| definition.fields.index_of(token)) {
            Some(index) => Ok(self.fields()?[index]),
            None => self.added_field(token),
        }
    }

    pub fn find_field(self, name: &str) -> Result<Option<Field>> {
        self.rows_named(Table::Field, name).first().map(|&token| self.field_by_token(token)).transpose()
    }

    /// The field of this name that it declares or inherits.
    pub fn field(self, name: &str) -> Result<Field> {
        self.inherited(|owner| owner.find_field(name))?.ok_or_else(|| LoadError::missing_field(self, name))
    }

    fn inherited<T>(self, find: impl Fn(Type) -> Result<Option<T>>) -> Result<Option<T>> {
        self.ancestors()?.iter().rev().find_map(|&owner| find(owner).transpose()).transpose()
    }

    /// The methods it declares, in the order of their rows; for an array, those that the runtime provides.
    pub fn methods(self) -> Result<&'static [Method]> {
        let load = || match self.0.definition {
            Some(definition) => definition.methods.clone().map(|token| self.method_by_token(token)).collect(),
            None => Ok(self.array_methods().into()),
        };
        Ok(cached_box(&self.0.lazy.rarer().methods, load)?)
    }

    /// Its copy of the method in a `MethodDef` row of its definition.
    pub fn method_by_token(self, token: Token) -> Result<Method> {
        let typical = self.assembly().method_def(token)?;
        if typical.owner() != self.definition() {
            return Err(self.assembly().bad_token(token));
        }
        if self.0.generic.is_none() {
            return Ok(typical);
        }
        let methods = self.0.lazy.instance_methods.get_or_init(Box::default);
        Ok(methods.get(&token).unwrap_or_else(|| methods.publish(token, typical.copy_to(self))))
    }

    /// The methods of this name that it declares.
    pub fn methods_named(self, name: &str) -> Result<Vec<Method>> {
        if self.is_array() {
            return Ok(self.methods()?.iter().copied().filter(|method| method.name() == name).collect());
        }
        self.rows_named(Table::MethodDef, name).into_iter().map(|token| self.method_by_token(token)).collect()
    }

    /// The first method it declares with this name and this many parameters, not counting `this`.
    pub fn find_method(self, name: &str, param_count: usize) -> Result<Option<Method>> {
        if self.is_array() {
            let fits = |method: &Method| method.signature().is_ok_and(|it| it.params.len() == param_count);
            return Ok(self.methods_named(name)?.into_iter().find(fits));
        }
        let assembly = self.assembly();
        for token in self.rows_named(Table::MethodDef, name) {
            let blob = assembly.metadata().get(col::method_def::signature, token).within(assembly)?;
            if SigReader::new(blob).method_header().within(assembly)?.param_count as usize == param_count {
                return self.method_by_token(token).map(Some);
            }
        }
        Ok(None)
    }

    /// Like [`Type::find_method`], but base classes are searched too and the method must exist.
    pub fn method(self, name: &str, param_count: usize) -> Result<Method> {
        self.inherited(|owner| owner.find_method(name, param_count))?
            .ok_or_else(|| LoadError::missing_method(format_args!("{self}.{name} with {param_count} parameters")))
    }

    /// The type initializer, `.cctor`.
    pub fn initializer(self) -> Result<Option<Method>> {
        let Some(definition) = self.0.definition else { return Ok(None) };
        let metadata = definition.assembly.metadata();
        // Flags are quicker to read than names.
        let is_static = |&token: &Token| {
            metadata.get(col::method_def::flags, token).is_ok_and(|flags| flags.contains(MethodFlags::STATIC))
        };
        let is_initializer = |&token: &Token| {
            let signature = || {
                metadata.get(col::method_def::signature, token).and_then(|blob| SigReader::new(blob).method_header())
            };
            metadata.name_is(col::method_def::name, token, ".cctor") && signature().is_ok_and(|it| it.param_count == 0)
        };
        let token =
            definition.initializer.get_or_init(|| definition.methods.clone().filter(is_static).find(is_initializer));
        token.map(|token| self.method_by_token(token)).transpose()
    }

    /// The instance constructor with no parameters, whatever its access.
    pub fn default_constructor(self) -> Result<Option<Method>> {
        Ok(self.find_method(".ctor", 0)?.filter(|method| !method.is_static()))
    }

    /// The override of `Object.Finalize`, if it has or inherits one.
    pub fn finalizer(self) -> Result<Option<Method>> {
        if !self.is_reference() || self.is_interface() || self.is_array() || self.parent()?.is_none() {
            return Ok(None);
        }
        let finalize = known::Object::Finalize.get_in(self.loader());
        Ok(Some(self.resolve_virtual(finalize)?).filter(|&method| method != finalize))
    }

    fn array_methods(self) -> Vec<Method> {
        let (TypeKind::Vector(element) | TypeKind::Array(element, _)) = *self.kind() else { return Vec::new() };
        let (core, rank) = (self.loader().core(), self.rank() as usize);
        let make = |kind, ret, indexes, value: Option<Type>| {
            let params: Vec<Type> = std::iter::repeat_n(core.i32, indexes).chain(value).collect();
            let flags = match kind {
                ArrayMethod::Constructor => MethodFlags::PUBLIC | MethodFlags::RT_SPECIAL_NAME,
                _ => MethodFlags::PUBLIC,
            };
            Method::of_array(self, kind, flags, Signature::new(true, ret, params))
        };
        let mut methods = vec![
            make(ArrayMethod::Get, element, rank, None),
            make(ArrayMethod::Set, core.void, rank, Some(element)),
            make(ArrayMethod::Address, element.byref(), rank, None),
        ];
        // A jagged array can be made with the lengths of any number of its levels; others, with or without bounds.
        let levels = std::iter::successors(Some(self), |ty| ty.element()).take_while(|ty| ty.is_vector()).count();
        let counts = if self.is_vector() { (1..=levels).collect() } else { vec![rank, 2 * rank] };
        methods.extend(counts.into_iter().map(|count| make(ArrayMethod::Constructor, core.void, count, None)));
        methods
    }
}
