//! Memory for machine code.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::memory::{LARGEST_PAGE_SIZE, Mapping, page_size};
use crate::{fences, files, limits, processor};

static WANTS_ANONYMOUS_CODE: AtomicBool = AtomicBool::new(false);

/// `perf` takes names only for code in anonymous memory, which then has to be writable. Call it before the runtime starts.
pub fn use_anonymous_code() {
    WANTS_ANONYMOUS_CODE.store(true, Relaxed);
}

/// Executable memory followed by data, near enough for 32-bit displacements.
/// The code is written through a file, so that no page of it is ever writable.
pub struct CodeMemory {
    file: File,
    /// What is mapped, where [`CodeMemory::forget`] needs it.
    mapped: Option<File>,
    is_anonymous: bool,
    pub code: Range<usize>,
    pub data: Range<usize>,
}

const EXECUTABLE: libc::c_int = libc::PROT_READ | libc::PROT_EXEC;

/// # Safety
/// The pages must be unused, or have that part of the file already.
unsafe fn map_shared(file: &File, offset: usize, pages: Range<usize>) -> bool {
    let (start, flags) = (pages.start as *mut _, libc::MAP_SHARED | libc::MAP_FIXED);
    // SAFETY: the caller's promise.
    unsafe { libc::mmap(start, pages.len(), EXECUTABLE, flags, file.as_raw_fd(), offset as _) != libc::MAP_FAILED }
}

impl CodeMemory {
    pub fn reserve() -> io::Result<CodeMemory> {
        let size = (limits::address_space() / 16).min(limits::file_size()).min(1 << 30) & !0xFFFF;
        let code_size = size / 8 * 7 / LARGEST_PAGE_SIZE * LARGEST_PAGE_SIZE;
        let file = files::in_memory(c"claret-code")?;
        file.set_len(code_size as u64)?;
        let mapping = Mapping::new(size)?;
        let Range { start, end } = mapping.range();
        let is_anonymous = WANTS_ANONYMOUS_CODE.load(Relaxed);
        // A mapping of a read-only descriptor cannot be made writable. A library that patches methods expects CoreCLR's
        // machine code, and so gets an error from `mprotect` before it can do harm.
        let mapped = File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).or_else(|_| file.try_clone())?;
        // SAFETY: either changes only part of the mapping just made.
        let has_failed = unsafe {
            match is_anonymous {
                true => libc::mprotect(start as *mut _, code_size, EXECUTABLE | libc::PROT_WRITE) != 0,
                false => !map_shared(&mapped, 0, start..start + code_size),
            }
        };
        if has_failed {
            return Err(io::Error::last_os_error());
        }
        std::mem::forget(mapping);
        let mapped = (cfg!(target_arch = "aarch64") && !is_anonymous).then_some(mapped);
        Ok(CodeMemory { file, mapped, is_anonymous, code: start..start + code_size, data: start + code_size..end })
    }

    pub fn range(&self) -> Range<usize> {
        self.code.start..self.data.end
    }

    /// Returns whole pages of one part to the system. They read as zero afterwards.
    ///
    /// # Safety
    /// Nothing in them may be in use.
    pub unsafe fn release(&self, pages: Range<usize>) {
        let hole = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the caller's promise. If it fails, the pages only go on taking memory.
        unsafe {
            match self.code.contains(&pages.start) && !self.is_anonymous {
                true => {
                    libc::fallocate(self.file.as_raw_fd(), hole, (pages.start - self.code.start) as _, pages.len() as _)
                }
                false => libc::madvise(pages.start as *mut _, pages.len(), libc::MADV_DONTNEED),
            };
        }
    }

    /// For code that has run, and is being replaced. QEMU before 8.1, which runs many builds of arm64 containers, ignores
    /// the upkeep of caches, and drops its translations only when their page is mapped again.
    pub fn forget(&self, code: Range<usize>) {
        let Some(file) = &self.mapped else { return };
        let pages = code.start / page_size() * page_size()..code.end.next_multiple_of(page_size());
        // SAFETY: the pages keep their contents, and other threads see no gap.
        assert!(unsafe { map_shared(file, pages.start - self.code.start, pages) }, "it only replaces a mapping");
    }

    /// Any thread that is given the address afterwards finds the code there.
    pub fn write(&self, address: usize, bytes: &[u8]) -> io::Result<()> {
        if self.is_anonymous {
            assert!(self.code.start <= address && address + bytes.len() <= self.code.end);
            // SAFETY: the range is writable, and only machine code is ever there.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(address as *mut u8, bytes.len()) };
        } else {
            self.file.write_all_at(bytes, (address - self.code.start) as u64)?;
        }
        processor::flush_instructions(address..address + bytes.len());
        fences::before_publishing_code();
        Ok(())
    }
}

/// Puts zeroed memory in `pages`, and part of a file, executable, over its start.
///
/// # Safety
/// Nothing may be using the pages there.
pub unsafe fn map_code(file: &File, code: Range<usize>, pages: Range<usize>) -> io::Result<()> {
    let fixed = libc::MAP_PRIVATE | libc::MAP_FIXED;
    for (place, protection, flags, descriptor, offset) in [
        (pages.clone(), libc::PROT_WRITE, fixed | libc::MAP_ANONYMOUS, -1, 0),
        (pages.start..pages.start + code.len(), libc::PROT_EXEC, fixed, file.as_raw_fd(), code.start),
    ] {
        let (start, protection) = (place.start as *mut _, libc::PROT_READ | protection);
        // SAFETY: the caller's promise.
        if unsafe { libc::mmap(start, place.len(), protection, flags, descriptor, offset as _) } == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// The runtime's own machine code.
pub fn own_code() -> Range<usize> {
    // The linker defines them.
    unsafe extern "C" {
        safe static __ehdr_start: u8;
        safe static etext: u8;
    }
    &raw const __ehdr_start as usize..&raw const etext as usize
}
