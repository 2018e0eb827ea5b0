//! Appends instructions, folding them where it can and keeping the rules of protected blocks.

use claret_ir::{
    Access, Barrier, Binary, Block, Callee, Cond, Edge, Folded, Function, Helper, Inst, Mem, Op, Signature, Site,
    SlotData, Symbol, Terminator, Ty, Unary, Value, Values, fold,
};
use claret_types::Type;
use rustc_hash::FxHashMap;

use crate::flow::Flow;
use crate::item::Place;
use crate::{Name, SiteData};

pub struct Builder {
    pub function: Function,
    pub names: Vec<Name>,
    symbols: FxHashMap<Name, Symbol>,
    pub sites: Vec<SiteData>,
    /// Where the next instruction comes from.
    pub site: SiteData,
    /// The landing block for exceptions from the next instruction.
    pub handler: Option<Block>,
    /// Whether new blocks are cold.
    pub cold: bool,
    block: Block,
    /// The landing block of each protected block.
    protection: FxHashMap<Block, Block>,
    /// The addresses that `ldelema` has made, in order, with their elements' types.
    pub elements: Vec<(Value, Type)>,
    /// Memory may have been written since the current block began.
    wrote: bool,
}

/// A state to go back to when inlining fails.
pub struct Checkpoint {
    lengths: [usize; 5],
    block: Block,
    wrote: bool,
}

/// Copying so few with a call of the C library would cost more than the rest of an instruction.
#[inline]
fn values(args: &[Value]) -> Values {
    if args.len() > 4 {
        return Values::from_slice(args);
    }
    Values::from_buf_and_len(std::array::from_fn(|index| args.get(index).copied().unwrap_or_default()), args.len())
}

impl Builder {
    pub fn new(signature: &Signature) -> Builder {
        Builder {
            function: Function::new(signature),
            names: Vec::new(),
            symbols: FxHashMap::default(),
            sites: vec![SiteData::default()],
            site: SiteData::default(),
            handler: None,
            cold: false,
            block: Function::ENTRY,
            protection: FxHashMap::default(),
            elements: Vec::new(),
            wrote: false,
        }
    }

    /// Makes about the room that a method takes if it inlines nothing.
    pub fn reserve(&mut self, flow: &Flow) {
        let (size, f) = (flow.code.len(), &mut self.function);
        f.insts.reserve(size + size / 2 + 8);
        f.blocks.reserve(2 * flow.blocks.len() + 2);
        f.signatures.reserve(size / 6 + 1);
        self.sites.reserve(size / 2 + 2);
        self.names.reserve(size / 4 + 2);
        self.symbols.reserve(size / 4 + 2);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let f = &self.function;
        let lengths = [f.insts.len(), f.blocks.len(), f.slots.len(), f.signatures.len(), f[self.block].insts.len()];
        Checkpoint { lengths, block: self.block, wrote: self.wrote }
    }

    pub fn restore(&mut self, Checkpoint { lengths, block, wrote }: Checkpoint) {
        let f = &mut self.function;
        (lengths[1]..f.blocks.len()).for_each(|dropped| _ = self.protection.remove(&Block(dropped as u32)));
        f.insts.truncate(lengths[0]);
        self.elements.truncate(self.elements.partition_point(|element| element.0.index() < lengths[0]));
        f.blocks.truncate(lengths[1]);
        f.slots.truncate(lengths[2]);
        f.signatures.truncate(lengths[3]);
        f[block].insts.truncate(lengths[4]);
        f[block].terminator = Terminator::Unreachable;
        (self.block, self.wrote) = (block, wrote);
    }

    pub fn current(&self) -> Block {
        self.block
    }

    pub fn new_block(&mut self) -> Block {
        let block = self.function.add_block();
        self.function[block].cold = self.cold;
        block
    }

