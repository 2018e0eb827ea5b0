//! Making the `ICustomMarshaler` that a parameter names.

use claret_corelib::mirrors::type_of;
use claret_corelib::prelude::*;
use claret_corelib::reflection::assembly_object;
use claret_metadata::Token;
use claret_stubs::marshalling::Directive;

fn find_class(cx: &Thread, assembly: Assembly, name: &str) -> Throws<Type> {
    let find = known::TypeNameResolver::GetTypeReferencedByCustomAttribute.get();
    let module = known::Assembly::get_ManifestModule.get();
    if name.is_empty() {
        return Err(exception(&known::TypeLoadException, "The name of a custom marshaler is empty."));
    }
    let module = cx.call_virtual(module, assembly_object(cx, assembly)?, &[])?;
    let class = type_of(cx.call(find, &[cx.new_string(name)?.into(), module])?.object().ok_or(Fault::NullReference)?);
    if class.is_open() {
        return Err(exception(&known::TypeLoadException, &format!("Custom marshaler '{class}' lacks type arguments.")));
    }
    Ok(class)
}

fn create(cx: &Thread, class: Type, cookie: &str) -> Throws<Obj> {
    let unfit = |fault| exception(&known::ApplicationException, &format!("Custom marshaler '{class}' {fault}."));
    if !class.can_cast_to(known::ICustomMarshaler.get())? {
        return Err(unfit("does not implement ICustomMarshaler"));
    }
    for base in class.ancestors()?.iter().rev() {
        if let Some(factory) = base.overload("GetInstance", &["String"])?
            && factory.is_static()
            && factory.signature()?.ret == known::ICustomMarshaler.get()
        {
            let instance = cx.call(factory, &[cx.new_string(cookie)?.into()])?;
            return instance.object().ok_or_else(|| unfit("returned null from GetInstance"));
        }
    }
    Err(unfit("has no static GetInstance method that takes a string and returns an ICustomMarshaler"))
}

/// Parameters that name one class and one cookie in an assembly share an instance.
#[qcall("StubHelpers_CreateCustomMarshaler")]
fn instance(cx: &Thread, _method: usize, parameter: Token, module: Type, result: ObjectOnStack) -> Throws<()> {
    static INSTANCES: Interner<(Assembly, &str, &str), Lasting> = Interner::new();
    let assembly = module.assembly();
    let (name, cookie) = Directive::of(assembly, parameter)?.custom;
    let instance = match INSTANCES.get(&(assembly, name, cookie)) {
        Some(known) => known,
        None => {
            let made = create(cx, find_class(cx, assembly, name)?, cookie)?;
            INSTANCES.publish_for(assembly.lifetime(), (assembly, name, cookie), keep_alive(assembly.lifetime(), made))
        }
    };
    result.set(Some(instance.get()));
    Ok(())
}
