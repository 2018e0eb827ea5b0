//! The IL that converts a value between a managed place and a native one.
//!
//! Native memory starts as zeros, so that it can be freed however far a conversion got.

use claret_abi::object::FIELDS_OFFSET;
use claret_metadata::il::op;
use claret_types::CoreField;

use super::emitter::{Emitted, Emitter, Place};
use super::marshaller::{Kind, Marshaller, Text, refuse};
use super::native_layout::NativeLayout;
use crate::prelude::*;

/// The most bytes of UTF-8 for one UTF-16 code unit.
pub const MAX_UTF8_UNITS: i32 = 3;

/// A value on its two sides.
#[derive(Clone, Copy)]
pub struct Sides {
    pub managed: Place,
    pub native: Place,
    /// An `int32` that a parameter keeps for its conversions: how many elements the native array has.
    pub count: Option<Place>,
    /// Another: its `ICustomMarshaler`, its `AsAnyMarshaler`, or the instance of a derived class that it has copied.
    pub state: Option<Place>,
}

impl Sides {
    pub fn new(managed: Place, native: Place) -> Sides {
        Sides { managed, native, count: None, state: None }
    }

    fn count(self) -> Place {
        self.count.expect("only a parameter is such an array")
    }

    pub fn state(self) -> Place {
        self.state.expect("only a parameter is of such a kind")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToNative,
    ToManaged,
}

pub fn handle_field(marshaller: &Marshaller) -> &'static CoreField<isize> {
    if matches!(marshaller.kind, Kind::SafeHandle) {
        &known::SafeHandle::handle
    } else {
        &known::CriticalHandle::handle
    }
}

fn read_string(text: Text) -> &'static CoreMethod {
    match text {
        Text::Utf8 => &known::Marshal::PtrToStringUTF8,
        Text::Utf16 => &known::Marshal::PtrToStringUni,
    }
}

impl Emitter {
    /// Converts a value, making whatever holds it on the other side.
    pub fn convert(&mut self, marshaller: &Marshaller, sides: Sides, direction: Direction) -> Emitted {
        match direction {
            _ if marshaller.has_contents() => {
                self.make_room(marshaller, sides, direction)?;
                self.contents(marshaller, sides, direction)
            }
            Direction::ToNative => self.value_to_native(marshaller, sides),
            Direction::ToManaged => self.value_to_managed(marshaller, sides),
        }
    }

