//! Evacuation and cycles, in heaps of the sizes at which they begin by themselves.

use super::*;

/// An array of so many nodes, each with its index. It is on the stack.
fn nodes(world: &World, count: usize) -> usize {
    let array = world.root(world.allocate(world.types.objects, count));
    for index in 0..count {
        let node = world.node();
        write(node + 8, index);
        world.store(array + 16 + 8 * index, node);
    }
    array
}

fn keep_every(world: &World, array: usize, count: usize, step: usize) {
    (0..count).filter(|index| index % step != 0).for_each(|index| world.store(array + 16 + 8 * index, 0));
}

fn is_intact(array: usize, count: usize, step: usize) -> bool {
    (0..count).step_by(step).all(|index| read(read(array + 16 + 8 * index) + 8) == index)
}

#[test]
fn scattered_survivors_are_moved_together_unless_they_are_pinned() {
    let (world, count) = (World::new(), 2_000_000);
    let array = nodes(&world, count);
    keep_every(&world, array, count, 100);
    let element = |index: usize| read(array + 16 + 8 * index);
    let [on_stack, by_handle, for_good, free] = [100_000, 200_000, 300_000, 400_000].map(element);
    world.root(on_stack + 16);
    world.heap.handles().alloc(HandleKind::Pinned, by_handle);
    // SAFETY: the array holds it.
    unsafe { world.heap.pin(for_good) };
    let (weak, dependent) = (world.watch(free), world.heap.handles().alloc_dependent(on_stack, free));
    world.collect(Request::Full);
    assert_eq!([100_000, 200_000, 300_000].map(element), [on_stack, by_handle, for_good]);
    assert!(element(400_000) != free && weak.get() == element(400_000) && dependent.dependent() == weak.get());
    assert!(is_intact(array, count, 100) && world.heap.counters().committed < 40 * MB);
}

#[test]
fn a_full_heap_is_compacted_before_it_refuses() {
    let (world, count) = (World::with(Config { limit: Some(32 * MB), ..Config::default() }), 680_000);
    let array = nodes(&world, count);
    keep_every(&world, array, count, 2);
    assert!(world.try_allocate(world.types.bytes, 12 * MB).is_some());
    assert!(is_intact(array, count, 2));
}

#[test]
fn cycles_reclaim_and_compact_a_large_heap_without_a_full_collection() {
    let (world, count) = (World::new(), 9_000_000);
    let array = nodes(&world, count);
    // That ends any cycle, which would keep what it has seen.
    world.collect(Request::Full);
    let full_collections = || world.heap.counters().major_collections - world.heap.counters().background_collections;
    let before = full_collections();
    keep_every(&world, array, count, 50);
    world.collect(Request::Major);
    let heap = world.heap;
    let size = || heap.counters().last[heap.counters().last_extent as usize].after.small;
    while size() > 100 * MB {
        // SAFETY: the test stores only live objects.
        unsafe { heap.work_in_background() };
        world.collect(Request::Due);
    }
    assert!(heap.counters().compacting_collections > 0 && full_collections() == before, "{:?}", heap.counters());
    assert!(is_intact(array, count, 50));
}
