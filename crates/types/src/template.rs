//! Templates: what the instantiations of a method over reference types have in common.
//!
//! A method's template has a *placeholder* wherever its type arguments have a reference type, also within a struct's
//! own arguments: that of `Dictionary<string, (Uri, int)>.Add` is `Dictionary<$0, ($1, int)>.Add`. The types that it
//! replaces are the method's *bindings*. Every instantiation has its template's layouts, so code for the template
//! serves it once the placeholders in that code's symbols are bound.
//!
//! A placeholder is a class that derives from `Object` and has nothing else. So whatever a type with placeholders can
//! be cast to, it can under any bindings, but a cast that fails may pass under some.

use std::sync::OnceLock;

use crate::generics::TypeList;
use crate::ty::Traits;
use crate::{Loader, Member, Method, MethodImplFlags, MethodKind, Result, Signature, Type, TypeData, TypeKind, known};

/// A method with more reference types, or with structs that nest deeper, has no template.
const MOST_PLACEHOLDERS: usize = 32;
const MOST_NESTING: u32 = 8;

pub(crate) type Placeholders = [OnceLock<Type>; MOST_PLACEHOLDERS];

/// What each placeholder stands for, by its number.
pub struct Bindings(TypeList);

impl Loader {
    /// `None` if there are not so many.
    pub fn placeholder(&'static self, number: u32) -> Option<Type> {
        let make = || {
            let class = known::__Canon.get_in(self);
            let mut data =
                TypeData::new(TypeKind::Placeholder(number), class.assembly(), Traits::REFERENCE | Traits::TEMPLATE);
            data.definition = class.0.definition;
            data.finish()
        };
        Some(*self.placeholders.get(number as usize)?.get_or_init(make))
    }
}

/// Visits the reference types within a value type's arguments. False if they nest too deep.
fn add_nested(ty: Type, depth: u32, outermost: usize, bindings: &mut TypeList) -> bool {
    for &argument in ty.arguments() {
        if !argument.is_reference() {
            if depth == MOST_NESTING || !add_nested(argument, depth + 1, outermost, bindings) {
                return false;
            }
        } else if !bindings[..outermost].contains(&argument) {
            bindings.push(argument);
        }
    }
    true
}

/// Hands out the placeholders in the order of [`Method::bindings`].
struct Generalizer<'a> {
    outermost: &'a [Type],
    next_outermost: u32,
    next_nested: u32,
}

impl Generalizer<'_> {
    fn all(&mut self, types: &[Type], is_nested: bool) -> Option<TypeList> {
        types.iter().map(|&ty| self.one(ty, is_nested)).collect()
    }

    fn one(&mut self, ty: Type, is_nested: bool) -> Option<Type> {
        if !ty.is_reference() {
            return if ty.arguments().is_empty() {
                Some(ty)
            } else {
                ty.instantiate(&self.all(ty.arguments(), true)?).ok()
            };
        }
        // In `Count<T, List<T>.Enumerator>`, the enumerator must stay one of `T`.
        if is_nested && let Some(number) = self.outermost.iter().position(|&other| other == ty) {
            return ty.loader().placeholder(number as u32);
        }
        let next = if is_nested { &mut self.next_nested } else { &mut self.next_outermost };
        *next += 1;
        ty.loader().placeholder(*next - 1)
    }
}

impl Method {
    fn all_arguments(self) -> impl Iterator<Item = Type> {
        self.owner().arguments().iter().chain(self.arguments()).copied()
    }

    /// The reference types among the arguments themselves, and then any others that are within structs. With them, how
    /// many the first are.
    fn find_bindings(self) -> Option<(TypeList, usize)> {
        let mut bindings = TypeList::from_iter(self.all_arguments().filter(|ty| ty.is_reference()));
        let outermost = bindings.len();
        let mut values = self.all_arguments().filter(|ty| !ty.is_reference());
        values.all(|ty| add_nested(ty, 1, outermost, &mut bindings)).then_some((bindings, outermost))
    }

    /// What frames of its code are shown as. Those of a template do not know their instantiation.
    pub fn as_shown(self) -> Method {
        if self.has_placeholders() { self.definition() } else { self }
    }

    /// What turns its template into it.
    pub fn bindings(self) -> Bindings {
        Bindings(self.find_bindings().map_or_else(TypeList::new, |found| found.0))
    }

