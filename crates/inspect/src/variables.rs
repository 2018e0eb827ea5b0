//! A frame's arguments and locals.

use std::sync::Arc;

use claret_engine::watch::Source;
use claret_metadata::col;
use claret_types::{Body, Type};
use claret_vm::{Frame, Obj, StackFrame};

use crate::memory::Place;
use crate::{resumable, symbols};

pub struct Variable {
    /// Compilers leave some parameters without one.
    pub name: String,
    pub ty: Type,
    /// `None` if the frame's code does not say.
    pub place: Option<Place>,
}

/// The arguments, and then the locals that are in scope. Without symbols that is all of them, named by their numbers.
pub fn of(live: &StackFrame) -> Vec<Variable> {
    let body = live.variables.and_then(|(map, _)| map.debuggable.clone());
    declared(live.frame, body, |index, ty| Place::of_variable(live, index, ty))
}

/// The same for a suspended call of a runtime-async method, which has only those that it will need.
pub fn of_suspended(frame: Frame, call: Obj) -> Vec<Variable> {
    declared(frame, None, |index, ty| resumable::variable(call, index, ty))
}

fn declared(frame: Frame, body: Option<Arc<Body>>, place: impl Fn(usize, Type) -> Option<Place>) -> Vec<Variable> {
    let method = frame.method;
    let (Some(source), Ok(signature)) = (Source::of(method), method.signature()) else { return Vec::new() };
    let mut declared = Vec::new();
    if signature.has_this {
        declared.push(("this".to_owned(), method.this_type()));
    }
    let metadata = source.assembly.metadata();
    for (sequence, &ty) in (1..).zip(&signature.params) {
        let mut rows = metadata.params_of(source.token).unwrap_or_default();
        let row = rows.find(|&row| metadata.get(col::param::sequence, row) == Ok(sequence));
        declared.push((row.and_then(|row| metadata.get(col::param::name, row).ok()).unwrap_or_default().into(), ty));
    }
    let (arguments, mut all) = (declared.len(), Vec::from_iter(declared.into_iter().enumerate()));

    let body = body.or_else(|| method.body().ok()?);
    let locals = body.as_ref().map_or(&[][..], |body| &body.locals);
    let names = match symbols::of_method(source).and_then(|it| it.locals_at(source.token, frame.il_offset).ok()) {
        Some(names) => Vec::from_iter(names.into_iter().map(|(index, name)| (index, name.to_owned()))),
        None => (0..locals.len()).map(|index| (index, format!("V_{index}"))).collect(),
    };
    for (index, name) in names {
        all.extend(locals.get(index).map(|local| (arguments + index, (name, local.ty))));
    }
    let variable = |(index, (name, ty))| Variable { name, ty, place: place(index, ty) };
    all.into_iter().map(variable).collect()
}
