//! The collector, driven through its public interface with mock method tables.

mod model;
mod moving;
mod references;
mod space;

use std::cell::RefCell;

use claret_abi::object::{STRING_BASE_SIZE, VECTOR_BASE_SIZE};
use claret_abi::{AllocationBuffer, MethodTable, flags};

use crate::*;

const MB: usize = 1 << 20;

fn table(flags: u32, base_size: u32, references: &'static [u32]) -> &'static MethodTable {
    Box::leak(Box::new(MethodTable { flags, base_size, references, ..MethodTable::default() }))
}

struct Types {
    /// An integer at 8, and references at 16 and 24.
    node: &'static MethodTable,
    /// Laid out as `node` is.
    mortal: &'static MethodTable,
    critical: &'static MethodTable,
    bytes: &'static MethodTable,
    string: &'static MethodTable,
    objects: &'static MethodTable,
    /// Elements of 24 bytes, with references at 0 and 16.
    structs: &'static MethodTable,
}

/// One thread, with a stack of words.
struct World {
    heap: &'static Heap,
    mutator: Mutator,
    buffer: AllocationBuffer,
    stack: RefCell<Vec<usize>>,
    types: Types,
}

impl Roots for &World {
    fn mutators(&mut self, visit: &mut dyn FnMut(&Mutator, &AllocationBuffer)) {
        visit(&self.mutator, &self.buffer);
    }

    fn stacks(&mut self, visit: &mut dyn FnMut(crate::StackRoot)) {
        let words = self.stack.borrow().as_ptr_range();
        visit(crate::StackRoot::Conservative(words.start as usize..words.end as usize));
    }
}

fn read(address: usize) -> usize {
    // SAFETY: tests read only inside a heap, which stays mapped.
    unsafe { *(address as *const usize) }
}

fn write(address: usize, value: usize) {
    // SAFETY: tests write only to objects that they keep alive.
    unsafe { *(address as *mut usize) = value }
}

impl World {
    fn new() -> World {
        World::with(Config::default())
    }

    fn with(config: Config) -> World {
        let array = flags::HAS_COMPONENT_SIZE;
        let types = Types {
            node: table(0, 40, &[16, 24]),
            mortal: table(flags::HAS_FINALIZER, 40, &[16, 24]),
            critical: table(flags::HAS_FINALIZER | flags::HAS_CRITICAL_FINALIZER, 40, &[16, 24]),
            bytes: table(array | 1, VECTOR_BASE_SIZE, &[]),
            string: table(array | 2, STRING_BASE_SIZE, &[]),
            objects: table(array | 8, VECTOR_BASE_SIZE, &[0]),
            structs: table(array | 24, VECTOR_BASE_SIZE, &[0, 16]),
        };
        let heap = Box::leak(Box::new(Heap::new(config).unwrap()));
        World { heap, mutator: Mutator::default(), buffer: Default::default(), stack: Default::default(), types }
    }

    fn collect(&self, request: Request) -> Collection {
        // SAFETY: there is one thread, and tests store only live objects unless they test the verifier.
        unsafe { self.heap.collect(request, &mut &*self) }
    }

    fn try_allocate(&self, table: &'static MethodTable, length: usize) -> Option<usize> {
        let (mut result, mut last) = (self.heap.allocate(&self.mutator, &self.buffer, table, length), Request::Minor);
        loop {
            last = match result {
                Ok(object) => return Some(object),
                Err(Exhausted::Collect(request)) => request,
                Err(Exhausted::Full) => last.escalated()?,
                Err(Exhausted::TooLarge) => return None,
                Err(Exhausted::Clear(room)) => return Some(self.heap.allocate_in(&self.mutator, room, table, length)),
            };
            self.collect(last);
            result = self.heap.allocate_after_collection(&self.mutator, &self.buffer, table, length);
        }
    }

    fn allocate(&self, table: &'static MethodTable, length: usize) -> usize {
        self.try_allocate(table, length).expect("out of memory")
    }

    fn node(&self) -> usize {
        self.allocate(self.types.node, 0)
    }

    fn root(&self, word: usize) -> usize {
        self.stack.borrow_mut().push(word);
        word
    }

    fn drop_roots(&self) {
        self.stack.borrow_mut().clear();
    }

    fn store(&self, slot: usize, reference: usize) {
        write(slot, reference);
        self.heap.mark_card(slot);
    }

    /// A handle that is cleared when `object` is reclaimed.
    fn watch(&self, object: usize) -> Handle {
        self.heap.handles().alloc(HandleKind::WeakTrackResurrection, object)
    }
}
