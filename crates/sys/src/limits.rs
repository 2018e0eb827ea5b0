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
    memory_limit(&own_groups(), Path::new(GROUPS_MOUNT)).unwrap_or(usize::MAX).min(installed_memory())
}

/// The processors that it may run on, or its control groups' quota if that is less. Part of a processor counts as one.
pub fn processors() -> usize {
    // SAFETY: a set is plain integers, and the call writes no more than its size.
    let allowed = unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        match libc::sched_getaffinity(0, size_of_val(&set), &mut set) {
            0 => libc::CPU_COUNT(&set) as usize,
            _ => libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize,
        }
    };
    processor_quota(&own_groups(), Path::new(GROUPS_MOUNT)).unwrap_or(usize::MAX).min(allowed).max(1)
}

pub fn has_processor_quota() -> bool {
    processor_quota(&own_groups(), Path::new(GROUPS_MOUNT)).is_some()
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

const GROUPS_MOUNT: &str = "/sys/fs/cgroup";

fn own_groups() -> String {
    fs::read_to_string("/proc/self/cgroup").unwrap_or_default()
}

/// The least limit that `read` finds in the folder of a group or of one around it. It is told whether the folder is in
/// the unified hierarchy, or else in that of `controller`.
fn tightest(groups: &str, mount: &Path, controller: &str, read: fn(&Path, bool) -> Option<usize>) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let root = match controllers {
            "" => mount.to_owned(),
            _ if controllers.split(',').any(|name| name == controller) => mount.join(controller),
            _ => return None,
        };
        Path::new(group).ancestors().filter_map(|group| read(&root.join(group), controllers.is_empty())).min()
    };
    groups.lines().filter_map(limit_of).min()
}

/// The numbers in a file. There are none if it says `max` or `-1`, which mean that there is no limit.
fn numbers(file: &Path) -> Option<Vec<usize>> {
    fs::read_to_string(file).ok()?.split_whitespace().map(|word| word.parse().ok()).collect()
}

fn memory_limit(groups: &str, mount: &Path) -> Option<usize> {
    tightest(groups, mount, "memory", |folder, is_unified| {
        numbers(&folder.join(if is_unified { "memory.max" } else { "memory.limit_in_bytes" }))?.pop()
    })
}

fn processor_quota(groups: &str, mount: &Path) -> Option<usize> {
    tightest(groups, mount, "cpu", |folder, is_unified| {
        let read = |file| numbers(&folder.join(file));
        let times = if is_unified {
            read("cpu.max")?
        } else {
            [read("cpu.cfs_quota_us")?, read("cpu.cfs_period_us")?].concat()
        };
        match times[..] {
            [quota, period] if period > 0 => Some(quota.div_ceil(period)),
            _ => None,
        }
    })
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
        assert_eq!(memory_limit("0::/a/b\n", mount.path()), Some(5000));
        assert_eq!(memory_limit("0::/\n", mount.path()), None);
        assert_eq!(memory_limit("3:cpu:/a\n2:memory:/outside/the/container\n", mount.path()), Some(7000));

        write("a/cpu.max", "150000 100000\n");
        write("a/b/cpu.max", "max 100000\n");
        write("cpu/cpu.cfs_quota_us", "250000\n");
        write("cpu/cpu.cfs_period_us", "100000\n");
        assert_eq!(processor_quota("0::/a/b\n", mount.path()), Some(2));
        assert_eq!(processor_quota("0::/\n", mount.path()), None);
        assert_eq!(processor_quota("3:cpu,cpuacct:/a\n", mount.path()), Some(3));
    }
}
