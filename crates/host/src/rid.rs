//! Runtime identifiers: which platforms' assets can be used here.

use std::fs;
use std::path::Path;

use crate::HostError;
use crate::json::Document;

pub use claret_sys::processor::ARCHITECTURE;

/// The most specific first.
pub const PORTABLE: [&str; 5] = if cfg!(target_arch = "aarch64") {
    ["linux-arm64", "linux", "unix-arm64", "unix", "any"]
} else {
    ["linux-x64", "linux", "unix-x64", "unix", "any"]
};
/// Executables prefer it to `DOTNET_ROOT`.
pub const ROOT_VARIABLE: &str = if cfg!(target_arch = "aarch64") { "DOTNET_ROOT_ARM64" } else { "DOTNET_ROOT_X64" };
/// With this property, assets for one distribution count too.
pub const USES_GRAPH: &str = "System.Runtime.Loader.UseRidGraph";

/// `given` is that of `DOTNET_RUNTIME_ID`.
pub fn portable(given: Option<&str>) -> Vec<String> {
    given.into_iter().chain(PORTABLE).map(str::to_owned).collect()
}

/// This system's identifier, and what the graph in a `deps.json` says it falls back on.
pub fn from_graph(given: Option<&str>, deps_file: &Path) -> Result<Vec<String>, HostError> {
    let Some(document) = Document::read(deps_file)? else { return Ok(portable(given)) };
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let own = given.map_or_else(|| of_distribution(&release), str::to_owned);
    let fallbacks = document.root().get("runtimes")?.get(&own)?.items();
    if fallbacks.is_empty() {
        return Ok(portable(None));
    }
    let mut identifiers = vec![own.clone()];
    for fallback in fallbacks {
        identifiers.extend(fallback.text()?.map(str::to_owned));
    }
    Ok(identifiers)
}

fn of_distribution(os_release: &str) -> String {
    let value = |key| os_release.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default().trim_matches('"');
    let name = value("ID=");
    // The later parts of these distributions' versions promise compatibility.
    let parts = match name {
        "rhel" | "rocky" => 1,
        "alpine" => 2,
        _ => usize::MAX,
    };
    let version = value("VERSION_ID=").split('.').filter(|part| !part.is_empty()).take(parts);
    format!("{}-{ARCHITECTURE}", Vec::from_iter([name].into_iter().chain(version)).join("."))
}

#[test]
fn a_distribution_is_named_with_the_version_that_matters() {
    assert_eq!(
        of_distribution("NAME=\"Ubuntu\"\nVERSION_ID=\"22.04\"\nID=ubuntu\n"),
        format!("ubuntu.22.04-{ARCHITECTURE}")
    );
    assert_eq!(of_distribution("ID=\"rhel\"\nVERSION_ID=\"9.3\"\n"), format!("rhel.9-{ARCHITECTURE}"));
    assert_eq!(of_distribution("ID=arch\n"), format!("arch-{ARCHITECTURE}"));
}
