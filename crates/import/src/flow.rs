//! A body's instructions, basic blocks and use of variables. None of it depends on type arguments.

use std::ops::Range;
use std::sync::{Arc, OnceLock, RwLock};

use claret_metadata::il::{self, Il};
use claret_types::{Body, ClauseKind};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::liveness::Liveness;
use crate::regions::Regions;
use crate::{Error, Result, structure};

/// Compiling takes several hundred bytes of memory for each byte of IL.
const MAX_CODE_SIZE: usize = 16 << 20;

pub struct IlBlock {
    pub offset: u32,
    /// Indexes into [`Flow::code`].
    pub instructions: Range<usize>,
    /// Its place in reverse postorder.
    pub rank: u32,
    /// Edges may reach it after it has been translated: it heads a loop or follows a handler.
    pub is_open: bool,
    pub heads_loop: bool,
    pub in_loop: bool,
    pub is_cold: bool,
    /// A guess at how likely a call of the method is to run it, made without a profile.
    pub chance: f32,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub mentioned: bool,
    pub assigned: bool,
    pub address_taken: bool,
    pub in_filter: bool,
}

type Usages = SmallVec<[Usage; 8]>;

#[derive(Default)]
pub struct Flow {
    pub code: Vec<(u32, Il)>,
    /// In order of offset.
    pub blocks: Vec<IlBlock>,
    pub regions: Regions,
    /// A filter uses a variable whose address is taken.
    is_pinned_down: bool,
    arguments: Usages,
    locals: Usages,
    pub returns: bool,
    pub has_localloc: bool,
    pub has_tail_call: bool,
    pub has_loop: bool,
    pub has_calls: bool,
    pub liveness: OnceLock<Liveness>,
}

/// The flows of methods that have lately been inlined, by the address of their code, if that is never freed.
#[derive(Default)]
pub struct FlowCache(RwLock<FxHashMap<usize, Arc<Flow>>>);

impl FlowCache {
    /// A flow takes some thirty times the size of its IL.
    const MOST_FLOWS: usize = 2000;
    const LARGEST_BODY: usize = 512;

    pub(crate) fn get(&self, body: &Body) -> Result<Arc<Flow>> {
        let std::borrow::Cow::Borrowed(code) = body.code else { return Flow::new(body).map(Arc::new) };
        let key = code.as_ptr() as usize;
        if let Some(flow) = self.0.read().expect("no holder panics").get(&key) {
            return Ok(flow.clone());
        }
        let flow = Arc::new(Flow::new(body)?);
        if code.len() <= FlowCache::LARGEST_BODY {
            let mut all = self.0.write().expect("no holder panics");
            if all.len() == FlowCache::MOST_FLOWS {
                all.clear();
            }
            all.insert(key, flow.clone());
        }
        Ok(flow)
    }

    pub fn clear(&self) {
        *self.0.write().expect("no holder panics") = FxHashMap::default();
    }
}

/// Whether IL has neither calls nor backward branches, found without making its flow.
pub fn is_straight_leaf(code: &[u8]) -> bool {
    let mut offset = 0;
    while (offset as usize) < code.len() {
        let Ok((instruction, next)) = il::decode(code, offset) else { return false };
        if is_call(&instruction) || instruction.targets().iter().any(|&target| target <= offset) {
            return false;
        }
        offset = next;
    }
    true
}

fn is_call(instruction: &Il) -> bool {
    matches!(instruction, Il::Call(_) | Il::Callvirt(_) | Il::Calli(_) | Il::Newobj(_))
}

impl Flow {
    pub fn new(body: &Body) -> Result<Flow> {
        if body.code.len() > MAX_CODE_SIZE {
            return Err(Error::Invalid("it is longer than 16 MB"));
        }
        // Few methods have more instructions than this.
        let mut flow = Flow { code: Vec::with_capacity(body.code.len() / 2 + 2), ..Flow::default() };
        let mut offset = 0;
        while (offset as usize) < body.code.len() {
            let (instruction, next) = il::decode(&body.code, offset).map_err(|_| Error::Invalid("bad instruction"))?;
            flow.code.push((offset, instruction));
            offset = next;
        }
        if flow.code.is_empty() || body.clauses.len() > usize::from(u16::MAX) {
            return Err(Error::Invalid("no code, or too many clauses"));
        }
        flow.find_blocks(body)?;
        flow.note_usage(body);
        let reachable = flow.order_blocks(body);
        structure::check_prefixes(&flow.code)?;
        flow.regions = Regions::new(&body.clauses)?;
        structure::check_control(&flow, &body.clauses, &reachable)?;
        Ok(flow)
    }

