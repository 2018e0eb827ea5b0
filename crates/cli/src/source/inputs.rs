//! What a build was made from, so that a later run can tell without the SDK that it would make the same.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use claret_host::Kept;
use walkdir::{DirEntry, WalkDir};

use super::project::IMPLICIT_IMPORTS;

/// These count too, in any folder above a project.
const IMPLICIT_SETTINGS: [&str; 5] =
    ["Directory.Packages.props", "global.json", "nuget.config", "NuGet.config", "NuGet.Config"];
/// A new file of these kinds may join a build.
const SOURCE_EXTENSIONS: [&str; 6] = ["cs", "cshtml", "fs", "razor", "resx", "vb"];

#[derive(Default)]
pub struct Inputs {
    /// The program's file.
    pub assembly: String,
    /// Files, which may be absent, and folders whose sources are taken by a wildcard.
    paths: BTreeSet<PathBuf>,
}

/// The program's file, and each input with its state.
type Record = (String, Vec<(String, String)>);

/// It changes when a file does, or when a folder gains or loses a source.
fn state_of(path: &Path) -> String {
    let Ok(facts) = path.metadata() else { return "absent".to_owned() };
    if !facts.is_dir() {
        return format!("{} {} {}.{}", facts.ino(), facts.len(), facts.ctime(), facts.ctime_nsec());
    }
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "bin" || name == "obj")
    };
    let mut sources = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_searched).flatten() {
        if entry.path().extension().is_some_and(|own| SOURCE_EXTENSIONS.iter().any(|known| own == *known)) {
            sources.push(entry.into_path().into_os_string());
        }
    }
    Kept::name_for(&Vec::from_iter(sources.iter().map(|source| source.as_encoded_bytes())))
}

fn has_changed_since(path: &Path, time: SystemTime) -> bool {
    let changed =
        |facts: fs::Metadata| SystemTime::UNIX_EPOCH + Duration::new(facts.ctime() as u64, facts.ctime_nsec() as u32);
    path.metadata().is_ok_and(|facts| facts.is_file() && changed(facts) > time)
}

impl Inputs {
    /// From the lists that `inputs.targets` has written.
    pub fn read(source: &Path, lists: &Path) -> io::Result<Inputs> {
        let mut inputs = Inputs::default();
        for list in fs::read_dir(lists)? {
            let list = fs::read_to_string(list?.path())?;
            let [project, output, generated, ref files @ ..] = Vec::from_iter(list.lines())[..] else { continue };
            let (project, folder) = (Path::new(project), Path::new(project).with_file_name(""));
            let files = files.iter().map(PathBuf::from).filter(|file| !file.starts_with(generated) && !file.is_dir());
            let files = Vec::from_iter(files);
            if project.exists() {
                inputs.paths.extend([project.to_owned(), folder.clone()]);
            } else {
                // The project of a C# file is only in memory.
                if project.with_extension("") == source || project == source.with_extension("csproj") {
                    inputs.assembly = output.to_owned();
                }
                for file in files.iter().filter(|file| file.extension() == Some("cs".as_ref())) {
                    inputs.add_wildcards(file)?;
                }
            }
            for above in folder.ancestors() {
                inputs.paths.extend(IMPLICIT_IMPORTS.iter().chain(&IMPLICIT_SETTINGS).map(|name| above.join(name)));
            }
            inputs.paths.extend(files);
        }
        if inputs.assembly.is_empty() {
            return Err(io::Error::other("the build did not say what it made"));
        }
        inputs.paths.insert(source.to_owned());
        Ok(inputs)
    }

    /// Adds the folders in which a file's `#:include` directives search.
    fn add_wildcards(&mut self, file: &Path) -> io::Result<()> {
        for line in encoding_rs::UTF_8.decode(&fs::read(file)?).0.lines() {
            if let Some(pattern) = line.trim().strip_prefix("#:include")
                && let Some((start, _)) = pattern.trim().split_once(['*', '?'])
            {
                let folder = start.rfind(['/', '\\']).map_or("", |end| &start[..end]);
                self.paths.insert(file.with_file_name("").join(folder.replace('\\', "/")));
            }
        }
        Ok(())
    }

    /// A file that has changed since the build began gets a state that never holds.
    pub fn record(&self, began: SystemTime) -> Vec<u8> {
        let state = |path: &Path| if has_changed_since(path, began) { String::new() } else { state_of(path) };
        let states = self.paths.iter().map(|path| (path.to_string_lossy().into_owned(), state(path)));
        let record: Record = (self.assembly.clone(), states.collect());
        serde_json::to_vec(&record).expect("it is only text")
    }

    pub fn assembly_if_unchanged(record: &[u8]) -> Option<String> {
        let (assembly, states): Record = serde_json::from_slice(record).ok()?;
        states.iter().all(|(path, state)| state_of(path.as_ref()) == *state).then_some(assembly)
    }
}
