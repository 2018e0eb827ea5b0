//! Where in the frame each spilled value lives, and when it is stored there.
//!
//! Values that are never live together share a home. A parameter and its arguments are tried first, since their edge then
//! moves nothing.

use std::collections::BTreeMap;

use super::liveness::{Liveness, passed_on};
use super::scan::Scanned;
use super::sets::Word;
use super::{Location, Move};
use crate::machine::{Function, Virtual, indexes};

/// How many homes a value tries before it gets a new one.
const MOST_TRIES: usize = 12;
const NO_HOME: u32 = u32::MAX;

#[derive(Default)]
pub struct Homes {
    /// By value.
    offsets: Vec<u32>,
    is_stored_early: Vec<bool>,
    /// Each with the instruction that it precedes, in order.
    early_stores: Vec<(u32, Move)>,
    /// Each reference or byref that has a home, with the start and the end of each of its [`Spans`].
    tracked_spans: Vec<(Virtual, u32, u32)>,
    size: u32,
}

/// Where something is live, as starts and their ends. Instruction `i` reads at `2i` and writes at `2i + 1`.
#[derive(Default)]
struct Spans(BTreeMap<u32, u32>);

impl Spans {
    fn overlaps(&self, other: &Spans) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        few.0.iter().any(|(&start, &end)| many.0.range(..end).next_back().is_some_and(|(_, &last)| last > start))
    }

    fn absorb(&mut self, mut other: Spans) {
        if self.0.len() < other.0.len() {
            std::mem::swap(self, &mut other);
        }
        self.0.extend(other.0);
    }
}

/// Values that will share a home. Only the one that `leader` leads to has spans.
struct Group {
    value: Virtual,
    leader: usize,
    spans: Spans,
}

fn leader(groups: &mut [Group], mut index: usize) -> usize {
    while groups[index].leader != index {
        groups[index].leader = groups[groups[index].leader].leader;
        index = groups[index].leader;
    }
    index
}

impl Homes {
    pub fn new(f: &Function, liveness: &Liveness, scanned: &Scanned) -> Homes {
        let mut homes = Homes::default();
        if !scanned.spills.iter().any(|spill| spill.has_home) {
            return homes;
        }
        let mut groups = Vec::new();
        let mut numbers = vec![NO_HOME; f.virtuals.len()];
        homes.is_stored_early = vec![false; f.virtuals.len()];
        for (value, spill) in (0..).map(Virtual).zip(&scanned.spills).filter(|(_, spill)| spill.has_home) {
            numbers[value.index()] = groups.len() as u32;
            groups.push(Group { value, leader: groups.len(), spans: Spans::default() });
            let definition = liveness.definitions[value.index()];
            // A tie goes to the later stores, which may spare an early path the prologue.
            if let Some(register) = spill.origin
                && spill.cost > 1.01 * f.blocks[definition.block as usize].weight
            {
                let is_result = f
                    .operands(definition.inst as usize)
                    .iter()
                    .any(|operand| operand.value == value && !operand.role.is_use());
                let store = Move::of(f, value, Location::Register(register), Location::Home(value.0));
                homes.early_stores.push((definition.inst + u32::from(is_result), store));
                homes.is_stored_early[value.index()] = true;
            }
        }
        homes.early_stores.sort_by_key(|&(before, _)| before);

        find_spans(f, liveness, &numbers, &mut groups);
        for group in groups.iter().filter(|group| f.data(group.value).tracked.is_some()) {
            homes.tracked_spans.extend(group.spans.0.iter().map(|(&start, &end)| (group.value, start, end)));
        }
        join_params(f, &numbers, &mut groups);
        let offsets = homes.lay_out(f, &mut groups);
        for index in 0..groups.len() {
            numbers[groups[index].value.index()] = offsets[leader(&mut groups, index)];
        }
        homes.offsets = numbers;
        homes
    }

