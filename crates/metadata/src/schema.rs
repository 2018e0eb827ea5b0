//! The one description of every table (II.22 and the portable PDB format).
//!
//! From it come the [`Table`] enum, the widths of columns in a file, a struct and an accessor for whole rows
//! (`metadata.type_def(token)` gives a [`row::TypeDef`]) and a key for each column
//! (`metadata.get(col::type_def::name, token)`).

use std::marker::PhantomData;

use crate::{Growable, Metadata, MetadataError, Result, Token};

pub(crate) const TABLE_LIMIT: usize = 64;
pub(crate) const MAX_COLUMNS: usize = 9;

/// How a column is stored.
#[derive(Clone, Copy, Debug)]
pub enum Storage {
    Fixed(u8),
    Strings,
    Guids,
    Blobs,
    Index(Table),
    /// A row number above a tag that picks one of the tables.
    Coded(&'static [Option<Table>]),
}

pub(crate) const fn tag_bits(tables: &[Option<Table>]) -> u32 {
    tables.len().next_power_of_two().trailing_zeros()
}

impl Storage {
    /// The cell that refers to `token`, if this column can.
    #[inline]
    pub(crate) fn encode(self, token: Token) -> Option<u32> {
        match self {
            Storage::Index(table) => token.is(table).then_some(token.row()),
            Storage::Coded(tables) => {
                let tag = tables.iter().position(|table| table.is_some_and(|table| token.is(table)))?;
                Some(token.row() << tag_bits(tables) | tag as u32)
            }
            Storage::Fixed(_) | Storage::Strings | Storage::Guids | Storage::Blobs => None,
        }
    }

    fn write(self, token: Token) -> Result<u32> {
        if token.is_nil() { Ok(0) } else { self.encode(token).ok_or(MetadataError::BadToken(token)) }
    }

    #[inline]
    fn decode(self, cell: u32) -> Result<Token> {
        let (table, row) = match self {
            Storage::Index(table) => (Some(table), cell),
            Storage::Coded(tables) => {
                let bits = tag_bits(tables);
                (tables.get((cell & ((1 << bits) - 1)) as usize).copied().flatten(), cell >> bits)
            }
            Storage::Fixed(_) | Storage::Strings | Storage::Guids | Storage::Blobs => (None, 0),
        };
        match table {
            Some(table) if row <= Token::MAX_ROW => Ok(Token::new(table, row)),
            _ => Err(MetadataError::Malformed("a table index")),
        }
    }
}

/// A kind of column: how it is stored and what it means.
pub trait Column {
    type Value;
    /// A value to be written, which need not last.
    type Input<'a>;
    const STORAGE: Storage;
    fn read(metadata: &Metadata, cell: u32) -> Result<Self::Value>;
    fn write(module: &Growable, value: Self::Input<'_>) -> Result<u32>;
}

/// One column of one table.
pub struct Col<C> {
    pub(crate) table: Table,
    pub(crate) index: usize,
    kind: PhantomData<C>,
}

impl<C> Col<C> {
    pub(crate) const fn place(self) -> (Table, usize) {
        (self.table, self.index)
    }
}

impl<C> Clone for Col<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for Col<C> {}

/// The kinds of column.
pub mod column {
    use super::{Column, Growable, Metadata, Result, Storage, Table, Token};
    use crate::flags;

