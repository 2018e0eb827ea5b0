//! How long things last. Each assembly, type and method has a lifetime, and is freed when that ends.
//!
//! Handles are `'static` for convenience. What makes that sound is the VM, which ends a lifetime only when no object
//! and no frame uses it, and no lifetime that needs it is left.

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use claret_metadata::{Arena, Kept};
use parking_lot::Mutex;

use crate::{Signature, Type};

type Ending = Box<dyn FnOnce() + Send>;

pub struct LifetimeData {
    runtime: AtomicUsize,
    /// In order of creation, from 0 for the permanent one.
    id: u64,
    arena: Arena,
    /// Told of each lifetime that comes to need this one.
    on_need: fn(user: Lifetime, needed: Lifetime),
    needs: Mutex<Vec<Lifetime>>,
    endings: Mutex<Vec<Ending>>,
}

handle! {
    /// That of the process, or of something collectible: a domain, a load context, or emitted code.
    Lifetime, LifetimeData
}

static PERMANENT: LifetimeData = LifetimeData::new(0, Arena::permanent(), |_, _| {});

impl LifetimeData {
    const fn new(id: u64, arena: Arena, on_need: fn(Lifetime, Lifetime)) -> LifetimeData {
        LifetimeData {
            runtime: AtomicUsize::new(0),
            id,
            arena,
            on_need,
            needs: Mutex::new(Vec::new()),
            endings: Mutex::new(Vec::new()),
        }
    }
}

impl Lifetime {
    pub const PERMANENT: Lifetime = Lifetime(&PERMANENT);

    pub fn collectible(on_need: fn(user: Lifetime, needed: Lifetime)) -> Lifetime {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let own = Arena::temporary();
        let data = own.keep(LifetimeData::new(NEXT_ID.fetch_add(1, Relaxed), Arena::temporary(), on_need));
        data.arena.adopt(own.take());
        Lifetime(data)
    }

    #[inline]
    pub fn is_collectible(self) -> bool {
        self.0.id != 0
    }

    pub fn arena(self) -> &'static Arena {
        &self.0.arena
    }

    /// Stores a value until this ends.
    pub fn keep<T: Send + Sync + 'static>(self, value: T) -> &'static T {
        self.0.arena.keep(value)
    }

    /// Whether `other` is known to last at least as long as this one.
    #[inline]
    pub fn may_use(self, other: Lifetime) -> bool {
        self == other || !other.is_collectible() || self.0.needs.lock().contains(&other)
    }

    /// Makes `other` last at least as long as this one.
    #[inline]
    pub fn need(self, other: Lifetime) {
        if !self.may_use(other) {
            self.0.needs.lock().push(other);
            (other.0.on_need)(self, other);
        }
    }

    /// The lifetime of something made from parts of both: the younger, which then needs the older.
    #[inline]
    pub fn join(self, other: Lifetime) -> Lifetime {
        let (younger, older) = if other.0.id > self.0.id { (other, self) } else { (self, other) };
        younger.need(older);
        younger
    }

    pub fn join_all(self, types: impl IntoIterator<Item = Type>) -> Lifetime {
        types.into_iter().fold(self, |lifetime, ty| lifetime.join(ty.lifetime()))
    }

    pub fn join_signature(self, signature: &Signature) -> Lifetime {
        self.join_all(signature.params.iter().copied().chain([signature.ret]))
    }

    /// Has `forget` called when this ends, to remove it from something that outlasts it. Every thread is stopped then,
    /// and nothing has been freed yet. It must not run managed code.
    pub fn at_end(self, forget: impl FnOnce() + Send + 'static) {
        if self.is_collectible() {
            self.0.endings.lock().push(Box::new(forget));
        }
    }

    /// Makes it unreachable from other lifetimes, and gives up all that it keeps, itself included.
    pub fn end(self) -> Kept {
        let endings = std::mem::take(&mut *self.0.endings.lock());
        endings.into_iter().for_each(|forget| forget());
        self.0.arena.take()
    }
}

impl fmt::Display for Lifetime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_collectible() { write!(f, "lifetime #{}", self.0.id) } else { f.write_str("the process's lifetime") }
    }
}
