//! Where images are, and which of them are this build's.

use std::path::{Path, PathBuf};

use claret_image::{Build, Stubs, store};
use claret_isa::Processor;
use claret_types::{Assembly, Sharing};

/// How images name the methods that the runtime makes.
pub const STUBS: Stubs = Stubs {
    number: claret_stubs::stub_number,
    arguments: claret_stubs::stub_arguments,
    make: claret_stubs::numbered_stub,
};

/// Each has images of its own.
pub const SHARINGS: [Sharing; 3] = [Sharing::Alone, Sharing::Framework, Sharing::All];

const DEFAULT_LIMIT_IN_MEGABYTES: u64 = 1024;

pub fn build_for(sharing: Sharing, processor: Processor) -> Build {
    Build::new(env!("CLARET_IDENTITY").as_bytes(), sharing as u64, processor.bits())
}

pub fn this_build(sharing: Sharing) -> Build {
    build_for(sharing, Processor::current())
}

/// Where runs leave their code.
pub fn cache_folder() -> Option<PathBuf> {
    Some(claret_host::cache_folder()?.join("images"))
}

/// The most bytes that it may hold.
pub fn limit() -> u64 {
    let given = std::env::var("CLARET_CACHE_LIMIT").ok().and_then(|megabytes| megabytes.trim().parse().ok());
    given.unwrap_or(DEFAULT_LIMIT_IN_MEGABYTES).saturating_mul(1 << 20)
}

/// A name in the cache, without an extension. Each kind of code and each processor has its own.
pub fn cached_name(label: &str, identity: &[u8], sharing: Sharing, processor: Processor) -> String {
    store::file_name(label, &[identity, &[sharing as u8], &processor.bits().to_le_bytes()].concat())
}

/// Where `ngen` installs images.
pub fn installed_folder() -> Option<PathBuf> {
    Some(claret_host::data_folder()?.join("ngen"))
}

/// It is named after what the assembly is, so that it still serves when that has moved.
pub fn installed_path(folder: &Path, assembly: Assembly) -> PathBuf {
    folder.join(store::file_name(&assembly.name().name, &assembly.mvid())).with_added_extension(store::EXTENSION)
}

/// Where an image that ships with a program is.
pub fn shipped_path(program: &Path, sharing: Sharing) -> PathBuf {
    program.with_extension(match sharing {
        Sharing::Alone => "claret",
        Sharing::Framework => "domains.claret",
        Sharing::All => "shared-domains.claret",
    })
}
