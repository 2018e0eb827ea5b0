//! `ComWrappers`. CoreLib lays out the wrapper through which C sees a managed object; its `IUnknown` is here.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::*};

use claret_corelib::prelude::*;
use claret_gc::Handle;

const OK: u32 = 0;
const NO_INTERFACE: u32 = 0x8000_4002;
const BAD_POINTER: u32 = 0x8000_4003;
const FAIL: u32 = 0x8000_4005;
const OBJECT_IS_GONE: u32 = 0x8013_1544;

/// A GUID, as it lies in memory.
type Id = [u8; 16];

const fn id(first: u32, second: u16, third: u16, rest: u64) -> Id {
    (first as u128 | (second as u128) << 32 | (third as u128) << 48 | (rest.swap_bytes() as u128) << 64).to_le_bytes()
}

const UNKNOWN: Id = id(0, 0, 0, 0xC000_0000_0000_0046);
const TRACKER_TARGET: Id = id(0x64BD_43F8, 0xBFEE, 0x4EC4, 0xB7EB_2935_158D_AE21);
/// How CoreLib knows its own wrappers.
const TAGGED: Id = id(0x5C13_E51C, 0x4F32, 0x4726, 0xA3FD_F3ED_D63D_A3A0);

/// The lower half of a wrapper's count is `AddRef`'s, apart from this bit. The upper half is a reference tracker's.
const DESTROYED: u64 = 1 << 31;
const TRACKER_REFERENCE: u64 = 1 << 32;

const CALLER_DEFINED_UNKNOWN: u32 = 1;
const TRACKER_SUPPORT: u32 = 2;
const HAS_NO_CUSTOM_QUERY: u32 = 1 << 29;
const PEGGED: u32 = 1 << 31;

/// `ComInterfaceEntry`.
#[repr(C)]
struct Entry {
    id: Id,
    table: usize,
}

/// An interface pointer points to one of `tables`, so aligning it down finds the wrapper.
#[repr(C, align(64))]
struct Section {
    wrapper: *const Wrapper,
    tables: [usize; Section::LENGTH],
}

impl Section {
    const LENGTH: usize = 7;
}

/// `ManagedObjectWrapper`. The program's interfaces come first in its sections, and then the runtime's.
#[repr(C)]
struct Wrapper {
    holder: AtomicUsize,
    count: AtomicU64,
    flags: AtomicU32,
    entry_count: u32,
    entries: *const Entry,
    sections: *const Section,
}

/// An interface pointer of a wrapper, on which its caller holds a reference.
#[repr(transparent)]
struct This(usize);

impl This {
    fn wrapper(&self) -> &Wrapper {
        // SAFETY: it points into a section, and the reference keeps the wrapper.
        unsafe { &*(*((self.0 & !(align_of::<Section>() - 1)) as *const Section)).wrapper }
    }
}

impl Wrapper {
    fn interface(&self, index: usize) -> usize {
        let section = self.sections.wrapping_add(index / Section::LENGTH);
        section as usize + std::mem::offset_of!(Section, tables) + index % Section::LENGTH * size_of::<usize>()
    }

    fn runtime_interface(&self, wanted: &Id) -> Option<usize> {
        let flags = self.flags.load(Relaxed);
        let all = [
            (UNKNOWN, flags & CALLER_DEFINED_UNKNOWN == 0),
            (TRACKER_TARGET, flags & TRACKER_SUPPORT != 0),
            (TAGGED, true),
        ];
        let position = all.iter().filter(|(_, is_present)| *is_present).position(|(id, _)| id == wanted)?;
        Some(self.interface(self.entry_count as usize + position))
    }

    fn own_interface(&self, wanted: &Id) -> Option<usize> {
        // SAFETY: the program has given this many entries, which must outlast the wrapper.
        let is_wanted = |&index: &usize| unsafe { (*self.entries.add(index)).id == *wanted };
        (0..self.entry_count as usize).find(is_wanted).map(|index| self.interface(index))
    }

    /// The verdict of the object's `ICustomQueryInterface`, if it has that and gives one.
    fn ask_object(&self, wanted: &Id, result: &mut usize) -> Option<u32> {
        const HANDLED: i32 = 0;
        const NOT_HANDLED: i32 = 1;
        const NOT_IMPLEMENTED: i32 = -1;
        if self.flags.load(Relaxed) & HAS_NO_CUSTOM_QUERY != 0 {
            return None;
        }
        let (mut wanted, result) = (*wanted, std::ptr::from_mut(result) as usize);
        let verdict = Thread::enter(None, |cx| {
            // SAFETY: the caller's reference keeps the handle and its object.
            let holder = unsafe { Obj::from_address(Handle::from_address(self.holder.load(Acquire)).get()) };
            let arguments = [holder.into(), (&raw mut wanted as usize).into(), result.into()];
            // C cannot take an exception, so that counts as a refusal.
            cx.call(known::ComWrappers::CallICustomQueryInterface.get(), &arguments).ok().map(|verdict| verdict.i32())
        });
        match verdict.ok().flatten() {
            Some(HANDLED) => Some(OK),
            Some(NOT_HANDLED) => None,
            Some(NOT_IMPLEMENTED) => {
                self.flags.fetch_or(HAS_NO_CUSTOM_QUERY, Relaxed);
                None
            }
            _ => Some(NO_INTERFACE),
        }
    }
}

