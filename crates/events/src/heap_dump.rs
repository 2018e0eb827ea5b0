//! The heap as a graph of events, for `dotnet-gcdump`.

use claret_corelib::prelude::*;
use claret_gc::{HandleKind, Request, Survey};
use claret_types::without_loading;
use claret_vm::Stopped;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::clr::{self, INSTANCE};
use crate::descriptions::{self, DOMAIN};
use crate::event::{Event, Kind};
use crate::observer::{INDUCED, OLDEST_GENERATION};
use crate::payload::{append, payload};
use crate::session::Session;

/// Readers take events of up to 64 KB.
const FULL: usize = 48 << 10;
const LONGEST_NAME: usize = 4000;

/// Values that are sent many to an event.
struct Bulk<'a> {
    session: &'a Session,
    kind: &'static Kind,
    index: u32,
    count: u32,
    values: Vec<u8>,
}

impl<'a> Bulk<'a> {
    fn new(session: &'a Session, kind: &'static Kind) -> Bulk<'a> {
        Bulk { session, kind, index: 0, count: 0, values: Vec::new() }
    }

    /// Where to append one more.
    fn next(&mut self) -> &mut Vec<u8> {
        if self.values.len() >= FULL {
            self.send();
        }
        self.count += 1;
        &mut self.values
    }

    fn send(&mut self) {
        let mut payload = match self.kind.id {
            id if id == clr::BULK_TYPE.id => payload![self.count],
            id if id == clr::BULK_STATIC.id => payload![self.count, DOMAIN],
            _ => payload![self.index, self.count],
        };
        append!(&mut payload; INSTANCE, self.values[..]);
        self.session.push(Event::of(self.kind, payload), true);
        self.values.clear();
        (self.index, self.count) = (self.index + 1, 0);
    }
}

impl Drop for Bulk<'_> {
    fn drop(&mut self) {
        if self.count > 0 {
            self.send();
        }
    }
}

/// Readers take the graph from between the start and the end of the first full collection that they see.
pub fn write(cx: &Thread, session: &Session) {
    cx.observe_after(Request::Full, |world| {
        let counters = runtime().heap.counters();
        let number = (counters.minor_collections + counters.major_collections) as u32;
        let start = payload![number, OLDEST_GENERATION, INDUCED, 0u32, INSTANCE, 0u64];
        session.push(Event::of(&clr::GC_START, start), true);
        let heap = world.survey();
        write_roots(session, world, &heap);
        without_loading(|| write_statics(session, &heap));
        write_objects(session, &heap);
        session.push(Event::of(&clr::GC_END, payload![number, OLDEST_GENERATION, INSTANCE]), true);
    });
}

fn write_roots(session: &Session, world: &Stopped, heap: &Survey) {
    const STACK: u8 = 0;
    const FINALIZER: u8 = 1;
    const HANDLE: u8 = 2;
    const IS_PINNED: u32 = 1;
    let (mut roots, mut dependents) = (Bulk::new(session, &clr::BULK_ROOT), Bulk::new(session, &clr::BULK_DEPENDENT));
    for (slot, word) in world.threads().flat_map(|thread| thread.heap_words()) {
        // One less, since a pointer just past an object's end counts for that object.
        if let Some(object) = heap.object_around(word - 1) {
            append!(roots.next(); object, STACK, 0u32, slot);
        }
    }
    for object in heap.finalizable() {
        append!(roots.next(); object, FINALIZER, 0u32, 0usize);
    }
    for handle in heap.handles() {
        match handle.kind() {
            HandleKind::Strong => append!(roots.next(); handle.get(), HANDLE, 0u32, handle.address()),
            HandleKind::Pinned => append!(roots.next(); handle.get(), HANDLE, IS_PINNED, handle.address()),
            HandleKind::Dependent if handle.dependent() != 0 => {
                append!(dependents.next(); handle.get(), handle.dependent(), handle.address());
            }
            _ => {}
        }
    }
}

fn write_statics(session: &Session, heap: &Survey) {
    let mut fields = FxHashMap::default();
    for ty in claret_vm::loaded_types() {
        for (_, area) in claret_vm::existing_statics(ty) {
            let own = ty.fields().unwrap_or_default().iter().filter(|it| it.is_static() && !it.is_thread_static());
            fields.extend(own.filter_map(|field| Some((area + field.offset().ok()? as usize, field))));
        }
    }
    let mut statics = Bulk::new(session, &clr::BULK_STATIC);
    for (slot, address) in heap.statics() {
        let Some(object) = object_at(address) else { continue };
        let name = fields.get(&slot).map_or("(in a thread static or a struct)", |field| field.name());
        append!(statics.next(); slot, address, object.type_handle().address(), 0u32, name);
    }
}

fn write_objects(session: &Session, heap: &Survey) {
    const IS_ARRAY: u32 = 8;
    let [mut nodes, mut edges, mut types] =
        [&clr::BULK_NODE, &clr::BULK_EDGE, &clr::BULK_TYPE].map(|kind| Bulk::new(session, kind));
    let mut described = FxHashSet::default();
    heap.objects(|address, size| {
        let Some(object) = object_at(address) else { return };
        let (class, ty, mut count) = (object.type_handle().address(), object.ty(), 0u64);
        heap.references(address, |_, referent| {
            if runtime().heap.contains(referent) {
                append!(edges.next(); referent, 0u32);
                count += 1;
            }
        });
        append!(nodes.next(); address, size, class, count);
        if described.insert(class) {
            let (module, name) = (descriptions::module_id(ty.assembly()), ty.to_string());
            let (name, flags) = (&name[..name.floor_char_boundary(LONGEST_NAME)], u32::from(ty.is_array()) * IS_ARRAY);
            append!(types.next(); class, module, ty.token().0, flags, ty.element_type() as u8, name, 0u32);
        }
    });
}

fn object_at(address: usize) -> Option<Obj> {
    // SAFETY: the survey has given it, and the world is still stopped.
    runtime().heap.contains(address).then(|| unsafe { Obj::from_address(address) })?
}
