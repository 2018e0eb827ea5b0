//! Making exceptions, and what CoreLib expects to happen when one is thrown.

mod casts;
mod messages;
mod structured;
pub mod trace;

use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use claret_types::{LoadError, LoadErrorKind};
use claret_vm::{Frame, Origin, Word};

use crate::prelude::*;

static OUT_OF_MEMORY: OnceLock<Root> = OnceLock::new();
static THROWN: AtomicU32 = AtomicU32::new(0);

fn create(cx: &Thread, constructor: &CoreMethod, arguments: &[Word]) -> Throws<Obj> {
    cx.construct(constructor.get(), arguments)
}

/// Whichever there is: the exception that was made, or the one that making it threw.
fn made(outcome: Throws<Obj>) -> Thrown {
    outcome.map_or_else(|other| other, Thrown)
}

fn with_message(cx: &Thread, class: &CoreType, message: Obj) -> Throws<Obj> {
    // Constructors disagree on what one string alone means.
    let constructor = class.get().overload(".ctor", &["String", "Exception"])?;
    let constructor = constructor.unwrap_or_else(|| panic!("{class} takes no message"));
    cx.construct(constructor, &[message.into(), None::<Obj>.into()])
}

/// A new exception of one of CoreLib's classes.
#[cold]
pub fn exception(class: &CoreType, message: &str) -> Thrown {
    Thread::with_current(|cx| made(cx.new_string(message).and_then(|message| with_message(cx, class, message))))
}

/// The same, with the message that CoreLib has under `key`, its `{0}`, `{1}` and so on replaced.
#[cold]
pub fn resource_exception(class: &CoreType, key: &str, arguments: &[&str]) -> Thrown {
    match Thread::with_current(|cx| resource(cx, key)) {
        Ok(format) => {
            let mut pieces = format.split('{');
            let mut message = pieces.next().unwrap_or_default().to_owned();
            for (index, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
                message += index.parse().ok().and_then(|index: usize| arguments.get(index)).unwrap_or(&"");
                message += rest;
            }
            exception(class, &message)
        }
        Err(thrown) => thrown,
    }
}

fn resource(cx: &Thread, key: &str) -> Throws<String> {
    Ok(cx
        .call(known::SR::GetResourceString.get(), &[cx.new_string(key)?.into()])?
        .object()
        .map_or_else(|| key.to_owned(), Obj::text))
}

/// Carries a managed exception through the loader, which gives it back.
pub fn through_loader(thrown: Thrown) -> LoadError {
    LoadError::foreign(Arc::new(Root::new(thrown.0)))
}

/// Makes the exception that must not need memory when it is thrown.
pub fn preallocate(cx: &Thread) -> Throws<()> {
    let exception = cx.new_object(known::OutOfMemoryException.handle())?;
    known::Exception::_HResult.set(exception, 0x8007_000E_u32 as i32);
    OUT_OF_MEMORY.get_or_init(|| Root::new(exception));
    Ok(())
}

fn out_of_memory(cx: &Thread) -> Thrown {
    thread_local!(static TRYING: Cell<bool> = const { Cell::new(false) });
    if TRYING.replace(true) {
        return Thrown(OUT_OF_MEMORY.get().map_or_else(|| cx.fail("Out of memory."), Root::get));
    }
    let thrown = made(create(cx, &known::OutOfMemoryException::new, &[]));
    TRYING.set(false);
    thrown
}

/// An exception made without running managed code, which could be interrupted in its turn.
fn unconstructed(cx: &Thread, class: &CoreType, code: u32, message: &str) -> Thrown {
    made(cx.in_default_domain(|| {
        let exception = cx.new_object(class.handle())?;
        known::Exception::_HResult.set(exception, code as i32);
        known::Exception::_message.set(exception, Some(cx.new_string(message)?));
        Ok(exception)
    }))
}

