//! Loads, stores, and instructions that only move lanes about.

use claret_ir::{Access, Barrier, Cond, Lanes, Mem, Op, Ty, Value, VectorOp};

use super::Sse;

fn wider(lanes: Lanes) -> Lanes {
    match lanes {
        Lanes::I8 => Lanes::I16,
        Lanes::I16 => Lanes::I32,
        _ => Lanes::I64,
    }
}

impl Sse<'_, '_> {
    fn read(&mut self, mem: Mem, address: Value) -> Value {
        self.importer.b.null_check(address);
        self.importer.b.load(mem, address, 0, Access::Plain)
    }

    pub fn load(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let (lanes, scalar) = (self.lanes, self.lanes.ty().mem());
        Some(match (name, args) {
            (
                "LoadVector128" | "LoadDquVector128" | "LoadAlignedVector128" | "LoadAlignedVector128NonTemporal",
                &[address],
            ) => self.read(Mem::V128, address),
            ("LoadScalarVector128", &[address]) => {
                let value = self.read(scalar, address);
                self.importer.gather(lanes, &[value])
            }
            ("LoadAndDuplicateToVector128", &[address]) => {
                let value = self.read(scalar, address);
                self.importer.splat(lanes, value)
            }
            ("LoadLow" | "LoadHigh", &[vector, address]) => {
                let half = self.read(Mem::I64, address);
                self.with_lane(Lanes::I64, vector, (name == "LoadHigh").into(), half)
            }
            ("ConvertToVector128Int16" | "ConvertToVector128Int32" | "ConvertToVector128Int64", &[source])
                if !self.element.is_float() =>
            {
                self.widen(source, self.result?.lanes)
            }
            _ => return None,
        })
    }

    /// The low lanes of a vector, or as many from memory.
    fn widen(&mut self, mut source: Value, to: Lanes) -> Value {
        if self.importer.b.ty(source) == Ty::I64 {
            let (mem, as_lanes) = match to.count() * self.lanes.size() {
                2 => (Mem::U16, Lanes::I32),
                4 => (Mem::I32, Lanes::I32),
                _ => (Mem::I64, Lanes::I64),
            };
            let bits = self.read(mem, source);
            source = self.importer.gather(as_lanes, &[bits]);
        }
        let op = self.element.by_sign(VectorOp::WidenLower, VectorOp::WidenLowerUn);
        let steps =
            std::iter::successors(Some(self.lanes), |&lanes| Some(wider(lanes))).take_while(|&lanes| lanes != to);
        steps.fold(source, |vector, lanes| self.op_on(lanes, op, &[vector]))
    }

    pub fn store(&mut self, name: &str, args: &[Value]) -> Option<()> {
        let (address, value) = match (name, args) {
            ("Store" | "StoreAligned" | "StoreAlignedNonTemporal" | "StoreNonTemporal", &[address, value]) => {
                (address, value)
            }
            ("StoreScalar", &[address, vector]) => (address, self.first(vector)),
            ("StoreLow" | "StoreHigh", &[address, vector]) => {
                (address, self.importer.lane(vector, Lanes::I64, (name == "StoreHigh").into()))
            }
            ("MaskMove", &[vector, mask, address]) => return self.store_bytes(vector, mask, address),
            _ => return None,
        };
        let b = &mut self.importer.b;
        b.null_check(address);
        b.store(b.ty(value).mem(), address, 0, value, Barrier::None);
        Some(())
    }

    /// The bytes that are not chosen are not touched: each is stored in the frame instead.
    fn store_bytes(&mut self, vector: Value, mask: Value, address: Value) -> Option<()> {
        let elsewhere = self.importer.b.slot(16, 16, false);
        for index in 0..16 {
            let [byte, flag] = [vector, mask].map(|each| self.importer.lane(each, Lanes::I8, index));
            let b = &mut self.importer.b;
            let is_chosen = b.compare_with(Cond::GeUn, flag, 0x80);
            let base = b.emit(Op::Select, &[is_chosen, address, elsewhere], Ty::I64);
            b.null_check(base);
            b.store(Mem::U8, base, index, byte, Barrier::None);
        }
        Some(())
    }

