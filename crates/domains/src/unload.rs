//! Unloading a domain: its event, its threads, its finalizers, its registrations, and last its memory.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use claret_abi::MethodTable;
use claret_corelib::prelude::*;
use claret_corelib::{gc, loading, threading};
use claret_gc::Request;
use claret_vm::{Domain, Stage, is_initialized};

use super::{app_domain, home, proxies, unloaded};

/// How long each of these may take: the event's handlers, the threads' `finally` blocks, and the finalizers.
const GRACE: Duration = Duration::from_secs(2);

fn cannot_unload(domain: &Domain, reason: &str) -> Thrown {
    let message = format!("The domain '{}' cannot be unloaded: {reason}.", app_domain::name(domain));
    exception(&known::CannotUnloadAppDomainException, &message)
}

pub fn unload(cx: &Thread, domain: &Arc<Domain>) -> Throws<()> {
    if domain.is_default() {
        return Err(cannot_unload(domain, "it is the default domain"));
    }
    if cx.is_inside(domain) {
        return unload_from_inside(cx, domain);
    }
    let _alone = cx.blocking(|| home(domain).unloading.lock());
    if domain.stage() == Stage::Unloaded {
        return Err(unloaded());
    }
    let (is_cheap, has_handles) =
        cx.in_default_domain(|| close(cx, domain)).map_err(|reason| cannot_unload(domain, reason))?;
    // CoreLib's other handles may be serving the process, so they are closed only once they prove unreachable. Old ones
    // wait for the next major collection.
    if is_cheap || has_handles {
        // The collector's own frames would find the words that the domain's have left.
        claret_vm::scrub_stack();
        cx.collect(if is_cheap { Request::Full } else { Request::Minor });
    }
    if has_handles {
        gc::await_finalizers(cx, Some(GRACE));
    }
    Ok(())
}

/// Aborts the threads that are in a child domain, and then opens it again.
pub fn abort(cx: &Thread, domain: &Domain) -> Throws<()> {
    let refuse = |reason| {
        let message = format!("The threads of the domain '{}' cannot be aborted: {reason}.", app_domain::name(domain));
        exception(&known::InvalidOperationException, &message)
    };
    if domain.is_default() || cx.is_inside(domain) {
        return Err(refuse(if domain.is_default() { "it is the default domain" } else { "this thread is inside it" }));
    }
    let _alone = cx.blocking(|| home(domain).unloading.lock());
    match domain.stage() {
        Stage::Unloaded => Ok(()),
        stage => evict(cx, domain).map(|()| domain.set_stage(stage.min(Stage::Faulted))).map_err(refuse),
    }
}

/// Another thread does the work, and aborts this one.
fn unload_from_inside(cx: &Thread, domain: &Arc<Domain>) -> Throws<()> {
    let doomed = domain.clone();
    threading::spawn("Domain unloader", 0, None, move |cx| _ = unload(cx, &doomed)).map_err(|_| Fault::OutOfMemory)?;
    if cx.domain().id == domain.id { threading::sleep_for(cx, 2 * GRACE) } else { Ok(()) }
}

/// Returns whether a full collection would be cheap now, and whether the domain has left handles open.
fn close(cx: &Thread, domain: &Arc<Domain>) -> Result<(bool, bool), &'static str> {
    raise_event(cx, domain);
    evict(cx, domain)?;
    let is_own = |table: &MethodTable| {
        // SAFETY: it is an object's method table.
        let class = unsafe { TypeHandle::from_address(std::ptr::from_ref(table) as usize) }.ty();
        // The process keeps no file open for itself.
        gc::is_finalized_in_domain(class) || class.is(&known::SafeFileHandle)
    };
    let take = || runtime().heap.take_finalizable(domain.owner, is_own);
    let (objects, mut has_others) = take();
    if !objects.is_empty() {
        // SAFETY: nothing has collected since they were taken.
        let objects = objects.into_iter().filter_map(|address| unsafe { Obj::from_address(address) });
        finalize(cx, domain, objects.map(Root::new).collect());
        evict(cx, domain)?;
        // What the finalizers made is not finalized.
        has_others = take().1;
    }
    cancel_timers(cx, domain)
        .and_then(|()| cancel_waits(cx, domain))
        .map_err(|_| "there is no memory to cancel its timers")?;
    loading::release_contexts(domain);
    let is_cheap = cx.release_domain(domain).map_err(|_| "a thread is still inside it")?;
    proxies::disconnect(domain);
    let (lifetime, survived) =
        (super::lifetime(domain), runtime().heap.account(domain.owner).map_or(0, |it| it.survived));
    claret_vm::add_pressure(lifetime, survived);
    home(domain).hold.lock().take();
    Ok((is_cheap, has_others))
}

