//! Whether an assembly has the bytes that code was compiled from.
//!
//! That takes a hash of the whole file, unless its stamp is one for which the cache has noted the hash. Where no stamp can
//! be kept, the framework, which is large and is not edited, is known by its outline.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use claret_image::{Content, store};
use claret_metadata::{Metadata, Stamp, peek_file};
use claret_types::Assembly;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::places::cache_folder;

/// The file of stamps is a hash table of a fixed size. Each slot has a stamp, a content and a checksum of both, so that
/// processes need no lock: a torn slot is an empty one.
const STAMP_SIZE: usize = 32;
const SLOT_SIZE: usize = STAMP_SIZE + Content::SIZE + 8;
const BUCKET_SLOTS: usize = 8;
const BUCKETS: u64 = 1024;
/// A file that changed more lately than this may change again within one tick of its file system's clock.
const SETTLING_TIME: Duration = Duration::from_secs(2);

struct Stamps(File);

fn stamp_bytes(stamp: Stamp) -> [u8; STAMP_SIZE] {
    stamp.0.map(i64::to_le_bytes).as_flattened().try_into().expect("it has four words")
}

fn is_whole(slot: &[u8; SLOT_SIZE]) -> bool {
    slot[SLOT_SIZE - 8..] == xxh3_64(&slot[..SLOT_SIZE - 8]).to_le_bytes()
}

impl Stamps {
    fn open(folder: &Path) -> Option<Stamps> {
        let open = || claret_sys::files::edit_own(&folder.join("stamps"));
        open().or_else(|_| store::create_folder(folder).and_then(|()| open())).ok()?.map(Stamps)
    }

    /// Where a stamp's bucket is, and its slots.
    fn bucket(&self, stamp: Stamp) -> (u64, [[u8; SLOT_SIZE]; BUCKET_SLOTS]) {
        let start = xxh3_64(&stamp_bytes(stamp)) % BUCKETS * (BUCKET_SLOTS * SLOT_SIZE) as u64;
        let mut slots = [[0; SLOT_SIZE]; BUCKET_SLOTS];
        // What cannot be read stays empty.
        let _ = self.0.read_at(slots.as_flattened_mut(), start);
        (start, slots)
    }

    fn get(&self, stamp: Stamp) -> Option<Content> {
        let (_, slots) = self.bucket(stamp);
        let slot = slots.iter().find(|slot| slot.starts_with(&stamp_bytes(stamp)) && is_whole(slot))?;
        Content::parse(&slot[STAMP_SIZE..])
    }

    fn put(&self, stamp: Stamp, content: Content) {
        let (start, slots) = self.bucket(stamp);
        let index = slots.iter().position(|slot| !is_whole(slot)).unwrap_or(content.digest as usize % BUCKET_SLOTS);
        let mut slot = [&stamp_bytes(stamp)[..], &content.to_bytes()].concat();
        slot.extend(xxh3_64(&slot).to_le_bytes());
        let place = start + (index * SLOT_SIZE) as u64;
        if place as usize + SLOT_SIZE <= claret_sys::limits::file_size() {
            // If it fails, the file is hashed again next time.
            let _ = self.0.write_all_at(&slot, place);
        }
    }
}

pub struct Contents {
    /// The folders of the installed frameworks.
    frameworks: Vec<PathBuf>,
    stamps: OnceLock<Option<Stamps>>,
    known: Mutex<FxHashMap<Stamp, Content>>,
}

impl Contents {
    pub fn new(frameworks: Vec<PathBuf>) -> Contents {
        Contents { frameworks, stamps: OnceLock::new(), known: Mutex::default() }
    }

    fn stamps(&self) -> Option<&Stamps> {
        self.stamps.get_or_init(|| Stamps::open(&cache_folder()?)).as_ref()
    }

    fn is_known_by_outline(&self, path: &Path) -> bool {
        self.stamps().is_none() && self.frameworks.iter().any(|folder| path.parent() == Some(folder))
    }

    fn recall(&self, stamp: Stamp) -> Option<Content> {
        if let Some(&known) = self.known.lock().get(&stamp) {
            return Some(known);
        }
        let content = self.stamps()?.get(stamp)?;
        Some(*self.known.lock().entry(stamp).or_insert(content))
    }

    fn hash(&self, bytes: &[u8], stamp: Stamp) -> Content {
        let content = Content::of(bytes);
        self.known.lock().insert(stamp, content);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        if let Some(stamps) = self.stamps()
            && stamp.changed() + SETTLING_TIME < now
        {
            stamps.put(stamp, content);
        }
        content
    }

    pub fn of_file(&self, path: &Path) -> Option<(Stamp, Content)> {
        let stamp = Stamp::of(path)?;
        match self.recall(stamp) {
            Some(known) => Some((stamp, known)),
            None => peek_file(path, |bytes, stamp| (stamp, self.hash(bytes, stamp))).ok(),
        }
    }

    pub fn of(&self, assembly: Assembly) -> Option<Content> {
        let bytes = assembly.metadata().image()?.bytes();
        Some(match assembly.metadata().stamp() {
            Some(stamp) => self.recall(stamp).unwrap_or_else(|| self.hash(bytes, stamp)),
            None => Content::of(bytes),
        })
    }

    pub fn matches(&self, assembly: Assembly, saved: Content) -> bool {
        match assembly.path().zip(assembly.metadata().image()) {
            Some((path, image)) if self.is_known_by_outline(path) => {
                Content::outline_of(image.bytes(), assembly.mvid()) == saved.outline
            }
            _ => self.of(assembly) == Some(saved),
        }
    }

    /// The same for one that has not been loaded.
    pub fn file_matches(&self, path: &Path, saved: Content) -> bool {
        if self.is_known_by_outline(path) {
            let outline = |bytes: &[u8], _| Some(Content::outline_of(bytes, Metadata::peek_mvid(bytes)?));
            return peek_file(path, outline).ok().flatten() == Some(saved.outline);
        }
        self.of_file(path).is_some_and(|(_, content)| content == saved)
    }
}
