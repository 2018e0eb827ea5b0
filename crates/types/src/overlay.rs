//! The types and members that .NET Framework has and CoreLib lacks. One small assembly supplies them.

use std::sync::atomic::Ordering::Relaxed;

use claret_metadata::{Metadata, TypeName};

use crate::cache::cached;
use crate::known;
use crate::{Assembly, LoadError, Loader, Result, Type};

const IMAGE: &[u8] = include_bytes!("../overlay/Claret.Overlay.dll");
const NET11_IMAGE: &[u8] = include_bytes!("../net11/Claret.Net11.dll");

impl Loader {
    /// The classes that build on the internals of .NET 11's CoreLib.
    pub fn net11_overlay(&self) -> Result<Assembly> {
        cached(&self.net11_overlay, || self.load_own(NET11_IMAGE)).copied()
    }

    pub fn net11_type(&self, name: &str) -> Result<Type> {
        self.net11_overlay()?.require_type("Claret", name)
    }

    fn overlay(&self) -> Result<Assembly> {
        cached(&self.overlay, || self.load_own(IMAGE)).copied()
    }

    /// One of the runtime's own assemblies. It is in the default context, but is not listed among its assemblies.
    pub fn load_own(&self, image: &'static [u8]) -> Result<Assembly> {
        let metadata = Metadata::from_image(image).map_err(|cause| LoadError::bad_image(Assembly::IN_MEMORY, cause))?;
        let assembly = Assembly::new(self.default_context(), metadata, None, false)?;
        assembly.0.is_own.store(true, Relaxed);
        Ok(assembly)
    }

    pub fn overlay_type(&self, namespace: &str, name: &str) -> Result<Type> {
        self.overlay()?.require_type(namespace, name)
    }
}

impl Assembly {
    /// Whether it came from [`Loader::load_own`].
    pub fn is_own(self) -> bool {
        self.0.is_own.load(Relaxed)
    }

    /// The one that saved code names in its place. The overlay for .NET 11 counts as a part of CoreLib, since an image
    /// is for one build of both.
    pub fn saved_as(self) -> Assembly {
        if self.is_own() && self.loader().net11_overlay.get() == Some(&self) { self.loader().corelib() } else { self }
    }

    pub fn is_overlay(self) -> bool {
        self.loader().overlay.get() == Some(&self) || self.loader().net11_overlay.get() == Some(&self)
    }

    /// The overlay, if this assembly is `mscorlib` and the overlay defines the type for it.
    pub(crate) fn overlay_for(self, name: TypeName<'_>) -> Result<Option<Assembly>> {
        let is_supplied = matches!(
            (name.namespace, name.name),
            ("System", "AppDomainSetup" | "AppDomainInitializer" | "CrossAppDomainDelegate")
                | ("System.Runtime.Remoting", "RemotingServices" | "RemotingException")
                | ("System.Runtime.Remoting.Messaging", "AsyncResult")
        );
        (is_supplied && self.name().name == "mscorlib").then(|| self.loader().overlay()).transpose()
    }
}

impl Type {
    /// The overlay's class that has more members for this one. They take its instances as their `this`.
    pub(crate) fn supplement(self) -> Result<Option<Type>> {
        let find = || self.loader().overlay_type("Claret", "AppDomainMembers");
        self.is(&known::AppDomain).then(find).transpose()
    }
}
