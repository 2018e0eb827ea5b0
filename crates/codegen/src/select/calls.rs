//! Calls, returns and parameters.

use claret_abi::Places;
use claret_abi::reference_map::LINK_SIZE;
use claret_ir::{self as ir, Helper, Op, SignatureId, Ty, Value};
use smallvec::SmallVec;

use super::Selector;
use crate::Target;
use crate::inst::{Address, Base, Callee, Inst};
use crate::machine::{Register, Role, Traits, Virtual};
use crate::target::registers::{self, CELL};

type Virtuals = SmallVec<[Virtual; 8]>;

fn result_register(place: claret_abi::Place) -> Register {
    registers::of_place(place).expect("every result has a register")
}

impl Selector<'_> {
    fn all(&mut self, values: &[Value]) -> Virtuals {
        values.iter().map(|&value| self.value(value)).collect()
    }

    pub fn receive_parameters(&mut self) {
        let (f, mut places, mut on_stack) = (self.f, Places::default(), Vec::new());
        let params = &f[ir::Function::ENTRY].params;
        for &param in params {
            let is_cell = f.takes_type_arguments && params.last() == Some(&param);
            let place = if is_cell { Ok(CELL) } else { registers::of_place(places.argument(f.ty(param))) };
            match (place, self.virtuals[param.index()]) {
                (Ok(register), Some(wanted)) => _ = self.fixed(wanted, Role::Result, register),
                (Err(offset), Some(wanted)) => on_stack.push((wanted, f.ty(param), offset)),
                (_, None) => {}
            }
        }
        self.push(Inst::Nothing, Traits::empty());
        for (wanted, ty, offset) in on_stack {
            self.aliases[wanted.index()] = self.load_from(ty.mem(), Address::new(Base::Incoming, offset));
            if ty.is_tracked() {
                self.out.function.tracked_arguments.push((LINK_SIZE as i32 + offset, ty));
            }
        }
        self.out.function.stack_size = places.stack_size() as u32;
    }

    pub fn leave(&mut self, values: &[Value]) {
        let mut places = Places::default();
        for &value in values {
            let (register, value) = (result_register(places.managed_result(self.f.ty(value))), self.value(value));
            self.fixed(value, Role::Use, register);
        }
        self.push(Inst::Return, Traits::empty());
    }

    /// Stores the stack arguments, and begins an instruction with the others. Gives the size of the former.
    fn pass(&mut self, callee: ir::Callee, params: &[Ty], args: &[Virtual]) -> (Callee, u32) {
        let (address, args) = args.split_at(args.len() - params.len());
        let mut places = if callee == ir::Callee::Native { Places::with_spare() } else { Places::default() };
        let placed = params.iter().map(|&ty| registers::of_place(places.argument(ty)));
        let placed = SmallVec::<[Result<Register, i32>; 8]>::from_iter(placed);
        let stack_size = places.stack_size() as u32;
        if stack_size > 0 {
            self.push(Inst::MoveStack(-(stack_size as i32)), Traits::NEEDS_FRAME);
            // From the top down, so that many cannot step over the stack's guard.
            for ((place, ty), &arg) in placed.iter().zip(params).zip(args).rev() {
                if let &Err(offset) = place {
                    self.store_to(ty.mem(), Address::new(Base::Outgoing, offset), arg);
                }
            }
        }
        let mut vectors = 0;
        for (place, &arg) in placed.iter().zip(args) {
            if let &Ok(register) = place {
                self.fixed(arg, Role::Use, register);
                vectors += i32::from(registers::is_vector(register));
            }
        }
        // A variadic function must be told how many, and its declaration does not say whether it is one.
        if let (ir::Callee::Native, Some(register)) = (callee, registers::VECTOR_COUNT) {
            let count = self.number(vectors);
            self.fixed(count, Role::Use, register);
        }
        self.out.calls_managed_code |= matches!(callee, ir::Callee::Direct(_) | ir::Callee::Indirect);
        let callee = match callee {
            ir::Callee::Direct(symbol) => Callee::Known(Target::Symbol(symbol)),
            ir::Callee::Helper(helper) => Callee::Known(Target::Helper(helper)),
            ir::Callee::Indirect | ir::Callee::Native => {
                self.fixed(address[0], Role::Use, CELL);
                Callee::Computed
            }
        };
        (callee, stack_size)
    }

    fn call_with(&mut self, callee: ir::Callee, params: &[Ty], results: &[Ty], args: &[Virtual]) -> Virtuals {
        let (is_native, effects) = (callee == ir::Callee::Native, Op::Call(callee, SignatureId::default()).effects());
        // During a call of C, the frame is taken to be at the transition before it.
        let traits = if effects.collects && !is_native { Traits::CALLS | Traits::STOPS } else { Traits::CALLS };
        let (callee, stack_size) = self.pass(callee, params, args);
        let (mut places, mut values) = (Places::default(), Virtuals::new());
        for &ty in results {
            let (place, value) =
                (if is_native { places.c_result(ty) } else { places.managed_result(ty) }, self.new_of(ty));
            self.fixed(value, Role::Result, result_register(place));
            values.push(value);
        }
        self.push(Inst::Call { callee, site: self.site, throws: effects.throws }, traits);
        // Managed code pops its own.
        if is_native && stack_size > 0 {
            self.push(Inst::MoveStack(stack_size as i32), Traits::NEEDS_FRAME);
        }
        values
    }

    pub fn call_helper(&mut self, helper: Helper, args: &[Virtual]) -> Option<Virtual> {
        self.call_with(ir::Callee::Helper(helper), helper.params(), helper.results(), args).first().copied()
    }

    /// Gives its first result.
    pub fn call(&mut self, callee: ir::Callee, signature: SignatureId, args: &[Value]) -> Option<Virtual> {
        match callee {
            #[cfg(target_arch = "x86_64")]
            ir::Callee::Helper(Helper::DivideWide) => return Some(self.divide_wide(args)),
            ir::Callee::Helper(Helper::Poll) => {
                self.poll();
                return None;
            }
            _ => {}
        }
        let (signature, args) = (&self.f[signature], self.all(args));
        let values = self.call_with(callee, &signature.params, &signature.results, &args);
        for (index, wanted) in std::mem::take(&mut self.results) {
            self.aliases[wanted.index()] = values[usize::from(index)];
        }
        values.first().copied()
    }

    pub fn tail_call(&mut self, callee: ir::Callee, signature: SignatureId, args: &[Value]) {
        let args = self.all(args);
        let (callee, stack_size) = self.pass(callee, &self.f[signature].params, &args);
        // A cycle of tail calls polls in its prologues.
        self.out.calls_managed_code = true;
        self.push(Inst::TailCall { callee, stack_size }, Traits::NEEDS_FRAME);
    }
}
