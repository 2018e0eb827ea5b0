//! What is known, at a point of the dominator tree, of how pairs of integers compare.

use claret_ir::{Block, Cond, Value};
use rustc_hash::FxHashMap;

/// A set of the five ways in which two integers can be ordered: equal, or less or greater in each of two senses.
type Outcomes = u8;

const EQUAL: Outcomes = 0b00001;
const LESS: Outcomes = 0b00110;
const GREATER: Outcomes = 0b11000;
const BELOW: Outcomes = 0b01010;
const ABOVE: Outcomes = 0b10100;
const ANY: Outcomes = 0b11111;

fn normalize(cond: Cond, a: Value, b: Value) -> ((Value, Value), Outcomes) {
    let (pair, cond) = if a <= b { ((a, b), cond) } else { ((b, a), cond.swapped()) };
    let outcomes = match cond {
        Cond::Eq => EQUAL,
        Cond::Ne => LESS | GREATER,
        Cond::Lt => LESS,
        Cond::Le => LESS | EQUAL,
        Cond::Gt => GREATER,
        Cond::Ge => GREATER | EQUAL,
        Cond::LtUn => BELOW,
        Cond::LeUn => BELOW | EQUAL,
        Cond::GtUn => ABOVE,
        Cond::GeUn => ABOVE | EQUAL,
    };
    (pair, outcomes)
}

#[derive(Default)]
pub struct Facts {
    possible: FxHashMap<(Value, Value), Outcomes>,
    undo: Vec<((Value, Value), Outcomes)>,
    /// The blocks below the entry that dominate this point, with the length of `undo` as each began.
    scopes: Vec<(Block, usize)>,
}

impl Facts {
    /// Forgets what was learned since the end of the block's immediate dominator.
    pub fn enter(&mut self, block: Block, parent: Block) {
        while let Some((_, height)) = self.scopes.pop_if(|&mut (scope, _)| scope != parent) {
            self.possible.extend(self.undo.drain(height..).rev());
        }
        self.scopes.push((block, self.undo.len()));
    }

    pub fn assume(&mut self, cond: Cond, a: Value, b: Value) {
        let (pair, outcomes) = normalize(cond, a, b);
        let possible = self.possible.entry(pair).or_insert(ANY);
        self.undo.push((pair, *possible));
        *possible &= outcomes;
    }

    pub fn decide(&self, cond: Cond, a: Value, b: Value) -> Option<bool> {
        let (pair, outcomes) = normalize(cond, a, b);
        let possible = *self.possible.get(&pair)?;
        (possible & outcomes == 0 || possible & !outcomes == 0).then_some(possible & outcomes != 0)
    }
}
