//! The rules for fields (II.16, II.22.15).

use claret_metadata::FieldFlags;

use crate::field::Content;
use crate::{Field, Result, Type};

/// .NET counts a type's static fields in 16 bits, and likewise its instance fields with those that it inherits.
const MOST_FIELDS: usize = u16::MAX as usize;

impl Type {
    /// Adds the value types that its fields hold to `needs`. The class of a reference may even be missing.
    pub(super) fn check_fields(self, needs: &mut Vec<Type>) -> Result<()> {
        let fields = self.fields()?;
        for &field in fields {
            self.check_field(field, needs)?;
        }
        let instance_fields = fields.iter().filter(|field| !field.is_static()).count();
        if self.is_interface() && instance_fields > 0 {
            return Err(self.error("Instance Field in an Interface.".into()));
        }
        if self.is_enum() && instance_fields > 1 {
            return Err(self.fault("has a field of an illegal type"));
        }
        if self.is_delegate() && self.has_variance() && instance_fields > 0 {
            return Err(self.invalid("it declares a field in a covariant type"));
        }
        self.check_field_counts(instance_fields)?;
        self.check_layout_kind()?;
        if !self.is_interface() && !self.is_open() {
            self.layout()?;
        }
        Ok(())
    }

    fn check_field_counts(self, mut instance_fields: usize) -> Result<()> {
        let statics = self.fields()?.iter().filter(|field| field.is_static() && !field.is_literal()).count();
        if instance_fields > 0
            && let Some(parent) = self.parent()?
        {
            for base in parent.ancestors()? {
                instance_fields += base.fields()?.iter().filter(|field| !field.is_static()).count();
            }
        }
        if instance_fields.max(statics) > MOST_FIELDS {
            return Err(self.error("Internal limitation: too many fields.".into()));
        }
        Ok(())
    }

    fn check_field(self, field: Field, needs: &mut Vec<Type>) -> Result<()> {
        if field.flags().contains(FieldFlags::LITERAL | FieldFlags::INIT_ONLY) {
            return Err(self.error("Field is Literal and InitOnly.".into()));
        }
        if field.flags().contains(FieldFlags::ACCESS_MASK) {
            return Err(self.error("Invalid Field Access Flags.".into()));
        }
        if field.is_literal() {
            return Ok(());
        }
        let ty = match field.content()? {
            Content::Reference | Content::Pointer => return Ok(()),
            Content::ByRef => return field.check_stays_on_stack(),
            Content::Value(ty) => ty,
        };
        if ty.is_byref_like() {
            field.check_stays_on_stack()?;
        }
        if ty == self && !field.is_static() {
            return Err(self.invalid("it contains itself"));
        }
        if ty.is_value_type() && ty.primitive().is_none() {
            self.require_access_to(ty, needs)?;
        }
        needs.push(ty);
        Ok(())
    }
}