    macro_rules! column {
        (
            $name:ident, $value:ty, $storage:expr, |$metadata:pat_param, $cell:ident| $read:expr,
            |$module:pat_param, $new:ident: $input:ty| $write:expr
        ) => {
            pub enum $name {}
            impl Column for $name {
                type Value = $value;
                type Input<'a> = $input;
                const STORAGE: Storage = $storage;
                #[inline]
                fn read($metadata: &Metadata, $cell: u32) -> Result<$value> {
                    $read
                }
                fn write($module: &Growable, $new: Self::Input<'_>) -> Result<u32> {
                    $write
                }
            }
        };
    }
    macro_rules! flags {
        ($($name:ident: $bits:ty),*) => {$(
            column!($name, flags::$name, Storage::Fixed(size_of::<$bits>() as u8), |_, cell| {
                Ok(flags::$name::from_bits_retain(cell as $bits))
            }, |_, flags: flags::$name| Ok(flags.bits().into()));
        )*};
    }
    macro_rules! indexes {
        ($($name:ident)*) => {$(
            column!($name, Token, Storage::Index(Table::$name), |_, cell| Self::STORAGE.decode(cell),
                |_, token: Token| Self::STORAGE.write(token));
        )*};
    }
    macro_rules! coded {
        (@table _) => { None };
        (@table $table:ident) => { Some(Table::$table) };
        ($($name:ident [$($table:tt)*])*) => {$(
            column!($name, Token, Storage::Coded(&[$(coded!(@table $table)),*]), |_, cell| Self::STORAGE.decode(cell),
                |_, token: Token| Self::STORAGE.write(token));
        )*};
    }

