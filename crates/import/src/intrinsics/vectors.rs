//! `Vector128<T>` and `Vector<T>`, which is as wide. Whatever is not expanded here has IL that works lane by lane.

use claret_ir::{Access, Cond, Lanes, Mem, Op, Ty, Value, VectorOp};
use claret_types::{Primitive, Shape, Type};

use super::Expansion;
use crate::Result;
use crate::calls::Call;
use crate::item::Item;
use crate::method::Importer;

/// The element type of the vectors that a method works on.
#[derive(Clone, Copy)]
pub(super) struct Element {
    ty: Type,
    pub lanes: Lanes,
    pub unsigned: bool,
}

impl Element {
    pub fn of(vector: Type) -> Option<Element> {
        let &[ty] = vector.arguments() else { return None };
        Element::scalar(ty).filter(|_| vector.is_simd_vector())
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
        Some(Element { ty, lanes, unsigned })
    }

    pub fn is_float(self) -> bool {
        !self.lanes.ty().is_integer()
    }

    pub fn by_sign(self, signed: VectorOp, unsigned: VectorOp) -> VectorOp {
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
            "Shuffle" if self.lanes == Lanes::I8 => Swizzle,
            "ShuffleNative" if self.lanes == Lanes::I8 => LookUp,
            "Truncate" if is_float => RoundToZero,
            "WidenLower" if !is_float => self.by_sign(WidenLower, WidenLowerUn),
            "WidenUpper" if !is_float => self.by_sign(WidenUpper, WidenUpperUn),
            "Narrow" if !is_float => Narrow,
            "ConvertToSingle" if self.lanes == Lanes::I32 && !self.unsigned => ToFloat,
            "ConvertToInt32" | "ConvertToInt32Native" => ToInteger,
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
        let (method, owner, signature) = (call.method, call.method.owner(), call.method.signature()?);
        if method.name() == "get_IsHardwareAccelerated" {
            return Ok(self.boolean(true));
        }
        let types = signature.params.iter().copied().chain([signature.ret, owner]);
        // A mask may have other lanes than the vectors that it chooses from, but those do not matter then.
        let Some(element) = types.clone().find_map(Element::of) else { return Ok(Expansion::No) };
        let is_other_width = |ty: Type| !ty.arguments().is_empty() && Element::of(ty).is_none();
        if !method.is_static() || types.clone().any(is_other_width) {
            return Ok(Expansion::No);
        }
        if method.name().starts_with("As") {
            return Ok(self.reinterpret(signature.params[0], signature.ret, call.arguments[0].registers()));
        }
        let args = Vec::from_iter(call.arguments.iter().flat_map(Item::registers).copied());
        if method.name().starts_with("Store") {
            return self.store_vector(method.name(), element, &args);
        }
        let takes_elements = signature.params.iter().all(|&param| param == element.ty);
        let result = match method.name() {
            name if name.starts_with("Create") && takes_elements => self.create_vector(name, element, &args),
            name => self.vector_value(name, element, &args),
        };
        result.map_or(Ok(Expansion::No), |value| {
            let value = match signature.ret.shape()? {
                Shape::Scalar(mem) => self.narrow(value, mem),
                _ => value,
            };
            Ok(Self::assemble(signature.ret, &mut [value].into_iter())?.into())
        })
    }

    pub(super) fn lane_op(&mut self, op: VectorOp, lanes: Lanes, args: &[Value]) -> Value {
        self.b.emit(Op::Vector(op, lanes), args, op.signature(lanes).1)
    }

    pub(super) fn vector_constant(&mut self, bits: u128) -> Value {
        let id = self.b.function.add_vector(bits);
        self.b.emit(Op::VectorConst(id), &[], Ty::V128)
    }

    pub(super) fn lane(&mut self, vector: Value, lanes: Lanes, index: u32) -> Value {
        let index = self.b.i32(index as i32);
        self.lane_op(VectorOp::Extract, lanes, &[vector, index])
    }

