//! The attribute bits of II.23.1. Multi-bit fields have accessors, since `contains` would misread them.

use bitflags::bitflags;

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CliFlags: u32 {
        const IL_ONLY = 0x1;
        const REQUIRES_32_BIT = 0x2;
        const IL_LIBRARY = 0x4;
        const STRONG_NAME_SIGNED = 0x8;
        const NATIVE_ENTRY_POINT = 0x10;
        const PREFERS_32_BIT = 0x2_0000;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AssemblyFlags: u32 {
        const PUBLIC_KEY = 0x1;
        const RETARGETABLE = 0x100;
        const WINDOWS_RUNTIME = 0x200;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct TypeFlags: u32 {
        const VISIBILITY_MASK = 0x7;
        const PUBLIC = 0x1;
        const SEQUENTIAL_LAYOUT = 0x8;
        const EXPLICIT_LAYOUT = 0x10;
        const INTERFACE = 0x20;
        const ABSTRACT = 0x80;
        const SEALED = 0x100;
        const SPECIAL_NAME = 0x400;
        const RT_SPECIAL_NAME = 0x800;
        const IMPORT = 0x1000;
        const SERIALIZABLE = 0x2000;
        const UNICODE_CLASS = 0x1_0000;
        const AUTO_CLASS = 0x2_0000;
        const HAS_SECURITY = 0x4_0000;
        const BEFORE_FIELD_INIT = 0x10_0000;
        const FORWARDER = 0x20_0000;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FieldFlags: u16 {
        const ACCESS_MASK = 0x7;
        const STATIC = 0x10;
        const INIT_ONLY = 0x20;
        const LITERAL = 0x40;
        const NOT_SERIALIZED = 0x80;
        const HAS_RVA = 0x100;
        const SPECIAL_NAME = 0x200;
        const RT_SPECIAL_NAME = 0x400;
        const HAS_MARSHAL = 0x1000;
        const PINVOKE_IMPL = 0x2000;
        const HAS_DEFAULT = 0x8000;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MethodFlags: u16 {
        const ACCESS_MASK = 0x7;
        const PUBLIC = 0x6;
        const UNMANAGED_EXPORT = 0x8;
        const STATIC = 0x10;
        const FINAL = 0x20;
        const VIRTUAL = 0x40;
        const HIDE_BY_SIG = 0x80;
        const NEW_SLOT = 0x100;
        const STRICT = 0x200;
        const ABSTRACT = 0x400;
        const SPECIAL_NAME = 0x800;
        const RT_SPECIAL_NAME = 0x1000;
        const PINVOKE_IMPL = 0x2000;
        const HAS_SECURITY = 0x4000;
        const REQUIRE_SEC_OBJECT = 0x8000;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MethodImplFlags: u16 {
        const CODE_TYPE_MASK = 0x3;
        const RUNTIME = 0x3;
        const UNMANAGED = 0x4;
        const NO_INLINING = 0x8;
        const FORWARD_REF = 0x10;
        const SYNCHRONIZED = 0x20;
        const NO_OPTIMIZATION = 0x40;
        const PRESERVE_SIG = 0x80;
        const AGGRESSIVE_INLINING = 0x100;
        const AGGRESSIVE_OPTIMIZATION = 0x200;
        const INTERNAL_CALL = 0x1000;
        const ASYNC = 0x2000;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ParamFlags: u16 {
        const IN = 0x1;
        const OUT = 0x2;
        const OPTIONAL = 0x10;
        const HAS_DEFAULT = 0x1000;
        const HAS_MARSHAL = 0x2000;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct GenericParamFlags: u16 {
        const COVARIANT = 0x1;
        const CONTRAVARIANT = 0x2;
        const REFERENCE_TYPE = 0x4;
        const VALUE_TYPE = 0x8;
        const DEFAULT_CONSTRUCTOR = 0x10;
        const ALLOW_BYREF_LIKE = 0x20;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct PInvokeFlags: u16 {
        const NO_MANGLE = 0x1;
        const CHAR_SET_MASK = 0x6;
        const BEST_FIT_ENABLED = 0x10;
        const BEST_FIT_DISABLED = 0x20;
        const SUPPORTS_LAST_ERROR = 0x40;
        const CONVENTION_MASK = 0x700;
        const THROW_ON_UNMAPPABLE_ENABLED = 0x1000;
        const THROW_ON_UNMAPPABLE_DISABLED = 0x2000;
    }
}

/// Who may use a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    CompilerControlled,
    Private,
    FamilyAndAssembly,
    Assembly,
    Family,
    FamilyOrAssembly,
    Public,
}

impl Access {
    fn from_flags(bits: u16) -> Access {
        match bits & 7 {
            0 => Access::CompilerControlled,
            1 => Access::Private,
            2 => Access::FamilyAndAssembly,
            3 => Access::Assembly,
            4 => Access::Family,
            5 => Access::FamilyOrAssembly,
            _ => Access::Public,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CharSet {
    Unspecified,
    Ansi,
    Unicode,
    Auto,
}

impl TypeFlags {
    pub fn is_nested(self) -> bool {
        (self & TypeFlags::VISIBILITY_MASK).bits() > 1
    }

    /// Its visibility, as that of a member of its enclosing type or assembly.
    pub fn access(self) -> Access {
        match (self & TypeFlags::VISIBILITY_MASK).bits() {
            1 | 2 => Access::Public,
            3 => Access::Private,
            4 => Access::Family,
            6 => Access::FamilyAndAssembly,
            7 => Access::FamilyOrAssembly,
            _ => Access::Assembly,
        }
    }
}

impl FieldFlags {
    pub fn access(self) -> Access {
        Access::from_flags(self.bits())
    }
}

impl MethodFlags {
    pub fn access(self) -> Access {
        Access::from_flags(self.bits())
    }
}

impl MethodImplFlags {
    pub fn is_il(self) -> bool {
        !self.intersects(MethodImplFlags::CODE_TYPE_MASK)
    }

    /// Whether the runtime supplies the body, as for a delegate's methods.
    pub fn is_runtime(self) -> bool {
        self.contains(MethodImplFlags::RUNTIME)
    }
}

impl PInvokeFlags {
    pub fn char_set(self) -> CharSet {
        match (self & PInvokeFlags::CHAR_SET_MASK).bits() {
            0 => CharSet::Unspecified,
            2 => CharSet::Ansi,
            4 => CharSet::Unicode,
            _ => CharSet::Auto,
        }
    }
}
