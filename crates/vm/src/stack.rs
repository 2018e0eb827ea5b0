//! Walking a thread's managed frames, and fatal errors.

use std::io::Write;
use std::ops::ControlFlow;

use claret_types::Method;

use crate::arch::{self, EntryFrame, Link};
use crate::{Caller, CodeMap, CodeSite, Thread, compiled_code};

/// An active method, inlined or not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    pub method: Method,
    pub il_offset: u32,
    /// Where it goes on, in the machine code or bytecode that is running it; 0 if it is in no call.
    pub code_offset: u32,
}

pub(crate) enum Activation {
    Managed {
        fp: usize,
        map: &'static CodeMap,
        site: Option<&'static CodeSite>,
        /// What the map's `home` is relative to.
        base: usize,
        /// The start of its code; `None` for the interpreter.
        code: Option<usize>,
    },
    /// Where Rust called managed code, other than for an interpreted frame.
    Entry { fp: usize, caller: Caller },
}

/// Machine frames, innermost first. It must not outlive the native call that made it.
pub(crate) struct Walk(Option<Link>);

pub(crate) fn link_at(fp: usize) -> Option<Link> {
    // SAFETY: callers pass 0 or a live frame pointer, and all managed code and stubs keep the chain.
    unsafe { (fp as *const Link).as_ref().copied() }
}

impl Iterator for Walk {
    type Item = Activation;

    fn next(&mut self) -> Option<Activation> {
        let Link { fp, pc } = self.0.take()?;
        if pc == arch::entry_return_address() {
            // SAFETY: that return address belongs to `call_managed`.
            let record = unsafe { EntryFrame::of(fp) };
            self.0 = link_at(record.previous_exit);
            return Some(match record.caller {
                Caller::Interpreted { map, site, base, .. } => {
                    Activation::Managed { fp, map, site: Some(site), base, code: None }
                }
                caller => Activation::Entry { fp, caller },
            });
        }
        let code = compiled_code(pc - 1)?;
        self.0 = link_at(fp);
        Some(Activation::Managed { fp, map: &code.map, site: code.site(pc), base: fp, code: Some(code.address) })
    }
}

impl Thread {
    pub(crate) fn walk(&self) -> Walk {
        Walk(link_at(self.context.exit_frame.get()))
    }

    /// Visits the active methods, innermost first, stubs included.
    pub fn frames<B>(&self, mut visit: impl FnMut(Frame) -> ControlFlow<B>) -> Option<B> {
        let outcome = self.walk().try_for_each(|activation| match activation {
            Activation::Managed { map, site, .. } => map.frames_at(site).try_for_each(&mut visit),
            Activation::Entry { .. } => ControlFlow::Continue(()),
        });
        outcome.break_value()
    }

    pub fn access_violation(&self) -> ! {
        self.fail(ACCESS_VIOLATION)
    }

    /// Prints the message and the managed stack, then aborts. It runs no managed code.
    pub fn fail(&self, message: &str) -> ! {
        fail(&format!("{message}\n{}", describe(&self.methods())))
    }

    /// Those that are active, without stubs.
    pub(crate) fn methods(&self) -> Vec<Method> {
        let mut methods = Vec::new();
        self.frames(|frame| {
            methods.extend(Some(frame.method).filter(|method| method.source().is_none()));
            ControlFlow::<()>::Continue(())
        });
        methods
    }
}

pub(crate) const ACCESS_VIOLATION: &str = "Fatal error.\nSystem.AccessViolationException: \
    Attempted to read or write protected memory. This is often an indication that other memory is corrupt.";

/// A line for each method, with a cycle that repeats given once.
pub(crate) fn describe(mut methods: &[Method]) -> String {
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
    text.trim_end().into()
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
    claret_sys::termination::abort()
}
