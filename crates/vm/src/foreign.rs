//! Calls from native code into managed code.
//!
//! [`crate::arch::foreign_entry`] makes the usual call by itself. Rust makes those that have to attach their thread,
//! wait for a collection, enter a domain or convert their arguments.

use claret_abi::{INTEGER_ARGUMENT_REGISTERS, Mem, Place, Places, Ty};
use claret_gc::Handle;
use claret_sys::fences;
use claret_types::{LoadError, Method, Passing, Sharing, Way};
use smallvec::SmallVec;

use crate::arch::{self, Registers};
use crate::{Caller, Entry, Obj, Stage, Thread, Thrown, Throws, entry, runtime, sharing, stack};

/// How a call from C reaches its method.
pub(crate) struct Route {
    method: Method,
    pub entry: Entry,
    /// The address of the handle that holds its `this`, or 0.
    pub receiver: usize,
    /// `None` if the two conventions agree about the call, and no argument needs widening.
    conversion: Option<Box<Result<Conversion, LoadError>>>,
    /// For each of C's integer registers, which need not hold a small integer widened.
    pub widths: [Width; INTEGER_ARGUMENT_REGISTERS],
    /// The routine that can make the call without Rust, if any.
    routine: Option<unsafe extern "C" fn()>,
}

/// Widens a register, as `(value & mask ^ sign) - sign`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(crate) struct Width {
    mask: i64,
    sign: i64,
}

impl Width {
    const WHOLE: Width = Width { mask: -1, sign: 0 };

    fn of(mem: Mem) -> Width {
        match mem {
            Mem::I8 => Width { mask: 0xFF, sign: 0x80 },
            Mem::U8 => Width { mask: 0xFF, sign: 0 },
            Mem::I16 => Width { mask: 0xFFFF, sign: 0x8000 },
            Mem::U16 => Width { mask: 0xFFFF, sign: 0 },
            _ => Width::WHOLE,
        }
    }
}

struct Conversion {
    c: Passing,
    managed: Passing,
}

impl Conversion {
    fn of(method: Method) -> Result<Conversion, LoadError> {
        let signature = method.signature()?;
        Ok(Conversion {
            c: Passing::c(signature.params.iter().copied(), signature.ret)?,
            managed: signature.passing()?,
        })
    }

    /// `None` unless each value has the registers that C gives it, once those of integers have moved up for any `this`.
    fn widths_in_place(&self) -> Option<[Width; INTEGER_ARGUMENT_REGISTERS]> {
        let Conversion { c, managed } = self;
        if managed.stack_size > 0 || !matches!(c.result.way, Way::Parts(_)) || c.result.way != managed.result.way {
            return None;
        }
        let mut widths = [Width::WHOLE; _];
        let first = managed.arguments.len() - c.arguments.len();
        for (given, wanted) in c.arguments.iter().zip(&managed.arguments[first..]) {
            let Way::Parts(mut parts) = given.way.clone() else { return None };
            for part in &mut parts {
                if let Place::Integer(index) = &mut part.place {
                    widths[*index] = Width::of(part.mem);
                    *index += first;
                }
            }
            if Way::Parts(parts) != wanted.way {
                return None;
            }
        }
        Some(widths)
    }
}

