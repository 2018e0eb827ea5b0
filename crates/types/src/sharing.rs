//! What application domains share, and what each has for itself. See docs/domains.md.

use claret_metadata::{Table, col};

use crate::known;
use crate::{Assembly, Method, Type};

/// Which code must be domain-neutral. It changes once, when a process creates its first domain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Sharing {
    /// There is only the default domain.
    #[default]
    Alone,
    /// Domains share the framework's assemblies.
    Framework,
    /// They may share any.
    All,
}

/// The domain in which one of the library's own methods runs, whichever calls it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Redirection {
    /// It runs work for its first argument, in the domain that allocated that.
    ToOwner,
    /// It starts a thread that serves every domain.
    ToDefault,
    /// It runs where it is called, but what it calls must be open to an abort, as code is once domains share it.
    Abortable,
}

pub(crate) fn redirection(owner: Type, method: &str) -> Option<Redirection> {
    let listed = known::REDIRECTED.iter().find(|&&(class, name, _)| name == method && owner.is(class));
    listed.map(|&(_, _, redirection)| redirection)
}

impl Assembly {
    /// Whether it has one of the keys of .NET's class library.
    pub fn is_framework(self) -> bool {
        self.is_corelib() || self.is_overlay() || *self.0.is_framework.get_or_init(|| is_framework_name(self.name()))
    }

    pub fn refers_to(self, name: &str) -> bool {
        let metadata = self.metadata();
        metadata.rows(Table::AssemblyRef).any(|row| metadata.name_is(col::assembly_ref::name, row, name))
    }
}

pub fn is_framework_name(name: &crate::AssemblyName) -> bool {
    const TOKENS: [u64; 5] =
        [0xb03f5f7f11d50a3a, 0xcc7b13ffcd2ddd51, 0x7cec85d7bea7798e, 0xb77a5c561934e089, 0xadb9793829ddae60];
    name.public_key_token().is_some_and(|token| TOKENS.contains(&u64::from_be_bytes(token)))
}

impl Type {
    /// Whether its statics belong to the process, whatever domains there are.
    pub fn is_process_wide(self) -> bool {
        if self.assembly().is_corelib() {
            return !self.is_any(known::PER_DOMAIN);
        }
        let outermost = std::iter::successors(Some(self), |ty| ty.enclosing()).last().unwrap_or(self);
        outermost.is_any(known::PROCESS_WIDE)
    }

    /// The class through which it derives from `MarshalByRefObject`, if it does.
    fn remotable_root(self) -> Option<Type> {
        match self.is_reference().then(|| self.ancestors().ok())?? {
            [_, base, root, ..] if base.is(&known::MarshalByRefObject) => Some(*root),
            _ => None,
        }
    }

    /// Whether its instances cross between domains as proxies.
    pub fn is_remotable(self) -> bool {
        self.remotable_root().is_some() || self.is(&known::MarshalByRefObject)
    }
}

impl Method {
    /// Whether a call that has been compiled must still reach the code that the method gets once there are domains.
    /// Virtual calls do in any case.
    pub fn changes_with_domains(self) -> bool {
        self.redirection().is_some() || !self.is_virtual() && Sharing::Framework.forwards(self)
    }
}

impl Sharing {
    /// Whether the type's statics, and the state of its initializer, are found through the current domain.
    #[inline]
    pub fn has_domain_statics(self, ty: Type) -> bool {
        self != Sharing::Alone && (self == Sharing::All || ty.assembly().is_framework()) && !ty.is_process_wide()
    }

    /// Whether code must check that an instance of the class is no proxy. Frames that are running when the first domain
    /// is created keep their code, so all are always checked but the framework's own streams and their like.
    pub fn checks_for_proxy(self, class: Type) -> bool {
        class.remotable_root().is_some_and(|root| {
            let assembly = root.assembly();
            self != Sharing::Alone
                || !class.assembly().is_framework()
                || assembly.is_overlay()
                || root.is_any(&[&known::AppDomain, &known::ObjectHandle])
        })
    }

    /// Whether the method must begin by forwarding calls that are made on a proxy.
    pub fn forwards(self, method: Method) -> bool {
        !method.is_static()
            && self.checks_for_proxy(method.owner())
            && method.source().is_none()
            && !matches!(method.name(), ".ctor" | "Finalize")
    }
}
