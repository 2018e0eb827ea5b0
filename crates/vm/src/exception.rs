//! Two-pass exception dispatch.
//!
//! The first pass finds the catching frame, running filters on top of the stack. The second resumes
//! each frame on the way that has a `finally` or `fault` block, with a token that names the catcher;
//! the frame runs those blocks and passes the token back. So an exception that is abandoned needs no
//! cleaning up. No Rust frame is ever unwound: its call returns the exception, and it catches everything unless it is
//! [`Caller::Transparent`]. An unhandled exception is reported between the two passes.

mod flights;

use claret_abi::Helper;
use claret_types::{LoadError, Type};

use crate::arch::{self, EntryFrame, Exit, Registers};
use crate::stack::Activation;
use crate::{Arguments, Caller, Clause, ClauseKind, CodeMap, CodeSite, Frame, Obj, Thread, TypeHandle, runtime};

/// A managed exception on its way through Rust code.
#[derive(Clone, Copy, Debug)]
pub struct Thrown(pub Obj);

pub type Throws<T> = Result<T, Thrown>;

/// An exception that the runtime itself raises.
pub enum Fault {
    NullReference,
    IndexOutOfRange,
    Overflow,
    DivideByZero,
    WrongTypedReference,
    ArrayTypeMismatch,
    OutOfMemory,
    ArrayTooLarge,
    /// Making these two runs no managed code.
    Abort,
    StackOverflow,
    InvalidCast {
        from: Type,
        to: Type,
    },
    TypeInitialization(Type, Obj),
    Load(LoadError),
}

impl From<Fault> for Thrown {
    #[cold]
    fn from(fault: Fault) -> Thrown {
        Thread::with_current(|cx| runtime().library.exception(cx, fault))
    }
}

impl From<LoadError> for Thrown {
    #[cold]
    fn from(error: LoadError) -> Thrown {
        Fault::Load(error).into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Throw,
    Rethrow,
    /// A native returned it: it is new, or comes from managed code that the native called.
    Runtime,
}

/// The frame that catches, and its clause.
#[derive(Clone, Copy)]
struct Catcher {
    fp: usize,
    clause: u16,
}

impl Catcher {
    fn token(self) -> usize {
        self.fp << 16 | self.clause as usize
    }

