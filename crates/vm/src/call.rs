//! Calling managed code from Rust.

use claret_abi::{Mem, Ty};
use claret_types::{Method, Shape, Signature};
use smallvec::SmallVec;

use crate::arch::{self, EntryFrame, Place, Places, Registers};
use crate::{CodeMap, CodeSite, Obj, Outcome, Thread, Thrown, Throws, TypeHandle, entry};

/// An integer, pointer or reference as an argument or a result.
#[derive(Clone, Copy)]
pub struct Word(u64);

impl Word {
    pub fn i32(self) -> i32 {
        self.0 as i32
    }

    pub fn bool(self) -> bool {
        self.0 as u8 != 0
    }

    pub fn usize(self) -> usize {
        self.0 as usize
    }

    /// For the result of a method that returns a reference.
    pub fn object(self) -> Option<Obj> {
        // SAFETY: the method returned it.
        unsafe { Obj::from_address(self.usize()) }
    }
}

macro_rules! words {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Word {
            fn from(value: $ty) -> Word {
                Word(crate::Return::bits(value).expect("these convert as they are"))
            }
        }
    )*};
}

words!(bool, i32, u32, i64, u64, usize, Obj, Option<Obj>, TypeHandle, Method, claret_types::Field);

/// Who calls managed code from Rust, which decides what an exception does there.
#[derive(Clone, Copy)]
pub enum Caller {
    /// It catches everything.
    Runtime,
    /// An exception that gets this far is unhandled.
    Root,
    /// A native that returns any exception as it is, without running managed code. The first pass looks beyond it.
    Transparent,
    /// A frame of the interpreter, which stack walks treat as a managed one.
    Interpreted { map: &'static CodeMap, site: &'static CodeSite, base: usize },
    /// One whose work the callee has taken over. Stack walks skip it.
    Replaced,
    /// One that is calling C. Stack walks skip it.
    ToNative,
}

/// The arguments of a call being assembled, and then its results.
#[derive(Default)]
pub struct Outgoing {
    registers: Registers,
    places: Places,
    /// Nothing collects between filling this and the call, so it may spill to the Rust heap.
    stack: SmallVec<[u128; 4]>,
}

/// Copies a value from memory into a register's image, widening a small integer.
///
/// # Safety
/// `from` must be readable as `mem`, and `to` writable as a register of that kind.
pub(crate) unsafe fn widen(mem: Mem, from: *const u8, to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        let small = match mem {
            Mem::I8 => i64::from(from.cast::<i8>().read()),
            Mem::U8 => i64::from(from.read()),
            Mem::I16 => i64::from(from.cast::<i16>().read_unaligned()),
            Mem::U16 => i64::from(from.cast::<u16>().read_unaligned()),
            _ => return from.copy_to(to, mem.size() as usize),
        };
        to.cast::<i64>().write_unaligned(small);
    }
}

impl Registers {
    /// False if an exception came out.
    ///
    /// # Safety
    /// `pc` must be code that takes these registers, and the stack arguments at `sp`.
    #[inline]
    pub(crate) unsafe fn call(&mut self, cx: &Thread, caller: Caller) -> bool {
        let record =
            EntryFrame { previous_exit: cx.context.exit_frame.get(), caller, outer: cx.last_entry.get(), fp: 0.into() };
        cx.last_entry.set(&raw const record as usize);
        // SAFETY: the caller's promise.
        let returned = unsafe { arch::call_managed(cx, self, &record) };
        cx.context.exit_frame.set(record.previous_exit);
        cx.last_entry.set(record.outer);
        returned
    }
}

impl Outgoing {
    /// Makes room for this many bytes of stack arguments, a multiple of 16.
    #[inline]
    pub fn reserve(&mut self, stack_size: usize) {
        if stack_size > 0 {
            self.stack.resize(stack_size / 16, 0);
        }
    }

