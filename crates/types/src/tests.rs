//! Tests against the installed framework.

use std::path::PathBuf;

use claret_metadata::il::{self, Il};

use crate::*;

fn framework_file(name: &str) -> PathBuf {
    let root = std::env::var_os("DOTNET_ROOT").expect("set DOTNET_ROOT to a .NET 10 installation to run these tests");
    let versions =
        PathBuf::from(root).join("shared/Microsoft.NETCore.App").read_dir().expect("DOTNET_ROOT has no framework");
    let newest = versions.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with("10."));
    newest.map(|entry| entry.path()).max().expect("DOTNET_ROOT has no .NET 10 framework").join(format!("{name}.dll"))
}

struct Framework;

impl Binder for Framework {
    fn bind(&self, context: Context, name: &AssemblyName, _: Option<Assembly>) -> Result<Assembly> {
        let path = framework_file(&name.name);
        if path.exists() {
            context.loader().default_context().load_file(&path)
        } else {
            Err(LoadError::file_not_found(name))
        }
    }
}

fn loader() -> &'static Loader {
    Loader::new(&framework_file("System.Private.CoreLib"), Box::new(Framework)).unwrap()
}

fn bind(loader: &Loader, name: &str) -> Assembly {
    loader.default_context().bind(&AssemblyName::simple(name)).unwrap()
}

fn core_type(loader: &Loader, name: &str) -> Type {
    loader.corelib().type_named(name).unwrap().unwrap()
}

fn generic(loader: &Loader, name: &str, arguments: &[Type]) -> Type {
    core_type(loader, name).instantiate(arguments).unwrap()
}

/// Asks everything that running a type's code could ask.
fn exercise(ty: Type) -> Result<()> {
    ty.validate()?;
    if !ty.is_open() {
        ty.layout()?;
        ty.static_layout()?;
        ty.thread_static_layout()?;
    }
    ty.finalizer()?;
    for field in ty.fields()? {
        field.ty()?;
        field.rva_data()?;
    }
    for slot in 0..ty.slot_count()? {
        ty.resolve_virtual(ty.slot_method(slot)?)?;
    }
    for interface in ty.interfaces()?.iter().filter(|_| !ty.is_abstract()) {
        interface.check_constraints()?;
        for &method in interface.methods()? {
            ty.resolve_virtual(method)?;
        }
    }
    for method in ty.methods()? {
        method.signature()?;
        let Some(body) = method.body()? else { continue };
        for (_, instruction) in il::instructions(&body.code).flatten() {
            if let Il::Calli(token) = instruction {
                body.scope.signature(token)?;
            }
            let Some(token) = instruction.member() else { continue };
            let member = body.scope.member(token)?;
            if !matches!(instruction, Il::Ldtoken(_)) {
                body.scope.check_access(token, member)?;
            }
            match member {
                Member::Method(callee) => callee.check_constraints()?,
                Member::Type(operand) => operand.check_constraints()?,
                Member::Field(_) => {}
            }
        }
    }
    Ok(())
}

/// The assembly is validated as a program's would be, unless it is CoreLib, which has rules of its own.
fn faults(assembly: Assembly) -> Vec<String> {
    assert_eq!(*assembly.0.is_trusted.get_or_init(|| assembly.is_corelib()), assembly.is_corelib());
    let fault = |ty: Result<Type>| Some(format!("{:?}: {}", ty.as_ref().ok(), ty.clone().and_then(exercise).err()?));
    assembly.types().filter_map(fault).collect()
}

#[test]
fn everything_in_the_framework_resolves() {
    for name in ["System.Private.CoreLib", "System.Linq", "System.Collections.Immutable", "System.Text.Json"] {
        assert_eq!(faults(bind(loader(), name)), Vec::<String>::new());
    }
}

#[test]
fn the_class_library_is_not_validated() {
    let loader = loader();
    for name in ["System.Private.CoreLib", "System.Runtime", "System.Linq", "System.Collections.Immutable"] {
        assert!(bind(loader, name).is_trusted(), "{name}");
    }
    // Elsewhere, only what its ReadyToRun header says counts, and a facade has none.
    let copy = |name| loader.new_context(Lifetime::PERMANENT).load_bytes(std::fs::read(framework_file(name)).unwrap());
    assert!(copy("System.Linq").unwrap().is_trusted());
    assert!(!copy("System.Runtime").unwrap().is_trusted());
}

