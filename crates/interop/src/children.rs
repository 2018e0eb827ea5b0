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
use claret_host::LAUNCHER_VARIABLE;
use claret_sys::c_library;

/// Null ends it.
type Strings = *const *const c_char;
/// What follows the working folder, which is passed on as it is: three redirections, credentials, and four results.
type Start = unsafe extern "C" fn(
    *const c_char,
    Strings,
    Strings,
    *const c_char,
    i32,
    i32,
    i32,
    i32,
    u32,
    u32,
    usize,
    i32,
    usize,
    usize,
    usize,
    usize,
) -> i32;

static KEEPS_CHILDREN: AtomicBool = AtomicBool::new(false);
static REAL_START: OnceLock<Start> = OnceLock::new();

/// This process's executable must be the `claret` command.
pub fn keep_children() {
    KEEPS_CHILDREN.store(true, Relaxed);
}

/// The function to import under this name: `function`, or one that takes its place.
pub fn stand_in(entry: &str, function: usize) -> usize {
    match entry {
        "SystemNative_GetProcessPath" if app().launcher.is_some() => launcher_path as *const () as usize,
        "SystemNative_ForkAndExecProcess" if KEEPS_CHILDREN.load(Relaxed) => {
            // SAFETY: that is its signature in `pal_process.h`.
            REAL_START.get_or_init(|| unsafe { std::mem::transmute::<usize, Start>(function) });
            start as Start as usize
        }
        _ => function,
    }
}

/// The caller frees it.
extern "C" fn launcher_path() -> *mut c_char {
    let path = app().launcher.as_deref().expect("it is imported only if there is one");
    c_library::duplicate(&CString::new(path.as_os_str().as_bytes()).expect("a path has no NUL"))
}

/// Starts this process's own executable in place of a launcher, and tells it which that was.
unsafe extern "C" fn start(
    mut file: *const c_char,
    arguments: Strings,
    mut variables: Strings,
    folder: *const c_char,
    input: i32,
    output: i32,
    error: i32,
    sets_user: i32,
    user: u32,
    group: u32,
    groups: usize,
    group_count: i32,
    child: usize,
    input_pipe: usize,
    output_pipe: usize,
    error_pipe: usize,
) -> i32 {
    // SAFETY: the library passes C strings, and only the folder may be null.
    let path = |text: *const c_char| Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()));
    let executable = if folder.is_null() { path(file).to_owned() } else { path(folder).join(path(file)) };
    let (setting, mut extended) = (setting_for(executable), Vec::new());
    if let Some(setting) = &setting {
        // SAFETY: it reads no further than the null.
        extended.extend((0..).map(|index| unsafe { *variables.add(index) }).take_while(|text| !text.is_null()));
        extended.extend([setting.as_ptr(), null()]);
        (file, variables) = (c"/proc/self/exe".as_ptr(), extended.as_ptr());
    }
    let real = REAL_START.get().expect("it was set with the import");
    // SAFETY: these are the library's own arguments, or ours of the same kind.
    unsafe {
        real(
            file,
            arguments,
            variables,
            folder,
            input,
            output,
            error,
            sets_user,
            user,
            group,
            groups,
            group_count,
            child,
            input_pipe,
            output_pipe,
            error_pipe,
        )
    }
}

/// `None` if the executable is to be started as it is.
fn setting_for(executable: PathBuf) -> Option<CString> {
    if !app().keeps_child(&executable) {
        return None;
    }
    let executable = std::path::absolute(executable).ok()?;
    CString::new([LAUNCHER_VARIABLE.as_bytes(), b"=", executable.as_os_str().as_bytes()].concat()).ok()
}
