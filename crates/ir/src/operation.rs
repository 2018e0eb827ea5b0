//! One operation apart from its function.

use claret_isa::Instruction;
use smallvec::SmallVec;

use crate::{Access, Barrier, Function, Inst, InstructionId, Op, Signature, Terminator, Ty, Types, Value, Values};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    op: Op,
    instruction: Option<Instruction>,
    operands: SmallVec<[Ty; 4]>,
    result: Option<Ty>,
}

impl Operation {
    /// The most operands that one has.
    pub const MOST_OPERANDS: usize = 4;

    /// It must mean the same whether or not its operands are constants.
    pub fn of(f: &Function, value: Value) -> Operation {
        let (op, instruction) = match f[value].op {
            Op::Machine(id, touch) => (Op::Machine(InstructionId(0), touch), Some(f[id])),
            op => (op, None),
        };
        Operation {
            op,
            instruction,
            operands: f[value].args.iter().map(|&arg| f.ty(arg)).collect(),
            result: f[value].ty,
        }
    }

    /// It takes the address for the result, and then that of each operand. It calls nothing and names no symbol.
    pub fn function(&self) -> Function {
        let mut f = Function::new(&Signature {
            params: Types::from_elem(Ty::I64, 1 + self.operands.len()),
            results: Types::new(),
        });
        f.instructions.extend(self.instruction);
        let addresses = f[Function::ENTRY].params.clone();
        let mut append = |op, args: &[Value], ty| {
            f.append(Function::ENTRY, Inst { op, args: args.into(), ty, site: Default::default() })
        };
        let load = |(&ty, &address): (&Ty, &Value)| append(Op::Load(ty.mem(), 0, Access::Plain), &[address], Some(ty));
        let args = Values::from_iter(self.operands.iter().zip(&addresses[1..]).map(load));
        let result = append(self.op, &args, self.result);
        if let Some(ty) = self.result {
            append(Op::Store(ty.mem(), 0, Barrier::None, Access::Plain), &[addresses[0], result], None);
        }
        f[Function::ENTRY].terminator = Terminator::Return(Values::new());
        f
    }
}
