//! Mathematics and bit operations.

use claret_ir::{Binary, Callee, Cond, Op, Terminator, Ty, Unary, Value};
use claret_types::{Primitive, Shape};

use super::Expansion;
use crate::calls::Call;
use crate::method::{Importer, Tier};
use crate::{Name, Result};

impl Importer<'_> {
    pub(super) fn math(&mut self, call: &Call) -> Result<Expansion> {
        let Some(Ok(x)) = call.arguments.first().map(|item| item.value()) else { return Ok(Expansion::No) };
        let (ty, name) = (self.b.ty(x), call.method.name());
        if ty.is_integer() {
            return if name == "Abs" { self.integer_abs(call, x) } else { Ok(Expansion::No) };
        }
        let op = match (name, call.arguments.len()) {
            ("Abs", 1) => Unary::Abs,
            ("Sqrt", 1) => Unary::Sqrt,
            ("Floor", 1) => Unary::Floor,
            ("Ceiling", 1) => Unary::Ceiling,
            ("Truncate", 1) => Unary::RoundToZero,
            ("Round", 1) => Unary::RoundToEven,
            ("ReciprocalEstimate" | "ReciprocalSqrtEstimate", 1) => {
                let divisor = if name == "ReciprocalEstimate" { x } else { self.b.unary(Unary::Sqrt, x, ty) };
                let one = self.b.f64(1.0);
                let one = self.convert_value(one, ty)?;
                return Ok(self.b.binary(Binary::Div, one, divisor).into());
            }
            ("MultiplyAddEstimate" | "FusedMultiplyAdd", 3) if self.fuses() => {
                return Ok(self.b.emit(Op::MultiplyAdd, &[x, call.value(1)?, call.value(2)?], ty).into());
            }
            ("MultiplyAddEstimate", 3) => {
                let product = self.b.binary(Binary::Mul, x, call.value(1)?);
                return Ok(self.b.binary(Binary::Add, product, call.value(2)?).into());
            }
            // Its result out of range is the platform's to choose, so the saturating conversion will do.
            ("ConvertToIntegerNative", 1) => {
                let Some(saturating) = call.method.owner().methods_named("ConvertToInteger")?.first().copied() else {
                    return Ok(Expansion::No);
                };
                self.call_direct(saturating.instantiate(call.method.arguments())?, call.arguments.to_vec(), false)?;
                return Ok(Expansion::Done);
            }
            _ => return Ok(Expansion::No),
        };
        Ok(self.b.unary(op, x, ty).into())
    }

    /// It has no branch on the sign, which would often be mispredicted. The method itself throws for the least integer.
    fn integer_abs(&mut self, call: &Call, x: Value) -> Result<Expansion> {
        let (result, ty) = (call.method.signature()?.ret, self.b.ty(x));
        let is_signed = matches!(result.primitive(), Some(Primitive::I32 | Primitive::I64 | Primitive::ISize));
        if !is_signed || self.tier == Tier::Interpreted || self.active.is_empty() {
            return Ok(Expansion::No);
        }
        let is_least = self.b.compare_with(Cond::Le, x, if ty == Ty::I32 { i32::MIN.into() } else { i64::MIN });
        let (throwing, rest) = (self.b.new_block(), self.b.new_block());
        self.b.terminate(Terminator::Branch(is_least, [throwing.into(), rest.into()]));
        self.b.switch_to(throwing);
        self.b.mark_cold();
        let itself = Callee::Direct(self.b.intern(Name::Code(call.method)));
        self.b.call(itself, &[x], &[ty]);
        self.b.mark_cold();
        self.b.switch_to(rest);
        Ok(self.b.unary(Unary::Abs, x, ty).into())
    }

    pub(super) fn bit_operation(&mut self, call: &Call) -> Result<Expansion> {
        let Some(&operand) = call.method.signature()?.params.first() else { return Ok(Expansion::No) };
        let is_word = matches!(operand.shape()?, Shape::Scalar(mem) if mem.size() >= 4 && mem.ty().is_integer());
        if !is_word || operand.primitive().is_none_or(|primitive| primitive == Primitive::Void) {
            return Ok(Expansion::No);
        }
        let (x, ty) = (call.value(0)?, self.b.ty(call.value(0)?));
        let count = match call.method.name() {
            "RotateLeft" => return Ok(self.b.binary(Binary::RotateLeft, x, call.value(1)?).into()),
            "RotateRight" => return Ok(self.b.binary(Binary::RotateRight, x, call.value(1)?).into()),
            "ReverseEndianness" => return Ok(self.b.unary(Unary::SwapBytes, x, ty).into()),
            "LeadingZeroCount" => self.b.unary(Unary::LeadingZeros, x, ty),
            "TrailingZeroCount" => self.b.unary(Unary::TrailingZeros, x, ty),
            "PopCount" => self.b.unary(Unary::PopCount, x, ty),
            "Log2" => {
                let not_zero = self.b.binary_with(Binary::Or, x, 1);
                let zeros = self.b.unary(Unary::LeadingZeros, not_zero, ty);
                self.b.binary_with(Binary::Xor, zeros, if ty == Ty::I32 { 31 } else { 63 })
            }
            _ => return Ok(Expansion::No),
        };
        Ok(self.convert_value(count, Ty::I32)?.into())
    }
}