extern "C" fn query_interface(this: This, wanted: &Id, result: Option<&mut usize>) -> u32 {
    let Some(result) = result else { return BAD_POINTER };
    let wrapper = this.wrapper();
    *result = 0;
    let found = match wrapper.runtime_interface(wanted) {
        Some(found) => Some(found),
        None => match wrapper.ask_object(wanted, result) {
            Some(OK) => return OK,
            Some(_) => None,
            None => wrapper.own_interface(wanted),
        },
    };
    *result = found.unwrap_or(0);
    if found.is_none() {
        return NO_INTERFACE;
    }
    add_reference(this);
    OK
}

fn com_count(count: u64) -> u32 {
    (count & (DESTROYED - 1)) as u32
}

extern "C" fn add_reference(this: This) -> u32 {
    com_count(this.wrapper().count.fetch_add(1, AcqRel) + 1)
}

extern "C" fn release(this: This) -> u32 {
    let lowered = this.wrapper().count.fetch_update(AcqRel, Acquire, |count| (com_count(count) > 0).then(|| count - 1));
    lowered.map_or(u32::MAX, |before| com_count(before - 1))
}

/// A tracker's references keep the wrapper after its object has died.
extern "C" fn query_as_tracker(this: This, wanted: &Id, result: Option<&mut usize>) -> u32 {
    if this.wrapper().count.load(Acquire) & DESTROYED != 0 && *wanted != TRACKER_TARGET {
        result.into_iter().for_each(|result| *result = 0);
        return OBJECT_IS_GONE;
    }
    query_interface(this, wanted, result)
}

extern "C" fn add_tracker_reference(this: This) -> u32 {
    (this.wrapper().count.fetch_add(TRACKER_REFERENCE, AcqRel) / TRACKER_REFERENCE) as u32 + 1
}

extern "C" fn release_tracker_reference(this: This) -> u32 {
    let lowered = this.wrapper().count.fetch_update(AcqRel, Acquire, |count| count.checked_sub(TRACKER_REFERENCE));
    lowered.map_or(u32::MAX, |before| (before / TRACKER_REFERENCE) as u32 - 1)
}

extern "C" fn peg(this: This) -> u32 {
    this.wrapper().flags.fetch_or(PEGGED, Relaxed);
    OK
}

extern "C" fn unpeg(this: This) -> u32 {
    this.wrapper().flags.fetch_and(!PEGGED, Relaxed);
    OK
}

extern "C" fn is_this_runtimes(_: This, version: usize) -> u32 {
    if version == is_this_runtimes as *const () as usize { OK } else { FAIL }
}

/// `AddRef` and `Release` of an object that is never freed.
extern "C" fn ignore_reference(_: *const c_void) -> u32 {
    1
}

#[qcall("ComWrappers_GetIUnknownImpl")]
fn unknown(_: &Thread, query: Ptr<usize>, add: Ptr<usize>, remove: Ptr<usize>) {
    query.set(query_interface as *const () as usize);
    add.set(add_reference as *const () as usize);
    remove.set(release as *const () as usize);
}

#[qcall("ComWrappers_GetIReferenceTrackerTargetVftbl")]
fn tracker_target(_: &Thread) -> usize {
    #[repr(C)]
    struct Table(extern "C" fn(This, &Id, Option<&mut usize>) -> u32, [extern "C" fn(This) -> u32; 6]);
    static TABLE: Table =
        Table(query_as_tracker, [add_reference, release, add_tracker_reference, release_tracker_reference, peg, unpeg]);
    &raw const TABLE as usize
}

#[qcall("ComWrappers_GetTaggedImpl")]
fn tagged(_: &Thread) -> usize {
    is_this_runtimes as *const () as usize
}

#[qcall("ComWrappers_GetUntrackedAddRefRelease")]
fn untracked(_: &Thread) -> usize {
    ignore_reference as *const () as usize
}

/// The collector reads each wrapper's count itself.
#[qcall("ComWrappers_RegisterIsRootedCallback")]
fn register_callback(_: &Thread) {}

/// A handle that is strong while C has references to the wrapper.
#[qcall("ComWrappers_AllocateRefCountedHandle")]
fn counted_handle(_: &Thread, holder: ObjectOnStack) -> usize {
    let holder = holder.get().expect("it is `this`");
    let wrapper = known::ManagedObjectWrapperHolder::_wrapper.get(holder) as *const Wrapper;
    // SAFETY: CoreLib frees the handle before the wrapper. It sets `DESTROYED` only once the holder has died.
    unsafe { runtime().heap.handles().alloc_counted(holder.address(), &raw const (*wrapper).count) }.address()
}
