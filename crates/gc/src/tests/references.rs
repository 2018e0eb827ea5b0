//! Roots, handles, finalization and the verifier.

use super::Request::{Full, Minor};
use super::*;

#[test]
fn a_pointer_just_past_the_end_keeps_its_own_object() {
    let world = World::new();
    for length in [0, 8, 32768 - 24, 65536 - 24] {
        let (array, next) = (world.allocate(world.types.bytes, length), world.node());
        let (array_watcher, next_watcher) = (world.watch(array), world.watch(next));
        world.root(array + 16 + length);
        world.collect(Minor);
        world.collect(Full);
        assert_eq!((array_watcher.get(), next_watcher.get()), (array, 0));
    }
}

#[test]
fn a_stale_word_does_not_revive_a_reclaimed_object() {
    let world = World::new();
    let (_, dead, _) = (world.root(world.node()), world.node(), world.root(world.node()));
    world.collect(Minor);
    world.root(dead);
    world.node();
    assert_eq!(world.collect(Minor).promoted, 0);
    assert_eq!(world.collect(Full).promoted, 80);
}

#[test]
fn root_areas_need_no_barrier() {
    let world = World::new();
    let mut area = [0usize; 3];
    let base = area.as_mut_ptr() as usize;
    // SAFETY: `area` outlives the registration, and holds only live objects.
    let id = unsafe { world.heap.add_roots(base, &[16], 0) };
    world.collect(Minor);
    let (ignored, kept) = (world.watch(world.node()), world.watch(world.node()));
    write(base, ignored.get());
    write(base + 16, kept.get());
    world.collect(Minor);
    assert_eq!((ignored.get(), kept.get()), (0, read(base + 16)));
    world.heap.remove_roots(id);
    world.collect(Full);
    assert_eq!(kept.get(), 0);
}

#[test]
fn the_barrier_agrees_with_compiled_code_and_tolerates_any_address() {
    let world = World::new();
    let array = world.root(world.allocate(world.types.objects, 100_000));
    world.collect(Minor);
    let (first, second) = (array + 16 + 8 * 70_000, array + 16 + 8 * 99_999);
    write(first, world.node());
    write(second, world.node());
    let card = world.heap.barrier().cards.wrapping_add(first >> claret_abi::object::CARD_SHIFT);
    // SAFETY: this is the store that compiled code makes for a slot in the heap.
    unsafe { *(card as *mut u8) = claret_abi::object::CARD_DIRTY };
    world.heap.mark_cards(second - 4000..second + 8);
    [0, 1, usize::MAX].into_iter().for_each(|address| world.heap.mark_card(address));
    world.heap.mark_cards(0..4096);
    assert_eq!(world.collect(Minor).promoted, 80);
}

#[test]
fn resurrection_clears_short_handles_only() {
    let world = World::new();
    let (critical, mortal) = (world.allocate(world.types.critical, 0), world.allocate(world.types.mortal, 0));
    let (child, value) = (world.node(), world.node());
    world.store(mortal + 16, child);
    let short = world.heap.handles().alloc(HandleKind::Weak, child);
    let dependent = world.heap.handles().alloc_dependent(child, value);
    let watchers = [mortal, child, value].map(|object| world.watch(object));
    assert!(world.collect(Minor).finalizers_pending);
    world.collect(Full);
    assert_eq!((short.get(), dependent.dependent()), (0, value));
    assert_eq!(watchers.map(Handle::get), [mortal, child, value]);
    assert_eq!([(); 3].map(|()| world.heap.next_finalizable()), [Some(mortal), Some(critical), None]);
    assert!(!world.collect(Full).finalizers_pending);
    assert_eq!(watchers.map(Handle::get), [0; 3]);
}

#[test]
fn finalizers_can_be_suppressed_and_registered_again() {
    let world = World::new();
    let [suppressed, restored, late] = [(); 3].map(|()| world.allocate(world.types.mortal, 0));
    let watcher = world.watch(suppressed);
    world.heap.suppress_finalize(suppressed);
    world.heap.suppress_finalize(restored);
    world.heap.reregister_for_finalize(restored);
    world.collect(Minor);
    world.heap.suppress_finalize(late);
    assert_eq!(
        (watcher.get(), world.heap.next_finalizable(), world.heap.next_finalizable()),
        (0, Some(restored), None)
    );
    world.heap.reregister_for_finalize(restored);
    assert!(!world.collect(Minor).finalizers_pending);
    world.collect(Full);
    assert_eq!(world.heap.next_finalizable(), Some(restored));
}

#[test]
fn a_long_chain_of_dependent_handles_is_followed_in_any_order() {
    let world = World::new();
    let links: Vec<usize> = (0..100_000).map(|_| world.root(world.node())).collect();
    links.windows(2).rev().for_each(|pair| _ = world.heap.handles().alloc_dependent(pair[0], pair[1]));
    world.drop_roots();
    world.root(links[10]);
    assert_eq!(world.collect(Full).promoted, 40 * (links.len() - 10));
}

#[test]
fn handles_are_read_in_place_and_reused() {
    let world = World::new();
    let handle = world.heap.handles().alloc(HandleKind::Pinned, 0);
    world.collect(Minor);
    let object = world.node();
    assert_eq!([handle.compare_exchange(0, object), handle.compare_exchange(0, 0)], [0, object]);
    assert_eq!(world.collect(Minor).promoted, 40);
    assert_eq!((read(handle.address()), handle.kind()), (object, HandleKind::Pinned));
    world.heap.handles().free(handle);
    assert_eq!(world.collect(Full).promoted, 0);
    assert_eq!(world.heap.handles().alloc(HandleKind::Weak, 0), handle);
}

fn stressed() -> World {
    World::with(Config { stress: Some(1000), ..Config::default() })
}

#[test]
fn stress_keeps_the_buffer_empty_and_poisons_the_dead() {
    let world = stressed();
    let dead = (0..999).map(|_| world.node()).last().unwrap();
    assert_eq!((world.buffer.limit.get(), world.heap.counters().minor_collections), (0, 0));
    world.node();
    assert_eq!(world.heap.counters().minor_collections, 1);
    assert_eq!(read(dead), usize::from_ne_bytes([crate::verify::POISON; 8]));
}

#[test]
#[should_panic(expected = "written without a barrier")]
fn the_verifier_finds_a_missing_barrier() {
    let world = stressed();
    let old = world.root(world.node());
    world.collect(Minor);
    write(old + 16, world.node());
    world.collect(Minor);
}

#[test]
#[should_panic(expected = "not a live object")]
fn the_verifier_finds_an_interior_reference() {
    let world = stressed();
    world.store(world.node() + 16, world.node() + 8);
    world.collect(Minor);
}

#[test]
#[should_panic(expected = "for its method table")]
fn the_verifier_finds_an_overwritten_method_table() {
    let world = stressed();
    write(world.node(), 0x1234);
    world.collect(Minor);
}
