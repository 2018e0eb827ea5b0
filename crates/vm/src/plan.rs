//! Calls from Rust that are made often, so that it pays to work out once where their values go.

use claret_abi::{Mem, Ty};
use claret_types::{LoadError, Shape, Type};

use crate::call::widen;
use crate::{Caller, Outgoing, Place, Places, Thread, Thrown, Throws};

enum Step {
    /// A part of an argument, at an offset in it.
    Part { argument: usize, offset: usize, mem: Mem, place: Place },
    /// The address of a large argument, which the callee may change.
    Address { argument: usize, place: Place },
}

pub struct CallPlan {
    steps: Box<[Step]>,
    /// Where the address for a large result goes.
    buffer: Option<Place>,
    results: Box<[(usize, Mem, Place)]>,
    stack_size: usize,
}

impl CallPlan {
    /// `parameters` includes `this`.
    pub fn new(parameters: &[Type], result: Type) -> Result<CallPlan, LoadError> {
        let (mut places, mut steps) = (Places::default(), Vec::new());
        for (argument, parameter) in parameters.iter().enumerate() {
            let shape = parameter.shape()?;
            for (offset, mem) in shape.parts() {
                steps.push(Step::Part { argument, offset: offset as usize, mem, place: places.argument(mem.ty()) });
            }
            if let Shape::Memory(_) = shape {
                steps.push(Step::Address { argument, place: places.argument(Ty::I64) });
            }
        }
        let (shape, mut returned) = (result.shape()?, Places::default());
        let buffer = matches!(shape, Shape::Memory(_)).then(|| places.argument(Ty::I64));
        let results = shape.parts().map(|(offset, mem)| (offset as usize, mem, returned.managed_result(mem.ty())));
        Ok(CallPlan { steps: steps.into(), buffer, results: results.collect(), stack_size: places.stack_size() })
    }

    /// # Safety
    /// `code` must take the plan's parameters. `arguments` must be the addresses of the caller's own copies of their
    /// values, and `result` that of room for the result, all on its stack.
    #[inline]
    pub unsafe fn call(&self, cx: &Thread, code: usize, arguments: &[usize], result: usize) -> Throws<()> {
        let mut call = Outgoing::default();
        call.reserve(self.stack_size);
        // SAFETY: the caller's promise; every place holds at least a word.
        unsafe {
            for step in &self.steps {
                match *step {
                    Step::Part { argument, offset, mem, place } => {
                        widen(mem, (arguments[argument] + offset) as *const u8, call.register(place));
                    }
                    Step::Address { argument, place } => {
                        call.register(place).cast::<usize>().write(arguments[argument])
                    }
                }
            }
            self.buffer.into_iter().for_each(|place| call.register(place).cast::<usize>().write(result));
            if !call.call_from(cx, code, Caller::Runtime) {
                return Err(Thrown(cx.exception_in_flight()));
            }
            for &(offset, mem, place) in &self.results {
                call.register(place).copy_to((result + offset) as *mut u8, mem.size() as usize);
            }
        }
        Ok(())
    }
}
