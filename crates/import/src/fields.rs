//! Fields, statics, and memory reached through pointers.

use claret_abi::FieldUse;
use claret_abi::object::{ARRAY_DATA_OFFSET, FIELDS_OFFSET};
use claret_ir::{Access, Barrier, Cond, Helper, Mem, Op, SlotData, Ty, Value};
use claret_types::known;
use claret_types::{Field, Shape, Type};

use crate::item::{Class, Item, Place};
use crate::method::{Importer, Tier};
use crate::translate::Prefixes;
use crate::{Assumption, Error, Name, NoInline, Result, StaticValue};

/// The largest `localloc` of constant size that becomes part of the frame.
const MOST_FIXED_LOCALLOC: i64 = 4096;

impl Importer<'_> {
    /// A field of the object or struct at an address, which is checked for null.
    pub fn field_place(&mut self, base: Value, field: Field) -> Result<Place> {
        self.b.null_check(base);
        if field.is_kept_apart() {
            return self.place_apart(base, field);
        }
        Ok(match field.owner().is_value_type() {
            true => self.place_at(field.owner(), base, field.offset()?),
            false => Place::in_object(base, FIELDS_OFFSET + field.offset()?),
        })
    }

    /// That of a field that hot reload has added.
    fn place_apart(&mut self, holder: Value, field: Field) -> Result<Place> {
        let (owner, ty) =
            (self.b.symbol(Name::RuntimeType(field.owner())), self.b.symbol(Name::RuntimeType(field.ty()?)));
        let token = self.b.i32(field.token().0 as i32);
        self.call_direct(field.keeper()?, [holder, owner, token, ty].map(Item::from).into(), false)?;
        let cell = self.pop_address()?;
        let address = self.b.offset(cell, ARRAY_DATA_OFFSET);
        Ok(self.place_at(field.ty()?, address, 0))
    }

    pub fn load_field(&mut self, field: Field, prefixes: &Prefixes) -> Result<Item> {
        let holder = self.pop()?;
        if field.is_static() {
            return self.load_static(field, prefixes);
        }
        let base = match holder {
            Item::Parts(ty, ref values)
                if ty == field.owner()
                    && let Some(item) = Self::part_of(field, values)? =>
            {
                return Ok(item);
            }
            Item::Scalar(value, _) if self.b.ty(value).is_word() => value,
            _ if field.owner().is_value_type() => self.spill(field.owner(), holder)?,
            _ => return Err(Error::Invalid("ldfld needs an object")),
        };
        self.forward_field(base, field, FieldUse::Load, None)?;
        let is_length = field.owner() == self.core().string && field.offset()? == 0;
        let mut place = self.field_place(base, field)?;
        if is_length || prefixes.volatile {
            place.access = if is_length { Access::Length } else { Access::Volatile };
        }
        self.load_from_field(field, place)
    }

    /// The address of a delegate's code is taken for a byref, which keeps collectible code alive after the delegate.
    pub fn load_from_field(&mut self, field: Field, place: Place) -> Result<Item> {
        if field.owner() == self.core().delegate && field.ty()? == self.core().isize {
            return Ok(self.b.load(Mem::Byref, place.base, place.offset, place.access).into());
        }
        self.load(field.ty()?, place)
    }

    /// A field of a struct that is in registers, if it is made of whole parts.
    fn part_of(field: Field, values: &[Value]) -> Result<Option<Item>> {
        let (ty, offset, whole) = (field.ty()?, field.offset()?, field.owner().shape()?);
        let find = |(at, mem)| whole.parts().position(|part| part == (offset + at, mem)).map(|index| values[index]);
        match (ty.shape()?, ty.shape()?.parts().map(find).collect::<Option<Vec<_>>>()) {
            (Shape::Scalar(_) | Shape::Parts(_), Some(found)) => Self::assemble(ty, &mut found.into_iter()).map(Some),
            _ => Ok(None),
        }
    }

    pub fn field_address(&mut self, field: Field) -> Result<Value> {
        let base = self.pop_address()?;
        if field.is_static() {
            return self.static_address(field);
        }
        self.forward_field(base, field, self.use_of_address(), None)?;
        let place = self.field_place(base, field)?;
        Ok(self.b.offset(place.base, place.offset))
    }

    pub fn store_field(&mut self, field: Field, prefixes: &Prefixes) -> Result<()> {
        let item = self.pop()?;
        let base = self.pop_address()?;
        if field.is_static() {
            return self.store_static(field, item, prefixes);
        }
        self.forward_field(base, field, FieldUse::Store, Some(&item))?;
        let place = self.field_place(base, field)?;
        self.store(field.ty()?, place.reached_by(prefixes.access()), item)
    }

    fn static_place(&mut self, field: Field) -> Result<Place> {
        let owner = field.owner();
        if !field.is_static() {
            return Err(Error::Invalid("the field is not static"));
        }
        self.initialize(owner.assembly().module_type()?)?;
        self.initialize(owner)?;
        if field.rva_data()?.is_some() {
            return Ok(Place::in_frame(self.b.symbol(Name::FieldStorage(field))));
        }
        if field.is_kept_apart() {
            let holder = if field.is_thread_static() {
                self.b.constant(Ty::Ref, 0)
            } else {
                self.b.symbol(Name::RuntimeType(owner))
            };
            return self.place_apart(holder, field);
        }
        if let Some(statics) = (!field.is_thread_static()).then(|| self.domain_statics(owner)).flatten() {
            return Ok(Place::new(statics, field.offset()?, Barrier::Shared));
        }
        if field.is_thread_static() && owner.has_placeholders() && self.tier != Tier::Interpreted {
            let table = self.b.symbol(Name::TypeHandle(owner));
            let statics = self.b.call_helper(Helper::ThreadStatics, &[table])[0];
            return Ok(Place::new(statics, field.offset()?, Barrier::None));
        }
        let (op, barrier) = match field.is_thread_static() {
            true => (Op::ThreadStatics(self.b.intern(Name::TypeHandle(owner))), Barrier::None),
            false => (Op::Statics(self.b.intern(Name::Statics(owner))), Barrier::Shared),
        };
        Ok(Place::new(self.b.emit(op, &[], Ty::I64), field.offset()?, barrier))
    }

    pub fn load_static(&mut self, field: Field, prefixes: &Prefixes) -> Result<Item> {
        if let Some(constant) = self.intrinsic_field(field) {
            return Ok(constant);
        }
        let (ty, place) = (field.ty()?, self.static_place(field)?);
        let is_fixed = field.is_init_only()
            && !field.is_thread_static()
            && self.tier != Tier::Interpreted
            && !self.resolver.sharing().has_domain_statics(field.owner());
        let value = is_fixed.then(|| self.resolver.static_value(field)).flatten();
        match value {
            Some(StaticValue::Withheld) => self.assume(Assumption::Initialized(field.owner())),
            Some(value) => self.assume(Assumption::Holds(field, value)),
            None => {}
        }
        match (value, ty.shape()?) {
            (Some(StaticValue::Withheld), _) => self.load(ty, Place { access: Access::Invariant, ..place }),
            (Some(StaticValue::Bits(bits)), Shape::Scalar(mem)) => Ok(self.b.constant(mem.ty(), bits).into()),
            (Some(StaticValue::Object(class)), _) => Ok(Item::Scalar(
                self.b.load(Mem::Ref, place.base, place.offset, Access::Invariant),
                Class::exactly(class),
            )),
            _ => self.load(ty, Place { access: prefixes.access(), ..place }),
        }
    }

    pub fn static_address(&mut self, field: Field) -> Result<Value> {
        self.static_place(field).map(|place| self.b.offset(place.base, place.offset))
    }

    pub fn store_static(&mut self, field: Field, item: Item, prefixes: &Prefixes) -> Result<()> {
        let place = self.static_place(field)?;
        self.store(field.ty()?, place.reached_by(prefixes.access()), item)
    }

    pub fn load_at(&mut self, ty: Type, address: Value, access: Access) -> Result<Item> {
        self.b.null_check(address);
        self.load(ty, self.place_at(ty, address, 0).reached_by(access))
    }

    pub fn store_at(&mut self, ty: Type, address: Value, access: Access, item: Item) -> Result<()> {
        self.b.null_check(address);
        self.store(ty, self.place_at(ty, address, 0).reached_by(access), item)
    }

    pub fn load_indirect(&mut self, ty: Type, prefixes: &Prefixes) -> Result<Item> {
        self.pop_address().and_then(|address| self.load_at(ty, address, prefixes.access()))
    }

    pub fn store_indirect(&mut self, ty: Type, prefixes: &Prefixes) -> Result<()> {
        let item = self.pop()?;
        self.pop_address().and_then(|address| self.store_at(ty, address, prefixes.access(), item))
    }

    pub fn copy_object(&mut self, ty: Type, prefixes: &Prefixes) -> Result<()> {
        let item = self.load_indirect(ty, prefixes)?;
        self.pop_address().and_then(|address| self.store_at(ty, address, Access::Plain, item))
    }

    pub fn init_object(&mut self, ty: Type) -> Result<()> {
        let address = self.pop_address()?;
        self.b.null_check(address);
        self.zero(ty, address)
    }

    /// Checks the addresses of a block operation, which touches nothing if its size is 0.
    fn check_block(&mut self, address: Value, size: Value) -> Result<Value> {
        let address = self.as_address(address)?;
        let (is_empty, valid) = (self.b.compare_with(Cond::Eq, size, 0), self.b.thread());
        let checked = self.b.select(is_empty, valid, address);
        self.b.null_check(checked);
        Ok(address)
    }

    fn block_size(&mut self, size: Value) -> Result<Value> {
        let size = self.b.widen(size, true);
        self.convert_value(size, Ty::I64)
    }

    pub fn copy_block(&mut self, to: Value, from: Value, size: Value) -> Result<()> {
        let size = self.block_size(size)?;
        let (to, from) = (self.as_address(to)?, self.as_address(from)?);
        if !self.move_few_bytes(to, from, size) {
            let (to, from) = (self.check_block(to, size)?, self.check_block(from, size)?);
            self.b.call_helper(Helper::MoveBytes, &[to, from, size]);
        }
        Ok(())
    }

    /// Returns false unless the size is a small constant. All is loaded before any is stored, as the two may overlap.
    pub fn move_few_bytes(&mut self, to: Value, from: Value, size: Value) -> bool {
        let Some(size @ 1..=64) = self.b.integer(size) else { return false };
        self.b.null_check(from);
        self.b.null_check(to);
        let load = |(at, mem)| (at, mem, self.b.load(mem, from, at, Access::Plain));
        for (at, mem, value) in Vec::from_iter(covering(size as u32, Mem::V128).map(load)) {
            self.b.store(mem, to, at, value, Barrier::None);
        }
        true
    }

    pub fn fill_block(&mut self, to: Value, byte: Value, size: Value) -> Result<()> {
        let (size, byte) = (self.block_size(size)?, self.convert_value(byte, Ty::I32)?);
        let to = self.check_block(to, size)?;
        match (self.b.integer(byte), self.b.integer(size)) {
            (Some(0), Some(size @ 1..=1024)) => self.b.effect(Op::Zero(size as u32), &[to]),
            _ => _ = self.b.call_helper(Helper::FillBytes, &[to, byte, size]),
        }
        Ok(())
    }

    pub fn localloc(&mut self) -> Result<Value> {
        let size = self.pop_integer().map(|size| self.b.widen(size, true))?;
        match self.b.integer(size) {
            _ if !self.stack.is_empty() => Err(Error::Invalid("localloc has more than its size on the stack")),
            Some(0) => Ok(size),
            Some(size @ 1..=MOST_FIXED_LOCALLOC) if !self.in_loop => {
                let size = (size as u32).next_multiple_of(16);
                let address = self.b.slot(SlotData::plain(size, 16));
                if self.frame().body.init_locals {
                    self.b.effect(Op::Zero(size), &[address]);
                }
                Ok(address)
            }
            _ if self.is_inlining() => Err(Error::Declined(NoInline::Localloc)),
            _ => {
                self.uses_side_stack = true;
                let address = self.b.call_helper(Helper::StackAllocate, &[size])[0];
                let is_empty = self.b.compare_with(Cond::Eq, size, 0);
                Ok(self.b.select(is_empty, size, address))
            }
        }
    }

    fn typed_reference_offset(&self, name: &str) -> Result<u32> {
        Ok(self.core().typed_reference.field(name)?.offset()?)
    }

    pub fn make_typed_reference(&mut self, ty: Type) -> Result<Item> {
        let (address, handle) = (self.pop_address()?, self.b.symbol(Name::TypeHandle(ty)));
        let temporary = self.temporary(self.core().typed_reference)?;
        self.b.store(Mem::Byref, temporary, self.typed_reference_offset("_value")?, address, Barrier::None);
        self.b.store(Mem::I64, temporary, self.typed_reference_offset("_type")?, handle, Barrier::None);
        self.load(self.core().typed_reference, Place::in_frame(temporary))
    }

    /// The address and the type handle.
    fn pop_typed_reference(&mut self) -> Result<[Value; 2]> {
        let temporary = self.pop().and_then(|item| self.spill(self.core().typed_reference, item))?;
        let [value, handle] = [self.typed_reference_offset("_value")?, self.typed_reference_offset("_type")?];
        let parts = [(Mem::Byref, value), (Mem::I64, handle)];
        Ok(parts.map(|(mem, offset)| self.b.load(mem, temporary, offset, Access::Plain)))
    }

    pub fn typed_reference_value(&mut self, ty: Type) -> Result<Value> {
        let [address, handle] = self.pop_typed_reference()?;
        let expected = self.b.symbol(Name::TypeHandle(ty));
        let differs = self.b.compare(Cond::Ne, handle, expected);
        self.b.throw_if(differs, Helper::ThrowInvalidCast);
        Ok(address)
    }

    pub fn typed_reference_type(&mut self) -> Result<()> {
        let [_, handle] = self.pop_typed_reference()?;
        self.call_direct(self.core_method(&known::RuntimeTypeHandle::FromIntPtr), vec![handle.into()], false)
    }
}

/// Equal pieces that cover so many bytes. The last may overlap the one before.
pub fn covering(size: u32, widest: Mem) -> impl Iterator<Item = (u32, Mem)> {
    let mem = [widest, Mem::I64, Mem::I32, Mem::U16].into_iter().find(|mem| mem.size() <= size).unwrap_or(Mem::U8);
    (0..size).step_by(mem.size() as usize).map(move |at| (at.min(size - mem.size()), mem))
}
