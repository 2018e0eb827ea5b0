//! Walking a thread's managed frames, the side stack for `localloc`, and fatal errors.

use std::io::Write;
use std::ops::ControlFlow;

use claret_types::Method;

use crate::arch::{self, EntryFrame, Link};
use crate::os::Mapping;
use crate::{CodeSite, CompiledCode, Thread, compiled_code};

/// An active method, inlined or not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    pub method: Method,
    pub il_offset: u32,
}

pub(crate) enum Activation {
    Managed {
        fp: usize,
        code: &'static CompiledCode,
        site: Option<&'static CodeSite>,
    },
    /// Where Rust called managed code.
    Entry {
        fp: usize,
        is_root: bool,
    },
}

/// Machine frames, innermost first. It must not outlive the native call that made it.
pub(crate) struct Walk(Option<Link>);

fn link_at(fp: usize) -> Option<Link> {
    // SAFETY: callers pass 0 or a live frame pointer, and all managed code and stubs keep the chain.
    unsafe { (fp as *const Link).as_ref().copied() }
}

impl Iterator for Walk {
    type Item = Activation;

    fn next(&mut self) -> Option<Activation> {
        let Link { fp, pc } = self.0.take()?;
        if pc == arch::entry_return_address() {
            // SAFETY: that return address belongs to `call_managed`, whose frame points to its record.
            let record = unsafe { &**((fp - EntryFrame::OFFSET) as *const *const EntryFrame) };
            self.0 = link_at(record.previous_exit);
            return Some(Activation::Entry { fp, is_root: record.is_root });
        }
        let code = compiled_code(pc - 1)?;
        self.0 = link_at(fp);
        Some(Activation::Managed { fp, code, site: code.site(pc) })
    }
}

impl Thread {
    pub(crate) fn walk(&self) -> Walk {
        Walk(link_at(self.context.exit_frame.get()))
    }

    /// Visits the active methods, innermost first, stubs included.
    pub fn frames<B>(&self, mut visit: impl FnMut(Frame) -> ControlFlow<B>) -> Option<B> {
        let outcome = self.walk().try_for_each(|activation| match activation {
            Activation::Managed { code, site, .. } => code.frames_at(site).try_for_each(&mut visit),
            Activation::Entry { .. } => ControlFlow::Continue(()),
        });
        outcome.break_value()
    }

    /// Prints the message and the managed stack, then aborts. It runs no managed code.
    pub fn fail(&self, message: &str) -> ! {
        let mut methods = Vec::new();
        self.frames(|frame| {
            methods.extend(Some(frame.method).filter(|method| method.source().is_none()));
            ControlFlow::<()>::Continue(())
        });
        fail(&format!("{message}\n{}", describe(&methods).trim_end()))
    }
}

/// A line for each method, with a cycle that repeats given once.
fn describe(mut methods: &[Method]) -> String {
    const LONGEST_CYCLE: usize = 64;
    const RULE: &str = "--------------------------------\n";
    let lines = |methods: &[Method]| methods.iter().map(line).collect::<String>();
    let mut text = String::new();
    while !methods.is_empty() {
        let repeats = |length: usize| methods.chunks(length).take_while(|&chunk| chunk == &methods[..length]).count();
        let lengths = 1..=LONGEST_CYCLE.min(methods.len());
        let (length, count) =
            lengths.map(|length| (length, repeats(length))).find(|cycle| cycle.1 > 8).unwrap_or((1, 1));
        text += &match count {
            1 => lines(&methods[..1]),
            _ => format!("Repeated {count} times:\n{RULE}{}{RULE}", lines(&methods[..length])),
        };
        methods = &methods[length * count..];
    }
    text
}

fn line(method: &Method) -> String {
    let params = method.signature().map_or(&[][..], |signature| &signature.params);
    let params = Vec::from_iter(params.iter().map(ToString::to_string)).join(", ");
    format!("   at {}.{}({params})\n", method.owner(), method.name())
}

pub(crate) fn overflow(cx: &Thread) -> ! {
    cx.fail("Stack overflow.")
}

pub(crate) fn fail(message: &str) -> ! {
    // There is nowhere left to report a failure to write.
    let _ = writeln!(std::io::stderr(), "{message}");
    std::process::abort()
}

/// Memory for `localloc`, since compiled frames have a fixed size.
#[derive(Default)]
pub(crate) struct SideStack {
    memory: Option<Mapping>,
    /// The frame that made each block, and where the block starts.
    blocks: Vec<(usize, usize)>,
}

impl SideStack {
    pub(crate) fn start(&self) -> usize {
        self.memory.as_ref().map_or(0, |memory| memory.0.start)
    }
}

impl Thread {
    /// Zeroed memory that lasts as long as the managed frame that called the runtime.
    pub(crate) fn allocate_on_side_stack(&self, size: usize) -> usize {
        let mut side = self.side_stack.borrow_mut();
        if side.memory.is_none() {
            side.memory = Mapping::new(self.stack.len().min(1 << 30)).ok();
        }
        let Some(memory) = side.memory.as_ref().map(|memory| memory.0.clone()) else { overflow(self) };
        let start = self.context.side_stack_top.get().max(memory.start);
        if size > memory.end - start {
            overflow(self);
        }
        while side.blocks.pop_if(|&mut (_, block)| block >= start).is_some() {}
        side.blocks.push((link_at(self.context.exit_frame.get()).map_or(0, |link| link.fp), start));
        self.context.side_stack_top.set((start + size).next_multiple_of(16).min(memory.end));
        // SAFETY: the range was just taken from the mapping.
        unsafe { (start as *mut u8).write_bytes(0, size) };
        start
    }

    /// Frees the blocks of the frames that an exception has removed.
    pub(crate) fn unwind_side_stack(&self, fp: usize) {
        let (mut side, top) = (self.side_stack.borrow_mut(), &self.context.side_stack_top);
        while let Some((_, block)) = side.blocks.pop_if(|&mut (owner, block)| owner < fp || block >= top.get()) {
            top.set(top.get().min(block));
        }
    }
}
