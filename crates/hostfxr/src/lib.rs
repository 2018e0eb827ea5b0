//! `libhostfxr.so` for a root that `claret setup` has made. A program's executable finds it through `DOTNET_ROOT`.
//!
//! Asked to run the program, it turns the process into the root's `dotnet`, which is Claret. Questions about SDKs go to the
//! installed library. Every pointer must be as `hostfxr.h` describes it.
#![expect(clippy::missing_safety_doc, reason = "it is the same for all, and stated above")]

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// `claret_host::LAUNCHER_VARIABLE`.
const LAUNCHER_VARIABLE: &str = "CLARET_LAUNCHER";
const LIBRARY_MISSING: u32 = 0x8000_8083;
const UNSUPPORTED_SCENARIO: u32 = 0x8000_80a6;
const RTLD_LAZY: c_int = 1;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<Query>;
}

/// Each takes at most five arguments, all in integer registers.
type Query = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> usize;

unsafe fn text<'a>(string: *const c_char) -> &'a OsStr {
    // SAFETY: the caller's promise.
    OsStr::from_bytes(unsafe { CStr::from_ptr(string) }.to_bytes())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hostfxr_main_startupinfo(
    count: c_int,
    arguments: *const *const c_char,
    launcher: *const c_char,
    root: *const c_char,
) -> u32 {
    // SAFETY: they are C strings, and the array has that many.
    let (arguments, launcher, root) = unsafe {
        (Vec::from_iter((0..count as usize).map(|index| text(*arguments.add(index)))), text(launcher), text(root))
    };
    let (name, arguments) = arguments.split_first().unwrap_or((&launcher, &[]));
    let claret = Path::new(root).join("dotnet");
    let cause = Command::new(&claret).arg0(name).args(arguments).env(LAUNCHER_VARIABLE, launcher).exec();
    eprintln!("claret: {}: {cause}", claret.display());
    LIBRARY_MISSING
}

/// Claret finds the bundle for itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hostfxr_main_bundle_startupinfo(
    count: c_int,
    arguments: *const *const c_char,
    launcher: *const c_char,
    root: *const c_char,
) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { hostfxr_main_startupinfo(count, arguments, launcher, root) }
}

/// `name` ends with a NUL.
fn installed(name: &str) -> Option<Query> {
    // SAFETY: both are C strings, and the library is the installation's own.
    unsafe {
        let library = dlopen(c"$ORIGIN/installed.so".as_ptr(), RTLD_LAZY);
        if library.is_null() { None } else { dlsym(library, name.as_ptr().cast()) }
    }
}

macro_rules! passed_on {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize) -> usize {
            let Some(function) = installed(concat!(stringify!($name), "\0")) else {
                eprintln!("claret: the installed .NET has changed; run `claret setup` again");
                return LIBRARY_MISSING as usize;
            };
            // SAFETY: the caller's promise.
            unsafe { function(a, b, c, d, e) }
        }
    )*};
}

passed_on! {
    hostfxr_get_available_sdks hostfxr_get_dotnet_environment_info hostfxr_resolve_frameworks_for_runtime_config
    hostfxr_resolve_sdk hostfxr_resolve_sdk2
}

/// Errors always go to standard error. An executable calls this as it starts, so it must load nothing.
#[unsafe(no_mangle)]
pub extern "C" fn hostfxr_set_error_writer() -> usize {
    0
}

macro_rules! refused {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> u32 {
            eprintln!("claret: {} is not supported; a native host must load Claret's libcoreclr.so", stringify!($name));
            UNSUPPORTED_SCENARIO
        }
    )*};
}

// The installed library would start CoreCLR.
refused! {
    hostfxr_close hostfxr_get_native_search_directories hostfxr_get_runtime_delegate hostfxr_get_runtime_properties
    hostfxr_get_runtime_property_value hostfxr_initialize_for_dotnet_command_line hostfxr_initialize_for_runtime_config
    hostfxr_main hostfxr_run_app hostfxr_set_runtime_property_value
}
