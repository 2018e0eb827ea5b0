//! Text snapshots show what each pass makes; running random functions before and after shows that it means the same.

mod interpreter;
mod random;
mod snapshots;

use claret_ir::Function;

use crate::{Editor, PASSES};

/// Runs the named pass, or all of them for `optimize`.
fn apply(pass: &str, f: &mut Function) {
    if pass == "optimize" {
        return crate::optimize(f, crate::Options::default());
    }
    let mut e = Editor::new(f);
    e.run(PASSES.iter().find(|known| known.name == pass).unwrap_or_else(|| panic!("no pass is `{pass}`")));
    e.finish();
}
