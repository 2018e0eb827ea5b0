//! Accesses to memory, and their null checks.

use claret_ir::{Atomic, Barrier, Mem, Op, Ordering, Ty, Value};
use claret_isa::{Opcode, Options, Processor, Size};

use super::forms::Source;
use super::integers::alu_of;
use super::{Selector, size_of};
use crate::inst::Address;
use crate::machine::{Role, Traits, Virtual};
use crate::x86::encode::Immediate;
use crate::x86::inst::Own;
use crate::x86::opcodes::{self, Alu, float, sized};
use crate::x86::registers::RAX;

/// The instruction that reads such a thing into a whole register.
pub fn loading(mem: Mem) -> (Opcode, Size) {
    match mem {
        Mem::I8 => (opcodes::MOVSX_BYTE, Size::Double),
        Mem::U8 => (opcodes::MOVZX_BYTE, Size::Double),
        Mem::I16 => (opcodes::MOVSX_WORD, Size::Double),
        Mem::U16 => (opcodes::MOVZX_WORD, Size::Double),
        Mem::I32 | Mem::I64 | Mem::Ref | Mem::Byref => (opcodes::MOV, size_of(mem.ty())),
        Mem::F32 | Mem::F64 => (opcodes::scalar(float::LOAD, mem.ty()), Size::V128),
        Mem::V128 | Mem::V256 | Mem::V512 => (opcodes::MOVUPS, size_of(mem.ty())),
    }
}

