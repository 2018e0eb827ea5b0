//! The exception for an assembly that could not be bound because code that was asked for it threw.

use claret_metadata::AssemblyName;
use claret_types::{LoadError, LoadErrorKind};

use crate::exceptions::through_loader;
use crate::prelude::*;

const FILE_NOT_FOUND: u32 = 0x8007_0002;
const PATH_NOT_FOUND: u32 = 0x8007_0003;
const MODULE_NOT_FOUND: u32 = 0x8007_007E;
const BAD_FORMAT: u32 = 0x8007_000B;
const REFERENCE_ASSEMBLY: u32 = 0x8013_1058;
const OUT_OF_MEMORY: u32 = 0x8007_000E;
const THREAD_INTERRUPTED: u32 = 0x8013_1519;
const THREAD_ABORTED: u32 = 0x8013_1530;

/// Wraps `cause` in an error that names the assembly, and whose kind follows from the cause's `HRESULT`.
pub fn failed_by(name: &AssemblyName, cause: LoadError) -> LoadError {
    if matches!(cause.kind(), LoadErrorKind::NotLoaded) {
        return cause;
    }
    let wrapped = Thread::try_with_current(|cx| {
        let exception = crate::exceptions::wrapped(cx, Thrown::from(cause.clone()).0);
        let code = known::Exception::_HResult.get(exception) as u32;
        let message = known::Exception::_message.get(exception).map_or_else(|| exception.ty().to_string(), Obj::text);
        let error = match code {
            // These say nothing about the assembly.
            OUT_OF_MEMORY | THREAD_INTERRUPTED | THREAD_ABORTED => return None,
            FILE_NOT_FOUND | PATH_NOT_FOUND | MODULE_NOT_FOUND => LoadError::file_not_found(name),
            BAD_FORMAT | REFERENCE_ASSEMBLY => LoadError::bad_image(name, message.trim_end_matches('.')),
            _ => LoadError::file_load(name, format_args!("{message} ({code:#010X})")),
        };
        Some(error.caused_by(through_loader(Thrown(exception)), code))
    });
    wrapped.flatten().unwrap_or(cause)
}
