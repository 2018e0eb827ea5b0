//! Arithmetic, comparisons and conversions.

use claret_ir::{Binary, Cond, Lanes, Ty, Unary, Value, VectorOp, VectorOp::*};

use super::Sse;

/// The methods that are one operation: for signed lanes and floats, and for unsigned lanes.
const OPERATIONS: &[(&str, VectorOp, VectorOp)] = &[
    ("Abs", Abs, Abs),
    ("Add", Add, Add),
    ("AddSaturate", AddSaturate, AddSaturateUn),
    ("And", And, And),
    ("Average", Average, Average),
    ("Ceiling", Ceiling, Ceiling),
    ("Divide", Div, Div),
    ("Floor", Floor, Floor),
    ("Max", Max, MaxUn),
    ("Min", Min, MinUn),
    ("MoveMask", SignBits, SignBits),
    ("Multiply", Mul, Mul),
    ("MultiplyAddAdjacent", MulPairs, MulPairs),
    ("MultiplyLow", Mul, Mul),
    ("Or", Or, Or),
    ("PackSignedSaturate", NarrowSaturate, NarrowSaturate),
    ("PackUnsignedSaturate", NarrowSaturateUn, NarrowSaturateUn),
    ("RoundCurrentDirection", RoundToEven, RoundToEven),
    ("RoundToNearestInteger", RoundToEven, RoundToEven),
    ("RoundToNegativeInfinity", Floor, Floor),
    ("RoundToPositiveInfinity", Ceiling, Ceiling),
    ("RoundToZero", RoundToZero, RoundToZero),
    ("Sqrt", Sqrt, Sqrt),
    ("Subtract", Sub, Sub),
    ("SubtractSaturate", SubSaturate, SubSaturateUn),
    ("Xor", Xor, Xor),
];

const RELATIONS: [(&str, Cond); 6] = [
    ("Equal", Cond::Eq),
    ("NotEqual", Cond::Ne),
    ("LessThan", Cond::Lt),
    ("LessThanOrEqual", Cond::Le),
    ("GreaterThan", Cond::Gt),
    ("GreaterThanOrEqual", Cond::Ge),
];

impl Sse<'_, '_> {
    pub fn compute(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        if let Some(relation) = name.strip_prefix("Compare") {
            return self.compare(relation, args[0], *args.get(1)?);
        }
        if name.starts_with("Convert") {
            return self.convert(name, args);
        }
        // It works on the lowest lane, and the first argument gives the others.
        if let Some(whole) = name.strip_suffix("Scalar") {
            let is_binary = matches!(whole, "Add" | "Subtract" | "Multiply" | "Divide" | "Min" | "Max");
            let result = self.compute(whole, if is_binary { args } else { &args[args.len() - 1..] })?;
            return Some(self.blend(args[0], result, 1));
        }
        self.sequence(name, args).or_else(|| {
            let &(_, signed, unsigned) = OPERATIONS.iter().find(|operation| operation.0 == name)?;
            Some(self.op(self.element.by_sign(signed, unsigned), args))
        })
    }

