//! The Win32 functions that CoreLib's wait handles call. Their error codes go to `errno`.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use claret_sys::c_library::set_errno;
use parking_lot::{Mutex, MutexGuard};

use super::named_mutex::{Name, SharedFile};
use super::parker::Patience;
use super::thread::parker;
use super::waitable::{self, Acquired, Handle, Kind, Mode, Refusal, Table, table};
use crate::prelude::*;

const FILE_NOT_FOUND: i32 = 2;
const ACCESS_DENIED: i32 = 5;
const INVALID_HANDLE: i32 = 6;
const OPEN_FAILED: i32 = 110;
const INVALID_NAME: i32 = 123;
const ALREADY_EXISTS: i32 = 183;
const NAME_TOO_LONG: i32 = 206;
const NOT_OWNER: i32 = 288;
pub(super) const TOO_MANY_POSTS: i32 = 298;

const WAIT_ABANDONED: i32 = 0x80;
pub const WAIT_TIMEOUT: i32 = 0x102;

fn succeeded(outcome: Result<(), Refusal>) -> bool {
    let code = |refusal: &Refusal| match refusal {
        Refusal::InvalidHandle => INVALID_HANDLE,
        Refusal::NotOwner => NOT_OWNER,
        Refusal::TooManyPosts => TOO_MANY_POSTS,
    };
    outcome.inspect_err(|refusal| set_errno(code(refusal))).is_ok()
}

fn create(kind: Kind) -> Handle {
    let handle = table().create(kind);
    set_errno(0);
    handle
}

/// CoreLib itself refuses to name an event or a semaphore.
#[qcall("CreateEventExW")]
fn create_event(_: &Thread, _security: usize, _name: usize, flags: u32, _access: u32) -> Handle {
    create(Kind::Event { is_manual: flags & 1 != 0, is_set: flags & 2 != 0 })
}

#[qcall("SetEvent")]
fn set_event(_: &Thread, handle: Handle) -> bool {
    succeeded(table().set_event(handle, true))
}

#[qcall("ResetEvent")]
fn reset_event(_: &Thread, handle: Handle) -> bool {
    succeeded(table().set_event(handle, false))
}

#[qcall("CreateSemaphoreExW")]
fn create_semaphore(_: &Thread, _: usize, count: i32, maximum: i32, _name: usize, _flags: u32, _access: u32) -> Handle {
    create(Kind::Semaphore { count, maximum })
}

#[qcall("ReleaseSemaphore")]
fn release_semaphore(_: &Thread, handle: Handle, posts: i32, before: Ptr<i32>) -> bool {
    succeeded(table().release_semaphore(handle, posts).map(|count| before.set(count)))
}

#[qcall("ReleaseMutex")]
fn release_mutex(cx: &Thread, handle: Handle) -> bool {
    succeeded(table().release_mutex(handle, parker(cx)))
}

