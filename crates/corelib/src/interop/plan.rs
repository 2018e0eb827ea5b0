//! How the parameters and the result of one signature are marshalled.

use claret_metadata::{CharSet, Metadata, MethodImplFlags, PInvokeFlags, ParamFlags, Reader, Token, col};
use claret_types::{Convention, LoadError, Signature, Unmanaged};

use super::marshaller::{Directive, Kind, Marshaller, Position, Refusal, Text, refuse};
use crate::prelude::*;

pub struct Parameter {
    /// For the referent, if it is a byref.
    pub marshaller: Marshaller,
    pub is_byref: bool,
    pub is_in: bool,
    pub is_out: bool,
}

impl Parameter {
    /// The type of the native value, or of what it points to if it is a byref.
    pub fn native_type(&self) -> Result<Type, Refusal> {
        match &self.marshaller.kind {
            Kind::Struct(layout) if self.is_byref => layout.buffer(),
            Kind::Struct(layout) => layout.stand_in(),
            _ => Ok(self.marshaller.scalar().expect("only fields are inline")),
        }
    }

    pub fn is_direct(&self) -> bool {
        self.marshaller.is_blittable() && !self.is_byref
    }
}

#[derive(Clone, Copy)]
pub struct Options {
    text: Text,
    pub sets_last_error: bool,
    /// The native function returns an HRESULT, and the result through a last parameter.
    pub returns_hresult: bool,
    suppress_gc_transition: bool,
}

const PLAIN: Options =
    Options { text: Text::Utf8, sets_last_error: false, returns_hresult: false, suppress_gc_transition: false };

pub struct Plan {
    pub assembly: Assembly,
    pub parameters: Vec<Parameter>,
    pub result: Parameter,
    pub options: Options,
}

pub fn is_marshalling_disabled(assembly: Assembly) -> bool {
    let class = "System.Runtime.CompilerServices.DisableRuntimeMarshallingAttribute";
    assembly.is_corelib() || assembly.has_attribute(Metadata::ASSEMBLY, class)
}

/// The named arguments of an `UnmanagedFunctionPointerAttribute`, which are Booleans and a `CharSet`.
fn delegate_options(blob: &[u8]) -> Result<Options, claret_metadata::MetadataError> {
    const ENUM: u8 = 0x55;
    const UNICODE: u32 = 3;
    let (mut reader, mut options) = (Reader::new(blob, "custom attribute").after(6)?, PLAIN);
    for _ in 0..reader.u16()? {
        if reader.array::<2>()?[1] == ENUM {
            let (_type, _name) = (reader.serialized_str()?, reader.serialized_str()?);
            options.text = if reader.u32()? == UNICODE { Text::Utf16 } else { Text::Utf8 };
        } else {
            let (name, value) = (reader.serialized_str()?, reader.u8()?);
            options.sets_last_error |= name == Some("SetLastError") && value != 0;
        }
    }
    Ok(options)
}

impl Plan {
    pub fn for_import(method: Method) -> Result<Plan, Refusal> {
        let flags = method.pinvoke().expect("it is a P/Invoke method").flags;
        let options = Options {
            text: if flags.char_set() == CharSet::Unicode { Text::Utf16 } else { Text::Utf8 },
            sets_last_error: flags.contains(PInvokeFlags::SUPPORTS_LAST_ERROR),
            returns_hresult: !method.impl_flags().contains(MethodImplFlags::PRESERVE_SIG),
            suppress_gc_transition: method
                .has_attribute("System.Runtime.InteropServices.SuppressGCTransitionAttribute"),
        };
        if method.signature()?.is_vararg() || !method.is_static() {
            return refuse("A P/Invoke method must be static, and cannot have variable arguments.");
        }
        Plan::new(method.assembly(), method.signature()?, Some(method.token()), options)
    }

    pub fn for_delegate(invoke: Method) -> Result<Plan, Refusal> {
        let (ty, assembly) = (invoke.owner(), invoke.assembly());
        let blob = assembly
            .metadata()
            .attribute(ty.token(), "System.Runtime.InteropServices.UnmanagedFunctionPointerAttribute");
        let options = blob.map_or(Ok(PLAIN), delegate_options).map_err(|cause| assembly.malformed(cause))?;
        Plan::new(assembly, invoke.signature()?, Some(invoke.token()), options)
    }

    pub fn for_calli(assembly: Assembly, signature: &Signature) -> Result<Plan, Refusal> {
        let options = Options { suppress_gc_transition: signature.suppresses_gc_transition(), ..PLAIN };
        Plan::new(assembly, signature, None, options)
    }

