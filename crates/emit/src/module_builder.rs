//! `RuntimeModuleBuilder`: dynamic assemblies, and the tokens by which their code refers to things.

use std::hash::{BuildHasher, RandomState};

use claret_corelib::loading::{NameParts, context_of, new_lifetime};
use claret_corelib::prelude::*;
use claret_corelib::reflection::assembly_object;
use claret_metadata::{FieldFlags, Metadata, Table, Token, col};
use claret_vm::Hold;

use super::{OrArgumentException, text};

/// A version 4 GUID.
fn new_mvid() -> [u8; 16] {
    let random = || u128::from(RandomState::new().hash_one(()));
    let mut bytes = (random() << 64 | random()).to_le_bytes();
    bytes[7] = bytes[7] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    bytes
}

#[qcall("AppDomain_CreateDynamicAssembly")]
fn define_assembly(
    cx: &Thread,
    context: ObjectOnStack,
    name: Ptr<NameParts>,
    hash_algorithm: u32,
    access: u32,
    result: ObjectOnStack,
) -> Throws<()> {
    const COLLECT: u32 = 8;
    const SHA1: u32 = 0x8004;
    let name = name.get().to_name();
    if name.name.is_empty() {
        return Err(resource_exception(&known::ArgumentException, "ArgumentNull_AssemblyNameName", &[]));
    }
    let hash_algorithm = if hash_algorithm == 0 { SHA1 } else { hash_algorithm };
    let context = context.get().map_or(Ok(claret_corelib::loading::domains::main_context(cx.domain())), context_of)?;
    let _context = Hold::new(context.lifetime());
    let lifetime = if access & COLLECT != 0 { new_lifetime(cx)? } else { context.lifetime() };
    let _hold = Hold::new(lifetime);
    let module = "RefEmit_InMemoryManifestModule";
    let metadata = Metadata::new_growable(&name, hash_algorithm, module, new_mvid(), lifetime.arena());
    result.set(Some(assembly_object(cx, context.define_dynamic(lifetime, metadata.or_throw()?)?)?));
    Ok(())
}

/// A type's `FullName` has a backslash before each character that means something in a type name.
fn unescape(name: &str) -> String {
    let mut is_escaped = false;
    let is_kept = |&character: &char| {
        is_escaped = character == '\\' && !is_escaped;
        !is_escaped
    };
    name.chars().filter(is_kept).collect()
}

#[qcall("ModuleBuilder_GetTypeRef")]
fn type_ref(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    name: Terminated<u16>,
    QCall(home): QCall<Assembly>,
    enclosing: Token,
) -> Throws<Token> {
    Ok(module.reference_type(home, enclosing.present(), &unescape(&text(name)))?)
}

#[qcall("ModuleBuilder_GetTokenFromTypeSpec")]
fn type_spec(_: &Thread, QCall(module): QCall<Assembly>, signature: Buffer<u8>) -> Throws<Token> {
    let row = module.growable().row(Table::TypeSpec);
    row.with(col::type_spec::signature, &signature.to_vec()).add_once().or_throw()
}

#[qcall("ModuleBuilder_GetMemberRef")]
fn member_ref(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    QCall(source): QCall<Assembly>,
    parent: Token,
    member: Token,
) -> Throws<Token> {
    Ok(module.reference_member(parent, source, member)?)
}

#[qcall("ModuleBuilder_GetMemberRefOfMethodInfo")]
fn method_ref(_: &Thread, QCall(module): QCall<Assembly>, parent: Token, method: Method) -> Throws<Token> {
    if method.assembly() == module && method.owner().arguments().is_empty() {
        return Ok(method.token());
    }
    Ok(module.reference_member(parent, method.assembly(), method.token())?)
}

#[qcall("ModuleBuilder_GetMemberRefOfFieldInfo")]
fn field_ref(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    parent: Token,
    QCall(owner): QCall<Type>,
    field: Token,
) -> Throws<Token> {
    if parent.is(Table::TypeDef) {
        return Ok(field);
    }
    Ok(module.reference_member(parent, owner.assembly(), field)?)
}

#[qcall("ModuleBuilder_GetMemberRefFromSignature", "ModuleBuilder_GetArrayMethodToken")]
fn member_ref_by_signature(
    _: &Thread,
    QCall(module): QCall<Assembly>,
    parent: Token,
    name: Terminated<u16>,
    signature: Buffer<u8>,
) -> Throws<Token> {
    Ok(module.member_ref(parent, &text(name), &signature.to_vec())?)
}

#[qcall("ModuleBuilder_GetStringConstant")]
fn string(_: &Thread, QCall(module): QCall<Assembly>, units: Buffer<u16>) -> Throws<Token> {
    module.growable().add_user_string(&units.to_vec()).or_throw()
}

/// With no bytes, the data starts as zeros.
#[qcall("ModuleBuilder_SetFieldRVAContent")]
fn set_field_data(_: &Thread, QCall(module): QCall<Assembly>, field: Token, bytes: Buffer<u8>) -> Throws<()> {
    let growable = module.growable();
    let rva = growable.add_data(&if bytes.is_null() { vec![0; bytes.len()] } else { bytes.to_vec() });
    growable.row(Table::FieldRva).with(col::field_rva::rva, rva).with(col::field_rva::field, field).add().or_throw()?;
    module.metadata().update(col::field::flags, field, |flags| flags | FieldFlags::HAS_RVA).or_throw()
}
