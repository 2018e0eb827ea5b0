//! Calls from native code into managed code.

use claret_abi::Ty;
use claret_types::{CShape, Method, Shape, Sharing, Type};
use smallvec::SmallVec;

use crate::arch::{Place, Places, Registers};
use crate::call::widen;
use crate::{Caller, Stage, Thread, Thrown, Throws, entry, runtime, sharing, stack};

/// Whether the two conventions agree about a call of the method: each value has a register, and none needs widening.
pub(crate) fn passes_alike(method: Method) -> bool {
    let Ok(signature) = method.signature() else { return false };
    let whole = |ty: &Type| match ty.shape() {
        Ok(Shape::Scalar(mem)) if mem.size() >= 4 => Some(mem.ty()),
        _ => None,
    };
    let params: Option<Vec<_>> = signature.params.iter().map(whole).collect();
    params.is_some_and(|params| Places::default().fit(&params))
        && (signature.ret.is_void() || whole(&signature.ret).is_some())
}

/// Converts a C call to a managed one, attaching the thread if it is new. `direct` is the method's entry if
/// [`passes_alike`] holds, and otherwise 0.
pub(crate) fn enter(method: Method, direct: usize, registers: &mut Registers) {
    let entered = Thread::enter(None, |cx| {
        let mut run = || match call(cx, method, direct, registers) {
            Err(thrown) if !cx.contains(thrown.0) => runtime().library.unhandled(cx, thrown.0),
            outcome => outcome.is_ok(),
        };
        let domain = (sharing() != Sharing::Alone).then(|| runtime().library.domain_of_callback(cx, method)).flatten();
        let returned = match domain {
            Some(domain) => cx.visit(&domain, |stage| stage <= Stage::Finalizing, run) == Ok(true),
            None => run(),
        };
        if !returned {
            // Native code cannot be told that the domain is going, so it gets zero.
            // SAFETY: it is a saved register.
            unsafe { registers.address(Places::default().c_result(Ty::I64), 0).cast::<u64>().write(0) };
        }
    });
    if let Err(error) = entered {
        stack::fail(&format!("Fatal error: cannot attach a native thread that called {method}: {error}."));
    }
}

#[inline]
fn call(cx: &Thread, method: Method, direct: usize, registers: &mut Registers) -> Throws<()> {
    if direct == 0 {
        return convert(cx, method, registers);
    }
    registers.pc = direct;
    // SAFETY: the arguments are where the method expects them, and none is on the stack.
    let returned = unsafe { registers.call(cx, Caller::Root) };
    if returned { Ok(()) } else { Err(Thrown(cx.exception_in_flight())) }
}

#[inline(never)]
fn convert(cx: &Thread, method: Method, registers: &mut Registers) -> Throws<()> {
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
    unsafe { cx.invoke_as(entry(method), signature, None, &arguments, result, Caller::Root) }?;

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
