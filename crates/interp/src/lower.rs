//! Turns unoptimized IR into bytecode, in one pass.

use claret_abi::{Place, Places};
use claret_ir::{
    Barrier, Binary, Block, Callee, Cfg, Cond, Edge, Function, Helper, Mem, Op, Operation, Ordering, Probe, Site, Slot,
    Symbol, Terminator, Ty, Unary, Value,
};
use claret_vm::{CodeMap, CodeSite, Landing};
use smallvec::SmallVec;

use crate::CacheSite;
use crate::bytecode::{Call, Code, FRAME, Instr, Loops, Rare, Reg, SiteIndex, Span, Test, Transfer};
use crate::registers::Registers;

/// A site's inlined frame, IL offset and innermost clause.
pub type Origin = (u32, u32, Option<u16>);

/// Says where the parts of a function are in its frame.
pub struct Layout<'a, 'b>(&'a mut Registers<'b>);

impl Layout<'_, '_> {
    pub fn slot(&self, slot: Slot) -> i32 {
        self.0.slot(slot) as i32
    }

    pub fn param(&mut self, param: Value) -> i32 {
        self.0.of(param) as i32
    }
}

/// `outline` gives the map without its sites.
pub fn lower(
    f: &Function,
    symbols: usize,
    origin: &dyn Fn(Site) -> Origin,
    outline: impl FnOnce(Layout) -> CodeMap,
) -> Code {
    let cfg = Cfg::new(f);
    let (mut counted, mut caches) = (Vec::with_capacity(f.blocks.len()), Vec::new());
    for inst in &f.insts {
        match inst.op {
            Op::Probe(_, offset) => counted.push(offset),
            Op::InlineCache(kind, il_offset, symbol) => caches.push(CacheSite { il_offset, kind, symbol }),
            _ => {}
        }
    }
    counted.sort_unstable();
    counted.dedup();
    caches.sort_by_key(|cache| (cache.il_offset, cache.symbol));
    caches.dedup_by_key(|cache| (cache.il_offset, cache.symbol));
    let mut lowering = Lowering {
        f,
        origin,
        registers: Registers::new(f, &cfg),
        counted,
        caches,
        destinations: destinations(f, &cfg),
        starts: vec![0; f.blocks.len()],
        handlers: vec![None; f.blocks.len()],
        block: Function::ENTRY,
        site: Site::default(),
        scratch: SmallVec::new(),
        block_start: 0,
        out: Output::for_size(f.insts.len()),
    };
    let (parameters, stack_size) =
        lowering.transfers(&f[Function::ENTRY].params, Places::default(), Places::argument, |this, value| {
            this.registers.of(value)
        });
    let map = outline(Layout(&mut lowering.registers));
    let mut order = Vec::with_capacity(cfg.order().len());
    order.extend(cfg.order().iter().filter(|&&block| lowering.destinations[block.index()] == block));
    for (position, &block) in order.iter().enumerate() {
        lowering.block(block, order.get(position + 1).copied(), heads_cycle(&cfg, block));
    }
    lowering.finish(parameters, stack_size, symbols, map)
}

fn heads_cycle(cfg: &Cfg, block: Block) -> bool {
    cfg.incoming(block).iter().any(|edge| cfg.is_retreating(edge.from, block))
}

/// For each block, where control gets to by way of blocks that do nothing. The head of a cycle polls, so it stays.
fn destinations(f: &Function, cfg: &Cfg) -> Vec<Block> {
    let mut destinations = Vec::from_iter((0..f.blocks.len() as u32).map(Block));
    for &block in cfg.order()[1..].iter().rev() {
        if let Terminator::Jump(edge) = &f[block].terminator
            && edge.args.is_empty()
            && f[block].params.is_empty()
            && f[block].insts.is_empty()
            && !heads_cycle(cfg, block)
        {
            destinations[block.index()] = destinations[edge.target.index()];
        }
    }
    destinations
}

