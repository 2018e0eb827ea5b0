//! Entry addresses. Each is a thunk that jumps through its cell, so only a debugger has code patched.
//!
//! A method's cell first leads to the runtime, which prepares the method and redirects the cell.

mod arrival;
mod holders;

use std::collections::BTreeMap;
use std::io;
use std::mem::{offset_of, size_of};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};

use claret_abi::Helper;
use claret_sys::fences;
use claret_types::{Interner, Lifetime, Method, Sharing};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::arch::{self, THUNK_SIZE};
use crate::code::Part;
use crate::foreign::Route;
use crate::{Interpreted, Prepared, helpers, lifetimes, runtime, sharing, stack};
pub(crate) use arrival::{enter, run_native};

/// An address at which a method can be called for as long as it lasts, whatever code it has at the time.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Entry(usize);

impl Entry {
    #[inline]
    pub fn address(self) -> usize {
        self.0
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Method(Method),
    /// The same method of a value type, called with a box.
    Unboxing(Method),
    /// The receiver's implementation of an interface method, or of any virtual one.
    Dispatch(Method),
    /// What an unused virtual slot holds.
    Slot(u32),
    Helper(Helper),
    /// The method, called from native code.
    Foreign(Method),
    /// Where mapped code goes to have a call bound, or when it is hot.
    Mapped,
    /// The method, called on a proxy.
    Remote(Method),
    /// Code that is no method.
    Anonymous(Lifetime),
}

#[repr(C, align(64))]
pub struct Cell {
    code: AtomicUsize,
    /// A [`crate::NativeFn`], the cell that an unboxing thunk leads to, a [`Route`], or what [`Interpreted::routine`]
    /// gave.
    operand: AtomicUsize,
    /// The bytes of arguments that a native pops, or the dictionary of a method that has started in shared code.
    detail: AtomicUsize,
    interpreted: AtomicPtr<Box<dyn Interpreted>>,
    /// Code that will never be replaced.
    final_code: AtomicUsize,
    thunk: usize,
    target: Target,
}

const _: () = assert!(size_of::<Cell>() == 64, "dispatch tables hash cells by their addresses");

const _: () = assert!(offset_of!(Cell, detail) == claret_abi::dictionary::OFFSET_IN_CELL as usize);

impl Cell {
    pub const OPERAND: usize = offset_of!(Cell, operand);

    fn address(&self) -> usize {
        self as *const Cell as usize
    }

    fn is_prepared(&self) -> bool {
        self.code.load(Acquire) != to_runtime() || self.operand.load(Acquire) != 0 || self.interpreted().is_some()
    }

    /// Where its calls go now, unless that is to the runtime, which must be given the cell.
    fn current_code(&self) -> Option<usize> {
        Some(self.code.load(Acquire)).filter(|&code| code != to_runtime() && code != to_integer_native())
    }

    /// The same, if they will always go there.
    fn lasting_code(&self, method: Method) -> Option<usize> {
        self.current_code().filter(|&code| code == self.final_code.load(Acquire) && !method.changes_with_domains())
    }

    fn interpreted(&self) -> Option<&'static dyn Interpreted> {
        // SAFETY: it is null or `install` had the lifetime keep it.
        unsafe { self.interpreted.load(Acquire).as_ref() }.map(|boxed| &**boxed)
    }

    /// What [`Interpreted::routine`] gave, if its calls go there now.
    #[inline(always)]
    pub(crate) fn routine(&self) -> Option<usize> {
        let routine = self.operand.load(Acquire);
        let is_interpreted = self.code.load(Relaxed) == to_runtime() && !self.interpreted.load(Relaxed).is_null();
        (is_interpreted && routine != 0).then_some(routine)
    }

    /// Every thread must be stopped.
    fn reset(&self) {
        if !self.interpreted.swap(std::ptr::null_mut(), AcqRel).is_null() {
            self.operand.store(0, Release);
        }
        self.code.store(to_runtime(), Release);
        self.final_code.store(0, Release);
    }

