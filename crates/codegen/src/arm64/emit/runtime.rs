//! Services of the runtime that have an inline fast path, and the write barrier.

use claret_abi::object::{ALIGNMENT, CARD_DIRTY, CARD_SHIFT, HEADER_SIZE, LENGTH_OFFSET, MAX_INLINE_ALLOCATION};
use claret_abi::{Auxiliary, MethodTable, TRANSITION_RECORD_SIZE, ThreadContext};
use claret_ir::{Helper, Site};
use claret_isa::{Processor, Size};
use smallvec::SmallVec;

use crate::arm64::encode::{
    ADD, AND, COMPARE, COMPARE_EXTENDED, LDAPR, LDAR, MADD, Memory, STLR, SUB, Transfer, WIDE, at, bit_field,
    logical_immediate,
};
use crate::arm64::inst::{Condition, Flag};
use crate::arm64::jumps::Reach;
use crate::arm64::registers::{FILE, FP, PRESERVED, SCRATCH, SECOND_SCRATCH, SP, THREAD, ZERO, number, x};
use crate::emit::{Emitter, SlowPath};
use crate::inst::{Address, Arg, Length};
use crate::machine::{Class, Register, Registers};

fn thread(offset: u32) -> Memory {
    at(THREAD, offset as i32)
}

