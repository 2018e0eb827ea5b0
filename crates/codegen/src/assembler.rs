//! A buffer of code with labels. Jumps and padding are left as gaps until the end, when their lengths can be chosen.

use claret_isa::Processor;

use crate::target::{Reach, pad};

const POOL_ALIGNMENT: u32 = 16;
/// A small loop can take twice as long if it lies on one more cache line than it needs.
const LINE: u32 = 64;
/// Each round shortens the jumps that the one before has brought within reach.
const ROUNDS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

impl Label {
    /// The first labels are the blocks'.
    pub fn of_block(block: u32) -> Label {
        Label(block)
    }
}

/// A place in the code, before the gaps have been filled.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    offset: u32,
    gaps: u32,
}

#[derive(Clone, Copy)]
enum Filling {
    Reach(Reach, Label),
    BeforePool,
    /// The loop ends at the label.
    BeforeLoop(Label),
}

struct Gap {
    offset: u32,
    filling: Filling,
    length: u8,
}

/// Four bytes that hold the distance to a label from `origin`, plus `addend`.
struct Distance {
    at: Mark,
    to: Label,
    origin: Mark,
    addend: i32,
}

pub struct Assembler {
    pub bytes: Vec<u8>,
    pub processor: Processor,
    pub uses_uncommon_sets: bool,
    labels: Vec<Mark>,
    gaps: Vec<Gap>,
    distances: Vec<Distance>,
    /// Once it is finished, the total length of the gaps before each, and of all.
    shifts: Vec<u32>,
}

impl Assembler {
    pub fn new(blocks: usize, insts: usize, processor: Processor) -> Assembler {
        Assembler {
            bytes: Vec::with_capacity(8 * insts),
            processor,
            uses_uncommon_sets: false,
            labels: vec![Mark::default(); blocks],
            gaps: Vec::with_capacity(2 * blocks),
            distances: Vec::new(),
            shifts: Vec::new(),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark { offset: self.bytes.len() as u32, gaps: self.gaps.len() as u32 }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(Mark::default());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.mark();
    }

    pub fn label_here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    fn gap(&mut self, filling: Filling, length: u8) {
        self.gaps.push(Gap { offset: self.bytes.len() as u32, filling, length });
    }

    /// An instruction that names a label, and has a shorter form if that is near.
    pub fn refer(&mut self, reach: Reach, to: Label) {
        self.gap(Filling::Reach(reach, to), reach.longest());
    }

    pub fn jump(&mut self, to: Label) {
        self.refer(Reach::Always, to);
    }

    pub fn align_pool(&mut self) {
        self.gap(Filling::BeforePool, POOL_ALIGNMENT as u8 - 1);
    }

    /// Moves what follows, up to a label, to the next cache line if it then lies on fewer. It must have no padding itself.
    pub fn align_loop(&mut self, end: Label) {
        self.gap(Filling::BeforeLoop(end), LINE as u8 - 1);
    }

    /// From the end of an instruction, which has `more` bytes after these four.
    #[cfg(target_arch = "x86_64")]
    pub fn distance_to(&mut self, to: Label, more: u8) {
        let at = self.mark();
        self.distances.push(Distance { at, to, origin: at, addend: -4 - i32::from(more) });
        self.bytes.extend([0; 4]);
    }

    /// An entry of a table of jumps that starts at `origin`.
    pub fn table_entry(&mut self, origin: Mark, to: Label) {
        self.distances.push(Distance { at: self.mark(), to, origin, addend: 0 });
        self.bytes.extend([0; 4]);
    }

    /// These two are final once the code is finished.
    pub fn offset(&self, mark: Mark) -> u32 {
        mark.offset + self.shifts[mark.gaps as usize]
    }

    pub fn offset_of(&self, label: Label) -> u32 {
        self.offset(self.labels[label.0 as usize])
    }

    /// Padding counts as the longest that it can be, unless `exactly`.
    fn measure(&mut self, exactly: bool) {
        let (mut shifts, mut shift) = (Vec::with_capacity(self.gaps.len() + 1), 0);
        for index in 0..self.gaps.len() {
            shifts.push(shift);
            let start = self.gaps[index].offset + shift;
            match self.gaps[index].filling {
                Filling::BeforePool if exactly => {
                    self.gaps[index].length = (start.wrapping_neg() % POOL_ALIGNMENT) as u8
                }
                Filling::BeforeLoop(end) if exactly => {
                    let size = self.distance(index, end) as u32;
                    let straddles = (start % LINE + size).div_ceil(LINE) > size.div_ceil(LINE);
                    self.gaps[index].length = if straddles { (start.wrapping_neg() % LINE) as u8 } else { 0 };
                }
                _ => {}
            }
            shift += u32::from(self.gaps[index].length);
        }
        shifts.push(shift);
        self.shifts = shifts;
    }

    /// From the end of this gap.
    fn distance(&self, index: usize, to: Label) -> i32 {
        self.offset_of(to) as i32 - (self.gaps[index].offset + self.shifts[index + 1]) as i32
    }

    /// Gaps start at their longest and only shrink, so a jump that is within reach stays so.
    pub fn finish(&mut self) -> Vec<u8> {
        for _ in 0..ROUNDS {
            self.measure(false);
            for index in 0..self.gaps.len() {
                if let Filling::Reach(reach, to) = self.gaps[index].filling {
                    self.gaps[index].length = reach.length(self.distance(index, to));
                }
            }
        }
        self.measure(false);
        self.measure(true);

        let mut code = Vec::with_capacity(self.bytes.len() + self.shifts[self.gaps.len()] as usize);
        let mut copied = 0;
        for (index, gap) in self.gaps.iter().enumerate() {
            code.extend_from_slice(&self.bytes[copied..gap.offset as usize]);
            copied = gap.offset as usize;
            match gap.filling {
                Filling::Reach(reach, to) => reach.write(&mut code, gap.length, self.distance(index, to)),
                Filling::BeforePool | Filling::BeforeLoop(_) => pad(&mut code, gap.length.into()),
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);
        for distance in &self.distances {
            let value = self.offset_of(distance.to) as i32 - self.offset(distance.origin) as i32 + distance.addend;
            code[self.offset(distance.at) as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        code
    }
}
