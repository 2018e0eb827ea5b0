//! The structs in which QCalls pass objects.

use claret_abi::Ty;
use claret_vm::{Argument, Arguments, Obj, Ptr};

/// An `ObjectHandleOnStack` or a `StringHandleOnStack`.
pub type ObjectOnStack = Ptr<Option<Obj>>;

/// A `QCallTypeHandle`, `QCallAssembly` or `QCallModule`: the address of the managed object, which keeps it
/// alive, and its handle. Take it as `QCall(ty): QCall<Type>`.
pub struct QCall<T>(pub T);

impl<T: Argument> Argument for QCall<T> {
    const PARTS: &'static [Ty] = &[Ty::I64, Ty::I64];

    fn take(arguments: &mut Arguments) -> QCall<T> {
        arguments.take::<usize>();
        QCall(arguments.take())
    }
}
