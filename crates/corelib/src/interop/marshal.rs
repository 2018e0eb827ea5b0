//! `System.Runtime.InteropServices.Marshal`.

use std::sync::Arc;

use claret_metadata::il::op;
use claret_types::{Convention, Signature};
use claret_vm::{Word, entry};
use parking_lot::Mutex;

use super::convert::{Direction, Sides};
use super::emitter::{CLEANUP_LIST, Emitter, Place, STUB_HELPERS, helper};
use super::libraries::native_import;
use super::marshaller::Refusal;
use super::native_layout::{NativeLayout, has_layout};
use super::plan::Plan;
use crate::mirrors::type_of;
use crate::prelude::*;
use crate::reflection::assembly_object;

fn measurable(ty: Type) -> Throws<Arc<NativeLayout>> {
    match has_layout(ty).then(|| NativeLayout::of(ty, 0)) {
        Some(Ok(layout)) => Ok(layout),
        Some(Err(Refusal::Load(error))) => Err(error.into()),
        _ => {
            let cause = "cannot be marshaled as an unmanaged structure; no meaningful size or offset can be computed.";
            Err(exception("System.ArgumentException", &format!("Type '{ty}' {cause}")))
        }
    }
}

#[qcall("MarshalNative_SizeOfHelper")]
fn size_of(_: &Thread, QCall(ty): QCall<Type>, _must_be_marshalable: bool) -> Throws<u32> {
    Ok(if ty.is_pointer() { ty.storage()?.0 } else { measurable(ty)?.size })
}

#[qcall("MarshalNative_OffsetOf")]
fn offset_of(_: &Thread, field: Field) -> Throws<usize> {
    let layout = measurable(field.owner())?;
    let member = layout.members.iter().find(|member| member.field == field);
    Ok(member.expect("CoreLib passes an instance field").native_offset as usize)
}

/// CoreLib calls it with the managed fields, the native struct, an operation and a cleanup list.
fn struct_stub(ty: Type, layout: &NativeLayout) -> Result<Method, Refusal> {
    let sides = Sides::new(Place::via_argument(0), Place::via_argument(1));
    let mut emitter = Emitter { cleanup_list: Some(Place::via_argument(3)), ..Emitter::default() };
    for (operation, direction) in [Some(Direction::ToNative), Some(Direction::ToManaged), None].into_iter().enumerate()
    {
        emitter.ldarg(2).ldc(operation as i32);
        emitter.skip(op::BNE_UN, |emitter| match direction {
            Some(direction) => emitter.members(layout, sides, direction),
            None => emitter.free_members(layout, sides.native),
        })?;
    }
    emitter.op(op::RET);
    let params = [core().u8.byref(), core().u8.pointer(), core().i32, CLEANUP_LIST.get().byref()].into();
    let (convention, ret) = (Convention::Managed, core().void);
    let signature = Signature { has_this: false, explicit_this: false, convention, ret, params, sentinel: None };
    Ok(emitter.stub.into_method(ty, "Marshal", signature))
}

/// A blittable type has no stub: CoreLib copies it.
#[qcall("MarshalNative_TryGetStructMarshalStub")]
fn find_struct_stub(_: &Thread, ty: Type, code: Ptr<usize>, size: Ptr<usize>) -> Throws<bool> {
    static STUBS: Interner<Type, usize> = Interner::new();
    if !has_layout(ty) {
        return Ok(false);
    }
    let layout = NativeLayout::of(ty, 0)?;
    size.set(layout.size as usize);
    let known = if layout.is_blittable { Some(0) } else { STUBS.get(&ty) };
    code.set(match known {
        Some(known) => known,
        None => struct_stub(ty, &layout).map(|stub| STUBS.publish_for(ty.lifetime(), ty, entry(stub)))?,
    });
    Ok(true)
}

#[qcall("MarshalNative_Prelink")]
fn prelink(cx: &Thread, method: Method) -> Throws<()> {
    if method.pinvoke().is_some() && !method.assembly().is_corelib() {
        Plan::for_import(method)?;
        native_import(cx, method)?;
    }
    Ok(())
}

/// A custom marshaler as a parameter names it: from an assembly, by its type's name and a cookie.
type CustomName = (Assembly, &'static str, &'static str);

/// `None` where the assembly has been unloaded.
static CUSTOM_NAMES: Mutex<Vec<Option<CustomName>>> = Mutex::new(Vec::new());

/// Pushes an `ICustomMarshaler`. Making one runs managed code, so it is left until the stub runs.
pub fn load_custom_marshaler(emitter: &mut Emitter, assembly: Assembly, name: &'static str, cookie: &'static str) {
    let (mut names, wanted) = (CUSTOM_NAMES.lock(), Some((assembly, name, cookie)));
    let index = names.iter().position(|&known| known == wanted).unwrap_or(names.len());
    if index == names.len() {
        names.push(wanted);
        assembly.lifetime().at_end(move || CUSTOM_NAMES.lock()[index] = None);
    }
    let create = helper!(STUB_HELPERS, "CreateCustomMarshaler", "IntPtr", "Int32", "IntPtr");
    emitter.ldc(0).op(op::CONV_I).ldc_address(index).op(op::CONV_I4).ldc(0).op(op::CONV_I).call(create);
}

