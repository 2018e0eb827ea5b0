//! What `ngen publish` and `pack` have in common: choosing the code that ships with a program.

use std::error::Error;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use claret_cache::Processor;
use claret_cache::ngen::Progress;
use claret_cache::shipping::{self, Shipment};
use claret_host::App;
use indicatif::{ProgressBar, ProgressStyle};

pub fn arguments(command: Command) -> Command {
    command.args([
        Arg::new("PROGRAM").required(true).value_parser(value_parser!(PathBuf)).help("The program's main assembly"),
        Arg::new("processor")
            .long("processor")
            .env("CLARET_PROCESSOR")
            .value_name("LEVEL")
            .value_parser(Processor::LEVEL_NAMES)
            .help(format!("The least that it will run warm on [default: its shipped image's level, or else {} if this processor has that]", Processor::COMMON.level().0)),
        Arg::new("reach")
            .long("reach")
            .action(ArgAction::SetTrue)
            .help("Add all that the program may call to what its runs have saved [default: only if there were no runs]"),
    ])
}

/// Shows a bar while methods are compiled, if there is a terminal.
pub fn with_progress<T>(work: impl FnOnce(Progress) -> Result<T, Box<dyn Error>>) -> Result<T, Box<dyn Error>> {
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} methods")?);
    let outcome = work(&|wanted| {
        bar.set_length(wanted as u64);
        bar.inc(1);
    });
    bar.finish_and_clear();
    outcome
}

pub fn gather(matches: &ArgMatches) -> Result<(App, Shipment), Box<dyn Error>> {
    let app = App::resolve(matches.get_one::<PathBuf>("PROGRAM").expect("it is required"))?;
    let stated = Processor::LEVELS
        .into_iter()
        .find(|(name, _)| matches.get_one::<String>("processor").is_some_and(|it| it == name));
    match stated {
        Some((name, level)) if !level.choose() => {
            return Err(format!("this processor is not of the level {name}").into());
        }
        Some(_) => {}
        None => {
            shipping::adopt_processor(&app, &app.program);
            (Processor::of_host() & Processor::COMMON).level().1.choose();
        }
    }
    let shipment = with_progress(|progress| shipping::gather(&app, matches.get_flag("reach"), progress))?;
    Ok((app, shipment))
}

pub fn summary(shipment: &Shipment) -> String {
    let training =
        if shipment.is_trained { "with the code of its runs" } else { "with no new runs at that level to learn from" };
    format!("{} methods for {}, {training}", shipment.methods, Processor::current().level().0)
}
