//! Which exceptions are in flight: thrown, and not yet past the end of the handler that catches them.
//!
//! They nest, since a filter, a `finally` block or a handler may throw. Managed code only counts one off as it leaves a
//! handler, so the list here is brought up to date with that count whenever it is used.

use std::cell::RefCell;
use std::cmp::Ordering;

use crate::arch::EntryFrame;
use crate::stack::Activation;
use crate::{CodeMap, CodeSite, Thread};

/// The frame that an exception has reached.
#[derive(Clone, Copy)]
struct Flight {
    /// An address on the stack that stays the same for as long as the frame lasts.
    height: usize,
    /// Where the exception interrupted the frame, if that is managed and has been resumed.
    place: Option<(&'static CodeMap, Option<&'static CodeSite>)>,
}

impl Flight {
    fn at(activation: &Activation) -> Flight {
        match *activation {
            Activation::Entry { fp, .. } => Flight { height: fp, place: None },
            Activation::Managed { fp, map, site, code, .. } => {
                // SAFETY: an interpreted frame is found by the entry frame of the call that it is making.
                let height = if code.is_some() { fp } else { unsafe { EntryFrame::of(fp) }.previous_exit };
                Flight { height, place: Some((map, site)) }
            }
        }
    }

    /// Whether a clause of its frame protects the place, and so also the block that is running for this exception.
    fn is_within(self, clause: u16) -> bool {
        self.place.is_some_and(|(map, site)| super::clauses(map, site).any(|(index, _)| index == clause))
    }
}

thread_local! {
    /// Oldest first.
    static FLIGHTS: RefCell<Vec<Flight>> = const { RefCell::new(Vec::new()) };
}

fn update(cx: &Thread, change: impl FnOnce(&mut Vec<Flight>)) {
    let count = &cx.context.exceptions_in_flight;
    // The list is gone once the thread has begun to end, though native code may still call back.
    _ = FLIGHTS.try_with(|flights| {
        let flights = &mut *flights.borrow_mut();
        flights.truncate(count.get().max(0) as usize);
        change(flights);
        count.set(flights.len() as i32);
    });
}

/// Forgets those whose frames have gone without unwinding, as they do in a `longjmp`.
fn drop_stale(cx: &Thread, flights: &mut Vec<Flight>) {
    while flights.pop_if(|flight| flight.height < cx.context.exit_frame.get()).is_some() {}
}

pub(super) fn begin(cx: &Thread) {
    update(cx, |flights| {
        drop_stale(cx, flights);
        flights.push(Flight { height: cx.context.exit_frame.get(), place: None });
    });
}

/// The newest exception is about to resume a frame, where a clause may catch it. It replaces those that it escapes from.
pub(super) fn reach(cx: &Thread, activation: &Activation, catching: Option<u16>) {
    let newest = Flight::at(activation);
    let is_replaced = |older: &mut Flight| match older.height.cmp(&newest.height) {
        Ordering::Less => true,
        Ordering::Equal => catching.is_none_or(|clause| older.is_within(clause)),
        Ordering::Greater => false,
    };
    update(cx, |flights| {
        flights.pop();
        while flights.pop_if(is_replaced).is_some() {}
        let is_caught_by_rust = catching.is_some() && newest.place.is_none();
        if !is_caught_by_rust {
            flights.push(newest);
        }
    });
}

impl Thread {
    /// Whether it is in a filter or a handler, or in a `finally` block that an exception has led to.
    pub fn has_exception_in_flight(&self) -> bool {
        update(self, |flights| drop_stale(self, flights));
        self.context.exceptions_in_flight.get() > 0
    }
}
