//! A function while passes work on it.
//!
//! Constants are unique and belong to no block until the end. Equal constants are thus equal values, they are
//! available everywhere, and a block that only passes one on is empty.

use std::rc::Rc;

use claret_ir::{
    Binary, Block, BlockData, Cfg, Dominators, Folded, Function, Inst, Loops, Op, Site, Terminator, Ty, Unary, Value,
    fold,
};
use rustc_hash::FxHashMap;

use crate::{Options, Pass};

pub struct Editor<'a> {
    pub f: &'a mut Function,
    pub options: Options,
    constants: FxHashMap<(Op, Ty), Value>,
    replacements: Vec<Option<Value>>,
    cfg: Option<Rc<Cfg>>,
    dominators: Option<Rc<Dominators>>,
    /// The instructions so far of the block that is being rewritten.
    pub out: Vec<Value>,
    /// For new instructions.
    pub site: Site,
}

impl<'a> Editor<'a> {
    pub fn new(f: &'a mut Function) -> Self {
        let replacements = vec![None; f.insts.len()];
        let (options, constants, out, site) = Default::default();
        let mut e = Editor { f, options, constants, replacements, cfg: None, dominators: None, out, site };
        for &block in e.cfg().order() {
            let mut insts = e.open(block);
            insts.retain(|&value| {
                let Inst { op, ty: Some(ty), .. } = e.f[value] else { return true };
                if op.is_constant() {
                    let constant = e.constant(op, ty);
                    e.replace(value, constant);
                }
                !op.is_constant()
            });
            e.f[block].insts = insts;
        }
        e.apply_replacements();
        e.verify("import");
        e
    }

    pub fn run(&mut self, pass: &Pass) -> bool {
        let changed = (pass.run)(self);
        self.verify(pass.name);
        changed
    }

    fn verify(&self, after: &str) {
        if cfg!(debug_assertions) {
            let mut f = self.f.clone();
            let cfg = Cfg::new(&f);
            assert!(self.cfg.as_deref().is_none_or(|kept| *kept == cfg), "{after} kept a stale flow graph");
            place_constants(&mut f, &cfg);
            if let Err(cause) = claret_ir::verify(&f) {
                panic!("invalid IR after {after}: {cause}\n{}", f.display(&|symbol| symbol.0.to_string()));
            }
        }
    }

    pub fn finish(mut self) {
        let cfg = self.cfg();
        place_constants(self.f, &cfg);
        for block in (0..self.f.blocks.len() as u32).map(Block).filter(|&block| !cfg.is_reachable(block)) {
            self.f[block] = BlockData::default();
        }
    }

    pub fn cfg(&mut self) -> Rc<Cfg> {
        self.cfg.get_or_insert_with(|| Rc::new(Cfg::new(self.f))).clone()
    }

    pub fn dominators(&mut self) -> Rc<Dominators> {
        let cfg = self.cfg();
        self.dominators.get_or_insert_with(|| Rc::new(Dominators::new(&cfg))).clone()
    }

    pub fn loops(&mut self) -> Loops {
        Loops::new(&self.cfg(), &self.dominators())
    }

    /// Must follow any change to the targets of edges.
    pub fn flow_changed(&mut self) {
        (self.cfg, self.dominators) = (None, None);
    }

    pub fn constant(&mut self, op: Op, ty: Ty) -> Value {
        let op = match (op, ty) {
            (Op::Const(bits), Ty::I32) => Op::Const((bits as i32).into()),
            (Op::Const(bits), Ty::F32) => Op::Const((bits as u32).into()),
            _ => op,
        };
        let ty = if let Op::Const(_) = op { ty.untracked() } else { ty };
        let create = || self.f.create(Inst { op, args: Default::default(), ty: Some(ty), site: Site::default() });
        *self.constants.entry((op, ty)).or_insert_with(create)
    }

    /// An integer is truncated to its type.
    pub fn number(&mut self, ty: Ty, bits: i64) -> Value {
        self.constant(Op::Const(bits), ty)
    }

    pub fn zero(&mut self, ty: Ty) -> Value {
        if ty.is_vector() { self.vector(&[0; 64][..ty.size() as usize]) } else { self.constant(Op::Const(0), ty) }
    }

    pub fn vector(&mut self, bytes: &[u8]) -> Value {
        let id = self.f.add_vector(bytes);
        self.constant(Op::VectorConst(id), Ty::vector(bytes.len() as u32))
    }

    /// The value that an operation folds to, if it does.
    pub fn fold(&mut self, op: Op, args: &[Value], ty: Ty) -> Option<Value> {
        match fold(self.f, op, args, Some(ty))? {
            Folded::Value(value) => Some(value),
            Folded::Const(bits) => Some(self.number(ty, bits)),
            Folded::Nothing => None,
        }
    }

