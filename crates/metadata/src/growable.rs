//! Metadata that a running program writes.
//!
//! Rows are only ever appended, so a token keeps its meaning, and what the heaps hand out lasts as long as an arena.
//! Readers come here when the mapped tables, which such a module leaves empty, have no answer. No lock outlives a call.

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::schema::{MAX_COLUMNS, TABLE_LIMIT};
use crate::{Arena, AssemblyName, Col, Column, Metadata, MetadataError, Result, Table, Token, Tokens, Version, col};

pub(crate) type Cells = [u32; MAX_COLUMNS];

/// A row that replaces one, or is the next of its table.
pub(crate) struct Change {
    pub token: Token,
    pub cells: Cells,
    /// Of a new member.
    pub owner: Option<Token>,
}

/// Equal contents share an index, so that rows can be compared by their cells. Index 0 is empty.
#[derive(Default)]
struct Heap {
    entries: Vec<&'static [u8]>,
    indexes: FxHashMap<&'static [u8], u32>,
}

impl Heap {
    fn get(&self, index: u32) -> Option<&'static [u8]> {
        index.checked_sub(1).map_or(Some(&[]), |index| self.entries.get(index as usize).copied())
    }

    fn intern(&mut self, bytes: &[u8], arena: &Arena) -> u32 {
        if bytes.is_empty() {
            return 0;
        }
        if let Some(&index) = self.indexes.get(bytes) {
            return index;
        }
        // As in a file, a zero follows, which is how the class library finds the end of a name.
        let kept = &arena.keep_all([bytes, &[0]].concat())[..bytes.len()];
        self.entries.push(kept);
        self.indexes.insert(kept, self.entries.len() as u32);
        self.entries.len() as u32
    }
}

#[derive(Default)]
struct Contents {
    tables: Vec<Vec<Cells>>,
    /// Names, blobs, GUIDs and string literals.
    heap: Heap,
    /// Method bodies and the data of fields. Their places here, from 1, stand for their RVAs.
    data: Vec<&'static [u8]>,
    /// Rows by a cell, for the columns that [`is_indexed`].
    index: FxHashMap<(Table, usize, u32), Vec<Token>>,
    unique: FxHashMap<(Table, Cells), Token>,
    /// The members of several owners may be defined in any order, so they cannot be runs of rows.
    members: FxHashMap<(Token, Table), Vec<Token>>,
    owners: FxHashMap<Token, Token>,
}

/// The columns that rows are looked up by. Only a delta changes them once their row has been added.
fn is_indexed(table: Table, column: usize) -> bool {
    let others = [
        col::type_def::name.place(),
        col::nested_class::enclosing.place(),
        col::event_map::parent.place(),
        col::property_map::parent.place(),
    ];
    table.key() == Some(column) || others.contains(&(table, column))
}

impl Contents {
    fn row(&self, table: Table, token: Token) -> Option<&Cells> {
        self.tables[table as usize].get(token.row().checked_sub(1)? as usize).filter(|_| token.is(table))
    }

    fn append(&mut self, table: Table, cells: Cells) -> Result<Token> {
        let rows = &mut self.tables[table as usize];
        if rows.len() as u32 + 1 >= Token::MAX_ROW {
            return Err(MetadataError::Full);
        }
        rows.push(cells);
        let token = Token::new(table, rows.len() as u32);
        for column in (0..MAX_COLUMNS).filter(|&column| is_indexed(table, column)) {
            self.index.entry((table, column, cells[column])).or_default().push(token);
        }
        Ok(token)
    }

    fn replace(&mut self, table: Table, token: Token, cells: Cells) {
        let old = std::mem::replace(&mut self.tables[table as usize][token.row() as usize - 1], cells);
        for column in (0..MAX_COLUMNS).filter(|&column| is_indexed(table, column) && old[column] != cells[column]) {
            self.index.entry((table, column, old[column])).or_default().retain(|&other| other != token);
            let rows = self.index.entry((table, column, cells[column])).or_default();
            rows.insert(rows.partition_point(|other| other.0 < token.0), token);
        }
    }

    fn adopt(&mut self, owner: Token, table: Table, member: Token) {
        self.members.entry((owner, table)).or_default().push(member);
        self.owners.insert(member, owner);
    }
}

/// The writable side of a module. See [`Metadata::growable`].
pub struct Growable(RwLock<Contents>, &'static Arena);

/// A row that has not been added yet. Its cells start as zero, and the first fault in them is reported at the end.
#[must_use]
pub struct NewRow<'a> {
    module: &'a Growable,
    table: Table,
    cells: Result<Cells>,
}

