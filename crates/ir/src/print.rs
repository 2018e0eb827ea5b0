//! The IR as text. Blocks, values and slots are numbered in order of appearance, so equal functions print alike.

use std::fmt::{self, Display, Formatter};

use crate::names::Named;
use crate::{Callee, Cfg, Edge, Function, Op, SignatureId, Site, Slot, Symbol, Terminator, Ty, Value};

impl Function {
    /// Prints the reachable blocks. The alternate form, `{:#}`, adds each instruction's site.
    pub fn display<'a>(&'a self, symbols: &'a dyn Fn(Symbol) -> String) -> impl Display + 'a {
        let cfg = Cfg::new(self);
        let mut numbers = vec![None; self.insts.len()];
        let mut slots = Vec::new();
        let values = cfg.order().iter().flat_map(|&block| self[block].params.iter().chain(&self[block].insts));
        for (number, &value) in values.filter(|&&value| self[value].ty.is_some()).enumerate() {
            numbers[value.index()] = Some(number);
            if let Op::SlotAddress(slot) = self[value].op {
                slots.push(slot);
            }
        }
        slots.sort_unstable();
        slots.dedup();
        Printer { f: self, symbols, cfg, numbers, slots }
    }
}

struct Printer<'a> {
    f: &'a Function,
    symbols: &'a dyn Fn(Symbol) -> String,
    cfg: Cfg,
    numbers: Vec<Option<usize>>,
    slots: Vec<Slot>,
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().filter(|item| !item.is_empty()).collect::<Vec<_>>().join(", ")
}

fn results(types: &[Ty]) -> String {
    if types.is_empty() { String::new() } else { format!(" -> {}", list(types.iter().map(|ty| ty.name().into()))) }
}

fn suffix(word: impl Named) -> String {
    if word.name().is_empty() { String::new() } else { format!(".{}", word.name()) }
}

fn constant(bits: i64, ty: Option<Ty>) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    match ty {
        Some(Ty::F32) if !single.is_nan() => format!("{single:?}"),
        Some(Ty::F64) if !double.is_nan() => format!("{double:?}"),
        Some(Ty::F32 | Ty::F64) => format!("{bits:#x}"),
        _ => bits.to_string(),
    }
}

