//! What stack walks know about code, as images hold it.

use std::sync::OnceLock;

use claret_image::{Decoder, Encoder, Reader, Ref, Refs, Writer};
use claret_types::{Assembly, Member, without_loading};
use claret_vm::{Clause, ClauseKind, CodeMap, CodeSite, InlineFrame, Landing, LazyMap};

use crate::mentions::add_member;

const CLEANUP: u8 = 0;
const FILTER: u8 = 1;
const CATCH: u8 = 2;

/// Adds the assemblies that reading it will need.
pub fn add_mentions(map: &CodeMap, mentioned: &mut Vec<Assembly>) {
    for frame in &map.frames {
        add_member(Member::Method(frame.method), mentioned);
    }
    for clause in &map.clauses {
        if let ClauseKind::Catch(Some(ty)) = clause.kind {
            add_member(Member::Type(ty), mentioned);
        }
    }
}

/// `None` if it mentions something that cannot be saved.
pub fn write(
    encoder: &mut Encoder,
    dictionary: &[Ref],
    map: &CodeMap,
    references: &[u8],
    writer: &mut Writer,
) -> Option<()> {
    writer.count(dictionary.len());
    for &symbol in dictionary {
        writer.reference(symbol);
    }
    writer.slice(references);
    writer.signed(map.home).count(map.frames.len());
    for InlineFrame { method, caller } in &map.frames {
        writer.reference(encoder.method(*method)?).optional(caller.map(|(frame, _)| frame));
        if let Some((_, il_offset)) = *caller {
            writer.number(il_offset);
        }
    }
    writer.count(map.clauses.len());
    for Clause { kind, next } in &map.clauses {
        match *kind {
            ClauseKind::Cleanup => writer.number(CLEANUP),
            ClauseKind::Filter(_) => writer.number(FILTER),
            ClauseKind::Catch(ty) => writer.number(CATCH).reference(encoder.ty(ty?)?),
        }
        .optional(*next);
    }
    writer.count(map.landings.len());
    for landing in &map.landings {
        writer.number(landing.clause).number(landing.offset).number(landing.frame_size);
    }
    let mut previous = 0;
    writer.count(map.sites.len());
    for CodeSite { return_offset, frame, il_offset, landing } in &map.sites {
        writer.number(return_offset - std::mem::replace(&mut previous, *return_offset));
        writer.number(frame.wrapping_add(1)).number(*il_offset).number(*landing);
    }
    Some(())
}

/// For a record that has been checked. `start` is added to the offsets in the code.
pub fn read_later(decoder: &'static Decoder, mut reader: Reader<'static>, start: u32) -> LazyMap {
    LazyMap::new(references(&mut reader).unwrap_or_default().into(), start, move || {
        let map = without_loading(|| read(decoder, &mut reader));
        map.expect("the record is sound, and the assemblies that it mentions are loaded").moved_by(start)
    })
}

/// The symbols whose values shared code finds in a dictionary. They come first.
pub fn dictionary(reader: &mut Reader) -> Option<Refs> {
    reader.list(Reader::reference)
}

/// Reads on to the end of the reference map.
pub fn references<'a>(reader: &mut Reader<'a>) -> Option<&'a [u8]> {
    dictionary(reader)?;
    reader.slice()
}

/// What follows the reference map.
pub fn read(decoder: &Decoder, reader: &mut Reader) -> Option<CodeMap> {
    let home = reader.signed()?;
    let frames = reader.list(|reader| {
        let method = decoder.method(reader.reference()?).ok()?;
        let caller = match reader.optional()? {
            Some(frame) => Some((frame, reader.number()?)),
            None => None,
        };
        Some(InlineFrame { method, caller })
    })?;
    let clauses = reader.list(|reader| {
        let kind = match reader.number()? {
            CLEANUP => ClauseKind::Cleanup,
            FILTER => ClauseKind::Filter(OnceLock::new()),
            _ => ClauseKind::Catch(Some(decoder.ty(reader.reference()?).ok()?)),
        };
        Some(Clause { kind, next: reader.optional()? })
    })?;
    let landings = reader.list(|reader| {
        Some(Landing { clause: reader.number()?, offset: reader.number()?, frame_size: reader.number()? })
    })?;
    let mut return_offset = 0;
    let sites = reader.list(|reader| {
        return_offset += reader.number::<u32>()?;
        let (frame, il_offset) = (reader.number::<u32>()?.wrapping_sub(1), reader.number()?);
        Some(CodeSite { return_offset, frame, il_offset, landing: reader.number()? })
    })?;
    Some(CodeMap { frames, sites, landings, clauses, home, variables: [].into(), debuggable: None })
}
