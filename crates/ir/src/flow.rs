//! Analyses of control flow. Each describes the blocks that the entry reaches, until an edge changes.

use std::ops::{Index, IndexMut};

use crate::{Block, Edge, Function};

const NONE: u32 = u32::MAX;

/// An edge, by its place in its source's terminator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EdgeId {
    pub from: Block,
    pub index: u32,
}

impl Index<EdgeId> for Function {
    type Output = Edge;
    #[inline]
    fn index(&self, id: EdgeId) -> &Edge {
        &self[id.from].terminator.edges()[id.index as usize]
    }
}

impl IndexMut<EdgeId> for Function {
    #[inline]
    fn index_mut(&mut self, id: EdgeId) -> &mut Edge {
        &mut self[id.from].terminator.edges_mut()[id.index as usize]
    }
}

/// Reverse postorder and incoming edges.
#[derive(PartialEq, Eq)]
pub struct Cfg {
    order: Vec<Block>,
    positions: Vec<u32>,
    starts: Vec<u32>,
    incoming: Vec<EdgeId>,
}

impl Cfg {
    pub fn new(f: &Function) -> Cfg {
        let count = f.blocks.len();
        let mut order = Vec::with_capacity(count);
        let mut positions = vec![NONE; count];
        let mut starts = vec![0u32; count + 1];
        let mut stack = vec![(Function::ENTRY, f[Function::ENTRY].terminator.edges())];
        positions[Function::ENTRY.index()] = 0;
        while let Some((block, edges)) = stack.last_mut() {
            let Some(edge) = edges.split_off_last() else {
                order.push(*block);
                stack.pop();
                continue;
            };
            starts[edge.target.index()] += 1;
            if std::mem::replace(&mut positions[edge.target.index()], 0) == NONE {
                stack.push((edge.target, f[edge.target].terminator.edges()));
            }
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        // Each list fills from its end, which leaves `starts` at its beginning.
        let mut incoming = vec![EdgeId::default(); total as usize];
        for (finished, &from) in order.iter().enumerate() {
            positions[from.index()] = (order.len() - 1 - finished) as u32;
            for (index, edge) in f[from].terminator.edges().iter().enumerate().rev() {
                let start = &mut starts[edge.target.index()];
                *start -= 1;
                incoming[*start as usize] = EdgeId { from, index: index as u32 };
            }
        }
        order.reverse();
        Cfg { order, positions, starts, incoming }
    }

    /// The reachable blocks in reverse postorder.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block.index()]
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != NONE
    }

    /// In the order of their sources.
    #[inline]
    pub fn incoming(&self, block: Block) -> &[EdgeId] {
        &self.incoming[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// Every cycle, reducible or not, has such an edge.
    #[inline]
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.position(to) <= self.position(from)
    }

    pub fn has_cycle(&self) -> bool {
        self.order.iter().any(|&to| self.incoming(to).last().is_some_and(|edge| self.is_retreating(edge.from, to)))
    }
}

/// The dominator tree.
pub struct Dominators {
    parents: Vec<Block>,
    /// A block's place in `preorder`, and the size of its subtree.
    spans: Vec<(u32, u32)>,
    preorder: Vec<Block>,
}

impl Dominators {
    /// By Cooper, Harvey and Kennedy's iteration.
    pub fn new(cfg: &Cfg) -> Dominators {
        let mut idoms = vec![NONE; cfg.order.len()];
        idoms[0] = 0;
        let rounds_matter = cfg.has_cycle();
        loop {
            let mut changed = false;
            for (position, &block) in cfg.order.iter().enumerate().skip(1) {
                let mut common = NONE;
                // Latest first, so that a ladder of exits to one block is climbed once.
                for edge in cfg.incoming(block).iter().rev() {
                    let mut other = cfg.position(edge.from);
                    if idoms[other as usize] == NONE {
                        continue;
                    }
                    if common == NONE {
                        common = other;
                    }
                    while common != other {
                        let later = if common > other { &mut common } else { &mut other };
                        *later = idoms[*later as usize];
                    }
                }
                changed |= std::mem::replace(&mut idoms[position], common) != common;
            }
            if !(changed && rounds_matter) {
                break;
            }
        }

        let mut parents = vec![Function::ENTRY; cfg.positions.len()];
        let mut spans = vec![(NONE, 1); cfg.positions.len()];
        for (&block, &idom) in cfg.order.iter().zip(&idoms).skip(1).rev() {
            let parent = cfg.order[idom as usize];
            parents[block.index()] = parent;
            spans[parent.index()].1 += spans[block.index()].1;
        }
        let mut preorder = vec![Function::ENTRY; cfg.order.len()];
        let mut next_child = vec![1; cfg.order.len()];
        spans[Function::ENTRY.index()].0 = 0;
        for (position, &block) in cfg.order.iter().enumerate().skip(1) {
            let start = next_child[idoms[position] as usize];
            next_child[idoms[position] as usize] += spans[block.index()].1;
            next_child[position] = start + 1;
            spans[block.index()].0 = start;
            preorder[start as usize] = block;
        }
        Dominators { parents, spans, preorder }
    }

