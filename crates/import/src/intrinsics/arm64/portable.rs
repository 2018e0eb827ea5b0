//! `Vector64<T>`, and the methods of the other portable vector classes that are made of this processor's own instructions.

use claret_ir::{Access, Barrier, Lanes, Mem, Ty, Value, VectorOp};
use claret_isa::Shape;
use claret_isa::intrinsics::Method;
use claret_types::Type;

use crate::Result;
use crate::calls::Call;
use crate::intrinsics::Expansion;
use crate::intrinsics::vectors::Element;
use crate::method::Importer;

/// What does not give the same in each half of a vector that has a `Vector64` in both. Its IL is used.
const ACROSS_LANES: [&str; 10] = [
    "Widen",
    "Narrow",
    "ExtractMostSignificantBits",
    "get_Count",
    "GetElement",
    "WithElement",
    "Shuffle",
    "Sum",
    "Dot",
    "Create",
];

impl Importer<'_> {
    /// A method that takes or gives a `Vector64<T>`, or is one of its own.
    pub(in crate::intrinsics) fn short_vector_method(&mut self, call: &Call) -> Result<Expansion> {
        let (name, signature) = (call.method.name(), call.method.signature()?);
        let types = signature.params.iter().copied().chain([signature.ret, call.method.owner()]);
        let element_of = |ty: Type| Element::scalar(*ty.arguments().first()?);
        let is_known = |ty: Type| {
            ty.arguments().is_empty()
                || element_of(ty).is_some() && (ty.is_short_vector() || ty.fills_vector_register())
        };
        let Some(element) =
            types.clone().find_map(element_of).filter(|_| call.method.is_static() && types.clone().all(is_known))
        else {
            return Ok(Expansion::No);
        };
        let mut args = self.vector_arguments(call)?;
        let has_both_widths = types.clone().any(Type::fills_vector_register);
        let result = match (name, &args[..]) {
            ("GetLower" | "GetUpper", &[vector]) => Some(self.lane(vector, Lanes::F64, (name == "GetUpper").into())),
            ("WithLower" | "WithUpper", &[vector, half]) => {
                Some(self.with_lane(vector, Lanes::F64, (name == "WithUpper").into(), half))
            }
            ("ToVector128", _) | ("Create", &[_, _]) if has_both_widths => {
                Some(self.gather(Lanes::F64, Ty::V128, &args))
            }
            ("ToVector128Unsafe" | "Create", &[half]) if has_both_widths => Some(self.widened(half)),
            _ if has_both_widths => None,
            (_, &[vector]) if name.starts_with("As") => Some(vector),
            ("Load" | "LoadUnsafe" | "LoadAligned", _) => {
                let address = self.vector_address(element, &args);
                Some(self.b.load(Mem::F64, address, 0, Access::Plain))
            }
            ("Store" | "StoreUnsafe" | "StoreAligned", &[vector, ref place @ ..]) => {
                let address = self.vector_address(element, place);
                self.b.store(Mem::F64, address, 0, vector, Barrier::None);
                return Ok(Expansion::Done);
            }
            _ if name.starts_with("Create")
                && signature.params.iter().all(|&param| Element::scalar(param).is_some()) =>
            {
                self.create_vector(name, element.lanes, Ty::V128, &args)
            }
            _ if name.starts_with("Load") || ACROSS_LANES.iter().any(|start| name.starts_with(start)) => None,
            _ => {
                for (arg, _) in args.iter_mut().zip(&signature.params).filter(|(_, param)| param.is_short_vector()) {
                    *arg = self.widened(*arg);
                }
                self.vector_value(name, element, Ty::V128, &args)
            }
        };
        let Some(mut value) = result else { return Ok(Expansion::No) };
        if signature.ret.is_short_vector() && self.b.ty(value) == Ty::V128 {
            value = self.fitted(Ty::F64, value);
        }
        Ok(self.vector_result(signature.ret, value)?.into())
    }

    /// The conversions of floats, which all saturate.
    pub(in crate::intrinsics) fn native_operation(
        &mut self,
        name: &str,
        element: Element,
        ty: Ty,
        args: &[Value],
    ) -> Option<Value> {
        let (own, floats) = (element.in_vector(ty), Element { lanes: Lanes::F32, unsigned: false });
        let (doubles, two_floats) =
            (Element { lanes: Lanes::F64, ..floats }.in_vector(ty), floats.described(Shape::Vector(8)));
        let convert = |this: &mut Self, name: &str, params: &[_], result, args: &[Value]| {
            this.instruction(Method { name, params, result }, args, 0)
        };
        match (name.trim_end_matches("Native"), element.lanes) {
            ("ConvertToSingle" | "ConvertToDouble", _) => convert(self, name, &[own], own, args),
            (name, _) if name.starts_with("ConvertTo") => {
                convert(self, &format!("{name}RoundToZero"), &[own], own, args)
            }
            ("WidenLower", Lanes::F32) => convert(self, "ConvertToDoubleLower", &[own], doubles, args),
            ("WidenUpper", Lanes::F32) => convert(self, "ConvertToDoubleUpper", &[own], doubles, args),
            ("Narrow", Lanes::F64) => {
                let lower = convert(self, "ConvertToSingleLower", &[own], two_floats, &args[..1])?;
                convert(self, "ConvertToSingleUpper", &[two_floats, own], floats.in_vector(ty), &[lower, args[1]])
            }
            _ => None,
        }
    }

    /// Those of wider lanes than bytes are left to their IL.
    pub(in crate::intrinsics) fn variable_shuffle(
        &mut self,
        _clears: bool,
        lanes: Lanes,
        vector: Value,
        indexes: Value,
    ) -> Option<Value> {
        (lanes == Lanes::I8).then(|| self.lane_op(VectorOp::Swizzle, lanes, &[vector, indexes]))
    }

    /// No register holds a wide vector.
    pub(in crate::intrinsics) fn constant_shuffle(&mut self, _vector: Value, _sources: &[Option<u8>]) -> Option<Value> {
        None
    }
}
