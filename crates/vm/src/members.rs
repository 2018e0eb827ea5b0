//! CoreLib's types, methods and fields, named in statics and found at first use.
//!
//! The framework's version was checked at start-up, so a missing member is a bug here and panics.

use std::marker::PhantomData;
use std::sync::OnceLock;

use claret_types::{Field, Method, Type};

use crate::object::store;
use crate::{Obj, Storable, Thread, Throws, TypeHandle, runtime};

fn core_type(name: &str) -> Type {
    runtime().loader.core_type(name).unwrap_or_else(|error| panic!("CoreLib lacks {name}: {error}"))
}

pub struct CoreType(&'static str, OnceLock<TypeHandle>);

impl CoreType {
    /// Nested types are named `Outer+Inner`.
    pub const fn new(name: &'static str) -> CoreType {
        CoreType(name, OnceLock::new())
    }

    pub fn handle(&self) -> TypeHandle {
        *self.1.get_or_init(|| TypeHandle::of(core_type(self.0)).expect("CoreLib's types load"))
    }

    pub fn get(&self) -> Type {
        self.handle().ty()
    }
}

pub struct CoreMethod {
    owner: &'static str,
    name: &'static str,
    params: &'static [&'static str],
    method: OnceLock<Method>,
}

impl CoreMethod {
    /// `params` are the types' names without their namespaces, as in `["String", "Char*", "Int32[]"]`.
    pub const fn new(owner: &'static str, name: &'static str, params: &'static [&'static str]) -> CoreMethod {
        CoreMethod { owner, name, params, method: OnceLock::new() }
    }

    pub fn get(&self) -> Method {
        *self.method.get_or_init(|| {
            let found = core_type(self.owner).overload(self.name, self.params).ok().flatten();
            found.unwrap_or_else(|| panic!("CoreLib lacks {}::{}{:?}", self.owner, self.name, self.params))
        })
    }
}

pub struct CoreField<T> {
    owner: &'static str,
    name: &'static str,
    field: OnceLock<(Field, u32)>,
    value: PhantomData<fn() -> T>,
}

impl<T: Storable> CoreField<T> {
    pub const fn new(owner: &'static str, name: &'static str) -> CoreField<T> {
        CoreField { owner, name, field: OnceLock::new(), value: PhantomData }
    }

    #[inline]
    fn resolved(&self) -> (Field, u32) {
        self.field.get().copied().unwrap_or_else(|| self.resolve())
    }

    #[cold]
    fn resolve(&self) -> (Field, u32) {
        let find = || {
            let field = core_type(self.owner).field(self.name).ok()?;
            let ty = field.ty().ok()?;
            let matches = ty.storage().ok()?.0 as usize == size_of::<T>() && ty.is_reference() == T::IS_REFERENCE;
            matches.then_some((field, field.offset().ok()?))
        };
        let missing = || panic!("CoreLib lacks {} {}::{}", std::any::type_name::<T>(), self.owner, self.name);
        *self.field.get_or_init(|| find().unwrap_or_else(missing))
    }

    pub fn field(&self) -> Field {
        self.resolved().0
    }

    #[inline]
    fn address(&self, object: Obj) -> usize {
        let (field, offset) = self.resolved();
        let ancestors = |ty: &Type| ty.parent().ok()?;
        debug_assert!(std::iter::successors(Some(object.ty()), ancestors).any(|ty| ty == field.owner()), "{field}");
        assert!(offset as usize + size_of::<T>() + 16 <= object.method_table().base_size as usize);
        object.fields() + offset as usize
    }

    /// `object` must be an instance of the field's class.
    #[inline]
    pub fn get(&self, object: Obj) -> T {
        // SAFETY: the field's type matches `T`, and it lies within the object.
        unsafe { (self.address(object) as *const T).read() }
    }

    #[inline]
    pub fn set(&self, object: Obj, value: T) {
        // SAFETY: as in `get`.
        unsafe { store(self.address(object), value) };
        debug_assert!(!T::IS_REFERENCE || self.holds_its_class(object), "{} was given another class", self.field());
    }

    fn holds_its_class(&self, object: Obj) -> bool {
        // SAFETY: it is asked only of a field that holds a reference.
        let held = unsafe { (self.address(object) as *const Option<Obj>).read() };
        held.is_none_or(|held| self.field().ty().and_then(|class| held.ty().can_cast_to(class)).unwrap_or(true))
    }

    fn static_address(&self) -> Throws<usize> {
        let (field, offset) = self.resolved();
        assert!(field.is_static() && !field.is_thread_static());
        Ok(Thread::with_current(|cx| cx.statics(field.owner()))? + offset as usize)
    }

    /// Neither this nor `set_static` runs the type's initializer.
    pub fn get_static(&self) -> Throws<T> {
        // SAFETY: the field's type matches `T`.
        Ok(unsafe { (self.static_address()? as *const T).read() })
    }

    pub fn set_static(&self, value: T) -> Throws<()> {
        // SAFETY: the field's type matches `T`.
        unsafe { store(self.static_address()?, value) };
        Ok(())
    }
}
