//! The instruction that a method of `System.Runtime.Intrinsics.Arm` stands for. `intrinsics.txt` has the table, and says
//! how to read it.

use std::ops::Range;

use crate::signature::{is_match, is_of};
use crate::{Field, Instruction, Kind, Processor, Shape, Type};

const TABLE: &str = include_str!("intrinsics.txt");

const Q: u32 = 1 << 30;
const UNSIGNED: u32 = 1 << 29;
/// What makes an instruction on vectors into its form for one lane.
const SCALAR: u32 = 0x5000_0000;

/// What a class needs, with its nested `Arm64`. Those that are not here are never supported.
pub fn requirement(class: &str, _nested: Option<&str>) -> Option<Processor> {
    Some(match class {
        "ArmBase" | "AdvSimd" => Processor::BASE,
        "Aes" => Processor::AES,
        "Crc32" => Processor::CRC32,
        "Dp" => Processor::DOT_PRODUCT,
        "Rdm" => Processor::RDM,
        "Sha1" => Processor::SHA1,
        "Sha256" => Processor::SHA256,
        _ => return None,
    })
}

#[derive(Clone, Copy)]
pub struct Method<'a> {
    pub name: &'a str,
    pub params: &'a [Type],
    pub result: Type,
}

#[derive(Clone, Copy)]
enum Immediate {
    Left,
    Right,
    Lanes,
}

pub struct Found {
    instruction: Instruction,
    immediate: Option<Immediate>,
    /// In bytes: of the narrowest lanes, and of the last vector.
    lane_size: u32,
    size: u32,
}

impl Found {
    /// What its last argument may be, if that is part of the instruction.
    pub fn immediates(&self) -> Option<Range<u32>> {
        Some(match self.immediate? {
            Immediate::Left => 0..8 * self.lane_size,
            Immediate::Right => 1..8 * self.lane_size + 1,
            Immediate::Lanes => 0..self.size / self.lane_size,
        })
    }

    /// The number does not matter if it has no immediate.
    pub fn with(&self, number: u32) -> Instruction {
        let field = match self.immediate {
            None => 0,
            Some(Immediate::Left) => (8 * self.lane_size + number) << 16,
            Some(Immediate::Right) => (16 * self.lane_size - number) << 16,
            Some(Immediate::Lanes) => (number * self.lane_size) << 11,
        };
        Instruction { bits: self.instruction.bits | field, ..self.instruction }
    }
}

pub fn find(method: Method) -> Option<Found> {
    let whole = method.name.replace("Lower", "").replace("Upper", "");
    find_named(&whole, method, 0).or_else(|| find_named(&whole.replace("Scalar", ""), method, SCALAR))
}

fn find_named(name: &str, method: Method, form: u32) -> Option<Found> {
    for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        let (Some(names), Some(letters)) = (words.next(), words.next()) else { continue };
        let (letters, must_be_wide) = letters.strip_suffix("@wide").map_or((letters, false), |rest| (rest, true));
        if !names.split(',').any(|pattern| is_match(pattern, name)) || letters.len() != method.params.len() {
            continue;
        }
        if must_be_wide && method.params[0].size == method.params[1].size {
            continue;
        }
        if let Some(found) = words.find_map(|entry| read(entry, letters, method, form)) {
            return Some(found);
        }
    }
    None
}

/// `None` if the entry is for other types.
fn read(entry: &str, letters: &str, method: Method, form: u32) -> Option<Found> {
    let (key, text) = entry.split_once(':')?;
    let (of_first, of_second) = key.split_once(',').unwrap_or((key, "*"));
    let first = *method.params.first()?;
    if !is_of(of_first, Some(&first)) || !is_of(of_second, method.params.get(1)) {
        return None;
    }
    let (digits, options) = text.split_once('.').unwrap_or((text, ""));
    let mut bits = form | u32::from_str_radix(digits, 16).expect("an entry has an instruction");
    let vectors = || method.params.iter().chain([&method.result]).filter(|ty| matches!(ty.shape, Shape::Vector(_)));
    let lane_size = vectors().map(|ty| ty.size).min().unwrap_or(first.size);
    let size =
        method.params.iter().rev().find_map(|ty| if let Shape::Vector(size) = ty.shape { Some(size) } else { None });
    let immediate = letters.chars().find_map(|letter| match letter {
        'l' => Some(Immediate::Left),
        'r' => Some(Immediate::Right),
        'e' => Some(Immediate::Lanes),
        _ => None,
    });

    if options.contains('U') && first.kind == Kind::Unsigned {
        bits |= UNSIGNED;
    }
    if size == Some(16) && !method.name.contains("Lower") && !options.contains('x') {
        bits |= Q;
    }
    if options.contains('z') {
        bits |= (8 * lane_size) << 16;
    } else if options.contains('f') || first.kind == Kind::Float && !options.contains(['n', 'b']) {
        bits |= u32::from(lane_size == 8) << 22;
    } else if immediate.is_none() && !options.contains(['b', 'x']) {
        bits |= lane_size.ilog2() << 22;
    }
    let mut fields = letters.chars().filter_map(|letter| match letter {
        'a' => Some(Field::Accumulator),
        'n' => Some(Field::N),
        'm' => Some(Field::M),
        'A' => Some(Field::A),
        _ => None,
    });
    let instruction = Instruction { bits, fields: std::array::from_fn(|_| fields.next()) };
    Some(Found { instruction, immediate, lane_size, size: size.unwrap_or(0) })
}
