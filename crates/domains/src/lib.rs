//! Application domains: creating them, crossing between them and unloading them. See docs/domains.md.

mod app_domain;
mod copy;
mod counterparts;
mod crossings;
mod proxies;
mod redirect;
mod unload;

use std::sync::{Arc, OnceLock};

use claret_corelib::loading::domains::{self, planned_sharing};
use claret_corelib::loading::new_lifetime;
use claret_corelib::prelude::*;
use claret_corelib::{program, threading};
use claret_vm::{Domain, Hold, Stage};
use parking_lot::Mutex;

pub use claret_corelib::loading::domains::{domain_of, is_visible, lifetime, main_context};

pub use app_domain::{name, set_data};
pub use crossings::DomainCrossings;
pub use unload::{abort, unload};

/// What a child domain has, besides its way of loading.
#[derive(Default)]
struct Home {
    name: OnceLock<String>,
    hold: Mutex<Option<Hold>>,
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

pub fn create(cx: &Thread, name: String) -> Throws<Arc<Domain>> {
    let domain = cx.new_domain(planned_sharing()).ok_or(Fault::OutOfMemory)?;
    let home = home(&domain);
    home.name.get_or_init(|| name);
    cross(cx, &domain, || {
        let lifetime = new_lifetime(cx)?;
        *home.hold.lock() = Some(Hold::new(lifetime));
        domains::create_main_context(cx, lifetime);
        program::set_properties(cx)
    })?;
    Ok(domain)
}

pub fn unloaded() -> Thrown {
    exception(&known::AppDomainUnloadedException, "Attempted to access an unloaded AppDomain.")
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
    let copy = |exception| cx.return_to(&origin, || copy::copy_exception(cx, domain, exception));
    enter(cx, domain, work, copy).map_err(|failure| match failure {
        Failure::Threw(thrown) => thrown,
        Failure::Aborted => unloaded(),
        Failure::Refused(stage) => refusal(domain, stage),
        Failure::Overflowed => {
            let message = format!("A thread overflowed its stack in the domain '{}'.", app_domain::name(domain));
            exception(&known::StackOverflowException, &message)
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
    exception(&known::InvalidOperationException, &message)
}
