//! The built-in value types.

use claret_metadata::ElementType;

use crate::{CoreTypes, Type};

macro_rules! primitives {
    ($($variant:ident $field:ident $name:literal $element:ident $size:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Primitive {
            $($variant),*
        }

        impl Primitive {
            pub fn size(self) -> u32 {
                match self { $(Primitive::$variant => $size),* }
            }

            /// Its name in the `System` namespace.
            pub fn name(self) -> &'static str {
                match self { $(Primitive::$variant => $name),* }
            }

            pub fn element_type(self) -> ElementType {
                match self { $(Primitive::$variant => ElementType::$element),* }
            }

            pub fn from_element_type(element: ElementType) -> Option<Primitive> {
                match element {
                    $(ElementType::$element => Some(Primitive::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn from_name(name: &str) -> Option<Primitive> {
                match name {
                    $($name => Some(Primitive::$variant),)*
                    _ => None,
                }
            }
        }

        impl CoreTypes {
            pub fn primitive(&self, primitive: Primitive) -> Type {
                match primitive { $(Primitive::$variant => self.$field),* }
            }
        }
    };
}

primitives! {
    Void void "Void" Void 0,
    Bool boolean "Boolean" Boolean 1,
    Char char "Char" Char 2,
    I8 i8 "SByte" I1 1,
    U8 u8 "Byte" U1 1,
    I16 i16 "Int16" I2 2,
    U16 u16 "UInt16" U2 2,
    I32 i32 "Int32" I4 4,
    U32 u32 "UInt32" U4 4,
    I64 i64 "Int64" I8 8,
    U64 u64 "UInt64" U8 8,
    ISize isize "IntPtr" I 8,
    USize usize "UIntPtr" U 8,
    F32 f32 "Single" R4 4,
    F64 f64 "Double" R8 8,
}

impl Primitive {
    /// The signed integer of the same width, for an unsigned one; otherwise itself.
    pub fn signed(self) -> Primitive {
        match self {
            Primitive::U8 => Primitive::I8,
            Primitive::U16 => Primitive::I16,
            Primitive::U32 => Primitive::I32,
            Primitive::U64 => Primitive::I64,
            Primitive::USize => Primitive::ISize,
            other => other,
        }
    }
}

impl CoreTypes {
    /// The type that a signature writes as this one byte.
    pub fn simple(&self, element: ElementType) -> Option<Type> {
        match element {
            ElementType::String => Some(self.string),
            ElementType::Object => Some(self.object),
            ElementType::TypedByRef => Some(self.typed_reference),
            _ => Primitive::from_element_type(element).map(|primitive| self.primitive(primitive)),
        }
    }
}
