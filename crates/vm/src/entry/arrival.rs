//! What happens when a call reaches the runtime: preparing its method, filling its slot, or running a native.

use std::sync::atomic::Ordering::*;

use claret_sys::keeping_errno;
use claret_types::Method;

use super::holders::Holder;
use super::{Cell, Entry, Target, cell, interpreted, is_prepared, remote_entry, to_runtime, virtual_entry};
use crate::arch::{Exit, Registers};
use crate::exception::{self, Origin};
use crate::{
    Arguments, Implementation, NativeFn, Obj, Outcome, Prepared, Thread, Throws, TypeHandle, foreign, runtime, sharing,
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
                prepared if sharing() == began_with => cell.install(prepared),
                _ => return self.install(method, ahead),
            },
            Implementation::Custom(custom) => cell.install(Prepared::Interpreted(custom)),
            Implementation::Leaf(address) => cell.install(Prepared::Code(address)),
            Implementation::Native(function) => {
                cell.stack_size.store(method.signature()?.passing()?.stack_size, Relaxed);
                cell.operand.store(function as usize, Release);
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
    if let Target::Foreign(method) = cell.target {
        foreign::enter(method, cell.operand.load(Relaxed), registers);
        return Exit::Return;
    }
    // SAFETY: managed code keeps its thread in the register that was passed.
    let cx = unsafe { &*thread };
    cx.context.exit_frame.set(registers.fp);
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
        // SAFETY: the operand of a cell that leads here is a `NativeFn`.
        let native = unsafe { std::mem::transmute::<usize, NativeFn>(operand) };
        registers.stack_size = cell.stack_size.load(Relaxed);
        // SAFETY: managed code has called the method or the helper that the native was declared for.
        let outcome = unsafe {
            match cell.target {
                Target::Method(method) if cfg!(debug_assertions) => {
                    runtime().library.call_checked(cx, method, native, registers)
                }
                _ => native(cx, registers),
            }
        };
        outcome.map(|()| Exit::Return)
    };
    match outcome {
        Ok(exit) => exit,
        Err(_) if cx.is_unwinding.take() => exception::pass_on(cx, registers),
        Err(thrown) => exception::throw(cx, thrown.0, Origin::Runtime, registers),
    }
}

/// Everything but the call of a native.
#[inline(never)]
fn resolve(cx: &Thread, cell: &'static Cell, registers: &mut Registers) -> Throws<Exit> {
    // What a stand-in's class has not got is in the proxy's own domain.
    let is_remote = |handle: TypeHandle, method: Method| handle.is_stand_in() && is_forwarded(method);
    registers.pc = match cell.target {
        Target::Method(method) => {
            cx.prepare_to_call(method)?;
            cell.thunk
        }
        Target::Slot(slot) => {
            let handle = Arguments::new(registers).take::<Obj>().type_handle();
            let method = handle.ty().slot_method(slot)?;
            let holder = Holder::Slot(handle, slot);
            if is_remote(handle, method) {
                holder.set(remote_entry(method).address())
            } else {
                cx.prepare_to_call(method)?;
                holder.follow(method)
            }
        }
        Target::Dispatch(method) => {
            let receiver = Arguments::new(registers).take::<Obj>();
            let handle = receiver.type_handle();
            let holder = Holder::MethodCache(handle, cell.address());
            if is_remote(handle, method) {
                holder.set(remote_entry(method).address())
            } else {
                let target = receiver.resolve_virtual(method)?;
                cx.prepare_to_call(target)?;
                holder.follow(target)
            }
        }
        Target::Mapped => crate::mapped::reached(cx, registers.spare())?,
        Target::Remote(method) => return runtime().crossings.remote_call(cx, method, registers).map(|()| Exit::Return),
        Target::Helper(helper) => return Ok(exception::transfer(cx, helper, registers)),
        Target::Unboxing(_) | Target::Foreign(_) | Target::Anonymous(_) => unreachable!("these never lead here"),
    };
    Ok(Exit::Jump)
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
        let found = virtual_entry(self.resolve_virtual(method)?);
        handle.remember(key, found.address());
        Ok(found)
    }
}
