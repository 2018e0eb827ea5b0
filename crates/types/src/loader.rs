//! The root of everything loaded: CoreLib, the load contexts and the tables that they share.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::RwLock;

use crate::cache::{Interner, cached};
use crate::known::{LIBRARIES, Library};
use crate::{Assembly, Binder, Context, Lifetime, Result, Signature, Type, known};

macro_rules! core_types {
    ($($field:ident $class:ident)*) => {
        /// The types of CoreLib's `System` namespace that the type system itself depends on.
        pub struct CoreTypes {
            $(pub $field: Type),*
        }

        impl CoreTypes {
            fn load(loader: &'static Loader) -> Result<CoreTypes> {
                Ok(CoreTypes { $($field: known::$class.find(loader)?),* })
            }
        }
    };
}

core_types! {
    object Object value_type ValueType enum_ Enum string String array Array
    void Void boolean Boolean char Char i8 SByte u8 Byte i16 Int16 u16 UInt16 i32 Int32 u32 UInt32
    i64 Int64 u64 UInt64 isize IntPtr usize UIntPtr f32 Single f64 Double
    nullable Nullable delegate Delegate multicast_delegate MulticastDelegate exception Exception
    typed_reference TypedReference runtime_type RuntimeType
}

pub struct Loader {
    pub(crate) binder: Box<dyn Binder>,
    pub(crate) assemblies: RwLock<Vec<Assembly>>,
    pub(crate) arrays: Interner<(Type, u32), Type>,
    pub(crate) fn_pointers: Interner<&'static Signature, Type>,
    type_lists: Interner<&'static [Type], &'static [Type]>,
    contexts: AtomicU32,
    pub(crate) bindings: AtomicU32,
    corelib: OnceLock<Assembly>,
    library: OnceLock<&'static Library>,
    pub(crate) overlay: OnceLock<Assembly>,
    pub(crate) net11_overlay: OnceLock<Assembly>,
    core: OnceLock<CoreTypes>,
    vector_interfaces: OnceLock<Vec<Type>>,
    pub(crate) placeholders: crate::template::Placeholders,
}

/// What a precompiled CoreLib for Linux on this processor has in its header. Another's IL asks for other instructions.
const OWN_MACHINE: u16 = 0x7B79 ^ if cfg!(target_arch = "aarch64") { 0xAA64 } else { 0x8664 };

impl Loader {
    #[inline]
    pub fn library(&self) -> &'static Library {
        self.library.get().expect("it is set as the loader is made")
    }

    /// Loads CoreLib into a new default context. The binder is not told of it.
    pub fn new(corelib: &Path, binder: Box<dyn Binder>) -> Result<&'static Loader> {
        let loader = Lifetime::PERMANENT.keep(Loader {
            binder,
            assemblies: RwLock::default(),
            arrays: Interner::default(),
            fn_pointers: Interner::default(),
            type_lists: Interner::default(),
            contexts: AtomicU32::new(0),
            bindings: AtomicU32::new(0),
            corelib: OnceLock::new(),
            library: OnceLock::new(),
            overlay: OnceLock::new(),
            net11_overlay: OnceLock::new(),
            core: OnceLock::new(),
            vector_interfaces: OnceLock::new(),
            placeholders: Default::default(),
        });
        cached(&loader.corelib, || loader.new_context(Lifetime::PERMANENT).load_corelib(corelib))?;
        let major = loader.corelib().name().version.map_or(0, |version| version.0[0]);
        let unsupported = || {
            crate::LoadError::file_load(
                corelib.display(),
                format!("It belongs to .NET {major}, but Claret needs .NET 10 or 11."),
            )
        };
        cached(&loader.library, || {
            LIBRARIES.into_iter().find(|library| library.version as u16 == major).ok_or_else(unsupported)
        })?;
        if loader
            .corelib()
            .metadata()
            .image()
            .is_some_and(|image| image.is_ready_to_run() && image.machine != OWN_MACHINE)
        {
            let cause = format!("It is for another processor than this {} build of Claret.", std::env::consts::ARCH);
            return Err(crate::LoadError::file_load(corelib.display(), cause));
        }
        cached(&loader.core, || CoreTypes::load(loader))?;
        Ok(loader)
    }

    pub fn default_context(&self) -> Context {
        self.corelib().context()
    }

    pub fn new_context(&'static self, lifetime: Lifetime) -> Context {
        Context::new(self, lifetime, self.contexts.fetch_add(1, Ordering::Relaxed))
    }

    /// The assemblies of every context, in the order in which they were loaded.
    pub fn assemblies(&self) -> Vec<Assembly> {
        self.assemblies.read().clone()
    }

    /// It changes whenever a name gets a meaning in some context.
    pub fn bindings_made(&self) -> u32 {
        self.bindings.load(Ordering::Acquire)
    }

    #[inline]
    pub fn corelib(&self) -> Assembly {
        *self.corelib.get().expect("set by Loader::new")
    }

    #[inline]
    pub fn core(&self) -> &CoreTypes {
        self.core.get().expect("set by Loader::new")
    }

    /// A lasting copy of a list of types, shared with every equal list.
    pub fn intern(&'static self, types: &[Type]) -> &'static [Type] {
        self.type_lists.get(types).unwrap_or_else(|| {
            let lifetime = Lifetime::PERMANENT.join_all(types.iter().copied());
            let types = lifetime.arena().keep_all(types.to_vec());
            self.type_lists.publish_for(lifetime, types, types)
        })
    }

    /// The generic interfaces that `T[]` implements over `T`.
    pub(crate) fn vector_interfaces(&'static self) -> Result<&'static [Type]> {
        let load = || known::VECTOR_INTERFACES.iter().map(|interface| interface.find(self)).collect();
        Ok(cached(&self.vector_interfaces, load)?)
    }
}
