//! Calls, and their exception edges.

use claret_abi::ThreadContext;
use claret_ir::{Callee, Helper, Op, SignatureId, Ty, Value};
use cranelift_codegen::ir::{self, BlockArg, ExceptionTableData, ExceptionTableItem, InstBuilder};
use cranelift_codegen::isa::CallConv;

use super::memory::CHECKED;
use super::{Lowering, Operands, machine_type};
use crate::Target;

pub(super) fn signature(call_conv: CallConv, params: &[Ty], results: &[Ty]) -> ir::Signature {
    let list = |types: &[Ty]| types.iter().map(|&ty| ir::AbiParam::new(machine_type(ty))).collect();
    ir::Signature { params: list(params), returns: list(results), call_conv }
}

#[derive(Clone, Copy)]
enum Destination {
    Known(ir::FuncRef),
    Computed(ir::Value),
}

impl<'a> Lowering<'a> {
    pub(super) fn call(&mut self, callee: Callee, signature: SignatureId, args: &[Value]) -> Operands {
        let (signature, args) = (&self.f[signature], self.all(args));
        self.emit_call(callee, &signature.params, &signature.results, &args)
    }

    pub(super) fn call_helper(&mut self, helper: Helper, args: &[ir::Value]) -> Operands {
        self.emit_call(Callee::Helper(helper), helper.params(), helper.results(), args)
    }

    pub(super) fn tail_call(&mut self, callee: Callee, signature: SignatureId, args: &[Value]) {
        let (signature, args) = (&self.f[signature], self.all(args));
        let signature = self.import_signature(callee, &signature.params, &signature.results);
        match self.destination(callee, signature, &args) {
            Destination::Known(function) => self.pos.ins().return_call(function, &args),
            Destination::Computed(address) => self.pos.ins().return_call_indirect(signature, address, &args[1..]),
        };
    }

    fn emit_call(&mut self, callee: Callee, params: &'a [Ty], results: &'a [Ty], args: &[ir::Value]) -> Operands {
        let signature = self.import_signature(callee, params, results);
        if callee == Callee::Native && params.iter().any(|ty| !ty.is_integer()) {
            return self.call_variadic(signature, args);
        }
        let destination = self.destination(callee, signature, args);
        let throws = Op::Call(callee, SignatureId::default()).effects().throws;
        let Some(handler) = self.handler.filter(|_| throws) else {
            let call = match destination {
                Destination::Known(function) => self.pos.ins().call(function, args),
                Destination::Computed(address) => self.pos.ins().call_indirect(signature, address, &args[1..]),
            };
            return self.pos.func.dfg.inst_results(call).into();
        };

        let next = self.new_block(self.cold);
        let dfg = &mut self.pos.func.dfg;
        let values = results.iter().map(|&ty| dfg.append_block_param(next, machine_type(ty))).collect();
        let returned = (0..results.len() as u32).map(BlockArg::TryCallRet);
        let normal = ir::BlockCall::new(next, returned, &mut dfg.value_lists);
        let exceptional = ExceptionTableItem::Default(ir::BlockCall::new(handler, [], &mut dfg.value_lists));
        let table = dfg.exception_tables.push(ExceptionTableData::new(signature, normal, [exceptional]));
        match destination {
            Destination::Known(function) => self.pos.ins().try_call(function, args, table),
            Destination::Computed(address) => self.pos.ins().try_call_indirect(address, &args[1..], table),
        };
        self.switch_to(next);
        values
    }

    /// A variadic function must be told in `al` that vector registers have arguments, and its declaration does not say
    /// whether it is one. Cranelift cannot set that register, so the call goes through a routine that does.
    fn call_variadic(&mut self, signature: ir::SigRef, args: &[ir::Value]) -> Operands {
        let thread = self.thread();
        self.pos.ins().store(CHECKED, args[0], thread, ThreadContext::NATIVE_CALLEE as i32);
        let routine = self.import_function(Target::Helper(Helper::CallVariadic), signature);
        let call = self.pos.ins().call(routine, &args[1..]);
        self.pos.func.dfg.inst_results(call).into()
    }

    fn import_signature(&mut self, callee: Callee, params: &'a [Ty], results: &'a [Ty]) -> ir::SigRef {
        let convention = match callee {
            Callee::Native => CallConv::SystemV,
            Callee::Helper(Helper::Poll) => CallConv::PreserveAll,
            // An exception edge from this convention keeps no register, so the unwinder restores none.
            Callee::Direct(_) | Callee::Helper(_) | Callee::Indirect => CallConv::Tail,
        };
        let import = || self.pos.func.import_signature(signature(convention, params, results));
        *self.signatures.entry((convention, params, results)).or_insert_with(import)
    }

    fn destination(&mut self, callee: Callee, signature: ir::SigRef, args: &[ir::Value]) -> Destination {
        let target = match callee {
            Callee::Direct(symbol) => Target::Symbol(symbol),
            Callee::Helper(helper) => Target::Helper(helper),
            Callee::Indirect | Callee::Native => return Destination::Computed(args[0]),
        };
        Destination::Known(self.import_function(target, signature))
    }

    fn import_function(&mut self, target: Target, signature: ir::SigRef) -> ir::FuncRef {
        let func = &mut *self.pos.func;
        *self.functions.entry((target, signature)).or_insert_with(|| {
            let name = ir::ExternalName::User(func.declare_imported_user_function(target.name()));
            func.import_function(ir::ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }
}
