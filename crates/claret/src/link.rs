//! Installing compiled code: giving its symbols their addresses, and describing it for stack walks.

use std::sync::OnceLock;

use claret_codegen::{Code, Relocation, RelocationKind, Target};
use claret_import::{Imported, Name};
use claret_types::{ClauseKind, Lifetime, LoadError, Member};
use claret_vm::{self as vm, CompiledCode, Thread, Throws, TypeHandle, Word};

/// Gives the address that an exit calls.
type Exits<'a> = &'a dyn Fn(usize) -> usize;

pub fn install(cx: &Thread, imported: &Imported, code: Code, exits: Exits) -> Throws<&'static CompiledCode> {
    let mut addresses = vec![None; imported.names.len()];
    let mut targets = Vec::with_capacity(code.relocations.len());
    for relocation in &code.relocations {
        targets.push(match relocation.target {
            Target::Helper(helper) => vm::helper_entry(helper),
            Target::Symbol(symbol) => match addresses[symbol.index()] {
                Some(address) => address,
                None => *addresses[symbol.index()].insert(resolve(
                    cx,
                    imported.frames[0].method.lifetime(),
                    &imported.names[symbol.index()],
                    &imported.failures,
                    exits,
                )?),
            },
        });
    }
    let map = describe(imported, &code);
    place(code.bytes, &code.relocations, &targets, map)
}

/// `targets` has an address for each relocation.
pub fn place(
    bytes: Vec<u8>,
    relocations: &[Relocation],
    targets: &[usize],
    map: vm::CodeMap,
) -> Throws<&'static CompiledCode> {
    let link = |bytes: &mut [u8], start: usize| {
        for (relocation, &target) in relocations.iter().zip(targets) {
            let (offset, value) = (relocation.offset as usize, target as i64 + relocation.addend);
            match relocation.kind {
                RelocationKind::Absolute8 => bytes[offset..offset + 8].copy_from_slice(&value.to_le_bytes()),
                RelocationKind::Relative4 => {
                    let distance = i32::try_from(value - (start + offset) as i64).expect("all code is within reach");
                    bytes[offset..offset + 4].copy_from_slice(&distance.to_le_bytes());
                }
            }
        }
    };
    vm::runtime().code.install(bytes, map, link).map_err(|_| vm::Fault::OutOfMemory.into())
}

/// Loads the types that installing the code will need.
pub fn load_types<'a>(mut names: impl Iterator<Item = &'a Name>) -> Result<(), LoadError> {
    names.try_for_each(|name| match *name {
        Name::TypeHandle(ty) | Name::RuntimeType(ty) | Name::DomainStatics(ty) => TypeHandle::of(ty).map(drop),
        Name::Statics(ty) => vm::statics(ty).map(drop),
        _ => Ok(()),
    })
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
        Name::Entry(method) => vm::entry(method),
        Name::Dispatch(method) => vm::dispatch_entry(method),
        Name::DispatchKey(method) => vm::dispatch_key(method),
        Name::SoleOverride(method) => vm::Overrides::of(method).word_address(),
        Name::TraceCounters(method, header) => crate::traces::counters(method, header),
        Name::Dice => crate::speculation::DICE.as_ptr() as usize,
        Name::NativeEntry(method) => vm::native_entry(method),
        Name::Import(method) => claret_corelib::native_import(cx, method)?,
        Name::Turns => unreachable!("only code for images counts turns"),
        Name::Exit(index) => exits(index),
        Name::Failure(index) => std::ptr::from_ref::<LoadError>(user.keep(failures[index].clone())) as usize,
    })
}

pub fn describe(imported: &Imported, code: &Code) -> vm::CodeMap {
    let site = |site: &claret_codegen::CodeSite| {
        let origin = imported.sites[site.site.index()];
        let landing = site.landing.as_ref().zip(origin.clause);
        vm::CodeSite {
            return_offset: site.offset,
            frame: origin.frame,
            il_offset: origin.il_offset,
            landing: landing.map(|(landing, clause)| vm::Landing {
                offset: landing.offset,
                frame_size: landing.frame_size,
                clause,
            }),
        }
    };
    vm::CodeMap {
        sites: code.sites.iter().map(site).collect(),
        home: imported.home.and_then(|slot| code.slot_offsets[slot.index()]).unwrap_or(0),
        leftovers: if imported.exits.is_empty() { Default::default() } else { code.leftovers },
        ..outline(imported)
    }
}

/// The part of a map that does not depend on the code: its frames and clauses.
pub fn outline(imported: &Imported) -> vm::CodeMap {
    let clauses = imported.body.iter().flat_map(|body| {
        body.clauses.iter().zip(&imported.outer_clauses).map(|(clause, &next)| {
            let kind = match clause.kind {
                ClauseKind::Catch(token) => {
                    vm::ClauseKind::Catch(body.scope.member(token).ok().and_then(Member::as_type))
                }
                ClauseKind::Filter(_) => vm::ClauseKind::Filter(OnceLock::new()),
                ClauseKind::Finally | ClauseKind::Fault => vm::ClauseKind::Cleanup,
            };
            vm::Clause { kind, next }
        })
    });
    vm::CodeMap {
        frames: imported
            .frames
            .iter()
            .map(|frame| vm::InlineFrame { method: frame.method, caller: frame.caller })
            .collect(),
        sites: [].into(),
        clauses: clauses.collect(),
        home: 0,
        leftovers: Default::default(),
    }
}