impl Printer<'_> {
    fn value(&self, value: Value) -> String {
        match self.numbers.get(value.index()) {
            Some(Some(number)) => format!("v{number}"),
            _ => format!("undefined{}", value.0),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.value(value)))
    }

    fn definition(&self, value: Value) -> String {
        format!("{}: {}", self.value(value), self.f[value].ty.map_or("?", Ty::name))
    }

    fn symbol(&self, symbol: Symbol) -> String {
        format!("@{}", (self.symbols)(symbol))
    }

    fn edge(&self, edge: &Edge) -> String {
        let block = self.cfg.position(edge.target);
        if edge.args.is_empty() { format!("b{block}") } else { format!("b{block}({})", self.values(&edge.args)) }
    }

    fn call(&self, callee: Callee, signature: SignatureId, args: &[Value]) -> String {
        let callee = match callee {
            Callee::Direct(symbol) => self.symbol(symbol),
            Callee::Helper(helper) => format!("{helper:?}"),
            Callee::Indirect => "indirect".into(),
            Callee::Native => "native".into(),
        };
        format!("{callee}({}){}", self.values(args), results(&self.f[signature].results))
    }

    fn operation(&self, value: Value) -> String {
        let inst = &self.f[value];
        let with = |name: &str, immediate: String| format!("{name} {}", list([immediate, self.values(&inst.args)]));
        let plain = |name: &str| with(name, String::new());
        let access = |name: String, offset: i32| {
            let mut operands: Vec<_> = inst.args.iter().map(|&arg| self.value(arg)).collect();
            if let Some(address) = operands.first_mut().filter(|_| offset != 0) {
                *address += &format!("{offset:+}");
            }
            format!("{name} {}", list(operands))
        };
        match inst.op {
            Op::Param => plain("param"),
            Op::Const(bits) => with("const", constant(bits, inst.ty)),
            Op::VectorConst(id) => {
                let bytes = &self.f.vectors[id.index()][..inst.ty.map_or(0, Ty::size) as usize];
                with("vector", bytes.iter().rev().fold("0x".into(), |text, byte| format!("{text}{byte:02x}")))
            }
            Op::Machine(id, _) => with("machine", self.f[id].to_string()),
            Op::Symbol(symbol) => with("symbol", self.symbol(symbol)),
            Op::SlotAddress(slot) => with("address", format!("s{}", self.slots.partition_point(|&s| s < slot))),
            Op::Unary(op) => plain(op.name()),
            Op::Binary(op) => plain(op.name()),
            Op::Checked(op) => plain(op.name()),
            Op::Compare(cond) => plain(cond.name()),
            Op::Load(mem, offset, kind) => access(format!("load{}{}", suffix(mem), suffix(kind)), offset),
            Op::Store(mem, offset, barrier, kind) => {
                access(format!("store{}{}{}", suffix(mem), suffix(barrier), suffix(kind)), offset)
            }
            Op::Copy(size, barrier) => with(&format!("copy{}", suffix(barrier)), size.to_string()),
            Op::Zero(size) => with("zero", size.to_string()),
            Op::Vector(op, lanes) => plain(&format!("lanes{}{}", suffix(lanes), suffix(op))),
            Op::Atomic(op, mem) => plain(&format!("atomic{}{}", suffix(mem), suffix(op))),
            Op::Fence(ordering) => plain(&format!("fence{}", suffix(ordering))),
            Op::ThrowIf(helper) => with("throw_if", format!("{helper:?}")),
            Op::New(size) => with("new", size.to_string()),
            Op::NewVector(size) => with("new_vector", size.to_string()),
            Op::InitializeType(symbol) => with("initialize_type", self.symbol(symbol)),
            Op::Statics(symbol) => with("statics", self.symbol(symbol)),
            Op::DomainStatics(symbol) => with("domain_statics", self.symbol(symbol)),
            Op::ThreadStatics(symbol) => with("thread_statics", self.symbol(symbol)),
            Op::Call(callee, signature) => format!("call {}", self.call(callee, signature, &inst.args)),
            Op::Probe(kind, offset) => with(&format!("probe{}", suffix(kind)), offset.to_string()),
            Op::InlineCache(kind, offset, symbol) => {
                with(&format!("cache{}.{offset}", suffix(kind)), self.symbol(symbol))
            }
            Op::SoleOverride(symbol) => with("sole_override", self.symbol(symbol)),
            Op::Result(index) => with("result", index.to_string()),
            Op::Thread
            | Op::Retype
            | Op::Select
            | Op::MultiplyAdd
            | Op::NewString
            | Op::Variables
            | Op::NullCheck
            | Op::BoundsCheck
            | Op::Landing
            | Op::KeepAlive
            | Op::Poll => plain(inst.op.name()),
        }
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        let name = match terminator {
            Terminator::Jump(_) => "jump",
            Terminator::Branch(..) => "branch",
            Terminator::Switch(..) => "switch",
            Terminator::Protect(_) => "protect",
            Terminator::Return(_) => "return",
            Terminator::Unreachable => "unreachable",
            Terminator::TailCall(callee, signature, args) => {
                return format!("tail_call {}", self.call(*callee, *signature, args));
            }
        };
        let edges = list(terminator.edges().iter().map(|edge| self.edge(edge)));
        format!("{name} {}", list([self.values(terminator.operands()), edges]))
    }
}

impl Display for Printer<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let shared = if self.f.takes_type_arguments { " shared" } else { "" };
        writeln!(out, "function{shared}{}", results(&self.f.results))?;
        for (number, &slot) in self.slots.iter().enumerate() {
            let slot = &self.f[slot];
            write!(out, "slot s{number}: size {}, align {}", slot.size, slot.align)?;
            if slot.observed {
                write!(out, ", {}", if slot.pins { "pins" } else { "observed" })?;
            }
            for (offset, ty) in &slot.tracked {
                write!(out, ", {} {offset}", ty.name())?;
            }
            writeln!(out)?;
        }
        for (number, &block) in self.cfg.order().iter().enumerate() {
            let block = &self.f[block];
            write!(out, "b{number}")?;
            if !block.params.is_empty() {
                write!(out, "({})", list(block.params.iter().map(|&param| self.definition(param))))?;
            }
            writeln!(
                out,
                "{}:",
                if block.cold {
                    " cold"
                } else if block.balance == crate::Balance::Even {
                    " even"
                } else if block.balance == crate::Balance::Lopsided {
                    " lopsided"
                } else {
                    ""
                }
            )?;
            for &value in &block.insts {
                write!(out, "  ")?;
                if self.f[value].ty.is_some() {
                    write!(out, "{} = ", self.definition(value))?;
                }
                write!(out, "{}", self.operation(value).trim_end())?;
                if out.alternate() && self.f[value].site != Site::default() {
                    write!(out, " !{}", self.f[value].site.0)?;
                }
                writeln!(out)?;
            }
            writeln!(out, "  {}", self.terminator(&block.terminator).trim_end())?;
        }
        Ok(())
    }
}
