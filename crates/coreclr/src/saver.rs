//! The library as a program, which saves its hosts' code. So they need no `claret` command, and are never started again.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use claret_launch::SaverProgram;

claret_sys::library_entry_point!(claret_saver_entry => main);

/// `None` if the library's file has gone. The host must not have changed its working folder since it loaded it.
pub fn program() -> Option<SaverProgram> {
    let path = claret_sys::c_library::module_at(main as *const () as usize)?;
    Some(SaverProgram::Library(path.canonicalize().ok()?))
}

/// The last argument is the image.
unsafe extern "C" fn main(count: c_int, arguments: *const *const c_char) -> c_int {
    let (Some(program), 4) = (program(), count) else {
        eprintln!("claret: this is a library, for hosts to load");
        return 1;
    };
    // SAFETY: there are that many, and they are C strings.
    let image = unsafe { CStr::from_ptr(*arguments.add(3)) };
    match claret_launch::save(Path::new(OsStr::from_bytes(image.to_bytes())), &program) {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("claret: {error}");
            1
        }
    }
}
