//! Structs and classes as C sees them.

use std::sync::Arc;

use claret_metadata::{TypeFlags, col};
use claret_types::{CoreTypes, LoadError, Primitive};

use super::marshaller::{Directive, Kind, Marshaller, Position, Refusal, Text, refuse};
use crate::prelude::*;

/// A class can hold itself inline, which has no end.
const MAX_DEPTH: u32 = 64;
const MAX_SIZE: u64 = 0x7FFF_FFF0;

#[derive(Clone)]
pub struct Member {
    pub field: Field,
    pub marshaller: Arc<Marshaller>,
    pub managed_offset: u32,
    pub native_offset: u32,
}

pub struct NativeLayout {
    pub size: u32,
    pub align: u32,
    pub members: Vec<Member>,
    /// Whether it is the managed layout too.
    pub is_blittable: bool,
    pub needs_freeing: bool,
}

pub fn has_layout(ty: Type) -> bool {
    !ty.is_array() && ty.flags().intersects(TypeFlags::SEQUENTIAL_LAYOUT | TypeFlags::EXPLICIT_LAYOUT)
}

impl NativeLayout {
    /// The type must have a layout. `depth` is how many others are being laid out around it.
    pub fn of(ty: Type, depth: u32) -> Result<Arc<NativeLayout>, Refusal> {
        static KNOWN: Interner<Type, Arc<NativeLayout>> = Interner::new();
        if let Some(known) = KNOWN.get(&ty) {
            return Ok(known);
        }
        if depth > MAX_DEPTH {
            return refuse(format!("{ty} contains itself."));
        }
        let layout = Arc::new(NativeLayout::compute(ty, depth + 1)?);
        Ok(KNOWN.publish_for(ty.lifetime(), ty, layout))
    }

    fn compute(ty: Type, depth: u32) -> Result<NativeLayout, Refusal> {
        let (assembly, metadata) = (ty.assembly(), ty.assembly().metadata());
        let malformed = |cause| assembly.malformed(cause);
        let packing = metadata.lookup(col::class_layout::parent, ty.token(), col::class_layout::packing);
        let packing = packing.map_err(malformed)?.filter(|&packing| packing != 0).map_or(u32::MAX, u32::from);
        let declared = metadata.lookup(col::class_layout::parent, ty.token(), col::class_layout::size);
        let declared = u64::from(declared.map_err(malformed)?.unwrap_or(0));
        let text = if ty.flags().contains(TypeFlags::UNICODE_CLASS) { Text::Utf16 } else { Text::Utf8 };

        let base =
            ty.parent()?.filter(|&base| has_layout(base)).map(|base| NativeLayout::of(base, depth)).transpose()?;
        let base = base.filter(|base| !base.members.is_empty() || base.size > 1);
        let (start, mut align) = base.as_ref().map_or((0, 1), |base| (u64::from(base.size), base.align.min(packing)));
        let (mut members, mut end) = (base.map(|base| base.members.clone()).unwrap_or_default(), start);
        for &field in ty.fields()?.iter().filter(|field| !field.is_static()) {
            let directive = Directive::of(assembly, field.token())?;
            let marshaller = Marshaller::new(field.ty()?, directive, text, Position::Field(depth));
            let marshaller = Arc::new(marshaller.map_err(|refusal| match refusal {
                Refusal::Directive(reason) => {
                    Refusal::Type(format!("Cannot marshal field '{}' of type '{}': {reason}", field.name(), ty.name()))
                }
                other => other,
            })?);
            let (size, natural) = marshaller.storage()?;
            align = align.max(natural.min(packing));
            let stated = metadata.lookup(col::field_layout::field, field.token(), col::field_layout::offset);
            let stated = stated.map_err(malformed)?.filter(|_| ty.flags().contains(TypeFlags::EXPLICIT_LAYOUT));
            // The elements of a blittable inline array need no members: the whole is copied.
            let repeats = ty.layout()?.inline_length.filter(|_| !marshaller.is_blittable()).unwrap_or(1);
            for index in 0..repeats {
                let next = end.next_multiple_of(natural.min(packing).into());
                let offset = stated.map_or(next, |stated| start + u64::from(stated));
                end = end.max(offset + u64::from(size));
                let managed_offset = field.offset()? + index * field.ty()?.storage()?.0;
                members.push(Member {
                    field,
                    marshaller: marshaller.clone(),
                    managed_offset,
                    native_offset: offset as u32,
                });
            }
        }

        let size = if declared > 0 { end.max(start + declared) } else { end.next_multiple_of(align.into()).max(1) };
        if size > MAX_SIZE {
            return Err(Refusal::Type(format!("{ty} is too large to be marshalled.")));
        }
        let is_same =
            |member: &Member| member.marshaller.is_blittable() && member.managed_offset == member.native_offset;
        let is_blittable = members.iter().all(is_same);
        let needs_freeing = members.iter().any(|member| member.marshaller.needs_freeing());
        let (size, align) = match is_blittable && ty.is_value_type() && !ty.is_void() {
            true => ty.storage()?,
            false => (size as u32, align),
        };
        Ok(NativeLayout { size, align, members, is_blittable, needs_freeing })
    }

