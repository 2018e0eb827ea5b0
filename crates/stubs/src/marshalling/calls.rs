//! The stubs that marshal a call to native code.

use std::sync::Arc;

use claret_abi::object::{FIELDS_OFFSET, STRING_CHARS_OFFSET};
use claret_metadata::il::op;
use claret_types::{Body, Convention, LoadError, Loader, Primitive, Signature};

use super::callbacks::from_native;
use super::convert::{Direction::*, MAX_UTF8_UNITS, Sides, handle_field};
use super::emitter::{Emitted, Emitter, Place};
use super::marshaller::{Kind, Marshaller, Refusal, Text, refuse};
use super::plan::{Parameter, Plan, is_marshalling_disabled};
use super::slot::{Slot, argument, is_handle};
use crate::prelude::*;

/// The body of a P/Invoke method. In it, `ldftn` of the method itself gives the C function.
pub fn pinvoke_stub(method: Method) -> Result<Arc<Body>, LoadError> {
    let stub = Plan::for_import(method).and_then(|plan| to_native(&plan, 0, |stub| stub.method(op::LDFTN, method)));
    Ok(or_throwing(method.loader(), stub)?.finish())
}

/// The static method that stands for a `calli` to native code in this assembly, if that must marshal anything.
/// It takes the function's address after the arguments.
pub fn calli_stub(assembly: Assembly, signature: &Signature) -> Result<Option<Method>, LoadError> {
    static STUBS: Interner<(Assembly, Signature), Method> = Interner::new();
    let is_plain =
        |ty: &Type| ty.is_pointer() || !matches!(ty.primitive(), None | Some(Primitive::Bool | Primitive::Char));
    if signature.has_this
        || signature.params.iter().chain([&signature.ret]).all(is_plain)
        || is_marshalling_disabled(assembly)
    {
        return Ok(None);
    }
    let key = (assembly, signature.clone());
    if let Some(known) = STUBS.get(&key) {
        return Ok(Some(known));
    }
    let stub = match Plan::for_calli(assembly, signature) {
        Ok(plan) if plan.is_direct() => return Ok(None),
        plan => or_throwing(
            assembly.loader(),
            plan.and_then(|plan| to_native(&plan, 0, |stub| stub.ldarg(signature.params.len()))),
        )?,
    };
    let params = signature.params.iter().copied().chain([assembly.loader().core().isize]).collect();
    let signature = Signature { convention: Convention::Managed, params, ..signature.clone() };
    let method = stub.into_method(assembly.module_type()?, "calli", signature);
    Ok(Some(STUBS.publish_for(method.lifetime(), key, method)))
}

/// What cannot be marshalled is an error only when it is called.
pub fn or_throwing(loader: &'static Loader, stub: Result<Stub, Refusal>) -> Result<Stub, LoadError> {
    stub.or_else(|refusal| {
        let ((class, message), mut emitter) = (refusal.parts()?, Emitter::new(loader));
        emitter.throw(class, &message).or_else(|refusal| refusal.parts().map(drop))?;
        Ok(emitter.stub)
    })
}

/// If native code can work on an object in place, where its data is among its fields.
fn pinned_offset(parameter: &Parameter) -> Option<u32> {
    let is_number = |ty: Type| ty.primitive().is_some() || ty.is_pointer() || ty.is(&known::Decimal);
    let pins_structs = parameter.marshaller.ty.loader().library().version != Version::Net10;
    let is_in_and_out = parameter.is_in && parameter.is_out;
    match &parameter.marshaller.kind {
        _ if parameter.is_byref => None,
        Kind::String(Text::Utf16) => Some(STRING_CHARS_OFFSET - FIELDS_OFFSET),
        // .NET 10 copies an array of structs, so what the callee writes shows only if it is declared to come back.
        Kind::Array(element, _)
            if element.is_blittable() && (is_number(element.ty) || is_in_and_out || pins_structs) =>
        {
            Some(parameter.marshaller.ty.array_data_offset() - FIELDS_OFFSET)
        }
        Kind::Class(layout) if layout.is_blittable => Some(0),
        _ => None,
    }
}

