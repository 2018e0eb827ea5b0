//! Assemblies, and finding types in them by name.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use claret_metadata::{AssemblyName, Metadata, MetadataError, Table, Token, TypeName, col};
use smallvec::SmallVec;

use crate::access::Acquaintances;
use crate::cache::{NameIndex, RowCache};
use crate::dynamic::Dynamic;
use crate::error::Within;
use crate::resolve::Resolved;
use crate::{Context, Lifetime, LoadError, Loader, Method, Result, Type};

/// How many forwarders, or how many enclosing types, one name may pass through.
pub(crate) const MAX_HOPS: usize = 512;

pub struct AssemblyData {
    runtime: AtomicUsize,
    context: Context,
    lifetime: Lifetime,
    metadata: Metadata,
    name: AssemblyName,
    mvid: [u8; 16],
    path: Option<PathBuf>,
    is_corelib: bool,
    pub(crate) is_own: AtomicBool,
    pub(crate) is_framework: OnceLock<bool>,
    pub(crate) is_trusted: OnceLock<bool>,
    pub(crate) acquaintances: Acquaintances,
    type_names: OnceLock<NameIndex>,
    pub(crate) dynamic: Option<Box<Dynamic>>,
    pub(crate) references: RowCache<Assembly>,
    type_refs: RowCache<Location>,
    pub(crate) types: RowCache<Type>,
    pub(crate) methods: RowCache<Method>,
    pub(crate) resolved: Resolved,
}

handle! {
    /// An assembly and its one module.
    Assembly, AssemblyData
}

/// Where a type is defined. Finding that out loads no type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Location {
    pub assembly: Assembly,
    pub token: Token,
}

impl Location {
    pub fn load(self) -> Result<Type> {
        self.assembly.type_def(self.token)
    }

    /// A search by name does not find a type that is still being built.
    pub fn load_if_created(self) -> Option<Result<Type>> {
        self.assembly.is_created(self.token).then(|| self.load())
    }
}

impl Assembly {
    pub(crate) const IN_MEMORY: &str = "<in memory>";

    pub(crate) fn new(context: Context, metadata: Metadata, path: Option<&Path>, is_corelib: bool) -> Result<Assembly> {
        Assembly::with_lifetime(context, context.lifetime(), metadata, path, is_corelib)
    }

