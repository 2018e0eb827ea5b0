//! The general code that programs share: an image in the cache for each library, with what any program has used of it.

use std::path::{Path, PathBuf};

use claret_image::{Build, Builder, Image, Stored, store};
use claret_types::{Assembly, Method, Sharing};

use crate::mentions::assemblies_of;
use crate::merging::Latest;
use crate::places::cached_name;

/// Past this, a library's oldest records make room.
const MOST_RECORDS: usize = 50_000;

/// The library whose image would have a method of the default context: the least general of those in its name.
/// `None` for one that involves the program itself.
pub fn owner(method: Method, program: &Path) -> Option<Assembly> {
    let all = assemblies_of(method);
    if all.iter().any(|assembly| assembly.path().is_none_or(|path| path == program)) {
        return None;
    }
    all.into_iter().max_by_key(|assembly| (!assembly.is_framework(), !assembly.is_corelib()))
}

/// Another build of one version takes the place of the last, as a library that is being worked on needs.
pub fn name(library: Assembly, sharing: Sharing) -> String {
    let name = library.name();
    let identity = format!("{} {:?}", name.name, name.version);
    cached_name(&format!("library-{}", name.name), identity.as_bytes(), sharing, claret_isa::Processor::current())
}

pub fn path(folder: &Path, name: &str) -> PathBuf {
    folder.join(name).with_added_extension(store::EXTENSION)
}

/// Adds records to a library's image, unless they are too few to be worth writing it again. Two savers may do so at once,
/// and then the records of one are lost.
pub fn extend(path: &Path, build: Build, new: &[(&Image, Vec<Stored>)]) -> std::io::Result<()> {
    let old = Image::open(path, build).ok().map(|(image, _)| image);
    let (known, added) =
        (old.as_ref().map_or(0, Image::record_count), new.iter().map(|(_, records)| records.len()).sum::<usize>());
    if added * 50 < known {
        return Ok(());
    }
    let mut builder = Builder::default();
    if let Some(old) = &old {
        let latest = Latest::among(new.iter().map(|&(image, _)| image));
        let mut is_current = old.depending_on(|id, content| latest.allows(id, content));
        builder
            .merge(old, old.records().skip((known + added).saturating_sub(MOST_RECORDS)).filter(|it| is_current(it)));
    }
    for (image, records) in new {
        builder.merge(image, records.iter().copied());
    }
    store::replace(path, &builder.to_bytes(build, Path::new("")))
}
