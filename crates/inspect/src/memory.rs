//! Reading the stopped program's memory. This is the only module that does.

use claret_abi::Mem;
use claret_gc::Survey;
use claret_types::{Field, Primitive, Shape, Type};
use claret_vm::{CodeMap, Obj, StackFrame, StoppedThread};

use crate::Datum;

pub fn object_at(heap: &Survey, address: usize) -> Option<Obj> {
    object_around(heap, address).filter(|object| object.address() == address)
}

pub fn object_around(heap: &Survey, address: usize) -> Option<Obj> {
    // SAFETY: the collector has found an object there.
    unsafe { Obj::from_address(heap.object_around(address)?) }
}

/// Visits every object with its size.
pub fn each_object(heap: &Survey, mut visit: impl FnMut(Obj, usize)) {
    heap.objects(|address, size| {
        // SAFETY: the collector lists them.
        unsafe { Obj::from_address(address) }.into_iter().for_each(|object| visit(object, size))
    });
}

/// The machine code of something that is installed.
pub fn bytes_of(code: &claret_vm::CompiledCode) -> &[u8] {
    // SAFETY: code is readable, and lasts as long as its description.
    unsafe { std::slice::from_raw_parts(code.address as *const u8, code.size) }
}

/// Readable memory that is taken to hold a value of a type.
#[derive(Clone, Copy)]
pub struct Place {
    ty: Type,
    address: usize,
    /// Only the user says so, so a reference there may be to nothing.
    is_claimed: bool,
}

impl Place {
    /// The fields of a class's instance or of a box.
    pub fn contents(object: Obj) -> Contents {
        Contents { owner: object.ty(), start: object.fields(), is_claimed: false }
    }

    pub fn element(array: Obj, index: usize) -> Option<Place> {
        let size = array.method_table().component_size() as usize;
        Some(Place {
            ty: array.ty().element().filter(|_| index < array.length())?,
            address: array.data() + index * size,
            is_claimed: false,
        })
    }

    /// A struct that the user says is there. `None` unless it would lie within the object.
    pub fn within(object: Obj, ty: Type, address: usize) -> Option<Place> {
        let end = object.address() - claret_abi::object::HEADER_SIZE + object.size();
        (address >= object.fields() && address + ty.storage().ok()?.0 as usize <= end).then_some(Place {
            ty,
            address,
            is_claimed: true,
        })
    }

    /// Wherever its storage has been made: by domain or, for a thread static, in this thread's domain.
    pub fn of_static(field: Field, thread: Option<&StoppedThread>) -> Vec<(u32, Place)> {
        let areas = match field.is_thread_static() {
            _ if !field.is_static() || field.is_literal() || field.has_rva() => Vec::new(),
            true => Vec::from_iter(thread.and_then(|thread| Some((thread.domain(), thread.statics(field.owner())?)))),
            false => claret_vm::existing_statics(field.owner()),
        };
        let place = |area: usize| {
            Some(Place { ty: field.ty().ok()?, address: area + field.offset().ok()? as usize, is_claimed: false })
        };
        areas.into_iter().filter_map(|(domain, area)| Some((domain, place(area)?))).collect()
    }

    /// The argument or local of this index and type, while the frame is stopped.
    pub fn of_variable(frame: &StackFrame, index: usize, ty: Type) -> Option<Place> {
        let (map, base) = frame.variables?;
        let offset = map.variables.get(index).copied().filter(|&offset| offset != CodeMap::NOWHERE)?;
        // A frame of shared code is known only by its definition.
        let ty = if ty.is_open() {
            (ty.is_reference() && !ty.is_parameter()).then(|| ty.loader().core().object)?
        } else {
            ty
        };
        Some(Place { ty, address: base.wrapping_add_signed(offset as isize), is_claimed: false })
    }

    /// For a reference that is kept as an `object`. Any other place stays as it is.
    pub fn declared_as(self, ty: Type) -> Place {
        if self.ty.is_reference() && ty.is_reference() { Place { ty, ..self } } else { self }
    }

    pub fn ty(self) -> Type {
        self.ty
    }

    /// What a byref refers to.
    pub fn target(self) -> Option<Place> {
        let ty = self.ty.element().filter(|_| self.ty.is_byref() && !self.is_claimed)?;
        Some(Place { ty, address: self.bits().filter(|&bits| bits != 0)? as usize, is_claimed: false })
    }

    /// As [`Place::object`], without asking the heap.
    pub fn referent(self) -> Option<Obj> {
        let address = self.bits().filter(|_| self.ty.is_reference() && !self.is_claimed)?;
        // SAFETY: the runtime has said that a reference is there.
        unsafe { Obj::from_address(address as usize) }
    }

    pub fn address(self) -> usize {
        self.address
    }

    /// For a struct.
    pub fn fields(self) -> Option<Contents> {
        self.ty.is_value_type().then_some(Contents { owner: self.ty, start: self.address, is_claimed: self.is_claimed })
    }

    /// A scalar's bits, extended as a load would.
    pub fn bits(self) -> Option<i64> {
        let Ok(Shape::Scalar(mem)) = self.ty.shape() else { return None };
        let mut bytes = [0; 8];
        // SAFETY: each constructor has made sure that the whole value is readable.
        unsafe { (self.address as *const u8).copy_to(bytes.as_mut_ptr(), (mem.size() as usize).min(8)) };
        let unused = if matches!(mem, Mem::I8 | Mem::I16 | Mem::I32) { 64 - 8 * mem.size() } else { 0 };
        Some(i64::from_le_bytes(bytes) << unused >> unused)
    }

    pub fn object(self, heap: &Survey) -> Option<Obj> {
        object_at(heap, self.bits().filter(|_| self.ty.is_reference())? as usize)
    }

    /// A number, a reference, or the address of a struct.
    pub fn value(self) -> Datum {
        let Some(bits) = self.bits() else { return Datum::Address(self.address) };
        Datum::Word(match self.ty.primitive() {
            None | Some(Primitive::ISize | Primitive::USize) => return Datum::Address(bits as usize),
            Some(Primitive::F32) => f32::from_bits(bits as u32).to_string(),
            Some(Primitive::F64) => f64::from_bits(bits as u64).to_string(),
            Some(Primitive::U32) => (bits as u32).to_string(),
            Some(Primitive::U64) => (bits as u64).to_string(),
            Some(_) => bits.to_string(),
        })
    }
}

/// The instance fields of one object or struct.
#[derive(Clone, Copy)]
pub struct Contents {
    owner: Type,
    start: usize,
    is_claimed: bool,
}

impl Contents {
    pub fn owner(self) -> Type {
        self.owner
    }

    /// `None` for a field that it does not have.
    pub fn get(self, field: Field) -> Option<Place> {
        let is_own = !field.is_static() && self.owner.ancestors().ok()?.contains(&field.owner());
        Some(Place {
            ty: field.ty().ok()?,
            address: self.start + field.offset().ok().filter(|_| is_own)? as usize,
            is_claimed: self.is_claimed,
        })
    }

    pub fn named(self, name: &str) -> Option<Place> {
        self.get(self.owner.field(name).ok()?)
    }
}
