//! The methods of the portable vector classes that are made of this processor's own instructions.

use claret_ir::{Lanes, Ty, Value, VectorOp};
use claret_isa::Processor;

use crate::intrinsics::vectors::Element;
use crate::method::Importer;

impl Importer<'_> {
    /// Those that are an instruction of this processor: what is defined to be one, and the conversions of floats.
    pub(in crate::intrinsics) fn native_operation(
        &mut self,
        name: &str,
        element: Element,
        ty: Ty,
        args: &[Value],
    ) -> Option<Value> {
        let (own, has_avx512) = (element.in_vector(ty), self.processor().contains(Processor::AVX512));
        let of = |lanes, unsigned, ty| Element { lanes, unsigned }.in_vector(ty);
        match (name, element.lanes) {
            ("MinNative" | "MaxNative", Lanes::F32 | Lanes::F64) => self.x86(&name[..3], &[own; 2], own, args),
            ("ConvertToInt32Native", _) => {
                self.x86("ConvertToVectorWithTruncation", &[own], of(Lanes::I32, false, ty), args)
            }
            ("ConvertToUInt32Native" | "ConvertToInt64Native" | "ConvertToUInt64Native", lanes) if has_avx512 => {
                let integers = of(Element::lanes_of(lanes.size(), false), name.contains('U'), ty);
                self.x86("ConvertToVectorWithTruncation", &[own], integers, args)
            }
            ("ConvertToSingle" | "ConvertToDouble", lanes)
                if has_avx512 && (element.unsigned || lanes == Lanes::I64) =>
            {
                self.x86("ConvertToVector", &[own], of(Element::lanes_of(lanes.size(), true), false, ty), args)
            }
            ("WidenLower" | "WidenUpper", Lanes::F32) if ty != Ty::V128 => {
                let half = self.half(args[0], name == "WidenUpper");
                self.x86("ConvertToVector", &[element.in_vector(ty.half())], of(Lanes::F64, false, ty), &[half])
            }
            ("Narrow", Lanes::F64) if ty != Ty::V128 => {
                let floats = of(Lanes::F32, false, ty.half());
                let lower = self.x86("ConvertToVector", &[own], floats, &args[..1])?;
                let upper = self.x86("ConvertToVector", &[own], floats, &args[1..])?;
                Some(self.join_halves(lower, upper))
            }
            _ => None,
        }
    }

    pub(in crate::intrinsics) fn variable_shuffle(
        &mut self,
        clears: bool,
        lanes: Lanes,
        vector: Value,
        indexes: Value,
    ) -> Option<Value> {
        let (ty, size) = (self.b.ty(vector), lanes.size());
        let name = match (ty, size) {
            (Ty::V128, 1) => "Shuffle",
            (Ty::V128, 4) if self.processor().contains(Processor::AVX) => "PermuteVar",
            (Ty::V256 | Ty::V512, _) | (_, 2) if self.can_permute(ty, size) => "PermuteVarOfAll",
            _ => return None,
        };
        let integers = Element::lanes_of(size, false);
        let described =
            Element { lanes: if name == "PermuteVar" { Lanes::F32 } else { integers }, unsigned: true }.in_vector(ty);
        let moved = self.x86(name, &[described; 2], described, &[vector, indexes])?;
        if !clears {
            return Some(moved);
        }
        let count = self.b.constant(integers.ty(), (ty.size() / size).into());
        let count = self.splat(integers, ty, count);
        let is_inside = self.lane_op(VectorOp::LtUn, integers, &[indexes, count]);
        Some(self.lane_op(VectorOp::And, integers, &[moved, is_inside]))
    }

    /// Whether one instruction can move lanes of this size anywhere in the vector.
    fn can_permute(&self, ty: Ty, size: u32) -> bool {
        self.processor().contains(match (ty, size) {
            (Ty::V256, 4) => Processor::AVX2,
            (_, 1) => Processor::VBMI,
            _ => Processor::AVX512,
        })
    }

    /// Of a wide vector, by the byte that each byte comes from, if any.
    pub(in crate::intrinsics) fn constant_shuffle(&mut self, vector: Value, sources: &[Option<u8>]) -> Option<Value> {
        let ty = self.b.ty(vector);
        let described = |size| Element { lanes: Element::lanes_of(size, false), unsigned: true }.in_vector(ty);
        if (0..).zip(sources).all(|(byte, source)| source.is_none_or(|source| source / 16 == byte / 16)) {
            let indexes =
                self.of_lanes(1, sources.iter().map(|source| source.map_or(0xFF, |byte| u64::from(byte % 16))));
            return self.x86("Shuffle", &[described(1); 2], described(1), &[vector, indexes]);
        }
        let moves_whole = |size: u32| {
            sources.chunks(size as usize).all(|lane| {
                let start = lane[0].filter(|&start| u32::from(start) % size == 0);
                (0..).zip(lane).all(|(offset, &source)| source == start.map(|start| start + offset))
            })
        };
        let size = [4, 2, 1].into_iter().find(|&size| moves_whole(size) && self.can_permute(ty, size))?;
        let indexes =
            sources.iter().step_by(size as usize).map(|source| u64::from(source.unwrap_or(0)) / u64::from(size));
        let (indexes, kept) = (self.of_lanes(size, indexes), sources.iter().map(|source| source.map_or(0, |_| 0xFF)));
        let kept = self.of_lanes(1, kept);
        let moved = self.x86("PermuteVarOfAll", &[described(size); 2], described(size), &[vector, indexes])?;
        Some(self.lane_op(VectorOp::And, Lanes::I8, &[moved, kept]))
    }
}
