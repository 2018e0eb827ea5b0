//! Damaging a sample, as a seed says.

use std::ops::Range;

use claret_metadata::{Metadata, Table, col, il};

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}

/// The bytes of a sample that are changed.
#[derive(Clone, Copy)]
pub enum Part {
    /// Any of them. The length may change too.
    Whole,
    /// The PE headers, the metadata's root and its tables.
    Tables,
    Signatures,
    /// Opcodes, operands and exception clauses.
    Il,
}

pub struct Sample {
    bytes: &'static [u8],
    part: Part,
    /// Groups of offsets. Each group is equally likely.
    places: Vec<Vec<usize>>,
}

impl Sample {
    pub fn new(bytes: Vec<u8>, part: Part) -> Sample {
        let bytes = &*bytes.leak();
        let range = |inner: &[u8]| -> Range<usize> {
            let start = inner.as_ptr().addr() - bytes.as_ptr().addr();
            start..start + inner.len()
        };
        let metadata = || Metadata::from_image(bytes).expect("the sample is an assembly");
        let places = match part {
            Part::Whole => vec![Vec::from_iter(0..bytes.len())],
            Part::Tables => {
                let metadata = metadata();
                let root = range(metadata.image().unwrap().metadata_bytes().unwrap()).start;
                // The compiler writes the strings after the tables.
                let names = metadata.rows(Table::TypeRef).map(|row| metadata.type_ref(row).unwrap().name);
                let tables = Vec::from_iter(root..names.map(|name| range(name.as_bytes()).start).min().unwrap());
                vec![Vec::from_iter(0..0x250), tables.clone(), tables.clone(), tables]
            }
            Part::Signatures => {
                let metadata = metadata();
                let columns = [
                    (Table::Field, col::field::signature),
                    (Table::MethodDef, col::method_def::signature),
                    (Table::MemberRef, col::member_ref::signature),
                    (Table::StandAloneSig, col::stand_alone_sig::signature),
                    (Table::TypeSpec, col::type_spec::signature),
                    (Table::Property, col::property::signature),
                ];
                let blobs = |(table, column)| {
                    metadata.rows(table).flat_map(|row| range(metadata.get(column, row).unwrap())).collect()
                };
                columns.map(blobs).into()
            }
            Part::Il => {
                let metadata = metadata();
                let bodies = metadata.rows(Table::MethodDef).filter_map(|row| metadata.method_body(row).unwrap());
                let (mut opcodes, mut all) = (Vec::new(), Vec::new());
                for body in bodies {
                    let Range { start, end } = range(body.code);
                    opcodes.extend(il::instructions(body.code).map(|each| start + each.unwrap().0 as usize));
                    all.extend(start - 1..end + 12 * body.clauses().unwrap().len());
                }
                vec![opcodes, all]
            }
        };
        Sample { bytes, part, places }
    }

    pub fn mutant(&self, seed: u64) -> Vec<u8> {
        let (mut bytes, random) = (self.bytes.to_vec(), &mut Random(seed));
        // A damaged method or signature does not hide the others, so many can be tried at once.
        let most = if matches!(self.part, Part::Il | Part::Signatures) { 24 } else { 4 };
        for _ in 0..=random.below(most) {
            let group = random.pick(&self.places);
            let (place, other) = (*random.pick(group), *random.pick(group));
            bytes[place] = match random.below(5) {
                0 => *random.pick(&[0, 1, 0x7F, 0x80, 0xFF]),
                1 => bytes[place].wrapping_add(*random.pick(&[1, 2, 0xFE, 0xFF])),
                2 => bytes[place] ^ 1 << random.below(8),
                3 => bytes[other],
                _ => random.below(256) as u8,
            };
        }
        if matches!(self.part, Part::Whole) {
            let start = random.below(bytes.len());
            let piece = start..bytes.len().min(start + random.below(40));
            match random.below(8) {
                0 => bytes.truncate(start),
                1 => _ = bytes.drain(piece),
                2 => _ = bytes.splice(start..start, bytes[piece].repeat(*random.pick(&[1, 2, 5000]))),
                _ => {}
            }
        }
        bytes
    }
}
