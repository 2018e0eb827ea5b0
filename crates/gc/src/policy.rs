//! When to collect and how, and how much free memory to keep. Decisions depend on bytes and steps, never on the clock.

const MB: usize = 1 << 20;
/// Small enough to stay in a core's own caches.
const MIN_BUDGET: usize = MB;
/// For the sake of short pauses, or near the limit.
const LEAST_BUDGET: usize = MB / 4;
/// Short programs never collect.
const INITIAL_BUDGET: usize = 4 * MB;
const LARGE_BUDGET: usize = 32 * MB;
/// The steps of marking that a minor collection is kept to in a large heap, if most of the nursery survives anyway.
const MOST_STEPS: usize = 100_000;
/// In a smaller one, a large nursery's stores mostly fall on cards that are dirty already, so it takes far less work in all.
const LARGE_HEAP: usize = 128 * MB;
/// The old generation may grow by this much between major collections, however small it is.
const MIN_GROWTH: usize = 8 * MB;
/// It may grow by three quarters up to this much, and beyond that by a fifth.
const QUICK_GROWTH: usize = 96 * MB;
const MIN_PRESSURE: usize = 32 * MB;
/// Marking less takes no longer than a large minor collection does, and a cycle would keep more garbage.
const LEAST_CONCURRENT: usize = 64 * MB;
/// Moving objects for less is not worth a pass over the heap.
const LEAST_WASTE: usize = 4 * MB;

/// What a program prefers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Latency {
    /// Major collections stop the program.
    Batch,
    #[default]
    Interactive,
    /// Objects are moved only when it asks for that, or when memory has run out.
    Low,
}

/// What a minor collection found and did.
pub struct Outcome {
    /// The bytes handed out since the collection before.
    pub allocated: usize,
    /// The bytes marked.
    pub marked: usize,
    pub steps: usize,
    /// The cost of roots and cards, as the bytes that could have been marked in the same time.
    pub overhead: usize,
}

pub struct Policy {
    pub latency: Latency,
    /// From 0 to 9: the tenths of the heap that are to be live objects, even at the cost of more collections.
    conservation: usize,
    /// The bytes to hand out between collections.
    pub budget: usize,
    /// The program has asked for no collection until that is used up.
    pub is_postponed: bool,
    /// The bytes in marked objects.
    pub old: usize,
    /// What the last major collection found to be alive.
    traced: usize,
    old_threshold: usize,
    /// How far `old` was from its threshold after the last major collection.
    pub allowance: usize,
    /// Catches survivors that are few but scattered.
    occupied_threshold: usize,
    major_due: bool,
    /// Native memory that managed objects are said to hold.
    pressure: usize,
    /// The lowest pressure since the last major collection began.
    pressure_floor: usize,
    /// The lowest since the last collection of any kind.
    recent_floor: usize,
}

impl Policy {
    pub fn new(latency: Latency, conservation: u8) -> Policy {
        Policy {
            latency,
            conservation: conservation.min(9).into(),
            budget: INITIAL_BUDGET,
            is_postponed: false,
            old: 0,
            traced: 0,
            old_threshold: 2 * MIN_GROWTH,
            allowance: 2 * MIN_GROWTH,
            occupied_threshold: 2 * LARGE_BUDGET,
            major_due: false,
            pressure: 0,
            pressure_floor: 0,
            recent_floor: 0,
        }
    }

    pub fn is_major_due(&self) -> bool {
        self.major_due || self.is_under_pressure()
    }

    pub fn make_major_due(&mut self) {
        self.major_due = true;
    }

    /// Whether a major collection is better done while the program runs. That needs `room` for what it allocates meanwhile.
    pub fn prefers_cycle(&self, room: usize) -> bool {
        self.latency != Latency::Batch && self.traced >= LEAST_CONCURRENT && room >= self.old / 4 + self.budget
    }

    /// Whether the next collection is major, or less than `percent` of the growth that makes it so is left.
    pub fn is_major_near(&self, percent: u32) -> bool {
        self.major_due || self.old_threshold.saturating_sub(self.old) < self.allowance / 100 * percent as usize
    }