pub fn for_fault(cx: &Thread, fault: Fault) -> Thrown {
    let plain = |constructor: &CoreMethod| made(cx.construct(constructor.get(), &[]));
    match fault {
        Fault::NullReference => plain(&known::NullReferenceException::new),
        Fault::IndexOutOfRange => plain(&known::IndexOutOfRangeException::new),
        Fault::Overflow => plain(&known::OverflowException::new),
        Fault::DivideByZero => plain(&known::DivideByZeroException::new),
        Fault::ArrayTypeMismatch => plain(&known::ArrayTypeMismatchException::new),
        Fault::WrongTypedReference => plain(&known::InvalidCastException::new),
        // The domain's own heap may be at its cap.
        Fault::OutOfMemory => cx.in_default_domain(|| out_of_memory(cx)),
        Fault::Abort => unconstructed(cx, &known::ThreadAbortException, 0x8013_1530, "Thread was being aborted."),
        Fault::StackOverflow => {
            unconstructed(cx, &known::StackOverflowException, 0x8007_03E9, "Operation caused a stack overflow.")
        }
        Fault::ArrayTooLarge => exception(&known::OutOfMemoryException, "Array dimensions exceeded supported range."),
        Fault::InvalidCast { from, to } => match casts::message(cx, from, to) {
            Ok(message) => exception(&known::InvalidCastException, &message),
            Err(other) => other,
        },
        Fault::TypeInitialization(ty, inner) => made(cx.new_string(&initializer_name(ty)).and_then(|name| {
            let inner = wrapped(cx, inner);
            create(cx, &known::TypeInitializationException::new, &[name.into(), inner.into()])
        })),
        Fault::Load(error) => made(for_load_error(cx, &error)),
    }
}

/// Without type arguments or enclosing types.
fn initializer_name(ty: Type) -> String {
    if ty.namespace().is_empty() { ty.name().to_owned() } else { format!("{}.{}", ty.namespace(), ty.name()) }
}

fn for_load_error(cx: &Thread, error: &LoadError) -> Throws<Obj> {
    let exception = without_cause(cx, error)?;
    if let Some(&(ref cause, code)) = error.cause() {
        let inner = for_load_error(cx, cause)?;
        known::Exception::_innerException.set(exception, Some(inner));
        known::Exception::_HResult.set(exception, code as i32);
        known::Exception::_HResult.set(inner, code as i32);
    }
    Ok(exception)
}

fn without_cause(cx: &Thread, error: &LoadError) -> Throws<Obj> {
    let message = cx.new_string(error.message())?;
    let named = |constructor, name: &str| create(cx, constructor, &[message.into(), cx.new_string(name)?.into()]);
    let class = match error.kind() {
        LoadErrorKind::FileNotFound { name } => return named(&known::FileNotFoundException::new, name),
        LoadErrorKind::FileLoad { name } => return named(&known::FileLoadException::new, name),
        LoadErrorKind::BadImage { name } => return named(&known::BadImageFormatException::new, name),
        LoadErrorKind::TypeLoad { type_name, .. } => return named(&known::TypeLoadException::new, type_name),
        LoadErrorKind::Foreign(root) => {
            return Ok(root.downcast_ref::<Root>().expect("`through_loader` made it").get());
        }
        LoadErrorKind::MissingMethod => &known::MissingMethodException,
        LoadErrorKind::MissingField => &known::MissingFieldException,
        LoadErrorKind::MethodAccess => &known::MethodAccessException,
        LoadErrorKind::FieldAccess => &known::FieldAccessException,
        LoadErrorKind::TypeAccess => &known::TypeAccessException,
        LoadErrorKind::InvalidOperation => &known::InvalidOperationException,
        LoadErrorKind::Verification => &known::VerificationException,
        LoadErrorKind::InvalidProgram => &known::InvalidProgramException,
        LoadErrorKind::AmbiguousImplementation => &known::AmbiguousImplementationException,
        LoadErrorKind::EntryPointNotFound => &known::EntryPointNotFoundException,
        &LoadErrorKind::Other(class) => class,
        LoadErrorKind::NotLoaded => &known::FileLoadException,
    };
    with_message(cx, class, message)
}

/// IL may throw any object.
fn is_exception(object: Obj) -> bool {
    object.is_instance(known::Exception.handle()).is_ok_and(|is| is)
}

