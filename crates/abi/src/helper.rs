//! The runtime's routines that compiled code calls.

use crate::Ty;

/// What code does with a field of a proxy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldUse {
    Load,
    Store,
    /// Takes its address, which is refused: nothing could forward a store through that.
    Address,
}

macro_rules! helpers {
    ($($(#[$doc:meta])* $name:ident($($param:ident),*) $(-> $result:ident)?;)*) => {
        /// All but [`Helper::Poll`] follow the managed calling convention. Types are passed as type handles.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Helper {
            $($(#[$doc])* $name,)*
        }

        impl Helper {
            pub const ALL: &[Helper] = &[$(Helper::$name),*];

            pub const fn params(self) -> &'static [Ty] {
                match self {
                    $(Helper::$name => &[$(Ty::$param),*],)*
                }
            }

            pub const fn results(self) -> &'static [Ty] {
                match self {
                    $(Helper::$name => &[$(Ty::$result)?],)*
                }
            }
        }
    };
}

helpers! {
    /// Stops for a collection or reports a stack overflow. Preserves every register.
    /// It throws only in a child domain, and only where the frame has no handler to run.
    Poll();
    /// (type): a zeroed instance, registered for finalization if its type has a finalizer.
    NewObject(I64) -> Ref;
    /// (array type, length). Throws if the length is negative or too large.
    NewVector(I64, I64) -> Ref;
    /// (string type, length)
    NewString(I64, I64) -> Ref;
    /// (array type, address of `i32` arguments, their count)
    NewArray(I64, I64, I32) -> Ref;
    /// (object, type): the object or null. The object may be null.
    IsInstance(Ref, I64) -> Ref;
    /// (object, type): the object. The object may be null.
    Cast(Ref, I64) -> Ref;
    /// (object, type): throws unless the object is a box that can be read as the type.
    CheckUnbox(Ref, I64);
    /// (array, value): throws unless the value, which may be null, can be stored in the array.
    CheckArrayStore(Ref, Ref);
    /// (type): runs its initializer unless that is done or running on this thread.
    InitializeType(I64);
    /// (type): the address of this thread's statics of the type.
    ThreadStatics(I64) -> I64;
    /// (type): the address of the current domain's statics of the type, once its initializer has run there.
    DomainStatics(I64) -> I64;
    /// Throws if the thread is to be aborted here.
    CheckAbort();
    /// Debuggable code has reached a breakpoint, or its thread is stepping.
    SequencePoint();
    /// (proxy, field object, a [`FieldUse`], address of the value to store): uses a field of the object that a proxy
    /// stands for. A load leaves the value in the proxy's own field.
    RemoteField(Ref, Ref, I32, I64);
    /// (object, method): the entry address of the object's override.
    VirtualEntry(Ref, I64) -> I64;
    /// (delegate, target, entry address)
    BindDelegate(Ref, Ref, I64);
    /// (size): zeroed memory on the side stack.
    StackAllocate(I64) -> I64;
    /// (size): memory for a tail call's large arguments, which outlasts the calling frame.
    TailRoom(I64) -> I64;
    /// (destination, source, size). The two may overlap.
    MoveBytes(Byref, Byref, I64);
    /// (destination, source, size): moves whole words and marks the destination's cards.
    MoveWithBarrier(Byref, Byref, I64);
    /// (destination, byte, size)
    FillBytes(Byref, I32, I64);
    /// (lower half, upper half, divisor): an unsigned quotient that is known to fit.
    DivideWide(I64, I64, I64) -> I64;
    RemF32(F32, F32) -> F32;
    RemF64(F64, F64) -> F64;
    /// (transition record): from here to `LeaveNative` collections do not wait for this thread. It has no routine,
    /// since the back end writes it in line.
    EnterNative(I64);
    /// (transition record). Only its slow path is a routine.
    LeaveNative(I64);
    /// (exception), which may be null.
    Throw(Ref);
    /// (exception): throws it again, keeping its stack trace.
    Rethrow(Ref);
    /// (exception, token): continues the second pass after a frame's `finally` and `fault` blocks.
    Resume(Ref, I64);
    /// (failure): throws for a token that could not be resolved when its method was compiled.
    ThrowFailure(I64);
    ThrowAbort();
    ThrowStackOverflow();
    ThrowNullReference();
    ThrowIndexOutOfRange();
    ThrowOverflow();
    ThrowDivideByZero();
    ThrowInvalidCast();
    ThrowArrayTypeMismatch();
}
