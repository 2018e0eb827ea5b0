//! What stands, in the current domain, for an assembly, type or method of another.

use claret_corelib::prelude::*;
use claret_types::{MethodKind, TypeKind};
use claret_vm::portable_name;

use super::{is_visible, main_context};

/// Whether an assembly may be loaded only to have one of its types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loading {
    Allowed,
    /// Only if the domain's code refers to it. A host must not come to hold its plug-ins' assemblies.
    IfReferenced,
}

fn missing(cx: &Thread, what: impl std::fmt::Display) -> Thrown {
    let message = format!("'{what}' cannot be found in the domain '{}'.", super::app_domain::name(cx.domain()));
    exception(&known::SerializationException, &message)
}

fn find_assembly(cx: &Thread, assembly: Assembly, loading: Loading) -> Option<Assembly> {
    if assembly.is_framework() && assembly.context().is_default() {
        return Some(assembly);
    }
    let (context, name) = (main_context(cx.domain()), assembly.name());
    if let Some(bound) = context.bound(name) {
        return Some(bound);
    }
    let mut own = runtime().loader.assemblies();
    own.retain(|&other| !other.is_corelib() && is_visible(other, cx.domain()));
    if let Some(&loaded) = own.iter().find(|other| other.name().name == name.name && !other.is_dynamic()) {
        return Some(loaded);
    }
    (loading == Loading::Allowed || own.iter().any(|other| !other.is_framework() && other.refers_to(&name.name)))
        .then_some(())?;
    // A child may take the file that its caller has, but the default domain could never unload it.
    let same_file = || context.load_file(assembly.path().filter(|_| !cx.domain().is_default())?).ok();
    context.bind(name).ok().or_else(same_file)
}

pub fn assembly(cx: &Thread, assembly: Assembly) -> Throws<Assembly> {
    find_assembly(cx, assembly, Loading::Allowed).ok_or_else(|| missing(cx, assembly))
}

pub fn find_type(cx: &Thread, ty: Type, loading: Loading) -> Option<Type> {
    static KNOWN: Interner<(Type, u32), Type> = Interner::new();
    if ty.arguments().is_empty() && ty.element().is_none() && ty.assembly().is_corelib() {
        return Some(ty);
    }
    let key = (ty, cx.domain().id);
    if let Some(known) = KNOWN.get(&key) {
        return Some(known);
    }
    let find = |ty| find_type(cx, ty, loading);
    let found = match *ty.kind() {
        TypeKind::Vector(element) => find(element)?.vector(),
        TypeKind::Array(element, rank) => find(element)?.array(rank),
        TypeKind::ByRef(element) => find(element)?.byref(),
        TypeKind::Pointer(element) => find(element)?.pointer(),
        TypeKind::FnPointer(_) | TypeKind::Parameter { .. } | TypeKind::Placeholder(_) => return None,
        TypeKind::Instance => {
            let arguments = ty.arguments().iter().copied().map(find).collect::<Option<Vec<_>>>()?;
            find(ty.definition())?.instantiate(&arguments).ok()?
        }
        TypeKind::Definition => match (find_assembly(cx, ty.assembly(), loading)?, ty.enclosing()) {
            (own, _) if own.mvid() == ty.assembly().mvid() => own.type_def(ty.token()).ok()?,
            (_, Some(outer)) => find(outer)?.nested(ty.name()).ok()??,
            (own, None) => own.find_type(ty.namespace(), ty.name()).ok()??,
        },
    };
    Some(KNOWN.publish_while(&[ty.lifetime(), found.lifetime(), super::lifetime(cx.domain())], key, found))
}

pub fn of_type(cx: &Thread, ty: Type) -> Throws<Type> {
    find_type(cx, ty, Loading::Allowed).ok_or_else(|| missing(cx, portable_name(ty)))
}

/// The method of `owner` that is like one of its counterpart's.
fn declared_in(cx: &Thread, owner: Type, method: Method) -> Throws<Method> {
    let names =
        |method: Method| Some(Vec::from_iter(method.definition().signature().ok()?.params.iter().map(Type::to_string)));
    let found = match method.kind() {
        MethodKind::Metadata if owner.assembly().mvid() == method.assembly().mvid() => {
            Some(owner.method_by_token(method.token())?)
        }
        MethodKind::Metadata => owner.methods_named(method.name())?.into_iter().find(|&other| {
            (other.generic_count(), other.is_static(), names(other))
                == (method.generic_count(), method.is_static(), names(method))
        }),
        MethodKind::Array(_) | MethodKind::Synthetic => None,
    };
    let found = found.ok_or_else(|| missing(cx, method))?;
    if method == method.uninstantiated() {
        return Ok(found);
    }
    let arguments = method.arguments().iter().map(|&argument| of_type(cx, argument)).collect::<Throws<Vec<_>>>()?;
    Ok(found.instantiate(&arguments)?)
}

pub fn of_method(cx: &Thread, method: Method) -> Throws<Method> {
    declared_in(cx, of_type(cx, method.owner())?, method)
}

/// The base class or interface of `class` that stands for `owner`, in whichever context it was loaded.
pub fn among_bases(cx: &Thread, class: Type, owner: Type) -> Throws<Type> {
    if owner.assembly().is_overlay() {
        return Ok(owner);
    }
    let name = portable_name(owner);
    let mut bases = class.ancestors()?.iter().chain(class.interfaces()?).copied();
    bases
        .find(|&base| base == owner || base.name() == owner.name() && portable_name(base) == name)
        .ok_or_else(|| missing(cx, name))
}

/// What a call of `method` on a proxy means for its object, of this class.
pub fn on_class(cx: &Thread, class: Type, method: Method) -> Throws<Method> {
    static KNOWN: Interner<(Type, Method, u32), Method> = Interner::new();
    let key = (class, method, cx.domain().id);
    if let Some(known) = KNOWN.get(&key) {
        return Ok(known);
    }
    let found = declared_in(cx, among_bases(cx, class, method.owner())?, method)?;
    let lifetimes = [class.lifetime(), method.lifetime(), found.lifetime(), super::lifetime(cx.domain())];
    Ok(KNOWN.publish_while(&lifetimes, key, found))
}
