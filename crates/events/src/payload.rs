//! The packed, little-endian values of events and messages.

/// A value that can be appended.
pub trait Field {
    fn append(&self, bytes: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Field for $ty {
            fn append(&self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, u128, usize, f64);

/// UTF-16 and a zero. A reader would take an earlier zero for the end, and misread the fields after it.
impl Field for str {
    fn append(&self, bytes: &mut Vec<u8>) {
        for unit in self.encode_utf16().take_while(|&unit| unit != 0).chain([0]) {
            unit.append(bytes);
        }
    }
}

impl Field for [u8] {
    fn append(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self);
    }
}

/// Appends fields to a vector of bytes.
macro_rules! append {
    ($bytes:expr; $($field:expr),* $(,)?) => {{
        #[allow(unused_imports, reason = "the module may have imported it")]
        use $crate::payload::Field as _;
        let bytes: &mut Vec<u8> = $bytes;
        $($field.append(bytes);)*
    }};
}

/// A new vector with these fields. A vector of bytes is given as a slice, since it has an `append` of its own.
macro_rules! payload {
    ($($field:expr),* $(,)?) => {{
        let mut bytes = Vec::new();
        $crate::payload::append!(&mut bytes; $($field),*);
        bytes
    }};
}

pub(crate) use {append, payload};
