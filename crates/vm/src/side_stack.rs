//! A second stack for what has no fixed size: `localloc` blocks and the interpreter's frames.

use std::ops::Range;

use claret_sys::Mapping;

use crate::stack::{link_at, overflow};
use crate::{Fault, Thread, Throws};

#[derive(Default)]
pub(crate) struct SideStack {
    memory: Option<Mapping>,
    /// The compiled frame that made each block, and where the block starts.
    blocks: Vec<(usize, usize)>,
}

impl SideStack {
    pub(crate) fn range(&self) -> Range<usize> {
        self.memory.as_ref().map_or(0..0, |memory| memory.range())
    }
}

impl Thread {
    /// Zeroed memory, which the caller frees by restoring `side_stack_top`.
    #[inline]
    pub fn push_on_side_stack(&self, size: usize) -> usize {
        let mut side = self.side_stack.borrow_mut();
        if side.memory.is_none() {
            side.memory = Mapping::new(self.side_stack_size()).ok();
        }
        let memory = side.range();
        let start = self.context.side_stack_top.get().max(memory.start);
        if size > memory.end - start {
            overflow(self);
        }
        while side.blocks.pop_if(|&mut (_, block)| block >= start).is_some() {}
        // The padding is cleared too, since the collector scans it.
        let size = size.next_multiple_of(16);
        self.context.side_stack_top.set(start + size);
        // SAFETY: the range was just taken from the mapping.
        unsafe { (start as *mut u8).write_bytes(0, size) };
        start
    }

    /// Zeroed memory that lasts as long as the compiled frame that called the runtime.
    pub(crate) fn allocate_on_side_stack(&self, size: usize) -> Throws<usize> {
        if !self.domain().is_default() && self.side_stack_used().saturating_add(size) > self.side_stack_size() / 8 * 7 {
            self.doom();
            return Err(Fault::StackOverflow.into());
        }
        let start = self.push_on_side_stack(size);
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
        (self.stack.len() - self.stack_left()).max(self.side_stack_used()) > self.stack.len() / 8
    }
}
