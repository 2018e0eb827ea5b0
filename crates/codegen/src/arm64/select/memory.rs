//! Accesses to memory, their null checks, and the order in which other threads see them.

use claret_ir::{Access, Atomic, Barrier, Mem, Op, Ordering, Site, Ty, Value};
use claret_isa::{Processor, Size};

use crate::arm64::encode::{FENCE, FENCE_LOADS, LDAPR, LDAR, STLR, Transfer};
use crate::arm64::inst::Own;
use crate::inst::Address;
use crate::machine::{Demand, Role, Traits, Virtual};
use crate::select::Selector;

impl Selector<'_> {
    /// With `None`, it stores zero.
    fn store_checking(&mut self, mem: Mem, to: Address<Virtual>, value: Option<Virtual>, null_check: Option<Site>) {
        let transfer = if value.is_some() { Transfer::of(mem, false) } else { Transfer::of_integer(mem.size(), false) };
        let (value, address) = (value.map(|value| self.read(value)), self.accessed(to, null_check, Role::Use));
        self.push(Own::Access { transfer, value, address, null_check }, Traits::empty());
    }

    fn load_checking(&mut self, mem: Mem, from: Address<Virtual>, null_check: Option<Site>) -> Virtual {
        let (address, result) = (self.accessed(from, null_check, Role::Use), self.new_of(mem.ty()));
        let value = Some(self.write(result));
        self.push(Own::Access { transfer: Transfer::of(mem, true), value, address, null_check }, Traits::empty());
        result
    }

    pub fn load_from(&mut self, mem: Mem, from: Address<Virtual>) -> Virtual {
        self.load_checking(mem, from, None)
    }

    pub fn store_to(&mut self, mem: Mem, to: Address<Virtual>, value: Virtual) {
        self.store_checking(mem, to, Some(value), None);
    }

    pub fn store_zero(&mut self, mem: Mem, to: Address<Virtual>) {
        self.store_checking(mem, to, None, None);
    }

    pub fn load(&mut self, load: Value, mem: Mem) -> Virtual {
        let Op::Load(_, offset, access) = self.f[load].op else { unreachable!("it is a load") };
        let (from, null_check) = (self.address(self.f[load].args[0], offset), self.survey.null_check(load));
        if access != Access::Volatile {
            return self.load_checking(mem, from, null_check);
        }
        if !mem.ty().is_integer() {
            let value = self.load_checking(mem, from, null_check);
            self.fence(Ordering::Acquire);
            return value;
        }
        let bits = mem.size().ilog2() << 30 | if self.has(Processor::RCPC) { LDAPR } else { LDAR };
        let (address, result) = (self.accessed(from, null_check, Role::Use), self.new_integer());
        let value = Some(self.write(result));
        self.push(Own::Ordered { bits, value, address, null_check }, Traits::empty());
        self.sign_extended(mem, result)
    }

    /// For an instruction that extends what it reads with zeros.
    fn sign_extended(&mut self, mem: Mem, value: Virtual) -> Virtual {
        if matches!(mem, Mem::I8 | Mem::I16) { self.narrowed(mem, value) } else { value }
    }

    /// A publication releases, as a volatile store does.
    pub fn store(&mut self, store: Value, mem: Mem, offset: i32, barrier: Barrier) {
        let (inst, null_check) = (&self.f[store], self.survey.null_check(store));
        let to = self.address(inst.args[0], offset);
        let value = (self.f[inst.args[1]].op != Op::Const(0)).then(|| self.value(inst.args[1]));
        match inst.op.ordering() {
            Ordering::Relaxed => self.store_checking(mem, to, value, null_check),
            _ if mem.ty().is_integer() => {
                let (value, address) = (value.map(|value| self.read(value)), self.accessed(to, null_check, Role::Use));
                self.push(
                    Own::Ordered { bits: mem.size().ilog2() << 30 | STLR, value, address, null_check },
                    Traits::empty(),
                );
            }
            ordering => {
                self.fence(ordering);
                self.store_checking(mem, to, value, null_check);
            }
        }
        self.write_barrier(barrier, to, mem.size());
    }

    pub fn check_null(&mut self, check: Value) {
        if self.survey.null_check(check).is_none() {
            let (address, null_check) = (self.address(self.f[check].args[0], 0), Some(self.site));
            let (transfer, address) = (Transfer::of_integer(1, true), self.accessed(address, null_check, Role::Use));
            self.push(Own::Access { transfer, value: None, address, null_check }, Traits::empty());
        }
    }

    pub fn atomic(&mut self, op: Atomic, mem: Mem, args: &[Value]) -> Virtual {
        let (place, new, old) = (self.address(args[0], 0), self.value(args[1]), self.new_of(Ty::I64));
        let expected = args.get(2).map(|&expected| self.value(expected));
        let (address, value) =
            (self.accessed(place, None, Role::LateUse), self.operand(new, Role::LateUse, Demand::Register));
        let expected = expected.map(|expected| self.operand(expected, Role::LateUse, Demand::Register));
        let (result, size) = (self.write_early(old), Size::of_bytes(mem.size()));
        self.push(Own::Atomic { op, size, address, value, expected, result }, Traits::NEEDS_LINK);
        if mem == Mem::Ref {
            self.write_barrier(Barrier::Checked, place, mem.size());
        }
        self.sign_extended(mem, old)
    }

    pub fn fence(&mut self, ordering: Ordering) {
        match ordering {
            Ordering::Relaxed => {}
            Ordering::Acquire => self.perform(FENCE_LOADS, &[]),
            Ordering::Release | Ordering::Publication | Ordering::Full => self.perform(FENCE, &[]),
        }
    }
}
