//! Preparing a program's methods before their first calls.

use std::sync::mpsc::{self, Sender};

use claret_metadata::Table;
use claret_types::{Assembly, Method};
use claret_vm::Thread;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::tiers::Tiers;

const STACK_SIZE: usize = 8 << 20;

/// An assembly and those that it refers to, directly or not, as far as they are wanted and can be loaded.
pub fn with_references(root: Assembly, is_wanted: impl Fn(Assembly) -> bool) -> Vec<Assembly> {
    let mut found = if is_wanted(root) { vec![root] } else { Vec::new() };
    for index in 0.. {
        let Some(&assembly) = found.get(index) else { break };
        for other in assembly.metadata().rows(Table::AssemblyRef).filter_map(|token| assembly.reference(token).ok()) {
            if !found.contains(&other) && is_wanted(other) {
                found.push(other);
            }
        }
    }
    found
}

/// Whether it is a framework's or the GAC's.
pub fn is_shared(assembly: Assembly) -> bool {
    assembly.is_framework() || claret_corelib::is_in_gac(assembly)
}

/// Those with a body and no type parameter.
pub fn closed_methods(assembly: Assembly) -> impl Iterator<Item = Method> {
    let methods = assembly.metadata().rows(Table::MethodDef).filter_map(move |token| assembly.method_def(token).ok());
    methods.filter(|method| !method.is_open() && method.il_size().is_some())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// Before `Main`, and before the load of a later assembly returns.
    Startup,
    Background,
}

pub struct Prejit {
    tiers: &'static Tiers,
    /// Whether the framework and the GAC are included.
    is_total: bool,
    /// To the thread that works in the background.
    queue: Option<Sender<Assembly>>,
    /// The contexts' numbers and the assemblies' names. A handle could outlive an assembly that is unloaded.
    done: Mutex<FxHashSet<(u32, String)>>,
}

impl Prejit {
    pub fn start(tiers: &'static Tiers, when: When, is_total: bool) -> &'static Prejit {
        let (sender, receiver) = mpsc::channel();
        let queue = (when == When::Background).then_some(sender);
        let prejit = &*Box::leak(Box::new(Prejit { tiers, is_total, queue, done: Mutex::default() }));
        if when == When::Background {
            let serve = move |cx: &Thread| {
                claret_sys::thread::lower_priority();
                while let Ok(assembly) = cx.blocking(|| receiver.recv()) {
                    prejit.prepare(cx, assembly);
                }
            };
            let builder = std::thread::Builder::new().name("Claret pre-JIT".into()).stack_size(STACK_SIZE);
            // Without the thread, methods are prepared at their first calls as usual.
            let _ = builder.spawn(move || Thread::enter_hidden(serve));
        }
        prejit
    }

    fn is_wanted(&self, assembly: Assembly) -> bool {
        !assembly.is_dynamic() && (self.is_total || !is_shared(assembly))
    }

    pub fn loaded(&self, cx: &Thread, assembly: Assembly) {
        match &self.queue {
            // The queue would not keep a collectible assembly loaded.
            Some(queue) if !assembly.lifetime().is_collectible() => _ = queue.send(assembly),
            _ => self.prepare(cx, assembly),
        }
    }

    fn prepare(&self, cx: &Thread, root: Assembly) {
        let is_new = |assembly: Assembly| {
            self.is_wanted(assembly) && self.done.lock().insert((assembly.context().id(), assembly.to_string()))
        };
        for method in with_references(root, is_new).into_iter().flat_map(closed_methods) {
            self.tiers.prepare_early(cx, method);
        }
    }
}
