//! The classes of `System.Runtime.Intrinsics.X86`, in terms of the IR's portable operations.
//!
//! Reporting a class promises all of its methods. Those up to SSE4.1 are reported, which is what the library's vector
//! paths need. The next ones have instructions that Cranelift lacks, such as `crc32`.

mod base;
mod lanes;
mod moves;

use claret_ir::{Binary, Cond, Edge, Lanes, Op, Terminator, Ty, Value, VectorOp};
use claret_types::known;
use claret_types::{Shape, Type};

use super::Expansion;
use super::vectors::Element;
use crate::calls::Call;
use crate::item::Item;
use crate::method::Importer;
use crate::{Error, Result};

const REPORTED: [&str; 6] = ["X86Base", "Sse", "Sse2", "Sse3", "Ssse3", "Sse41"];

/// The methods whose last argument is a byte that is part of the instruction.
const WITH_IMMEDIATE: [&str; 11] = [
    "AlignRight",
    "Blend",
    "DotProduct",
    "Extract",
    "Insert",
    "MultipleSumAbsoluteDifferences",
    "ShiftLeftLogical128BitLane",
    "ShiftRightLogical128BitLane",
    "Shuffle",
    "ShuffleHigh",
    "ShuffleLow",
];

/// One call being expanded.
struct Sse<'a, 'i> {
    importer: &'a mut Importer<'i>,
    /// Of the first argument, which may also be a pointer or a number.
    element: Element,
    lanes: Lanes,
    /// The same for the last argument and for the result.
    last: Option<Element>,
    result: Option<Element>,
    immediate: u32,
}

fn element(ty: Type) -> Option<Element> {
    Element::of(ty).or_else(|| Element::scalar(ty.element().unwrap_or(ty)))
}

impl Importer<'_> {
    pub(super) fn hardware_intrinsic(&mut self, call: &Call) -> Result<Expansion> {
        let (name, owner, signature) = (call.method.name(), call.method.owner(), call.method.signature()?);
        let class = owner.enclosing().filter(|_| owner.name() == "X64").unwrap_or(owner).name();
        if name == "get_IsSupported" {
            return Ok(self.boolean(REPORTED.contains(&class)));
        }
        if !REPORTED.contains(&class) {
            return self.throw_by(&known::ThrowHelpers::ThrowPlatformNotSupportedException);
        }
        let args = Vec::from_iter(call.arguments.iter().flat_map(Item::registers).copied());
        let Some(first) = signature.params.first().and_then(|&ty| element(ty)).filter(|_| class != "X86Base") else {
            return self.base_intrinsic(call, &args);
        };
        let (last, result) = (signature.params.last().and_then(|&ty| element(ty)), element(signature.ret));
        let mut sse = Sse { importer: self, element: first, lanes: first.lanes, last, result, immediate: 0 };
        let value = match args.split_last() {
            Some((&last, rest)) if WITH_IMMEDIATE.contains(&name) && sse.importer.b.ty(last) == Ty::I32 => {
                match sse.importer.b.integer(last) {
                    Some(immediate) => sse.with_immediate(name, rest, immediate as u32),
                    // The method's own body chooses among the forms.
                    None if sse.importer.active.is_empty() => sse.with_any_immediate(name, rest, last),
                    None => return Ok(Expansion::No),
                }
            }
            _ if signature.ret.is_void() => return sse.store(name, &args).ok_or(UNKNOWN).map(|()| Expansion::Done),
            _ => sse.load(name, &args).or_else(|| sse.rearrange(name, &args)).or_else(|| sse.compute(name, &args)),
        };
        let value = match (value.ok_or(UNKNOWN)?, signature.ret.shape()?) {
            (value, Shape::Scalar(mem)) => self.narrow(value, mem),
            (value, _) => value,
        };
        Ok(Self::assemble(signature.ret, &mut [value].into_iter())?.into())
    }
}

const UNKNOWN: Error = Error::Invalid("it uses a hardware intrinsic that Claret does not know");

impl Sse<'_, '_> {
    fn with_immediate(&mut self, name: &str, args: &[Value], immediate: u32) -> Option<Value> {
        self.immediate = immediate & 0xFF;
        self.rearrange(name, args).or_else(|| self.compute(name, args))
    }

