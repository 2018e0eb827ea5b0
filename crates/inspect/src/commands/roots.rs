//! What keeps an object alive.
//!
//! Each kind of root gets a breadth-first search of its own, so a stale word on a stack cannot hide the static field
//! that is the real cause. A search takes a bit for each word of the heap, and 8 bytes for each object with references.

use claret_gc::{HandleKind, Survey};
use claret_types::Field;
use rustc_hash::FxHashMap;

use super::Arguments;
use crate::memory::{self, Place};
use crate::session::Target;
use crate::{Answer, Datum, Refusal, Report, names};

/// A longer path is shown without its middle.
const LONGEST_SHOWN: usize = 64;

#[derive(Clone, Copy)]
enum Root {
    Static(usize),
    Handle(usize, HandleKind),
    Stack { thread: u32, slot: usize },
    Finalizer,
}

fn roots(target: &Target) -> [Vec<(Root, usize)>; 4] {
    let heap = target.heap();
    let statics = heap.statics().into_iter().map(|(slot, object)| (Root::Static(slot), object));
    let mut handles = heap.handles();
    handles.retain(|handle| matches!(handle.kind(), HandleKind::Strong | HandleKind::Pinned));
    let handles = handles.iter().map(|handle| (Root::Handle(handle.address(), handle.kind()), handle.get()));
    let mut stacks = Vec::new();
    for thread in target.world.threads() {
        let words = thread.heap_words().into_iter();
        // One less, since a pointer just past an object's end counts for that object.
        let found = words.filter_map(|(slot, word)| Some((slot, heap.object_around(word - 1)?)));
        stacks.extend(found.map(|(slot, object)| (Root::Stack { thread: thread.managed_id(), slot }, object)));
    }
    [
        statics.collect(),
        handles.collect(),
        stacks,
        heap.finalizable().into_iter().map(|object| (Root::Finalizer, object)).collect(),
    ]
}

/// The length of the shortest path from any of the roots to the goal, and those of its objects that are shown.
fn search(
    heap: &Survey,
    roots: &[(Root, usize)],
    dependents: &FxHashMap<usize, Vec<usize>>,
    goal: usize,
) -> Option<(usize, Vec<usize>)> {
    let range = heap.range();
    let mut seen = vec![0u64; range.len().div_ceil(8 * 64)];
    // Each object's offset in words, and the place in the queue of the one that it was reached from.
    let mut queue: Vec<(u32, u32)> = Vec::new();
    let mut reach = |queue: &mut Vec<(u32, u32)>, object: usize, parent: u32| {
        let Some(word) = range.contains(&object).then(|| (object - range.start) / 8) else { return };
        let is_new = seen[word / 64] >> (word % 64) & 1 == 0;
        seen[word / 64] |= 1 << (word % 64);
        if is_new && (object == goal || heap.has_references(object) || dependents.contains_key(&object)) {
            queue.push((word as u32, parent));
        }
    };
    roots.iter().for_each(|root| reach(&mut queue, root.1, u32::MAX));
    let address = |word: u32| range.start + 8 * word as usize;
    let mut next = 0;
    loop {
        let object = address(queue.get(next)?.0);
        if object == goal {
            break;
        }
        heap.references(object, |_, referent| reach(&mut queue, referent, next as u32));
        dependents.get(&object).into_iter().flatten().for_each(|&dependent| reach(&mut queue, dependent, next as u32));
        next += 1;
    }
    let chain = std::iter::successors(queue.get(next), |entry| queue.get(entry.1 as usize));
    let length = chain.clone().count();
    let is_shown = |index: usize| index < LONGEST_SHOWN / 2 || length - index <= LONGEST_SHOWN / 2;
    let mut path =
        Vec::from_iter(chain.enumerate().filter(|&(index, _)| is_shown(index)).map(|(_, entry)| address(entry.0)));
    path.reverse();
    Some((length, path))
}

/// The static field that holds a slot, on any thread.
fn static_field(target: &Target, slot: usize) -> Option<Field> {
    let threads = Vec::from_iter(target.world.threads());
    let holds = |field: Field, place: Place| {
        let size = field.ty().and_then(|ty| ty.storage()).map_or(0, |storage| storage.0 as usize);
        (place.address()..place.address() + size).contains(&slot)
    };
    let mut fields = claret_vm::loaded_types().into_iter().flat_map(|ty| ty.fields().unwrap_or_default()).copied();
    fields.find(|&field| {
        field.is_static()
            && threads
                .iter()
                .take(if field.is_thread_static() { usize::MAX } else { 1 })
                .flat_map(|thread| Place::of_static(field, Some(thread)))
                .any(|(_, place)| holds(field, place))
    })
}

/// The field or element by which one object refers to the next.
fn link(heap: &Survey, from: usize, to: usize) -> Option<String> {
    let (holder, mut found) = (memory::object_at(heap, from)?, None);
    heap.references(from, |slot, referent| found = found.or((referent == to).then_some(slot)));
    let Some(slot) = found else { return Some("(dependent handle)".into()) };
    if holder.ty().is_array() {
        return Some(format!("[{}]", (slot - holder.data()) / holder.method_table().component_size() as usize));
    }
    let fields = holder.ty().ancestors().ok()?.iter().flat_map(|ty| ty.fields().unwrap_or_default());
    let places = fields.filter_map(|&field| Some((Place::contents(holder).get(field)?.address(), field)));
    places.filter(|place| place.0 <= slot).max_by_key(|place| place.0).map(|(_, field)| field.name().into())
}

pub fn gcroot(target: &mut Target, arguments: &Arguments) -> Answer {
    let (goal, heap) = (names::object(target, arguments.operands[0])?.address(), target.heap());
    if u32::try_from(heap.range().len() / 8).is_err() {
        return Err(Refusal::from("gcroot cannot search a heap of more than 32 GB."));
    }
    let mut dependents: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for handle in heap.handles().into_iter().filter(|handle| handle.kind() == HandleKind::Dependent) {
        dependents.entry(handle.get()).or_default().push(handle.dependent());
    }
    let (mut report, mut count) = (Report::new(), 0);
    for roots in roots(target) {
        let Some((length, path)) = search(heap, &roots, &dependents, goal) else { continue };
        let (mut part, (root, _)) =
            (Report::new(), roots.iter().find(|root| root.1 == path[0]).expect("a path begins at a root"));
        part.field(
            "Root",
            match *root {
                Root::Static(slot) => static_field(target, slot)
                    .map_or(format!("static at {slot:016x}"), |field| format!("static {field}")),
                Root::Handle(handle, kind) => format!("{} handle {handle:016x}", format!("{kind:?}").to_lowercase()),
                Root::Stack { thread, slot } => format!("stack of thread {thread} at {slot:016x}"),
                Root::Finalizer => "finalizer queue".into(),
            },
        );
        let row = |(index, &object): (usize, &usize)| {
            let by = match index {
                0 => None,
                _ if length > path.len() && index == LONGEST_SHOWN / 2 => {
                    Some(format!("({} more objects)", length - path.len()))
                }
                _ => link(heap, path[index - 1], object),
            };
            let class = memory::object_at(heap, object).map_or(String::new(), |object| object.ty().to_string());
            [by.unwrap_or_default().into(), Datum::Address(object), class.into()]
        };
        part.table("Path", &["Through", "Address", "Type"], path.iter().enumerate().map(row));
        report.part("Roots", part);
        count += 1;
    }
    report.line(format!("Found {count} unique roots."));
    Ok(report)
}
