//! When to collect, and how much free memory to keep. Decisions depend on bytes, never on the clock.

use crate::Generation;

const MB: usize = 1 << 20;
/// Small enough to stay in a core's own caches.
const MIN_BUDGET: usize = MB;
/// Short programs never collect.
const INITIAL_BUDGET: usize = 4 * MB;
/// The budget grows past this only in proportion to the old generation.
const LARGE_BUDGET: usize = 32 * MB;
/// The old generation may grow by this much between major collections, however small it is.
const MIN_GROWTH: usize = 8 * MB;
const MIN_PRESSURE: usize = 32 * MB;

/// What a collection found and did.
pub struct Outcome {
    pub generation: Generation,
    /// The bytes handed out since the collection before.
    pub allocated: usize,
    /// The bytes marked.
    pub marked: usize,
    /// The cost of roots and cards, as the bytes that could have been marked in the same time.
    pub overhead: usize,
    /// The bytes in blocks that are not free.
    pub occupied: usize,
    pub limit: usize,
}

pub struct Policy {
    /// The bytes to hand out between collections.
    pub budget: usize,
    /// The bytes in marked objects.
    pub old: usize,
    old_threshold: usize,
    /// How far `old` was from its threshold after the last major collection.
    allowance: usize,
    /// Catches survivors that are few but scattered.
    occupied_threshold: usize,
    major_due: bool,
    /// Native memory that managed objects are said to hold.
    pressure: usize,
    /// The lowest pressure since the last major collection.
    pressure_floor: usize,
}

impl Policy {
    pub fn new() -> Policy {
        Policy {
            budget: INITIAL_BUDGET,
            old: 0,
            old_threshold: 2 * MIN_GROWTH,
            allowance: 2 * MIN_GROWTH,
            occupied_threshold: 2 * LARGE_BUDGET,
            major_due: false,
            pressure: 0,
            pressure_floor: 0,
        }
    }

    pub fn next_generation(&self) -> Generation {
        if self.major_due || self.is_under_pressure() { Generation::Major } else { Generation::Minor }
    }

    /// Whether the next collection is major, or less than `percent` of the growth that makes it so is left.
    pub fn is_major_near(&self, percent: u32) -> bool {
        self.major_due || self.old_threshold.saturating_sub(self.old) < self.allowance / 100 * percent as usize
    }

    /// The collection to run before handing out `size` more bytes, if one is due.
    pub fn due(&self, allocated: usize, size: usize) -> Option<Generation> {
        (allocated + size > self.budget || self.is_under_pressure()).then(|| self.next_generation())
    }

    pub fn add_pressure(&mut self, bytes: i64) {
        self.pressure = self.pressure.saturating_add_signed(bytes as isize);
        self.pressure_floor = self.pressure_floor.min(self.pressure);
    }

    pub fn is_under_pressure(&self) -> bool {
        self.pressure - self.pressure_floor > MIN_PRESSURE.max(self.old).max(self.pressure_floor / 2)
    }

    /// The free memory that will be needed again before the next major collection.
    pub fn reserve(&self) -> usize {
        self.budget + self.old_threshold.saturating_sub(self.old)
    }

    pub fn update(&mut self, outcome: &Outcome) {
        match outcome.generation {
            Generation::Minor => {
                self.old += outcome.marked;
                self.adapt_budget(outcome);
            }
            Generation::Major => {
                self.old = outcome.marked;
                let room = outcome.limit.saturating_sub(outcome.occupied);
                self.allowance = (self.old * 3 / 4).min(room / 2).max(MIN_GROWTH);
                self.old_threshold = self.old + self.allowance;
                self.occupied_threshold = 2 * (outcome.occupied + LARGE_BUDGET);
                self.pressure_floor = self.pressure;
            }
        }
        self.budget = self.budget.min(LARGE_BUDGET.max(self.old / 8)).min(outcome.limit / 8).max(MIN_BUDGET);
        self.major_due = self.old > self.old_threshold || outcome.occupied > self.occupied_threshold;
    }

    /// A larger nursery gives objects longer to die and spreads fixed costs; a smaller one stays in cache.
    fn adapt_budget(&mut self, outcome: &Outcome) {
        let work = outcome.marked + outcome.overhead;
        if outcome.allocated < self.budget / 2 {
            // A collection that was asked for early says little about survival.
        } else if work > outcome.allocated / 32 {
            self.budget *= 2;
        } else if work < outcome.allocated / 128 {
            self.budget -= self.budget / 4;
        }
    }
}
