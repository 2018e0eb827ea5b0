//! Comparisons, and what depends on them.

use claret_ir::{Binary, Cond, Helper, Mem, Op, Ty, Value};
use claret_isa::Size;

use super::forms::Source;
use super::{Selector, float_lanes, size_of};
use crate::machine::{Traits, Virtual};
use crate::x86::encode::Immediate;
use crate::x86::inst::Own;
use crate::x86::opcodes::{self, Alu, Condition, Flag, float};

impl Selector<'_> {
    /// Sets the flags, and gives the condition that holds if the value is not zero.
    pub fn test(&mut self, value: Value) -> Condition {
        // A comparison with other users is made again for each, so it must not be what performs a load.
        let (inst, is_sole) = (&self.f[value], self.survey.has_one_use(value));
        match inst.op {
            Op::Compare(cond) if self.f.ty(inst.args[0]).is_integer() => {
                self.compare_integers(cond, inst.args[0], inst.args[1], is_sole).into()
            }
            Op::Compare(cond) => self.compare_floats(cond, inst.args[0], inst.args[1], is_sole),
            _ => self.compare_with(Cond::Ne, value, 0, true).into(),
        }
    }

    pub fn source_if(&mut self, may_fold: bool, value: Value) -> Source {
        if may_fold { self.source(value) } else { self.value(value).into() }
    }

    fn compare_integers(&mut self, cond: Cond, a: Value, b: Value, may_fold: bool) -> Flag {
        let size = size_of(self.f.ty(a));
        match (self.immediate(a), self.immediate(b)) {
            (_, Some(number)) => return self.compare_with(cond, a, number, may_fold),
            (Some(number), _) => return self.compare_with(cond.swapped(), b, number, may_fold),
            (None, None) => {}
        }
        let (cond, a, b) = if may_fold && self.is_in_memory(a) { (cond.swapped(), b, a) } else { (cond, a, b) };
        let (a, b) = (self.value(a), self.source_if(may_fold, b));
        self.perform(Alu::Cmp.opcode(), size, Some(a), b, Immediate::None);
        Flag::of(cond)
    }

    fn compare_with(&mut self, cond: Cond, a: Value, number: i32, may_fold: bool) -> Flag {
        let (size, is_equality) = (size_of(self.f.ty(a)), matches!(cond, Cond::Eq | Cond::Ne));
        if number == 0
            && is_equality
            && let Some(&[x, y]) = self.sole(a, Op::Binary(Binary::And))
        {
            self.test_bits(size, x, y, may_fold);
            return Flag::of(cond);
        }
        // A test of vectors that is far away may have been hoisted, and is not made again.
        if number == 0
            && is_equality
            && self.survey.home(a) == self.block
            && let Some(flag) = self.test_vectors(a, may_fold && self.survey.has_one_use(a))
        {
            return if cond == Cond::Ne { flag } else { flag.negated() };
        }
        let width = match self.foldable(a).filter(|_| may_fold) {
            Some(Mem::U8) if is_equality && u8::try_from(number).is_ok() => Some(Size::Byte),
            // A word that is an immediate stalls the decoder.
            Some(Mem::U16) if is_equality && (0..128).contains(&number) => Some(Size::Word),
            Some(mem) if mem.size() >= 4 => Some(size),
            _ => None,
        };
        match width {
            None if number == 0 => {
                let a = self.value(a);
                self.perform(opcodes::TEST, size, Some(a), Source::Register(a), Immediate::None);
            }
            _ => {
                let a = if width.is_some() { self.fold(a) } else { self.value(a).into() };
                let (opcode, immediate) = Alu::Cmp.with(number, width.unwrap_or(size));
                self.perform(opcode, width.unwrap_or(size), None, a, immediate);
            }
        }
        Flag::of(cond)
    }

    fn test_bits(&mut self, size: Size, a: Value, b: Value, may_fold: bool) {
        let (a, b) = self.commuted(a, b);
        if let Some(mask) = self.immediate(b) {
            let size = if u8::try_from(mask).is_ok() { Size::Byte } else { size };
            let ((opcode, immediate), a) = (opcodes::test_immediate(mask, size), self.source_if(may_fold, a));
            self.perform(opcode, size, None, a, immediate);
        } else {
            let (a, b) = (self.value(a), self.source_if(may_fold, b));
            self.perform(opcodes::TEST, size, Some(a), b, Immediate::None);
        }
    }

    /// A NaN sets the flags as if the first were below the second, and equal to it too.
    fn compare_floats(&mut self, cond: Cond, a: Value, b: Value, may_fold: bool) -> Condition {
        let (condition, a, b) = match cond {
            Cond::Eq => (Condition::FloatsEqual, a, b),
            Cond::Ne => (Condition::FloatsDiffer, a, b),
            Cond::Gt => (Flag::Above.into(), a, b),
            Cond::Ge => (Flag::AboveOrEqual.into(), a, b),
            Cond::Lt => (Flag::Above.into(), b, a),
            Cond::Le => (Flag::AboveOrEqual.into(), b, a),
            Cond::LtUn => (Flag::Below.into(), a, b),
            Cond::LeUn => (Flag::BelowOrEqual.into(), a, b),
            Cond::GtUn => (Flag::Below.into(), b, a),
            Cond::GeUn => (Flag::BelowOrEqual.into(), b, a),
        };
        let opcode = opcodes::packed(float::ORDER, float_lanes(self.f.ty(a)));
        let (a, b) = (self.value(a), self.source_if(may_fold, b));
        self.perform(opcode, Size::V128, Some(a), b, Immediate::None);
        condition
    }

    /// A comparison as a number.
    pub fn truth(&mut self, comparison: Value) -> Virtual {
        let is_sole = self.survey.has_one_use(comparison);
        let condition = self.test_vectors(comparison, is_sole).map_or_else(|| self.test(comparison), Condition::from);
        let truth = self.new_integer();
        let result = self.write(truth);
        self.push(Own::Set { condition, result }, Traits::READS_FLAGS);
        truth
    }

    pub fn choose(&mut self, condition: Value, yes: Value, no: Value) -> Virtual {
        let (ty, yes, no, condition) = (self.f.ty(yes), self.value(yes), self.value(no), self.test(condition));
        self.pick(condition, ty, yes, no)
    }

    /// By the flags as they are.
    pub fn pick(&mut self, condition: Condition, ty: Ty, yes: Virtual, no: Virtual) -> Virtual {
        let (chosen, size) = (self.new_of(ty), if ty.is_integer() { size_of(ty) } else { size_of(ty).max(Size::Quad) });
        let (no, yes, result) = (self.read_anywhere(no), self.read_anywhere(yes), self.write(chosen));
        self.push(Own::Choose { condition, size, result, yes, no }, Traits::READS_FLAGS | Traits::TIED);
        chosen
    }

    pub fn check_bounds(&mut self, index: Value, length: Value) {
        let is_outside = self.compare_integers(Cond::GeUn, index, length, true);
        self.throw_if(is_outside.into(), Helper::ThrowIndexOutOfRange);
    }
}
