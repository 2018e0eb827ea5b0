//! What the program's threads do for the debugger as they run.

use claret_engine::watch::Source;
use claret_vm::{Obj, Observer, Root, Thread};
use emmy_dap_types::types::{ExceptionBreakMode, StoppedEventReason};

use crate::breakpoints::{ALL_EXCEPTIONS, Target, USER_UNHANDLED};
use crate::client;
use crate::state::{STATE, State};
use crate::stepping::{self, Kind};
use crate::stops::{self, Reason};
use crate::time_limit::IS_EVALUATING;

pub struct Debugger;

fn stop_for(cx: &Thread, exception: Obj, mode: ExceptionBreakMode, applies: impl Fn(&State) -> bool) {
    let exception = Some((Root::new(exception), mode));
    stops::stop(cx, Reason { exception, ..Reason::new(cx, StoppedEventReason::Exception) }, applies);
}

impl State {
    fn breaks_on(&self, filter: &str, exception: Obj) -> bool {
        self.exception_filters.iter().any(|each| each.takes(filter, exception.ty()))
    }
}

impl Observer for Debugger {
    fn reached(&self, cx: &Thread) {
        let Some(frame) =
            cx.stack_frames(1).pop().map(claret_inspect::resumable::as_written).filter(|_| !IS_EVALUATING.get())
        else {
            return;
        };
        let Some(source) = Source::of(frame.frame.method) else { return };
        let mut hit = STATE.lock().armed.get(&(source, frame.frame.il_offset)).cloned().unwrap_or_default();
        hit.retain(|breakpoint| breakpoint.stops(cx, &frame));
        let step = stepping::reached(cx, &frame, source);
        let kind = match (hit.first().map(|breakpoint| &breakpoint.wanted.target), step) {
            (Some(Target::Line(..)), _) => StoppedEventReason::Breakpoint,
            (Some(Target::Function(_)), _) => StoppedEventReason::String("function breakpoint".into()),
            (None, Some(Kind::Entry)) => StoppedEventReason::Entry,
            (None, Some(_)) => StoppedEventReason::Step,
            (None, None) => return,
        };
        let breakpoints = Vec::from_iter(hit.iter().map(|breakpoint| breakpoint.id));
        let applies = |state: &State| {
            state.breakpoints.iter().any(|each| hit.iter().any(|own| own.id == each.id))
                || step.is_some() && state.step.as_ref().is_some_and(|step| step.is_on(cx.managed_id()))
        };
        stops::stop(cx, Reason { breakpoints, ..Reason::new(cx, kind) }, applies);
    }

    fn broke(&self, cx: &Thread, exception: Option<Obj>) {
        match exception {
            _ if IS_EVALUATING.get() => {}
            Some(exception) => stop_for(cx, exception, ExceptionBreakMode::Unhandled, |_| true),
            None => stops::stop(cx, Reason::new(cx, StoppedEventReason::Pause), |_| true),
        }
    }

    fn found_handler(&self, cx: &Thread, exception: Obj, fp: usize) {
        let state = STATE.lock();
        if state.exception_filters.is_empty() || IS_EVALUATING.get() {
            return;
        }
        let (mut passes_own, mut is_caught_by_own) = (false, false);
        for frame in cx.stack_frames(usize::MAX).iter().take_while(|frame| frame.fp <= fp) {
            let is_own = Source::of(frame.frame.method).is_some_and(|source| state.is_own(source));
            passes_own |= is_own;
            is_caught_by_own = is_own && frame.fp == fp;
        }
        let (filter, mode) =
            if state.breaks_on(ALL_EXCEPTIONS, exception) && (passes_own || !state.options.just_my_code) {
                (ALL_EXCEPTIONS, ExceptionBreakMode::Always)
            } else if passes_own && !is_caught_by_own {
                (USER_UNHANDLED, ExceptionBreakMode::UserUnhandled)
            } else {
                return;
            };
        drop(state);
        stop_for(cx, exception, mode, |state| state.breaks_on(filter, exception));
    }

    fn let_out(&self, cx: &Thread, exception: Obj) {
        if !IS_EVALUATING.get() {
            stop_for(cx, exception, ExceptionBreakMode::UserUnhandled, |state| {
                state.breaks_on(USER_UNHANDLED, exception)
            });
        }
    }

    fn logged(&self, cx: &Thread, message: &str) {
        client::print(cx, message.into());
    }
}
