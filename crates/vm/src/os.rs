//! What the VM needs from Linux: memory, stacks and fault signals.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence, fence};
use std::time::Duration;

use crate::arch::Interrupted;

/// Zeroed memory, committed as it is touched.
pub struct Mapping(pub Range<usize>);

impl Mapping {
    pub fn new(size: usize) -> io::Result<Mapping> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Mapping(start as usize..start as usize + size))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the range.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}

static WANTS_ANONYMOUS_CODE: AtomicBool = AtomicBool::new(false);

/// `perf` takes names only for code in anonymous memory, which then has to be writable. Call it before the runtime starts.
pub fn use_anonymous_code() {
    WANTS_ANONYMOUS_CODE.store(true, Relaxed);
}

/// Executable memory followed by data, near enough for 32-bit displacements.
/// The code is written through a file, so that no page of it is ever writable.
pub struct CodeMemory {
    file: File,
    is_anonymous: bool,
    pub code: Range<usize>,
    pub data: Range<usize>,
}

impl CodeMemory {
    pub fn reserve() -> io::Result<CodeMemory> {
        let size = (limit(libc::RLIMIT_AS) / 8).min(limit(libc::RLIMIT_FSIZE)).min(1 << 30) & !0xFFFF;
        let code_size = size / 8 * 7;
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"claret-code".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new and has no other owner.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(code_size as u64)?;
        let mapping = Mapping::new(size)?;
        let Range { start, end } = mapping.0;
        let (protection, flags) = (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_SHARED | libc::MAP_FIXED);
        let is_anonymous = WANTS_ANONYMOUS_CODE.load(Relaxed);
        // SAFETY: either changes only part of the mapping just made.
        let has_failed = unsafe {
            match is_anonymous {
                true => libc::mprotect(start as *mut _, code_size, protection | libc::PROT_WRITE) != 0,
                false => {
                    libc::mmap(start as *mut _, code_size, protection, flags, file.as_raw_fd(), 0) == libc::MAP_FAILED
                }
            }
        };
        if has_failed {
            return Err(io::Error::last_os_error());
        }
        std::mem::forget(mapping);
        Ok(CodeMemory { file, is_anonymous, code: start..start + code_size, data: start + code_size..end })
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

    pub fn write(&self, address: usize, bytes: &[u8]) -> io::Result<()> {
        if self.is_anonymous {
            assert!(self.code.start <= address && address + bytes.len() <= self.code.end);
            // SAFETY: the range is writable, and only machine code is ever there.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(address as *mut u8, bytes.len()) };
            return Ok(());
        }
        self.file.write_all_at(bytes, (address - self.code.start) as u64)
    }
}

/// Puts part of a file, executable, at `address`, and zeroed memory in `data`.
///
/// # Safety
/// Nothing may be using the pages at either place.
pub unsafe fn map_code(file: &File, code: Range<usize>, address: usize, data: Range<usize>) -> io::Result<()> {
    let fixed = libc::MAP_PRIVATE | libc::MAP_FIXED;
    for (place, protection, flags, descriptor, offset) in [
        (address..address + code.len(), libc::PROT_EXEC, fixed, file.as_raw_fd(), code.start),
        (data, libc::PROT_WRITE, fixed | libc::MAP_ANONYMOUS, -1, 0),
    ] {
        let (start, protection) = (place.start as *mut _, libc::PROT_READ | protection);
        // SAFETY: the caller's promise.
        if unsafe { libc::mmap(start, place.len(), protection, flags, descriptor, offset as _) } == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Makes this thread yield to the others.
pub fn lower_priority() {
    // SAFETY: it takes only numbers. On Linux each thread has its own priority.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) };
}

static FENCES_OTHERS: AtomicBool = AtomicBool::new(false);

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Call it before any thread attaches. It is quickest while the process has only one.
pub fn prepare_fences() {
    FENCES_OTHERS.store(membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), Relaxed);
}

/// Whether [`heavy_fence`] does the work of both sides.
#[inline]
pub fn fences_others() -> bool {
    FENCES_OTHERS.load(Relaxed)
}

/// With [`heavy_fence`] on another thread, this orders as a pair of full fences does.
#[inline]
pub fn light_fence() {
    if fences_others() { compiler_fence(SeqCst) } else { fence(SeqCst) }
}

pub fn heavy_fence() {
    fence(SeqCst);
    assert!(!fences_others() || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED), "the process has registered");
}

fn limits(resource: libc::__rlimit_resource_t) -> libc::rlimit {
    let mut limits = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it writes only to `limits`.
    unsafe { libc::getrlimit(resource, &mut limits) };
    limits
}

fn limit(resource: libc::__rlimit_resource_t) -> usize {
    limits(resource).rlim_cur as usize
}

pub fn address_space_limit() -> usize {
    limit(libc::RLIMIT_AS)
}

const PAGE: usize = 4096;

/// Extends the main thread's stack beyond its limit, as far towards `wanted` bytes as the system allows. The kernel
/// checks the limit only as the stack grows, so it is raised for just that moment and no child process inherits it.
fn grow_main_stack(stack: Range<usize>, wanted: usize) -> Range<usize> {
    let usual = limits(libc::RLIMIT_STACK);
    let size = wanted.min(usual.rlim_max as usize - PAGE) / PAGE * PAGE;
    // SAFETY: the limits are locals. The system call writes to a page that nothing has mapped, so it either extends
    // the stack that far or fails.
    unsafe {
        let raised = libc::rlimit { rlim_cur: (size + PAGE) as u64, ..usual };
        if size <= stack.len() || libc::setrlimit(libc::RLIMIT_STACK, &raised) != 0 {
            return stack;
        }
        let bottom = stack.end - size;
        let is_free = libc::msync(bottom as *mut _, PAGE, libc::MS_ASYNC) != 0;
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
        (!name.is_null()).then(|| (name as usize + libc::strlen(name)).next_multiple_of(PAGE))?
    };
    let size = Some(limit(libc::RLIMIT_STACK) / PAGE * PAGE).filter(|&size| size < RESERVED)?;
    Some(top - size..top).filter(|stack| stack.contains(&(&raw const top as usize)))
}

/// The running thread's stack. The main thread's, which the system has sized, first grows to `enlarged` of that size.
pub fn stack(enlarged: fn(usize) -> usize) -> io::Result<Range<usize>> {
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

/// A thread's processor time, which any thread can read while that one lives.
pub struct Clock(libc::clockid_t);

impl Clock {
    pub fn of_this_thread() -> Clock {
        let mut id = 0;
        // SAFETY: it writes only to `id`.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) };
        Clock(id)
    }

    pub fn read(&self) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it writes only to `time`.
        unsafe { libc::clock_gettime(self.0, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

/// Runs `work` and restores `errno`, which managed code may be about to read.
pub fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the location is this thread's own, and lives as long as it.
    let errno = unsafe { std::cell::Cell::from_mut(&mut *libc::__errno_location()) };
    let saved = errno.get();
    let result = work();
    errno.set(saved);
    result
}

/// Takes the faulting address. False if the fault is not the runtime's.
type FaultHandler = fn(usize, Interrupted) -> bool;

static FAULTS: OnceLock<(FaultHandler, libc::sigaction)> = OnceLock::new();

/// Faults that `handler` declines go to whoever handled them before.
pub fn handle_faults(handler: FaultHandler) {
    // SAFETY: all-zero bytes are a valid `sigaction`, and `on_fault` has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &action, &mut previous);
        FAULTS.get_or_init(|| (handler, previous));
    }
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    let Some((handler, previous)) = FAULTS.get() else { return };
    // SAFETY: the kernel passes a valid record and context, and `previous` says how its function is called.
    unsafe {
        // The kernel gives no address for one that is not canonical.
        let address = if (*info).si_code == libc::SI_KERNEL { usize::MAX } else { (*info).si_addr() as usize };
        if handler(address, Interrupted(&mut *context.cast())) {
            return;
        }
        if previous.sa_flags & libc::SA_SIGINFO != 0 {
            let function: unsafe extern "C" fn(i32, *mut libc::siginfo_t, *mut libc::c_void) =
                std::mem::transmute(previous.sa_sigaction);
            function(signal, info, context);
        } else if ![libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction) {
            std::mem::transmute::<usize, unsafe extern "C" fn(i32)>(previous.sa_sigaction)(signal);
        } else {
            // The instruction faults again, under the old disposition.
            libc::sigaction(signal, previous, null_mut());
        }
    }
}

/// A stack for signal handlers, so that they run when the thread's own is exhausted.
pub struct SignalStack {
    _memory: Mapping,
    previous: libc::stack_t,
}

impl SignalStack {
    pub fn install() -> io::Result<SignalStack> {
        let memory = Mapping::new(128 << 10)?;
        let stack = libc::stack_t { ss_sp: memory.0.start as *mut _, ss_flags: 0, ss_size: memory.0.len() };
        let mut previous = stack;
        // SAFETY: the memory outlives its use, since `drop` restores the previous stack.
        unsafe { libc::sigaltstack(&stack, &mut previous) };
        Ok(SignalStack { _memory: memory, previous })
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        // The previous stack's owner may have freed it and disabled ours by now.
        let mut current = self.previous;
        // SAFETY: it only puts back what this thread had before.
        unsafe {
            libc::sigaltstack(null_mut(), &mut current);
            if current.ss_flags & libc::SS_DISABLE == 0 {
                libc::sigaltstack(&self.previous, null_mut());
            }
        }
    }
}

pub fn thread_id() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() as u32 }
}

pub fn thread_name(id: u32) -> String {
    String::from_utf8_lossy(&std::fs::read(format!("/proc/self/task/{id}/comm")).unwrap_or_default()).trim_end().into()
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

/// A function that threads call as they end, each time that they have armed it. Unlike the destructor of a
/// `thread_local!`, it can be armed from the destructor of another key.
pub struct ExitHook {
    key: Option<libc::pthread_key_t>,
    function: fn(),
}

impl ExitHook {
    pub fn new(function: fn()) -> ExitHook {
        extern "C" fn run(hook: *mut libc::c_void) {
            // SAFETY: `arm` stored a static reference.
            (unsafe { &*hook.cast::<ExitHook>() }.function)();
        }
        let mut key = 0;
        // SAFETY: it writes only to `key`.
        let is_made = unsafe { libc::pthread_key_create(&mut key, Some(run)) } == 0;
        ExitHook { key: is_made.then_some(key), function }
    }

    pub fn arm(&'static self) -> io::Result<()> {
        let key = self.key.ok_or_else(|| io::Error::other("the process has no thread key left"))?;
        // SAFETY: the key is never deleted.
        match unsafe { libc::pthread_setspecific(key, std::ptr::from_ref(self).cast()) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }
}
