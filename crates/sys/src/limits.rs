//! How much this process may use.

use std::path::Path;
use std::{fs, mem};

pub(crate) fn limits(resource: libc::__rlimit_resource_t) -> libc::rlimit {
    let mut limits = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it writes only to `limits`.
    unsafe { libc::getrlimit(resource, &mut limits) };
    limits
}

pub(crate) fn limit(resource: libc::__rlimit_resource_t) -> usize {
    limits(resource).rlim_cur as usize
}

/// This and the next two are `usize::MAX` where there is no limit.
pub fn address_space() -> usize {
    limit(libc::RLIMIT_AS)
}

/// A write beyond it ends the process.
pub fn file_size() -> usize {
    limit(libc::RLIMIT_FSIZE)
}

pub fn stack_size() -> usize {
    limit(libc::RLIMIT_STACK)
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
