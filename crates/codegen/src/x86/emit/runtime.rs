//! Services of the runtime that have an inline fast path, and the write barrier.

use claret_abi::object::{ALIGNMENT, CARD_DIRTY, CARD_SHIFT, HEADER_SIZE, LENGTH_OFFSET, MAX_INLINE_ALLOCATION};
use claret_abi::{Auxiliary, MethodTable, ThreadContext};
use claret_ir::{Helper, Site};
use claret_isa::Size;
use smallvec::SmallVec;

use super::Emitter;
use crate::emit::SlowPath;
use crate::inst::{Address, Arg, Length};
use crate::machine::{Class, Register, Registers};
use crate::x86::encode::{Fields, Immediate, Memory, Rm, at, indexed};
use crate::x86::opcodes::{self, Alu, Flag, Shift};
use crate::x86::registers::{FILE, R12, R13, R14, RAX, RBP, RBX, RDI, RSI, RSP, THREAD};

fn thread(offset: u32) -> Rm {
    at(THREAD, offset as i32)
}

impl Emitter<'_> {
    pub fn slow_path(&mut self, path: SlowPath) {
        let integers = SmallVec::<[Register; 16]>::from_iter((path.saved & FILE.of_class(Class::Integer)).iter());
        let (vectors, size) = (path.saved & FILE.of_class(Class::Vector), self.code.widest.max(Size::Quad));
        let pushed = 8 * integers.len() as u32;
        let room = ((pushed + vectors.len() * size.bytes()).next_multiple_of(16) - pushed) as i32;
        let saved_vectors = || (0..).map(|position| at(RSP, position * size.bytes() as i32)).zip(vectors.iter());
        for &register in &integers {
            self.push(register);
        }
        if room > 0 {
            self.alu(Alu::Sub, Size::Quad, RSP, room);
        }
        for (place, register) in saved_vectors() {
            self.store(size, place, register);
        }
        if let [first, second] = path.args[..] {
            self.push(second);
            self.load(Size::Quad, RDI, first.into());
            self.pop(RSI);
        } else if let [only] = path.args[..]
            && only != RDI
        {
            self.load(Size::Quad, RDI, only.into());
        }
        self.before_call();
        self.call_helper(path.helper, path.site, path.pad);
        self.stop_on(&path, pushed + room as u32);
        if let Some(result) = path.result.filter(|&result| result != RAX) {
            self.load(Size::Quad, result, RAX.into());
        }
        for (place, register) in saved_vectors() {
            self.load(size, register, place);
        }
        if room > 0 {
            self.alu(Alu::Add, Size::Quad, RSP, room);
        }
        for &register in integers.iter().rev() {
            self.pop(register);
        }
        self.a.jump(path.resume);
    }

    pub fn check_stack(&mut self, site: Site, inst: Option<u32>, saved: Registers) {
        let (slow, resume) = self.slow_poll(Helper::Poll, site, None, inst, saved);
        self.a.op(Alu::Cmp.opcode(), Size::Quad, RSP, thread(ThreadContext::STACK_LIMIT));
        self.a.jump_if(Flag::Below, slow);
        self.a.bind(resume);
    }

    /// It and `leave_native` are allocated as calls, so no reference is in a register that the record lacks.
    pub fn enter_native(&mut self, site: Site, pad: Option<u32>) {
        let (record, end) = (RDI, self.a.label());
        self.a.op(opcodes::LEA, Size::Quad, RAX, Rm::Label(end));
        for (offset, register) in (0..).step_by(8).zip([RBP, RAX, RBX, R12, R13, R14]) {
            self.store(Size::Quad, at(record, offset), register);
        }
        self.store(Size::Quad, thread(ThreadContext::EXIT_FRAME), record);
        self.store(Size::Quad, thread(ThreadContext::STOPPED_SP), RSP);
        self.set_state(ThreadContext::STOPPED);
        self.a.bind(end);
        self.sites.push((self.a.mark(), 0, site, pad));
        self.stop_here(0);
    }

    pub fn leave_native(&mut self, site: Site, pad: Option<u32>) {
        let (slow, resume) = self.slow_poll(Helper::LeaveNative, site, pad, self.stopping(), Registers::NONE);
        self.set_state(ThreadContext::RUNNING);
        self.a.op(Alu::Cmp.opcode(), Size::Quad, RSP, thread(ThreadContext::QUICK_RETURN_LIMIT));
        self.a.jump_if(Flag::Above, slow);
        self.alu(Alu::Cmp, Size::Quad, thread(ThreadContext::STACK_LIMIT), ThreadContext::STOP_REQUESTED as i32);
        self.a.jump_if(Flag::Equal, slow);
        self.a.bind(resume);
    }

    fn set_state(&mut self, state: u32) {
        let (opcode, immediate) = opcodes::store_immediate(state as i32, Size::Double);
        self.a.op_on(opcode, Size::Double, thread(ThreadContext::STATE), immediate);
    }

    /// `size` is without the elements if their number is not known.
    pub fn allocate(&mut self, helper: Helper, site: Site, size: u32, length: Option<Length>, args: [Arg; 3]) {
        let [ty, object, end] = args.map(|arg| self.register(arg));
        let count = length.map(|length| self.register(length.value));
        let args = SmallVec::<[Register; 2]>::from_iter([ty].into_iter().chain(count));
        let (slow, resume) = self.slow_call(helper, site, &args, Some(object));

        self.load(Size::Quad, object, thread(ThreadContext::CURSOR));
        if let (Some(count), Some(Length { element_size: Some(element_size), .. })) = (count, length) {
            let most = (MAX_INLINE_ALLOCATION as u32 - size) / element_size.max(1);
            self.alu(Alu::Cmp, Size::Quad, count, most as i32);
            self.a.jump_if(Flag::Above, slow);
            let padded = (size + ALIGNMENT as u32 - 1) as i32;
            let unaligned_end = if element_size.is_power_of_two() && element_size <= 8 {
                indexed(object, count, element_size.ilog2() as u8, padded)
            } else {
                let immediate = Immediate::Double(element_size as i32);
                let fields = Fields { reg: Some(end), vvvv: None, rm: count.into(), immediate };
                self.a.encode(opcodes::IMUL_BY, Size::Double, fields);
                indexed(object, end, 0, padded)
            };
            self.a.op(opcodes::LEA, Size::Quad, end, unaligned_end);
            self.alu(Alu::And, Size::Quad, end, -(ALIGNMENT as i32));
        } else {
            self.a.op(opcodes::LEA, Size::Quad, end, at(object, size as i32));
        }
        self.a.op(Alu::Cmp.opcode(), Size::Quad, end, thread(ThreadContext::LIMIT));
        self.a.jump_if(Flag::Above, slow);
        self.store(Size::Quad, thread(ThreadContext::CURSOR), end);
        self.alu(Alu::Add, Size::Quad, object, HEADER_SIZE as i32);
        self.store(Size::Quad, at(object, 0), ty);
        if let Some(count) = count {
            self.store(Size::Double, at(object, LENGTH_OFFSET as i32), count);
        }
        self.a.bind(resume);
    }

    pub fn initialize_type(&mut self, site: Site, ty: Register) {
        const BIT: u32 = Auxiliary::INITIALIZED.ilog2();
        let (slow, resume) = self.slow_call(Helper::InitializeType, site, &[ty], None);
        let flags = at(ty, MethodTable::AUXILIARY_FLAGS_OFFSET + BIT as i32 / 8);
        let (opcode, immediate) = opcodes::test_immediate(1 << (BIT % 8), Size::Byte);
        self.a.op_on(opcode, Size::Byte, flags, immediate);
        self.a.jump_if(Flag::Equal, slow);
        self.a.bind(resume);
    }

    pub fn statics(&mut self, helper: Helper, site: Site, index_offset: u32, ty: Register, result: Register) {
        let (slow, resume) = self.slow_call(helper, site, &[ty], Some(result));
        self.load(Size::Double, result, at(ty, index_offset as i32));
        self.a.op(Alu::Cmp.opcode(), Size::Quad, result, thread(ThreadContext::THREAD_STATICS_LEN));
        self.a.jump_if(Flag::AboveOrEqual, slow);
        self.a.op_on(Shift::Left.by_immediate(), Size::Quad, result, Immediate::Byte(3));
        self.a.op(Alu::Add.opcode(), Size::Quad, result, thread(ThreadContext::THREAD_STATICS));
        self.load(Size::Quad, result, at(result, 0));
        self.a.op(opcodes::TEST, Size::Quad, result, result);
        self.a.jump_if(Flag::Equal, slow);
        self.a.bind(resume);
    }

    /// Marks the cards of bytes that were just written, which lie on at most two.
    pub fn mark_cards(&mut self, address: Address<Arg>, length: u32, may_be_outside: bool, card: Register) {
        let Rm::Memory(first) = self.memory(address) else { unreachable!("the pool is never written") };
        let done = self.a.label();
        if may_be_outside {
            self.a.op(opcodes::LEA, Size::Quad, card, Rm::Memory(first));
            self.a.op(Alu::Sub.opcode(), Size::Quad, card, thread(ThreadContext::HEAP_START));
            self.a.op(Alu::Cmp.opcode(), Size::Quad, card, thread(ThreadContext::HEAP_SIZE));
            self.a.jump_if(Flag::AboveOrEqual, done);
        }
        let last = (length > 8).then(|| Memory { displacement: first.displacement + length as i32 - 1, ..first });
        for byte in [first].into_iter().chain(last) {
            self.a.op(opcodes::LEA, Size::Quad, card, Rm::Memory(byte));
            self.a.op_on(Shift::Right.by_immediate(), Size::Quad, card, Immediate::Byte(CARD_SHIFT as i8));
            self.a.op(Alu::Add.opcode(), Size::Quad, card, thread(ThreadContext::CARDS));
            let (opcode, dirty) = opcodes::store_immediate(CARD_DIRTY.into(), Size::Byte);
            self.a.op_on(opcode, Size::Byte, at(card, 0), dirty);
        }
        self.a.bind(done);
    }
}
