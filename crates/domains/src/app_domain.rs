//! The members of `System.AppDomain` that assume a single domain, and are replaced. `this` may be a proxy.

use std::path::PathBuf;
use std::sync::Arc;

use claret_corelib::loading::domains::{self, Optimization};
use claret_corelib::prelude::*;
use claret_corelib::{app, program};
use claret_vm::Domain;

use super::copy::copy;
use super::{create, cross, home, proxies, unload};

fn domain(cx: &Thread, this: Obj) -> Throws<Arc<Domain>> {
    if this.is_proxy() { proxies::resolve(this).map(|(_, domain)| domain) } else { Ok(cx.domain().clone()) }
}

fn required(argument: Option<Obj>, name: &str) -> Throws<Obj> {
    let missing = |cx: &Thread| {
        Err(Thrown(cx.construct(known::ArgumentNullException::new.get(), &[cx.new_string(name)?.into()])?))
    };
    argument.map_or_else(|| Thread::with_current(missing), Ok)
}

pub fn name(domain: &Domain) -> String {
    let of_program = |program: Assembly| match program.path().filter(|_| app().framework_config.is_some()) {
        Some(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        None => program.name().name.clone(),
    };
    let own = home(domain).name.get().cloned();
    own.or_else(|| program::entry_assembly().map(of_program)).unwrap_or_else(|| "DefaultDomain".into())
}

#[fcall("AppDomain::CreateDomain")]
fn create_domain(cx: &Thread, name: Option<Obj>) -> Throws<Obj> {
    let domain = create(cx, required(name, "friendlyName")?.text())?;
    let object = cross(cx, &domain, || cx.call(known::AppDomain::get_CurrentDomain.get(), &[]))?.object();
    proxies::import(cx, object.expect("each domain has one"), &domain)
}

#[fcall("AppDomain::Unload")]
fn unload_domain(cx: &Thread, object: Option<Obj>) -> Throws<()> {
    unload(cx, &domain(cx, required(object, "domain")?)?)
}

#[fcall("AppDomain::get_Id")]
fn id(cx: &Thread, this: Obj) -> Throws<u32> {
    Ok(domain(cx, this)?.id)
}

#[fcall("AppDomain::get_FriendlyName")]
fn friendly_name(cx: &Thread, this: Obj) -> Throws<Obj> {
    cx.new_string(&name(&*domain(cx, this)?))
}

#[fcall("AppDomain::IsDefaultAppDomain")]
fn is_default(cx: &Thread, this: Obj) -> Throws<bool> {
    Ok(domain(cx, this)?.is_default())
}

#[fcall("AppDomain::IsFinalizingForUnload")]
fn is_finalizing(cx: &Thread, this: Obj) -> Throws<bool> {
    Ok(domain(cx, this)?.stage() == claret_vm::Stage::Finalizing)
}

#[fcall("AppDomain::SetData")]
fn set_data_of(cx: &Thread, this: Obj, key: Option<Obj>, value: Option<Obj>) -> Throws<()> {
    let (key, origin) = (required(key, "name")?.text(), cx.domain().clone());
    cross(cx, &domain(cx, this)?, || set_data(cx, &key, copy(cx, &origin, value)?))
}

/// Some keys also configure the current domain, if that is a child.
pub fn set_data(cx: &Thread, key: &str, value: Option<Obj>) -> Throws<()> {
    const BASE: &str = "APP_CONTEXT_BASE_DIRECTORY";
    let store = |key: &str, value: Option<Obj>| {
        cx.call(known::AppContext::SetData.get(), &[cx.new_string(key)?.into(), value.into()]).map(drop)
    };
    let invalid = |what: &str| exception(&known::ArgumentException, &format!("The value of '{key}' must be {what}."));
    let text = || value.filter(|value| value.ty() == core().string).map(Obj::text).ok_or_else(|| invalid("a string"));
    let number = || cx.call(known::Convert::ToInt64.get(), &[value.into()]).map(|number| number.usize() as i64);
    let domain = cx.domain();
    match key {
        "Claret.MaxHeapBytes" if domain.is_default() => {
            return Err(exception(&known::InvalidOperationException, "The default domain's heap cannot be capped."));
        }
        _ if domain.is_default() => {}
        "Claret.MaxHeapBytes" => {
            let bytes =
                || usize::try_from(number()?).ok().filter(|&bytes| bytes > 0).ok_or_else(|| invalid("positive"));
            runtime().heap.set_limit(domain.owner, value.map(|_| bytes()).transpose()?);
        }
        "APPBASE" | BASE => {
            let given = text()?;
            let base =
                std::path::absolute(given.strip_prefix("file://").unwrap_or(&given)).map_err(|_| invalid("a path"))?;
            store(BASE, Some(cx.new_string(&base.join("").to_string_lossy())?))?;
            domains::change(domain, |setup| setup.base = Some(base));
        }
        "PRIVATE_BINPATH" => text().map(|paths| domains::change(domain, |setup| setup.private_paths = paths))?,
        "APP_CONFIG_FILE" => {
            text().map(|file| domains::change(domain, |setup| setup.config = Some(PathBuf::from(file))))?
        }
        "LOADER_OPTIMIZATION" => {
            let wanted = Optimization::from_number(number()? as u8);
            domains::change(domain, |setup| setup.optimization = wanted);
        }
        _ => {}
    }
    if key == BASE && !domain.is_default() { Ok(()) } else { store(key, value) }
}

#[fcall("AppDomain::get_RelativeSearchPath")]
fn private_paths(cx: &Thread, this: Obj) -> Throws<Option<Obj>> {
    let paths = domains::setup(&*domain(cx, this)?).private_paths;
    (!paths.is_empty()).then(|| cx.new_string(&paths)).transpose()
}

#[fcall("AppDomain::AppendPrivatePath")]
fn append_private_path(cx: &Thread, this: Obj, path: Option<Obj>) -> Throws<()> {
    domains::change(&*domain(cx, this)?, |setup| {
        let all = [setup.private_paths.clone(), path.map(Obj::text).unwrap_or_default()];
        setup.private_paths = Vec::from_iter(all.into_iter().filter(|paths| !paths.is_empty())).join(";");
    });
    Ok(())
}

#[fcall("AppDomain::ClearPrivatePath")]
fn clear_private_paths(cx: &Thread, this: Obj) -> Throws<()> {
    domain(cx, this).map(|domain| domains::change(&domain, |setup| setup.private_paths.clear()))
}

#[fcall("AppDomain::set_MonitoringIsEnabled")]
fn start_monitoring(cx: &Thread, is_enabled: bool) -> Throws<()> {
    if !is_enabled {
        return Err(resource_exception(&known::ArgumentException, "Arg_MustBeTrue", &[]));
    }
    cx.time_in(cx.domain());
    Ok(())
}

#[fcall("AppDomain::get_MonitoringSurvivedMemorySize")]
fn survived(cx: &Thread, this: Obj) -> Throws<usize> {
    let account = runtime().heap.account(domain(cx, this)?.owner);
    Ok(account.map_or_else(|| runtime().heap.counters().old, |account| account.survived))
}

#[fcall("AppDomain::get_MonitoringTotalAllocatedMemorySize")]
fn allocated(cx: &Thread, this: Obj) -> Throws<u64> {
    let account = runtime().heap.account(domain(cx, this)?.owner);
    Ok(account.map_or_else(|| runtime().heap.counters().total_allocated, |account| account.allocated))
}

/// A `TimeSpan`. The default domain answers for the whole process.
#[fcall("AppDomain::get_MonitoringTotalProcessorTime")]
fn processor_time(cx: &Thread, this: Obj) -> Throws<i64> {
    let domain = domain(cx, this)?;
    if !domain.is_default() {
        return Ok((cx.time_in(&domain).as_nanos() / 100) as i64);
    }
    Ok((claret_sys::thread::Clock::PROCESS.read().as_nanos() / 100) as i64)
}
