//! Application domains: creating them, crossing between them and unloading them. See docs/domains.md.

mod app_domain;
mod binding;
mod copy;
mod counterparts;
mod proxies;
mod redirect;
mod unload;

use std::sync::{Arc, OnceLock};

use claret_types::{Context, Sharing};
use claret_vm::{Domain, Hold, Stage};
use parking_lot::Mutex;

pub use app_domain::{is_replaced, name, set_data};
pub use binding::{adopt, bind_by_setup, domain_of, follow_redirect, is_main, is_visible, main_context};
pub use copy::copy_exception;
pub use proxies::{load_remote_field, remote_call, remote_field, store_remote_field};
pub use redirect::redirector;
pub use unload::{abort, is_finalized_in_domain, unload};

use crate::loading::new_lifetime;
use crate::prelude::*;
use crate::{program, threading};
use binding::{Optimization, Rules};

/// What the library has for a child domain.
#[derive(Default)]
struct Home {
    name: OnceLock<String>,
    /// Its default load context, which may be freed once the domain has been unloaded.
    context: OnceLock<Context>,
    hold: Mutex<Option<Hold>>,
    rules: Mutex<Arc<Rules>>,
    /// Held by the thread that is unloading it.
    unloading: Mutex<()>,
}

fn home(domain: &Domain) -> &Home {
    domain.local()
}

/// `None` for the default domain, which is named after the program.
pub fn child_name(domain: &Domain) -> Option<&str> {
    home(domain).name.get().map(String::as_str)
}

/// What the process's code must be able to share once it has domains.
pub fn planned_sharing() -> Sharing {
    if Optimization::of_program() == Optimization::SingleDomain { Sharing::Framework } else { Sharing::All }
}

pub fn create(cx: &Thread, name: String) -> Throws<Arc<Domain>> {
    let domain = cx.new_domain(planned_sharing()).ok_or(Fault::OutOfMemory)?;
    let home = home(&domain);
    home.name.get_or_init(|| name);
    cross(cx, &domain, || {
        let lifetime = new_lifetime(cx)?;
        *home.hold.lock() = Some(Hold::new(lifetime));
        adopt(cx, *home.context.get_or_init(|| runtime().loader.new_context(lifetime)));
        program::set_properties(cx)
    })?;
    Ok(domain)
}

/// The lifetime of a domain that the thread is inside.
pub fn lifetime(domain: &Domain) -> Lifetime {
    main_context(domain).lifetime()
}

pub fn unloaded() -> Thrown {
    exception("System.AppDomainUnloadedException", "Attempted to access an unloaded AppDomain.")
}

/// How work in another domain ended, if it did not return.
pub enum Failure<E> {
    Threw(E),
    Overflowed,
    Aborted,
    /// It did not begin, since the domain is at this stage.
    Refused(Stage),
}

/// Runs `work` in a domain. `translate` takes what that throws, while the thread is still there.
#[inline]
pub fn enter<R, E>(
    cx: &Thread,
    domain: &Arc<Domain>,
    work: impl FnOnce() -> Throws<R>,
    translate: impl FnOnce(Obj) -> E,
) -> Result<R, Failure<E>> {
    let flow = threading::suspend_flow(cx);
    let visit = || match work() {
        _ if cx.has_overflowed() => Err(Failure::Overflowed),
        Ok(result) => Ok(result),
        Err(_) if cx.is_leaving() => Err(Failure::Aborted),
        Err(thrown) => Err(Failure::Threw(translate(thrown.0))),
    };
    let outcome = cx.visit(domain, |stage| stage == Stage::Open, visit);
    threading::restore_flow(cx, flow);
    outcome.unwrap_or_else(|stage| Err(Failure::Refused(stage)))
}

/// The same for managed callers. What `work` throws is copied back; what it returns must need no copying.
pub fn cross<R>(cx: &Thread, domain: &Arc<Domain>, work: impl FnOnce() -> Throws<R>) -> Throws<R> {
    if domain.id == cx.domain().id {
        return work();
    }
    let origin = cx.domain().clone();
    let copy = |exception| cx.return_to(&origin, || copy_exception(cx, domain, exception));
    enter(cx, domain, work, copy).map_err(|failure| match failure {
        Failure::Threw(thrown) => thrown,
        Failure::Aborted => unloaded(),
        Failure::Refused(stage) => refusal(domain, stage),
        Failure::Overflowed => {
            let message = format!("A thread overflowed its stack in the domain '{}'.", app_domain::name(domain));
            exception("System.StackOverflowException", &message)
        }
    })
}

#[cold]
fn refusal(domain: &Domain, stage: Stage) -> Thrown {
    if stage != Stage::Faulted {
        return unloaded();
    }
    let message =
        format!("The domain '{}' ran out of stack or heap, and can only be unloaded.", app_domain::name(domain));
    exception("System.InvalidOperationException", &message)
}

/// Raises `ProcessExit` in each child domain.
pub fn process_exiting(cx: &Thread) {
    static RAISE: CoreMethod = CoreMethod::new("System.AppDomain", "OnProcessExit", &[]);
    for domain in runtime().domains.all().iter().filter(|domain| !domain.is_default()) {
        _ = cx.visit(domain, |stage| stage == Stage::Open, || cx.call_root(RAISE.get(), &[]));
    }
}