    /// Threads that race prepare a method each, and the first to finish wins.
    fn install(&self, prepared: Prepared) {
        match prepared {
            Prepared::Code(code) | Prepared::Provisional(code) => {
                let has_won = self.code.compare_exchange(to_runtime(), code, AcqRel, Acquire).is_ok();
                if has_won && matches!(prepared, Prepared::Code(_)) {
                    self.final_code.store(code, Release);
                }
            }
            // A frame may read the dictionary at any time, so a method has only ever one.
            Prepared::Shared { code, dictionary } => {
                if self.detail.compare_exchange(0, dictionary, AcqRel, Acquire).is_ok() {
                    fences::before_publishing_code();
                    self.install(Prepared::Provisional(code));
                }
            }
            Prepared::Interpreted(interpreted) => {
                let kept = self.target.lifetime().keep(interpreted);
                let pointer = std::ptr::from_ref(kept).cast_mut();
                if self.interpreted.compare_exchange(std::ptr::null_mut(), pointer, AcqRel, Acquire).is_ok() {
                    self.operand.store(kept.routine(), Release);
                }
            }
        }
    }
}

#[inline(always)]
fn to_runtime() -> usize {
    arch::runtime_entry as *const () as usize
}

fn to_integer_native() -> usize {
    arch::integer_entry as *const () as usize
}

impl Target {
    fn lifetime(self) -> Lifetime {
        match self {
            Target::Method(method)
            | Target::Unboxing(method)
            | Target::Dispatch(method)
            | Target::Foreign(method)
            | Target::Remote(method) => method.lifetime(),
            Target::Anonymous(lifetime) => lifetime,
            Target::Slot(_) | Target::Helper(_) | Target::Mapped => Lifetime::PERMANENT,
        }
    }
}

/// Thunks that lie together, and their cells.
struct Batch {
    cells: usize,
    used: usize,
    capacity: usize,
}

#[derive(Default)]
struct Batches {
    /// By the address of the first thunk.
    all: BTreeMap<usize, Batch>,
    /// The one that each lifetime is filling.
    open: FxHashMap<Lifetime, usize>,
}

#[derive(Default)]
pub struct Thunks {
    batches: Mutex<Batches>,
    /// Every cell but those of slots, and those of [`Target::Method`], which the methods hold.
    cells: Interner<Target, &'static Cell>,
    /// What methods were interpreted as before the first domain was created.
    discarded: Interner<Method, &'static dyn Interpreted>,
    helpers: OnceLock<Vec<usize>>,
    slots: Mutex<Vec<usize>>,
}

const LARGEST_BATCH: usize = 1024;

impl Thunks {
    pub(crate) fn remove_batches(&self, code: &Range<usize>) {
        self.batches.lock().all.extract_if(code.clone(), |_, _| true).for_each(drop);
    }
}

impl Batches {
    /// An unused thunk and its cell.
    fn take(&mut self, lifetime: Lifetime) -> io::Result<(usize, usize)> {
        let open = self.open.get(&lifetime).and_then(|&code| Some((code, self.all.get_mut(&code)?)));
        let capacity = match open {
            Some((code, batch)) if batch.used < batch.capacity => {
                batch.used += 1;
                return Ok((code + (batch.used - 1) * THUNK_SIZE, batch.cells + (batch.used - 1) * size_of::<Cell>()));
            }
            Some((_, full)) => (4 * full.capacity).min(LARGEST_BATCH),
            None if lifetime.is_collectible() => {
                lifetime.at_end(move || _ = runtime().thunks.batches.lock().open.remove(&lifetime));
                1
            }
            None => LARGEST_BATCH,
        };
        let code = lifetimes::allocate(lifetime, Part::Code, capacity * THUNK_SIZE)?;
        let cells = lifetimes::allocate(lifetime, Part::Data, capacity * size_of::<Cell>())?;
        // A thread may read a cell sooner than the address of its thunk. It then only goes the long way.
        for index in (0..capacity).filter(|_| cfg!(target_arch = "aarch64")) {
            // SAFETY: the memory is unused.
            unsafe { (&raw mut (*(cells as *mut Cell).add(index)).code).write(to_runtime().into()) };
        }
        let each = |index| arch::thunk(code + index * THUNK_SIZE, cells + index * size_of::<Cell>());
        runtime().code.memory.write(code, (0..capacity).map(each).collect::<Vec<_>>().as_flattened())?;
        self.all.insert(code, Batch { cells, used: 1, capacity });
        self.open.insert(lifetime, code);
        Ok((code, cells))
    }
}