impl Route {
    /// One that lasts as long as the method.
    pub(crate) fn keep(method: Method, receiver: usize) -> &'static Route {
        const AS_THEY_ARE: [Width; INTEGER_ARGUMENT_REGISTERS] = [Width::WHOLE; _];
        let conversion = Conversion::of(method);
        let widths = conversion.as_ref().ok().and_then(Conversion::widths_in_place);
        let needs_no_change = widths == Some(AS_THEY_ARE);
        let is_plain = needs_no_change && conversion.as_ref().is_ok_and(|it| !it.managed.uses_vectors());
        method.lifetime().keep(Route {
            method,
            entry: entry(method),
            receiver,
            conversion: (!needs_no_change).then(|| Box::new(conversion)),
            widths: widths.unwrap_or(AS_THEY_ARE),
            routine: widths.map(|_| if is_plain { arch::foreign_entry as _ } else { arch::careful_foreign_entry as _ }),
        })
    }

    /// What its cell is to lead to, until a first domain is created.
    pub(crate) fn routine(&self) -> unsafe extern "C" fn() {
        self.routine.filter(|_| sharing() == Sharing::Alone && fences::fences_others()).unwrap_or(arch::runtime_entry)
    }

    #[inline]
    fn receiver(&self, cx: &Thread) -> Option<Obj> {
        if self.receiver == 0 {
            return None;
        }
        // SAFETY: the handle lasts as long as the method, and holds null or a live object.
        let object = unsafe { Obj::from_address(Handle::from_address(self.receiver).get()) };
        Some(object.unwrap_or_else(|| self.report_collected(cx)))
    }

    #[cold]
    fn report_collected(&self, cx: &Thread) -> ! {
        let class = self.method.owner();
        cx.fail(&format!("Process terminated.\nA callback was made on a garbage collected delegate of type '{class}'."))
    }
}

/// An exception has left a method that the routine called.
pub(crate) extern "C" fn landed(cx: &Thread) {
    let_out(cx, Thrown(cx.exception_in_flight()));
}

/// Ends the process, unless the exception is to cost only its domain or its thread. Native code cannot be told of that,
/// so it gets zero.
fn let_out(cx: &Thread, Thrown(exception): Thrown) {
    if !cx.contains(exception) {
        runtime().library.unhandled(cx, exception);
    }
}

/// Converts a C call to a managed one, attaching the thread if it is new.
pub(crate) fn enter(route: &Route, registers: &mut Registers) {
    let entered = Thread::enter(None, |cx| cx.as_callback(registers.fp, || call_in_domain(cx, route, registers)));
    if let Err(error) = entered {
        stack::fail(&format!("Fatal error: cannot attach a native thread that called {}: {error}.", route.method));
    }
}

#[inline]
fn call_in_domain(cx: &Thread, route: &Route, registers: &mut Registers) {
    let this = route.receiver(cx);
    let mut run = || call(cx, route, this, registers).map_err(|thrown| let_out(cx, thrown)).is_ok();
    let domain = match this {
        _ if sharing() == Sharing::Alone => None,
        Some(object) => runtime().domains.of(object),
        None => runtime().library.domain_of_callback(route.method),
    };
    let returned = match domain {
        Some(domain) => cx.visit(&domain, |stage| stage <= Stage::Finalizing, run) == Ok(true),
        None => run(),
    };
    if !returned {
        // SAFETY: it is a saved register.
        unsafe { registers.address(Places::default().c_result(Ty::I64), 0).cast::<u64>().write(0) };
    }
}

/// Native frames cannot be unwound, so this is a root.
#[inline]
fn call(cx: &Thread, route: &Route, this: Option<Obj>, registers: &mut Registers) -> Throws<()> {
    if let Some(conversion) = &route.conversion {
        return convert(cx, route.entry, (**conversion).as_ref().map_err(LoadError::clone)?, this, registers);
    }
    if let Some(this) = this {
        registers.prepend(this.address());
    }
    registers.pc = route.entry.address();
    // SAFETY: the arguments are where the method expects them, and none is on the stack.
    let returned = unsafe { registers.call(cx, Caller::Root) };
    if returned { Ok(()) } else { Err(Thrown(cx.exception_in_flight())) }
}

#[inline(never)]
fn convert(cx: &Thread, code: Entry, ways: &Conversion, this: Option<Obj>, registers: &mut Registers) -> Throws<()> {
    // SAFETY: C has called the method's native entry. The values are the callee's own, and hold no references.
    unsafe {
        cx.receive_with(&ways.c, registers, |arguments, result| {
            let mut values = SmallVec::<[usize; 8]>::new();
            values.extend(this.as_ref().map(|this| std::ptr::from_ref(this) as usize));
            values.extend_from_slice(arguments);
            cx.invoke_with(code, &ways.managed, &values, result, Caller::Root)
        })
    }
}
