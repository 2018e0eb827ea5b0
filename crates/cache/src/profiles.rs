//! Profiles from earlier runs. With them, compiling a method again needs no new warm-up of those that it inlines.

use std::sync::Arc;

use claret_image::{Decoder, Encoder, Reader, Writer};
use claret_import::{Likely, Profile, TraceTree};
use claret_types::{Assembly, Member, Method, Type, without_loading};

use crate::mentions::add_member;
use crate::secrets;

/// Shares are saved in parts of this.
const WHOLE: f32 = 10_000.0;

struct Site {
    offset: u32,
    count: Option<u32>,
    has_exited: bool,
    seen: Vec<Likely<Member>>,
}

/// In order of IL offset.
pub struct SavedProfile(Vec<Site>);

/// `offsets` are those at which the profile may know something, in order.
pub fn write(encoder: &mut Encoder, profile: &dyn Profile, offsets: &[u32], mentioned: &mut Vec<Assembly>) -> Writer {
    let mut writer = Writer::default();
    writer.count(offsets.len());
    for &offset in offsets {
        let types = profile.types(offset).into_iter().map(|it| (Member::Type(it.what), it.share));
        let seen = types.chain(profile.targets(offset).into_iter().map(|it| (Member::Method(it.what), it.share)));
        let seen = Vec::from_iter(seen.filter_map(|(member, share)| {
            let entry = encoder.member(member)?;
            add_member(member, mentioned);
            Some((entry, (share * WHOLE).round() as u32))
        }));
        writer
            .number(offset)
            .optional(profile.count(offset).map(secrets::blurred))
            .number(profile.has_exited_at(offset))
            .count(seen.len());
        for (entry, share) in seen {
            writer.reference(entry).number(share);
        }
    }
    writer
}

impl SavedProfile {
    /// What would have to be loaded is left out.
    pub fn read(decoder: &Decoder, reader: &mut Reader) -> Option<SavedProfile> {
        let seen = |reader: &mut Reader| {
            let (entry, share) = (reader.reference()?, reader.number::<u32>()? as f32 / WHOLE);
            Some(without_loading(|| decoder.member(entry)).ok().map(|what| Likely { what, share }))
        };
        let site = |reader: &mut Reader| {
            let (offset, count, has_exited) = (reader.number()?, reader.optional()?, reader.flag()?);
            Some(Site {
                offset,
                count,
                has_exited,
                seen: reader.list::<_, Vec<_>>(seen)?.into_iter().flatten().collect(),
            })
        };
        reader.list(site).map(SavedProfile)
    }

    fn at(&self, offset: u32) -> Option<&Site> {
        self.0.binary_search_by_key(&offset, |site| site.offset).ok().map(|index| &self.0[index])
    }

    fn likely<T>(&self, offset: u32, wanted: fn(Member) -> Option<T>) -> Vec<Likely<T>> {
        let seen = self.at(offset).into_iter().flat_map(|site| &site.seen);
        seen.filter_map(|seen| Some(Likely { what: wanted(seen.what)?, share: seen.share })).collect()
    }
}

impl Profile for SavedProfile {
    fn count(&self, offset: u32) -> Option<u32> {
        self.at(offset)?.count
    }

    fn has_exited_at(&self, offset: u32) -> bool {
        self.at(offset).is_some_and(|site| site.has_exited)
    }

    fn types(&self, offset: u32) -> Vec<Likely<Type>> {
        self.likely(offset, Member::as_type)
    }

    fn targets(&self, offset: u32) -> Vec<Likely<Method>> {
        self.likely(offset, Member::as_method)
    }

    fn traces(&self) -> Vec<Arc<TraceTree>> {
        Vec::new()
    }
}
