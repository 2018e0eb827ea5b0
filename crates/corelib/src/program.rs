//! Starting the class library, running `Main` and ending the process.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use claret_host::App;
use claret_types::{LoadError, Loader};
use claret_vm::Stage;
use claret_vm::Word;

use crate::prelude::*;
use crate::{AppBinder, exceptions, literal, threading};

static APP: OnceLock<App> = OnceLock::new();
static ENTRY: OnceLock<Assembly> = OnceLock::new();
static AT_CRASH: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
static AT_START: OnceLock<fn(&Thread)> = OnceLock::new();
static EXIT_CODE: AtomicI32 = AtomicI32::new(0);
static AT_EXIT: parking_lot::Mutex<Vec<Box<dyn Fn() + Send + Sync>>> = parking_lot::Mutex::new(Vec::new());

/// # Panics
/// Before [`Program::load`].
pub fn app() -> &'static App {
    APP.get().expect("a program has been loaded")
}

pub(crate) fn try_app() -> Option<&'static App> {
    APP.get()
}

/// An assembly's file as programs see it. As in `dotnet`'s single files, one that is packed has none.
pub fn location(assembly: Assembly) -> Option<&'static Path> {
    assembly.path().filter(|path| !app().hides(path))
}

pub fn entry_assembly() -> Option<Assembly> {
    ENTRY.get().copied()
}

pub fn exit_code() -> i32 {
    EXIT_CODE.load(Relaxed)
}

pub fn set_exit_code(code: i32) {
    EXIT_CODE.store(code, Relaxed);
}

/// Sets what the runtime does once the class library has started, before any of the program runs.
pub fn at_start(hook: fn(&Thread)) {
    AT_START.get_or_init(|| hook);
}

/// Sets what the runtime does last, after `ProcessExit`.
pub fn at_exit(hook: impl Fn() + Send + Sync + 'static) {
    AT_EXIT.lock().push(Box::new(hook));
}

/// Sets what the runtime does before an unhandled exception ends the process.
pub fn at_crash(hook: impl Fn() + Send + Sync + 'static) {
    AT_CRASH.get_or_init(|| Box::new(hook));
}

pub(crate) fn crash() -> ! {
    if let Some(hook) = AT_CRASH.get() {
        hook();
    }
    claret_sys::termination::abort()
}

pub fn exit(cx: &Thread) -> ! {
    let code = shut_down(cx);
    cx.blocking(|| std::process::exit(code))
}

/// Raises `ProcessExit`, once, and gives the exit code. It returns only on the first thread that calls it.
pub fn shut_down(cx: &Thread) -> i32 {
    static EXITING: AtomicBool = AtomicBool::new(false);
    thread_local!(static IS_EXITING_THREAD: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    if !EXITING.swap(true, Relaxed) {
        IS_EXITING_THREAD.set(true);
        raise_exit_in_children(cx);
        cx.in_default_domain(|| cx.call_root(known::AppContext::OnProcessExit.get(), &[]));
    }
    while !IS_EXITING_THREAD.get() {
        cx.blocking(std::thread::park);
    }
    let hooks = std::mem::take(&mut *AT_EXIT.lock());
    hooks.iter().for_each(|hook| hook());
    exit_code()
}

/// Raises `ProcessExit` in each child domain.
fn raise_exit_in_children(cx: &Thread) {
    for domain in runtime().domains.all().iter().filter(|domain| !domain.is_default()) {
        _ = cx.visit(domain, |stage| stage == Stage::Open, || cx.call_root(known::AppDomain::OnProcessExit.get(), &[]));
    }
}

pub struct Program {
    pub loader: &'static Loader,
    main: Method,
}

/// NUL-terminated UTF-16 strings, and the array of their addresses.
struct WideStrings(#[expect(dead_code, reason = "the addresses point into it")] Vec<Vec<u16>>, Vec<*const u16>);

impl WideStrings {
    fn new<'a>(strings: impl IntoIterator<Item = &'a str>) -> WideStrings {
        let strings = Vec::from_iter(strings.into_iter().map(|text| Vec::from_iter(text.encode_utf16().chain([0]))));
        let addresses = strings.iter().map(|string| string.as_ptr()).collect();
        WideStrings(strings, addresses)
    }

    fn array(&self) -> Word {
        (self.1.as_ptr() as usize).into()
    }

    fn first(&self) -> Word {
        (self.1[0] as usize).into()
    }
}

/// Opens CoreLib. No runtime is needed yet.
pub fn open_library(app: App) -> Result<&'static Loader, LoadError> {
    let app = APP.get_or_init(|| app);
    if crate::environment::setting("MODIFIABLE_ASSEMBLIES").is_some_and(|value| value.eq_ignore_ascii_case("debug")) {
        claret_types::allow_edits();
    }
    let loader = Loader::new(&app.corelib, Box::new(AppBinder))?;
    crate::loading::read_policy()?;
    Ok(loader)
}

impl Program {
    pub fn open(loader: &'static Loader, path: &Path) -> Result<Program, LoadError> {
        let assembly = loader.default_context().load_file(path)?;
        ENTRY.get_or_init(|| assembly);
        let missing = || LoadError::file_load(path.display(), "It is a library: it has no entry point.");
        Ok(Program { loader, main: assembly.entry_point()?.ok_or_else(missing)? })
    }

    /// Runs the program and ends the process. `prepare` is called once the class library has started.
    pub fn run(&self, cx: &Thread, arguments: &[String], prepare: impl FnOnce()) -> ! {
        if let Err(thrown) = start_library(cx) {
            exceptions::unhandled(cx, thrown.0);
        }
        prepare();
        self.execute(cx, arguments);
        exit(cx)
    }

