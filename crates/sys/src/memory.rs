//! Address space.

use std::ops::Range;
use std::{io, ptr};

/// What is laid out for mapping is aligned to this. Linux on arm64 has pages of 4, 16 or 64 KB.
pub const LARGEST_PAGE_SIZE: usize = if cfg!(target_arch = "aarch64") { 64 << 10 } else { 4096 };
pub const HUGE_PAGE_SIZE: usize = 2 << 20;

pub fn page_size() -> usize {
    // SAFETY: it takes only a number.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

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
        let start = range.start / page_size() * page_size();
        // SAFETY: this advice does not change the contents of any memory.
        unsafe { libc::madvise(start as *mut _, range.end - start, libc::MADV_POPULATE_WRITE) };
    }

    /// Returns the range's whole pages to the system. If it succeeds, all of the range reads as zero afterwards.
    ///
    /// # Safety
    /// Nothing in `range` may be in use.
    pub unsafe fn release(&self, range: Range<usize>) -> bool {
        assert!(self.0.start <= range.start && range.end <= self.0.end);
        let page = page_size();
        let start = range.start.next_multiple_of(page).min(range.end);
        let end = (range.end / page * page).max(start);
        // SAFETY: the range is inside this mapping, and the caller gives up its contents.
        unsafe {
            for part in [range.start..start, end..range.end] {
                (part.start as *mut u8).write_bytes(0, part.len());
            }
            start == end || libc::madvise(start as *mut _, end - start, libc::MADV_DONTNEED) == 0
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `new` mapped exactly this range.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}
