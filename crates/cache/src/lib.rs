//! Saved code: finding it for a run, and leaving more for the next. See docs/images.md.
//!
//! | Modules | Hold |
//! |---|---|
//! | `places`, `mentions`, `secrets` | Where images are, what a record depends on, and what it may not hold |
//! | `maps`, `symbols`, `profiles`, `optimized`, `report` | How each kind of record is written and read |
//! | `journal`, `general`, `saver`, `reach`, `ngen` | Making images, in a run and in a process that runs no program |
//! | `hot`, `linked`, `images` | Using them |

mod general;
mod hot;
mod images;
mod journal;
mod linked;
mod maps;
mod mentions;
pub mod ngen;
mod optimized;
mod places;
mod profiles;
mod reach;
pub mod report;
pub mod saver;
mod secrets;
mod symbols;

pub use images::Images;
pub use places::cache_folder;
