//! Finding, before any run, the methods that a program may call.
//!
//! A method reaches those that its code names, and the overrides of its virtual calls in the types that some reached
//! method creates. A class whose `Type` is asked for may be created by reflection, as containers create services; so may
//! an instance of an open generic class of which that is asked, wherever a constructor takes it or one of its interfaces.
//! Generic code can expand for ever, so type arguments may nest only so deep.

use std::collections::VecDeque;

use claret_import::Name;
use claret_types::{Method, MethodKind, Type, known};
use rustc_hash::{FxHashMap, FxHashSet};

const MOST_NESTING: usize = 4;

fn nesting(ty: Type) -> usize {
    ty.element().iter().chain(ty.arguments()).map(|&inner| 1 + nesting(inner)).max().unwrap_or(0)
}

/// Whether there is IL to compile for it, or a stub in place of that.
pub fn has_code(method: Method) -> bool {
    let is_import = method.pinvoke().is_some_and(|import| import.library != "QCall");
    method.kind() == MethodKind::Metadata && !method.is_open() && (is_import || method.il_size().is_some())
}

#[derive(Default)]
pub struct Reach {
    pub pending: VecDeque<Method>,
    pub methods: FxHashSet<Method>,
    created: FxHashSet<Type>,
    called: FxHashSet<Method>,
    /// By base class or interface: the types that are created, and its methods that are called.
    families: FxHashMap<Type, (Vec<Type>, Vec<Method>)>,
    reflected: FxHashSet<Type>,
    /// By generic definition: the open classes that could stand for it, and its instances that are asked for.
    services: FxHashMap<Type, (Vec<Type>, Vec<Type>)>,
}

impl Reach {
    pub fn add(&mut self, method: Method) {
        let is_shallow = || [method.owner()].iter().chain(method.arguments()).all(|&ty| nesting(ty) <= MOST_NESTING);
        if !self.methods.contains(&method) && has_code(method) && is_shallow() {
            self.methods.insert(method);
            self.pending.push_back(method);
            if !method.owner().is_before_field_init() {
                self.initialize(method.owner());
            }
        }
    }

    fn initialize(&mut self, ty: Type) {
        if let Ok(Some(initializer)) = ty.initializer() {
            self.add(initializer);
        }
        // The library chooses a default comparer's class by reflection.
        let [interface, of_enums, of_nullables, generic, other] = if ty.is(&known::EqualityComparer) {
            [
                &known::IEquatable,
                &known::EnumEqualityComparer,
                &known::NullableEqualityComparer,
                &known::GenericEqualityComparer,
                &known::ObjectEqualityComparer,
            ]
        } else if ty.is(&known::Comparer) {
            [
                &known::IComparable,
                &known::EnumComparer,
                &known::NullableComparer,
                &known::GenericComparer,
                &known::ObjectComparer,
            ]
        } else {
            return;
        };
        let (loader, &[compared]) = (ty.loader(), ty.arguments()) else { return };
        let is_generic = || interface.get_in(loader).instantiate(&[compared]).and_then(|it| compared.can_cast_to(it));
        let (class, argument) = match compared.nullable_value() {
            Some(value) => (of_nullables, value),
            None if compared.is_enum() => (of_enums, compared),
            None => (if is_generic().unwrap_or(false) { generic } else { other }, compared),
        };
        if let Ok(comparer) = class.get_in(loader).instantiate(&[argument]) {
            self.reflect(comparer);
        }
    }

    /// Takes in a type that reflection may be asked to create, or to supply.
    pub fn reflect(&mut self, ty: Type) {
        if nesting(ty) > MOST_NESTING || !ty.is_reference() || !self.reflected.insert(ty) {
            return;
        }
        if ty.is_open() {
            return self.offer(ty);
        }
        if !ty.arguments().is_empty() {
            let (offers, requests) = self.services.entry(ty.definition()).or_default();
            requests.push(ty);
            for class in offers.clone() {
                self.supply(class, ty);
            }
            // A container gathers all of a service in one of these.
            if ty.is(&known::IEnumerable) {
                self.reflect(ty.arguments()[0]);
                self.create(ty.arguments()[0].vector());
            }
        }
        if ty.is_abstract() || ty.is_delegate() || ty.is_array() {
            return;
        }
        self.create(ty);
        for constructor in ty.methods_named(".ctor").into_iter().flatten() {
            self.add(constructor);
            for &parameter in constructor.signature().iter().flat_map(|signature| &signature.params) {
                // Any other class is asked for by name where it is registered.
                if !parameter.arguments().is_empty() {
                    self.reflect(parameter);
                }
            }
        }
    }

    /// An open class can stand for itself, and for each interface that takes its parameters as they are.
    fn offer(&mut self, class: Type) {
        if class.is_abstract() || class != class.definition() {
            return;
        }
        let interfaces = class.interfaces().into_iter().flatten().filter(|it| it.arguments() == class.arguments());
        for service in interfaces.chain([&class]) {
            let (offers, requests) = self.services.entry(service.definition()).or_default();
            // Those of CoreLib are collections, and are asked about for other reasons.
            if service.assembly().is_corelib() {
                continue;
            }
            offers.push(class);
            for request in requests.clone() {
                self.supply(class, request);
            }
        }
    }

    fn supply(&mut self, class: Type, service: Type) {
        if let Ok(instance) = class.instantiate(service.arguments())
            && instance.validate().is_ok()
        {
            self.reflect(instance);
        }
    }

    fn add_override(&mut self, ty: Type, method: Method) {
        if let Ok(target) = ty.resolve_virtual(method) {
            self.add(target);
        }
    }

    pub fn create(&mut self, ty: Type) {
        if ty.is_open() || ty.is_abstract() || ty.is_pointer() || ty.is_byref() || !self.created.insert(ty) {
            return;
        }
        if let Ok(Some(finalizer)) = ty.finalizer() {
            self.add(finalizer);
        }
        for &base in [ty.ancestors(), ty.interfaces()].into_iter().flatten().flatten() {
            let (types, methods) = self.families.entry(base).or_default();
            types.push(ty);
            for method in methods.clone() {
                self.add_override(ty, method);
            }
        }
    }

    /// Takes in what one compiled method names, and the methods that its IL and that of its inlined callees mention.
    pub fn extend(&mut self, names: &[Name], mentioned: &[Method]) {
        for name in names {
            match *name {
                Name::Code(method) | Name::Entry(method) | Name::NativeEntry(method) => self.add(method),
                Name::TypeHandle(ty) => {
                    self.initialize(ty);
                    // A box and an array have no constructor.
                    if ty.is_value_type() || ty.is_array() {
                        self.create(ty);
                    }
                }
                Name::RuntimeType(ty) => self.reflect(ty),
                _ => {}
            }
        }
        for &method in mentioned {
            if method.is_constructor() && method.owner().is_reference() {
                self.create(method.owner());
            } else if method.is_virtual() && !method.is_static() && self.called.insert(method) {
                let (types, methods) = self.families.entry(method.owner()).or_default();
                methods.push(method);
                for ty in types.clone() {
                    self.add_override(ty, method);
                }
            }
        }
    }
}