#[derive(Default)]
struct Output {
    instrs: Vec<Instr>,
    calls: Vec<Call>,
    rare: Vec<Rare>,
    transfers: Vec<Transfer>,
    has_loops: bool,
    variables: Box<[(Reg, i32)]>,
    sites: Vec<CodeSite>,
    /// Until the end, a landing's offset is its block's number.
    landings: Vec<Landing>,
    /// The jumps whose targets are still blocks' numbers.
    jumps: Vec<usize>,
}

impl Output {
    /// With about the room that so many instructions of IR take.
    fn for_size(insts: usize) -> Output {
        Output {
            instrs: Vec::with_capacity(insts + 4),
            calls: Vec::with_capacity(insts / 4 + 2),
            transfers: Vec::with_capacity(insts + 4),
            sites: Vec::with_capacity(insts / 2 + 2),
            ..Output::default()
        }
    }
}

/// A copy of just the right size. Shrinking a vector in place would keep much of its room.
fn exactly<T>(mut items: Vec<T>) -> Box<[T]> {
    let mut copy = Vec::with_capacity(items.len());
    copy.append(&mut items);
    copy.into()
}

struct Lowering<'a> {
    f: &'a Function,
    origin: &'a dyn Fn(Site) -> Origin,
    registers: Registers<'a>,
    /// The IL offsets of the profile's counters.
    counted: Vec<u32>,
    caches: Vec<CacheSite>,
    destinations: Vec<Block>,
    starts: Vec<u32>,
    handlers: Vec<Option<Block>>,
    block: Block,
    /// The index of its first instruction.
    block_start: usize,
    site: Site,
    /// Registers that hold slots' addresses for the current instruction.
    scratch: SmallVec<[Reg; 4]>,
    out: Output,
}

fn push<T>(list: &mut Vec<T>, item: T) -> u32 {
    list.push(item);
    list.len() as u32 - 1
}

impl<'a> Lowering<'a> {
    fn emit(&mut self, instr: Instr) {
        self.out.instrs.push(instr);
    }

    /// A null check of its address that comes just before is made part of it.
    fn emit_access(&mut self, base: Reg, instr: Instr) {
        if matches!(self.out.instrs[self.block_start..].last(), Some(&Instr::NullCheck(checked)) if checked == base) {
            self.out.instrs.pop();
        }
        self.emit(instr);
    }

    fn emit_rare(&mut self, rare: Rare) {
        let index = push(&mut self.out.rare, rare);
        self.emit(Instr::Rare(index));
    }

    /// The register of an operand, for one use.
    fn operand(&mut self, value: Value) -> Reg {
        let Op::SlotAddress(slot) = self.f[value].op else { return self.registers.of(value) };
        let reg = self.registers.temporary(Ty::I64);
        self.scratch.push(reg);
        self.emit(Instr::FrameAddress(reg, self.registers.slot(slot)));
        reg
    }

