//! What was not saved, and why.
//!
//! A method that the saver could not compile has a record without code, which holds its name and the reason. The rest is
//! in a log beside the image: what the run passed over, then whatever the saver wrote to its standard error.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use claret_image::{Image, Stored, Writer, store};
use claret_isa::Processor;
use claret_types::Method;
use rustc_hash::FxHashSet;

use crate::places::{SHARINGS, build_for};
use crate::shelf::Shelf;

/// The last line of the log of a saver that has done its work.
pub(crate) const FINISHED: &str = "finished";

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

/// The images are a shelf's, the oldest first.
fn describe_images(images: &[Image], most_names: usize, lines: &mut Vec<String>) {
    let (mut saved, mut refused) = (0, BTreeMap::<&str, Vec<&str>>::new());
    let mut seen = FxHashSet::default();
    for stored in images.iter().rev().flat_map(Image::records).filter(|it| it.key.is_general() && seen.insert(it.key)) {
        if stored.code().is_some() {
            saved += 1;
        } else if let Some((name, reason)) = read_excuse(&stored) {
            refused.entry(reason).or_default().push(name);
        }
    }
    lines.push(format!("{}: {saved} methods saved", images[images.len() - 1].root().display()));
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
    logs.retain(|path| *path == Shelf::holding(path).log());
    logs.sort();
    let mut lines = Vec::new();
    for log in logs {
        let shelf = Shelf::holding(&log);
        let processors = Processor::LEVELS.into_iter().map(|(_, level)| level).chain([Processor::of_host()]);
        let builds = processors.flat_map(|processor| SHARINGS.into_iter().map(move |it| build_for(it, processor)));
        match builds.map(|build| shelf.images(build)).find(|images| !images.is_empty()) {
            Some(images) => describe_images(&images, most_names, &mut lines),
            None => lines.push(format!(
                "{}: there is no image for this build of Claret and this processor",
                shelf.piece(0).display()
            )),
        }
        let text = String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
        lines.extend(text.lines().filter(|line| !line.is_empty() && *line != FINISHED).map(|line| format!("  {line}")));
        if text.lines().last() != Some(FINISHED) {
            lines.push("  the latest run's code is still being saved, or saving it failed".into());
        }
    }
    lines
}
