//! `System.GC`, handles and finalization.

/// Wakes the finalizer thread. No managed code may run here.
pub fn finalizers_pending() {}
