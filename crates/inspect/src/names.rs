//! From what the user typed to assemblies, types, methods and objects, and from those to what is printed.
//!
//! An address is believed only if it is in one of the runtime's own lists.

use claret_types::{Assembly, Method, Type, known};
use claret_vm::{FieldAccess, Frame, FrameKind, Obj, StoppedThread, Word, entered_methods, loaded_types, runtime};

use crate::memory::Place;
use crate::session::Target;
use crate::{Datum, Refusal, memory, symbols};

const MOST_COMPLETIONS: usize = 500;

pub fn method_name(method: Method) -> String {
    let params = method.signature().map_or(&[][..], |signature| &signature.params);
    let params = params
        .iter()
        .map(|ty| if ty.primitive().is_some() && !ty.is_enum() { ty.name().into() } else { ty.to_string() });
    format!("{method}({})", Vec::from_iter(params).join(", "))
}

pub fn suffix(kind: FrameKind) -> &'static str {
    match kind {
        FrameKind::Compiled => "",
        FrameKind::Inlined => " [inlined]",
        FrameKind::Interpreted => " [interpreted]",
    }
}

/// What the program has called it, or else the system.
pub fn thread_name(thread: &StoppedThread) -> String {
    let object =
        Place::of_static(known::Thread::t_currentThread.field(), Some(thread)).first().and_then(|it| it.1.referent());
    let name = object.and_then(|object| Place::contents(object).named("_name")?.referent());
    name.map_or_else(|| thread.os_name(), Obj::text)
}

/// What follows a frame if it has symbols, as in SOS.
pub fn source_line(frame: Frame) -> String {
    symbols::statement_at(frame).map_or(String::new(), |(file, statement)| format!(" [{file} @ {}]", statement.start.0))
}

pub fn module_name(assembly: Assembly) -> String {
    let file = assembly.path().and_then(|path| path.file_name());
    file.map_or_else(|| assembly.name().name.clone(), |name| name.to_string_lossy().into_owned())
}

pub fn file(assembly: Assembly) -> String {
    assembly.path().map_or_else(|| "<in memory>".into(), |path| path.display().to_string())
}

/// An assembly has one module, so one address stands for both.
pub fn module(assembly: Assembly) -> Datum {
    Datum::Address(std::ptr::from_ref(assembly.0) as usize)
}

/// 0 if it has none yet.
pub fn method_table(ty: Type) -> Datum {
    Datum::Address(claret_vm::existing_handle(ty).map_or(0, |handle| handle.address()))
}

pub fn class(ty: Type) -> Datum {
    Datum::Address(std::ptr::from_ref(ty.0) as usize)
}

/// It gives the method an entry, so that the address is known when it comes back.
pub fn method_desc(method: Method) -> Datum {
    claret_vm::entry(method);
    Datum::Address(Word::from(method).usize())
}

/// Hexadecimal. Without `0x` it must be too long to be taken for a name.
fn as_address(word: &str) -> Option<usize> {
    let digits = word
        .strip_prefix("0x")
        .or(Some(word).filter(|word| word.len() >= 8 || word.starts_with(|c: char| c.is_ascii_digit())))?;
    usize::from_str_radix(&digits.replace('`', ""), 16).ok()
}

pub fn address(word: &str) -> Result<usize, Refusal> {
    as_address(word).ok_or_else(|| format!("'{word}' is not a hexadecimal address.").into())
}

pub fn object(target: &Target, word: &str) -> Result<Obj, Refusal> {
    memory::object_at(target.heap(), address(word)?)
        .ok_or_else(|| format!("{word} is not the address of an object.").into())
}

fn found<T>(things: Vec<T>, kind: &str, word: &str) -> Result<Vec<T>, Refusal> {
    match as_address(word) {
        _ if !things.is_empty() => Ok(things),
        Some(_) => Err(format!("{word} is not the address of {kind}.").into()),
        None => Err(format!("'{word}' is not the name of {kind} that is loaded.").into()),
    }
}

pub fn assemblies(word: &str) -> Result<Vec<Assembly>, Refusal> {
    let mut all = runtime().loader.assemblies();
    all.retain(|&assembly| {
        word == "*"
            || as_address(word) == Some(std::ptr::from_ref(assembly.0) as usize)
            || [&module_name(assembly), &assembly.name().name].iter().any(|name| name.eq_ignore_ascii_case(word))
    });
    found(all, "a module", word)
}

