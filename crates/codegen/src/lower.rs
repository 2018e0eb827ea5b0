//! Translates the IR into Cranelift's, one instruction at a time.
//!
//! Constants are made again at each use and comparisons at each test, so that neither holds a register.

mod arithmetic;
mod call;
mod control;
mod memory;
mod notes;
mod runtime;
mod vector;

use claret_abi::object::{STRING_BASE_SIZE, VECTOR_BASE_SIZE};
use claret_ir::{
    Block, Callee, Cfg, Dominators, Function, Helper, Loops, Op, Site, Slot, Symbol, Terminator, Ty, Value,
};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Target;
pub(crate) use notes::Notes;

type Operands = SmallVec<[ir::Value; 8]>;

pub(crate) fn lower(f: &Function, func: &mut ir::Function) -> Notes {
    let params: Vec<_> = f[Function::ENTRY].params.iter().map(|&param| f.ty(param)).collect();
    func.signature = call::signature(CallConv::Tail, &params, &f.results);
    let cfg = Cfg::new(f);
    let mut lowering = Lowering {
        f,
        pos: FuncCursor::new(func),
        loops: cfg.has_cycle().then(|| Loops::new(&cfg, &Dominators::new(&cfg))),
        notes: Notes::new(f.slots.len()),
        blocks: vec![None; f.blocks.len()],
        values: vec![None; f.insts.len()],
        is_operand: f.used_beyond_tests(&cfg, |_| false),
        results: Operands::new(),
        signatures: FxHashMap::default(),
        functions: FxHashMap::default(),
        symbols: FxHashMap::default(),
        throws: FxHashMap::default(),
        keep_alive_slot: None,
        site: Site::default(),
        cold: false,
        handler: None,
        null_check: None,
    };
    for slot in (0..f.slots.len() as u32).map(Slot).filter(|&slot| f[slot].observed) {
        lowering.slot(slot);
    }
    for &block in cfg.order() {
        lowering.enter(block, &cfg);
        // Only a call of managed code can deepen the stack without bound.
        if block == Function::ENTRY && cfg.order().iter().any(|&block| calls_managed_code(f, block)) {
            lowering.poll();
        }
        for &value in &f[block].insts {
            lowering.inst(value);
        }
        lowering.leave(block);
    }
    lowering.notes
}

fn calls_managed_code(f: &Function, block: Block) -> bool {
    matches!(f[block].terminator, Terminator::TailCall(..))
        || f[block].insts.iter().any(|&value| matches!(f[value].op, Op::Call(Callee::Direct(_) | Callee::Indirect, _)))
}

fn machine_type(ty: Ty) -> ir::Type {
    match ty {
        Ty::I32 => types::I32,
        Ty::I64 => types::I64,
        Ty::F32 => types::F32,
        Ty::F64 => types::F64,
        Ty::V128 => types::I8X16,
    }
}

struct Lowering<'a> {
    f: &'a Function,
    pos: FuncCursor<'a>,
    loops: Option<Loops>,
    notes: Notes,
    blocks: Vec<Option<ir::Block>>,
    values: Vec<Option<ir::Value>>,
    is_operand: Vec<bool>,
    /// Of the latest call.
    results: Operands,
    signatures: FxHashMap<(CallConv, &'a [Ty], &'a [Ty]), ir::SigRef>,
    functions: FxHashMap<(Target, ir::SigRef), ir::FuncRef>,
    symbols: FxHashMap<Symbol, ir::GlobalValue>,
    /// Blocks that call a throwing helper, by helper, site and handler.
    throws: FxHashMap<(Helper, Site, Option<ir::Block>), ir::Block>,
    keep_alive_slot: Option<ir::StackSlot>,

    site: Site,
    cold: bool,
    /// Where exceptions go from the current block, if it is protected.
    handler: Option<ir::Block>,
    /// A null check that the next access to memory may perform by faulting.
    null_check: Option<(Value, Site)>,
}

