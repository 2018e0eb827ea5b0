//! Threads that help with a collection. They start when they are first needed, and nothing waits for one to arrive.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

type Job = &'static (dyn Fn() + Sync);

#[derive(Default)]
struct Board {
    job: Option<Job>,
    /// How many more may join it.
    places: usize,
    working: usize,
    threads: usize,
    is_dismissed: bool,
}

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    posted: Condvar,
}

#[derive(Default)]
pub struct Crew(Arc<Shared>);

/// Takes the job down, and waits for those that are still in it.
struct Closing<'a>(&'a Shared);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        let mut board = self.0.board.lock();
        (board.job, board.places) = (None, 0);
        while board.working > 0 {
            MutexGuard::unlocked(&mut board, std::thread::yield_now);
        }
    }
}

impl Crew {
    /// Runs `job` on this thread, and on up to `helpers` others if they come before it is done here. One thread at a time may
    /// call it.
    pub fn run(&self, helpers: usize, job: &(dyn Fn() + Sync)) {
        let mut board = self.0.board.lock();
        // SAFETY: `Closing` sees that no thread has the job once this function is left.
        board.job = Some(unsafe { std::mem::transmute::<&(dyn Fn() + Sync), Job>(job) });
        board.places = helpers;
        let missing = helpers.saturating_sub(board.threads);
        board.threads += missing;
        drop(board);
        let _closing = Closing(&self.0);
        self.0.posted.notify_all();
        for _ in 0..missing {
            let shared = self.0.clone();
            // With fewer threads, it only takes longer.
            let _ = std::thread::Builder::new()
                .name("Claret marker".into())
                .stack_size(256 << 10)
                .spawn(move || serve(&shared));
        }
        job();
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.0.board.lock().is_dismissed = true;
        self.0.posted.notify_all();
    }
}

fn serve(shared: &Shared) {
    let mut board = shared.board.lock();
    while !board.is_dismissed {
        let Some(job) = board.job.filter(|_| board.places > 0) else {
            shared.posted.wait(&mut board);
            continue;
        };
        board.places -= 1;
        board.working += 1;
        // The others would wait for its share of the work for ever.
        if MutexGuard::unlocked(&mut board, || std::panic::catch_unwind(std::panic::AssertUnwindSafe(job))).is_err() {
            std::process::abort();
        }
        board.working -= 1;
        // It has found the job done.
        board.places = 0;
    }
}
