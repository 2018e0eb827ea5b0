//! The options of `run` that give methods code before they have run: saved code and pre-JIT.

use clap::{Arg, ArgMatches};
use claret_vm::Thread;

use crate::prejit::{Prejit, When};
use crate::saved::Saved;
use crate::switches;
use crate::tiers::{Policy, Tiers};

pub fn arguments() -> [Arg; 3] {
    let option = |name, variable| Arg::new(name).long(name).env(variable).hide_env_values(true);
    let switch = |name, variable| {
        option(name, variable).value_name("on|off").value_parser(["on", "off"]).hide_possible_values(true)
    };
    [
        switch("cache", "CLARET_CACHE").help("Whether to use saved code, and to save this run's [default: on]"),
        option("prejit", "CLARET_PREJIT")
            .value_name("WHEN")
            .value_parser(["startup", "background", "off"])
            .help("Prepare the methods of the program and its references before their first calls"),
        switch("prejit-framework", "CLARET_PREJIT_FRAMEWORK")
            .help("Include the framework and the GAC in that [default: off]"),
    ]
}

fn is(matches: &ArgMatches, name: &str, value: &str) -> bool {
    matches.get_one::<String>(name).is_some_and(|given| given == value)
}

/// Must precede any managed code. Other ways of running are for testing the compilers, and would not if code were saved.
pub fn open_images(tiers: &'static Tiers, matches: &ArgMatches) {
    let is_usual = tiers.policy == Policy::Adaptive
        && switches::are_all_on()
        && (!matches.contains_id("dump") || is(matches, "cache", "on"));
    if let Some(saved) =
        (is_usual && !is(matches, "cache", "off")).then(|| Saved::open(tiers, claret_vm::sharing())).flatten()
    {
        tiers.jit.saved.get_or_init(|| saved);
        claret_corelib::on_assembly_load(|assembly| saved.loaded(assembly));
    }
}

/// The class library must have started.
pub fn start_prejit(cx: &Thread, tiers: &'static Tiers, matches: &ArgMatches) {
    let when = match matches.get_one::<String>("prejit").map(String::as_str) {
        Some("startup") => When::Startup,
        Some("background") => When::Background,
        _ => return,
    };
    let prejit = Prejit::start(tiers, when, is(matches, "prejit-framework", "on"));
    claret_corelib::on_assembly_load(|assembly| _ = Thread::try_with_current(|cx| prejit.loaded(cx, assembly)));
    claret_vm::runtime().loader.assemblies().into_iter().for_each(|assembly| prejit.loaded(cx, assembly));
}
