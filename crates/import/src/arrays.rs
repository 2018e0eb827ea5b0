//! Arrays of every rank.

use claret_abi::MethodTable;
use claret_abi::object::{ARRAY_DATA_OFFSET, LENGTH_OFFSET};
use claret_ir::{Access, Barrier, Binary, Cond, Helper, Mem, Op, SlotData, Terminator, Ty, Value};
use claret_types::{ArrayMethod, Type, TypeKind};

use crate::calls::Call;
use crate::item::{Class, Item, Place};
use crate::method::Importer;
use crate::{Error, Name, Result};

impl Importer<'_> {
    pub fn new_vector(&mut self, element: Type) -> Result<Item> {
        let length = self.pop_integer().map(|length| self.b.widen(length, false))?;
        if element.is_void() {
            return Err(Error::Invalid("an array of void"));
        }
        let size = element.vector().element_size()?;
        let table = self.b.symbol(Name::TypeHandle(element.vector()));
        Ok(Item::Scalar(self.b.emit(Op::NewVector(size), &[table, length], Ty::Ref), Class::exactly(element.vector())))
    }

    /// Of an array or a string.
    pub fn length(&mut self, array: Value) -> Value {
        if let Some(Name::Literal(text)) = self.b.name(array) {
            return self.b.i32(text.len() as i32);
        }
        self.b.null_check(array);
        self.b.load(Mem::I32, array, LENGTH_OFFSET, Access::Length)
    }

    /// `base + index * size`, once the index is known to be below `length`.
    pub fn checked_element(&mut self, base: Value, index: Value, length: Value, size: u32) -> Value {
        let length = if self.b.ty(index) == Ty::I64 { self.b.widen(length, true) } else { length };
        self.b.effect(Op::BoundsCheck, &[index, length]);
        let index = self.b.widen(index, true);
        self.scaled(base, index, size)
    }

    pub fn scaled(&mut self, base: Value, index: Value, size: u32) -> Value {
        let offset = self.b.binary_with(Binary::Mul, index, size.into());
        self.b.binary(Binary::Add, base, offset)
    }

    /// Pops an array and an index.
    fn pop_element(&mut self, element: Type) -> Result<(Item, Place)> {
        let (index, array) = (self.pop_integer()?, self.pop()?);
        let base = self.as_address(array.value()?)?;
        let length = self.length(base);
        let address = self.checked_element(base, index, length, element.storage()?.0);
        Ok((Item::Scalar(base, array.class()), Place::in_array(address, ARRAY_DATA_OFFSET)))
    }

    pub fn load_element(&mut self, element: Type) -> Result<Item> {
        let (array, place) = self.pop_element(element)?;
        let declared = array.class().and_then(|class| class.ty.element()).filter(|ty| ty.is_reference());
        self.load(declared.filter(|_| element.is_reference()).unwrap_or(element), place)
    }

    pub fn store_element(&mut self, element: Type) -> Result<()> {
        let item = self.pop()?;
        let (array, place) = self.pop_element(element)?;
        self.store_checked(&array, element, place, item)
    }

    fn store_checked(&mut self, array: &Item, element: Type, place: Place, item: Item) -> Result<()> {
        let item = self.coerce(item, element)?;
        if element.is_reference() && !self.always_fits(array, &item)? {
            self.check_array_store(array, item.value()?)?;
        }
        self.store(element, place, item)
    }

    /// Most such stores are to an `object[]`, or of an object of the element type itself.
    fn check_array_store(&mut self, array: &Item, value: Value) -> Result<()> {
        let done = self.is_hot().then(|| self.b.new_block());
        if let Some(done) = done {
            let table = self.method_table_of(array.value()?);
            let object = self.core().object;
            if array.class().and_then(|class| class.ty.element()).is_none_or(|element| element == object) {
                let objects = self.b.symbol(Name::TypeHandle(object.vector()));
                let takes_anything = self.b.compare(Cond::Eq, table, objects);
                self.b.exit_if(takes_anything, done, &[]);
            }
            let is_null = self.b.compare_with(Cond::Eq, value, 0);
            self.b.exit_if(is_null, done, &[]);
            let element = self.b.load(Mem::I64, table, MethodTable::ELEMENT_OFFSET, Access::Invariant);
            let class = self.method_table_of(value);
            let is_exact = self.b.compare(Cond::Eq, class, element);
            self.b.exit_if(is_exact, done, &[]);
            if self.probes_inline() {
                let miss = self.b.new_block();
                let fits = self.probe_method_cache(class, element, miss);
                self.b.terminate(Terminator::Branch(fits, [done.into(), miss.into()]));
                self.b.switch_to(miss);
                self.b.mark_cold();
            }
        }
        self.b.call_helper(Helper::CheckArrayStore, &[array.value()?, value]);
        done.into_iter().for_each(|done| self.finish_at(done, &[]));
        Ok(())
    }

    fn always_fits(&self, array: &Item, item: &Item) -> Result<bool> {
        if self.b.integer(item.value()?) == Some(0) {
            return Ok(true);
        }
        let Some(element) = array.class().filter(|class| class.exact).and_then(|class| class.ty.element()) else {
            return Ok(false);
        };
        Ok(item.class().map_or(self.core().object, |class| class.ty).can_cast_to(element)?)
    }

    pub fn element_address(&mut self, element: Type, readonly: bool) -> Result<Value> {
        let (array, place) = self.pop_element(element)?;
        if !readonly {
            self.check_element_type(array.value()?, element);
        }
        let address = self.b.offset(place.base, place.offset);
        self.b.elements.push((address, element));
        Ok(address)
    }

    /// A value of this type at a byref, which is known to be in an array if `ldelema` gave it for the same type.
    pub fn place_at(&self, ty: Type, address: Value, offset: u32) -> Place {
        let known = self.b.elements.binary_search_by_key(&address, |element| element.0);
        match known.is_ok_and(|index| self.b.elements[index].1 == ty) {
            true => Place::in_array(address, offset),
            false => Place::new(address, offset, Barrier::Checked),
        }
    }

    /// A byref to an element may be written through, so the array's element type must be exactly its own.
    fn check_element_type(&mut self, array: Value, element: Type) {
        if element.is_reference() && !element.is_exact() {
            let table = self.b.load(Mem::I64, array, 0, Access::MethodTable);
            let actual = self.b.load(Mem::I64, table, MethodTable::ELEMENT_OFFSET, Access::Invariant);
            let expected = self.b.symbol(Name::TypeHandle(element));
            let differs = self.b.compare(Cond::Ne, actual, expected);
            self.b.throw_if(differs, Helper::ThrowArrayTypeMismatch);
        }
    }

    pub fn new_array(&mut self, ty: Type, arguments: &[Item]) -> Result<Item> {
        let buffer = self.b.slot(SlotData::plain(4 * arguments.len() as u32, 4));
        for (index, argument) in arguments.iter().enumerate() {
            self.b.store(Mem::I32, buffer, 4 * index as u32, argument.value()?, Barrier::None);
        }
        let args = [self.b.symbol(Name::TypeHandle(ty)), buffer, self.b.i32(arguments.len() as i32)];
        Ok(self.b.call_helper(Helper::NewArray, &args)[0].into())
    }

    /// `Get`, `Set` and `Address`.
    pub fn array_method(&mut self, kind: ArrayMethod, call: &Call) -> Result<()> {
        let ty = call.method.owner();
        let element = ty.element().expect("an array has elements");
        let place = self.indexed_place(ty, call.value(0)?, &call.arguments[1..=ty.rank() as usize])?;
        match kind {
            ArrayMethod::Get => self.load(element, place).map(|item| self.stack.push(item)),
            ArrayMethod::Set => {
                let item = call.arguments.last().expect("it takes a value").clone();
                self.store_checked(&call.arguments[0], element, place, item)
            }
            ArrayMethod::Address => {
                if !call.readonly {
                    self.check_element_type(call.value(0)?, element);
                }
                let address = self.b.offset(place.base, place.offset);
                self.stack.push(address.into());
                Ok(())
            }
            ArrayMethod::Constructor => Err(Error::Invalid("an array's constructor is called without newobj")),
        }
    }

    fn indexed_place(&mut self, ty: Type, array: Value, indexes: &[Item]) -> Result<Place> {
        let size = ty.element_size()?;
        let total = self.length(array);
        if let [index] = indexes {
            let (index, offset) = self.rebase_rank_one(ty, array, index.value()?)?;
            let base = self.b.binary(Binary::Add, array, offset);
            return Ok(Place::in_array(self.checked_element(base, index, total, size), 0));
        }
        let mut flat = self.b.i32(0);
        for (dimension, index) in indexes.iter().enumerate() {
            let [length, lower] = [dimension, indexes.len() + dimension]
                .map(|word| self.b.load(Mem::I32, array, ARRAY_DATA_OFFSET + 4 * word as u32, Access::Invariant));
            let index = self.b.binary(Binary::Sub, index.value()?, lower);
            self.b.effect(Op::BoundsCheck, &[index, length]);
            flat = self.b.binary(Binary::Mul, flat, length);
            flat = self.b.binary(Binary::Add, flat, index);
        }
        let flat = self.b.widen(flat, true);
        Ok(Place::in_array(self.scaled(array, flat, size), ty.array_data_offset()))
    }

    /// The index from 0 and the offset of the elements. A variable of type `T[*]` may hold a `T[]`.
    fn rebase_rank_one(&mut self, ty: Type, array: Value, index: Value) -> Result<(Value, Value)> {
        let vector_offset = self.b.i64(ARRAY_DATA_OFFSET.into());
        if let TypeKind::Vector(_) = ty.kind() {
            return Ok((index, vector_offset));
        }
        let done = self.b.new_block();
        let results = [Ty::I32, Ty::I64].map(|ty| self.b.function.add_param(done, ty));
        let table = self.b.load(Mem::I64, array, 0, Access::MethodTable);
        let base_size = self.b.load(Mem::I32, table, MethodTable::BASE_SIZE_OFFSET, Access::Invariant);
        let is_vector = self.b.compare_with(Cond::Eq, base_size, claret_abi::object::VECTOR_BASE_SIZE.into());
        self.b.exit_if(is_vector, done, &[index, vector_offset]);
        let lower = self.b.load(Mem::I32, array, ARRAY_DATA_OFFSET + 4, Access::Plain);
        let args = [self.b.binary(Binary::Sub, index, lower), self.b.i64(ty.array_data_offset().into())];
        self.b.jump(done, &args);
        self.b.switch_to(done);
        Ok(results.into())
    }
}
