//! The class in which a suspended call keeps its variables.

use claret_metadata::il::op;
use claret_types::{Field, Loader};

use super::Made;
use crate::prelude::*;

pub struct FrameClass {
    pub ty: Type,
    /// For each slot, the fields that lead to it from the object.
    paths: Vec<Vec<Field>>,
}

/// What a slot for such values is declared as. The fewer those types, the more methods share a class.
pub fn stored_as(ty: Type) -> Type {
    let core = ty.loader().core();
    match ty {
        _ if ty.is_reference() => core.object,
        _ if ty.is_value_type() => ty,
        _ => core.isize,
    }
}

/// A struct that holds all of them, with the path to each.
fn tree(loader: &'static Loader, slots: &[Type]) -> Made<(Type, Vec<Vec<Field>>)> {
    if slots.len() <= 1 {
        return Ok((slots.first().copied().unwrap_or(loader.core().u8), vec![Vec::new(); slots.len()]));
    }
    let mut quarters = slots.chunks(slots.len().div_ceil(4));
    let parts = (0..4).map(|_| tree(loader, quarters.next().unwrap_or_default())).collect::<Made<Vec<_>>>()?;
    let ty = loader.net11_type("Four`4")?.instantiate(&Vec::from_iter(parts.iter().map(|part| part.0)))?;
    let mut paths = Vec::new();
    for (&field, (_, inner)) in ty.fields()?.iter().zip(parts) {
        paths.extend(inner.into_iter().map(|path| [vec![field], path].concat()));
    }
    Ok((ty, paths))
}

impl FrameClass {
    /// The slots are those of the variables, and then those of the results.
    pub fn new(loader: &'static Loader, variables: &[Type], results: &[Type]) -> Made<FrameClass> {
        let mut slots = variables.to_vec();
        for &result in results {
            slots.push(if result.is_reference() {
                result
            } else {
                loader.net11_type("Aligned`1")?.instantiate(&[result])?
            });
        }
        let (all, mut paths) = tree(loader, &slots)?;
        let ty = loader.net11_type("Frame`1")?.instantiate(&[all])?;
        for (index, path) in paths.iter_mut().enumerate() {
            path.insert(0, ty.field("Variables")?);
            if index >= variables.len() && !slots[index].is_reference() {
                path.push(slots[index].field("Value")?);
            }
        }
        Ok(FrameClass { ty, paths })
    }

    pub fn path(&self, slot: usize) -> &[Field] {
        &self.paths[slot]
    }

    /// Pushes the address of what holds a slot, given the local that has the frame. Returns the slot's own field.
    pub fn reach(&self, stub: &mut Stub, frame: usize, slot: usize) -> Field {
        let (&last, before) = self.paths[slot].split_last().expect("a path starts at the object");
        stub.ldloc(frame);
        before.iter().for_each(|&field| _ = stub.field(op::LDFLDA, field));
        last
    }

    /// Pushes a slot's value, and lets go of the objects that it has.
    pub fn take(&self, stub: &mut Stub, frame: usize, slot: usize) -> Made<()> {
        let field = self.reach(stub, frame, slot);
        stub.field(op::LDFLD, field);
        if field.ty()?.contains_references()? {
            self.reach(stub, frame, slot);
            stub.field(op::LDFLDA, field).ty(op::INITOBJ, field.ty()?);
        }
        Ok(())
    }
}