    pub fn argument(&self, index: usize) -> Usage {
        self.arguments.get(index).copied().unwrap_or_default()
    }

    pub fn local(&self, index: usize) -> Usage {
        self.locals.get(index).copied().unwrap_or_default()
    }

    /// One more than the highest number by which the code names an argument.
    pub fn named_arguments(&self) -> usize {
        self.arguments.len()
    }

    pub fn named_variables(&self) -> usize {
        self.arguments.len() + self.locals.len()
    }

    /// The block that holds an offset.
    pub fn block_at(&self, offset: u32) -> usize {
        self.blocks.partition_point(|block| block.offset <= offset) - 1
    }

    fn find_blocks(&mut self, body: &Body) -> Result<()> {
        let end = body.code.len() as u32;
        let mut starts: SmallVec<[u32; 32]> = smallvec![0];
        for (index, (_, instruction)) in self.code.iter().enumerate() {
            if instruction.falls_through() && instruction.targets().is_empty() && !matches!(instruction, Il::Switch(_))
            {
                continue;
            }
            starts.extend_from_slice(instruction.targets());
            // A switch is a block by itself, so that a trace can leave for it.
            starts.extend(matches!(instruction, Il::Switch(_)).then_some(self.code[index].0));
            starts.extend(self.code.get(index + 1).map(|next| next.0));
        }
        for clause in &body.clauses {
            if clause.try_range.is_empty() || clause.handler.is_empty() {
                return Err(Error::Invalid("an empty clause"));
            }
            starts.extend([clause.try_range.start, clause.handler.start]);
            starts.extend([clause.try_range.end, clause.handler.end].into_iter().filter(|&offset| offset != end));
            if let ClauseKind::Filter(start) = clause.kind {
                starts.push(start);
            }
        }
        starts.sort_unstable();
        starts.dedup();
        self.blocks.reserve_exact(starts.len());
        for offset in starts {
            let first = self.code.binary_search_by_key(&offset, |instruction| instruction.0);
            let first = first.map_err(|_| Error::Invalid("a branch or a clause splits an instruction"))?;
            if let Some(previous) = self.blocks.last_mut() {
                previous.instructions.end = first;
            }
            let instructions = first..self.code.len();
            self.blocks.push(IlBlock {
                offset,
                instructions,
                rank: 0,
                is_open: false,
                heads_loop: false,
                in_loop: false,
                is_cold: false,
                chance: 0.0,
            });
        }
        Ok(())
    }

    fn note_usage(&mut self, body: &Body) {
        let filters = Vec::from_iter(body.clauses.iter().filter_map(|clause| match clause.kind {
            ClauseKind::Filter(start) => Some(start..clause.handler.start),
            _ => None,
        }));
        for (offset, instruction) in &self.code {
            self.returns |= matches!(instruction, Il::Ret | Il::Jmp(_));
            self.has_calls |= is_call(instruction);
            self.has_localloc |= matches!(instruction, Il::Localloc);
            self.has_tail_call |= matches!(instruction, Il::Tail | Il::Jmp(_));
            let (list, index) = match *instruction {
                Il::Ldarg(index) | Il::Ldarga(index) | Il::Starg(index) => (&mut self.arguments, usize::from(index)),
                Il::Ldloc(index) | Il::Ldloca(index) | Il::Stloc(index) => (&mut self.locals, usize::from(index)),
                _ => continue,
            };
            list.resize(list.len().max(index + 1), Usage::default());
            list[index].mentioned = true;
            list[index].assigned |= matches!(instruction, Il::Starg(_) | Il::Stloc(_));
            list[index].address_taken |= matches!(instruction, Il::Ldarga(_) | Il::Ldloca(_));
            list[index].in_filter |= filters.iter().any(|filter| filter.contains(offset));
            self.is_pinned_down |= list[index].in_filter && list[index].address_taken;
        }
    }

    /// Whether a frame can move to other code at this offset. What filters use moves to the new frame's home area, so
    /// nothing may point to that.
    pub fn can_move_at(&self, offset: u32) -> bool {
        !self.is_pinned_down && !self.regions.is_in_handler(offset)
    }

