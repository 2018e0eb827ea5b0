//! A mutex in a mapped file, laid out as CoreCLR's.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

const FILE_SIZE: usize = 4096;
/// The kind of object, which is a mutex, and the version of its layout.
const HEADER: [u8; 2] = [0, 1];
const NO_OWNER: Owner = Owner { process: u32::MAX, thread: u64::MAX };

#[repr(C)]
struct Owner {
    process: u32,
    thread: u64,
}

/// The fields after the mutex are its owner's to use.
#[repr(C)]
struct Contents {
    header: [u8; 2],
    mutex: libc::pthread_mutex_t,
    owner: Owner,
    /// Its last owner's thread ended. The kernel reports a process that ends.
    is_abandoned: u8,
}

/// Only one thread of the process at a time may try to lock it, and that one must unlock it.
pub struct SharedMutex {
    contents: *mut Contents,
    is_locked: AtomicBool,
}

// SAFETY: the mapping is shared memory, which the mutex in it guards.
unsafe impl Send for SharedMutex {}
// SAFETY: the same.
unsafe impl Sync for SharedMutex {}

fn check(code: i32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}

impl SharedMutex {
    fn map(file: &File) -> io::Result<SharedMutex> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: it makes a new mapping.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), FILE_SIZE, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(SharedMutex { contents: start.cast(), is_locked: AtomicBool::new(false) })
    }

    /// No other process may be using the file.
    pub fn create(file: &File) -> io::Result<SharedMutex> {
        file.set_len(0)?;
        file.set_len(FILE_SIZE as u64)?;
        let shared = SharedMutex::map(file)?;
        let mut attributes = MaybeUninit::uninit();
        // SAFETY: the file is large enough, and the attributes are initialized before they are used.
        unsafe {
            (*shared.contents).header = HEADER;
            (*shared.contents).owner = NO_OWNER;
            check(libc::pthread_mutexattr_init(attributes.as_mut_ptr()))?;
            check(libc::pthread_mutexattr_setpshared(attributes.as_mut_ptr(), libc::PTHREAD_PROCESS_SHARED))?;
            check(libc::pthread_mutexattr_setrobust(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_ROBUST))?;
            check(libc::pthread_mutexattr_settype(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_RECURSIVE))?;
            check(libc::pthread_mutex_init(&raw mut (*shared.contents).mutex, attributes.as_ptr()))?;
        }
        Ok(shared)
    }

    /// `InvalidData` means that the file is in use for something else.
    pub fn open(file: &File) -> io::Result<SharedMutex> {
        if file.metadata()?.len() < size_of::<Contents>() as u64 {
            return Err(ErrorKind::InvalidData.into());
        }
        let shared = SharedMutex::map(file)?;
        // SAFETY: the file is large enough, and its header does not change while it is in use.
        if unsafe { (*shared.contents).header } == HEADER { Ok(shared) } else { Err(ErrorKind::InvalidData.into()) }
    }

    /// If it gets the lock in that time, or has it, says whether it had been abandoned.
    pub fn lock(&self, time: Duration) -> io::Result<Option<bool>> {
        if self.is_locked.load(Relaxed) {
            return Ok(Some(false));
        }
        let end = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + time;
        let end = libc::timespec { tv_sec: end.as_secs() as i64, tv_nsec: end.subsec_nanos().into() };
        // SAFETY: the mutex has been initialized, and the other fields are used only once it is held.
        unsafe {
            let mutex = &raw mut (*self.contents).mutex;
            let code = libc::pthread_mutex_timedlock(mutex, &end);
            match code {
                libc::ETIMEDOUT => return Ok(None),
                libc::EOWNERDEAD => check(libc::pthread_mutex_consistent(mutex))?,
                code => check(code)?,
            }
            self.is_locked.store(true, Relaxed);
            (*self.contents).owner = Owner { process: std::process::id(), thread: crate::thread::id().into() };
            let was_abandoned = std::mem::take(&mut (*self.contents).is_abandoned) != 0;
            Ok(Some(was_abandoned || code == libc::EOWNERDEAD))
        }
    }

    pub fn unlock(&self, is_abandoned: bool) {
        if self.is_locked.swap(false, Relaxed) {
            // SAFETY: this thread holds the mutex.
            unsafe {
                (*self.contents).owner = NO_OWNER;
                (*self.contents).is_abandoned = is_abandoned.into();
                libc::pthread_mutex_unlock(&raw mut (*self.contents).mutex);
            }
        }
    }
}

impl Drop for SharedMutex {
    fn drop(&mut self) {
        // A mutex that is held is on its thread's list, which the kernel and the C library go on reading.
        if !self.is_locked.load(Relaxed) {
            // SAFETY: nothing refers to the mapping any longer.
            unsafe { libc::munmap(self.contents.cast(), FILE_SIZE) };
        }
    }
}
