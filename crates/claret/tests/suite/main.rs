//! The integration tests. They share one binary, since each would take its own time to link.

mod cases;
mod sandbox;

use libtest_mimic::Arguments;

fn main() {
    let trials = [cases::trials()].into_iter().flatten().collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
