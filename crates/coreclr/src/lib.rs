//! The C functions of `coreclrhost.h`. Each returns an HRESULT.
//!
//! Every pointer must be null or valid as that header describes it. Strings are UTF-8.
#![expect(clippy::missing_safety_doc, reason = "it is the same for all, and stated above")]

mod host;
mod saver;

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::io::Write;
use std::path::Path;
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use host::{Failure, Host};

type ErrorWriter = Option<extern "C" fn(*const c_char)>;

const DEFAULT_DOMAIN: c_uint = 1;

static HOST: OnceLock<Host> = OnceLock::new();
static ERROR_WRITER: Mutex<ErrorWriter> = Mutex::new(None);

fn invalid(what: &str) -> Failure {
    Failure { code: Failure::INVALID_ARGUMENT, message: format!("{what} is not valid") }
}

/// Sends the message of a failure to the host's writer, or else to standard error.
fn status(work: impl FnOnce() -> Result<(), Failure>) -> c_int {
    let Err(Failure { code, message }) = work() else { return 0 };
    let message = format!("claret: {}", message.trim_end().replace('\0', ""));
    let writer = *ERROR_WRITER.lock().unwrap_or_else(PoisonError::into_inner);
    match writer {
        Some(write) => write(CString::new(message).expect("it has no NUL").as_ptr()),
        None => _ = writeln!(std::io::stderr(), "{message}"),
    }
    code as c_int
}

fn host(handle: *const c_void) -> Result<&'static Host, Failure> {
    HOST.get().filter(|host| ptr::addr_eq(*host, handle)).ok_or_else(|| invalid("the host handle"))
}

unsafe fn text(string: *const c_char, what: &str) -> Result<String, Failure> {
    // SAFETY: it is a C string unless it is null.
    let text = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned());
    text.ok_or_else(|| invalid(what))
}

unsafe fn texts(strings: *const *const c_char, count: c_int, what: &str) -> Result<Vec<String>, Failure> {
    if count < 0 || count > 0 && strings.is_null() {
        return Err(invalid(what));
    }
    // SAFETY: the array has that many strings.
    (0..count as usize).map(|index| unsafe { text(*strings.add(index), what) }).collect()
}

#[unsafe(no_mangle)]
pub extern "C" fn coreclr_set_error_writer(writer: ErrorWriter) -> c_int {
    *ERROR_WRITER.lock().unwrap_or_else(PoisonError::into_inner) = writer;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn coreclr_initialize(
    executable: *const c_char,
    _domain_name: *const c_char,
    count: c_int,
    keys: *const *const c_char,
    values: *const *const c_char,
    handle: Option<&mut *const c_void>,
    domain: Option<&mut c_uint>,
) -> c_int {
    status(|| {
        let (handle, domain) = handle.zip(domain).ok_or_else(|| invalid("a pointer for a result"))?;
        // SAFETY: the caller vouches for them.
        let (executable, keys, values) = unsafe {
            (text(executable, "the executable's path")?, texts(keys, count, "a key")?, texts(values, count, "a value")?)
        };
        let started = Host::new(Path::new(&executable), keys.into_iter().zip(values).collect())?;
        (*handle, *domain) = (ptr::from_ref(HOST.get_or_init(|| started)).cast(), DEFAULT_DOMAIN);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn coreclr_execute_assembly(
    handle: *const c_void,
    _domain: c_uint,
    count: c_int,
    arguments: *const *const c_char,
    assembly: *const c_char,
    exit_code: Option<&mut c_uint>,
) -> c_int {
    status(|| {
        let exit_code = exit_code.ok_or_else(|| invalid("the pointer for the exit code"))?;
        *exit_code = c_uint::MAX;
        // SAFETY: the caller vouches for them.
        let (assembly, arguments) = unsafe { (text(assembly, "the path")?, texts(arguments, count, "an argument")?) };
        *exit_code = host(handle)?.execute(Path::new(&assembly), &arguments)? as c_uint;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn coreclr_create_delegate(
    handle: *const c_void,
    _domain: c_uint,
    assembly: *const c_char,
    class: *const c_char,
    method: *const c_char,
    function: Option<&mut usize>,
) -> c_int {
    status(|| {
        let function = function.ok_or_else(|| invalid("the pointer for the function"))?;
        *function = 0;
        // SAFETY: the caller vouches for them.
        let [assembly, class, method] = [assembly, class, method].map(|name| unsafe { text(name, "a name") });
        *function = host(handle)?.function(&assembly?, &class?, &method?)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn coreclr_shutdown_2(handle: *const c_void, _domain: c_uint, exit_code: Option<&mut c_int>) -> c_int {
    status(|| {
        let code = host(handle)?.shut_down()?;
        exit_code.into_iter().for_each(|slot| *slot = code);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn coreclr_shutdown(handle: *const c_void, domain: c_uint) -> c_int {
    coreclr_shutdown_2(handle, domain, None)
}
