//! `Vector128<T>`, `Vector256<T>`, `Vector512<T>` and `Vector<T>`. Whatever is not expanded here has IL that works on halves,
//! or lane by lane.
//!
//! A vector wider than 128 bits is passed and kept like any large struct. Each operation loads and stores it whole, and
//! the optimizer joins those up.

mod lanes;

use claret_ir::{Access, Barrier, Cond, Lanes, Mem, Ty, Value, VectorOp};
use claret_isa::Processor;
use claret_types::{Primitive, Shape, Type};

use super::Expansion;
use crate::Result;
use crate::calls::Call;
use crate::item::Item;
use crate::method::Importer;

/// The element type of the vectors that a method works on.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub lanes: Lanes,
    pub unsigned: bool,
}

impl Element {
    /// With the vector's own type, if a register can hold it.
    pub fn of(vector: Type) -> Option<(Element, Ty)> {
        let &[ty] = vector.arguments() else { return None };
        Some((Element::scalar(ty)?, vector.as_simd_vector()?.ty()))
    }

    pub fn scalar(ty: Type) -> Option<Element> {
        let (lanes, unsigned) = match ty.primitive().filter(|_| !ty.is_enum())? {
            Primitive::I8 => (Lanes::I8, false),
            Primitive::U8 => (Lanes::I8, true),
            Primitive::I16 => (Lanes::I16, false),
            Primitive::U16 => (Lanes::I16, true),
            Primitive::I32 => (Lanes::I32, false),
            Primitive::U32 => (Lanes::I32, true),
            Primitive::I64 | Primitive::ISize => (Lanes::I64, false),
            Primitive::U64 | Primitive::USize => (Lanes::I64, true),
            Primitive::F32 => (Lanes::F32, false),
            Primitive::F64 => (Lanes::F64, false),
            Primitive::Void | Primitive::Bool | Primitive::Char => return None,
        };
        Some(Element { lanes, unsigned })
    }

    pub fn lanes_of(size: u32, is_float: bool) -> Lanes {
        match (size, is_float) {
            (1, _) => Lanes::I8,
            (2, _) => Lanes::I16,
            (4, false) => Lanes::I32,
            (4, true) => Lanes::F32,
            (_, false) => Lanes::I64,
            (_, true) => Lanes::F64,
        }
    }

    pub fn is_float(self) -> bool {
        !self.lanes.ty().is_integer()
    }

    fn by_sign(self, signed: VectorOp, unsigned: VectorOp) -> VectorOp {
        if self.unsigned { unsigned } else { signed }
    }

    /// The one operation that does what a method of this name does.
    fn operation(self, name: &str) -> Option<VectorOp> {
        use VectorOp::*;
        let (is_float, is_small) = (self.is_float(), self.lanes.size() <= 2);
        Some(match name {
            "op_Addition" | "Add" => Add,
            "op_Subtraction" | "Subtract" => Sub,
            "op_Multiply" | "Multiply" => Mul,
            "op_Division" | "Divide" if is_float => Div,
            "op_UnaryNegation" | "Negate" => Neg,
            "op_BitwiseAnd" | "BitwiseAnd" => And,
            "op_BitwiseOr" | "BitwiseOr" => Or,
            "op_ExclusiveOr" | "Xor" => Xor,
            "op_LeftShift" | "ShiftLeft" if !is_float => Shl,
            "op_RightShift" | "ShiftRightArithmetic" if !is_float => self.by_sign(Shr, ShrUn),
            "op_UnsignedRightShift" | "ShiftRightLogical" if !is_float => ShrUn,
            "AndNot" => AndNot,
            "ConditionalSelect" => Select,
            "Abs" if !self.unsigned => Abs,
            "Sqrt" | "SquareRoot" if is_float => Sqrt,
            "Floor" if is_float => Floor,
            "Ceiling" if is_float => Ceiling,
            "Min" | "MinNative" => self.by_sign(Min, MinUn),
            "Max" | "MaxNative" => self.by_sign(Max, MaxUn),
            "AddSaturate" if is_small => self.by_sign(AddSaturate, AddSaturateUn),
            "SubtractSaturate" if is_small => self.by_sign(SubSaturate, SubSaturateUn),
            "ExtractMostSignificantBits" => SignBits,
            "Truncate" if is_float => RoundToZero,
            "WidenLower" if !is_float => self.by_sign(WidenLower, WidenLowerUn),
            "WidenUpper" if !is_float => self.by_sign(WidenUpper, WidenUpperUn),
            "Narrow" if !is_float => Narrow,
            "ConvertToSingle" if self.lanes == Lanes::I32 && !self.unsigned => ToFloat,
            "ConvertToInt32" => ToInteger,
            _ => return None,
        })
    }
}

/// Whether a struct is `Vector2` or `Vector3`.
fn is_floats(ty: Type) -> bool {
    matches!(ty.shape(), Ok(shape @ Shape::Parts(_)) if shape.parts().all(|(_, mem)| mem == Mem::F32))
}

