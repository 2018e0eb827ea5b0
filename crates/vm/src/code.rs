//! Installed machine code, and what stack walks need to know about it.

use std::io;
use std::sync::OnceLock;

use claret_types::{Method, Type};
use parking_lot::{Mutex, RwLock};

use crate::os::CodeMemory;
use crate::{Frame, runtime};

pub struct CompiledCode {
    pub address: usize,
    pub size: usize,
    pub map: CodeMap,
}

pub struct CodeMap {
    /// The first is the compiled method itself.
    pub frames: Box<[InlineFrame]>,
    /// In ascending order.
    pub sites: Box<[CodeSite]>,
    /// Those of the compiled method, in its own order: methods with clauses are never inlined.
    pub clauses: Box<[Clause]>,
    /// The offset from the frame pointer of the variables that filters see.
    pub home: i32,
}

pub struct InlineFrame {
    pub method: Method,
    /// The caller's frame and the IL offset of the call.
    pub caller: Option<(u32, u32)>,
}

/// A place where a frame can be stopped.
pub struct CodeSite {
    pub return_offset: u32,
    /// An index into the map's frames; out of range where a callee has taken the frame's work over.
    pub frame: u32,
    pub il_offset: u32,
    pub landing: Option<Landing>,
}

#[derive(Clone, Copy)]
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

impl CompiledCode {
    pub(crate) fn site(&self, return_address: usize) -> Option<&CodeSite> {
        let offset = (return_address - self.address) as u32;
        let sites = &self.map.sites;
        sites.binary_search_by_key(&offset, |site| site.return_offset).ok().map(|index| &sites[index])
    }
}

impl CodeMap {
    pub fn method(&self) -> Method {
        self.frames[0].method
    }

    /// The methods active at a site, innermost first.
    pub(crate) fn frames_at(&self, site: Option<&CodeSite>) -> impl Iterator<Item = Frame> {
        let innermost = site.map_or((0, 0), |site| (site.frame, site.il_offset));
        let frames = &self.frames;
        std::iter::successors(Some(innermost).filter(|&(frame, _)| (frame as usize) < frames.len()), |&(frame, _)| {
            frames[frame as usize].caller
        })
        .map(|(frame, il_offset)| Frame { method: frames[frame as usize].method, il_offset })
    }
}

/// The code that holds an address.
pub fn compiled_code(address: usize) -> Option<&'static CompiledCode> {
    let installed = runtime().code.installed.read();
    let code = *installed[..installed.partition_point(|code| code.address <= address)].last()?;
    (address < code.address + code.size).then_some(code)
}

pub struct CodeSpace {
    pub(crate) memory: CodeMemory,
    /// The next free addresses of code and of data.
    free: Mutex<(usize, usize)>,
    /// In order of address.
    installed: RwLock<Vec<&'static CompiledCode>>,
}

impl CodeSpace {
    pub(crate) fn new() -> io::Result<CodeSpace> {
        let memory = CodeMemory::reserve()?;
        let free = Mutex::new((memory.code.start, memory.data.start));
        Ok(CodeSpace { memory, free, installed: RwLock::default() })
    }

    /// Returns the addresses of that much code and zeroed data.
    pub(crate) fn allocate(&self, code_size: usize, data_size: usize) -> io::Result<(usize, usize)> {
        let mut free = self.free.lock();
        let (code, data) = *free;
        let next = ((code + code_size).next_multiple_of(16), data + data_size);
        if next.0 > self.memory.code.end || next.1 > self.memory.data.end {
            return Err(io::Error::other("the space for compiled code is full"));
        }
        *free = next;
        Ok((code, data))
    }

    /// Makes `bytes` executable, after `link` has adjusted them for their address.
    pub fn install(
        &self,
        mut bytes: Vec<u8>,
        map: CodeMap,
        link: impl FnOnce(&mut [u8], usize),
    ) -> io::Result<&'static CompiledCode> {
        let (address, _) = self.allocate(bytes.len(), 0)?;
        link(&mut bytes, address);
        self.memory.write(address, &bytes)?;
        let code = &*Box::leak(Box::new(CompiledCode { address, size: bytes.len(), map }));
        let mut installed = self.installed.write();
        let index = installed.partition_point(|other| other.address < address);
        installed.insert(index, code);
        Ok(code)
    }
}