impl Emitter {
    fn prepare_handle(&mut self, slot: &mut Slot) -> Emitted {
        let core = self.core();
        let (parameter, Sides { managed, native, .. }) = (slot.parameter, slot.sides);
        let ty = parameter.marshaller.ty;
        if parameter.is_out {
            if ty.is_abstract() {
                return refuse(format!("A handle that is returned cannot be of the abstract type {ty}."));
            }
            match ty.default_constructor()? {
                Some(constructor) => _ = self.method(op::NEWOBJ, constructor),
                None => {
                    self.throw(&known::MissingMethodException, &format!("{ty} has no parameterless constructor."))?;
                    self.op(op::LDNULL);
                }
            }
            let new_handle = *slot.new_handle.insert(self.temporary(ty));
            self.store(new_handle, ty);
            self.load(new_handle, ty).field(op::LDFLD, handle_field(&parameter.marshaller));
            self.store(native, core.isize);
        }
        if parameter.is_in && matches!(parameter.marshaller.kind, Kind::SafeHandle) {
            let (handle, is_counted) = *slot.borrowed.insert((self.temporary(ty), self.temporary(core.boolean)));
            self.load(managed, ty).store(handle, ty);
            self.load(handle, ty).address(is_counted);
            self.call(&known::StubHelpers::SafeHandleAddRef);
            self.store(native, core.isize);
        } else if parameter.is_in {
            self.convert(&parameter.marshaller, slot.sides, ToNative)?;
        }
        Ok(())
    }

    /// A short string goes in the frame, and leaves nothing to free. Returns the place of the pointer to pass.
    fn pass_utf8(&mut self, marshaller: &Marshaller, sides: Sides) -> Result<Place, Refusal> {
        let core = self.core();
        const BUFFER_SIZE: i32 = 256;
        let (pointer, done) = (self.temporary(core.isize), self.label());
        self.unless_null(sides.managed, core.string, |emitter| {
            emitter.length(sides.managed).ldc(BUFFER_SIZE / MAX_UTF8_UNITS);
            emitter.skip(op::BGE, |emitter| {
                emitter.ldc(BUFFER_SIZE).op(op::CONV_U).op(op::LOCALLOC);
                emitter.store(pointer, core.isize);
                let buffer = emitter.target(pointer);
                emitter.ldc(BUFFER_SIZE);
                emitter.write_string(Text::Utf8, sides.managed, buffer);
                emitter.branch(op::BR, done);
                Ok(())
            })
        })?;
        self.convert(marshaller, sides, ToNative)?;
        self.pointer(sides.native).store(pointer, core.isize);
        self.bind(done);
        Ok(pointer)
    }

    /// .NET throws out of this call when C calls a delegate that cannot be marshalled. Here that would end the process.
    fn check_callback(&mut self, ty: Type, delegate: Place) -> Emitted {
        let Some(&invoke) = ty.methods_named("Invoke")?.first() else { return Ok(()) };
        let Err(refusal) = Plan::for_delegate(invoke).and_then(|plan| from_native(&plan, invoke)) else {
            return Ok(());
        };
        let (class, message) = refusal.parts()?;
        self.unless_null(delegate, ty, |emitter| emitter.throw(class, &message))
    }

    fn pin_at_offset(&mut self, sides: Sides) -> Emitted {
        let core = self.core();
        let (array, data) = (self.temporary(core.object), self.local(core.u8.byref(), true));
        self.address(sides.managed).call(&known::ArrayWithOffset::GetArray);
        self.store(array, core.object);
        self.unless_null(array, core.object, |emitter| {
            let first = &known::MemoryMarshal::GetArrayDataReference;
            emitter.load(array, core.object).call(first).stloc(data).ldloc(data).op(op::CONV_I);
            emitter.address(sides.managed).call(&known::ArrayWithOffset::GetOffset).op(op::ADD);
            emitter.store(sides.native, core.isize);
            Ok(())
        })
    }

