//! Making the frameworks' images in the background, for those who have not run `claret setup`.
//!
//! That takes about a minute of one core and some hundreds of megabytes. So it is done only where those are free, by a
//! process that nothing waits for, and only once the home folder has shown that it outlasts the run.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use claret_image::{Reader, Writer, store};
use claret_isa::Processor;
use claret_sys::limits;

use crate::frameworks::{Framework, images_folder};
use crate::manifest::{Manifest, read_paths, write_paths};
use crate::places::limit;
use crate::spool::SaverProgram;

const EXTENSION: &str = "request";
const DELAY: Duration = Duration::from_secs(45);
const LEAST_MEMORY: usize = 4 << 30;
/// Whoever sets a lower limit on the cache has no room for them.
const LEAST_LIMIT: u64 = 1 << 30;
/// A request that is this old has failed, and may be made again.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(1);

pub fn is_request(path: &Path) -> bool {
    path.extension() == Some(EXTENSION.as_ref())
}

/// Starts such a process, if the run's frameworks lack images and none has been started for them.
pub fn request(manifest: &Manifest, program: &SaverProgram) -> io::Result<()> {
    let Some((all, topmost)) = images_folder().zip(Framework::each(&manifest.frameworks).last()) else { return Ok(()) };
    let path = topmost.place(&all).with_added_extension(EXTENSION);
    let age = fs::metadata(&path).and_then(|facts| facts.modified()).map(|time| time.elapsed().unwrap_or_default());
    let is_done = Framework::each(&manifest.frameworks).all(|framework| framework.is_complete(&all));
    if is_done || age.is_ok_and(|age| age < FORGOTTEN_AFTER) || limit() < LEAST_LIMIT {
        return Ok(());
    }
    // Under a quota, even idle time is taken from the program.
    if limits::has_processor_quota() || limits::physical_memory() < LEAST_MEMORY {
        return Err(io::Error::other("there is little memory, or a quota on processors; run `claret setup`"));
    }
    let mut request = Writer::default();
    write_paths(request.number(manifest.processor.bits()), &manifest.frameworks);
    store::create_folder(&all)?;
    store::replace(&path, &request.bytes)?;
    // It outlives this process, and is not waited for.
    program.command_for(&path)?.spawn().map(drop)
}

fn read(path: &Path) -> Option<(Processor, Vec<PathBuf>)> {
    let bytes = claret_sys::files::map(&claret_sys::files::open_own(path).ok()??).ok()?;
    let reader = &mut Reader::new(bytes);
    Processor::from_bits(reader.number()?).zip(read_paths(reader))
}

pub fn serve(path: &Path) -> Result<(), Box<dyn Error>> {
    claret_sys::thread::run_only_when_idle();
    let began = std::time::Instant::now();
    while began.elapsed() < DELAY && path.exists() {
        std::thread::sleep(Duration::from_secs(1));
    }
    let Some((_, folders)) = read(path).filter(|(processor, _)| processor.choose()) else { return Ok(()) };
    let all = path.parent().ok_or("the request is in no folder")?;
    // The home folder may be deleted at any time, and must then not be made again.
    let steps = std::sync::atomic::AtomicUsize::new(0);
    let end_if_withdrawn = |_| {
        if steps.fetch_add(1, std::sync::atomic::Ordering::Relaxed).is_multiple_of(1024) && !path.exists() {
            std::process::exit(0);
        }
    };
    for framework in Framework::each(&folders) {
        if path.exists() {
            framework.make(all, Some(1), &end_if_withdrawn)?;
        }
    }
    Ok(fs::remove_file(path)?)
}