impl Selector<'_> {
    fn place_of(&mut self, load: Value) -> Source {
        let Op::Load(_, offset, _) = self.f[load].op else { unreachable!("it is a load") };
        Source::Memory(self.address(self.f[load].args[0], offset), self.survey.null_check(load))
    }

    /// What a load reads, if the current instruction may read that itself.
    pub fn foldable(&self, value: Value) -> Option<Mem> {
        let op @ Op::Load(mem, ..) = self.f[value].op else { return None };
        // Without AVX, only a move may be unaligned.
        let is_allowed = op.ordering() == Ordering::Relaxed && (mem.size() <= 8 || self.has(Processor::AVX));
        // An address may have looked through its one user, and asked for it.
        let is_wanted = self.virtuals[value.index()].is_some();
        (is_allowed && !is_wanted && self.survey.can_delay(value, self.moment)).then_some(mem)
    }

    pub fn fold(&mut self, load: Value) -> Source {
        self.is_folded[load.index()] = true;
        self.place_of(load)
    }

    /// Whether [`Self::source`] would give memory.
    pub fn is_in_memory(&self, value: Value) -> bool {
        self.foldable(value).is_some_and(|mem| mem.size() >= 4)
    }

    /// An operand that is read once, and whole.
    pub fn source(&mut self, value: Value) -> Source {
        if self.is_in_memory(value) { self.fold(value) } else { self.value(value).into() }
    }

    pub fn load(&mut self, load: Value, mem: Mem) -> Virtual {
        let from = self.place_of(load);
        self.load_from(mem, from)
    }

    pub fn load_from(&mut self, mem: Mem, from: impl Into<Source>) -> Virtual {
        let ((opcode, size), result) = (loading(mem), self.new_of(mem.ty()));
        self.compute_into(result, opcode, size, from.into(), Immediate::None);
        result
    }

    pub fn store_to(&mut self, mem: Mem, to: impl Into<Source>, value: Virtual) {
        let size = Size::of_bytes(mem.size());
        let (opcode, size) = match mem.ty() {
            ty if ty.is_integer() => (sized(0x89, size), size),
            Ty::F32 | Ty::F64 => (opcodes::scalar(float::STORE, mem.ty()), Size::V128),
            _ => (opcodes::MOVUPS_TO, size),
        };
        self.perform(opcode, size, Some(value), to.into(), Immediate::None);
    }

    fn store_number(&mut self, size: Size, to: impl Into<Source>, number: i32) {
        let (opcode, immediate) = opcodes::store_immediate(number, size);
        self.perform(opcode, size, None, to.into(), immediate);
    }

    pub fn store_zero(&mut self, mem: Mem, to: Address<Virtual>) {
        self.store_number(Size::of_bytes(mem.size()), to, 0);
    }

    pub fn store_value(&mut self, mem: Mem, to: Source, value: Value) {
        let number = match self.f[value].op {
            Op::Const(bits) if mem.size() <= 4 => Some(bits as i32),
            Op::Const(bits) => i32::try_from(bits).ok(),
            _ => None,
        };
        if let Some(number) = number {
            return self.store_number(Size::of_bytes(mem.size()), to, number);
        }
        let value = self.value(value);
        self.store_to(mem, to, value);
    }

    pub fn store(&mut self, store: Value, mem: Mem, offset: i32, barrier: Barrier) {
        let (args, null_check) = (&self.f[store].args, self.survey.null_check(store));
        let address = self.address(args[0], offset);
        if barrier == Barrier::None && self.update_in_place(store, mem, address) {
            return;
        }
        self.store_value(mem, Source::Memory(address, null_check), args[1]);
        self.write_barrier(barrier, address, mem.size());
    }

    /// Makes one instruction of a load, an operation and a store to the same place.
    fn update_in_place(&mut self, store: Value, mem: Mem, address: Address<Virtual>) -> bool {
        let (f, size, new) = (self.f, Size::of_bytes(mem.size()), self.f[store].args[1]);
        let Op::Binary(op) = f[new].op else { return false };
        let Some(alu) = alu_of(op).filter(|_| f.ty(new).is_integer() && self.survey.has_one_use(new)) else {
            return false;
        };
        let place = |access: Value| match f[access].op {
            Op::Load(_, offset, _) | Op::Store(_, offset, ..) => Some((f[access].args[0], offset)),
            _ => None,
        };
        let is_old = |value: Value| self.foldable(value) == Some(mem) && place(value) == place(store);
        let (old, other) = match (f[new].args[0], f[new].args[1]) {
            (old, other) if is_old(old) => (old, other),
            (other, old) if is_old(old) && op.is_commutative() => (old, other),
            _ => return false,
        };
        self.is_folded[old.index()] = true;
        let to = Source::Memory(address, self.survey.null_check(old).or(self.survey.null_check(store)));
        if let Some(number) = self.immediate(other) {
            let (opcode, immediate) = alu.with(number, size);
            self.perform(opcode, size, None, to, immediate);
        } else {
            let other = self.value(other);
            self.perform(alu.reversed(size), size, Some(other), to, Immediate::None);
        }
        true
    }

    pub fn check_null(&mut self, check: Value) {
        if self.survey.null_check(check).is_none() {
            let (address, (opcode, zero)) = (self.address(self.f[check].args[0], 0), Alu::Cmp.with(0, Size::Byte));
            self.perform(opcode, Size::Byte, None, Source::Memory(address, Some(self.site)), zero);
        }
    }

    pub fn atomic(&mut self, op: Atomic, mem: Mem, args: &[Value]) -> Virtual {
        let (address, value, size) = (self.address(args[0], 0), self.value(args[1]), Size::of_bytes(mem.size()));
        let old = match op {
            Atomic::Exchange => self.update(sized(0x87, size), size, value, address),
            Atomic::Add => self.update(sized(0x0F_C1, size).with(Options::LOCKED), size, value, address),
            Atomic::CompareExchange => {
                let (expected, old) = (self.value(args[2]), self.new_integer());
                self.fixed(expected, Role::Use, RAX);
                self.fixed(old, Role::Result, RAX);
                self.perform(
                    sized(0x0F_B1, size).with(Options::LOCKED),
                    size,
                    Some(value),
                    address.into(),
                    Immediate::None,
                );
                old
            }
        };
        if mem == Mem::Ref {
            self.write_barrier(Barrier::Checked, address, mem.size());
        }
        if mem.size() < 4 { self.load_from(mem, old) } else { old }
    }

    /// The processor keeps every other order by itself. `lock or dword [rsp], 0` is quicker than `mfence`.
    pub fn fence(&mut self, ordering: Ordering) {
        if ordering == Ordering::Full {
            self.push(Own::Bytes(&[0xF0, 0x83, 0x0C, 0x24, 0x00]), Traits::empty());
        }
    }
}
