//! Making one image of several, without the records that later builds of their assemblies have outdated.

use claret_image::{AssemblyId, Builder, Content, Image};
use rustc_hash::FxHashMap;

/// A program may load many builds of a plug-in, or compile assemblies that never come again. So of those that it loads
/// itself, only the latest are kept: this many of one name, and this many in all.
const MOST_BUILDS: usize = 4;
const MOST_ASSEMBLIES: usize = 512;

/// A module identifier, and the bytes that had it.
type Edition = ([u8; 16], Content);

/// The latest builds of each assembly, by its name and whether it is plain.
#[derive(Default)]
pub struct Latest {
    builds: FxHashMap<(String, bool), Vec<Edition>>,
    is_full: bool,
}

impl Latest {
    /// The images are in order of age, the oldest first.
    pub fn among<'a>(images: impl DoubleEndedIterator<Item = &'a Image>) -> Latest {
        let (mut latest, mut others) = (Latest::default(), 0);
        for (id, content) in images.rev().flat_map(|image| image.assemblies().rev()) {
            if content == Content::default() || latest.is_full && !id.is_plain {
                continue;
            }
            let builds = latest.builds.entry((id.name.to_owned(), id.is_plain)).or_default();
            if builds.len() < if id.is_plain { 1 } else { MOST_BUILDS } && builds.iter().all(|build| build.0 != id.mvid)
            {
                builds.push((id.mvid, content));
                others += usize::from(!id.is_plain);
                latest.is_full = others == MOST_ASSEMBLIES;
            }
        }
        latest
    }

    pub fn allows(&self, id: AssemblyId, content: Content) -> bool {
        match self.builds.get(&(id.name.to_owned(), id.is_plain)) {
            Some(builds) => builds.contains(&(id.mvid, content)),
            None => content != Content::default() && (id.is_plain || !self.is_full),
        }
    }
}

/// A later record replaces an earlier one, and takes its place. Those go that need an assembly which `is_wanted` refuses.
pub fn combine(images: &[Image], is_wanted: impl Fn(AssemblyId, Content) -> bool) -> Builder {
    let (latest, mut builder) = (Latest::among(images.iter()), Builder::default());
    for image in images {
        let mut is_current = image.depending_on(|id, content| latest.allows(id, content) && is_wanted(id, content));
        builder.merge(image, image.records().filter(|stored| is_current(stored)));
    }
    builder
}
