//! Which object each proxy stands for, and calls through proxies.

use std::sync::{Arc, LazyLock};

use claret_abi::FieldUse;
use claret_corelib::mirrors::field_of_stub;
use claret_corelib::prelude::*;
use claret_gc::Handle;
use claret_metadata::ParamFlags;
use claret_vm::{Caller, Domain, Received, Registers, Stage, entry, portable_name};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::copy::Copier;
use super::counterparts::{self, Loading};
use super::{cross, unloaded};

struct Link {
    /// From the proxy to its object.
    handle: Handle,
    home: Arc<Domain>,
}

#[derive(Default)]
struct Links {
    /// By the proxy's address. It may have died.
    by_proxy: FxHashMap<usize, Link>,
    /// The proxy of an object in a domain, so that there is only one. Either may have died.
    by_object: FxHashMap<(usize, u32), usize>,
    /// The size at which the tables are next searched for the dead.
    next_sweep: usize,
}

static LINKS: LazyLock<Mutex<Links>> = LazyLock::new(Mutex::default);

impl Drop for Link {
    fn drop(&mut self) {
        runtime().heap.handles().free(self.handle);
    }
}

impl Links {
    fn existing(&self, object: Obj, user: &Domain) -> Option<Obj> {
        let link = self.by_proxy.get(self.by_object.get(&(object.address(), user.id))?)?;
        // SAFETY: a handle holds null or a live object.
        let proxy = unsafe { Obj::from_address(link.handle.get()) }?;
        (link.handle.dependent() == object.address() && proxy.owner() == user.owner).then_some(proxy)
    }

    fn sweep(&mut self) {
        self.by_proxy.retain(|_, link| link.handle.dependent() != 0);
        let links = &self.by_proxy;
        self.by_object.retain(|key, proxy| links.get(proxy).is_some_and(|link| link.handle.dependent() == key.0));
        self.next_sweep = 2 * self.by_object.len() + 16;
    }
}

/// Makes every proxy of a domain's objects dead.
pub(super) fn disconnect(domain: &Domain) {
    let mut links = LINKS.lock();
    links.by_proxy.retain(|_, link| link.home.id != domain.id);
    links.sweep();
}

/// A proxy's object and its domain.
pub(super) fn resolve(proxy: Obj) -> Throws<(Obj, Arc<Domain>)> {
    let found = LINKS.lock().by_proxy.get(&proxy.address()).map(|link| (link.handle.dependent(), link.home.clone()));
    // SAFETY: the proxy is alive, so its handle has kept its object.
    let found = found.and_then(|(object, home)| Some((unsafe { Obj::from_address(object) }?, home)));
    found.filter(|(_, home)| home.stage() != Stage::Unloaded).ok_or_else(unloaded)
}

/// The object's own class if the current domain has that, and else a stand-in.
fn proxy_class(cx: &Thread, class: Type) -> Throws<TypeHandle> {
    let find = |&base: &Type| Some((base, counterparts::find_type(cx, base, Loading::IfReferenced)?));
    let (base, own) = class.ancestors()?.iter().rev().find_map(find).expect("every domain has CoreLib");
    if base == class {
        return Ok(TypeHandle::of(own)?);
    }
    Ok(TypeHandle::stand_in(own, class.interfaces()?.iter().copied().map(portable_name).collect())?)
}

/// What the current domain has for a `MarshalByRefObject` of `source`, or for one of its proxies.
pub(super) fn import(cx: &Thread, object: Obj, source: &Arc<Domain>) -> Throws<Obj> {
    let (object, home) = if object.is_proxy() { resolve(object)? } else { (object, source.clone()) };
    if home.id == cx.domain().id {
        return Ok(object);
    }
    if let Some(known) = LINKS.lock().existing(object, cx.domain()) {
        return Ok(known);
    }
    let proxy = cx.new_proxy(proxy_class(cx, object.ty())?)?;
    let mut links = LINKS.lock();
    // Without a link the proxy is dead, as it must be if its domain has gone meanwhile.
    if let Some(known) = links.existing(object, cx.domain()).or((home.stage() == Stage::Unloaded).then_some(proxy)) {
        return Ok(known);
    }
    if links.by_object.len() >= links.next_sweep {
        links.sweep();
    }
    let handle = runtime().heap.handles().alloc_dependent(proxy.pinned().address(), object.pinned().address());
    links.by_proxy.insert(proxy.address(), Link { handle, home });
    links.by_object.insert((object.address(), cx.domain().id), proxy.address());
    Ok(proxy)
}

#[fcall("RemotingServices::IsTransparentProxy")]
fn is_proxy(_: &Thread, object: Option<Obj>) -> bool {
    object.is_some_and(Obj::is_proxy)
}

fn direction(method: Method, index: usize) -> ParamFlags {
    let metadata = method.assembly().metadata();
    let rows = metadata.params_of(method.token()).into_iter().flatten().filter_map(|row| metadata.param(row).ok());
    let mut own = rows.filter(|row| usize::from(row.sequence) == index + 1);
    own.next().map_or(ParamFlags::empty(), |row| row.flags & (ParamFlags::IN | ParamFlags::OUT))
}

/// The library's streams and readers fill buffers without saying so in their signatures.
fn is_filled(method: Method, index: usize) -> bool {
    let is_reader = |base: &Type| base.is(&known::Stream) || base.is(&known::TextReader);
    direction(method, index).contains(ParamFlags::OUT)
        || method.name().starts_with("Read")
            && method.owner().ancestors().is_ok_and(|bases| bases.iter().any(is_reader))
}