    /// The lanes after the given ones are zero.
    pub(super) fn gather(&mut self, lanes: Lanes, values: &[Value]) -> Value {
        let width = 8 * lanes.size();
        let bits = |&value: &Value| match self.b.function[value].op {
            Op::Const(bits) => Some(bits as u128 & ((1 << width) - 1)),
            _ => None,
        };
        let constants = Vec::from_iter(values.iter().map(bits));
        let mut vector =
            self.vector_constant(constants.iter().rev().fold(0, |all, bits| all << width | bits.unwrap_or(0)));
        for (index, &value) in values.iter().enumerate().filter(|&(index, _)| constants[index].is_none()) {
            let index = self.b.i32(index as i32);
            vector = self.lane_op(VectorOp::Insert, lanes, &[vector, value, index]);
        }
        vector
    }

    pub(super) fn splat(&mut self, lanes: Lanes, value: Value) -> Value {
        match self.b.function[value].op {
            Op::Const(_) => self.gather(lanes, &vec![value; lanes.count() as usize]),
            _ => self.lane_op(VectorOp::Splat, lanes, &[value]),
        }
    }

    fn create_vector(&mut self, name: &str, element: Element, args: &[Value]) -> Option<Value> {
        match (name, args) {
            ("Create", &[value]) => Some(self.splat(element.lanes, value)),
            ("Create" | "CreateScalar" | "CreateScalarUnsafe", _) => Some(self.gather(element.lanes, args)),
            _ => None,
        }
    }

    fn reinterpret(&mut self, from: Type, to: Type, values: &[Value]) -> Expansion {
        let parts = match (from.fills_vector_register(), to.fills_vector_register()) {
            (true, true) => values.into(),
            (false, true) if is_floats(from) => [self.gather(Lanes::F32, values)].into_iter().collect(),
            (true, false) if is_floats(to) => {
                let count = to.shape().map_or(0, |shape| shape.parts().count() as u32);
                (0..count).map(|index| self.lane(values[0], Lanes::F32, index)).collect()
            }
            _ => return Expansion::No,
        };
        Item::Parts(to, parts).into()
    }

    /// A pointer or byref, and perhaps an offset in elements.
    fn vector_address(&mut self, element: Element, args: &[Value]) -> Value {
        self.b.null_check(args[0]);
        args.get(1).map_or(args[0], |&offset| self.scaled(args[0], offset, element.lanes.size()))
    }

    fn store_vector(&mut self, name: &str, element: Element, args: &[Value]) -> Result<Expansion> {
        if !matches!(name, "Store" | "StoreUnsafe") {
            return Ok(Expansion::No);
        }
        let address = self.vector_address(element, &args[1..]);
        self.b.store(Mem::V128, address, 0, args[0], claret_ir::Barrier::None);
        Ok(Expansion::Done)
    }