/// Only stubs call this, so the parameter's number is an index of [`CUSTOM_NAMES`].
#[qcall("StubHelpers_CreateCustomMarshaler")]
fn custom_marshaler(cx: &Thread, _method: usize, index: u32, _type: usize, result: ObjectOnStack) -> Throws<()> {
    static INSTANCES: Interner<u32, Lasting> = Interner::new();
    let known = INSTANCES.get(&index).map(Lasting::get);
    if known.is_some() {
        result.set(known);
        return Ok(());
    }
    let (assembly, name, cookie) = CUSTOM_NAMES.lock()[index as usize].expect("its stub is running");
    let find =
        helper!("System.Reflection.TypeNameResolver", "GetTypeReferencedByCustomAttribute", "String", "RuntimeModule");
    let module = helper!("System.Reflection.Assembly", "get_ManifestModule");
    let module = cx.call_virtual(module, assembly_object(cx, assembly)?, &[])?;
    let ty = type_of(cx.call(find, &[cx.new_string(name)?.into(), module])?.object().ok_or(Fault::NullReference)?);
    let factories = std::iter::successors(Some(ty), |ty| ty.parent().ok()?);
    let factory =
        factories.filter_map(|ty| ty.overload("GetInstance", &["String"]).ok()?).find(|found| found.is_static());
    let instance = factory.map(|factory| cx.call(factory, &[cx.new_string(cookie)?.into()])).transpose()?;
    let interface = runtime().loader.core_type("System.Runtime.InteropServices.ICustomMarshaler")?;
    let Some(instance) =
        instance.and_then(Word::object).filter(|found| found.ty().can_cast_to(interface).is_ok_and(|can| can))
    else {
        let message = format!(
            "Custom marshaler '{ty}' needs a static GetInstance method that takes a string and returns an ICustomMarshaler."
        );
        return Err(exception("System.ApplicationException", &message));
    };
    result
        .set(Some(INSTANCES.publish_for(assembly.lifetime(), index, keep_alive(assembly.lifetime(), instance)).get()));
    Ok(())
}

/// The classes that have an HRESULT of their own. Any other failure is a `COMException`.
const EXCEPTIONS: &[(u32, &str)] = &[
    (0x8000_4001, "NotImplementedException"),
    (0x8000_4002, "InvalidCastException"),
    (0x8000_4003, "NullReferenceException"),
    (0x8002_0012, "DivideByZeroException"),
    (0x8007_0002, "IO.FileNotFoundException"),
    (0x8007_0003, "IO.DirectoryNotFoundException"),
    (0x8007_0005, "UnauthorizedAccessException"),
    (0x8007_000B, "BadImageFormatException"),
    (0x8007_000E, "OutOfMemoryException"),
    (0x8007_0026, "IO.EndOfStreamException"),
    (0x8007_0057, "ArgumentException"),
    (0x8007_00CE, "IO.PathTooLongException"),
    (0x8007_0216, "ArithmeticException"),
    (0x8013_1500, "Exception"),
    (0x8013_1501, "SystemException"),
    (0x8013_1502, "ArgumentOutOfRangeException"),
    (0x8013_1503, "ArrayTypeMismatchException"),
    (0x8013_1507, "FieldAccessException"),
    (0x8013_1508, "IndexOutOfRangeException"),
    (0x8013_1509, "InvalidOperationException"),
    (0x8013_150A, "Security.SecurityException"),
    (0x8013_1510, "MethodAccessException"),
    (0x8013_1511, "MissingFieldException"),
    (0x8013_1512, "MissingMemberException"),
    (0x8013_1513, "MissingMethodException"),
    (0x8013_1515, "NotSupportedException"),
    (0x8013_1516, "OverflowException"),
    (0x8013_1517, "RankException"),
    (0x8013_1518, "Threading.SynchronizationLockException"),
    (0x8013_1519, "Threading.ThreadInterruptedException"),
    (0x8013_151A, "MemberAccessException"),
    (0x8013_1520, "Threading.ThreadStateException"),
    (0x8013_1522, "TypeLoadException"),
    (0x8013_1523, "EntryPointNotFoundException"),
    (0x8013_1524, "DllNotFoundException"),
    (0x8013_1535, "Runtime.InteropServices.MarshalDirectiveException"),
    (0x8013_1537, "FormatException"),
    (0x8013_1539, "PlatformNotSupportedException"),
    (0x8013_153A, "InvalidProgramException"),
    (0x8013_153B, "OperationCanceledException"),
    (0x8013_1600, "ApplicationException"),
    (0x8013_1620, "IO.IOException"),
    (0x8013_1621, "IO.FileLoadException"),
];

#[qcall("MarshalNative_GetExceptionForHR")]
fn exception_for(cx: &Thread, code: u32, _error_info: usize, result: ObjectOnStack) -> Throws<()> {
    static HRESULT: CoreField<u32> = CoreField::new("System.Exception", "_HResult");
    let made = match EXCEPTIONS.iter().find(|known| known.0 == code) {
        Some((_, name)) => {
            let constructor = runtime().loader.core_type(&format!("System.{name}"))?.default_constructor()?;
            cx.construct(constructor.expect("these classes have one"), &[])?
        }
        None => exception("System.Runtime.InteropServices.COMException", &format!("0x{code:08X}")).0,
    };
    HRESULT.set(made, code);
    result.set(Some(made));
    Ok(())
}