    /// Gives a parameter its native value. Returns its place, if that is not `slot.sides.native`.
    fn before_call(&mut self, slot: &mut Slot) -> Result<Option<Place>, Refusal> {
        let core = self.core();
        let (parameter, sides) = (slot.parameter, slot.sides);
        let marshaller = &parameter.marshaller;
        if matches!(marshaller.kind, Kind::String(_)) && parameter.is_out && !parameter.is_byref {
            return refuse("Cannot marshal a string by-value with the [Out] attribute.");
        }
        if matches!(marshaller.kind, Kind::Delegate) && parameter.is_in {
            self.check_callback(marshaller.ty, sides.managed)?;
        }
        if let Some(offset) = pinned_offset(parameter) {
            let pinned = self.local(core.u8.byref(), true);
            self.unless_null(sides.managed, marshaller.ty, |emitter| {
                let data = emitter.fields(sides.managed).at(offset);
                emitter.address(data).stloc(pinned).ldloc(pinned).op(op::CONV_I);
                emitter.store(sides.native, core.isize);
                Ok(())
            })?;
        } else if marshaller.is_blittable() {
            if parameter.is_byref {
                let pinned = self.local(marshaller.ty.byref(), true);
                self.address(sides.managed).stloc(pinned);
                return Ok(Some(Place::via_local(pinned)));
            }
        } else if is_handle(marshaller) {
            self.prepare_handle(slot)?;
        } else if matches!(marshaller.kind, Kind::String(Text::Utf8)) && !parameter.is_byref {
            return self.pass_utf8(marshaller, sides).map(Some);
        } else if let Kind::Any(text) = marshaller.kind {
            self.any_to_native(parameter, text, sides)?;
        } else if let Kind::ArrayWithOffset = marshaller.kind {
            self.pin_at_offset(sides)?;
        } else if parameter.is_in {
            self.convert(marshaller, sides, ToNative)?;
        } else if !parameter.is_byref && marshaller.has_contents() {
            self.make_room(marshaller, sides, ToNative)?;
        }
        Ok(None)
    }

    fn current_locale(&mut self) -> Place {
        let core = self.core();
        let number = self.temporary(core.i32);
        self.call(&known::CultureInfo::get_CurrentCulture).method(op::CALLVIRT, &known::CultureInfo::get_LCID);
        self.store(number, core.i32);
        number
    }

    /// `is_replaced` is for a byref or the result, as against an object whose contents come back.
    fn after_call(&mut self, slot: &Slot, is_replaced: bool) -> Emitted {
        let (Parameter { marshaller, is_in, is_out, .. }, sides) = (slot.parameter, slot.sides);
        if let Some(new_handle) = slot.new_handle {
            let field = handle_field(marshaller);
            let replace = |emitter: &mut Emitter| {
                emitter.load(new_handle, marshaller.ty).pointer(sides.native).field(op::STFLD, field);
                emitter.load(new_handle, marshaller.ty).store(sides.managed, marshaller.ty);
                Ok(())
            };
            if !is_in {
                return replace(self);
            }
            self.load(sides.managed, marshaller.ty).field(op::LDFLD, field);
            return self.pointer(sides.native).skip(op::BEQ, replace);
        }
        match marshaller.kind {
            Kind::HandleRef => {
                self.address(sides.managed).call(&known::HandleRef::get_Wrapper);
            }
            Kind::CriticalHandle => _ = self.load(sides.managed, marshaller.ty),
            _ if !is_out || marshaller.is_blittable() => return Ok(()),
            Kind::Any(_) => {
                self.any_to_managed(sides);
                return Ok(());
            }
            Kind::Custom(..) => {
                if is_replaced && *is_in {
                    self.clean_up_managed(sides);
                }
                return self.convert(marshaller, sides, ToManaged);
            }
            _ if is_replaced => return self.convert(marshaller, sides, ToManaged),
            _ if marshaller.has_contents() && pinned_offset(slot.parameter).is_none() => {
                return self.contents(marshaller, sides, ToManaged);
            }
            _ => return Ok(()),
        }
        self.call(&known::GC::KeepAlive);
        Ok(())
    }

    fn clean_up(&mut self, slots: &[&Slot]) -> Emitted {
        let core = self.core();
        for slot in slots {
            self.free(&slot.parameter.marshaller, slot.sides)?;
            if let Some((handle, is_counted)) = slot.borrowed {
                self.load(is_counted, core.boolean).skip(op::BRFALSE, |emitter| {
                    emitter.load(handle, slot.parameter.marshaller.ty);
                    emitter.call(&known::StubHelpers::SafeHandleRelease);
                    Ok(())
                })?;
            }
        }
        if self.cleanup_list.is_some() {
            self.cleanup_list().call(&known::StubHelpers::DestroyCleanupList);
        }
        Ok(())
    }
}

