//! What was not saved, and why.
//!
//! A method that the saver could not compile has a record without code, which holds its name and the reason. The rest is
//! in a log beside the image: what the run passed over, then whatever the saver wrote to its standard error.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use claret_image::{Image, Stored, Writer, store};
use claret_types::Method;

use crate::places::{SHARINGS, this_build};

/// The last line of the log of a saver that has done its work.
pub(crate) const FINISHED: &str = "finished";

pub(crate) fn log_path(image: &Path) -> PathBuf {
    image.with_extension("log")
}

pub(crate) fn heading(count: usize, reason: &str) -> String {
    format!("{count} not saved: {reason}")
}

/// The body of a general record that has no code.
pub(crate) fn excuse(method: Method, reason: &str) -> Writer {
    let mut body = Writer::default();
    body.slice(format!("{}.{}", method.owner(), method.name()).as_bytes()).slice(reason.as_bytes());
    body
}

/// The method's name, and the reason.
fn read_excuse(stored: &Stored) -> Option<(&'static str, &'static str)> {
    let mut body = stored.body()?;
    Some((str::from_utf8(body.slice()?).ok()?, str::from_utf8(body.slice()?).ok()?))
}

fn describe_image(image: &Image, most_names: usize, lines: &mut Vec<String>) {
    let (mut saved, mut refused) = (0, BTreeMap::<&str, Vec<&str>>::new());
    for stored in image.records().filter(|stored| stored.key.is_general()) {
        if stored.code().is_some() {
            saved += 1;
        } else if let Some((name, reason)) = read_excuse(&stored) {
            refused.entry(reason).or_default().push(name);
        }
    }
    lines.push(format!("{}: {saved} methods saved", image.root().display()));
    for (reason, mut names) in refused {
        lines.push(format!("  {}", heading(names.len(), reason)));
        names.sort_unstable();
        lines.extend(names.iter().take(most_names).map(|name| format!("    {name}")));
        if names.len() > most_names {
            lines.push(format!("    and {} more", names.len() - most_names));
        }
    }
}

/// Describes each program whose code a run has tried to save, with up to `most_names` methods for each reason.
pub fn describe(folder: &Path, most_names: usize) -> Vec<String> {
    let mut logs = Vec::from_iter(store::files(folder).into_iter().map(|(path, _)| path));
    logs.retain(|path| *path == log_path(path));
    logs.sort();
    let mut lines = Vec::new();
    for log in logs {
        let path = log.with_extension(store::EXTENSION);
        let builds = SHARINGS.into_iter().filter_map(this_build);
        match builds.filter_map(|build| Image::open(&path, build).ok()).next() {
            Some((image, _)) => describe_image(&image, most_names, &mut lines),
            None => lines.push(format!("{}: there is no image for this build of Claret", path.display())),
        }
        let text = String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
        lines.extend(text.lines().filter(|line| !line.is_empty() && *line != FINISHED).map(|line| format!("  {line}")));
        if text.lines().last() != Some(FINISHED) {
            lines.push("  the latest run's code is still being saved, or saving it failed".into());
        }
    }
    lines
}
