//! The types in a hardware intrinsic's signature, and how the tables of intrinsics name them and it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Pointer,
    /// Of this many bytes.
    Vector(u32),
}

/// The type of a parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub shape: Shape,
    /// Of the number, the lanes, or what is pointed to.
    pub kind: Kind,
    pub size: u32,
}

/// A pattern may have one `*`.
pub(crate) fn is_match(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// A key is `*`, or has a kind, a number of bits or both. The kinds are `i`, `u` and `f`; `n` or none is either integer.
pub(crate) fn is_of(key: &str, ty: Option<&Type>) -> bool {
    let Some(ty) = ty.filter(|_| key != "*") else { return key == "*" };
    let kind_fits = match key.as_bytes()[0] {
        b'i' => ty.kind == Kind::Signed,
        b'u' => ty.kind == Kind::Unsigned,
        b'f' => ty.kind == Kind::Float,
        _ => ty.kind != Kind::Float,
    };
    let bits = key.trim_start_matches(['i', 'u', 'f', 'n']);
    kind_fits && (bits.is_empty() || bits.parse() == Ok(8 * ty.size))
}
