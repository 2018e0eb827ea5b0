//! Which parts of a file matter to a runtime that ignores its native code.

use std::ops::Range;

use crate::{Metadata, Result, Table, col};

/// A fat header, and the padding and header of a section of clauses.
const BODY_OVERHEAD: usize = 12 + 3 + 4;
const FAT_CLAUSE_SIZE: usize = 24;

impl Metadata {
    /// In no order, and they may overlap. Most of a ReadyToRun file is in none of them; any other file is whole.
    pub fn ranges_in_use(&self) -> Result<Vec<Range<usize>>> {
        let image = self.require_image()?;
        if !image.is_ready_to_run() {
            return Ok(Vec::from_iter(Some(0..image.bytes().len())));
        }
        let mut ranges = image.directories_in_use()?;
        let mut add = |rva: u32, size: usize| {
            let rest = image.at(rva)?;
            ranges.push(image.range_of(&rest[..size.min(rest.len())]));
            Ok(())
        };
        for method in self.rows(Table::MethodDef) {
            if let Some(body) = self.method_body(method)? {
                let size = BODY_OVERHEAD + body.code.len() + FAT_CLAUSE_SIZE * body.clauses()?.len();
                add(self.get(col::method_def::rva, method)?, size)?;
            }
        }
        // A field's data is a number, or a struct that states its size.
        let mut largest = 16;
        for layout in self.rows(Table::ClassLayout) {
            largest = largest.max(self.get(col::class_layout::size, layout)? as usize);
        }
        for field in self.rows(Table::FieldRva) {
            add(self.get(col::field_rva::rva, field)?, largest)?;
        }
        Ok(ranges)
    }
}
