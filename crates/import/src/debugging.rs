//! What debuggable code has that other code has not.

use claret_abi::ThreadContext;
use claret_ir::{Access, Binary, Cond, Helper, Mem, Op, Slot, Ty, Value};
use claret_metadata::il::Il;

use crate::method::{Importer, Tier};
use crate::{Name, Result};

#[derive(Clone, Copy)]
pub enum VariablePlace {
    /// At this offset.
    Slot(Slot, u32),
    /// An argument that never changes.
    Param(Value),
    Unknown,
}

impl Importer<'_> {
    /// Of the innermost frame.
    pub fn is_debuggable(&self) -> bool {
        self.tier == Tier::Debuggable && !self.is_inlining()
    }

    /// Whether a step could begin in this code, and then have to stop in the callee.
    pub fn may_step_into(&self, callee: claret_types::Method) -> bool {
        self.tier == Tier::Debuggable && !callee.assembly().is_framework()
    }

    pub fn place_in_slot(&self, address: Value) -> VariablePlace {
        let inst = &self.b.function[address];
        let (base, offset) = match inst.op {
            Op::Binary(Binary::Add) => (self.b.function[inst.args[0]].op, self.b.integer(inst.args[1])),
            op => (op, Some(0)),
        };
        match (base, offset) {
            (Op::SlotAddress(slot), Some(offset)) => VariablePlace::Slot(slot, offset as u32),
            _ => VariablePlace::Unknown,
        }
    }

    /// Before the instruction at this position. No symbols are needed here: in a Debug build each statement starts with
    /// an empty stack, and in a Release build any instruction may start one. A step out of a callee ends just after its
    /// call.
    pub fn sequence_point(&mut self, position: usize) -> Result<()> {
        let (frame, Some(home)) = (self.frame(), self.home) else { return Ok(()) };
        let (offset, instruction) = &frame.flow.code[position];
        let previous = position.checked_sub(1).map(|previous| &frame.flow.code[previous].1);
        let follows_call = matches!(previous, Some(Il::Call(_) | Il::Callvirt(_) | Il::Calli(_) | Il::Newobj(_)));
        let is_rewritten = frame.body.scope.written_size().is_some();
        let is_wanted = self.stack.is_empty()
            || follows_call
            || is_rewritten
            || matches!(instruction, Il::Nop | Il::Ret)
            || !frame.method.assembly().metadata().disables_optimization();
        let Some(offset) =
            frame.body.scope.written_offset(*offset).filter(|_| is_wanted && !previous.is_some_and(Il::is_prefix))
        else {
            return Ok(());
        };
        let name =
            Name::Breakpoints(frame.method, frame.body.scope.written_size().unwrap_or(frame.body.code.len()) as u32);
        let (breakpoints, thread) = (self.b.symbol(name), self.b.thread());
        let is_set = self.b.load(Mem::U8, breakpoints, offset, Access::Volatile);
        let limit = self.b.load(Mem::I64, thread, ThreadContext::STEP_LIMIT, Access::Volatile);
        let home = self.b.emit(Op::SlotAddress(home), &[], Ty::I64);
        let is_stepping = self.b.compare(Cond::GeUn, home, limit);
        let stops = self.b.binary(Binary::Or, is_set, is_stepping);
        self.rarely(stops, |importer| {
            importer.b.call_helper(Helper::SequencePoint, &[]);
            Ok(true)
        })
    }
}