    fn value_to_native(&mut self, marshaller: &Marshaller, sides: Sides) -> Emitted {
        let core = self.core();
        let (ty, Sides { managed, native, .. }) = (marshaller.ty, sides);
        match &marshaller.kind {
            Kind::Struct(layout) => return self.members(layout, sides, Direction::ToNative),
            Kind::InlineClass(layout) => {
                self.clear(native, layout.size);
                return self.unless_null(managed, ty, |emitter| {
                    let fields = emitter.fields(managed);
                    emitter.members(layout, Sides::new(fields, native), Direction::ToNative)
                });
            }
            Kind::InlineArray(element, length) => {
                self.clear(native, marshaller.storage()?.0);
                return self.unless_null(managed, ty, |emitter| {
                    emitter.length(managed).ldc(*length as i32);
                    let message = "Type could not be marshaled because the length of an embedded array instance \
                                   does not match the declared length in the layout.";
                    emitter.skip(op::BGE, |emitter| emitter.throw(&known::ArgumentException, message))?;
                    emitter.ldc(*length as i32);
                    emitter.elements(marshaller, element, sides, Direction::ToNative)
                });
            }
            &Kind::InlineString(text, length) => {
                let string = self.temporary(ty);
                self.load(managed, ty).store(string, ty);
                self.ldc(length as i32);
                self.write_string(text, string, native);
                return Ok(());
            }
            Kind::Indirect => {
                self.ldc(1);
                self.allocate(native, ty.storage()?.0);
                let copy = self.target(native);
                self.load(managed, ty).store(copy, ty);
                return Ok(());
            }
            Kind::HandleRef => {
                self.address(managed).call(&known::HandleRef::get_Handle);
            }
            Kind::RuntimeHandle => _ = self.address(managed).call(ty.method("get_Value", 0)?),
            Kind::Custom(..) => {
                self.custom_to_native(sides);
                return Ok(());
            }
            Kind::Delegate => {
                self.ldc(0).op(op::CONV_I);
                self.store(native, core.isize);
                return self.unless_null(managed, ty, |emitter| {
                    emitter.keep_in_cleanup_list(managed)?;
                    emitter.load(managed, ty).call(&known::Marshal::GetFunctionPointerForDelegate);
                    emitter.store(native, core.isize);
                    Ok(())
                });
            }
            Kind::SafeHandle => {
                let convert = &known::HandleMarshaler::ConvertSafeHandleToNative;
                self.load(managed, ty).cleanup_list().call(convert);
            }
            Kind::CriticalHandle => _ = self.load(managed, ty).field(op::LDFLD, handle_field(marshaller)),
            Kind::Blittable => _ = self.load(managed, ty),
            Kind::Bool(_) => _ = self.load(managed, ty).ldc(0).op(op::CGT_UN),
            Kind::AnsiChar => {
                self.load(managed, ty).ldc(0).ldc(0);
                self.call(&known::AnsiCharMarshaler::ConvertToNative);
            }
            Kind::Date => _ = self.address(managed).call(&known::DateTime::ToOADate),
            Kind::Currency => _ = self.load(managed, ty).call(&known::Decimal::ToOACurrency),
            Kind::String(Text::Utf8) => {
                self.load(managed, ty).call(&known::Marshal::StringToCoTaskMemUTF8);
            }
            Kind::String(Text::Utf16) => {
                self.load(managed, ty).call(&known::Marshal::StringToCoTaskMemUni);
            }
            Kind::BasicString(Text::Utf16) => {
                self.load(managed, ty).ldc(0).op(op::CONV_I).call(&known::BSTRMarshaler::ConvertToNative);
            }
            Kind::BasicString(Text::Utf8) => {
                self.ldc(0);
                self.load(managed, ty).call(&known::AnsiBSTRMarshaler::ConvertToNative);
            }
            Kind::Class(_) | Kind::Array(..) | Kind::Builder(_) => unreachable!("these have contents"),
            Kind::Any(_) | Kind::ArrayWithOffset => unreachable!("the stub of a call passes these itself"),
        }
        self.store(native, marshaller.scalar().expect("the other kinds have returned"));
        Ok(())
    }

    fn value_to_managed(&mut self, marshaller: &Marshaller, sides: Sides) -> Emitted {
        let core = self.core();
        let (ty, Sides { managed, native, .. }) = (marshaller.ty, sides);
        match &marshaller.kind {
            Kind::Struct(layout) => return self.members(layout, sides, Direction::ToManaged),
            Kind::InlineClass(layout) => {
                self.new_instance(ty);
                self.store(managed, ty);
                let fields = self.fields(managed);
                return self.members(layout, Sides::new(fields, native), Direction::ToManaged);
            }
            Kind::InlineArray(element, length) => {
                // The declaration does not say how long each dimension is, so all but the last get one element.
                for _ in 1..ty.rank() {
                    self.ldc(1);
                }
                self.ldc(*length as i32);
                if ty.is_vector() {
                    self.ty(op::NEWARR, element.ty);
                } else {
                    self.method(op::NEWOBJ, ty.method(".ctor", ty.rank() as usize)?);
                }
                self.store(managed, ty);
                self.ldc(*length as i32);
                return self.elements(marshaller, element, sides, Direction::ToManaged);
            }
            Kind::Custom(..) => return self.custom_to_managed(ty, sides),
            Kind::Delegate => {
                self.op(op::LDNULL);
                self.store(managed, ty);
                return self.unless_null(native, core.isize, |emitter| {
                    emitter.pointer(native).type_object(ty);
                    emitter.call(&known::Marshal::GetDelegateForFunctionPointer);
                    emitter.ty(op::CASTCLASS, ty);
                    emitter.store(managed, ty);
                    Ok(())
                });
            }
            // A field cannot be given a new handle.
            Kind::SafeHandle | Kind::CriticalHandle => {
                let message = "A handle in a field cannot be created or changed by unmanaged code.";
                let refuse = |emitter: &mut Emitter| emitter.throw(&known::NotSupportedException, message);
                self.load(managed, ty).skip(op::BRTRUE, refuse)?;
                self.load(managed, ty).field(op::LDFLD, handle_field(marshaller));
                return self.pointer(native).skip(op::BEQ, refuse);
            }
            Kind::HandleRef | Kind::RuntimeHandle | Kind::ArrayWithOffset | Kind::Any(_) => {
                return refuse(format!("{ty} can only be passed by value to unmanaged code."));
            }
            Kind::Blittable => _ = self.load(native, ty),
            Kind::Indirect => {
                self.address(managed).ty(op::INITOBJ, ty);
                return self.unless_null(native, core.isize, |emitter| {
                    emitter.pointer(native).ty(op::LDOBJ, ty);
                    emitter.store(managed, ty);
                    Ok(())
                });
            }
            &Kind::Bool(integer) => _ = self.load(native, integer).ldc(0).op(op::CGT_UN),
            Kind::AnsiChar => _ = self.load(native, core.u8).call(&known::AnsiCharMarshaler::ConvertToManaged),
            Kind::Date => _ = self.load(native, core.f64).call(&known::DateTime::FromOADate),
            Kind::Currency => {
                self.load(native, core.i64).call(&known::Decimal::FromOACurrency);
            }
            &Kind::String(text) => _ = self.pointer(native).call(read_string(text)),
            Kind::BasicString(Text::Utf8) => _ = self.pointer(native).call(read_string(Text::Utf8)),
            Kind::BasicString(Text::Utf16) => {
                self.pointer(native).call(&known::BSTRMarshaler::ConvertToManaged);
            }
            &Kind::InlineString(text, length) => {
                self.address(native).op(op::CONV_I).ldc(length as i32).call(match text {
                    Text::Utf8 => &known::CSTRMarshaler::ConvertFixedToManaged,
                    Text::Utf16 => &known::FixedWSTRMarshaler::ConvertToManaged,
                });
            }
            Kind::Class(_) | Kind::Array(..) | Kind::Builder(_) => unreachable!("these have contents"),
        }
        self.store(managed, ty);
        Ok(())
    }

