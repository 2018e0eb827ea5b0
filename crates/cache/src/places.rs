//! Where images are, and which of them are this build's.

use std::path::{Path, PathBuf};

use claret_image::{Build, Stubs, store};
use claret_types::Sharing;

/// How images name the methods that the runtime makes.
pub const STUBS: Stubs = Stubs { number: claret_stubs::stub_number, make: claret_stubs::numbered_stub };

/// Each has images of its own.
pub const SHARINGS: [Sharing; 3] = [Sharing::Alone, Sharing::Framework, Sharing::All];

/// `None` if the linker gave this program no identity.
pub fn this_build(sharing: Sharing) -> Option<Build> {
    Some(Build::new(buildid::build_id()?, claret_codegen::fingerprint() << 2 | sharing as u64))
}

/// Domain-neutral code has images of its own.
pub fn cached_path(folder: &Path, root: &Path, sharing: Sharing) -> PathBuf {
    match sharing {
        Sharing::Alone => store::image_path(folder, root),
        _ => store::image_path(folder, &root.with_added_extension(format!("{sharing:?}"))),
    }
}

/// Where runs leave their code.
pub fn cache_folder() -> Option<PathBuf> {
    Some(claret_host::cache_folder()?.join("images"))
}

/// Where `ngen` installs images.
pub fn installed_folder() -> Option<PathBuf> {
    Some(claret_host::data_folder()?.join("ngen"))
}
