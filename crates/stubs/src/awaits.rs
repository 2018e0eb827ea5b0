//! Runtime-async methods, rewritten as ordinary IL so that every tier runs them alike. See docs/async.md.
//!
//! Such a method becomes three. Its *entry* returns a task. Its *resumable* body returns the bare result, and takes a
//! *link* as its last argument: on the way in that holds the frame to go on from, if any, and on the way out the
//! frame that it has left, if it has been suspended. Its *resumer* is how CoreLib calls that body again.
//!
//! A virtual method that returns a task, async or not, may have a *dispatcher*, which is called as a resumable body is.

mod analysis;
mod dispatch;
mod frame;
mod points;
mod rewrite;

use std::any::Any;
use std::sync::{Arc, OnceLock};

use claret_metadata::MethodImplFlags;
use claret_metadata::il::op;
use claret_types::{Body, BodySource, Field, LoadError, MethodKind, Signature};

pub use dispatch::resumable_override;

use crate::prelude::*;

type Made<T> = Result<T, LoadError>;

/// The name of the kind of task that a method returns, as the methods of `Entries` have it.
fn task_kind(method: Method) -> Option<&'static str> {
    let result = method.definition().signature().ok()?.ret.definition();
    let kinds = [
        (&net11::Task, "Task"),
        (&net11::TaskOfT, "TaskOf"),
        (&net11::ValueTask, "ValueTask"),
        (&net11::ValueTaskOfT, "ValueTaskOf"),
    ];
    kinds.into_iter().find(|(class, _)| result.is(class)).map(|(_, name)| name)
}

fn is_marked(method: Method) -> bool {
    method.impl_flags().contains(MethodImplFlags::ASYNC) && method.loader().library().version != Version::Net10
}

/// The mark has no effect on any other method outside CoreLib.
pub fn is_async(method: Method) -> bool {
    is_marked(method) && method.il().is_some() && task_kind(method).is_some()
}

/// For those that choose a body by the answer. Every tier must get the same one, so a signature that cannot be loaded
/// now is an error.
pub(crate) fn is_surely_async(method: Method) -> Made<bool> {
    Ok(is_marked(method) && method.definition().signature().map(|_| is_async(method))?)
}

/// One of CoreLib's, such as `Await`, which returns no task and suspends its caller.
pub fn is_helper(method: Method) -> bool {
    is_marked(method) && method.owner().is(&net11::AsyncHelpers) && task_kind(method).is_none()
}

/// What its `ret` takes.
fn result_of(method: Method) -> Made<Type> {
    let declared = method.signature()?.ret;
    Ok(if is_helper(method) {
        declared
    } else {
        declared.arguments().first().copied().unwrap_or(method.loader().core().void)
    })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Resumable = 1,
    Resumer = 2,
    Dispatcher = 3,
}

/// An async method as it is now. If hot reload changes it, its suspended calls must go on in the body that they left.
#[derive(Clone)]
struct Edition {
    whole: Method,
    /// For one that may be edited, its body and the address of that IL.
    kept: Option<(usize, Arc<Body>)>,
}

/// What stack traces and debuggers need to know of a resumable body.
pub struct Outline {
    /// Offsets in it, each with the one that it stands for in the method.
    offsets: Vec<(u32, u32)>,
    /// In the method, by a frame's state less 1. The body stops there as it leaves, and as it comes back.
    pub awaits: Vec<u32>,
    /// The local that has its frame, once it has been suspended.
    pub frame: usize,
    /// By a frame's state less 1, the arguments and locals that it has, each with the fields that lead to it.
    pub kept: Vec<Vec<(usize, Vec<Field>)>>,
}

struct Part {
    edition: Edition,
    role: Role,
    outline: OnceLock<Outline>,
}

impl BodySource for Part {
    fn body(&self, _: Method) -> Made<Arc<Body>> {
        match self.role {
            Role::Resumer => return resumer(&self.edition),
            Role::Dispatcher => return dispatch::dispatcher(self.edition.whole),
            Role::Resumable => {}
        }
        let (body, outline) = rewrite::resumable(&self.edition)?;
        self.outline.get_or_init(|| outline);
        Ok(body)
    }

    fn is_slight(&self) -> bool {
        self.role == Role::Dispatcher
    }
}

impl Edition {
    fn current(whole: Method) -> Made<Edition> {
        let il = || whole.il().filter(|_| whole.assembly().is_editable()).map(|code| code.as_ptr() as usize);
        loop {
            let before = il();
            let kept = before.map(|_| whole.body()).transpose()?.flatten();
            if il() == before {
                return Ok(Edition { whole, kept: before.zip(kept) });
            }
        }
    }

    fn body(&self) -> Made<Arc<Body>> {
        match &self.kept {
            Some((_, body)) => Ok(body.clone()),
            None => {
                self.whole.body()?.ok_or_else(|| LoadError::invalid_program(format!("{} has no body.", self.whole)))
            }
        }
    }

