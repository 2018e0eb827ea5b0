//! How much memory the heap takes, and what it does when there is none left.

use std::sync::Barrier;

use super::*;

#[test]
fn short_lived_objects_reuse_a_small_nursery() {
    let world = World::new();
    for index in 0..2_000_000 {
        world.allocate(world.types.bytes, if index % 5000 == 0 { 100_000 } else { 16 });
    }
    let statistics = world.heap.statistics();
    assert!(statistics.committed <= 6 * MB && statistics.major_collections == 0, "{statistics:?}");
    assert!(statistics.memory_load > 0 && statistics.memory_load < statistics.physical_memory);
    let exact = 400 * 100_024 + (2_000_000 - 400) * 40;
    assert_eq!(world.mutator.allocated_bytes(&world.buffer), exact);
    world.collect(Request::Minor);
    assert!((exact..exact + MB as u64).contains(&world.heap.counters().total_allocated));
}

#[test]
fn scattered_survivors_do_not_pin_the_heap() {
    for length in [16, 1000, 9000] {
        let world = World::new();
        let count = 200 * MB / (length + 24);
        let kept = world.root(world.allocate(world.types.objects, count / 50 + 1));
        for index in 0..count {
            let object = world.allocate(world.types.bytes, length);
            if index % 50 == 0 {
                world.store(kept + 16 + index / 50 * 8, object);
            }
        }
        assert!(world.heap.counters().committed < 48 * MB, "{length}: {:?}", world.heap.counters());
    }
}

#[test]
fn dead_large_objects_go_back_to_the_system() {
    let world = World::new();
    let array = world.root(world.allocate(world.types.bytes, 200 * MB));
    write(array + 150 * MB, 7);
    world.collect(Request::Minor);
    assert!(world.heap.counters().committed >= 200 * MB);
    world.drop_roots();
    world.collect(Request::Full);
    assert!(world.heap.counters().committed < 32 * MB);
    assert_eq!(read(array + 150 * MB), 0);
}

#[test]
fn a_full_heap_refuses_and_recovers() {
    let world = World::with(Config { limit: Some(16 * MB), ..Config::default() });
    for length in [17 * MB, 1 << 31, usize::MAX] {
        assert_eq!(world.try_allocate(world.types.objects, length), None);
    }
    let (head, mut count) = (world.root(world.node()), 0);
    while let Some(node) = world.try_allocate(world.types.node, 0) {
        write(node + 16, read(head + 16));
        world.store(head + 16, node);
        count += 1;
    }
    assert!((15 * MB..16 * MB).contains(&(count * 40)));
    world.drop_roots();
    assert!(world.try_allocate(world.types.bytes, 15 * MB).is_some());
}

#[test]
fn native_memory_pressure_asks_for_a_major_collection() {
    let world = World::new();
    assert!(!world.heap.add_pressure(MB as i64));
    assert!(world.heap.add_pressure(1 << 30));
    world.node();
    assert_eq!(world.heap.counters().major_collections, 1);
    assert!(!world.heap.add_pressure(i64::MIN));
}

#[test]
fn threads_allocate_side_by_side() {
    let world = World::new();
    let (heap, node, start) = (world.heap, world.types.node, Barrier::new(4));
    let build_list = || {
        let (mutator, buffer) = Default::default();
        start.wait();
        let head = (0..20_000).fold(0, |next, _| {
            let object = heap.allocate(&mutator, &buffer, node, 0).unwrap();
            write(object + 16, next);
            object
        });
        heap.retire(&mutator, &buffer);
        head
    };
    let heads =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(build_list)).map(|thread| thread.join().unwrap()));
    world.stack.borrow_mut().extend(heads);
    assert_eq!(world.collect(Request::Minor).promoted, 4 * 20_000 * 40);
    assert_eq!(world.heap.counters().total_allocated, 4 * 20_000 * 40);
}

#[test]
fn buffers_of_any_size_fill_most_of_a_limited_heap() {
    for length in [4096, 8192, 11_000, 16_384, 32_768, 65_536, 131_072, 200_000] {
        let world = World::with(Config { limit: Some(32 * MB), ..Config::default() });
        let (kept, mut count) = (world.root(world.allocate(world.types.objects, 8192)), 0);
        while let Some(buffer) = world.try_allocate(world.types.bytes, length) {
            world.store(kept + 16 + 8 * count, buffer);
            count += 1;
        }
        assert!(count * length > 27 * MB, "{count} of {length}");
    }
}

#[test]
fn a_large_array_is_cleared_while_collections_go_on() {
    let world = World::new();
    let kept = world.root(world.allocate(world.types.bytes, 6 * MB));
    write(kept + 5 * MB, 7);
    world.drop_roots();
    world.collect(Request::Minor);
    let attempt = world.heap.allocate_after_collection(&world.mutator, &world.buffer, world.types.bytes, 6 * MB);
    let Err(Exhausted::Clear(room)) = attempt else { panic!("{attempt:?}") };
    world.root(kept);
    assert_eq!(world.collect(Request::Full).promoted, 0);
    assert_eq!(world.heap.allocate_in(&world.mutator, room, world.types.bytes, 6 * MB), kept);
    assert_eq!(read(kept + 5 * MB), 0);
}
