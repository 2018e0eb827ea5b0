//! How the parameters and the result of one signature are marshalled.

use claret_metadata::{CharSet, Metadata, MethodImplFlags, PInvokeFlags, ParamFlags, Reader, Token, col};
use claret_types::{Convention, LoadError, Signature, Unmanaged};

use super::marshaller::{Count, Directive, Kind, Marshaller, Position, Refusal, Text, refuse};
use super::native_layout::has_layout;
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
        let core = self.marshaller.ty.loader().core();
        match &self.marshaller.kind {
            Kind::Struct(layout) if self.is_byref => layout.buffer(core),
            Kind::Struct(layout) => layout.stand_in(core),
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
    /// The native function takes the current culture's number as an extra parameter, at this index.
    pub locale: Option<usize>,
    suppress_gc_transition: bool,
}

const PLAIN: Options = Options {
    text: Text::Utf8,
    sets_last_error: false,
    returns_hresult: false,
    locale: None,
    suppress_gc_transition: false,
};

pub struct Plan {
    /// The `<Module>` of the assembly that has the declaration.
    pub module: Type,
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

fn locale_index(method: Method) -> Option<usize> {
    let blob = method.attribute("System.Runtime.InteropServices.LCIDConversionAttribute")?;
    Some(u32::from_le_bytes(*blob.get(2..)?.first_chunk()?) as usize)
}

impl Options {
    /// Whether the stub has work to do, whatever the parameters are.
    pub fn needs_stub(self) -> bool {
        self.sets_last_error || self.returns_hresult || self.locale.is_some()
    }
}

impl Plan {
    pub fn for_import(method: Method) -> Result<Plan, Refusal> {
        const FASTCALL: u16 = 0x500;
        let flags = method.pinvoke().expect("it is a P/Invoke method").flags;
        let options = Options {
            text: if flags.char_set() == CharSet::Unicode { Text::Utf16 } else { Text::Utf8 },
            sets_last_error: flags.contains(PInvokeFlags::SUPPORTS_LAST_ERROR),
            returns_hresult: !method.impl_flags().contains(MethodImplFlags::PRESERVE_SIG),
            locale: locale_index(method),
            suppress_gc_transition: method
                .has_attribute("System.Runtime.InteropServices.SuppressGCTransitionAttribute"),
        };
        if method.signature()?.is_vararg() || !method.is_static() {
            return refuse("A P/Invoke method must be static, and cannot have variable arguments.");
        }
        if (flags & PInvokeFlags::CONVENTION_MASK).bits() == FASTCALL {
            return Err(Refusal::Type("Unsupported unmanaged calling convention.".into()));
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
        if is_disabled && options.needs_stub() {
            return refuse("SetLastError, LCIDConversion and PreserveSig = false need runtime marshalling.");
        }
        if options.locale.is_some_and(|index| index > signature.params.len()) {
            return refuse("The index of LCIDConversion is beyond the parameters.");
        }
        let mut declared = vec![(ParamFlags::empty(), Directive::default()); signature.params.len() + 1];
        if let Some(method) = method.filter(|_| !is_disabled) {
            read_declarations(assembly, method, &mut declared)?;
        }
        let parameter = |(position, (&ty, (flags, directive))): (usize, (&Type, (ParamFlags, Directive)))| {
            let made = if is_disabled {
                unmarshalled(assembly, ty)
            } else if position == 0 {
                marshalled_result(ty, directive, options)
            } else {
                marshalled(ty, flags, directive, options.text)
            };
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
        let plan = Plan { module: assembly.module_type()?, result: parameters.remove(0), parameters, options };
        for parameter in &plan.parameters {
            if let Kind::Array(_, Count { parameter: Some(index), .. }) = parameter.marshaller.kind
                && index >= plan.parameters.len()
            {
                return refuse("SizeParamIndex is beyond the parameters.");
            }
        }
        Ok(plan)
    }

    /// Whether the call needs nothing done around it.
    pub fn is_direct(&self) -> bool {
        self.parameters.iter().chain([&self.result]).all(Parameter::is_direct)
    }

    pub fn native_signature(&self) -> Result<Signature, Refusal> {
        let core = self.module.loader().core();
        let passed = |parameter: &Parameter| if parameter.is_byref { Ok(core.isize) } else { parameter.native_type() };
        let mut params = self.parameters.iter().map(passed).collect::<Result<Vec<_>, _>>()?;
        if let Some(index) = self.options.locale {
            params.insert(index, core.i32);
        }
        let mut ret = self.result.native_type()?;
        if self.options.returns_hresult {
            params.extend((!ret.is_void()).then_some(core.isize));
            ret = core.i32;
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

/// Whether it is or holds a struct whose fields the runtime may order as it likes.
fn has_automatic_layout(ty: Type) -> Result<bool, LoadError> {
    if !ty.is_value_type() || ty.primitive().is_some() {
        return Ok(false);
    }
    for field in ty.fields()? {
        if !field.is_static() && has_automatic_layout(field.ty()?)? {
            return Ok(true);
        }
    }
    Ok(!has_layout(ty))
}

fn unmarshalled(assembly: Assembly, ty: Type) -> Result<Parameter, Refusal> {
    if ty.contains_references()? {
        return refuse("Managed types and byrefs cannot be passed when runtime marshalling is disabled.");
    }
    // CoreLib's own imports are right, and every program prepares some.
    if !assembly.is_corelib() && (ty.is_any(known::NEVER_PASSED) || has_automatic_layout(ty)?) {
        return refuse(format!("{ty} has no layout that C could know."));
    }
    check_by_value(ty)?;
    Ok(Parameter { marshaller: Marshaller { ty, kind: Kind::Blittable }, is_byref: false, is_in: true, is_out: false })
}

fn marshalled(ty: Type, flags: ParamFlags, directive: Directive, text: Text) -> Result<Parameter, Refusal> {
    check_by_value(ty)?;
    let is_byref = ty.is_byref();
    let is_handle = ty.is_any(&[&known::RuntimeTypeHandle, &known::RuntimeMethodHandle, &known::RuntimeFieldHandle]);
    let marshaller = if is_handle && !directive.is_stated() {
        Marshaller { ty, kind: Kind::RuntimeHandle }
    } else {
        Marshaller::new(ty.element().filter(|_| is_byref).unwrap_or(ty), directive, text, Position::Parameter)?
    };
    let stated = (flags.contains(ParamFlags::IN), flags.contains(ParamFlags::OUT));
    let has_directions =
        is_byref || marshaller.has_contents() || matches!(marshaller.kind, Kind::Custom(..) | Kind::Any(_));
    let (is_in, is_out) = match (&marshaller.kind, stated) {
        (Kind::HandleRef | Kind::Any(_) | Kind::ArrayWithOffset, _) if is_byref => {
            return refuse("HandleRef, ArrayWithOffset and AsAny cannot be passed by reference.");
        }
        (Kind::ArrayWithOffset, (false, _) | (_, false)) => {
            return refuse("An ArrayWithOffset must be both In and Out.");
        }
        // The stub of a call refuses this, and a callback's ignores it.
        (Kind::String(Text::Utf16), (_, true)) if !is_byref => (true, true),
        _ if !has_directions => (true, false),
        (kind, (false, false)) => (true, is_byref || matches!(kind, Kind::Builder(_))),
        _ => stated,
    };
    Ok(Parameter { marshaller, is_byref, is_in, is_out })
}

fn marshalled_result(ty: Type, directive: Directive, options: Options) -> Result<Parameter, Refusal> {
    check_by_value(ty)?;
    let marshaller = Marshaller::new(ty, directive, options.text, Position::Parameter)?;
    match marshaller.kind {
        Kind::Currency if options.returns_hresult => {}
        Kind::Array(..) | Kind::HandleRef | Kind::Any(_) | Kind::ArrayWithOffset | Kind::Currency => {
            return refuse("Invalid managed/unmanaged type combination.");
        }
        _ => {}
    }
    Ok(Parameter { marshaller, is_byref: false, is_in: false, is_out: true })
}