    fn part(&self, role: Role) -> Made<Method> {
        static PARTS: Interner<(Method, Role, usize), Method> = Interner::new();
        let (whole, key) = (self.whole, (self.whole, role, self.kept.as_ref().map_or(0, |kept| kept.0)));
        if let Some(part) = PARTS.get(&key) {
            return Ok(part);
        }
        let (own, link) = (whole.signature()?, net11::Continuation.find(whole.loader())?);
        let signature = match role {
            Role::Resumable | Role::Dispatcher => {
                Signature::new(own.has_this, result_of(whole)?, [&own.params[..], &[link.byref()]].concat())
            }
            Role::Resumer => Signature::new(false, link, vec![link, whole.loader().core().u8.byref()]),
        };
        let source = Box::new(Part { edition: self.clone(), role, outline: OnceLock::new() });
        let made = Method::synthetic_in(whole.lifetime(), whole.owner(), whole.name().into(), signature, source);
        Ok(PARTS.publish_for(whole.lifetime(), key, made))
    }
}

pub fn part(whole: Method, role: Role) -> Made<Method> {
    Edition::current(whole)?.part(role)
}

fn as_part(method: Method) -> Option<&'static Part> {
    (method.source()? as &dyn Any).downcast_ref()
}

/// The reverse of [`part`].
pub fn whole_of(method: Method) -> Option<(Method, Role)> {
    as_part(method).map(|part| (part.edition.whole, part.role))
}

/// Whether its frames only lead to that of a resumable body.
pub(crate) fn is_hidden(method: Method) -> bool {
    as_part(method)
        .map_or_else(|| method.kind() == MethodKind::Metadata && is_async(method), |part| part.role != Role::Resumable)
}

/// The resumable body that a part belongs with, and its outline.
pub fn outline(part: Method) -> Option<(Method, &'static Outline)> {
    let resumable = match as_part(part)? {
        Part { role: Role::Resumable, .. } => part,
        Part { role: Role::Resumer, edition, .. } => edition.part(Role::Resumable).ok()?,
        Part { role: Role::Dispatcher, .. } => return None,
    };
    let part = as_part(resumable)?;
    if part.outline.get().is_none() {
        // Its code was saved.
        part.body(resumable).ok()?;
    }
    Some((resumable, part.outline.get()?))
}

/// An offset in a resumable body, as one in the method that was written. Any other stays as it is.
pub fn written_offset(method: Method, il_offset: u32) -> u32 {
    let Some((_, Outline { offsets, .. })) = outline(method) else { return il_offset };
    offsets[..offsets.partition_point(|&(new, _)| new <= il_offset)].last().map_or(0, |&(_, old)| old)
}

pub(crate) fn entry(method: Method) -> Made<Arc<Body>> {
    let (loader, signature, result) = (method.loader(), method.signature()?, result_of(method)?);
    let (entries, kind) = (loader.net11_type("Entries")?, task_kind(method).expect("it is async"));
    let helper = |name: &str, params| {
        let found = entries.method(name, params)?;
        if found.generic_count() == 0 { Ok(found) } else { found.instantiate(&[result]) }
    };
    let mut stub = Stub::new(loader);
    let state = stub.local(net11::RuntimeAsyncStackState.find(loader)?, false);
    let (link, task) = (stub.local(net11::Continuation.find(loader)?, false), stub.local(signature.ret, false));
    let start = stub.variable(op::LDLOCA, state).op(op::CONV_U).call(helper("Enter", 1)?).offset();
    stub.ldargs(0..signature.params.len() + usize::from(signature.has_this));
    stub.variable(op::LDLOCA, link).call(part(method, Role::Resumable)?);
    stub.ldloc(link).call(helper(kind, 1 + usize::from(!result.is_void()))?).stloc(task);
    let done = stub.label();
    let tried = start..stub.branch(op::LEAVE, done).offset();
    stub.call(helper(&format!("Failed{kind}"), 1)?).stloc(task).branch(op::LEAVE, done);
    stub.end_catch(tried, loader.core().exception).bind(done);
    let finally = stub.begin_finally(start);
    stub.call(helper("Leave", 0)?).end_finally(finally).ldloc(task).op(op::RET);
    Ok(stub.finish())
}

/// It takes the frame, and the place for the result, which is null if the caller wants none.
fn resumer(edition: &Edition) -> Made<Arc<Body>> {
    let method = edition.whole;
    let (mut stub, result) = (Stub::new(method.loader()), result_of(method)?);
    // The body takes its arguments from the frame.
    for ty in method.argument_types()? {
        let nothing = stub.local(ty, false);
        stub.ldloc(nothing);
    }
    stub.variable(op::LDARGA, 0).call(edition.part(Role::Resumable)?);
    if !result.is_void() {
        let (value, done) = (stub.local(result, false), stub.label());
        stub.stloc(value).ldarg(0).branch(op::BRTRUE, done).ldarg(1).op(op::CONV_U).branch(op::BRFALSE, done);
        stub.ldarg(1).ldloc(value).ty(op::STOBJ, result).bind(done);
    }
    stub.ldarg(0).op(op::RET);
    Ok(stub.finish())
}
