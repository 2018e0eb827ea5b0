//! Finding native libraries, and `NativeLibrary`.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use claret_corelib::app;
use claret_corelib::loading::host_function;
use claret_corelib::prelude::*;
use claret_corelib::reflection::assembly_object;
use claret_host::Installation;
use claret_metadata::{Metadata, Token};
use claret_sys::c_library::{self, errno, set_errno};
use claret_vm::Word;

use super::{children, icu};

const SEARCH_PATHS: &str = "System.Runtime.InteropServices.DefaultDllImportSearchPathsAttribute";
/// The one `DllImportSearchPath` that means anything outside Windows.
const ASSEMBLY_DIRECTORY: u32 = 2;
/// These lie beside the framework's own libraries, and would bring a second runtime into the process.
const OTHER_RUNTIME: [&str; 3] = ["libcoreclr.so", "libclrjit.so", "libhostpolicy.so"];

/// What `dlopen` returns.
type Library = usize;

/// Tries files, and keeps the reasons why they did not load.
#[derive(Default)]
struct Search {
    errors: String,
}

impl Search {
    fn open(&mut self, cx: &Thread, path: &Path) -> Option<Library> {
        // `libc.so` is a linker script.
        let path = if path == Path::new("libc") { Path::new("libc.so.6") } else { path };
        // Tools ask it about SDKs. The stock launcher has loaded it, so they need not say where it is.
        let hostfxr = app().installation.as_ref().filter(|_| path == "libhostfxr.so").and_then(Installation::hostfxr);
        let path = hostfxr.as_deref().unwrap_or(path);
        if OTHER_RUNTIME.iter().any(|name| path.ends_with(name)) {
            self.errors += &format!("{}: it is part of another runtime, which Claret does not load\n", path.display());
            return None;
        }
        let unpacked = unpack(path).map_err(|cause| self.errors += &format!("{}: {cause}\n", path.display())).ok()?;
        let path = CString::new(unpacked.as_deref().unwrap_or(path).as_os_str().as_bytes()).ok()?;
        // SAFETY: the program vouches for the code.
        let opened = cx.blocking(|| unsafe { c_library::open_library(&path) });
        opened.map_err(|cause| self.errors += &format!("{cause}\n")).ok()
    }

    fn probe(&mut self, cx: &Thread, name: &str, assembly: Assembly, paths: Option<u32>) -> Option<Library> {
        if name.starts_with('/') {
            return self.open(cx, Path::new(name));
        }
        let own = assembly
            .path()
            .and_then(Path::parent)
            .filter(|_| paths.is_none_or(|paths| paths & ASSEMBLY_DIRECTORY != 0));
        let system = (paths != Some(ASSEMBLY_DIRECTORY)).then_some(Path::new(""));
        let folders = app().native_dirs.iter().map(PathBuf::as_path).chain(own).chain(system);
        variations(name).iter().find_map(|file| folders.clone().find_map(|folder| self.open(cx, &folder.join(file))))
    }

    fn failure(self, name: &str) -> Thrown {
        let message = format!(
            "Unable to load shared library '{name}' or one of its dependencies. In order to help diagnose loading \
             problems, consider using a tool like strace. If you're using glibc, consider setting the LD_DEBUG \
             environment variable: \n{}",
            self.errors
        );
        exception(&known::DllNotFoundException, &message)
    }

    fn report(self, name: &str, library: Option<Library>, must_load: bool) -> Throws<Library> {
        library.or((!must_load).then_some(0)).ok_or_else(|| self.failure(name))
    }

    /// Asks the assembly's load context, then the file system, then the context's event.
    fn find(&mut self, cx: &Thread, name: &str, assembly: Assembly, paths: Option<u32>) -> Throws<Option<Library>> {
        let context = claret_corelib::loading::context_object(cx, assembly.context());
        if let Some(context) = context.filter(|_| !claret_corelib::loading::domains::is_main(assembly.context()))
            && let Some(library) = library(cx.call_virtual(
                known::AssemblyLoadContext::LoadUnmanagedDll.get(),
                context,
                &[cx.new_string(name)?.into()],
            )?)
        {
            return Ok(Some(library));
        }
        if let Some(library) = self.probe(cx, name, assembly, paths) {
            return Ok(Some(library));
        }
        let Some(context) = context else { return Ok(None) };
        let arguments = [context.into(), assembly_object(cx, assembly)?.into(), cx.new_string(name)?.into()];
        cx.call(known::AssemblyLoadContext::GetResolvedUnmanagedDll.get(), &arguments).map(library)
    }
}

/// A path by which `dlopen` can load one of a packed program's libraries. `None` for any other file.
fn unpack(path: &Path) -> io::Result<Option<PathBuf>> {
    /// Each stays open, or its number could come to name another library.
    static COPIES: Interner<PathBuf, Arc<File>> = Interner::new();
    let Some(bytes) = app().bundle.and_then(|bundle| bundle.read(path)) else { return Ok(None) };
    let copy = match COPIES.get(path) {
        Some(known) => known,
        None => {
            let mut copy =
                claret_sys::files::in_memory(&CString::new(path.file_name().unwrap_or_default().as_bytes())?)?;
            copy.write_all(bytes?)?;
            COPIES.publish(path.to_owned(), Arc::new(copy))
        }
    };
    Ok(Some(format!("/proc/self/fd/{}", copy.as_raw_fd()).into()))
}

fn library(result: Word) -> Option<Library> {
    Some(result.usize()).filter(|&library| library != 0)
}