impl Lowering<'_> {
    fn inst(&mut self, value: Value) {
        let f = self.f;
        let inst = &f[value];
        if inst.op.is_constant() || matches!(inst.op, Op::Compare(_)) && !self.is_operand[value.index()] {
            return;
        }
        let flags = self.settle_null_check(inst);
        self.set_site(inst.site);
        let args = &inst.args[..];
        let result = match inst.op {
            Op::Unary(op) => Some(self.unary(op, args[0], f.ty(value))),
            Op::Binary(op) => Some(self.binary(op, args[0], args[1])),
            Op::Checked(op) => Some(self.checked(op, args[0], args[1])),
            Op::Compare(_) => {
                let truth = self.condition(value, true);
                Some(self.pos.ins().uextend(types::I32, truth))
            }
            Op::Select => {
                let [a, b] = self.each(&args[1..]);
                let condition = self.condition(args[0], true);
                Some(self.pos.ins().select(condition, a, b))
            }
            Op::MultiplyAdd => {
                let [a, b, c] = self.each(args);
                Some(self.pos.ins().fma(a, b, c))
            }
            Op::Vector(op, lanes) => Some(self.vector_op(op, lanes, args)),
            Op::Load(mem, offset, _) => Some(self.load(mem, flags, args[0], offset)),
            Op::Atomic(op, mem) => Some(self.atomic(op, mem, args)),
            Op::New(size) => Some(self.new_object(size, args[0])),
            Op::NewVector(element_size) => {
                Some(self.new_sized(Helper::NewVector, VECTOR_BASE_SIZE, element_size, args))
            }
            Op::NewString => Some(self.new_sized(Helper::NewString, STRING_BASE_SIZE, 2, args)),
            Op::ThreadStatics(ty) => Some(self.thread_statics(ty)),
            Op::DomainStatics(ty) => Some(self.domain_statics(ty)),
            Op::SoleOverride(word) => {
                let word = self.symbol(word);
                Some(self.load_word(word, 0))
            }
            Op::Call(callee, signature) => {
                self.results = self.call(callee, signature, args);
                self.results.first().copied()
            }
            Op::Result(index) => Some(self.results[usize::from(index)]),
            op => {
                self.statement(op, args, flags);
                None
            }
        };
        self.values[value.index()] = result;
    }

    /// An instruction that defines no value.
    fn statement(&mut self, op: Op, args: &[Value], flags: ir::MemFlagsData) {
        match op {
            Op::Store(mem, offset, barrier, _) => self.store(mem, flags, args, offset, barrier),
            Op::Copy(size, barrier) => self.copy(size, barrier, args),
            Op::Zero(size) => self.zero(size, args[0]),
            Op::Fence => _ = self.pos.ins().fence(),
            Op::NullCheck => self.check_null(args[0]),
            Op::BoundsCheck => {
                let outside = self.compare_integers(IntCC::UnsignedGreaterThanOrEqual, args[0], args[1]);
                self.throw_if(outside, Helper::ThrowIndexOutOfRange);
            }
            Op::ThrowIf(helper) => {
                let condition = self.condition(args[0], true);
                self.throw_if(condition, helper);
            }
            Op::InitializeType(ty) => self.initialize_type(ty),
            Op::KeepAlive => self.keep_alive(args[0]),
            Op::Poll => self.poll(),
            Op::Landing => {}
            _ => unreachable!("{op:?} defines a value"),
        }
    }

    fn set_site(&mut self, site: Site) {
        self.site = site;
        self.pos.set_srcloc(self.notes.location(site));
    }

    fn value(&mut self, value: Value) -> ir::Value {
        match self.f[value].op {
            Op::Const(bits) => match self.f.ty(value) {
                Ty::F32 => self.pos.ins().f32const(Ieee32::with_bits(bits as u32)),
                Ty::F64 => self.pos.ins().f64const(Ieee64::with_bits(bits as u64)),
                Ty::I32 => self.pos.ins().iconst(types::I32, i64::from(bits as u32)),
                _ => self.word(bits),
            },
            Op::VectorConst(id) => self.vector(self.f.vectors[id.index()]),
            Op::Symbol(symbol) | Op::Statics(symbol) => self.symbol(symbol),
            Op::Thread => self.thread(),
            Op::SlotAddress(slot) => {
                let slot = self.slot(slot);
                self.pos.ins().stack_addr(types::I64, slot, 0)
            }
            _ => self.values[value.index()].expect("a definition dominates its uses"),
        }
    }

    fn each<const N: usize>(&mut self, values: &[Value]) -> [ir::Value; N] {
        std::array::from_fn(|index| self.value(values[index]))
    }

    fn all(&mut self, values: &[Value]) -> Operands {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn word(&mut self, bits: impl Into<i64>) -> ir::Value {
        self.pos.ins().iconst(types::I64, bits.into())
    }

    fn vector(&mut self, bits: u128) -> ir::Value {
        let constant = self.pos.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
        self.pos.ins().vconst(types::I8X16, constant)
    }

    fn thread(&mut self) -> ir::Value {
        self.pos.ins().get_pinned_reg(types::I64)
    }

    fn symbol(&mut self, symbol: Symbol) -> ir::Value {
        let func = &mut *self.pos.func;
        let global = *self.symbols.entry(symbol).or_insert_with(|| {
            let name = ir::ExternalName::User(func.declare_imported_user_function(Target::Symbol(symbol).name()));
            func.create_global_value(ir::GlobalValueData::Symbol {
                name,
                offset: 0.into(),
                colocated: false,
                tls: false,
            })
        });
        self.pos.ins().symbol_value(types::I64, global)
    }

    fn slot(&mut self, slot: Slot) -> ir::StackSlot {
        let data = self.f[slot];
        *self.notes.slots[slot.index()].get_or_insert_with(|| {
            let align_shift = data.align.clamp(8, 16).ilog2() as u8;
            let data = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, data.size.max(1), align_shift);
            self.pos.func.create_sized_stack_slot(data)
        })
    }
}
