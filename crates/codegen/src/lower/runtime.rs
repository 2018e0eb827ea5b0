//! Services of the runtime that have an inline fast path and a helper for the rest.

use claret_abi::object::{self, ALIGNMENT, HEADER_SIZE, LENGTH_OFFSET, MAX_INLINE_ALLOCATION};
use claret_abi::{Auxiliary, MethodTable, ThreadContext};
use claret_ir::{Helper, Symbol, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};

use super::memory::CHECKED;
use super::{Lowering, Operands};

impl Lowering<'_> {
    /// Emits `fast`, which gives the helper's result, if it has one, or branches to the cold block that it is given.
    /// There the helper is called with `args`, which are made there too, to spare the fast path.
    fn with_slow_path(
        &mut self,
        helper: Helper,
        args: impl FnOnce(&mut Self) -> Operands,
        fast: impl FnOnce(&mut Self, ir::Block) -> Option<ir::Value>,
    ) -> Option<ir::Value> {
        let (slow, done) = (self.new_block(true), self.new_block(self.cold));
        let result = fast(self, slow).map(BlockArg::from);
        self.pos.ins().jump(done, &result);
        self.switch_to(slow);
        let args = args(self);
        let result = self.call_helper(helper, &args).first().copied().map(BlockArg::from);
        self.pos.ins().jump(done, &result);
        self.switch_to(done);
        result.map(|_| self.pos.func.dfg.append_block_param(done, types::I64))
    }

    pub(super) fn poll(&mut self) {
        let test = |this: &mut Self, slow| {
            let (thread, stack_pointer) = (this.thread(), this.pos.ins().get_stack_pointer(types::I64));
            let limit = this.load_word(thread, ThreadContext::STACK_LIMIT);
            let must_stop = this.pos.ins().icmp(IntCC::UnsignedLessThan, stack_pointer, limit);
            this.branch_if(must_stop, slow, &[]);
            None
        };
        self.with_slow_path(Helper::Poll, |_| Operands::new(), test);
    }

    pub(super) fn new_object(&mut self, size: u32, ty: Value) -> ir::Value {
        let size = object::size(size, 0, 0);
        self.allocate(Helper::NewObject, &[ty], size <= MAX_INLINE_ALLOCATION, |this, slow| {
            let size = this.word(size as i64);
            this.bump(size, ty, slow)
        })
    }

    pub(super) fn new_sized(&mut self, helper: Helper, base_size: u32, element_size: u32, args: &[Value]) -> ir::Value {
        let (ty, length) = (args[0], args[1]);
        let max_length = (MAX_INLINE_ALLOCATION as u32 - base_size) / element_size.max(1);
        let known = self.f.integer(length);
        let may_fit = known.is_none_or(|length| length as u64 <= max_length.into());
        self.allocate(helper, args, may_fit, |this, slow| {
            let length = this.value(length);
            let size = if let Some(length) = known {
                this.word(object::size(base_size, element_size, length as usize) as i64)
            } else {
                let too_long = this.pos.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, length, i64::from(max_length));
                this.branch_if(too_long, slow, &[]);
                let bytes = this.pos.ins().imul_imm_u(length, i64::from(element_size));
                let padded = this.pos.ins().iadd_imm_u(bytes, i64::from(base_size) + ALIGNMENT as i64 - 1);
                this.pos.ins().band_imm_s(padded, -(ALIGNMENT as i64))
            };
            let array = this.bump(size, ty, slow);
            this.pos.ins().istore32(CHECKED, length, array, LENGTH_OFFSET as i32);
            array
        })
    }

    fn allocate(
        &mut self,
        helper: Helper,
        args: &[Value],
        may_fit: bool,
        inline: impl FnOnce(&mut Self, ir::Block) -> ir::Value,
    ) -> ir::Value {
        if self.cold || !may_fit {
            let args = self.all(args);
            return self.call_helper(helper, &args)[0];
        }
        let object = self.with_slow_path(helper, |this| this.all(args), |this, slow| Some(inline(this, slow)));
        object.expect("the helper returns the object")
    }

    fn bump(&mut self, size: ir::Value, ty: Value, slow: ir::Block) -> ir::Value {
        let thread = self.thread();
        let header = self.load_word(thread, ThreadContext::CURSOR);
        let end = self.pos.ins().iadd(header, size);
        let limit = self.load_word(thread, ThreadContext::LIMIT);
        let is_full = self.pos.ins().icmp(IntCC::UnsignedGreaterThan, end, limit);
        self.branch_if(is_full, slow, &[]);
        self.pos.ins().store(CHECKED, end, thread, ThreadContext::CURSOR as i32);
        let ty = self.value(ty);
        self.pos.ins().store(CHECKED, ty, header, HEADER_SIZE as i32);
        self.pos.ins().iadd_imm_u(header, HEADER_SIZE as i64)
    }

    pub(super) fn initialize_type(&mut self, ty: Symbol) {
        let test = |this: &mut Self, slow| {
            let table = this.symbol(ty);
            let flags = this.pos.ins().load(types::I32, CHECKED, table, MethodTable::AUXILIARY_FLAGS_OFFSET);
            let initialized = this.pos.ins().band_imm_u(flags, i64::from(Auxiliary::INITIALIZED));
            let is_pending = this.pos.ins().icmp_imm_u(IntCC::Equal, initialized, 0);
            this.branch_if(is_pending, slow, &[]);
            None
        };
        self.with_slow_path(Helper::InitializeType, |this| [this.symbol(ty)][..].into(), test);
    }

    pub(super) fn thread_statics(&mut self, ty: Symbol) -> ir::Value {
        self.indexed_statics(ty, MethodTable::THREAD_STATIC_INDEX_OFFSET, Helper::ThreadStatics)
    }

    pub(super) fn domain_statics(&mut self, ty: Symbol) -> ir::Value {
        self.indexed_statics(ty, MethodTable::DOMAIN_STATIC_INDEX_OFFSET, Helper::DomainStatics)
    }

    fn indexed_statics(&mut self, ty: Symbol, index_offset: u32, helper: Helper) -> ir::Value {
        let look_up = |this: &mut Self, slow| {
            let (thread, table) = (this.thread(), this.symbol(ty));
            let index = this.pos.ins().uload32(CHECKED, table, index_offset as i32);
            let count = this.load_word(thread, ThreadContext::THREAD_STATICS_LEN);
            let is_outside = this.pos.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, count);
            this.branch_if(is_outside, slow, &[]);
            let entries = this.load_word(thread, ThreadContext::THREAD_STATICS);
            let offset = this.pos.ins().ishl_imm_u(index, 3);
            let entry = this.pos.ins().iadd(entries, offset);
            let statics = this.load_word(entry, 0);
            let is_missing = this.pos.ins().icmp_imm_u(IntCC::Equal, statics, 0);
            this.branch_if(is_missing, slow, &[]);
            Some(statics)
        };
        let statics = self.with_slow_path(helper, |this| [this.symbol(ty)][..].into(), look_up);
        statics.expect("the helper returns the address")
    }

    /// A store is the cheapest use that Cranelift keeps. A second one stops the frame from holding on to the object.
    pub(super) fn keep_alive(&mut self, reference: Value) {
        let slot = *self.keep_alive_slot.get_or_insert_with(|| {
            self.pos.func.create_sized_stack_slot(ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 8, 3))
        });
        for value in [self.value(reference), self.word(0)] {
            self.pos.ins().stack_store(types::I64, value, slot, 0);
        }
    }
}
