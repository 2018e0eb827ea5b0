//! Copying values into the current domain, by the rules of serialization but with no stream between.
//!
//! Each object is first allocated blank and filled later, so cycles work and deep graphs need no deep stack.

mod custom;

use std::sync::Arc;

use claret_abi::object::ARRAY_DATA_OFFSET;
use claret_corelib::mirrors::type_of;
use claret_corelib::prelude::*;
use claret_corelib::reflection::{assembly_object, assembly_of, method_of};
use claret_corelib::{delegates, method_object, runtime_type};
use claret_types::{FieldFlags, TypeFlags};
use claret_vm::{Domain, entry, move_with_barrier};
use rustc_hash::FxHashMap;

use super::counterparts::{self, Loading};
use super::proxies;
use custom::{Hook, Step};

/// An object's place among a copier's roots.
#[derive(Clone, Copy)]
struct Held(usize);

/// What is still to be copied, from one object to another.
enum Job {
    Fields(Held, Held),
    Elements(Held, Held),
    /// From a `SerializationInfo`.
    Members(Held, Held),
}

pub struct Copier<'a> {
    cx: &'a Thread,
    source: &'a Arc<Domain>,
    copies: FxHashMap<usize, Held>,
    /// Every object that this has met or made.
    roots: Vec<Root>,
    /// With each, whether what cannot be copied is left null, as it is in exceptions.
    jobs: Vec<(Job, bool)>,
    is_lenient: bool,
    /// What must run once the graph is whole.
    steps: Vec<Step>,
}

pub fn copy(cx: &Thread, source: &Arc<Domain>, object: Option<Obj>) -> Throws<Option<Obj>> {
    if source.id == cx.domain().id {
        return Ok(object);
    }
    let mut copier = Copier::new(cx, source);
    let copy = object.map(|object| copier.copy_object(object)).transpose()?;
    copier.finish().map(|()| copy)
}

/// If that fails, the result is the failure.
pub fn copy_exception(cx: &Thread, source: &Arc<Domain>, exception: Obj) -> Thrown {
    copy(cx, source, Some(exception)).map_or_else(|failure| failure, |copy| Thrown(copy.expect("it is not null")))
}

fn refuse(message: String) -> Thrown {
    exception(&known::SerializationException, &message)
}

fn has_base(ty: Type, classes: &[&CoreType]) -> bool {
    ty.ancestors().is_ok_and(|bases| bases.iter().any(|base| base.is_any(classes)))
}

fn is_agile(ty: Type) -> bool {
    ty.assembly().is_corelib() && has_base(ty, known::AGILE)
}

/// CoreLib's types that were serializable in .NET Framework, or that hold plain values, need no mark.
fn is_plain(ty: Type) -> bool {
    ty.assembly().is_corelib()
        && (ty.is_value_type() || has_base(ty, &[&known::EventArgs]) || ty.is(&known::AssemblyName))
}

fn check_serializable(ty: Type) -> Throws<()> {
    if ty.flags().contains(TypeFlags::SERIALIZABLE) || ty.is_enum() || is_plain(ty) {
        return Ok(());
    }
    Err(refuse(format!("Type '{ty}' in Assembly '{}' is not marked as serializable.", ty.assembly())))
}

/// Whether a value of one type is, byte for byte, one of the other.
fn has_same_bits(from: Type, to: Type) -> Throws<bool> {
    if from.is_pointer() || from.primitive().is_some() {
        return Ok(from.is_pointer() == to.is_pointer() && from.primitive() == to.primitive());
    }
    if from.is_byref_like() {
        // A span of plain data is lent for the call.
        let is_span = from.is(&known::Span) || from.is(&known::ReadOnlySpan);
        return Ok(is_span && from == to && from.arguments()[0].primitive().is_some());
    }
    let is_same_build = from == to || from.arguments().is_empty() && from.assembly().mvid() == to.assembly().mvid();
    Ok(from.is_value_type()
        && is_same_build
        && !from.contains_references()?
        && check_serializable(from).map(|()| true)?)
}

