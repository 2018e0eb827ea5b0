//! Putting an image together.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::format::{Counts, MAGIC, PAGE};
use crate::{
    Access, AssemblyId, Build, Content, Data, Image, Key, Mapped, PREAMBLE_SIZE, Reader, Record, Ref, Stored, Table,
    Word, Writer, machine,
};

#[derive(Default)]
pub struct Builder {
    pub table: Table,
    /// In the order of the file. Methods that run together should be near each other.
    records: Vec<Record>,
    places: FxHashMap<Key, usize>,
    code_bytes: usize,
    /// Of each entry for an assembly. It is the default until it is known.
    pub(crate) contents: BTreeMap<Ref, Content>,
}

/// The slot of each symbol, by the way in which it is used.
#[derive(Default)]
struct Slots {
    numbers: FxHashMap<(Ref, u8), u32>,
    symbols: Vec<Ref>,
}

impl Slots {
    /// Returns the number of slots so far.
    fn assign(&mut self, records: &[Record], access: Access) -> usize {
        let uses = records.iter().flat_map(|record| &record.code).flat_map(|code| &code.uses);
        for each in uses.filter(|each| each.access == access) {
            self.numbers.entry((each.symbol, access as u8)).or_insert_with(|| {
                self.symbols.push(each.symbol);
                self.symbols.len() as u32 - 1
            });
        }
        self.symbols.len()
    }

    fn of(&self, symbol: Ref, access: Access) -> u32 {
        self.numbers.get(&(symbol, access as u8)).copied().unwrap_or(0)
    }
}

fn code_size(record: &Record) -> usize {
    record.code.as_ref().map_or(0, |code| (PREAMBLE_SIZE + code.bytes.len()).next_multiple_of(16))
}

impl Builder {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn methods_with_code(&self) -> usize {
        self.records.iter().filter(|record| record.code.is_some()).count()
    }

    pub fn has(&self, key: Key) -> bool {
        self.places.contains_key(&key)
    }

    /// It replaces any record with its key. Its uses must satisfy [`crate::can_relocate`].
    pub fn add(&mut self, record: Record) {
        self.code_bytes += code_size(&record);
        match self.places.get(&record.key) {
            _ if self.code_bytes > machine::MOST_CODE => {}
            Some(&place) => self.records[place] = record,
            None => {
                self.places.insert(record.key, self.records.len());
                self.records.push(record);
            }
        }
    }

    /// Has `find` describe each assembly whose content is not known yet. No code runs that needs one which it cannot.
    pub fn describe_assemblies(&mut self, find: impl Fn(AssemblyId) -> Option<Content>) {
        for (&entry, content) in self.contents.iter_mut().filter(|(_, content)| **content == Content::default()) {
            *content =
                AssemblyId::read(&mut Reader::new(self.table.operand(entry))).and_then(&find).unwrap_or_default();
        }
    }

    /// Adds some of an image's records, less those that need another content for an assembly than is known here.
    pub fn merge(&mut self, from: &Image, records: impl IntoIterator<Item = Stored>) {
        let mut copies = vec![None; from.counts().entries];
        let known = Vec::from_iter(
            self.contents
                .iter()
                .filter(|(_, content)| **content != Content::default())
                .map(|(&entry, &content)| (self.table.operand(entry).to_vec(), content)),
        );
        let mut agrees = from.depending_on(|id, content| {
            let is_rival = |(name, held): &(Vec<u8>, Content)| {
                *held != content && AssemblyId::read(&mut Reader::new(name)) == Some(id)
            };
            content == Content::default() || !known.iter().any(is_rival)
        });
        for stored in records.into_iter().filter(|stored| agrees(stored)) {
            let copy = stored.to_record().and_then(|mut record| {
                let symbols = record.code.iter_mut().flat_map(|code| &mut code.uses).map(|each| &mut each.symbol);
                for entry in [&mut record.method, &mut record.needs]
                    .into_iter()
                    .chain(&mut record.body.references)
                    .chain(symbols)
                {
                    *entry = self.table.import(from, *entry, &mut copies, 0)?;
                }
                Some(record)
            });
            if let Some(record) = copy {
                self.add(record);
            }
        }
        for (entry, content) in from.contents() {
            if let Some(&Some(copy)) = copies.get(entry.0 as usize) {
                let known = self.contents.entry(copy).or_default();
                if *known == Content::default() {
                    *known = content;
                }
            }
        }
    }

