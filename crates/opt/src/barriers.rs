//! Drops the card marks that cannot record a reference from an old object to a young one.
//!
//! An object is young until something may collect, so this pass must follow any that adds or moves such a thing.

use claret_abi::object::{self, MAX_INLINE_ALLOCATION, VECTOR_BASE_SIZE};
use claret_ir::{Access, Barrier, Function, Op, Value};

use crate::{Editor, alias};

pub fn run(e: &mut Editor) -> bool {
    let (cfg, f) = (e.cfg(), &mut *e.f);
    // By block, the object that is known to be young at its end. A block not yet visited has none.
    let mut exits: Vec<Option<Value>> = vec![None; f.blocks.len()];
    let mut changed = false;
    for &block in cfg.order() {
        let entries = cfg.incoming(block).iter().map(|edge| exits[edge.from.index()]);
        let mut young = entries.reduce(|a, b| a.filter(|_| a == b)).flatten();
        for index in 0..f[block].insts.len() {
            let value = f[block].insts[index];
            let op = match f[value].op {
                Op::Store(mem, offset, barrier, access) => {
                    Op::Store(mem, offset, needed(f, value, barrier, young), access)
                }
                Op::Copy(size, barrier) => Op::Copy(size, needed(f, value, barrier, young)),
                op => op,
            };
            changed |= std::mem::replace(&mut f[value].op, op) != op;
            if op.effects().collects || op == Op::Landing {
                young = is_small_allocation(f, value).then_some(value);
            }
        }
        exits[block.index()] = young;
    }
    changed
}

/// Nothing is assumed about where a large object starts its life.
fn is_small_allocation(f: &Function, value: Value) -> bool {
    let size = match f[value].op {
        Op::New(size) => Some(size as usize),
        Op::NewVector(element_size) => {
            let length = f.integer(f[value].args[1]).and_then(|length| u16::try_from(length).ok());
            length.map(|length| object::size(VECTOR_BASE_SIZE, element_size, length.into()))
        }
        _ => None,
    };
    size.is_some_and(|size| size <= MAX_INLINE_ALLOCATION)
}

fn needed(f: &Function, write: Value, barrier: Barrier, young: Option<Value>) -> Barrier {
    let args = &f[write].args;
    // A literal needs its barrier like any object: it may be younger than what it is stored in.
    let stores_null = matches!((f[write].op, f[args[1]].op), (Op::Store(..), Op::Const(0)));
    if barrier == Barrier::None || stores_null {
        return Barrier::None;
    }
    let access = if let Op::Store(.., access) = f[write].op { access } else { Access::Plain };
    let root = alias::root(f, args[0], access);
    match f[root].op {
        Op::SlotAddress(_) | Op::ThreadStatics(_) => Barrier::None,
        Op::Statics(_) | Op::DomainStatics(_) => Barrier::Shared,
        _ if young == Some(root) || barrier == Barrier::Shared => Barrier::Shared,
        Op::New(_) | Op::NewVector(_) => Barrier::Heap,
        _ => barrier,
    }
}
