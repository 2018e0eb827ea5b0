//! Application domains, and a thread's way in and out of them.
//!
//! A thread has a *residence* in each domain that it has been in: its allocation buffers and its thread statics there.
//! It changes domain only in Rust code, which no exception crosses.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering::*};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use claret_abi::AllocationBuffer;
use claret_gc::Mutator;
use claret_types::Sharing;
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use crate::statics::{DomainStatics, ThreadStatics};
use crate::{Obj, Thread, entry, lifetimes, runtime};

/// A domain moves down this list, except that it comes back from aborting its threads to finalize, or to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Open,
    /// A thread ran out of stack or heap in it. It takes no more calls.
    Faulted,
    /// Only its finalizers run.
    Finalizing,
    /// Its threads are aborted, except while they are in handlers.
    Aborting,
    /// They are aborted even there, and its code catches nothing.
    Evicting,
    Unloaded,
}

pub struct Domain {
    /// From 1, for the default domain. It is never used again.
    pub id: u32,
    /// What the heap knows it by.
    pub owner: u16,
    stage: AtomicU8,
    pub(crate) statics: Mutex<DomainStatics>,
    nanoseconds: AtomicU64,
    locals: [OnceLock<Box<dyn Any + Send + Sync>>; 2],
}

impl Domain {
    fn new(id: u32, owner: u16) -> Arc<Domain> {
        Arc::new(Domain {
            id,
            owner,
            stage: Default::default(),
            statics: Default::default(),
            nanoseconds: Default::default(),
            locals: Default::default(),
        })
    }

    #[inline]
    pub fn is_default(&self) -> bool {
        self.owner == 0
    }

    #[inline]
    pub fn stage(&self) -> Stage {
        use Stage::*;
        [Open, Faulted, Finalizing, Aborting, Evicting, Unloaded][usize::from(self.stage.load(SeqCst))]
    }

    pub fn set_stage(&self, stage: Stage) {
        self.stage.store(stage as u8, SeqCst);
    }

    pub(crate) fn fault(&self) {
        self.stage.fetch_max(Stage::Faulted as u8, SeqCst);
    }

    /// What a crate above keeps for this domain.
    pub fn local<T: Any + Default + Send + Sync>(&self) -> &T {
        let own = self.locals.iter().find_map(|slot| slot.get_or_init(|| Box::<T>::default()).downcast_ref());
        own.expect("there is a slot for each type")
    }
}

pub struct Domains {
    pub default: Arc<Domain>,
    /// By owner, those that have not been unloaded.
    loaded: RwLock<Vec<Option<Arc<Domain>>>>,
    last_id: AtomicU32,
    sharing: OnceLock<Sharing>,
    is_timed: AtomicBool,
}

impl Default for Domains {
    fn default() -> Domains {
        let default = Domain::new(1, 0);
        let loaded = RwLock::new(vec![Some(default.clone())]);
        Domains { default, loaded, last_id: 1.into(), sharing: OnceLock::new(), is_timed: false.into() }
    }
}

impl Domains {
    pub fn all(&self) -> Vec<Arc<Domain>> {
        self.loaded.read().iter().flatten().cloned().collect()
    }

    /// The domain that allocated an object, unless it has been unloaded.
    pub fn of(&self, object: Obj) -> Option<Arc<Domain>> {
        self.loaded.read()[usize::from(object.owner())].clone()
    }

    /// From now on, threads charge their processor time to domains. It costs a system call at each crossing.
    pub fn start_timing(&self) {
        self.is_timed.store(true, Relaxed);
    }
}

/// Which code must be domain-neutral by now.
#[inline]
pub fn sharing() -> Sharing {
    runtime().domains.sharing.get().copied().unwrap_or_default()
}

pub(crate) struct Residence {
    pub domain: Arc<Domain>,
    pub mutator: Mutator,
    /// While the thread is elsewhere.
    buffer: AllocationBuffer,
    pub statics: RefCell<ThreadStatics>,
    /// The stack address of the thread's latest entry; 0 while it has no frames here.
    pub entry: Cell<usize>,
    /// The thread has run out of stack here, and is on its way out.
    pub has_overflowed: Cell<bool>,
}

/// Those of one thread.
pub(crate) struct Residences {
    /// By owner. They are boxed so that `current` stays valid.
    all: RefCell<Vec<Option<Box<Residence>>>>,
    current: Cell<*const Residence>,
    /// What the thread allocated in domains that have gone.
    retired_bytes: Cell<u64>,
    /// The thread's processor time when it was last charged to a domain.
    charged: Cell<Option<Duration>>,
}

