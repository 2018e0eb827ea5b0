//! The table, compared with the installed CoreLib.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use claret_abi::Ty;
use claret_corelib::AppBinder;
use claret_corelib::natives::{Binding, NATIVES, find};
// It links every crate that has natives.
use claret_host::App;
use claret_launch as _;
use claret_stubs::native_name;
use claret_types::{Loader, Method, Shape};

/// How the names of natives that are not bound begin, and why. Calling one throws `NotSupportedException`.
const UNSUPPORTED: &[(&[&str], &str)] = &[
    (
        &["AppendExceptionStackFrame", "CallFilterFunclet", "EHEnum", "Sfi"],
        "CoreCLR's managed unwinder, which Claret's own replaces",
    ),
    (
        &["Mngd", "StubHelpers", "Delegate_AdjustTarget", "Delegate_InitializeVirtualCallStub"],
        "only CoreCLR's marshalling and delegate stubs call them",
    ),
    (
        &[
            "Array_CreateInstanceMDArray",
            "AssemblyName_InitializeAssemblySpec",
            "ExceptionNative_Throw",
            "GenericHandleWorker",
            "GetThreadStaticsBy",
            "InitClassHelper",
            "ResolveVirtualFunctionPointer",
            "RuntimeHelpers::GetTailCall",
            "String_StrCns",
            "TailCallHelp_",
        ],
        "only CoreCLR's compiler and loader call them",
    ),
    (&["Interlocked::", "String::.ctor"], "the importer expands them"),
    (&["DependentHandle_Internal", "GCHandle_Internal"], "slow paths of FCalls that always succeed here"),
    (&["RuntimeFieldHandle_GetEnCFieldAddr"], "reflection reaches an added field by its slow path"),
    (&["TrackerObjectManager_"], "only XAML has a reference tracker"),
    (
        &["GCInterface_RegisterFrozenSegment", "GCInterface_UnregisterFrozenSegment"],
        "only private methods lead there, and the heap's address range is fixed",
    ),
    (&["LoaderAllocator_Destroy"], "no managed LoaderAllocator is made"),
];

/// Every native that CoreLib declares, with its name in the table.
static DECLARED: LazyLock<Vec<(String, Method)>> = LazyLock::new(|| {
    // Any file will do as the program: only the framework is wanted.
    let app = App::resolve(&std::env::current_exe().unwrap()).expect("these tests need .NET 10");
    let corelib = Loader::new(&app.corelib, Box::new(AppBinder)).unwrap().corelib();
    let methods = corelib.types().flat_map(|ty| ty.unwrap().methods().unwrap());
    methods.filter_map(|&method| Some((native_name(method)?, method))).collect()
});

fn unbound() -> BTreeSet<&'static str> {
    DECLARED.iter().map(|(name, _)| name.as_str()).filter(|name| find(name).is_none()).collect()
}

fn excuses() -> impl Iterator<Item = &'static str> {
    UNSUPPORTED.iter().flat_map(|(prefixes, _)| prefixes.iter().copied())
}

#[test]
fn every_native_is_bound_or_excused() {
    let missing = Vec::from_iter(unbound().into_iter().filter(|name| !excuses().any(|start| name.starts_with(start))));
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_excuse_is_needed() {
    let unbound = unbound();
    let idle = Vec::from_iter(excuses().filter(|start| !unbound.iter().any(|name| name.starts_with(start))));
    assert_eq!(idle, [""; 0]);
}

#[test]
fn every_binding_is_declared_and_made_once() {
    let mut unclaimed = BTreeSet::from_iter(DECLARED.iter().map(|(name, _)| name.as_str()));
    // The overlay declares these, and loading that takes a runtime.
    unclaimed.extend(["RemotingServices::IsTransparentProxy", "AsyncResult::CheckPlatform"]);
    let names = NATIVES.iter().flat_map(|native| native.names.iter().copied());
    assert_eq!(Vec::from_iter(names.filter(|name| !unclaimed.remove(name))), [""; 0]);
}

/// The registers in which managed code passes a method's arguments and takes its result.
fn registers(method: Method) -> (Vec<Ty>, Vec<Ty>) {
    let signature = method.signature().unwrap();
    let shape = |ty: &claret_types::Type| ty.shape().unwrap();
    let this = signature.has_this.then_some(Ty::I64);
    let params = signature.params.iter().map(shape).flat_map(Shape::registers);
    let results = shape(&signature.ret).registers().map(Ty::untracked);
    (this.into_iter().chain(params.map(Ty::untracked)).collect(), results.collect())
}

#[test]
fn signatures_agree_with_the_declarations() {
    let disagreement = |(name, method): &(String, Method)| {
        let Binding::Native { parts, .. } = find(name)? else { return None };
        let (params, result) = parts();
        let (bound, declared) = ((params, Vec::from_iter(result)), registers(*method));
        (bound != declared).then(|| format!("{name}: bound as {bound:?}, declared as {declared:?}"))
    };
    let disagreements = Vec::from_iter(DECLARED.iter().filter_map(disagreement));
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
