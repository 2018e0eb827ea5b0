//! Choosing the SDK for the working folder.
//!
//! MSBuild and editors ask the installed `libhostfxr.so`, which reads `global.json`. Asking it too keeps all in agreement.
//! It starts no runtime for that.

use std::cell::Cell;
use std::error::Error;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claret_host::Installation;
use claret_sys::c_library;

pub const PROGRAM: &str = "dotnet.dll";

const RESOLVED_SDK_DIR: i32 = 0;
const DO_NOT_PRINT_ERRORS: i32 = 2;

type Receiver = unsafe extern "C" fn(key: i32, value: *const c_char);
type Resolve = unsafe extern "C" fn(root: *const c_char, folder: *const c_char, flags: i32, Receiver) -> i32;

thread_local!(static FOUND: Cell<Option<PathBuf>> = const { Cell::new(None) });

unsafe extern "C" fn receive(key: i32, value: *const c_char) {
    if key == RESOLVED_SDK_DIR {
        // SAFETY: it is a C string.
        FOUND.set(Some(OsStr::from_bytes(unsafe { CStr::from_ptr(value) }.to_bytes()).into()));
    }
}

/// Its folder. If there is none and `explains`, the reason has been printed.
pub fn resolve(installation: &Installation, explains: bool) -> Result<Option<PathBuf>, Box<dyn Error>> {
    let text = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let path = installation.hostfxr().ok_or_else(|| format!("{}: it has no host/fxr", installation.root.display()))?;
    let (root, folder) = (text(&installation.root)?, text(&std::env::current_dir()?)?);
    // SAFETY: the library is the installation's, and the function has that signature in `hostfxr.h`.
    unsafe {
        let function = c_library::find_symbol(c_library::open_library(&text(&path)?)?, c"hostfxr_resolve_sdk2");
        let function = function.ok_or_else(|| format!("{}: it cannot choose an SDK", path.display()))?;
        let flags = if explains { 0 } else { DO_NOT_PRINT_ERRORS };
        std::mem::transmute::<usize, Resolve>(function)(root.as_ptr(), folder.as_ptr(), flags, receive);
    }
    Ok(FOUND.take())
}
