//! Each block has an owner, whose objects are the only ones in it. That gives every domain its own count of bytes.

use claret_abi::{MethodTable, flags};

use crate::block::Kind;
use crate::space::Space;
use crate::{HandleKind, Heap};

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    /// What the last collection left.
    pub survived: usize,
    /// Exact up to the last collection; since then, the memory handed to threads.
    pub allocated: u64,
    pub limit: Option<usize>,
    /// Handed to threads since the last collection.
    recent: usize,
    is_retired: bool,
    is_vacant: bool,
}

/// By owner. It is empty while there is only owner 0.
#[derive(Default)]
pub(crate) struct Accounts(Vec<Account>);

impl Accounts {
    pub fn has_room(&self, owner: u16, size: usize) -> bool {
        let account = self.0.get(usize::from(owner));
        account
            .is_none_or(|account| account.limit.is_none_or(|limit| account.survived + account.recent + size <= limit))
    }

    pub fn charge(&mut self, owner: u16, size: usize) {
        self.0.get_mut(usize::from(owner)).into_iter().for_each(|account| account.recent += size);
    }

    /// Counts what a thread really allocated.
    pub fn settle(&mut self, owner: u16, bytes: u64) {
        self.0.get_mut(usize::from(owner)).into_iter().for_each(|account| account.allocated += bytes);
    }

    /// After a collection's sweep.
    pub fn recount(&mut self, space: &Space, blocks: usize) {
        if self.0.is_empty() {
            return;
        }
        self.0.iter_mut().for_each(|account| (account.survived, account.recent) = (0, 0));
        for block in &space.blocks()[..blocks] {
            self.0[usize::from(block.owner())].survived += match block.kind() {
                Kind::Free | Kind::Tail => 0,
                Kind::Small => block.used.get(),
                Kind::Large => block.capacity(),
            };
        }
        self.0.iter_mut().for_each(|account| account.is_vacant = account.is_retired && account.survived == 0);
    }
}

impl Heap {
    /// `None` if every number is in use. That of a retired owner is used again once its objects have all gone.
    pub fn new_owner(&self) -> Option<u16> {
        let state = &mut *self.state.lock();
        let accounts = &mut state.accounts.0;
        if accounts.is_empty() {
            accounts.push(Account {
                survived: state.policy.old,
                allocated: state.collected_bytes,
                ..Account::default()
            });
        }
        let index = accounts.iter().position(|account| account.is_vacant).unwrap_or(accounts.len());
        let owner = u16::try_from(index).ok()?;
        accounts.resize(accounts.len().max(index + 1), Account::default());
        accounts[index] = Account::default();
        Some(owner)
    }

    /// Its mutators must have retired. The program's strong handles to its objects become weak.
    /// Returns whether a full collection would free its memory at a fair cost.
    pub fn retire_owner(&self, owner: u16) -> bool {
        /// What can be marked in about the time that making and unloading a small domain takes.
        const CHEAP: usize = 2 << 20;
        let is_owned = |object| self.owner_of(object) == Some(owner);
        self.handles().lock().change_kinds(|handle| {
            let is_programs = matches!(handle.kind(), HandleKind::Normal | HandleKind::Pinned);
            let is_weakened = is_programs && is_owned(handle.get());
            if is_weakened && handle.pins() {
                // SAFETY: it is the target of a strong handle.
                unsafe { self.pin(handle.get()) };
            }
            is_weakened.then_some(HandleKind::WeakTrackResurrection)
        });
        let state = &mut *self.state.lock();
        let account = &mut state.accounts.0[usize::from(owner)];
        account.is_retired = true;
        state.policy.old < CHEAP + 4 * (account.survived + account.recent)
    }

    /// Allocation fails where it would take the owner's live objects past the limit.
    pub fn set_limit(&self, owner: u16, limit: Option<usize>) {
        self.state.lock().accounts.0[usize::from(owner)].limit = limit;
    }

    /// `None` while there has been only owner 0.
    pub fn account(&self, owner: u16) -> Option<Account> {
        let account = *self.state.lock().accounts.0.get(usize::from(owner))?;
        Some(Account { allocated: account.allocated + account.recent as u64, ..account })
    }

    /// Takes the owner's objects whose types are `wanted` and whose finalizers are still to run, whether or not they are
    /// reachable. The caller must root them before the next collection. Also returns whether it has others that are critical, as the
    /// handles of files are.
    pub fn take_finalizable(&self, owner: u16, wanted: impl Fn(&MethodTable) -> bool) -> (Vec<usize>, bool) {
        let mut has_others = false;
        let taken = self.finalization.lock().take(|object| {
            let is_owned = self.owner_of(object.address()) == Some(owner);
            let is_taken = is_owned && wanted(object.table());
            let is_critical = object.table().flags & flags::HAS_CRITICAL_FINALIZER != 0;
            has_others |= is_owned && !is_taken && is_critical && !crate::finalize::is_suppressed(object);
            is_taken
        });
        (taken, has_others)
    }
}