fn new_cell(target: Target, code: usize, operand: usize) -> &'static Cell {
    // Held until the cell is written, since `method_of_entry` may read any that is in use.
    let mut batches = runtime().thunks.batches.lock();
    let (thunk, cell) =
        batches.take(target.lifetime()).unwrap_or_else(|error| stack::fail(&format!("Out of memory: {error}.")));
    let cell = cell as *mut Cell;
    // SAFETY: the memory is unused and aligned, and lasts as long as the target.
    unsafe {
        cell.write(Cell {
            code: code.into(),
            operand: operand.into(),
            detail: 0.into(),
            interpreted: AtomicPtr::default(),
            final_code: 0.into(),
            thunk,
            target,
        });
    }
    drop(batches);
    // The runtime looks at a cell after a fence. Any other routine may look too soon.
    if code != to_runtime() {
        fences::before_publishing_code();
    }
    // SAFETY: it has just been written.
    unsafe { &*cell }
}

fn shared_cell(target: Target, code: usize, operand: usize) -> &'static Cell {
    let cells = &runtime().thunks.cells;
    cells.get(&target).unwrap_or_else(|| cells.publish_for(target.lifetime(), target, new_cell(target, code, operand)))
}

fn cell(method: Method) -> &'static Cell {
    let slot = method.runtime();
    if slot.load(Acquire) == 0 {
        let cell = new_cell(Target::Method(method), to_runtime(), 0);
        // The loser of a race leaves its cell unused.
        let _ = slot.compare_exchange(0, cell.address(), AcqRel, Acquire);
    }
    // SAFETY: nothing but a cell's address is ever stored there.
    unsafe { &*(slot.load(Acquire) as *const Cell) }
}

/// The method's one stable address. A value type's method takes `this` as a byref.
pub fn entry(method: Method) -> Entry {
    Entry(cell(method).thunk)
}

fn takes_byref_this(method: Method) -> bool {
    !method.is_static() && method.owner().is_value_type()
}

/// The stable address at which the method takes `this` as an object.
pub fn virtual_entry(method: Method) -> Entry {
    if !takes_byref_this(method) {
        return entry(method);
    }
    Entry(shared_cell(Target::Unboxing(method), arch::unbox as *const () as usize, cell(method).address()).thunk)
}

/// An address that calls the receiver's override of the method. The receiver must not be null.
pub fn dispatch_entry(method: Method) -> Entry {
    Entry(dispatch_cell(method).thunk)
}

/// What stands for the method in the method cache.
pub fn dispatch_key(method: Method) -> usize {
    dispatch_cell(method).address()
}

fn dispatch_cell(method: Method) -> &'static Cell {
    shared_cell(Target::Dispatch(method), arch::dispatch as *const () as usize, 0)
}

/// The address at which C code calls a static method whose signature is blittable.
pub fn native_entry(method: Method) -> usize {
    let (cells, target) = (&runtime().thunks.cells, Target::Foreign(method));
    cells.get(&target).unwrap_or_else(|| cells.publish_for(method.lifetime(), target, foreign_cell(method, 0))).thunk
}

/// A new such address for an instance method. Its `this` is whatever the handle at `receiver` holds at each call.
pub fn bound_native_entry(method: Method, receiver: usize) -> usize {
    foreign_cell(method, receiver).thunk
}

