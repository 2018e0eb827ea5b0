//! Compiling general code, in a process that runs no program.
//!
//! General code checks for every type initializer, folds no static field and guesses nothing, so it is right in any
//! run that has the same assemblies. Its only exits are those by which a hot loop leaves it.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use claret_codegen::{Code, RelocationKind, Target};
use claret_engine::{Hurried, NotCompiled, Options, Refusal, contained};
use claret_image::{Access, Builder, Encoder, Mapped, Record, Use, Writer, can_relocate};
use claret_import::{FlowCache, Imported, Name, Profile, Resolver, StaticValue, Tactics, Tier};
use claret_metadata::Token;
use claret_types::{
    Assembly, AssemblyName, Binder, Body, Context, Field, Interner, LoadError, LoadErrorKind, Loader, Member, Method,
    Scope, Sharing, Signature, Type, may_bind,
};
use claret_vm::CodeMap;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::mentions::{add_member, assemblies_of};
use crate::places::STUBS;
use crate::symbols::Symbol;
use crate::wish::Wish;
use crate::{maps, report};

const STACK_SIZE: usize = 16 << 20;

const CLOSED_LOOP: &str = "it ran long in a loop that saved code could not leave for optimized code";

/// What compiling one method has come across.
#[derive(Default)]
pub struct Seen {
    /// The linker loads them, so that a run with saved code loads what one without would.
    assemblies: Vec<Assembly>,
    pub methods: Vec<Method>,
}

thread_local!(static SEEN: RefCell<Seen> = RefCell::default());

/// Says what names mean, where there is no program to ask.
pub trait Files: Send + Sync + 'static {
    fn load(&self, context: Context, name: &AssemblyName) -> Result<Assembly, LoadError>;

    fn binds_exactly(&self, _name: &AssemblyName) -> bool {
        false
    }
}

struct Noting<F>(F);

impl<F: Files> Binder for Noting<F> {
    fn bind(&self, context: Context, name: &AssemblyName, _: Option<Assembly>) -> Result<Assembly, LoadError> {
        let assembly = self.0.load(context, name)?;
        // A version that is too low may send a run to the program's handlers.
        let is_enough = name.version.is_none_or(|wanted| assembly.name().version.unwrap_or_default().satisfies(wanted));
        if is_enough || self.binds_exactly(name) { Ok(assembly) } else { Err(LoadError::file_not_found(name)) }
    }

    fn binds_exactly(&self, name: &AssemblyName) -> bool {
        self.0.binds_exactly(name)
    }

    fn type_named(&self, _: &str, _: Method) -> Result<Type, LoadError> {
        Err(LoadError::new(LoadErrorKind::NotLoaded, "Only a running program can bind the accessor."))
    }

    fn loaded(&self, assembly: Assembly) {
        SEEN.with_borrow_mut(|seen| seen.assemblies.push(assembly));
    }
}

/// The tokens of a body, noted as they are resolved.
struct Watched {
    body: Arc<Body>,
    framework: &'static Path,
}

impl Watched {
    /// An inlined method must not bring one of the program's assemblies in: the linker would load it too soon.
    fn note(&self, member: Member) -> Result<Member, LoadError> {
        SEEN.with_borrow_mut(|Seen { assemblies, methods }| {
            let known = assemblies.len();
            add_member(member, assemblies);
            let is_framework = |each: &Assembly| each.path().and_then(Path::parent) == Some(self.framework);
            if !may_bind() && !assemblies[known..].iter().all(is_framework) {
                assemblies.truncate(known);
                return Err(LoadError::new(LoadErrorKind::NotLoaded, "It may not be loaded yet."));
            }
            methods.extend(member.as_method());
            Ok(member)
        })
    }
}

impl Scope for Watched {
    fn member(&self, token: Token) -> Result<Member, LoadError> {
        self.note(self.body.scope.member(token)?)
    }

    fn check_access(&self, token: Token, member: Member) -> Result<(), LoadError> {
        self.body.scope.check_access(token, member)
    }

    fn signature(&self, token: Token) -> Result<Signature, LoadError> {
        self.body.scope.signature(token)
    }

    fn string(&self, token: Token) -> Result<Vec<u16>, LoadError> {
        self.body.scope.string(token)
    }
}

pub fn new_loader(corelib: &Path, files: impl Files) -> Result<&'static Loader, LoadError> {
    Loader::new(corelib, Box::new(Noting(files)))
}

struct Compiled {
    imported: Imported,
    code: Code,
    map: CodeMap,
    /// The symbols of a template's dictionaries.
    dictionary: Option<Vec<claret_ir::Symbol>>,
}

