//! Checks the rules that passes and code generation rely on.

use crate::{Atomic, Binary, Block, Callee, Cfg, Dominators, Function, Op, SignatureId, Terminator, Ty, Unary, Value};

/// Checks types, dominance and the shape of exception edges, in the reachable blocks.
pub fn verify(f: &Function) -> Result<(), String> {
    let mut edges = f.blocks.iter().flat_map(|block| block.terminator.edges());
    if f.blocks.is_empty() || edges.any(|edge| edge.target.index() >= f.blocks.len()) {
        return Err("a block is missing".into());
    }
    let cfg = Cfg::new(f);
    let mut verifier = Verifier { f, dominators: Dominators::new(&cfg), cfg: &cfg, homes: vec![None; f.insts.len()] };
    // Blocks are named as the printer names them.
    cfg.order()
        .iter()
        .try_for_each(|&block| verifier.block(block).map_err(|cause| format!("b{}: {cause}", cfg.position(block))))
}

struct Verifier<'a> {
    f: &'a Function,
    cfg: &'a Cfg,
    dominators: Dominators,
    /// The block of each value that has been defined so far.
    homes: Vec<Option<Block>>,
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn all_fit(given: &[Ty], expected: &[Ty]) -> bool {
    given.len() == expected.len() && given.iter().zip(expected).all(|(given, &expected)| given.fits(expected))
}