    fn sequence(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let (lanes, is_float, immediate) = (self.lanes, self.element.is_float(), self.immediate);
        Some(match (name, args) {
            ("AndNot", &[a, b]) => self.op(AndNot, &[b, a]),
            // The second operand wins where they are equal or unordered.
            ("Min" | "Max", &[a, b]) if is_float => {
                let is_first = self.op(Lt, &if name == "Min" { [a, b] } else { [b, a] });
                self.op(Select, &[is_first, a, b])
            }
            // The exact result is within the error that is allowed.
            ("Reciprocal" | "ReciprocalSqrt", &[a]) => {
                let divisor = if name == "Reciprocal" { a } else { self.op(Sqrt, &[a]) };
                let one = self.all(lanes, 1);
                self.op(Div, &[one, divisor])
            }
            ("AddSubtract", &[a, b]) => {
                let (differences, sums) = (self.op(Sub, &[a, b]), self.op(Add, &[a, b]));
                self.blend(differences, sums, 0b1010)
            }
            (
                "HorizontalAdd" | "HorizontalAddSaturate" | "HorizontalSubtract" | "HorizontalSubtractSaturate",
                &[a, b],
            ) => {
                let pairs = [0, 1].map(|odd| self.permute(lanes, a, b, |lane| 2 * lane + odd));
                self.compute(name.strip_prefix("Horizontal")?, &pairs)?
            }
            ("DotProduct", &[a, b]) => {
                let (products, zero) = (self.op(Mul, &[a, b]), self.zero());
                let chosen = self.blend(zero, products, immediate >> 4);
                let sum = self.importer.sum(lanes, chosen);
                let sums = self.importer.splat(lanes, sum);
                self.blend(zero, sums, immediate)
            }
            ("Multiply", &[a, b]) if !is_float => {
                let widen = self.element.by_sign(WidenLower, WidenLowerUn);
                let even = [a, b].map(|each| self.permute(lanes, each, each, |lane| 2 * lane % 4));
                let wide = even.map(|each| self.op(widen, &[each]));
                self.op_on(Lanes::I64, Mul, &wide)
            }
            ("MultiplyHigh" | "MultiplyHighRoundScale", &[a, b]) => self.multiply_high(a, b, name != "MultiplyHigh"),
            ("ShiftLeftLogical", &[a, count]) => self.shift(Shl, a, count),
            ("ShiftRightLogical", &[a, count]) => self.shift(ShrUn, a, count),
            ("ShiftRightArithmetic", &[a, count]) => self.shift(Shr, a, count),
            ("Sign", &[a, b]) => {
                let (zero, negated) = (self.zero(), self.op(Neg, &[a]));
                let (is_negative, is_zero) = (self.op(Lt, &[b, zero]), self.op(Eq, &[b, zero]));
                let signed = self.op(Select, &[is_negative, negated, a]);
                self.op(AndNot, &[signed, is_zero])
            }
            ("SumAbsoluteDifferences", &[a, b]) => {
                let (differences, ones) =
                    (self.distance(a, b), [Lanes::I8, Lanes::I16].map(|lanes| self.all(lanes, 1)));
                let twos = self.op(MulPairs, &[differences, ones[0]]);
                let fours = self.op_on(Lanes::I16, MulPairs, &[twos, ones[1]]);
                let moved = self.shift_by(Lanes::I64, Shl, fours, 32);
                let eights = self.op_on(Lanes::I64, Add, &[fours, moved]);
                self.shift_by(Lanes::I64, ShrUn, eights, 32)
            }
            ("MultipleSumAbsoluteDifferences", &[a, b]) => (0..4).fold(self.zero(), |sums, step| {
                let window = self.permute(lanes, a, a, |byte| ((immediate & 4) + step + byte) % 16);
                let fixed = self.permute(lanes, b, b, |_| 4 * (immediate & 3) + step);
                let differences = self.distance(window, fixed);
                let wide = self.op(WidenLowerUn, &[differences]);
                self.op_on(Lanes::I16, Add, &[sums, wide])
            }),
            ("MinHorizontal", &[a]) => self.least_word(a),
            ("TestZ" | "TestC" | "TestNotZAndNotC", &[a, b]) => {
                let (common, only_second) = (self.op(And, &[a, b]), self.op(AndNot, &[b, a]));
                let (z, c) = (self.is_zero(common), self.is_zero(only_second));
                let either = self.importer.b.binary(Binary::Or, z, c);
                let neither = self.importer.b.compare_with(Cond::Eq, either, 0);
                if name == "TestZ" {
                    z
                } else if name == "TestC" {
                    c
                } else {
                    neither
                }
            }
            _ => return None,
        })
    }

    fn distance(&mut self, a: Value, b: Value) -> Value {
        let (larger, smaller) = (self.op(MaxUn, &[a, b]), self.op(MinUn, &[a, b]));
        self.op(Sub, &[larger, smaller])
    }

    fn multiply_high(&mut self, a: Value, b: Value, rounds: bool) -> Value {
        let halves = [self.element.by_sign(WidenLower, WidenLowerUn), self.element.by_sign(WidenUpper, WidenUpperUn)];
        let high = halves.map(|half| {
            let wide = [a, b].map(|each| self.op(half, &[each]));
            let mut product = self.op_on(Lanes::I32, Mul, &wide);
            if rounds {
                let half = self.all(Lanes::I32, 0x4000);
                let rounded = self.op_on(Lanes::I32, Add, &[product, half]);
                product = self.shift_by(Lanes::I32, Shl, rounded, 1);
            }
            self.shift_by(Lanes::I32, Shr, product, 16)
        });
        self.op_on(Lanes::I32, NarrowSaturate, &high)
    }

    /// A count is not taken modulo the width: a large one shifts every bit out.
    fn shift(&mut self, op: VectorOp, vector: Value, mut count: Value) -> Value {
        if self.importer.b.ty(count) == Ty::V128 {
            count = self.importer.lane(count, Lanes::I64, 0);
        }
        let (b, width) = (&mut self.importer.b, 8 * self.lanes.size() as i32);
        let (fits, most) = (b.compare_with(Cond::LtUn, count, width.into()), b.i32(width - 1));
        let count = if b.ty(count) == Ty::I64 { b.unary(Unary::Truncate, count, Ty::I32) } else { count };
        let count = self.select(fits, count, most);
        let (shifted, zero) = (self.op(op, &[vector, count]), self.zero());
        if op == Shr { shifted } else { self.select(fits, shifted, zero) }
    }