    pub(crate) fn with_lifetime(
        context: Context,
        lifetime: Lifetime,
        metadata: Metadata,
        path: Option<&Path>,
        is_corelib: bool,
    ) -> Result<Assembly> {
        let bad = |cause: &dyn fmt::Display| {
            LoadError::bad_image(path.unwrap_or(Path::new(Assembly::IN_MEMORY)).display(), cause)
        };
        let name = metadata.assembly_name().map_err(|cause| bad(&cause))?;
        let name = name.ok_or_else(|| bad(&"it is a module with no assembly manifest"))?;
        if metadata.is_reference_assembly() {
            return Err(LoadError::reference_assembly(name));
        }
        let is_editable = crate::allows_edits() && metadata.image().is_some() && metadata.disables_optimization();
        let metadata = if is_editable { metadata.into_editable(lifetime.arena()) } else { metadata };
        let rows = |table| metadata.row_count(table);
        lifetime.need(context.lifetime());
        Ok(Assembly(lifetime.keep(AssemblyData {
            runtime: AtomicUsize::new(0),
            context,
            lifetime,
            name,
            mvid: metadata.mvid(),
            path: path.map(|path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned())),
            is_corelib,
            is_own: false.into(),
            is_framework: OnceLock::new(),
            is_trusted: OnceLock::new(),
            acquaintances: Acquaintances::default(),
            type_names: OnceLock::new(),
            dynamic: metadata.growable().map(|_| Box::default()),
            references: RowCache::new(rows(Table::AssemblyRef)),
            type_refs: RowCache::new(rows(Table::TypeRef)),
            types: RowCache::new(rows(Table::TypeDef)),
            methods: RowCache::new(rows(Table::MethodDef)),
            resolved: Resolved::new(&metadata),
            metadata,
        })))
    }

    pub fn name(self) -> &'static AssemblyName {
        &self.0.name
    }

    /// The absolute path of its file, if it came from one.
    pub fn path(self) -> Option<&'static Path> {
        self.0.path.as_deref()
    }

    #[inline]
    pub fn metadata(self) -> &'static Metadata {
        &self.0.metadata
    }

    #[inline]
    pub fn context(self) -> Context {
        self.0.context
    }

    /// Its context's, unless it is a dynamic assembly that can be collected by itself.
    #[inline]
    pub fn lifetime(self) -> Lifetime {
        self.0.lifetime
    }

    #[inline]
    pub fn loader(self) -> &'static Loader {
        self.context().loader()
    }

    #[inline]
    pub fn is_corelib(self) -> bool {
        self.0.is_corelib
    }

    /// The identifier of this build of the module.
    pub fn mvid(self) -> [u8; 16] {
        self.0.mvid
    }

    pub fn entry_point(self) -> Result<Option<Method>> {
        self.metadata().entry_point().map(|token| self.method_def(token)).transpose()
    }

    /// `<Module>`, which holds global members and the module initializer.
    pub fn module_type(self) -> Result<Type> {
        match self.is_created(Metadata::MODULE_TYPE) {
            true => self.type_def(Metadata::MODULE_TYPE),
            false => self.stand_in(Metadata::MODULE_TYPE, 0),
        }
    }

    /// Every type defined here but `<Module>`.
    pub fn types(self) -> impl Iterator<Item = Result<Type>> {
        self.metadata().rows(Table::TypeDef).skip(1).map(move |token| self.type_def(token))
    }

    pub fn has_attribute(self, token: Token, class: &str) -> bool {
        self.metadata().has_attribute(token, class)
    }

    /// Binds an `AssemblyRef`.
    pub fn reference(self, token: Token) -> Result<Assembly> {
        if let Some(assembly) = self.0.references.get(token).filter(|_| token.is(Table::AssemblyRef)) {
            return Ok(assembly);
        }
        let name = self.metadata().assembly_ref_name(token).within(self)?;
        Ok(self.0.references.publish(token, self.context().bind_for(&name, Some(self))?))
    }

    /// A top-level type that is defined here or forwarded from here.
    pub fn find_type(self, namespace: &str, name: &str) -> Result<Option<Type>> {
        self.locate_name(TypeName { namespace, name })?.ok().and_then(Location::load_if_created).transpose()
    }

    pub(crate) fn require_type(self, namespace: &str, name: &str) -> Result<Type> {
        self.require_name(TypeName { namespace, name })?.load()
    }

    /// A type by a name such as `System.Foo+Nested`, with no escapes or type arguments.
    pub fn type_named(self, full_name: &str) -> Result<Option<Type>> {
        let (outermost, nested) = full_name.split_once('+').unwrap_or((full_name, ""));
        let outermost = self.locate_name(TypeName::split(outermost))?.ok();
        let location = nested.split_terminator('+').fold(outermost, |outer, name| outer?.nested(TypeName::split(name)));
        location.and_then(Location::load_if_created).transpose()
    }

    /// The `TypeDef` and `ExportedType` rows with this name, nested or not.
    pub(crate) fn rows_named(self, name: TypeName<'_>) -> impl Iterator<Item = Token> {
        let metadata = self.metadata();
        let index = self.0.type_names.get_or_init(|| {
            let named =
                |table, column| metadata.rows(table).map(move |token| (token, metadata.name_hash(column, token)));
            let defined = named(Table::TypeDef, col::type_def::name);
            NameIndex::new(defined.chain(named(Table::ExportedType, col::exported_type::name)))
        });
        // The index was made from the rows that there were at the time.
        let grown = metadata.growable().map(|growable| growable.types_named(name.name));
        let indexed = grown.is_none().then(|| index.candidates(name.name));
        indexed
            .into_iter()
            .flatten()
            .chain(grown.unwrap_or_else(|| metadata.added_types()))
            .filter(move |&token| metadata.type_name_is(token, name))
    }

    /// Follows forwarders to a top-level type, or else to the assembly that should have had it.
    fn locate_name(mut self, name: TypeName<'_>) -> Result<std::result::Result<Location, Assembly>> {
        'hops: for _ in 0..MAX_HOPS {
            self = self.overlay_for(name)?.unwrap_or(self);
            let metadata = self.metadata();
            for token in self.rows_named(name) {
                if token.is(Table::TypeDef) {
                    if !metadata.get(col::type_def::flags, token).within(self)?.is_nested() {
                        return Ok(Ok(Location { assembly: self, token }));
                    }
                    continue;
                }
                let target = metadata.get(col::exported_type::implementation, token).within(self)?;
                if target.is(Table::AssemblyRef) {
                    self = self.reference(target)?;
                    continue 'hops;
                }
                if target.is(Table::File) {
                    return Err(self.in_other_module(name));
                }
            }
            return Ok(Err(self));
        }
        Err(LoadError::unloadable(name, self, " because its type forwarders form a cycle"))
    }

    fn require_name(self, name: TypeName<'_>) -> Result<Location> {
        self.locate_name(name)?.map_err(|assembly| LoadError::type_not_found(name, assembly))
    }

    fn in_other_module(self, name: TypeName<'_>) -> LoadError {
        LoadError::unloadable(name, self, " because assemblies of several modules are not supported")
    }

    /// Where a `TypeDef` or `TypeRef` is defined.
    #[inline]
    pub(crate) fn locate(self, token: Token) -> Result<Location> {
        match token.table() {
            Some(Table::TypeDef) => Ok(Location { assembly: self, token }),
            Some(Table::TypeRef) => self.0.type_refs.get(token).map_or_else(|| self.locate_reference(token), Ok),
            _ => Err(self.malformed(MetadataError::BadToken(token))),
        }
    }

    fn locate_reference(self, token: Token) -> Result<Location> {
        let mut nested = SmallVec::<[TypeName<'_>; 2]>::new();
        let mut row = self.metadata().type_ref(token).within(self)?;
        while row.scope.is(Table::TypeRef) && !row.scope.is_nil() {
            if nested.len() == MAX_HOPS {
                return Err(self.malformed("a type reference is nested in itself"));
            }
            nested.push(TypeName { namespace: row.namespace, name: row.name });
            row = self.metadata().type_ref(row.scope).within(self)?;
        }
        let name = TypeName { namespace: row.namespace, name: row.name };
        let mut location = match row.scope.present().and_then(Token::table) {
            Some(Table::AssemblyRef) => self.reference(row.scope)?.require_name(name)?,
            Some(Table::ModuleRef) => self.locate_name(name)?.map_err(|_| self.in_other_module(name))?,
            _ => self.require_name(name)?,
        };
        for &name in nested.iter().rev() {
            location = location.nested(name).ok_or_else(|| LoadError::type_not_found(name, location.assembly))?;
        }
        Ok(self.0.type_refs.publish(token, location))
    }
}

impl Location {
    pub fn nested(self, name: TypeName<'_>) -> Option<Location> {
        let Location { assembly, token: outer } = self;
        let is_inside = |&token: &Token| assembly.metadata().enclosing_type(token) == Ok(Some(outer));
        assembly.rows_named(name).find(is_inside).map(|token| Location { assembly, token })
    }
}

impl fmt::Display for Assembly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}