/// The domain that a thread is in, and its latest entry into each that it is inside, by owner.
pub(crate) struct Whereabouts {
    current: Arc<Domain>,
    entries: SmallVec<[(u16, usize); 4]>,
}

impl Residence {
    fn new(domain: &Arc<Domain>) -> Box<Residence> {
        let (buffer, statics, entry, has_overflowed) = Default::default();
        let mutator = Mutator::for_owner(domain.owner);
        Box::new(Residence { domain: domain.clone(), mutator, buffer, statics, entry, has_overflowed })
    }
}

impl Residences {
    pub(crate) fn new() -> Residences {
        let home = Residence::new(&runtime().domains.default);
        let (current, retired_bytes, charged) = (Cell::new(&raw const *home), Cell::default(), Cell::default());
        Residences { all: RefCell::new(vec![Some(home)]), current, retired_bytes, charged }
    }
}

impl Thread {
    #[inline]
    pub(crate) fn residence(&self) -> &Residence {
        // SAFETY: it is boxed, and is dropped only when the thread has no frames in its domain.
        unsafe { &*self.residences.current.get() }
    }

    #[inline]
    pub(crate) fn residence_in(&self, domain: &Arc<Domain>) -> &Residence {
        let (mut all, index) = (self.residences.all.borrow_mut(), usize::from(domain.owner));
        if all.len() <= index {
            all.resize_with(index + 1, || None);
        }
        let residence = &raw const **all[index].get_or_insert_with(|| Residence::new(domain));
        // SAFETY: as in `residence`; callers enter the domain, or it is the default one.
        unsafe { &*residence }
    }

    pub(crate) fn each_residence(&self, mut visit: impl FnMut(&Residence, &AllocationBuffer)) {
        for residence in self.residences.all.borrow().iter().flatten() {
            let is_current = std::ptr::eq(&**residence, self.residence());
            visit(residence, if is_current { &self.context.buffer } else { &residence.buffer });
        }
    }

    pub fn allocated_bytes(&self) -> u64 {
        let mut bytes = self.residences.retired_bytes.get();
        self.each_residence(|residence, buffer| bytes += residence.mutator.allocated_bytes(buffer));
        bytes
    }

    /// The domain that it is running in.
    #[inline]
    pub fn domain(&self) -> &Arc<Domain> {
        &self.residence().domain
    }

    /// Whether it has frames in a child domain, even if it has since called out of that.
    pub fn is_inside(&self, domain: &Domain) -> bool {
        let all = self.residences.all.borrow();
        let residence = all.get(usize::from(domain.owner)).and_then(Option::as_ref);
        residence.is_some_and(|residence| residence.domain.id == domain.id && residence.entry.get() != 0)
    }

    #[inline]
    fn move_to(&self, next: &Residence) {
        if std::ptr::eq(next, self.residence()) {
            return;
        }
        if runtime().domains.is_timed.load(Relaxed) {
            self.charge_time();
        }
        let (previous, buffer) = (self.residence(), &self.context.buffer);
        previous.buffer.cursor.set(buffer.cursor.get());
        previous.buffer.limit.set(buffer.limit.get());
        buffer.cursor.set(next.buffer.cursor.get());
        buffer.limit.set(next.buffer.limit.get());
        self.residences.current.set(next);
        next.statics.borrow().publish(&self.context);
    }

    /// `None` while there is only the default domain.
    #[inline]
    pub(crate) fn whereabouts(&self) -> Option<Box<Whereabouts>> {
        if sharing() == Sharing::Alone {
            return None;
        }
        let mut entries = SmallVec::new();
        self.each_residence(|residence, _| {
            if residence.entry.get() != 0 {
                entries.push((residence.domain.owner, residence.entry.get()));
            }
        });
        Some(Box::new(Whereabouts { current: self.domain().clone(), entries }))
    }

    /// Leaves the domains that the thread has entered since, whose frames have gone without returning.
    pub(crate) fn go_back_to(&self, whereabouts: &Whereabouts) {
        self.move_to(self.residence_in(&whereabouts.current));
        self.each_residence(|residence, _| {
            let known = whereabouts.entries.iter().find(|(owner, _)| *owner == residence.domain.owner);
            residence.entry.set(known.map_or(0, |&(_, entry)| entry));
        });
    }

    #[cold]
    pub(crate) fn charge_time(&self) {
        let now = self.clock.read();
        let spent = now.saturating_sub(self.residences.charged.replace(Some(now)).unwrap_or(now));
        self.domain().nanoseconds.fetch_add(spent.as_nanos() as u64, Relaxed);
    }

