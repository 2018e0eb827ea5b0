//! Tracing. An object is marked when it is first seen and read only later, after a prefetch.

use std::ops::Range;

use claret_abi::flags::{COLLECTIBLE, HOLDS_CODE};
use claret_sys::processor::prefetch;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::bitset::runs;
use crate::block::{BLOCK_SIZE, Block, Bytes, CARD_SIZE};
use crate::keepers::Keepers;
use crate::marks::Marks;
use crate::object::{Object, Slot};
use crate::space::Space;
use crate::work::{Findings, SLICE_SIZE, Work};

/// How many objects are on their way from memory at once. A power of two.
const PREFETCH_DEPTH: usize = 16;
/// How many marks are.
const SLOTS_AHEAD: usize = 32;
/// Work is measured in *steps*, each of which takes about as long as a small object.
const STEPS_PER_CARD: usize = 4;
const SLOTS_PER_STEP: usize = 4;
/// How often a marker asks whether to go on.
const STEPS_PER_TICK: usize = 512;
/// How many runs' counts a marker keeps to itself while others are marking too.
const TALLIES: usize = 128;

/// What is marked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Whatever is not old becomes so. The world is stopped.
    Promote,
    /// The same during a cycle. What is promoted counts as alive, and the old objects that it meets are *shaded*: marked as
    /// alive, and left for the cycle to read.
    PromoteAndShade,
    /// Old objects are marked as alive, and young ones left to the next minor collection. The program may be running.
    FindLive,
}

const PROMOTE: u8 = Goal::Promote as u8;
const PROMOTE_AND_SHADE: u8 = Goal::PromoteAndShade as u8;
const FIND_LIVE: u8 = Goal::FindLive as u8;

/// What the markers of one phase have in common.
#[derive(Clone)]
pub struct Task<'a> {
    space: &'a Space,
    goal: Goal,
    keepers: &'a RwLock<Keepers>,
    /// Holds all kept memory. It is empty if keepers are not to be reached.
    kept: Range<usize>,
    remembers: bool,
}

impl<'a> Task<'a> {
    /// # Safety
    /// Every reference that is given to its markers, or is reachable from one, must be an object or lie outside the heap.
    /// Unless the goal is [`Goal::FindLive`], the world must be stopped while they work. No other task's may work meanwhile.
    pub unsafe fn new(
        space: &'a Space,
        goal: Goal,
        keepers: &'a RwLock<Keepers>,
        is_major: bool,
        remembers: bool,
    ) -> Task<'a> {
        Task { space, goal, keepers, kept: if is_major { keepers.read().bounds() } else { 0..0 }, remembers }
    }
}

pub struct Marker<'a> {
    pub task: Task<'a>,
    pub work: Work,
    pub findings: Findings,
    /// The dependents of each target that has not been reached.
    waiting: FxHashMap<usize, Vec<usize>>,
}

/// The part of a marker that its loop works on, for one goal. If `SHARED`, other threads are marking too.
struct Pass<'a, 'b, const GOAL: u8, const SHARED: bool> {
    space: &'a Space,
    old: Marks<'a>,
    live: Marks<'a>,
    remembers: bool,
    stack: Vec<Object>,
    findings: &'b mut Findings,
    soon: [Option<Slot>; SLOTS_AHEAD],
    /// How many have gone into `soon`.
    slots: usize,
}

impl<'a, 'b, const GOAL: u8, const SHARED: bool> Pass<'a, 'b, GOAL, SHARED> {
    #[inline(always)]
    fn new(task: &Task<'a>, stack: Vec<Object>, findings: &'b mut Findings) -> Self {
        let Task { space, remembers, .. } = *task;
        Pass {
            space,
            old: space.marks(),
            live: space.live_marks(),
            remembers,
            stack,
            findings,
            soon: [None; SLOTS_AHEAD],
            slots: 0,
        }
    }

