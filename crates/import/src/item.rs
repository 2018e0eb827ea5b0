//! Values on the evaluation stack, and moving them to and from memory and registers.

use claret_ir::{Access, Barrier, Mem, Op, SlotData, Ty, Unary, Value, Values};
use claret_types::{Shape, Type};

use crate::method::{Importer, Tier};
use crate::{Error, Result};

/// What is known of a reference's type, should it not be null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Class {
    pub ty: Type,
    /// It is no subtype.
    pub exact: bool,
}

impl Class {
    pub fn exactly(ty: Type) -> Option<Class> {
        Some(Class { ty, exact: true })
    }

    /// For a variable of this type.
    pub fn declared(ty: Type) -> Option<Class> {
        ty.is_reference().then(|| Class { ty, exact: ty.is_exact() })
    }
}

#[derive(Clone, PartialEq)]
pub enum Item {
    /// A number, pointer, byref or reference.
    Scalar(Value, Option<Class>),
    /// A small struct, one value for each part of its shape.
    Parts(Type, Values),
    /// Any other struct, at the address of a temporary that this item owns.
    Memory(Type, Value),
    /// A box that has not been allocated, and may never need to be.
    Boxed(Type, Box<Item>),
}

impl From<Value> for Item {
    fn from(value: Value) -> Item {
        Item::Scalar(value, None)
    }
}

impl Item {
    pub fn value(&self) -> Result<Value> {
        match self {
            Item::Scalar(value, _) => Ok(*value),
            _ => Err(Error::Invalid("a struct where a number or a reference belongs")),
        }
    }

    pub fn class(&self) -> Option<Class> {
        match *self {
            Item::Scalar(_, class) => class,
            Item::Boxed(ty, _) => Class::exactly(ty),
            _ => None,
        }
    }

    /// Adds a variable's declared type to what is known.
    pub fn declared_as(self, ty: Type) -> Item {
        match self {
            Item::Scalar(value, class) if !class.is_some_and(|class| class.exact) => {
                let declared = Class::declared(ty);
                let keep = class.is_some() && declared.is_some_and(|declared| !declared.exact) && is_vague(ty);
                Item::Scalar(value, if keep { class } else { declared })
            }
            item => item,
        }
    }
}

fn is_vague(ty: Type) -> bool {
    ty.is_interface() || ty.is_abstract() || ty == ty.loader().core().object
}

/// A place in memory.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Value,
    pub offset: u32,
    pub barrier: Barrier,
    pub access: Access,
}

impl Place {
    pub fn new(base: Value, offset: u32, barrier: Barrier) -> Place {
        Place { base, offset, barrier, access: Access::Plain }
    }

    pub fn in_object(object: Value, offset: u32) -> Place {
        Place { base: object, offset, barrier: Barrier::Heap, access: Access::Field }
    }

    pub fn in_array(base: Value, offset: u32) -> Place {
        Place { base, offset, barrier: Barrier::Heap, access: Access::Element }
    }

    pub fn in_frame(address: Value) -> Place {
        Place::new(address, 0, Barrier::None)
    }

    pub fn anywhere(address: Value) -> Place {
        Place::new(address, 0, Barrier::Checked)
    }

    /// A plain access adds nothing to what is known of the place.
    pub fn reached_by(self, access: Access) -> Place {
        if access == Access::Plain { self } else { Place { access, ..self } }
    }
}

/// A slot for one value of a type.
pub fn slot_for(ty: Type) -> Result<SlotData> {
    let (size, align) = ty.storage()?;
    Ok(SlotData { tracked: ty.shape()?.tracked().collect(), ..SlotData::plain(size, align) })
}