    /// The immediate dominator. The entry is its own.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.parents[block.index()]
    }

    /// A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (start, size) = self.spans[a.index()];
        self.spans[b.index()].0.wrapping_sub(start) < size
    }

    /// Children come in reverse postorder, so a block follows the sources of all but its retreating edges.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }
}

/// A natural loop.
pub struct Loop {
    pub header: Block,
    /// An index into [`Loops::all`].
    pub parent: Option<usize>,
    /// In reverse postorder, those of inner loops included.
    pub blocks: Vec<Block>,
    pub is_innermost: bool,
}

/// The natural loops. A cycle with several entries is not one.
pub struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<u32>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        let mut loops: Vec<Loop> = Vec::new();
        let mut innermost = vec![NONE; cfg.positions.len()];
        let mut pending = Vec::new();
        for &header in cfg.order.iter().rev() {
            let sources = |block| cfg.incoming(block).iter().map(|edge| edge.from);
            pending.extend(sources(header).filter(|&from| dominators.dominates(header, from)));
            if pending.is_empty() {
                continue;
            }
            let index = loops.len();
            loops.push(Loop { header, parent: None, blocks: Vec::new(), is_innermost: true });
            innermost[header.index()] = index as u32;
            while let Some(block) = pending.pop() {
                if innermost[block.index()] == NONE {
                    innermost[block.index()] = index as u32;
                    pending.extend(sources(block));
                    continue;
                }
                let mut outermost = innermost[block.index()] as usize;
                while let Some(parent) = loops[outermost].parent {
                    outermost = parent;
                }
                if outermost != index {
                    loops[outermost].parent = Some(index);
                    loops[index].is_innermost = false;
                    pending.extend(sources(loops[outermost].header));
                }
            }
        }
        let mut this = Loops { loops, innermost };
        for &block in &cfg.order {
            let mut enclosing = this.innermost(block);
            while let Some(index) = enclosing {
                this.loops[index].blocks.push(block);
                enclosing = this.loops[index].parent;
            }
        }
        this
    }

    /// A loop comes before those that enclose it.
    pub fn all(&self) -> &[Loop] {
        &self.loops
    }

    /// `None` too for a block added since the analysis.
    pub fn innermost(&self, block: Block) -> Option<usize> {
        self.innermost.get(block.index()).filter(|&&index| index != NONE).map(|&index| index as usize)
    }

    pub fn contains(&self, index: usize, block: Block) -> bool {
        std::iter::successors(self.innermost(block), |&inner| self.loops[inner].parent).find(|&outer| outer >= index)
            == Some(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_loops_are_natural_and_a_cycle_with_two_entries_is_not() {
        let (f, _) = crate::parse(
            "function
             b0(v0: i32):
               jump b1
             b1:
               jump b2
             b2:
               branch v0, b2, b3
             b3:
               branch v0, b1, b4
             b4:
               branch v0, b5, b6
             b5:
               jump b6
             b6:
               jump b5",
        )
        .unwrap();
        let cfg = Cfg::new(&f);
        let dominators = Dominators::new(&cfg);
        assert_eq!([5, 6].map(|block| dominators.parent(Block(block))), [Block(4); 2]);
        assert!(dominators.dominates(Block(1), Block(6)) && !dominators.dominates(Block(5), Block(6)));
        let loops = Loops::new(&cfg, &dominators);
        let shapes: Vec<_> = loops.all().iter().map(|l| (l.header, l.parent, l.blocks.len())).collect();
        assert_eq!(shapes, [(Block(2), Some(1), 1), (Block(1), None, 3)]);
        assert!(loops.contains(1, Block(2)) && !loops.contains(0, Block(3)));
    }
}
