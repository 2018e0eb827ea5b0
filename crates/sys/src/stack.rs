//! Where the running thread's stack is.

use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::null_mut;

use crate::limits::{limit, limits};
use crate::memory::page_size;

/// Extends the main thread's stack beyond its limit, as far towards `wanted` bytes as the system allows. The kernel
/// checks the limit only as the stack grows, so it is raised for just that moment and no child process inherits it.
fn grow_main_stack(stack: Range<usize>, wanted: usize) -> Range<usize> {
    let usual = limits(libc::RLIMIT_STACK);
    let size = wanted.min(usual.rlim_max as usize - page_size()) / page_size() * page_size();
    // SAFETY: the limits are locals. The system call writes to a page that nothing has mapped, so it either extends
    // the stack that far or fails.
    unsafe {
        let raised = libc::rlimit { rlim_cur: (size + page_size()) as u64, ..usual };
        if size <= stack.len() || libc::setrlimit(libc::RLIMIT_STACK, &raised) != 0 {
            return stack;
        }
        let bottom = stack.end - size;
        let is_free = libc::msync(bottom as *mut _, page_size(), libc::MS_ASYNC) != 0;
        let has_grown = is_free && libc::syscall(libc::SYS_getrlimit, libc::RLIMIT_STACK, bottom) == 0;
        libc::setrlimit(libc::RLIMIT_STACK, &usual);
        if has_grown { bottom..stack.end } else { stack }
    }
}

/// The C library would read `/proc/self/maps` for it, which is a noticeable part of start-up.
fn main_stack() -> Option<Range<usize>> {
    /// The kernel maps nothing else this near to the top of the stack.
    const RESERVED: usize = 128 << 20;
    // SAFETY: the kernel put the program's name, a C string, at the very top of the stack.
    let top = unsafe {
        let name = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        (!name.is_null()).then(|| (name as usize + libc::strlen(name)).next_multiple_of(page_size()))?
    };
    let size = Some(limit(libc::RLIMIT_STACK) / page_size() * page_size()).filter(|&size| size < RESERVED)?;
    Some(top - size..top).filter(|stack| stack.contains(&(&raw const top as usize)))
}

/// The running thread's stack. The main thread's, which the system has sized, first grows to `enlarged` of that size.
pub fn range(enlarged: fn(usize) -> usize) -> io::Result<Range<usize>> {
    if let Some(stack) = main_stack() {
        let wanted = enlarged(stack.len());
        return Ok(grow_main_stack(stack, wanted));
    }
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size) = (null_mut(), 0);
    // SAFETY: the attributes are used only once the first call has filled them.
    unsafe {
        match libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) {
            0 => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Ok(low as usize..low as usize + size)
}
