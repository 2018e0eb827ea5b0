//! What the collector needs from Linux and the processor.

use std::ops::Range;
use std::path::Path;
use std::{fs, io, mem, ptr};

pub const HUGE_PAGE_SIZE: usize = 2 << 20;

/// Zeroed address space, whose pages take memory only once they are written.
pub struct Mapping {
    start: usize,
    size: usize,
}

impl Mapping {
    pub fn new(size: usize) -> io::Result<Mapping> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice aliases nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // Dumping core would otherwise walk the whole reservation at every unhandled exception.
        // SAFETY: this advice does not change the mapping's contents.
        unsafe { libc::madvise(start, size, libc::MADV_DONTDUMP) };
        Ok(Mapping { start: start as usize, size })
    }

    pub fn start(&self) -> usize {
        self.start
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
        assert!(self.start <= range.start && range.end <= self.start + self.size);
        // SAFETY: the range is inside this mapping, and the caller gives up its contents.
        unsafe { libc::madvise(range.start as *mut _, range.len(), libc::MADV_DONTNEED) == 0 }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `new` mapped exactly this range.
        unsafe { libc::munmap(self.start as *mut _, self.size) };
    }
}

#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address as *const i8, std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The machine's memory, whatever share of it this process may use.
pub fn installed_memory() -> usize {
    // SAFETY: `sysinfo` is plain integers, which the call fills in.
    let info = unsafe {
        let mut info: libc::sysinfo = mem::zeroed();
        libc::sysinfo(&mut info);
        info
    };
    info.totalram as usize * info.mem_unit as usize
}

pub fn address_space_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only writes to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur as usize
}

/// The installed memory, or the tightest limit of this process's control groups if that is less.
pub fn physical_memory() -> usize {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    cgroup_limit(&groups, Path::new("/sys/fs/cgroup")).unwrap_or(usize::MAX).min(installed_memory())
}

/// How much of `physical` is in use: by this process under a control group's limit, else by the machine.
pub fn memory_load(physical: usize) -> usize {
    let load = if physical < installed_memory() {
        kilobytes("/proc/self/status", "VmRSS:")
    } else {
        kilobytes("/proc/meminfo", "MemAvailable:").map(|available| physical.saturating_sub(available))
    };
    load.unwrap_or(0)
}

fn kilobytes(file: &str, label: &str) -> Option<usize> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(value.split_whitespace().next()?.parse::<usize>().ok()? * 1024)
}

fn cgroup_limit(groups: &str, mount: &Path) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse::<usize>().ok();
        Path::new(group).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_control_group_decides() {
        let mount = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            let path = mount.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("a/memory.max", "5000\n");
        write("a/b/memory.max", "max\n");
        write("memory/memory.limit_in_bytes", "7000\n");
        assert_eq!(cgroup_limit("0::/a/b\n", mount.path()), Some(5000));
        assert_eq!(cgroup_limit("0::/\n", mount.path()), None);
        assert_eq!(cgroup_limit("3:cpu:/a\n2:memory:/outside/the/container\n", mount.path()), Some(7000));
    }
}
