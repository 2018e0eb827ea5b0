//! The instruction that a method of `System.Runtime.Intrinsics.X86` stands for. `intrinsics.txt` has the table, and says
//! how to read it.

use crate::signature::{is_match, is_of};
use crate::{Family, Field, Instruction, Kind, Opcode, Options, Output, Processor, Shape, Size, Type};

const TABLE: &str = include_str!("intrinsics.txt");

/// What a class needs. Those that are not here are never supported. `nested` is `X64`, `VL` or their like.
pub fn requirement(class: &str, nested: Option<&str>) -> Option<Processor> {
    let own = match class {
        "X86Base" | "Sse" | "Sse2" => Processor::BASE,
        "Sse3" | "Ssse3" | "Sse41" | "Sse42" | "Popcnt" => Processor::SSE42,
        "Aes" | "Pclmulqdq" => Processor::AES,
        "Avx" => Processor::AVX,
        "Avx2" | "Bmi1" | "Bmi2" | "Fma" | "Lzcnt" => Processor::AVX2,
        "Avx512F" | "Avx512BW" | "Avx512CD" | "Avx512DQ" => Processor::AVX512,
        "Avx512Vbmi" => Processor::VBMI,
        _ => return None,
    };
    Some(match nested {
        Some("V256") => own | Processor::WIDE_AES,
        Some("V512") => own | Processor::WIDE_AES | Processor::AVX512,
        _ => own,
    })
}

#[derive(Clone, Copy)]
pub struct Method<'a> {
    pub name: &'a str,
    /// Without a last one that is a rounding mode.
    pub params: &'a [Type],
    pub rounds: bool,
    pub result: Option<Type>,
    /// Its class is one of AVX-512's.
    pub is_avx512: bool,
}

pub struct Found {
    pub instruction: Instruction,
    /// Its last argument is part of the instruction, and must be below this.
    pub immediate_limit: Option<u32>,
    /// Its first argument is its second operand too.
    pub repeats_first: bool,
}

pub fn find(method: Method, processor: Processor) -> Option<Found> {
    rows().filter(|row| row.names.split(',').any(|pattern| is_match(pattern, method.name))).find_map(|row| {
        let holds = match row.condition {
            "avx512" => method.is_avx512,
            "no_avx" => !processor.contains(Processor::AVX),
            _ => true,
        };
        let fits = row.letters.len() == method.params.len() && row.letters.chars().zip(method.params).all(can_take);
        if holds && fits { row.entries.split_whitespace().find_map(|entry| read(entry, &row, method)) } else { None }
    })
}

struct Row {
    names: &'static str,
    letters: &'static str,
    output: &'static str,
    condition: &'static str,
    entries: &'static str,
}

fn rows() -> impl Iterator<Item = Row> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (names, rest) = line.split_once(' ')?;
        let (form, entries) = rest.trim_start().split_once(' ')?;
        let (form, condition) = form.split_once('@').unwrap_or((form, ""));
        let (letters, output) = form.split_once('>').unwrap_or((form, "r"));
        Some(Row { names, letters, output, condition, entries })
    })
}

fn immediate_limit(letter: char) -> Option<u32> {
    match letter {
        'i' => Some(256),
        'c' => Some(32),
        'n' => Some(16),
        _ => None,
    }
}

fn can_take((letter, param): (char, &Type)) -> bool {
    immediate_limit(letter).is_none() || param.shape == Shape::Scalar
}

