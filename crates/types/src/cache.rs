//! Caches that are never locked while a value that may need other loads is computed.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::OnceLock;

use claret_metadata::{Token, hash_name};
use once_cell::race::OnceBox;
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Lifetime, Result};

/// The cell's value, computing it outside the cell's lock. If threads race, the first to finish wins.
#[inline]
pub(crate) fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = compute()?;
    Ok(cell.get_or_init(|| value))
}

/// The same for a cell that takes a single word.
#[inline]
pub(crate) fn cached_box<T>(cell: &OnceBox<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_try_init(|| compute().map(Box::new))
}

/// One value for each key.
pub struct Interner<K, V>(RwLock<FxHashMap<K, V>>);

impl<K, V> Default for Interner<K, V> {
    fn default() -> Self {
        Interner::new()
    }
}

impl<K, V> Interner<K, V> {
    pub const fn new() -> Self {
        Interner(RwLock::new(FxHashMap::with_hasher(FxBuildHasher)))
    }
}

impl<K: Hash + Eq, V: Clone> Interner<K, V> {
    #[inline]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0.read().get(key).cloned()
    }

    pub fn entries(&self) -> Vec<(K, V)>
    where
        K: Clone,
    {
        self.0.read().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn keys_of(&self, value: &V) -> Vec<K>
    where
        K: Clone,
        V: PartialEq,
    {
        self.0.read().iter().filter(|entry| entry.1 == value).map(|entry| entry.0.clone()).collect()
    }

    /// Publishes `value` unless the key has one already, and returns the one that stands.
    pub fn publish(&self, key: K, value: V) -> V {
        self.0.write().entry(key).or_insert(value).clone()
    }

    /// Like [`Interner::publish`], for an entry that must go when `lifetime` ends. The table must last as long.
    pub fn publish_for(&'static self, lifetime: Lifetime, key: K, value: V) -> V
    where
        K: Clone + Send + Sync,
        V: Send + Sync,
    {
        self.publish_while(&[lifetime], key, value)
    }

    /// The same, until the first of several ends. The key must not need any of them to be hashed.
    pub fn publish_while(&'static self, lifetimes: &[Lifetime], key: K, value: V) -> V
    where
        K: Clone + Send + Sync,
        V: Send + Sync,
    {
        for lifetime in lifetimes.iter().filter(|lifetime| lifetime.is_collectible()) {
            let key = key.clone();
            lifetime.at_end(move || _ = self.0.write().remove(&key));
        }
        self.publish(key, value)
    }
}

const PAGE: usize = 16;

type Page<T> = [OnceLock<T>; PAGE];

/// One value for each row of a table, in pages made on first use.
pub(crate) struct RowCache<T> {
    pages: Box<[OnceBox<Page<T>>]>,
    /// Rows added to the table after the cache was made.
    later: Interner<u32, T>,
}

impl<T: Copy> RowCache<T> {
    pub fn new(rows: u32) -> RowCache<T> {
        RowCache { pages: (0..=rows as usize / PAGE).map(|_| OnceBox::new()).collect(), later: Interner::default() }
    }

    #[inline]
    pub fn get(&self, token: Token) -> Option<T> {
        let row = token.row() as usize;
        match self.pages.get(row / PAGE) {
            Some(page) => page.get()?[row % PAGE].get().copied(),
            None => self.later.get(&token.row()),
        }
    }

    /// Publishes `value` unless the row has one already, and returns the one that stands.
    pub fn publish(&self, token: Token, value: T) -> T {
        let row = token.row() as usize;
        match self.pages.get(row / PAGE) {
            Some(page) => {
                *page.get_or_init(|| Box::new([const { OnceLock::new() }; PAGE]))[row % PAGE].get_or_init(|| value)
            }
            None => self.later.publish(token.row(), value),
        }
    }
}

/// Finds rows by name. It keeps only hashes, so callers compare the names of the rows it offers.
pub(crate) struct NameIndex {
    /// The first entry of each bucket.
    heads: Box<[u32]>,
    entries: Vec<IndexEntry>,
}

struct IndexEntry {
    token: Token,
    hash: u32,
    next: u32,
}

impl NameIndex {
    /// Takes each row with the hash of its name.
    pub fn new(rows: impl Iterator<Item = (Token, u32)>) -> NameIndex {
        let mut entries = Vec::with_capacity(rows.size_hint().0);
        entries.extend(rows.map(|(token, hash)| IndexEntry { token, hash, next: u32::MAX }));
        let mut heads: Box<[u32]> = vec![u32::MAX; entries.len().next_power_of_two()].into();
        for (index, entry) in entries.iter_mut().enumerate().rev() {
            entry.next = std::mem::replace(&mut heads[entry.hash as usize & (heads.len() - 1)], index as u32);
        }
        NameIndex { heads, entries }
    }

    /// The rows that may have this name, in their original order.
    pub fn candidates(&self, name: &str) -> impl Iterator<Item = Token> + use<'_> {
        let hash = hash_name(name.as_bytes());
        let first = self.entries.get(self.heads[hash as usize & (self.heads.len() - 1)] as usize);
        std::iter::successors(first, |entry| self.entries.get(entry.next as usize))
            .filter(move |entry| entry.hash == hash)
            .map(|entry| entry.token)
    }
}