    /// A blittable type of this size.
    pub fn buffer(&self, core: &CoreTypes) -> Result<Type, Refusal> {
        Ok(buffer(core, self.size)?)
    }

    /// A blittable type that System V passes as it would this struct.
    pub fn stand_in(&self, core: &CoreTypes) -> Result<Type, Refusal> {
        if self.size > 16 {
            return self.buffer(core);
        }
        let mut seen = [Seen::Nothing; 2];
        self.classify(0, &mut seen)?;
        if seen.contains(&Seen::Misaligned) {
            return Ok(misaligned(core, self.size)?);
        }
        let [low, high] = seen.map(|seen| if seen == Seen::Floats { core.f64 } else { core.i64 });
        Ok(if self.size > 8 { pair(low, high)? } else { low })
    }

    fn classify(&self, offset: u32, seen: &mut [Seen; 2]) -> Result<(), Refusal> {
        for member in &self.members {
            // A lone field in a larger struct is an inline array or a fixed buffer.
            let step = member.marshaller.storage()?.0;
            let count = if self.members.len() == 1 { (self.size - member.native_offset) / step } else { 1 };
            for index in 0..count {
                classify(&member.marshaller, offset + member.native_offset + index * step, seen)?;
            }
        }
        Ok(())
    }
}

/// What eight bytes of a struct hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    Nothing,
    Floats,
    Integers,
    /// A field that is not aligned, which makes the whole struct travel in memory.
    Misaligned,
}

fn classify(marshaller: &Marshaller, offset: u32, seen: &mut [Seen; 2]) -> Result<(), Refusal> {
    let (size, align) = marshaller.storage()?;
    let class = match (&marshaller.kind, marshaller.scalar().and_then(Type::primitive)) {
        _ if !offset.is_multiple_of(align) => Seen::Misaligned,
        (Kind::Struct(layout) | Kind::InlineClass(layout), _) => return layout.classify(offset, seen),
        (Kind::InlineArray(element, length), _) => {
            return (0..*length).try_for_each(|index| classify(element, offset + index * (size / length), seen));
        }
        (Kind::Blittable, None) if marshaller.ty.is_value_type() => {
            return NativeLayout::of(marshaller.ty, 0)?.classify(offset, seen);
        }
        (_, Some(Primitive::F32 | Primitive::F64)) => Seen::Floats,
        _ => Seen::Integers,
    };
    let words = &mut seen[offset as usize / 8..(offset + size).div_ceil(8) as usize];
    words.iter_mut().for_each(|seen| *seen = class.max(*seen));
    Ok(())
}

/// A blittable type of this size.
pub fn buffer(core: &CoreTypes, size: u32) -> Result<Type, LoadError> {
    let shift = size.trailing_zeros().min(3);
    repeated([core.u8, core.u16, core.u32, core.u64][shift as usize], size >> shift)
}

/// The same, with a field that is not aligned.
fn misaligned(core: &CoreTypes, size: u32) -> Result<Type, LoadError> {
    let start = core.object.loader().overlay_type("Claret", "Misaligned")?;
    match size - start.storage()?.0 {
        0 => Ok(start),
        rest => pair(start, repeated(core.u8, rest)?),
    }
}

fn pair(first: Type, second: Type) -> Result<Type, LoadError> {
    known::KeyValuePair.get_in(first.loader()).instantiate(&[first, second])
}

fn repeated(unit: Type, count: u32) -> Result<Type, LoadError> {
    if count == 1 {
        return Ok(unit);
    }
    let half = repeated(unit, count / 2)?;
    let even = pair(half, half)?;
    if count.is_multiple_of(2) { Ok(even) } else { pair(even, unit) }
}
