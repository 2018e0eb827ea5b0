//! What tools can learn of the running program: its events, its types, and its threads while they are stopped.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use claret_abi::ThreadContext;
use claret_gc::{Collection, Request, Survey};
use claret_sys::code_memory::own_code;
use claret_sys::processor::Interrupted;
use claret_types::{Method, Type};
use parking_lot::Mutex;

use crate::stack::Activation;
use crate::world::{Collected, Threads};
use crate::{CodeMap, CompiledCode, Frame, Obj, Origin, Thread, TypeHandle, runtime};

pub trait Observer: Send + Sync {
    /// The program has called `Debugger.Break()`, or is about to end for this exception.
    fn broke(&self, _cx: &Thread, _exception: Option<Obj>) {}

    /// The first pass is about to begin.
    fn thrown(&self, _cx: &Thread, _exception: Obj, _origin: Origin) {}
    /// The first pass has found that the frame with this frame pointer catches it.
    fn found_handler(&self, _cx: &Thread, _exception: Obj, _fp: usize) {}
    /// A framework has caught it, and says that the program's own code should have.
    fn let_out(&self, _cx: &Thread, _exception: Obj) {}
    /// Its innermost frame is debuggable, and is at a breakpoint or above the thread's step limit.
    fn reached(&self, _cx: &Thread) {}
    /// The program has called `Debugger.Log`.
    fn logged(&self, _cx: &Thread, _message: &str) {}
    /// Every thread is still stopped.
    fn collected(&self, _collection: &Collection, _request: Request) {}
    /// The runtime has made an object, as it does whenever a thread's buffer is used up. It must not collect.
    fn allocated(&self, _cx: &Thread, _object: Obj) {}
    /// The thread must wait for an object's lock, which the one with this number has.
    fn contending(&self, _cx: &Thread, _object: Obj, _owner: u32) {}
    fn contended(&self, _cx: &Thread, _waited: Duration) {}
    fn installed(&self, _code: &CompiledCode) {}
}

/// There is one for each tool at most. They are only ever added, so that an event takes no lock.
static OBSERVERS: [OnceLock<Box<dyn Observer>>; 8] = [const { OnceLock::new() }; _];

static TABLES: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub fn observe(observer: Box<dyn Observer>) {
    let left = OBSERVERS.iter().try_fold(observer, |observer, place| place.set(observer).err());
    assert!(left.is_none(), "there is a place for each tool");
}

#[inline]
pub fn notify(event: impl Fn(&dyn Observer)) {
    for observer in OBSERVERS.iter().map_while(OnceLock::get) {
        event(&**observer);
    }
}

pub(crate) fn add_table(handle: TypeHandle) {
    let address = handle.address();
    TABLES.lock().insert(address);
    handle.ty().lifetime().at_end(move || _ = TABLES.lock().remove(&address));
}

/// The types that have method tables. Those that can be unloaded last until the next collection.
pub fn loaded_types() -> Vec<Type> {
    // SAFETY: an address is listed for as long as its type lasts.
    TABLES.lock().iter().map(|&address| unsafe { TypeHandle::from_address(address) }.ty()).collect()
}

/// The type's method table, if it has been made.
pub fn existing_handle(ty: Type) -> Option<TypeHandle> {
    TypeHandle::existing(ty).filter(|handle| handle.has_method_table())
}

/// Whether the code that a signal has interrupted is sure to hold none of the C library's locks: it is managed code or
/// the runtime's own, or it is waiting for something else than such a lock.
pub fn holds_no_c_lock(interrupted: &Interrupted) -> bool {
    [runtime().code.memory.code.clone(), own_code()].iter().any(|code| code.contains(&interrupted.pc()))
        || interrupted.is_waiting()
}

/// Every thread, stopped.
pub struct Stopped<'a> {
    threads: &'a Threads,
    /// The addresses of those that were running just before.
    running: Vec<usize>,
}

fn address(thread: &Thread) -> usize {
    std::ptr::from_ref(thread) as usize
}

impl Thread {
    /// `work` must not run managed code, allocate or wait for another managed thread.
    pub fn observe_world<R>(&self, work: impl FnOnce(&Stopped) -> R) -> R {
        self.stop_world(None, work)
    }

    /// The same, in the pause of a collection. No observer is told of that.
    pub fn observe_after<R>(&self, request: Request, work: impl FnOnce(&Stopped) -> R) -> R {
        self.stop_world(Some(request), work)
    }

    /// Innermost first.
    pub fn stack_frames(&self, most: usize) -> Vec<StackFrame> {
        let (kind, fp) = (FrameKind::Interpreted, self.context.exit_frame.get());
        let mut frames =
            Vec::from_iter(self.polling.get().map(|frame| StackFrame { frame, kind, fp, pc: 0, variables: None }));
        for activation in self.walk() {
            let Activation::Managed { fp, map, site, base, code } = activation else { continue };
            let pc = code.map_or(0, |code| code + site.map_or(0, |site| site.return_offset as usize));
            let (first, kind) = (frames.len(), FrameKind::Inlined);
            frames.extend(map.frames_at(site).map(|frame| StackFrame { frame, kind, fp, pc, variables: None }));
            if let Some(outermost) = frames[first..].last_mut() {
                outermost.kind = if code.is_some() { FrameKind::Compiled } else { FrameKind::Interpreted };
                outermost.variables = Some((map, base));
            }
            if frames.len() >= most {
                break;
            }
        }
        frames
    }

