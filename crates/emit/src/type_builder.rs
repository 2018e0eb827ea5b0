//! `RuntimeTypeBuilder`: writes the rows of types and their members.

use claret_corelib::prelude::*;
use claret_corelib::runtime_type;
use claret_metadata::{
    ElementType, FieldFlags, GenericParamFlags, Metadata, MetadataError, MethodFlags, MethodImplFlags, PInvokeFlags,
    ParamFlags, StoredClause, Table, Token, TypeFlags, TypeName, col, encode_body,
};
use claret_types::Primitive;

use super::{OrArgumentException, pseudo_attributes, text};

/// The bits of a property's or event's flags that only the runtime sets (II.23.1.4, II.23.1.14).
const RT_SPECIAL_NAME: u16 = 0x400;
const PROPERTY_HAS_DEFAULT: u16 = 0x1000;
const PROPERTY_UNUSED: u16 = 0xE000;

/// The flags of a property or event, without the `reserved` ones. Setting all 32 bits is a way to give none.
fn given_flags(flags: u32, reserved: u16) -> u16 {
    if flags == u32::MAX { 0 } else { flags as u16 & !reserved }
}

/// A list that ends with 0; empty for a null pointer.
fn tokens(list: Terminated<u32>) -> impl Iterator<Item = Token> {
    list.units().unwrap_or_default().into_iter().map(Token).take_while(|token| !token.is_nil())
}

#[qcall("TypeBuilder_DefineType")]
fn define_type(
    cx: &Thread,
    QCall(module): QCall<Assembly>,
    name: Terminated<u16>,
    parent: Token,
    flags: u32,
    enclosing: Token,
    interfaces: Terminated<u32>,
) -> Throws<Token> {
    let (growable, full_name) = (module.growable(), text(name));
    let name = TypeName::split(&full_name);
    let flags = TypeFlags::from_bits_retain(flags) - TypeFlags::RT_SPECIAL_NAME - TypeFlags::HAS_SECURITY;
    let row = growable.row(Table::TypeDef).with(col::type_def::flags, flags).with(col::type_def::extends, parent);
    let ty =
        row.with(col::type_def::namespace, name.namespace).with(col::type_def::name, name.name).add().or_throw()?;
    if !enclosing.is_nil() {
        let row = growable.row(Table::NestedClass).with(col::nested_class::nested, ty);
        row.with(col::nested_class::enclosing, enclosing).add().or_throw()?;
    }
    tokens(interfaces).try_for_each(|interface| add_interface(cx, QCall(module), ty, interface))?;
    Ok(ty)
}

#[qcall("TypeBuilder_SetParentType")]
fn set_parent(_: &Thread, QCall(module): QCall<Assembly>, ty: Token, parent: Token) -> Throws<()> {
    module.growable().set(col::type_def::extends, ty, parent).or_throw()
}

#[qcall("TypeBuilder_AddInterfaceImpl")]
fn add_interface(_: &Thread, QCall(module): QCall<Assembly>, ty: Token, interface: Token) -> Throws<()> {
    let row = module.growable().row(Table::InterfaceImpl).with(col::interface_impl::class, ty);
    row.with(col::interface_impl::interface, interface).add_once().map(drop).or_throw()
}

#[qcall("TypeBuilder_DefineGenericParam")]
fn define_generic_parameter(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    name: Terminated<u16>,
    owner: Token,
    flags: u16,
    position: u16,
    constraints: Terminated<u32>,
) -> Throws<Token> {
    let row = module
        .growable()
        .row(Table::GenericParam)
        .with(col::generic_param::number, position)
        .with(col::generic_param::flags, GenericParamFlags::from_bits_retain(flags))
        .with(col::generic_param::owner, owner)
        .with(col::generic_param::name, &text(name));
    let parameter = row.add_once().or_throw()?;
    for constraint in tokens(constraints) {
        let row = module.growable().row(Table::GenericParamConstraint);
        let row = row.with(col::generic_param_constraint::owner, parameter);
        row.with(col::generic_param_constraint::constraint, constraint).add_once().or_throw()?;
    }
    Ok(parameter)
}

