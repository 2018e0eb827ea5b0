//! Exception clauses.
//!
//! The runtime resumes a frame at the landing block of the innermost clause around the call that threw,
//! with a token that names the catching clause. From there the frame's own code goes outwards through
//! its clauses: it runs each `finally` and `fault` block, stops at the catcher, or else resumes unwinding.
//! A `finally` block is translated once, and a variable says where it is to continue.
//!
//! The `finally` and `fault` clauses of an inlined method are numbered after the outermost method's own.

use claret_abi::ThreadContext;
use claret_ir::{Access, Barrier, Binary, Block, Cond, Edge, Helper, Mem, Op, SlotData, Terminator, Ty, Value};
use claret_types::ClauseKind;

use crate::control::{Arrival, Known};
use crate::item::Item;
use crate::method::Importer;
use crate::regions::{Kind, is_cleanup};
use crate::{Error, Result, Tier};

pub struct Region {
    /// The next clause whose `try` block encloses this one's.
    pub outer: Option<u16>,
    /// The addresses of the exception being handled, its token, and an index into `continuations`.
    exception: Value,
    token: Value,
    continuation: Value,
    landing: Option<Block>,
    /// Takes an exception and its token.
    dispatch: Option<Block>,
    /// Where `endfinally` goes.
    exit: Block,
    continuations: Vec<Block>,
}