/// # Safety
/// `address` must be that of a word.
unsafe fn word_at(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { *(address as *const usize) }
}

/// Makes the call in the current domain. `call` is that of `method` in `caller`.
///
/// # Safety
/// `call` must have the method's signature.
unsafe fn forward(cx: &Thread, caller: &Arc<Domain>, object: Obj, method: Method, call: &Received) -> Throws<()> {
    let target = counterparts::on_class(cx, object.ty(), method)?;
    let (theirs, ours, home) = (method.signature()?, target.signature()?, cx.domain().clone());
    let room = |ty: Type| Throws::Ok(cx.push_on_side_stack(ty.shape()?.size() as usize));
    let parameters = || theirs.params.iter().zip(&ours.params).zip(call.arguments).enumerate();
    let mut arguments = Vec::with_capacity(call.arguments.len());
    // SAFETY: the caller's promise. Each value is copied to room for its own type.
    unsafe {
        let mut copier = Copier::new(cx, caller);
        for (index, ((&from, &to), &value)) in parameters() {
            arguments.push(room(to)?);
            match from.element().zip(to.element()).filter(|_| from.is_byref()) {
                None => copier.copy_value(from, value, to, arguments[index])?,
                Some((from, to)) => {
                    let variable = room(to)?;
                    *(arguments[index] as *mut usize) = variable;
                    if direction(method, index) != ParamFlags::OUT {
                        copier.copy_value(from, word_at(value), to, variable)?;
                    }
                }
            }
        }
        copier.finish()?;
        let code = if target.is_virtual() { object.override_entry(target)? } else { entry(target) };
        let result = room(ours.ret)?;
        cx.invoke(code, ours, Some(object.into()), &arguments, result, Caller::Runtime)?;
        cx.return_to(caller, || {
            let mut copier = Copier::new(cx, &home);
            for (index, ((&to, &from), &value)) in parameters() {
                match from.element().zip(to.element()) {
                    Some((from, to))
                        if theirs.params[index].is_byref() && direction(method, index) != ParamFlags::IN =>
                    {
                        copier.copy_value(from, word_at(arguments[index]), to, word_at(value))?;
                    }
                    Some(_) if from.is_array() && is_filled(method, index) => {
                        let [filled, given] = [arguments[index], value].map(|slot| Obj::from_address(word_at(slot)));
                        filled.zip(given).map_or(Ok(()), |(filled, given)| copier.copy_elements(filled, given))?;
                    }
                    _ => {}
                }
            }
            if !ours.ret.is_void() {
                copier.copy_value(ours.ret, result, theirs.ret, call.result)?;
            }
            copier.finish()
        })
    }
}

pub fn remote_call(cx: &Thread, method: Method, registers: &mut Registers) -> Throws<()> {
    let caller = cx.domain().clone();
    // SAFETY: the method's entry was called.
    unsafe {
        cx.receive(method.signature()?, registers, |call| {
            let (object, home) = resolve(call.this.ok_or(Fault::NullReference)?)?;
            cross(cx, &home, || forward(cx, &caller, object, method, &call))
        })
    }
}

/// Runs `work` in the domain of a proxy's object, with the type and the address of that one's field.
fn with_field(cx: &Thread, proxy: Obj, field: Field, work: impl FnOnce((Type, usize)) -> Throws<()>) -> Throws<()> {
    let (object, home) = resolve(proxy)?;
    cross(cx, &home, || {
        let theirs = counterparts::among_bases(cx, object.ty(), field.owner())?.field(field.name())?;
        work((theirs.ty()?, object.fields() + theirs.offset()? as usize))
    })
}

/// # Safety
/// Each address must be that of a variable of its type.
unsafe fn copy_variable(cx: &Thread, source: &Arc<Domain>, from: (Type, usize), to: (Type, usize)) -> Throws<()> {
    let mut copier = Copier::new(cx, source);
    // SAFETY: the caller's promise.
    unsafe { copier.copy_value(from.0, from.1, to.0, to.1) }?;
    copier.finish()
}

/// Brings a proxy's own field up to date from its object's.
pub fn load_remote_field(cx: &Thread, proxy: Obj, field: Field) -> Throws<()> {
    let (caller, near) = (cx.domain().clone(), (field.ty()?, proxy.fields() + field.offset()? as usize));
    with_field(cx, proxy, field, |far| {
        let home = cx.domain().clone();
        // SAFETY: both are fields.
        cx.return_to(&caller, || unsafe { copy_variable(cx, &home, far, near) })
    })
}

/// The value does not go through the proxy's own field, where another thread's load could replace it.
///
/// # Safety
/// `value` must be the address of a variable of the field's type.
pub unsafe fn store_remote_field(cx: &Thread, proxy: Obj, field: Field, value: usize) -> Throws<()> {
    let (caller, near) = (cx.domain().clone(), (field.ty()?, value));
    // SAFETY: the caller's promise.
    with_field(cx, proxy, field, |far| unsafe { copy_variable(cx, &caller, near, far) })
}

/// The helper that compiled code calls.
pub fn remote_field(cx: &Thread, proxy: Obj, field: Obj, how: i32, value: usize) -> Throws<()> {
    const LOAD: i32 = FieldUse::Load as i32;
    const STORE: i32 = FieldUse::Store as i32;
    match how {
        LOAD => load_remote_field(cx, proxy, field_of_stub(field)),
        // SAFETY: the code has put the value there.
        STORE => unsafe { store_remote_field(cx, proxy, field_of_stub(field), value) },
        _ => Err(exception(
            &known::InvalidOperationException,
            "Attempt to load field address from object in another appdomain.",
        )),
    }
}