    /// Gives the offset of each leader's home. The widest come first, which aligns them.
    fn lay_out(&mut self, f: &Function, groups: &mut [Group]) -> Vec<u32> {
        let size_of = |group: &Group| u32::from(f.data(group.value).size);
        let mut leaders = Vec::from_iter((0..groups.len()).filter(|&index| groups[index].leader == index));
        leaders.sort_by_key(|&index| std::cmp::Reverse(size_of(&groups[index])));
        let mut offsets = vec![NO_HOME; groups.len()];
        let (mut homes, mut current_size, mut next_try) = (Vec::<(u32, Spans)>::new(), 0, 0);
        for index in leaders {
            let (size, spans) = (size_of(&groups[index]), std::mem::take(&mut groups[index].spans));
            if std::mem::replace(&mut current_size, size) != size {
                homes.clear();
            }
            let mut tries = (next_try..next_try + homes.len().min(MOST_TRIES)).map(|turn| turn % homes.len());
            let home = tries.find(|&home| !homes[home].1.overlaps(&spans)).unwrap_or_else(|| {
                homes.push((self.size, Spans::default()));
                self.size += size;
                homes.len() - 1
            });
            homes[home].1.absorb(spans);
            (offsets[index], next_try) = (homes[home].0, home + 1);
        }
        offsets
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn is_stored_early(&self, value: Virtual) -> bool {
        self.is_stored_early[value.index()]
    }

    pub fn early_stores(&self) -> &[(u32, Move)] {
        &self.early_stores
    }

    pub fn tracked_spans(&self) -> &[(Virtual, u32, u32)] {
        &self.tracked_spans
    }

    pub fn locate(&self, location: Location) -> Location {
        match location {
            Location::Home(value) => Location::Home(self.offsets[value as usize]),
            other => other,
        }
    }

    pub fn settle(&self, each: &Move) -> Move {
        Move { from: self.locate(each.from), to: self.locate(each.to), ..*each }
    }
}

fn find_spans(f: &Function, liveness: &Liveness, numbers: &[u32], groups: &mut [Group]) {
    // Going backwards, each group's spans so far, and the end of the one that is open.
    let mut closed = vec![Vec::<(u32, u32)>::new(); groups.len()];
    let mut ends = vec![None; groups.len()];
    let mut close = |index: usize, start: u32, end: Option<u32>| match (closed[index].last_mut(), end) {
        (Some(later), Some(end)) if later.0 == end => later.0 = start,
        (_, Some(end)) => closed[index].push((start, end)),
        (_, None) => {}
    };
    let number = |value: Virtual| (numbers[value.index()] != NO_HOME).then(|| numbers[value.index()] as usize);
    let [mut housed, mut live_out, mut open] = [(); 3].map(|()| liveness.empty_set());
    for word in groups.iter().filter_map(|group| liveness.word_of(group.value)) {
        housed.add(word);
    }
    let groups_in = |word: Word| liveness.values(word.within(&housed)).map(|value| numbers[value.index()] as usize);

    for (block, data) in f.blocks.iter().enumerate().rev() {
        liveness.find_live_out(f, block, &mut live_out);
        live_out.add_all(data.pad.map_or(&[], |pad| &liveness.live_in[pad as usize]));
        // What is live on both sides of the border with the next block stays open, and costs nothing.
        for index in open.words().flat_map(|word| groups_in(word.without(&live_out))) {
            close(index, 2 * data.insts.end, ends[index].take());
        }
        let opening = live_out.words().flat_map(|word| groups_in(word.without(&open)));
        for index in opening.chain(passed_on(f, block).filter_map(number)) {
            ends[index].get_or_insert(2 * data.insts.end);
        }
        for inst in indexes(&data.insts).rev() {
            for operand in f.operands(inst) {
                match number(operand.value) {
                    Some(index) if operand.role.is_use() => _ = ends[index].get_or_insert(2 * inst as u32 + 1),
                    Some(index) => close(index, 2 * inst as u32 + 1, ends[index].take()),
                    None => {}
                }
            }
        }
        for index in f.params(block).iter().filter_map(|&param| number(param)) {
            close(index, 2 * data.insts.start, ends[index].take());
        }
        open.clear();
        open.add_all(&liveness.live_in[block]);
    }
    for index in open.words().flat_map(groups_in) {
        close(index, 0, ends[index].take());
    }
    for (group, spans) in groups.iter_mut().zip(closed) {
        group.spans = Spans(spans.into_iter().rev().collect());
    }
}

fn join_params(f: &Function, numbers: &[u32], groups: &mut [Group]) {
    let mut pairs = Vec::new();
    for edge in &f.edges {
        for (param, arg) in f.params(edge.target as usize).iter().zip(f.args(edge)) {
            let (param, arg) = (numbers[param.index()], numbers[arg.index()]);
            if param != NO_HOME && arg != NO_HOME {
                pairs.push((edge.weight, param as usize, arg as usize));
            }
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, param, arg) in pairs {
        let (param, arg) = (leader(groups, param), leader(groups, arg));
        let is_same_size = f.data(groups[param].value).size == f.data(groups[arg].value).size;
        if param != arg && is_same_size && !groups[param].spans.overlaps(&groups[arg].spans) {
            let spans = std::mem::take(&mut groups[arg].spans);
            groups[param].spans.absorb(spans);
            groups[arg].leader = param;
        }
    }
}