    /// Ends the use of these operands.
    fn release(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.registers.release(value));
        self.scratch.drain(..).for_each(|reg| self.registers.give_back(reg, Ty::I64));
    }

    fn operands<const N: usize>(&mut self, values: &[Value]) -> [Reg; N] {
        let regs = std::array::from_fn(|index| values.get(index).map_or(FRAME, |&value| self.operand(value)));
        self.release(values);
        regs
    }

    /// An address as a register and an offset.
    fn address(&mut self, address: Value, offset: i32) -> (Reg, i32) {
        match self.f[address].op {
            Op::SlotAddress(slot) => (FRAME, offset.wrapping_add_unsigned(self.registers.slot(slot))),
            _ => (self.operand(address), offset),
        }
    }

    /// For the next instruction.
    fn site(&mut self) -> SiteIndex {
        let (frame, il_offset, clause) = (self.origin)(self.site);
        let landing = self.handlers[self.block.index()].zip(clause);
        let landing = landing.map(|(block, clause)| Landing { offset: block.0, frame_size: 0, clause });
        let landing = landing.map_or(0, |landing| landing.number_in(&mut self.out.landings));
        let return_offset = self.out.instrs.len() as u32 + 1;
        push(&mut self.out.sites, CodeSite { return_offset, frame, il_offset, landing })
    }

    /// For an instruction that may call a helper.
    fn with_site(&mut self, instr: Instr) -> Instr {
        self.site();
        instr
    }

    fn block(&mut self, block: Block, next: Option<Block>, heads_cycle: bool) {
        self.block = block;
        self.block_start = self.out.instrs.len();
        self.starts[block.index()] = self.block_start as u32;
        if heads_cycle {
            let probed = |&value: &Value| if let Op::Probe(_, offset) = self.f[value].op { Some(offset) } else { None };
            self.emit(Instr::Poll(self.f[block].insts.iter().find_map(probed).unwrap_or(0)));
        }
        let insts = &self.f[block].insts;
        let fused = match self.f[block].terminator {
            Terminator::Branch(condition, _) if insts.last() == Some(&condition) && self.is_fusable(condition) => {
                Some(condition)
            }
            _ => None,
        };
        for (position, &value) in insts.iter().enumerate().filter(|&(_, &value)| Some(value) != fused) {
            let inst = &self.f[value];
            self.site = inst.site;
            if inst.ty.is_some() && !inst.op.effects().required && self.registers.uses(value) == 0 {
                self.release(&inst.args);
            } else {
                self.aim(value, insts.get(position + 1).copied());
                self.inst(value, &insts[position + 1..]);
            }
        }
        self.terminator(&self.f[block].terminator, fused, next);
    }

    /// A value that the next instruction stores in a variable may as well be made there.
    fn aim(&mut self, value: Value, next: Option<Value>) {
        if let Some(next) = next.map(|next| &self.f[next])
            && matches!(next.op, Op::Store(..))
            && next.args[1] == value
            && let Some(variable) = self.registers.variable(next.args[0])
        {
            self.registers.suggest(value, variable);
        }
    }

    fn is_fusable(&self, value: Value) -> bool {
        let inst = &self.f[value];
        matches!(inst.op, Op::Compare(_)) && self.f.ty(inst.args[0]).is_integer() && self.registers.uses(value) == 1
    }

    /// A test that holds if the value is not zero. If `fused`, the value is a comparison that was not computed.
    fn test(&mut self, value: Value, fused: bool) -> (Test, Reg, Reg) {
        match self.f[value].op {
            Op::Compare(cond) if fused => {
                let args = &self.f[value].args;
                let [a, b] = self.operands(args);
                (Test::new(cond, self.f.ty(args[0])), a, b)
            }
            _ => (Test::new(Cond::Ne, self.f.ty(value)), self.operands::<1>(&[value])[0], self.registers.zero),
        }
    }

    fn inst(&mut self, value: Value, following: &[Value]) {
        let f = self.f;
        let args = &f[value].args[..];
        let instr = match f[value].op {
            Op::Param | Op::Const(_) | Op::VectorConst(_) | Op::Thread | Op::SlotAddress(_) | Op::Landing => return,
            Op::Result(_) | Op::KeepAlive => return self.release(args),
            Op::Symbol(symbol) | Op::Statics(symbol) => Instr::Symbol(self.registers.of(value), symbol.0),
            Op::Unary(op) => self.unary(op, value),
            Op::Retype => self.unary(Unary::Bitcast, value),
            Op::Binary(op) => self.binary(op, value),
            Op::Compare(cond) => {
                let ([a, b], ty, to) = (self.operands(args), f.ty(args[0]), self.registers.of(value));
                if ty.is_integer() {
                    Instr::Compare(Test::new(cond, ty), to, a, b)
                } else {
                    Instr::CompareFloats(cond, ty, to, a, b)
                }
            }
            Op::Machine(..) => return self.compiled(value),
            Op::Vector(..) if args.iter().chain([&value]).any(|&each| f.ty(each).size() > 16) => {
                return self.compiled(value);
            }
            op @ (Op::Checked(_) | Op::Select | Op::MultiplyAdd | Op::Atomic(..) | Op::Vector(..)) => {
                return self.rare(op, value);
            }
            Op::Fence(ordering) => return self.fence(ordering),
            Op::Load(mem, offset, _) => {
                self.load(mem, offset, value);
                return self.fence(self.f[value].op.ordering());
            }
            Op::Store(mem, offset, barrier, _) => {
                self.fence(self.f[value].op.ordering());
                return self.store(mem, offset, barrier, args);
            }
            Op::Copy(size, barrier) => {
                self.fence(self.f[value].op.ordering());
                let [to, from] = self.operands(args);
                if barrier.marks_cards() { Instr::CopyWithBarrier(to, from, size) } else { Instr::Copy(to, from, size) }
            }
            Op::Zero(size) => Instr::Zero(self.operands::<1>(args)[0], size),
            Op::NullCheck => {
                let [address] = self.operands(args);
                self.with_site(Instr::NullCheck(address))
            }
            Op::BoundsCheck => {
                let ([index, length], test) = (self.operands(args), Test::new(Cond::GeUn, f.ty(args[0])));
                self.with_site(Instr::ThrowIf(test, Helper::ThrowIndexOutOfRange, index, length))
            }
            Op::ThrowIf(helper) => {
                let (test, a, b) = self.test(args[0], false);
                self.with_site(Instr::ThrowIf(test, helper, a, b))
            }
            Op::New(size) => {
                let ([table], to) = (self.operands(args), self.registers.of(value));
                self.with_site(Instr::New(to, table, size))
            }
            Op::NewString => Instr::Call(self.call(Callee::Helper(Helper::NewString), args, &[value])),
            Op::NewVector(_) => Instr::Call(self.call(Callee::Helper(Helper::NewVector), args, &[value])),
            Op::InitializeType(symbol) => self.with_site(Instr::InitializeType(symbol.0)),
            Op::DomainStatics(symbol) => self.call_with_symbol(Helper::DomainStatics, symbol, value),
            Op::ThreadStatics(symbol) => self.call_with_symbol(Helper::ThreadStatics, symbol, value),
            // The interpreter makes the transition as part of the call.
            Op::Call(Callee::Helper(Helper::EnterNative | Helper::LeaveNative), _) => return self.release(args),
            Op::Call(Callee::Helper(Helper::StackAllocate), _) => {
                let [size] = self.operands(args);
                let to = self.registers.of(value);
                return self.emit_rare(Rare::StackAllocate(to, size));
            }
            Op::Call(callee, _) => {
                let later = following.iter().copied().take_while(|&next| matches!(f[next].op, Op::Result(_)));
                let results = SmallVec::<[Value; 6]>::from_iter(f[value].ty.map(|_| value).into_iter().chain(later));
                Instr::Call(self.call(callee, args, &results))
            }
            Op::Poll => Instr::Poll((self.origin)(self.site).1),
            Op::Probe(kind, offset) => self.probe(kind, offset),
            Op::Variables => {
                self.out.variables = args.iter().map(|&address| self.address(address, 0)).collect();
                return;
            }
            Op::InlineCache(_, offset, symbol) => self.cache(offset, symbol, value),
            Op::SoleOverride(_) => unreachable!("only compiled code speculates"),
        };
        self.emit(instr);
    }

    fn unary(&mut self, op: Unary, value: Value) -> Instr {
        let args = &self.f[value].args;
        let ([a], to) = (self.operands(args), self.registers.of(value));
        match op {
            Unary::Truncate | Unary::Bitcast => Instr::Move(to, a),
            Unary::SignExtend => Instr::SignExtend(to, a),
            Unary::ZeroExtend => Instr::ZeroExtend(to, a),
            // The frame's own bytes can be loaded as a narrower type.
            Unary::Narrow(mem) => load(mem, to, FRAME, a as i32),
            _ => Instr::Unary(op, self.f.ty(args[0]), self.f.ty(value), to, a),
        }
    }

    fn binary(&mut self, op: Binary, value: Value) -> Instr {
        let ([a, b], ty, to) = (self.operands(&self.f[value].args), self.f.ty(value), self.registers.of(value));
        match op {
            _ if !ty.is_integer() => Instr::Binary(op, ty, to, a, b),
            Binary::Add => Instr::Add(to, a, b),
            Binary::Sub => Instr::Sub(to, a, b),
            Binary::Mul => Instr::Mul(to, a, b),
            Binary::And => Instr::And(to, a, b),
            Binary::Or => Instr::Or(to, a, b),
            Binary::Xor => Instr::Xor(to, a, b),
            _ => Instr::Binary(op, ty, to, a, b),
        }
    }

    fn rare(&mut self, op: Op, value: Value) {
        let args = &self.f[value].args;
        let ([a, b, c], ty, to) = (self.operands(args), self.f.ty(value), self.registers.of(value));
        let rare = match op {
            Op::Checked(op) => {
                self.site();
                Rare::Checked(op, ty, [to, a, b])
            }
            Op::Select => Rare::Select(self.f.ty(args[0]), ty, [to, a, b, c]),
            Op::Atomic(op, mem) => Rare::Atomic(op, mem, [to, a, b, c]),
            Op::Vector(op, lanes) => Rare::Vector(op, lanes, [to, a, b, c]),
            _ => Rare::MultiplyAdd(ty, [to, a, b, c]),
        };
        self.emit_rare(rare);
    }

    fn compiled(&mut self, value: Value) {
        let [a, b, c, d] = self.operands(&self.f[value].args);
        let to = if self.f[value].ty.is_some() { self.registers.of(value) } else { FRAME };
        self.emit_rare(Rare::Compiled(Operation::of(self.f, value).into(), Default::default(), [to, a, b, c, d]));
    }

    /// The accesses are made in order, which on x86-64 leaves only a full fence with anything to do.
    fn fence(&mut self, ordering: Ordering) {
        if ordering == Ordering::Full || ordering != Ordering::Relaxed && !cfg!(target_arch = "x86_64") {
            self.emit_rare(Rare::Fence(ordering));
        }
    }

    fn load(&mut self, mem: Mem, offset: i32, value: Value) {
        let args = &self.f[value].args;
        let (base, offset) = self.address(args[0], offset);
        self.release(args);
        match self.registers.variable(args[0]) {
            Some(variable) if self.registers.is_local(value) => self.registers.borrow(value, variable),
            _ => {
                let to = self.registers.of(value);
                self.emit_access(base, load(mem, to, base, offset));
            }
        }
    }

    fn store(&mut self, mem: Mem, offset: i32, barrier: Barrier, args: &[Value]) {
        if let Some(variable) = self.registers.variable(args[0]) {
            if self.registers.is_in(args[1], variable) {
                return self.release(args);
            }
            for copy in self.registers.evict(variable) {
                self.emit(Instr::Move(copy, variable));
            }
            let value = self.operand(args[1]);
            self.release(args);
            return self.emit(Instr::Move(variable, value));
        }
        let ((base, offset), value) = (self.address(args[0], offset), self.operand(args[1]));
        self.release(args);
        let instr = match mem.size() {
            1 => Instr::Store8(base, offset, value),
            2 => Instr::Store16(base, offset, value),
            4 => Instr::Store32(base, offset, value),
            size @ 16.. => Instr::StoreVector(size as u8, base, offset, value),
            _ if !barrier.marks_cards() || base == FRAME => Instr::Store64(base, offset, value),
            _ => Instr::StoreWithBarrier(base, offset, value),
        };
        self.emit_access(base, instr);
    }

    /// Pairs values with the machine's registers, and gives the bytes that go on the stack.
    fn transfers(
        &mut self,
        values: &[Value],
        mut places: Places,
        place: fn(&mut Places, Ty) -> Place,
        reg: impl Fn(&mut Self, Value) -> Reg,
    ) -> (Span, u32) {
        let start = self.out.transfers.len() as u32;
        for &value in values {
            let ty = self.f.ty(value);
            let transfer = Transfer::new(reg(self, value), place(&mut places, ty), ty == Ty::V128);
            self.out.transfers.push(transfer);
        }
        (Span { start, end: self.out.transfers.len() as u32 }, places.stack_size() as u32)
    }

    fn call(&mut self, callee: Callee, args: &[Value], mut results: &[Value]) -> u32 {
        let is_indirect = matches!(callee, Callee::Indirect | Callee::Native);
        let address = if is_indirect { self.operand(args[0]) } else { FRAME };
        let places = if callee == Callee::Native { Places::with_spare() } else { Places::default() };
        let (arguments, stack_size) =
            self.transfers(&args[usize::from(is_indirect)..], places, Places::argument, Self::operand);
        self.release(args);
        if !matches!(callee, Callee::Helper(_)) {
            self.out
                .transfers
                .extend(self.registers.take_stale().map(|reg| Transfer::new(reg, Place::Integer(0), false)));
        }
        // Nothing would ever clear a result that is not used, so it is not taken.
        if results.iter().all(|&value| self.registers.uses(value) == 0) {
            results = &[];
        }
        let place = if callee == Callee::Native { Places::c_result } else { Places::managed_result };
        let (results, _) = self.transfers(results, Places::default(), place, |this, value| this.registers.of(value));
        let bounds = [arguments.start, arguments.end, results.start, results.end];
        let call = Call { callee, address, bounds, stack_size, site: self.site() };
        push(&mut self.out.calls, call)
    }

    /// Calls a helper whose one argument is a symbol.
    fn call_with_symbol(&mut self, helper: Helper, symbol: Symbol, result: Value) -> Instr {
        let reg = self.registers.temporary(Ty::I64);
        self.emit(Instr::Symbol(reg, symbol.0));
        self.registers.give_back(reg, Ty::I64);
        let argument = push(&mut self.out.transfers, Transfer::new(reg, Places::default().argument(Ty::I64), false));
        let call = self.call(Callee::Helper(helper), &[], &[result]);
        self.out.calls[call as usize].bounds[0] = argument;
        Instr::Call(call)
    }

    fn cache(&mut self, il_offset: u32, symbol: Symbol, value: Value) -> Instr {
        let index = self.caches.partition_point(|cache| (cache.il_offset, cache.symbol) < (il_offset, symbol));
        let ([operand, otherwise], to) = (self.operands(&self.f[value].args), self.registers.of(value));
        u16::try_from(index).map_or(Instr::Move(to, otherwise), |index| Instr::Cache(index, to, operand, otherwise))
    }

    fn probe(&mut self, kind: Probe, il_offset: u32) -> Instr {
        let counter = self.counted.partition_point(|&other| other < il_offset) as u32;
        match kind {
            Probe::Block => Instr::Count(counter),
            Probe::Loop => {
                self.out.has_loops = true;
                Instr::Loop(counter)
            }
        }
    }

    fn jump(&mut self, jump: impl FnOnce(u32) -> Instr, target: Block) {
        self.out.jumps.push(self.out.instrs.len());
        self.emit(jump(self.destinations[target.index()].0));
    }

    /// Passes an edge's arguments, and jumps unless its target comes next.
    fn follow(&mut self, edge: &Edge, next: Option<Block>) {
        let params = &self.f[edge.target].params;
        // An argument may be another of the parameters, which must be read before it is written.
        let overlaps = edge.args.iter().any(|arg| params.contains(arg));
        let mut second_moves = Vec::new();
        for (&param, &arg) in params.iter().zip(&edge.args) {
            let (ty, from, to) = (self.f.ty(param), self.operand(arg), self.registers.of(param));
            let copy = |to, from| {
                if ty.is_vector() { Instr::MoveVector(ty.size() as u8, to, from) } else { Instr::Move(to, from) }
            };
            let first = if overlaps { self.registers.reserve(ty.size(), ty.size()) } else { to };
            self.emit(copy(first, from));
            second_moves.extend(overlaps.then(|| copy(to, first)));
        }
        self.out.instrs.extend(second_moves);
        self.release(&edge.args);
        if Some(self.destinations[edge.target.index()]) != next {
            self.jump(Instr::Jump, edge.target);
        }
    }

    fn terminator(&mut self, terminator: &'a Terminator, fused: Option<Value>, next: Option<Block>) {
        match terminator {
            Terminator::Jump(edge) => self.follow(edge, next),
            Terminator::Protect([body, handler]) => {
                self.handlers[body.target.index()] = Some(handler.target);
                self.follow(body, next);
            }
            Terminator::Branch(condition, [taken, other]) => {
                let (test, a, b) = self.test(*condition, fused.is_some());
                let flips = other.args.is_empty()
                    && (!taken.args.is_empty() || Some(self.destinations[taken.target.index()]) == next);
                let (test, taken, other) = if flips { (test.negated(), other, taken) } else { (test, taken, other) };
                assert!(taken.args.is_empty(), "the importer passes arguments along one edge of a branch at most");
                self.jump(|target| Instr::JumpIf(test, a, b, target), taken.target);
                self.follow(other, next);
            }
            Terminator::Switch(index, edges) => {
                let [index] = self.operands(&[*index]);
                self.emit(Instr::Switch(index, edges.len() as u32));
                edges.iter().for_each(|edge| self.jump(Instr::Jump, edge.target));
            }
            Terminator::Return(values) => {
                let (results, _) = self.transfers(values, Places::default(), Places::managed_result, Self::operand);
                self.release(values);
                self.emit(Instr::Return(results));
            }
            Terminator::TailCall(callee, _, args) => {
                let call = self.call(*callee, args, &[]);
                self.emit(Instr::TailCall(call));
            }
            Terminator::Unreachable => self.emit(Instr::Unreachable),
        }
    }

    fn finish(self, parameters: Span, stack_size: u32, symbols: usize, map: CodeMap) -> Code {
        let Output { mut instrs, calls, rare, transfers, has_loops, variables, sites, mut landings, jumps } = self.out;
        for position in jumps {
            if let Instr::Jump(target) | Instr::JumpIf(.., target) = &mut instrs[position] {
                *target = self.starts[*target as usize];
            }
        }
        for landing in &mut landings {
            landing.offset = self.starts[landing.offset as usize];
        }

        let loops = has_loops.then(|| {
            let scratch = self.registers.scratch(&variables);
            Box::new(Loops { variables, scratch, result_types: self.f.results[..].into() })
        });
        Code {
            has_tail_call: instrs.iter().any(|instr| matches!(instr, Instr::TailCall(_))),
            instrs: exactly(instrs),
            transfers: exactly(transfers),
            constants: self.registers.constants.as_chunks().0.into(),
            parameters,
            frame_size: self.registers.size.checked_next_multiple_of(16).unwrap_or(!15),
            calls: exactly(calls),
            rare: exactly(rare),
            loops,
            counted: exactly(self.counted),
            caches: exactly(self.caches),
            symbols: symbols as u32,
            stack_size,
            map: CodeMap { sites: exactly(sites), landings: exactly(landings), ..map },
        }
    }
}

fn load(mem: Mem, to: Reg, base: Reg, offset: i32) -> Instr {
    let instr = match mem {
        Mem::I8 => Instr::LoadI8,
        Mem::U8 => Instr::LoadU8,
        Mem::I16 => Instr::LoadI16,
        Mem::U16 => Instr::LoadU16,
        Mem::I32 | Mem::F32 => Instr::Load32,
        Mem::I64 | Mem::F64 | Mem::Ref | Mem::Byref => Instr::Load64,
        Mem::V128 | Mem::V256 | Mem::V512 => return Instr::LoadVector(mem.size() as u8, to, base, offset),
    };
    instr(to, base, offset)
}
