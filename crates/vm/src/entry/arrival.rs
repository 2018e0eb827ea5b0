//! What happens when a call reaches the runtime: preparing its method, filling its slot, or running a native.

use std::sync::atomic::Ordering::*;

use claret_sys::keeping_errno;
use claret_types::Method;

use super::holders::Holder;
use super::{
    Cell, Entry, Target, cell, interpreted, is_prepared, remote_entry, to_integer_native, to_runtime, virtual_entry,
};
use crate::arch::{Exit, Registers};
use crate::exception::{self, Origin};
use crate::{
    Arguments, Implementation, NativeFn, Obj, Outcome, Prepared, Thread, Thrown, Throws, foreign, runtime, sharing,
};

impl Thread {
    /// Compiles the method, without calling it or running any type initializer.
    pub fn prepare(&self, method: Method) -> Throws<()> {
        if !is_prepared(method) || cell(method).code.load(Acquire) == to_runtime() && interpreted(method).is_some() {
            self.install(method, true)?;
        }
        Ok(())
    }

    /// False if the runtime has its own code for the method.
    pub fn runs_il(&self, method: Method) -> bool {
        matches!(implementation(self, method), Ok(Implementation::Il))
    }

    pub fn prepare_to_call(&self, method: Method) -> Throws<()> {
        if !is_prepared(method) {
            // Initializers first, so that the code needs no check for them.
            self.initialize_for_call(method)?;
        }
        self.prepare_as_usual(method)
    }

    /// In the tier that a first call would choose, but without running any type initializer.
    pub fn prepare_as_usual(&self, method: Method) -> Throws<()> {
        if is_prepared(method) { Ok(()) } else { self.install(method, false) }
    }

    fn install(&self, method: Method, ahead: bool) -> Throws<()> {
        let (cell, began_with) = (cell(method), sharing());
        match implementation(self, method)? {
            Implementation::Il => match runtime().engine.prepare(self, method, ahead)? {
                prepared if sharing() == began_with && runtime().engine.accepts(&prepared) => cell.install(prepared),
                _ => return self.install(method, ahead),
            },
            Implementation::Custom(custom) => cell.install(Prepared::Interpreted(custom)),
            Implementation::Leaf(address) => cell.install(Prepared::Code(address)),
            Implementation::Native(function) => {
                let passing = method.signature()?.passing()?;
                cell.detail.store(passing.stack_size, Relaxed);
                cell.operand.store(function as usize, Release);
                if passing.stack_size == 0 && !passing.uses_vectors() {
                    claret_sys::fences::before_publishing_code();
                    cell.code.store(to_integer_native(), Release);
                }
            }
        }
        Ok(())
    }
}

fn implementation(cx: &Thread, method: Method) -> Throws<Implementation> {
    match runtime().crossings.redirector(method)? {
        Some(redirector) => Ok(Implementation::Custom(redirector)),
        None => runtime().library.implementation(cx, method),
    }
}

/// Called by [`crate::arch::runtime_entry`]. `thread` is garbage if the caller is native code.
pub(crate) unsafe extern "C" fn enter(thread: *const Thread, cell: &'static Cell, registers: &mut Registers) -> Exit {
    // The jump that led here orders nothing after the load of its address.
    std::sync::atomic::fence(Acquire);
    if let Target::Foreign(_) = cell.target {
        // SAFETY: the operand of such a cell is a route, which lasts as long as it.
        foreign::enter(unsafe { &*(cell.operand.load(Relaxed) as *const foreign::Route) }, registers);
        return Exit::Return;
    }
    // SAFETY: managed code keeps its thread in the register that was passed.
    let cx = unsafe { &*thread };
    cx.context.exit_frame.set(registers.fp);
    // This is read first, since an interpreted method gets its operand last.
    let operand = cell.operand.load(Acquire);
    let outcome = if let Some(interpreted) = cell.interpreted() {
        match cx.check_entry().map_or_else(Outcome::Throw, |()| interpreted.run(cx, registers)) {
            Outcome::Return => Ok(Exit::Return),
            Outcome::Jump(address) => {
                registers.pc = address;
                Ok(Exit::Jump)
            }
            Outcome::Replace(address) => {
                registers.pc = address;
                Ok(Exit::Replace)
            }
            Outcome::Throw(thrown) => Err(thrown),
            Outcome::Unwind => Ok(exception::pass_on(cx, registers)),
        }
    } else if operand == 0 {
        keeping_errno(|| resolve(cx, cell, registers))
    } else {
        registers.stack_size = cell.detail.load(Relaxed);
        // SAFETY: the cell leads here and has an operand, and managed code has called it.
        return unsafe { run_native(cx, cell, registers) };
    };
    outcome.unwrap_or_else(|thrown| raise(cx, thrown, registers))
}

