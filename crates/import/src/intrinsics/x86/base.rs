//! The hardware intrinsics on general registers that the IR has its own operations for.

use claret_ir::{Barrier, Binary, Cond, Helper, Op, Touch, Ty, Unary, Value};
use claret_isa::{Instruction, Kind, Type};

use super::Expansion;
use crate::Result;
use crate::calls::Call;
use crate::item::Place;
use crate::method::Importer;

impl Importer<'_> {
    /// `None` if it is in the table, with the arguments and the parameters that this leaves.
    pub(super) fn base_intrinsic(
        &mut self,
        call: &Call,
        args: &mut Vec<Value>,
        params: &mut Vec<Type>,
    ) -> Result<Option<Expansion>> {
        let result = match (call.method.name(), &args[..]) {
            ("Pause", _) => {
                // As a write, it stays in its loop, which reads again whatever it is waiting for.
                let pause = self.b.function.add_instruction(Instruction::PAUSE);
                self.b.effect(Op::Machine(pause, Touch::Writes), &[]);
                return Ok(Some(Expansion::Done));
            }
            ("LoadFence" | "StoreFence" | "MemoryFence", _) => {
                self.b.effect(Op::Fence(claret_ir::Ordering::Full), &[]);
                return Ok(Some(Expansion::Done));
            }
            ("BitScanForward" | "TrailingZeroCount", &[bits]) => {
                self.b.unary(Unary::TrailingZeros, bits, self.b.ty(bits))
            }
            ("LeadingZeroCount", &[bits]) => self.b.unary(Unary::LeadingZeros, bits, self.b.ty(bits)),
            ("PopCount", &[bits]) => self.b.unary(Unary::PopCount, bits, self.b.ty(bits)),
            ("AndNot", &[inverted, other]) => {
                let inverted = self.b.unary(Unary::Not, inverted, self.b.ty(inverted));
                self.b.binary(Binary::And, inverted, other)
            }
            ("MultiplyNoFlags", &[a, b, ref lower @ ..]) => {
                if let &[address] = lower {
                    let product = self.b.binary(Binary::Mul, a, b);
                    self.b.null_check(address);
                    self.b.store(self.b.ty(a).mem(), address, 0, product, Barrier::None);
                }
                self.b.binary(Binary::MulHighUnsigned, a, b)
            }
            ("BitFieldExtract", &[bits, start, length]) => {
                let length = self.b.binary_with(Binary::Shl, length, 8);
                *args = vec![bits, self.b.binary(Binary::Or, length, start)];
                params.truncate(2);
                return Ok(None);
            }
            ("BitScanReverse", &[bits]) => {
                let (ty, highest) = (self.b.ty(bits), 8 * i64::from(self.b.ty(bits).mem().size()) - 1);
                let zeros = self.b.unary(Unary::LeadingZeros, bits, ty);
                self.b.binary_with(Binary::Xor, zeros, highest)
            }
            ("DivRem", &[lower, upper, divisor]) => {
                let quotient = self.divide_wide(lower, upper, divisor, params[2].kind == Kind::Signed);
                let product = self.b.binary(Binary::Mul, quotient, divisor);
                let remainder = self.b.binary(Binary::Sub, lower, product);
                return self.pair(call, quotient, remainder);
            }
            ("BigMul", &[a, b]) => {
                let high = if params[0].kind == Kind::Signed { Binary::MulHigh } else { Binary::MulHighUnsigned };
                let (lower, upper) = (self.b.binary(Binary::Mul, a, b), self.b.binary(high, a, b));
                return self.pair(call, lower, upper);
            }
            // It has a body, which calls the runtime.
            ("CpuId" | "__cpuidex", _) => return Ok(Some(Expansion::No)),
            _ => return Ok(None),
        };
        Ok(Some(result.into()))
    }

    /// The tuple that the call returns.
    fn pair(&mut self, call: &Call, first: Value, second: Value) -> Result<Option<Expansion>> {
        let ty = call.method.signature()?.ret;
        let pair = self.temporary(ty)?;
        for (name, value) in [("Item1", first), ("Item2", second)] {
            let field = ty.field(name)?;
            self.store(field.ty()?, Place { offset: field.offset()?, ..Place::in_frame(pair) }, value.into())?;
        }
        Ok(Some(self.load(ty, Place::in_frame(pair))?.into()))
    }

    /// Negates where `sign` is all ones.
    fn with_sign(&mut self, value: Value, sign: Value) -> Value {
        let flipped = self.b.binary(Binary::Xor, value, sign);
        self.b.binary(Binary::Sub, flipped, sign)
    }

    /// The quotient of a number that is twice as wide as its divisor, which must fit in one.
    fn divide_wide(&mut self, lower: Value, upper: Value, divisor: Value, is_signed: bool) -> Value {
        let ty = self.b.ty(divisor);
        if is_signed {
            let (top, zero) = (self.b.i32(-1), self.b.constant(ty, 0));
            let [sign, of_divisor] = [upper, divisor].map(|value| self.b.binary(Binary::Shr, value, top));
            let has_no_carry = self.b.compare_with(Cond::Ne, lower, 0);
            let (flipped, carry) =
                (self.b.binary(Binary::Xor, upper, sign), self.b.emit(Op::Select, &[has_no_carry, zero, sign], ty));
            let (lower, upper) = (self.with_sign(lower, sign), self.b.binary(Binary::Sub, flipped, carry));
            let divisor = self.with_sign(divisor, of_divisor);
            let (magnitude, sign) =
                (self.divide_wide(lower, upper, divisor, false), self.b.binary(Binary::Xor, sign, of_divisor));
            let most = self.b.constant(ty, if ty == Ty::I32 { i32::MAX.into() } else { i64::MAX });
            let most = self.b.binary(Binary::Sub, most, sign);
            let overflows = self.b.compare(Cond::GtUn, magnitude, most);
            self.b.throw_if(overflows, Helper::ThrowOverflow);
            return self.with_sign(magnitude, sign);
        }
        let (is_zero, overflows) =
            (self.b.compare_with(Cond::Eq, divisor, 0), self.b.compare(Cond::GeUn, upper, divisor));
        self.b.throw_if(is_zero, Helper::ThrowDivideByZero);
        self.b.throw_if(overflows, Helper::ThrowOverflow);
        if ty == Ty::I64 {
            return self.b.call_helper(Helper::DivideWide, &[lower, upper, divisor])[0];
        }
        let ([lower, upper, divisor], half) =
            ([lower, upper, divisor].map(|value| self.b.widen(value, true)), self.b.i32(32));
        let upper = self.b.binary(Binary::Shl, upper, half);
        let whole = self.b.binary(Binary::Or, upper, lower);
        let quotient = self.b.binary(Binary::DivUnsigned, whole, divisor);
        self.b.unary(Unary::Truncate, quotient, ty)
    }
}