#[test]
fn damaged_assemblies_give_errors() {
    let loader = loader();
    let original = std::fs::read(framework_file("System.Collections.NonGeneric")).unwrap();
    let metadata = claret_metadata::Metadata::from_bytes(original.clone()).unwrap();
    let length = metadata.image().unwrap().metadata_bytes().unwrap().len();
    let root = original.windows(4).position(|bytes| bytes == b"BSJB").unwrap();
    let mut state = 1_u64;
    let mut random = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let mut noticed = 0;
    for _ in 0..200 {
        let mut bytes = original.clone();
        for _ in 0..40 {
            bytes[root + 300 + random(length - 300)] = [0, random(32), random(256)][random(3)] as u8;
        }
        noticed += usize::from(
            loader.new_context(crate::Lifetime::PERMANENT).load_bytes(bytes).map_or(true, |it| !faults(it).is_empty()),
        );
    }
    assert!(noticed > 150, "only {noticed} damaged files were noticed");
}

#[test]
fn sizes_and_offsets() {
    let loader = loader();
    let core = loader.core();
    let offset = |ty: Type, field| ty.field(field).unwrap().offset().unwrap();
    let named = |name| core_type(loader, name);
    assert_eq!([offset(core.string, "_stringLength"), offset(core.string, "_firstChar")], [0, 4]);
    assert_eq!(offset(named("System.Runtime.CompilerServices.RawData"), "Data"), 0);
    assert_eq!(offset(named("System.Runtime.CompilerServices.RawArrayData"), "Data"), 8);
    assert_eq!(offset(core.nullable.instantiate(&[core.i16]).unwrap(), "value"), 2);
    for (ty, expected) in [
        (named("System.Guid"), (16, 4)),
        (named("System.Decimal"), (16, 8)),
        (named("System.DateTimeOffset"), (16, 8)),
        (named("System.Int128"), (16, 16)),
        (named("System.DayOfWeek"), (4, 4)),
        (named("System.ValueTuple"), (1, 1)),
        (generic(loader, "System.Nullable`1", &[named("System.Int128")]), (32, 16)),
        (generic(loader, "System.Numerics.Vector`1", &[core.u8]), (claret_isa::Processor::current().vector_size(), 8)),
        (generic(loader, "System.Runtime.Intrinsics.Vector512`1", &[core.u8]), (64, 64)),
        (generic(loader, "System.ValueTuple`3", &[core.u8, core.u8, core.u8]), (4, 4)),
    ] {
        assert_eq!(ty.storage().unwrap(), expected, "{ty}");
    }
    let pair = generic(loader, "System.Collections.Generic.KeyValuePair`2", &[core.i32, core.string]);
    assert_eq!([offset(pair, "value"), offset(pair, "key")], [0, 8]);
    let pairs = generic(loader, "System.Runtime.CompilerServices.InlineArray3`1", &[pair]).layout().unwrap();
    assert_eq!((pairs.size, &*pairs.references, pairs.opaque), (48, &[0, 16, 32][..], true));
    let span = generic(loader, "System.Span`1", &[core.u8]);
    assert!(span.is_byref_like() && span.layout().unwrap().has_byrefs);
    assert!(generic(loader, "System.Tuple`1", &[span]).layout().is_err());
}

#[test]
fn casts() {
    let loader = loader();
    let core = loader.core();
    let sequence = |element| generic(loader, "System.Collections.Generic.IEnumerable`1", &[element]);
    let list = |element| generic(loader, "System.Collections.Generic.List`1", &[element]);
    let action = |argument| generic(loader, "System.Action`1", &[argument]);
    let day = core_type(loader, "System.DayOfWeek");
    for (source, target, expected) in [
        (list(core.string), sequence(core.object), true),
        (list(core.i32), sequence(core.object), false),
        (list(core.i32), sequence(core.u32), false),
        (list(core.string), list(core.object), false),
        (action(core.object), action(core.string), true),
        (action(core.string), action(core.object), false),
        (day.vector(), core.u32.vector(), true),
        (day.vector(), sequence(core.i32), true),
        (core.boolean.vector(), core.u8.vector(), false),
        (core.i32.vector(), core.object.vector(), false),
        (core.string.vector().vector(), sequence(sequence(core.object)), true),
        (core.string.array(2), core.object.array(2), true),
        (core.string.array(2), sequence(core.string), false),
        (core.string.array(1), core.string.vector(), false),
        (day, core.enum_, true),
        (day, core.i32, false),
        (sequence(core.i32), core.object, true),
    ] {
        assert_eq!(source.can_cast_to(target).unwrap(), expected, "{source} to {target}");
    }
}