    /// Makes an empty counterpart for a value that has contents, or null for null.
    pub fn make_room(&mut self, marshaller: &Marshaller, sides: Sides, direction: Direction) -> Emitted {
        let core = self.core();
        let (ty, Sides { managed, native, .. }) = (marshaller.ty, sides);
        if let Kind::Class(_) = marshaller.kind {
            self.op(op::LDNULL);
            self.store(sides.state(), core.object);
        }
        if direction == Direction::ToManaged {
            self.op(op::LDNULL);
            self.store(managed, ty);
            return self.unless_null(native, core.isize, |emitter| {
                match &marshaller.kind {
                    Kind::Array(..) if !ty.is_vector() => {
                        return refuse("Only a one-dimensional array can be created.");
                    }
                    Kind::Array(element, _) => _ = emitter.load(sides.count(), core.i32).ty(op::NEWARR, element.ty),
                    // Its capacity tells the callback how much it may write.
                    &Kind::Builder(text) => {
                        emitter.pointer(native).call(match text {
                            Text::Utf8 => &known::String::strlen,
                            Text::Utf16 => &known::String::wcslen,
                        });
                        emitter.method(op::NEWOBJ, &known::StringBuilder::new);
                    }
                    _ => emitter.new_instance(ty),
                }
                emitter.store(managed, ty);
                Ok(())
            });
        }
        self.ldc(0).op(op::CONV_I);
        self.store(native, core.isize);
        self.unless_null(managed, ty, |emitter| {
            let size = match &marshaller.kind {
                Kind::Array(element, _) => {
                    emitter.length(managed).store(sides.count(), core.i32);
                    emitter.load(sides.count(), core.i32);
                    if matches!(element.kind, Kind::AnsiChar) { MAX_UTF8_UNITS as u32 } else { element.storage()?.0 }
                }
                Kind::Builder(text) => {
                    // The callee may fill the capacity and add a terminator. One more stays zero.
                    emitter.load(managed, ty).call(&known::StringBuilder::get_Capacity).ldc(2).op(op::ADD_OVF);
                    if *text == Text::Utf8 { MAX_UTF8_UNITS as u32 } else { 2 }
                }
                Kind::Class(layout) => {
                    emitter.measure_instance(ty, layout, sides)?;
                    1
                }
                _ => unreachable!("the other kinds have no contents"),
            };
            emitter.allocate(native, size);
            Ok(())
        })
    }