fn foreign_cell(method: Method, receiver: usize) -> &'static Cell {
    let route = Route::keep(method, receiver);
    new_cell(Target::Foreign(method), route.routine() as usize, std::ptr::from_ref(route) as usize)
}

/// Code in a [`crate::Region`] jumps here, with the address of one of its words in the spare register.
pub fn mapped_entry() -> usize {
    shared_cell(Target::Mapped, to_runtime(), 0).thunk
}

fn remote_entry(method: Method) -> Entry {
    Entry(shared_cell(Target::Remote(method), to_runtime(), 0).thunk)
}

/// Makes every method that has IL be prepared again at its next call, and calls from C look for their domains. Every
/// thread must be stopped.
pub(crate) fn discard_all_code() {
    holders::forget_all();
    let thunks = &runtime().thunks;
    for batch in thunks.batches.lock().all.values() {
        // SAFETY: every thunk in use has its cell.
        for cell in unsafe { std::slice::from_raw_parts(batch.cells as *const Cell, batch.used) } {
            if let Target::Foreign(_) = cell.target {
                cell.code.store(to_runtime(), Release);
            }
            let Target::Method(method) = cell.target else { continue };
            if cell.code.load(Acquire) == to_integer_native() {
                continue;
            }
            if let Some(old) = cell.interpreted() {
                thunks.discarded.publish_for(method.lifetime(), method, old);
            }
            cell.reset();
        }
    }
    crate::type_handle::forget_all_code();
}

/// The same for one method that has IL. Callers may have been bound to its code, so that is made to lead to its entry.
pub(crate) fn discard_code(method: Method) {
    let cell = cell(method);
    if let code @ 1.. = cell.final_code.load(Acquire) {
        let (memory, jump) = (&runtime().code.memory, arch::direct_jump(code, cell.thunk));
        memory.write(code, &jump).expect("the page has been written before");
        memory.forget(code..code + jump.len());
    } else if let Some(code) = cell.current_code() {
        crate::mapped::unbind(code, cell.thunk);
    }
    cell.reset();
    holders::update(method);
}

/// The method whose cell is at this address, which may be any number.
pub(crate) fn method_of_cell(address: usize) -> Option<Method> {
    crate::entered_methods().into_iter().find(|&method| method.source().is_none() && cell(method).address() == address)
}

/// Visits what each of the first `count` virtual slots holds until it is used.
pub(crate) fn slot_entries(count: u32, mut visit: impl FnMut(u32, usize)) {
    let mut slots = runtime().thunks.slots.lock();
    for slot in slots.len() as u32..count {
        slots.push(new_cell(Target::Slot(slot), to_runtime(), 0).thunk);
    }
    (0..count).zip(&*slots).for_each(|(slot, &entry)| visit(slot, entry));
}

/// The quickest way into the method that compiled code can reach: its code if that is for good, else its entry.
pub fn callable(method: Method) -> usize {
    let cell = cell(method);
    cell.lasting_code(method).filter(|code| runtime().code.memory.code.contains(code)).unwrap_or(cell.thunk)
}

pub fn is_prepared(method: Method) -> bool {
    method.runtime().load(Acquire) != 0 && cell(method).is_prepared()
}

/// What the method first ran as, if it was interpreted, even if it has code by now. That may be specialized for the
/// default domain, if there are others by now and the method has not been interpreted since.
pub fn interpreted(method: Method) -> Option<&'static dyn Interpreted> {
    let discarded = || (sharing() != Sharing::Alone).then(|| runtime().thunks.discarded.get(&method))?;
    (method.runtime().load(Acquire) != 0).then(|| cell(method).interpreted().or_else(discarded))?
}

/// Where its calls go now, unless that is to the runtime.
pub fn current_code(method: Method) -> Option<usize> {
    cell(method).current_code()
}

/// The same, unless that is shared code, which must be reached through the method's entry.
pub fn direct_code(method: Method) -> Option<usize> {
    let cell = cell(method);
    cell.current_code().filter(|&code| cell.detail.load(Acquire) == 0 || !crate::is_mapped(code))
}

