//! What the dispatcher of an awaited virtual call asks. The answers are in the receiver's method cache, under the dispatcher's
//! own address.

use crate::prelude::*;

#[leaf("Entries::RecallOverride@11")]
extern "C" fn recall_override(receiver: Obj, dispatcher: usize) -> usize {
    // A proxy's calls go to another domain.
    if receiver.is_proxy() { 0 } else { receiver.type_handle().recall(dispatcher).unwrap_or(usize::MAX) }
}

#[fcall("Entries::FindOverride@11")]
fn find_override(_: &Thread, receiver: Obj, dispatcher: usize) -> Throws<usize> {
    let method = claret_vm::method_of_entry(dispatcher).expect("a dispatcher passes its own entry");
    let body = claret_stubs::awaits::resumable_override(method, |declared| receiver.resolve_virtual(declared))?;
    let address = body.map_or(0, |body| claret_vm::entry(body).address());
    receiver.type_handle().remember(dispatcher, address);
    Ok(address)
}
