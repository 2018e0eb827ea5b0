//! `System.String`.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::prelude::*;

/// A string stays interned while any lifetime that asked for it lasts.
struct Interned {
    string: Root,
    /// Empty once the permanent one has asked.
    users: FxHashSet<Lifetime>,
}

static INTERNED: LazyLock<Mutex<FxHashMap<Box<[u16]>, Interned>>> = LazyLock::new(Mutex::default);

impl Interned {
    fn lend(&mut self, user: Lifetime) -> Obj {
        if !user.is_collectible() {
            self.users.clear();
        } else if !self.users.is_empty() && self.users.insert(user) {
            release_at_end(self.string.get().elements().into(), user);
        }
        self.string.get()
    }
}

fn release_at_end(text: Box<[u16]>, user: Lifetime) {
    user.at_end(move || {
        let mut all = INTERNED.lock();
        if all.get_mut(&text).is_some_and(|it| it.users.remove(&user) && it.users.is_empty()) {
            all.remove(&text);
        }
    });
}

fn intern(string: Obj, user: Lifetime) -> Obj {
    let first = || {
        let users = FxHashSet::from_iter(user.is_collectible().then_some(user));
        users.iter().for_each(|&user| release_at_end(string.elements().into(), user));
        Interned { string: Root::new(string), users }
    };
    INTERNED.lock().entry(string.elements().into()).or_insert_with(first).lend(user)
}

/// The one string with this text, which lives at least as long as `user`.
pub fn literal(cx: &Thread, text: &[u16], user: Lifetime) -> Throws<Obj> {
    let known = INTERNED.lock().get_mut(text).map(|known| known.lend(user));
    known.map_or_else(|| cx.new_utf16_string(text).map(|string| intern(string, user)), Ok)
}

#[qcall("String_Intern")]
fn intern_string(_: &Thread, string: ObjectOnStack) {
    string.set(string.get().map(|string| intern(string, Lifetime::PERMANENT)));
}

#[qcall("String_IsInterned")]
fn is_interned(_: &Thread, string: ObjectOnStack) {
    string.set(string.get().and_then(|string| Some(INTERNED.lock().get(string.elements())?.string.get())));
}

#[fcall("String::FastAllocateString")]
fn allocate(cx: &Thread, _: TypeHandle, length: usize) -> Throws<Obj> {
    cx.new_blank_string(length)
}
