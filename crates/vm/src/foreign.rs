//! Calls from native code into managed code.

use claret_abi::{Places, Ty};
use claret_gc::Handle;
use claret_types::{Method, Passing, Shape, Sharing, Type};

use crate::arch::Registers;
use crate::{Caller, Obj, Stage, Thread, Thrown, Throws, Word, entry, runtime, sharing, stack};

/// How a call from C reaches its method.
pub(crate) struct Route {
    /// The method's entry if [`passes_alike`] holds, and otherwise 0.
    direct: usize,
    /// The address of the handle that holds its `this`, or 0.
    receiver: usize,
}

impl Route {
    /// The address of one that lasts as long as the method.
    pub(crate) fn keep(method: Method, receiver: usize) -> usize {
        let direct = if passes_alike(method) { entry(method).address() } else { 0 };
        std::ptr::from_ref(method.lifetime().keep(Route { direct, receiver })) as usize
    }

    fn receiver(&self, cx: &Thread, method: Method) -> Option<Obj> {
        if self.receiver == 0 {
            return None;
        }
        // SAFETY: the handle lasts as long as the method, and holds null or a live object.
        let object = unsafe { Obj::from_address(Handle::from_address(self.receiver).get()) };
        if object.is_none() {
            let class = method.owner();
            cx.fail(&format!(
                "Process terminated.\nA callback was made on a garbage collected delegate of type '{class}'."
            ));
        }
        object
    }
}

/// Whether the two conventions agree about a call of the method: each value has a register, and none needs widening.
fn passes_alike(method: Method) -> bool {
    let is_whole = |ty: &Type| matches!(ty.shape(), Ok(Shape::Scalar(mem)) if mem.size() >= 4);
    method.signature().is_ok_and(|signature| {
        signature.params.iter().all(is_whole)
            && (signature.ret.is_void() || is_whole(&signature.ret))
            && signature.passing().is_ok_and(|passing| passing.stack_size == 0)
    })
}

/// Converts a C call to a managed one, attaching the thread if it is new. `route` is from [`Route::keep`].
pub(crate) fn enter(method: Method, route: usize, registers: &mut Registers) {
    // SAFETY: it lasts as long as the method.
    let route = unsafe { &*(route as *const Route) };
    let entered =
        Thread::enter(None, |cx| cx.as_callback(registers.fp, || call_in_domain(cx, method, route, registers)));
    if let Err(error) = entered {
        stack::fail(&format!("Fatal error: cannot attach a native thread that called {method}: {error}."));
    }
}

#[inline]
fn call_in_domain(cx: &Thread, method: Method, route: &Route, registers: &mut Registers) {
    let this = route.receiver(cx, method);
    let mut run = || match call(cx, method, route.direct, this, registers) {
        Err(thrown) if !cx.contains(thrown.0) => runtime().library.unhandled(cx, thrown.0),
        outcome => outcome.is_ok(),
    };
    let domain = match this {
        _ if sharing() == Sharing::Alone => None,
        Some(object) => runtime().domains.of(object),
        None => runtime().library.domain_of_callback(method),
    };
    let returned = match domain {
        Some(domain) => cx.visit(&domain, |stage| stage <= Stage::Finalizing, run) == Ok(true),
        None => run(),
    };
    if !returned {
        // Native code cannot be told that the domain or the thread is going, so it gets zero.
        // SAFETY: it is a saved register.
        unsafe { registers.address(Places::default().c_result(Ty::I64), 0).cast::<u64>().write(0) };
    }
}

#[inline]
fn call(cx: &Thread, method: Method, direct: usize, this: Option<Obj>, registers: &mut Registers) -> Throws<()> {
    if direct == 0 {
        return convert(cx, method, this, registers);
    }
    if let Some(this) = this {
        registers.prepend(this.address());
    }
    registers.pc = direct;
    // SAFETY: the arguments are where the method expects them, and none is on the stack.
    let returned = unsafe { registers.call(cx, Caller::Root) };
    if returned { Ok(()) } else { Err(Thrown(cx.exception_in_flight())) }
}

#[inline(never)]
fn convert(cx: &Thread, method: Method, this: Option<Obj>, registers: &mut Registers) -> Throws<()> {
    let signature = method.signature()?;
    let passing = Passing::c(signature.params.iter().copied(), signature.ret)?;
    // SAFETY: C has called the method's native entry. Native frames cannot be unwound, so this is a root.
    unsafe {
        cx.receive_with(&passing, registers, |arguments, result| {
            cx.invoke(entry(method), signature, this.map(Word::from), arguments, result, Caller::Root)
        })
    }
}
