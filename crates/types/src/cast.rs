//! Which types an object can be cast to (I.8.7).

use claret_metadata::GenericParamFlags;
use smallvec::SmallVec;

use crate::known;
use crate::recursion::MAX_DEPENDENCY_DEPTH;
use crate::{Result, Type, TypeKind};

impl Type {
    /// Whether an object of this type, boxed if it is a value type, is also a `target`. `Nullable<T>` gets no special
    /// treatment.
    pub fn can_cast_to(self, target: Type) -> Result<bool> {
        Cast::default().object(self, target)
    }

    /// The same, or `None` if each object decides for itself, through `IDynamicInterfaceCastable`, or if the bindings of
    /// placeholders do.
    pub fn decides_cast_to(self, target: Type) -> Result<Option<bool>> {
        let passes = self.can_cast_to(target)?;
        if !passes && (self.has_placeholders() || target.has_placeholders()) {
            // A value is only of its own type, or of a base class or an interface.
            let is_settled = self.is_value_type() && target.is_value_type() && !self.may_become(target);
            return Ok(is_settled.then_some(false));
        }
        if passes || !target.is_interface() || !self.is_reference() {
            return Ok(Some(passes));
        }
        let is_dynamic = |it: &Type| it.is(&known::IDynamicInterfaceCastable);
        Ok(if self.definition().interfaces()?.iter().any(is_dynamic) { None } else { Some(false) })
    }

    /// Whether an array of this type can be used as an array of `target`.
    pub fn is_element_compatible_with(self, target: Type) -> Result<bool> {
        Cast::default().element(self, target)
    }

    /// Whether it is `target`, or another instantiation of the same definition that variance converts to it.
    pub(crate) fn is_variant_of(self, target: Type) -> Result<bool> {
        Cast::default().variant(self, target)
    }
}

/// The questions being answered. One that depends on itself has the answer no.
#[derive(Default)]
struct Cast {
    pending: SmallVec<[(Type, Type); 4]>,
}

impl Cast {
    fn object(&mut self, source: Type, target: Type) -> Result<bool> {
        if source == target {
            return Ok(true);
        }
        if self.pending.contains(&(source, target)) {
            return Ok(false);
        }
        if self.pending.len() >= MAX_DEPENDENCY_DEPTH {
            return Err(source.invalid("deciding a cast from it expands without end"));
        }
        self.pending.push((source, target));
        let answer = self.distinct(source, target);
        self.pending.pop();
        answer
    }

    fn distinct(&mut self, source: Type, target: Type) -> Result<bool> {
        use TypeKind::*;
        let core = source.loader().core();
        match (*source.kind(), *target.kind()) {
            (Parameter { .. }, _) => self.parameter(source, target),
            (Vector(from), Vector(to)) | (ByRef(from), ByRef(to)) | (Pointer(from), Pointer(to)) => {
                self.element(from, to)
            }
            (Vector(from) | Array(from, _), Array(to, rank)) => Ok(source.rank() == rank && self.element(from, to)?),
            (ByRef(_) | Pointer(_) | FnPointer(_), _) => Ok(false),
            (_, Vector(_) | Array(..) | ByRef(_) | Pointer(_) | FnPointer(_) | Parameter { .. }) => Ok(false),
            (Vector(from), _) if target.is_interface() && !target.arguments().is_empty() => {
                let is_implemented = source.loader().vector_interfaces()?.contains(&target.definition());
                Ok(is_implemented && self.element(from, target.arguments()[0])?)
            }
            (Vector(_) | Array(..), _) => self.object(core.array, target),
            _ if target == core.object || self.variant(source, target)? => Ok(true),
            _ if target.is_interface() => {
                for interface in source.interfaces_like(target)? {
                    if self.variant(interface?.1, target)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            _ => source.derives_from(target),
        }
    }

    fn parameter(&mut self, source: Type, target: Type) -> Result<bool> {
        let core = source.loader().core();
        let is_value = source.parameter_flags().contains(GenericParamFlags::VALUE_TYPE);
        if target == core.object || target == core.value_type && is_value {
            return Ok(true);
        }
        for &constraint in source.constraints()? {
            if self.object(constraint, target)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn reference(&mut self, source: Type, target: Type) -> Result<bool> {
        Ok(source == target || source.is_known_reference()? && self.object(source, target)?)
    }

    fn element(&mut self, source: Type, target: Type) -> Result<bool> {
        match (source.primitive(), target.primitive()) {
            (Some(source), Some(target)) => Ok(source.signed() == target.signed()),
            _ => self.reference(source, target),
        }
    }

    fn variant(&mut self, source: Type, target: Type) -> Result<bool> {
        if source == target || !target.has_variance() || source.definition() != target.definition() {
            return Ok(source == target);
        }
        let arguments = source.arguments().iter().zip(target.arguments());
        for (parameter, (&from, &to)) in target.definition().arguments().iter().zip(arguments) {
            let fits = match parameter.parameter_flags() {
                flags if flags.contains(GenericParamFlags::COVARIANT) => self.reference(from, to)?,
                flags if flags.contains(GenericParamFlags::CONTRAVARIANT) => self.reference(to, from)?,
                _ => from == to,
            };
            if !fits {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
