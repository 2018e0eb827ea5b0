//! Making vectors, taking them apart, and moving their lanes.

use claret_ir::{Lanes, Op, Ty, Value, VectorOp};

use crate::method::Importer;

impl Importer<'_> {
    /// The width is that of the first operand.
    pub(in crate::intrinsics) fn lane_op(&mut self, op: VectorOp, lanes: Lanes, args: &[Value]) -> Value {
        let result = op.signature(lanes, self.b.ty(args[0])).1;
        self.b.emit(Op::Vector(op, lanes), args, result)
    }

    fn vector_constant(&mut self, bytes: &[u8]) -> Value {
        let id = self.b.function.add_vector(bytes);
        self.b.emit(Op::VectorConst(id), &[], Ty::vector(bytes.len() as u32))
    }

    fn constant_bytes(&self, vector: Value) -> Option<Vec<u8>> {
        self.b.function.vector(vector).map(Vec::from)
    }

    pub(in crate::intrinsics) fn all_bits(&mut self, ty: Ty) -> Value {
        self.vector_constant(&[0xFF; 64][..ty.size() as usize])
    }

    pub(in crate::intrinsics) fn of_lanes(&mut self, size: u32, bits: impl Iterator<Item = u64>) -> Value {
        self.vector_constant(&Vec::from_iter(bits.flat_map(|lane| lane.to_le_bytes().into_iter().take(size as usize))))
    }

    pub(in crate::intrinsics) fn indices(&mut self, lanes: Lanes, ty: Ty) -> Value {
        let bits = |index: u32| match lanes {
            Lanes::F32 => (index as f32).to_bits().into(),
            Lanes::F64 => f64::from(index).to_bits(),
            _ => index.into(),
        };
        self.of_lanes(lanes.size(), (0..ty.size() / lanes.size()).map(bits))
    }

    pub(in crate::intrinsics) fn half(&mut self, vector: Value, is_upper: bool) -> Value {
        match self.constant_bytes(vector) {
            Some(bytes) => self.vector_constant(&bytes[usize::from(is_upper) * bytes.len() / 2..][..bytes.len() / 2]),
            None => self.lane_op(if is_upper { VectorOp::Upper } else { VectorOp::Lower }, Lanes::I8, &[vector]),
        }
    }

    pub(in crate::intrinsics) fn join_halves(&mut self, lower: Value, upper: Value) -> Value {
        match (self.constant_bytes(lower), self.constant_bytes(upper)) {
            (Some(lower), Some(upper)) => self.vector_constant(&[lower, upper].concat()),
            _ => self.lane_op(VectorOp::Join, Lanes::I8, &[lower, upper]),
        }
    }

    pub(in crate::intrinsics) fn lane(&mut self, vector: Value, lanes: Lanes, index: u32) -> Value {
        let in_half = self.b.ty(vector).size() / 2 / lanes.size();
        if self.b.ty(vector) != Ty::V128 {
            let half = self.half(vector, index >= in_half);
            return self.lane(half, lanes, index % in_half);
        }
        let index = self.b.i32(index as i32);
        self.lane_op(VectorOp::Extract, lanes, &[vector, index])
    }

    pub(in crate::intrinsics) fn with_lane(&mut self, vector: Value, lanes: Lanes, index: u32, value: Value) -> Value {
        let in_half = self.b.ty(vector).size() / 2 / lanes.size();
        if self.b.ty(vector) != Ty::V128 {
            let (mut halves, changed) = ([false, true].map(|is_upper| self.half(vector, is_upper)), index / in_half);
            halves[changed as usize] = self.with_lane(halves[changed as usize], lanes, index % in_half, value);
            return self.join_halves(halves[0], halves[1]);
        }
        let index = self.b.i32(index as i32);
        self.lane_op(VectorOp::Insert, lanes, &[vector, value, index])
    }

    /// The lanes after the given ones are zero.
    pub(in crate::intrinsics) fn gather(&mut self, lanes: Lanes, ty: Ty, values: &[Value]) -> Value {
        let count = (ty.size() / lanes.size()) as usize;
        if ty != Ty::V128 {
            let (lower, upper) = values.split_at(values.len().min(count / 2));
            let (lower, upper) = (self.gather(lanes, ty.half(), lower), self.gather(lanes, ty.half(), upper));
            return self.join_halves(lower, upper);
        }
        let bits = |index: usize| match values.get(index).map(|&value| self.b.function[value].op) {
            Some(Op::Const(bits)) => Some(bits as u64),
            Some(_) => None,
            None => Some(0),
        };
        let constants = Vec::from_iter((0..count).map(bits));
        let mut vector = self.of_lanes(lanes.size(), constants.iter().map(|bits| bits.unwrap_or(0)));
        for (index, &value) in values.iter().enumerate().filter(|&(index, _)| constants[index].is_none()) {
            vector = self.with_lane(vector, lanes, index as u32, value);
        }
        vector
    }

    pub(in crate::intrinsics) fn splat(&mut self, lanes: Lanes, ty: Ty, value: Value) -> Value {
        match self.b.function[value].op {
            Op::Const(bits) => self.of_lanes(lanes.size(), (0..ty.size() / lanes.size()).map(|_| bits as u64)),
            _ => self.b.emit(Op::Vector(VectorOp::Splat, lanes), &[value], ty),
        }
    }

    pub(in crate::intrinsics) fn create_vector(
        &mut self,
        name: &str,
        lanes: Lanes,
        ty: Ty,
        args: &[Value],
    ) -> Option<Value> {
        match (name, args) {
            ("Create", &[value]) => Some(self.splat(lanes, ty, value)),
            ("Create" | "CreateScalar" | "CreateScalarUnsafe", _) => Some(self.gather(lanes, ty, args)),
            _ => None,
        }
    }

    /// The methods that have vectors of several widths.
    pub(in crate::intrinsics) fn change_width(&mut self, name: &str, to: Ty, args: &[Value]) -> Option<Value> {
        match (name, args) {
            ("GetUpper", &[vector]) => Some(self.half(vector, true)),
            ("Create", &[lower, upper]) if self.b.ty(lower) == to.half() => Some(self.join_halves(lower, upper)),
            ("WithLower", &[vector, lower]) => {
                let upper = self.half(vector, true);
                Some(self.join_halves(lower, upper))
            }
            ("WithUpper", &[vector, upper]) => {
                let lower = self.half(vector, false);
                Some(self.join_halves(lower, upper))
            }
            // They repeat it, cut it short, or add zeros.
            (_, &[mut vector]) if matches!(name, "Create" | "GetLower") || name.contains("Vector") => {
                while self.b.ty(vector).size() > to.size() {
                    vector = self.half(vector, false);
                }
                while self.b.ty(vector).size() < to.size() {
                    let upper = if name == "Create" { vector } else { self.b.constant(self.b.ty(vector), 0) };
                    vector = self.join_halves(vector, upper);
                }
                Some(vector)
            }
            _ => None,
        }
    }

    /// Floats are added in pairs within each half, as the library's own code adds them.
    pub(in crate::intrinsics) fn sum(&mut self, lanes: Lanes, mut vector: Value) -> Value {
        if self.b.ty(vector) != Ty::V128 {
            let halves = [false, true].map(|is_upper| self.half(vector, is_upper));
            if lanes.ty().is_integer() {
                let both = self.lane_op(VectorOp::Add, lanes, &halves);
                return self.sum(lanes, both);
            }
            let [lower, upper] = halves.map(|half| self.sum(lanes, half));
            return self.b.binary(claret_ir::Binary::Add, lower, upper);
        }
        let mut distance = lanes.size();
        while distance < 16 {
            let swap = self.of_lanes(1, (0..16).map(|byte| u64::from(byte ^ distance)));
            let swapped = self.lane_op(VectorOp::Swizzle, Lanes::I8, &[vector, swap]);
            (vector, distance) = (self.lane_op(VectorOp::Add, lanes, &[vector, swapped]), 2 * distance);
        }
        self.lane(vector, lanes, 0)
    }

    /// An index that is out of range gives 0 if `clears`, and otherwise whatever the processor gives.
    pub(in crate::intrinsics) fn shuffle(
        &mut self,
        clears: bool,
        lanes: Lanes,
        vector: Value,
        indexes: Value,
    ) -> Option<Value> {
        let (ty, size) = (self.b.ty(vector), lanes.size());
        if let Some(sources) = self.constant_bytes(indexes).map(|bytes| byte_sources(&bytes, size as usize)) {
            if ty != Ty::V128 {
                return self.constant_shuffle(vector, &sources);
            }
            let indexes = self.of_lanes(1, sources.iter().map(|source| source.map_or(0xFF, u64::from)));
            return Some(self.lane_op(VectorOp::Swizzle, Lanes::I8, &[vector, indexes]));
        }
        if ty == Ty::V128 && lanes == Lanes::I8 && clears {
            return Some(self.lane_op(VectorOp::Swizzle, lanes, &[vector, indexes]));
        }
        self.variable_shuffle(clears, lanes, vector, indexes)
    }
}

/// For each byte of a shuffle's result, the one that it comes from.
fn byte_sources(indexes: &[u8], size: usize) -> Vec<Option<u8>> {
    let mut sources = Vec::new();
    for lane in indexes.chunks(size) {
        let is_inside = usize::from(lane[0]) < indexes.len() / size && lane[1..].iter().all(|&byte| byte == 0);
        sources.extend((0..size).map(|offset| is_inside.then(|| (usize::from(lane[0]) * size + offset) as u8)));
    }
    sources
}
