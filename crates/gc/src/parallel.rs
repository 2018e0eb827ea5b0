//! Marking on several threads. Each works from a stack of its own, and gives half of that away when another has run out.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

use crate::crew::Crew;
use crate::mark::Marker;
use crate::work::{Findings, Work};

/// Waking a thread takes about as long as a tenth of these, and marking alone needs no atomic operations.
const STEPS_ALONE: usize = 20_000;

/// Who may help, and for how long.
#[derive(Clone, Copy)]
pub struct Effort<'a> {
    pub crew: &'a Crew,
    /// How many helpers there may be. It is asked only once there is work for them.
    pub helpers: &'a (dyn Fn() -> usize + Sync),
    pub most_steps: usize,
    /// It ends early once this is set.
    pub interruption: Option<&'a AtomicBool>,
}

impl Effort<'_> {
    fn is_over(&self, steps: usize) -> bool {
        steps >= self.most_steps || self.interruption.is_some_and(|flag| flag.load(Relaxed))
    }
}

#[derive(Default)]
struct Exchange {
    offered: Vec<Work>,
    /// The threads that have work of their own.
    busy: usize,
    findings: Findings,
}

#[derive(Default)]
struct Team {
    exchange: Mutex<Exchange>,
    /// A thread is waiting for work.
    is_hungry: AtomicBool,
    has_news: AtomicBool,
    steps: AtomicUsize,
}

impl Team {
    /// `None` once there is no more.
    fn take(&self, effort: &Effort) -> Option<Work> {
        loop {
            let mut exchange = self.exchange.lock();
            if effort.is_over(self.steps.load(Relaxed)) {
                return None;
            }
            if let Some(work) = exchange.offered.pop() {
                exchange.busy += 1;
                return Some(work);
            }
            if exchange.busy == 0 {
                return None;
            }
            self.has_news.store(false, Relaxed);
            self.is_hungry.store(true, Relaxed);
            drop(exchange);
            // Another waiting thread may clear the news, so it looks again after a while in any case.
            if (0..200).all(|_| {
                std::hint::spin_loop();
                !self.has_news.load(Relaxed)
            }) {
                std::thread::yield_now();
            }
        }
    }

    fn offer(&self, exchange: &mut Exchange, work: Work) {
        exchange.offered.extend(Some(work).filter(|work| !work.is_empty()));
        self.is_hungry.store(false, Relaxed);
        self.has_news.store(true, Relaxed);
    }

    fn work(&self, mut marker: Marker, effort: &Effort) {
        while let Some(work) = self.take(effort) {
            marker.work = work;
            marker.trace::<true>(&mut |marker, steps| {
                if self.is_hungry.load(Relaxed) && marker.work.is_divisible() {
                    let half = marker.work.split();
                    self.offer(&mut self.exchange.lock(), half);
                }
                !effort.is_over(self.steps.fetch_add(steps, Relaxed))
            });
            let exchange = &mut *self.exchange.lock();
            exchange.busy -= 1;
            self.offer(exchange, std::mem::take(&mut marker.work));
        }
        self.exchange.lock().findings.add(marker.findings);
    }
}

impl Marker<'_> {
    /// Marks everything that can be reached from what has been. Returns whether the effort was enough for that.
    pub fn drain(&mut self, effort: Effort) -> bool {
        let (mut steps, mut helpers) = (0, None);
        self.trace::<false>(&mut |marker, more| {
            steps += more;
            let wants_help = steps >= STEPS_ALONE && marker.has_work_to_share();
            let gets_help = wants_help && *helpers.get_or_insert_with(effort.helpers) > 0;
            !gets_help && !effort.is_over(steps)
        });
        if !self.work.is_empty() && !effort.is_over(steps) {
            let team = Team { steps: steps.into(), ..Team::default() };
            team.exchange.lock().offered.push(std::mem::take(&mut self.work));
            let task = &self.task;
            effort.crew.run(helpers.unwrap_or(0), &|| team.work(Marker::new(task.clone(), Work::default()), &effort));
            let Exchange { offered, findings, .. } = team.exchange.into_inner();
            offered.into_iter().for_each(|work| self.work.add(work));
            self.findings.add(findings);
        }
        self.work.is_empty()
    }
}
