//! Putting a program and its frameworks together.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::bundle::{self, Bundle};
use crate::files::{Files, Probe, additional_deps, key, key_of, push_new};
use crate::frameworks::{self, Framework};
use crate::installation::{BASE_FRAMEWORK, CORELIB, Search};
use crate::runtime_config::RuntimeConfig;
use crate::version::{SUPPORTED, Version};
use crate::{HostError, HostOptions, Installation, rid};

/// A program, and everything that its configuration says about how to run it.
#[derive(Clone, Debug)]
pub struct App {
    /// Absolute, with links followed.
    pub program: PathBuf,
    pub corelib: PathBuf,
    /// The folder of CoreLib and its native libraries.
    pub framework_dir: PathBuf,
    /// That, and those of any other installed frameworks that the program runs on.
    pub framework_dirs: Vec<PathBuf>,
    /// Where to look for native libraries, in order.
    pub native_dirs: Vec<PathBuf>,
    /// The folders that hold a folder of satellite assemblies for each culture.
    pub resource_dirs: Vec<PathBuf>,
    /// What `AppContext.Setup` takes.
    pub properties: Vec<(String, String)>,
    /// The `.config` file of a .NET Framework program, which need not exist. `None` for a .NET program.
    pub framework_config: Option<PathBuf>,
    /// What holds the files of a packed program.
    pub bundle: Option<&'static Bundle>,
    /// The one whose frameworks it runs on.
    pub installation: Option<Installation>,
    /// The executable that Claret stands in for, and that the program is told it runs in.
    pub launcher: Option<PathBuf>,
    /// The folder into which a single file's assemblies were unpacked.
    pub(crate) unpacked: Option<PathBuf>,
    /// The program is not told where the assemblies in its executable are.
    hides_files: bool,
    /// By [`key`].
    assemblies: BTreeMap<String, PathBuf>,
    /// The stock host lists what `deps.json` does, without looking.
    may_list_absent_files: bool,
}

/// The properties that say where the program's files are, or what it runs on.
const HOST_PROPERTIES: [&str; 8] = [
    "APP_CONTEXT_BASE_DIRECTORY",
    "APP_CONTEXT_DEPS_FILES",
    "FX_DEPS_FILE",
    "NATIVE_DLL_SEARCH_DIRECTORIES",
    "PLATFORM_RESOURCE_ROOTS",
    "PROBING_DIRECTORIES",
    "RUNTIME_IDENTIFIER",
    "TRUSTED_PLATFORM_ASSEMBLIES",
];

fn join<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, separator: &str) -> String {
    paths.into_iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(separator)
}

/// As the stock host lists folders: each is followed by `ending`.
fn terminated(folders: &[PathBuf], ending: &str) -> String {
    folders.iter().flat_map(|folder| [folder.to_string_lossy(), ending.into()]).collect()
}

/// The files that a plug-in brings, by its own `deps.json`.
pub struct Component {
    pub assemblies: Vec<PathBuf>,
    pub native_dirs: Vec<PathBuf>,
    pub resource_dirs: Vec<PathBuf>,
}

impl Component {
    pub fn resolve(given: &Path) -> Result<Component, HostError> {
        let assembly = given.canonicalize().map_err(|error| HostError::unreadable(given, error))?;
        let folder = assembly.parent().unwrap_or(&assembly);
        let options = HostOptions::from_environment()?;
        let identifiers = &rid::portable(options.runtime_identifier.as_deref());
        let probe = Probe { folder, second_folder: None, packages: &[], identifiers };
        let Files { assemblies, native_dirs, resource_dirs } =
            Files::of_program(&assembly.with_extension("deps.json"), &probe)?;
        Ok(Component {
            assemblies: assemblies.into_values().map(|(path, _)| path).collect(),
            native_dirs,
            resource_dirs,
        })
    }
}

impl App {
    pub fn resolve(program: &Path) -> Result<App, HostError> {
        App::resolve_with(program, &HostOptions::from_environment()?)
    }

    pub fn resolve_with(program: &Path, options: &HostOptions) -> Result<App, HostError> {
        let mut search = Search::from_environment();
        if options.root.is_some() {
            search.explicit_root = options.root.clone();
        }
        App::resolve_in(program, &search, options)
    }

    /// For an executable that embeds the runtime. It is set up as a program of that name would be.
    pub fn for_host(executable: &Path) -> Result<App, HostError> {
        let mut app = App::resolve(executable)?;
        app.assemblies.retain(|_, path| *path != app.program);
        Ok(app)
    }