    /// Where an argument goes, or a result is.
    #[inline]
    pub fn register(&mut self, place: Place) -> *mut u8 {
        self.registers.address(place, self.stack.as_mut_ptr() as usize)
    }

    fn place(&mut self, ty: Ty) -> *mut u8 {
        let place = self.places.argument(ty);
        self.reserve(self.places.stack_size());
        self.register(place)
    }

    fn push(&mut self, word: Word) {
        // SAFETY: every place holds at least a word.
        unsafe { self.place(Ty::I64).cast::<u64>().write(word.0) };
    }

    /// False if an exception came out, which is then in the thread's context.
    ///
    /// # Safety
    /// `address` must be code that takes these arguments.
    #[inline]
    pub unsafe fn call_from(&mut self, cx: &Thread, address: usize, caller: Caller) -> bool {
        self.aim_at(address);
        // SAFETY: the caller's promise.
        unsafe { self.registers.call(cx, caller) }
    }

    #[inline]
    fn aim_at(&mut self, address: usize) {
        self.registers.pc = address;
        self.registers.sp = self.stack.as_ptr() as usize;
        self.registers.stack_size = 16 * self.stack.len();
    }

    /// Makes these the arguments of the interpreted call that has `registers`, which must then end with the result.
    pub fn replace(&self, cx: &Thread, registers: &mut Registers, address: usize) -> Outcome {
        let stack = Vec::from_iter(self.stack.iter().flat_map(|words| words.to_le_bytes()));
        let size = 8 + stack.len();
        // SAFETY: it was just taken from the side stack, which nothing uses again before the jump.
        let room = unsafe { std::slice::from_raw_parts_mut(cx.push_on_side_stack(size) as *mut u8, size) };
        registers.replace_arguments(&self.registers, &stack, room);
        Outcome::Replace(address)
    }

    /// # Safety
    /// `address` must be a C function that takes these arguments.
    pub unsafe fn call_native(&mut self, cx: &Thread, address: usize) {
        self.aim_at(address);
        self.registers.allow_variadic();
        // It is not listed, since the thread's lists must not change while a collection may be reading them.
        let record = EntryFrame { previous_exit: 0, caller: Caller::ToNative, outer: 0, fp: 0.into() };
        // SAFETY: the caller's promise. The two conventions pass arguments alike.
        cx.blocking(|| unsafe { arch::call_managed(cx, &mut self.registers, &record) });
        cx.returned_from_native(record.fp.get());
    }

    fn call(&mut self, cx: &Thread, address: usize, caller: Caller) -> Throws<()> {
        // SAFETY: the runtime trusts its own callers to pass a method's code and arguments.
        if unsafe { self.call_from(cx, address, caller) } {
            return Ok(());
        }
        cx.is_unwinding.set(matches!(caller, Caller::Transparent));
        Err(Thrown(cx.exception_in_flight()))
    }
}

impl Thread {
    /// Calls, not virtually, a method whose arguments and result each fit one integer register.
    pub fn call(&self, method: Method, arguments: &[Word]) -> Throws<Word> {
        self.call_address(entry(method), arguments)
    }

    /// The first argument is the receiver, and is given separately.
    pub fn call_virtual(&self, method: Method, receiver: Obj, arguments: &[Word]) -> Throws<Word> {
        let mut all = SmallVec::<[Word; 8]>::from_slice(&[receiver.into()]);
        all.extend_from_slice(arguments);
        self.call_address(receiver.override_entry(method)?, &all)
    }

    /// Calls the method at the bottom of a thread's stack. An exception that it lets out ends the process,
    /// once the `finally` blocks have run, unless its domain contains it; the result is then 0.
    pub fn call_root(&self, method: Method, arguments: &[Word]) -> Word {
        self.call_root_address(entry(method), arguments)
    }

