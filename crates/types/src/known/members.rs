//! The methods and fields of the table.

use std::any::TypeId;
use std::marker::PhantomData;

use super::classes::{CoreType, Memo, present};
use crate::{Assembly, Field, LoadError, LoadErrorKind, Loader, Method, Result};

/// Stands in the table for the type of a field that holds an object.
pub struct Reference(#[expect(dead_code, reason = "it gives the size")] usize);

/// `IntPtr` fields in which the library keeps the runtime's own handles.
pub type MethodHandle = Option<Method>;
pub type FieldHandle = Option<Field>;
pub type AssemblyHandle = Option<Assembly>;

pub struct CoreMethod {
    owner: &'static CoreType,
    name: &'static str,
    params: &'static [&'static str],
    found: Memo<Method>,
}

impl CoreMethod {
    pub(super) const fn new(
        owner: &'static CoreType,
        name: &'static str,
        params: &'static [&'static str],
    ) -> CoreMethod {
        CoreMethod { owner, name, params, found: Memo::new() }
    }

    #[inline]
    pub fn find(&self, loader: &'static Loader) -> Result<Method> {
        self.found.get(loader, || {
            let name = loader.library().name_of(self.owner, self.name);
            // One version declares in a base class what another does not.
            let mut classes =
                std::iter::successors(Some(self.owner.find(loader)?), |class| class.parent().ok()?).take(2);
            let found = classes.find_map(|class| class.overload(name, self.params).transpose()).transpose()?;
            found
                .ok_or_else(|| LoadError::missing_method(format_args!("{}.{}{:?}", self.owner, self.name, self.params)))
        })
    }

    /// It loads nothing unless the names agree.
    pub fn is(&self, method: Method) -> bool {
        method.name() == self.name && method.owner().is(self.owner) && method == self.get_in(method.loader())
    }

    #[inline]
    pub fn get_in(&self, loader: &'static Loader) -> Method {
        present(self.find(loader))
    }
}

/// A field whose values have the layout of `T`.
pub struct CoreField<T> {
    owner: &'static CoreType,
    name: &'static str,
    found: Memo<(Field, u32)>,
    held: PhantomData<fn() -> T>,
}

impl<T: 'static> CoreField<T> {
    pub(super) const fn new(owner: &'static CoreType, name: &'static str) -> CoreField<T> {
        CoreField { owner, name, found: Memo::new(), held: PhantomData }
    }

    #[inline]
    fn find(&self, loader: &'static Loader) -> Result<(Field, u32)> {
        self.found.get(loader, || {
            let field = self.owner.find(loader)?.field(loader.library().name_of(self.owner, self.name))?;
            let ty = field.ty()?;
            let is_reference = TypeId::of::<T>() == TypeId::of::<Reference>();
            if ty.storage()?.0 as usize != size_of::<T>() || ty.is_reference() != is_reference {
                let message = format!("{field} is a {ty}, which is not laid out as {}.", std::any::type_name::<T>());
                return Err(LoadError::new(LoadErrorKind::MissingField, message));
            }
            Ok((field, field.offset()?))
        })
    }

    /// The field and its offset.
    #[inline]
    pub fn get_in(&self, loader: &'static Loader) -> (Field, u32) {
        present(self.find(loader))
    }
}

#[cfg(test)]
pub(crate) trait Checked: Sync {
    fn check(&self, loader: &'static Loader) -> Result<()>;
}

#[cfg(test)]
impl<T: 'static> Checked for CoreField<T> {
    fn check(&self, loader: &'static Loader) -> Result<()> {
        self.find(loader).map(drop)
    }
}
