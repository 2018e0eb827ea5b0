//! Instruction selection.
//!
//! It goes backwards through the code, so an instruction is reached after all of its users. One that they have all folded
//! into their own operands, and that has no effect, is never asked for and is left out. Constants are made again at each
//! use and comparisons at each test, so that neither holds a register.
//!
//! What is here serves every processor. The target's `select` has the arithmetic, the tests and the accesses.

mod calls;
mod control;
mod invariants;
mod memory;
mod operands;
mod runtime;
mod tracking;

use claret_ir::{self as ir, Cfg, Helper, Op, Site, Ty, Value, VectorOp};
use claret_isa::{Processor, Size};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::frame::SlotUse;
use crate::inst::Inst;
use crate::layout::{Layout, Node};
use crate::machine::{Block, Class, Constant, Function, Traits, Virtual, VirtualData};
use crate::slots::{Begun, Slots};
use crate::survey::Survey;
use crate::target::Condition;
pub use control::MOST_COMPARED_CASES;

pub type Bytes = SmallVec<[u8; 16]>;

pub struct Selected {
    pub function: Function,
    /// With the numbering of `function.insts`.
    pub insts: Vec<Inst>,
    /// Constants that are read from memory. Their lengths are powers of two.
    pub pool: Vec<Bytes>,
    /// For each switch, the edge of each case, counted from its block's first.
    pub tables: Vec<Vec<u32>>,
    pub slot_uses: Vec<SlotUse>,
    /// Of the vector registers' values.
    pub widest: Size,
    pub calls_managed_code: bool,
}

pub struct Selector<'a> {
    pub f: &'a ir::Function,
    pub cfg: &'a Cfg,
    pub layout: Layout,
    pub survey: Survey,
    pub slots: &'a Slots,
    pub processor: Processor,
    pub out: Selected,
    /// By value. It has one once something has asked for it.
    pub virtuals: Vec<Option<Virtual>>,
    /// By virtual: the one that turned out to have its value, or itself.
    pub aliases: Vec<Virtual>,
    pub pooled: FxHashMap<Bytes, u32>,
    /// By value: a load that has become its user's operand, or an operation that its store performs.
    pub is_folded: Vec<bool>,
    /// By loop, the constants that are made before it, each with the value that holds it.
    pub invariants: Vec<Vec<(Constant, Size, Virtual)>>,
    /// By block, the loop that it makes them for.
    pub preheaders: FxHashMap<ir::Block, u32>,
    /// The later results of the call that comes next.
    pub results: SmallVec<[(u8, Virtual); 4]>,

    /// The block's place in the layout.
    pub place: u32,
    pub block: ir::Block,
    /// When the current instruction runs, among the effects of its block.
    pub moment: crate::survey::Moment,
    pub site: Site,
    pub begun: Begun,
    /// From the last stop to the first. Those of one instruction of the IR are alike, so their order does not matter.
    pub begun_at_stops: Vec<Begun>,
    /// Of the instruction that is being built.
    pub first_operand: u32,
    pub traits: Traits,
}

pub fn select(f: &ir::Function, cfg: &Cfg, layout: Layout, slots: &Slots, processor: Processor) -> Selected {
    let survey = Survey::new(f, cfg);
    let function = Function {
        virtuals: Vec::with_capacity(survey.size + 8),
        operands: Vec::with_capacity(3 * survey.size),
        insts: Vec::with_capacity(2 * survey.size),
        blocks: vec![Block::default(); layout.order.len()],
        ..Function::default()
    };
    let out = Selected {
        function,
        insts: Vec::with_capacity(2 * survey.size),
        pool: Vec::new(),
        tables: Vec::new(),
        slot_uses: vec![SlotUse::Unused; f.slots.len()],
        widest: Size::Quad,
        calls_managed_code: false,
    };
    let mut selector = Selector {
        f,
        cfg,
        invariants: vec![Vec::new(); layout.loops.len()],
        preheaders: FxHashMap::default(),
        layout,
        processor,
        out,
        virtuals: vec![None; f.insts.len()],
        aliases: Vec::with_capacity(survey.size + 8),
        survey,
        slots,
        begun: Begun::default(),
        begun_at_stops: Vec::new(),
        pooled: FxHashMap::default(),
        is_folded: vec![false; f.insts.len()],
        results: SmallVec::new(),
        place: 0,
        block: ir::Function::ENTRY,
        moment: Default::default(),
        site: Site::default(),
        first_operand: 0,
        traits: Traits::empty(),
    };
    for place in (0..selector.layout.order.len()).rev() {
        selector.node(place);
    }
    selector.finish()
}

/// Of the operands of an instruction on integers.
pub fn size_of(ty: Ty) -> Size {
    Size::of_bytes(ty.mem().size())
}

