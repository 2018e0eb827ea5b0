//! Putting a program and its frameworks together.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::HostError;
use crate::bundle::{self, Bundle};
use crate::deps::{self, AssetKind, RUNTIME_IDENTIFIERS};
use crate::installation::{BASE_FRAMEWORK, CORELIB, Search, find_framework};
use crate::runtime_config::RuntimeConfig;
use crate::version::{SUPPORTED, Version};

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
    /// By [`key`].
    assemblies: BTreeMap<String, PathBuf>,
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

fn key(simple_name: &str) -> String {
    simple_name.to_lowercase()
}

fn key_of(file: &Path) -> String {
    key(&file.file_stem().unwrap_or_default().to_string_lossy())
}

fn push_new(list: &mut Vec<PathBuf>, folder: &Path) {
    if !list.iter().any(|known| known == folder) {
        list.push(folder.to_owned());
    }
}

/// The `.dll` files of a folder, then its `.exe` files.
pub fn assemblies_in(folder: &Path) -> Result<Vec<PathBuf>, HostError> {
    let (mut libraries, mut executables) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder).map_err(|error| HostError::unreadable(folder, error))?.flatten() {
        let path = entry.path();
        match path.extension() {
            _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {}
            Some(extension) if extension.eq_ignore_ascii_case("dll") => libraries.push(path),
            Some(extension) if extension.eq_ignore_ascii_case("exe") => executables.push(path),
            _ => {}
        }
    }
    libraries.append(&mut executables);
    Ok(libraries)
}

struct Framework {
    folder: PathBuf,
    deps_file: PathBuf,
}

/// Finds the frameworks that `config` names and those that they name, the base framework last.
/// Their properties are added to the program's, which take precedence.
fn find_frameworks(config: &mut RuntimeConfig, search: &Search) -> Result<Vec<Framework>, HostError> {
    let root = search.find_root()?;
    let mut pending: Vec<String> = config.included.iter().map(|(name, _)| name.clone()).collect();
    pending.extend(config.frameworks.iter().cloned().chain([BASE_FRAMEWORK.to_owned()]));
    pending.reverse();
    let mut found: Vec<(String, Framework)> = Vec::new();
    while let Some(name) = pending.pop() {
        if found.iter().any(|(known, _)| *known == name) {
            continue;
        }
        let folder = find_framework(&root, &name)?;
        let mut own = RuntimeConfig::default();
        own.read(&folder.join(format!("{name}.runtimeconfig.json")))?;
        pending.extend(own.frameworks);
        own.properties.into_iter().for_each(|(name, value)| _ = config.properties.entry(name).or_insert(value));
        let deps_file = folder.join(format!("{name}.deps.json"));
        found.push((name, Framework { folder, deps_file }));
    }
    found.sort_by_key(|(name, _)| name == BASE_FRAMEWORK);
    Ok(found.into_iter().map(|(_, framework)| framework).collect())
}

/// The files gathered so far.
#[derive(Default)]
struct Files {
    assemblies: BTreeMap<String, (PathBuf, [Version; 2])>,
    native_dirs: Vec<PathBuf>,
    resource_dirs: Vec<PathBuf>,
}

impl Files {
    fn of_program(folder: &Path, deps_file: &Path, probing_paths: &[PathBuf]) -> Result<Files, HostError> {
        let mut files = Files::default();
        let Some(assets) = deps::read(deps_file)? else {
            for path in assemblies_in(folder)? {
                files.assemblies.entry(key_of(&path)).or_insert((path, Default::default()));
            }
            return Ok(Files { native_dirs: vec![folder.to_owned()], resource_dirs: vec![folder.to_owned()], ..files });
        };
        for asset in assets {
            // A file that is listed but absent matters only if the program asks for it.
            let Some(path) = asset.locate(folder, probing_paths) else { continue };
            let ancestor = |levels| path.ancestors().nth(levels).unwrap_or(folder);
            match asset.kind {
                AssetKind::Native => push_new(&mut files.native_dirs, ancestor(1)),
                AssetKind::Resources => push_new(&mut files.resource_dirs, ancestor(2)),
                AssetKind::Assembly => {
                    let name = key_of(&path);
                    if files.assemblies.get(&name).is_none_or(|(_, known)| *known < asset.versions) {
                        files.assemblies.insert(name, (path, asset.versions));
                    }
                }
            }
        }
        Ok(files)
    }

    /// Adds a framework's assemblies, except those of which a higher version is already known.
    fn add_framework(&mut self, framework: &Framework) -> Result<(), HostError> {
        let mut contested = Vec::new();
        for path in assemblies_in(&framework.folder)? {
            match self.assemblies.entry(key_of(&path)) {
                Entry::Occupied(known) if known.get().1 != <[Version; 2]>::default() => contested.push(path),
                entry => _ = entry.insert_entry((path, Default::default())),
            }
        }
        // The framework's list of versions is long, so it is read only to settle a contest.
        if !contested.is_empty() {
            let assets = deps::read(&framework.deps_file)?.unwrap_or_default();
            let assets = assets.into_iter().filter(|asset| asset.kind == AssetKind::Assembly);
            let mut listed: BTreeMap<_, _> = assets.map(|asset| (key_of(&asset.local), asset.versions)).collect();
            for path in contested {
                let name = key_of(&path);
                if let Some(versions) = listed.remove(&name).filter(|versions| *versions >= self.assemblies[&name].1) {
                    self.assemblies.insert(name, (path, versions));
                }
            }
        }
        push_new(&mut self.native_dirs, &framework.folder);
        Ok(())
    }
}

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
        let Files { assemblies, native_dirs, resource_dirs } =
            Files::of_program(folder, &assembly.with_extension("deps.json"), &[])?;
        Ok(Component {
            assemblies: assemblies.into_values().map(|(path, _)| path).collect(),
            native_dirs,
            resource_dirs,
        })
    }
}