impl Compiled {
    /// Its record's body, and its code.
    fn encode(&self, encoder: &mut Encoder) -> Option<(Writer, Mapped)> {
        let mut entries = Vec::new();
        for &symbol in self.dictionary.iter().flatten() {
            entries.push(Symbol::of(&self.imported, Target::Symbol(symbol)).encode(encoder)?);
        }
        let mut body = Writer::default();
        maps::write(encoder, &entries, &self.map, &self.code.references, &mut body)?;
        let uses = position_independent(encoder, &self.imported, &self.code)?;
        Some((body, Mapped { bytes: self.code.bytes.clone(), uses, is_shared: self.dictionary.is_some() }))
    }
}

/// What one method's code names, and the methods that its IL and that of its inlined callees mention.
pub struct Reached {
    pub names: Vec<Name>,
    pub methods: Vec<Method>,
}

pub fn in_parallel(threads: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 0..threads {
            // With fewer threads, it only takes longer.
            let _ = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, &work);
        }
    });
}

pub struct General {
    /// `None` for those that have no code.
    templates: Interner<Method, Option<Arc<Reached>>>,
    scope: Context,
    encoder: Mutex<Encoder>,
    sharing: Sharing,
    options: Options,
    flows: FlowCache,
}

impl General {
    /// For the methods of one context of a [`new_loader`].
    pub fn new(scope: Context, sharing: Sharing, options: Options) -> General {
        General {
            templates: Interner::new(),
            scope,
            encoder: Mutex::new(Encoder::new(STUBS, scope)),
            sharing,
            options,
            flows: FlowCache::default(),
        }
    }

    /// The records so far.
    pub fn take(&self) -> Builder {
        std::mem::replace(&mut *self.encoder.lock(), Encoder::new(STUBS, self.scope)).builder
    }

    /// As many as there are cores. But code of any other context than the default one depends on all the names that have
    /// been bound when it is compiled, so there one thread goes in the order of the run.
    pub fn threads(&self) -> usize {
        if self.scope.is_default() { claret_sys::limits::processors() } else { 1 }
    }

    /// Adds code that serves the method: its template's if that will do, and else its own.
    pub fn add_reached(&self, method: Method) -> Option<Reached> {
        let add = |method| {
            let (names, seen) = self.add(method, Wish::default())?;
            Some(Reached { names, methods: seen.methods })
        };
        if let Some(template) = method.template().filter(|_| self.sharing == Sharing::Alone) {
            let known = self.templates.get(&template);
            if let Some(shared) = known.unwrap_or_else(|| self.templates.publish(template, add(template).map(Arc::new)))
            {
                let bindings = method.bindings();
                return Some(Reached {
                    names: shared.names.iter().filter_map(|name| name.bound(&bindings).ok()).collect(),
                    methods: shared.methods.iter().filter_map(|&method| bindings.method(method).ok()).collect(),
                });
            }
        }
        if method.has_placeholders() { None } else { add(method) }
    }

    /// Adds the method's record, which says why if it has no code. Returns the names in the code.
    pub fn add(&self, method: Method, wish: Wish) -> Option<(Vec<Name>, Seen)> {
        let key = STUBS.key(method)?.key(wish.variant());
        SEEN.set(Seen { assemblies: assemblies_of(method), methods: Vec::new() });
        let compiled = match contained(&self.options, method, || self.compile(method, wish)) {
            Ok(Compiled { imported, .. }) if wish.loops_long && imported.has_closed_loop => Err(CLOSED_LOOP.to_owned()),
            Ok(Compiled { imported, .. }) if wish.filter.is_some() && !imported.exits.is_empty() => {
                Err("its filter has a loop".to_owned())
            }
            outcome => outcome.map_err(|refusal| refusal.to_string()),
        };
        let mut seen = SEEN.take();
        if let Ok(Compiled { imported, map, .. }) = &compiled {
            maps::add_mentions(map, &mut seen.assemblies);
            for member in imported.names.iter().filter_map(Name::subject) {
                add_member(member, &mut seen.assemblies);
            }
        }

        let is_uncommon = compiled.as_ref().is_ok_and(|it| is_uncommon(&it.imported, &it.code));
        let encoder = &mut *self.encoder.lock();
        let encoded = compiled.and_then(|compiled| {
            let (body, code) = compiled.encode(encoder).ok_or(Refusal::NotPortable.explanation())?;
            Ok((body, code, compiled.imported.names))
        });
        let (body, code, names) = match encoded {
            Ok((body, code, names)) => (body, Some(code), Some(names)),
            Err(reason) => (report::excuse(method, &reason), None, None),
        };
        let record = match encoder.needs(&seen.assemblies) {
            Some(needs) => Record { key, method: encoder.method(method)?, needs, body, code, is_uncommon },
            None => {
                let (body, needs) = (
                    report::excuse(method, Refusal::NotPortable.explanation()),
                    encoder.needs(&assemblies_of(method))?,
                );
                Record { key, method: encoder.method(method)?, needs, body, code: None, is_uncommon }
            }
        };
        encoder.builder.add(record);
        Some((names?, seen))
    }