impl Verifier<'_> {
    fn block(&mut self, block: Block) -> Result<(), String> {
        let f = self.f;
        require(block != Function::ENTRY || self.cfg.incoming(block).is_empty(), "an edge leads to the entry")?;
        for &param in &f[block].params {
            require(f[param].op == Op::Param && f[param].ty.is_some(), "a parameter is an instruction")?;
            self.define(param, block)?;
        }
        let mut call = None;
        for (index, &value) in f[block].insts.iter().enumerate() {
            self.inst(value, block, call)
                .map_err(|cause| format!("instruction {index}, {:?}: {cause}", f[value].op))?;
            match f[value].op {
                Op::Call(..) => call = Some(value),
                Op::Result(_) => {}
                _ => call = None,
            }
        }
        self.terminator(block)
    }

    fn define(&mut self, value: Value, block: Block) -> Result<(), String> {
        require(self.homes[value.index()].replace(block).is_none(), "a value is defined twice")
    }

    fn types(&self, values: &[Value], block: Block) -> Result<Vec<Ty>, String> {
        let ty = |value: &Value| match self.homes.get(value.index()) {
            Some(&Some(home)) if self.dominators.dominates(home, block) => {
                self.f[*value].ty.ok_or_else(|| "an operand defines no value".into())
            }
            _ => Err("a definition does not dominate its use".into()),
        };
        values.iter().map(ty).collect()
    }

    fn inst(&mut self, value: Value, block: Block, call: Option<Value>) -> Result<(), String> {
        let inst = &self.f[value];
        if let Op::Result(index) = inst.op {
            let Some(Op::Call(_, signature)) = call.filter(|&call| inst.args[..] == [call]).map(|call| self.f[call].op)
            else {
                return Err("it does not follow its call".into());
            };
            require(self.f[signature].results.get(usize::from(index)) == inst.ty.as_ref(), "it has the wrong type")?;
        } else {
            let args = self.types(&inst.args, block)?;
            if !self.is_well_typed(inst.op, &args, inst.ty) {
                return Err(format!("it cannot take {args:?} and give {:?}", inst.ty));
            }
        }
        self.define(value, block)
    }

    fn fits_call(&self, callee: Callee, signature: SignatureId, args: &[Ty]) -> bool {
        let signature = &self.f[signature];
        match callee {
            Callee::Direct(_) => all_fit(args, &signature.params),
            Callee::Helper(helper) => {
                let fits_helper =
                    all_fit(&signature.params[..], helper.params()) && *helper.results() == *signature.results;
                all_fit(args, &signature.params) && fits_helper
            }
            Callee::Indirect | Callee::Native => {
                args.split_first().is_some_and(|(address, args)| address.is_word() && all_fit(args, &signature.params))
            }
        }
    }

    fn is_well_typed(&self, op: Op, args: &[Ty], ty: Option<Ty>) -> bool {
        use Ty::*;
        match (op, args, ty) {
            (Op::Const(bits), [], Some(I32)) => i32::try_from(bits).is_ok(),
            (Op::Const(_), [], Some(I64 | F32 | F64)) => true,
            (Op::VectorConst(id), [], Some(V128 | V256 | V512)) => id.index() < self.f.vectors.len(),
            (Op::SlotAddress(slot), [], Some(I64)) => slot.index() < self.f.slots.len(),
            (Op::Symbol(_), [], Some(I64 | Ref))
            | (Op::Thread | Op::Statics(_) | Op::ThreadStatics(_) | Op::DomainStatics(_), [], Some(I64)) => true,
            (Op::Retype, &[from], Some(to)) => from.is_word() && to.is_word(),
            (Op::Binary(Binary::Add | Binary::Sub), &[address, I64], Some(Byref)) => address.is_word(),
            // No other arithmetic may see an address that the collector could change.
            (Op::Unary(_) | Op::Binary(_) | Op::Checked(_), ..) if args.iter().chain(&ty).any(|ty| ty.is_tracked()) => {
                false
            }
            (Op::Unary(op), &[from], Some(to)) => unary_is_well_typed(op, from, to),
            (Op::Binary(op), &[a, b], Some(ty)) if a == ty => match op {
                Binary::Add | Binary::Sub | Binary::Mul | Binary::Div => b == ty && !ty.is_vector(),
                _ => ty.is_integer() && b == if op.is_shift() { I32 } else { ty },
            },
            (Op::Checked(_), &[a, b], Some(ty)) => a == ty && b == ty && ty.is_integer(),
            (Op::Compare(_), &[a, b], Some(I32)) => a.untracked() == b.untracked() && !a.is_vector(),
            (Op::Select, &[condition, a, b], Some(ty)) => condition.is_integer() && a.fits(ty) && b.fits(ty),
            (Op::Vector(op, lanes), &[first, ..], Some(ty)) => {
                op.signature(lanes, if first.is_vector() { first } else { ty }) == (args[..].into(), ty)
            }
            (Op::Machine(id, _), ..) => self.f[id].fields().count() == args.len(),
            (Op::Probe(..), [], None) => true,
            (Op::Variables, _, None) => args.iter().all(|&ty| ty == I64),
            (Op::MultiplyAdd, _, Some(ty @ (F32 | F64))) => args == [ty; 3],
            (Op::Load(mem, ..), [address], Some(ty)) => address.is_word() && mem.ty() == ty,
            (Op::Store(mem, ..), [address, value], None) => address.is_word() && value.fits(mem.ty()),
            (Op::Atomic(op, mem), [address, values @ ..], Some(ty @ (I32 | I64 | Ref))) => {
                let expected = &[ty; 2][..1 + usize::from(op == Atomic::CompareExchange)];
                address.is_word() && mem.ty() == ty && all_fit(values, expected)
            }
            (Op::Copy(..), [_, _], None)
            | (Op::Zero(_) | Op::NullCheck | Op::KeepAlive, [_], None)
            | (Op::InlineCache(..), [_, _], Some(I64 | Ref | Byref)) => args.iter().all(|ty| ty.is_word()),
            (Op::BoundsCheck, [I32, I32] | [I64, I64], None)
            | (Op::Fence(_) | Op::Poll | Op::Landing | Op::InitializeType(_), [], None)
            | (Op::SoleOverride(_), [I64], Some(I64))
            | (Op::New(_), [I64], Some(Ref))
            | (Op::NewVector(_) | Op::NewString, [I64, I64], Some(Ref)) => true,
            (Op::ThrowIf(helper), [condition], None) => condition.is_integer() && helper.params().is_empty(),
            (Op::Call(callee, signature), ..) => {
                self.fits_call(callee, signature, args) && self.f[signature].results.first() == ty.as_ref()
            }
            _ => false,
        }
    }

    fn terminator(&self, block: Block) -> Result<(), String> {
        let f = self.f;
        let terminator = &f[block].terminator;
        for edge in terminator.edges() {
            let params = Vec::from_iter(f[edge.target].params.iter().filter_map(|&param| f[param].ty));
            require(all_fit(&self.types(&edge.args, block)?, &params), "an edge's arguments do not fit its target")?;
        }
        let operands = self.types(terminator.operands(), block)?;
        match terminator {
            Terminator::Jump(_) | Terminator::Unreachable => Ok(()),
            Terminator::Branch(..) => require(operands[0].is_integer(), "a condition is not an integer"),
            Terminator::Switch(_, edges) => {
                require(operands[0] == Ty::I32 && !edges.is_empty(), "a switch needs an `I32` and an edge")
            }
            Terminator::Protect([body, handler]) => {
                require(self.cfg.incoming(body.target).len() == 1, "a protected block has another predecessor")?;
                let lands = f[handler.target].insts.iter().any(|&value| f[value].op == Op::Landing);
                require(lands, "an exception edge leads to no landing")
            }
            Terminator::Return(_) => require(all_fit(&operands, &f.results), "the results have the wrong types"),
            &Terminator::TailCall(callee, signature, _) => {
                let fits = callee != Callee::Native && self.fits_call(callee, signature, &operands);
                require(fits && f[signature].results[..] == f.results, "a tail call has the wrong signature")
            }
        }
    }
}

