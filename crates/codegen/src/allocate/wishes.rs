//! What the scan needs to know of the code ahead of it, gathered in one pass backwards.

use super::liveness::{Liveness, passed_on};
use super::sets::Set;
use crate::machine::{Demand, Function, Register, Traits, Virtual, indexes};

/// The register that would save a move later.
#[derive(Clone, Copy, Default)]
pub struct Wish {
    /// That of the parameter or the result that it turns into.
    pub like: Option<Virtual>,
    /// The one that its last use demands.
    pub fixed: Option<Register>,
    /// It lives across a call that is not cold, so a preserved one.
    pub crosses_call: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Load {
    /// By class, the most values that are live at once.
    pub pressure: [u32; 2],
    pub calls: u32,
}

pub struct Wishes {
    pub of: Vec<Wish>,
    /// By operand: its value is not live after the instruction.
    pub dies: Vec<bool>,
    /// By block.
    pub loads: Vec<Load>,
}

impl Wishes {
    pub fn new(f: &Function, liveness: &Liveness) -> Wishes {
        let wishes = Wishes {
            of: vec![Wish::default(); f.virtuals.len()],
            dies: vec![false; f.operands.len()],
            loads: vec![Load::default(); f.blocks.len()],
        };
        let live = vec![Live { block: u32::MAX, since: None }; f.virtuals.len()];
        let (live_out, crossing) = (liveness.empty_set(), liveness.empty_set());
        let mut pass = Pass { f, liveness, wishes, live, live_out, crossing, block: 0, counts: [0; 2], calls: 0 };
        for block in (0..f.blocks.len()).rev() {
            pass.block(block);
        }
        for value in pass.crossing.words().flat_map(|word| liveness.values(word)) {
            pass.wishes.of[value.index()].crosses_call = true;
        }
        pass.wishes
    }
}

/// What has become of a value in a block. In any other, it is as it is at the block's end.
#[derive(Clone, Copy)]
struct Live {
    block: u32,
    /// The calls that had been passed when it became live.
    since: Option<u32>,
}

struct Pass<'a> {
    f: &'a Function,
    liveness: &'a Liveness,
    wishes: Wishes,
    live: Vec<Live>,
    live_out: Set,
    /// What passes through a block that calls.
    crossing: Set,
    block: u32,
    counts: [u32; 2],
    calls: u32,
}

impl Pass<'_> {
    fn live_since(&self, value: Virtual) -> Option<u32> {
        let live = self.live[value.index()];
        if live.block == self.block {
            return live.since;
        }
        self.liveness.word_of(value).filter(|word| word.within(&self.live_out).bits != 0).map(|_| 0)
    }

    fn is_live(&self, value: Virtual) -> bool {
        self.live_since(value).is_some()
    }

    fn is_cold(&self, block: u32) -> bool {
        self.f.blocks[block as usize].cold
    }

    fn revive(&mut self, value: Virtual) {
        if !self.is_live(value) {
            self.live[value.index()] = Live { block: self.block, since: Some(self.calls) };
            // A constant takes a register only for a moment.
            self.counts[self.f.data(value).class as usize] += u32::from(!self.f.is_constant(value));
        }
    }

    fn reach_start_of(&mut self, value: Virtual) {
        if let Some(since) = self.live_since(value) {
            let crosses_call = self.calls > since && !self.is_cold(self.block);
            self.wishes.of[value.index()].crosses_call |= crosses_call;
            self.live[value.index()] = Live { block: self.block, since: None };
            self.counts[self.f.data(value).class as usize] -= 1;
        }
    }

    fn block(&mut self, block: usize) {
        let (f, liveness) = (self.f, self.liveness);
        liveness.find_live_out(f, block, &mut self.live_out);
        (self.block, self.counts, self.calls) = (block as u32, liveness.count(self.live_out.words()), 0);
        for value in passed_on(f, block) {
            self.revive(value);
        }
        self.wish_for_params(block);
        let mut pressure = self.counts;
        for inst in indexes(&f.blocks[block].insts).rev() {
            self.inst(inst);
            pressure = [pressure[0].max(self.counts[0]), pressure[1].max(self.counts[1])];
        }
        if self.calls > 0 && !self.is_cold(self.block) {
            for &word in &liveness.live_in[block] {
                self.crossing.add(word.within(&self.live_out));
                for value in liveness.values(word.without(&self.live_out)) {
                    self.reach_start_of(value);
                }
            }
            for &param in f.params(block) {
                self.reach_start_of(param);
            }
        }
        self.wishes.loads[block] = Load { pressure, calls: self.calls };
    }

    /// Cold code has no say in where hot code puts a value.
    fn may_wish_for(&self, value: Virtual) -> bool {
        !self.is_cold(self.block) || self.is_cold(self.liveness.definitions[value.index()].block)
    }

    fn wish_for_params(&mut self, block: usize) {
        let f = self.f;
        let mut heaviest = 0.0;
        for edge in f.edges(block) {
            for (&arg, &param) in f.args(edge).iter().zip(f.params(edge.target as usize)) {
                let is_first = self.wishes.of[arg.index()].like.is_none();
                let goes_back = edge.target as usize <= block;
                let outranks = edge.weight > heaviest && self.may_wish_for(arg) && goes_back;
                if is_first && self.may_wish_for(arg) || outranks {
                    self.wishes.of[arg.index()].like = Some(param);
                }
            }
            if !edge.args.is_empty() {
                heaviest = edge.weight.max(heaviest);
            }
        }
    }

    fn inst(&mut self, inst: usize) {
        let (f, traits) = (self.f, self.f.insts[inst].traits);
        let (first, operands) = (f.insts[inst].operands.start as usize, f.operands(inst));
        for (index, operand) in operands.iter().enumerate() {
            self.wishes.dies[first + index] = !self.is_live(operand.value);
        }
        let mut result = None;
        for operand in operands.iter().filter(|operand| !operand.role.is_use()) {
            self.reach_start_of(operand.value);
            result = result.or(Some(operand.value));
        }
        self.calls += u32::from(traits.contains(Traits::CALLS));
        let mut tied_to = result.filter(|_| traits.contains(Traits::TIED));
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.role.is_use()) {
            let like = tied_to.take();
            if self.wishes.dies[first + index] && self.may_wish_for(operand.value) {
                let wish = &mut self.wishes.of[operand.value.index()];
                match operand.demand {
                    Demand::Fixed(register) => wish.fixed = Some(register),
                    _ => wish.like = wish.like.or(like),
                }
            }
            self.revive(operand.value);
        }
    }
}