    pub fn rearrange(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let (lanes, count, immediate) = (self.lanes, self.lanes.count(), self.immediate);
        // The field of the immediate that chooses for a lane.
        let choice = |lane: u32| if count == 2 { immediate >> lane & 1 } else { immediate >> (2 * (lane % 4)) & 3 };
        let interleaved = |lane: u32| lane / 2 + lane % 2 * count;
        Some(match (name, args) {
            ("UnpackLow", &[a, b]) => self.permute(lanes, a, b, interleaved),
            ("UnpackHigh", &[a, b]) => self.permute(lanes, a, b, |lane| interleaved(lane) + count / 2),
            ("MoveLowToHigh", &[a, b]) => self.permute(Lanes::I64, a, b, |lane| 2 * lane),
            ("MoveHighToLow", &[a, b]) => self.permute(Lanes::I64, b, a, |lane| 2 * lane + 1),
            ("MoveAndDuplicate" | "MoveLowAndDuplicate", &[a]) => self.permute(lanes, a, a, |lane| lane & !1),
            ("MoveHighAndDuplicate", &[a]) => self.permute(lanes, a, a, |lane| lane | 1),
            ("MoveScalar", &[upper, value]) => self.blend(upper, value, 1),
            ("MoveScalar", &[value]) => {
                let zero = self.zero();
                self.blend(zero, value, 1)
            }
            ("Shuffle", &[table, indexes]) if lanes == Lanes::I8 => self.op(VectorOp::LookUp, &[table, indexes]),
            ("Shuffle", &[a, b]) => {
                self.permute(lanes, a, b, |lane| choice(lane) + if lane < count / 2 { 0 } else { count })
            }
            ("Shuffle", &[a]) => self.permute(lanes, a, a, choice),
            ("ShuffleLow", &[a]) => self.permute(lanes, a, a, |lane| if lane < 4 { choice(lane) } else { lane }),
            ("ShuffleHigh", &[a]) => self.permute(lanes, a, a, |lane| if lane < 4 { lane } else { 4 + choice(lane) }),
            ("Blend", &[a, b]) => self.blend(a, b, immediate),
            ("BlendVariable", &[a, b, mask]) => {
                // Words have no instruction of their own, and are chosen a byte at a time.
                let by = [Lanes::I32, Lanes::I64]
                    .into_iter()
                    .find(|by| by.size() == lanes.size() && self.element.is_float());
                let zero = self.zero();
                let is_negative = self.op_on(by.unwrap_or(Lanes::I8), VectorOp::Lt, &[mask, zero]);
                self.op_on(Lanes::I8, VectorOp::Select, &[is_negative, b, a])
            }
            ("AlignRight", &[upper, lower]) if immediate <= 16 => {
                self.permute(Lanes::I8, lower, upper, |byte| byte + immediate)
            }
            ("AlignRight", &[upper, _]) => self.shift_bytes_right(upper, immediate - 16),
            ("ShiftRightLogical128BitLane", &[a]) => self.shift_bytes_right(a, immediate),
            ("ShiftLeftLogical128BitLane", &[a]) => {
                let zero = self.zero();
                self.permute(Lanes::I8, zero, a, |byte| byte + 16 - immediate.min(16))
            }
            ("Extract", &[a]) => self.importer.lane(a, lanes, immediate % count),
            ("Insert", &[a, b]) if self.element.is_float() => {
                let (moved, zero) = (self.importer.lane(b, lanes, immediate >> 6), self.zero());
                let inserted = self.with_lane(lanes, a, immediate >> 4 & 3, moved);
                if immediate & 15 == 0 { inserted } else { self.blend(inserted, zero, immediate) }
            }
            ("Insert", &[a, scalar]) => self.with_lane(lanes, a, immediate % count, scalar),
            _ => return None,
        })
    }

    fn shift_bytes_right(&mut self, vector: Value, bytes: u32) -> Value {
        let zero = self.zero();
        self.permute(Lanes::I8, vector, zero, |byte| byte + bytes.min(16))
    }
}
