//! Keeping a program's children on Claret, and telling it which executable it runs in.
//!
//! Both are done by standing in for functions of the class library's native shim.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use claret_corelib::app;
use claret_corelib::prelude::{Version, version};
use claret_host::LAUNCHER_VARIABLE;
use claret_sys::c_library;

type Text = *const c_char;
/// Null ends it.
type Strings = *const Text;

static KEEPS_CHILDREN: AtomicBool = AtomicBool::new(false);
static REAL_START: OnceLock<usize> = OnceLock::new();

/// This process's executable must be the `claret` command.
pub fn keep_children() {
    KEEPS_CHILDREN.store(true, Relaxed);
}

/// The function to import under this name: `function`, or one that takes its place.
pub fn stand_in(entry: &str, function: usize) -> usize {
    match entry {
        "SystemNative_GetProcessPath" if app().launcher.is_some() => launcher_path as *const () as usize,
        "SystemNative_ForkAndExecProcess" if KEEPS_CHILDREN.load(Relaxed) => {
            REAL_START.get_or_init(|| function);
            match version() {
                Version::Net10 => start_on_10 as *const () as usize,
                Version::Net11 => start_on_11 as *const () as usize,
            }
        }
        _ => function,
    }
}

/// The caller frees it.
extern "C" fn launcher_path() -> *mut c_char {
    let path = app().launcher.as_deref().expect("it is imported only if there is one");
    c_library::duplicate(&CString::new(path.as_os_str().as_bytes()).expect("a path has no NUL"))
}

/// Defines a stand-in for the function in `pal_process.h`. What follows the working folder is passed on as it is.
macro_rules! start {
    ($name:ident, $($rest:ident)*) => {
        unsafe extern "C" fn $name(
            file: Text, arguments: Strings, variables: Strings, folder: Text, $($rest: usize),*
        ) -> i32 {
            let real = *REAL_START.get().expect("it was set with the import");
            // SAFETY: these are the library's own arguments, or ours of the same kind, and each takes one word.
            unsafe {
                let real: unsafe extern "C" fn(Text, Strings, Strings, Text, $($rest: usize),*) -> i32 =
                    std::mem::transmute(real);
                on_claret(file, variables, folder, |file, variables| {
                    real(file, arguments, variables, folder, $($rest),*)
                })
            }
        }
    };
}

start!(start_on_10, input output error sets_user user group groups group_count child input_pipe output_pipe error_pipe);
start!(start_on_11, sets_user user group groups group_count child input output error files count detaches dies waits);

/// Starts this process's own executable in place of a launcher, and tells it which that was.
///
/// # Safety
/// They must be C strings, of which only the folder may be null.
unsafe fn on_claret(file: Text, variables: Strings, folder: Text, start: impl FnOnce(Text, Strings) -> i32) -> i32 {
    // SAFETY: the caller promises it.
    let path = |text: Text| Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()));
    let executable = if folder.is_null() { path(file).to_owned() } else { path(folder).join(path(file)) };
    let Some(setting) = setting_for(executable) else { return start(file, variables) };
    // SAFETY: it reads no further than the null.
    let given = (0..).map(|index| unsafe { *variables.add(index) }).take_while(|text| !text.is_null());
    let extended = Vec::from_iter(given.chain([setting.as_ptr(), null()]));
    start(c"/proc/self/exe".as_ptr(), extended.as_ptr())
}

/// `None` if the executable is to be started as it is.
fn setting_for(executable: PathBuf) -> Option<CString> {
    if !app().keeps_child(&executable) {
        return None;
    }
    let executable = std::path::absolute(executable).ok()?;
    CString::new([LAUNCHER_VARIABLE.as_bytes(), b"=", executable.as_os_str().as_bytes()].concat()).ok()
}
