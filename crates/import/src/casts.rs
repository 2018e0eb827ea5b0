//! Allocation, boxes and casts.

use claret_abi::object::{ALIGNMENT, FIELDS_OFFSET};
use claret_ir::{Access, Barrier, Block, CacheKind, Cond, Helper, Mem, Op, Ty, Value};
use claret_types::Type;

use crate::item::{Class, Item, Place};
use crate::method::Importer;
use crate::{Error, Name, Result};

/// No object has this address.
const NO_ANSWER: i64 = 1;

impl Importer<'_> {
    pub fn allocate(&mut self, ty: Type) -> Result<Item> {
        let size = ty.instance_size()?.next_multiple_of(ALIGNMENT as u32);
        let table = self.b.symbol(Name::TypeHandle(ty));
        let object = match ty.finalizer()? {
            Some(_) => self.b.call_helper(Helper::NewObject, &[table])[0],
            None => self.b.emit(Op::New(size), &[table], Ty::Ref),
        };
        Ok(Item::Scalar(object, Class::exactly(ty)))
    }

    pub fn box_item(&mut self, item: Item, ty: Type) -> Result<Item> {
        let item = self.coerce(item, ty)?;
        let Some(inner) = ty.nullable_value() else {
            return Ok(if ty.is_value_type() { Item::Boxed(ty, Box::new(item)) } else { item });
        };
        let address = self.spill(ty, item)?;
        let (done, result) = self.result_block(Ty::Ref);
        let has_value = self.b.load(Mem::U8, address, 0, Access::Plain);
        let (is_empty, null) = (self.b.compare_with(Cond::Eq, has_value, 0), self.b.i64(0));
        self.b.exit_if(is_empty, done, &[null]);
        let value = self.load(inner, Place::new(address, ty.nullable_value_offset()?, Barrier::None))?;
        let boxed = self.allocate_box(Item::Boxed(inner, Box::new(value)))?.value()?;
        self.finish_at(done, &[boxed]);
        Ok(Item::Scalar(result, Class::exactly(inner)))
    }

    /// Gives a box its object, if the item is one.
    pub fn allocate_box(&mut self, item: Item) -> Result<Item> {
        let Item::Boxed(ty, value) = item else { return Ok(item) };
        if ty.is_byref_like() {
            return Err(Error::Load(claret_types::LoadError::invalid_program(format!("{ty} cannot be boxed."))));
        }
        let object = self.allocate(ty)?;
        self.store(ty, Place::new(object.value()?, FIELDS_OFFSET, Barrier::Heap), *value)?;
        Ok(object)
    }

    pub fn allocate_boxes(&mut self) -> Result<()> {
        for index in 0..self.stack.len() {
            if let Item::Boxed(..) = self.stack[index] {
                self.stack[index] = self.allocate_box(self.stack[index].clone())?;
            }
        }
        Ok(())
    }

    pub fn result_block(&mut self, ty: Ty) -> (Block, Value) {
        let block = self.b.new_block();
        (block, self.b.function.add_param(block, ty))
    }

    pub fn finish_at(&mut self, block: Block, args: &[Value]) {
        self.b.jump(block, args);
        self.b.switch_to(block);
    }

    /// Whether the item, if not null, is an instance of the type, where that is known.
    fn casts_statically(&self, item: &Item, target: Type) -> Result<Option<bool>> {
        if target == self.core().object || item.value().is_ok_and(|value| self.b.integer(value) == Some(0)) {
            return Ok(Some(true));
        }
        let Some(class) = item.class() else { return Ok(None) };
        Ok(class.ty.decides_cast_to(target)?.filter(|&passes| passes || class.exact))
    }

    fn has_table(&mut self, object: Value, cond: Cond, ty: Type) -> Value {
        let (actual, expected) = (self.method_table_of(object), self.b.symbol(Name::TypeHandle(ty)));
        self.b.compare(cond, actual, expected)
    }

    fn class_of_target(target: Type) -> Option<Class> {
        if target.is_value_type() { Class::exactly(target) } else { Class::declared(target) }
    }

    fn reference(&mut self, item: Item) -> Result<Value> {
        let value = self.allocate_box(item)?.value()?;
        self.convert_value(value, Ty::Ref)
    }

    pub fn is_instance(&mut self, item: Item, target: Type) -> Result<Item> {
        let target = target.nullable_value().unwrap_or(target);
        match self.casts_statically(&item, target)? {
            Some(true) => return Ok(item),
            Some(false) => return Ok(self.b.i64(0).into()),
            None => {}
        }
        let object = self.reference(item)?;
        let (done, result) = self.result_block(Ty::Ref);
        let null = self.b.i64(0);
        if let Some(answer) = self.cached_cast(object, target) {
            let is_known = self.b.compare_with(Cond::Ne, answer, NO_ANSWER);
            self.b.exit_if(is_known, done, &[answer]);
        }
        let table =
            self.test_likely_classes(object, target, done, |passes| Some(vec![if passes { object } else { null }]))?;
        if let Some((mask, miss)) = self.remembered_cast(object, target, table) {
            let answer = self.b.select(mask, object, null);
            self.b.jump(done, &[answer]);
            self.b.switch_to(miss);
        }
        let outcome =
            if target.is_exact() { null } else { self.b.call_helper(Helper::IsInstance, &[object, table])[0] };
        self.finish_at(done, &[outcome]);
        Ok(Item::Scalar(result, Self::class_of_target(target)))
    }

    pub fn cast(&mut self, item: Item, target: Type) -> Result<Item> {
        let target = target.nullable_value().unwrap_or(target);
        if self.casts_statically(&item, target)? == Some(true) {
            return Ok(item);
        }
        let (object, done) = (self.reference(item)?, self.b.new_block());
        if let Some(answer) = self.cached_cast(object, target) {
            let passes = self.b.compare(Cond::Eq, answer, object);
            self.b.exit_if(passes, done, &[]);
        }
        let table = self.test_likely_classes(object, target, done, |passes| passes.then(Vec::new))?;
        if let Some((mask, miss)) = self.remembered_cast(object, target, table) {
            self.b.terminate(claret_ir::Terminator::Branch(mask, [done.into(), miss.into()]));
            self.b.switch_to(miss);
        }
        self.b.call_helper(Helper::Cast, &[object, table]);
        if target.is_exact() {
            self.b.mark_cold();
        }
        self.finish_at(done, &[]);
        Ok(Item::Scalar(object, Self::class_of_target(target)))
    }

    /// In the interpreter: what `isinst` gives, or [`NO_ANSWER`].
    fn cached_cast(&mut self, object: Value, target: Type) -> Option<Value> {
        (self.has_caches() && !target.is_exact()).then(|| {
            let otherwise = self.b.i64(NO_ANSWER);
            self.inline_cache(CacheKind::Cast, Name::TypeHandle(target), object, otherwise)
        })
    }

    /// In hot code: the mask that the method cache has for an object that is not null, and the block for a miss.
    fn remembered_cast(&mut self, object: Value, target: Type, key: Value) -> Option<(Value, Block)> {
        (self.probes_inline() && !target.is_exact()).then(|| {
            let (table, miss) = (self.method_table_of(object), self.b.new_block());
            self.b.function[miss].cold = true;
            (self.probe_method_cache(table, key, miss), miss)
        })
    }

    /// Leaves for `done` if the object is null or of a class that is expected, with the arguments for whether
    /// that passes the cast. Returns the target's method table, for the other cases.
    fn test_likely_classes(
        &mut self,
        object: Value,
        target: Type,
        done: Block,
        exit: impl Fn(bool) -> Option<Vec<Value>>,
    ) -> Result<Value> {
        let mut classes = vec![target];
        if !target.is_exact() {
            classes = self.likely_types().into_iter().take(2).map(|likely| likely.what).collect();
            // The method cache does not say that a class is itself.
            if self.probes_inline() && !target.is_abstract() && !classes.contains(&target) {
                classes.push(target);
            }
        }
        if let Some(args) = exit(true).filter(|_| !classes.is_empty() || self.probes_inline()) {
            let is_null = self.b.compare_with(Cond::Eq, object, 0);
            self.b.exit_if(is_null, done, &args);
        }
        for class in classes {
            if let Some(args) = class.decides_cast_to(target)?.and_then(&exit) {
                let matches = self.has_table(object, Cond::Eq, class);
                self.b.exit_if(matches, done, &args);
            }
        }
        Ok(self.b.symbol(Name::TypeHandle(target)))
    }

    /// Throws unless the object is a box of `ty`, or one that the runtime lets pass as `asked`.
    fn check_box(&mut self, object: Value, ty: Type, asked: Type) {
        let matches = self.has_table(object, Cond::Eq, ty);
        if self.b.integer(matches) != Some(1) {
            let (done, slow) = (self.b.new_block(), self.b.new_block());
            self.b.terminate(claret_ir::Terminator::Branch(matches, [done.into(), slow.into()]));
            self.b.switch_to(slow);
            let table = self.b.symbol(Name::TypeHandle(asked));
            self.b.mark_cold();
            self.b.call_helper(Helper::CheckUnbox, &[object, table]);
            self.b.mark_cold();
            self.finish_at(done, &[]);
        }
    }

    /// The address of the value.
    pub fn unbox(&mut self, item: Item, ty: Type) -> Result<Value> {
        if !ty.is_value_type() {
            return Err(Error::Invalid("unbox needs a value type"));
        }
        let is_known = item.class() == Class::exactly(ty);
        let object = self.reference(item)?;
        let Some(inner) = ty.nullable_value() else {
            self.b.null_check(object);
            if !is_known {
                self.check_box(object, ty, ty);
            }
            return Ok(self.b.offset(object, FIELDS_OFFSET));
        };
        let (result, done) = (self.temporary(ty)?, self.b.new_block());
        self.zero(ty, result)?;
        let is_null = self.b.compare_with(Cond::Eq, object, 0);
        self.b.exit_if(is_null, done, &[]);
        self.check_box(object, inner, ty);
        let value = self.load(inner, Place::new(object, FIELDS_OFFSET, Barrier::Heap))?;
        self.store(inner, Place::new(result, ty.nullable_value_offset()?, Barrier::None), value)?;
        let one = self.b.i32(1);
        self.b.store(Mem::U8, result, 0, one, Barrier::None);
        self.finish_at(done, &[]);
        Ok(result)
    }

    pub fn unbox_any(&mut self, item: Item, ty: Type) -> Result<Item> {
        match item {
            _ if !ty.is_value_type() => self.cast(item, ty),
            Item::Boxed(boxed, value)
                if boxed == ty || boxed.primitive().is_some() && boxed.primitive() == ty.primitive() =>
            {
                Ok(*value)
            }
            _ => self.unbox(item, ty).and_then(|address| self.load(ty, Place::anywhere(address))),
        }
    }
}
