//! What the classes of hardware intrinsics have in common, whatever the processor.

use std::ops::Range;

use claret_ir::{Edge, Terminator, Ty, Value, Values};
use claret_isa::{Kind, Shape, Type, intrinsics};
use claret_types::known;

use super::Expansion;
use super::vectors::Element;
use crate::calls::Call;
use crate::method::Importer;
use crate::{Error, Result};

pub const UNKNOWN: Error = Error::Invalid("it uses a hardware intrinsic that Claret does not know");
pub const BYTE: Type = Type { shape: Shape::Scalar, kind: Kind::Unsigned, size: 1 };

impl Element {
    /// As the table of intrinsics knows a vector of these.
    pub(super) fn in_vector(self, ty: Ty) -> Type {
        self.described(Shape::Vector(ty.size()))
    }

    pub(super) fn described(self, shape: Shape) -> Type {
        let kind = match (self.is_float(), self.unsigned) {
            (true, _) => Kind::Float,
            (_, true) => Kind::Unsigned,
            _ => Kind::Signed,
        };
        Type { shape, kind, size: self.lanes.size() }
    }
}

pub fn describe(ty: claret_types::Type) -> Option<Type> {
    if let Some((element, vector)) = Element::of(ty) {
        return Some(element.in_vector(vector));
    }
    if ty.is_short_vector() {
        return Element::scalar(ty.arguments()[0]).map(|element| element.described(Shape::Vector(8)));
    }
    match ty.element() {
        Some(target) => Some(
            Element::scalar(target).map_or(Type { shape: Shape::Pointer, ..BYTE }, |it| it.described(Shape::Pointer)),
        ),
        None => Element::scalar(ty.underlying()).map(|element| element.described(Shape::Scalar)),
    }
}

/// Of the register that has it.
pub fn machine_type(ty: Type) -> Ty {
    match (ty.shape, ty.kind, ty.size) {
        (Shape::Vector(8), ..) => Ty::F64,
        (Shape::Vector(size), ..) => Ty::vector(size),
        (Shape::Scalar, Kind::Float, 4) => Ty::F32,
        (Shape::Scalar, Kind::Float, _) => Ty::F64,
        (Shape::Scalar, _, ..8) => Ty::I32,
        _ => Ty::I64,
    }
}

impl Importer<'_> {
    pub(super) fn hardware_intrinsic(&mut self, call: &Call) -> Result<Expansion> {
        let owner = call.method.owner();
        let outermost = std::iter::successors(Some(owner), |ty| ty.enclosing()).last().unwrap_or(owner);
        let (class, nested) = (outermost.name(), (outermost != owner).then(|| owner.name()));
        let is_supported = intrinsics::requirement(class, nested).is_some_and(|needs| self.reports(needs));
        if call.method.name() == "get_IsSupported" {
            return Ok(self.boolean(is_supported));
        }
        if !is_supported {
            return self.throw_by(&known::ThrowHelpers::ThrowPlatformNotSupportedException);
        }
        self.own_intrinsic(call, class)
    }

    /// Expands something for each number that an immediate may be, and chooses among those. Any other number throws.
    pub(super) fn for_each_constant(
        &mut self,
        given: Value,
        range: Range<u32>,
        mut expand: impl FnMut(&mut Self, u32) -> Result<Values>,
    ) -> Result<Values> {
        let (blocks, refusing, done) =
            (Vec::from_iter(range.clone().map(|_| self.b.new_block())), self.b.new_block(), self.b.new_block());
        let cases = std::iter::repeat_n(refusing, range.start as usize).chain(blocks.iter().copied());
        self.b.terminate(Terminator::Switch(given, cases.chain([refusing]).map(Edge::from).collect()));
        let mut values = Values::new();
        for (number, block) in range.zip(blocks) {
            self.b.switch_to(block);
            values = expand(self, number)?;
            self.b.jump(done, &values);
        }
        self.b.switch_to(refusing);
        self.throw_by(&known::ThrowHelpers::ThrowArgumentOutOfRangeException)?;
        self.b.switch_to(done);
        self.reachable = true;
        Ok(values.iter().map(|&value| self.b.function.add_param(done, self.b.ty(value))).collect())
    }
}
