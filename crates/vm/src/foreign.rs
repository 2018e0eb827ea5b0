//! Calls from native code into managed code.

use claret_abi::Ty;
use claret_gc::Handle;
use claret_types::{CShape, Method, Shape, Sharing, Type};
use smallvec::SmallVec;

use crate::arch::{Place, Places, Registers};
use crate::call::widen;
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
        let direct = if passes_alike(method) { entry(method) } else { 0 };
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
    let Ok(signature) = method.signature() else { return false };
    let whole = |ty: &Type| match ty.shape() {
        Ok(Shape::Scalar(mem)) if mem.size() >= 4 => Some(mem.ty()),
        _ => None,
    };
    let mut places = Places::default();
    if signature.has_this {
        places.argument(Ty::I64);
    }
    let params: Option<SmallVec<[_; 8]>> = signature.params.iter().map(whole).collect();
    params.is_some_and(|params| places.fit(&params)) && (signature.ret.is_void() || whole(&signature.ret).is_some())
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
    let result_shape = signature.ret.c_shape()?;
    let stack = registers.incoming_stack();
    let mut places = Places::default();
    let word = |registers: &mut Registers, place| {
        // SAFETY: the place is a saved register or one of the caller's stack arguments.
        unsafe { registers.address(place, stack).cast::<usize>().read() }
    };
    let hidden = matches!(result_shape, CShape::Memory).then(|| word(registers, places.argument(Ty::I64)));

    // Structs that came in registers are put together here.
    let mut joined = vec![[0usize; 2]; signature.params.len()];
    let mut arguments = SmallVec::<[usize; 8]>::new();
    for (param, joined) in signature.params.iter().zip(&mut joined) {
        arguments.push(match param.c_shape()? {
            CShape::Void => 0,
            CShape::Scalar(mem) => registers.address(places.argument(mem.ty()), stack) as usize,
            CShape::Registers(types) if places.fit(types) => {
                joined.iter_mut().zip(types).for_each(|(part, &ty)| *part = word(registers, places.argument(ty)));
                joined.as_ptr() as usize
            }
            CShape::Registers(_) | CShape::Memory => {
                let words = param.storage()?.0.div_ceil(8);
                let first: Place = places.on_stack(Ty::I64);
                (1..words).for_each(|_| _ = places.on_stack(Ty::I64));
                registers.address(first, stack) as usize
            }
        });
    }

    let mut small = [0usize; 2];
    let result = hidden.unwrap_or(small.as_mut_ptr() as usize);
    // SAFETY: the addresses were taken from the signature. Native frames cannot be unwound, so this is a root.
    unsafe { cx.invoke_as(entry(method), signature, this.map(Word::from), &arguments, result, Caller::Root) }?;

    let mut places = Places::default();
    let mut give = |mem: claret_abi::Mem, value: *const usize| {
        // SAFETY: the value is a local word, and the place a saved register.
        unsafe { widen(mem, value.cast(), registers.address(places.c_result(mem.ty()), stack)) }
    };
    match result_shape {
        CShape::Void => {}
        CShape::Scalar(mem) => give(mem, small.as_ptr()),
        CShape::Registers(types) => types.iter().zip(&small).for_each(|(ty, part)| give(ty.mem(), part)),
        CShape::Memory => give(claret_abi::Mem::I64, &result),
    }
    Ok(())
}