fn unary_is_well_typed(op: Unary, from: Ty, to: Ty) -> bool {
    use Unary::*;
    let is_float = |ty| matches!(ty, Ty::F32 | Ty::F64);
    match op {
        Neg | Abs => from == to && !to.is_vector(),
        Not | LeadingZeros | TrailingZeros | PopCount | SwapBytes => from == to && to.is_integer(),
        Narrow(mem) => mem.size() < 4 && (from, to) == (Ty::I32, Ty::I32),
        SignExtend | ZeroExtend => (from, to) == (Ty::I32, Ty::I64),
        Truncate => (from, to) == (Ty::I64, Ty::I32),
        SignedToFloat | UnsignedToFloat => from.is_integer() && is_float(to),
        FloatToSigned | FloatToUnsigned => is_float(from) && to.is_integer(),
        FloatToFloat => from != to && is_float(from) && is_float(to),
        Bitcast => from != to && from.mem().size() == to.mem().size(),
        Sqrt | Floor | Ceiling | RoundToZero | RoundToEven => from == to && is_float(to),
    }
}

#[cfg(test)]
mod tests {
    fn error(text: &str) -> String {
        super::verify(&crate::parse(text).unwrap().0).unwrap_err()
    }

    #[test]
    fn refuses_a_use_that_is_not_dominated() {
        let text = "function -> i32\nb0(a: i32):\nbranch a, b1, b2\nb1:\nx: i32 = not a\njump b2\nb2:\nreturn x";
        assert_eq!(error(text), "b2: a definition does not dominate its use");
    }

    #[test]
    fn refuses_mixed_types() {
        assert!(error("b0(a: i32, b: i64):\nx: i64 = add a, b\nreturn").contains("cannot take [I32, I64]"));
    }

    #[test]
    fn refuses_to_lose_track_of_a_pointer() {
        assert!(error("b0(a: ref, b: i64):\nx: i64 = add a, b\nreturn").contains("cannot take [Ref, I64]"));
        assert!(error("b0(a: byref, b: i64):\nstore.i64 b, a\nreturn").contains("cannot take [I64, Byref]"));
        assert!(error("b0(a: byref):\njump b1(a)\nb1(b: ref):\nreturn").contains("do not fit"));
    }

    #[test]
    fn refuses_a_shared_protected_block() {
        let text = "b0:\nprotect b1, b2\nb1:\nreturn\nb2:\nlanding\njump b1";
        assert_eq!(error(text), "b0: a protected block has another predecessor");
    }
}
