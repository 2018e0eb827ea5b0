//! The IL idioms that marshalling stubs are made of.

use std::ops::{Deref, DerefMut};

use claret_metadata::il::op;
use claret_types::{Convention, CoreTypes, Loader, Signature};

use super::marshaller::Refusal;
use crate::prelude::*;

pub type Emitted = Result<(), Refusal>;

/// That of a static method with no result.
pub fn static_signature(core: &CoreTypes, params: &[Type]) -> Signature {
    let (convention, ret) = (Convention::Managed, core.void);
    Signature { has_this: false, explicit_this: false, convention, ret, params: params.into(), sentinel: None }
}

/// A location, as the instruction that pushes its address and an offset from that.
#[derive(Clone, Copy)]
pub struct Place {
    opcode: u16,
    index: usize,
    offset: u32,
}

impl Place {
    pub fn local(index: usize) -> Place {
        Place { opcode: op::LDLOCA, index, offset: 0 }
    }

    pub fn argument(index: usize) -> Place {
        Place { opcode: op::LDARGA, index, offset: 0 }
    }

    /// Where the pointer in a local points.
    pub fn via_local(index: usize) -> Place {
        Place { opcode: op::LDLOC, index, offset: 0 }
    }

    pub fn via_argument(index: usize) -> Place {
        Place { opcode: op::LDARG, index, offset: 0 }
    }

    pub fn at(self, offset: u32) -> Place {
        Place { offset: self.offset + offset, ..self }
    }
}

pub struct Emitter {
    pub stub: Stub,
    /// CoreLib's list of what the fields of structs need kept until the call is over.
    pub cleanup_list: Option<Place>,
}

impl Deref for Emitter {
    type Target = Stub;

    fn deref(&self) -> &Stub {
        &self.stub
    }
}

impl DerefMut for Emitter {
    fn deref_mut(&mut self) -> &mut Stub {
        &mut self.stub
    }
}

impl Emitter {
    pub fn new(loader: &'static Loader) -> Emitter {
        Emitter { stub: Stub::new(loader), cleanup_list: None }
    }

    pub fn core(&self) -> &'static CoreTypes {
        self.loader.core()
    }

    pub fn temporary(&mut self, ty: Type) -> Place {
        Place::local(self.local(ty, false))
    }

    pub fn address(&mut self, place: Place) -> &mut Emitter {
        self.variable(place.opcode, place.index);
        if place.offset != 0 {
            self.ldc(place.offset as i32).op(op::ADD);
        }
        self
    }

    pub fn load(&mut self, place: Place, ty: Type) -> &mut Emitter {
        self.address(place).ty(op::LDOBJ, ty);
        self
    }

    pub fn pointer(&mut self, place: Place) -> &mut Emitter {
        let core = self.core();
        self.load(place, core.isize)
    }

    /// Pops a value into a place.
    pub fn store(&mut self, place: Place, ty: Type) {
        let value = self.local(ty, false);
        self.stloc(value);
        self.address(place).ldloc(value).ty(op::STOBJ, ty);
    }

    /// Where the pointer at a place points now.
    pub fn target(&mut self, place: Place) -> Place {
        let core = self.core();
        let pointer = self.local(core.isize, false);
        self.pointer(place).stloc(pointer);
        Place::via_local(pointer)
    }

    /// The fields of the object at a place, which is not null. The object stays alive until the stub returns.
    pub fn fields(&mut self, object: Place) -> Place {
        let core = self.core();
        let fields = self.local(core.u8.byref(), true);
        self.load(object, core.object).field(op::LDFLDA, &known::RawData::Data).stloc(fields);
        Place::via_local(fields)
    }

    /// Pushes the length of the array or string at a place.
    pub fn length(&mut self, object: Place) -> &mut Emitter {
        let core = self.core();
        let fields = self.fields(object);
        self.load(fields, core.i32)
    }

    pub fn type_object(&mut self, ty: Type) -> &mut Stub {
        self.ty(op::LDTOKEN, ty).call(&known::Type::GetTypeFromHandle)
    }

    /// Emits code that a conditional branch, whose operands are on the stack, skips.
    pub fn skip(&mut self, branch: u16, body: impl FnOnce(&mut Emitter) -> Emitted) -> Emitted {
        let after = self.label();
        self.branch(branch, after);
        body(self)?;
        self.bind(after);
        Ok(())
    }

    /// Emits code that runs if the reference or pointer of this type at a place is not null.
    pub fn unless_null(&mut self, place: Place, ty: Type, body: impl FnOnce(&mut Emitter) -> Emitted) -> Emitted {
        self.load(place, ty).skip(op::BRFALSE, body)
    }

    /// Pops a count, and runs through that many elements of several arrays, each given by its start and stride.
    pub fn each<const N: usize>(
        &mut self,
        arrays: [(Place, u32); N],
        body: impl FnOnce(&mut Emitter, [Place; N]) -> Emitted,
    ) -> Emitted {
        let core = self.core();
        let (left, again) = (self.local(core.i32, false), self.label());
        self.stloc(left);
        let cursors = arrays.map(|(start, stride)| {
            let cursor = self.local(core.u8.byref(), false);
            self.address(start).stloc(cursor);
            (cursor, stride)
        });
        self.bind(again).ldloc(left).ldc(0);
        self.skip(op::BLE, |emitter| {
            body(emitter, cursors.map(|(cursor, _)| Place::via_local(cursor)))?;
            for (cursor, stride) in cursors {
                emitter.ldloc(cursor).ldc(stride as i32).op(op::ADD).stloc(cursor);
            }
            emitter.ldloc(left).ldc(1).op(op::SUB).stloc(left).branch(op::BR, again);
            Ok(())
        })
    }

    /// Pushes the address of the cleanup list.
    pub fn cleanup_list(&mut self) -> &mut Emitter {
        let list =
            self.cleanup_list.unwrap_or_else(|| self.temporary(known::CleanupWorkListElement.get_in(self.loader)));
        self.cleanup_list = Some(list);
        self.address(list)
    }

    pub fn throw(&mut self, class: &CoreType, message: &str) -> Emitted {
        let constructor = class.get_in(self.loader).overload(".ctor", &["String"])?;
        self.ldstr(message).method(op::NEWOBJ, constructor.expect("exceptions take a message")).op(op::THROW);
        Ok(())
    }
}
