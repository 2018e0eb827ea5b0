//! The two functions of the host that `AssemblyDependencyResolver` imports.

use std::cell::Cell;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claret_host::Component;

type ErrorWriter = Option<extern "C" fn(*const c_char)>;
type Receiver = extern "C" fn(*const c_char, *const c_char, *const c_char);

thread_local!(static ERROR_WRITER: Cell<ErrorWriter> = const { Cell::new(None) });

/// The address of what CoreLib imports from `libhostpolicy` under this name.
pub fn host_function(name: &str) -> Option<usize> {
    match name {
        "corehost_set_error_writer" => Some(set_error_writer as *const () as usize),
        "corehost_resolve_component_dependencies" => Some(resolve as *const () as usize),
        _ => None,
    }
}

extern "C" fn set_error_writer(writer: ErrorWriter) -> ErrorWriter {
    ERROR_WRITER.replace(writer)
}

fn path_list(paths: &[PathBuf]) -> CString {
    let bytes = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b":"]).collect::<Vec<_>>().concat();
    CString::new(bytes).expect("the files exist, so their paths have no NUL")
}

unsafe extern "C" fn resolve(assembly: *const c_char, receive: Receiver) -> u32 {
    const INVALID_ARGUMENTS: u32 = 0x8000_8092;
    // SAFETY: CoreLib passes a C string.
    let assembly = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(assembly) }.to_bytes()));
    match Component::resolve(assembly) {
        Ok(Component { assemblies, native_dirs, resource_dirs }) => {
            let lists = [assemblies, native_dirs, resource_dirs].map(|paths| path_list(&paths));
            receive(lists[0].as_ptr(), lists[1].as_ptr(), lists[2].as_ptr());
            0
        }
        Err(error) => {
            let message = CString::new(error.to_string()).unwrap_or_default();
            ERROR_WRITER.get().into_iter().for_each(|write| write(message.as_ptr()));
            INVALID_ARGUMENTS
        }
    }
}