#[qcall("CloseHandle")]
pub(super) fn close(cx: &Thread, handle: Handle) -> bool {
    let closed = table().close_as(handle, parker(cx));
    succeeded(closed.map(|object| cx.blocking(|| drop(object))))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfMissing {
    Fail,
    Create,
    CreateOwned,
}

/// Also says whether the mutex is new.
pub(super) fn open_named(cx: &Thread, name: io::Result<Name>, if_missing: IfMissing) -> io::Result<(Handle, bool)> {
    static OPENING: Mutex<()> = Mutex::new(());
    let thread = parker(cx);
    cx.blocking(|| {
        let _only_opener = OPENING.lock();
        let name = name?;
        if let Some(handle) = table().reopen(|file| file.name == name) {
            return Ok((handle, false));
        }
        let (file, is_new) = SharedFile::open(name, if_missing == IfMissing::CreateOwned)?;
        if is_new && if_missing == IfMissing::Fail {
            return Err(ErrorKind::NotFound.into());
        }
        let mut table = table();
        let handle = table.create(Kind::mutex(Some(Arc::new(file))));
        if is_new && if_missing == IfMissing::CreateOwned {
            table.try_acquire(&[handle], Mode::Any, thread);
        }
        Ok((handle, is_new))
    })
}

/// Reports the outcome of [`open_named`]. `details` is a buffer for a C string.
fn opened(outcome: io::Result<(Handle, bool)>, details: Buffer<u8>) -> Handle {
    let error = match outcome {
        Ok((handle, is_new)) => {
            set_errno(if is_new { 0 } else { ALREADY_EXISTS });
            return handle;
        }
        Err(error) => error,
    };
    let text = if error.raw_os_error().is_some() { error.to_string() } else { String::new() };
    let bytes = text.bytes().take(details.len().saturating_sub(1)).chain([0]);
    details.fill(bytes);
    set_errno(match error.kind() {
        ErrorKind::NotFound => FILE_NOT_FOUND,
        ErrorKind::PermissionDenied => ACCESS_DENIED,
        ErrorKind::InvalidData => INVALID_HANDLE,
        ErrorKind::InvalidInput => INVALID_NAME,
        ErrorKind::InvalidFilename => NAME_TOO_LONG,
        _ => OPEN_FAILED,
    });
    0
}

#[qcall("PAL_CreateMutexW")]
fn create_mutex(cx: &Thread, is_owned: bool, name: Terminated<u16>, one_user: bool, details: Buffer<u8>) -> Handle {
    let name = name.text().unwrap_or_default();
    if !name.is_empty() {
        let if_missing = if is_owned { IfMissing::CreateOwned } else { IfMissing::Create };
        return opened(open_named(cx, Name::parse(&name, one_user, None), if_missing), details);
    }
    let handle = create(Kind::mutex(None));
    if is_owned {
        table().try_acquire(&[handle], Mode::Any, parker(cx));
    }
    opened(Ok((handle, true)), details)
}

#[qcall("PAL_OpenMutexW")]
fn open_mutex(cx: &Thread, name: Terminated<u16>, one_user: bool, details: Buffer<u8>) -> Handle {
    opened(open_named(cx, Name::parse(&name.text().unwrap_or_default(), one_user, None), IfMissing::Fail), details)
}

/// The second half of the wait for a named mutex. Nothing can interrupt the system's wait, so that is made in parts.
fn lock_file(cx: &Thread, file: &SharedFile, patience: Patience) -> Throws<Option<Acquired>> {
    const PART: Duration = Duration::from_millis(50);
    loop {
        let time = Duration::from_millis(patience.at_most(PART).milliseconds_left() as u64);
        let locked = cx.blocking(|| file.mutex().lock(time));
        let locked = locked.map_err(|error| exception(&known::IOException, &error.to_string()))?;
        if locked.is_some() || patience.is_exhausted() {
            return Ok(locked.map(|was_abandoned| Acquired { index: 0, was_abandoned }));
        }
        parker(cx).sleep(cx, patience.at_most(Duration::ZERO))?;
    }
}

pub(super) fn invalid_handle() -> Thrown {
    exception(&known::InvalidOperationException, "The handle is invalid.")
}

fn wait(cx: &Thread, locked: MutexGuard<Table>, handles: &[Handle], mode: Mode, patience: Patience) -> Throws<i32> {
    let file = handles.iter().find_map(|&handle| locked.file(handle));
    let repeats = |index: usize| handles[..index].contains(&handles[index]);
    let refusal: Option<fn() -> Thrown> = if !handles.iter().all(|&handle| locked.contains(handle)) {
        Some(invalid_handle)
    } else if file.is_some() && handles.len() > 1 {
        Some(|| exception(&known::PlatformNotSupportedException, "A named mutex can only be waited for alone."))
    } else if mode == Mode::All && (0..handles.len()).any(repeats) {
        Some(|| resource_exception(&known::DuplicateWaitObjectException, "Arg_DuplicateWaitObjectException", &[]))
    } else {
        None
    };
    if let Some(refusal) = refusal {
        drop(locked);
        return Err(refusal());
    }

    let mut acquired = waitable::wait(cx, locked, handles, mode, patience)?;
    if let (Some(file), Some(_)) = (file, acquired) {
        let outcome = lock_file(cx, &file, patience);
        if !matches!(outcome, Ok(Some(_))) {
            succeeded(table().release_mutex(handles[0], parker(cx)));
        }
        acquired = outcome?;
    }
    Ok(match acquired {
        Some(Acquired { index, was_abandoned: false }) => index as i32,
        Some(Acquired { index, was_abandoned: true }) => WAIT_ABANDONED + index as i32,
        None => WAIT_TIMEOUT,
    })
}

/// For a native that does nothing else.
fn wait_bare(cx: &Thread, handles: &[Handle], mode: Mode, patience: Patience) -> Throws<i32> {
    // SAFETY: these handles are numbers, and an exception is made only once the wait is over.
    unsafe { cx.bare_while_parked(|| wait(cx, table(), handles, mode, patience)) }
}

#[qcall("WaitHandle_WaitOneCore", "WaitHandle::WaitOneCore@11")]
fn wait_one(cx: &Thread, handle: Handle, timeout: i32, is_trivial: bool) -> Throws<i32> {
    let patience = Patience::milliseconds(timeout);
    wait_bare(cx, &[handle], Mode::Any, if is_trivial { patience.uninterruptible() } else { patience })
}

#[qcall("WaitHandle_WaitOnePrioritized")]
fn wait_prioritized(cx: &Thread, handle: Handle, timeout: i32) -> Throws<i32> {
    wait_bare(cx, &[handle], Mode::Prioritized, Patience::milliseconds(timeout).uninterruptible())
}

#[qcall("WaitHandle_WaitMultipleIgnoringSyncContext", "WaitHandle::WaitMultipleIgnoringSyncContextCore@11")]
fn wait_multiple(cx: &Thread, handles: Buffer<Handle>, for_all: bool, timeout: i32) -> Throws<i32> {
    let (handles, mode) = (handles.to_vec(), if for_all { Mode::All } else { Mode::Any });
    wait_bare(cx, &handles, mode, Patience::milliseconds(timeout))
}

#[qcall("WaitHandle_SignalAndWait")]
pub(super) fn signal_and_wait(cx: &Thread, signalled: Handle, awaited: Handle, timeout: i32) -> Throws<i32> {
    let mut locked = table();
    let Err(refusal) = locked.signal(signalled, parker(cx)) else {
        return wait(cx, locked, &[awaited], Mode::Any, Patience::milliseconds(timeout));
    };
    drop(locked);
    match refusal {
        Refusal::TooManyPosts => Ok(TOO_MANY_POSTS),
        Refusal::InvalidHandle => Err(invalid_handle()),
        Refusal::NotOwner => {
            Err(exception(&known::ApplicationException, "Attempt to release mutex not owned by caller."))
        }
    }
}

/// The message of one of the codes above. Returns its length, or 0 if there is none.
#[qcall("FormatMessageW")]
#[allow(clippy::too_many_arguments)]
fn message(_: &Thread, _: i32, _: usize, code: i32, _language: i32, buffer: Buffer<u16>, _: usize) -> u32 {
    let text = match code {
        FILE_NOT_FOUND => "The system cannot find the file specified.",
        ACCESS_DENIED => "Access is denied.",
        INVALID_HANDLE => "The handle is invalid.",
        OPEN_FAILED => "The system cannot open the device or file specified.",
        INVALID_NAME => "The filename, directory name, or volume label syntax is incorrect.",
        _ => "",
    };
    buffer.fill(text.encode_utf16()) as u32
}
