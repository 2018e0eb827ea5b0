//! `claret pack`, and running what it makes.

use std::error::Error;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};
use claret_cache::shipping::Shipment;
use claret_host::App;
use claret_host::bundle::{Bundle, BundleWriter, FRAMEWORK_FOLDER, NATIVE_FOLDER, PROGRAM_FOLDER};
use claret_metadata::Metadata;

use super::run::Run;
use super::{Outcome, Subcommand, print, shipping};

pub const COMMAND: Subcommand =
    Subcommand { name: "pack", about: "Make one executable of a program, which needs no .NET", define, execute };

fn define(command: Command) -> Command {
    let output = Arg::new("output").short('o').long("output").value_name("FILE").required(true);
    shipping::arguments(command).arg(output.value_parser(value_parser!(PathBuf)).help("The executable to write"))
}

fn execute(matches: &ArgMatches) -> Outcome {
    let output = matches.get_one::<PathBuf>("output").expect("it is required");
    let program = App::resolve(matches.get_one::<PathBuf>("PROGRAM").expect("it is required"))?;
    if program.framework_config.is_some() {
        return Err(format!("{}: a .NET Framework program cannot be packed", program.program.display()).into());
    }
    if output.canonicalize().is_ok_and(|output| program.assembly_files().any(|file| file == output)) {
        return Err(format!("{}: it is one of the program's own files", output.display()).into());
    }
    let about = |cause: io::Error| format!("{}: {cause}", output.display());
    let draft = tempfile::NamedTempFile::new_in(std::path::absolute(output)?.with_file_name("")).map_err(about)?;
    let (app, shipment) = shipping::gather(matches)?;
    io::copy(&mut File::open("/proc/self/exe")?, &mut draft.as_file()).map_err(about)?;
    let mut bundle = BundleWriter::new(draft.as_file(), name_of(&app.program), app.configured_properties());
    add_files(&mut bundle, &app, &shipment)?;
    bundle.finish().map_err(about)?;
    draft.as_file().set_permissions(Permissions::from_mode(0o755)).map_err(about)?;
    let size = draft.persist(output).map_err(|failure| about(failure.error))?.metadata()?.len();
    print([format!("Packed {}: {} MB, {}", output.display(), size.div_ceil(1 << 20), shipping::summary(&shipment))])
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    fs::read(path).map_err(|cause| format!("{}: {cause}", path.display()))
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.sort();
    paths
}

fn add_files(bundle: &mut BundleWriter, app: &App, shipment: &Shipment) -> Result<(), Box<dyn Error>> {
    let is_installed = |folder: &Path| folder == app.framework_dir || app.framework_dirs.iter().any(|it| it == folder);
    for path in app.assembly_files() {
        // A folder may have files with such names that are no assemblies.
        let Ok(metadata) = Metadata::open(path) else { continue };
        let ranges = metadata.ranges_in_use().map_err(|cause| format!("{}: {cause}", path.display()))?;
        let is_framework = path != app.program && path.parent().is_some_and(is_installed);
        let folder = if is_framework { FRAMEWORK_FOLDER } else { PROGRAM_FOLDER };
        let bytes = metadata.image().expect("it is a file").bytes();
        bundle.add_parts(format!("{folder}/{}", name_of(path)), bytes, ranges)?;
        let symbols = path.with_extension("pdb");
        if symbols.is_file() {
            bundle.add(format!("{folder}/{}", name_of(&symbols)), &read(&symbols)?)?;
        }
    }
    for culture in app.resource_dirs.iter().flat_map(|folder| files_in(folder)) {
        for path in files_in(&culture).iter().filter(|path| name_of(path).ends_with(".resources.dll")) {
            bundle.add(format!("{PROGRAM_FOLDER}/{}/{}", name_of(&culture), name_of(path)), &read(path)?)?;
        }
    }
    for folder in &app.native_dirs {
        for path in files_in(folder) {
            let (file, is_library) = (name_of(&path), name_of(&path).split('.').skip(1).any(|part| part == "so"));
            // The framework's other libraries are CoreCLR and its tools.
            let is_runtime = is_installed(folder)
                && ["libclr", "libcoreclr", "libhost", "libmscor"].iter().any(|it| file.starts_with(it));
            let name = format!("{NATIVE_FOLDER}/{file}");
            if is_library && !is_runtime && path.is_file() && !bundle.has(&name) {
                bundle.add(name, &read(&path)?)?;
            }
        }
    }
    for (path, bytes) in &shipment.images {
        bundle.add(format!("{PROGRAM_FOLDER}/{}", name_of(path)), bytes)?;
    }
    Ok(())
}

/// Every argument is the program's, so only variables can give settings. Returns only if it cannot be started.
pub fn run(bundle: Bundle) -> Outcome {
    Run::from_variables()?
        .start(App::of_bundle(Box::leak(Box::new(bundle))), &Vec::from_iter(std::env::args_os().skip(1)))
}