    fn vector_value(&mut self, name: &str, element: Element, args: &[Value]) -> Option<Value> {
        let lanes = element.lanes;
        if let Some(op) = element.operation(name) {
            // Some overloads take a scalar for one of the vectors.
            let wanted = op.signature(lanes).0;
            if args.iter().zip(&wanted).any(|(&value, &ty)| self.b.ty(value) == Ty::V128 && ty != Ty::V128) {
                return None;
            }
            let splat = |(&value, ty)| if self.b.ty(value) == ty { value } else { self.splat(lanes, value) };
            let args = Vec::from_iter(args.iter().zip(wanted).map(splat));
            return Some(self.lane_op(op, lanes, &args));
        }
        let index = |position: usize| {
            self.b.integer(args[position]).filter(|&index| (0..lanes.count().into()).contains(&index))
        };
        Some(match (name, args) {
            ("get_Count", []) => self.b.i32(lanes.count() as i32),
            ("get_IsSupported", []) => self.b.i32(1),
            ("get_Zero", []) => self.vector_constant(0),
            ("get_AllBitsSet", []) => self.vector_constant(u128::MAX),
            ("op_Explicit" | "op_UnaryPlus", &[vector]) => vector,
            ("op_OnesComplement" | "OnesComplement", &[vector]) => {
                let ones = self.vector_constant(u128::MAX);
                self.lane_op(VectorOp::Xor, Lanes::I8, &[vector, ones])
            }
            ("Load" | "LoadUnsafe" | "LoadAligned", _) => {
                let address = self.vector_address(element, args);
                self.b.load(Mem::V128, address, 0, Access::Plain)
            }
            ("ToScalar", &[vector]) => self.lane(vector, lanes, 0),
            ("GetElement", &[_, _]) if index(1).is_some() => self.lane_op(VectorOp::Extract, lanes, args),
            ("WithElement", &[vector, at, value]) if index(1).is_some() => {
                self.lane_op(VectorOp::Insert, lanes, &[vector, value, at])
            }
            ("Shuffle" | "ShuffleNative", &[vector, indexes]) => self.constant_shuffle(lanes, vector, indexes)?,
            ("Round", &[vector]) if element.is_float() => self.lane_op(VectorOp::RoundToEven, lanes, &[vector]),
            ("MultiplyAddEstimate" | "FusedMultiplyAdd", &[_, _, _]) if element.is_float() && self.tactics.fuses => {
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
            (_, &[a, b]) if self.b.ty(b) == Ty::V128 => self.compare_vectors(name, element, a, b)?,
            _ => return None,
        })
    }

    /// In pairs, which is the order that floats must be added in.
    pub(super) fn sum(&mut self, lanes: Lanes, mut vector: Value) -> Value {
        for distance in
            std::iter::successors(Some(lanes.size()), |distance| Some(distance * 2)).take_while(|&bytes| bytes < 16)
        {
            let swap =
                self.vector_constant(u128::from_le_bytes(std::array::from_fn(|byte| byte as u8 ^ distance as u8)));
            let swapped = self.lane_op(VectorOp::Swizzle, Lanes::I8, &[vector, swap]);
            vector = self.lane_op(VectorOp::Add, lanes, &[vector, swapped]);
        }
        self.lane(vector, lanes, 0)
    }

    fn constant_shuffle(&mut self, lanes: Lanes, vector: Value, indexes: Value) -> Option<Value> {
        let Op::VectorConst(id) = self.b.function[indexes].op else { return None };
        let (bits, size) = (self.b.function.vectors[id.index()], u128::from(lanes.size()));
        let source = |byte: usize| {
            let index = bits >> (byte as u128 / size * size * 8) & ((1 << (size * 8)) - 1);
            (index * size + byte as u128 % size).min(0xFF) as u8
        };
        let bytes = self.vector_constant(u128::from_le_bytes(std::array::from_fn(source)));
        Some(self.lane_op(VectorOp::Swizzle, Lanes::I8, &[vector, bytes]))
    }

    /// A mask, or for names that end in `All` or `Any`, a Boolean.
    pub(super) fn compare_vectors(&mut self, name: &str, element: Element, a: Value, b: Value) -> Option<Value> {
        const ALL: i64 = 0xFFFF;
        let (relation, test) = match (name.strip_suffix("All"), name.strip_suffix("Any")) {
            _ if name == "op_Equality" => ("Equals", Some((Cond::Eq, ALL))),
            _ if name == "op_Inequality" => ("Equals", Some((Cond::Ne, ALL))),
            (Some(relation), _) => (relation, Some((Cond::Eq, ALL))),
            (_, Some(relation)) => (relation, Some((Cond::Ne, 0))),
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
        let mask = self.lane_op(op, element.lanes, &operands);
        Some(test.map_or(mask, |(cond, bits)| {
            let found = self.lane_op(VectorOp::SignBits, Lanes::I8, &[mask]);
            self.b.compare_with(cond, found, bits)
        }))
    }
}
