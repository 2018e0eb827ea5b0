//! Making and taking calls of any signature in Rust, with their values in memory. A [`Passing`] says where each goes.

use claret_types::{Part, Passed, Passing, Signature, Way};
use smallvec::SmallVec;

use crate::call::widen;
use crate::{Caller, Entry, Obj, Outgoing, Registers, Thread, Throws, Word, runtime};

/// A call that has been taken, with its values in memory that the collector scans.
pub struct Received<'a> {
    /// The receiver of a class's instance method.
    pub this: Option<Obj>,
    /// The addresses of the values.
    pub arguments: &'a [usize],
    /// The address of room for the result.
    pub result: usize,
}

/// # Safety
/// `register` must hold the part, and `value` be the address of room for its value in whole words.
#[inline]
unsafe fn store_part(part: &Part, register: *const u8, value: usize) {
    // SAFETY: the caller's promise.
    unsafe { register.copy_to((value + part.offset as usize) as *mut u8, part.mem.size() as usize) };
}

/// # Safety
/// The reverse of [`store_part`].
#[inline]
unsafe fn load_part(part: &Part, value: usize, register: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { widen(part.mem, (value + part.offset as usize) as *const u8, register) };
}

impl Thread {
    /// Calls managed code in the quickest way. The callee may change the values, and writes its result without barriers.
    ///
    /// # Safety
    /// `passing` must be that of `code`. `arguments` must be the addresses of the caller's own copies of the values,
    /// and `result` that of room for the result, all on one of the thread's stacks.
    #[inline]
    pub unsafe fn invoke_with(
        &self,
        code: Entry,
        passing: &Passing,
        arguments: &[usize],
        result: usize,
        caller: Caller,
    ) -> Throws<()> {
        let mut call = Outgoing::default();
        call.reserve(passing.stack_size);
        // SAFETY: the caller's promise; every place holds at least a word.
        unsafe {
            for (passed, &value) in passing.arguments.iter().zip(arguments) {
                match passed.way {
                    Way::Parts(ref parts) => {
                        for part in parts {
                            load_part(part, value, call.register(part.place));
                        }
                    }
                    Way::Address(place) => call.register(place).cast::<usize>().write(value),
                    Way::OnStack(_) => unreachable!("only C passes a value so"),
                }
            }
            if let Way::Address(place) = passing.result.way {
                call.register(place).cast::<usize>().write(result);
            }
            call.call(self, code.address(), caller)?;
            if let Way::Parts(parts) = &passing.result.way {
                for part in parts {
                    store_part(part, call.register(part.place), result);
                }
            }
        }
        Ok(())
    }

    /// Calls code of any signature. `arguments` are the addresses of the values, and `result` that of room for the
    /// result. They may be in the heap.
    ///
    /// # Safety
    /// All of these must match the signature.
    pub unsafe fn invoke(
        &self,
        code: Entry,
        signature: &Signature,
        this: Option<Word>,
        arguments: &[usize],
        result: usize,
        caller: Caller,
    ) -> Throws<()> {
        let this = this.map(Word::usize);
        let receiver = this.is_some().then(|| runtime().loader.core().isize);
        let passing = Passing::managed(receiver.into_iter().chain(signature.params.iter().copied()), signature.ret)?;
        let mut values = SmallVec::<[usize; 8]>::from_iter(this.as_ref().map(|this| std::ptr::from_ref(this) as usize));
        values.extend_from_slice(arguments);
        let (top, size) = (self.context.side_stack_top.get(), passing.result.size as usize);
        // SAFETY: the caller's promise; each copy has its value's size.
        unsafe {
            for (passed, value) in passing.arguments.iter().zip(&mut values) {
                if let Way::Address(_) = passed.way {
                    let copy = self.push_on_side_stack(passed.size as usize);
                    (*value as *const u8).copy_to(copy as *mut u8, passed.size as usize);
                    *value = copy;
                }
            }
            let is_large = matches!(passing.result.way, Way::Address(_));
            let room = if is_large { self.push_on_side_stack(size) } else { result };
            let outcome = self.invoke_with(code, &passing, &values, room, caller);
            self.context.side_stack_top.set(top);
            outcome?;
            if is_large {
                (room as *const u8).copy_to(result as *mut u8, size);
            }
        }
        runtime().heap.mark_cards(result..result + size);
        Ok(())
    }

    /// Takes a managed call: the reverse of [`Thread::invoke`].
    ///
    /// # Safety
    /// The registers must be those of a call with this signature, whose `this` is an object if it has one.
    pub unsafe fn receive(
        &self,
        signature: &Signature,
        registers: &mut Registers,
        work: impl FnOnce(Received) -> Throws<()>,
    ) -> Throws<()> {
        let passing = signature.passing()?;
        registers.pop_on_return(passing.stack_size);
        // SAFETY: the caller's promise.
        unsafe {
            self.receive_with(&passing, registers, |arguments, result| {
                let (this, arguments) = arguments.split_at(usize::from(signature.has_this));
                let this = this.first().and_then(|&this| *(this as *const Option<Obj>));
                work(Received { this, arguments, result })
            })
        }
    }

    /// Gives `work` the addresses of a call's arguments and of room for its result, in either convention.
    ///
    /// # Safety
    /// The registers must be those of such a call.
    pub(crate) unsafe fn receive_with(
        &self,
        passing: &Passing,
        registers: &mut Registers,
        work: impl FnOnce(&[usize], usize) -> Throws<()>,
    ) -> Throws<()> {
        let top = self.context.side_stack_top.get();
        let room = |passed: &Passed| self.push_on_side_stack((passed.size as usize).next_multiple_of(8));
        let mut arguments = SmallVec::<[usize; 8]>::new();
        // SAFETY: the caller's promise; each room has its value's size in whole words.
        unsafe {
            for passed in &passing.arguments {
                arguments.push(match passed.way {
                    Way::Parts(ref parts) => {
                        let value = room(passed);
                        for part in parts {
                            store_part(part, registers.incoming(part.place), value);
                        }
                        value
                    }
                    Way::Address(place) => registers.incoming(place).cast::<usize>().read(),
                    Way::OnStack(offset) => registers.incoming_stack() + offset,
                });
            }
            let result = match passing.result.way {
                Way::Address(place) => registers.incoming(place).cast::<usize>().read(),
                _ => room(&passing.result),
            };
            let outcome = work(&arguments, result);
            if let Way::Parts(parts) = &passing.result.way {
                for part in parts {
                    load_part(part, result, registers.incoming(part.place));
                }
            }
            if let Some(place) = passing.returned_address {
                registers.incoming(place).cast::<usize>().write(result);
            }
            self.context.side_stack_top.set(top);
            outcome
        }
    }
}