/// `None` if the entry is for other types.
fn read(entry: &str, row: &Row, method: Method) -> Option<Found> {
    let (key, text) = entry.split_once(':')?;
    let first = *method.params.first()?;
    let (params, result) = key.split_once('>').unwrap_or((key, "*"));
    let (of_first, of_second) = params.split_once(',').unwrap_or((params, "*"));
    let is_double = first.size == 8;
    // Each shorthand stands for some words before the others.
    let (fits, implied): (bool, &[&str]) = match of_first {
        "ps" => (first.kind == Kind::Float, if is_double { &[] } else { &["NP"] }),
        "ss" => (first.kind == Kind::Float, if is_double { &["F2"] } else { &["F3"] }),
        _ => (is_of(of_first, Some(&first)), &[]),
    };
    if !(fits && is_of(of_second, method.params.get(1)) && is_of(result, method.result.as_ref())) {
        return None;
    }

    let (text, immediate) = text.split_once('#').map_or((text, None), |(text, byte)| (text, byte.parse().ok()));
    let (text, digit) = text.split_once('/').map_or((text, None), |(text, digit)| (text, digit.parse().ok()));
    let (words, byte) = text.rsplit_once('.').unwrap_or(("", text));
    let byte = u8::from_str_radix(byte, 16).expect("an entry ends with a byte");
    let mut opcode = Opcode { byte, digit, ..Opcode::new(Family::Sse, 0x660F00).on_lanes(first.size) };
    let bytes = |ty: &Type| if let Shape::Vector(size) = ty.shape { size } else { 16 };
    let mut size = Size::of_bytes(method.params.iter().chain(&method.result).map(bytes).max()?);
    for word in implied.iter().copied().chain(words.split_terminator('.')) {
        match word {
            "NP" => opcode.prefix = 0,
            "F3" => opcode.prefix = 2,
            "F2" => opcode.prefix = 3,
            "38" => opcode.map = 2,
            "3A" => opcode.map = 3,
            "v" => opcode.family = Family::Vex,
            "e" => opcode.family = Family::Evex,
            "b" => (opcode.family, size) = (Family::Vex, Size::of_bytes(first.size)),
            "g" => (opcode.family, size) = (Family::General, Size::of_bytes(method.params.last()?.size)),
            "x" => size = Size::V128,
            "W0" => opcode.options -= Options::WIDE_IN_EVEX,
            "E1" => opcode.options |= Options::WIDE_IN_EVEX,
            "W1" => opcode.options |= Options::WIDE,
            "W" => opcode = opcode.wide_if(first.size == 8),
            _ => unreachable!("`{word}` in the entry `{entry}` of {}", row.names),
        }
    }
    opcode.options.set(Options::ROUNDS, method.rounds);
    opcode.options.set(Options::MASKED, row.letters.contains('k'));
    let (fields, output) = (fields(row.letters, method.params), output(row.output, opcode.is_evex(size)));
    Some(Found {
        instruction: Instruction { opcode, size, lane_size: first.size as u8, fields, output, immediate },
        immediate_limit: row.letters.chars().find_map(immediate_limit).or(method.rounds.then_some(256)),
        repeats_first: row.letters.starts_with('d'),
    })
}

fn fields(letters: &str, params: &[Type]) -> [Option<Field>; 4] {
    let mut fields = Vec::new();
    for (letter, param) in letters.chars().zip(params) {
        match letter {
            'm' if param.shape == Shape::Pointer => fields.push(Field::Memory),
            'm' => fields.push(Field::Rm),
            'M' => fields.push(Field::RmRegister),
            'r' => fields.push(Field::Reg),
            'v' => fields.push(Field::Vvvv),
            'd' => fields.extend([Field::Vvvv, Field::RmRegister]),
            'a' => fields.push(Field::Accumulator),
            'A' => fields.push(Field::RmAccumulator),
            'k' => fields.push(Field::Mask),
            's' => fields.push(Field::Selector),
            'D' => fields.push(Field::Rdi),
            'x' => fields.push(Field::Indexes),
            _ => assert!(immediate_limit(letter).is_some(), "`{letter}` is no field"),
        }
    }
    std::array::from_fn(|index| fields.get(index).copied())
}

fn output(letter: &str, is_evex: bool) -> Output {
    match letter {
        "k" if is_evex => Output::Mask,
        "r" | "k" => Output::Reg,
        "m" => Output::Rm,
        "v" => Output::Vvvv,
        "z" => Output::Zero,
        "c" => Output::Carry,
        "a" => Output::Neither,
        "-" => Output::Nothing,
        _ => unreachable!("`{letter}` is no output"),
    }
}