impl<'a> Copier<'a> {
    /// The thread must be inside `source`.
    pub fn new(cx: &'a Thread, source: &'a Arc<Domain>) -> Copier<'a> {
        let (copies, roots, jobs, steps) = Default::default();
        Copier { cx, source, copies, roots, jobs, is_lenient: false, steps }
    }

    fn root(&mut self, object: Obj) -> Obj {
        self.hold(object);
        object
    }

    fn hold(&mut self, object: Obj) -> Held {
        // An object and its copy are each held several times in a row.
        let recent = self.roots.len().saturating_sub(2)..self.roots.len();
        if let Some(index) = recent.into_iter().find(|&index| self.roots[index].get() == object) {
            return Held(index);
        }
        self.roots.push(Root::new(object));
        Held(self.roots.len() - 1)
    }

    fn held(&self, Held(index): Held) -> Obj {
        self.roots[index].get()
    }

    fn note_copy(&mut self, object: Obj, copy: Obj) {
        // It is found by its address, so it must not move.
        self.hold(object);
        let copy = self.hold(copy);
        self.copies.insert(object.address(), copy);
    }

    fn later(&mut self, job: fn(Held, Held) -> Job, from: Obj, to: Obj) {
        let job = job(self.hold(from), self.hold(to));
        self.jobs.push((job, self.is_lenient));
    }

    /// Completes every copy.
    pub fn finish(mut self) -> Throws<()> {
        while let Some((job, is_lenient)) = self.jobs.pop() {
            self.is_lenient = is_lenient;
            match job {
                Job::Fields(from, to) => {
                    let (from, to) = (self.held(from), self.held(to));
                    // SAFETY: each object has its own type's fields.
                    unsafe { self.copy_fields(from.ty(), from.fields(), to.ty(), to.fields()) }?
                }
                Job::Elements(from, to) => self.copy_elements(self.held(from), self.held(to))?,
                Job::Members(info, to) => self.copy_members(self.held(info), self.held(to))?,
            }
        }
        self.run_steps()
    }

    /// # Safety
    /// `at` must be the address of a `from`, and `into` that of a variable of type `to`.
    pub unsafe fn copy_value(&mut self, from: Type, at: usize, to: Type, into: usize) -> Throws<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if from.is_reference() && to.is_reference() {
                let copy = Obj::from_address(*(at as *const usize)).map(|object| self.copy_as(object, to)).transpose();
                let copy = copy.or_else(|failure| if self.is_lenient { Ok(None) } else { Err(failure) })?;
                move_with_barrier(into, &raw const copy as usize, size_of::<usize>());
            } else if has_same_bits(from, to)? {
                (at as *const u8).copy_to(into as *mut u8, from.storage()?.0 as usize);
            } else if from.is_value_type() && to.is_value_type() && from.primitive().is_none() && !from.is_byref_like()
            {
                check_serializable(from)?;
                self.copy_fields(from, at, to, into)?;
            } else {
                return Err(refuse(format!("A value of type '{from}' cannot cross to another domain.")));
            }
        }
        Ok(())
    }

    fn copy_as(&mut self, object: Obj, ty: Type) -> Throws<Obj> {
        let copy = self.copy_object(object)?;
        if copy.is_instance(TypeHandle::of(ty)?)? {
            Ok(copy)
        } else {
            Err(Fault::InvalidCast { from: copy.ty(), to: ty }.into())
        }
    }

    /// Fields are matched by name, so that the two domains may have different builds of a type.
    ///
    /// # Safety
    /// `at` and `into` must be the addresses of the two types' instance fields.
    unsafe fn copy_fields(&mut self, from: Type, at: usize, to: Type, into: usize) -> Throws<()> {
        for &class in to.ancestors()? {
            let Some(&original) = from.ancestors()?.iter().find(|it| it.name() == class.name()) else { continue };
            for &field in class.fields()?.iter().filter(|field| !field.is_static()) {
                let same_place = original.fields()?.get(field.index()).copied().filter(|it| it.name() == field.name());
                let given = same_place.map_or_else(|| original.find_field(field.name()), |found| Ok(Some(found)))?;
                let is_kept =
                    |it: &Field| !it.is_static() && !it.flags().contains(FieldFlags::NOT_SERIALIZED) && !is_trace(*it);
                let Some(given) = given.filter(is_kept) else { continue };
                let (at, into) = (at + given.offset()? as usize, into + field.offset()? as usize);
                // SAFETY: the caller's promise.
                let outcome = unsafe { self.copy_value(given.ty()?, at, field.ty()?, into) };
                outcome.or_else(|failure| if self.is_lenient { Ok(()) } else { Err(failure) })?;
            }
        }
        Ok(())
    }

    /// The arrays must be equally long.
    pub fn copy_elements(&mut self, from: Obj, to: Obj) -> Throws<()> {
        let [(ty, at, step), (to_ty, into, to_step)] = [from, to].map(|array| {
            (
                array.ty().element().expect("it is an array"),
                array.data(),
                array.method_table().component_size() as usize,
            )
        });
        let length = from.length().min(to.length());
        // SAFETY: both have that many elements of those types.
        unsafe {
            if length > 0 && has_same_bits(ty, to_ty)? {
                (at as *const u8).copy_to(into as *mut u8, length * step);
                return Ok(());
            }
            (0..length).try_for_each(|index| self.copy_value(ty, at + index * step, to_ty, into + index * to_step))
        }
    }

    fn copy_object(&mut self, object: Obj) -> Throws<Obj> {
        let (cx, ty) = (self.cx, object.ty());
        if ty == core().string {
            // Sharing one of a child's would keep its whole block after the child has gone.
            let is_lasting = [0, cx.domain().owner].contains(&object.owner());
            return if is_lasting { Ok(object) } else { cx.new_utf16_string(object.elements()) };
        }
        if object.is_proxy() || ty.is_remotable() {
            return proxies::import(cx, object, self.source);
        }
        if let Some(&known) = self.copies.get(&object.address()) {
            return Ok(self.held(known));
        }
        self.root(object);
        let copy = match () {
            () if ty.is_array() => self.blank_array(object)?,
            () if ty.is_delegate() => self.copy_delegate(object)?,
            () if is_agile(ty) => object,
            () if ty.derives_from(core().exception)? => self.blank_exception(object)?,
            () => self.reflect(object)?.map_or_else(|| self.blank_instance(object), Ok)?,
        };
        self.note_copy(object, copy);
        Ok(copy)
    }

    fn blank_array(&mut self, from: Obj) -> Throws<Obj> {
        let (ty, rank) = (TypeHandle::of(counterparts::of_type(self.cx, from.ty())?)?, from.ty().rank() as usize);
        // SAFETY: an array with bounds has a length and a lower bound for each dimension there.
        let bound = |index| unsafe { *((from.address() + ARRAY_DATA_OFFSET as usize) as *const i32).add(index) };
        let to = match from.ty().is_vector() {
            true => self.cx.new_vector(ty, from.length() as isize)?,
            false => {
                self.cx.new_array(ty, &Vec::from_iter((0..rank).map(|index| (bound(rank + index), bound(index)))))?
            }
        };
        self.later(Job::Elements, from, to);
        Ok(to)
    }

    fn blank_instance(&mut self, from: Obj) -> Throws<Obj> {
        let ty = from.ty();
        check_serializable(ty)?;
        self.run_hooks_in_source(from, Hook::Serializing)?;
        let to = match self.ask_for_members(from)? {
            Some(to) => to,
            None => {
                let is_class = |base: &&Type| !ty.is_value_type() && **base != core().object;
                ty.ancestors()?.iter().filter(is_class).try_for_each(|&base| check_serializable(base))?;
                let to = self.cx.new_object(TypeHandle::of(counterparts::of_type(self.cx, ty)?)?)?;
                self.begin(to)?;
                match ty.is_value_type() {
                    // SAFETY: a box holds a value of its type.
                    true => unsafe { self.copy_value(ty, from.fields(), to.ty(), to.fields()) }?,
                    false => self.later(Job::Fields, from, to),
                }
                to
            }
        };
        self.run_hooks_in_source(from, Hook::Serialized)?;
        Ok(to)
    }

    /// An exception always crosses: as its nearest base class that this domain has, and with its trace as text.
    fn blank_exception(&mut self, from: Obj) -> Throws<Obj> {
        let (cx, bases) = (self.cx, from.ty().ancestors()?);
        let own = bases
            .iter()
            .rev()
            .find_map(|&base| Some((base, counterparts::find_type(cx, base, Loading::IfReferenced)?)));
        let (base, own) =
            own.into_iter().find(|(_, own)| !own.is_abstract()).unwrap_or((core().exception, core().exception));
        let to = self.root(cx.new_object(TypeHandle::of(own)?)?);
        self.note_copy(from, to);
        let was_lenient = std::mem::replace(&mut self.is_lenient, true);
        // SAFETY: each has its own type's fields.
        let copied = unsafe { self.copy_fields(from.ty(), from.fields(), own, to.fields()) };
        self.is_lenient = was_lenient;
        copied?;
        if let Some(trace) = cx.call(known::Exception::get_StackTrace.get(), &[from.into()])?.object() {
            let text = format!("{}\n--- End of stack trace from another domain ---\n", trace.text());
            known::Exception::_remoteStackTraceString.set(to, Some(cx.new_string(&text)?));
        }
        if base != from.ty() {
            let message = known::Exception::_message.get(from).map(Obj::text).unwrap_or_default();
            known::Exception::_message.set(to, Some(cx.new_string(&format!("{}: {message}", from.ty()))?));
        }
        Ok(to)
    }

    fn copy_delegate(&mut self, from: Obj) -> Throws<Obj> {
        let (cx, mut all) = (self.cx, None);
        let class = TypeHandle::of(counterparts::of_type(cx, from.ty())?)?;
        let is_single = known::MulticastDelegate::_invocationCount.get(from) == 0;
        let list = (!is_single)
            .then(|| cx.call_virtual(known::Delegate::GetInvocationList.get(), from, &[]))
            .transpose()?
            .and_then(|list| list.object());
        let (list, alone) = (list.map(|list| self.root(list)), [Some(from)]);
        for &single in list.as_ref().map_or(&alone[..], Obj::elements).iter().flatten() {
            let method = counterparts::of_method(cx, delegates::method_of(single)?)?;
            let target = cx
                .call(known::Delegate::get_Target.get(), &[single.into()])?
                .object()
                .map(|it| self.copy_object(it))
                .transpose()?;
            let copy = cx.new_object(class)?;
            delegates::construct(cx, copy, target, entry(method).address())?;
            all = if all.is_some() {
                cx.call(known::Delegate::Combine.get(), &[all.into(), copy.into()])?.object()
            } else {
                Some(copy)
            };
        }
        Ok(all.expect("a delegate has a method"))
    }

    /// Types, assemblies and methods cross by name.
    fn reflect(&mut self, object: Obj) -> Throws<Option<Obj>> {
        let cx = self.cx;
        Ok(match object.ty().name() {
            _ if !object.ty().assembly().is_corelib() => None,
            "RuntimeType" => Some(runtime_type(cx, counterparts::of_type(cx, type_of(object))?)?),
            "RuntimeAssembly" => Some(assembly_object(cx, counterparts::assembly(cx, assembly_of(object))?)?),
            "RuntimeMethodInfo" | "RuntimeConstructorInfo" => {
                let method = counterparts::of_method(cx, method_of(cx, object)?)?;
                cx.call(known::RuntimeType::GetMethodBase.get(), &[method_object(cx, method)?.into()])?.object()
            }
            _ => None,
        })
    }
}

/// Whether it is one of the fields in which an exception refers to the code that it has passed through.
fn is_trace(field: Field) -> bool {
    field.owner() == core().exception
        && matches!(field.name(), "_exceptionMethod" | "_stackTrace" | "_stackTraceString")
}