    /// `None` if it has no reference type among its type arguments, or no IL of its own that others could share.
    pub fn template(self) -> Option<Method> {
        if self == self.definition() || self.kind() != MethodKind::Metadata || self.is_open() {
            return None;
        }
        let is_special = self
            .impl_flags()
            .intersects(MethodImplFlags::SYNCHRONIZED | MethodImplFlags::RUNTIME | MethodImplFlags::ASYNC)
            || self.owner().is(&crate::known::net11::BoxedLayoutTypeMarshaler);
        let (bindings, outermost) = self.find_bindings().filter(|found| !found.0.is_empty())?;
        if is_special || self.assembly().is_dynamic() || self.il_size().is_none() {
            return None;
        }
        let mut generalizer =
            Generalizer { outermost: &bindings[..outermost], next_outermost: 0, next_nested: outermost as u32 };
        let owner = generalizer.all(self.owner().arguments(), false)?;
        self.with_arguments(&owner, &generalizer.all(self.arguments(), false)?).ok()
    }

    /// The same method over other arguments, for its owner and for itself.
    pub fn with_arguments(self, of_owner: &[Type], own: &[Type]) -> Result<Method> {
        let method = self.owner().instantiate(of_owner)?.method_by_token(self.token())?;
        if own.is_empty() { Ok(method) } else { method.instantiate(own) }
    }

    #[inline]
    pub fn has_placeholders(self) -> bool {
        self.owner().has_placeholders() || self.arguments().iter().any(|ty| ty.has_placeholders())
    }
}

impl Type {
    #[inline]
    pub fn has_placeholders(self) -> bool {
        self.0.traits.contains(Traits::TEMPLATE)
    }

    pub fn is_placeholder(self) -> bool {
        matches!(self.kind(), TypeKind::Placeholder(_))
    }

    /// Whether some bindings might make the two the same type.
    pub fn may_become(self, other: Type) -> bool {
        if self == other || !self.has_placeholders() && !other.has_placeholders() {
            return self == other;
        }
        match (self.kind(), other.kind()) {
            (TypeKind::Placeholder(_), _) => other.is_reference(),
            (_, TypeKind::Placeholder(_)) => self.is_reference(),
            (TypeKind::Instance, TypeKind::Instance) => {
                let mut pairs = self.arguments().iter().zip(other.arguments());
                self.definition() == other.definition() && pairs.all(|(own, &other)| own.may_become(other))
            }
            (own, other) => std::mem::discriminant(own) == std::mem::discriminant(other),
        }
    }

    /// Whether [`Type::resolve_virtual`] has the same answer under any bindings, if it has one. Those may make two
    /// instantiations of a generic interface one, or variants of each other.
    pub fn resolves_alike(self, method: Method) -> bool {
        let interface = method.owner();
        if !interface.is_interface() || !self.has_placeholders() && !interface.has_placeholders() {
            return true;
        }
        // A default body may come from any instantiation of any interface.
        let is_of_class = self.resolve_virtual(method).is_ok_and(|target| !target.owner().is_interface());
        is_of_class && !self.is_array() && self.interfaces_like(interface).is_ok_and(|all| all.count() == 1)
    }
}

impl Member {
    pub fn has_placeholders(self) -> bool {
        self.as_method().map_or(self.owner().has_placeholders(), Method::has_placeholders)
    }
}

impl Bindings {
    fn all(&self, types: &[Type]) -> Result<TypeList> {
        types.iter().map(|&ty| self.ty(ty)).collect()
    }

    pub fn ty(&self, ty: Type) -> Result<Type> {
        if !ty.has_placeholders() {
            return Ok(ty);
        }
        Ok(match *ty.kind() {
            TypeKind::Placeholder(number) => self.0[number as usize],
            TypeKind::Instance => ty.instantiate(&self.all(ty.arguments())?)?,
            TypeKind::Vector(element) => self.ty(element)?.vector(),
            TypeKind::Array(element, rank) => self.ty(element)?.array(rank),
            TypeKind::ByRef(element) => self.ty(element)?.byref(),
            TypeKind::Pointer(element) => self.ty(element)?.pointer(),
            TypeKind::FnPointer(signature) => Type::fn_pointer(Signature {
                ret: self.ty(signature.ret)?,
                params: self.all(&signature.params)?.into_boxed_slice(),
                ..*signature
            }),
            TypeKind::Definition | TypeKind::Parameter { .. } => ty,
        })
    }

    pub fn member(&self, member: Member) -> Result<Member> {
        match member {
            Member::Type(ty) => self.ty(ty).map(Member::Type),
            Member::Method(method) => self.method(method).map(Member::Method),
            Member::Field(field) => self.ty(field.owner())?.field_by_token(field.token()).map(Member::Field),
        }
    }

    pub fn method(&self, method: Method) -> Result<Method> {
        if !method.has_placeholders() {
            return Ok(method);
        }
        if method.kind() != MethodKind::Metadata {
            return Err(method.owner().invalid(format_args!("'{}' cannot be shared", method.name())));
        }
        let own = if method == method.uninstantiated() { &[] } else { method.arguments() };
        method.with_arguments(&self.all(method.owner().arguments())?, &self.all(own)?)
    }
}
