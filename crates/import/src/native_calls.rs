//! Calls to C, by the platform's convention. Arguments are blittable here: stubs have marshalled the rest.

use claret_abi::{Mem, Places, TRANSITION_RECORD_SIZE};
use claret_ir::{Access, Barrier, Callee, Helper, SlotData, Ty, Unary, Value, Values};
use claret_types::{Passed, Passing, Shape, Signature, Type, Way};

use crate::item::{Item, Place};
use crate::method::Importer;
use crate::{Error, Result};

/// Each word of the stack arguments takes an instruction.
const MAX_STACK_BYTES: usize = 1 << 16;

/// The values of a call, in the order in which the code generator gives them their places.
#[derive(Default)]
struct Assignment {
    integers: Values,
    vectors: Values,
    stack: Values,
}

impl Importer<'_> {
    pub fn call_native(&mut self, address: Value, signature: &Signature, arguments: Vec<Item>) -> Result<()> {
        let this = (arguments.len() > signature.params.len()).then_some(self.core().isize);
        let types = Vec::from_iter(this.into_iter().chain(signature.params.iter().copied()));
        let passing = Passing::c(types.iter().copied(), signature.ret)?;
        if passing.stack_size > MAX_STACK_BYTES {
            return Err(Error::Invalid("a native call passes more than 64 KB by value"));
        }
        let mut assignment = Assignment::default();
        let buffer = if is_struct(signature.ret)? { Some(self.word_buffer(signature.ret)?) } else { None };
        let results = match &passing.result.way {
            Way::Parts(parts) => &parts[..],
            Way::Address(place) => {
                self.assign_to(&mut assignment, buffer.expect("only a struct is returned so"), *place);
                &[]
            }
            Way::OnStack(_) => unreachable!("only an argument is passed so"),
        };
        for ((item, ty), passed) in arguments.into_iter().zip(types).zip(&passing.arguments) {
            self.assign(&mut assignment, item, ty, passed)?;
        }
        // The code generator puts integers on the stack once their registers are taken.
        if !assignment.stack.is_empty() {
            assignment.integers.resize(Places::with_spare().integer_registers(), self.b.i64(0));
        }
        // The collector knows the frame as it is at the transition, so nothing that it follows may die after that.
        let args = [&[address], &assignment.integers[..], &assignment.vectors, &assignment.stack].concat();
        let args = Vec::from_iter(args.into_iter().map(|arg| self.b.number(arg)));

        self.b.null_check(address);
        let record = SlotData { observed: true, ..SlotData::plain(TRANSITION_RECORD_SIZE, 8) };
        let record = (!signature.suppresses_gc_transition()).then(|| self.b.slot(record));
        if let Some(record) = record {
            self.b.call_helper(Helper::EnterNative, &[record]);
        }
        let values =
            self.b.call(Callee::Native, &args, &Vec::from_iter(results.iter().map(|part| part.mem.ty().untracked())));
        if let Some(record) = record {
            self.b.call_helper(Helper::LeaveNative, &[record]);
        }

        if let Some(buffer) = buffer {
            for (&value, part) in values.iter().zip(results) {
                self.b.store(part.mem, buffer, part.offset, value, Barrier::None);
            }
            let result = self.load(signature.ret, Place::in_frame(buffer))?;
            self.stack.push(result);
        } else if let [part] = results {
            let result = self.narrow(values[0], part.mem);
            let result = self.b.retype(result, part.mem.ty());
            self.stack.push(result.into());
        }
        Ok(())
    }

    /// A temporary for a struct, in whole words.
    fn word_buffer(&mut self, ty: Type) -> Result<Value> {
        let (size, align) = ty.storage()?;
        Ok(self.b.slot(SlotData::plain(size.next_multiple_of(8), align.max(8))))
    }

    fn assign(&mut self, assignment: &mut Assignment, item: Item, ty: Type, passed: &Passed) -> Result<()> {
        if let Way::Parts(parts) = &passed.way
            && let [part] = parts[..]
            && !is_struct(ty)?
        {
            self.assign_to(assignment, item.value()?, part.place);
            return Ok(());
        }
        let buffer = self.word_buffer(ty)?;
        self.store(ty, Place::in_frame(buffer), item)?;
        if let Way::Parts(parts) = &passed.way {
            for &part in parts {
                let value = self.b.load(part.mem, buffer, part.offset, Access::Plain);
                self.assign_to(assignment, value, part.place);
            }
        } else if let Way::Address(place) = passed.way {
            self.assign_to(assignment, buffer, place);
        } else {
            for offset in (0..passed.size).step_by(8) {
                assignment.stack.push(self.b.load(Mem::I64, buffer, offset, Access::Plain));
            }
        }
        Ok(())
    }

    fn assign_to(&mut self, assignment: &mut Assignment, value: Value, place: claret_abi::Place) {
        match (place, self.b.ty(value)) {
            (claret_abi::Place::Integer(index), _) => {
                while assignment.integers.len() <= index {
                    assignment.integers.push(self.b.i64(0));
                }
                assignment.integers[index] = value;
            }
            (claret_abi::Place::Vector(_), _) => assignment.vectors.push(value),
            (_, Ty::F32) => assignment.stack.push(self.b.unary(Unary::Bitcast, value, Ty::I32)),
            (_, Ty::F64) => assignment.stack.push(self.b.unary(Unary::Bitcast, value, Ty::I64)),
            _ => assignment.stack.push(value),
        }
    }
}

fn is_struct(ty: Type) -> Result<bool> {
    Ok(matches!(ty.shape()?, Shape::Parts(_) | Shape::Memory(_)))
}
