//! The runtime's wait handles, in place of those that .NET 11's `WaitSubsystem` has. These throw, where Win32's do not.

use std::io::{self, ErrorKind};

use super::named_mutex::Name;
use super::thread::parker;
use super::wait_handles::{self, IfMissing, TOO_MANY_POSTS, invalid_handle, open_named};
use super::waitable::{Handle, Kind, Mode, Refusal, table};
use crate::prelude::*;

/// Values of `OpenExistingResult`.
const OPENED: i32 = 0;
const NOT_FOUND: i32 = 1;
const INVALID: i32 = 3;

fn wrap(cx: &Thread, handle: Handle) -> Throws<Obj> {
    cx.construct(net11::SafeWaitHandle::new.get(), &[handle.into(), true.into()])
}

fn or_throw<T>(cx: &Thread, outcome: Result<T, Refusal>) -> Throws<T> {
    outcome.or_else(|refusal| {
        Err(match refusal {
            Refusal::InvalidHandle => invalid_handle(),
            Refusal::NotOwner => {
                resource_exception(&known::ApplicationException, "Arg_SynchronizationLockException", &[])
            }
            Refusal::TooManyPosts => Thrown(cx.construct(net11::SemaphoreFullException::new.get(), &[])?),
        })
    })
}

#[fcall("WaitSubsystem::NewEvent@11")]
fn new_event(cx: &Thread, is_set: bool, mode: i32) -> Throws<Obj> {
    let handle = table().create(Kind::Event { is_set, is_manual: mode != 0 });
    wrap(cx, handle)
}

#[fcall("WaitSubsystem::NewSemaphore@11")]
fn new_semaphore(cx: &Thread, count: i32, maximum: i32) -> Throws<Obj> {
    let handle = table().create(Kind::Semaphore { count, maximum });
    wrap(cx, handle)
}

#[fcall("WaitSubsystem::NewMutex@11")]
fn new_mutex(cx: &Thread, is_owned: bool) -> Throws<Obj> {
    let handle = table().create(Kind::mutex(None));
    if is_owned {
        table().try_acquire(&[handle], Mode::Any, parker(cx));
    }
    wrap(cx, handle)
}

fn parse(cx: &Thread, name: &str, is_for_one_user: bool) -> Throws<io::Result<Name>> {
    let folder = is_for_one_user.then(|| cx.call(net11::SharedMemoryHelpers::users_folder.get(), &[])).transpose()?;
    Ok(Name::parse(name, is_for_one_user, folder.and_then(|word| word.object()).map(Obj::text).as_deref()))
}

fn failure(name: &str, error: io::Error) -> Thrown {
    match error.kind() {
        ErrorKind::PermissionDenied => exception(&known::UnauthorizedAccessException, &format!("{name}: {error}")),
        ErrorKind::InvalidFilename => exception(&known::ArgumentException, &format!("The name '{name}' is too long.")),
        _ => exception(&known::IOException, &format!("{name}: {error}")),
    }
}

/// Null if the name is that of something else.
#[fcall("WaitSubsystem::CreateNamedMutex@11")]
fn create_named(
    cx: &Thread,
    is_owned: bool,
    name: Obj,
    is_for_one_user: bool,
    is_new: Ptr<bool>,
) -> Throws<Option<Obj>> {
    let (name, if_missing) = (name.text(), if is_owned { IfMissing::CreateOwned } else { IfMissing::Create });
    match open_named(cx, parse(cx, &name, is_for_one_user)?, if_missing) {
        Ok((handle, was_made)) => {
            is_new.set(was_made);
            wrap(cx, handle).map(Some)
        }
        Err(error) if error.kind() == ErrorKind::InvalidData => Ok(None),
        Err(error) => Err(failure(&name, error)),
    }
}

/// The result is a local of the caller's.
#[fcall("WaitSubsystem::OpenNamedMutex@11")]
fn open(cx: &Thread, name: Obj, is_for_one_user: bool, result: Ptr<Option<Obj>>) -> Throws<i32> {
    let name = name.text();
    match open_named(cx, parse(cx, &name, is_for_one_user)?, IfMissing::Fail) {
        Ok((handle, _)) => wrap(cx, handle).map(|object| result.set(Some(object))).map(|()| OPENED),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(NOT_FOUND),
        Err(error) if error.kind() == ErrorKind::InvalidData => Ok(INVALID),
        Err(error) => Err(failure(&name, error)),
    }
}

#[fcall("WaitSubsystem::DeleteHandle@11")]
fn delete(cx: &Thread, handle: Handle) {
    wait_handles::close(cx, handle);
}

#[fcall("WaitSubsystem::SetEvent@11")]
fn set_event(cx: &Thread, handle: Handle) -> Throws<()> {
    let outcome = table().set_event(handle, true);
    or_throw(cx, outcome)
}

#[fcall("WaitSubsystem::ResetEvent@11")]
fn reset_event(cx: &Thread, handle: Handle) -> Throws<()> {
    let outcome = table().set_event(handle, false);
    or_throw(cx, outcome)
}

#[fcall("WaitSubsystem::ReleaseSemaphore@11")]
fn release_semaphore(cx: &Thread, handle: Handle, posts: i32) -> Throws<i32> {
    let outcome = table().release_semaphore(handle, posts);
    or_throw(cx, outcome)
}

#[fcall("WaitSubsystem::ReleaseMutex@11")]
fn release_mutex(cx: &Thread, handle: Handle) -> Throws<()> {
    let outcome = table().release_mutex(handle, parker(cx));
    or_throw(cx, outcome)
}

#[fcall("WaitHandle::SignalAndWaitCore@11")]
fn signal_and_wait(cx: &Thread, signalled: Handle, awaited: Handle, timeout: i32) -> Throws<i32> {
    match wait_handles::signal_and_wait(cx, signalled, awaited, timeout)? {
        TOO_MANY_POSTS => {
            Err(resource_exception(&known::InvalidOperationException, "Threading_WaitHandleTooManyPosts", &[]))
        }
        outcome => Ok(outcome),
    }
}
