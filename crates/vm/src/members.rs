//! Using the library's [known](claret_types::known) classes, methods and fields in the running runtime.

use claret_types::{CoreField, CoreMethod, CoreType, Field, Method, Reference, Type};

use crate::object::store;
use crate::{Obj, Ptr, Storable, Thread, Throws, TypeHandle, runtime};

pub trait ClassAccess {
    fn get(&self) -> Type;

    #[inline]
    fn handle(&self) -> TypeHandle {
        TypeHandle::of(self.get()).expect("CoreLib's types load")
    }
}

impl ClassAccess for CoreType {
    #[inline]
    fn get(&self) -> Type {
        self.get_in(runtime().loader)
    }
}

pub trait MethodAccess {
    fn get(&self) -> Method;
}

impl MethodAccess for CoreMethod {
    #[inline]
    fn get(&self) -> Method {
        self.get_in(runtime().loader)
    }
}

/// A field's type in the table, with the Rust value that has its layout.
pub trait Held: 'static {
    type Value: Storable;
}

impl<T: Storable + 'static> Held for T {
    type Value = T;
}

impl Held for Reference {
    type Value = Option<Obj>;
}

pub trait FieldAccess<T: Storable> {
    fn field(&self) -> Field;

    /// `object` must be an instance of the field's class.
    fn get(&self, object: Obj) -> T;

    fn set(&self, object: Obj, value: T);

    /// Neither this nor `set_static` runs the type's initializer.
    fn get_static(&self) -> Throws<T>;

    fn set_static(&self, value: T) -> Throws<()>;

    /// The field in a struct.
    ///
    /// # Safety
    /// `start` must lead to a struct of the field's type.
    unsafe fn within(&self, start: Ptr<u8>) -> Ptr<T>;
}

impl<T: Held> FieldAccess<T::Value> for CoreField<T> {
    fn field(&self) -> Field {
        self.get_in(runtime().loader).0
    }

    #[inline]
    fn get(&self, object: Obj) -> T::Value {
        // SAFETY: the field's type matches, and it lies within the object.
        unsafe { (address(self, object) as *const T::Value).read() }
    }

    #[inline]
    fn set(&self, object: Obj, value: T::Value) {
        // SAFETY: as in `get`.
        unsafe { store(address(self, object), value) };
        debug_assert!(
            !T::Value::IS_REFERENCE || holds_its_class(self, object),
            "{} was given another class",
            self.field()
        );
    }

    fn get_static(&self) -> Throws<T::Value> {
        // SAFETY: the field's type matches.
        Ok(unsafe { (static_address(self)? as *const T::Value).read() })
    }

    fn set_static(&self, value: T::Value) -> Throws<()> {
        // SAFETY: the field's type matches.
        unsafe { store(static_address(self)?, value) };
        Ok(())
    }

    unsafe fn within(&self, start: Ptr<u8>) -> Ptr<T::Value> {
        // SAFETY: the caller's promise, and the field's type matches.
        unsafe { start.at(self.get_in(runtime().loader).1 as usize) }
    }
}

#[inline]
fn address<T: Held>(field: &CoreField<T>, object: Obj) -> usize {
    let (field, offset) = field.get_in(runtime().loader);
    let ancestors = |ty: &Type| ty.parent().ok()?;
    debug_assert!(std::iter::successors(Some(object.ty()), ancestors).any(|ty| ty == field.owner()), "{field}");
    assert!(offset as usize + size_of::<T>() + 16 <= object.method_table().base_size as usize);
    object.fields() + offset as usize
}

fn holds_its_class<T: Held>(field: &CoreField<T>, object: Obj) -> bool {
    // SAFETY: it is asked only of a field that holds a reference.
    let held = unsafe { (address(field, object) as *const Option<Obj>).read() };
    held.is_none_or(|held| field.field().ty().and_then(|class| held.ty().can_cast_to(class)).unwrap_or(true))
}

fn static_address<T: Held>(field: &CoreField<T>) -> Throws<usize> {
    let (field, offset) = field.get_in(runtime().loader);
    assert!(field.is_static() && !field.is_thread_static());
    Ok(Thread::with_current(|cx| cx.statics(field.owner()))? + offset as usize)
}
