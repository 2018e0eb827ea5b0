//! The integration tests. They share one binary, since each would take its own time to link.

mod bad_input;
mod cases;
mod debugger;
mod differ;
mod embedding;
mod fuzz;
mod modules;
mod roots;
mod sandbox;
mod snapshots;
mod vectors;

use libtest_mimic::Arguments;

fn main() {
    embedding::serve();
    let trials = [
        cases::trials(),
        embedding::trials(),
        snapshots::trials(),
        differ::trials(),
        debugger::trials(),
        fuzz::trials(),
        bad_input::trials(),
        modules::trials(),
        roots::trials(),
        vectors::trials(),
    ]
    .into_iter()
    .flatten()
    .collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
