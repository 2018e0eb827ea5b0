//! Functions, blocks and the edges between them.

use std::ops::{Index, IndexMut};

use claret_isa::Instruction;
use smallvec::SmallVec;

use crate::{Binary, Callee, Op, Ty};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// An instruction or a block parameter, and the value that it defines, if any.
    Value;
    Block;
    /// A piece of the frame.
    Slot;
    /// An address that is known when the code is installed: a method table, an entry, a literal.
    /// It is never null, and two symbols never have the same address.
    Symbol;
    /// Where an instruction came from: its IL offset, inlined frames and enclosing clauses.
    Site;
    /// An index into [`Function::signatures`].
    SignatureId;
    /// An index into [`Function::vectors`].
    VectorId;
    /// An index into [`Function::instructions`].
    InstructionId;
}

pub type Values = SmallVec<[Value; 4]>;
pub type Types = SmallVec<[Ty; 16]>;

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    /// `None` if it defines no value.
    pub ty: Option<Ty>,
    pub site: Site,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edge {
    pub target: Block,
    pub args: Values,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Edge { target, args: Values::new() }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump(Edge),
    /// To the first edge if the integer is not zero.
    Branch(Value, [Edge; 2]),
    /// By an unsigned `I32`. The last edge is taken for every index that has none of its own.
    Switch(Value, Vec<Edge>),
    /// Goes to the first edge's block, which has no other predecessor. An exception from any instruction
    /// *of that one block* takes the second edge, which leads to an [`Op::Landing`].
    ///
    /// The handler thus sees values as they were before the block, and dominance needs no special case.
    /// In return, no instruction that throws may follow one that writes memory within a protected block.
    /// An exception from any other block leaves the function.
    Protect([Edge; 2]),
    Return(Values),
    /// Replaces this frame. For [`Callee::Indirect`], the first argument is the address.
    TailCall(Callee, SignatureId, Values),
    /// Follows a call that never returns.
    #[default]
    Unreachable,
}

impl Terminator {
    #[inline]
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch(_, edges) | Terminator::Protect(edges) => edges,
            Terminator::Switch(_, edges) => edges,
            Terminator::Return(_) | Terminator::TailCall(..) | Terminator::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch(_, edges) | Terminator::Protect(edges) => edges,
            Terminator::Switch(_, edges) => edges,
            Terminator::Return(_) | Terminator::TailCall(..) | Terminator::Unreachable => &mut [],
        }
    }

    /// The values that it uses itself, without the arguments of its edges.
    #[inline]
    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::Branch(value, _) | Terminator::Switch(value, _) => std::slice::from_ref(value),
            Terminator::Return(values) | Terminator::TailCall(_, _, values) => values,
            Terminator::Jump(_) | Terminator::Protect(_) | Terminator::Unreachable => &[],
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Value] {
        match self {
            Terminator::Branch(value, _) | Terminator::Switch(value, _) => std::slice::from_mut(value),
            Terminator::Return(values) | Terminator::TailCall(_, _, values) => values,
            Terminator::Jump(_) | Terminator::Protect(_) | Terminator::Unreachable => &mut [],
        }
    }

    /// Its operands, then the arguments of its edges.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        for value in self.operands_mut() {
            *value = map(*value);
        }
        for value in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *value = map(*value);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Each is an [`Op::Param`].
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// Expected to run rarely.
    pub cold: bool,
    pub balance: Balance,
    /// If a profile says so: how often the branch of its one predecessor comes here.
    pub share: Option<f32>,
}

/// What a profile says of a block's branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Balance {
    #[default]
    Unknown,
    /// It often goes either way.
    Even,
    /// It almost always goes one way.
    Lopsided,
}

#[derive(Clone, Debug, Default)]
pub struct SlotData {
    pub size: u32,
    pub align: u32,
    /// It stays in memory and every store to it happens, because the collector or a filter reads it.
    pub observed: bool,
    /// What it points to may not move. Such a slot is observed.
    pub pins: bool,
    /// The references and byrefs in it, with their offsets. They are zero until they are first written.
    pub tracked: SmallVec<[(u32, Ty); 2]>,
}

impl SlotData {
    /// For bytes that mean nothing to the collector.
    pub fn plain(size: u32, align: u32) -> SlotData {
        SlotData { size, align, ..SlotData::default() }
    }

    pub fn scalar(ty: Ty) -> SlotData {
        let tracked = ty.is_tracked().then_some((0, ty)).into_iter().collect();
        SlotData { tracked, ..SlotData::plain(ty.size(), ty.size().min(8)) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Types,
    pub results: Types,
}

/// The entry block is [`Function::ENTRY`]. Its parameters are the function's, and no edge leads to it.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub results: Vec<Ty>,
    /// It is for code that instantiations share. Its last parameter is then the cell of the one that was called, which
    /// leads to the type arguments. That method's thunk supplies it, so callers need not know.
    pub takes_type_arguments: bool,
    pub blocks: Vec<BlockData>,
    pub insts: Vec<Inst>,
    pub slots: Vec<SlotData>,
    pub signatures: Vec<Signature>,
    /// The bytes of each constant, followed by zeros.
    pub vectors: Vec<[u8; 64]>,
    pub instructions: Vec<Instruction>,
}

impl Function {
    pub const ENTRY: Block = Block(0);

