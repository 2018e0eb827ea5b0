//! How values of a type are held in registers and passed, and the sizes of objects.
//! Compiled code and the runtime both take these from here.

use claret_abi::{Mem, Ty, object};
use claret_isa::Processor;

use crate::known;
use crate::{Layout, Primitive, Result, Type};

/// The most values that a struct is split into.
const MOST_PARTS: usize = 6;
/// The most fields that a larger struct is copied by.
const MOST_FIELDS: usize = 16;
/// The largest union or padded struct that is split into plain words.
const MOST_OPAQUE: u32 = 16;

/// Scalars, each with its offset.
type Pieces = Vec<(u32, Mem)>;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Void,
    Scalar(Mem),
    /// A struct that lives in registers.
    Parts(&'static Parts),
    Memory(&'static Layout),
}

#[derive(Debug)]
pub struct Parts {
    pub layout: &'static Layout,
    /// In order of offset, without overlap.
    pub parts: Box<[(u32, Mem)]>,
    /// Some bytes are in no part.
    pub padded: bool,
}

impl Shape {
    pub fn size(self) -> u32 {
        match self {
            Shape::Void => 0,
            Shape::Scalar(mem) => mem.size(),
            Shape::Parts(&Parts { layout, .. }) | Shape::Memory(layout) => layout.size,
        }
    }

    /// The offsets of the references in a value.
    pub fn references(self) -> &'static [u32] {
        match self {
            Shape::Scalar(Mem::Ref) => &[0],
            Shape::Void | Shape::Scalar(_) => &[],
            Shape::Parts(&Parts { layout, .. }) | Shape::Memory(layout) => &layout.references,
        }
    }

    /// The references and the byrefs in a value, with their offsets.
    pub fn tracked(self) -> impl Iterator<Item = (u32, Ty)> {
        let byrefs: &[u32] = match self {
            Shape::Scalar(Mem::Byref) => &[0],
            Shape::Void | Shape::Scalar(_) => &[],
            Shape::Parts(&Parts { layout, .. }) | Shape::Memory(layout) => &layout.byrefs,
        };
        let references = self.references().iter().map(|&offset| (offset, Ty::Ref));
        references.chain(byrefs.iter().map(|&offset| (offset, Ty::Byref)))
    }

    pub fn has_tracked(self) -> bool {
        self.tracked().next().is_some()
    }

    /// The pieces of a value that go in registers, by offset.
    pub fn parts(self) -> impl Iterator<Item = (u32, Mem)> {
        let (scalar, parts) = match self {
            Shape::Scalar(mem) => (Some((0, mem)), &[][..]),
            Shape::Parts(parts) => (None, &parts.parts[..]),
            Shape::Void | Shape::Memory(_) => (None, &[][..]),
        };
        scalar.into_iter().chain(parts.iter().copied())
    }

    /// What an argument takes: its parts, or its address.
    pub fn registers(self) -> impl Iterator<Item = Ty> {
        self.parts().map(|(_, mem)| mem.ty()).chain(matches!(self, Shape::Memory(_)).then_some(Ty::I64))
    }
}

fn mem(primitive: Primitive) -> Option<Mem> {
    Some(match primitive {
        Primitive::Void => return None,
        Primitive::Bool | Primitive::U8 => Mem::U8,
        Primitive::I8 => Mem::I8,
        Primitive::Char | Primitive::U16 => Mem::U16,
        Primitive::I16 => Mem::I16,
        Primitive::I32 | Primitive::U32 => Mem::I32,
        Primitive::I64 | Primitive::U64 | Primitive::ISize | Primitive::USize => Mem::I64,
        Primitive::F32 => Mem::F32,
        Primitive::F64 => Mem::F64,
    })
}

impl Type {
    #[inline]
    pub fn shape(self) -> Result<Shape> {
        if let Some(primitive) = self.primitive() {
            return Ok(mem(primitive).map_or(Shape::Void, Shape::Scalar));
        }
        if !self.is_value_type() {
            let pointer = if self.is_byref() { Mem::Byref } else { Mem::I64 };
            return Ok(Shape::Scalar(if self.is_reference() { Mem::Ref } else { pointer }));
        }
        let cell = &self.0.lazy.shape;
        cell.get().copied().map_or_else(|| self.struct_shape().map(|shape| *cell.get_or_init(|| shape)), Ok)
    }

    /// How it is loaded whole, if it is a `Vector<T>`, or a `Vector128<T>` or wider, and a register can hold it.
    pub fn as_simd_vector(self) -> Option<Mem> {
        let size = if self.is(&known::VectorOfT) {
            Processor::current().vector_size()
        } else {
            known::SIMD_VECTORS.iter().find(|(class, _)| self.is(class))?.1
        };
        (size == 16 || size <= Processor::current().register_size()).then(|| Ty::vector(size).mem())
    }

    /// Those of 128 bits, and the structs of four floats that the library reinterprets as such for every operation.
    pub fn fills_vector_register(self) -> bool {
        self.as_simd_vector() == Some(Mem::V128) || self.is_any(known::FOUR_FLOATS)
    }

