//! Installed machine code, and what stack walks need to know about it.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::ops::{Deref, Range};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, LazyLock, OnceLock};

use claret_sys::code_memory::CodeMemory;
use claret_types::{Body, Method, Type};
use parking_lot::{Mutex, RwLock};

use crate::ranges::Ranges;
use crate::{Fault, Frame, Thread, Throws, lifetimes, runtime};

pub struct CompiledCode {
    pub address: usize,
    pub size: usize,
    pub method: Method,
    pub map: LazyMap,
}

/// Most saved code is met by no stack walk but the collector's, so the rest of its map is not read.
pub struct LazyMap {
    references: Cow<'static, [u8]>,
    /// The offset in the code that those of the reference map count from.
    start: u32,
    rest: LazyLock<CodeMap, Box<dyn FnOnce() -> CodeMap + Send>>,
}

impl LazyMap {
    /// `read` must load no assembly.
    pub fn new(references: Cow<'static, [u8]>, start: u32, read: impl FnOnce() -> CodeMap + Send + 'static) -> LazyMap {
        LazyMap { references, start, rest: LazyLock::new(Box::new(read)) }
    }
}

impl Deref for LazyMap {
    type Target = CodeMap;

    fn deref(&self) -> &CodeMap {
        &self.rest
    }
}

pub struct CodeMap {
    /// The first is the compiled method itself.
    pub frames: Box<[InlineFrame]>,
    /// In ascending order.
    pub sites: Box<[CodeSite]>,
    pub landings: Box<[Landing]>,
    /// Those of the compiled method, in its own order: methods with clauses are never inlined.
    pub clauses: Box<[Clause]>,
    /// The offset from the frame pointer of the variables that filters see.
    pub home: i32,
    /// The same for each argument and local, or [`CodeMap::NOWHERE`]. Optimized code has none.
    pub variables: Box<[i32]>,
    /// The IL of debuggable code, which may have been edited since.
    pub debuggable: Option<Arc<Body>>,
}

pub struct InlineFrame {
    pub method: Method,
    /// The caller's frame and the IL offset of the call.
    pub caller: Option<(u32, u32)>,
}

/// A place where a frame can be stopped.
pub struct CodeSite {
    /// In bytes of machine code, or instructions of bytecode.
    pub return_offset: u32,
    /// An index into the map's frames; out of range where a callee has taken the frame's work over.
    pub frame: u32,
    pub il_offset: u32,
    /// One more than an index into the map's landings, or 0.
    pub landing: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Landing {
    pub offset: u32,
    pub frame_size: u32,
    /// The innermost clause that protects the site.
    pub clause: u16,
}

pub struct Clause {
    pub kind: ClauseKind,
    /// The clause to try when this one has not caught the exception.
    pub next: Option<u16>,
}

pub enum ClauseKind {
    /// `None` if the type could not be loaded, so that no exception has it.
    Catch(Option<Type>),
    /// The filter's code, compiled when first needed.
    Filter(OnceLock<usize>),
    /// `finally` or `fault`.
    Cleanup,
}

impl Landing {
    /// Adds it to a map's list, and gives what a site is to hold. Neighbouring sites mostly have the same one.
    pub fn number_in(self, landings: &mut Vec<Landing>) -> u32 {
        if landings.last() != Some(&self) {
            landings.push(self);
        }
        landings.len() as u32
    }
}

impl CompiledCode {
    pub(crate) fn site(&self, return_address: usize) -> Option<&CodeSite> {
        let offset = (return_address - self.address) as u32;
        let sites = &self.map.sites;
        sites.binary_search_by_key(&offset, |site| site.return_offset).ok().map(|index| &sites[index])
    }
}

impl CodeMap {
    pub const NOWHERE: i32 = i32::MIN;

    pub fn with_references(self, references: Cow<'static, [u8]>) -> LazyMap {
        LazyMap::new(references, 0, || self)
    }

    /// Where an exception resumes a frame that is at the site.
    #[inline]
    pub fn landing(&self, site: &CodeSite) -> Option<Landing> {
        site.landing.checked_sub(1).map(|index| self.landings[index as usize])
    }

    /// For the same code, with so many bytes before it.
    pub fn moved_by(mut self, bytes: u32) -> CodeMap {
        for site in &mut self.sites {
            site.return_offset += bytes;
        }
        for landing in &mut self.landings {
            landing.offset += bytes;
        }
        self
    }

    pub fn method(&self) -> Method {
        self.frames[0].method
    }

    /// The methods active at a site, innermost first.
    pub(crate) fn frames_at(&self, site: Option<&CodeSite>) -> impl Iterator<Item = Frame> {
        let innermost = site.map_or((0, 0), |site| (site.frame, site.il_offset));
        let (frames, code_offset) = (&self.frames, site.map_or(0, |site| site.return_offset));
        std::iter::successors(Some(innermost).filter(|&(frame, _)| (frame as usize) < frames.len()), |&(frame, _)| {
            frames[frame as usize].caller
        })
        .map(move |(frame, il_offset)| Frame {
            method: frames[frame as usize].method,
            il_offset,
            code_offset,
        })
    }
}

/// The methods that this process has compiled and not unloaded, and their bytes.
pub fn code_in_use() -> (usize, usize) {
    let installed = runtime().code.installed.read();
    (installed.len(), installed.iter().map(|code| code.size).sum())
}

/// Makes `bytes` executable, after `link` has adjusted them for their address.
pub fn install_code(
    bytes: Vec<u8>,
    method: Method,
    map: LazyMap,
    link: impl FnOnce(&mut [u8], usize),
) -> Throws<&'static CompiledCode> {
    runtime().code.install(bytes, method, map, link).map_err(|_| Fault::OutOfMemory.into())
}

