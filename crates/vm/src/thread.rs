//! Threads that run managed code.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use claret_abi::ThreadContext;
use claret_sys::limits;
use claret_sys::signals::SignalStack;
use claret_sys::thread::{Clock, ExitHook};
use parking_lot::Mutex;

use crate::callbacks::{Callbacks, quick_return_limit};
use crate::code::RecentCode;
use crate::domain::Residences;
use crate::side_stack::SideStack;
use crate::tail_rooms::TailRooms;
use crate::{arch, runtime};

/// A thread attached to the runtime. Holding `&Thread` means being that thread.
#[repr(C)]
pub struct Thread {
    pub context: ThreadContext,
    /// The part of the stack that managed code may use.
    pub(crate) stack: Range<usize>,
    pub(crate) callbacks: Callbacks,
    pub(crate) residences: Residences,
    /// Its polls must ask whether it is to be aborted, for its domain's sake or its own.
    pub(crate) is_asked_to_abort: AtomicBool,
    /// The program has aborted this thread, and has not reset that.
    pub(crate) is_aborting: AtomicBool,
    /// The runtime is running code of the program's that an abort must not end.
    pub(crate) defers_abort: Cell<bool>,
    /// The polls at which its abort has had to wait for CoreLib.
    pub(crate) abort_delays: Cell<u32>,
    pub(crate) clock: Clock,
    pub(crate) os_id: u32,
    /// It is the runtime's or a tool's, so tools do not list it, and it runs while the program is suspended.
    pub(crate) is_hidden: AtomicBool,
    /// A debugger has stopped the program, and this thread with it.
    pub(crate) is_suspended: AtomicBool,
    /// The interpreted frame that has stopped for a poll.
    pub(crate) polling: Cell<Option<crate::Frame>>,
    /// The exit frame of a native that holds no object while it waits, or 0.
    pub(crate) bare_native: Cell<usize>,
    /// The frames of Rust below its exit frame hold no object at present.
    pub(crate) is_bare: Cell<bool>,
    /// Compiled code has stopped for a poll, whose frame is its exit frame.
    pub(crate) is_at_poll: Cell<bool>,
    /// Nothing above this on its stack can hold an object. The C library keeps the thread's own variables there.
    pub(crate) roots_end: Cell<usize>,
    pub(crate) recent_code: RecentCode,
    pub(crate) side_stack: RefCell<SideStack>,
    pub(crate) tail_rooms: RefCell<TailRooms>,
    /// The exception that a native is returning has had its first pass.
    pub(crate) is_unwinding: Cell<bool>,
    /// With its type, which asking the box for would take a call.
    library: OnceCell<(TypeId, Box<dyn Any>)>,
    _signal_stack: SignalStack,
    /// Its number, unless whoever attached it keeps that.
    _own_id: Option<ManagedId>,
}

/// Detaches each thread as it ends. C may call back from its own such hooks, and so attach it again.
static EXIT_HOOK: LazyLock<ExitHook> = LazyLock::new(|| ExitHook::new(Thread::detach));

thread_local! {
    /// It is boxed, and owned by this.
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
}

impl Thread {
    /// The stack kept back for the loader, the compiler and native code below the deepest managed frame.
    pub(crate) const STACK_RESERVE: usize = 512 << 10;

    /// The stack to give a thread whose program asks for `nominal` bytes, a figure that is meant for CoreCLR's frames.
    /// Pages that are never reached cost only addresses.
    pub fn stack_size_for(nominal: usize) -> usize {
        const MOST_EXTRA: usize = 512 << 20;
        let wanted = nominal.saturating_mul(runtime().engine.stack_factor() - 1);
        // Under a limit on addresses, many threads must still fit.
        let extra = wanted.min(MOST_EXTRA).min(limits::address_space() / 1024);
        nominal.saturating_add(extra).saturating_add(Thread::STACK_RESERVE)
    }

    /// Runs `work` as a managed thread, attaching the running one first if need be. `id` is for that case;
    /// whoever supplies one also frees it. The thread stays attached until it ends or [`Thread::detach`] is called.
    #[inline]
    pub fn enter<R>(id: Option<&ManagedId>, work: impl FnOnce(&Thread) -> R) -> io::Result<R> {
        if CURRENT.get().is_null() {
            attach(id, false)?;
        }
        Ok(Thread::with_current(|cx| {
            let (outer, marker) = (cx.roots_end.get(), 0u8);
            let is_outermost = cx.context.state.load(Relaxed) == ThreadContext::STOPPED
                && cx.context.stopped_sp.load(Relaxed) == cx.stack.end;
            cx.running(|| {
                if is_outermost {
                    cx.roots_end.set(&raw const marker as usize);
                }
                let result = work(cx);
                cx.roots_end.set(outer);
                result
            })
        }))
    }

    /// The same for a thread that is no part of the program.
    pub fn enter_hidden<R>(work: impl FnOnce(&Thread) -> R) -> io::Result<R> {
        if CURRENT.get().is_null() {
            attach(None, true)?;
        }
        Thread::enter(None, work)
    }

