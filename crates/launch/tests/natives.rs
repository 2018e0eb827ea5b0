//! The table, compared with the CoreLib of .NET 10, and with that of .NET 11 if `NET11_ROOT` names an installation.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use claret_abi::Ty;
use claret_corelib::AppBinder;
use claret_corelib::natives::{Binding, NATIVES, find};
// It links every crate that has natives.
use claret_host::App;
use claret_launch as _;
use claret_stubs::native_name;
use claret_types::known::Version;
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

/// The same for those that .NET 11 adds.
const UNSUPPORTED_IN_11: &[(&[&str], &str)] = &[
    (&["Array_Ctor", "RuntimeMethodHandle_GetNativeCode"], "only CoreCLR's compiler and tools call them"),
    (&["AsyncHelpers_AddContinuationToEx"], "each suspended call adds itself to the trace"),
    (
        &[
            "ObjectHeader::GetLockHandle",
            "ObjectHeader_GetOrCreate",
            "ThreadNative_ClearWaitSleep",
            "ThreadNative_SetWaitSleep",
        ],
        "the runtime's monitors and waits stand in for those that call them",
    ),
    (&["TypeMapLazyDictionary_FindPrecached"], "only ReadyToRun code has such maps"),
];

/// Every native that each CoreLib declares, with its name in the table.
static DECLARED: LazyLock<Vec<(String, Method)>> = LazyLock::new(|| {
    // Any file will do as the program: only the framework is wanted.
    let mut files = vec![App::resolve(&std::env::current_exe().unwrap()).expect("these tests need .NET 10").corelib];
    if let Some(root) = std::env::var_os("NET11_ROOT") {
        let versions = std::path::Path::new(&root).join("shared/Microsoft.NETCore.App").read_dir().unwrap().flatten();
        let newest = versions
            .filter(|entry| entry.file_name().to_string_lossy().starts_with("11."))
            .map(|entry| entry.path())
            .max();
        files.push(newest.unwrap().join("System.Private.CoreLib.dll"));
    }
    let types = files.iter().flat_map(|file| Loader::new(file, Box::new(AppBinder)).unwrap().corelib().types());
    types
        .flat_map(|ty| ty.unwrap().methods().unwrap())
        .filter_map(|&method| Some((native_name(method)?, method)))
        .collect()
});

fn version(method: Method) -> Version {
    method.loader().library().version
}

fn has_net11() -> bool {
    DECLARED.iter().any(|&(_, method)| version(method) == Version::Net11)
}

fn unbound() -> BTreeSet<&'static str> {
    DECLARED
        .iter()
        .filter(|(name, method)| find(name, version(*method)).is_none())
        .map(|(name, _)| name.as_str())
        .collect()
}

fn excuses() -> impl Iterator<Item = &'static str> {
    let all = UNSUPPORTED.iter().chain(UNSUPPORTED_IN_11.iter().filter(|_| has_net11()));
    all.flat_map(|(prefixes, _)| prefixes.iter().copied())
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
    let mut unclaimed =
        BTreeSet::from_iter(DECLARED.iter().map(|(name, method)| (name.as_str(), version(*method) as u16)));
    // The overlays declare these, and loading one takes a runtime.
    unclaimed.extend([("RemotingServices::IsTransparentProxy", 10), ("AsyncResult::CheckPlatform", 10)]);
    unclaimed.extend(
        ["Monitor::Contend", "Monitor::FinishExit", "Frame::AddToTrace", "Entries::FindOverride"]
            .map(|name| (name, 11)),
    );
    let mut is_claimed = |listed: &'static str| match listed.split_once('@') {
        Some((name, major)) => unclaimed.remove(&(name, major.parse().unwrap())) || major == "11" && !has_net11(),
        None => {
            unclaimed.remove(&(listed, 11));
            unclaimed.remove(&(listed, 10))
        }
    };
    let names = NATIVES.iter().flat_map(|native| native.names.iter().copied());
    assert_eq!(Vec::from_iter(names.filter(|name| !is_claimed(name))), [""; 0]);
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
        let Binding::Native { parts, .. } = find(name, version(*method))? else { return None };
        let (params, result) = parts();
        let (bound, declared) = ((params, Vec::from_iter(result)), registers(*method));
        (bound != declared).then(|| format!("{name}: bound as {bound:?}, declared as {declared:?}"))
    };
    let disagreements = Vec::from_iter(DECLARED.iter().filter_map(disagreement));
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