impl Selector<'_> {
    fn node(&mut self, place: usize) {
        let (f, placed) = (self.f, &self.layout.order[place]);
        let mut block = Block { weight: placed.weight, cold: placed.cold, in_loop: placed.in_loop, ..Block::default() };
        let (start, first_edge) = (self.out.insts.len() as u32, self.out.function.edges.len() as u32);
        self.place = place as u32;
        match placed.node {
            Node::Pad(protecting) => {
                self.block = protecting;
                self.in_order(|this| this.jump(1));
            }
            Node::Block(current) => {
                self.block = current;
                block.pad = self.protecting_block().map(|protecting| self.layout.pad(protecting));
                (self.moment, self.begun) = (self.survey.ends[current.index()], self.slots.at_end(current));
                self.in_order(Self::terminator);
                self.in_order(Self::make_invariants);
                for &value in f[current].insts.iter().rev() {
                    self.in_order(|this| this.inst(value));
                }
                if current == ir::Function::ENTRY {
                    self.in_order(Self::receive_parameters);
                } else {
                    block.params = self.list(&f[current].params);
                }
            }
        }
        block.insts = start..self.out.insts.len() as u32;
        block.edges = first_edge..self.out.function.edges.len() as u32;
        self.out.function.blocks[place] = block;
    }

    /// All instructions are reversed in the end, so those that `select` adds are reversed now.
    fn in_order(&mut self, select: impl FnOnce(&mut Self)) {
        let start = self.out.insts.len();
        select(self);
        self.out.insts[start..].reverse();
        self.out.function.insts[start..].reverse();
    }

    fn finish(mut self) -> Selected {
        let function = &mut self.out.function;
        self.out.insts.reverse();
        function.insts.reverse();
        let count = function.insts.len() as u32;
        for block in &mut function.blocks {
            block.insts = count - block.insts.end..count - block.insts.start;
        }
        let values = function.operands.iter_mut().map(|operand| &mut operand.value).chain(&mut function.lists);
        for value in values {
            while self.aliases[value.index()] != *value {
                *value = self.aliases[value.index()];
            }
        }
        self.note_references();
        self.out.function.loops = self.layout.loops;
        self.out
    }

    pub fn has(&self, sets: Processor) -> bool {
        self.processor.contains(sets)
    }

    fn inst(&mut self, value: Value) {
        let (f, inst) = (self.f, &self.f[value]);
        let (wanted, args) = (self.virtuals[value.index()], &inst.args[..]);
        let is_needed = wanted.is_some() || self.survey.null_check(value).is_some() || inst.op.effects().required;
        if !is_needed && self.results.is_empty() || inst.op.is_constant() || self.is_folded[value.index()] {
            return;
        }
        (self.site, self.moment, self.begun) = (inst.site, self.survey.before(value), self.slots.before(value));
        let result = match inst.op {
            Op::Unary(op) => self.unary(op, args[0], f.ty(value)),
            Op::Retype => self.copy_of(args[0]),
            Op::Binary(op) if f.ty(value).is_integer() => self.binary(op, args[0], args[1]),
            Op::Binary(op) => self.float_binary(op, args[0], args[1]),
            Op::Checked(op) => self.checked(op, args[0], args[1]),
            Op::Compare(_) => self.truth(value),
            Op::Select => self.choose(args[0], args[1], args[2]),
            Op::MultiplyAdd => self.multiply_add(args, f.ty(value), None),
            Op::Vector(VectorOp::IsZero, _) => self.truth(value),
            Op::Machine(id, _) => match self.machine(&f[id], value) {
                Some(result) => result,
                None => return,
            },
            Op::Vector(op, lanes) => self.vector_op(op, lanes, args, f.ty(value)),
            Op::Load(mem, ..) => self.load(value, mem),
            Op::Atomic(op, mem) => self.atomic(op, mem, args),
            Op::New(_) | Op::NewVector(_) | Op::NewString => self.allocate(inst.op, args),
            Op::ThreadStatics(_) | Op::DomainStatics(_) => self.statics(inst.op),
            Op::SoleOverride(word) => self.read_word(word),
            Op::Call(callee, signature) => match self.call(callee, signature, args) {
                Some(first) => first,
                None => return,
            },
            Op::Result(index) => return self.results.extend(wanted.map(|wanted| (index, wanted))),
            _ => return self.statement(value),
        };
        if let Some(wanted) = wanted {
            self.aliases[wanted.index()] = result;
        }
    }

    /// An instruction that defines no value.
    fn statement(&mut self, value: Value) {
        let inst = &self.f[value];
        match inst.op {
            Op::Store(mem, offset, barrier, _) => self.store(value, mem, offset, barrier),
            Op::Copy(size, barrier) => self.copy(size, barrier, inst.args[0], inst.args[1]),
            Op::Zero(size) => self.zero(size, inst.args[0]),
            Op::Fence(ordering) => self.fence(ordering),
            Op::NullCheck => self.check_null(value),
            Op::BoundsCheck => self.check_bounds(inst.args[0], inst.args[1]),
            Op::ThrowIf(helper) => {
                let condition = self.test(inst.args[0]);
                self.throw_if(condition, helper);
            }
            Op::InitializeType(ty) => self.initialize_type(ty),
            Op::KeepAlive => self.keep_alive(inst.args[0]),
            Op::Poll => self.poll(),
            Op::Landing => {}
            op => unreachable!("{op:?} is only for the interpreter"),
        }
    }

    pub fn fresh(&mut self, class: Class, size: Size, constant: Option<Constant>) -> Virtual {
        let value = Virtual(self.aliases.len() as u32);
        if class == Class::Vector {
            self.out.widest = self.out.widest.max(size);
        }
        self.out.function.virtuals.push(VirtualData { class, size: size.bytes() as u8, constant, tracked: None });
        self.aliases.push(value);
        value
    }

    pub fn new_integer(&mut self) -> Virtual {
        self.fresh(Class::Integer, Size::Quad, None)
    }

    /// A float has the size `Quad`.
    pub fn new_vector(&mut self, size: Size) -> Virtual {
        self.fresh(Class::Vector, size, None)
    }

    pub fn new_of(&mut self, ty: Ty) -> Virtual {
        if ty.is_integer() { self.new_integer() } else { self.new_vector(size_of(ty).max(Size::Quad)) }
    }

    pub fn word(&mut self, constant: Constant) -> Virtual {
        self.fresh(Class::Integer, Size::Quad, Some(constant))
    }

    pub fn number(&mut self, number: impl Into<i64>) -> Virtual {
        self.word(Constant::Integer(number.into()))
    }

    pub fn pool_entry(&mut self, bytes: &[u8]) -> u32 {
        let pool = &mut self.out.pool;
        *self.pooled.entry(bytes.into()).or_insert_with(|| {
            pool.push(bytes.into());
            pool.len() as u32 - 1
        })
    }

    pub fn vector_constant(&mut self, bytes: &[u8]) -> Virtual {
        let constant = if bytes.iter().all(|&byte| byte == 0) {
            Constant::Zeros
        } else if (16..=self.processor.arithmetic_size()).contains(&(bytes.len() as u32))
            && bytes.iter().all(|&byte| byte == 0xFF)
        {
            Constant::Ones
        } else {
            Constant::Pooled(self.pool_entry(bytes))
        };
        self.fresh(Class::Vector, Size::of_bytes(bytes.len() as u32), Some(constant))
    }

    /// Asks for a value. It adds no instruction, so it may be called while one is being built.
    pub fn value(&mut self, value: Value) -> Virtual {
        if let Op::SlotAddress(slot) = self.f[value].op {
            self.use_slot(slot);
        }
        let known = self.virtuals[value.index()].unwrap_or_else(|| self.first_asked_for(value));
        self.kept_for_loop(known)
    }

    fn first_asked_for(&mut self, value: Value) -> Virtual {
        let (f, inst) = (self.f, &self.f[value]);
        let made = match (inst.op, f.ty(value)) {
            // The upper half of a small constant is clear, as that of most `I32` values is.
            (Op::Const(bits), Ty::I32) => self.number(bits as u32),
            (Op::Const(bits), Ty::I64) => self.number(bits),
            (Op::Const(bits), _) => self.vector_constant(&bits.to_le_bytes()),
            (Op::VectorConst(_), _) => self.vector_constant(f.vector(value).expect("it is one")),
            (Op::Symbol(symbol) | Op::Statics(symbol), _) => self.word(Constant::Symbol(symbol)),
            (Op::Thread, _) => self.word(Constant::Thread),
            (Op::SlotAddress(slot), _) => self.word(Constant::SlotAddress(slot)),
            (_, ty) => self.new_of(ty),
        };
        *self.virtuals[value.index()].insert(made)
    }

    pub fn use_slot(&mut self, slot: ir::Slot) {
        let is_final = self.f[self.block].terminator.edges().is_empty() && self.protecting_block().is_none();
        let here = if is_final { SlotUse::Final(self.place) } else { SlotUse::Used };
        let known = &mut self.out.slot_uses[slot.index()];
        *known = if *known == SlotUse::Unused || *known == here { here } else { SlotUse::Used };
    }

    /// The block whose `Protect` enters the current one.
    pub fn protecting_block(&self) -> Option<ir::Block> {
        let [edge] = self.cfg.incoming(self.block) else { return None };
        (edge.index == 0 && matches!(self.f[edge.from].terminator, ir::Terminator::Protect(_))).then_some(edge.from)
    }

    pub fn is_cold(&self) -> bool {
        self.layout.order[self.place as usize].cold
    }

    pub fn list(&mut self, values: &[Value]) -> std::ops::Range<u32> {
        let start = self.out.function.lists.len() as u32;
        for &value in values {
            let value = self.value(value);
            self.out.function.lists.push(value);
        }
        start..self.out.function.lists.len() as u32
    }

    /// A constant that fits an instruction.
    pub fn immediate(&self, value: Value) -> Option<i32> {
        self.f.integer(value)?.try_into().ok()
    }

    /// Its operands, if it is this operation and only the current instruction needs it.
    pub fn sole(&self, value: Value, op: Op) -> Option<&[Value]> {
        let is_sole = self.f[value].op == op && self.survey.has_one_use(value) && self.survey.home(value) == self.block;
        is_sole.then(|| &self.f[value].args[..])
    }

    pub fn throw_if(&mut self, condition: Condition, helper: Helper) {
        self.push(Inst::ThrowIf { condition, helper, site: self.site }, Traits::READS_FLAGS | self.throwing());
    }
}