impl NewRow<'_> {
    pub fn with<C: Column>(mut self, column: Col<C>, value: C::Input<'_>) -> Self {
        assert_eq!(column.table, self.table);
        self.cells = self.cells.and_then(|mut cells| {
            cells[column.index] = C::write(self.module, value)?;
            Ok(cells)
        });
        self
    }

    pub fn add(self) -> Result<Token> {
        self.module.0.write().append(self.table, self.cells?)
    }

    /// Adds it unless an equal row was added in this way before.
    pub fn add_once(self) -> Result<Token> {
        let (key, mut contents) = ((self.table, self.cells?), self.module.0.write());
        if let Some(&token) = contents.unique.get(&key) {
            return Ok(token);
        }
        contents.append(key.0, key.1).inspect(|&token| _ = contents.unique.insert(key, token))
    }

    /// Adds a member to a `TypeDef`, `MethodDef`, `EventMap` or `PropertyMap`.
    pub fn add_to(self, owner: Token) -> Result<Token> {
        let mut contents = self.module.0.write();
        owner.table().and_then(|table| contents.row(table, owner)).ok_or(MetadataError::BadToken(owner))?;
        let token = contents.append(self.table, self.cells?)?;
        contents.adopt(owner, self.table, token);
        Ok(token)
    }
}

impl Growable {
    pub(crate) fn new(arena: &'static Arena) -> Growable {
        Growable(RwLock::new(Contents { tables: vec![Vec::new(); TABLE_LIMIT], ..Contents::default() }), arena)
    }

    /// Readers see all of the changes or none.
    pub(crate) fn apply(&self, changes: &[Change]) {
        let mut contents = self.0.write();
        for &Change { token, cells, owner } in changes {
            let table = token.table().expect("it names a row");
            if contents.row(table, token).is_some() {
                contents.replace(table, token, cells);
            } else if let (Ok(_), Some(owner)) = (contents.append(table, cells), owner) {
                contents.adopt(owner, table, token);
            }
        }
    }

    pub fn row(&self, table: Table) -> NewRow<'_> {
        NewRow { module: self, table, cells: Ok(Cells::default()) }
    }

    /// Changes one cell of a row.
    pub fn set<C: Column>(&self, column: Col<C>, token: Token, value: C::Input<'_>) -> Result<()> {
        assert!(!is_indexed(column.table, column.index));
        let cell = C::write(self, value)?;
        let mut contents = self.0.write();
        contents.row(column.table, token).ok_or(MetadataError::BadToken(token))?;
        contents.tables[column.table as usize][token.row() as usize - 1][column.index] = cell;
        Ok(())
    }

    /// The `ldstr` token of a string.
    pub fn add_user_string(&self, text: &[u16]) -> Result<Token> {
        let bytes = Vec::from_iter(text.iter().flat_map(|unit| unit.to_le_bytes()).chain([0]));
        match self.intern(&bytes) {
            index @ ..=Token::MAX_ROW => Ok(Token(u32::from(Token::USER_STRING) << 24 | index)),
            _ => Err(MetadataError::Full),
        }
    }

    /// Keeps a method's body or a field's data, aligned for any primitive, and gives its RVA.
    pub fn add_data(&self, bytes: &[u8]) -> u32 {
        const ALIGNMENT: usize = 8;
        let mut room = vec![0; bytes.len() + ALIGNMENT - 1];
        let padding = room.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        room[padding..][..bytes.len()].copy_from_slice(bytes);
        let kept = &self.1.keep_all(room)[padding..][..bytes.len()];
        let mut contents = self.0.write();
        contents.data.push(kept);
        contents.data.len() as u32
    }

    /// The `TypeDef` rows that have this name in any namespace.
    pub fn types_named(&self, name: &str) -> Tokens {
        let cell = if name.is_empty() { Some(0) } else { self.0.read().heap.indexes.get(name.as_bytes()).copied() };
        cell.map(|cell| self.find(Table::TypeDef, col::type_def::name.index, cell)).unwrap_or_default()
    }

    pub(crate) fn intern(&self, bytes: &[u8]) -> u32 {
        self.0.write().heap.intern(bytes, self.1)
    }

    #[cold]
    pub(crate) fn bytes(&self, index: u32) -> Result<&'static [u8]> {
        self.0.read().heap.get(index).ok_or(MetadataError::Malformed("a heap index"))
    }

    #[cold]
    pub(crate) fn string(&self, index: u32) -> Result<&'static str> {
        str::from_utf8(self.bytes(index)?).map_err(|_| MetadataError::Malformed("a name"))
    }

    pub(crate) fn data(&self, rva: u32) -> Result<&'static [u8]> {
        self.0.read().data.get((rva as usize).wrapping_sub(1)).copied().ok_or(MetadataError::BadRva(rva))
    }

    #[cold]
    pub(crate) fn row_count(&self, table: Table) -> u32 {
        self.0.read().tables[table as usize].len() as u32
    }

    #[cold]
    pub(crate) fn cell(&self, table: Table, column: usize, token: Token) -> Option<u32> {
        self.0.read().row(table, token).map(|cells| cells[column])
    }

    pub(crate) fn find(&self, table: Table, column: usize, wanted: u32) -> Tokens {
        let contents = self.0.read();
        if is_indexed(table, column) {
            return listed(contents.index.get(&(table, column, wanted)));
        }
        let rows = contents.tables[table as usize].iter().zip(1..).filter(|(cells, _)| cells[column] == wanted);
        Tokens::scattered(rows.map(|(_, row)| Token::new(table, row)).collect())
    }

    pub(crate) fn members(&self, owner: Token, table: Table) -> Tokens {
        listed(self.0.read().members.get(&(owner, table)))
    }

    pub(crate) fn owner(&self, member: Token) -> Option<Token> {
        self.0.read().owners.get(&member).copied()
    }
}

