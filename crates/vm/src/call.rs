//! Calling managed code from Rust, with values in registers.

use claret_abi::{Mem, Place, Places, Ty};
use claret_types::{Method, Shape, Signature};
use smallvec::SmallVec;

use crate::arch::{self, EntryFrame, Registers};
use crate::{CodeMap, CodeSite, Entry, Obj, Outcome, Thread, Thrown, Throws, TypeHandle, entry};

/// An integer, pointer or reference as an argument or a result. It knows whether it is a reference, so that no number
/// can be taken for an object.
#[derive(Clone, Copy)]
pub struct Word {
    bits: u64,
    is_reference: bool,
}

impl Word {
    pub fn i32(self) -> i32 {
        self.bits as i32
    }

    pub fn bool(self) -> bool {
        self.bits as u8 != 0
    }

    pub fn usize(self) -> usize {
        self.bits as usize
    }

    /// # Panics
    /// Unless it is a reference.
    pub fn object(self) -> Option<Obj> {
        assert!(self.is_reference, "the word is no reference");
        // SAFETY: it was made from an object, or returned by a method whose signature says so.
        unsafe { Obj::from_address(self.usize()) }
    }
}

macro_rules! words {
    ($is_reference:literal: $($ty:ty),*) => {$(
        impl From<$ty> for Word {
            fn from(value: $ty) -> Word {
                Word { bits: crate::Return::bits(value).expect("these convert as they are"), is_reference: $is_reference }
            }
        }
    )*};
}

words!(false: bool, i32, u32, i64, u64, usize, TypeHandle, Method, claret_types::Field);
words!(true: Obj, Option<Obj>);

/// Who calls managed code from Rust, which decides what an exception does there.
#[derive(Clone, Copy)]
pub enum Caller {
    /// It catches everything.
    Runtime,
    /// An exception that gets this far is unhandled.
    Root,
    /// A native that returns any exception as it is, without running managed code. The first pass looks beyond it.
    Transparent,
    /// A frame of the interpreter, which stack walks treat as a managed one. The map may be one that instantiations share.
    Interpreted { method: Method, map: &'static CodeMap, site: &'static CodeSite, base: usize },
    /// One whose work the callee has taken over. Stack walks skip it.
    Replaced,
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
        let record = EntryFrame { previous_exit: cx.context.exit_frame.get(), caller, fp: 0.into() };
        // SAFETY: the caller's promise.
        let returned = unsafe { arch::call_managed(cx, self, &record) };
        cx.context.exit_frame.set(record.previous_exit);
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
        unsafe { self.place(Ty::I64).cast::<u64>().write(word.bits) };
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
        let room = unsafe { std::slice::from_raw_parts_mut(cx.push_cleared_on_side_stack(size) as *mut u8, size) };
        registers.replace_arguments(&self.registers, &stack, room);
        Outcome::Replace(address)
    }

    /// # Safety
    /// `address` must be a C function that takes these arguments.
    pub unsafe fn call_native(&mut self, cx: &Thread, address: usize, caller: Caller) {
        self.aim_at(address);
        self.registers.allow_variadic();
        let record = EntryFrame { previous_exit: cx.context.exit_frame.get(), caller, fp: 0.into() };
        // C keeps no chain of frames, so walks start from a link that leads to the record as a managed callee's would.
        let address_of_record = &raw const record as usize;
        let fp = &raw const address_of_record as usize + EntryFrame::OFFSET;
        let link = arch::Link { fp, pc: arch::entry_return_address() };
        cx.context.exit_frame.set(&raw const link as usize);
        // SAFETY: the caller's promise. The two conventions pass arguments alike.
        cx.blocking(|| unsafe { arch::call_managed(cx, &mut self.registers, &record) });
        cx.returned_from_native(record.fp.get());
        cx.context.exit_frame.set(record.previous_exit);
    }

    /// # Safety
    /// As for [`Outgoing::call_from`].
    #[inline]
    pub(crate) unsafe fn call(&mut self, cx: &Thread, address: usize, caller: Caller) -> Throws<()> {
        // SAFETY: the caller's promise.
        if unsafe { self.call_from(cx, address, caller) } {
            return Ok(());
        }
        cx.is_unwinding.set(matches!(caller, Caller::Transparent));
        Err(Thrown(cx.exception_in_flight()))
    }
}

