//! Blocks, terminators and the branches to cold paths.
//!
//! Cranelift orders blocks itself: cold ones go last, and otherwise a branch falls through to its second target.

use claret_ir::{Block, Cfg, Edge, Helper, Terminator, Value};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder};
use smallvec::SmallVec;

use super::notes::UNREACHABLE;
use super::{Lowering, machine_type};

/// A switch with no more cases than this compares instead of jumping through a table.
const MAX_COMPARED_CASES: usize = 3;

impl Lowering<'_> {
    pub(super) fn new_block(&mut self, cold: bool) -> ir::Block {
        let block = self.pos.func.dfg.make_block();
        self.pos.func.layout.append_block(block);
        if cold {
            self.pos.func.layout.set_cold(block);
        }
        block
    }

    pub(super) fn switch_to(&mut self, block: ir::Block) {
        self.pos.goto_bottom(block);
        self.cold = self.pos.func.layout.is_cold(block);
    }

    /// Fills another block, then comes back.
    pub(super) fn aside(&mut self, block: ir::Block, fill: impl FnOnce(&mut Self)) {
        let current = self.pos.current_block().expect("a block is being filled");
        self.switch_to(block);
        fill(self);
        self.switch_to(current);
    }

    /// Goes to `target` if the condition holds, and otherwise carries on.
    pub(super) fn branch_if(&mut self, condition: ir::Value, target: ir::Block, args: &[BlockArg]) {
        let next = self.new_block(self.cold);
        self.pos.ins().brif(condition, target, args, next, &[]);
        self.switch_to(next);
    }

    pub(super) fn throw_if(&mut self, condition: ir::Value, helper: Helper) {
        let key = (helper, self.site, self.handler);
        let throw = self.throws.get(&key).copied().unwrap_or_else(|| {
            let throw = self.new_block(true);
            self.aside(throw, |this| {
                this.call_helper(helper, &[]);
                this.pos.ins().trap(UNREACHABLE);
            });
            self.throws.insert(key, throw);
            throw
        });
        self.branch_if(condition, throw, &[]);
    }

    fn block(&mut self, block: Block) -> ir::Block {
        if let Some(lowered) = self.blocks[block.index()] {
            return lowered;
        }
        let data = &self.f[block];
        let lowered = self.new_block(data.cold && block != claret_ir::Function::ENTRY);
        for &param in &data.params {
            let ty = machine_type(self.f.ty(param));
            self.values[param.index()] = Some(self.pos.func.dfg.append_block_param(lowered, ty));
        }
        self.blocks[block.index()] = Some(lowered);
        lowered
    }

    fn edge(&mut self, edge: &Edge) -> (ir::Block, SmallVec<[BlockArg; 8]>) {
        (self.block(edge.target), edge.args.iter().map(|&arg| self.value(arg).into()).collect())
    }

    fn jump(&mut self, edge: &Edge) {
        let (target, args) = self.edge(edge);
        self.pos.ins().jump(target, &args);
    }

    pub(super) fn enter(&mut self, block: Block, cfg: &Cfg) {
        let lowered = self.block(block);
        self.switch_to(lowered);
        self.set_site(self.site);
        self.handler = None;
        if let [incoming] = cfg.incoming(block)
            && let Terminator::Protect([_, handler]) = &self.f[incoming.from].terminator
            && incoming.index == 0
        {
            // The edge's arguments are passed in a block of its own, which all the calls share.
            let pad = self.new_block(true);
            self.aside(pad, |this| this.jump(handler));
            self.handler = Some(pad);
        }
    }

    pub(super) fn leave(&mut self, block: Block) {
        self.flush_null_check();
        match &self.f[block].terminator {
            Terminator::Jump(edge) | Terminator::Protect([edge, _]) => self.jump(edge),
            Terminator::Branch(condition, edges) => self.branch(block, *condition, edges),
            Terminator::Switch(index, edges) => self.switch(*index, edges),
            Terminator::Return(values) => {
                let values = self.all(values);
                self.pos.ins().return_(&values);
            }
            Terminator::TailCall(callee, signature, args) => self.tail_call(*callee, *signature, args),
            Terminator::Unreachable => _ = self.pos.ins().trap(UNREACHABLE),
        }
    }

    fn branch(&mut self, block: Block, condition: Value, [yes, no]: &[Edge; 2]) {
        let stays_in_loop = |edge: &Edge| {
            let within = |loops: &claret_ir::Loops| Some(loops.contains(loops.innermost(block)?, edge.target));
            self.loops.as_ref().and_then(within) == Some(true)
        };
        // Taking the exit and falling through within the loop keeps a loop's blocks together.
        let preference = |edge: &Edge| (!self.f[edge.target].cold, stays_in_loop(edge));
        let as_written = preference(yes) <= preference(no);
        let (taken, next) = if as_written { (yes, no) } else { (no, yes) };
        let ((taken, taken_args), (next, next_args)) = (self.edge(taken), self.edge(next));
        let condition = self.condition(condition, as_written);
        self.pos.ins().brif(condition, taken, &taken_args, next, &next_args);
    }

    fn switch(&mut self, index: Value, edges: &[Edge]) {
        let index = self.value(index);
        let (default, cases) = edges.split_last().expect("a switch has a default edge");
        if cases.len() <= MAX_COMPARED_CASES {
            for (case, edge) in cases.iter().enumerate().filter(|&(_, edge)| edge != default) {
                let (target, args) = self.edge(edge);
                let matches = self.pos.ins().icmp_imm_u(IntCC::Equal, index, case as i64);
                self.branch_if(matches, target, &args);
            }
            return self.jump(default);
        }
        let default = self.table_entry(default);
        let cases: Vec<_> = cases.iter().map(|edge| self.table_entry(edge)).collect();
        let table = self.pos.func.create_jump_table(ir::JumpTableData::new(default, &cases));
        self.pos.ins().br_table(index, table);
    }

    /// Arguments are passed in a block of the edge's own, so that only the case taken makes its constants.
    fn table_entry(&mut self, edge: &Edge) -> ir::BlockCall {
        let mut target = self.block(edge.target);
        if !edge.args.is_empty() {
            target = self.new_block(self.cold || self.f[edge.target].cold);
            self.aside(target, |this| this.jump(edge));
        }
        ir::BlockCall::new(target, [], &mut self.pos.func.dfg.value_lists)
    }
}
