//! The classes of `System.Runtime.Intrinsics.Arm`.
//!
//! Reporting a class promises all of its methods. Most are one instruction each, which `claret_isa` looks up. Those that
//! access memory, name a lane or take a tuple are made of the IR's own operations.
//!
//! To the IR a `Vector64` is a double, which has the same place in a register.

mod lanes;
mod portable;

use std::ops::Range;

use claret_ir::{Binary, Lanes, Op, Touch, Ty, Unary, Value, Values};
use claret_isa::intrinsics::{self, Method};
use claret_isa::{Instruction, Kind, Shape, Type};

use super::Expansion;
use super::hardware::{BYTE, UNKNOWN, describe, machine_type};
use super::vectors::Element;
use crate::Result;
use crate::calls::Call;
use crate::method::Importer;

pub const NAMESPACE: &str = "System.Runtime.Intrinsics.Arm";

/// A call, in which each vector of a tuple is an argument or a result of its own.
#[derive(Clone)]
struct Use<'a> {
    name: &'a str,
    params: Vec<Type>,
    args: Vec<Value>,
    results: Vec<Type>,
}

fn describe_all(types: impl IntoIterator<Item = claret_types::Type>) -> Option<Vec<Type>> {
    let mut all = Vec::new();
    for ty in types {
        match describe(ty) {
            Some(one) => all.push(one),
            None => all.extend(ty.arguments().iter().map(|&item| describe(item)).collect::<Option<Vec<_>>>()?),
        }
    }
    Some(all)
}

fn lanes_of(ty: Type) -> Lanes {
    Element::lanes_of(ty.size, ty.kind == Kind::Float)
}

fn lane_count(ty: Type) -> u32 {
    machine_type(ty).size() / ty.size
}

impl Use<'_> {
    /// The argument that names a lane, if one does, and the number of lanes.
    fn lane_argument(&self) -> Option<(usize, u32)> {
        let (last, first) = (self.args.len().checked_sub(1)?, self.params[0]);
        Some(match self.name {
            "Extract" | "Insert" | "InsertScalar" => (1, lane_count(first)),
            "LoadAndInsertScalar" => (last - 1, lane_count(first)),
            "DotProductBySelectedQuadruplet" => (last, lane_count(self.params[last - 1]) / 4),
            name if name.contains("SelectedScalar") => (last, lane_count(self.params[last - 1])),
            _ => return None,
        })
    }

    fn method(&self) -> Method<'_> {
        Method { name: self.name, params: &self.params, result: self.results.first().copied().unwrap_or(BYTE) }
    }
}

impl Importer<'_> {
    /// A method of a class that is supported.
    pub(super) fn own_intrinsic(&mut self, call: &Call, _class: &str) -> Result<Expansion> {
        let (name, signature) = (call.method.name(), call.method.signature()?);
        // Its body is made of two others.
        if name == "InsertSelectedScalar" {
            return Ok(Expansion::No);
        }
        let (params, results) =
            describe_all(signature.params.iter().copied()).zip(describe_all([signature.ret])).ok_or(UNKNOWN)?;
        let mut given = Use { name, params, args: self.vector_arguments(call)?, results };
        let immediate: Option<(usize, Range<u32>)> = match given.lane_argument() {
            Some((position, count)) => Some((position, 0..count)),
            None => {
                intrinsics::find(given.method()).and_then(|found| Some((given.args.len() - 1, found.immediates()?)))
            }
        };
        let values = match immediate {
            Some((position, range)) => match self.b.integer(given.args[position]).map(|number| number as u32) {
                Some(number) if range.contains(&number) => self.expand(&given, number)?,
                // The method's own code chooses among the forms.
                _ if !self.active.is_empty() => return Ok(Expansion::No),
                _ => self.for_each_constant(given.args[position], range, |this, number| {
                    given.args[position] = this.b.i32(number as i32);
                    this.expand(&given, number)
                })?,
            },
            None => self.expand(&given, 0)?,
        };
        Ok(match values[..] {
            [] => Expansion::Done,
            [value] => self.vector_result(signature.ret, value)?.into(),
            _ => Self::assemble(signature.ret, &mut values.into_iter())?.into(),
        })
    }

    /// `number` is its immediate, if it has one.
    fn expand(&mut self, given: &Use, number: u32) -> Result<Values> {
        if given.name == "Yield" {
            // As a write, it stays in its loop, which reads again whatever it is waiting for.
            let pause = self.b.function.add_instruction(Instruction::PAUSE);
            self.b.effect(Op::Machine(pause, Touch::Writes), &[]);
            return Ok(Values::new());
        }
        if given.name.starts_with("Load") {
            return Ok(self.load_vectors(given, number));
        }
        if given.name.starts_with("Store") {
            self.store_vectors(given, number);
            return Ok(Values::new());
        }
        let value = match self.on_lanes(given, number) {
            Some(value) => Some(value),
            None if given.params[0].shape == Shape::Scalar => self.on_integers(given),
            None => self.by_lane(given, number),
        };
        Ok([value.ok_or(UNKNOWN)?].into_iter().collect())
    }

    fn on_integers(&mut self, given: &Use) -> Option<Value> {
        match (given.name, &given.args[..]) {
            ("LeadingZeroCount", &[bits]) => {
                let zeros = self.b.unary(Unary::LeadingZeros, bits, self.b.ty(bits));
                self.convert_value(zeros, Ty::I32).ok()
            }
            ("MultiplyHigh", &[a, b]) => {
                let is_signed = given.params[0].kind == Kind::Signed;
                Some(self.b.binary(if is_signed { Binary::MulHigh } else { Binary::MulHighUnsigned }, a, b))
            }
            ("LeadingSignCount" | "ReverseElementBits", _) => {
                self.instruction(Method { name: &format!("General{}", given.name), ..given.method() }, &given.args, 0)
            }
            _ => self.instruction(given.method(), &given.args, 0),
        }
    }

    /// One whose last operand may be a single lane, which then stands for all.
    fn by_lane(&mut self, given: &Use, number: u32) -> Option<Value> {
        let ways = ["BySelectedScalar", "BySelectedQuadruplet", "ByScalar"];
        let Some(way) = ways.into_iter().find(|way| given.name.contains(way)) else {
            return self.instruction(given.method(), &given.args, number);
        };
        let (last, name) = (given.args.len() - if way == "ByScalar" { 1 } else { 2 }, given.name.replace(way, ""));
        let (mut params, mut args) = (given.params[..=last].to_vec(), given.args[..=last].to_vec());
        let lanes = if way == "BySelectedQuadruplet" { Lanes::I32 } else { lanes_of(params[last]) };
        params[last].shape = params[last - 1].shape;
        let lane = self.lane_of_either(args[last], lanes, number);
        args[last] = self.splat_as(params[last], lanes, lane);
        self.instruction(Method { name: &name, params: &params, ..given.method() }, &args, 0)
    }

    fn instruction(&mut self, method: Method, args: &[Value], immediate: u32) -> Option<Value> {
        let instruction = intrinsics::find(method)?.with(immediate);
        let op = Op::Machine(self.b.function.add_instruction(instruction), Touch::Nothing);
        Some(self.b.emit(op, &args[..instruction.fields().count()], machine_type(method.result)))
    }
}
