//! Metadata that hot reload changes, by the deltas that compilers write for Edit and Continue.
//!
//! An editable module has its rows copied into a [`Growable`], so that reading any other module tests for nothing more.
//! A delta has the rows that are new or changed. Its `EncMap` gives their tokens, and its `EncLog` the owners of new
//! members. Its heaps carry on where the last ones ended.

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::growable::Change;
use crate::{Arena, Col, Growable, Metadata, MetadataError, Result, Table, Token, Tokens, col, column};

/// The tables whose rows have owners, in the order of `EncLog`'s functions from 1, each with its owners' table.
const MEMBERS: [(Table, Table); 5] = [
    (Table::MethodDef, Table::TypeDef),
    (Table::Field, Table::TypeDef),
    (Table::Param, Table::MethodDef),
    (Table::Property, Table::PropertyMap),
    (Table::Event, Table::EventMap),
];

#[derive(Clone, Copy)]
pub(crate) enum Heap {
    Strings,
    UserStrings,
    Blobs,
}

#[derive(Default)]
struct Contents {
    /// By [`Heap`], each generation's part with the offset that it starts at.
    heaps: [Vec<(usize, &'static [u8])>; 3],
    /// The IL that came with the latest delta to have a method's body or a field's data.
    data: FxHashMap<Token, &'static [u8]>,
}

pub(crate) struct Edits {
    contents: RwLock<Contents>,
    original_types: u32,
    /// Held while a delta is applied.
    turn: Mutex<()>,
}

impl Contents {
    fn add_heaps(&mut self, from: &Metadata) {
        let [strings, user_strings, blobs] = from.heaps();
        // The padding after the last name does not count.
        let strings =
            &strings[..strings.iter().rposition(|&byte| byte != 0).map_or(1, |last| last + 2).min(strings.len())];
        for (parts, bytes) in self.heaps.iter_mut().zip([strings, user_strings, blobs]) {
            parts.push((parts.last().map_or(0, |(start, last)| start + last.len()), bytes));
        }
    }
}

impl Edits {
    /// From the offset to the end of its generation's part.
    #[cold]
    pub fn heap(&self, heap: Heap, offset: u32) -> &'static [u8] {
        let contents = self.contents.read();
        let parts = contents.heaps[heap as usize].iter().rev();
        parts
            .filter_map(|&(start, bytes)| bytes.get((offset as usize).checked_sub(start)?..))
            .next()
            .unwrap_or_default()
    }
}

impl Metadata {
    /// The same module, ready for [`Metadata::apply_delta`].
    pub fn into_editable(self, arena: &'static Arena) -> Metadata {
        let mut changes = Vec::new();
        for &table in Table::ALL {
            let owners = MEMBERS.iter().find(|(members, _)| *members == table);
            for token in self.rows(table) {
                let owner = owners.and_then(|_| self.holder_of(token).ok());
                changes.push(Change { token, cells: self.cells(token), owner });
            }
        }
        let rows = Growable::new(arena);
        rows.apply(&changes);
        let mut contents = Contents::default();
        contents.add_heaps(&self);
        let edits = Edits {
            contents: RwLock::new(contents),
            original_types: self.row_count(Table::TypeDef),
            turn: Mutex::new(()),
        };
        self.with_edits(rows, edits)
    }

    /// Returns the methods that have new bodies. A delta that does not fit changes nothing.
    ///
    /// # Panics
    /// Unless the metadata is editable.
    pub fn apply_delta(&self, delta: &[u8], il: &[u8], arena: &Arena) -> Result<Vec<Token>> {
        let (edits, rows) = self.edits().zip(self.written()).expect("only editable metadata takes deltas");
        let _turn = edits.turn.lock();
        let delta = Metadata::from_root(arena.keep_all(delta.to_vec()))?;
        if delta.get(col::module::generation, Metadata::MODULE)?
            != self.get(col::module::generation, Metadata::MODULE)?.wrapping_add(1)
            || delta.get(col::module::mvid, Metadata::MODULE)? != self.mvid()
        {
            return Err(MetadataError::Malformed("a delta for another version of the module"));
        }
        let changes = self.changes_in(&delta)?;
        let il = rows.data(rows.add_data(il))?;

        let mut contents = edits.contents.write();
        contents.add_heaps(&delta);
        let with_data =
            changes.iter().filter(|change| change.token.is(Table::MethodDef) || change.token.is(Table::FieldRva));
        contents.data.extend(with_data.map(|change| (change.token, il)));
        // An RVA and what it is an offset in change together, under this lock.
        rows.apply(&changes);
        rows.set(col::module::generation, Metadata::MODULE, delta.get(col::module::generation, Metadata::MODULE)?)?;
        Ok(changes.iter().map(|change| change.token).filter(|token| token.is(Table::MethodDef)).collect())
    }

    fn changes_in(&self, delta: &Metadata) -> Result<Vec<Change>> {
        let malformed = MetadataError::Malformed("a delta's list of changes");
        let mut owners = FxHashMap::default();
        let mut log = delta.rows(Table::EncLog).map(|row| delta.enc_log(row));
        while let Some(entry) = log.next().transpose()? {
            if let Some(index) = entry.function.checked_sub(1) {
                let &(members, holders) = MEMBERS.get(index as usize).ok_or(malformed)?;
                let (owner, member) = (Token(entry.token), Token(log.next().ok_or(malformed)??.token));
                if !member.is(members) || !owner.is(holders) {
                    return Err(malformed);
                }
                owners.insert(member, owner);
            }
        }

        // By table, how many of the delta's rows have been taken, and how many the module then has.
        let mut counts = FxHashMap::default();
        let mut changes = Vec::new();
        for entry in delta.rows(Table::EncMap) {
            let token = Token(delta.get(col::enc_map::token, entry)?);
            let table = token.table().filter(|&table| table != Table::Module && !token.is_nil()).ok_or(malformed)?;
            let (taken, rows) = counts.entry(table).or_insert((0, self.row_count(table)));
            *taken += 1;
            let (row, is_new) = (Token::new(table, *taken), token.row() > *rows);
            let owner = owners.get(&token).copied().filter(|_| is_new);
            let lacks_owner = is_new && owner.is_none() && MEMBERS.iter().any(|&(members, _)| members == table);
            *rows += u32::from(is_new);
            if !delta.contains(row) || token.row() > *rows || lacks_owner {
                return Err(malformed);
            }
            changes.push(Change { token, cells: delta.cells(row), owner });
        }
        Ok(changes)
    }

    pub fn is_editable(&self) -> bool {
        self.edits().is_some()
    }

    /// Whether a delta has given the method its body.
    pub fn is_edited(&self, method: Token) -> bool {
        self.edits().is_some_and(|edits| edits.contents.read().data.contains_key(&method))
    }

    /// The `TypeDef` rows that deltas have added.
    pub fn added_types(&self) -> Tokens {
        self.edits()
            .map(|edits| Tokens::run(Table::TypeDef, edits.original_types + 1..self.row_count(Table::TypeDef) + 1))
            .unwrap_or_default()
    }

    /// The RVA in a `MethodDef` or `FieldRva` row, and the IL that it is an offset in if a delta has set it.
    pub(crate) fn rva_in(&self, column: Col<column::U32>, row: Token) -> Result<(u32, Option<&'static [u8]>)> {
        let contents = self.edits().map(|edits| edits.contents.read());
        Ok((self.get(column, row)?, contents.and_then(|contents| contents.data.get(&row).copied())))
    }
}
