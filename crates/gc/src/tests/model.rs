//! A seeded random mutator, checked against a shadow of the object graph.

use std::collections::{BTreeMap, BTreeSet};

use claret_abi::object;

use super::*;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

struct Shadow {
    table: &'static MethodTable,
    length: usize,
    size: usize,
    watcher: Handle,
    /// What it is filled with, if it has no references.
    stamp: usize,
    /// The slots that have been written, by offset.
    slots: BTreeMap<usize, usize>,
    old: bool,
}

/// Predicts exactly which objects each collection keeps. A cycle may keep more, but only what a minor one would.
struct Model {
    world: World,
    random: Random,
    objects: BTreeMap<usize, Shadow>,
    /// Objects that are safe to use: the survivors of the last collection and those allocated since.
    usable: Vec<usize>,
    /// Addresses that once were objects.
    graveyard: Vec<usize>,
    moves: usize,
    strong: Vec<Handle>,
    dependent: Vec<(Handle, usize, usize)>,
}

impl Model {
    fn pick(&mut self) -> usize {
        // Half the picks favour recent objects, which links young objects to each other.
        let span = if self.random.below(2) == 0 { self.usable.len().min(20) } else { self.usable.len() };
        self.usable[self.usable.len() - 1 - self.random.below(span)]
    }

    fn allocate(&mut self) {
        let length = match self.random.below(400) {
            0 => self.random.below(30_000),
            1..20 => self.random.below(600),
            _ => self.random.below(8),
        };
        let Types { node, bytes, string, objects, structs, .. } = self.world.types;
        let table = [node, node, node, bytes, string, objects, structs][self.random.below(7)];
        let mut result = self.world.heap.allocate(&self.world.mutator, &self.world.buffer, table, length);
        while let Err(Exhausted::Collect(request)) = result {
            self.collect(request);
            result = self.world.heap.allocate_after_collection(&self.world.mutator, &self.world.buffer, table, length);
        }
        let (address, size) = (result.unwrap(), object::size(table.base_size, table.component_size(), length));
        let end = address - 8 + size;
        assert!(read(address - 8) == 0 && (address + 16..end).step_by(8).all(|word| read(word) == 0), "not zeroed");
        assert_eq!(self.world.heap.generation_of(address), 0);
        if let Some((&before, shadow)) = self.objects.range(..end + 8).next_back() {
            assert!(before + shadow.size <= address, "allocated over a live object");
        }
        if table.references.is_empty() {
            (address + 16..end).step_by(8).for_each(|word| write(word, address));
        }
        let watcher = self.world.watch(address);
        self.objects.insert(
            address,
            Shadow { table, length, size, watcher, stamp: address, slots: BTreeMap::new(), old: false },
        );
        self.usable.push(address);
    }

    fn link(&mut self) {
        let (holder, target) = (self.pick(), if self.random.below(5) == 0 { 0 } else { self.pick() });
        let shadow = self.objects.get_mut(&holder).unwrap();
        let stride = shadow.table.component_size() as usize;
        if shadow.table.references.is_empty() || stride != 0 && shadow.length == 0 {
            return;
        }
        let base = if stride == 0 { holder } else { holder + 16 + stride * self.random.below(shadow.length) };
        let slot = base + shadow.table.references[self.random.below(shadow.table.references.len())] as usize;
        self.world.store(slot, target);
        shadow.slots.insert(slot - holder, target);
    }

    fn change_stack(&mut self) {
        let object = self.pick();
        let word = match self.random.below(5) {
            0 => object + self.random.below(self.objects[&object].size - 7),
            1 => object - 8 + self.objects[&object].size,
            2 if !self.graveyard.is_empty() => self.graveyard[self.random.below(self.graveyard.len())],
            3 => self.world.heap.barrier().heap_start + self.random.below(8 * MB),
            _ => object,
        };
        self.world.stack.borrow_mut()[self.random.below(200)] = word;
    }

    fn step(&mut self) {
        match if self.usable.is_empty() { 0 } else { self.random.below(1000) } {
            0..400 => self.allocate(),
            400..930 => self.link(),
            930..980 => self.change_stack(),
            980..995 => {
                let object = self.pick();
                self.strong[self.random.below(500)].set(object);
            }
            995..999 => {
                let (target, dependent) = (self.pick(), self.pick());
                self.dependent.push((self.world.heap.handles().alloc_dependent(target, dependent), target, dependent));
            }
            _ => match self.random.below(8) {
                0 => {
                    let request = [Request::Major, Request::Full, Request::Compacting][self.random.below(3)];
                    self.collect(request)
                }
                1..4 => self.collect(Request::Minor),
                _ => {}
            },
        }
    }