impl App {
    pub fn resolve(program: &Path) -> Result<App, HostError> {
        App::resolve_with(program, &Search::from_environment())
    }

    /// For an executable that embeds the runtime. It is set up as a program of that name would be.
    pub fn for_host(executable: &Path) -> Result<App, HostError> {
        let mut app = App::resolve(executable)?;
        app.assemblies.retain(|_, path| *path != app.program);
        Ok(app)
    }

    pub(crate) fn resolve_with(given: &Path, search: &Search) -> Result<App, HostError> {
        let program = given.canonicalize().map_err(|error| HostError::unreadable(given, error))?;
        let Some(folder) = program.parent().filter(|_| !program.is_dir()) else {
            return Err(HostError::unreadable(given, io::ErrorKind::IsADirectory.into()));
        };
        let mut config = RuntimeConfig::default();
        config.read(&program.with_extension("runtimeconfig.dev.json"))?;
        let config_file = program.with_extension("runtimeconfig.json");
        config.read(&config_file)?;
        let is_exe = program.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe"));
        let framework_config = (is_exe && !config_file.exists()).then(|| program.with_added_extension("config"));
        let deps_file = program.with_extension("deps.json");
        let mut files = Files::of_program(folder, &deps_file, &config.probing_paths)?;
        if framework_config.is_some() {
            // Its own assemblies are found by probing, after the GAC.
            files.assemblies.clear();
        }
        files.assemblies.entry(key_of(&program)).or_insert_with(|| (program.clone(), Default::default()));

        // A self-contained program for an older .NET rolls forward to the installed one, as any other does.
        let has_corelib = folder.join(CORELIB).is_file();
        let is_supported =
            |(name, version): &(String, Version)| name == BASE_FRAMEWORK && version.series() == SUPPORTED;
        let self_contained = has_corelib && config.frameworks.is_empty() && config.included.iter().any(is_supported);
        let frameworks = if self_contained { Vec::new() } else { find_frameworks(&mut config, search)? };
        frameworks.iter().try_for_each(|framework| files.add_framework(framework))?;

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

        let framework_deps = frameworks.iter().map(|framework| &framework.deps_file);
        let from_host = [
            ("APP_CONTEXT_BASE_DIRECTORY", folder.join("").to_string_lossy().into_owned()),
            ("APP_CONTEXT_DEPS_FILES", join([&deps_file].into_iter().chain(framework_deps.clone()), ";")),
            ("FX_DEPS_FILE", join(framework_deps.rev().take(1), "")),
            ("NATIVE_DLL_SEARCH_DIRECTORIES", terminated(&native_dirs, "/:")),
            ("PLATFORM_RESOURCE_ROOTS", terminated(&resource_dirs, "/:")),
            ("PROBING_DIRECTORIES", terminated(&config.probing_paths, ":")),
            ("RUNTIME_IDENTIFIER", RUNTIME_IDENTIFIERS[0].to_owned()),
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
            framework_config,
            assemblies,
        })
    }

    /// For a native host, which has resolved the files itself and lists them in the properties.
    pub fn from_properties(host: &Path, properties: Vec<(String, String)>) -> Result<App, HostError> {
        let paths = |name: &str| {
            let lists = properties.iter().filter(|(key, _)| key == name).flat_map(|(_, list)| list.split(':'));
            Vec::from_iter(lists.filter(|path| !path.is_empty()).map(PathBuf::from))
        };
        let (mut files, folders) = (paths("TRUSTED_PLATFORM_ASSEMBLIES"), paths("APP_PATHS"));
        files.extend(folders.iter().flat_map(|folder| assemblies_in(folder)).flatten());
        // The first file of each name wins.
        let assemblies = BTreeMap::from_iter(files.into_iter().rev().map(|path| (key_of(&path), path)));
        let corelib = assemblies.get(&key_of(Path::new(CORELIB))).ok_or(HostError::NoCoreLib)?.clone();
        let framework_dir = corelib.parent().unwrap_or(&corelib).to_owned();
        let mut native_dirs = paths("NATIVE_DLL_SEARCH_DIRECTORIES");
        push_new(&mut native_dirs, &framework_dir);
        let resource_dirs = [paths("PLATFORM_RESOURCE_ROOTS"), folders].concat();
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
            framework_config: None,
            assemblies,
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
                "RUNTIME_IDENTIFIER" => RUNTIME_IDENTIFIERS[0].to_owned(),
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
            assemblies: assemblies.collect(),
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
        self.assemblies.get(&key(simple_name)).map(PathBuf::as_path)
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}