#[qcall("TypeBuilder_SetClassLayout")]
fn set_class_layout(_: &Thread, QCall(module): QCall<Assembly>, ty: Token, packing: u16, size: u32) -> Throws<()> {
    write_class_layout(module.metadata(), ty, Some(packing), Some(size)).or_throw()
}

pub(super) fn write_class_layout(
    metadata: &Metadata,
    ty: Token,
    packing: Option<u16>,
    size: Option<u32>,
) -> Result<(), MetadataError> {
    let row = metadata.row_for(col::class_layout::parent, ty)?;
    metadata.update(col::class_layout::packing, row, |old| packing.unwrap_or(old))?;
    metadata.update(col::class_layout::size, row, |old| size.unwrap_or(old))
}

/// CoreLib names the global type by a nil token.
fn or_global(ty: Token) -> Token {
    ty.present().unwrap_or(Metadata::MODULE_TYPE)
}

#[qcall("TypeBuilder_TermCreateClass")]
fn create(cx: &Thread, QCall(module): QCall<Assembly>, ty: Token, result: ObjectOnStack) -> Throws<()> {
    result.set(Some(runtime_type(cx, module.create_type(or_global(ty))?)?));
    Ok(())
}

#[qcall("TypeBuilder_DefineField")]
fn define_field(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    ty: Token,
    name: Terminated<u16>,
    signature: Buffer<u8>,
    flags: u16,
) -> Throws<Token> {
    use FieldFlags as Flags;
    let name = text(name);
    let reserved = Flags::RT_SPECIAL_NAME | Flags::HAS_MARSHAL | Flags::HAS_DEFAULT | Flags::HAS_RVA;
    let special = if name == "value__" { Flags::RT_SPECIAL_NAME | Flags::SPECIAL_NAME } else { Flags::empty() };
    let row = module
        .growable()
        .row(Table::Field)
        .with(col::field::flags, Flags::from_bits_retain(flags).difference(reserved) | special)
        .with(col::field::name, &name)
        .with(col::field::signature, &signature.to_vec());
    row.add_to(or_global(ty)).or_throw()
}

#[qcall("TypeBuilder_SetFieldLayoutOffset")]
fn set_field_offset(_: &Thread, QCall(module): QCall<Assembly>, field: Token, offset: u32) -> Throws<()> {
    // Metadata uses this value for a field with no offset.
    if offset == u32::MAX {
        return Err(resource_exception(&known::ArgumentException, "Arg_ArgumentException", &[]));
    }
    write_field_offset(module.metadata(), field, offset).or_throw()
}

pub(super) fn write_field_offset(metadata: &Metadata, field: Token, offset: u32) -> Result<(), MetadataError> {
    metadata.update(col::field_layout::offset, metadata.row_for(col::field_layout::field, field)?, |_| offset)
}

#[qcall("TypeBuilder_DefineMethod")]
fn define_method(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    ty: Token,
    name: Terminated<u16>,
    signature: Buffer<u8>,
    flags: u16,
) -> Throws<Token> {
    use MethodFlags as Flags;
    let name = text(name);
    let reserved = Flags::RT_SPECIAL_NAME | Flags::HAS_SECURITY | Flags::REQUIRE_SEC_OBJECT;
    let is_special = matches!(&*name, ".ctor" | ".cctor");
    let special = if is_special { Flags::RT_SPECIAL_NAME | Flags::SPECIAL_NAME } else { Flags::empty() };
    let row = module
        .growable()
        .row(Table::MethodDef)
        .with(col::method_def::flags, Flags::from_bits_retain(flags).difference(reserved) | special)
        .with(col::method_def::name, &name)
        .with(col::method_def::signature, &signature.to_vec());
    row.add_to(or_global(ty)).or_throw()
}

#[qcall("TypeBuilder_SetMethodImpl")]
fn set_implementation_flags(_: &Thread, QCall(module): QCall<Assembly>, method: Token, flags: u16) -> Throws<()> {
    module.growable().set(col::method_def::impl_flags, method, MethodImplFlags::from_bits_retain(flags)).or_throw()
}

