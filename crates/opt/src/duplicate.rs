//! Gives some of a block's incoming edges a copy of it, for jump threading and for reshaping loops.
//!
//! A value of the block then has several definitions. Those that other blocks use pass through a new slot,
//! and promotion puts them back into SSA form.

use claret_ir::{Access, Barrier, Block, Cfg, EdgeId, Inst, Loop, Op, SlotData, Terminator, Ty, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Editor, promote};

#[derive(Default)]
pub struct Duplicator {
    has_copied: bool,
    /// By original value: its block and itself, then each copy's block and value.
    definitions: FxHashMap<Value, SmallVec<[(Block, Value); 2]>>,
}

impl Duplicator {
    /// The block must not be protected, nor end in a `Protect`.
    pub fn copy(&mut self, e: &mut Editor, block: Block) -> Block {
        let (mut data, copy) = (e.f[block].clone(), e.f.add_block());
        self.has_copied = true;
        let mut copies = FxHashMap::default();
        for value in data.params.iter_mut().chain(&mut data.insts) {
            let args = e.f[*value].args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
            let original = *value;
            *value = e.f.create(Inst { args, ..e.f[original] });
            copies.insert(original, *value);
            self.definitions.entry(original).or_insert_with(|| [(block, original)][..].into()).push((copy, *value));
        }
        data.terminator.map_uses(|value| *copies.get(&value).unwrap_or(&value));
        e.f[copy] = data;
        copy
    }

    /// Gives the copies of a loop's blocks, in their order. They make a loop of their own.
    pub fn copy_loop(&mut self, e: &mut Editor, this: &Loop) -> Vec<Block> {
        let copies = Vec::from_iter(this.blocks.iter().map(|&block| self.copy(e, block)));
        for &copy in &copies {
            for edge in e.f[copy].terminator.edges_mut() {
                if let Some(at) = this.blocks.iter().position(|&block| block == edge.target) {
                    edge.target = copies[at];
                }
            }
        }
        copies
    }

    /// Copies a loop's blocks so that they go on to `next` rather than repeat. Returns the header's copy.
    pub fn copy_iteration(&mut self, e: &mut Editor, this: &Loop, next: Block) -> Block {
        let copies = self.copy_loop(e, this);
        for &copy in &copies {
            for edge in e.f[copy].terminator.edges_mut().iter_mut().filter(|edge| edge.target == copies[0]) {
                edge.target = next;
            }
        }
        copies[0]
    }

    /// Earlier copies may have edges to the loop too, and those can go on entering the loop itself.
    pub fn redirect_entries(e: &mut Editor, cfg: &Cfg, this: &Loop, copy: Block) {
        let entries = cfg.incoming(this.header).iter().filter(|edge| !this.blocks.contains(&edge.from));
        entries.for_each(|&edge| Duplicator::redirect(e, edge, copy));
    }

    pub fn redirect(e: &mut Editor, edge: EdgeId, copy: Block) {
        e.f[edge].target = copy;
        e.flow_changed();
    }

    /// Restores SSA form. Returns whether any block was copied.
    pub fn finish(self, e: &mut Editor) -> bool {
        if !self.has_copied {
            return false;
        }
        let mut homes = vec![None; e.f.insts.len()];
        for (value, definitions) in &self.definitions {
            homes[value.index()] = Some(definitions[0].0);
        }
        let mut slots: FxHashMap<Value, Value> = FxHashMap::default();
        for &block in e.cfg().order() {
            let mut reload = |e: &mut Editor, value: Value| {
                if homes[value.index()].is_none_or(|home| home == block) {
                    return value;
                }
                let ty = e.f.ty(value);
                let address = *slots.entry(value).or_insert_with(|| {
                    let slot = e.f.add_slot(SlotData::scalar(ty));
                    e.constant(Op::SlotAddress(slot), Ty::I64)
                });
                e.push(Op::Load(ty.mem(), 0, Access::Plain), &[address], Some(ty))
            };
            let insts = e.open(block);
            for &value in &insts {
                for index in 0..e.f[value].args.len() {
                    e.f[value].args[index] = reload(e, e.f[value].args[index]);
                }
                e.out.push(value);
            }
            let mut terminator = std::mem::take(&mut e.f[block].terminator);
            terminator.map_uses(|value| reload(e, value));
            e.f[block].terminator = terminator;
            e.close(block, insts);
        }
        for (original, &address) in &slots {
            let op = Op::Store(e.f.ty(*original).mem(), 0, Barrier::None, Access::Plain);
            for &(block, value) in &self.definitions[original] {
                e.f.append(block, Inst { op, args: [address, value][..].into(), ty: None, site: e.site });
            }
        }
        if !slots.is_empty() {
            promote::run(e);
        }
        true
    }
}

/// What a pass may copy.
pub struct Limits {
    pub insts: usize,
    pub blocks: usize,
    /// The instructions of all of a function's loops.
    pub budget: usize,
}

/// Offers `rewrite` each innermost loop that can be copied within the limits, with a test for the values that are the same
/// in all of its turns. It says whether it made a copy. Returns whether any did, with SSA form restored.
pub fn small_loops(
    e: &mut Editor,
    limits: Limits,
    mut rewrite: impl FnMut(&mut Editor, &mut Duplicator, &Loop, &dyn Fn(Value) -> bool) -> bool,
) -> bool {
    let (cfg, loops, homes) = (e.cfg(), e.loops(), e.homes());
    let (mut duplicator, mut spent) = (Duplicator::default(), 0);
    for (index, this) in loops.all().iter().enumerate().filter(|(_, this)| this.is_innermost) {
        let size = this.blocks.iter().map(|&block| e.f[block].insts.len()).sum::<usize>();
        let is_invariant = |value: Value| homes.get(value.index()).is_none_or(|&home| !loops.contains(index, home));
        let fits = size <= limits.insts && this.blocks.len() <= limits.blocks && spent + size <= limits.budget;
        if fits && can_copy(e, &cfg, this) && rewrite(e, &mut duplicator, this, &is_invariant) {
            spent += size;
        }
    }
    duplicator.finish(e)
}

pub fn can_copy(e: &Editor, cfg: &Cfg, this: &Loop) -> bool {
    let is_plain = |&block: &Block| {
        !matches!(e.f[block].terminator, Terminator::Protect(_)) && !e.is_protected(cfg, block) && !e.is_landing(block)
    };
    !e.f[this.header].cold && this.blocks.iter().all(is_plain)
}