#[test]
fn dispatch() {
    let loader = loader();
    let core = loader.core();
    let target = |ty: Type, owner: Type, name, count| {
        ty.resolve_virtual(owner.method(name, count).unwrap()).unwrap().to_string()
    };
    let objects = generic(loader, "System.Collections.Generic.IReadOnlyCollection`1", &[core.object]);
    let strings = generic(loader, "System.Collections.Generic.List`1", &[core.string]);
    assert_eq!(target(strings, objects, "get_Count", 0), "System.Collections.Generic.List`1[System.String].get_Count");
    assert_eq!(target(core.string.vector(), objects, "get_Count", 0), "System.SZArrayHelper.get_Count[System.Object]");
    assert_eq!(target(core.i32, core.object, "ToString", 0), "System.Int32.ToString");
    assert_eq!(target(core.i32.array(2), core.object, "ToString", 0), "System.Object.ToString");
    let number = generic(loader, "System.Numerics.INumberBase`1", &[core.i32]);
    assert_eq!(
        target(core.i32, number, "get_One", 0),
        "System.Int32.System.Numerics.INumberBase<System.Int32>.get_One"
    );
    let error = core.i32.resolve_virtual(objects.method("get_Count", 0).unwrap()).unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::EntryPointNotFound));
    assert_eq!(core.string.finalizer().unwrap(), None);
    let finalizer = core_type(loader, "Microsoft.Win32.SafeHandles.SafeFileHandle").finalizer().unwrap();
    assert_eq!(finalizer.unwrap().owner().name(), "SafeHandle");
}

#[test]
fn generics() {
    let loader = loader();
    let core = loader.core();
    let list = core_type(loader, "System.Collections.Generic.List`1");
    assert_eq!(list.instantiate(list.arguments()).unwrap(), list);
    assert!(list.instantiate(&[core.i32.byref()]).is_err() && list.instantiate(&[]).is_err());
    assert!(core.nullable.instantiate(&[core.string]).unwrap().check_constraints().is_err());
    let enumerator = generic(loader, "System.Collections.Generic.List`1+Enumerator", &[core.i32.array(2)]);
    assert_eq!(enumerator.to_string(), "System.Collections.Generic.List`1+Enumerator[System.Int32[,]]");
    let ever_deeper = std::iter::successors(Some(core.i32), |&inner| list.instantiate(&[inner]).ok());
    assert_eq!(ever_deeper.count(), MAX_NESTING as usize + 1);
}

#[test]
fn binds_only_when_allowed() {
    let loader = loader();
    let facade = bind(loader, "mscorlib");
    let error = without_loading(|| facade.find_type("System", "Console")).unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::NotLoaded));
    assert_eq!(without_loading(|| facade.find_type("System", "String")).unwrap(), Some(loader.core().string));
    assert_eq!(facade.find_type("System", "Console").unwrap().unwrap().assembly().name().name, "System.Console");
    assert_eq!(facade.find_type("System", "Absent").unwrap(), None);
    let error = facade.find_type("System.Security.Permissions", "FileIOPermission").unwrap_err();
    assert!(matches!(error.kind(), LoadErrorKind::FileNotFound { .. }));
}

#[test]
fn racing_threads_agree_on_identity() {
    let loader = loader();
    let load = || {
        let types = bind(loader, "System.Linq").types().map(Result::unwrap);
        types.map(|ty| (ty, ty.interfaces().unwrap(), ty.methods().unwrap(), ty.fields().unwrap())).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(load);
        assert!(load() == other.join().unwrap());
    });
}

/// One for each version that is installed, with only its CoreLib.
fn loaders() -> Vec<&'static Loader> {
    let Some(root) = std::env::var_os("NET11_ROOT") else { return vec![loader()] };
    let versions = PathBuf::from(root).join("shared/Microsoft.NETCore.App").read_dir().unwrap().flatten();
    let folder = versions
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("11."))
        .map(|entry| entry.path())
        .max()
        .unwrap();
    vec![loader(), Loader::new(&folder.join("System.Private.CoreLib.dll"), Box::new(Beside(folder))).unwrap()]
}

struct Beside(PathBuf);

impl Binder for Beside {
    fn bind(&self, context: Context, name: &AssemblyName, _: Option<Assembly>) -> Result<Assembly> {
        context.load_file(&self.0.join(format!("{}.dll", name.name)))
    }
}

#[test]
fn the_library_has_everything_in_the_table() {
    for loader in loaders() {
        let mut faults = Vec::new();
        for class in known::ALL.iter().chain(loader.library().own).copied().flatten() {
            match class.find(loader) {
                Ok(ty) => assert!(ty.is(class), "{ty} is not recognized"),
                Err(error) => faults.push(error.to_string()),
            }
            faults.extend(class.methods.iter().filter_map(|method| Some(method.find(loader).err()?.to_string())));
            faults.extend(class.fields.iter().filter_map(|field| Some(field.check(loader).err()?.to_string())));
        }
        assert_eq!(faults, [""; 0], "{:?}", loader.library().version);
    }
}

#[test]
fn the_library_has_the_methods_that_are_listed_by_name() {
    for loader in loaders() {
        let mut listed = Vec::from_iter(known::REDIRECTED.iter().map(|&(class, name, _)| (class, name)));
        for &(class, names) in known::REPLACED.iter().chain(loader.library().replaced) {
            listed.extend(names.iter().map(|&name| (class, name)));
        }
        for (class, name) in listed {
            assert!(!class.find(loader).unwrap().methods_named(name).unwrap().is_empty(), "{class} has no {name}");
        }
    }
}
