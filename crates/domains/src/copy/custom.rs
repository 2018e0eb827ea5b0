//! Types that take part in their own copying: `ISerializable`, `IObjectReference` and the callbacks.

use std::sync::Arc;

use claret_corelib::mirrors::type_of;
use claret_corelib::prelude::*;
use claret_corelib::reflection::store_value;
use claret_corelib::runtime_type;
use claret_vm::Word;

use super::{Copier, Held, Job, is_plain};
use crate::counterparts;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Serializing,
    Serialized,
    Deserializing,
    Deserialized,
}

pub(super) enum Step {
    /// Gives an object its `SerializationInfo`.
    Construct(Held, Held),
    Notify(Held),
}

/// The registers of a `StreamingContext` whose state is `CrossAppDomain`.
fn context() -> [Word; 2] {
    [None::<Obj>.into(), 0x80.into()]
}

fn implements(object: Obj, method: &CoreMethod) -> Throws<bool> {
    object.is_instance(TypeHandle::of(method.get().owner())?)
}

/// The methods of a class that are marked `[OnSerializing]` and so on, its base classes' first.
fn hooks(class: Type) -> Throws<Arc<[(Hook, Method)]>> {
    static KNOWN: Interner<Type, Arc<[(Hook, Method)]>> = Interner::new();
    const ATTRIBUTES: [(Hook, &str); 4] = [
        (Hook::Serializing, "System.Runtime.Serialization.OnSerializingAttribute"),
        (Hook::Serialized, "System.Runtime.Serialization.OnSerializedAttribute"),
        (Hook::Deserializing, "System.Runtime.Serialization.OnDeserializingAttribute"),
        (Hook::Deserialized, "System.Runtime.Serialization.OnDeserializedAttribute"),
    ];
    if let Some(known) = KNOWN.get(&class) {
        return Ok(known);
    }
    let mut found = Vec::new();
    for base in class
        .ancestors()?
        .iter()
        .filter(|base| base.is_reference() && class.is_reference() && !base.assembly().is_corelib())
    {
        for &method in base.methods()?.iter().filter(|method| !method.is_static()) {
            found.extend(
                ATTRIBUTES.iter().filter(|(_, name)| method.has_attribute(name)).map(|&(hook, _)| (hook, method)),
            );
        }
    }
    Ok(KNOWN.publish_for(class.lifetime(), class, found.into()))
}

fn run_hooks(cx: &Thread, object: Obj, wanted: Hook) -> Throws<()> {
    let [extra, state] = context();
    let hooks = hooks(object.ty())?;
    let mut methods = hooks.iter().filter(|(hook, _)| *hook == wanted);
    methods.try_for_each(|&(_, method)| cx.call(method, &[object.into(), extra, state]).map(drop))
}

fn new_info(cx: &Thread, class: Type) -> Throws<Obj> {
    // It is in a library of its own, and has no state.
    let converter = known::FormatterConverter.find(runtime().loader)?;
    cx.construct(
        known::SerializationInfo::new.get(),
        &[runtime_type(cx, class)?.into(), cx.new_object(TypeHandle::of(converter)?)?.into()],
    )
}

/// The names and values in a `SerializationInfo`, which keeps them alive.
fn members(info: Obj) -> impl Iterator<Item = (Obj, Option<Obj>)> {
    let [names, values] = [&known::SerializationInfo::_names, &known::SerializationInfo::_values]
        .map(|field| field.get(info).expect("its constructor makes the arrays"));
    let count = known::SerializationInfo::_count.get(info) as usize;
    let element = |array: Obj, index: usize| array.elements::<Option<Obj>>()[index];
    (0..count).filter_map(move |index| Some((element(names, index)?, element(values, index))))
}

fn construct(cx: &Thread, object: Obj, info: Obj) -> Throws<()> {
    let [extra, state] = context();
    if let Some(constructor) = object.ty().overload(".ctor", &["SerializationInfo", "StreamingContext"])? {
        return cx.call_virtual(constructor, object, &[info.into(), extra, state]).map(drop);
    }
    // Another type may describe its objects as ones of this, by the names of its fields.
    for (name, value) in members(info) {
        if let Some(field) = object.ty().field(&name.text()).ok().filter(|field| !field.is_static()) {
            // SAFETY: it is one of the object's fields.
            unsafe { store_value(cx, field.ty()?, object.fields() + field.offset()? as usize, value) }?;
        }
    }
    Ok(())
}