    /// Whether to collect before handing out `size` more bytes.
    pub fn is_due(&self, allocated: usize, size: usize) -> bool {
        allocated + size > self.budget || self.is_under_pressure()
    }

    pub fn add_pressure(&mut self, bytes: i64) {
        self.pressure = self.pressure.saturating_add_signed(bytes as isize);
        self.pressure_floor = self.pressure_floor.min(self.pressure);
        self.recent_floor = self.recent_floor.min(self.pressure);
    }

    /// Whether the objects that have taken on native memory since the last collection are worth a minor one.
    pub fn is_nursery_under_pressure(&self) -> bool {
        !self.is_postponed && self.pressure - self.recent_floor > INITIAL_BUDGET.max(self.recent_floor)
    }

    pub fn is_under_pressure(&self) -> bool {
        self.pressure - self.pressure_floor > MIN_PRESSURE.max(self.old).max(self.pressure_floor / 2)
    }

    /// The free memory that will be needed again before the next major collection.
    pub fn reserve(&self) -> usize {
        self.budget + self.old_threshold.saturating_sub(self.old)
    }

    /// What may be wasted for that many bytes of objects.
    fn tolerance(&self, bytes: usize) -> usize {
        bytes.checked_div(self.conservation).map_or(usize::MAX, |tenth| tenth * (10 - self.conservation))
    }

    /// Whether the gaps between the old objects are worth moving some. Those that it will grow into are no waste.
    pub fn is_fragmented(&self, occupied: usize) -> bool {
        let waste = occupied.saturating_sub(self.old + self.allowance);
        self.latency != Latency::Low && waste > LEAST_WASTE.max((self.old / 2).min(self.tolerance(self.old) / 2))
    }

    pub fn major_began(&mut self) {
        self.pressure_floor = self.pressure;
    }

    /// `recent` is the part of `live` that was promoted while it went on, and so was taken to be alive.
    pub fn major_ended(&mut self, live: usize, recent: usize, occupied: usize, limit: usize) {
        let traced = live - recent;
        let growth = (traced * 3 / 4).min(QUICK_GROWTH).max(traced / 5).min(self.tolerance(traced));
        // Near the limit, all the room that there is goes to making collections rare.
        let room = limit.saturating_sub(live + self.budget);
        // A phase of the program is over, and what suited that says nothing of the next.
        if live < self.old / 4 && self.old > 2 * LARGE_BUDGET {
            self.budget = self.budget.min(INITIAL_BUDGET);
        }
        (self.old, self.traced) = (live, traced);
        self.allowance = growth.saturating_sub(recent / 2).max(growth / 2).min(room * 3 / 4).max(MIN_GROWTH);
        self.old_threshold = live + self.allowance;
        self.occupied_threshold = 2 * (occupied + LARGE_BUDGET);
    }

    /// A larger nursery gives objects longer to die and spreads fixed costs; a smaller one stays in cache, and has shorter pauses.
    pub fn minor_ended(&mut self, &Outcome { allocated, marked, steps, overhead }: &Outcome) {
        self.old += marked;
        let work = marked + overhead;
        if allocated < self.budget / 2 {
            // A collection that was asked for early says little about survival.
        } else if self.latency != Latency::Batch && self.traced > LARGE_HEAP && 3 * marked > allocated {
            self.budget = (allocated.saturating_mul(MOST_STEPS) / steps.max(1)).min(2 * self.budget);
        } else if work > allocated / 32 {
            self.budget *= 2;
        } else if work < allocated / 128 {
            self.budget = MIN_BUDGET.max(self.budget - self.budget / 4);
        }
    }

    /// After every collection.
    pub fn look_ahead(&mut self, occupied: usize, limit: usize) {
        let largest = if self.latency == Latency::Batch { LARGE_BUDGET.max(self.old / 8) } else { LARGE_BUDGET };
        self.budget = self.budget.min(largest).min(limit / 8).min(limit.saturating_sub(self.old) / 2).max(LEAST_BUDGET);
        self.is_postponed = false;
        self.recent_floor = self.pressure;
        self.major_due = self.old > self.old_threshold || occupied > self.occupied_threshold;
    }
}