    /// Copies the contents of a value that exists on both sides, or on neither.
    pub fn contents(&mut self, marshaller: &Marshaller, sides: Sides, direction: Direction) -> Emitted {
        let core = self.core();
        let (ty, managed) = (marshaller.ty, sides.managed);
        self.unless_null(managed, ty, |emitter| {
            let native = emitter.target(sides.native);
            match &marshaller.kind {
                Kind::Array(element, _) => {
                    emitter.length(managed).elements(marshaller, element, Sides::new(managed, native), direction)?;
                }
                Kind::Class(layout) => emitter.instance(layout, Sides { native, ..sides }, direction)?,
                &Kind::Builder(text) if direction == Direction::ToNative => {
                    let string = emitter.temporary(core.string);
                    emitter.load(managed, ty).call(&known::StringBuilder::ToString);
                    emitter.store(string, core.string);
                    emitter.length(string).ldc(MAX_UTF8_UNITS).op(op::MUL_OVF).ldc(1).op(op::ADD_OVF);
                    emitter.write_string(text, string, native);
                }
                &Kind::Builder(text) => {
                    emitter.load(managed, ty).call(&known::StringBuilder::Clear);
                    emitter.address(native).call(read_string(text)).call(&known::StringBuilder::Append);
                    emitter.op(op::POP);
                }
                _ => unreachable!("the other kinds have no contents"),
            }
            Ok(())
        })
    }

    /// Frees what a native value owns. `sides.managed` is not used.
    pub fn free(&mut self, marshaller: &Marshaller, sides: Sides) -> Emitted {
        let core = self.core();
        let native = sides.native;
        match &marshaller.kind {
            _ if !marshaller.needs_freeing() => Ok(()),
            Kind::Struct(layout) | Kind::InlineClass(layout) => self.free_members(layout, native),
            Kind::Any(_) => {
                self.free_any(sides);
                Ok(())
            }
            Kind::InlineArray(element, length) => {
                self.ldc(*length as i32);
                self.free_elements(element, native)
            }
            kind => self.unless_null(native, core.isize, |emitter| {
                emitter.free_contents(marshaller, sides)?;
                match kind {
                    Kind::Custom(..) => emitter.clean_up_native(sides),
                    Kind::BasicString(_) => _ = emitter.pointer(native).call(&known::Marshal::FreeBSTR),
                    _ => _ = emitter.pointer(native).call(&known::Marshal::FreeCoTaskMem),
                }
                emitter.ldc(0).op(op::CONV_I);
                emitter.store(native, core.isize);
                Ok(())
            }),
        }
    }

    /// Frees what the fields or elements that a pointer leads to own. It is not null.
    pub fn free_contents(&mut self, marshaller: &Marshaller, sides: Sides) -> Emitted {
        let core = self.core();
        let target = self.target(sides.native);
        match &marshaller.kind {
            Kind::Class(layout) => self.free_instance(layout, Sides { native: target, ..sides }),
            Kind::Array(element, _) if element.needs_freeing() => {
                self.load(sides.count(), core.i32).free_elements(element, target)
            }
            _ => Ok(()),
        }
    }

    /// Pops a count.
    fn free_elements(&mut self, element: &Marshaller, start: Place) -> Emitted {
        self.each([(start, element.storage()?.0)], |emitter, [at]| emitter.free(element, Sides::new(at, at)))
    }

    fn clear(&mut self, native: Place, size: u32) {
        self.address(native).ldc(0).ldc(size as i32).op(op::INITBLK);
    }

    pub fn members(&mut self, layout: &NativeLayout, sides: Sides, direction: Direction) -> Emitted {
        if direction == Direction::ToNative {
            // Whatever was in the gaps, or after a short string, must not go with the struct.
            self.clear(sides.native, layout.size);
        }
        layout.members.iter().try_for_each(|member| {
            let sides = Sides::new(sides.managed.at(member.managed_offset), sides.native.at(member.native_offset));
            self.convert(&member.marshaller, sides, direction)
        })
    }

    pub fn free_members(&mut self, layout: &NativeLayout, native: Place) -> Emitted {
        layout.members.iter().try_for_each(|member| {
            let native = native.at(member.native_offset);
            self.free(&member.marshaller, Sides::new(native, native))
        })
    }

