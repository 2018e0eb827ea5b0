//! `claret ngen`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use claret_cache::ngen::{self, Installed};
use claret_launch::{self as launch, Settings};

use super::{Outcome, Subcommand, print, shipping};

pub const COMMAND: Subcommand = Subcommand { name: "ngen", about: "Compile programs ahead of time", define, execute };

fn define(command: Command) -> Command {
    let assembly = Arg::new("ASSEMBLY").value_parser(value_parser!(PathBuf));
    let known = assembly.clone().help("A path, or an assembly's name");
    command.subcommand_required(true).arg_required_else_help(true).subcommands([
        Command::new("install")
            .about("Make an image of an assembly and what it refers to")
            .arg(assembly.required(true)),
        shipping::arguments(Command::new("publish")).about("Put an image beside a program, to ship with it"),
        Command::new("uninstall").about("Delete an assembly's image").arg(known.clone().required(true)),
        Command::new("display").about("Show the images, and whether each is up to date").arg(known),
        Command::new("update").about("Make the images that are out of date again"),
    ])
}

fn execute(matches: &ArgMatches) -> Outcome {
    let (action, matches) = matches.subcommand().expect("it is required");
    if action == "publish" {
        return publish(matches);
    }
    let given = matches.try_get_one::<PathBuf>("ASSEMBLY").ok().flatten();
    if let ("install", Some(path)) = (action, given) {
        return install(path);
    }
    let mut images = ngen::installed()?;
    if let Some(given) = given {
        // The assembly may have been deleted.
        let path = given.canonicalize().or_else(|_| std::path::absolute(given))?;
        let is_named = |root: &PathBuf| *root == path || root.file_stem() == Some(given.as_os_str());
        images.retain(|image| image.root.as_ref().is_some_and(is_named));
        if images.is_empty() {
            return Err(format!("{}: it has no image", given.display()).into());
        }
    }
    match action {
        "display" => print(images.iter().map(describe)),
        "uninstall" => images.iter().try_fold(ExitCode::SUCCESS, |_, image| uninstall(image)),
        _ => update(&images),
    }
}

fn name(image: &Installed) -> std::path::Display<'_> {
    image.root.as_ref().unwrap_or(&image.file).display()
}

fn describe(image: &Installed) -> String {
    match &image.state {
        Ok(methods) => format!("{}: {methods} methods, in {}", name(image), image.file.display()),
        Err(cause) => format!("{}: out of date: {cause}", name(image)),
    }
}

fn install(path: &Path) -> Outcome {
    launch::choose_processor(&Settings::from_variables()?)?;
    let methods = shipping::with_progress(|progress| ngen::install(path, progress))?;
    print([format!("Installed {}: {methods} methods", path.display())])
}

fn publish(matches: &ArgMatches) -> Outcome {
    let (app, shipment) = shipping::gather(matches)?;
    claret_cache::shipping::publish(&app, &shipment)?;
    let files = Vec::from_iter(shipment.images.iter().map(|(path, _)| path.display().to_string()));
    print([format!("Published {}: {}", files.join(", "), shipping::summary(&shipment))])
}

fn uninstall(image: &Installed) -> Outcome {
    ngen::uninstall(image)?;
    print([format!("Uninstalled {}", name(image))])
}

/// Each assembly may have its own framework, so each gets a process.
fn update(images: &[Installed]) -> Outcome {
    let mut code = ExitCode::SUCCESS;
    for image in images.iter().filter(|image| image.state.is_err()) {
        match image.root.as_ref().filter(|root| root.exists()) {
            Some(root) => {
                if !crate::launcher::own_command().args(["ngen", "install"]).arg(root).status()?.success() {
                    code = ExitCode::FAILURE;
                }
            }
            None => _ = uninstall(image)?,
        }
    }
    Ok(code)
}