    fn last(&self, block: usize) -> &Il {
        &self.code[self.blocks[block].instructions.end - 1].1
    }

    /// The blocks that its last instruction leads to.
    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        let last = self.last(block);
        let next = (last.falls_through() && block + 1 < self.blocks.len()).then_some(block + 1);
        next.into_iter().chain(last.targets().iter().map(|&target| self.block_at(target)))
    }

    /// In order of their sources. A `try` block leads to its handlers too.
    fn edges(&self, body: &Body) -> SmallVec<[(u32, u32); 32]> {
        let mut edges = SmallVec::<[(u32, u32); 32]>::new();
        for from in 0..self.blocks.len() {
            for to in self.successors(from) {
                edges.push((from as u32, to as u32));
            }
        }
        for clause in &body.clauses {
            let filter = if let ClauseKind::Filter(start) = clause.kind { Some(start) } else { None };
            for entry in filter.into_iter().chain([clause.handler.start]) {
                edges.push((self.block_at(clause.try_range.start) as u32, self.block_at(entry) as u32));
            }
        }
        if !body.clauses.is_empty() {
            edges.sort_by_key(|edge| edge.0);
        }
        edges
    }

    /// A branch goes each way alike, unless that is to a throw. A loop is entered, and is left.
    fn guess_chances(&mut self, postorder: &[u32]) {
        self.blocks[0].chance = 1.0;
        for from in postorder.iter().rev().map(|&block| block as usize) {
            let IlBlock { rank, heads_loop, chance, .. } = self.blocks[from];
            let is_onward = |&to: &usize| self.blocks[to].rank > rank && !self.blocks[to].is_cold;
            let onward = SmallVec::<[usize; 4]>::from_iter(self.successors(from).filter(is_onward));
            let share = if heads_loop { chance } else { chance / onward.len() as f32 };
            for to in onward {
                self.blocks[to].chance = (self.blocks[to].chance + share).min(1.0);
            }
        }
    }

    /// Returns which blocks can be reached.
    fn order_blocks(&mut self, body: &Body) -> SmallVec<[bool; 64]> {
        let edges = self.edges(body);
        let mut visited: SmallVec<[bool; 64]> = smallvec![false; self.blocks.len()];
        // Each block on the path, and the end of its edges that are still to be followed.
        let visit = |block: u32| (block, edges.partition_point(|edge| edge.0 <= block));
        let mut path: SmallVec<[(u32, usize); 16]> = smallvec![visit(0)];
        let mut rank = self.blocks.len() as u32;
        let mut finished = SmallVec::<[u32; 32]>::new();
        visited[0] = true;
        while let Some((block, end)) = path.last_mut() {
            match edges.as_slice()[..*end].last().filter(|edge| edge.0 == *block) {
                Some(&(_, next)) => {
                    *end -= 1;
                    if !std::mem::replace(&mut visited[next as usize], true) {
                        path.push(visit(next));
                    }
                }
                None => {
                    rank -= 1;
                    self.blocks[*block as usize].rank = rank;
                    finished.push(*block);
                    path.pop();
                }
            }
        }

        // A count of the backward branches that span each block, kept as differences.
        let mut spans: SmallVec<[i32; 32]> = smallvec![0; self.blocks.len() + 1];
        for (from, to) in
            edges.iter().map(|&(from, to)| (from as usize, to as usize)).filter(|&(from, _)| visited[from])
        {
            let retreats = self.blocks[to].rank <= self.blocks[from].rank;
            self.has_loop |= retreats;
            self.blocks[to].heads_loop |= retreats;
            self.blocks[to].is_open |= retreats || matches!(self.last(from), Il::Leave(_));
            if to <= from {
                spans[to] += 1;
                spans[from + 1] -= 1;
            }
        }
        let mut depth = 0;
        for (block, change) in spans.iter().enumerate().take(self.blocks.len()) {
            depth += change;
            self.blocks[block].in_loop = depth > 0 && self.has_loop;
            self.blocks[block].is_cold = matches!(self.last(block), Il::Throw | Il::Rethrow);
        }
        self.guess_chances(&finished);
        for clause in &body.clauses {
            let handler = self.block_at(clause.handler.start);
            self.blocks[handler].is_open = true;
        }
        visited
    }
}
