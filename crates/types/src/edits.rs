//! Assemblies that hot reload may change, and the members that it adds to types that are already loaded.
//!
//! Those come after a type's own in its metadata, and are in none of its layouts or tables.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use claret_metadata::{Table, Token, Tokens};

use crate::{Assembly, Field, Interner, Method, Result, Type};

static ALLOWS_EDITS: AtomicBool = AtomicBool::new(false);

/// Makes the assemblies editable that are loaded from now on, and are built for debugging.
pub fn allow_edits() {
    ALLOWS_EDITS.store(true, Relaxed);
}

#[inline]
pub fn allows_edits() -> bool {
    ALLOWS_EDITS.load(Relaxed)
}

impl Assembly {
    #[inline]
    pub fn is_editable(self) -> bool {
        self.metadata().is_editable()
    }
}

impl Type {
    /// Of the `Field` or `MethodDef` table.
    pub(crate) fn added_rows(self, table: Table) -> Tokens {
        let Some(definition) = self.0.definition.filter(|it| it.assembly.is_editable()) else {
            return Tokens::default();
        };
        let metadata = definition.assembly.metadata();
        let (all, known) = match table {
            Table::Field => (metadata.fields_of(definition.token), &definition.fields),
            _ => (metadata.methods_of(definition.token), &definition.methods),
        };
        let mut added = all.unwrap_or_default();
        added.by_ref().take(known.len()).for_each(drop);
        added
    }

    pub fn added_methods(self) -> Result<Vec<Method>> {
        self.added_rows(Table::MethodDef).map(|token| self.method_by_token(token)).collect()
    }

    pub fn added_fields(self) -> Result<Vec<Field>> {
        self.added_rows(Table::Field).map(|token| self.added_field(token)).collect()
    }

    pub(crate) fn added_field(self, token: Token) -> Result<Field> {
        static ALL: Interner<(Type, Token), Field> = Interner::new();
        if let Some(field) = ALL.get(&(self, token)) {
            return Ok(field);
        }
        if self.added_rows(Table::Field).index_of(token).is_none() {
            return Err(self.assembly().bad_token(token));
        }
        let field = Field::new(self, token, Field::ADDED)?;
        if self.is_value_type() && !field.is_static() {
            return Err(self.invalid(format_args!("the field '{}' has been added to a struct", field.name())));
        }
        Ok(ALL.publish_for(self.lifetime(), (self, token), field))
    }
}

impl Field {
    /// Whether it is one of those, and needs somewhere to keep its value.
    pub fn is_kept_apart(self) -> bool {
        self.index() == Field::ADDED as usize && !self.has_rva() && !self.is_literal()
    }

    /// The overlay's method that gives the array whose one element is the value of such a field.
    pub fn keeper(self) -> Result<Method> {
        self.loader().overlay_type("Claret", "AddedFields")?.method("Cell", 4)
    }
}
