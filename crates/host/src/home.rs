//! Where Claret keeps things between runs.

use std::env;
use std::path::PathBuf;

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The XDG specification has relative paths ignored.
fn xdg(name: &str, default: &str) -> Option<PathBuf> {
    let base = variable(name).filter(|path| path.is_absolute()).or_else(|| Some(variable("HOME")?.join(default)))?;
    Some(base.join("claret"))
}

/// The program may change the working directory later.
fn own() -> Option<PathBuf> {
    std::path::absolute(variable("CLARET_HOME")?).ok()
}

/// For what users install. It may not exist yet, and is `None` for a user without a home.
pub fn data_folder() -> Option<PathBuf> {
    own().or_else(|| xdg("XDG_DATA_HOME", ".local/share"))
}

/// For what can be deleted at any time. It may not exist yet, and is `None` for a user without a home.
pub fn cache_folder() -> Option<PathBuf> {
    own().map(|home| home.join("cache")).or_else(|| xdg("XDG_CACHE_HOME", ".cache"))
}