/// CoreLib's `ExceptionHandler`.
fn stored_clause(handler: &[u32; 7]) -> StoredClause {
    const FILTER: u32 = 1;
    let &[class, try_start, try_end, filter, start, end, kind] = handler;
    let extra = if kind == FILTER { filter } else { class };
    [kind, try_start, try_end.wrapping_sub(try_start), start, end.wrapping_sub(start), extra]
}

/// The list of places where the code has tokens goes unused: rows never move, so they need no fixing up.
#[qcall("TypeBuilder_SetMethodIL")]
#[expect(clippy::too_many_arguments, reason = "CoreLib declares them")]
fn set_body(
    cx: &Thread,
    QCall(module): QCall<Assembly>,
    method: Token,
    init_locals: bool,
    code: Buffer<u8>,
    locals: Buffer<u8>,
    max_stack: u32,
    handlers: Buffer<[u32; 7]>,
    _fixups: Ptr<u32>,
    _fixup_count: u32,
) -> Throws<()> {
    // CoreLib also calls this for methods that have no body, such as abstract ones.
    if code.is_empty() {
        return Ok(());
    }
    let locals = match locals.to_vec()[..] {
        [] | [_, 0] => Token(0),
        _ => signature(cx, QCall(module), locals)?,
    };
    let clauses = Vec::from_iter(handlers.to_vec().iter().map(stored_clause));
    let max_stack = max_stack.try_into().unwrap_or(u16::MAX);
    let body = encode_body(&code.to_vec(), max_stack, init_locals, locals, &clauses);
    module.growable().set(col::method_def::rva, method, module.growable().add_data(&body)).or_throw()
}

#[qcall("TypeBuilder_GetTokenFromSig")]
fn signature(_: &Thread, QCall(module): QCall<Assembly>, signature: Buffer<u8>) -> Throws<Token> {
    let row = module.growable().row(Table::StandAloneSig);
    row.with(col::stand_alone_sig::signature, &signature.to_vec()).add_once().or_throw()
}

#[qcall("TypeBuilder_DefineMethodSpec")]
fn method_spec(_: &Thread, QCall(module): QCall<Assembly>, method: Token, instantiation: Buffer<u8>) -> Throws<Token> {
    let row = module.growable().row(Table::MethodSpec).with(col::method_spec::method, method);
    row.with(col::method_spec::instantiation, &instantiation.to_vec()).add_once().or_throw()
}

#[qcall("TypeBuilder_DefineMethodImpl")]
fn define_override(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    ty: Token,
    body: Token,
    declaration: Token,
) -> Throws<()> {
    let row = module.growable().row(Table::MethodImpl).with(col::method_impl::class, ty);
    let row = row.with(col::method_impl::body, body).with(col::method_impl::declaration, declaration);
    row.add_once().map(drop).or_throw()
}

#[qcall("TypeBuilder_SetParamInfo")]
fn define_parameter(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    method: Token,
    sequence: u16,
    flags: u16,
    name: Terminated<u16>,
) -> Throws<Token> {
    let row = module
        .growable()
        .row(Table::Param)
        .with(
            col::param::flags,
            ParamFlags::from_bits_retain(flags) - ParamFlags::HAS_DEFAULT - ParamFlags::HAS_MARSHAL,
        )
        .with(col::param::sequence, sequence)
        .with(col::param::name, &text(name));
    row.add_to(method).or_throw()
}

#[qcall("TypeBuilder_SetPInvokeData")]
fn set_import(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    library: Terminated<u16>,
    entry: Terminated<u16>,
    method: Token,
    flags: u16,
) -> Throws<()> {
    write_import(module, method, &text(library), &text(entry), PInvokeFlags::from_bits_retain(flags)).or_throw()
}

