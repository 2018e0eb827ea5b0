//! `GC.RegisterForFullGCNotification` and its waits.

use std::time::Duration;

use claret_gc::{Awaited, Notice};

use crate::prelude::*;

/// Large objects count towards the old generation, so the higher threshold serves for both.
#[fcall("GC::_RegisterForFullGCNotification")]
fn register(_: &Thread, old: u32, large: u32) -> bool {
    runtime().heap.request_notices(Some(old.max(large)));
    true
}

#[fcall("GC::_CancelFullGCNotification")]
fn cancel(_: &Thread) -> bool {
    runtime().heap.request_notices(None);
    true
}

/// Returns a `GCNotificationStatus`.
fn wait(cx: &Thread, notice: Notice, milliseconds: i32) -> i32 {
    let limit = u64::try_from(milliseconds).map_or(Duration::MAX, Duration::from_millis);
    match cx.blocking(|| runtime().heap.await_notice(notice, limit)) {
        Awaited::Given => 0,
        Awaited::Cancelled => 2,
        Awaited::TimedOut => 3,
        Awaited::NotRequested => 4,
    }
}

#[qcall("GCInterface_WaitForFullGCApproach")]
fn wait_for_approach(cx: &Thread, milliseconds: i32) -> i32 {
    wait(cx, Notice::MajorIsNear, milliseconds)
}

#[qcall("GCInterface_WaitForFullGCComplete")]
fn wait_for_completion(cx: &Thread, milliseconds: i32) -> i32 {
    wait(cx, Notice::MajorIsOver, milliseconds)
}