    pub(crate) fn resolve_in(given: &Path, search: &Search, options: &HostOptions) -> Result<App, HostError> {
        let existing = |path: &Path| match path.canonicalize() {
            Ok(path) => Ok(search.within_root(path)),
            Err(error) => Err(HostError::unreadable(path, error)),
        };
        let program = existing(given)?;
        if program.is_dir() {
            return Err(HostError::unreadable(given, io::ErrorKind::IsADirectory.into()));
        }
        let file = |other: &Option<PathBuf>, own| other.as_deref().map_or(Ok(program.with_extension(own)), existing);
        let config_file = file(&options.runtime_config, "runtimeconfig.json")?;
        let deps_file = file(&options.deps_file, "deps.json")?;
        // As on `dotnet`, another `deps.json` takes the program's base with it.
        let folder = deps_file.parent().unwrap_or(&deps_file);
        let mut config = RuntimeConfig::of_program(&config_file, options)?;
        let is_exe = program.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe"));
        let framework_config = (is_exe && !config_file.exists()).then(|| program.with_added_extension("config"));

        // A self-contained program for an older .NET rolls forward to the installed one, as any other does.
        let has_corelib = folder.join(CORELIB).is_file();
        let is_supported =
            |(name, version): &(String, Version)| name == BASE_FRAMEWORK && SUPPORTED.contains(&version.series());
        let self_contained = has_corelib && config.frameworks.is_empty() && config.included.iter().any(is_supported);
        let root = if self_contained { None } else { Some(search.find_root()?) };
        let frameworks =
            root.as_ref().map_or(Ok(Vec::new()), |root| frameworks::resolve(&mut config, root, options))?;

        let packages = config.package_folders(root.as_deref(), options);
        let identifier = options.runtime_identifier.as_deref();
        let identifiers = &match config.properties.get(rid::USES_GRAPH) {
            Some(value) if value.eq_ignore_ascii_case("true") => {
                rid::from_graph(identifier, &frameworks.last().map_or(deps_file.clone(), Framework::deps_file))?
            }
            _ => rid::portable(identifier),
        };
        let probe = Probe { folder, second_folder: options.second_folder.as_deref(), packages: &packages, identifiers };
        let mut files = Files::of_program(&deps_file, &probe)?;
        if framework_config.is_some() {
            // Its own assemblies are found by probing, after the GAC.
            files.assemblies.clear();
        }
        files.add_unlisted([program.clone()]);
        if !self_contained {
            for deps_file in additional_deps(&options.additional_deps, &frameworks) {
                files.add_listed(&deps_file, &probe)?;
            }
        }
        for framework in &frameworks {
            files.add_framework(framework)?;
        }
        if let Some(list) = config.properties.get("APP_PATHS") {
            files.add_app_paths(list);
        }

        let Files { assemblies, mut native_dirs, resource_dirs } = files;
        let framework_dir = frameworks.last().map_or(folder, |base| &base.folder).to_owned();
        push_new(&mut native_dirs, &framework_dir);
        if has_corelib {
            // The native libraries that came with a CoreLib that is not used must not be found first.
            native_dirs.sort_by_key(|folder| *folder != framework_dir);
        }
        let corelib = framework_dir.join(CORELIB);
        let mut assemblies: BTreeMap<_, _> = assemblies.into_iter().map(|(name, (path, _))| (name, path)).collect();
        assemblies.insert(key_of(&corelib), corelib.clone());

        let framework_deps = Vec::from_iter(frameworks.iter().map(Framework::deps_file));
        let from_host = [
            ("APP_CONTEXT_BASE_DIRECTORY", folder.join("").to_string_lossy().into_owned()),
            ("APP_CONTEXT_DEPS_FILES", join([&deps_file].into_iter().chain(&framework_deps), ";")),
            ("FX_DEPS_FILE", join(framework_deps.last(), "")),
            ("NATIVE_DLL_SEARCH_DIRECTORIES", terminated(&native_dirs, "/:")),
            ("PLATFORM_RESOURCE_ROOTS", terminated(&resource_dirs, "/:")),
            ("PROBING_DIRECTORIES", terminated(&packages, ":")),
            ("RUNTIME_IDENTIFIER", identifier.unwrap_or(rid::PORTABLE[0]).to_owned()),
            ("TRUSTED_PLATFORM_ASSEMBLIES", join(assemblies.values(), ":")),
        ];
        config.properties.extend(from_host.map(|(name, value)| (name.to_owned(), value)));
        let properties = config.properties.into_iter().collect();
        Ok(App {
            program,
            corelib,
            framework_dir,
            framework_dirs: frameworks.into_iter().map(|framework| framework.folder).collect(),
            native_dirs,
            resource_dirs,
            properties,
            bundle: None,
            installation: root.map(|root| Installation { root }),
            launcher: None,
            unpacked: None,
            hides_files: false,
            framework_config,
            assemblies,
            may_list_absent_files: false,
        })
    }