pub fn wrapped(cx: &Thread, object: Obj) -> Obj {
    if is_exception(object) {
        object
    } else {
        made(create(cx, &known::RuntimeWrappedException::new, &[object.into()])).0
    }
}

/// Handlers see an object that is no `Exception` wrapped, if their assembly asks for that, as C#'s do.
pub fn as_seen_by(cx: &Thread, object: Obj, assembly: Assembly) -> Obj {
    let wraps = || {
        let class = "System.Runtime.CompilerServices.RuntimeCompatibilityAttribute";
        let blob = assembly.metadata().attribute(claret_metadata::Metadata::ASSEMBLY, class);
        // Its one named argument is a Boolean, which ends the blob.
        blob.is_some_and(|blob| blob.ends_with(b"WrapNonExceptionThrows\x01"))
    };
    if !is_exception(object) && wraps() { wrapped(cx, object) } else { object }
}

pub fn throwing(cx: &Thread, exception: Obj, origin: Origin, frames: &[Frame]) {
    if !is_exception(exception) {
        return;
    }
    let is_new = trace::begin(exception, origin);
    trace::extend(cx, exception, frames);
    if is_new || origin != Origin::Runtime {
        THROWN.fetch_add(1, Relaxed);
        claret_vm::notify(|observer| observer.thrown(cx, exception, origin));
        if let Ok(Some(handlers)) = known::AppContext::FirstChanceException.get_static() {
            // The exception in flight matters more than one from its observer.
            let _ = first_chance(cx, handlers, exception);
        }
    }
}

fn first_chance(cx: &Thread, handlers: Obj, exception: Obj) -> Throws<()> {
    let event = create(cx, &known::FirstChanceExceptionEventArgs::new, &[exception.into()])?;
    let sender = cx.call(known::AppDomain::get_CurrentDomain.get(), &[])?;
    cx.call(handlers.ty().method("Invoke", 2)?, &[handlers.into(), sender, event.into()]).map(drop)
}

/// What `ToString` says of an object, or else its class.
pub fn describe(cx: &Thread, object: Obj) -> String {
    let text = cx.call_virtual(known::Object::ToString.get(), object, &[]).ok().and_then(Word::object);
    text.map_or_else(|| object.ty().to_string(), Obj::text)
}

thread_local!(static HAS_REPORTED: Cell<bool> = const { Cell::new(false) });

/// A `finally` block may then throw another that is unhandled. As on CoreCLR, the event is raised only for the first.
pub fn report_unhandled(cx: &Thread, exception: Obj) {
    if !HAS_REPORTED.replace(true) {
        claret_vm::notify(|observer| observer.broke(cx, Some(exception)));
        // Whatever fails from here on, the process is ending.
        let _ = cx.call(known::AppContext::OnUnhandledException.get(), &[exception.into()]);
        let domain = cx.domain().clone();
        if !domain.is_default() {
            let copy = || runtime().crossings.copy_exception(cx, &domain, exception).0;
            let _ = cx.in_default_domain(|| cx.call(known::AppContext::OnUnhandledException.get(), &[copy().into()]));
        }
    }
    let _ = writeln!(std::io::stderr(), "Unhandled exception. {}", describe(cx, wrapped(cx, exception)));
}

pub fn unhandled(cx: &Thread, exception: Obj) -> ! {
    if !HAS_REPORTED.get() {
        report_unhandled(cx, exception);
    }
    crate::program::crash()
}

#[fcall("Exception::IsImmutableAgileException")]
fn is_preallocated(_: &Thread, exception: Obj) -> bool {
    OUT_OF_MEMORY.get().is_some_and(|shared| shared.get() == exception)
}

#[fcall("Exception::GetExceptionCount")]
fn count(_: &Thread) -> u32 {
    THROWN.load(Relaxed)
}

#[qcall("ExceptionNative_GetMessageFromNativeResources")]
fn native_message(cx: &Thread, kind: i32, result: ObjectOnStack) -> Throws<()> {
    let message = match kind {
        1 => "Thread was being aborted.",
        2 => "Thread was interrupted from a waiting state.",
        _ => "Insufficient memory to continue the execution of the program.",
    };
    result.set(Some(cx.new_string(message)?));
    Ok(())
}
