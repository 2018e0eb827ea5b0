//! Calls to C, by the System V convention. Arguments are blittable here: stubs have marshalled the rest.

use claret_abi::{INTEGER_ARGUMENT_REGISTERS, TRANSITION_RECORD_SIZE, VECTOR_ARGUMENT_REGISTERS};
use claret_ir::{Access, Barrier, Callee, Helper, Ty, Unary, Value, Values};
use claret_types::{CShape, Signature, Type};

use crate::item::{Item, Place};
use crate::method::Importer;
use crate::{Error, Result};

/// Each word of the stack arguments takes an instruction.
const MAX_STACK_BYTES: usize = 1 << 16;

#[derive(Default)]
struct Assignment {
    integers: Values,
    vectors: Values,
    stack: Values,
}

impl Assignment {
    fn fits(&self, types: &[Ty]) -> bool {
        let integers = types.iter().filter(|ty| ty.is_integer()).count();
        self.integers.len() + integers <= INTEGER_ARGUMENT_REGISTERS
            && self.vectors.len() + types.len() - integers <= VECTOR_ARGUMENT_REGISTERS
    }

    fn push(&mut self, value: Value, ty: Ty) {
        if ty.is_integer() { self.integers.push(value) } else { self.vectors.push(value) }
    }
}

impl Importer<'_> {
    pub fn call_native(&mut self, address: Value, signature: &Signature, arguments: Vec<Item>) -> Result<()> {
        let result_shape = signature.ret.c_shape()?;
        let mut assignment = Assignment::default();
        let buffer = match result_shape {
            CShape::Registers(_) | CShape::Memory => Some(self.word_buffer(signature.ret)?),
            CShape::Void | CShape::Scalar(_) => None,
        };
        assignment.integers.extend(buffer.filter(|_| matches!(result_shape, CShape::Memory)));
        let this = (arguments.len() > signature.params.len()).then_some(self.core().isize);
        for (item, ty) in arguments.into_iter().zip(this.into_iter().chain(signature.params.iter().copied())) {
            self.assign(&mut assignment, item, ty)?;
        }
        // The code generator puts integers on the stack once their registers are taken.
        if !assignment.stack.is_empty() {
            assignment.integers.resize(INTEGER_ARGUMENT_REGISTERS, self.b.i64(0));
        }
        let args = [&[address], &assignment.integers[..], &assignment.vectors, &assignment.stack].concat();
        let results = match result_shape {
            CShape::Scalar(mem) => vec![mem.ty()],
            CShape::Registers(types) => types.to_vec(),
            CShape::Void | CShape::Memory => Vec::new(),
        };

        self.b.null_check(address);
        let record = (!signature.suppresses_gc_transition()).then(|| self.b.slot(TRANSITION_RECORD_SIZE, 8, true));
        record.into_iter().for_each(|record| _ = self.b.call_helper(Helper::EnterNative, &[record]));
        let values = self.b.call(Callee::Native, &args, &results);
        record.into_iter().for_each(|record| _ = self.b.call_helper(Helper::LeaveNative, &[record]));

        if let CShape::Scalar(mem) = result_shape {
            let result = self.narrow(values[0], mem);
            self.stack.push(result.into());
        } else if let Some(buffer) = buffer {
            for (index, (&value, ty)) in values.iter().zip(results).enumerate() {
                self.b.store(ty.mem(), buffer, 8 * index as u32, value, Barrier::None);
            }
            let result = self.load(signature.ret, Place::in_frame(buffer))?;
            self.stack.push(result);
        }
        Ok(())
    }

    /// A temporary for a struct, in whole words.
    fn word_buffer(&mut self, ty: Type) -> Result<Value> {
        let (size, align) = ty.storage()?;
        Ok(self.b.slot(size.next_multiple_of(8), align.max(8), false))
    }

    fn assign(&mut self, assignment: &mut Assignment, item: Item, ty: Type) -> Result<()> {
        let shape = ty.c_shape()?;
        if let CShape::Scalar(mem) = shape {
            let value = item.value()?;
            match mem.ty() {
                ty if assignment.fits(&[ty]) => assignment.push(value, ty),
                Ty::F32 => assignment.stack.push(self.b.unary(Unary::Bitcast, value, Ty::I32)),
                Ty::F64 => assignment.stack.push(self.b.unary(Unary::Bitcast, value, Ty::I64)),
                _ => assignment.stack.push(value),
            }
            return Ok(());
        }
        if 8 * assignment.stack.len() + ty.storage()?.0 as usize > MAX_STACK_BYTES {
            return Err(Error::Invalid("a native call passes more than 64 KB by value"));
        }
        let buffer = self.word_buffer(ty)?;
        self.store(ty, Place::in_frame(buffer), item)?;
        let mut word = |index: usize, ty: Ty| self.b.load(ty.mem(), buffer, 8 * index as u32, Access::Plain);
        match shape {
            CShape::Registers(types) if assignment.fits(types) => {
                types.iter().enumerate().for_each(|(index, &ty)| assignment.push(word(index, ty), ty));
            }
            _ => assignment.stack.extend((0..ty.storage()?.0.div_ceil(8) as usize).map(|index| word(index, Ty::I64))),
        }
        Ok(())
    }
}