/// Runs `work` in the domain, on another thread so that it can be aborted, and waits a while for it.
fn run_with_grace(cx: &Thread, domain: &Arc<Domain>, work: impl FnOnce(&Thread) + Send + 'static) {
    let (domain, (finished, done)) = (domain.clone(), mpsc::channel());
    let run = move |cx: &Thread| {
        _ = cx.visit(&domain, |stage| stage <= Stage::Finalizing, || work(cx));
        _ = finished.send(());
    };
    if threading::spawn("Domain unloader", 0, None, run).is_ok() {
        _ = cx.blocking(|| done.recv_timeout(GRACE));
    }
}

fn raise_event(cx: &Thread, domain: &Arc<Domain>) {
    let subscribed = || {
        known::AppDomain::s_domain
            .get_static()
            .ok()?
            .and_then(|object| Some((object, known::AppDomain::DomainUnload.get(object)?)))
    };
    let raise = move |cx: &Thread| {
        let Some((object, handlers)) = subscribed() else { return Ok(()) };
        cx.initialize(known::EventArgs::Empty.field().owner())?;
        let arguments = [handlers.into(), object.into(), known::EventArgs::Empty.get_static()?.into()];
        cx.call(handlers.ty().method("Invoke", 2)?, &arguments).map(drop)
    };
    if cx.visit(domain, |stage| stage == Stage::Open, || subscribed().is_some()) == Ok(true) {
        // A handler that throws does not stop the unloading.
        run_with_grace(cx, domain, move |cx| _ = raise(cx));
    }
}

/// Aborts threads until none is left inside.
fn evict(cx: &Thread, domain: &Domain) -> Result<(), &'static str> {
    let (began, mut pause) = (Instant::now(), Duration::from_micros(20));
    domain.set_stage(Stage::Aborting);
    while cx.abort_threads(domain, threading::nudge) {
        if began.elapsed() > 2 * GRACE {
            return Err("a thread will not leave it, and may be in native code");
        } else if began.elapsed() > GRACE {
            domain.set_stage(Stage::Evicting);
        }
        cx.blocking(|| std::thread::sleep(pause));
        pause = (2 * pause).min(Duration::from_millis(10));
    }
    Ok(())
}

fn finalize(cx: &Thread, domain: &Arc<Domain>, objects: Vec<Root>) {
    domain.set_stage(Stage::Finalizing);
    run_with_grace(cx, domain, move |cx| {
        for object in objects.iter().take_while(|_| !cx.is_leaving()) {
            // As with the event, an exception changes nothing.
            _ = cx.call_virtual(known::Object::Finalize.get(), object.get(), &[]);
        }
    });
}

/// The objects of a linked list.
fn chain(first: Option<Obj>, next: &CoreField<Reference>) -> impl Iterator<Item = Obj> {
    std::iter::successors(first, |&node| next.get(node))
}

fn cancel_timers(cx: &Thread, domain: &Domain) -> Throws<()> {
    let Some(queues) = known::TimerQueue::Instances
        .get_static()?
        .filter(|_| is_initialized(known::TimerQueue::Instances.field().owner()))
    else {
        return Ok(());
    };
    for queue in queues.elements::<Option<Obj>>().iter().copied().flatten() {
        cx.call(known::Lock::Enter.get(), &[known::TimerQueue::SharedLock.get(queue).into()])?;
        let timers = [&known::TimerQueue::_shortTimers, &known::TimerQueue::_longTimers]
            .into_iter()
            .flat_map(|list| chain(list.get(queue), &known::TimerQueueTimer::_next));
        let own = Vec::from_iter(timers.filter(|timer| timer.owner() == domain.owner).map(Root::new));
        cx.call(known::Lock::Exit.get(), &[known::TimerQueue::SharedLock.get(queue).into()])?;
        own.iter()
            .try_for_each(|timer| cx.call(known::TimerQueueTimer::Dispose.get(), &[timer.get().into()]).map(drop))?;
    }
    Ok(())
}

/// Those of `ThreadPool.RegisterWaitForSingleObject`.
fn cancel_waits(cx: &Thread, domain: &Domain) -> Throws<()> {
    let threads = chain(
        known::PortableThreadPool::ThreadPoolInstance
            .get_static()?
            .and_then(|pool| known::PortableThreadPool::_waitThreadsHead.get(pool)),
        &known::WaitThreadNode::Next,
    )
    .filter_map(|node| known::WaitThreadNode::Thread.get(node));
    let waits = threads
        .filter_map(|thread| known::WaitThread::_registeredWaits.get(thread))
        .flat_map(|waits| (0..waits.length()).map(move |index| waits.elements::<Option<Obj>>()[index]));
    let own = Vec::from_iter(waits.flatten().filter(|wait| wait.owner() == domain.owner).map(Root::new));
    own.iter().try_for_each(|wait| {
        cx.call(known::RegisteredWaitHandle::Unregister.get(), &[wait.get().into(), None::<Obj>.into()]).map(drop)
    })
}