    /// Whether it is a `Vector64<T>`, and goes in a vector register. To the IR that is a double.
    pub fn is_short_vector(self) -> bool {
        Processor::to_accelerate(64).is_some() && self.is(&known::Vector64)
    }

    fn struct_shape(self) -> Result<Shape> {
        let layout = self.layout()?;
        let parts = match () {
            () if self.fills_vector_register() => Some(vec![(0, Mem::V128)]),
            () if self.is_short_vector() => Some(vec![(0, Mem::F64)]),
            () if self.is(&known::Matrix4x4) => Some([0, 16, 32, 48].map(|at| (at, Mem::V128)).into()),
            () if self.is(&known::Vector256) => None,
            () if layout.opaque => (layout.size <= MOST_OPAQUE).then(|| words(layout)),
            () => self.field_parts()?,
        };
        Ok(parts.map_or(Shape::Memory(layout), |parts| {
            let padded = parts.iter().map(|(_, mem)| mem.size()).sum::<u32>() != layout.size;
            Shape::Parts(self.lifetime().keep(Parts { layout, parts: parts.into(), padded }))
        }))
    }

    /// The scalars of its fields, unless there are too many or `of_large` has none for a field that is kept in memory.
    fn flatten(self, most: usize, of_large: fn(Type) -> Result<Option<Pieces>>) -> Result<Option<Pieces>> {
        let mut parts = Vec::new();
        for field in self.fields()?.iter().filter(|field| !field.is_static()) {
            let ty = field.ty()?;
            let (shape, offset) = (ty.shape()?, field.offset()?);
            let inner = match shape {
                Shape::Memory(_) => of_large(ty)?,
                shape => Some(shape.parts().collect()),
            };
            let Some(inner) = inner.filter(|inner| parts.len() + inner.len() <= most) else { return Ok(None) };
            parts.extend(inner.into_iter().map(|(at, mem)| (offset + at, mem)));
        }
        Ok(Some(parts))
    }

    fn field_parts(self) -> Result<Option<Pieces>> {
        let Some(mut parts) = self.flatten(MOST_PARTS, |_| Ok(None))? else { return Ok(None) };
        parts.sort_unstable_by_key(|part| part.0);
        // Its one byte can be given a value through a pointer.
        Ok(Some(if parts.is_empty() { words(self.layout()?) } else { parts }))
    }

    /// The scalars in a struct that is too large for registers, if copying them one by one is about as quick as
    /// copying its bytes. Unlike that, it lets the optimizer keep them apart.
    pub fn wide_parts(self) -> Result<Option<Pieces>> {
        if let Some(mem) = self.as_simd_vector() {
            return Ok(Some(vec![(0, mem)]));
        }
        let layout = self.layout()?;
        if layout.opaque || layout.size as usize > 8 * MOST_FIELDS {
            return Ok(None);
        }
        self.flatten(MOST_FIELDS.min(layout.size as usize / 4), Type::wide_parts)
    }

    /// The bytes that an instance or a box takes, header included.
    pub fn instance_size(self) -> Result<u32> {
        let size = self.layout()?.size + object::FIELDS_OFFSET + object::HEADER_SIZE as u32;
        Ok(size.next_multiple_of(object::ALIGNMENT as u32).max(object::MIN_SIZE as u32))
    }

    /// The offset of an array's first element.
    pub fn array_data_offset(self) -> u32 {
        object::ARRAY_DATA_OFFSET + if self.is_vector() { 0 } else { 8 * self.rank() }
    }

    /// The size of an array's elements, which a method table has 16 bits for.
    pub fn element_size(self) -> Result<u32> {
        let element = self.element().unwrap_or(self);
        element.check_element(self.rank())?;
        match element.storage()?.0 {
            size @ ..=0xFFFF => Ok(size),
            _ => Err(self.error(format!(
                "Array of type '{element}' from assembly '{}' cannot be created because base value type is too large.",
                element.assembly()
            ))),
        }
    }

    /// The offset of a `Nullable<T>`'s value.
    pub fn nullable_value_offset(self) -> Result<u32> {
        self.field("value")?.offset()
    }

    /// An enum's underlying type. Any other type is its own.
    pub fn underlying(self) -> Type {
        self.primitive().map_or(self, |primitive| self.loader().core().primitive(primitive))
    }
}

/// The struct's bytes as the fewest integers and references.
fn words(layout: &Layout) -> Pieces {
    let (mut parts, mut offset) = (Vec::new(), 0);
    while offset < layout.size {
        let mem = match layout.size - offset {
            8.. if layout.references.contains(&offset) => Mem::Ref,
            8.. if layout.byrefs.contains(&offset) => Mem::Byref,
            8.. => Mem::I64,
            4.. => Mem::I32,
            2.. => Mem::U16,
            _ => Mem::U8,
        };
        parts.push((offset, mem));
        offset += mem.size();
    }
    parts
}