impl Copier<'_> {
    pub(super) fn run_hooks_in_source(&self, object: Obj, hook: Hook) -> Throws<()> {
        if hooks(object.ty())?.is_empty() { Ok(()) } else { self.in_source(|| run_hooks(self.cx, object, hook)) }
    }

    fn in_source<R>(&self, work: impl FnOnce() -> Throws<R>) -> Throws<R> {
        self.cx.return_to(self.source, work).map_err(|thrown| super::copy_exception(self.cx, self.source, thrown.0))
    }

    /// For a blank object that is about to be filled.
    pub(super) fn begin(&mut self, object: Obj) -> Throws<()> {
        if !hooks(object.ty())?.is_empty()
            || implements(object, &known::IDeserializationCallback::OnDeserialization)? && object.ty().is_reference()
        {
            let held = self.hold(object);
            self.steps.push(Step::Notify(held));
            run_hooks(self.cx, object, Hook::Deserializing)?;
        }
        Ok(())
    }

    /// The copy, still blank, of an object that lists its own members. `None` for any other.
    pub(super) fn ask_for_members(&mut self, from: Obj) -> Throws<Option<Obj>> {
        let (cx, [extra, state]) = (self.cx, context());
        if is_plain(from.ty()) || !implements(from, &known::ISerializable::GetObjectData)? {
            return Ok(None);
        }
        let info = self.in_source(|| {
            let info = new_info(cx, from.ty())?;
            cx.call_virtual(known::ISerializable::GetObjectData.get(), from, &[info.into(), extra, state]).map(|_| info)
        })?;
        let class = counterparts::of_type(
            cx,
            known::SerializationInfo::_rootType.get(self.root(info)).map_or(from.ty(), type_of),
        )?;
        let to = self.root(cx.new_object(TypeHandle::of(class)?)?);
        // What an `IObjectReference` stands for is needed now, so it is copied by itself.
        let mut alone = implements(to, &known::IObjectReference::GetRealObject)?.then(|| Copier::new(cx, self.source));
        let copier = alone.as_mut().unwrap_or(self);
        copier.begin(to)?;
        copier.later(Job::Members, info, to);
        let Some(alone) = alone else { return Ok(Some(to)) };
        alone.finish()?;
        Ok(Some(
            cx.call_virtual(known::IObjectReference::GetRealObject.get(), to, &[extra, state])?
                .object()
                .ok_or(Fault::NullReference)?,
        ))
    }

    pub(super) fn copy_members(&mut self, info: Obj, to: Obj) -> Throws<()> {
        let own = self.root(new_info(self.cx, to.ty())?);
        let step = Step::Construct(self.hold(to), self.hold(own));
        self.steps.push(step);
        for (name, value) in members(info) {
            let value = value.map(|value| self.copy_object(value)).transpose();
            let value = value.or_else(|failure| if self.is_lenient { Ok(None) } else { Err(failure) })?;
            self.cx.call(known::SerializationInfo::AddValue.get(), &[own.into(), name.into(), value.into()])?;
        }
        Ok(())
    }

    /// An object is met after those that hold it, so the latest go first.
    pub(super) fn run_steps(&self) -> Throws<()> {
        let (cx, steps) = (self.cx, || self.steps.iter().rev());
        for step in steps() {
            if let Step::Construct(object, info) = *step {
                construct(cx, self.held(object), self.held(info))?;
            }
        }
        for step in steps() {
            if let Step::Notify(object) = *step {
                let object = self.held(object);
                run_hooks(cx, object, Hook::Deserialized)?;
                if implements(object, &known::IDeserializationCallback::OnDeserialization)? {
                    cx.call_virtual(
                        known::IDeserializationCallback::OnDeserialization.get(),
                        object,
                        &[None::<Obj>.into()],
                    )?;
                }
            }
        }
        Ok(())
    }
}
