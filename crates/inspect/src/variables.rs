//! A frame's arguments and locals.

use claret_engine::watch::Source;
use claret_metadata::col;
use claret_types::Type;
use claret_vm::StackFrame;

use crate::memory::Place;
use crate::symbols;

pub struct Variable {
    /// Compilers leave some parameters without one.
    pub name: String,
    pub ty: Type,
    /// `None` if the frame's code does not say.
    pub place: Option<Place>,
}

/// The arguments, and then the locals that are in scope. Without symbols that is all of them, named by their numbers.
pub fn of(frame: &StackFrame) -> Vec<Variable> {
    let method = frame.frame.method;
    let (Some(source), Ok(signature)) = (Source::of(method), method.signature()) else { return Vec::new() };
    let mut declared = Vec::new();
    if signature.has_this {
        let owner = method.owner();
        declared.push(("this".to_owned(), if owner.is_value_type() { owner.byref() } else { owner }));
    }
    let metadata = source.assembly.metadata();
    for (sequence, &ty) in (1..).zip(&signature.params) {
        let mut rows = metadata.params_of(source.token).unwrap_or_default();
        let row = rows.find(|&row| metadata.get(col::param::sequence, row) == Ok(sequence));
        declared.push((row.and_then(|row| metadata.get(col::param::name, row).ok()).unwrap_or_default().into(), ty));
    }
    let (arguments, mut all) = (declared.len(), Vec::from_iter(declared.into_iter().enumerate()));

    let body = frame.variables.and_then(|(map, _)| map.debuggable.clone()).or_else(|| method.body().ok()?);
    let locals = body.as_ref().map_or(&[][..], |body| &body.locals);
    let names = match symbols::of_method(source).and_then(|it| it.locals_at(source.token, frame.frame.il_offset).ok()) {
        Some(names) => Vec::from_iter(names.into_iter().map(|(index, name)| (index, name.to_owned()))),
        None => (0..locals.len()).map(|index| (index, format!("V_{index}"))).collect(),
    };
    for (index, name) in names {
        all.extend(locals.get(index).map(|local| (arguments + index, (name, local.ty))));
    }
    let variable = |(index, (name, ty))| Variable { name, ty, place: Place::of_variable(frame, index, ty) };
    all.into_iter().map(variable).collect()
}
