//! Turns slots, and objects that never leave the function, into SSA values.
//!
//! Memory qualifies when its address is only offset by constants, loaded from and written to. Nothing else can
//! then see it, so its loads and stores may become uses and definitions of its parts, and stores that no load
//! overlaps may go. An object's address never passes through a parameter, so only its latest instance is in use.
//! Memory that is the source of a copy stays until that copy is gone.
//!
//! Memory may escape in a cold block that ends the function, such as an exit to the interpreter or a throw.
//! That block first makes it again from its parts, so an object is allocated only on the paths where it escapes. An object
//! may also escape on a [`rare`] path that goes on.
//!
//! A handler sees the values from before its protected block, which the IR's rules make the same as the memory.

mod parts;
mod phis;
mod rare;

use std::ops::Range;

use claret_ir::{Access, Barrier, Binary, Block, Lanes, Mem, Op, Ty, Unary, Value, VectorOp};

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
        let mut scopes: Vec<(Block, usize, usize)> = Vec::new();
        // What the block and those that dominate it have made again.
        let mut remade = Vec::new();
        for &block in dominators.preorder() {
            while let Some((_, height, made)) = scopes.pop_if(|&mut (scope, ..)| scope != dominators.parent(block)) {
                remade.truncate(made);
                for (part, value) in self.undo.drain(height..).rev() {
                    self.current[part] = value;
                }
            }
            scopes.push((block, self.undo.len(), remade.len()));
            for &part in &phis[block.index()] {
                let param = self.e.f.add_param(block, self.layout.parts[part as usize].mem.ty());
                self.set(part as usize, param);
            }

            let insts = self.e.open(block);
            remade
                .extend(self.layout.remade_in(block).map(|(index, origin, parts)| (index, self.remake(origin, parts))));
            for &value in &insts {
                if !remade.is_empty() && self.redirect(value, &remade) {
                    continue;
                }
                // Before its operands are updated: they could become addresses that the layout did not count on.
                let touched = self.layout.touched(self.e.f, value);
                self.e.update_operands(value);
                match touched {
                    Some((offset, parts)) => self.rewrite(value, offset, parts),
                    None => self.e.out.push(value),
                }
            }
            if !remade.is_empty() {
                let mut terminator = std::mem::take(&mut self.e.f[block].terminator);
                terminator.map_uses(|value| self.relocated(value, &remade).unwrap_or(value));
                self.e.f[block].terminator = terminator;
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

    /// The address of memory that holds what the parts do now.
    fn remake(&mut self, origin: Value, parts: Range<usize>) -> Value {
        let inst = self.e.f[origin].clone();
        self.e.site = inst.site;
        let (address, barrier) = match inst.op {
            Op::SlotAddress(slot) => {
                let size = self.e.f[slot].size;
                if self.layout.parts[parts.clone()].iter().map(|part| part.mem.size()).sum::<u32>() < size {
                    self.e.push(Op::Zero(size), &[origin], None);
                }
                (origin, Barrier::None)
            }
            op => (self.e.push(op, &inst.args, inst.ty), Barrier::Heap),
        };
        for index in parts {
            let (Part { offset, mem }, value) = (self.layout.parts[index], self.get(index));
            let barrier = if mem == Mem::Ref { barrier } else { Barrier::None };
            self.e.push(Op::Store(mem, offset as i32, barrier, Access::Plain), &[address, value], None);
        }
        address
    }

    /// The same address in the memory that was made again, if it is in any.
    fn relocated(&mut self, address: Value, remade: &[(u32, Value)]) -> Option<Value> {
        let (candidate, offset) = self.layout.place(self.e.f, address)?;
        let &(_, base) = remade.iter().find(|remade| remade.0 == candidate)?;
        Some(self.e.binary_with(Binary::Add, base, offset))
    }

    /// Points an instruction's operands at what was made again. Returns whether that is all it needs.
    fn redirect(&mut self, value: Value, remade: &[(u32, Value)]) -> bool {
        let mut is_done = false;
        for position in 0..self.e.f[value].args.len() {
            if let Some(address) = self.relocated(self.e.f[value].args[position], remade) {
                self.e.f[value].args[position] = address;
                is_done |= position == 0;
            }
        }
        if is_done {
            self.e.update_operands(value);
            self.e.out.push(value);
        }
        is_done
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
    if e.f.ty(value).is_word() && mem.ty().is_word() {
        return e.retype(value, mem.ty());
    }
    if e.f.ty(value) == Ty::I64 && mem.size() < 8 {
        value = e.unary(Unary::Truncate, value, Ty::I32);
    }
    if mem.size() < 4 { e.unary(Unary::Narrow(mem), value, Ty::I32) } else { e.unary(Unary::Bitcast, value, mem.ty()) }
}

fn lanes(mem: Mem) -> Lanes {
    match mem {
        Mem::I8 | Mem::U8 => Lanes::I8,
        Mem::I16 | Mem::U16 => Lanes::I16,
        Mem::I32 => Lanes::I32,
        Mem::I64 => Lanes::I64,
        Mem::F32 => Lanes::F32,
        Mem::F64 => Lanes::F64,
        Mem::V128 | Mem::V256 | Mem::V512 | Mem::Ref | Mem::Byref => unreachable!("it is no lane"),
    }
}

/// The half of a wide vector that has an offset, or the other one.
fn half(e: &mut Editor, part: Part, whole: Value, offset: u32, has_it: bool) -> (Part, Value) {
    let ty = part.mem.ty().half();
    let is_upper = (offset - part.offset >= ty.size()) == has_it;
    let (op, offset) =
        if is_upper { (VectorOp::Upper, part.offset + ty.size()) } else { (VectorOp::Lower, part.offset) };
    (Part { offset, mem: ty.mem() }, e.emit(Op::Vector(op, Lanes::I8), &[whole], ty))
}

fn extract(e: &mut Editor, part: Part, whole: Value, offset: u32, mem: Mem) -> Value {
    if mem == part.mem {
        return whole;
    }
    if part.mem.size() > 16 {
        let (part, half) = half(e, part, whole, offset, true);
        return extract(e, part, half, offset, mem);
    }
    if part.mem == Mem::V128 {
        let index = e.number(Ty::I32, ((offset - part.offset) / mem.size()).into());
        let lane = e.emit(Op::Vector(VectorOp::Extract, lanes(mem)), &[whole, index], mem.ty());
        return convert(e, lane, mem);
    }
    let shift = 8 * (offset - part.offset);
    let low = if shift == 0 { whole } else { e.binary_with(Binary::ShrUnsigned, whole, shift) };
    convert(e, low, mem)
}

fn insert(e: &mut Editor, part: Part, whole: Value, offset: u32, mem: Mem, value: Value) -> Value {
    if mem == part.mem {
        return value;
    }
    if part.mem.size() > 16 {
        let ((inner, old), (_, other)) = (half(e, part, whole, offset, true), half(e, part, whole, offset, false));
        let new = insert(e, inner, old, offset, mem, value);
        let halves = if inner.offset == part.offset { [new, other] } else { [other, new] };
        return e.emit(Op::Vector(VectorOp::Join, Lanes::I8), &halves, part.mem.ty());
    }
    if part.mem == Mem::V128 {
        let index = e.number(Ty::I32, ((offset - part.offset) / mem.size()).into());
        let value = convert(e, value, mem);
        return e.emit(Op::Vector(VectorOp::Insert, lanes(mem)), &[whole, value, index], Ty::V128);
    }
    let mut bits = convert(e, value, parts::integer(mem.size()).expect("it is smaller than its part"));
    if part.mem.ty() == Ty::I64 {
        bits = e.unary(Unary::ZeroExtend, bits, Ty::I64);
    }
    let shift = 8 * (offset - part.offset);
    let mask = ((1i64 << (8 * mem.size())) - 1) << shift;
    let (others, placed) = (e.binary_with(Binary::And, whole, !mask), e.binary_with(Binary::Shl, bits, shift));
    e.binary(Binary::Or, others, placed)
}
