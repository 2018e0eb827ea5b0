//! A second stack for what has no fixed size: `localloc` blocks and the interpreter's frames.

use std::ops::Range;

use claret_sys::Mapping;

use crate::stack::{fail, link_at, overflow};
use crate::{Fault, Thread, Throws};

#[derive(Default)]
pub(crate) struct SideStack {
    memory: Option<Mapping>,
    range: Range<usize>,
    /// The compiled frame that made each block, and where the block starts.
    blocks: Vec<(usize, usize)>,
}

impl SideStack {
    #[inline]
    pub(crate) fn range(&self) -> Range<usize> {
        self.range.clone()
    }
}

impl Thread {
    /// Memory that the caller must clear before any collection, and frees by restoring `side_stack_top`.
    #[inline]
    pub fn push_on_side_stack(&self, size: usize) -> usize {
        let mut side = self.side_stack.borrow_mut();
        if side.memory.is_none() {
            let memory = Mapping::new(self.side_stack_size())
                .unwrap_or_else(|error| fail(&format!("Out of memory for a thread's stack: {error}.")));
            side.range = side.memory.insert(memory).range();
        }
        let memory = side.range();
        let start = self.context.side_stack_top.get().max(memory.start);
        if size > memory.end - start {
            overflow(self);
        }
        while side.blocks.pop_if(|&mut (_, block)| block >= start).is_some() {}
        self.context.side_stack_top.set(start + size.next_multiple_of(16));
        start
    }

    pub fn push_cleared_on_side_stack(&self, size: usize) -> usize {
        let start = self.push_on_side_stack(size);
        // SAFETY: the range was just taken from the mapping. The padding is cleared too, since the collector scans it.
        unsafe { (start as *mut u8).write_bytes(0, size.next_multiple_of(16)) };
        start
    }

    /// Pushes a size that is a multiple of 16, if the stack is in use, stays shallow and has no blocks to forget.
    #[inline(always)]
    pub(crate) fn push_while_shallow(&self, size: usize) -> Option<usize> {
        let (side, start) = (self.side_stack.borrow(), self.context.side_stack_top.get());
        let end = (side.range.start + self.shallow_size()).min(side.range.end);
        if start + size > end || side.blocks.last().is_some_and(|&(_, block)| block >= start) {
            return None;
        }
        self.context.side_stack_top.set(start + size);
        Some(start)
    }

    /// Zeroed memory that lasts as long as the compiled frame that called the runtime.
    pub(crate) fn allocate_on_side_stack(&self, size: usize) -> Throws<usize> {
        if !self.domain().is_default() && self.side_stack_used().saturating_add(size) > self.side_stack_size() / 8 * 7 {
            self.doom();
            return Err(Fault::StackOverflow.into());
        }
        let start = self.push_cleared_on_side_stack(size);
        let owner = link_at(self.context.exit_frame.get()).map_or(0, |link| link.fp);
        self.side_stack.borrow_mut().blocks.push((owner, start));
        Ok(start)
    }

    #[inline]
    fn side_stack_size(&self) -> usize {
        self.stack.len().min(1 << 30)
    }

    #[inline]
    fn side_stack_used(&self) -> usize {
        self.context.side_stack_top.get().saturating_sub(self.side_stack.borrow().range().start)
    }

    #[inline]
    pub(crate) fn is_side_stack_low(&self) -> bool {
        self.side_stack_used() > self.side_stack_size() / 4 * 3
    }

    /// Frees the blocks of the frames that an exception has removed.
    pub(crate) fn unwind_side_stack(&self, fp: usize) {
        let (mut side, top) = (self.side_stack.borrow_mut(), &self.context.side_stack_top);
        while let Some((_, block)) = side.blocks.pop_if(|&mut (owner, block)| owner < fp || block >= top.get()) {
            top.set(top.get().min(block));
        }
    }

    /// What `RuntimeHelpers.EnsureSufficientExecutionStack` asks.
    pub fn has_stack_to_spare(&self) -> bool {
        const ENOUGH: usize = 128 << 10;
        self.stack_left().min(self.side_stack_size() - self.side_stack_used()) >= ENOUGH
    }

    /// Whether an eighth of either stack is in use. Interpreted frames are larger than compiled ones,
    /// so a deep recursion should not go on in the interpreter.
    #[inline]
    pub fn is_deep(&self) -> bool {
        (self.stack.len() - self.stack_left()).max(self.side_stack_used()) > self.shallow_size()
    }

    #[inline(always)]
    pub(crate) fn shallow_size(&self) -> usize {
        (self.stack.end - self.stack.start) / 8
    }
}
