//! Images that go where a program goes: beside it, or into its packed executable.

use std::error::Error;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use claret_host::App;
use claret_image::{AssemblyId, Builder, Content, Image, ImageError, store};
use claret_isa::Processor;
use claret_sys::files;
use claret_types::Sharing;

use crate::contents::Contents;
use crate::merging::combine;
use crate::ngen::{self, Progress, file_for};
use crate::places::{SHARINGS, build_for, cache_folder, shipped_path, this_build};
use crate::shelf::Shelf;
use crate::spool;

pub struct Shipment {
    /// Each image, and the path that it has beside the program.
    pub images: Vec<(PathBuf, Vec<u8>)>,
    pub methods: usize,
    /// Whether any of the code is from runs.
    pub is_trained: bool,
}

/// The processor that an image of this build is for, if the host includes that.
fn usable_processor(bytes: &[u8]) -> Option<Processor> {
    let build = Image::build_of(bytes)?;
    let processor = Processor::from_bits(build.processor)?;
    (build == build_for(Sharing::Alone, processor) && Processor::of_host().contains(processor)).then_some(processor)
}

fn shipped_processor(app: &App, program: &Path) -> Option<Processor> {
    let path = shipped_path(program, Sharing::Alone);
    match app.bundle {
        Some(bundle) => usable_processor(bundle.read(&path)?.ok()?),
        None => usable_processor(files::map(&files::open_as_safe_as(&path, program).ok()??).ok()?),
    }
}

/// Makes this process compile for the level of the image that the program ships with, so that all of its code agrees.
/// It does nothing once a processor has been chosen.
pub fn adopt_processor(app: &App, program: &Path) {
    if let Some(processor) = shipped_processor(app, program) {
        processor.choose();
    }
}

/// What ordinary runs have saved, which use all that the host has, as an image for the current processor. Little of it
/// depends on the difference, and that gets general code again.
fn adapt_runs(app: &App, folder: &Path, sharing: Sharing, progress: Progress) -> Result<Option<Image>, Box<dyn Error>> {
    let (host, level) = (Processor::of_host(), Processor::current());
    if host == level || !(host & level).contains(Processor::COMMON) || host.vector_size() != level.vector_size() {
        return Ok(None);
    }
    let runs = Shelf::for_processor(folder, &app.program, sharing, host).images(build_for(sharing, host));
    if runs.is_empty() {
        return Ok(None);
    }
    let as_image = |builder: Builder| {
        Image::parse(builder.to_bytes(this_build(sharing), Path::new("")).leak(), this_build(sharing))
    };
    let all = as_image(combine(&runs, |_, _| true))?;
    let again = as_image(ngen::compile_uncommon(app, all.clone(), sharing, progress)?)?;
    let mut builder = Builder::default();
    builder.merge(&all, all.records().filter(|stored| !stored.is_uncommon));
    builder.merge(&again, again.records());
    Ok(Some(as_image(builder)?))
}

/// Gathers what the program's runs have saved for the current processor, and what it ships with already. If there is
/// none, or with `reach`, it adds the code that `ngen` finds without running anything.
pub fn gather(app: &App, reach: bool, progress: Progress) -> Result<Shipment, Box<dyn Error>> {
    let (folder, contents) = (cache_folder(), Contents::new(Vec::new()));
    if let Some(folder) = &folder {
        spool::drain(folder).map_err(|cause| format!("{}: {cause}", folder.display()))?;
    }
    // What the program loads itself is checked when it does.
    let is_current = |id: AssemblyId, content: Content| {
        let path = file_for(app, id.name).filter(|_| id.is_plain);
        path.is_none_or(|path| contents.file_matches(&path, content))
    };
    let root = Path::new(app.program.file_name().unwrap_or_default());
    let mut shipment = Shipment { images: Vec::new(), methods: 0, is_trained: false };
    for sharing in SHARINGS {
        let (build, path) = (this_build(sharing), shipped_path(&app.program, sharing));
        let mut images = Vec::from_iter(Image::open_beside(&path, &app.program, build).ok().map(|(image, _)| image));
        let adapted = match &folder {
            Some(folder) => adapt_runs(app, folder, sharing, progress)?,
            None => None,
        };
        let trained = Vec::from_iter(folder.iter().flat_map(|it| Shelf::of(it, &app.program, sharing).images(build)));
        shipment.is_trained |= adapted.is_some() || !trained.is_empty();
        images.extend(adapted.into_iter().chain(trained));
        let mut builder = combine(&images, is_current);
        // Runs save only what an installed image lacks.
        if sharing == Sharing::Alone && (reach || builder.is_empty() || ngen::is_installed(&app.program)) {
            let reached = Image::parse(ngen::compile(app, progress)?.1.to_bytes(build, root).leak(), build)?;
            let new = Vec::from_iter(reached.records().filter(|stored| !builder.has(stored.key)));
            builder.merge(&reached, new);
        }
        if !builder.is_empty() {
            shipment.methods += builder.methods_with_code();
            shipment.images.push((path, builder.to_bytes(build, root)));
        }
    }
    Ok(shipment)
}

/// Puts the images beside the program. Whoever can read that can read them.
pub fn publish(app: &App, shipment: &Shipment) -> Result<(), String> {
    for (path, bytes) in &shipment.images {
        let mode = fs::metadata(&app.program).map(|facts| facts.permissions().mode() & 0o644);
        let written = mode.and_then(|mode| store::replace_with_mode(path, bytes, mode));
        written.map_err(|cause| format!("{}: {cause}", path.display()))?;
    }
    Ok(())
}

/// A line for each image beside a program: what it has, or why it is not used.
pub fn describe(app: &App) -> Vec<String> {
    let processor = shipped_processor(app, &app.program).unwrap_or(Processor::of_host());
    let mut lines = Vec::new();
    for sharing in SHARINGS {
        let (path, build) = (shipped_path(&app.program, sharing), build_for(sharing, processor));
        let state = match Image::open_beside(&path, &app.program, build) {
            Ok((image, _)) => ngen::state(&image, &app.program).map_err(|cause| format!("out of date: {cause}")),
            Err(ImageError::Io(cause)) if cause.kind() == ErrorKind::NotFound && sharing != Sharing::Alone => continue,
            Err(error) => Err(format!("not used: {error}")),
        };
        let state = state.map_or_else(|why| why, |methods| format!("{methods} methods, for {}", processor.level().0));
        lines.push(format!("{}: {state}", path.display()));
    }
    lines
}
