//! Calls into and out of bytecode. [`crate::frame`] says what the unsafe methods need.
//!
//! In general a call goes through the machine's registers, like one between compiled methods. But while both methods are
//! interpreted, and nothing asks for attention, the arguments go straight from one frame to the other.

#![allow(unsafe_op_in_unsafe_fn)]

use claret_abi::Places;
use claret_ir::{Callee, Helper, Ty};
use claret_vm::{Caller, DirectCallee, Outcome, Outgoing, Registers, Thread, helper_entry};

use crate::bytecode::{Call, Instr, SiteIndex};
use crate::frame::{Frame, Stop, copy_register};
use crate::{CALL_HEAT, Event, Host, Routine};

impl Routine {
    /// Takes its arguments from the registers, and leaves its results there.
    pub fn run(
        &'static self,
        cx: &Thread,
        host: &'static dyn Host,
        registers: &mut Registers,
        is_recorded: bool,
    ) -> Outcome {
        let code = &*self.code;
        self.host.get_or_init(|| host);
        cx.poll_in(&code.map, 0);
        let top = cx.context.side_stack_top.get();
        // SAFETY: the frame has the size that the bytecode was made for, and the caller passed its parameters.
        let (frame, outcome) = unsafe {
            let frame = Frame::new(self, cx, cx.push_on_side_stack(code.frame_size as usize), is_recorded);
            for &parameter in code.transfers(code.parameters) {
                frame.slots.take(parameter, registers.incoming(parameter.place()));
            }
            registers.pop_on_return(code.stack_size as usize);
            let outcome = frame.finish(frame.run(), registers);
            (frame, outcome)
        };
        cx.context.side_stack_top.set(top);
        frame.report(|| if matches!(outcome, Outcome::Return) { Event::End } else { Event::Exception });
        frame.count_turns();
        outcome
    }
}

/// How a frame ends.
impl Frame<'_> {
    #[inline(always)]
    fn count_turns(&self) {
        if self.turns.get() > 0 {
            self.routine.warm(self.turns.get());
        }
    }

    /// For a frame that was called through the machine's registers.
    #[inline(always)]
    unsafe fn finish(&self, stop: Stop, registers: &mut Registers) -> Outcome {
        match stop {
            Stop::Return(results) => {
                for &result in self.code.transfers(results) {
                    self.slots.give(result, registers.incoming(result.place()));
                }
                Outcome::Return
            }
            Stop::Caught(_) => Outcome::Unwind,
            Stop::Throw(thrown) => Outcome::Throw(thrown),
            Stop::TailCall(call) => self.tail_call(&self.code.calls[call as usize], registers),
            Stop::Enter(address) => self.hand_over(address, &mut |outgoing| {
                let mut places = Places::default();
                for &ty in self.code.loops.iter().flat_map(|loops| &loops.result_types) {
                    let place = places.managed_result(ty);
                    copy_register(outgoing.register(place), registers.incoming(place), ty == Ty::V128);
                }
            }),
        }
    }

    /// The caller's stack arguments are reused if they take the same room.
    #[inline(never)]
    unsafe fn tail_call(&self, call: &Call, registers: &mut Registers) -> Outcome {
        let address = match self.callee(call) {
            Ok(address) => address,
            Err(stop) => return self.finish(stop, registers),
        };
        if call.stack_size == self.code.stack_size {
            for &argument in self.code.transfers(call.arguments()) {
                self.slots.give(argument, registers.incoming(argument.place()));
            }
            return Outcome::Jump(address);
        }
        let outgoing = &mut Outgoing::default();
        self.pass_arguments(call, outgoing);
        outgoing.replace(self.cx, registers, address)
    }

    /// Calls code that does the rest of this frame's work from a loop on. `take_results` is called if that returns.
    #[inline(never)]
    unsafe fn hand_over(&self, address: usize, take_results: &mut dyn FnMut(&mut Outgoing)) -> Outcome {
        let loops = self.code.loops.as_ref().expect("the frame is at a loop");
        let variables =
            Vec::from_iter(loops.variables.iter().map(|&(reg, offset)| self.slots.get(reg) + u64::from(offset as u32)));
        // This frame stays for as long as the loop runs, and must keep nothing alive. The code clears the variables.
        for range in &loops.scratch {
            self.slots.0.add(range.start as usize).write_bytes(0, range.len());
        }
        let outgoing = &mut Outgoing::default();
        outgoing.register(Places::default().argument(Ty::I64)).cast::<*const u64>().write(variables.as_ptr());
        // So does the new frame, whose unused slots would keep whatever earlier calls left there.
        claret_vm::scrub_stack();
        if !outgoing.call_from(self.cx, address, Caller::Replaced) {
            return Outcome::Unwind;
        }
        take_results(outgoing);
        Outcome::Return
    }
}

