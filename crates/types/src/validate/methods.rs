//! The rules for a method's own row (II.22.26). They are read in place, so no handle is made for most methods.

use claret_metadata::{CallKind, Element, ElementType, Metadata, MethodHeader, SigReader, col, row};

use crate::error::Within;
use crate::{MethodFlags, MethodImplFlags, Result, Type, TypeFlags};

const DELEGATE_METHODS: [&str; 4] = [".ctor", "Invoke", "BeginInvoke", "EndInvoke"];

impl Type {
    pub(super) fn check_methods(self, needs: &mut Vec<Type>) -> Result<()> {
        let (assembly, metadata) = (self.assembly(), self.assembly().metadata());
        for token in self.method_rows() {
            let row = metadata.method_def(token).within(assembly)?;
            // It only stands for slots of a COM interface.
            if row.flags.contains(MethodFlags::RT_SPECIAL_NAME) && row.name.starts_with("_VtblGap") {
                continue;
            }
            let mut result = SigReader::new(row.signature);
            let header = result.method_header().within(assembly)?;
            if let Some(message) = self.misdeclared(&row, &header) {
                return Err(self.error(message.into()));
            }
            if row.flags.contains(MethodFlags::RT_SPECIAL_NAME) && !is_constructor(&row, &header, result) {
                return Err(
                    self.invalid(format_args!("'{}' does not have a constructor's name or signature", row.name))
                );
            }
            self.check_code_type(&row)?;
            if header.generic_count > 0 {
                self.check_method_parameters(assembly.method_def(token)?, needs)?;
            }
            let is_dispatched = row.flags.contains(MethodFlags::VIRTUAL) || !row.flags.contains(MethodFlags::STATIC);
            if self.has_variance() && is_dispatched {
                self.check_variance_of_signature(row.name, row.signature)?;
            }
        }
        if self.is_delegate() {
            let has = |name| self.method_rows().any(|token| metadata.name_is(col::method_def::name, token, name));
            if !matches!(DELEGATE_METHODS.map(has), [true, true, false, false] | [true, true, true, true]) {
                return Err(self.error("Missing definition for required runtime implemented delegate method.".into()));
            }
        }
        Ok(())
    }

    /// What is wrong with a method's flags, in a type of this kind.
    fn misdeclared(self, row: &row::MethodDef, header: &MethodHeader) -> Option<&'static str> {
        let has = |flag| row.flags.contains(flag);
        let (is_abstract, is_virtual) = (has(MethodFlags::ABSTRACT), has(MethodFlags::VIRTUAL));
        let is_generic = header.generic_count > 0 || self.is_open();
        let is_external = has(MethodFlags::PINVOKE_IMPL) || row.impl_flags.contains(MethodImplFlags::INTERNAL_CALL);
        let is_of_delegate = self.is_delegate() && DELEGATE_METHODS.contains(&row.name);
        let faults = [
            (self.is_enum(), "Method in an Enum."),
            (row.rva != 0 && self.flags().contains(TypeFlags::IMPORT), "Method with non-zero RVA in an Import."),
            (row.rva != 0 && is_abstract, "Abstract method with non-zero RVA."),
            (row.rva != 0 && row.impl_flags.is_runtime(), "Runtime-implemented method with non-zero RVA."),
            (is_abstract && !self.is_abstract(), "Abstract method in non-abstract class."),
            (is_abstract && !is_virtual, "Non-virtual abstract method."),
            (
                self.is_interface() && has(MethodFlags::RT_SPECIAL_NAME) && row.name != ".cctor",
                "Non-abstract, non-.cctor method in an interface.",
            ),
            (is_virtual && has(MethodFlags::PINVOKE_IMPL), "Virtual PInvoke implemented method."),
            (is_virtual && has(MethodFlags::STATIC) && !self.is_interface(), "Virtual Static Method."),
            (is_virtual && row.name == ".ctor", "Virtual Instance Constructor."),
            (
                self.is_value_type() && row.impl_flags.contains(MethodImplFlags::SYNCHRONIZED),
                "Synchronized Method in Value Type.",
            ),
            (
                is_generic && is_external,
                "Generic method or method in generic class is internal call, PInvoke, or is defined in a COM Import class.",
            ),
            (is_generic && header.kind == CallKind::VarArg, "Generic code may not be varargs."),
            (row.impl_flags.is_runtime() && !is_external && !is_of_delegate, "Bad use of Runtime Impl attribute."),
            (
                is_of_delegate && !row.impl_flags.is_runtime(),
                "Illegal definition for runtime implemented delegate method.",
            ),
        ];
        faults.into_iter().find(|&(applies, _)| applies).map(|(_, message)| message)
    }

    /// A mixed-mode assembly's global functions are left to fail when they are called.
    fn check_code_type(self, row: &row::MethodDef) -> Result<()> {
        if row.impl_flags.is_il()
            || row.impl_flags.is_runtime()
            || row.flags.contains(MethodFlags::PINVOKE_IMPL)
            || self.token() == Metadata::MODULE_TYPE
        {
            return Ok(());
        }
        Err(self.method_fault(row.name, "is native code, which is not supported"))
    }
}

fn is_constructor(row: &row::MethodDef, header: &MethodHeader, mut result: SigReader<'_>) -> bool {
    let is_static = row.flags.contains(MethodFlags::STATIC);
    let is_plain = header.param_count == 0 && header.kind == CallKind::Default;
    let is_named = if is_static { row.name == ".cctor" && is_plain } else { row.name == ".ctor" };
    is_named && result.unmodified_element() == Ok(Element::Simple(ElementType::Void))
}
