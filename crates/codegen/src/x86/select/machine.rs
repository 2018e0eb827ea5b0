//! The instructions that hardware intrinsics stand for, and the mask register.
//!
//! Masks are vectors in the IR. `k1` is never allocated: each instruction that needs a mask sets it just before.

use claret_ir::{Lanes, Op, Ty, Value, VectorOp};
use claret_isa::{Field, Instruction, Opcode, Options, Output, Size};

use super::forms::Source;
use super::{Selector, size_of};
use crate::machine::{Demand, Role, Traits, Virtual};
use crate::x86::encode::Immediate;
use crate::x86::inst::{Own, Place};
use crate::x86::opcodes::{Flag, K1, evex, float, packed, sse, vex};
use crate::x86::registers::{RDI, xmm};

/// An instruction's operands, by their fields.
#[derive(Default)]
struct Operands {
    reg: Option<Virtual>,
    vvvv: Option<Virtual>,
    rm: Option<Source>,
    /// And whether it is in `r/m`.
    accumulator: Option<(Virtual, bool)>,
    selector: Option<Virtual>,
    rdi: Option<Virtual>,
}

/// Of a pair of instructions on masks, the one for bytes and words or the one for wider lanes.
fn for_lanes(small: u32, large: u32, lane_size: u32) -> Opcode {
    evex(if lane_size < 4 { small } else { large }).wide_if(matches!(lane_size, 2 | 8))
}

