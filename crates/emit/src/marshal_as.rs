//! Turns a `MarshalAsAttribute` into a marshalling descriptor (II.23.4).

use claret_metadata::{Result, write_compressed};

use super::pseudo_attributes::{Arguments, MALFORMED};

const BY_VALUE_STRING: u32 = 0x17;
const IUNKNOWN: u32 = 0x19;
const IDISPATCH: u32 = 0x1A;
const INTERFACE: u32 = 0x1C;
const SAFE_ARRAY: u32 = 0x1D;
const BY_VALUE_ARRAY: u32 = 0x1E;
const ARRAY: u32 = 0x2A;
const CUSTOM: u32 = 0x2C;
/// As an array's element type: whatever suits the managed one.
const UNSPECIFIED: u32 = 0x50;

pub(super) fn descriptor(arguments: &Arguments) -> Result<Vec<u8>> {
    let number = |name| arguments.number(name);
    let kind = number(Arguments::FIRST).ok_or(MALFORMED)?;
    let (size, element) = (number("SizeConst"), number("ArraySubType"));
    let mut numbers = vec![kind];
    let mut texts = Vec::new();
    match kind {
        BY_VALUE_STRING => numbers.push(size.ok_or(MALFORMED)?),
        BY_VALUE_ARRAY => numbers.extend([size.unwrap_or(1)].into_iter().chain(element)),
        IUNKNOWN | IDISPATCH | INTERFACE => numbers.extend(number("IidParameterIndex")),
        SAFE_ARRAY => {
            numbers.extend(number("SafeArraySubType"));
            texts.extend(number("SafeArraySubType").and(arguments.text("SafeArrayUserDefinedSubType")));
        }
        ARRAY => {
            numbers.push(element.unwrap_or(UNSPECIFIED));
            match (number("SizeParamIndex"), size) {
                // The last number says whether the parameter's index is meant.
                (index, Some(size)) => numbers.extend([index.unwrap_or(0), size, index.is_some().into()]),
                (index, None) => numbers.extend(index),
            }
        }
        CUSTOM => {
            let marshaler = arguments.text("MarshalType").or(arguments.text("MarshalTypeRef")).ok_or(MALFORMED)?;
            texts.extend(["", "", marshaler, arguments.text("MarshalCookie").unwrap_or_default()]);
        }
        _ => {}
    }
    let mut blob = Vec::new();
    numbers.into_iter().for_each(|number| write_compressed(&mut blob, number));
    for text in texts {
        write_compressed(&mut blob, text.len() as u32);
        blob.extend(text.bytes());
    }
    Ok(blob)
}
