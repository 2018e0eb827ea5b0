//! What a run has read must not be recoverable from an image, which may be shipped.

use claret_import::StaticValue;
use claret_metadata::il::{self, Il};
use claret_types::Field;

/// Up to this, a computed integer is taken for a size, a mode or a count of processors.
const SMALL: i64 = 64;

/// Whether saved code may depend on a `static readonly` field's value: it is a class, a flag or a size, or else it is
/// written in the assembly anyway.
pub fn is_public(field: Field, value: StaticValue) -> bool {
    let StaticValue::Bits(bits) = value else { return true };
    let core = field.owner().loader().core();
    // Keys and passwords are made of these, so even a small one may be part of a secret.
    let is_text = field.ty().is_ok_and(|ty| [core.u8, core.i8, core.char].contains(&ty));
    let is_size = (-1..=SMALL).contains(&bits) || bits == i64::from(u32::MAX) || bits.count_ones() == 1;
    is_size && !is_text || is_in_initializer(field, bits)
}

fn is_in_initializer(field: Field, bits: i64) -> bool {
    let Ok(Some(initializer)) = field.owner().initializer() else { return false };
    let Ok(Some(body)) = initializer.assembly().metadata().method_body(initializer.token()) else { return false };
    let mut offset = 0;
    while let Ok((instruction, next)) = il::decode(body.code, offset) {
        let is_it = match instruction {
            Il::LdcI4(constant) => bits == i64::from(constant) || bits == i64::from(constant as u32),
            Il::LdcI8(constant) => bits == constant,
            Il::LdcR4(constant) => bits == i64::from(constant.to_bits()),
            Il::LdcR8(constant) => bits == constant.to_bits() as i64,
            _ => false,
        };
        if is_it {
            return true;
        }
        offset = next;
    }
    false
}

/// A count for a saved profile. The exact number of a loop's turns may be a number that the program read.
pub fn blurred(count: u32) -> u32 {
    const KEPT_BITS: u32 = 4;
    let dropped = (u32::BITS - count.leading_zeros()).saturating_sub(KEPT_BITS);
    count >> dropped << dropped
}