    fn from_token(token: usize) -> Catcher {
        Catcher { fp: token >> 16, clause: token as u16 }
    }
}

/// The helpers that never return.
pub(crate) fn transfer(cx: &Thread, helper: Helper, registers: &mut Registers) -> Exit {
    let mut arguments = Arguments::new(registers);
    let Some(exception) = arguments.take::<Option<Obj>>() else {
        return throw(cx, Thrown::from(Fault::NullReference).0, Origin::Runtime, registers);
    };
    match helper {
        Helper::Throw => throw(cx, exception, Origin::Throw, registers),
        Helper::Rethrow => throw(cx, exception, Origin::Rethrow, registers),
        Helper::Resume => unwind(cx, exception, Catcher::from_token(arguments.take()), registers),
        _ => unreachable!("{helper:?} has no implementation"),
    }
}

#[cold]
pub(crate) fn throw(cx: &Thread, exception: Obj, origin: Origin, registers: &mut Registers) -> Exit {
    let exception = cx.unwrap_abort(exception);
    flights::begin(cx);
    // An abort of the program's own observers would be reported to them again, without end.
    let catcher = cx.without_abort(|| search(cx, exception, origin));
    unwind(cx, exception, catcher, registers)
}

/// The clauses that protect a site, innermost first.
fn clauses(map: &'static CodeMap, site: Option<&CodeSite>) -> impl Iterator<Item = (u16, &'static Clause)> {
    let clauses = &map.clauses;
    let first = site.and_then(|site| map.landing(site)).map(|landing| landing.clause);
    std::iter::successors(first, |&index| clauses[index as usize].next).map(|index| (index, &clauses[index as usize]))
}

fn search(cx: &Thread, exception: Obj, origin: Origin) -> Catcher {
    let library = &runtime().library;
    let mut frames: Vec<Frame> = Vec::new();
    // The trace of a rethrown exception already ends with the frame that caught it.
    if let Some(Activation::Managed { map, site, .. }) = cx.walk().next().filter(|_| origin != Origin::Rethrow) {
        frames.extend(map.frames_at(site));
    }
    // On the way out of a domain, there may be neither the stack nor the time for a trace.
    let (is_traced, is_evicted) = (!cx.is_leaving(), cx.is_being_evicted());
    if is_traced {
        library.throwing(cx, exception, origin, &frames);
    }
    frames.clear();
    let flush = |frames: &mut Vec<Frame>| {
        if is_traced && !frames.is_empty() {
            library.extend_trace(cx, exception, frames);
            frames.clear();
        }
    };
    for (depth, activation) in cx.walk().enumerate() {
        match activation {
            Activation::Entry { caller: Caller::Replaced | Caller::Transparent, .. } => {}
            Activation::Entry { fp, caller } => {
                flush(&mut frames);
                if matches!(caller, Caller::Root) && !cx.contains(exception) {
                    library.report_unhandled(cx, exception);
                } else if is_traced {
                    crate::notify(|observer| observer.found_handler(cx, exception, fp));
                }
                return Catcher { fp, clause: 0 };
            }
            Activation::Managed { fp, map, site, base, .. } => {
                if depth > 0 && is_traced {
                    frames.extend(map.frames_at(site));
                }
                for (clause, Clause { kind, .. }) in clauses(map, site) {
                    let seen = || library.exception_for(cx, exception, map.method());
                    let catches = match kind {
                        ClauseKind::Cleanup | ClauseKind::Catch(None) => false,
                        _ if is_evicted && !map.method().owner().is_process_wide() => false,
                        ClauseKind::Catch(Some(ty)) => is_instance(seen(), *ty),
                        ClauseKind::Filter(compiled) => {
                            flush(&mut frames);
                            let compile = || runtime().engine.filter(cx, map.method(), clause as usize);
                            let filter = compiled.get().copied().map_or_else(compile, Ok);
                            let home = base.wrapping_add_signed(map.home as isize);
                            // A filter that throws declines.
                            let verdict = filter.and_then(|filter| {
                                let filter = *compiled.get_or_init(|| filter);
                                // SAFETY: a filter takes its frame's home area and the exception.
                                unsafe { cx.call_address(filter, &[home.into(), seen().into()], Caller::Runtime) }
                            });
                            verdict.is_ok_and(|verdict| verdict as i32 != 0)
                        }
                    };
                    if catches {
                        flush(&mut frames);
                        if is_traced {
                            crate::notify(|observer| observer.found_handler(cx, exception, fp));
                        }
                        return Catcher { fp, clause };
                    }
                }
            }
        }
    }
    unreachable!("managed code is always entered from Rust")
}

fn is_instance(exception: Obj, ty: Type) -> bool {
    TypeHandle::of(ty).is_ok_and(|handle| exception.is_instance(handle).is_ok_and(|is| is))
}

impl Thread {
    /// What the unwinder has just handed to a frame.
    pub(crate) fn exception_in_flight(&self) -> Obj {
        // SAFETY: nothing has collected since it was stored.
        unsafe { Obj::from_address(self.context.exception.get()) }.expect("it is not null")
    }
}

/// Goes on with an exception that an interpreted frame or a transparent native had no use for.
pub(crate) fn pass_on(cx: &Thread, registers: &mut Registers) -> Exit {
    unwind(cx, cx.exception_in_flight(), Catcher::from_token(cx.context.unwind_token.get()), registers)
}

/// Every call from Rust is resumed, to return the exception.
fn unwind(cx: &Thread, mut exception: Obj, catcher: Catcher, registers: &mut Registers) -> Exit {
    let in_rust = |fp| (arch::entry_landing(), fp, fp - EntryFrame::OFFSET);
    cx.context.unwind_token.set(catcher.token());
    for activation in cx.walk() {
        (registers.pc, registers.fp, registers.sp) = match activation {
            Activation::Entry { fp, .. } => in_rust(fp),
            Activation::Managed { fp, map, site, code, .. } => {
                if fp == catcher.fp {
                    exception = runtime().library.exception_for(cx, exception, map.method());
                    cx.context.unwind_token.set(catcher.clause as usize);
                }
                let has_work = fp == catcher.fp
                    || clauses(map, site).any(|(_, clause)| matches!(clause.kind, ClauseKind::Cleanup));
                match (code, site.and_then(|site| map.landing(site))) {
                    (None, _) => in_rust(fp),
                    (Some(code), Some(landing)) if has_work => {
                        (code + landing.offset as usize, fp, fp - landing.frame_size as usize)
                    }
                    (Some(_), _) => continue,
                }
            }
        };
        let is_catcher = registers.fp == catcher.fp;
        flights::reach(cx, &activation, is_catcher.then_some(catcher.clause));
        cx.context.exception.set(exception.address());
        cx.unwind_side_stack(registers.fp);
        return Exit::Land;
    }
    unreachable!("managed code is always entered from Rust")
}
