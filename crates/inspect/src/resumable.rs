//! The suspended calls of runtime-async methods. Each is known by its frame, an object that lasts as long as the call.

use claret_stubs::awaits;
use claret_types::{Method, Type};
use claret_vm::{Frame, Obj, StackFrame};

use crate::memory::Place;

/// With its offset as one in the method that was written.
pub fn as_written(mut live: StackFrame) -> StackFrame {
    live.frame.il_offset = awaits::written_offset(live.frame.method, live.frame.il_offset);
    live
}

pub fn is_frame(class: Type) -> bool {
    class.assembly().is_overlay() && class.name() == "Frame`1"
}

/// That of a running call, once it has been suspended.
pub fn frame_of(live: &StackFrame) -> Option<Obj> {
    let (method, outline) = awaits::outline(live.frame.method)?;
    let signature = method.signature().ok()?;
    let index = usize::from(signature.has_this) + signature.params.len() + outline.frame;
    Place::of_variable(live, index, method.loader().core().object)?.referent()
}

/// Whether the call is on its way out to wait.
pub fn is_leaving(live: &StackFrame) -> bool {
    let is_at_await =
        awaits::outline(live.frame.method).is_some_and(|(_, it)| it.awaits.contains(&live.frame.il_offset));
    is_at_await && frame_of(live).and_then(state).is_some()
}

/// The number of the await that a frame is waiting at, from 0.
pub fn state(frame: Obj) -> Option<usize> {
    usize::try_from(Place::contents(frame).named("State")?.bits()?).ok()?.checked_sub(1)
}

fn outline(frame: Obj) -> Option<(Method, &'static awaits::Outline)> {
    let resumer = is_frame(frame.ty()).then(|| Place::contents(frame).named("resume")?.bits())??;
    awaits::outline(claret_vm::method_of_entry(resumer as usize)?)
}

/// Where it is waiting.
pub fn place(frame: Obj) -> Option<Frame> {
    let (method, outline) = outline(frame)?;
    Some(Frame { method, il_offset: *outline.awaits.get(state(frame)?)?, code_offset: 0 })
}

/// Its argument or local of this index and type, if it has kept that.
pub fn variable(frame: Obj, index: usize, ty: Type) -> Option<Place> {
    let (_, path) = outline(frame)?.1.kept.get(state(frame)?)?.iter().find(|kept| kept.0 == index)?;
    let mut place = Place::contents(frame).get(path[0])?;
    for &field in &path[1..] {
        place = place.fields()?.get(field)?;
    }
    Some(place.declared_as(ty))
}