/// Makes `bytes` executable for good. They must call nothing, since no stack walk could pass them.
pub fn install_routine(bytes: &[u8]) -> Throws<usize> {
    let code = &runtime().code;
    let install = |address| code.memory.write(address, bytes).map(|()| address);
    let size = bytes.len().next_multiple_of(ALIGNMENT);
    code.take_for_good(Part::Code, size).and_then(install).map_err(|_| Fault::OutOfMemory.into())
}

const RECENT_CODE: usize = 61;
/// How often code has been taken away.
static UNINSTALLED: AtomicUsize = AtomicUsize::new(0);

/// What one thread has looked up. Threads that throw would otherwise all write to the lock of the list of code, twice
/// for each frame.
pub(crate) struct RecentCode([Cell<Option<Recent>>; RECENT_CODE]);

#[derive(Clone, Copy)]
struct Recent {
    address: usize,
    /// What [`UNINSTALLED`] was.
    epoch: usize,
    code: &'static CompiledCode,
}

impl Default for RecentCode {
    fn default() -> RecentCode {
        RecentCode([const { Cell::new(None) }; RECENT_CODE])
    }
}

/// The code that holds an address.
pub fn compiled_code(address: usize) -> Option<&'static CompiledCode> {
    let find = || installed_code(address).or_else(|| crate::mapped::code_at(address));
    let recall = |thread: &Thread| {
        let (place, epoch) = (&thread.recent_code.0[address % RECENT_CODE], UNINSTALLED.load(Acquire));
        if place.get().is_none_or(|recent| (recent.address, recent.epoch) != (address, epoch)) {
            place.set(find().map(|code| Recent { address, epoch, code }));
        }
        place.get().map(|recent| recent.code)
    };
    Thread::try_with_current(recall).unwrap_or_else(find)
}

fn installed_code(address: usize) -> Option<&'static CompiledCode> {
    let installed = runtime().code.installed.read();
    let code = installed[installed.partition_point(|code| code.address <= address).checked_sub(1)?];
    (address < code.address + code.size).then_some(code)
}

/// The reference map of the code that holds an address, and the address that its offsets count from. Unlike
/// [`compiled_code`], it looks up no method, so it can be used while the threads are stopped anywhere.
pub(crate) fn reference_map(address: usize) -> Option<(&'static [u8], usize)> {
    match installed_code(address) {
        Some(code) => Some((&code.map.references, code.address + code.map.start as usize)),
        None => crate::mapped::reference_map(address),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Code,
    /// Cells, and the method tables of collectible types.
    Data,
}

/// Each piece of code or data starts a cache line.
pub(crate) const ALIGNMENT: usize = 64;

pub struct CodeSpace {
    pub(crate) memory: CodeMemory,
    /// By part.
    free: [Mutex<Ranges>; 2],
    /// In order of address.
    installed: RwLock<VecDeque<&'static CompiledCode>>,
}

fn full() -> io::Error {
    io::Error::other("the space for compiled code is full")
}

impl CodeSpace {
    pub(crate) fn new() -> io::Result<CodeSpace> {
        let memory = CodeMemory::reserve()?;
        let free = [&memory.code, &memory.data].map(|range| Mutex::new(Ranges::new(range.clone())));
        Ok(CodeSpace { memory, free, installed: RwLock::default() })
    }

    /// Data is zeroed, here and in `take`: it is new, or `give_back` has cleared it.
    pub(crate) fn take_for_good(&self, part: Part, size: usize) -> io::Result<usize> {
        self.free[part as usize].lock().take_for_good(size).ok_or_else(full)
    }

    pub(crate) fn take(&self, part: Part, size: usize) -> io::Result<usize> {
        self.free[part as usize].lock().take(size).ok_or_else(full)
    }

    pub(crate) fn give_back(&self, part: Part, range: Range<usize>) {
        /// Memory goes back to the system in units of this size, so that small lifetimes cost no system call.
        const UNIT: usize = 256 << 10;
        if part == Part::Data {
            // SAFETY: `take` gave it, and its lifetime has ended.
            unsafe { (range.start as *mut u8).write_bytes(0, range.len()) };
        } else {
            self.memory.forget(range.clone());
        }
        let mut free = self.free[part as usize].lock();
        let around = free.give_back(range.clone());
        let start = around.start.next_multiple_of(UNIT).max(range.start / UNIT * UNIT);
        let end = (around.end / UNIT * UNIT).min(range.end.next_multiple_of(UNIT));
        if start < end {
            // SAFETY: the range is free, and stays so while the lock is held.
            unsafe { self.memory.release(start..end) };
        }
    }

    /// Forgets the code in a range.
    pub(crate) fn uninstall(&self, range: &Range<usize>) {
        let mut installed = self.installed.write();
        let [start, end] = [range.start, range.end].map(|edge| installed.partition_point(|code| code.address < edge));
        installed.drain(start..end);
        UNINSTALLED.fetch_add(1, Release);
    }

    fn install(
        &self,
        mut bytes: Vec<u8>,
        method: Method,
        map: LazyMap,
        link: impl FnOnce(&mut [u8], usize),
    ) -> io::Result<&'static CompiledCode> {
        let lifetime = method.lifetime();
        // One more byte, so that the return address of a last call is in the same lifetime.
        let address = lifetimes::allocate(lifetime, Part::Code, bytes.len() + usize::from(lifetime.is_collectible()))?;
        link(&mut bytes, address);
        self.memory.write(address, &bytes)?;
        let code = lifetime.keep(CompiledCode { address, size: bytes.len(), method, map });
        let mut installed = self.installed.write();
        let index = installed.partition_point(|other| other.address < address);
        installed.insert(index, code);
        drop(installed);
        crate::notify(|observer| observer.installed(code));
        Ok(code)
    }
}