    pub fn call_root_address(&self, address: usize, arguments: &[Word]) -> Word {
        match self.call_words(address, arguments, Caller::Root) {
            Ok(result) => result,
            Err(Thrown(exception)) if self.contains(exception) => {
                self.reset_abort();
                Word(0)
            }
            Err(Thrown(exception)) => crate::runtime().library.unhandled(self, exception),
        }
    }

    /// Allocates an object and runs a constructor on it.
    pub fn construct(&self, constructor: Method, arguments: &[Word]) -> Throws<Obj> {
        let object = self.new_object(TypeHandle::of(constructor.owner())?)?;
        self.call_virtual(constructor, object, arguments).map(|_| object)
    }

    pub fn call_address(&self, address: usize, arguments: &[Word]) -> Throws<Word> {
        self.call_words(address, arguments, Caller::Runtime)
    }

    fn call_words(&self, address: usize, arguments: &[Word], caller: Caller) -> Throws<Word> {
        let mut outgoing = Outgoing::default();
        arguments.iter().for_each(|&word| outgoing.push(word));
        outgoing.call(self, address, caller)?;
        // SAFETY: it is a saved register.
        Ok(Word(unsafe {
            outgoing.registers.address(Places::default().managed_result(Ty::I64), 0).cast::<u64>().read()
        }))
    }

    /// Calls code of any signature. `arguments` are the addresses of the values, and `result` that of room
    /// for the result, which may be in the heap.
    ///
    /// # Safety
    /// All of these must match the signature.
    pub unsafe fn invoke(
        &self,
        address: usize,
        signature: &Signature,
        this: Option<Word>,
        arguments: &[usize],
        result: usize,
    ) -> Throws<()> {
        // SAFETY: the caller's promise.
        unsafe { self.invoke_as(address, signature, this, arguments, result, Caller::Runtime) }
    }

    /// # Safety
    /// As for [`Thread::invoke`].
    pub unsafe fn invoke_as(
        &self,
        address: usize,
        signature: &Signature,
        this: Option<Word>,
        arguments: &[usize],
        result: usize,
        caller: Caller,
    ) -> Throws<()> {
        let shapes = signature.params.iter().map(|param| param.shape()).collect::<Result<SmallVec<[_; 8]>, _>>()?;
        let result_shape = signature.ret.shape()?;
        let side_stack_top = self.context.side_stack_top.get();
        let mut outgoing = Outgoing::default();
        this.into_iter().for_each(|this| outgoing.push(this));
        for (shape, &value) in shapes.iter().zip(arguments) {
            if let Shape::Memory(layout) = shape {
                // The callee owns its argument and may change it.
                let copy = self.push_on_side_stack(layout.size as usize);
                // SAFETY: the caller's promise; the copy has that size.
                unsafe { (value as *const u8).copy_to(copy as *mut u8, layout.size as usize) };
                outgoing.push(copy.into());
            }
            for (offset, mem) in shape.parts() {
                // SAFETY: the caller's promise.
                unsafe { widen(mem, (value + offset as usize) as *const u8, outgoing.place(mem.ty())) };
            }
        }
        // Managed code writes a large result without barriers, so it goes where the collector scans.
        let buffer =
            matches!(result_shape, Shape::Memory(_)).then(|| self.push_on_side_stack(result_shape.size() as usize));
        buffer.into_iter().for_each(|buffer| outgoing.push(buffer.into()));
        let outcome = outgoing.call(self, address, caller);
        self.context.side_stack_top.set(side_stack_top);
        outcome?;

        let mut places = Places::default();
        // SAFETY: the caller's promise about `result`.
        unsafe {
            if let Some(buffer) = buffer {
                (buffer as *const u8).copy_to(result as *mut u8, result_shape.size() as usize);
            }
            for (offset, mem) in result_shape.parts() {
                let register = outgoing.registers.address(places.managed_result(mem.ty()), 0);
                register.copy_to((result + offset as usize) as *mut u8, mem.size() as usize);
            }
        }
        crate::runtime().heap.mark_cards(result..result + result_shape.size() as usize);
        Ok(())
    }
}