    pub fn switch_to(&mut self, block: Block) {
        self.block = block;
        self.wrote = true;
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.function[self.block].terminator = terminator;
    }

    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge { target, args: Values::from_slice(args) }));
    }

    /// Continues in a new block.
    pub fn split(&mut self) {
        let next = self.new_block();
        self.jump(next, &[]);
        self.switch_to(next);
    }

    /// Leaves by `exit` if the condition holds, and continues in a new block otherwise.
    pub fn exit_if(&mut self, condition: Value, exit: Block, args: &[Value]) {
        if self.integer(condition) != Some(0) {
            let next = self.new_block();
            self.terminate(Terminator::Branch(condition, [Edge { target: exit, args: args.into() }, next.into()]));
            self.switch_to(next);
        }
    }

    /// Continues in a block that is expected to run rarely, whatever the current one is.
    pub fn split_cold(&mut self) {
        self.split();
        self.mark_cold();
    }

    pub fn mark_cold(&mut self) {
        self.function[self.block].cold = self.block != Function::ENTRY;
    }

    fn protect(&mut self) {
        let protection = self.protection.get(&self.block).copied();
        match self.handler {
            Some(handler) if self.wrote || protection != Some(handler) => {
                let body = self.new_block();
                self.terminate(Terminator::Protect([body.into(), handler.into()]));
                self.protection.insert(body, handler);
                (self.block, self.wrote) = (body, false);
            }
            None if protection.is_some() => self.split(),
            _ => {}
        }
    }

    fn append(&mut self, op: Op, args: &[Value], ty: Option<Ty>) -> Value {
        let effects = op.effects();
        if effects.throws {
            self.protect();
        }
        self.wrote |= effects.writes;
        if (effects.required || effects.collects || effects.reads) && self.sites.last() != Some(&self.site) {
            self.sites.push(self.site);
        }
        let site = Site(self.sites.len() as u32 - 1);
        self.function.append(self.block, Inst { op, args: values(args), ty, site })
    }

    pub fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        match fold(&self.function, op, args, Some(ty)) {
            Some(Folded::Value(value)) => value,
            Some(Folded::Const(bits)) => self.constant(ty, bits),
            Some(Folded::Nothing) | None => self.append(op, args, Some(ty)),
        }
    }

    /// An instruction with no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        if fold(&self.function, op, args, None).is_none() {
            self.append(op, args, None);
        }
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function.ty(value)
    }

    pub fn integer(&self, value: Value) -> Option<i64> {
        self.function.integer(value)
    }

    pub fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        let op = match ty {
            Ty::I32 => Op::Const(i64::from(bits as i32)),
            _ if ty.is_vector() => Op::VectorConst(self.function.add_vector(&bits.to_le_bytes())),
            _ => Op::Const(bits),
        };
        self.append(op, &[], Some(ty.untracked()))
    }

    pub fn i32(&mut self, value: i32) -> Value {
        self.constant(Ty::I32, value.into())
    }

    pub fn i64(&mut self, value: i64) -> Value {
        self.constant(Ty::I64, value)
    }

    pub fn f64(&mut self, value: f64) -> Value {
        self.constant(Ty::F64, value.to_bits() as i64)
    }

    pub fn intern(&mut self, name: Name) -> Symbol {
        *self.symbols.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            Symbol(self.names.len() as u32 - 1)
        })
    }

    pub fn symbol(&mut self, name: Name) -> Value {
        let ty = if name.is_object() { Ty::Ref } else { Ty::I64 };
        let symbol = self.intern(name);
        self.append(Op::Symbol(symbol), &[], Some(ty))
    }

    /// What the value stands for, if it is a symbol.
    pub fn name(&self, value: Value) -> Option<&Name> {
        if let Op::Symbol(symbol) = self.function[value].op { Some(&self.names[symbol.index()]) } else { None }
    }

    pub fn thread(&mut self) -> Value {
        self.append(Op::Thread, &[], Some(Ty::I64))
    }

    /// The address of a new slot.
    pub fn slot(&mut self, data: SlotData) -> Value {
        let slot = self.function.add_slot(data);
        self.append(Op::SlotAddress(slot), &[], Some(Ty::I64))
    }

    pub fn redefine_slot(&mut self, address: Value, data: SlotData) {
        if let Op::SlotAddress(slot) = self.function[address].op {
            self.function[slot] = data;
        }
    }

    /// The same bits as another type of word. Any other value stays as it is.
    pub fn retype(&mut self, value: Value, ty: Ty) -> Value {
        if self.ty(value).is_word() && ty.is_word() { self.emit(Op::Retype, &[value], ty) } else { value }
    }

    /// A reference or a byref as a number, which the collector no longer follows.
    pub fn number(&mut self, value: Value) -> Value {
        self.retype(value, Ty::I64)
    }

    /// For an operand that is used at once, so that a number needs no tracking on its way.
    pub fn fitted(&mut self, value: Value, ty: Ty) -> Value {
        if self.ty(value).fits(ty) { value } else { self.retype(value, ty) }
    }

    pub fn unary(&mut self, op: Unary, value: Value, ty: Ty) -> Value {
        self.emit(Op::Unary(op), &[value], ty)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), &[a, b], self.ty(a).displaced())
    }

    pub fn binary_with(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let b = self.constant(self.ty(a), constant);
        self.binary(op, a, b)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Op::Select, &[condition, yes, no], self.ty(yes).joined(self.ty(no)))
    }

    pub fn offset(&mut self, address: Value, offset: u32) -> Value {
        if offset == 0 { address } else { self.binary_with(Binary::Add, address, offset.into()) }
    }

    /// To `I64`, if it is not that already.
    pub fn widen(&mut self, value: Value, unsigned: bool) -> Value {
        match self.ty(value) {
            Ty::I32 => self.unary(if unsigned { Unary::ZeroExtend } else { Unary::SignExtend }, value, Ty::I64),
            _ => value,
        }
    }

    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        // Folding takes two symbols to differ.
        if let (Some(left), Some(right)) = (self.name(a), self.name(b))
            && left != right
            && left.may_become(right)
        {
            return self.append(Op::Compare(cond), &[a, b], Some(Ty::I32));
        }
        self.emit(Op::Compare(cond), &[a, b], Ty::I32)
    }

    pub fn compare_with(&mut self, cond: Cond, a: Value, constant: i64) -> Value {
        let b = self.constant(self.ty(a), constant);
        self.compare(cond, a, b)
    }

    pub fn load(&mut self, mem: Mem, address: Value, offset: u32, access: Access) -> Value {
        self.emit(Op::Load(mem, offset as i32, access), &[address], mem.ty())
    }

    pub fn store(&mut self, mem: Mem, address: Value, offset: u32, value: Value, barrier: Barrier) {
        self.store_in(mem, Place::new(address, offset, barrier), value);
    }

    pub fn store_in(&mut self, mem: Mem, Place { base, offset, barrier, access }: Place, value: Value) {
        let barrier = if mem == Mem::Ref { barrier } else { Barrier::None };
        let value = self.fitted(value, mem.ty());
        self.append(Op::Store(mem, offset as i32, barrier, access), &[base, value], None);
    }

    pub fn null_check(&mut self, address: Value) {
        self.effect(Op::NullCheck, &[address]);
    }

    pub fn throw_if(&mut self, condition: Value, helper: Helper) {
        self.effect(Op::ThrowIf(helper), &[condition]);
    }

    /// `args` starts with the address if the callee is indirect.
    pub fn signature_for(&mut self, callee: Callee, args: &[Value], results: &[Ty]) -> claret_ir::SignatureId {
        let skipped = usize::from(matches!(callee, Callee::Indirect | Callee::Native));
        let params = args[skipped..].iter().map(|&arg| self.ty(arg)).collect();
        self.function.add_signature(Signature { params, results: results.into() })
    }

    pub fn call(&mut self, callee: Callee, args: &[Value], results: &[Ty]) -> Values {
        let signature = self.signature_for(callee, args, results);
        let call = self.append(Op::Call(callee, signature), args, results.first().copied());
        let result =
            |(index, &ty)| if index == 0 { call } else { self.append(Op::Result(index as u8), &[call], Some(ty)) };
        results.iter().enumerate().map(result).collect()
    }

    pub fn call_helper(&mut self, helper: Helper, args: &[Value]) -> Values {
        let args = Values::from_iter(args.iter().zip(helper.params()).map(|(&arg, &ty)| self.fitted(arg, ty)));
        self.call(Callee::Helper(helper), &args, helper.results())
    }

    /// Ends the block with a helper that never returns.
    pub fn throw(&mut self, helper: Helper, args: &[Value]) {
        self.call_helper(helper, args);
        self.mark_cold();
    }
}