    /// The least word, then its index. Each word goes above its index, so that the first of equal ones wins.
    fn least_word(&mut self, vector: Value) -> Value {
        let indexes = self.importer.vector_constant(0x0007_0006_0005_0004_0003_0002_0001_0000);
        let halves =
            [0, 4].map(|half| self.permute(Lanes::I16, indexes, vector, |lane| half + lane / 2 + lane % 2 * 8));
        let least = [2, 1].into_iter().fold(self.op_on(Lanes::I32, MinUn, &halves), |least, distance| {
            let swapped = self.permute(Lanes::I32, least, least, |lane| lane ^ distance);
            self.op_on(Lanes::I32, MinUn, &[least, swapped])
        });
        let zero = self.zero();
        self.permute(Lanes::I16, least, zero, |lane| if lane < 2 { 1 - lane } else { 8 })
    }

    fn compare(&mut self, relation: &str, a: Value, b: Value) -> Option<Value> {
        if let Some(relation) = relation.strip_prefix("Scalar") {
            let of_flags = relation.strip_prefix("Ordered").or(relation.strip_prefix("Unordered"));
            if let Some(&(_, cond)) = RELATIONS.iter().find(|known| Some(known.0) == of_flags) {
                let [a, b] = [a, b].map(|each| self.first(each));
                return Some(self.importer.b.compare(cond, a, b));
            }
            let mask = self.compare(relation, a, b)?;
            return Some(self.blend(a, mask, 1));
        }
        if let Some(opposite) = relation.strip_prefix("Not").or((relation == "Unordered").then_some("Ordered")) {
            return self.compare(opposite, a, b).map(|mask| self.not(mask));
        }
        if relation == "Ordered" {
            let are_numbers = [a, b].map(|each| self.op(Eq, &[each, each]));
            return Some(self.op(And, &are_numbers));
        }
        self.importer.compare_vectors(if relation == "Equal" { "Equals" } else { relation }, self.element, a, b)
    }

    /// What does not fit, or is no number, becomes the least integer.
    fn scalar_conversion(&mut self, mut value: Value, to: Ty, truncates: bool) -> Value {
        let b = &mut self.importer.b;
        match (b.ty(value), to.is_integer()) {
            (from, _) if from == to => value,
            (Ty::I32 | Ty::I64, _) => b.unary(Unary::SignedToFloat, value, to),
            (_, false) => b.unary(Unary::FloatToFloat, value, to),
            (from, true) => {
                if !truncates {
                    value = b.unary(Unary::RoundToEven, value, from);
                }
                let least = b.constant(to, if to == Ty::I32 { i32::MIN.into() } else { i64::MIN });
                let (integer, lowest) =
                    (b.unary(Unary::FloatToSigned, value, to), b.unary(Unary::SignedToFloat, least, from));
                let limit = b.unary(Unary::Neg, lowest, from);
                let fits = b.compare(Cond::Lt, value, limit);
                self.select(fits, integer, least)
            }
        }
    }

    fn convert(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let (from, to, truncates) = (self.last?.lanes, self.result?.lanes, name.ends_with("WithTruncation"));
        let source = *args.last()?;
        let converted = |this: &mut Self, index: u32| {
            let scalar =
                if this.importer.b.ty(source) == Ty::V128 { this.importer.lane(source, from, index) } else { source };
            this.scalar_conversion(scalar, to.ty(), truncates)
        };
        Some(match (from, to) {
            _ if name.starts_with("ConvertScalar") => {
                let (scalar, upper) = (converted(self, 0), if args.len() == 2 { args[0] } else { self.zero() });
                self.with_lane(to, upper, 0, scalar)
            }
            _ if !name.starts_with("ConvertToVector128") => converted(self, 0),
            (Lanes::I32, Lanes::F32) => self.op(ToFloat, args),
            (Lanes::F32, Lanes::I32) => {
                let whole = if truncates { source } else { self.op(RoundToEven, args) };
                let (limit, least) = (self.all(from, 1 << 31), self.all(to, i32::MIN.into()));
                let (fits, integers) = (self.op(Lt, &[whole, limit]), self.op(ToInteger, &[whole]));
                self.op_on(to, Select, &[fits, integers, least])
            }
            _ => {
                let both = [0, 1].map(|index| converted(self, index));
                self.importer.gather(to, &both)
            }
        })
    }
}
