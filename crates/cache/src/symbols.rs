//! Symbols, as images hold them.

use claret_abi::{Helper, Ty};
use claret_codegen::Target;
use claret_engine::{Refusal, link};
use claret_image::{Decoder, Encoder, Entry, Reader, Ref, Writer};
use claret_import::{Exit, ExitCause, Imported, Name, SavedFrame, SavedItem, SavedVariable};
use claret_types::{Lifetime, LoadError};
use claret_vm::{Thread, Thrown, Throws};

pub enum Symbol {
    Helper(Helper),
    Name(Name),
    Exit(Exit),
}

const HELPER: u8 = 0;
const EXIT: u8 = 1;
const LITERAL: u8 = 2;
const TRACE_COUNTERS: u8 = 3;
const TURNS: u8 = 4;
const ABOUT_MEMBER: u8 = 5;

const SCALARS: [Ty; 7] = [Ty::I32, Ty::I64, Ty::Ref, Ty::Byref, Ty::F32, Ty::F64, Ty::V128];

impl Symbol {
    pub fn of(imported: &Imported, target: Target) -> Symbol {
        match target {
            Target::Helper(helper) => Symbol::Helper(helper),
            Target::Symbol(symbol) => match &imported.names[symbol.index()] {
                &Name::Exit(index) => Symbol::Exit(imported.exits[index].clone()),
                name => Symbol::Name(name.clone()),
            },
        }
    }

    pub fn name(&self) -> Option<&Name> {
        if let Symbol::Name(name) = self { Some(name) } else { None }
    }

    /// `user` is the lifetime of the code that has it.
    pub fn value(&self, cx: &Thread, user: Lifetime, exits: &dyn Fn(&Exit) -> usize) -> Throws<usize> {
        match self {
            Symbol::Helper(helper) => Ok(claret_vm::helper_entry(*helper)),
            Symbol::Name(name) => {
                link::resolve(cx, user, name, &[], &|_| unreachable!("an exit is a symbol of its own"))
            }
            Symbol::Exit(exit) => Ok(exits(exit)),
        }
    }

    /// What becomes of a method whose symbol has no value. Most are interpreted, which throws in the right place.
    pub fn refuse(&self, thrown: Thrown) -> Throws<Refusal> {
        // Looking for a library may have run the program's handlers, which must not run twice.
        if let Symbol::Name(Name::Import(_)) = self { Err(thrown) } else { Ok(Refusal::UnresolvedSymbol) }
    }

    /// `None` if it means nothing in another process.
    pub fn encode(&self, encoder: &mut Encoder) -> Option<Ref> {
        let mut writer = Writer::default();
        match self {
            Symbol::Helper(helper) => _ = writer.number(HELPER).number(*helper as u32),
            Symbol::Exit(Exit { cause, frames }) => {
                writer.number(EXIT).number(*cause as u32).count(frames.len());
                for frame in frames {
                    write_frame(encoder, frame, &mut writer)?;
                }
            }
            Symbol::Name(Name::Literal(text)) => {
                writer.number(LITERAL).count(text.len());
                for &unit in text.iter() {
                    writer.number(unit);
                }
            }
            &Symbol::Name(Name::TraceCounters(method, header)) => {
                writer.number(TRACE_COUNTERS).reference(encoder.method(method)?).number(header);
            }
            Symbol::Name(Name::Turns) => _ = writer.number(TURNS),
            Symbol::Name(name) => {
                let subject = name.subject()?;
                let tag = Name::all_about(subject).position(|other| other == *name)?;
                writer.number(ABOUT_MEMBER).reference(encoder.member(subject)?).count(tag);
            }
        }
        Some(encoder.builder.table.add_symbol(&writer))
    }

    /// `None` if it is malformed.
    pub fn read(decoder: &Decoder, entry: Entry) -> Option<Result<Symbol, LoadError>> {
        let reader = &mut entry.reader();
        let name = match reader.number()? {
            HELPER => return Some(Ok(Symbol::Helper(*Helper::ALL.get(reader.number::<usize>()?)?))),
            EXIT => {
                let cause = *ExitCause::ALL.get(reader.number::<usize>()?)?;
                let frames = reader.list(|reader| read_frame(decoder, reader))?;
                return Some(Ok(Symbol::Exit(Exit { cause, frames })));
            }
            LITERAL => Name::Literal(reader.list(Reader::number::<u16>)?),
            TURNS => Name::Turns,
            TRACE_COUNTERS => Name::TraceCounters(decoder.method(reader.reference()?).ok()?, reader.number()?),
            _ => match decoder.member(reader.reference()?) {
                Ok(subject) => Name::all_about(subject).nth(reader.number()?)?,
                Err(error) => return Some(Err(error)),
            },
        };
        Some(Ok(Symbol::Name(name)))
    }
}

fn write_frame(encoder: &mut Encoder, frame: &SavedFrame, writer: &mut Writer) -> Option<()> {
    writer.reference(encoder.method(frame.method)?).number(frame.il_offset).count(frame.variables.len());
    for variable in &frame.variables {
        writer.optional(match *variable {
            SavedVariable::Dead => None,
            SavedVariable::Value(offset) => Some(2 * u64::from(offset)),
            SavedVariable::Address(offset) => Some(2 * u64::from(offset) + 1),
        });
    }
    writer.count(frame.stack.len());
    for &(item, offset) in &frame.stack {
        match item {
            SavedItem::Scalar(ty) => writer.count(SCALARS.iter().position(|&other| other == ty)?),
            SavedItem::Struct(ty) => writer.count(SCALARS.len()).reference(encoder.ty(ty)?),
        }
        .number(offset);
    }
    Some(())
}

fn read_frame(decoder: &Decoder, reader: &mut Reader) -> Option<SavedFrame> {
    let (method, il_offset) = (decoder.method(reader.reference()?).ok()?, reader.number()?);
    let variables = reader.list(|reader| {
        Some(match reader.optional::<u64>()? {
            None => SavedVariable::Dead,
            Some(place) if place % 2 == 0 => SavedVariable::Value((place / 2) as u32),
            Some(place) => SavedVariable::Address((place / 2) as u32),
        })
    })?;
    let stack = reader.list(|reader| {
        let item = match SCALARS.get(reader.number::<usize>()?) {
            Some(&ty) => SavedItem::Scalar(ty),
            None => SavedItem::Struct(decoder.ty(reader.reference()?).ok()?),
        };
        Some((item, reader.number()?))
    })?;
    Some(SavedFrame { method, il_offset, variables, stack })
}
