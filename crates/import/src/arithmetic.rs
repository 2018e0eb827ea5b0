//! Arithmetic, comparisons and conversions (ECMA-335 III.1.5).

use claret_ir::{Binary, Checked, Cond, Helper, Mem, Op, Ty, Unary, Value};
use claret_metadata::il::{self, BinaryOp, Prim, ShiftOp};

use crate::item::Item;
use crate::method::Importer;
use crate::{Error, Result};

/// The least and the greatest value of an integer type.
fn range(prim: Prim) -> (i128, i128) {
    match prim {
        Prim::I8 => (i8::MIN.into(), i8::MAX.into()),
        Prim::U8 => (0, u8::MAX.into()),
        Prim::I16 => (i16::MIN.into(), i16::MAX.into()),
        Prim::U16 => (0, u16::MAX.into()),
        Prim::I32 => (i32::MIN.into(), i32::MAX.into()),
        Prim::U32 => (0, u32::MAX.into()),
        Prim::I64 | Prim::ISize => (i64::MIN.into(), i64::MAX.into()),
        Prim::U64 | Prim::USize => (0, u64::MAX.into()),
        Prim::F32 | Prim::F64 | Prim::Ref => unreachable!("not an integer"),
    }
}

fn mem(prim: Prim) -> Mem {
    match prim {
        Prim::I8 => Mem::I8,
        Prim::U8 => Mem::U8,
        Prim::I16 => Mem::I16,
        Prim::U16 => Mem::U16,
        Prim::I32 | Prim::U32 => Mem::I32,
        Prim::I64 | Prim::U64 | Prim::ISize | Prim::USize | Prim::Ref => Mem::I64,
        Prim::F32 => Mem::F32,
        Prim::F64 => Mem::F64,
    }
}

