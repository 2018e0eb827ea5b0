//! How C passes a blittable type: by the System V rules on x86-64, and by AAPCS64 on arm64.

use claret_abi::{Mem, Ty};

use crate::{Result, Shape, Type};

#[derive(Clone, Copy, Debug)]
pub enum CShape {
    Void,
    Scalar(Mem),
    /// A register for each piece, one after another, if there are enough for all.
    Registers(&'static [Ty]),
    Memory,
}

/// The largest struct that can go in general registers.
const TWO_WORDS: u32 = 16;
/// The most floats, of one size, that a struct can pass in a register each on arm64.
const MOST_FLOATS: usize = 4;

impl Type {
    pub(crate) fn c_shape(self) -> Result<CShape> {
        let size = match self.shape()? {
            Shape::Void => return Ok(CShape::Void),
            Shape::Scalar(mem) => return Ok(CShape::Scalar(mem)),
            shape => shape.size(),
        };
        if size > 8 * MOST_FLOATS as u32 {
            return Ok(CShape::Memory);
        }
        let mut scalars = Vec::new();
        self.add_scalars(0, &mut scalars)?;
        Ok(if cfg!(target_arch = "aarch64") { by_aapcs(size, &scalars) } else { by_system_v(size, &scalars) })
    }

    fn add_scalars(self, offset: u32, scalars: &mut Vec<(u32, Mem)>) -> Result<()> {
        if let Shape::Scalar(mem) = self.shape()? {
            scalars.push((offset, mem));
            return Ok(());
        }
        let fields = Vec::from_iter(self.fields()?.iter().filter(|field| !field.is_static()));
        for field in &fields {
            let (ty, layout) = (field.ty()?, self.layout()?);
            let step = ty.storage()?.0;
            // A lone field in a larger struct is an inline array or a fixed buffer.
            let count = if fields.len() == 1 && !layout.explicit { layout.size / step } else { 1 };
            for index in 0..count {
                ty.add_scalars(offset + field.offset()? + index * step, scalars)?;
            }
        }
        Ok(())
    }
}

/// Eight bytes that hold only floats go in a vector register.
fn by_system_v(size: u32, scalars: &[(u32, Mem)]) -> CShape {
    const CLASSES: [[Ty; 2]; 4] = [[Ty::I64; 2], [Ty::F64, Ty::I64], [Ty::I64, Ty::F64], [Ty::F64; 2]];
    if size > TWO_WORDS || scalars.iter().any(|(offset, mem)| !offset.is_multiple_of(mem.size())) {
        return CShape::Memory;
    }
    let [low, high] = [0, 1].map(|word| {
        let mut within = scalars.iter().filter(|(offset, _)| offset / 8 == word).peekable();
        usize::from(within.peek().is_some() && within.all(|(_, mem)| !mem.ty().is_integer()))
    });
    CShape::Registers(&CLASSES[low + 2 * high][..size.div_ceil(8) as usize])
}

/// A struct that is filled by floats of one size has a vector register for each.
fn by_aapcs(size: u32, scalars: &[(u32, Mem)]) -> CShape {
    for floats in [&[Ty::F32; MOST_FLOATS], &[Ty::F64; MOST_FLOATS]] {
        let (mem, step) = (floats[0].mem(), floats[0].size());
        let is_filled = scalars.iter().all(|&(offset, other)| other == mem && offset.is_multiple_of(step))
            && (0..size).step_by(step as usize).all(|offset| scalars.contains(&(offset, mem)));
        if let Some(registers) = floats.get(..(size / step) as usize).filter(|_| is_filled) {
            return CShape::Registers(registers);
        }
    }
    if size > TWO_WORDS { CShape::Memory } else { CShape::Registers(&[Ty::I64; 2][..size.div_ceil(8) as usize]) }
}
