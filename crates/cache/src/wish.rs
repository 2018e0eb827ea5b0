//! A request for general code, which a run makes and the saver meets.

use claret_image::{Key, Reader, Ref, Variant, Writer};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
pub struct Wish {
    /// For a clause's filter, and not the method itself.
    pub filter: Option<u32>,
    /// The run spent long in one call of it.
    pub loops_long: bool,
    /// What the images have for it would not do, however sound it may look to the saver.
    pub replaces: bool,
    /// The saver's own choice: the code is to take half the time to make, and be made again later.
    pub is_draft: bool,
}

impl Wish {
    pub fn variant(self) -> Variant {
        self.filter.map_or(Variant::General, Variant::Filter)
    }
}

/// A wish as a journal has it.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub key: Key,
    /// In the journal's image.
    pub method: Ref,
    pub wish: Wish,
    /// The name of the library's image that may have the code and is to get it. It is empty if there is none.
    pub library: &'a str,
}

/// A library's name follows its number where that is first used.
pub fn write_all<'a>(all: impl Iterator<Item = Wanted<'a>>) -> Writer {
    let (mut writer, mut libraries) = (Writer::default(), FxHashMap::default());
    for Wanted { key, method, wish, library } in all {
        writer.number(key.0).number(method.0).optional(wish.filter).number(wish.loops_long).number(wish.replaces);
        let next = libraries.len();
        let number = *libraries.entry(library).or_insert(next);
        writer.count(number);
        if number == next {
            writer.slice(library.as_bytes());
        }
    }
    writer
}

pub fn read_all(bytes: &[u8]) -> Option<Vec<Wanted<'_>>> {
    let (mut reader, mut all, mut libraries) = (Reader::new(bytes), Vec::new(), Vec::new());
    while !reader.rest().is_empty() {
        let (key, method) = (Key(reader.number()?), Ref(reader.number()?));
        let wish =
            Wish { filter: reader.optional()?, loops_long: reader.flag()?, replaces: reader.flag()?, is_draft: false };
        let number: usize = reader.number()?;
        if number == libraries.len() {
            libraries.push(str::from_utf8(reader.slice()?).ok()?);
        }
        all.push(Wanted { key, method, wish, library: libraries.get(number)? });
    }
    Some(all)
}