    fn new(
        assembly: Assembly,
        signature: &Signature,
        method: Option<Token>,
        options: Options,
    ) -> Result<Plan, Refusal> {
        let is_disabled = is_marshalling_disabled(assembly);
        if is_disabled && (options.sets_last_error || options.returns_hresult) {
            return refuse(
                "SetLastError and PreserveSig = false are not supported when runtime marshalling is disabled.",
            );
        }
        let mut declared = vec![(ParamFlags::empty(), Directive::default()); signature.params.len() + 1];
        if let Some(method) = method.filter(|_| !is_disabled) {
            read_declarations(assembly, method, &mut declared)?;
        }
        let parameter = |(position, (&ty, (flags, directive))): (usize, (&Type, (ParamFlags, Directive)))| {
            let made = if is_disabled { unmarshalled(ty) } else { marshalled(ty, flags, directive, options.text) };
            let made = made.and_then(|made| if position == 0 { check_result(made) } else { Ok(made) });
            made.map_err(|refusal| match refusal {
                Refusal::Directive(reason) if position == 0 => {
                    Refusal::Directive(format!("Cannot marshal 'return value': {reason}"))
                }
                Refusal::Directive(reason) => {
                    Refusal::Directive(format!("Cannot marshal 'parameter #{position}': {reason}"))
                }
                other => other,
            })
        };
        let types = [&signature.ret].into_iter().chain(&signature.params);
        let mut parameters = types.zip(declared).enumerate().map(parameter).collect::<Result<Vec<_>, _>>()?;
        Ok(Plan { assembly, result: parameters.remove(0), parameters, options })
    }

    /// Whether the call needs nothing done around it.
    pub fn is_direct(&self) -> bool {
        self.parameters.iter().chain([&self.result]).all(Parameter::is_direct)
    }

    pub fn native_signature(&self) -> Result<Signature, Refusal> {
        let passed =
            |parameter: &Parameter| if parameter.is_byref { Ok(core().isize) } else { parameter.native_type() };
        let mut params = self.parameters.iter().map(passed).collect::<Result<Vec<_>, _>>()?;
        let mut ret = self.result.native_type()?;
        if self.options.returns_hresult {
            params.extend((!ret.is_void()).then_some(core().isize));
            ret = core().i32;
        }
        let unmanaged =
            Unmanaged { suppress_gc_transition: self.options.suppress_gc_transition, ..Unmanaged::default() };
        let convention = Convention::Unmanaged(unmanaged);
        Ok(Signature { has_this: false, explicit_this: false, convention, ret, params: params.into(), sentinel: None })
    }
}

/// Fills in what a method's `Param` rows say, by their sequence numbers.
fn read_declarations(assembly: Assembly, method: Token, all: &mut [(ParamFlags, Directive)]) -> Result<(), LoadError> {
    let (metadata, malformed) = (assembly.metadata(), |cause| assembly.malformed(cause));
    for row in metadata.params_of(method).map_err(malformed)? {
        if let Some(declared) = all.get_mut(usize::from(metadata.get(col::param::sequence, row).map_err(malformed)?)) {
            *declared = (metadata.get(col::param::flags, row).map_err(malformed)?, Directive::of(assembly, row)?);
        }
    }
    Ok(())
}

fn check_by_value(ty: Type) -> Result<(), Refusal> {
    let is_wide = ty.is_value_type() && ty.primitive().is_none() && ty.storage()?.1 > 8;
    if is_wide {
        refuse(format!("{ty} is or holds a vector or an Int128, and cannot be passed by value."))
    } else {
        Ok(())
    }
}

fn unmarshalled(ty: Type) -> Result<Parameter, Refusal> {
    if ty.contains_references()? {
        return refuse("Managed types and byrefs cannot be passed when runtime marshalling is disabled.");
    }
    check_by_value(ty)?;
    Ok(Parameter { marshaller: Marshaller { ty, kind: Kind::Blittable }, is_byref: false, is_in: true, is_out: false })
}

fn marshalled(ty: Type, flags: ParamFlags, directive: Directive, text: Text) -> Result<Parameter, Refusal> {
    check_by_value(ty)?;
    let is_byref = ty.is_byref();
    let marshaller =
        Marshaller::new(ty.element().filter(|_| is_byref).unwrap_or(ty), directive, text, Position::Parameter)?;
    let (is_in, is_out) = match (flags.contains(ParamFlags::IN), flags.contains(ParamFlags::OUT)) {
        _ if !is_byref && !marshaller.has_contents() => (true, false),
        (false, false) => (true, is_byref || matches!(marshaller.kind, Kind::Builder(_))),
        stated => stated,
    };
    if is_byref && matches!(marshaller.kind, Kind::HandleRef) {
        return refuse("A HandleRef cannot be passed by reference.");
    }
    Ok(Parameter { marshaller, is_byref, is_in, is_out })
}

fn check_result(result: Parameter) -> Result<Parameter, Refusal> {
    if result.is_byref || matches!(result.marshaller.kind, Kind::Array(..) | Kind::HandleRef) {
        return refuse("Invalid managed/unmanaged type combination.");
    }
    Ok(Parameter { is_in: false, is_out: true, ..result })
}