    fn compile(&self, method: Method, wish: Wish) -> Result<Compiled, NotCompiled> {
        let mut imported = match wish.filter {
            Some(clause) => claret_import::import_filter(self, method, clause as usize, Tier::Optimized)?,
            None if wish.is_draft => claret_import::import(&Hurried(self), method, Tier::Speculative)?,
            None => claret_import::import(self, method, Tier::Speculative)?,
        };
        // A token that does not resolve here may in a run, through the program's handlers.
        if let Some(failure) = imported.failures.pop() {
            return Err(failure.into());
        }
        let dictionary = method.has_placeholders().then(|| claret_import::use_dictionary(&mut imported));
        if wish.is_draft {
            claret_opt::optimize_quickly(&mut imported.function);
        } else {
            claret_opt::optimize(&mut imported.function, Options::default().optimizer());
        }
        let code = claret_codegen::compile(&imported.function)?;
        let map = claret_engine::maps::describe(&imported, &code);
        Ok(Compiled { imported, code, map, dictionary })
    }
}

/// Whether code depends on more of the processor than [`claret_isa::Processor::COMMON`] has.
pub fn is_uncommon(imported: &Imported, code: &Code) -> bool {
    imported.asks_for_uncommon_sets || code.uses_uncommon_sets
}

fn position_independent(encoder: &mut Encoder, imported: &Imported, code: &Code) -> Option<Vec<Use>> {
    let mut entries = FxHashMap::default();
    let mut each = |relocation: &claret_codegen::Relocation| {
        let symbol = Symbol::of(imported, relocation.target);
        let access = match (relocation.kind, &symbol) {
            (RelocationKind::Call, Symbol::Helper(_)) => Access::Call,
            (RelocationKind::Call, _) => Access::LazyCall,
            (RelocationKind::Address, Symbol::Name(Name::Turns)) => Access::Counter,
            (RelocationKind::Address, _) => Access::Value,
        };
        let encode = || {
            if access == Access::Counter { encoder.method(imported.frames[0].method) } else { symbol.encode(encoder) }
        };
        let symbol = (*entries.entry(relocation.target).or_insert_with(encode))?;
        let offset = relocation.offset;
        can_relocate(&code.bytes, offset as usize, access).then_some(Use { offset, symbol, access })
    };
    code.relocations.iter().map(&mut each).collect()
}

impl Resolver for General {
    fn body(&self, method: Method) -> Result<Option<Arc<Body>>, LoadError> {
        let Some(body) = claret_stubs::body(method)?.filter(|body| body.scope.is_portable()) else { return Ok(None) };
        let framework = self.scope.loader().corelib().path().and_then(Path::parent).expect("CoreLib is a file");
        let (code, init_locals, locals, clauses) =
            (body.code.clone(), body.init_locals, body.locals.clone(), body.clauses.clone());
        let scope = Box::new(Watched { body, framework });
        locals.iter().try_for_each(|local| scope.note(Member::Type(local.ty)).map(drop))?;
        Ok(Some(Arc::new(Body { code, init_locals, locals, clauses, scope })))
    }

    fn calli_stub(&self, caller: Method, signature: &Signature) -> Result<Option<Method>, LoadError> {
        claret_stubs::marshalling::calli_stub(caller.assembly(), signature)
    }

    fn sharing(&self) -> Sharing {
        self.sharing
    }

    fn is_initialized(&self, _: Type) -> bool {
        false
    }

    fn static_value(&self, _: Field) -> Option<StaticValue> {
        None
    }

    fn profile(&self, _: Method) -> Option<&dyn Profile> {
        None
    }

    fn enough_calls(&self) -> u32 {
        u32::MAX
    }

    fn tactics(&self) -> Tactics {
        Tactics { counts_turns: true, ..Tactics::default() }
    }

    fn flows(&self) -> &FlowCache {
        &self.flows
    }
}