impl Selector<'_> {
    fn machine_operands(&mut self, instruction: &Instruction, args: &[Value], may_fold: bool) -> Operands {
        let mut operands = Operands::default();
        for (field, &arg) in instruction.fields().zip(args) {
            match field {
                Field::Reg => operands.reg = Some(self.value(arg)),
                Field::Vvvv => operands.vvvv = Some(self.value(arg)),
                // Rounding is an option only between registers.
                Field::Rm if !instruction.opcode.options.contains(Options::ROUNDS) => {
                    operands.rm = Some(self.source_if(may_fold, arg));
                }
                Field::Rm | Field::RmRegister => operands.rm = Some(Source::Register(self.value(arg))),
                Field::Memory => operands.rm = Some(self.address(arg, 0).into()),
                Field::Accumulator => operands.accumulator = Some((self.value(arg), false)),
                Field::RmAccumulator => operands.accumulator = Some((self.value(arg), true)),
                Field::Mask => self.set_mask(arg, instruction.lane_size.into(), may_fold),
                Field::Selector => operands.selector = Some(self.value(arg)),
                Field::Rdi => operands.rdi = Some(self.value(arg)),
                Field::Indexes => unreachable!("a gather is selected apart"),
            }
        }
        operands
    }

    /// One that sets only the flags or `k1`, or memory.
    fn perform_machine(&mut self, instruction: &Instruction, args: &[Value], may_fold: bool) {
        if *instruction == Instruction::PAUSE {
            return self.push(Own::Bytes(&[0xF3, 0x90]), Traits::empty());
        }
        let Operands { reg, vvvv, rm, rdi, .. } = self.machine_operands(instruction, args, may_fold);
        let Instruction { opcode, size, immediate, output, .. } = *instruction;
        if let Some(address) = rdi {
            self.fixed(address, Role::Use, RDI);
        }
        let (reg, vvvv) = (reg.map(|value| self.read(value)), vvvv.map(|value| self.read(value)));
        let rm = self.place(rm.expect("every instruction has one"), Role::Use);
        let opcode = if output == Output::Mask { opcode.digit(K1) } else { opcode };
        self.push(Own::Plain { opcode, size, reg, vvvv, rm, immediate: immediate.into() }, Traits::empty());
    }

    /// If the value is what a test of vectors says, performs that and gives the flag.
    pub fn test_vectors(&mut self, value: Value, may_fold: bool) -> Option<Flag> {
        let (f, inst) = (self.f, &self.f[value]);
        match inst.op {
            Op::Vector(VectorOp::IsZero, _) => self.test_for_zero(inst.args[0], may_fold),
            Op::Machine(id, _) => {
                let flag = match f[id].output {
                    Output::Zero => Flag::Equal,
                    Output::Carry => Flag::Below,
                    Output::Neither => Flag::Above,
                    _ => return None,
                };
                self.perform_machine(&f[id], &inst.args, may_fold);
                return Some(flag);
            }
            _ => return None,
        }
        Some(Flag::Equal)
    }

    pub fn machine(&mut self, instruction: &Instruction, value: Value) -> Option<Virtual> {
        let (args, ty) = (&self.f[value].args[..], self.f[value].ty);
        match instruction.output {
            Output::Zero | Output::Carry | Output::Neither => Some(self.truth(value)),
            Output::Nothing | Output::Mask => {
                self.perform_machine(instruction, args, true);
                ty.map(|_| self.mask_as_vector(instruction.size, instruction.lane_size.into()))
            }
            _ if instruction.fields().any(|field| field == Field::Indexes) => Some(self.gather(instruction, args, ty?)),
            _ => {
                let (operands, result) = (self.machine_operands(instruction, args, true), self.new_of(ty?));
                self.compute_machine(instruction, operands, result);
                Some(result)
            }
        }
    }

    fn compute_machine(&mut self, instruction: &Instruction, operands: Operands, value: Virtual) {
        let (Instruction { opcode, size, output, .. }, immediate) = (*instruction, instruction.immediate.into());
        if let Some((accumulator, is_in_rm)) = operands.accumulator {
            let first = self.read_anywhere(accumulator);
            let mut late = |value: Option<Virtual>| Some(self.operand(value?, Role::LateUse, Demand::Register));
            let (reg, vvvv) = (late(operands.reg), late(operands.vvvv));
            let (rm, result) = (operands.rm.map(|rm| self.place(rm, Role::LateUse)), self.write(value));
            let (reg, rm) =
                if is_in_rm { (reg, Place::Value(result)) } else { (Some(result), rm.expect("it has one")) };
            return self.push(Own::Accumulate { opcode, size, result, first, reg, vvvv, rm, immediate }, Traits::TIED);
        }
        let overwrites = !self.is_vex(opcode) && (operands.vvvv.is_some() || output == Output::Vvvv);
        if overwrites {
            let (first, second) = match (operands.vvvv, operands.rm) {
                (Some(first), second) => (first, second),
                (None, Some(Source::Register(first))) => (first, None),
                _ => unreachable!("only a register can be shifted in place"),
            };
            let first = self.read(first);
            if let Some(selector) = operands.selector {
                self.fixed(selector, Role::Use, xmm(0));
            }
            let second = second.map(|second| self.place(second, Role::LateUse));
            self.push_update(opcode, size, value, first, second, immediate);
            return;
        }
        let (mut vvvv, mut reg) = (operands.vvvv.map(|it| self.read(it)), operands.reg.map(|it| self.read(it)));
        let (mut rm, selector) =
            (operands.rm.map(|rm| self.place(rm, Role::Use)), operands.selector.map(|it| self.read(it)));
        let result = self.write(value);
        match output {
            Output::Rm => rm = Some(Place::Value(result)),
            Output::Vvvv => vvvv = Some(result),
            _ => reg = Some(result),
        }
        let rm = rm.expect("every instruction has one");
        let inst = match (selector, vvvv) {
            (Some(selector), Some(vvvv)) => Own::Blend { opcode, size, result, vvvv, rm, selector },
            _ => Own::Plain { opcode, size, reg, vvvv, rm, immediate },
        };
        self.push(inst, Traits::TIED);
    }

    /// Its result, its indexes and its mask must be in three registers, and it clears the mask.
    fn gather(&mut self, instruction: &Instruction, args: &[Value], ty: Ty) -> Virtual {
        let ([base, indexes, mask, first], gathered) =
            ([0, 1, 2, 3].map(|index| self.value(args[index])), self.new_of(ty));
        let (base, indexes, mask, first) = (self.read(base), self.read(indexes), self.read(mask), self.read(first));
        let (Instruction { opcode, size, .. }, result) = (*instruction, self.write_early(gathered));
        let scale = instruction.immediate.expect("it has a scale").ilog2() as u8;
        self.push(Own::Gather { opcode, size, result, first, mask, base, indexes, scale }, Traits::NEEDS_LINK);
        gathered
    }

    pub fn compare_into_mask(&mut self, opcode: Opcode, size: Size, a: Virtual, b: Source, immediate: Immediate) {
        let (vvvv, rm) = (Some(self.read(a)), self.place(b, Role::Use));
        self.push(Own::Plain { opcode: opcode.digit(K1), size, reg: None, vvvv, rm, immediate }, Traits::empty());
    }

    /// Sets `k1` by a comparison of the IR's.
    pub fn compare_lanes(&mut self, op: VectorOp, lanes: Lanes, args: &[Value], may_fold: bool) {
        let (relation, is_signed) = match op {
            VectorOp::Eq => (float::EQUAL, true),
            VectorOp::Lt | VectorOp::LtUn => (float::LESS, op == VectorOp::Lt),
            _ => (float::AT_MOST, op == VectorOp::Le),
        };
        let opcode = match lanes {
            Lanes::F32 | Lanes::F64 => packed(float::COMPARE, lanes),
            _ => for_lanes(0x66_0F3A_3E, 0x66_0F3A_1E, lanes.size()).plus(is_signed.into()),
        };
        let (a, b) = if op == VectorOp::Eq { self.commuted(args[0], args[1]) } else { (args[0], args[1]) };
        let (size, a, b) = (size_of(self.f.ty(a)), self.value(a), self.source_if(may_fold, b));
        self.compare_into_mask(opcode, size, a, b, Immediate::Byte(relation));
    }

    /// The bytes of its lanes, if it is a comparison that would set `k1`.
    fn mask_lanes(&self, vector: Value) -> Option<u32> {
        match self.f[vector].op {
            Op::Vector(op, lanes) if op.is_comparison() && self.f.ty(vector) == Ty::V512 => Some(lanes.size()),
            Op::Machine(id, _) if self.f[id].output == Output::Mask => Some(self.f[id].lane_size.into()),
            _ => None,
        }
    }

    /// Whether it is a comparison in this block that would set `k1`.
    pub fn is_mask(&self, vector: Value) -> bool {
        self.mask_lanes(vector).is_some() && self.survey.home(vector) == self.block
    }

    /// Chooses lanes by such a comparison.
    pub fn blend(&mut self, args: &[Value]) -> Virtual {
        let lane_size = self.mask_lanes(args[0]).expect("it is a mask");
        let (size, no, yes) = (size_of(self.f.ty(args[1])), self.value(args[2]), self.source(args[1]));
        self.set_mask(args[0], lane_size, true);
        self.vector(for_lanes(0x66_0F38_66, 0x66_0F38_64, lane_size).with(Options::MASKED), size, no, yes)
    }

    /// Gives `k1` the top bit of each lane. A comparison is made again for that.
    pub fn set_mask(&mut self, vector: Value, lane_size: u32, may_fold: bool) {
        let (f, may_fold) = (self.f, may_fold && self.survey.has_one_use(vector));
        match f[vector].op {
            _ if !self.is_mask(vector) || self.mask_lanes(vector) != Some(lane_size) => {
                let (size, vector) = (size_of(f.ty(vector)), self.value(vector));
                let opcode = for_lanes(0xF3_0F38_29, 0xF3_0F38_39, lane_size).digit(K1);
                self.perform(opcode, size, None, Source::Register(vector), Immediate::None);
            }
            Op::Vector(op, lanes) => self.compare_lanes(op, lanes, &f[vector].args, may_fold),
            Op::Machine(id, _) => self.perform_machine(&f[id], &f[vector].args, may_fold),
            _ => unreachable!("it is a comparison"),
        }
    }

    fn read_mask(&mut self, result: Virtual, opcode: Opcode, size: Size) -> Virtual {
        let reg = Some(self.write(result));
        self.push(
            Own::Plain { opcode, size, reg, vvvv: None, rm: Place::Mask, immediate: Immediate::None },
            Traits::empty(),
        );
        result
    }

    pub fn mask_as_vector(&mut self, size: Size, lane_size: u32) -> Virtual {
        let result = self.new_vector(size);
        self.read_mask(result, for_lanes(0xF3_0F38_28, 0xF3_0F38_38, lane_size), size)
    }

    pub fn mask_as_integer(&mut self) -> Virtual {
        const KMOVQ: Opcode = vex(0xF2_0F_93).wide_if(true);
        let result = self.new_integer();
        self.read_mask(result, KMOVQ, Size::V128)
    }

    /// Sets the zero flag if no bit is set.
    fn test_for_zero(&mut self, vector: Value, may_fold: bool) {
        const PTEST: Opcode = sse(0x66_0F38_17);
        const VPTESTMD: Opcode = evex(0x66_0F38_27);
        const VPCMPD: Opcode = evex(0x66_0F3A_1F);
        const KORTESTQ: Opcode = vex(0x0F_98).wide_if(true).digit(K1);
        let size = size_of(self.f.ty(vector));
        let operands = |wanted: VectorOp| match self.f[vector].op {
            Op::Vector(op, _) if op == wanted => {
                self.sole(vector, self.f[vector].op).map(|args| self.commuted(args[0], args[1]))
            }
            _ => None,
        };
        let (of_and, of_xor) = (operands(VectorOp::And), operands(VectorOp::Xor).filter(|_| size == Size::V512));
        if let Some(lane_size) = self.mask_lanes(vector).filter(|_| size == Size::V512) {
            self.set_mask(vector, lane_size, may_fold);
        } else {
            let (a, b) = match of_and.or(of_xor) {
                Some((a, b)) => (self.value(a), self.source_if(may_fold, b)),
                None => (self.value(vector), Source::Register(self.value(vector))),
            };
            match of_xor {
                _ if size != Size::V512 => return self.perform(PTEST, size, Some(a), b, Immediate::None),
                Some(_) => self.compare_into_mask(VPCMPD, size, a, b, Immediate::Byte(float::NOT_EQUAL)),
                None => self.compare_into_mask(VPTESTMD, size, a, b, Immediate::None),
            }
        }
        let (rm, immediate) = (Place::Mask, Immediate::None);
        self.push(
            Own::Plain { opcode: KORTESTQ, size: Size::V128, reg: None, vvvv: None, rm, immediate },
            Traits::empty(),
        );
    }
}
