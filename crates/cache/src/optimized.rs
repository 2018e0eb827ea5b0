//! Optimized code, as one run leaves it to the next.
//!
//! It is copied and relocated like newly compiled code, so it runs just as fast. What it assumes is checked first.

use claret_codegen::{Code, Relocation, RelocationKind, Target};
use claret_engine::link;
use claret_image::{Decoder, Encoder, Reader, Writer};
use claret_import::{Assumption, Exit, Imported, Name, StaticValue};
use claret_types::{Assembly, Field, Member, Method, without_loading};
use claret_vm::{LazyMap, Thread, Throws};
use rustc_hash::FxHashMap;

use crate::maps;
use crate::mentions::add_member;
use crate::symbols::Symbol;

const INITIALIZED: u8 = 0;
const BITS: u8 = 1;
const CLASS: u8 = 2;

/// Adds the assemblies that the code mentions. `None` if it cannot be saved.
pub fn write(encoder: &mut Encoder, imported: &Imported, code: &Code, mentioned: &mut Vec<Assembly>) -> Option<Writer> {
    let mut writer = Writer::default();
    writer.count(imported.assumptions.len());
    for &assumption in &imported.assumptions {
        match assumption {
            Assumption::Initialized(ty) => writer.number(INITIALIZED).reference(encoder.ty(ty)?),
            Assumption::Holds(field, StaticValue::Bits(bits)) => {
                writer.number(BITS).reference(encoder.field(field)?).signed(bits)
            }
            Assumption::Holds(_, StaticValue::Withheld) => unreachable!("code does not depend on such a value"),
            Assumption::Holds(field, StaticValue::Object(class)) => {
                add_member(Member::Type(class), mentioned);
                writer.number(CLASS).reference(encoder.field(field)?).reference(encoder.ty(class)?)
            }
        };
    }
    for member in imported.names.iter().filter_map(Name::subject) {
        add_member(member, mentioned);
    }
    let map = claret_engine::maps::describe(imported, code);
    maps::add_mentions(&map, mentioned);

    let mut places = FxHashMap::default();
    let mut targets = Vec::new();
    for relocation in &code.relocations {
        places.entry(relocation.target).or_insert_with(|| {
            targets.push(relocation.target);
            targets.len() - 1
        });
    }
    writer.number(imported.traces).count(targets.len());
    for target in targets {
        writer.reference(Symbol::of(imported, target).encode(encoder)?);
    }
    writer.count(code.relocations.len());
    for Relocation { offset, kind, target } in &code.relocations {
        writer.number(*offset).number(*kind == RelocationKind::Call).count(places[target]);
    }
    writer.slice(&code.bytes);
    maps::write(encoder, &[], &map, &code.references, &mut writer)?;
    Some(writer)
}

pub enum Assumptions {
    Hold,
    /// A type is still to be loaded or initialized.
    NotYet,
    /// This field has another value in this run.
    Differs(Field),
}

/// Reads past the assumptions if they hold. It loads no assembly and initializes nothing.
pub fn check(decoder: &Decoder, reader: &mut Reader) -> Assumptions {
    let mut check = || {
        for _ in 0..reader.number::<usize>()? {
            let (kind, subject) = (reader.number()?, reader.reference()?);
            if kind == INITIALIZED {
                if !claret_vm::is_initialized(decoder.ty(subject).ok()?) {
                    return None;
                }
                continue;
            }
            let field = decoder.field(subject).ok()?;
            let value = match kind {
                BITS => StaticValue::Bits(reader.signed()?),
                _ => StaticValue::Object(decoder.ty(reader.reference()?).ok()?),
            };
            if claret_engine::static_value(field)? != value {
                return Some(Assumptions::Differs(field));
            }
        }
        Some(Assumptions::Hold)
    };
    without_loading(&mut check).unwrap_or(Assumptions::NotYet)
}

/// Code whose assumptions hold.
pub struct Optimized {
    map: LazyMap,
    pub traces: u32,
    symbols: Vec<Symbol>,
    /// Their targets are places among the symbols.
    relocations: Vec<Relocation>,
    bytes: Vec<u8>,
}

impl Optimized {
    /// `None` if that would load an assembly.
    pub fn read(decoder: &'static Decoder, mut reader: Reader<'static>) -> Option<Optimized> {
        without_loading(|| {
            let traces = reader.number()?;
            let symbols: Vec<_> =
                reader.list(|reader| Symbol::read(decoder, decoder.image.entry(reader.reference()?)?)?.ok())?;
            link::load_types(symbols.iter().filter_map(Symbol::name)).ok()?;
            let relocations = reader.list(|reader| {
                let (offset, is_call) = (reader.number()?, reader.flag()?);
                let kind = if is_call { RelocationKind::Call } else { RelocationKind::Address };
                Some(Relocation { offset, kind, target: Target::Symbol(claret_ir::Symbol(reader.number()?)) })
            })?;
            let bytes = reader.slice()?.to_vec();
            Some(Optimized { map: maps::read_later(decoder, reader, 0), traces, symbols, relocations, bytes })
        })
    }

    /// Whether it can leave for the interpreter.
    pub fn has_exits(&self) -> bool {
        self.symbols.iter().any(|symbol| matches!(symbol, Symbol::Exit(_)))
    }

    pub fn install(self, cx: &Thread, method: Method, is_whole: bool, exit: impl Fn(&Exit) -> usize) -> Throws<usize> {
        let lifetime = method.lifetime();
        let values = self.symbols.iter().map(|symbol| symbol.value(cx, lifetime, &exit)).collect::<Throws<Vec<_>>>()?;
        let value = |relocation: &Relocation| match relocation.target {
            Target::Symbol(place) => values[place.index()],
            Target::Helper(_) => unreachable!("helpers are among the symbols"),
        };
        let targets = Vec::from_iter(self.relocations.iter().map(value));
        let is_final = is_whole && !self.has_exits();
        Ok(link::place(self.bytes, &self.relocations, &targets, method, is_final, self.map)?.address)
    }
}