    column!(U16, u16, Storage::Fixed(2), |_, cell| Ok(cell as u16), |_, value: u16| Ok(value.into()));
    column!(U32, u32, Storage::Fixed(4), |_, cell| Ok(cell), |_, value: u32| Ok(value));
    column!(Str, &'static str, Storage::Strings, |metadata, cell| metadata.string(cell), |module, name: &'a str| {
        Ok(module.intern(name.as_bytes()))
    });
    column!(Blob, &'static [u8], Storage::Blobs, |metadata, cell| metadata.blob(cell), |module, blob: &'a [u8]| {
        Ok(module.intern(blob))
    });
    column!(Guid, [u8; 16], Storage::Guids, |metadata, cell| metadata.guid(cell), |module, guid: [u8; 16]| {
        Ok(module.intern(&guid))
    });
    flags!(AssemblyFlags: u32, TypeFlags: u32, FieldFlags: u16, MethodFlags: u16, MethodImplFlags: u16);
    flags!(ParamFlags: u16, GenericParamFlags: u16, PInvokeFlags: u16);
    indexes!(TypeDef Field MethodDef Param Event Property ModuleRef AssemblyRef GenericParam);
    indexes!(Document LocalVariable LocalConstant ImportScope);
    coded! {
        TypeDefOrRef [TypeDef TypeRef TypeSpec]
        HasConstant [Field Param Property]
        HasCustomAttribute [
            MethodDef Field TypeRef TypeDef Param InterfaceImpl MemberRef Module DeclSecurity Property Event
            StandAloneSig ModuleRef TypeSpec Assembly AssemblyRef File ExportedType ManifestResource GenericParam
            GenericParamConstraint MethodSpec
        ]
        HasFieldMarshal [Field Param]
        HasDeclSecurity [TypeDef MethodDef Assembly]
        MemberRefParent [TypeDef TypeRef ModuleRef MethodDef TypeSpec]
        HasSemantics [Event Property]
        MethodDefOrRef [MethodDef MemberRef]
        MemberForwarded [Field MethodDef]
        Implementation [File AssemblyRef ExportedType]
        CustomAttributeType [_ _ MethodDef MemberRef _]
        ResolutionScope [Module ModuleRef AssemblyRef TypeRef]
        TypeOrMethodDef [TypeDef MethodDef]
        HasCustomDebugInformation [
            MethodDef Field TypeRef TypeDef Param InterfaceImpl MemberRef Module DeclSecurity Property Event
            StandAloneSig ModuleRef TypeSpec Assembly AssemblyRef File ExportedType ManifestResource GenericParam
            GenericParamConstraint MethodSpec Document LocalScope LocalVariable LocalConstant ImportScope
        ]
    }
}

macro_rules! tables {
    ($($number:literal $table:ident $accessor:ident { $($field:ident: $kind:ident),* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Table {
            $($table = $number),*
        }

        impl Table {
            pub const ALL: &[Table] = &[$(Table::$table),*];

            #[inline]
            pub const fn from_number(number: u8) -> Option<Table> {
                match number {
                    $($number => Some(Table::$table),)*
                    _ => None,
                }
            }

            pub(crate) const fn columns(self) -> &'static [Storage] {
                match self {
                    $(Table::$table => &[$(<column::$kind as Column>::STORAGE),*]),*
                }
            }
        }

        /// Decoded rows.
        pub mod row {
            use super::{Column, column};
            $(
                #[derive(Clone, Copy, Debug)]
                pub struct $table {
                    $(pub $field: <column::$kind as Column>::Value),*
                }
            )*
        }

        /// Keys for single columns.
        #[allow(non_upper_case_globals, non_camel_case_types)]
        pub mod col {
            $(pub mod $accessor {
                use crate::schema::{Col, PhantomData, Table, column};
                enum Position { $($field),* }
                $(pub const $field: Col<column::$kind> =
                    Col { table: Table::$table, index: Position::$field as usize, kind: PhantomData };)*
            })*
        }

        impl Metadata {
            $(
                pub fn $accessor(&self, token: Token) -> Result<row::$table> {
                    Ok(row::$table { $($field: self.get(col::$accessor::$field, token)?),* })
                }
            )*

            /// Decodes every column of a row, to see that it can be.
            pub fn check_row(&self, token: Token) -> Result<()> {
                match token.table() {
                    $(Some(Table::$table) => self.$accessor(token).map(drop),)*
                    None => Err(MetadataError::BadToken(token)),
                }
            }
        }
    };
}

tables! {
    0x00 Module module { generation: U16, name: Str, mvid: Guid, enc_id: Guid, enc_base_id: Guid }
    0x01 TypeRef type_ref { scope: ResolutionScope, name: Str, namespace: Str }
    0x02 TypeDef type_def {
        flags: TypeFlags, name: Str, namespace: Str, extends: TypeDefOrRef, field_list: Field, method_list: MethodDef
    }
    0x03 FieldPtr field_ptr { field: Field }
    0x04 Field field { flags: FieldFlags, name: Str, signature: Blob }
    0x05 MethodPtr method_ptr { method: MethodDef }
    0x06 MethodDef method_def {
        rva: U32, impl_flags: MethodImplFlags, flags: MethodFlags, name: Str, signature: Blob, param_list: Param
    }
    0x07 ParamPtr param_ptr { param: Param }
    0x08 Param param { flags: ParamFlags, sequence: U16, name: Str }
    0x09 InterfaceImpl interface_impl { class: TypeDef, interface: TypeDefOrRef }
    0x0A MemberRef member_ref { parent: MemberRefParent, name: Str, signature: Blob }
    0x0B Constant constant { element_type: U16, parent: HasConstant, value: Blob }
    0x0C CustomAttribute custom_attribute { parent: HasCustomAttribute, constructor: CustomAttributeType, value: Blob }
    0x0D FieldMarshal field_marshal { parent: HasFieldMarshal, native_type: Blob }
    0x0E DeclSecurity decl_security { action: U16, parent: HasDeclSecurity, permission_set: Blob }
    0x0F ClassLayout class_layout { packing: U16, size: U32, parent: TypeDef }
    0x10 FieldLayout field_layout { offset: U32, field: Field }
    0x11 StandAloneSig stand_alone_sig { signature: Blob }
    0x12 EventMap event_map { parent: TypeDef, event_list: Event }
    0x13 EventPtr event_ptr { event: Event }
    0x14 Event event { flags: U16, name: Str, event_type: TypeDefOrRef }
    0x15 PropertyMap property_map { parent: TypeDef, property_list: Property }
    0x16 PropertyPtr property_ptr { property: Property }
    0x17 Property property { flags: U16, name: Str, signature: Blob }
    0x18 MethodSemantics method_semantics { semantics: U16, method: MethodDef, association: HasSemantics }
    0x19 MethodImpl method_impl { class: TypeDef, body: MethodDefOrRef, declaration: MethodDefOrRef }
    0x1A ModuleRef module_ref { name: Str }
    0x1B TypeSpec type_spec { signature: Blob }
    0x1C ImplMap impl_map { flags: PInvokeFlags, member: MemberForwarded, name: Str, scope: ModuleRef }
    0x1D FieldRva field_rva { rva: U32, field: Field }
    0x1E EncLog enc_log { token: U32, function: U32 }
    0x1F EncMap enc_map { token: U32 }
    0x20 Assembly assembly {
        hash_algorithm: U32, major: U16, minor: U16, build: U16, revision: U16, flags: AssemblyFlags,
        public_key: Blob, name: Str, culture: Str
    }
    0x21 AssemblyProcessor assembly_processor { processor: U32 }
    0x22 AssemblyOs assembly_os { platform: U32, major: U32, minor: U32 }
    0x23 AssemblyRef assembly_ref {
        major: U16, minor: U16, build: U16, revision: U16, flags: AssemblyFlags, public_key_or_token: Blob,
        name: Str, culture: Str, hash: Blob
    }
    0x24 AssemblyRefProcessor assembly_ref_processor { processor: U32, assembly: AssemblyRef }
    0x25 AssemblyRefOs assembly_ref_os { platform: U32, major: U32, minor: U32, assembly: AssemblyRef }
    0x26 File file { flags: U32, name: Str, hash: Blob }
    0x27 ExportedType exported_type {
        flags: TypeFlags, type_def_hint: U32, name: Str, namespace: Str, implementation: Implementation
    }
    0x28 ManifestResource manifest_resource { offset: U32, flags: U32, name: Str, implementation: Implementation }
    0x29 NestedClass nested_class { nested: TypeDef, enclosing: TypeDef }
    0x2A GenericParam generic_param { number: U16, flags: GenericParamFlags, owner: TypeOrMethodDef, name: Str }
    0x2B MethodSpec method_spec { method: MethodDefOrRef, instantiation: Blob }
    0x2C GenericParamConstraint generic_param_constraint { owner: GenericParam, constraint: TypeDefOrRef }
    0x30 Document document { name: Blob, hash_algorithm: Guid, hash: Blob, language: Guid }
    0x31 MethodDebugInformation method_debug_information { document: Document, sequence_points: Blob }
    0x32 LocalScope local_scope {
        method: MethodDef, import_scope: ImportScope, variable_list: LocalVariable, constant_list: LocalConstant,
        start: U32, length: U32
    }
    0x33 LocalVariable local_variable { flags: U16, index: U16, name: Str }
    0x34 LocalConstant local_constant { name: Str, signature: Blob }
    0x35 ImportScope import_scope { parent: ImportScope, imports: Blob }
    0x36 StateMachineMethod state_machine_method { move_next: MethodDef, kickoff: MethodDef }
    0x37 CustomDebugInformation custom_debug_information { parent: HasCustomDebugInformation, kind: Guid, value: Blob }
}

impl Table {
    /// The column that the format orders this table by, if any.
    pub(crate) const fn key(self) -> Option<usize> {
        Some(match self {
            Table::InterfaceImpl => col::interface_impl::class.index,
            Table::Constant => col::constant::parent.index,
            Table::CustomAttribute => col::custom_attribute::parent.index,
            Table::FieldMarshal => col::field_marshal::parent.index,
            Table::DeclSecurity => col::decl_security::parent.index,
            Table::ClassLayout => col::class_layout::parent.index,
            Table::FieldLayout => col::field_layout::field.index,
            Table::MethodSemantics => col::method_semantics::association.index,
            Table::MethodImpl => col::method_impl::class.index,
            Table::ImplMap => col::impl_map::member.index,
            Table::FieldRva => col::field_rva::field.index,
            Table::NestedClass => col::nested_class::nested.index,
            Table::GenericParam => col::generic_param::owner.index,
            Table::GenericParamConstraint => col::generic_param_constraint::owner.index,
            Table::LocalScope => col::local_scope::method.index,
            Table::StateMachineMethod => col::state_machine_method::move_next.index,
            Table::CustomDebugInformation => col::custom_debug_information::parent.index,
            _ => return None,
        })
    }
}
