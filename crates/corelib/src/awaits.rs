//! What the dispatcher of an awaited virtual call asks. The answer stays in the receiver's method cache, under the dispatcher's
//! own address.

use crate::prelude::*;

#[fcall("Entries::FindOverride@11")]
fn find_override(_: &Thread, receiver: Obj, dispatcher: usize) -> Throws<usize> {
    if receiver.type_handle().is_stand_in() {
        return Ok(0);
    }
    let method = claret_vm::method_of_entry(dispatcher).expect("a dispatcher passes its own entry");
    let body = claret_stubs::awaits::resumable_override(method, |declared| receiver.resolve_virtual(declared))?;
    // A proxy has its object's class, and its calls go to another domain.
    let address = body.filter(|_| !receiver.ty().is_remotable()).map_or(0, |body| claret_vm::entry(body).address());
    receiver.type_handle().remember(dispatcher, address);
    Ok(address)
}