impl Importer<'_> {
    /// Pops two operands and widens the narrower.
    fn operands(&mut self, unsigned: bool) -> Result<[Value; 2]> {
        let [a, b] = self.pop_values()?;
        match (self.b.ty(a), self.b.ty(b)) {
            (left, right) if left == right => Ok([a, b]),
            (left, right) if left.is_integer() && right.is_integer() => {
                Ok([a, b].map(|value| self.b.widen(value, unsigned)))
            }
            _ => Ok([self.convert_value(a, Ty::F64)?, self.convert_value(b, Ty::F64)?]),
        }
    }

    pub fn binary(&mut self, op: BinaryOp) -> Result<Value> {
        let [a, b] = self.operands(matches!(op, BinaryOp::AddOvfUn | BinaryOp::SubOvfUn | BinaryOp::MulOvfUn))?;
        let adds = matches!(op, BinaryOp::Add | BinaryOp::AddOvf | BinaryOp::AddOvfUn);
        let subtracts = matches!(op, BinaryOp::Sub | BinaryOp::SubOvf | BinaryOp::SubOvfUn);
        let (step, address, offset) = match [a, b].map(|value| self.b.ty(value).is_tracked()) {
            [true, false] if adds || subtracts => (if adds { Binary::Add } else { Binary::Sub }, a, b),
            [false, true] if adds => (Binary::Add, b, a),
            _ => return self.on_numbers(op, a, b),
        };
        // What is added to a byref, or taken from one, gives a byref. Only a check for overflow needs the number.
        if !matches!(op, BinaryOp::Add | BinaryOp::Sub) {
            self.on_numbers(op, a, b)?;
        }
        Ok(self.b.binary(step, address, offset))
    }

    fn on_numbers(&mut self, op: BinaryOp, a: Value, b: Value) -> Result<Value> {
        let [a, b] = [a, b].map(|value| self.b.number(value));
        let ty = self.b.ty(a);
        let op = match op {
            BinaryOp::Add => Op::Binary(Binary::Add),
            BinaryOp::Sub => Op::Binary(Binary::Sub),
            BinaryOp::Mul => Op::Binary(Binary::Mul),
            BinaryOp::Div if !ty.is_integer() => Op::Binary(Binary::Div),
            BinaryOp::Rem if !ty.is_integer() => {
                return Ok(self.b.call_helper(if ty == Ty::F32 { Helper::RemF32 } else { Helper::RemF64 }, &[a, b])[0]);
            }
            _ if !ty.is_integer() => return Err(Error::Invalid("an integer operation on floats")),
            BinaryOp::Div => self.check_division(Binary::Div, a, b),
            BinaryOp::Rem => self.check_division(Binary::Rem, a, b),
            BinaryOp::DivUn => self.check_division(Binary::DivUnsigned, a, b),
            BinaryOp::RemUn => self.check_division(Binary::RemUnsigned, a, b),
            BinaryOp::And => Op::Binary(Binary::And),
            BinaryOp::Or => Op::Binary(Binary::Or),
            BinaryOp::Xor => Op::Binary(Binary::Xor),
            BinaryOp::AddOvf => Op::Checked(Checked::Add),
            BinaryOp::SubOvf => Op::Checked(Checked::Sub),
            BinaryOp::MulOvf => Op::Checked(Checked::Mul),
            BinaryOp::AddOvfUn => Op::Checked(Checked::AddUnsigned),
            BinaryOp::SubOvfUn => Op::Checked(Checked::SubUnsigned),
            BinaryOp::MulOvfUn => Op::Checked(Checked::MulUnsigned),
        };
        Ok(self.b.emit(op, &[a, b], ty))
    }

    fn check_division(&mut self, op: Binary, dividend: Value, divisor: Value) -> Op {
        let is_zero = self.b.compare_with(Cond::Eq, divisor, 0);
        self.b.throw_if(is_zero, Helper::ThrowDivideByZero);
        if matches!(op, Binary::Div | Binary::Rem) && self.b.integer(divisor).is_none_or(|divisor| divisor == -1) {
            // One test for both: this is 0 only for the least dividend and a divisor of -1.
            let least = if self.b.ty(dividend) == Ty::I32 { i32::MIN.into() } else { i64::MIN };
            let a = self.b.binary_with(Binary::Xor, dividend, least);
            let b = self.b.binary_with(Binary::Add, divisor, 1);
            let either = self.b.binary(Binary::Or, a, b);
            let overflows = self.b.compare_with(Cond::Eq, either, 0);
            self.b.throw_if(overflows, Helper::ThrowOverflow);
        }
        Op::Binary(op)
    }

    pub fn shift(&mut self, op: ShiftOp) -> Result<Value> {
        let count = self.pop_value().and_then(|count| self.convert_value(count, Ty::I32))?;
        let value = self.pop_integer()?;
        let op = match op {
            ShiftOp::Shl => Binary::Shl,
            ShiftOp::Shr => Binary::Shr,
            ShiftOp::ShrUn => Binary::ShrUnsigned,
        };
        Ok(self.b.binary(op, value, count))
    }

    pub fn compare(&mut self, cond: il::Cond, branches: bool) -> Result<Value> {
        let cond = match cond {
            il::Cond::Eq => Cond::Eq,
            il::Cond::NeUn => Cond::Ne,
            il::Cond::Lt => Cond::Lt,
            il::Cond::Le => Cond::Le,
            il::Cond::Gt => Cond::Gt,
            il::Cond::Ge => Cond::Ge,
            il::Cond::LtUn => Cond::LtUn,
            il::Cond::LeUn => Cond::LeUn,
            il::Cond::GtUn => Cond::GtUn,
            il::Cond::GeUn => Cond::GeUn,
        };
        // A box that is only compared with null need not exist: any other address will do.
        if let [.., Item::Boxed(..), Item::Scalar(other, _)] = self.stack[..]
            && self.b.integer(other) == Some(0)
        {
            let index = self.stack.len() - 2;
            self.stack[index] = self.b.i64(1).into();
        }
        // As in CoreCLR, only the unsigned branches extend an `int32` with zeros.
        let unsigned = branches && matches!(cond, Cond::Ne | Cond::LtUn | Cond::LeUn | Cond::GtUn | Cond::GeUn);
        let [a, b] = self.operands(unsigned)?;
        Ok(self.b.compare(cond, a, b))
    }

    pub fn conv(&mut self, to: Prim, checked: bool, unsigned_source: bool) -> Result<Value> {
        let value = self.pop_number()?;
        let (from_integer, target) = (self.b.ty(value).is_integer(), mem(to));
        if !target.ty().is_integer() {
            if !from_integer {
                return self.convert_value(value, target.ty());
            }
            let op = if unsigned_source { Unary::UnsignedToFloat } else { Unary::SignedToFloat };
            return Ok(self.b.unary(op, value, target.ty()));
        }
        let to_unsigned = range(to).0 == 0;
        let converted = if from_integer {
            if checked {
                self.check_integer_range(value, to, unsigned_source);
            }
            match target.ty() {
                Ty::I64 => self.b.widen(value, if checked { unsigned_source } else { to_unsigned }),
                _ => self.convert_value(value, Ty::I32)?,
            }
        } else {
            if checked {
                self.check_float_range(value, to)?;
            }
            let op = if to_unsigned && target.size() >= 4 { Unary::FloatToUnsigned } else { Unary::FloatToSigned };
            let converted = self.b.unary(op, value, target.ty());
            // .NET 10 saturates to 32 bits and then truncates.
            let saturates = !checked
                && target.size() < 4
                && self.root().loader().library().version != claret_types::known::Version::Net10;
            if saturates { self.clamp(converted, to) } else { converted }
        };
        Ok(self.narrow(converted, target))
    }

    fn clamp(&mut self, mut value: Value, to: Prim) -> Value {
        let (least, greatest) = range(to);
        for (cond, bound) in [(Cond::Lt, least), (Cond::Gt, greatest)] {
            let (is_beyond, bound) = (self.b.compare_with(cond, value, bound as i64), self.b.i32(bound as i32));
            value = self.b.select(is_beyond, bound, value);
        }
        value
    }

    fn check_integer_range(&mut self, value: Value, to: Prim, unsigned_source: bool) {
        let source = range(match (self.b.ty(value), unsigned_source) {
            (Ty::I32, false) => Prim::I32,
            (Ty::I32, true) => Prim::U32,
            (_, false) => Prim::I64,
            (_, true) => Prim::U64,
        });
        let (least, greatest) = (range(to).0.max(source.0), range(to).1.min(source.1));
        if (least, greatest) != source {
            let distance = self.b.binary_with(Binary::Sub, value, least as i64);
            let outside = self.b.compare_with(Cond::GtUn, distance, (greatest - least) as i64);
            self.b.throw_if(outside, Helper::ThrowOverflow);
        }
    }

    fn check_float_range(&mut self, value: Value, to: Prim) -> Result<()> {
        let value = self.convert_value(value, Ty::F64)?;
        let (least, greatest) = range(to);
        // No double lies between the least 64-bit integer and the one below it.
        let below = if least == i64::MIN.into() { (Cond::LtUn, least) } else { (Cond::LeUn, least - 1) };
        for (cond, bound) in [below, (Cond::Ge, greatest + 1)] {
            let bound = self.b.f64(bound as f64);
            let outside = self.b.compare(cond, value, bound);
            self.b.throw_if(outside, Helper::ThrowOverflow);
        }
        Ok(())
    }

    pub fn check_finite(&mut self) -> Result<Value> {
        let value = self.pop_value()?;
        let wide = self.convert_value(value, Ty::F64)?;
        let (magnitude, infinity) = (self.b.unary(Unary::Abs, wide, Ty::F64), self.b.f64(f64::INFINITY));
        let not_finite = self.b.compare(Cond::GeUn, magnitude, infinity);
        self.b.throw_if(not_finite, Helper::ThrowOverflow);
        Ok(value)
    }
}