    /// Runs `work` in a domain, if that is at one of the stages that `accepts` approves.
    #[inline]
    pub fn visit<R>(
        &self,
        domain: &Arc<Domain>,
        accepts: impl FnOnce(Stage) -> bool,
        work: impl FnOnce() -> R,
    ) -> Result<R, Stage> {
        /// Leaves the domain even if a host's closure panics.
        struct Visit<'a>(&'a Thread, &'a Residence, usize);
        impl Drop for Visit<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                let Visit(cx, origin, outer_entry) = *self;
                let left = cx.residence();
                left.entry.set(outer_entry);
                left.has_overflowed.set(left.has_overflowed.get() && outer_entry != 0);
                cx.move_to(origin);
            }
        }
        // There is no safepoint from here to the entry, so an unloading thread sees this one inside or stops it here.
        let stage = domain.stage();
        if stage == Stage::Unloaded || !accepts(stage) {
            return Err(stage);
        }
        let (origin, residence) = (self.residence(), self.residence_in(domain));
        let marker = 0u8;
        let _visit = Visit(self, origin, residence.entry.replace(&raw const marker as usize));
        self.move_to(residence);
        Ok(work())
    }

    /// Runs `work` in the default domain, or in one that the thread is inside.
    pub fn return_to<R>(&self, domain: &Arc<Domain>, work: impl FnOnce() -> R) -> R {
        if domain.id == self.domain().id {
            return work();
        }
        self.visit(domain, |_| true, work).expect("a domain with a thread inside is not unloaded")
    }

    pub fn in_default_domain<R>(&self, work: impl FnOnce() -> R) -> R {
        self.return_to(&runtime().domains.default, work)
    }

    /// Only the first call's `sharing` counts: it discards all code, since that was specialized for the default domain
    /// and could not always be aborted. Frames that are running are in that domain, and keep theirs.
    pub fn begin_sharing(&self, sharing: Sharing) {
        let domains = &runtime().domains;
        if domains.sharing.get().is_none() {
            self.with_world_stopped(|_| {
                if domains.sharing.set(sharing).is_ok() {
                    entry::discard_all_code();
                    runtime().engine.sharing_began();
                }
            });
        }
    }

    /// `None` if there are too many.
    pub fn new_domain(&self, sharing: Sharing) -> Option<Arc<Domain>> {
        self.begin_sharing(sharing);
        let (domains, owner) = (&runtime().domains, runtime().heap.new_owner()?);
        let (domain, mut loaded) =
            (Domain::new(domains.last_id.fetch_add(1, Relaxed) + 1, owner), domains.loaded.write());
        let length = loaded.len().max(usize::from(owner) + 1);
        loaded.resize(length, None);
        loaded[usize::from(owner)] = Some(domain.clone());
        Some(domain)
    }

    /// The processor time that threads have spent in a domain since timing began.
    pub fn time_in(&self, domain: &Domain) -> Duration {
        runtime().domains.start_timing();
        self.with_world_stopped(|threads| threads.for_each(Thread::charge_time));
        Duration::from_nanos(domain.nanoseconds.load(Relaxed))
    }

    /// Frees a domain's statics and everything else of it that the VM has, unless a thread is inside it. Its objects,
    /// types and code are left to the collector; the result is whether a full collection would be cheap now.
    pub fn release_domain(&self, domain: &Domain) -> Result<bool, Occupied> {
        self.with_world_stopped(|threads| {
            let threads = Vec::from_iter(threads);
            if threads.iter().any(|thread| thread.is_inside(domain)) {
                return Err(Occupied);
            }
            domain.set_stage(Stage::Unloaded);
            for thread in threads {
                let left = thread.residences.all.borrow_mut().get_mut(usize::from(domain.owner)).and_then(Option::take);
                if let Some(left) = left {
                    thread.residences.retired_bytes.update(|bytes| bytes + left.mutator.allocated_bytes(&left.buffer));
                    runtime().heap.retire(&left.mutator, &left.buffer);
                }
                thread.clear_statics(&|lifetime| lifetimes::began_in(lifetime, domain));
            }
            *domain.statics.lock() = DomainStatics::default();
            lifetimes::clear_statics(domain);
            runtime().domains.loaded.write()[usize::from(domain.owner)] = None;
            Ok(runtime().heap.retire_owner(domain.owner))
        })
    }
}

pub struct Occupied;

impl Obj {
    /// The heap's number for the domain that allocated it.
    #[inline]
    pub fn owner(self) -> u16 {
        runtime().heap.owner_of(self.address()).unwrap_or(0)
    }
}
