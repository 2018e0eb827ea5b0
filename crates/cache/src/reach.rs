//! Finding, before any run, the methods that a program may call.
//!
//! A method reaches those that its code names, and the overrides of its virtual calls in the types that some reached
//! method creates. Generic code can expand for ever, so type arguments may nest only so deep.

use std::collections::VecDeque;

use claret_import::Name;
use claret_types::{Method, MethodKind, Type};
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
}

impl Reach {
    pub fn add(&mut self, method: Method) {
        let is_shallow = || [method.owner()].iter().chain(method.arguments()).all(|&ty| nesting(ty) <= MOST_NESTING);
        if !self.methods.contains(&method) && has_code(method) && is_shallow() {
            self.methods.insert(method);
            self.pending.push_back(method);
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
                    if let Ok(Some(initializer)) = ty.initializer() {
                        self.add(initializer);
                    }
                    // A box has no constructor.
                    if ty.is_value_type() {
                        self.create(ty);
                    }
                }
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