/// Gives [`Exit::Return`] or [`Exit::Land`].
///
/// # Safety
/// The cell's operand must be a [`NativeFn`], and the registers those of a call of what that was declared for. The
/// thread's exit frame must be theirs.
pub(crate) unsafe extern "C" fn run_native(cx: &Thread, cell: &'static Cell, registers: &mut Registers) -> Exit {
    // SAFETY: the caller's promise.
    let outcome = unsafe {
        let native = std::mem::transmute::<usize, NativeFn>(cell.operand.load(Acquire));
        match cell.target {
            Target::Method(method) if cfg!(debug_assertions) => {
                runtime().library.call_checked(cx, method, native, registers)
            }
            _ => native(cx, registers),
        }
    };
    outcome.map_or_else(|thrown| raise(cx, thrown, registers), |()| Exit::Return)
}

#[cold]
fn raise(cx: &Thread, Thrown(exception): Thrown, registers: &mut Registers) -> Exit {
    if cx.is_unwinding.take() {
        return exception::pass_on(cx, registers);
    }
    exception::throw(cx, exception, Origin::Runtime, registers)
}

/// Everything but the call of a native.
#[inline(never)]
fn resolve(cx: &Thread, cell: &'static Cell, registers: &mut Registers) -> Throws<Exit> {
    registers.pc = match cell.target {
        Target::Method(method) => {
            cx.prepare_to_call(method)?;
            cell.thunk
        }
        Target::Slot(slot) => {
            let handle = Arguments::new(registers).take::<Obj>().type_handle();
            let method = handle.ty().slot_method(slot)?;
            fill(cx, Holder::Slot(handle, slot), method, || Ok(method))?
        }
        Target::Dispatch(method) => {
            let receiver = Arguments::new(registers).take::<Obj>();
            let holder = Holder::MethodCache(receiver.type_handle(), cell.address());
            fill(cx, holder, method, || receiver.resolve_virtual(method))?
        }
        Target::Mapped => crate::mapped::reached(cx, registers.spare())?,
        Target::Remote(method) => return runtime().crossings.remote_call(cx, method, registers).map(|()| Exit::Return),
        Target::Helper(helper) => return Ok(exception::transfer(cx, helper, registers)),
        Target::Unboxing(_) | Target::Foreign(_) | Target::Anonymous(_) => unreachable!("these never lead here"),
    };
    Ok(Exit::Jump)
}

/// Points a holder at its class's implementation of a virtual method, and gives the address to call now.
fn fill(cx: &Thread, holder: Holder, method: Method, implementation: impl FnOnce() -> Throws<Method>) -> Throws<usize> {
    // What a stand-in's class has not got is in the proxy's own domain.
    if holder.class().is_stand_in() && is_forwarded(method) {
        return Ok(holder.set(remote_entry(method).address()));
    }
    let target = implementation()?;
    cx.prepare_to_call(target)?;
    Ok(holder.follow(target))
}

/// A proxy has its own identity, and no finalizer.
fn is_forwarded(method: Method) -> bool {
    method.owner() != method.loader().core().object || method.name() == "ToString"
}

impl Obj {
    /// The stable address of this object's override of a virtual method.
    pub fn override_entry(self, method: Method) -> Throws<Entry> {
        if self.is_proxy() && is_forwarded(method) {
            return Ok(remote_entry(method));
        }
        // The method's cell is a key that no cast or dispatch uses.
        let (handle, key) = (self.type_handle(), cell(method).address());
        if let Some(known) = handle.recall(key) {
            return Ok(Entry(known));
        }
        // Code that is not type-safe may name a method of another class, and gets what has the same slot in this one.
        let target = match method.slot()? {
            Some(slot) if !method.owner().is_interface() && !handle.ty().can_cast_to(method.owner())? => {
                handle.ty().slot_method(slot)?
            }
            _ => self.resolve_virtual(method)?,
        };
        let found = virtual_entry(target);
        handle.remember(key, found.address());
        Ok(found)
    }
}
