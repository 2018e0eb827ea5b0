//! The payloads that describe the process, an assembly or a method.

use claret_metadata::PdbLocation;
use claret_types::{Assembly, Method, Primitive, Type, TypeKind, without_loading};
use claret_vm::Word;

use crate::clr::INSTANCE;
use crate::payload::payload;

pub const SYSTEM: &str = "Linux";
pub use claret_sys::processor::ARCHITECTURE;
/// Readers know only of the default domain.
pub const DOMAIN: u64 = 1;

/// It outlasts a method that is unloaded.
pub struct MethodInfo(pub Vec<u8>);

impl MethodInfo {
    pub fn new(method: Method, address: u64, size: u32) -> MethodInfo {
        const IS_COMPILED: u32 = 8;
        let (id, module) = (Word::from(method).usize(), module_id(method.assembly()));
        let (owner, signature) = (method.owner().to_string(), without_loading(|| signature(method)));
        let (token, name) = (method.token().0, method.name());
        MethodInfo(payload![id, module, address, size, token, IS_COMPILED, owner, name, signature, INSTANCE])
    }
}

/// In the syntax of `ilasm`, as CoreCLR gives it.
fn signature(method: Method) -> String {
    let Ok(signature) = method.signature() else { return "  (...)".into() };
    let params = Vec::from_iter(signature.params.iter().map(|&ty| type_name(ty))).join(",");
    format!("{}{}  ({params})", if signature.has_this { "instance " } else { "" }, type_name(signature.ret))
}

fn type_name(ty: Type) -> String {
    match (ty.kind(), ty.primitive().filter(|_| !ty.is_enum())) {
        (&TypeKind::Vector(element), _) => type_name(element) + "[]",
        (&TypeKind::ByRef(element), _) => type_name(element) + "&",
        (&TypeKind::Pointer(element), _) => type_name(element) + "*",
        (_, Some(primitive)) => keyword(primitive).into(),
        _ if ty.is_value_type() => format!("value class {ty}"),
        _ => format!("class {ty}"),
    }
}

fn keyword(primitive: Primitive) -> &'static str {
    match primitive {
        Primitive::Void => "void",
        Primitive::Bool => "bool",
        Primitive::Char => "wchar",
        Primitive::I8 => "int8",
        Primitive::U8 => "unsigned int8",
        Primitive::I16 => "int16",
        Primitive::U16 => "unsigned int16",
        Primitive::I32 => "int32",
        Primitive::U32 => "unsigned int32",
        Primitive::I64 => "int64",
        Primitive::U64 => "unsigned int64",
        Primitive::F32 => "float32",
        Primitive::F64 => "float64",
        Primitive::ISize => "int",
        Primitive::USize => "unsigned int",
    }
}

/// An assembly has one module, so one number stands for both.
pub fn module_id(assembly: Assembly) -> u64 {
    std::ptr::from_ref(assembly.0) as u64
}

pub fn module(assembly: Assembly) -> Vec<u8> {
    const IS_DYNAMIC: u32 = 4;
    const HAS_MANIFEST: u32 = 8;
    let (id, flags) = (module_id(assembly), HAS_MANIFEST | if assembly.is_dynamic() { IS_DYNAMIC } else { 0 });
    let path = assembly.path().map_or_else(|| assembly.name().name.clone(), |path| path.display().to_string());
    let (mut pdb, mut age, mut pdb_path) = ([0; 20], 0u32, "");
    for location in assembly.metadata().image().and_then(|image| image.pdb_locations().ok()).unwrap_or_default() {
        if let PdbLocation::File { path, id } = location {
            (pdb, age, pdb_path) = (id, 1, path);
        }
    }
    payload![id, id, flags, 0u32, path, "", INSTANCE, pdb[..16], age, pdb_path, 0u128, 0u32, ""]
}

pub fn assembly(assembly: Assembly) -> Vec<u8> {
    const IS_DYNAMIC: u32 = 2;
    const IS_COLLECTIBLE: u32 = 8;
    let flags = u32::from(assembly.is_dynamic()) * IS_DYNAMIC
        + u32::from(assembly.lifetime().is_collectible()) * IS_COLLECTIBLE;
    payload![module_id(assembly), DOMAIN, 0u64, flags, assembly.to_string(), INSTANCE]
}

pub fn command_line() -> String {
    let executable = std::env::current_exe().unwrap_or_default().into_os_string();
    let words = [executable].into_iter().chain(std::env::args_os().skip(1));
    Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned())).join(" ")
}
