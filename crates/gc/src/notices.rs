//! Tells a program that asks when a major collection is near, when that is over, and when it has allocated so much.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use crate::policy::Policy;
use crate::{Extent, Heap};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notice {
    MajorIsNear,
    /// Given only for a collection that was announced.
    MajorIsOver,
}

pub enum Awaited {
    Given,
    Cancelled,
    TimedOut,
    NotRequested,
}

#[derive(Default)]
pub(crate) struct Notices {
    /// A major collection is near once less than this percentage of the old generation's allowance is left.
    threshold: Option<u32>,
    /// It stands until the other one is given.
    latest: Option<Notice>,
    /// Whom to tell when this much has been handed out.
    alarm: Option<(usize, Sender<()>)>,
}

impl Notices {
    /// Returns whether there is a new notice.
    pub fn collected(&mut self, extent: Extent, policy: &Policy) -> bool {
        self.alarm = None;
        let Some(threshold) = self.threshold else { return false };
        let before = self.latest;
        if extent == Extent::Minor && policy.is_major_near(threshold) {
            self.latest = Some(Notice::MajorIsNear);
        } else if extent != Extent::Minor && before.is_some() {
            self.latest = Some(Notice::MajorIsOver);
        }
        self.latest != before
    }

    pub fn handing_out(&mut self, total: usize) {
        if let Some((_, listener)) = self.alarm.take_if(|(level, _)| total > *level) {
            _ = listener.send(());
        }
    }
}

impl Heap {
    /// Starts giving notices afresh, or stops for `None`. A higher percentage gives earlier notice.
    pub fn request_notices(&self, threshold: Option<u32>) {
        let notices = &mut self.state.lock().notices;
        (notices.threshold, notices.latest) = (threshold, None);
        self.notice_changed.notify_all();
    }

    /// The thread must not hold collections up meanwhile.
    pub fn await_notice(&self, notice: Notice, limit: Duration) -> Awaited {
        let mut state = self.state.lock();
        if state.notices.threshold.is_none() {
            return Awaited::NotRequested;
        }
        let is_pending = |notices: &Notices| notices.threshold.is_some() && notices.latest != Some(notice);
        self.notice_changed.wait_while_for(&mut state, |state| is_pending(&state.notices), limit);
        if is_pending(&state.notices) {
            Awaited::TimedOut
        } else if state.notices.threshold.is_some() {
            Awaited::Given
        } else {
            Awaited::Cancelled
        }
    }

    /// Sends a message once `bytes` have been handed out since the last collection. Another collection, another alarm or
    /// [`Heap::cancel_alarm`] hangs up instead.
    pub fn set_alarm(&self, bytes: usize) -> Receiver<()> {
        let (sender, receiver) = channel();
        let notices = &mut self.state.lock().notices;
        notices.alarm = Some((bytes, sender));
        notices.handing_out(self.allocated.load(Relaxed));
        receiver
    }

    pub fn cancel_alarm(&self) {
        self.state.lock().notices.alarm = None;
    }
}