impl Emitter<'_> {
    pub fn slow_path(&mut self, path: SlowPath) {
        let integers = SmallVec::<[Register; 16]>::from_iter((path.saved & FILE.of_class(Class::Integer)).iter());
        let (vectors, size) = (path.saved & FILE.of_class(Class::Vector), self.code.widest.max(Size::Quad).bytes());
        let (for_integers, for_vectors) = (8 * integers.len() as i32, (vectors.len() * size) as i32);
        let room = (for_integers + for_vectors + 15) & !15;
        let transfer_saved = |this: &mut Self, loads: bool| {
            this.a.transfer_all(loads, &integers, at(SP, room));
            for (position, register) in (0..).zip(vectors.iter()) {
                this.a.transfer(Transfer::of_vector(size, loads), register, at(SP, position * size as i32));
            }
        };
        if room > 0 {
            self.move_stack(-room);
        }
        transfer_saved(self, false);
        match path.args[..] {
            [first, second] if second == x(0) => {
                self.a.copy(SCRATCH, second);
                self.a.copy(x(0), first);
                self.a.copy(x(1), SCRATCH);
            }
            ref args => (0..).zip(args).for_each(|(index, &arg)| self.a.copy(x(index), arg)),
        }
        self.call_helper(path.helper, path.site, path.pad);
        self.stop_on(&path, room as u32);
        if let Some(result) = path.result {
            self.a.copy(result, x(0));
        }
        transfer_saved(self, true);
        if room > 0 {
            self.move_stack(room);
        }
        self.a.jump(path.resume);
    }

    fn compare_stack_with(&mut self, limit: Register) {
        self.a.op(WIDE | COMPARE_EXTENDED | (Size::Quad as u32) << 13, ZERO, SP, limit);
    }

    pub fn check_stack(&mut self, site: Site, inst: Option<u32>, saved: Registers) {
        let (slow, resume) = self.slow_poll(Helper::Poll, site, None, inst, saved);
        self.a.load(SCRATCH, thread(ThreadContext::STACK_LIMIT));
        self.compare_stack_with(SCRATCH);
        self.a.jump_if(Flag::LO, slow);
        self.a.bind(resume);
    }

    fn acquire(&mut self, size: Size, to: Register, from: Memory) {
        let opcode = if self.a.processor.contains(Processor::RCPC) { LDAPR } else { LDAR };
        let base = self.a.address_in(to, from);
        self.a.op_on((size as u32) << 30 | opcode, to, base);
    }

    /// It and `leave_native` are allocated as calls, so no reference is in a register that the record lacks.
    pub fn enter_native(&mut self, site: Site, pad: Option<u32>) {
        let (record, pc, end) = (x(0), x(1), self.a.label());
        self.a.refer(Reach::Address(pc), end);
        let from_the_top = SmallVec::<[Register; 16]>::from_iter([FP, pc].into_iter().chain(PRESERVED).rev());
        self.a.transfer_all(false, &from_the_top, at(record, TRANSITION_RECORD_SIZE as i32));
        self.a.store(thread(ThreadContext::EXIT_FRAME), record);
        self.a.add(x(1), SP, 0);
        self.a.store(thread(ThreadContext::STOPPED_SP), x(1));
        // The collector that finds the thread stopped must find all that it wrote.
        self.a.integer(x(1), ThreadContext::STOPPED.into());
        let state = self.a.address_in(SCRATCH, thread(ThreadContext::STATE));
        self.a.op_on((Size::Double as u32) << 30 | STLR, x(1), state);
        self.a.bind(end);
        self.sites.push((self.a.mark(), 0, site, pad));
        self.stop_here(0);
    }

    pub fn leave_native(&mut self, site: Site, pad: Option<u32>) {
        const { assert!(ThreadContext::RUNNING == 0) };
        let (slow, resume) = self.slow_poll(Helper::LeaveNative, site, pad, self.stopping(), Registers::NONE);
        self.a.transfer(Transfer::of_integer(4, false), ZERO, thread(ThreadContext::STATE));
        self.a.load(SCRATCH, thread(ThreadContext::QUICK_RETURN_LIMIT));
        self.compare_stack_with(SCRATCH);
        self.a.jump_if(Flag::HI, slow);
        // A collection may just have ended, and the thread must find the heap as that left it.
        self.acquire(Size::Quad, SCRATCH, thread(ThreadContext::STACK_LIMIT));
        self.a.compare(true, SCRATCH, ThreadContext::STOP_REQUESTED as i64);
        self.a.jump_if(Flag::EQ, slow);
        self.a.bind(resume);
    }

    /// `size` is without the elements if their number is not known.
    pub fn allocate(&mut self, helper: Helper, site: Site, size: u32, length: Option<Length>, args: [Arg; 3]) {
        let [ty, object, end] = args.map(|arg| self.register(arg));
        let count = length.map(|length| self.register(length.value));
        let args = SmallVec::<[Register; 2]>::from_iter([ty].into_iter().chain(count));
        let (slow, resume) = self.slow_call(helper, site, &args, Some(object));

        const { assert!(ThreadContext::LIMIT == ThreadContext::CURSOR + 8) };
        let limit = SCRATCH;
        self.a.transfer_all(true, &[limit, object], thread(ThreadContext::LIMIT + 8));
        if let (Some(count), Some(Length { element_size: Some(element_size), .. })) = (count, length) {
            let most = (MAX_INLINE_ALLOCATION as u32 - size) / element_size.max(1);
            self.a.compare(true, count, most.into());
            self.a.jump_if(Flag::HI, slow);
            if element_size.is_power_of_two() {
                self.a.op(WIDE | ADD | element_size.ilog2() << 10, end, object, count);
            } else {
                self.a.integer(end, element_size.into());
                self.a.op(WIDE | MADD | number(object) << 10, end, end, count);
            }
            self.a.add(end, end, i64::from(size) + ALIGNMENT as i64 - 1);
            self.a.op_on(logical_immediate(AND, true, -(ALIGNMENT as i64)).expect("it is a run of ones"), end, end);
        } else {
            self.a.add(end, object, size.into());
        }
        self.a.op(WIDE | COMPARE, ZERO, end, limit);
        self.a.jump_if(Flag::HI, slow);
        self.a.store(thread(ThreadContext::CURSOR), end);
        self.a.add(object, object, HEADER_SIZE as i64);
        self.a.store(at(object, 0), ty);
        if let Some(count) = count {
            self.a.transfer(Transfer::of_integer(4, false), count, at(object, LENGTH_OFFSET as i32));
        }
        self.a.bind(resume);
    }

    /// Whoever finds the bit set must find the statics as the initializer left them.
    pub fn initialize_type(&mut self, site: Site, ty: Register) {
        let (slow, resume) = self.slow_call(Helper::InitializeType, site, &[ty], None);
        self.acquire(Size::Double, SCRATCH, at(ty, MethodTable::AUXILIARY_FLAGS_OFFSET));
        let bit = Auxiliary::INITIALIZED.ilog2() as u8;
        self.a.refer(Reach::If(Condition::Bit { value: SCRATCH, bit, is_set: false }), slow);
        self.a.bind(resume);
    }

    /// The table is the thread's own, and its slow path has acquired what it lists.
    pub fn statics(&mut self, helper: Helper, site: Site, index_offset: u32, ty: Register, result: Register) {
        let (slow, resume) = self.slow_call(helper, site, &[ty], Some(result));
        self.a.transfer(Transfer::of_integer(4, true), result, at(ty, index_offset as i32));
        self.a.load(SCRATCH, thread(ThreadContext::THREAD_STATICS_LEN));
        self.a.op(WIDE | COMPARE, ZERO, result, SCRATCH);
        self.a.jump_if(Flag::HS, slow);
        self.a.load(SCRATCH, thread(ThreadContext::THREAD_STATICS));
        self.a.load(result, Memory { base: SCRATCH, index: Some((result, 3)), displacement: 0 });
        self.a.jump_if_any(result, false, slow);
        self.a.bind(resume);
    }

    /// Marks the cards of bytes that were just written, which lie on at most two. Cards are read only while the threads are
    /// stopped, so this need not follow the store as others see it.
    pub fn mark_cards(&mut self, address: Address<Arg>, length: u32, may_be_outside: bool, card: Register) {
        let (first, done) = (self.memory(address), self.a.label());
        let last = (length > 8).then(|| Memory { displacement: first.displacement + length as i32 - 1, ..first });
        for (byte, is_first) in [(first, true)].into_iter().chain(last.map(|last| (last, false))) {
            let mut place = self.a.address_in(card, byte);
            if place == SP {
                self.a.add(card, SP, 0);
                place = card;
            }
            if may_be_outside && is_first {
                const { assert!(ThreadContext::HEAP_SIZE == ThreadContext::HEAP_START + 8) };
                let (start, size) = (SCRATCH, SECOND_SCRATCH);
                self.a.transfer_all(true, &[size, start], thread(ThreadContext::HEAP_SIZE + 8));
                self.a.op(WIDE | SUB, start, place, start);
                self.a.op(WIDE | COMPARE, ZERO, start, size);
                self.a.jump_if(Flag::HS, done);
            }
            self.a.op_on(bit_field(false, true, CARD_SHIFT, 63), card, place);
            self.a.load(SCRATCH, thread(ThreadContext::CARDS));
            self.a.integer(SECOND_SCRATCH, CARD_DIRTY.into());
            self.a.transfer(
                Transfer::of_integer(1, false),
                SECOND_SCRATCH,
                Memory { base: SCRATCH, index: Some((card, 0)), displacement: 0 },
            );
        }
        self.a.bind(done);
    }
}