    fn survivors(&self, keeps_old: bool) -> BTreeSet<usize> {
        let mut pending: Vec<usize> = self.strong.iter().map(|handle| handle.get()).collect();
        for &word in self.world.stack.borrow().iter() {
            let covering = self.objects.range(..word + 8).next_back();
            pending.extend(covering.filter(|(at, shadow)| word <= *at - 8 + shadow.size).map(|(at, _)| at));
        }
        if keeps_old {
            pending.extend(self.objects.iter().filter(|(_, shadow)| shadow.old).map(|(at, _)| at));
        }
        let mut reached = BTreeSet::new();
        while !pending.is_empty() {
            while let Some(address) = pending.pop() {
                if address != 0 && reached.insert(address) {
                    pending.extend(self.objects[&address].slots.values());
                }
            }
            let due = self.dependent.iter().filter(|(_, key, value)| reached.contains(key) && !reached.contains(value));
            pending.extend(due.map(|(_, _, value)| value));
        }
        reached
    }

    fn collect(&mut self, request: Request) {
        let (least, most) = (self.survivors(false), self.survivors(true));
        let extent = self.world.collect(request).extent;
        let places = BTreeMap::from_iter(self.objects.iter().map(|(&address, shadow)| (address, shadow.watcher.get())));
        let now = |address: usize| if address == 0 { 0 } else { places[&address] };
        for (address, mut shadow) in std::mem::take(&mut self.objects) {
            let (must, may) = match extent {
                Extent::Minor => (&most, &most),
                Extent::Full => (&least, &least),
                Extent::Background => (&least, &most),
            };
            let place = now(address);
            assert!(if place == 0 { !must.contains(&address) } else { may.contains(&address) }, "after {extent:?}");
            if place != address {
                self.graveyard.push(address);
            }
            if place == 0 {
                self.world.heap.handles().free(shadow.watcher);
                continue;
            }
            assert_eq!(read(place), shadow.table as *const _ as usize);
            for (&offset, target) in &mut shadow.slots {
                assert!(
                    read(place + offset) == now(*target) && (*target == 0 || now(*target) != 0),
                    "after {extent:?}"
                );
                *target = now(*target);
            }
            if shadow.table.references.is_empty() {
                assert!((place + 16..place - 8 + shadow.size).step_by(8).all(|word| read(word) == shadow.stamp));
            }
            self.moves += usize::from(place != address);
            self.objects.insert(place, Shadow { old: true, ..shadow });
        }
        assert!(self.world.stack.borrow().iter().all(|word| places.get(word).is_none_or(|place| place == word)));
        self.dependent.retain_mut(|(handle, target, dependent)| {
            (*target, *dependent) = if now(*target) == 0 { (0, 0) } else { (now(*target), now(*dependent)) };
            assert_eq!((handle.get(), handle.dependent()), (*target, *dependent));
            *target != 0
        });
        assert_eq!(self.world.heap.counters().old, self.objects.values().map(|shadow| shadow.size).sum::<usize>());
        self.usable = self.objects.keys().copied().collect();
    }
}

fn run(seed: u64, stress: Option<u32>, steps: usize) {
    let world = World::with(Config { stress, ..Config::default() });
    let heap = world.heap;
    if stress.is_some() {
        // SAFETY: the model stores only live objects.
        std::thread::spawn(|| unsafe { heap.work_in_background() });
    }
    world.stack.borrow_mut().resize(200, 0);
    let strong = (0..500).map(|_| world.heap.handles().alloc(HandleKind::Normal, 0)).collect();
    let (objects, usable, graveyard, dependent) = Default::default();
    let mut model = Model { world, random: Random(seed), objects, usable, graveyard, moves: 0, strong, dependent };
    (0..steps).for_each(|_| model.step());
    let statistics = model.world.heap.counters();
    assert!(statistics.minor_collections > 5 && statistics.major_collections > 0 && model.objects.len() > 500);
    assert!(
        stress.is_none() || model.moves > 1000 && statistics.background_collections > 2,
        "{} {statistics:?}",
        model.moves
    );
}

#[test]
fn collections_keep_exactly_what_the_model_predicts() {
    (0..6).for_each(|seed| run(seed, None, 150_000));
}

#[test]
fn the_verifier_accepts_what_the_model_does() {
    (10..13).for_each(|seed| run(seed, Some(60), 50_000));
}
