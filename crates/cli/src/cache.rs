//! `claret cache`, and the hidden command that fills the cache.

use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, io};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use claret_cache::{frameworks, report, shipping, spool};
use claret_host::App;
use claret_image::store;
use claret_launch::SaverProgram;

use super::{Outcome, Subcommand, print};

pub const COMMAND: Subcommand =
    Subcommand { name: "cache", about: "Manage the code that runs have saved", define, execute };

/// How many methods `show` names for each reason.
const USUAL_NAMES: usize = 5;

fn define(command: Command) -> Command {
    command.subcommand_required(true).arg_required_else_help(true).subcommands([
        Command::new("show")
            .about("Show where the cache is, its size, and what was not saved")
            .arg(Arg::new("all").long("all").action(ArgAction::SetTrue).help("Name every method that was not saved"))
            .arg(
                Arg::new("PROGRAM")
                    .value_parser(value_parser!(PathBuf))
                    .help("Show the images that ship with this program instead"),
            ),
        Command::new("clear").about("Delete everything in it"),
        Command::new("wait").about("Wait until all that runs have handed over is saved"),
        Command::new(spool::COMMAND)
            .hide(true)
            .arg(Arg::new("IMAGE").required(true).value_parser(value_parser!(PathBuf))),
    ])
}

fn execute(matches: &ArgMatches) -> Outcome {
    let (action, matches) = matches.subcommand().expect("it is required");
    if action == spool::COMMAND {
        let image = matches.get_one::<PathBuf>("IMAGE").expect("it is required");
        return claret_launch::save(image, &SaverProgram::Own).map(|()| ExitCode::SUCCESS);
    }
    if let Ok(Some(program)) = matches.try_get_one::<PathBuf>("PROGRAM") {
        return print(shipping::describe(&App::resolve(program)?));
    }
    let (cache, images) = claret_host::cache_folder()
        .zip(claret_cache::cache_folder())
        .ok_or("there is no home folder for a cache; set CLARET_HOME")?;
    match action {
        "show" => {
            let megabytes = |bytes: u64| bytes.div_ceil(1 << 20);
            let size = megabytes(store::files(&cache).iter().map(|(_, facts)| facts.len()).sum());
            let total = format!(
                "{}: {size} MB; images are limited to {} MB",
                cache.display(),
                megabytes(claret_cache::limit())
            );
            let most_names = if matches.get_flag("all") { usize::MAX } else { USUAL_NAMES };
            let frameworks = frameworks::images_folder().map_or(Vec::new(), |all| frameworks::describe(&all));
            print([total].into_iter().chain(frameworks).chain(report::describe(&images, most_names)))
        }
        "clear" => match clear(&cache) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(format!("{}: {cause}", cache.display()).into())
            }
            _ => Ok(ExitCode::SUCCESS),
        },
        _ => spool::drain(&images)
            .map(|()| ExitCode::SUCCESS)
            .map_err(|cause| format!("{}: {cause}", images.display()).into()),
    }
}

/// A saver may be writing there, and would keep a folder from becoming empty. It finds its files by their paths, so it loses
/// one that has been moved.
fn clear(cache: &std::path::Path) -> io::Result<()> {
    let aside = cache.with_added_extension(format!("cleared-{}", std::process::id()));
    // A mount point or a link cannot be moved, or must not be.
    if cache.is_symlink() || fs::rename(cache, &aside).is_err() {
        return fs::remove_dir_all(cache);
    }
    fs::remove_dir_all(aside)
}