    #[inline(always)]
    fn reach(&mut self, reference: usize) {
        // SAFETY: promised to `Task::new`.
        let mark = |marks: Marks| unsafe { marks.mark::<SHARED>(reference) };
        let found = match GOAL {
            PROMOTE => mark(self.old),
            // It is marked as alive first, so that no other thread shades it.
            PROMOTE_AND_SHADE => match mark(self.live) {
                Some(object) => mark(self.old).or_else(|| {
                    self.findings.shaded.objects.push(object);
                    None
                }),
                None => None,
            },
            _ if self.live.is_unmarked(reference) && self.old.is_marked(reference) => mark(self.live),
            _ => None,
        };
        if let Some(object) = found {
            self.stack.push(object);
        }
    }

    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        let reference = slot.get();
        if GOAL != PROMOTE && self.remembers && self.space.head(reference).is_some_and(Block::is_evacuating) {
            self.findings.remembered.push(slot);
        }
        self.reach(reference);
    }

    /// Visits the slots of an array or of dirty cards, which may refer to anywhere. Their marks are fetched first.
    #[inline(always)]
    fn visit_soon(&mut self, slot: Slot) {
        let marks = if GOAL == PROMOTE { self.old } else { self.live };
        marks.prefetch(slot.get());
        let earlier = self.soon[self.slots % SLOTS_AHEAD].replace(slot);
        self.slots += 1;
        if let Some(earlier) = earlier {
            self.visit(earlier);
        }
    }

    /// Returns the steps that those slots have taken.
    #[inline(always)]
    fn visit_the_rest(&mut self) -> usize {
        for index in 0..SLOTS_AHEAD.min(self.slots) {
            if let Some(slot) = self.soon[index].take() {
                self.visit(slot);
            }
        }
        std::mem::take(&mut self.slots) / SLOTS_PER_STEP
    }

    #[inline(always)]
    fn count(head: &Block, bytes: usize) {
        let add = |count: &Bytes| if SHARED { count.add_atomically(bytes) } else { count.add_alone(bytes) };
        if GOAL != FIND_LIVE {
            add(&head.used);
        }
        if GOAL != PROMOTE {
            add(&head.live);
        }
    }
}

impl<'a> Marker<'a> {
    pub fn new(task: Task<'a>, work: Work) -> Marker<'a> {
        Marker { task, work, findings: Findings::default(), waiting: FxHashMap::default() }
    }

    /// Those that it sets.
    pub fn marks(&self) -> Marks<'a> {
        if self.task.goal == Goal::FindLive { self.task.space.live_marks() } else { self.task.space.marks() }
    }

    /// Reaches a root. A minor collection leaves an old one to the end of the cycle, when it may no longer be one.
    #[inline]
    pub fn reach(&mut self, reference: usize) {
        let space = self.task.space;
        // SAFETY: promised to `Task::new`. Roots are reached while no other marker works.
        unsafe {
            if let Some(object) = self.marks().mark::<false>(reference) {
                self.work.objects.push(object);
                if self.task.goal == Goal::PromoteAndShade {
                    space.live_marks().mark::<false>(reference);
                }
            }
        }
    }

    /// Reaches `dependent` as soon as `target` is reached.
    pub fn reach_with(&mut self, target: usize, dependent: usize) {
        if !self.marks().is_unmarked(target) {
            self.reach(dependent);
        } else if self.marks().is_unmarked(dependent) {
            self.waiting.entry(target).or_default().push(dependent);
        }
    }

    /// Whether others may help it.
    pub fn has_work_to_share(&self) -> bool {
        self.waiting.is_empty() && self.work.is_divisible()
    }

    /// Cleans the cards of the first `blocks` blocks, and takes on the dirty ones of old objects. Returns how many those are.
    /// It must precede any tracing, which makes young runs look used.
    pub fn take_cards(&mut self, blocks: usize) -> usize {
        let (space, mut count) = (self.task.space, 0);
        for index in 0..blocks {
            // SAFETY: promised to `Task::new`.
            let dirty = unsafe { space.take_dirty_cards(index) };
            if dirty != 0 && space.blocks()[space.head_index(index)].used.get() != 0 {
                count += dirty.count_ones() as usize;
                self.work.cards.push((index, dirty));
            }
        }
        count
    }

    /// The keepers of its type and of the code that it points to.
    #[cold]
    pub fn keepers_of(task: &Task, object: Object, reach: &mut dyn FnMut(usize)) {
        if object.table().flags & HOLDS_CODE != 0 {
            object
                .words()
                .filter(|word| task.kept.contains(word))
                .filter_map(|word| task.keepers.read().at(word))
                .for_each(&mut *reach);
        }
        reach(object.keeper());
    }

    /// Marks what can be reached from what has been, until all is or `go_on` says no. That is asked every few microseconds,
    /// and is given the steps since it was last asked.
    pub fn trace<const SHARED: bool>(&mut self, go_on: &mut dyn FnMut(&mut Marker, usize) -> bool) {
        let mut tallies = [(None, 0); TALLIES];
        while !self.work.is_empty() {
            let steps = match self.task.goal {
                Goal::Promote => self.tick::<PROMOTE, SHARED>(&mut tallies),
                Goal::PromoteAndShade => self.tick::<PROMOTE_AND_SHADE, SHARED>(&mut tallies),
                Goal::FindLive => self.tick::<FIND_LIVE, SHARED>(&mut tallies),
            };
            self.findings.steps += steps;
            self.work.keep_short();
            self.findings.shaded.keep_short();
            if !go_on(self, steps) {
                break;
            }
        }
        let count = match self.task.goal {
            Goal::Promote => Pass::<PROMOTE, SHARED>::count,
            Goal::PromoteAndShade => Pass::<PROMOTE_AND_SHADE, SHARED>::count,
            Goal::FindLive => Pass::<FIND_LIVE, SHARED>::count,
        };
        for (head, bytes) in tallies {
            head.into_iter().for_each(|head| count(head, bytes));
        }
    }

