//! Which types and members code may use (I.8.5.3).

use std::borrow::Cow;
use std::iter::successors;
use std::sync::OnceLock;

use claret_metadata::{Access, AssemblyName, Metadata, Reader};

use crate::{Assembly, Member, Result, Type};

/// The assemblies that one assembly's attributes name.
#[derive(Default)]
pub(crate) struct Acquaintances {
    friends: OnceLock<Vec<AssemblyName>>,
    unchecked: OnceLock<Vec<AssemblyName>>,
}

impl Assembly {
    /// The arguments of its attributes of one class.
    fn names_in(self, class: &str, cell: &'static OnceLock<Vec<AssemblyName>>) -> Cow<'static, [AssemblyName]> {
        let parse = |blob| Reader::attribute(blob).ok()?.serialized_str().ok()??.parse().ok();
        let read = || self.metadata().attributes_named(Metadata::ASSEMBLY, class).filter_map(parse).collect();
        // A dynamic assembly may be given another attribute at any time.
        if self.is_dynamic() { Cow::Owned(read()) } else { Cow::Borrowed(cell.get_or_init(read)) }
    }

    /// A name with no key stands for any publisher's assembly.
    fn is_among(self, names: &[AssemblyName]) -> bool {
        let own = self.name();
        // Whole keys are compared first, since a token is a hash of one.
        let has_key = |name: &AssemblyName| {
            name.public_key_or_token == own.public_key_or_token
                || name.public_key_token().is_none_or(|token| own.public_key_token() == Some(token))
        };
        names.iter().any(|name| name.name.eq_ignore_ascii_case(&own.name) && has_key(name))
    }

    /// Whether it has told the runtime not to check its uses of `other`'s members.
    pub(crate) fn ignores_access_checks_to(self, other: Assembly) -> bool {
        let class = "System.Runtime.CompilerServices.IgnoresAccessChecksToAttribute";
        other.is_among(&self.names_in(class, &self.0.acquaintances.unchecked))
    }

    /// Whether it may use `other`'s internal members.
    pub(crate) fn sees_internals_of(self, other: Assembly) -> bool {
        let class = "System.Runtime.CompilerServices.InternalsVisibleToAttribute";
        self == other
            || self.is_among(&other.names_in(class, &other.0.acquaintances.friends))
            || self.ignores_access_checks_to(other)
    }
}

/// The place from which something is used.
pub struct Site {
    assembly: Assembly,
    ty: Option<Type>,
}

impl Site {
    pub fn new(assembly: Assembly, ty: Option<Type>) -> Site {
        Site { assembly, ty }
    }

    pub(crate) fn in_type(ty: Type) -> Site {
        Site::new(ty.assembly(), Some(ty))
    }

    /// Its type and those that enclose it.
    fn scopes(&self) -> impl Iterator<Item = Type> {
        successors(self.ty.map(Type::definition), |ty| ty.enclosing())
    }

    fn is_inside(&self, owner: Type) -> bool {
        // Rows are compared, since an enclosing type may still be a stand-in.
        self.assembly == owner.assembly() && self.scopes().any(|scope| scope.token() == owner.token())
    }

    fn is_in_family_of(&self, owner: Type) -> Result<bool> {
        if self.is_inside(owner) {
            return Ok(true);
        }
        for scope in self.scopes() {
            // Its base class is not settled yet.
            if scope.is_stand_in() {
                return Ok(true);
            }
            let inherited = if owner.is_interface() { scope.interfaces()? } else { scope.ancestors()? };
            if inherited.iter().any(|base| base.definition() == owner.definition()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it may use what `owner` declares with this access, given that it may use `owner`.
    pub fn has_access(&self, owner: Type, access: Access) -> Result<bool> {
        let home = owner.assembly();
        let is_friend = || self.assembly.sees_internals_of(home);
        let is_allowed = match access {
            Access::Public => true,
            _ if self.assembly == home && owner.token() == Metadata::MODULE_TYPE => true,
            Access::CompilerControlled => self.assembly == home,
            Access::Private => self.is_inside(owner),
            Access::Assembly => is_friend(),
            Access::Family => self.is_in_family_of(owner)?,
            Access::FamilyOrAssembly => is_friend() || self.is_in_family_of(owner)?,
            Access::FamilyAndAssembly => is_friend() && self.is_in_family_of(owner)?,
        };
        // The overlay's members stand for public ones of .NET Framework.
        Ok(is_allowed || home.is_overlay() || self.assembly.ignores_access_checks_to(home))
    }

    pub fn can_use_type(&self, ty: Type) -> Result<bool> {
        if ty.is_placeholder() {
            return Ok(true);
        }
        if let Some(element) = ty.element() {
            return self.can_use_type(element);
        }
        for level in successors(Some(ty), |ty| ty.enclosing()) {
            if !self.has_access(level.enclosing().unwrap_or(level), level.flags().access())? {
                return Ok(false);
            }
        }
        self.can_use_types(ty.arguments())
    }

    fn can_use_types(&self, types: &[Type]) -> Result<bool> {
        for &ty in types {
            if !self.can_use_type(ty)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `class` is the member's owner, or a subclass through which it is named.
    pub(crate) fn can_use(&self, member: Member, class: Type) -> Result<bool> {
        let (access, arguments) = match member {
            Member::Type(ty) => return self.can_use_type(ty),
            Member::Method(_) if class.is_array() => return Ok(true),
            Member::Method(method) => (method.flags().access(), method.arguments()),
            Member::Field(field) => (field.flags().access(), &[][..]),
        };
        Ok(self.can_use_type(class)? && self.has_access(class, access)? && self.can_use_types(arguments)?)
    }
}
