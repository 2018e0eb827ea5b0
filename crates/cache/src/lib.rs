//! Saved code: finding it for a run, and leaving more for the next. See docs/images.md.
//!
//! | Modules | Hold |
//! |---|---|
//! | `places`, `shelf`, `spool`, `contents`, `mentions`, `secrets` | Where images and journals are, what a record depends on, and what it may not hold |
//! | `maps`, `symbols`, `profiles`, `optimized`, `manifest`, `report` | How each kind of record is written and read |
//! | `view`, `hot`, `linked`, `copied`, `shared`, `ahead`, `sources`, `scope`, `images` | Using images in a run |
//! | `journal`, `outbox` | What a run hands over |
//! | `general`, `replay`, `merging`, `libraries`, `saver`, `reach`, `ngen`, `frameworks`, `unattended`, `shipping` | Making images, in a process that runs no program |

mod ahead;
mod contents;
mod copied;
pub mod frameworks;
mod general;
mod hot;
mod images;
mod journal;
mod libraries;
mod linked;
mod manifest;
mod maps;
mod mentions;
mod merging;
pub mod ngen;
mod optimized;
mod outbox;
mod places;
mod profiles;
mod reach;
mod replay;
pub mod report;
pub mod saver;
mod scope;
mod secrets;
mod shared;
mod shelf;
pub mod shipping;
mod sources;
pub mod spool;
mod symbols;
mod unattended;
mod view;
mod wish;

pub use claret_isa::Processor;
pub use images::Images;
pub use places::{cache_folder, limit};
