//! The hardware intrinsics that move lanes, within registers or to and from memory.

use claret_ir::{Access, Barrier, Lanes, Mem, Ty, Value, Values, VectorOp};
use claret_isa::intrinsics::Method;
use claret_isa::{Shape, Type};

use super::{Use, lane_count, lanes_of};
use crate::intrinsics::hardware::{BYTE, machine_type};
use crate::method::Importer;

fn lane_in_memory(ty: Type) -> Mem {
    match ty.size {
        1 => Mem::U8,
        2 => Mem::U16,
        _ => lanes_of(ty).ty().mem(),
    }
}

impl Importer<'_> {
    /// A vector of 128 bits as it is, or one of 64 in both halves.
    pub(super) fn widened(&mut self, vector: Value) -> Value {
        if self.b.ty(vector) == Ty::V128 { vector } else { self.splat(Lanes::F64, Ty::V128, vector) }
    }

    /// The reverse, for a result of this type.
    pub(super) fn fitted(&mut self, ty: Ty, vector: Value) -> Value {
        if ty == Ty::V128 { vector } else { self.lane(vector, Lanes::F64, 0) }
    }

    pub(super) fn lane_of_either(&mut self, vector: Value, lanes: Lanes, index: u32) -> Value {
        let vector = self.widened(vector);
        self.lane(vector, lanes, index)
    }

    fn with_lane_of_either(&mut self, vector: Value, lanes: Lanes, index: u32, value: Value) -> Value {
        let wide = self.widened(vector);
        let changed = self.with_lane(wide, lanes, index, value);
        self.fitted(self.b.ty(vector), changed)
    }

    pub(super) fn splat_as(&mut self, result: Type, lanes: Lanes, value: Value) -> Value {
        let vector = self.splat(lanes, Ty::V128, value);
        self.fitted(machine_type(result), vector)
    }

    /// `None` if it is not one of these.
    pub(super) fn on_lanes(&mut self, given: &Use, index: u32) -> Option<Value> {
        let (result, args) = (given.results[0], &given.args[..]);
        let lanes = lanes_of(given.params[0]);
        Some(match given.name {
            "Extract" => self.lane_of_either(args[0], lanes, index),
            "Insert" => self.with_lane_of_either(args[0], lanes, index, args[2]),
            "InsertScalar" => self.with_lane(args[0], Lanes::F64, index, args[2]),
            "DuplicateToVector64" | "DuplicateToVector128" => self.splat_as(result, lanes, args[0]),
            "DuplicateSelectedScalarToVector64" | "DuplicateSelectedScalarToVector128" => {
                let lane = self.lane_of_either(args[0], lanes, index);
                self.splat_as(result, lanes, lane)
            }
            "VectorTableLookup" | "VectorTableLookupExtension" => {
                let (&indexes, others) = args.split_last()?;
                let (otherwise, tables) = others.split_at(usize::from(given.name.ends_with("Extension")));
                self.look_up(otherwise.first().copied(), tables, indexes)
            }
            _ => return None,
        })
    }

    /// The bytes of some vectors, which count as one table. Each takes an instruction, so they need not be in registers
    /// that follow one another.
    fn look_up(&mut self, mut found: Option<Value>, tables: &[Value], mut indexes: Value) -> Value {
        let ty = self.b.ty(indexes);
        let bytes = Type { shape: Shape::Vector(ty.size()), ..BYTE };
        for (position, &table) in tables.iter().enumerate() {
            if position > 0 {
                let (wide, step) = (self.widened(indexes), self.of_lanes(1, std::iter::repeat_n(16, 16)));
                let further = self.lane_op(VectorOp::Sub, Lanes::I8, &[wide, step]);
                indexes = self.fitted(ty, further);
            }
            let name = if found.is_some() { "VectorTableLookupExtension" } else { "VectorTableLookup" };
            let args = Vec::from_iter(found.into_iter().chain([table, indexes]));
            found = self.instruction(Method { name, params: &[bytes; 3][..args.len()], result: bytes }, &args, 0);
        }
        found.expect("there is a table, and an instruction for it")
    }

    /// As many vectors again, of which each lane is the one that `source` names, counting through all of them.
    fn rearranged(&mut self, vectors: &[Value], ty: Type, source: impl Fn(u32) -> u32) -> Values {
        let (count, tables) = (lane_count(ty), Vec::from_iter(vectors.iter().map(|&vector| self.widened(vector))));
        let mut results = Values::new();
        for first in (0..).step_by(count as usize).take(vectors.len()) {
            let byte = |at: u32| {
                let lane = source(first + at / ty.size % count);
                u64::from(16 * (lane / count) + lane % count * ty.size + at % ty.size)
            };
            let indexes = self.of_lanes(1, (0..16).map(byte));
            let indexes = self.fitted(machine_type(ty), indexes);
            results.push(self.look_up(None, &tables, indexes));
        }
        results
    }

    pub(super) fn load_vectors(&mut self, given: &Use, index: u32) -> Values {
        let (address, ty, name) = (given.args[given.args.len() - 1], given.results[0], given.name);
        let is_by_lane = name.contains("Scalar") || name.contains("Replicate");
        let mem = if is_by_lane { lane_in_memory(ty) } else { machine_type(ty).mem() };
        self.b.null_check(address);
        let mut vectors = Values::new();
        for position in 0..given.results.len() {
            let loaded = self.b.load(mem, address, position as u32 * mem.size(), Access::Plain);
            vectors.push(match name {
                "LoadAndInsertScalar" => self.with_lane_of_either(given.args[position], lanes_of(ty), index, loaded),
                _ if name.contains("Replicate") => self.splat_as(ty, lanes_of(ty), loaded),
                _ if is_by_lane => {
                    let zeros = self.b.constant(Ty::F64, 0);
                    self.with_lane_of_either(zeros, lanes_of(ty), 0, loaded)
                }
                _ => loaded,
            });
        }
        if !name.ends_with("AndUnzip") {
            return vectors;
        }
        let (count, ways) = (lane_count(ty), vectors.len() as u32);
        self.rearranged(&vectors, ty, |lane| lane % count * ways + lane / count)
    }

    pub(super) fn store_vectors(&mut self, given: &Use, index: u32) {
        let (address, ty) = (given.args[0], given.params[1]);
        let mut vectors =
            Values::from(&given.args[1..given.args.len() - usize::from(given.name == "StoreSelectedScalar")]);
        if given.name == "StoreVectorAndZip" {
            let (count, ways) = (lane_count(ty), vectors.len() as u32);
            vectors = self.rearranged(&vectors, ty, |lane| lane % ways * count + lane / ways);
        }
        let is_by_lane = given.name.contains("Scalar");
        let mem = if is_by_lane { lane_in_memory(ty) } else { machine_type(ty).mem() };
        self.b.null_check(address);
        for (position, vector) in (0..).zip(vectors) {
            let value = if is_by_lane { self.lane_of_either(vector, lanes_of(ty), index) } else { vector };
            self.b.store(mem, address, position * mem.size(), value, Barrier::None);
        }
    }
}
