//! The metadata root, its heaps and its tables (II.24). Only this module knows how a file stores cells.

use std::path::Path;

use crate::edits::{Edits, Heap};
use crate::growable::Cells;
use crate::schema::{MAX_COLUMNS, Storage, TABLE_LIMIT, tag_bits};
use crate::{Col, Column, Growable, Image, MetadataError, OpenError, Reader, Result, Stamp, Table, Token, Tokens};

#[derive(Clone, Copy, Default)]
struct TableView {
    data: &'static [u8],
    rows: u32,
    row_size: u8,
    /// Where each column starts, and where the last one ends.
    offsets: [u8; MAX_COLUMNS + 1],
}

impl TableView {
    /// `row` must be between 1 and `rows`.
    #[inline]
    fn cell(&self, row: u32, column: usize) -> u32 {
        let start = (row as usize - 1) * usize::from(self.row_size);
        match self.data[start + usize::from(self.offsets[column])..start + usize::from(self.offsets[column + 1])] {
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]),
            _ => unreachable!("columns are two or four bytes wide"),
        }
    }

    /// The first row for whose cell `before` is false, given that it is true of a prefix of the rows.
    #[inline]
    fn partition(&self, column: usize, before: impl Fn(u32) -> bool) -> u32 {
        let (mut low, mut high) = (1, self.rows + 1);
        while low < high {
            let middle = low + (high - low) / 2;
            if before(self.cell(middle, column)) { low = middle + 1 } else { high = middle }
        }
        low
    }
}

/// A column that starts each owner's run of members, and the table that may permute those members.
#[derive(Clone, Copy)]
pub(crate) struct MemberList<C> {
    pub start: Col<C>,
    pub members: Table,
    pub pointer: Col<C>,
}

/// One module's metadata, or a portable PDB's.
pub struct Metadata {
    image: Option<Image>,
    stamp: Option<Stamp>,
    version: &'static str,
    table_version: (u8, u8),
    strings: &'static [u8],
    user_strings: &'static [u8],
    blobs: &'static [u8],
    guids: &'static [u8],
    pdb_id: Option<[u8; 20]>,
    sorted: u64,
    tables: Box<[TableView; TABLE_LIMIT]>,
    /// If there is one, the tables above are empty, and so are the heaps unless there are edits.
    growable: Option<Box<Growable>>,
    edits: Option<Box<Edits>>,
}

impl Metadata {
    fn empty(version: &'static str) -> Metadata {
        Metadata {
            image: None,
            stamp: None,
            version,
            table_version: (0, 0),
            strings: &[],
            user_strings: &[],
            blobs: &[],
            guids: &[],
            pdb_id: None,
            sorted: 0,
            tables: Box::new([TableView::default(); TABLE_LIMIT]),
            growable: None,
            edits: None,
        }
    }

    pub(crate) fn over(growable: Growable) -> Metadata {
        Metadata { table_version: (2, 0), growable: Some(Box::new(growable)), ..Metadata::empty("v4.0.30319") }
    }

    /// The means to add to it, unless it was read from a file.
    #[inline]
    pub fn growable(&self) -> Option<&Growable> {
        self.written().filter(|_| self.edits.is_none())
    }

    /// Where its rows are, if it is growable or editable.
    #[inline]
    pub(crate) fn written(&self) -> Option<&Growable> {
        self.growable.as_deref()
    }

    #[inline]
    pub(crate) fn edits(&self) -> Option<&Edits> {
        self.edits.as_deref()
    }

    pub(crate) fn with_edits(self, rows: Growable, edits: Edits) -> Metadata {
        let tables = Box::new([TableView::default(); TABLE_LIMIT]);
        // The first delta's names start in the padding of the original's, so all of them are found through the edits.
        Metadata { tables, strings: &[], growable: Some(Box::new(rows)), edits: Some(Box::new(edits)), ..self }
    }

    /// In the order of [`Heap`].
    pub(crate) fn heaps(&self) -> [&'static [u8]; 3] {
        [self.strings, self.user_strings, self.blobs]
    }

    /// Of a row that is in a file's table.
    pub(crate) fn cells(&self, token: Token) -> Cells {
        let table = token.table().expect("it names a row");
        let cell = |column| self.tables[table as usize].cell(token.row(), column);
        std::array::from_fn(|column| if column < table.columns().len() { cell(column) } else { 0 })
    }

    /// Maps a PE file.
    pub fn open(path: &Path) -> std::result::Result<Metadata, OpenError> {
        let (bytes, stamp) = crate::mapping::map(path)?;
        Ok(Metadata { stamp: Some(stamp), ..Metadata::from_image(bytes)? })
    }

    /// That of its file when it was mapped or read.
    pub fn stamp(&self) -> Option<Stamp> {
        self.stamp
    }