    /// `root` is the assembly that the image was made for.
    pub fn to_bytes(&self, build: Build, root: &Path) -> Vec<u8> {
        let mut slots = Slots::default();
        let mut counts = Counts {
            entries: self.table.ends.len(),
            entry_bytes: self.table.contents.bytes.len(),
            lazy_slots: slots.assign(&self.records, Access::LazyCall),
            call_slots: slots.assign(&self.records, Access::Call),
            slots: slots.assign(&self.records, Access::Value),
            records: self.records.len(),
            assemblies: self.contents.len(),
            ..Counts::default()
        };
        counts.code_bytes = counts.stub_bytes() + self.records.iter().map(code_size).sum::<usize>();

        let (mut code, mut records, mut directory) = (Vec::with_capacity(counts.code_bytes), Vec::new(), Vec::new());
        machine::stubs(counts.data(), counts.call_slots as u32, &mut code);
        machine::align(&mut code);
        for (record, number) in self.records.iter().zip(0..) {
            let start = code.len();
            if let Some(mapped) = &record.code {
                place(mapped, number, &slots, counts.data(), &mut code);
            }
            let bytes = describe(record, &slots);
            records.extend((xxh3_64_with_seed(&bytes, xxh3_64(&code[start..])) as u32).to_le_bytes());
            records.extend(bytes);
            directory.extend(record.key.0.to_le_bytes());
            directory.extend([records.len(), code.len()].map(|end| (end as u32).to_le_bytes()).as_flattened());
        }
        counts.record_bytes = records.len();

        let mut tables = counts.to_bytes().to_vec();
        tables.extend(self.table.ends.iter().flat_map(|end| end.to_le_bytes()));
        tables.extend(&self.table.contents.bytes);
        tables.extend(slots.symbols.iter().flat_map(|symbol| symbol.0.to_le_bytes()));
        for (entry, content) in &self.contents {
            tables.extend(entry.0.to_le_bytes());
            tables.extend(content.to_bytes());
        }
        tables.extend(directory);
        tables.extend(self.index(counts.index_length()).into_iter().flat_map(u32::to_le_bytes));

        let root = root.as_os_str().as_bytes();
        let checksum = xxh3_64_with_seed(&tables, xxh3_64(&code[..counts.stub_bytes()]));
        let length = (root.len() as u32).to_le_bytes();
        let mut file = [
            MAGIC,
            &length[..],
            root,
            &build.identity.to_le_bytes(),
            &build.processor.to_le_bytes(),
            &checksum.to_le_bytes(),
            &tables,
            &records,
        ]
        .concat();
        file.resize(file.len().next_multiple_of(PAGE), 0);
        file.extend(code);
        file
    }

    /// Open addressing; each bucket is 0, or one more than a record's number.
    fn index(&self, length: usize) -> Vec<u32> {
        let mut index = vec![0; length];
        for (record, number) in self.records.iter().zip(1..) {
            let free = record.key.buckets(length).find(|&bucket| index[bucket] == 0);
            index[free.expect("half of the buckets stay empty")] = number;
        }
        index
    }
}

fn place(mapped: &Mapped, record: u32, slots: &Slots, data: Data, code: &mut Vec<u8>) {
    if mapped.is_shared {
        code.extend(machine::shared_preamble(code.len(), 0));
    } else {
        code.extend(machine::preamble(code.len(), data.offset(Word::Calls(record)), 0));
    }
    let start = code.len();
    code.extend(&mapped.bytes);
    for each in &mapped.uses {
        let slot = slots.of(each.symbol, each.access);
        let target = match each.access {
            Access::LazyCall | Access::Call => machine::stub_offset(slot as usize),
            Access::Value => data.offset(Word::Slot(slot)),
            Access::Counter => data.offset(Word::Turns(record)),
        };
        machine::relocate(code, start + each.offset as usize, each.access, target);
    }
    machine::align(code);
}

/// What linking needs comes first; then what stack walks need; last what only merging does.
fn describe(record: &Record, slots: &Slots) -> Vec<u8> {
    let uses = record.code.as_ref().map_or(&[][..], |code| &code.uses);
    let eager = uses.iter().filter(|each| matches!(each.access, Access::Call | Access::Value));
    let mut eager = Vec::from_iter(eager.map(|each| slots.of(each.symbol, each.access)));
    eager.sort_unstable();
    eager.dedup();

    let mut writer = Writer::default();
    writer.number(record.method.0).number(record.needs.0).number(record.is_uncommon);
    writer.number(record.code.as_ref().is_some_and(|code| code.is_shared)).count(eager.len());
    eager.into_iter().for_each(|slot| _ = writer.number(slot));
    writer.count(record.body.references.len());
    record.body.references.iter().for_each(|entry| _ = writer.number(entry.0));
    writer.slice(&record.body.bytes).count(uses.len());
    uses.iter().for_each(|each| _ = writer.number(each.offset << 2 | each.access as u32).number(each.symbol.0));
    writer.bytes
}