/// The assemblies that `Module!Name` is about, which are all if it has no module, and the name.
fn split(word: &str) -> Result<(Vec<Assembly>, &str), Refusal> {
    let (module, name) = word.split_once('!').unwrap_or(("*", word));
    Ok((assemblies(module)?, name))
}

/// Definitions, and the loaded types that are printed so, such as ``List`1[System.Int32]``.
fn types_named(assemblies: &[Assembly], name: &str) -> Vec<Type> {
    let name = name.replace('/', "+");
    let mut types = Vec::new();
    if name.contains('[') {
        types.extend(
            loaded_types().into_iter().filter(|ty| assemblies.contains(&ty.assembly()) && ty.to_string() == name),
        );
    }
    for ty in assemblies.iter().filter_map(|assembly| assembly.type_named(&name).ok()?) {
        // A facade forwards to a type that another assembly gives too.
        if !types.contains(&ty) {
            types.push(ty);
        }
    }
    types
}

pub fn types(word: &str) -> Result<Vec<Type>, Refusal> {
    let types = match as_address(word) {
        Some(address) => {
            let is_there = |&ty: &Type| {
                [method_table(ty), class(ty)].iter().any(|at| matches!(*at, Datum::Address(at) if at == address))
            };
            loaded_types().into_iter().filter(is_there).collect()
        }
        None => split(word).map(|(assemblies, name)| types_named(&assemblies, name))?,
    };
    found(types, "a type", word)
}

/// All the overloads of a name. A generic one stands for its instantiations that have been used, if any have.
pub fn methods(word: &str) -> Result<Vec<Method>, Refusal> {
    let entered = entered_methods();
    if let Some(address) = as_address(word) {
        let described = entered.into_iter().find(|&method| Word::from(method).usize() == address);
        return found(Vec::from_iter(described.or_else(|| method_around(address))), "a method", word);
    }
    let (assemblies, name) = split(word)?;
    let mut methods = Vec::new();
    // A method's own name may have dots, as `.ctor` and explicit implementations do.
    for (dot, _) in name.match_indices('.') {
        let owners = types_named(&assemblies, &name[..dot]);
        for method in owners.into_iter().flat_map(|ty| ty.methods_named(&name[dot + 1..]).unwrap_or_default()) {
            let instantiates = |other: &&Method| {
                !other.is_open()
                    && other.token() == method.token()
                    && [other.owner(), other.owner().definition()].contains(&method.owner())
            };
            let used = Vec::from_iter(entered.iter().filter(|_| method.is_open()).filter(instantiates));
            methods.extend(if used.is_empty() { vec![&method] } else { used });
        }
    }
    found(methods, "a method", word)
}

/// The method whose code or entry holds an address.
pub fn method_around(address: usize) -> Option<Method> {
    claret_vm::compiled_code(address).map(|code| code.map.method()).or_else(|| claret_vm::method_of_entry(address))
}

/// Modules, then the types of one that are in use, then the methods of one of those.
pub fn completions(prefix: &str) -> Vec<String> {
    let mut names = match prefix.split_once('!') {
        None => {
            Vec::from_iter(runtime().loader.assemblies().iter().map(|assembly| format!("{}!", assembly.name().name)))
        }
        Some((module, start)) => {
            let assemblies = assemblies(module).unwrap_or_default();
            let owners = entered_methods().into_iter().map(Method::owner);
            let types = loaded_types()
                .into_iter()
                .chain(owners)
                .filter(|ty| !ty.is_array() && assemblies.contains(&ty.assembly()));
            let mut names = Vec::from_iter(types.map(|ty| format!("{module}!{}", ty.plain_name())));
            for ty in start.rsplit_once('.').map_or(Vec::new(), |(owner, _)| types_named(&assemblies, owner)) {
                let methods = ty.methods().unwrap_or_default();
                names.extend(methods.iter().map(|method| format!("{module}!{}.{}", ty.plain_name(), method.name())));
            }
            names
        }
    };
    names.retain(|name| name.starts_with(prefix));
    names.sort_unstable();
    names.dedup();
    names.truncate(MOST_COMPLETIONS);
    names
}