/// Calls the function whose address `function` pushes. The parameters start at argument `first`.
pub fn to_native(plan: &Plan, first: usize, function: impl FnOnce(&mut Stub) -> &mut Stub) -> Result<Stub, Refusal> {
    let (mut made, signature, options) = (Emitter::new(plan.module.loader()), plan.native_signature()?, plan.options);
    let emitter = &mut made;
    let core = emitter.core();
    if plan.is_direct() && !options.needs_stub() {
        function(emitter.ldargs(first..first + plan.parameters.len())).calli(signature).op(op::RET);
        return Ok(made.stub);
    }

    let mut slots = Vec::new();
    for (index, parameter) in plan.parameters.iter().enumerate() {
        let managed = argument(parameter, first + index);
        let native =
            if parameter.marshaller.is_blittable() { managed } else { emitter.temporary(parameter.native_type()?) };
        slots.push(Slot::new(emitter, plan, parameter, Sides::new(managed, native)));
    }
    let (result_type, native_type) = (plan.result.marshaller.ty, plan.result.native_type()?);
    let has_result = !result_type.is_void();
    let managed = emitter.temporary(if has_result { result_type } else { core.i32 });
    let native = if plan.result.is_direct() { managed } else { emitter.temporary(native_type) };
    let mut result = Slot::new(emitter, plan, &plan.result, Sides::new(managed, native));

    let start = emitter.offset();
    let elsewhere = slots.iter_mut().map(|slot| emitter.before_call(slot)).collect::<Result<Vec<_>, _>>()?;
    if is_handle(&plan.result.marshaller) {
        emitter.prepare_handle(&mut result)?;
    }
    let locale = options.locale.map(|index| (index, emitter.current_locale()));
    let pass_locale = |emitter: &mut Emitter, position: usize| match locale {
        Some((index, number)) if index == position => _ = emitter.load(number, core.i32),
        _ => {}
    };
    if options.sets_last_error {
        emitter.call(&known::StubHelpers::ClearLastError);
    }
    for (position, (slot, elsewhere)) in slots.iter().zip(elsewhere).enumerate() {
        pass_locale(emitter, position);
        let native = elsewhere.unwrap_or(slot.sides.native);
        match slot.parameter.is_byref {
            true => _ = emitter.address(native).op(op::CONV_I),
            false => _ = emitter.load(native, slot.parameter.native_type()?),
        }
    }
    pass_locale(emitter, slots.len());
    if options.returns_hresult && has_result {
        emitter.address(native).op(op::CONV_I);
    }
    function(emitter).calli(signature);
    if options.sets_last_error {
        emitter.call(&known::StubHelpers::SetLastError);
    }
    if options.returns_hresult {
        emitter.call(&known::Marshal::ThrowExceptionForHR);
    } else if has_result {
        emitter.store(native, native_type);
    }
    emitter.after_call(&result, true)?;
    for slot in &slots {
        if slot.parameter.is_byref && slot.parameter.is_out {
            slot.measure(emitter, plan, first)?;
        }
        emitter.after_call(slot, slot.parameter.is_byref)?;
    }

    let needs_cleanup = |slot: &Slot| slot.borrowed.is_some() || slot.parameter.marshaller.needs_freeing();
    let mut owned = Vec::from_iter(slots.iter().filter(|slot| pinned_offset(slot.parameter).is_none()));
    // A value that is returned by its address stays the callee's.
    if !matches!(plan.result.marshaller.kind, Kind::Indirect) {
        owned.push(&result);
    }
    if emitter.cleanup_list.is_some() || owned.iter().copied().any(needs_cleanup) {
        let finally = emitter.begin_finally(start);
        emitter.clean_up(&owned)?;
        emitter.end_finally(finally);
    }
    if has_result {
        emitter.load(managed, result_type);
    }
    emitter.op(op::RET);
    Ok(made.stub)
}

/// The `Invoke` of a delegate that calls the C function in its `_methodPtrAux`.
pub fn delegate_stub(invoke: Method) -> Result<Method, LoadError> {
    let stub = Plan::for_delegate(invoke)
        .and_then(|plan| to_native(&plan, 1, |stub| stub.ldarg(0).field(op::LDFLD, &known::Delegate::_methodPtrAux)));
    Ok(or_throwing(invoke.loader(), stub)?.into_method(invoke.owner(), "Invoke", invoke.signature()?.clone()))
}
