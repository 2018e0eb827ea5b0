//! The native executables by which .NET programs are started, and for which Claret can stand in.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, elf};

use crate::runtime_config::RuntimeConfig;
use crate::single_file::SingleFile;
use crate::{App, HostError, HostOptions, Installation, Root};

/// Tells a new process of Claret's executable which launcher it is to be. All of its arguments are that launcher's.
pub const LAUNCHER_VARIABLE: &str = "CLARET_LAUNCHER";

/// Every application host has this in its data, after the offset of its bundle's header, which is 0 if it has none.
const BUNDLE_MARKER: &[u8; 32] = b"\x8b\x12\x02\xb9\x6a\x61\x20\x38\x72\x7b\x93\x02\x14\xd7\xa0\x32\
\x13\xf5\xb9\xe6\xef\xae\x33\x18\xee\x3b\x2d\xce\x24\xb3\x6a\xae";
/// The SDK writes the program's relative path into a buffer of this size.
const LONGEST_PATH: usize = 1024;
const NATIVE_AOT_SECTION: &str = "__managedcode";

pub struct Launcher {
    /// With links followed.
    pub path: PathBuf,
    kind: Kind,
}

enum Kind {
    /// `dotnet`.
    Muxer,
    /// The executable beside a program, whose path this is.
    AppHost(PathBuf),
    /// With the name of the program in it.
    SingleFile(SingleFile, PathBuf),
}

impl Launcher {
    /// `None` if it is no native executable.
    pub fn read(given: &Path) -> Result<Option<Launcher>, HostError> {
        let unreadable = |cause| HostError::unreadable(given, cause);
        if !given.is_file() {
            return Ok(None);
        }
        let (mut file, mut magic) = (File::open(given).map_err(unreadable)?, [0; 4]);
        if file.read_exact(&mut magic).is_err() || magic != elf::ELFMAG {
            return Ok(None);
        }
        let path = given.canonicalize().map_err(unreadable)?;
        if path.ends_with("dotnet") && path.with_file_name("host").join("fxr").is_dir() {
            return Ok(Some(Launcher { path, kind: Kind::Muxer }));
        }
        let bytes = claret_sys::files::view(&file).map_err(unreadable)?;
        let kind = Kind::of_executable(&path, &bytes)?;
        Ok(Some(Launcher { path, kind }))
    }

    /// The installation, if this is its `dotnet`.
    pub fn installation(&self) -> Option<Installation> {
        matches!(self.kind, Kind::Muxer).then(|| Installation { root: self.path.parent().unwrap_or(&self.path).into() })
    }

    /// The program that it starts. `None` for `dotnet`, which is told that.
    pub fn app(&self, options: &HostOptions) -> Result<Option<App>, HostError> {
        let mut app = match &self.kind {
            Kind::Muxer => return Ok(None),
            Kind::AppHost(program) => App::resolve_with(program, options)?,
            Kind::SingleFile(file, program) => file.app(&self.path, program, options)?,
        };
        app.launcher = Some(self.path.clone());
        Ok(Some(app))
    }
}

impl Kind {
    fn of_executable(path: &Path, bytes: &[u8]) -> Result<Kind, HostError> {
        let foreign = || HostError::malformed(path, "it is a native program, and no launcher of a .NET program");
        let executable = ElfFile64::<LittleEndian>::parse(bytes).map_err(|_| foreign())?;
        if executable.section_by_name(NATIVE_AOT_SECTION).is_some() {
            return Err(HostError::NativeAot(path.to_owned()));
        }
        for segment in executable.elf_program_headers() {
            if segment.p_flags(LittleEndian).contains(elf::PF_W)
                && let Ok(data) = segment.data(LittleEndian, bytes)
                && let Some(marker) = memmem::find(data, BUNDLE_MARKER)
                && let Some(&header) = data[..marker].last_chunk()
            {
                return Kind::of_host(path, bytes, data, u64::from_le_bytes(header));
            }
        }
        Err(foreign())
    }

    fn of_host(path: &Path, bytes: &[u8], data: &[u8], header: u64) -> Result<Kind, HostError> {
        let names = program_names(data);
        if header != 0 {
            let file =
                SingleFile::read(bytes, header).ok_or_else(|| HostError::malformed(path, "its bundle is damaged"))?;
            let name = names.into_iter().find(|name| file.has(name));
            let name = name.ok_or_else(|| HostError::malformed(path, "its bundle lacks the program"))?;
            return Ok(Kind::SingleFile(file, name.to_owned()));
        }
        let beside = |name: &&Path| path.with_file_name("").join(name);
        // If the program is missing, the error is to name it.
        let program = names.iter().map(beside).find(|program| program.is_file()).or_else(|| names.first().map(beside));
        program.map(Kind::AppHost).ok_or_else(|| HostError::malformed(path, "it is bound to no program"))
    }
}

/// What the program's path may be, the longest first. Nothing marks its buffer, and other data may come right before it.
fn program_names(data: &[u8]) -> Vec<&Path> {
    let mut names = Vec::new();
    for extension in [".dll\0", ".exe\0"] {
        for dot in memmem::find_iter(data, extension) {
            let length = data[..dot].iter().rev().take(LONGEST_PATH).take_while(|&&byte| byte != 0).count();
            for start in dot - length..dot {
                names.push(Path::new(OsStr::from_bytes(&data[start..dot + extension.len() - 1])));
            }
        }
    }
    names
}

impl App {
    /// Whether a child that starts this executable is to get Claret: if it is this program's own, or would start a
    /// runtime that Claret can stand in for. A program that carries its own runtime is left to that.
    pub fn keeps_child(&self, executable: &Path) -> bool {
        let Ok(path) = executable.canonicalize() else { return false };
        // A root's `dotnet` is Claret already.
        if Root::of_command(&path).is_some() {
            return false;
        }
        if self.launcher.as_ref() == Some(&path) {
            return true;
        }
        // Few executables are worth reading.
        if !path.ends_with("dotnet") && !path.with_added_extension("runtimeconfig.json").is_file() {
            return false;
        }
        let Ok(Some(launcher)) = Launcher::read(&path) else { return false };
        if let Some(installation) = launcher.installation() {
            return installation.base_framework().is_ok();
        }
        let Kind::AppHost(program) = &launcher.kind else { return false };
        let config = RuntimeConfig::of_program(&program.with_extension("runtimeconfig.json"), &HostOptions::default());
        *program == self.program || config.is_ok_and(|config| !config.frameworks.is_empty())
    }
}
