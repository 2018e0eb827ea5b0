//! Detects queries that depend on themselves, and bounds those that would go on for ever.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use crate::{Result, Type};

/// How long a chain of base classes, base interfaces or struct fields one query may follow.
pub const MAX_DEPENDENCY_DEPTH: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Query {
    Ancestors,
    Interfaces,
    Layout,
    Constraints,
}

thread_local! {
    /// It has no destructor, since C may call managed code after a thread's have run. It is freed when it empties.
    static ACTIVE: RefCell<ManuallyDrop<Vec<(Query, Type)>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Marks a query as running on this thread until it is dropped.
pub(crate) struct Running(());

pub(crate) fn enter(query: Query, ty: Type) -> Result<Running> {
    ACTIVE.with_borrow_mut(|active| {
        if active.contains(&(query, ty)) {
            return Err(ty.invalid(match query {
                Query::Ancestors | Query::Interfaces => "it inherits from itself",
                Query::Layout => "it contains itself",
                Query::Constraints => "its constraints are circular",
            }));
        }
        if active.len() >= MAX_DEPENDENCY_DEPTH {
            return Err(ty.invalid(format_args!("it depends on a chain of over {MAX_DEPENDENCY_DEPTH} types")));
        }
        active.push((query, ty));
        Ok(Running(()))
    })
}

impl Drop for Running {
    fn drop(&mut self) {
        ACTIVE.with_borrow_mut(|active| {
            active.pop();
            if active.is_empty() {
                active.shrink_to_fit();
            }
        });
    }
}

/// Runs code outside this crate, which may rightly ask again for something that is being loaded.
pub(crate) fn upcall<T>(call: impl FnOnce() -> T) -> T {
    let suspended = ACTIVE.take();
    let result = call();
    ACTIVE.set(suspended);
    result
}