pub(super) fn write_import(
    module: Assembly,
    method: Token,
    library: &str,
    entry: &str,
    flags: PInvokeFlags,
) -> Result<(), MetadataError> {
    let (metadata, growable) = (module.metadata(), module.growable());
    let library = growable.row(Table::ModuleRef).with(col::module_ref::name, library).add_once()?;
    let row = metadata.row_for(col::impl_map::member, method)?;
    growable.set(col::impl_map::flags, row, flags)?;
    growable.set(col::impl_map::name, row, entry)?;
    growable.set(col::impl_map::scope, row, library)?;
    metadata.update(col::method_def::flags, method, |flags| flags | MethodFlags::PINVOKE_IMPL)
}

#[qcall("TypeBuilder_DefineProperty")]
fn define_property(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    ty: Token,
    name: Terminated<u16>,
    flags: u32,
    signature: Buffer<u8>,
) -> Throws<Token> {
    let row = module
        .growable()
        .row(Table::Property)
        .with(col::property::flags, given_flags(flags, RT_SPECIAL_NAME | PROPERTY_HAS_DEFAULT | PROPERTY_UNUSED))
        .with(col::property::name, &text(name))
        .with(col::property::signature, &signature.to_vec());
    module.metadata().row_for(col::property_map::parent, ty).and_then(|map| row.add_to(map)).or_throw()
}

#[qcall("TypeBuilder_DefineEvent")]
fn define_event(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    ty: Token,
    name: Terminated<u16>,
    flags: u32,
    event_type: Token,
) -> Throws<Token> {
    let row = module
        .growable()
        .row(Table::Event)
        .with(col::event::flags, given_flags(flags, RT_SPECIAL_NAME))
        .with(col::event::name, &text(name))
        .with(col::event::event_type, event_type);
    module.metadata().row_for(col::event_map::parent, ty).and_then(|map| row.add_to(map)).or_throw()
}

#[qcall("TypeBuilder_DefineMethodSemantics")]
fn define_accessor(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    association: Token,
    semantics: u16,
    method: Token,
) -> Throws<()> {
    let row = module
        .growable()
        .row(Table::MethodSemantics)
        .with(col::method_semantics::semantics, semantics)
        .with(col::method_semantics::method, method)
        .with(col::method_semantics::association, association);
    row.add().map(drop).or_throw()
}

#[qcall("TypeBuilder_SetConstantValue")]
fn set_constant(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    parent: Token,
    kind: u8,
    value: Terminated<u16>,
) -> Throws<()> {
    let element = ElementType::from_code(kind);
    let bytes = match element.and_then(Primitive::from_element_type) {
        // SAFETY: the pointer is to a value of the stated kind.
        Some(primitive) => unsafe { value.start().at(0).buffer(primitive.size() as usize) }.to_vec(),
        None if value.start().is_null() => vec![0; 4],
        None => value.units().into_iter().flatten().flat_map(u16::to_le_bytes).collect(),
    };
    let (metadata, growable) = (module.metadata(), module.growable());
    let write = || {
        let row = metadata.row_for(col::constant::parent, parent)?;
        growable.set(col::constant::element_type, row, kind.into())?;
        growable.set(col::constant::value, row, &bytes)?;
        match parent.table() {
            Some(Table::Field) => metadata.update(col::field::flags, parent, |flags| flags | FieldFlags::HAS_DEFAULT),
            Some(Table::Param) => metadata.update(col::param::flags, parent, |flags| flags | ParamFlags::HAS_DEFAULT),
            _ => metadata.update(col::property::flags, parent, |flags| flags | PROPERTY_HAS_DEFAULT),
        }
    };
    write().or_throw()
}

#[qcall("TypeBuilder_DefineCustomAttribute")]
fn define_attribute(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    parent: Token,
    constructor: Token,
    value: Buffer<u8>,
) -> Throws<()> {
    let value = value.to_vec();
    if pseudo_attributes::apply(module, parent, constructor, &value).or_throw()? {
        return Ok(());
    }
    let row = module.growable().row(Table::CustomAttribute).with(col::custom_attribute::parent, parent);
    let row = row.with(col::custom_attribute::constructor, constructor).with(col::custom_attribute::value, &value);
    row.add().map(drop).or_throw()
}
