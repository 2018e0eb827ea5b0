//! The journals that a run has finished, on their way to the spool, and the savers that it has started for them.

use std::process::Child;
use std::time::{Duration, Instant};

use claret_engine::Refusal;
use parking_lot::Mutex;

use crate::places::limit;
use crate::shelf::Shelf;
use crate::spool::{self, SaverProgram};

/// A program that keeps making load contexts leaves a journal for each. These many wait here at most.
const MOST_JOURNALS: usize = 64;
/// A container is commonly given ten seconds to stop.
const PATIENCE: Duration = Duration::from_secs(8);

pub struct Outbox {
    shelf: Shelf,
    saver: &'static SaverProgram,
    journals: Mutex<Vec<Vec<u8>>>,
    /// Held while journals are being sent, so that the run does not end in the middle.
    sending: Mutex<Sending>,
    /// This is a container's first process. An earlier run left something on the shelf, so the cache outlasts it.
    must_wait: bool,
}

struct Sending {
    /// The spool has journals that no saver is known to be taking.
    is_unattended: bool,
    /// They are waited for once they have ended, or they would linger as long as this process.
    savers: Vec<Child>,
}

impl Outbox {
    pub fn new(shelf: Shelf, saver: &'static SaverProgram) -> Outbox {
        let waiting = spool::journals(&shelf);
        if waiting.iter().any(|journal| !spool::is_revision(journal)) {
            spool::set_awaited(&shelf, true);
        }
        let is_unattended = !waiting.is_empty();
        let sending = Mutex::new(Sending { is_unattended, savers: Vec::new() });
        let must_wait = std::process::id() == 1 && (is_unattended || shelf.piece(0).exists());
        Outbox { shelf, saver, journals: Mutex::default(), sending, must_wait }
    }

    /// `make` is called with a lock that [`Outbox::send`] takes too, so no journal is lost between the two.
    pub fn add(&self, make: impl FnOnce() -> Vec<u8>) {
        let mut journals = self.journals.lock();
        if journals.len() < MOST_JOURNALS {
            journals.push(make());
        }
    }

    /// Whether [`Outbox::send`] has anything to do.
    pub fn is_busy(&self) -> bool {
        let sending = self.sending.lock();
        sending.is_unattended || !sending.savers.is_empty() || !self.journals.lock().is_empty()
    }

    pub fn send(&self) -> Result<(), Refusal> {
        let sending = &mut *self.sending.lock();
        sending.savers.retain_mut(|saver| matches!(saver.try_wait(), Ok(None)));
        let journals = std::mem::take(&mut *self.journals.lock());
        let mut outcome = Ok(());
        for journal in journals {
            if journal.len() as u64 <= limit() && spool::add(&self.shelf, &journal).is_ok() {
                sending.is_unattended = true;
            } else {
                outcome = Err(Refusal::NowhereToSave);
            }
        }
        if std::mem::take(&mut sending.is_unattended) {
            let saver = self.saver.start(&self.shelf).map_err(|_| Refusal::SaverNotStarted)?;
            sending.savers.push(saver.ok_or(Refusal::SaverBusy)?);
        }
        outcome
    }

    /// When the first process of a container ends, so do its savers. It waits for them only if their work is known to
    /// last. Otherwise the journals stay in the spool, where a next run would find them.
    pub fn wait_if_first_process(&self) {
        if !self.must_wait {
            return;
        }
        let began = Instant::now();
        while self.is_busy() && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(5));
            let _ = self.send();
        }
    }
}
