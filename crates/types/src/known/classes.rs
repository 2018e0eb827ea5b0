//! The classes of the table.

use std::fmt;
use std::sync::OnceLock;

use crate::{AssemblyName, LoadError, Loader, Result, Type};

/// What was found for the first loader that asked. A process has only one, unless it is running tests.
pub(super) struct Memo<T>(OnceLock<(&'static Loader, T)>);

impl<T: Copy> Memo<T> {
    pub const fn new() -> Memo<T> {
        Memo(OnceLock::new())
    }

    #[inline]
    pub fn get(&self, loader: &'static Loader, find: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.0.get() {
            Some(&(owner, found)) if std::ptr::eq(owner, loader) => Ok(found),
            _ => self.fill(loader, find),
        }
    }

    #[cold]
    fn fill(&self, loader: &'static Loader, find: impl FnOnce() -> Result<T>) -> Result<T> {
        let found = find()?;
        _ = self.0.set((loader, found));
        Ok(found)
    }
}

#[inline]
pub(super) fn present<T>(found: Result<T>) -> T {
    found.unwrap_or_else(|error| panic!("The class library is not the expected one: {error}"))
}

pub(super) struct Home {
    pub namespace: &'static str,
    /// `None` for CoreLib.
    pub assembly: Option<&'static str>,
}

/// A class or struct of the library. A generic one is its definition.
pub struct CoreType {
    pub(super) home: Home,
    pub(super) outer: Option<&'static CoreType>,
    pub(super) name: &'static str,
    pub(super) found: Memo<Type>,
    pub methods: &'static [&'static super::CoreMethod],
    #[cfg(test)]
    pub(crate) fields: &'static [&'static dyn super::members::Checked],
}

impl CoreType {
    #[inline]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether a type of this name is in the right assembly, and in the right namespace or class.
    pub(crate) fn is_home_of(&self, ty: Type) -> bool {
        match (self.outer, ty.enclosing()) {
            (Some(outer), Some(enclosing)) => enclosing.is(outer),
            (None, None) if ty.namespace() == self.home.namespace => match self.home.assembly {
                Some(_) => ty.assembly().is_framework(),
                None => ty.assembly().is_corelib(),
            },
            _ => false,
        }
    }

    /// One that is outside CoreLib loads its assembly.
    #[inline]
    pub fn find(&self, loader: &'static Loader) -> Result<Type> {
        self.found.get(loader, || {
            let assembly = match self.home.assembly {
                Some(name) => loader.default_context().bind(&AssemblyName::simple(name))?,
                None => loader.corelib(),
            };
            let name = self.to_string();
            assembly.type_named(&name)?.ok_or_else(|| LoadError::type_not_found(&name, assembly))
        })
    }

    /// For one of CoreLib's own.
    #[inline]
    pub fn get_in(&self, loader: &'static Loader) -> Type {
        present(self.find(loader))
    }
}

impl fmt::Display for CoreType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outer {
            Some(outer) => write!(f, "{outer}+{}", self.name),
            None => write!(f, "{}.{}", self.home.namespace, self.name),
        }
    }
}

impl fmt::Debug for CoreType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