impl Importer<'_> {
    /// Adds the clauses of the innermost frame, within the one that protects its call.
    pub fn declare_regions(&mut self) {
        let (first, enclosing) = (self.regions.len(), self.b.site.clause);
        (self.frame_mut().regions, self.frame_mut().enclosing_clause) =
            (first..first + self.frame().body.clauses.len(), enclosing);
        for outer in self.frame().flow.regions.outer.clone() {
            let outer = outer.map(|clause| clause + first as u16).or(enclosing);
            let [exception, token, continuation] =
                [Ty::Ref, Ty::I64, Ty::I32].map(|ty| self.b.slot(SlotData::scalar(ty)));
            let exit = self.b.new_block();
            let continuations = Vec::new();
            self.regions.push(Region {
                outer,
                exception,
                token,
                continuation,
                landing: None,
                dispatch: None,
                exit,
                continuations,
            });
        }
    }

    /// Makes the code that follows protected as the IL at this offset is.
    pub fn enter_region(&mut self, offset: u32) -> Result<()> {
        if self.frame().regions.is_empty() {
            return Ok(());
        }
        self.protect_by(self.frame().flow.regions.innermost(offset, Kind::Try))
    }

    /// The number, among all regions, of a clause of the innermost frame.
    fn region_of(&self, clause: usize) -> usize {
        self.frame().regions.start + clause
    }

    /// Makes the code that follows protected by one of the frame's clauses, or none, and those around it.
    pub fn protect_by(&mut self, clause: Option<usize>) -> Result<()> {
        let clause = clause.map(|clause| self.region_of(clause)).or(self.frame().enclosing_clause.map(usize::from));
        (self.b.handler, self.b.site.clause) = (None, None);
        self.b.handler = clause.map(|clause| self.landing(clause)).transpose()?;
        self.b.site.clause = clause.map(|clause| clause as u16);
        Ok(())
    }

    fn cold_block(&mut self) -> Block {
        let block = self.b.new_block();
        self.b.function[block].cold = true;
        block
    }

    fn landing(&mut self, clause: usize) -> Result<Block> {
        if let Some(landing) = self.regions[clause].landing {
            return Ok(landing);
        }
        // Outermost first, so that each finds the next one ready.
        let chain = std::iter::successors(Some(clause), |&inner| self.regions[inner].outer.map(usize::from));
        for missing in
            Vec::from_iter(chain.take_while(|&clause| self.regions[clause].dispatch.is_none())).into_iter().rev()
        {
            self.build_dispatch(missing)?;
        }
        let landing = self.cold_block();
        self.regions[clause].landing = Some(landing);
        self.b.switch_to(landing);
        self.b.effect(Op::Landing, &[]);
        let thread = self.b.thread();
        let exception = self.b.load(Mem::Ref, thread, ThreadContext::EXCEPTION, Access::Plain);
        let token = self.b.load(Mem::I64, thread, ThreadContext::UNWIND_TOKEN, Access::Plain);
        self.pass_outwards(Some(clause as u16), exception, token);
        Ok(landing)
    }

    fn pass_outwards(&mut self, clause: Option<u16>, exception: Value, token: Value) {
        match clause.and_then(|clause| self.regions[usize::from(clause)].dispatch) {
            Some(dispatch) => self.b.jump(dispatch, &[exception, token]),
            None => {
                let site = std::mem::take(&mut self.b.site);
                self.b.throw(Helper::Resume, &[exception, token]);
                self.b.site = site;
            }
        }
    }

    fn build_dispatch(&mut self, index: usize) -> Result<()> {
        let body = self.frame().body.clone();
        // Those of the callers were built before the call.
        let clause = &body.clauses[index - self.frame().regions.start];
        let dispatch = self.cold_block();
        let [exception, token] = [Ty::Ref, Ty::I64].map(|ty| self.b.function.add_param(dispatch, ty));
        let Region { outer, exception: exception_slot, token: token_slot, .. } = self.regions[index];
        self.regions[index].dispatch = Some(dispatch);
        self.b.switch_to(dispatch);
        self.b.store(Mem::Ref, exception_slot, 0, exception, Barrier::None);
        if is_cleanup(clause) {
            self.b.store(Mem::I64, token_slot, 0, token, Barrier::None);
            self.run_cleanup(index)?;
            self.b.mark_cold();
            let exception = self.b.load(Mem::Ref, exception_slot, 0, Access::Plain);
            let token = self.b.load(Mem::I64, token_slot, 0, Access::Plain);
            self.pass_outwards(outer, exception, token);
            return Ok(());
        }
        let (block, catches) = (self.cold_block(), self.b.compare_with(Cond::Eq, token, index as i64));
        self.b.exit_if(catches, block, &[]);
        self.pass_outwards(outer, exception, token);
        self.arrive(clause.handler.start, Arrival { block, stack: vec![Item::from(exception)], known: Known::new() })
    }

    /// Goes through a `finally` or `fault` block, and continues in a new block after it.
    fn run_cleanup(&mut self, clause: usize) -> Result<()> {
        let after = self.b.new_block();
        let number = self.b.i32(self.regions[clause].continuations.len() as i32);
        self.b.store(Mem::I32, self.regions[clause].continuation, 0, number, Barrier::None);
        self.regions[clause].continuations.push(after);
        let arrival = Arrival { block: self.b.current(), stack: Vec::new(), known: Known::new() };
        self.arrive(self.frame().body.clauses[clause - self.frame().regions.start].handler.start, arrival)?;
        self.b.switch_to(after);
        Ok(())
    }

    /// Without this, what only a throw stores would seem live all the way from the method's start.
    fn forget_exception(&mut self, clause: usize) {
        if self.tier != Tier::Interpreted {
            let (Region { exception, token, .. }, nothing) = (&self.regions[clause], self.b.i64(0));
            self.b.store(Mem::Ref, *exception, 0, nothing, Barrier::None);
            self.b.store(Mem::I64, *token, 0, nothing, Barrier::None);
        }
    }

    /// Tells the thread that the exception of a handler which is being left is no longer in flight.
    fn end_flight(&mut self) {
        let (thread, one) = (self.b.thread(), self.b.i32(1));
        let count = self.b.load(Mem::I32, thread, ThreadContext::EXCEPTIONS_IN_FLIGHT, Access::Plain);
        let count = self.b.binary(Binary::Sub, count, one);
        self.b.store(Mem::I32, thread, ThreadContext::EXCEPTIONS_IN_FLIGHT, count, Barrier::None);
    }

    pub fn leave(&mut self, target: u32) -> Result<()> {
        self.stack.clear();
        self.known.clear();
        let (body, offset) = (self.frame().body.clone(), self.b.site.il_offset);
        let flow = self.frame().flow.clone();
        let stays_in = |&index: &usize| body.clauses[index].try_range.contains(&target);
        let mut ends_handler = flow.regions.is_in_handler(offset);
        let mut handlers = flow
            .regions
            .around(offset)
            .filter(|region| region.kind == Kind::Catch && !region.range.contains(&target))
            .peekable();
        for index in
            flow.regions.protecting(offset).take_while(|index| !stays_in(index)).take(self.frame().regions.len())
        {
            let clause = &body.clauses[index];
            if matches!(clause.kind, ClauseKind::Finally) {
                while handlers.next_if(|handler| !handler.range.contains(&clause.handler.start)).is_some() {
                    self.end_flight();
                }
                self.forget_exception(self.region_of(index));
                self.run_cleanup(self.region_of(index))?;
                ends_handler = true;
            }
        }
        handlers.for_each(|_| self.end_flight());
        if ends_handler && !self.frame().regions.is_empty() {
            self.abort_after_handler(flow.regions.protecting(offset).find(stays_in), target)?;
        }
        self.goto(target)
    }

    /// The innermost handler of a kind that holds the current instruction.
    fn enclosing_handler(&self, kind: Kind) -> Option<&Region> {
        self.regions[self.frame().regions.clone()]
            .get(self.frame().flow.regions.innermost(self.b.site.il_offset, kind)?)
    }

    pub fn endfinally(&mut self) -> Result<()> {
        let exit =
            self.enclosing_handler(Kind::Cleanup).ok_or(Error::Invalid("endfinally outside a finally block"))?.exit;
        self.b.jump(exit, &[]);
        self.reachable = false;
        Ok(())
    }

    pub fn rethrow(&mut self) -> Result<()> {
        let slot =
            self.enclosing_handler(Kind::Catch).ok_or(Error::Invalid("rethrow outside a catch block"))?.exception;
        let exception = self.b.load(Mem::Ref, slot, 0, Access::Plain);
        self.throw(Helper::Rethrow, &[exception]);
        Ok(())
    }

    /// Ends the frame's `finally` blocks, now that their continuations are known.
    pub fn finish_regions(&mut self) {
        for region in
            self.regions[self.frame().regions.clone()].iter().filter(|region| !region.continuations.is_empty())
        {
            self.b.switch_to(region.exit);
            let number = self.b.load(Mem::I32, region.continuation, 0, Access::Plain);
            self.b.terminate(match region.continuations[..] {
                [only] => Terminator::Jump(only.into()),
                [first, second] => Terminator::Branch(number, [second.into(), first.into()]),
                _ => Terminator::Switch(number, region.continuations.iter().copied().map(Edge::from).collect()),
            });
        }
    }
}
