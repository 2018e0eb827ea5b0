//! Installing compiled code. This is the only place where symbols become addresses.

use std::sync::atomic::{AtomicU32, AtomicUsize};

use claret_codegen::{Code, Relocation, RelocationKind, Target};
use claret_image::{Binding, Linker, PREAMBLE_SIZE};
use claret_import::{Imported, Name};
use claret_types::{Lifetime, LoadError, LoadErrorKind, Method};
use claret_vm::{self as vm, CompiledCode, Thread, Throws, TypeHandle, Word};

use crate::baseline::Baseline;
use crate::{maps, trees, watch};

/// What [`Name::Dice`] stands for.
static DICE: AtomicU32 = AtomicU32::new(1);

/// Gives the address that an exit calls.
type Exits<'a> = &'a dyn Fn(usize) -> usize;

/// The address for each of the code's relocations. `turns` is what [`Name::Turns`] stands for.
fn targets(cx: &Thread, imported: &Imported, code: &Code, exits: Exits, turns: Option<usize>) -> Throws<Vec<usize>> {
    let lifetime = imported.frames[0].method.lifetime();
    let mut addresses = vec![None; imported.names.len()];
    let mut targets = Vec::with_capacity(code.relocations.len());
    for relocation in &code.relocations {
        let address = match relocation.target {
            Target::Helper(helper) => vm::helper_entry(helper),
            Target::Symbol(symbol) => match addresses[symbol.index()] {
                Some(known) => known,
                None if imported.names[symbol.index()] == Name::Turns => turns.expect("the code is general"),
                None => {
                    let address = resolve(cx, lifetime, &imported.names[symbol.index()], &imported.failures, exits)?;
                    *addresses[symbol.index()].insert(address)
                }
            },
        };
        targets.push(address);
    }
    Ok(targets)
}

/// Installs general code behind a preamble, so that it counts its calls and its turns down in these words.
pub(crate) fn install_counting(
    cx: &Thread,
    imported: &Imported,
    code: Code,
    exits: Exits,
    [calls, turns]: &[AtomicUsize; 2],
) -> Throws<&'static CompiledCode> {
    let targets = targets(cx, imported, &code, exits, Some(turns.as_ptr() as usize))?;
    let counter = Some((calls.as_ptr() as usize, vm::mapped_entry()));
    let linker = Linker { bindings: bindings(&code.relocations, &targets), counter, itself: None };
    let map = maps::describe(imported, &code);
    let (method, start) = (map.method(), PREAMBLE_SIZE as u32);
    let map = vm::LazyMap::new(Vec::from(code.references).into(), start, move || map.moved_by(start));
    install_with(&linker, code.bytes, method, map)
}

pub(crate) fn install(cx: &Thread, imported: &Imported, code: Code, exits: Exits) -> Throws<&'static CompiledCode> {
    let targets = targets(cx, imported, &code, exits, None)?;
    let map = maps::describe(imported, &code);
    let is_final = imported.is_whole && imported.exits.is_empty() && !imported.is_debuggable;
    place(
        code.bytes,
        &code.relocations,
        &targets,
        map.method(),
        is_final,
        map.with_references(Vec::from(code.references).into()),
    )
}

/// `targets` has an address for each relocation. Code that is the whole method, for good, calls itself directly.
pub fn place(
    bytes: Vec<u8>,
    relocations: &[Relocation],
    targets: &[usize],
    method: Method,
    is_final: bool,
    map: vm::LazyMap,
) -> Throws<&'static CompiledCode> {
    let itself = (is_final && !method.changes_with_domains()).then(|| vm::entry(method).address());
    install_with(&Linker { bindings: bindings(relocations, targets), counter: None, itself }, bytes, method, map)
}

fn bindings(relocations: &[Relocation], targets: &[usize]) -> Vec<Binding> {
    let bind = |(relocation, &value): (&Relocation, _)| Binding {
        offset: relocation.offset,
        is_call: relocation.kind == RelocationKind::Call,
        value,
    };
    relocations.iter().zip(targets).map(bind).collect()
}

pub fn install_with(
    linker: &Linker,
    bytes: Vec<u8>,
    method: Method,
    map: vm::LazyMap,
) -> Throws<&'static CompiledCode> {
    vm::install_code(linker.with_room(bytes), method, map, |bytes, start| linker.link(bytes, start))
}

/// Loads the types that installing the code will need.
pub fn load_types<'a>(mut names: impl Iterator<Item = &'a Name>) -> Result<(), LoadError> {
    names.try_for_each(|name| match *name {
        Name::TypeHandle(ty) | Name::RuntimeType(ty) | Name::DomainStatics(ty) => TypeHandle::of(ty).map(drop),
        Name::Statics(ty) => vm::statics(ty).map(drop),
        _ => Ok(()),
    })
}

/// Fails if a C function has yet to be found, which may run the program's resolvers.
pub(crate) fn check_imports<'a>(names: impl Iterator<Item = &'a Name>) -> Result<(), LoadError> {
    for name in names {
        if let &Name::Import(method) = name
            && claret_interop::bound_import(method).is_none()
        {
            return Err(LoadError::new(LoadErrorKind::NotLoaded, format!("{method} is not bound yet.")));
        }
    }
    Ok(())
}

/// `user` is the lifetime of the code that has the symbol.
pub fn resolve(cx: &Thread, user: Lifetime, name: &Name, failures: &[LoadError], exits: Exits) -> Throws<usize> {
    Ok(match *name {
        Name::TypeHandle(ty) | Name::DomainStatics(ty) => TypeHandle::of(ty)?.address(),
        Name::RuntimeType(ty) => claret_corelib::runtime_type(cx, ty)?.address(),
        Name::MethodHandle(method) => Word::from(method).usize(),
        Name::MethodObject(method) => vm::keep_alive(user, claret_corelib::method_object(cx, method)?).get().address(),
        Name::FieldObject(field) => vm::keep_alive(user, claret_corelib::field_object(cx, field)?).get().address(),
        Name::Literal(ref text) => claret_corelib::literal(cx, text, user)?.address(),
        Name::Statics(ty) => vm::statics(ty)?,
        Name::FieldData(field) => field.rva_data()?.map_or(0, |data| data.as_ptr() as usize),
        Name::FieldStorage(field) => cx.static_address(field)?,
        Name::Code(method) => vm::callable(method),
        Name::Entry(method) => vm::entry(method).address(),
        Name::Dispatch(method) => vm::dispatch_entry(method).address(),
        Name::DispatchKey(method) => vm::dispatch_key(method),
        Name::SoleOverride(method) => vm::Overrides::of(method).word_address(),
        Name::TraceCounters(method, header) => {
            // Saved code may have a tree that this process knows nothing of, and never grows.
            let known = Baseline::of(method).and_then(|baseline| baseline.career().trees.counters(header));
            std::ptr::from_ref(known.unwrap_or_else(|| trees::new_counters(method))) as usize
        }
        Name::Breakpoints(method, size) => {
            let source = watch::Source::of(method).expect("only such a method is watched");
            source.breakpoints(size as usize).as_ptr() as usize
        }
        Name::Dice => DICE.as_ptr() as usize,
        Name::NativeEntry(method) => vm::native_entry(method),
        Name::Import(method) => claret_interop::native_import(cx, method)?,
        Name::Turns => unreachable!("whoever links general code knows its counts"),
        Name::Exit(index) => exits(index),
        Name::Failure(index) => std::ptr::from_ref::<LoadError>(user.keep(failures[index].clone())) as usize,
    })
}
