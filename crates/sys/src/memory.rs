//! Address space.

use std::ops::Range;
use std::{io, ptr};

pub const PAGE_SIZE: usize = 4096;
pub const HUGE_PAGE_SIZE: usize = 2 << 20;

/// Zeroed address space, whose pages take memory only once they are written.
pub struct Mapping(Range<usize>);

impl Mapping {
    pub fn new(size: usize) -> io::Result<Mapping> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice aliases nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Mapping(start as usize..start as usize + size))
    }

    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Dumping core would otherwise walk a huge reservation at every unhandled exception.
    pub fn exclude_from_dumps(&self) {
        // SAFETY: this advice does not change the mapping's contents.
        unsafe { libc::madvise(self.0.start as *mut _, self.0.len(), libc::MADV_DONTDUMP) };
    }

    /// Takes the page faults of `range` in one call. It is a hint, which kernels before 5.14 refuse.
    pub fn populate(&self, range: Range<usize>) {
        // SAFETY: this advice does not change the contents of any memory.
        unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_POPULATE_WRITE) };
    }

    /// Returns whole pages to the system. If it succeeds, they read as zero afterwards.
    ///
    /// # Safety
    /// Nothing in `range` may be in use.
    pub unsafe fn release(&self, range: Range<usize>) -> bool {
        assert!(self.0.start <= range.start && range.end <= self.0.end);
        // SAFETY: the range is inside this mapping, and the caller gives up its contents.
        unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_DONTNEED) == 0 }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `new` mapped exactly this range.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}