    fn with_any_immediate(&mut self, name: &str, args: &[Value], immediate: Value) -> Option<Value> {
        let is_byte_shift = name == "AlignRight" || name.ends_with("128BitLane");
        let forms = match name {
            _ if is_byte_shift => 33,
            "Extract" | "Insert" if !self.element.is_float() => self.lanes.count(),
            "MultipleSumAbsoluteDifferences" => 8,
            "Blend" => 1 << self.lanes.count(),
            _ => 256,
        };
        let b = &mut self.importer.b;
        let index = if is_byte_shift { immediate } else { b.binary_with(Binary::And, immediate, (forms - 1).into()) };
        let (blocks, done) = (Vec::from_iter((0..forms).map(|_| b.new_block())), b.new_block());
        b.terminate(Terminator::Switch(index, blocks.iter().copied().map(Edge::from).collect()));
        let mut ty = Ty::V128;
        for (form, block) in (0..).zip(blocks) {
            self.importer.b.switch_to(block);
            let value = self.with_immediate(name, args, form)?;
            ty = self.importer.b.ty(value);
            self.importer.b.jump(done, &[value]);
        }
        self.importer.b.switch_to(done);
        Some(self.importer.b.function.add_param(done, ty))
    }

    fn op(&mut self, op: VectorOp, args: &[Value]) -> Value {
        self.op_on(self.lanes, op, args)
    }

    fn op_on(&mut self, lanes: Lanes, op: VectorOp, args: &[Value]) -> Value {
        self.importer.lane_op(op, lanes, args)
    }

    fn zero(&mut self) -> Value {
        self.importer.vector_constant(0)
    }

    fn not(&mut self, vector: Value) -> Value {
        let ones = self.importer.vector_constant(u128::MAX);
        self.op_on(Lanes::I8, VectorOp::Xor, &[vector, ones])
    }

    /// An integer, or a float of that value, in every lane.
    fn all(&mut self, lanes: Lanes, number: i64) -> Value {
        let bits = match lanes {
            Lanes::F32 => (number as f32).to_bits().into(),
            Lanes::F64 => (number as f64).to_bits() as i64,
            _ => number,
        };
        let scalar = self.importer.b.constant(lanes.ty(), bits);
        self.importer.splat(lanes, scalar)
    }

    fn shift_by(&mut self, lanes: Lanes, op: VectorOp, vector: Value, count: i32) -> Value {
        let count = self.importer.b.i32(count);
        self.op_on(lanes, op, &[vector, count])
    }

    fn first(&mut self, vector: Value) -> Value {
        self.importer.lane(vector, self.lanes, 0)
    }

    fn with_lane(&mut self, lanes: Lanes, vector: Value, index: u32, scalar: Value) -> Value {
        let index = self.importer.b.i32(index as i32);
        self.op_on(lanes, VectorOp::Insert, &[vector, scalar, index])
    }

    /// Each lane is the one that `source` names, among those of `a` and then those of `b`.
    fn permute(&mut self, lanes: Lanes, a: Value, b: Value, source: impl Fn(u32) -> u32) -> Value {
        let size = lanes.size();
        let byte = |index: usize| (source(index as u32 / size) * size + index as u32 % size) as u8;
        let indexes = self.importer.vector_constant(u128::from_le_bytes(std::array::from_fn(byte)));
        self.op_on(Lanes::I8, VectorOp::Permute, &[a, b, indexes])
    }

    /// Takes from `b` the lanes whose bits are set.
    fn blend(&mut self, a: Value, b: Value, bits: u32) -> Value {
        let count = self.lanes.count();
        self.permute(self.lanes, a, b, |lane| lane + count * (bits >> lane & 1))
    }

    fn is_zero(&mut self, vector: Value) -> Value {
        let zero = self.zero();
        let zeroes = self.op_on(Lanes::I8, VectorOp::Eq, &[vector, zero]);
        let bits = self.op_on(Lanes::I8, VectorOp::SignBits, &[zeroes]);
        self.importer.b.compare_with(Cond::Eq, bits, 0xFFFF)
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let ty = self.importer.b.ty(a);
        self.importer.b.emit(Op::Select, &[condition, a, b], ty)
    }
}