    /// Call it outside [`Thread::enter`].
    pub fn detach() {
        Thread::try_with_current(|thread| {
            thread.running(|| {
                runtime().library.thread_ending(thread);
                thread.each_residence(|residence, _| drop(residence.statics.take()));
            });
            runtime().world.remove(thread);
        });
        let thread = CURRENT.replace(ptr::null());
        arch::set_thread(ptr::null());
        if !thread.is_null() {
            // SAFETY: `attach` boxed it, and nothing refers to it any longer.
            drop(unsafe { Box::from_raw(thread.cast_mut()) });
        }
    }

    /// # Panics
    /// If the running thread is not attached.
    #[inline]
    pub fn with_current<R>(work: impl FnOnce(&Thread) -> R) -> R {
        Thread::try_with_current(work).expect("the thread is attached")
    }

    #[inline]
    pub fn try_with_current<R>(work: impl FnOnce(&Thread) -> R) -> Option<R> {
        // SAFETY: the pointer is cleared before the thread's record is freed, and the reference cannot escape.
        unsafe { CURRENT.get().as_ref() }.map(work)
    }

    #[inline]
    pub fn managed_id(&self) -> u32 {
        self.context.managed_id.get()
    }

    /// The class library's data for this thread.
    #[inline]
    pub fn local<T: Any + Default>(&self) -> &T {
        let (ty, data) = self.library.get_or_init(|| (TypeId::of::<T>(), Box::<T>::default()));
        assert!(*ty == TypeId::of::<T>(), "the library keeps one type here");
        // SAFETY: it was made as a `T`.
        unsafe { &*(&raw const **data).cast::<T>() }
    }

    /// The bytes of stack that managed code can still use.
    #[inline]
    pub fn stack_left(&self) -> usize {
        let marker = 0u8;
        (&raw const marker as usize).saturating_sub(self.stack.start)
    }
}

fn attach(id: Option<&ManagedId>, is_hidden: bool) -> io::Result<()> {
    let own_id = id.is_none().then(if is_hidden { ManagedId::allocate_hidden } else { ManagedId::allocate });
    let id = id.or(own_id.as_ref()).expect("one or the other is there").get();
    let whole = claret_sys::stack::range(Thread::stack_size_for)?;
    let stack = whole.start + Thread::STACK_RESERVE.min(whole.len() / 4 * 3)..whole.end;
    let context = ThreadContext {
        stack_limit: stack.start.into(),
        barrier: runtime().heap.barrier(),
        managed_id: id.into(),
        state: ThreadContext::STOPPED.into(),
        stopped_sp: stack.end.into(),
        step_limit: ThreadContext::NOT_STEPPING.into(),
        quick_return_limit: quick_return_limit(usize::MAX).into(),
        ..ThreadContext::default()
    };
    let thread = Box::new(Thread {
        context,
        roots_end: stack.end.into(),
        recent_code: RecentCode::default(),
        stack,
        callbacks: Callbacks::default(),
        residences: Residences::new(),
        is_asked_to_abort: false.into(),
        is_aborting: false.into(),
        defers_abort: false.into(),
        abort_delays: 0.into(),
        clock: Clock::of_this_thread(),
        os_id: claret_sys::thread::id(),
        is_hidden: is_hidden.into(),
        is_suspended: false.into(),
        polling: Cell::new(None),
        bare_native: 0.into(),
        is_bare: false.into(),
        is_at_poll: false.into(),
        side_stack: RefCell::default(),
        tail_rooms: RefCell::default(),
        is_unwinding: Cell::new(false),
        library: OnceCell::new(),
        _signal_stack: SignalStack::install()?,
        _own_id: own_id,
    });
    EXIT_HOOK.arm()?;
    let thread: &Thread = Box::leak(thread);
    CURRENT.set(thread);
    arch::set_thread(thread);
    runtime().world.add(thread);
    Ok(())
}

/// A `ManagedThreadId`. The lowest free number is reused, as programs that index by it expect.
pub struct ManagedId(u32);

static IDS: Mutex<(u32, BTreeSet<u32>)> = Mutex::new((0, BTreeSet::new()));

impl ManagedId {
    pub fn allocate() -> ManagedId {
        let (highest, free) = &mut *IDS.lock();
        ManagedId(free.pop_first().unwrap_or_else(|| {
            *highest += 1;
            *highest
        }))
    }

    /// One of the runtime's own threads may attach before the main thread, which is to have the first.
    fn allocate_hidden() -> ManagedId {
        let (highest, free) = &mut *IDS.lock();
        if *highest == 0 {
            *highest = 1;
            free.insert(1);
        }
        ManagedId(free.extract_if(2.., |_| true).next().unwrap_or_else(|| {
            *highest += 1;
            *highest
        }))
    }

    pub fn get(&self) -> u32 {
        self.0
    }
}

impl Drop for ManagedId {
    fn drop(&mut self) {
        IDS.lock().1.insert(self.0);
    }
}
