//! The part of a trace that runs through calls. Unlike a method's profile, it describes one chain of callers.

use std::sync::Arc;

use claret_types::{Method, Type};

use crate::Likely;

/// What an inline cache was asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Type(Type),
    Target(Method),
    /// A delegate's target that cannot be called directly.
    Other,
}

impl Key {
    pub fn ty(self) -> Option<Type> {
        if let Key::Type(ty) = self { Some(ty) } else { None }
    }

    pub fn target(self) -> Option<Method> {
        if let Key::Target(method) = self { Some(method) } else { None }
    }
}

/// What some runs of a block, or of a callee, did. The first of each entry is an IL offset.
#[derive(Clone, Default)]
pub struct Activity {
    pub runs: u32,
    pub blocks: Vec<(u32, u32)>,
    pub keys: Vec<((u32, Key), u32)>,
    pub callees: Vec<((u32, Method), Arc<Activity>)>,
}

fn entry<K: PartialEq, V: Default>(list: &mut Vec<(K, V)>, key: K) -> &mut V {
    let index = list.iter().position(|entry| entry.0 == key).unwrap_or_else(|| {
        list.push((key, V::default()));
        list.len() - 1
    });
    &mut list[index].1
}

impl Activity {
    pub fn once() -> Activity {
        Activity { runs: 1, ..Activity::default() }
    }

    pub fn note_block(&mut self, offset: u32) {
        *entry(&mut self.blocks, offset) += 1;
    }

    pub fn note_key(&mut self, offset: u32, key: Key) {
        *entry(&mut self.keys, (offset, key)) += 1;
    }

    pub fn note_call(&mut self, offset: u32, method: Method, callee: &Activity) {
        Arc::make_mut(entry(&mut self.callees, (offset, method))).merge(callee);
    }

    pub fn merge(&mut self, other: &Activity) {
        self.runs += other.runs;
        other.blocks.iter().for_each(|&(offset, count)| *entry(&mut self.blocks, offset) += count);
        other.keys.iter().for_each(|&(key, count)| *entry(&mut self.keys, key) += count);
        other.callees.iter().for_each(|((offset, method), callee)| self.note_call(*offset, *method, callee));
    }

    pub(crate) fn runs_of(&self, offset: u32) -> u32 {
        self.blocks.iter().find(|block| block.0 == offset).map_or(0, |block| block.1)
    }

    pub(crate) fn callee(&self, offset: u32, method: Method) -> Option<Arc<Activity>> {
        self.callees.iter().find(|callee| callee.0 == (offset, method)).map(|callee| callee.1.clone())
    }

    /// The commonest first. `None` if the cache at this offset was not reached.
    pub fn likely<T>(&self, offset: u32, wanted: impl Fn(Key) -> Option<T>) -> Option<Vec<Likely<T>>> {
        let here = || self.keys.iter().filter(|entry| entry.0.0 == offset);
        let total = here().map(|entry| entry.1 as f32).reduce(|a, b| a + b)?;
        let likely =
            here().filter_map(|&((_, key), count)| Some(Likely { what: wanted(key)?, share: count as f32 / total }));
        let mut likely = Vec::from_iter(likely);
        likely.sort_by(|a, b| b.share.total_cmp(&a.share));
        Some(likely)
    }
}