    /// For a native host, which has resolved the files itself and lists them in the properties.
    pub fn from_properties(host: &Path, properties: Vec<(String, String)>) -> Result<App, HostError> {
        let list = |name: &str| properties.iter().find(|(key, _)| key == name).map_or("", |(_, list)| list);
        let paths = |name| Vec::from_iter(list(name).split(':').filter(|path| !path.is_empty()).map(PathBuf::from));
        let mut files = Files { resource_dirs: paths("PLATFORM_RESOURCE_ROOTS"), ..Files::default() };
        files.add_unlisted(paths("TRUSTED_PLATFORM_ASSEMBLIES"));
        files.add_app_paths(list("APP_PATHS"));
        let assemblies = BTreeMap::from_iter(files.assemblies.into_iter().map(|(name, (path, _))| (name, path)));
        let corelib = assemblies.get(&key_of(Path::new(CORELIB))).ok_or(HostError::NoCoreLib)?.clone();
        let framework_dir = corelib.parent().unwrap_or(&corelib).to_owned();
        let mut native_dirs = paths("NATIVE_DLL_SEARCH_DIRECTORIES");
        push_new(&mut native_dirs, &framework_dir);
        let resource_dirs = files.resource_dirs;
        let program = host.to_owned();
        Ok(App {
            program,
            corelib,
            framework_dirs: vec![framework_dir.clone()],
            framework_dir,
            native_dirs,
            resource_dirs,
            properties,
            bundle: None,
            installation: None,
            launcher: None,
            unpacked: None,
            hides_files: false,
            framework_config: None,
            assemblies,
            may_list_absent_files: true,
        })
    }

    /// As for `dotnet`'s single files, the properties list no assembly, and the base is the executable's folder.
    pub fn of_bundle(bundle: &'static Bundle) -> App {
        let [own, framework_dir, native] = [bundle::PROGRAM_FOLDER, bundle::FRAMEWORK_FOLDER, bundle::NATIVE_FOLDER]
            .map(|name| bundle.executable.join(name));
        let is_assembly =
            |name: &&str| name.matches('/').count() == 1 && (name.ends_with(".dll") || name.ends_with(".exe"));
        let assemblies =
            bundle.names().filter(is_assembly).map(|name| (key_of(Path::new(name)), bundle.executable.join(name)));
        let folder = bundle.executable.parent().unwrap_or(&bundle.executable).to_owned();
        let mut properties = bundle.properties.clone();
        for name in HOST_PROPERTIES {
            let value = match name {
                "APP_CONTEXT_BASE_DIRECTORY" => folder.join("").to_string_lossy().into_owned(),
                "NATIVE_DLL_SEARCH_DIRECTORIES" => terminated(std::slice::from_ref(&folder), "/:"),
                "RUNTIME_IDENTIFIER" => rid::PORTABLE[0].to_owned(),
                _ => String::new(),
            };
            properties.push((name.to_owned(), value));
        }
        App {
            program: own.join(&bundle.program),
            corelib: framework_dir.join(CORELIB),
            framework_dirs: Vec::new(),
            framework_dir,
            native_dirs: vec![native, folder.clone()],
            resource_dirs: vec![own, folder],
            properties,
            framework_config: None,
            bundle: Some(bundle),
            installation: None,
            launcher: None,
            unpacked: None,
            hides_files: true,
            assemblies: assemblies.collect(),
            may_list_absent_files: false,
        }
    }

    /// Makes a program that was unpacked from this executable seem to be still in it.
    pub(crate) fn put_back_in(&mut self, executable: &Path) {
        let (unpacked, base) = (self.program.with_file_name(""), executable.with_file_name(""));
        push_new(&mut self.native_dirs, &base);
        let prefix = unpacked.to_string_lossy().into_owned();
        for (name, value) in &mut self.properties {
            let outside = |separator| {
                Vec::from_iter(value.split(separator).filter(|it| !it.starts_with(&prefix))).join(separator)
            };
            match name.as_str() {
                "APP_CONTEXT_BASE_DIRECTORY" => *value = base.to_string_lossy().into_owned(),
                "APP_CONTEXT_DEPS_FILES" => *value = outside(";"),
                "TRUSTED_PLATFORM_ASSEMBLIES" => *value = outside(":"),
                _ => {}
            }
        }
        self.hides_files = true;
    }

    /// As on `dotnet`, an assembly in a single file has no location.
    pub fn hides(&self, file: &Path) -> bool {
        self.hides_files && self.executable_holding(file).is_some()
    }

    /// The executable that has this file in it.
    pub fn executable_holding(&self, file: &Path) -> Option<&Path> {
        match (self.bundle, &self.unpacked) {
            (Some(bundle), _) if bundle.has(file) => Some(&bundle.executable),
            (_, Some(folder)) if file.starts_with(folder) => self.launcher.as_deref(),
            _ => None,
        }
    }

    /// Those that come from configuration files, and so do not depend on where the program is.
    pub fn configured_properties(&self) -> Vec<(String, String)> {
        self.properties.iter().filter(|(name, _)| !HOST_PROPERTIES.contains(&name.as_str())).cloned().collect()
    }

    pub fn assembly_files(&self) -> impl Iterator<Item = &Path> {
        self.assemblies.values().map(PathBuf::as_path)
    }

    /// Whether there is such a file, in the file system or in the program's bundle.
    pub fn has_file(&self, path: &Path) -> bool {
        self.bundle.is_some_and(|bundle| bundle.has(path)) || path.is_file()
    }

    /// The file of one of the program's or its frameworks' assemblies. Case is ignored.
    pub fn find_assembly(&self, simple_name: &str) -> Option<&Path> {
        let path = self.assemblies.get(&key(simple_name))?;
        if self.may_list_absent_files && !path.is_file() { None } else { Some(path) }
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}
