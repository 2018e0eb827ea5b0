//! Taking a managed call of any signature in Rust: the reverse of [`Thread::invoke`].

use claret_abi::Ty;
use claret_types::{Shape, Signature};
use smallvec::SmallVec;

use crate::call::widen;
use crate::{Places, Registers, Thread, Throws, Word};

/// A call, with its values in memory that the collector scans.
pub struct Received<'a> {
    pub this: Option<Word>,
    /// The addresses of the values.
    pub arguments: &'a [usize],
    /// The address of room for the result.
    pub result: usize,
}

impl Thread {
    /// # Safety
    /// The registers must be those of a call with this signature.
    pub unsafe fn receive(
        &self,
        signature: &Signature,
        registers: &mut Registers,
        work: impl FnOnce(Received) -> Throws<()>,
    ) -> Throws<()> {
        let shapes = signature.params.iter().map(|param| param.shape()).collect::<Result<SmallVec<[_; 8]>, _>>()?;
        let (result_shape, top) = (signature.ret.shape()?, self.context.side_stack_top.get());
        let mut places = Places::default();
        // SAFETY: the caller's promise; each buffer has its value's size.
        unsafe {
            let mut next = |ty| registers.incoming(places.argument(ty));
            let this = signature.has_this.then(|| next(Ty::I64).cast::<usize>().read().into());
            let mut address = |shape: Shape, is_given: bool| {
                if let Shape::Memory(_) = shape {
                    return next(Ty::I64).cast::<usize>().read();
                }
                let buffer = self.push_on_side_stack(shape.size() as usize);
                for (offset, mem) in shape.parts().filter(|_| is_given) {
                    next(mem.ty()).copy_to((buffer + offset as usize) as *mut u8, mem.size() as usize);
                }
                buffer
            };
            let arguments = SmallVec::<[usize; 8]>::from_iter(shapes.iter().map(|&shape| address(shape, true)));
            let result = address(result_shape, false);
            registers.pop_on_return(places.stack_size());
            let outcome = work(Received { this, arguments: &arguments, result });
            let mut places = Places::default();
            for (offset, mem) in result_shape.parts() {
                widen(
                    mem,
                    (result + offset as usize) as *const u8,
                    registers.incoming(places.managed_result(mem.ty())),
                );
            }
            self.context.side_stack_top.set(top);
            outcome
        }
    }
}