    /// Returns the steps that it took.
    fn tick<const GOAL: u8, const SHARED: bool>(
        &mut self,
        tallies: &mut [(Option<&'a Block>, usize); TALLIES],
    ) -> usize {
        let Marker { task, work, findings, waiting } = self;
        let (space, keeping) = (task.space, if task.kept.is_empty() { 0 } else { COLLECTIBLE | HOLDS_CODE });
        let mut pass = Pass::<GOAL, SHARED>::new(task, std::mem::take(&mut work.objects), findings);
        // SAFETY: none is read before it has been replaced.
        let mut queue = [unsafe { Object::at(0) }; PREFETCH_DEPTH];
        let (mut head, mut tail, mut bytes, mut steps) = (0usize, 0usize, 0, 0);
        loop {
            while tail - head < PREFETCH_DEPTH
                && steps < STEPS_PER_TICK
                && let Some(object) = pass.stack.pop()
            {
                // A small object often straddles two cache lines.
                prefetch(object.address());
                prefetch(object.address() + 32);
                queue[tail % PREFETCH_DEPTH] = object;
                tail += 1;
            }
            if head == tail {
                if steps >= STEPS_PER_TICK {
                    break;
                } else if let Some(packet) = work.packets.pop() {
                    pass.stack = packet;
                } else if let Some((object, part)) = work.slices.pop() {
                    let end = part.end.min(part.start + SLICE_SIZE);
                    work.slices.extend((end < part.end).then_some((object, end..part.end)));
                    object.slots_in(part.start..end, |slot| pass.visit_soon(slot));
                    steps += 1 + pass.visit_the_rest();
                } else if !work.cards.is_empty() {
                    let batch = work.cards.len().saturating_sub(PREFETCH_DEPTH);
                    steps += read_cards(&mut pass, &work.cards[batch..]);
                    work.cards.truncate(batch);
                } else {
                    break;
                }
                continue;
            }
            let object = queue[head % PREFETCH_DEPTH];
            head += 1;

            let size = object.size();
            (bytes, steps) = (bytes + size, steps + 1);
            let run = space.head(object.address()).expect("an object is in the heap");
            if SHARED {
                let tally = &mut tallies[object.address() / BLOCK_SIZE % TALLIES];
                if !tally.0.is_some_and(|own| std::ptr::eq(own, run)) {
                    tally.0.into_iter().for_each(|other| Pass::<GOAL, SHARED>::count(other, tally.1));
                    *tally = (Some(run), 0);
                }
                tally.1 += size.min(Bytes::MOST);
            } else {
                Pass::<GOAL, SHARED>::count(run, size.min(Bytes::MOST));
            }
            if size <= SLICE_SIZE {
                object.slots(|slot| pass.visit(slot));
            } else if !object.table().references.is_empty() {
                work.slices.push((object, object.address()..object.end()));
            }
            if object.table().flags & keeping != 0 {
                let mut keepers = Vec::new();
                Marker::keepers_of(task, object, &mut |keeper| keepers.extend((keeper != 0).then_some(keeper)));
                keepers.into_iter().for_each(|keeper| pass.reach(keeper));
            }
            if !SHARED
                && !waiting.is_empty()
                && let Some(dependents) = waiting.remove(&object.address())
            {
                dependents.into_iter().for_each(|dependent| pass.reach(dependent));
            }
        }
        pass.findings.bytes += bytes;
        work.objects = pass.stack;
        steps
    }
}

/// Returns the steps that it took.
#[inline(never)]
fn read_cards<const GOAL: u8, const SHARED: bool>(pass: &mut Pass<GOAL, SHARED>, blocks: &[(usize, u64)]) -> usize {
    let space = pass.space;
    let ranges = |&(index, dirty): &(usize, u64)| {
        let start = space.block_range(index).start;
        runs(dirty).map(move |cards| start + cards.start * CARD_SIZE..start + cards.end * CARD_SIZE)
    };
    for range in blocks.iter().flat_map(ranges) {
        (range.start..range.start + CARD_SIZE).step_by(64).for_each(prefetch);
    }
    let (mut old_slots, mut cards) = (0, 0);
    for range in blocks.iter().flat_map(ranges) {
        cards += range.len() / CARD_SIZE;
        space.marked_slots_in(
            range,
            #[inline(always)]
            |holder, slot| {
                // Most of what a card refers to is old. The descriptors say so for less than the bitmap, which is far larger.
                // A holder that the cycle has not reached may be dead, and otherwise is still to be read.
                let shades = GOAL != PROMOTE && pass.live.is_marked(holder.address());
                if shades || space.head(slot.get()).is_some_and(Block::is_young) {
                    pass.visit_soon(slot);
                } else {
                    old_slots += 1;
                }
            },
        );
    }
    pass.visit_the_rest() + old_slots / (4 * SLOTS_PER_STEP) + cards * STEPS_PER_CARD
}