/// The file names that a library's name may stand for, in order.
fn variations(name: &str) -> Vec<String> {
    let suffixes = if name.ends_with(".so") || name.contains(".so.") { ["", ".so"] } else { [".so", ""] };
    let prefixes = if name.contains('/') { &[""][..] } else { &["", "lib"] };
    suffixes.iter().flat_map(|suffix| prefixes.iter().map(move |prefix| format!("{prefix}{name}{suffix}"))).collect()
}

fn search_paths(assembly: Assembly, holder: Token) -> Option<u32> {
    let blob = assembly.metadata().attribute(holder, SEARCH_PATHS)?;
    Some(u32::from_le_bytes(*blob.get(2..)?.first_chunk()?))
}

fn symbol(cx: &Thread, library: Library, name: &str) -> Option<usize> {
    let name = CString::new(name).ok()?;
    // SAFETY: the program vouches for the handle.
    cx.blocking(|| unsafe { c_library::find_symbol(library, &name) })
}

/// Asks the `DllImportResolver` that the assembly may have.
fn ask_resolver(cx: &Thread, name: &str, assembly: Assembly, paths: Option<u32>) -> Throws<Option<Library>> {
    if assembly.is_corelib() || known::NativeLibrary::s_nativeDllResolveMap.get_static()?.is_none() {
        return Ok(None);
    }
    let (name, assembly) = (cx.new_string(name)?, assembly_object(cx, assembly)?);
    cx.call(
        known::NativeLibrary::LoadLibraryCallbackStub.get(),
        &[name.into(), assembly.into(), paths.is_some().into(), paths.unwrap_or(0).into()],
    )
    .map(library)
}

static BOUND: Interner<Method, usize> = Interner::new();

/// What [`native_import`] has found for a method before.
pub fn bound_import(method: Method) -> Option<usize> {
    BOUND.get(&method)
}

/// The address of the C function that a P/Invoke method names. As on .NET, it is looked for until it has been found
/// once.
pub fn native_import(cx: &Thread, method: Method) -> Throws<usize> {
    match bound_import(method) {
        Some(known) => Ok(known),
        None => Ok(BOUND.publish_for(method.lifetime(), method, find_import(cx, method)?)),
    }
}

fn find_import(cx: &Thread, method: Method) -> Throws<usize> {
    /// No program is given these handles, so they stay open.
    static IMPORTED: Interner<(Assembly, &str), Library> = Interner::new();
    let (import, assembly) = (method.pinvoke().expect("it is a P/Invoke method"), method.assembly());
    if let Some(function) =
        assembly.is_corelib().then(|| host_function(import.entry).or_else(|| icu::stand_in(import.entry))).flatten()
    {
        return Ok(function);
    }
    // CoreLib reads `errno` through an import.
    let saved = errno();
    let paths = search_paths(assembly, method.token()).or_else(|| search_paths(assembly, Metadata::ASSEMBLY));
    let mut search = Search::default();
    let known = IMPORTED.get(&(assembly, import.library));
    let mut library = ask_resolver(cx, import.library, assembly, paths)?.or(known);
    if library.is_none() {
        library = search.find(cx, import.library, assembly, paths)?;
        library = library.map(|found| IMPORTED.publish_for(assembly.lifetime(), (assembly, import.library), found));
    }
    let library = search.report(import.library, library, true)?;
    let address = symbol(cx, library, import.entry).map(|function| children::stand_in(import.entry, function));
    icu::catch_up(cx, import.entry, || symbol(cx, library, icu::LOAD));
    set_errno(saved);
    address.ok_or_else(|| {
        let (entry, library) = (import.entry, import.library);
        let message = format!("Unable to find an entry point named '{entry}' in shared library '{library}'.");
        exception(&known::EntryPointNotFoundException, &message)
    })
}

#[qcall("NativeLibrary_LoadFromPath")]
fn load_path(cx: &Thread, path: Terminated<u16>, must_load: bool) -> Throws<Library> {
    let (path, mut search) = (path.text().unwrap_or_default(), Search::default());
    let library = search.open(cx, Path::new(&path));
    search.report(&path, library, must_load)
}

#[qcall("NativeLibrary_LoadByName")]
fn load_name(
    cx: &Thread,
    name: Terminated<u16>,
    QCall(assembly): QCall<Assembly>,
    has_paths: bool,
    paths: u32,
    must_load: bool,
) -> Throws<Library> {
    let (name, mut search) = (name.text().unwrap_or_default(), Search::default());
    let paths = has_paths.then_some(paths).or_else(|| search_paths(assembly, Metadata::ASSEMBLY));
    let library = search.find(cx, &name, assembly, paths)?;
    search.report(&name, library, must_load)
}

#[qcall("NativeLibrary_GetSymbol")]
fn export(cx: &Thread, library: Library, name: Terminated<u16>, must_exist: bool) -> Throws<usize> {
    let name = name.text().unwrap_or_default();
    symbol(cx, library, &name).or((!must_exist).then_some(0)).ok_or_else(|| {
        let message = format!("Unable to find an entry point named '{name}' in shared library.");
        exception(&known::EntryPointNotFoundException, &message)
    })
}

#[qcall("NativeLibrary_FreeLib")]
fn free(cx: &Thread, library: Library) -> Throws<()> {
    // SAFETY: the program vouches for the handle.
    if !cx.blocking(|| unsafe { c_library::close_library(library) }) {
        return Err(resource_exception(&known::InvalidOperationException, "Arg_InvalidOperationException", &[]));
    }
    Ok(())
}

#[test]
fn names_vary_as_on_dotnet() {
    assert_eq!(variations("z"), ["z.so", "libz.so", "z", "libz"]);
    assert_eq!(variations("z.so.1"), ["z.so.1", "libz.so.1", "z.so.1.so", "libz.so.1.so"]);
    assert_eq!(variations("sub/z"), ["sub/z.so", "sub/z"]);
}