    /// Takes a block's instructions, to rewrite them into [`Self::out`].
    pub fn open(&mut self, block: Block) -> Vec<Value> {
        std::mem::take(&mut self.f[block].insts)
    }

    /// Gives the block its new instructions. The old list is kept for its capacity.
    pub fn close(&mut self, block: Block, mut old: Vec<Value>) {
        old.clear();
        self.f[block].insts = std::mem::replace(&mut self.out, old);
    }

    pub fn push(&mut self, op: Op, args: &[Value], ty: Option<Ty>) -> Value {
        let value = self.f.create(Inst { op, args: args.into(), ty, site: self.site });
        self.out.push(value);
        value
    }

    pub fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        self.fold(op, args, ty).unwrap_or_else(|| self.push(op, args, Some(ty)))
    }

    pub fn unary(&mut self, op: Unary, a: Value, ty: Ty) -> Value {
        self.emit(Op::Unary(op), &[a], ty)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), &[a, b], self.f.ty(a).displaced())
    }

    /// The same bits as another type of word.
    pub fn retype(&mut self, a: Value, ty: Ty) -> Value {
        self.emit(Op::Retype, &[a], ty)
    }

    /// `a - b` as a number, which for addresses in two objects holds only until the next collection.
    pub fn distance(&mut self, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|value| self.retype(value, self.f.ty(value).untracked()));
        self.binary(Binary::Sub, a, b)
    }

    pub fn binary_with(&mut self, op: Binary, a: Value, b: impl Into<i64>) -> Value {
        let b = self.number(if op.is_shift() { Ty::I32 } else { self.f.ty(a) }, b.into());
        self.binary(op, a, b)
    }

    /// The pass must then update every use, as it reaches it or by [`Self::apply_replacements`].
    pub fn replace(&mut self, old: Value, new: Value) {
        if self.replacements.len() <= old.index() {
            self.replacements.resize(self.f.insts.len(), None);
        }
        self.replacements[old.index()] = Some(new);
    }

    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.replacements, value)
    }

    pub fn update_operands(&mut self, value: Value) {
        for arg in &mut self.f[value].args {
            *arg = resolve(&self.replacements, *arg);
        }
    }

    pub fn update_terminator(&mut self, block: Block) {
        self.f[block].terminator.map_uses(|value| resolve(&self.replacements, value));
    }

    pub fn apply_replacements(&mut self) {
        for &block in self.cfg().order() {
            for index in 0..self.f[block].insts.len() {
                self.update_operands(self.f[block].insts[index]);
            }
            self.update_terminator(block);
        }
    }

    /// Drops the other parameters of a block, with their arguments.
    pub fn retain_params(&mut self, cfg: &Cfg, block: Block, keep: impl Fn(&Self, Value) -> bool) {
        if block == Function::ENTRY || self.f[block].params.iter().all(|&param| keep(self, param)) {
            return;
        }
        let kept: Vec<bool> = self.f[block].params.iter().map(|&param| keep(self, param)).collect();
        for &edge in cfg.incoming(block) {
            let mut kept = kept.iter();
            self.f[edge].args.retain(|_| kept.next() == Some(&true));
        }
        let mut kept = kept.iter();
        self.f[block].params.retain(|_| kept.next() == Some(&true));
    }

    /// The block that defines each value. A constant has the entry.
    pub fn homes(&mut self) -> Vec<Block> {
        let mut homes = vec![Function::ENTRY; self.f.insts.len()];
        for &block in self.cfg().order() {
            let data = &self.f[block];
            data.params.iter().chain(&data.insts).for_each(|value| homes[value.index()] = block);
        }
        homes
    }

    pub fn is_protected(&self, cfg: &Cfg, block: Block) -> bool {
        matches!(cfg.incoming(block), [edge] if edge.index == 0
            && matches!(self.f[edge.from].terminator, Terminator::Protect(_)))
    }

    pub fn contains(&self, block: Block, test: impl Fn(Op) -> bool) -> bool {
        self.f[block].insts.iter().any(|&value| test(self.f[value].op))
    }

    pub fn is_landing(&self, block: Block) -> bool {
        self.contains(block, |op| op == Op::Landing)
    }
}

fn resolve(replacements: &[Option<Value>], mut value: Value) -> Value {
    while let Some(&Some(next)) = replacements.get(value.index()) {
        value = next;
    }
    value
}

/// Puts those that are used at the start of the entry.
fn place_constants(f: &mut Function, cfg: &Cfg) {
    let mut is_placed = vec![false; f.insts.len()];
    let blocks = cfg.order().iter().map(|&block| &f[block]);
    let constants: Vec<_> = blocks
        .flat_map(|block| block.insts.iter().flat_map(|&value| &f[value].args).copied().chain(block.terminator.uses()))
        .filter(|&value| f[value].op.is_constant() && !std::mem::replace(&mut is_placed[value.index()], true))
        .collect();
    f[Function::ENTRY].insts.splice(..0, constants);
}