    /// [`Thread::poll`], in an interpreted frame. That has made no call, so a stack walk would not find it.
    #[inline]
    pub fn poll_in(&self, map: &CodeMap, il_offset: u32) {
        if self.context.stack_limit.load(Relaxed) == ThreadContext::STOP_REQUESTED {
            self.polling.set(Some(Frame { method: map.method(), il_offset, code_offset: 0 }));
            self.resume();
            self.polling.set(None);
        }
        self.poll();
    }

    fn stop_world<R>(&self, request: Option<Request>, work: impl FnOnce(&Stopped) -> R) -> R {
        let world = &runtime().world;
        let (result, collected) = self.blocking(|| {
            let is_running = |thread: &&Thread| thread.context.state.load(Relaxed) == ThreadContext::RUNNING;
            let running = world.threads.lock().iter().filter(is_running).map(address).collect();
            world.stopped(|threads| {
                let collected = request.map(|request| Collected::now(threads, request));
                (work(&Stopped { threads, running }), collected)
            })
        });
        collected.into_iter().for_each(Collected::follow_up);
        result
    }
}

impl Stopped<'_> {
    /// Has the method prepared again at its next call, however that is made. Frames that are running keep their code.
    pub fn discard_code(&self, method: Method) {
        crate::entry::discard_code(method);
    }

    pub fn threads(&self) -> impl Iterator<Item = StoppedThread<'_>> {
        let listed = self.threads.iter().filter(|thread| !thread.is_hidden.load(Relaxed));
        listed.map(|thread| StoppedThread { thread, was_running: self.running.contains(&address(thread)) })
    }

    pub fn survey(&self) -> Survey<'_> {
        // SAFETY: the threads stay stopped while this is borrowed.
        unsafe { runtime().heap.survey(&mut self.threads.clone()) }
    }
}

pub struct StoppedThread<'a> {
    thread: &'a Thread,
    was_running: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FrameKind {
    Compiled,
    Inlined,
    Interpreted,
}

#[derive(Clone, Copy)]
pub struct StackFrame {
    pub frame: Frame,
    pub kind: FrameKind,
    pub fp: usize,
    /// 0 in the interpreter.
    pub pc: usize,
    /// Its code's map, and the address that offsets in that count from; unless it is inlined, or has stopped for a
    /// poll.
    pub variables: Option<(&'static CodeMap, usize)>,
}

impl StackFrame {
    /// For a debuggable frame, what it compares with its thread's step limit.
    pub fn home(&self) -> Option<usize> {
        let (map, base) = self.variables.filter(|(map, _)| map.debuggable.is_some())?;
        Some(base.wrapping_add_signed(map.home as isize))
    }
}

impl StoppedThread<'_> {
    pub fn managed_id(&self) -> u32 {
        self.thread.managed_id()
    }

    pub fn domain(&self) -> u32 {
        self.thread.domain().id
    }

    pub fn os_id(&self) -> u32 {
        self.thread.os_id
    }

    pub fn os_name(&self) -> String {
        claret_sys::thread::name(self.os_id())
    }

    /// False if it was waiting, or in native code.
    pub fn was_running(&self) -> bool {
        self.was_running
    }

    /// Innermost first.
    pub fn frames(&self, most: usize) -> Vec<StackFrame> {
        self.thread.stack_frames(most)
    }

    pub fn set_step_limit(&self, limit: usize) {
        self.thread.context.step_limit.store(limit, Relaxed);
    }

    /// The address of its thread-static fields of a type, if they have been made.
    pub fn statics(&self, ty: Type) -> Option<usize> {
        let index = existing_handle(ty)?.method_table().thread_static_index.load(Relaxed) as usize;
        let context = &self.thread.context;
        // SAFETY: the array has that length, and only the thread changes it, while it runs.
        let area = (index < context.thread_statics_len.get())
            .then(|| unsafe { *(context.thread_statics.get() as *const usize).add(index) });
        area.filter(|&area| area != 0)
    }

    /// The address and the contents of each word of its stacks that points into the heap.
    pub fn heap_words(&self) -> Vec<(usize, usize)> {
        let mut slots = Vec::new();
        self.thread.stack_roots(&mut Default::default(), &mut |root| {
            let range = root.range();
            slots.extend((range.start.next_multiple_of(8)..range.end & !7).step_by(8));
        });
        // SAFETY: the collector reads the same ranges in the same way.
        let words = slots.into_iter().map(|slot| (slot, unsafe { (slot as *const usize).read_volatile() }));
        words.filter(|&(_, word)| runtime().heap.contains(word.wrapping_sub(1))).collect()
    }
}
