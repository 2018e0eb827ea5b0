//! The IL for a parameter of a class with layout. The argument may be of a derived class, and is then converted whole.

use claret_metadata::il::op;

use super::convert::{Direction, Sides};
use super::emitter::{Emitted, Emitter};
use super::native_layout::NativeLayout;
use crate::prelude::*;

impl Emitter {
    /// Pushes the native size of the object, which is not null, and notes in the state if its class is a derived one.
    pub fn measure_instance(&mut self, class: Type, layout: &NativeLayout, sides: Sides) -> Emitted {
        let core = self.core();
        let size = self.local(core.i32, false);
        self.ldc(layout.size as i32).stloc(size);
        self.load(sides.managed, class).call(&known::Object::GetType);
        self.type_object(class);
        self.skip(op::BEQ, |emitter| {
            emitter.load(sides.managed, class).call(&known::Marshal::SizeOf).stloc(size);
            emitter.load(sides.managed, class).store(sides.state(), core.object);
            Ok(())
        })?;
        self.ldloc(size);
        Ok(())
    }

    /// Converts the fields of an object. `sides.native` is where they are, here and below.
    pub fn instance(&mut self, layout: &NativeLayout, sides: Sides, direction: Direction) -> Emitted {
        let derived = |emitter: &mut Emitter| match direction {
            Direction::ToNative => {
                let convert = &known::StubHelpers::FmtClassUpdateNativeInternal;
                emitter.cleanup_list().call(convert);
            }
            Direction::ToManaged => {
                emitter.call(&known::StubHelpers::FmtClassUpdateCLRInternal);
            }
        };
        self.by_class(sides, derived, |emitter| {
            let fields = emitter.fields(sides.managed);
            emitter.members(layout, Sides::new(fields, sides.native), direction)
        })
    }

    pub fn free_instance(&mut self, layout: &NativeLayout, sides: Sides) -> Emitted {
        let derived = |emitter: &mut Emitter| {
            let core = emitter.core();
            let (native, ty) = (emitter.local(core.isize, false), emitter.local(core.object, false));
            emitter.stloc(native).call(&known::Object::GetType).stloc(ty).ldloc(native).ldloc(ty);
            emitter.call(&known::Marshal::DestroyStructure);
        };
        self.by_class(sides, derived, |emitter| emitter.free_members(layout, sides.native))
    }

    /// `derived` finds the object and the address of its native copy on the stack.
    fn by_class(
        &mut self,
        sides: Sides,
        derived: impl FnOnce(&mut Emitter),
        declared: impl FnOnce(&mut Emitter) -> Emitted,
    ) -> Emitted {
        let core = self.core();
        let done = self.label();
        self.unless_null(sides.state(), core.object, |emitter| {
            derived(emitter.load(sides.state(), core.object).address(sides.native));
            emitter.branch(op::BR, done);
            Ok(())
        })?;
        declared(self)?;
        self.bind(done);
        Ok(())
    }
}
