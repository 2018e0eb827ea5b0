//! How far a vector loop may go without its checks.

use claret_ir::{Binary, Cond, Op, Ty, Value};
use rustc_hash::FxHashMap;

use super::plan::{Kind, Plan};
use crate::Editor;

/// An address below this may be an offset from null, where an access must throw.
const NEAR_NULL: i64 = 1 << 16;

fn choose(e: &mut Editor, cond: Cond, compared: [Value; 2], yes: Value, no: Value) -> Value {
    let holds = e.emit(Op::Compare(cond), &compared, Ty::I32);
    e.emit(Op::Select, &[holds, yes, no], Ty::I32)
}

/// How many iterations, from the first, can run in any grouping and leave one over. It is unsigned.
pub fn safe_iterations(e: &mut Editor, plan: &Plan, start: Value) -> Value {
    let zero = e.zero(Ty::I32);
    let all = e.binary(Binary::Sub, plan.limit, start);
    let all_but_one = e.binary_with(Binary::Sub, all, 1);
    let mut count = choose(e, Cond::Lt, [start, plan.limit], all_but_one, zero);
    // As they are in the first iteration.
    let mut values = FxHashMap::from_iter([(e.f[plan.block].params[plan.counter], start)]);
    let mut accesses: Vec<(Value, bool)> = Vec::new();
    for value in e.f[plan.block].insts.clone() {
        let inst = e.f[value].clone();
        let args = Vec::from_iter(inst.args.iter().map(|arg| *values.get(arg).unwrap_or(arg)));
        match (inst.op, inst.ty) {
            (op, Some(ty)) if matches!(plan.kind(value), Kind::Linear(_)) => {
                values.insert(value, e.emit(op, &args, ty));
            }
            (Op::BoundsCheck, _) => {
                let room = e.binary(Binary::Sub, args[1], args[0]);
                let room = choose(e, Cond::LtUn, [args[0], args[1]], room, zero);
                count = choose(e, Cond::LtUn, [count, room], count, room);
            }
            (Op::NullCheck, _) => {
                // As it is signed, an address that would wrap round to null is below it too.
                let near_null = e.number(Ty::I64, NEAR_NULL);
                count = choose(e, Cond::Lt, [args[0], near_null], zero, count);
            }
            (Op::Load(_, offset, _) | Op::Store(_, offset, ..), ty) => {
                let (address, is_store) = (e.binary_with(Binary::Add, args[0], offset), ty.is_none());
                for &(other, _) in accesses.iter().filter(|other| other.1 || is_store) {
                    let distance = e.distance(address, other);
                    let reach = i64::from(e.options.vector.size()) - 1;
                    let biased = e.binary_with(Binary::Add, distance, reach);
                    let [none, near] = [0, 2 * reach + 1].map(|bytes| e.number(Ty::I64, bytes));
                    let if_apart = choose(e, Cond::LtUn, [biased, near], zero, count);
                    count = choose(e, Cond::Eq, [distance, none], count, if_apart);
                }
                accesses.push((address, is_store));
            }
            _ => {}
        }
    }
    count
}