/// Sends the method's later calls to new code. Given what interprets it, it only keeps that for [`demote`].
/// It does nothing if a first domain has been created since [`sharing`] gave `made_for`.
pub fn replace(method: Method, prepared: Prepared, made_for: Sharing) {
    if made_for != sharing() || !runtime().engine.accepts(&prepared) {
        return;
    }
    let cell = cell(method);
    let Some(code) = prepared.code() else { return cell.install(prepared) };
    cell.code.store(code, Release);
    if let Prepared::Code(_) = prepared {
        cell.final_code.store(code, Release);
    }
    holders::update(method);
}

/// Sends its later calls to the interpreter again. Frames that are running keep their code.
pub fn demote(method: Method) {
    cell(method).code.store(to_runtime(), Release);
    holders::update(method);
}

/// An address for something that is no method, but serves one of this lifetime.
pub fn anonymous_entry(lifetime: Lifetime, prepared: Prepared) -> Entry {
    let cell = new_cell(Target::Anonymous(lifetime), to_runtime(), 0);
    cell.install(prepared);
    Entry(cell.thunk)
}

/// What a call of a method leads to.
pub enum Progress {
    Unprepared,
    Native,
    Interpreted,
    Compiled(usize),
}

pub fn progress(method: Method) -> Progress {
    match current_code(method) {
        Some(code) if runtime().code.memory.code.contains(&code) => Progress::Compiled(code),
        None if interpreted(method).is_some() => Progress::Interpreted,
        None if !is_prepared(method) => Progress::Unprepared,
        _ => Progress::Native,
    }
}

/// The methods that have entries. Those that can be unloaded last until the next collection.
pub fn entered_methods() -> Vec<Method> {
    let batches = runtime().thunks.batches.lock();
    // SAFETY: every thunk in use has its cell.
    let cells = batches
        .all
        .values()
        .flat_map(|batch| unsafe { std::slice::from_raw_parts(batch.cells as *const Cell, batch.used) });
    let method = |cell: &Cell| match cell.target {
        Target::Method(method) if method.runtime().load(Acquire) == cell.address() => Some(method),
        _ => None,
    };
    cells.filter_map(method).collect()
}

/// The method behind any of its entry addresses.
pub fn method_of_entry(address: usize) -> Option<Method> {
    let batches = runtime().thunks.batches.lock();
    let (code, batch) = batches.all.range(..=address).next_back()?;
    let index = Some((address - code) / THUNK_SIZE).filter(|&index| index < batch.used)?;
    // SAFETY: every thunk in use has its cell.
    match unsafe { &*(batch.cells as *const Cell).add(index) }.target {
        Target::Method(method)
        | Target::Unboxing(method)
        | Target::Dispatch(method)
        | Target::Foreign(method)
        | Target::Remote(method) => Some(method),
        Target::Slot(_) | Target::Helper(_) | Target::Mapped | Target::Anonymous(_) => None,
    }
}

#[inline]
pub fn helper_entry(helper: Helper) -> usize {
    runtime().thunks.helpers.get().expect("helpers are created at start-up")[helper as usize]
}

pub(crate) fn create_helpers() {
    let create = |&helper| {
        let (code, native) = helpers::implementation(helper);
        let native = native.or_else(|| runtime().library.helper(helper)).or_else(|| runtime().crossings.helper(helper));
        let routine = if native.is_some() { to_integer_native() } else { to_runtime() };
        let cell = new_cell(Target::Helper(helper), code.unwrap_or(routine), native.map_or(0, |f| f as usize));
        if helper == Helper::Poll {
            // It must not lose even the register that a thunk uses.
            let jump = arch::indirect_jump(cell.thunk, cell.address());
            runtime().code.memory.write(cell.thunk, &jump).expect("the page has just been written");
        }
        cell.thunk
    };
    runtime().thunks.helpers.get_or_init(|| Helper::ALL.iter().map(create).collect());
}
