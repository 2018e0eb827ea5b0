//! Turns slots, and objects that never leave the function, into SSA values.
//!
//! Memory qualifies when its address is only offset by constants, loaded from and written to. Nothing else can
//! then see it, so its loads and stores may become uses and definitions of its parts, and stores that no load
//! overlaps may go. An object's address never passes through a parameter, so only its latest instance is in use.
//! Memory that is the source of a copy stays until that copy is gone.
//!
//! A handler sees the values from before its protected block, which the IR's rules make the same as the memory.

mod parts;
mod phis;

use std::ops::Range;

use claret_ir::{Access, Binary, Block, Mem, Op, Ty, Unary, Value};

use crate::Editor;
use parts::{Layout, Part};

/// A slot's address may be kept in another slot, and so on. Each round frees one level.
const MAX_ROUNDS: usize = 4;

pub fn run(e: &mut Editor) -> bool {
    let mut changed = false;
    for _ in 0..MAX_ROUNDS {
        let Some(layout) = Layout::new(e) else { break };
        let phis = phis::place(e, &layout);
        let current = vec![None; layout.parts.len()];
        let mut renamer = Renamer { e, layout: &layout, current, undo: Vec::new(), freed_address: false };
        renamer.rename(&phis);
        changed = true;
        if !renamer.freed_address {
            break;
        }
    }
    changed
}

struct Renamer<'a, 'f> {
    e: &'a mut Editor<'f>,
    layout: &'a Layout,
    /// By part.
    current: Vec<Option<Value>>,
    undo: Vec<(usize, Option<Value>)>,
    freed_address: bool,
}

impl Renamer<'_, '_> {
    fn rename(&mut self, phis: &[phis::Phis]) {
        let dominators = self.e.dominators();
        let mut scopes: Vec<(Block, usize)> = Vec::new();
        for &block in dominators.preorder() {
            while let Some((_, height)) = scopes.pop_if(|&mut (scope, _)| scope != dominators.parent(block)) {
                for (part, value) in self.undo.drain(height..).rev() {
                    self.current[part] = value;
                }
            }
            scopes.push((block, self.undo.len()));
            for &part in &phis[block.index()] {
                let param = self.e.f.add_param(block, self.layout.parts[part as usize].mem.ty());
                self.set(part as usize, param);
            }

            let insts = self.e.open(block);
            for &value in &insts {
                // Before its operands are updated: they could become addresses that the layout did not count on.
                let touched = self.layout.touched(self.e.f, value);
                self.e.update_operands(value);
                match touched {
                    Some((offset, parts)) => self.rewrite(value, offset, parts),
                    None => self.e.out.push(value),
                }
            }
            self.e.close(block, insts);

            self.e.update_terminator(block);
            let mut terminator = std::mem::take(&mut self.e.f[block].terminator);
            for edge in terminator.edges_mut() {
                edge.args.extend(phis[edge.target.index()].iter().map(|&part| self.get(part as usize)));
            }
            self.e.f[block].terminator = terminator;
        }
    }

    fn get(&mut self, part: usize) -> Value {
        self.current[part].unwrap_or_else(|| self.e.zero(self.layout.parts[part].mem.ty()))
    }

    fn set(&mut self, part: usize, value: Value) {
        self.undo.push((part, self.current[part].replace(value)));
    }

    fn rewrite(&mut self, value: Value, offset: u32, parts: Range<usize>) {
        let inst = self.e.f[value].clone();
        self.e.site = inst.site;
        if let Op::Store(..) | Op::Copy(..) = inst.op {
            self.freed_address |= self.layout.is_address(self.e.f, inst.args[1]);
        }
        for index in parts {
            let part = self.layout.parts[index];
            let new = match inst.op {
                Op::Load(mem, ..) => {
                    let whole = self.get(index);
                    let loaded = extract(self.e, part, whole, offset, mem);
                    return self.e.replace(value, loaded);
                }
                Op::Store(mem, ..) if mem.size() == part.mem.size() => convert(self.e, inst.args[1], part.mem),
                Op::Store(mem, ..) => {
                    let whole = self.get(index);
                    insert(self.e, part, whole, offset, mem, inst.args[1])
                }
                Op::Copy(..) => {
                    let load = Op::Load(part.mem, (part.offset - offset) as i32, Access::Plain);
                    self.e.push(load, &inst.args[1..], Some(part.mem.ty()))
                }
                _ => self.e.zero(part.mem.ty()),
            };
            self.set(index, new);
        }
    }
}

/// What loading `mem` would give after `value` had been stored at the same place, and was at least as large.
fn convert(e: &mut Editor, mut value: Value, mem: Mem) -> Value {
    if e.f.ty(value) == Ty::I64 && mem.size() < 8 {
        value = e.unary(Unary::Truncate, value, Ty::I32);
    }
    if mem.size() < 4 { e.unary(Unary::Narrow(mem), value, Ty::I32) } else { e.unary(Unary::Bitcast, value, mem.ty()) }
}

fn extract(e: &mut Editor, part: Part, whole: Value, offset: u32, mem: Mem) -> Value {
    if mem == part.mem {
        return whole;
    }
    let shift = 8 * (offset - part.offset);
    let low = if shift == 0 { whole } else { e.binary_with(Binary::ShrUnsigned, whole, shift) };
    convert(e, low, mem)
}

fn insert(e: &mut Editor, part: Part, whole: Value, offset: u32, mem: Mem, value: Value) -> Value {
    let mut bits = convert(e, value, parts::integer(mem.size()).expect("it is smaller than its part"));
    if part.mem.ty() == Ty::I64 {
        bits = e.unary(Unary::ZeroExtend, bits, Ty::I64);
    }
    let shift = 8 * (offset - part.offset);
    let mask = ((1i64 << (8 * mem.size())) - 1) << shift;
    let (others, placed) = (e.binary_with(Binary::And, whole, !mask), e.binary_with(Binary::Shl, bits, shift));
    e.binary(Binary::Or, others, placed)
}