    pub fn new(signature: &Signature) -> Function {
        let mut function = Function { results: signature.results.to_vec(), ..Function::default() };
        let entry = function.add_block();
        function.insts.reserve(signature.params.len() + 24);
        function[entry].params.reserve_exact(signature.params.len());
        for &ty in &signature.params {
            function.add_param(entry, ty);
        }
        function
    }

    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block(self.blocks.len() as u32 - 1)
    }

    pub fn add_param(&mut self, block: Block, ty: Ty) -> Value {
        let value = self.create(Inst { op: Op::Param, args: Values::new(), ty: Some(ty), site: Site::default() });
        self[block].params.push(value);
        value
    }

    /// An instruction that is in no block yet.
    #[inline]
    pub fn create(&mut self, inst: Inst) -> Value {
        self.insts.push(inst);
        Value(self.insts.len() as u32 - 1)
    }

    #[inline]
    pub fn append(&mut self, block: Block, inst: Inst) -> Value {
        let value = self.create(inst);
        let insts = &mut self[block].insts;
        // Growing from the smallest size would take three allocations for most blocks.
        if insts.capacity() == 0 {
            insts.reserve_exact(16);
        }
        insts.push(value);
        value
    }

    pub fn add_slot(&mut self, slot: SlotData) -> Slot {
        self.slots.push(slot);
        Slot(self.slots.len() as u32 - 1)
    }

    pub fn add_signature(&mut self, signature: Signature) -> SignatureId {
        self.signatures.push(signature);
        SignatureId(self.signatures.len() as u32 - 1)
    }

    /// Equal vectors get the same id.
    pub fn add_vector(&mut self, bytes: &[u8]) -> VectorId {
        let mut padded = [0; 64];
        padded[..bytes.len()].copy_from_slice(bytes);
        VectorId(intern(&mut self.vectors, padded))
    }

    /// So do equal instructions.
    pub fn add_instruction(&mut self, instruction: Instruction) -> InstructionId {
        InstructionId(intern(&mut self.instructions, instruction))
    }

    /// The bytes of a vector constant.
    #[inline]
    pub fn vector(&self, value: Value) -> Option<&[u8]> {
        let Op::VectorConst(id) = self[value].op else { return None };
        Some(&self.vectors[id.index()][..self.ty(value).size() as usize])
    }

    /// The type of a value that an instruction defines.
    #[inline]
    pub fn ty(&self, value: Value) -> Ty {
        self[value].ty.expect("an operand defines a value")
    }

    /// The value of an integer constant.
    #[inline]
    pub fn integer(&self, value: Value) -> Option<i64> {
        match self[value] {
            Inst { op: Op::Const(bits), ty: Some(Ty::I32 | Ty::I64), .. } => Some(bits),
            _ => None,
        }
    }

    /// Which values are used as more than a condition, or the first operand of an instruction that `also_tests` accepts.
    pub fn used_beyond_tests(&self, cfg: &crate::Cfg, also_tests: impl Fn(&Inst) -> bool) -> Vec<bool> {
        let mut used = vec![false; self.insts.len()];
        for &block in cfg.order() {
            for inst in self[block].insts.iter().map(|&value| &self[value]) {
                let tests = matches!(inst.op, Op::Select | Op::ThrowIf(_)) || also_tests(inst);
                inst.args.iter().skip(tests.into()).for_each(|arg| used[arg.index()] = true);
            }
            let tests = matches!(self[block].terminator, Terminator::Branch(..));
            self[block].terminator.uses().skip(tests.into()).for_each(|arg| used[arg.index()] = true);
        }
        used
    }

    /// An address as a base and the constants that were added to it.
    #[inline]
    pub fn split_offset(&self, mut address: Value) -> (Value, i64) {
        let mut offset = 0i64;
        // The bound keeps the cost of a long chain linear.
        for _ in 0..8 {
            let inst = &self[address];
            let Op::Binary(Binary::Add) = inst.op else { break };
            let Some(addend) = self.integer(inst.args[1]) else { break };
            (address, offset) = (inst.args[0], offset.wrapping_add(addend));
        }
        (address, offset)
    }
}

fn intern<T: PartialEq>(known: &mut Vec<T>, item: T) -> u32 {
    let index = known.iter().rposition(|other| *other == item).unwrap_or(known.len());
    if index == known.len() {
        known.push(item);
    }
    index as u32
}

macro_rules! index {
    ($($id:ty => $field:ident: $data:ty),*) => {$(
        impl Index<$id> for Function {
            type Output = $data;
            #[inline]
            fn index(&self, id: $id) -> &$data {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Function {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $data {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

index!(Value => insts: Inst, Block => blocks: BlockData, Slot => slots: SlotData, SignatureId => signatures: Signature);
index!(InstructionId => instructions: Instruction);
