//! The routines behind [`Helper`].

use claret_abi::Helper;
use claret_sys::{c_library, keeping_errno};
use claret_types::{LoadError, Method, Type, TypeKind};

use crate::object::Holding;
use crate::{Buffer, Entry, Fault, NativeFn, Obj, Thread, Throws, TypeHandle, arch, move_with_barrier, native};

unsafe extern "C" {
    safe fn fmod(dividend: f64, divisor: f64) -> f64;
    safe fn fmodf(dividend: f32, divisor: f32) -> f32;
}

/// The code that a helper's thunk jumps to, if not straight to the runtime, and the native that the runtime calls.
pub(crate) fn implementation(helper: Helper) -> (Option<usize>, Option<NativeFn>) {
    let code = |function: *const ()| (Some(function as usize), None);
    let both = |function: *const (), native| (Some(function as usize), Some(native));
    let runtime = |native| (None, Some(native));
    macro_rules! throws {
        ($fault:ident) => {
            runtime(|_, _| Err(Fault::$fault.into()))
        };
    }
    match helper {
        Helper::Poll => code(arch::poll as _),
        Helper::EnterNative => (None, None),
        Helper::LeaveNative => code(arch::leave_native as _),
        Helper::MoveBytes => code(c_library::memmove as _),
        Helper::MoveWithBarrier => code(move_with_barrier as _),
        Helper::FillBytes => code(c_library::memset as _),
        Helper::DivideWide => code(divide_wide as _),
        Helper::RemF32 => code(fmodf as _),
        Helper::RemF64 => code(fmod as _),

        Helper::IsInstance => both(arch::is_instance as _, native!(is_instance)),
        Helper::Cast => both(arch::cast as _, native!(cast)),
        Helper::CheckArrayStore => both(arch::check_array_store as _, native!(check_array_store)),
        Helper::CheckUnbox => runtime(native!(check_unbox)),

        Helper::NewObject => runtime(native!(new_object)),
        Helper::NewVector => runtime(native!(new_vector)),
        Helper::NewString => runtime(native!(new_string)),
        Helper::NewArray => runtime(native!(new_array)),
        Helper::InitializeType => runtime(native!(Thread::initialize)),
        Helper::ThreadStatics => runtime(native!(Thread::thread_statics)),
        Helper::DomainStatics => runtime(native!(Thread::domain_statics)),
        Helper::CheckAbort => runtime(native!(Thread::check_abort)),
        Helper::SequencePoint => runtime(native!(sequence_point)),
        Helper::StackAllocate => runtime(native!(Thread::allocate_on_side_stack)),
        Helper::TailRoom => runtime(native!(Thread::tail_room)),
        Helper::VirtualEntry => runtime(native!(virtual_entry)),

        Helper::ThrowFailure => runtime(native!(throw_failure)),
        Helper::ThrowAbort => throws!(Abort),
        Helper::ThrowStackOverflow => throws!(StackOverflow),
        Helper::ThrowNullReference => throws!(NullReference),
        Helper::ThrowIndexOutOfRange => throws!(IndexOutOfRange),
        Helper::ThrowOverflow => throws!(Overflow),
        Helper::ThrowDivideByZero => throws!(DivideByZero),
        Helper::ThrowInvalidCast => throws!(WrongTypedReference),
        Helper::ThrowArrayTypeMismatch => throws!(ArrayTypeMismatch),

        // The unwinder's.
        Helper::Throw | Helper::Rethrow | Helper::Resume => (None, None),
        // The library's.
        Helper::BindDelegate | Helper::RemoteField => (None, None),
    }
}

extern "C" fn divide_wide(lower: u64, upper: u64, divisor: u64) -> u64 {
    (u128::from(upper) << 64 | u128::from(lower)).checked_div(divisor.into()).unwrap_or(0) as u64
}

fn is_instance(_: &Thread, object: Obj, ty: TypeHandle) -> Throws<Option<Obj>> {
    Ok(object.is_instance(ty)?.then_some(object))
}

fn cast(_: &Thread, object: Obj, ty: TypeHandle) -> Throws<Obj> {
    object.cast(ty)
}

fn check_array_store(_: &Thread, array: Obj, value: Obj) -> Throws<()> {
    let element = TypeHandle::of(array.ty().element().expect("an array has elements"))?;
    if value.is_instance(element)? { Ok(()) } else { Err(Fault::ArrayTypeMismatch.into()) }
}

/// An enum and its underlying type can be unboxed as each other, but not as each other's nullable type.
fn check_unbox(_: &Thread, object: Obj, to: Type) -> Throws<()> {
    let from = object.ty();
    if from == to || from.primitive().is_some() && from.primitive() == to.primitive() {
        return Ok(());
    }
    Err(Fault::InvalidCast { from, to }.into())
}

fn new_object(cx: &Thread, ty: TypeHandle) -> Throws<Obj> {
    cx.allocate(ty.method_table(), 0, Holding::Nothing)
}

fn new_vector(cx: &Thread, ty: TypeHandle, length: isize) -> Throws<Obj> {
    cx.allocate_vector(ty, length, Holding::Nothing)
}

fn new_string(cx: &Thread, _: TypeHandle, length: usize) -> Throws<Obj> {
    cx.allocate_string(length, Holding::Nothing)
}

fn new_array(cx: &Thread, ty: TypeHandle, arguments: Buffer<i32>) -> Throws<Obj> {
    cx.construct_array(ty.ty(), &arguments.to_vec())
}

impl Thread {
    /// The arguments are lengths, or pairs of a lower bound and a length, or the lengths of nested `T[]`s.
    pub fn construct_array(&self, ty: Type, arguments: &[i32]) -> Throws<Obj> {
        let handle = TypeHandle::of(ty)?;
        if let TypeKind::Vector(element) = *ty.kind() {
            let array = self.new_vector(handle, arguments[0] as isize)?;
            if arguments.len() > 1 {
                for index in 0..array.length() {
                    array.set_element(index, Some(self.construct_array(element, &arguments[1..])?));
                }
            }
            return Ok(array);
        }
        let dimensions: Vec<_> = if arguments.len() == ty.rank() as usize {
            arguments.iter().map(|&length| (0, length)).collect()
        } else {
            arguments.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()
        };
        self.new_array(handle, &dimensions)
    }
}

/// A frame that has handlers can be aborted here, though not at its polls.
fn sequence_point(cx: &Thread) -> Throws<()> {
    keeping_errno(|| crate::notify(|observer| observer.reached(cx)));
    if cx.is_aborting() { cx.check_abort() } else { Ok(()) }
}

fn virtual_entry(_: &Thread, object: Obj, method: Method) -> Throws<Entry> {
    object.override_entry(method)
}

fn throw_failure(_: &Thread, failure: usize) -> Throws<()> {
    // SAFETY: the linker resolves a failure to the address of an error that lasts as long as the code.
    Err(unsafe { &*(failure as *const LoadError) }.clone().into())
}
