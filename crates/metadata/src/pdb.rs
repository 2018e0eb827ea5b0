//! What a portable PDB says of a method. Its tokens are those of its assembly's `MethodDef` rows.

use std::ops::Range;

use crate::{Metadata, Reader, Result, Table, Token, Tokens, col};

/// The kinds of custom information, as GUIDs are stored.
const AWAITS: u128 = 0xF872_1017_4FF9_2A9C_401A_E925_54FD_2AC5;
const HOISTED_SCOPES: u128 = 0x71DF_3056_BC68_62BE_4874_F8C7_6DA9_A61E;

/// A line and a column, each from 1.
pub type Position = (u32, u32);

/// The IL from here to the next point is that of a statement, or else is hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SequencePoint {
    pub il_offset: u32,
    pub statement: Option<Statement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statement {
    pub document: Token,
    pub start: Position,
    pub end: Position,
}

/// The IL offsets at which a state machine leaves for an `await`, and comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Await {
    pub yields: u32,
    pub resumes: u32,
}

impl Metadata {
    pub fn document_name(&self, document: Token) -> Result<String> {
        let mut reader = Reader::new(self.get(col::document::name, document)?, "a document's name");
        let (separator, mut parts) = (reader.array::<1>()?, Vec::new());
        while !reader.is_empty() {
            parts.push(self.blob(reader.compressed()?)?);
        }
        let separator = if separator == [0] { &[][..] } else { &separator };
        Ok(String::from_utf8_lossy(&parts.join(separator)).into_owned())
    }

    /// In order of IL offset.
    pub fn sequence_points(&self, method: Token) -> Result<Vec<SequencePoint>> {
        let row = Token::new(Table::MethodDebugInformation, method.row());
        let Some(row) = self.method_debug_information(row).ok().filter(|row| !row.sequence_points.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut reader = Reader::new(row.sequence_points, "sequence points");
        let _local_signature = reader.compressed()?;
        let next_document = |reader: &mut Reader| reader.compressed().map(|row| Token::new(Table::Document, row));
        let mut document = row.document.present().map_or_else(|| next_document(&mut reader), Ok)?;
        let (mut points, mut il_offset, mut last) = (Vec::new(), 0u32, None::<Position>);
        while !reader.is_empty() {
            let step = reader.compressed()?;
            if step == 0 && !points.is_empty() {
                document = next_document(&mut reader)?;
                continue;
            }
            il_offset = il_offset.wrapping_add(step);
            let lines = reader.compressed()?;
            let columns = if lines == 0 { reader.compressed()? as i32 } else { reader.compressed_signed()? };
            if lines == 0 && columns == 0 {
                points.push(SequencePoint { il_offset, statement: None });
                continue;
            }
            let start = match last {
                None => (reader.compressed()?, reader.compressed()?),
                Some((line, column)) => (
                    line.wrapping_add_signed(reader.compressed_signed()?),
                    column.wrapping_add_signed(reader.compressed_signed()?),
                ),
            };
            last = Some(start);
            let end = (start.0.wrapping_add(lines), start.1.wrapping_add_signed(columns));
            points.push(SequencePoint { il_offset, statement: Some(Statement { document, start, end }) });
        }
        Ok(points)
    }

    /// The methods that may have statements in a document.
    pub fn methods_in(&self, document: Token) -> impl Iterator<Item = Token> {
        let column = col::method_debug_information::document;
        let rows = self.rows(Table::MethodDebugInformation);
        let rows = rows.filter(move |&row| self.get(column, row).is_ok_and(|own| own == document || own.is_nil()));
        rows.map(|row| Token::new(Table::MethodDef, row.row()))
    }

    /// The index and the name of each local that is in scope at an offset.
    pub fn locals_at(&self, method: Token, il_offset: u32) -> Result<Vec<(usize, &'static str)>> {
        const IS_HIDDEN: u16 = 1;
        let mut locals = Vec::new();
        for token in self.find(col::local_scope::method, method) {
            let scope = self.local_scope(token)?;
            if il_offset.wrapping_sub(scope.start) >= scope.length {
                continue;
            }
            let limit = self.row_count(Table::LocalVariable) + 1;
            let end = self.cell(col::local_scope::variable_list, Token(token.0 + 1)).unwrap_or(limit).min(limit);
            for row in Tokens::run(Table::LocalVariable, scope.variable_list.row()..end) {
                let local = self.local_variable(row)?;
                locals.extend((local.flags & IS_HIDDEN == 0).then_some((local.index.into(), local.name)));
            }
        }
        Ok(locals)
    }

    /// The method that the programmer wrote, for a state machine's `MoveNext`.
    pub fn kickoff_of(&self, move_next: Token) -> Result<Option<Token>> {
        self.lookup(col::state_machine_method::move_next, move_next, col::state_machine_method::kickoff)
    }

    pub fn move_next_of(&self, kickoff: Token) -> Result<Option<Token>> {
        self.lookup(col::state_machine_method::kickoff, kickoff, col::state_machine_method::move_next)
    }

    fn custom_information(&self, method: Token, kind: u128) -> Result<Option<Reader<'static>>> {
        for token in self.find(col::custom_debug_information::parent, method) {
            let row = self.custom_debug_information(token)?;
            if u128::from_le_bytes(row.kind) == kind {
                return Ok(Some(Reader::new(row.value, "a method's debugging information")));
            }
        }
        Ok(None)
    }

    /// `None` unless it is the `MoveNext` of an async method. They are in the order of its states.
    pub fn awaits(&self, method: Token) -> Result<Option<Vec<Await>>> {
        let Some(mut reader) = self.custom_information(method, AWAITS)? else { return Ok(None) };
        let (_catch_handler, mut awaits) = (reader.u32()?, Vec::new());
        while !reader.is_empty() {
            awaits.push(Await { yields: reader.u32()?, resumes: reader.u32()? });
            reader.compressed()?;
        }
        Ok(Some(awaits))
    }

    /// The IL offsets at which each local that is a field of the state machine is in scope. The field's name ends with
    /// its place here, from 1.
    pub fn hoisted_scopes(&self, method: Token) -> Result<Vec<Range<u32>>> {
        let (Some(mut reader), mut scopes) = (self.custom_information(method, HOISTED_SCOPES)?, Vec::new()) else {
            return Ok(Vec::new());
        };
        while !reader.is_empty() {
            let (start, length) = (reader.u32()?, reader.u32()?);
            scopes.push(start..start.saturating_add(length));
        }
        Ok(scopes)
    }
}
