//! Parameters that an `ICustomMarshaler` converts. A stub keeps the marshaler as the parameter's state.

use claret_metadata::il::op;
use parking_lot::Mutex;

use super::convert::Sides;
use super::emitter::{Emitted, Emitter, STUB_HELPERS, helper};
use crate::mirrors::type_of;
use crate::prelude::*;
use crate::reflection::assembly_object;

/// CoreLib's calls of a marshaler, which never give it null.
const CALLS: &str = "System.StubHelpers.MngdRefCustomMarshaler";

/// A custom marshaler as a parameter names it: from an assembly, by its type's name and a cookie.
type Name = (Assembly, &'static str, &'static str);

/// `None` where the assembly has been unloaded.
static NAMES: Mutex<Vec<Option<Name>>> = Mutex::new(Vec::new());

impl Emitter {
    /// Pushes an `ICustomMarshaler`. Making one runs managed code, so it is left until the stub runs.
    pub fn load_custom_marshaler(&mut self, assembly: Assembly, name: &'static str, cookie: &'static str) {
        let (mut names, wanted) = (NAMES.lock(), Some((assembly, name, cookie)));
        let index = names.iter().position(|&known| known == wanted).unwrap_or(names.len());
        if index == names.len() {
            names.push(wanted);
            assembly.lifetime().at_end(move || NAMES.lock()[index] = None);
        }
        let create = helper!(STUB_HELPERS, "CreateCustomMarshaler", "IntPtr", "Int32", "IntPtr");
        self.ldc(0).op(op::CONV_I).ldc_address(index).op(op::CONV_I4).ldc(0).op(op::CONV_I).call(create);
    }

    fn call_custom(&mut self, sides: Sides, method: Method) {
        self.load(sides.state(), core().object)
            .address(sides.managed)
            .address(sides.native)
            .op(op::CONV_U)
            .call(method);
    }

    pub fn custom_to_native(&mut self, sides: Sides) {
        self.call_custom(sides, helper!(CALLS, "ConvertContentsToNative", "ICustomMarshaler", "Object&", "IntPtr*"));
    }

    pub fn custom_to_managed(&mut self, ty: Type, sides: Sides) -> Emitted {
        let made = Sides { managed: self.temporary(core().object), ..sides };
        self.call_custom(made, helper!(CALLS, "ConvertContentsToManaged", "ICustomMarshaler", "Object&", "IntPtr*"));
        self.load(made.managed, core().object).ty(op::CASTCLASS, ty);
        self.store(sides.managed, ty);
        Ok(())
    }

    pub fn clean_up_native(&mut self, sides: Sides) {
        self.call_custom(sides, helper!(CALLS, "ClearNative", "ICustomMarshaler", "Object&", "IntPtr*"));
    }

    pub fn clean_up_managed(&mut self, sides: Sides) {
        self.call_custom(sides, helper!(CALLS, "ClearManaged", "ICustomMarshaler", "Object&", "IntPtr*"));
    }
}

fn find_class(cx: &Thread, assembly: Assembly, name: &str) -> Throws<Type> {
    let find =
        helper!("System.Reflection.TypeNameResolver", "GetTypeReferencedByCustomAttribute", "String", "RuntimeModule");
    let module = helper!("System.Reflection.Assembly", "get_ManifestModule");
    if name.is_empty() {
        return Err(exception("System.TypeLoadException", "The name of a custom marshaler is empty."));
    }
    let module = cx.call_virtual(module, assembly_object(cx, assembly)?, &[])?;
    let class = type_of(cx.call(find, &[cx.new_string(name)?.into(), module])?.object().ok_or(Fault::NullReference)?);
    if class.is_open() {
        return Err(exception(
            "System.TypeLoadException",
            &format!("Custom marshaler '{class}' lacks type arguments."),
        ));
    }
    Ok(class)
}

fn create(cx: &Thread, class: Type, cookie: &str) -> Throws<Obj> {
    static INTERFACE: CoreType = CoreType::new("System.Runtime.InteropServices.ICustomMarshaler");
    let unfit = |fault| exception("System.ApplicationException", &format!("Custom marshaler '{class}' {fault}."));
    if !class.can_cast_to(INTERFACE.get())? {
        return Err(unfit("does not implement ICustomMarshaler"));
    }
    for base in class.ancestors()?.iter().rev() {
        if let Some(factory) = base.overload("GetInstance", &["String"])?
            && factory.is_static()
            && factory.signature()?.ret == INTERFACE.get()
        {
            let instance = cx.call(factory, &[cx.new_string(cookie)?.into()])?;
            return instance.object().ok_or_else(|| unfit("returned null from GetInstance"));
        }
    }
    Err(unfit("has no static GetInstance method that takes a string and returns an ICustomMarshaler"))
}

/// Only stubs call this, so the parameter's number is an index of [`NAMES`].
#[qcall("StubHelpers_CreateCustomMarshaler")]
fn instance(cx: &Thread, _method: usize, index: u32, _type: usize, result: ObjectOnStack) -> Throws<()> {
    static INSTANCES: Interner<u32, Lasting> = Interner::new();
    let instance = match INSTANCES.get(&index) {
        Some(known) => known,
        None => {
            let (assembly, name, cookie) = NAMES.lock()[index as usize].expect("its stub is running");
            let made = create(cx, find_class(cx, assembly, name)?, cookie)?;
            INSTANCES.publish_for(assembly.lifetime(), index, keep_alive(assembly.lifetime(), made))
        }
    };
    result.set(Some(instance.get()));
    Ok(())
}