impl Importer<'_> {
    /// The address of a new temporary.
    pub fn temporary(&mut self, ty: Type) -> Result<Value> {
        Ok(self.b.slot(slot_for(ty)?))
    }

    pub fn load(&mut self, ty: Type, place: Place) -> Result<Item> {
        let Place { base, offset, access, .. } = place;
        Ok(match ty.shape()? {
            Shape::Void => return Err(Error::Invalid("a value of type void")),
            Shape::Scalar(mem) => Item::Scalar(self.b.load(mem, base, offset, access), Class::declared(ty)),
            Shape::Parts(parts) => Item::Parts(
                ty,
                parts.parts.iter().map(|&(at, mem)| self.b.load(mem, base, offset + at, access)).collect(),
            ),
            Shape::Memory(_) => {
                let copy = self.temporary(ty)?;
                self.copy_struct(ty, Place::in_frame(copy), place)?;
                Item::Memory(ty, copy)
            }
        })
    }

    pub fn store(&mut self, ty: Type, place: Place, item: Item) -> Result<()> {
        let offset = place.offset;
        match (ty.shape()?, self.convert(item, ty)?) {
            (Shape::Scalar(mem), Item::Scalar(value, _)) => self.b.store_in(mem, place, value),
            (Shape::Parts(parts), Item::Parts(_, values)) => {
                for (&(at, mem), value) in parts.parts.iter().zip(values) {
                    self.b.store_in(mem, Place { offset: offset + at, ..place }, value);
                }
            }
            (Shape::Memory(_), Item::Memory(_, source)) => self.copy_struct(ty, place, Place::in_frame(source))?,
            _ => unreachable!("a converted item has its type's shape"),
        }
        Ok(())
    }

    fn copy_struct(&mut self, ty: Type, to: Place, from: Place) -> Result<()> {
        let parts =
            if self.tier == Tier::Speculative || ty.as_simd_vector().is_some() { ty.wide_parts()? } else { None };
        for &(at, mem) in parts.iter().flatten() {
            let value = self.b.load(mem, from.base, from.offset + at, from.access);
            self.b.store_in(mem, Place { offset: to.offset + at, ..to }, value);
        }
        if parts.is_none() {
            let layout = ty.layout()?;
            let barrier = if layout.references.is_empty() { Barrier::None } else { to.barrier };
            let addresses = [to, from].map(|place| self.b.offset(place.base, place.offset));
            self.b.effect(Op::Copy(layout.size, barrier), &addresses);
        }
        Ok(())
    }

    pub fn zero(&mut self, ty: Type, address: Value) -> Result<()> {
        match ty.shape()? {
            Shape::Void => return Err(Error::Invalid("a value of type void")),
            shape @ (Shape::Memory(_) | Shape::Parts(claret_types::Parts { padded: true, .. })) => {
                self.b.effect(Op::Zero(shape.size()), &[address]);
            }
            shape => shape.parts().for_each(|(offset, mem)| {
                let zero = self.b.constant(mem.ty(), 0);
                self.b.store(mem, address, offset, zero, Barrier::None);
            }),
        }
        Ok(())
    }

    /// The address of a temporary that holds the item.
    pub fn spill(&mut self, ty: Type, item: Item) -> Result<Value> {
        if let Item::Memory(_, address) = item {
            return Ok(address);
        }
        let address = self.temporary(ty)?;
        self.store(ty, Place::in_frame(address), item)?;
        Ok(address)
    }

    /// The conversions that IL makes implicitly, short of narrowing.
    pub fn convert_value(&mut self, value: Value, to: Ty) -> Result<Value> {
        Ok(match (self.b.ty(value), to) {
            (from, to) if from == to => value,
            (from, _) if from.is_integer() && to.is_word() => {
                let word = self.b.widen(value, false);
                self.b.retype(word, to)
            }
            (from, Ty::I32) if from.is_word() => {
                let number = self.b.number(value);
                self.b.unary(Unary::Truncate, number, to)
            }
            (Ty::F32 | Ty::F64, Ty::F32 | Ty::F64) => self.b.unary(Unary::FloatToFloat, value, to),
            _ => return Err(Error::Invalid("an integer and a float are mixed")),
        })
    }

    /// A pointer, a byref or a reference, whichever it is.
    pub fn as_address(&mut self, value: Value) -> Result<Value> {
        if self.b.ty(value).is_word() { Ok(value) } else { self.convert_value(value, Ty::I64) }
    }

    /// Gives the item the shape of `ty`.
    fn convert(&mut self, item: Item, ty: Type) -> Result<Item> {
        match (self.allocate_box(item)?, ty.shape()?) {
            (Item::Scalar(value, class), Shape::Scalar(mem)) => {
                Ok(Item::Scalar(self.convert_value(value, mem.ty())?, class))
            }
            (item @ (Item::Parts(from, _) | Item::Memory(from, _)), _) if from == ty => Ok(item),
            // Unverifiable, but compilers' own libraries do it.
            (item @ (Item::Parts(from, _) | Item::Memory(from, _)), shape) if from.shape()?.size() == shape.size() => {
                let address = self.spill(from, item)?;
                self.load(ty, Place::in_frame(address))
            }
            // CoreCLR takes an integer for a struct that has no more bytes than it, and no reference.
            (Item::Scalar(value, _), shape @ Shape::Parts(_))
                if matches!(self.b.ty(value), Ty::I32 | Ty::I64)
                    && shape.size() <= self.b.ty(value).size()
                    && !shape.has_tracked() =>
            {
                let from = self.b.ty(value);
                let address = self.b.slot(SlotData::scalar(from));
                self.b.store(from.mem(), address, 0, value, Barrier::None);
                self.load(ty, Place::in_frame(address))
            }
            _ => Err(Error::Invalid("a value has the wrong type")),
        }
    }

    /// What storing the item in a variable of this type and loading it again would give.
    pub fn coerce(&mut self, item: Item, ty: Type) -> Result<Item> {
        Ok(match (self.convert(item, ty)?, ty.shape()?) {
            (Item::Scalar(value, _), Shape::Scalar(mem)) if mem.size() < 4 => self.narrow(value, mem).into(),
            (item, _) => item.declared_as(ty),
        })
    }

    pub fn narrow(&mut self, value: Value, mem: Mem) -> Value {
        if mem.size() < 4 { self.b.unary(Unary::Narrow(mem), value, Ty::I32) } else { value }
    }

    /// Builds an item from the registers that its shape takes.
    pub fn assemble(ty: Type, registers: &mut impl Iterator<Item = Value>) -> Result<Item> {
        let shape = ty.shape()?;
        let values = Values::from_iter(registers.take(shape.registers().count()));
        Ok(match shape {
            Shape::Void => return Err(Error::Invalid("a value of type void")),
            Shape::Scalar(_) => Item::Scalar(values[0], Class::declared(ty)),
            Shape::Parts(_) => Item::Parts(ty, values),
            Shape::Memory(_) => Item::Memory(ty, values[0]),
        })
    }
}

impl Item {
    /// The reverse of [`Importer::assemble`].
    pub fn registers(&self) -> &[Value] {
        match self {
            Item::Scalar(value, _) | Item::Memory(_, value) => std::slice::from_ref(value),
            Item::Parts(_, values) => values,
            Item::Boxed(..) => unreachable!("a box is allocated before it is passed on"),
        }
    }
}