impl Importer<'_> {
    pub(super) fn vector_method(&mut self, call: &Call) -> Result<Expansion> {
        let (name, owner, signature) = (call.method.name(), call.method.owner(), call.method.signature()?);
        if name == "get_IsHardwareAccelerated" {
            let bits = owner.name().trim_start_matches("Vector").parse().unwrap_or(128);
            let is_accelerated = Processor::to_accelerate(bits).is_some_and(|needs| self.reports(needs));
            return Ok(self.boolean(is_accelerated));
        }
        let types = signature.params.iter().copied().chain([signature.ret, owner]);
        #[cfg(target_arch = "aarch64")]
        if types.clone().any(Type::is_short_vector) {
            return self.short_vector_method(call);
        }
        // A mask may have other lanes than the vectors that it chooses from, but those do not matter then.
        let Some((element, _)) = types.clone().find_map(Element::of) else { return Ok(Expansion::No) };
        let vectors = || types.clone().filter_map(Element::of).map(|(_, ty)| ty);
        let widest = vectors().max_by_key(|ty| ty.size()).expect("there is one");
        let is_other_struct = |ty: Type| !ty.arguments().is_empty() && Element::of(ty).is_none();
        if !call.method.is_static()
            || types.clone().any(is_other_struct)
            || widest.size() > self.processor().arithmetic_size()
        {
            return Ok(Expansion::No);
        }
        let is_one_width = vectors().all(|ty| ty == widest);
        if name.starts_with("As") && is_one_width {
            return Ok(self.reinterpret(signature.params[0], signature.ret, &call.arguments[0]));
        }
        let args = self.vector_arguments(call)?;
        if matches!(name, "Store" | "StoreUnsafe" | "StoreAligned") {
            let address = self.vector_address(element, &args[1..]);
            self.b.store(widest.mem(), address, 0, args[0], Barrier::None);
            return Ok(Expansion::Done);
        }
        let takes_elements = signature.params.iter().all(|&param| Element::scalar(param).is_some());
        let result = match Element::of(signature.ret) {
            Some((_, to)) if !is_one_width => self.change_width(name, to, &args),
            _ if name.starts_with("Create") && takes_elements => self.create_vector(name, element.lanes, widest, &args),
            _ => self.vector_value(name, element, widest, &args),
        };
        result.map_or(Ok(Expansion::No), |value| Ok(self.vector_result(signature.ret, value)?.into()))
    }

    /// The arguments' registers, with each wide vector in one.
    pub(super) fn vector_arguments(&mut self, call: &Call) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for argument in call.arguments {
            match *argument {
                Item::Memory(ty, address) if let Some(mem) = ty.as_simd_vector() => {
                    values.push(self.b.load(mem, address, 0, Access::Plain));
                }
                _ => values.extend(argument.registers()),
            }
        }
        Ok(values)
    }

    pub(super) fn vector_result(&mut self, ty: Type, value: Value) -> Result<Item> {
        Ok(match ty.shape()? {
            Shape::Scalar(mem) if mem.ty().is_integer() => {
                let value = if mem.ty() == Ty::I64 { self.b.widen(value, true) } else { value };
                self.narrow(value, mem).into()
            }
            Shape::Memory(_) => {
                let address = self.temporary(ty)?;
                self.b.store(self.b.ty(value).mem(), address, 0, value, Barrier::None);
                Item::Memory(ty, address)
            }
            _ => Self::assemble(ty, &mut [value].into_iter())?,
        })
    }

    fn reinterpret(&mut self, from: Type, to: Type, item: &Item) -> Expansion {
        let values = item.registers();
        let parts = match (from.fills_vector_register(), to.fills_vector_register()) {
            (true, true) => values.into(),
            (false, true) if is_floats(from) => [self.gather(Lanes::F32, Ty::V128, values)].into_iter().collect(),
            (true, false) if is_floats(to) => {
                let count = to.shape().map_or(0, |shape| shape.parts().count() as u32);
                (0..count).map(|index| self.lane(values[0], Lanes::F32, index)).collect()
            }
            (false, false) if from.as_simd_vector().is_some() && from.as_simd_vector() == to.as_simd_vector() => {
                return Item::Memory(to, values[0]).into();
            }
            _ => return Expansion::No,
        };
        Item::Parts(to, parts).into()
    }

    /// A pointer or byref, and perhaps an offset in elements.
    pub(super) fn vector_address(&mut self, element: Element, args: &[Value]) -> Value {
        let Some(&offset) = args.get(1) else {
            self.b.null_check(args[0]);
            return args[0];
        };
        // The access can then perform the check, and only the place that is accessed need exist.
        let address = self.scaled(args[0], offset, element.lanes.size());
        self.b.null_check(address);
        address
    }

    pub(super) fn vector_value(&mut self, name: &str, element: Element, ty: Ty, args: &[Value]) -> Option<Value> {
        let lanes = element.lanes;
        if let Some(value) = self.native_operation(name, element, ty, args) {
            return Some(value);
        }
        if let Some(op) = element.operation(name) {
            // Some overloads take a scalar for one of the vectors.
            let wanted = op.signature(lanes, ty).0;
            if args.iter().zip(&wanted).any(|(&value, ty)| self.b.ty(value).is_vector() && !ty.is_vector()) {
                return None;
            }
            let splat = |(&value, to)| if self.b.ty(value) == to { value } else { self.splat(lanes, to, value) };
            let args = Vec::from_iter(args.iter().zip(wanted).map(splat));
            return Some(self.lane_op(op, lanes, &args));
        }
        let count = ty.size() / lanes.size();
        let index = args.get(1).and_then(|&index| u32::try_from(self.b.integer(index)?).ok()).filter(|&it| it < count);
        Some(match (name, args) {
            ("get_Count", []) => self.b.i32(count as i32),
            ("get_IsSupported", []) => self.b.i32(1),
            ("get_Zero", []) => self.b.constant(ty, 0),
            ("get_AllBitsSet", []) => self.all_bits(ty),
            ("get_Indices", []) => self.indices(lanes, ty),
            ("op_Explicit" | "op_UnaryPlus", &[vector]) => vector,
            ("op_OnesComplement" | "OnesComplement", &[vector]) => {
                let ones = self.all_bits(ty);
                self.lane_op(VectorOp::Xor, Lanes::I8, &[vector, ones])
            }
            ("Load" | "LoadUnsafe" | "LoadAligned" | "LoadAlignedNonTemporal", _) => {
                let address = self.vector_address(element, args);
                self.b.load(ty.mem(), address, 0, Access::Plain)
            }
            ("ToScalar", &[vector]) => self.lane(vector, lanes, 0),
            ("GetElement", &[vector, _]) => self.lane(vector, lanes, index?),
            ("WithElement", &[vector, _, value]) => self.with_lane(vector, lanes, index?, value),
            ("Shuffle" | "ShuffleNative", &[vector, indexes]) => {
                self.shuffle(name == "Shuffle", lanes, vector, indexes)?
            }
            ("Round", &[vector]) if element.is_float() => self.lane_op(VectorOp::RoundToEven, lanes, &[vector]),
            ("MultiplyAddEstimate" | "FusedMultiplyAdd", &[_, _, _]) if element.is_float() && self.fuses() => {
                self.lane_op(VectorOp::MultiplyAdd, lanes, args)
            }
            ("MultiplyAddEstimate", &[a, b, c]) => {
                let product = self.lane_op(VectorOp::Mul, lanes, &[a, b]);
                self.lane_op(VectorOp::Add, lanes, &[product, c])
            }
            ("Sum", &[vector]) => self.sum(lanes, vector),
            ("Dot", &[a, b]) => {
                let products = self.lane_op(VectorOp::Mul, lanes, &[a, b]);
                self.sum(lanes, products)
            }
            (_, &[a, b]) if self.b.ty(b) == ty => self.compare_vectors(name, element, a, b)?,
            _ => return None,
        })
    }

    /// A mask, or for names that end in `All` or `Any`, a Boolean.
    fn compare_vectors(&mut self, name: &str, element: Element, a: Value, b: Value) -> Option<Value> {
        // Whether all lanes must agree or any, and what the answer is then.
        let (relation, test) = match (name.strip_suffix("All"), name.strip_suffix("Any")) {
            _ if name == "op_Equality" => ("Equals", Some((true, Cond::Eq))),
            _ if name == "op_Inequality" => ("Equals", Some((true, Cond::Ne))),
            (Some(relation), _) => (relation, Some((true, Cond::Eq))),
            (_, Some(relation)) => (relation, Some((false, Cond::Ne))),
            (None, None) => (name, None),
        };
        let (less, at_most) =
            (element.by_sign(VectorOp::Lt, VectorOp::LtUn), element.by_sign(VectorOp::Le, VectorOp::LeUn));
        let (op, operands) = match relation {
            "Equals" => (VectorOp::Eq, [a, b]),
            "LessThan" => (less, [a, b]),
            "LessThanOrEqual" => (at_most, [a, b]),
            "GreaterThan" => (less, [b, a]),
            "GreaterThanOrEqual" => (at_most, [b, a]),
            _ => return None,
        };
        let Some((needs_all, cond)) = test else { return Some(self.lane_op(op, element.lanes, &operands)) };
        let (ty, are_bits_equal) = (self.b.ty(a), needs_all && op == VectorOp::Eq && !element.is_float());
        let mask = self.lane_op(if are_bits_equal { VectorOp::Xor } else { op }, element.lanes, &operands);
        if are_bits_equal || !needs_all {
            let is_zero = self.lane_op(VectorOp::IsZero, Lanes::I8, &[mask]);
            return Some(if cond == Cond::Eq { is_zero } else { self.b.compare_with(Cond::Eq, is_zero, 0) });
        }
        // Only the widest vectors have an instruction for the signs of 16-bit lanes.
        let lanes = if ty == Ty::V512 { element.lanes } else { Lanes::I8 };
        let (found, count) = (self.lane_op(VectorOp::SignBits, lanes, &[mask]), ty.size() / lanes.size());
        Some(self.b.compare_with(cond, found, (u64::MAX >> (64 - count)) as i64))
    }
}
