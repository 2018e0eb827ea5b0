//! Removes the instructions and parameters that nothing required depends on.
//!
//! Liveness spreads from required instructions and terminators, so dead cycles go too. An argument is live only
//! if its parameter is. Stores that nothing reads are promotion's to remove.

use claret_ir::{Function, Op, Value};

use crate::Editor;

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let f = &*e.f;
    let mut params = vec![(Function::ENTRY, 0); f.insts.len()];
    let mut pending: Vec<Value> = Vec::new();
    for &block in cfg.order() {
        for (index, param) in f[block].params.iter().enumerate() {
            params[param.index()] = (block, index as u32);
        }
        pending.extend(f[block].insts.iter().filter(|&&value| f[value].op.effects().required));
        pending.extend(f[block].terminator.operands());
    }
    let mut is_live = vec![false; f.insts.len()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_live[value.index()], true) {
            continue;
        }
        if f[value].op == Op::Param {
            let (block, index) = params[value.index()];
            pending.extend(cfg.incoming(block).iter().map(|&edge| f[edge].args[index as usize]));
        } else {
            pending.extend(&f[value].args);
        }
    }

    let mut changed = false;
    for &block in cfg.order() {
        let size = |e: &Editor| e.f[block].insts.len() + e.f[block].params.len();
        let before = size(e);
        e.f[block].insts.retain(|value| is_live[value.index()]);
        e.retain_params(&cfg, block, |_, param| is_live[param.index()]);
        changed |= size(e) != before;
    }
    changed
}