/// Ascending tokens, as a run if they are adjacent.
fn listed(tokens: Option<&Vec<Token>>) -> Tokens {
    let tokens = tokens.map_or(&[][..], Vec::as_slice);
    match (tokens.first().and_then(|first| Some((first.table()?, first.row()))), tokens.last()) {
        (Some((table, first)), Some(last)) if (last.row() - first) as usize == tokens.len() - 1 => {
            Tokens::run(table, first..last.row() + 1)
        }
        _ => Tokens::scattered(tokens.to_vec()),
    }
}

impl Metadata {
    /// The `TypeDef` of `<Module>`, which holds global members.
    pub const MODULE_TYPE: Token = Token::new(Table::TypeDef, 1);

    /// An assembly that has only its manifest and `<Module>`, and grows through [`Metadata::growable`].
    pub fn new_growable(
        name: &AssemblyName,
        hash_algorithm: u32,
        module: &str,
        mvid: [u8; 16],
        arena: &'static Arena,
    ) -> Result<Metadata> {
        let growable = Growable::new(arena);
        let [major, minor, build, revision] =
            name.version.unwrap_or_default().0.map(|part| if part == Version::UNSPECIFIED { 0 } else { part });
        growable.row(Table::Module).with(col::module::name, module).with(col::module::mvid, mvid).add()?;
        growable.row(Table::TypeDef).with(col::type_def::name, "<Module>").add()?;
        growable
            .row(Table::Assembly)
            .with(col::assembly::hash_algorithm, hash_algorithm)
            .with(col::assembly::major, major)
            .with(col::assembly::minor, minor)
            .with(col::assembly::build, build)
            .with(col::assembly::revision, revision)
            .with(col::assembly::flags, name.flags)
            .with(col::assembly::public_key, name.public_key_or_token.as_deref().unwrap_or_default())
            .with(col::assembly::name, &name.name)
            .with(col::assembly::culture, name.culture())
            .add()?;
        Ok(Metadata::over(growable))
    }

    fn writable(&self) -> &Growable {
        self.growable().expect("only growable metadata is written to")
    }

    /// Changes a cell according to its value.
    ///
    /// # Panics
    /// Unless the metadata is growable.
    pub fn update<C, T>(&self, column: Col<C>, token: Token, change: impl FnOnce(T) -> T) -> Result<()>
    where
        C: for<'a> Column<Value = T, Input<'a> = T>,
    {
        self.writable().set(column, token, change(self.get(column, token)?))
    }

    /// The one row whose `key` column refers to `target`, added empty if there is none.
    ///
    /// # Panics
    /// Unless the metadata is growable.
    pub fn row_for<C: for<'a> Column<Input<'a> = Token>>(&self, key: Col<C>, target: Token) -> Result<Token> {
        self.writable().row(key.table).with(key, target).add_once()
    }
}
