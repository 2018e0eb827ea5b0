//! Names, in the forms that reflection asks for.

use std::ffi::CString;

use bitflags::bitflags;
use claret_types::{MethodKind, TypeKind};

use super::give_string;
use crate::prelude::*;

bitflags! {
    /// The part of `TypeNameFormatFlags` that CoreLib passes.
    #[derive(Clone, Copy)]
    struct Format: u32 {
        const NAMESPACE = 1;
        const FULL_ARGUMENTS = 2;
        const ASSEMBLY = 4;
    }
}

#[derive(Default)]
struct Name(String);

impl Name {
    fn escaped(&mut self, text: &str) {
        for letter in text.chars() {
            if matches!(letter, ',' | '[' | ']' | '&' | '*' | '+' | '\\') {
                self.0.push('\\');
            }
            self.0.push(letter);
        }
    }

    fn qualified(&mut self, ty: Type) {
        if let Some(outer) = ty.enclosing() {
            self.qualified(outer);
            self.0.push('+');
        }
        if !ty.namespace().is_empty() {
            self.escaped(ty.namespace());
            self.0.push('.');
        }
        self.escaped(ty.name());
    }

    fn list(&mut self, types: &[Type], separator: &str, mut write: impl FnMut(&mut Name, Type)) {
        for (index, &ty) in types.iter().enumerate() {
            self.0 += if index > 0 { separator } else { "" };
            write(self, ty);
        }
    }

    fn arguments(&mut self, arguments: &[Type], format: Format) {
        self.0.push('[');
        self.list(arguments, ",", |name, argument| {
            if format.contains(Format::FULL_ARGUMENTS) && !argument.is_parameter() {
                name.0.push('[');
                name.ty(argument, Format::all());
                name.0.push(']');
            } else {
                name.ty(argument, format & Format::NAMESPACE);
            }
        });
        self.0.push(']');
    }

    fn ty(&mut self, ty: Type, format: Format) {
        let inner = format - Format::ASSEMBLY;
        if let Some(element) = ty.element() {
            self.ty(element, inner);
        }
        match *ty.kind() {
            TypeKind::Vector(_) => self.0 += "[]",
            TypeKind::Array(_, 1) => self.0 += "[*]",
            TypeKind::Array(_, rank) => self.0 += &format!("[{}]", ",".repeat(rank as usize - 1)),
            TypeKind::ByRef(_) => self.0.push('&'),
            TypeKind::Pointer(_) => self.0.push('*'),
            TypeKind::FnPointer(signature) if format.contains(Format::NAMESPACE) => {
                self.ty(signature.ret, inner);
                self.0.push('(');
                self.list(&signature.params, ", ", |name, param| name.ty(param, inner));
                self.0.push(')');
            }
            TypeKind::FnPointer(_) => {}
            TypeKind::Definition | TypeKind::Instance if format.contains(Format::NAMESPACE) => {
                self.qualified(ty);
                let is_bare = ty.is_generic_definition() && format.contains(Format::FULL_ARGUMENTS);
                if !ty.arguments().is_empty() && !is_bare {
                    self.arguments(ty.arguments(), format);
                }
            }
            TypeKind::Definition | TypeKind::Instance | TypeKind::Parameter { .. } | TypeKind::Placeholder(_) => {
                self.escaped(ty.name())
            }
        }
        if format.contains(Format::ASSEMBLY) {
            self.0 += &format!(", {}", ty.assembly());
        }
    }
}

pub fn assembly_qualified(ty: Type) -> String {
    let mut name = Name::default();
    name.ty(ty, Format::all());
    name.0
}

#[qcall("RuntimeTypeHandle_ConstructName")]
fn type_name(cx: &Thread, QCall(ty): QCall<Type>, format: u32, result: ObjectOnStack) -> Throws<()> {
    let mut name = Name::default();
    name.ty(ty, Format::from_bits_truncate(format));
    give_string(cx, result, &name.0)
}

#[qcall("RuntimeMethodHandle_ConstructInstantiation")]
fn method_arguments(cx: &Thread, method: Method, format: u32, result: ObjectOnStack) -> Throws<()> {
    let mut name = Name::default();
    name.arguments(method.arguments(), Format::from_bits_truncate(format));
    give_string(cx, result, &name.0)
}

/// The address of a string of the `#Strings` heap, where a NUL follows each.
pub fn terminated(text: &'static str) -> usize {
    if text.is_empty() { c"".as_ptr() as usize } else { text.as_ptr() as usize }
}

#[fcall("RuntimeTypeHandle::GetUtf8NameInternal")]
fn type_utf8(_: &Thread, ty: Type) -> usize {
    terminated(ty.name())
}

#[fcall("RuntimeFieldHandle::GetUtf8NameInternal")]
fn field_utf8(_: &Thread, field: Field) -> usize {
    terminated(field.name())
}

#[fcall("RuntimeMethodHandle::GetUtf8NameInternal")]
fn method_utf8(_: &Thread, method: Method) -> usize {
    static COPIES: Interner<Method, usize> = Interner::new();
    let name = method.name();
    if method.kind() == MethodKind::Metadata {
        return terminated(name);
    }
    let copy = || CString::new(name.split('\0').next().unwrap_or_default()).expect("it ends before any NUL");
    let lifetime = method.lifetime();
    COPIES.get(&method).unwrap_or_else(|| COPIES.publish_for(lifetime, method, lifetime.keep(copy()).as_ptr() as usize))
}

pub fn equal_ignoring_case(left: &str, right: &str) -> bool {
    // A letter whose capital is several letters matches only itself.
    let fold = |letter: char| Some(letter.to_uppercase()).filter(|it| it.len() == 1).and_then(|mut it| it.next());
    let folded = |letter| fold(letter).unwrap_or(letter);
    left.chars().map(folded).eq(right.chars().map(folded))
}

#[qcall("MdUtf8String_EqualsCaseInsensitive")]
fn utf8_equal_ignoring_case(_: &Thread, left: Ptr<u8>, right: Buffer<u8>) -> bool {
    // SAFETY: the length is that of both.
    let (left, right) = (unsafe { left.buffer(right.len()) }.to_vec(), right.to_vec());
    equal_ignoring_case(&String::from_utf8_lossy(&left), &String::from_utf8_lossy(&right))
}
