//! A request for general code, which a run makes and the saver meets.

use claret_image::{Reader, Variant, Writer};

#[derive(Clone, Copy, Default)]
pub struct Wish {
    /// For a clause's filter, and not the method itself.
    pub filter: Option<u32>,
    /// The run spent long in one call of it.
    pub loops_long: bool,
    /// What the images have for it would not do, however sound it may look to the saver.
    pub replaces: bool,
}

impl Wish {
    pub fn variant(self) -> Variant {
        self.filter.map_or(Variant::General, Variant::Filter)
    }

    pub fn write(self, library: &str) -> Writer {
        let mut body = Writer::default();
        body.optional(self.filter).number(self.loops_long).number(self.replaces).slice(library.as_bytes());
        body
    }

    /// With it, the name of the library's image that may have the code and is to get it. That is empty if there is none.
    pub fn read<'a>(body: &mut Reader<'a>) -> Option<(Wish, &'a str)> {
        let wish = Wish { filter: body.optional()?, loops_long: body.flag()?, replaces: body.flag()? };
        Some((wish, str::from_utf8(body.slice()?).ok()?))
    }
}
