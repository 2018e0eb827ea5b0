//! The IL for a parameter of a class with layout. The argument may be of a derived class, and is then converted whole.

use claret_metadata::il::op;

use super::convert::{Direction, Sides};
use super::emitter::{Emitted, Emitter, MARSHAL, STUB_HELPERS, helper};
use super::native_layout::NativeLayout;
use crate::prelude::*;

impl Emitter {
    /// Pushes the native size of the object, which is not null, and notes in the state if its class is a derived one.
    pub fn measure_instance(&mut self, class: Type, layout: &NativeLayout, sides: Sides) -> Emitted {
        let size = self.local(core().i32, false);
        self.ldc(layout.size as i32).stloc(size);
        self.load(sides.managed, class).call(helper!("System.Object", "GetType"));
        self.type_object(class);
        self.skip(op::BEQ, |emitter| {
            emitter.load(sides.managed, class).call(helper!(MARSHAL, "SizeOf", "Object")).stloc(size);
            emitter.load(sides.managed, class).store(sides.state(), core().object);
            Ok(())
        })?;
        self.ldloc(size);
        Ok(())
    }

    /// Converts the fields of an object. `sides.native` is where they are, here and below.
    pub fn instance(&mut self, layout: &NativeLayout, sides: Sides, direction: Direction) -> Emitted {
        let derived = |emitter: &mut Emitter| match direction {
            Direction::ToNative => {
                let convert =
                    helper!(STUB_HELPERS, "FmtClassUpdateNativeInternal", "Object", "Byte*", "CleanupWorkListElement&");
                emitter.cleanup_list().call(convert);
            }
            Direction::ToManaged => {
                emitter.call(helper!(STUB_HELPERS, "FmtClassUpdateCLRInternal", "Object", "Byte*"));
            }
        };
        self.by_class(sides, derived, |emitter| {
            let fields = emitter.fields(sides.managed);
            emitter.members(layout, Sides::new(fields, sides.native), direction)
        })
    }

    pub fn free_instance(&mut self, layout: &NativeLayout, sides: Sides) -> Emitted {
        let destroy = helper!(STUB_HELPERS, "LayoutDestroyNativeInternal", "Object", "Byte*");
        self.by_class(sides, |emitter| _ = emitter.call(destroy), |emitter| emitter.free_members(layout, sides.native))
    }

    /// `derived` finds the object and the address of its native copy on the stack.
    fn by_class(
        &mut self,
        sides: Sides,
        derived: impl FnOnce(&mut Emitter),
        declared: impl FnOnce(&mut Emitter) -> Emitted,
    ) -> Emitted {
        let done = self.label();
        self.unless_null(sides.state(), core().object, |emitter| {
            derived(emitter.load(sides.state(), core().object).address(sides.native));
            emitter.branch(op::BR, done);
            Ok(())
        })?;
        declared(self)?;
        self.bind(done);
        Ok(())
    }
}