    /// Copies a PE file into an arena.
    pub fn read(path: &Path, arena: &crate::Arena) -> std::result::Result<Metadata, OpenError> {
        let (bytes, stamp) = crate::mapping::read(path)?;
        Ok(Metadata { stamp, ..Metadata::from_image(arena.keep_all(bytes))? })
    }

    /// The name of the assembly in a PE file, if it has one. Nothing is kept.
    pub fn peek_name(bytes: &[u8]) -> Option<crate::AssemblyName> {
        crate::arena::pretend_static(bytes, |bytes| Metadata::from_image(bytes).ok()?.assembly_name().ok()?)
    }

    pub fn peek_mvid(bytes: &[u8]) -> Option<[u8; 16]> {
        crate::arena::pretend_static(bytes, |bytes| Some(Metadata::from_image(bytes).ok()?.mvid()))
    }

    pub fn mvid(&self) -> [u8; 16] {
        self.get(crate::col::module::mvid, Metadata::MODULE).unwrap_or_default()
    }

    pub fn peek_file_name(path: &Path) -> Option<crate::AssemblyName> {
        Metadata::peek_name(&crate::mapping::map_briefly(path).ok()?.0)
    }

    /// Reads a PE file from bytes, which are kept for the life of the process.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Metadata> {
        Metadata::from_image(bytes.leak())
    }

    pub fn from_image(bytes: &'static [u8]) -> Result<Metadata> {
        let image = Image::parse(bytes)?;
        let root = Metadata::from_root(image.metadata_bytes()?)?;
        Ok(Metadata { image: Some(image), ..root })
    }

    /// Maps a portable PDB.
    pub fn open_pdb(path: &Path) -> std::result::Result<Metadata, OpenError> {
        Ok(Metadata::from_root(crate::mapping::map(path)?.0)?)
    }

    /// Reads metadata that has no PE file around it, such as a portable PDB.
    pub fn from_root(root: &'static [u8]) -> Result<Metadata> {
        let mut header = Reader::new(root, "the metadata root");
        if header.array()? != *b"BSJB" {
            return Err(header.malformed());
        }
        header = header.after(8)?;
        let length = header.u32()?;
        let version = Reader::new(header.bytes(length as usize)?, "the metadata version").terminated_str()?;
        let mut metadata = Metadata::empty(version);
        let mut counts = [0; TABLE_LIMIT];
        let (mut tables, mut is_delta) = (None, false);
        header.u16()?;
        for _ in 0..header.u16()? {
            let (offset, size, name) = (header.u32()?, header.u32()?, header.terminated_str()?);
            header.bytes(3 - name.len() % 4)?;
            let stream = Reader::at(root, offset as usize, "a metadata stream")?.bytes(size as usize)?;
            match name {
                "#~" | "#-" => tables = Some(stream),
                "#Strings" => metadata.strings = stream,
                "#US" => metadata.user_strings = stream,
                "#Blob" => metadata.blobs = stream,
                "#GUID" => metadata.guids = stream,
                "#JTD" => is_delta = true,
                "#Pdb" => {
                    // A PDB's indexes are as wide as its assembly's tables require.
                    let mut pdb = Reader::new(stream, "the #Pdb stream");
                    metadata.pdb_id = Some(pdb.array()?);
                    pdb.u32()?;
                    read_counts(pdb.u64()?, &mut pdb, &mut counts)?;
                }
                _ => {}
            }
        }
        metadata.read_tables(tables.ok_or(header.malformed())?, counts, is_delta)?;
        Ok(metadata)
    }

    fn read_tables(&mut self, stream: &'static [u8], mut counts: [u32; TABLE_LIMIT], is_delta: bool) -> Result<()> {
        const EXTRA_DATA: u8 = 0x40;
        let mut reader = Reader::at(stream, 4, "the table stream")?;
        let [major, minor, heaps, _] = reader.array()?;
        let present = reader.u64()?;
        self.table_version = (major, minor);
        self.sorted = reader.u64()?;
        read_counts(present, &mut reader, &mut counts)?;
        if heaps & EXTRA_DATA != 0 {
            reader.u32()?;
        }
        let is_wide = |storage| match storage {
            Storage::Fixed(size) => size == 4,
            _ if is_delta => true,
            Storage::Strings => heaps & 1 != 0,
            Storage::Guids => heaps & 2 != 0,
            Storage::Blobs => heaps & 4 != 0,
            Storage::Index(table) => counts[table as usize] > 0xFFFF,
            Storage::Coded(tables) => {
                let limit = 0xFFFF >> tag_bits(tables);
                tables.iter().flatten().any(|&table| counts[table as usize] > limit)
            }
        };
        for number in (0..TABLE_LIMIT).filter(|number| present >> number & 1 != 0) {
            let table = Table::from_number(number as u8).ok_or(reader.malformed())?;
            let view = &mut self.tables[number];
            for (index, &storage) in table.columns().iter().enumerate() {
                view.row_size += if is_wide(storage) { 4 } else { 2 };
                view.offsets[index + 1] = view.row_size;
            }
            view.rows = counts[number];
            view.data = reader.bytes(view.rows as usize * usize::from(view.row_size))?;
        }
        Ok(())
    }

    /// The PE file around this metadata, if there is one.
    pub fn image(&self) -> Option<&Image> {
        self.image.as_ref()
    }

    /// The runtime version that the compiler recorded, such as `v4.0.30319`.
    pub fn version(&self) -> &'static str {
        self.version
    }

    /// The major and minor version of the table stream.
    pub fn table_version(&self) -> (u8, u8) {
        self.table_version
    }

    /// A portable PDB's identifier.
    pub fn pdb_id(&self) -> Option<[u8; 20]> {
        self.pdb_id
    }

    #[inline]
    pub fn string(&self, offset: u32) -> Result<&'static str> {
        if offset == 0 {
            return Ok("");
        }
        match Reader::at(self.strings, offset as usize, "a name") {
            Ok(mut reader) => reader.terminated_str(),
            Err(error) => match self.edits() {
                Some(edits) => Reader::new(edits.heap(Heap::Strings, offset), "a name").terminated_str(),
                None => self.growable().ok_or(error)?.string(offset),
            },
        }
    }

    /// Whether a name column holds `text`. Faster than reading the name.
    #[inline]
    pub fn name_is(&self, column: Col<crate::column::Str>, token: Token, text: &str) -> bool {
        let Some(rest) = self.cell(column, token).ok().and_then(|offset| self.strings.get(offset as usize..)) else {
            return self.growable.is_some() && self.get(column, token) == Ok(text);
        };
        rest.get(text.len()).map_or(rest.is_empty() && text.is_empty(), |&end| end == 0)
            && rest.starts_with(text.as_bytes())
    }

    /// [`hash_name`] of a name column. Faster than reading the name.
    #[inline]
    pub fn name_hash(&self, column: Col<crate::column::Str>, token: Token) -> u32 {
        match self.cell(column, token).ok().and_then(|offset| self.strings.get(offset as usize..)) {
            Some(rest) => hash_name(rest),
            None => hash_name(self.get(column, token).unwrap_or_default().as_bytes()),
        }
    }

    #[inline]
    pub fn blob(&self, offset: u32) -> Result<&'static [u8]> {
        if offset == 0 {
            return Ok(&[]);
        }
        match Reader::at(self.blobs, offset as usize, "a blob") {
            Ok(mut reader) => reader.blob(),
            Err(error) => match self.edits() {
                Some(edits) => Reader::new(edits.heap(Heap::Blobs, offset), "a blob").blob(),
                None => self.growable().ok_or(error)?.bytes(offset),
            },
        }
    }

    pub fn guid(&self, index: u32) -> Result<[u8; 16]> {
        match (index, self.growable()) {
            (0, _) => Ok([0; 16]),
            (_, Some(growable)) => Reader::new(growable.bytes(index)?, "a GUID").array(),
            (_, None) => Reader::at(self.guids, (index as usize - 1) * 16, "a GUID")?.array(),
        }
    }

    /// The little-endian UTF-16 of an `ldstr` token. It may be unaligned.
    pub fn user_string_bytes(&self, token: Token) -> Result<&'static [u8]> {
        if token.tag() != Token::USER_STRING {
            return Err(MetadataError::BadToken(token));
        }
        let bytes = match (self.edits(), self.growable()) {
            (Some(edits), _) => Reader::new(edits.heap(Heap::UserStrings, token.row()), "a string literal").blob()?,
            (None, Some(growable)) => growable.bytes(token.row())?,
            (None, None) => Reader::at(self.user_strings, token.row() as usize, "a string literal")?.blob()?,
        };
        Ok(&bytes[..bytes.len() & !1])
    }

    pub fn user_string(&self, token: Token) -> Result<Vec<u16>> {
        Ok(self.user_string_bytes(token)?.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)).collect())
    }

    #[inline]
    pub fn row_count(&self, table: Table) -> u32 {
        match self.tables[table as usize].rows {
            0 => self.written().map_or(0, |growable| growable.row_count(table)),
            rows => rows,
        }
    }

    pub fn rows(&self, table: Table) -> Tokens {
        Tokens::run(table, 1..self.row_count(table) + 1)
    }

    /// Whether `token` names a row that exists.
    #[inline]
    pub fn contains(&self, token: Token) -> bool {
        token.table().is_some_and(|table| token.row().wrapping_sub(1) < self.row_count(table))
    }

    /// A cell as stored: a number, a heap offset or an encoded index.
    #[inline(always)]
    pub fn cell<C>(&self, column: Col<C>, token: Token) -> Result<u32> {
        let view = &self.tables[column.table as usize];
        if !token.is(column.table) || token.row().wrapping_sub(1) >= view.rows {
            return self.grown_cell(column.table, column.index, token).ok_or(MetadataError::BadToken(token));
        }
        Ok(view.cell(token.row(), column.index))
    }

    #[cold]
    fn grown_cell(&self, table: Table, column: usize, token: Token) -> Option<u32> {
        self.written()?.cell(table, column, token)
    }

    /// One column of one row.
    #[inline]
    pub fn get<C: Column>(&self, column: Col<C>, token: Token) -> Result<C::Value> {
        C::read(self, self.cell(column, token)?)
    }

    /// The rows whose `column` refers to `target`, by binary search where the table is ordered by that column.
    #[inline]
    pub fn find<C: Column<Value = Token>>(&self, column: Col<C>, target: Token) -> Tokens {
        C::STORAGE.encode(target).map(|cell| self.find_cell(column.table, column.index, cell)).unwrap_or_default()
    }

    fn find_cell(&self, table: Table, column: usize, wanted: u32) -> Tokens {
        if let Some(growable) = self.written() {
            return growable.find(table, column, wanted);
        }
        let view = &self.tables[table as usize];
        let matches = |&row: &u32| view.cell(row, column) == wanted;
        if table.key() == Some(column) && self.sorted >> table as u8 & 1 != 0 {
            let first = view.partition(column, |cell| cell < wanted);
            Tokens::run(table, first..first + (first..view.rows + 1).take_while(matches).count() as u32)
        } else {
            Tokens::scattered((1..view.rows + 1).filter(matches).map(|row| Token::new(table, row)).collect())
        }
    }

    pub(crate) fn members<C: Column<Value = Token>>(&self, list: MemberList<C>, owner: Token) -> Result<Tokens> {
        if let Some(growable) = self.written() {
            return self.cell(list.start, owner).map(|_| growable.members(owner, list.members));
        }
        let pointers = self.row_count(list.pointer.table);
        let limit = 1 + if pointers > 0 { pointers } else { self.row_count(list.members) };
        let start = self.cell(list.start, owner)?;
        let end = self.cell(list.start, Token(owner.0 + 1)).unwrap_or(limit).min(limit);
        if start == 0 || start >= end {
            return Ok(Tokens::default());
        }
        if pointers == 0 {
            return Ok(Tokens::run(list.members, start..end));
        }
        let members = Tokens::run(list.pointer.table, start..end).map(|row| self.get(list.pointer, row));
        members.collect::<Result<_>>().map(Tokens::scattered)
    }

    pub(crate) fn owner<C: Column<Value = Token>>(&self, list: MemberList<C>, member: Token) -> Result<Token> {
        let bad = MetadataError::BadToken(member);
        if !member.is(list.members) || !self.contains(member) {
            return Err(bad);
        }
        if let Some(growable) = self.written() {
            return growable.owner(member).ok_or(bad);
        }
        let position = match self.row_count(list.pointer.table) {
            0 => member.row(),
            _ => self.find(list.pointer, member).next().ok_or(bad)?.row(),
        };
        let after = self.tables[list.start.table as usize].partition(list.start.index, |start| start <= position);
        Token::new(list.start.table, after - 1).present().ok_or(bad)
    }
}

/// Of the bytes before the first zero, eight at a time.
#[inline]
pub fn hash_name(mut bytes: &[u8]) -> u32 {
    const ONES: u64 = u64::MAX / 0xFF;
    let mut hash = 0u64;
    loop {
        let last = || bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let word = bytes.first_chunk().map_or_else(last, |&chunk| u64::from_le_bytes(chunk));
        // Its lowest set bit is in the first byte that is zero.
        let zeros = word.wrapping_sub(ONES) & !word & ONES << 7;
        let kept = word & (zeros ^ zeros.wrapping_sub(1));
        hash = (hash.rotate_left(23) ^ kept).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        if zeros != 0 {
            return (hash >> 32) as u32;
        }
        bytes = &bytes[8..];
    }
}

fn read_counts(present: u64, reader: &mut Reader<'_>, counts: &mut [u32; TABLE_LIMIT]) -> Result<()> {
    for (_, count) in counts.iter_mut().enumerate().filter(|(number, _)| present >> number & 1 != 0) {
        *count = reader.u32()?;
        if *count >= Token::MAX_ROW {
            return Err(reader.malformed());
        }
    }
    Ok(())
}
