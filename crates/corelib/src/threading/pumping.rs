//! Waits that a `SynchronizationContext` has asked to make itself, so that it can do other work meanwhile.
//!
//! CoreLib does this for wait handles. Monitors and `Join` have no handle, so each such wait gets an event.

use std::sync::Arc;

use super::parker::{Parker, Patience};
use super::thread::{parker, synchronization_context};
use super::wait_handles::WAIT_TIMEOUT;
use super::waitable::{Handle, Kind, table};
use crate::prelude::*;

pub struct Pump {
    context: Root,
    event: Handle,
}

/// What the thread is to wait with now. A context may run code that waits too, so each of its waits has its own.
pub fn waiter(cx: &Thread) -> Arc<Parker> {
    match synchronization_context(cx) {
        Some(context) if known::SynchronizationContext::_requireWaitNotification.get(context) => {
            let event = table().create(Kind::Event { is_set: false, is_manual: false });
            Arc::new(Parker::pumping(Pump { context: Root::new(context), event }))
        }
        _ => parker(cx).clone(),
    }
}

impl Pump {
    pub fn wake(&self) {
        // The program has seen the handle, and may have closed it.
        _ = table().set_event(self.event, true);
    }

    /// Returns false if time ran out.
    pub fn wait(&self, cx: &Thread, patience: Patience) -> Throws<bool> {
        let handles = cx.new_vector_of(core().isize, &[self.event])?;
        let arguments = [handles.into(), false.into(), patience.milliseconds_left().into()];
        Ok(cx.call_virtual(known::SynchronizationContext::Wait.get(), self.context.get(), &arguments)?.i32()
            != WAIT_TIMEOUT)
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        _ = table().close(self.event);
    }
}
