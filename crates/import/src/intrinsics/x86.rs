//! The classes of `System.Runtime.Intrinsics.X86`.
//!
//! Reporting a class promises all of its methods. Most are one instruction each, which `claret_isa` looks up. Those that the
//! optimizer should understand, or that take several, are made of the IR's own operations.

mod base;
mod portable;

use claret_abi::object::NULL_GUARD_SIZE;
use claret_ir::{Access, Barrier, Binary, Cond, Helper, Op, Touch, Ty, Value, Values, VectorOp};
use claret_isa::intrinsics::{self, Found, Method};
use claret_isa::{Field, Instruction, Kind, Output, Shape, Type};

use super::Expansion;
use super::hardware::{BYTE, UNKNOWN, describe, machine_type};
use super::vectors::Element;
use crate::Result;
use crate::calls::Call;
use crate::method::Importer;

pub const NAMESPACE: &str = "System.Runtime.Intrinsics.X86";

impl Importer<'_> {
    /// A method of a class that is supported.
    pub(super) fn own_intrinsic(&mut self, call: &Call, class: &str) -> Result<Expansion> {
        let (name, signature) = (call.method.name(), call.method.signature()?);
        let mut args = self.vector_arguments(call)?;
        let mut params = signature.params.iter().map(|&ty| describe(ty)).collect::<Option<Vec<_>>>().ok_or(UNKNOWN)?;
        if params.iter().all(|param| !matches!(param.shape, Shape::Vector(_)))
            && let Some(expansion) = self.base_intrinsic(call, &mut args, &mut params)?
        {
            return Ok(expansion);
        }
        let rounds = signature.params.last().is_some_and(|last| last.name() == "FloatRoundingMode");
        let (params, result) = (&params[..params.len() - usize::from(rounds)], describe(signature.ret));
        let method = Method { name, params, rounds, result, is_avx512: class.starts_with("Avx512") };
        let value = if name.starts_with("Gather") {
            // For any other scale, its own body chooses among these or throws.
            let Some(1 | 2 | 4 | 8) = args.last().and_then(|&scale| self.b.integer(scale)) else {
                return Ok(Expansion::No);
            };
            Some(self.gather_from_memory(method, &args)?)
        } else if let Some(value) = self.composed_intrinsic(method, &args) {
            value
        } else {
            let found = intrinsics::find(method, self.processor()).ok_or(UNKNOWN)?;
            let ty = (found.instruction.output != Output::Nothing).then(|| result.map_or(Ty::I32, machine_type));
            match found.immediate_limit.map(|limit| (limit, args.last().and_then(|&last| self.b.integer(last)))) {
                Some((limit, known)) if known.is_none_or(|byte| byte >= limit.into()) => {
                    // The method's own code chooses among the forms.
                    if !self.active.is_empty() {
                        return Ok(Expansion::No);
                    }
                    Some(self.with_any_immediate(&found, &args, ty.ok_or(UNKNOWN)?, rounds)?)
                }
                _ => self.instruction(&found, &args, ty),
            }
        };
        value.map_or(Ok(Expansion::Done), |value| Ok(self.vector_result(signature.ret, value)?.into()))
    }

    /// The instruction of the method with this name and these types, which has no immediate or a constant one.
    pub(super) fn x86(&mut self, name: &str, params: &[Type], result: Type, args: &[Value]) -> Option<Value> {
        let method = Method { name, params, rounds: false, result: Some(result), is_avx512: false };
        self.instruction(&intrinsics::find(method, self.processor())?, args, Some(machine_type(result)))
    }

    fn instruction(&mut self, found: &Found, mut args: &[Value], ty: Option<Ty>) -> Option<Value> {
        let mut instruction = found.instruction;
        if found.immediate_limit.is_some() {
            instruction.immediate = self.b.integer(*args.split_off_last()?).map(|byte| byte as u8);
        }
        let args = Values::from_iter(args.first().filter(|_| found.repeats_first).into_iter().chain(args).copied());
        let touch = match ty {
            _ if !instruction.touches_memory() => Touch::Nothing,
            Some(_) => Touch::Reads,
            None => Touch::Writes,
        };
        self.check_address(&instruction, &args);
        let op = Op::Machine(self.b.function.add_instruction(instruction), touch);
        if ty.is_none() {
            self.b.effect(op, &args);
        }
        ty.map(|ty| self.b.emit(op, &args, ty))
    }

    /// A mask may leave out the first byte, which then need not exist. A hint and a gather may have any address.
    fn check_address(&mut self, instruction: &Instruction, args: &[Value]) {
        let is_address = |(field, _): &(Field, &Value)| matches!(field, Field::Memory | Field::Rdi);
        let Some((_, &address)) = instruction.fields().zip(args).find(is_address) else { return };
        let is_hint = instruction.opcode.digit.is_some();
        if !is_hint && !instruction.fields().any(|field| field == Field::Indexes) {
            let is_null = self.b.compare_with(Cond::LtUn, address, NULL_GUARD_SIZE as i64);
            self.b.throw_if(is_null, Helper::ThrowNullReference);
        }
    }

    fn with_any_immediate(&mut self, found: &Found, args: &[Value], ty: Ty, rounds: bool) -> Result<Value> {
        let (&given, others) = args.split_last().ok_or(UNKNOWN)?;
        let (forms, index) = match found.immediate_limit.ok_or(UNKNOWN)? {
            _ if rounds => (4, self.b.binary_with(Binary::And, given, 3)),
            limit => (limit, given),
        };
        let results = self.for_each_constant(index, 0..forms, |this, form| {
            let args = [others, &[this.b.i32(form as i32)]].concat();
            Ok(Values::from_iter(this.instruction(found, &args, Some(ty))))
        })?;
        Ok(results[0])
    }

    /// One without a mask takes every lane.
    fn gather_from_memory(&mut self, method: Method, args: &[Value]) -> Result<Value> {
        let result = method.result.ok_or(UNKNOWN)?;
        let (ty, first) = (machine_type(result), usize::from(args.len() > 3));
        let (source, mask) = match args {
            &[source, _, _, mask, _] => (source, mask),
            _ => (self.b.constant(ty, 0), self.all_bits(ty)),
        };
        let params = [method.params[first], method.params[first + 1], result, result, BYTE];
        let args = [args[first], args[first + 1], mask, source, args[args.len() - 1]];
        self.x86("GatherMaskVector", &params, result, &args).ok_or(UNKNOWN)
    }

    /// `None` if it is in the table, and `Some(None)` if it has no result.
    fn composed_intrinsic(&mut self, method: Method, args: &[Value]) -> Option<Option<Value>> {
        let (name, first) = (method.name, *method.params.first()?);
        let lanes = Element::lanes_of(first.size, first.kind == Kind::Float);
        let is_load = ["LoadVector", "LoadDquVector", "LoadAlignedVector"].iter().any(|start| name.starts_with(start));
        if is_load && !name.ends_with("NonTemporal") {
            self.b.null_check(args[0]);
            return Some(Some(self.b.load(machine_type(method.result?).mem(), args[0], 0, Access::Plain)));
        }
        if matches!(name, "Store" | "StoreAligned") {
            self.b.null_check(args[0]);
            self.b.store(self.b.ty(args[1]).mem(), args[0], 0, args[1], Barrier::None);
            return Some(None);
        }
        if name == "MoveMask" {
            return Some(Some(self.lane_op(VectorOp::SignBits, lanes, args)));
        }
        let relation = name.strip_prefix("CompareScalar")?;
        if method.result.is_none() {
            let cond = match relation.trim_start_matches("Ordered").trim_start_matches("Unordered") {
                "Equal" => Cond::Eq,
                "NotEqual" => Cond::Ne,
                "LessThan" => Cond::Lt,
                "LessThanOrEqual" => Cond::Le,
                "GreaterThan" => Cond::Gt,
                _ => Cond::Ge,
            };
            let (a, b) = (self.lane(args[0], lanes, 0), self.lane(args[1], lanes, 0));
            return Some(Some(self.b.compare(cond, a, b)));
        }
        // It is its opposite with the operands exchanged, but keeps the first one's upper lanes.
        let opposite = relation.contains("Greater").then(|| name.replace("Greater", "Less"))?;
        let lowest = self.x86(&opposite, method.params, first, &[args[1], args[0]])?;
        Some(self.x86("MoveScalar", method.params, first, &[args[0], lowest]))
    }
}
