//! Objects that stand for others in other domains.
//!
//! A proxy is an empty instance with a bit in its header, which the class's methods test. Where its domain does not
//! have the class, it gets a method table of its own: a *stand-in*, which is a base class's, but implements interfaces
//! by their names and forwards every virtual call.

use std::sync::atomic::Ordering::Relaxed;

use claret_abi::object::PROXY_BIT;
use claret_types::{Interner, Lifetime, LoadError, Type};

use crate::{Obj, Thread, Throws, TypeHandle, runtime, type_handle};

/// What a type is known by in every domain.
pub fn portable_name(ty: Type) -> String {
    format!("{ty}, {}", ty.assembly().name().name)
}

impl TypeHandle {
    /// `interfaces` are portable names.
    pub fn stand_in(base: Type, interfaces: Vec<String>) -> Result<TypeHandle, LoadError> {
        static KNOWN: Interner<(Type, Vec<String>), TypeHandle> = Interner::new();
        let (lifetime, key): (Lifetime, _) = (base.lifetime(), (base, interfaces));
        if let Some(known) = KNOWN.get(&key) {
            return Ok(known);
        }
        crate::overrides::add_unknown_subclass(base.ancestors()?);
        let handle = type_handle::create_stand_in(base, lifetime.arena().keep_all(key.1.clone()))?;
        Ok(KNOWN.publish_for(lifetime, key, handle))
    }

    pub fn is_stand_in(self) -> bool {
        self.has_method_table() && self.record().remote_interfaces.is_some()
    }

    pub(crate) fn implements_remotely(self, interface: Type) -> bool {
        self.record().remote_interfaces.is_some_and(|names| names.contains(&portable_name(interface)))
    }
}

impl Obj {
    #[inline]
    pub fn is_proxy(self) -> bool {
        self.flags_word().load(Relaxed) & PROXY_BIT != 0
    }
}

impl Thread {
    pub fn new_proxy(&self, class: TypeHandle) -> Throws<Obj> {
        let proxy = self.new_object(class)?;
        proxy.flags_word().fetch_or(PROXY_BIT, Relaxed);
        runtime().heap.suppress_finalize(proxy.address());
        Ok(proxy)
    }
}