/// The calls that a frame makes.
impl Frame<'_> {
    #[inline(always)]
    unsafe fn callee(&self, call: &Call) -> Result<usize, Stop> {
        Ok(match call.callee {
            Callee::Direct(symbol) => self.symbol(symbol)?,
            Callee::Helper(helper) => helper_entry(helper),
            Callee::Indirect | Callee::Native => self.slots.get(call.address) as usize,
        })
    }

    #[inline(always)]
    unsafe fn as_caller(&self, site: SiteIndex) -> Caller {
        let (map, method) = (&self.code.map, self.routine.method);
        Caller::Interpreted { method, map, site: map.sites.get_unchecked(site as usize), base: self.slots.0 as usize }
    }

    #[inline(never)]
    pub unsafe fn call(&self, call: &Call) -> Result<(), Stop> {
        let address = self.callee(call)?;
        if call.callee != Callee::Native
            && !self.is_recorded.get()
            && let Some(callee) = DirectCallee::at(address)
            && let routine = &*(callee.routine() as *const Routine)
            && !routine.needs_review()
            && let (arguments, parameters) = (call.arguments(), routine.code.parameters)
            && arguments.end - arguments.start == parameters.end - parameters.start
            && let Some(memory) = self.cx.push_for_direct_call(routine.code.frame_size as usize)
        {
            return self.call_directly(call, callee, Frame::new(routine, self.cx, memory, false));
        }
        self.call_through_registers(call, address)
    }

    #[inline(always)]
    unsafe fn call_directly(&self, call: &Call, callee: DirectCallee, inner: Frame) -> Result<(), Stop> {
        let parameters = inner.code.transfers(inner.code.parameters);
        for (&argument, &parameter) in self.code.transfers(call.arguments()).iter().zip(parameters) {
            inner.slots.take(parameter, self.slots.0.add(argument.reg as usize));
        }
        self.clear_stale(call);
        inner.routine.warm(CALL_HEAT);
        let results = self.code.transfers(call.results());
        let has_returned = self.cx.call_directly(
            callee,
            self.as_caller(call.site),
            #[inline(always)]
            || match inner.run() {
                Stop::Return(returned) => {
                    for (&result, &value) in results.iter().zip(inner.code.transfers(returned)) {
                        self.slots.take(result, inner.slots.0.add(value.reg as usize));
                    }
                    Outcome::Return
                }
                Stop::Enter(address) => inner.hand_over(address, &mut |outgoing| self.take_results(call, outgoing)),
                Stop::Caught(_) => Outcome::Unwind,
                Stop::Throw(thrown) => Outcome::Throw(thrown),
                Stop::TailCall(_) => unreachable!("a method that makes one is not called directly"),
            },
        );
        self.cx.context.side_stack_top.set(inner.slots.0 as usize);
        inner.report(|| if has_returned { Event::End } else { Event::Exception });
        inner.count_turns();
        if has_returned { Ok(()) } else { Err(Stop::Caught(call.site)) }
    }

    #[inline(never)]
    unsafe fn call_through_registers(&self, call: &Call, mut address: usize) -> Result<(), Stop> {
        if self.is_recorded.get() && matches!(call.callee, Callee::Direct(_) | Callee::Indirect) {
            let il_offset = self.code.map.sites[call.site as usize].il_offset;
            address = claret_sys::keeping_errno(|| self.host().recorded_callee(il_offset, address));
        }
        let outgoing = &mut Outgoing::default();
        self.pass_arguments(call, outgoing);
        self.clear_stale(call);
        if call.callee == Callee::Native {
            outgoing.call_native(self.cx, address, self.as_caller(call.site));
        } else if !outgoing.call_from(self.cx, address, self.as_caller(call.site)) {
            return Err(Stop::Caught(call.site));
        }
        self.take_results(call, outgoing);
        Ok(())
    }

    #[inline(always)]
    unsafe fn pass_arguments(&self, call: &Call, outgoing: &mut Outgoing) {
        outgoing.reserve(call.stack_size as usize);
        for &argument in self.code.transfers(call.arguments()) {
            self.slots.give(argument, outgoing.register(argument.place()));
        }
    }

    #[inline(always)]
    unsafe fn clear_stale(&self, call: &Call) {
        for stale in self.code.transfers(call.stale()) {
            self.slots.set(stale.reg, 0);
        }
    }

    #[inline(always)]
    unsafe fn take_results(&self, call: &Call, outgoing: &mut Outgoing) {
        for &result in self.code.transfers(call.results()) {
            self.slots.take(result, outgoing.register(result.place()));
        }
    }

    /// For the instruction before `next`, calls a helper that takes and gives at most one word.
    #[inline(never)]
    pub unsafe fn call_helper(&self, helper: Helper, argument: u64, next: *const Instr) -> Result<u64, Stop> {
        let return_offset = next.offset_from_unsigned(self.code.instrs.as_ptr()) as u32;
        let Ok(site) = self.code.map.sites.binary_search_by_key(&return_offset, |site| site.return_offset) else {
            // Only an access has no site, where the importer took its address to be good.
            self.cx.access_violation()
        };
        let outgoing = &mut Outgoing::default();
        outgoing.register(Places::default().argument(Ty::I64)).cast::<u64>().write(argument);
        if !outgoing.call_from(self.cx, helper_entry(helper), self.as_caller(site as u32)) {
            return Err(Stop::Caught(site as u32));
        }
        Ok(outgoing.register(Places::default().managed_result(Ty::I64)).cast::<u64>().read())
    }

    #[cold]
    pub unsafe fn throw(&self, helper: Helper, next: *const Instr) -> Stop {
        let Err(stop) = self.call_helper(helper, 0, next) else { unreachable!("{helper:?} has returned") };
        stop
    }
}