/// Panics unless there is a word for each of the method's registers, and a reference wherever it takes one. What a method
/// does with a number, such as following it as a pointer, is its own affair.
fn check_arguments(method: Method, signature: &Signature, arguments: &[Word]) -> Throws<()> {
    let mut words = arguments.iter();
    let mut check = |is_reference: bool| {
        let fits = words.next().is_some_and(|word| !is_reference || word.is_reference || word.bits == 0);
        assert!(fits, "the arguments do not fit {method}");
    };
    if signature.has_this {
        check(method.owner().is_reference());
    }
    for param in &signature.params {
        let shape = param.shape()?;
        assert!(!matches!(shape, Shape::Memory(_)), "{method} takes a large struct");
        for (_, mem) in shape.parts() {
            check(mem == Mem::Ref);
        }
    }
    assert!(words.next().is_none(), "there are too many arguments for {method}");
    assert!(!matches!(signature.ret.shape()?, Shape::Memory(_)), "{method} returns a large struct");
    Ok(())
}

impl Thread {
    /// Calls, not virtually, a method whose arguments and result are in integer registers.
    pub fn call(&self, method: Method, arguments: &[Word]) -> Throws<Word> {
        self.call_as(method, entry(method), arguments, Caller::Runtime)
    }

    /// The first argument is the receiver, and is given separately. There may be seven others.
    pub fn call_virtual(&self, method: Method, receiver: Obj, arguments: &[Word]) -> Throws<Word> {
        let mut all = [Word::from(receiver); 8];
        all[1..=arguments.len()].copy_from_slice(arguments);
        self.call_as(method, receiver.override_entry(method)?, &all[..=arguments.len()], Caller::Runtime)
    }

    /// Calls the method at the bottom of a thread's stack. See [`Thread::at_root`].
    pub fn call_root(&self, method: Method, arguments: &[Word]) -> Option<Word> {
        self.at_root(self.call_as(method, entry(method), arguments, Caller::Root))
    }

    /// The same for the override of a method that has no parameters.
    pub fn call_virtual_root(&self, method: Method, receiver: Obj) -> Option<Word> {
        let code = receiver.override_entry(method);
        self.at_root(code.and_then(|code| self.call_as(method, code, &[receiver.into()], Caller::Root)))
    }

    /// Ends a call that [`Caller::Root`] has made. An exception that it let out ends the process, unless its domain
    /// contains it.
    pub fn at_root<T>(&self, outcome: Throws<T>) -> Option<T> {
        match outcome {
            Ok(result) => Some(result),
            Err(Thrown(exception)) if self.contains(exception) => {
                self.reset_abort();
                None
            }
            Err(Thrown(exception)) => crate::runtime().library.unhandled(self, exception),
        }
    }

    /// Allocates an object and runs a constructor on it.
    pub fn construct(&self, constructor: Method, arguments: &[Word]) -> Throws<Obj> {
        let object = self.new_object(TypeHandle::of(constructor.owner())?)?;
        self.call_virtual(constructor, object, arguments).map(|_| object)
    }

    /// `code` is that of the method or of an override.
    fn call_as(&self, method: Method, code: Entry, arguments: &[Word], caller: Caller) -> Throws<Word> {
        let signature = method.signature()?;
        check_arguments(method, signature, arguments)?;
        // SAFETY: the arguments have just been checked.
        let bits = unsafe { self.call_address(code.address(), arguments, caller) }?;
        Ok(Word { bits, is_reference: signature.ret.is_reference() })
    }

    /// # Safety
    /// `address` must be code that takes these arguments.
    pub(crate) unsafe fn call_address(&self, address: usize, arguments: &[Word], caller: Caller) -> Throws<u64> {
        let mut outgoing = Outgoing::default();
        for &word in arguments {
            outgoing.push(word);
        }
        // SAFETY: the caller's promise. The result is in a saved register.
        unsafe {
            outgoing.call(self, address, caller)?;
            Ok(outgoing.register(Places::default().managed_result(Ty::I64)).cast::<u64>().read())
        }
    }
}