    /// Pops a count, and converts that many elements between an array and the native place.
    fn elements(&mut self, array: &Marshaller, element: &Marshaller, sides: Sides, direction: Direction) -> Emitted {
        let first = self.fields(sides.managed).at(array.ty.array_data_offset() - FIELDS_OFFSET);
        if matches!(element.kind, Kind::AnsiChar) {
            let room = if matches!(array.kind, Kind::InlineArray(..)) { 1 } else { MAX_UTF8_UNITS };
            return self.characters(Sides::new(first, sides.native), room, direction);
        }
        let arrays = [(first, element.ty.storage()?.0), (sides.native, element.storage()?.0)];
        self.each(arrays, |emitter, [managed, native]| emitter.convert(element, Sides::new(managed, native), direction))
    }

    /// Pops a count, and converts that many characters as one UTF-8 text, which has `room` bytes for each.
    fn characters(&mut self, sides: Sides, room: i32, direction: Direction) -> Emitted {
        let core = self.core();
        const INSUFFICIENT_BUFFER: u32 = 0x8007_007A;
        let count = self.local(core.i32, false);
        self.stloc(count);
        let pinned = self.local(core.u8.byref(), true);
        self.address(sides.managed).stloc(pinned);
        let read = |emitter: &mut Emitter, source: Place| {
            emitter.call(&known::Encoding::get_UTF8);
            emitter.address(source).op(op::CONV_U).ldloc(count);
        };
        if direction == Direction::ToManaged {
            read(self, sides.native);
            self.address(sides.managed).op(op::CONV_U).ldloc(count);
            self.method(op::CALLVIRT, &known::Encoding::GetChars).op(op::POP);
            return Ok(());
        }
        // Later versions leave it to the encoding to throw.
        if self.loader.library().version == Version::Net10 {
            read(self, sides.managed);
            self.method(op::CALLVIRT, &known::Encoding::GetByteCount);
            self.ldloc(count).ldc(room).op(op::MUL_OVF);
            self.skip(op::BLE, |emitter| {
                emitter.ldc(INSUFFICIENT_BUFFER as i32).call(&known::Marshal::ThrowExceptionForHR);
                Ok(())
            })?;
        }
        read(self, sides.managed);
        self.address(sides.native).op(op::CONV_U).ldloc(count).ldc(room).op(op::MUL);
        self.method(op::CALLVIRT, &known::Encoding::GetBytes).op(op::POP);
        Ok(())
    }

    /// Pops a count, and stores a pointer to that many zeroed items.
    fn allocate(&mut self, pointer: Place, size: u32) {
        let core = self.core();
        let allocate = &known::NativeMemory::AllocZeroed;
        self.op(op::CONV_U).ldc(size as i32).op(op::CONV_U).call(allocate);
        self.store(pointer, core.isize);
    }

    /// Pops a capacity in code units, and writes as much of a string as fits, with a terminator.
    pub fn write_string(&mut self, text: Text, string: Place, native: Place) {
        let core = self.core();
        let capacity = self.local(core.i32, false);
        self.stloc(capacity);
        let write = match text {
            Text::Utf8 => {
                self.ldc(0);
                &known::CSTRMarshaler::ConvertFixedToNative
            }
            Text::Utf16 => &known::FixedWSTRMarshaler::ConvertToNative,
        };
        self.load(string, core.string).address(native).op(op::CONV_I).ldloc(capacity).call(write);
    }

    fn new_instance(&mut self, ty: Type) {
        let allocate = &known::RuntimeHelpers::GetUninitializedObject;
        self.type_object(ty).call(allocate);
    }

    /// `Marshal.StructureToPtr` has no list, and leaves that to the program.
    fn keep_in_cleanup_list(&mut self, object: Place) -> Emitted {
        let core = self.core();
        self.cleanup_list().op(op::CONV_U);
        self.skip(op::BRFALSE, |emitter| {
            let keep = match emitter.loader.library().version {
                Version::Net10 => net10::StubHelpers::KeepAliveViaCleanupList.get_in(emitter.loader),
                Version::Net11 => emitter.loader.net11_type("KeptAlive")?.method("Add", 2)?,
            };
            emitter.cleanup_list().load(object, core.object).call(keep);
            Ok(())
        })
    }
}

impl Marshaller {
    /// Whether the value is an object that the callee can change, so that `In` and `Out` apply to its contents.
    pub fn has_contents(&self) -> bool {
        matches!(self.kind, Kind::Class(_) | Kind::Array(..) | Kind::Builder(_))
    }
}
