//! Finding an assembly's portable PDB, and a frame's place in the source.

use claret_engine::watch::Source;
use claret_metadata::{Metadata, PdbLocation, Statement};
use claret_types::{Assembly, Interner};
use claret_vm::Frame;

/// `None` if it has none, or they are damaged or belong to another build.
pub fn of(assembly: Assembly) -> Option<&'static Metadata> {
    static ALL: Interner<Assembly, Option<&Metadata>> = Interner::new();
    ALL.get(&assembly).unwrap_or_else(|| {
        let symbols = read(assembly).map(|symbols| assembly.lifetime().keep(symbols));
        ALL.publish_for(assembly.lifetime(), assembly, symbols)
    })
}

/// A file is read whole, since a build may overwrite it.
fn read(assembly: Assembly) -> Option<Metadata> {
    let parse = |bytes: Vec<u8>| Metadata::from_root(assembly.lifetime().arena().keep_all(bytes)).ok();
    let read_from = |location| match location {
        PdbLocation::Embedded { size, deflated } => {
            parse(miniz_oxide::inflate::decompress_to_vec_with_limit(deflated, size as usize).ok()?)
        }
        PdbLocation::File { path, id } => {
            let kept =
                claret_corelib::reflection::kept_symbols(assembly).and_then(|bytes| Metadata::from_root(bytes).ok());
            let beside =
                assembly.path().zip(path.rsplit(['/', '\\']).next()).map(|(own, name)| own.with_file_name(name));
            let files = beside.into_iter().chain([path.into()]).filter(|file| file.is_file());
            let read = files.filter_map(|file| parse(std::fs::read(file).ok()?));
            kept.into_iter().chain(read).find(|symbols| symbols.pdb_id() == Some(id))
        }
    };
    assembly.metadata().image()?.pdb_locations().ok()?.into_iter().find_map(read_from)
}

/// Those of its assembly, unless they describe an earlier version of it.
pub fn of_method(source: Source) -> Option<&'static Metadata> {
    of(source.assembly).filter(|_| !source.assembly.metadata().is_edited(source.token))
}

/// The file, and the statement that the frame is in or has last left.
pub fn statement_at(frame: Frame) -> Option<(String, Statement)> {
    let source = Source::of(frame.method)?;
    let symbols = of_method(source)?;
    let points = symbols.sequence_points(source.token).ok()?;
    let (before, after) = points.split_at(points.partition_point(|point| point.il_offset <= frame.il_offset));
    let statement = before.iter().rev().chain(after).find_map(|point| point.statement)?;
    Some((symbols.document_name(statement.document).ok()?, statement))
}