    /// Runs `Main`, waits for the foreground threads and gives the exit code.
    pub fn execute(&self, cx: &Thread, arguments: &[String]) -> i32 {
        if let Err(thrown) = self.run_main(cx, arguments) {
            exceptions::unhandled(cx, thrown.0);
        }
        threading::wait_for_foreground_threads(cx);
        exit_code()
    }

    fn run_main(&self, cx: &Thread, arguments: &[String]) -> Throws<()> {
        let file = self.main.assembly().path().unwrap_or(&app().program);
        let path = WideStrings::new([&*app().executable_holding(file).unwrap_or(file).to_string_lossy()]);
        let strings = WideStrings::new(arguments.iter().map(String::as_str));
        let array = cx.call(
            known::Environment::InitializeCommandLineArgs.get(),
            &[path.first(), arguments.len().into(), strings.array()],
        )?;
        run_startup_hooks(cx)?;

        let signature = self.main.signature()?;
        let takes_arguments = signature.params[..] == [core().string.vector()];
        let returns_code = [core().i32, core().u32].contains(&signature.ret);
        if !self.main.is_static()
            || !takes_arguments && !signature.params.is_empty()
            || !returns_code && !signature.ret.is_void()
        {
            return Err(exception(
                &known::MethodAccessException,
                &format!("'{}' cannot be an entry point.", self.main),
            ));
        }
        let code = cx.call_root(self.main, &[array][..usize::from(takes_arguments)]);
        if returns_code {
            set_exit_code(code.map_or(0, Word::i32));
        }
        Ok(())
    }
}

pub fn start_library(cx: &Thread) -> Throws<()> {
    exceptions::preallocate(cx)?;
    known::String::Empty.set_static(Some(literal(cx, &[], Lifetime::PERMANENT)?))?;
    // A cache of two entries that always misses: a hash shift, a mask, then the entries.
    let mut always_missing = [0i32; 18];
    always_missing[..2].copy_from_slice(&[63, 1]);
    known::CastHelpers::s_table.set_static(Some(cx.new_vector_of(core().i32, &always_missing)?))?;
    set_properties(cx)?;
    crate::framework::start(cx)?;
    if let Some(hook) = AT_START.get() {
        hook(cx);
    }
    Ok(())
}

/// Gives the current domain's `AppContext` the program's properties.
pub fn set_properties(cx: &Thread) -> Throws<()> {
    let hooks = startup_hooks();
    let mut properties = Vec::from_iter(app().properties.iter().map(|(name, value)| (&**name, &**value)));
    properties.retain(|&(name, _)| name != HOOKS);
    properties.extend(hooks.as_deref().map(|hooks| (HOOKS, hooks)));
    let names = WideStrings::new(properties.iter().map(|property| property.0));
    let values = WideStrings::new(properties.iter().map(|property| property.1));
    let (names, values, count) = (names.array(), values.array(), properties.len().into());
    let mut thrown: Option<Obj> = None;
    match version() {
        Version::Net10 => cx.call(net10::AppContext::Setup.get(), &[names, values, count])?,
        Version::Net11 => {
            cx.call(net11::AppContext::Setup.get(), &[names, values, count, (&raw mut thrown as usize).into()])?
        }
    };
    thrown.map_or(Ok(()), |exception| Err(Thrown(exception)))
}

/// CoreLib leaves the long lists of paths out of its own table.
#[qcall("AppContext_TryGetHostPropertyValue@11")]
fn host_property(cx: &Thread, name: Terminated<u16>, result: ObjectOnStack) -> Throws<bool> {
    let Some(value) = app().property(&name.text().unwrap_or_default()) else { return Ok(false) };
    result.set(Some(cx.new_string(value)?));
    Ok(true)
}

/// Those that tools have added while the program was waiting to start.
static ADDED_HOOKS: parking_lot::Mutex<Option<Vec<String>>> = parking_lot::Mutex::new(Some(Vec::new()));

/// Runs a start-up hook with the others or, if those have run, now.
pub fn add_startup_hook(cx: &Thread, path: String) -> Throws<()> {
    if let Some(waiting) = ADDED_HOOKS.lock().as_mut() {
        waiting.push(path);
        return Ok(());
    }
    let path = WideStrings::new([&*path]);
    cx.call(known::StartupHookProvider::CallStartupHook.get(), &[path.first()]).map(drop)
}

const HOOKS: &str = "STARTUP_HOOKS";

/// Those of the variable come before those of the configuration.
fn startup_hooks() -> Option<String> {
    let from_environment = std::env::var("DOTNET_STARTUP_HOOKS").ok();
    let lists = Vec::from_iter(from_environment.as_deref().into_iter().chain(app().property(HOOKS)));
    (!lists.is_empty()).then(|| lists.join(":"))
}

/// Does nothing after the first call.
pub fn run_startup_hooks(cx: &Thread) -> Throws<()> {
    let Some(added) = ADDED_HOOKS.lock().take() else { return Ok(()) };
    if (startup_hooks().is_some() || !added.is_empty())
        && cx.call(known::StartupHookProvider::get_IsSupported.get(), &[])?.i32() != 0
    {
        // CoreLib reads the others from the property.
        cx.call(known::StartupHookProvider::ProcessStartupHooks.get(), &[cx.new_string(&added.join(":"))?.into()])?;
    }
    Ok(())
}
