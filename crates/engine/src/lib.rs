//! The tiers: when and how each method is interpreted, compiled and linked. See docs/tiers.md.
//!
//! The modules form layers, and each uses only those before it:
//!
//! | Modules | Hold |
//! |---|---|
//! | `options`, `refusal`, `stats`, `history`, `state` | Plain data and rules |
//! | `maps`, `watch`, `saved`, `tree_plan`, `trees`, `bytecode`, `baseline` | What is known of a method |
//! | `link`, `quick`, `recording`, `interpret`, `background`, `jit`, `foresight`, `first_tier`, `speculation`, `debuggable` | The mechanisms |
//! | `tiers`, `prejit` | What is done when |
//!
//! Running code calls up through [`baseline::Driver`] and [`speculation::Recovery`], which [`Tiers`] implements.

mod background;
mod baseline;
mod bytecode;
mod debuggable;
mod first_tier;
mod foresight;
mod general;
mod history;
mod interpret;
mod jit;
pub mod link;
pub mod maps;
mod operations;
mod options;
pub mod prejit;
mod quick;
mod recording;
mod refusal;
mod saved;
mod speculation;
mod state;
mod stats;
mod tiers;
mod tree_plan;
mod trees;
pub mod watch;

pub use baseline::Baseline;
pub use bytecode::bind;
pub use debuggable::discard_unsuitable;
pub use general::GeneralCode;
pub use history::Event;
pub use jit::static_value;
pub use options::{Options, Policy};
pub use quick::Hurried;
pub use refusal::{NotCompiled, Refusal, contained};
pub use saved::SavedCode;
pub use state::{GeneralStage, State};
pub use stats::{Counter, Stats};
pub use tiers::Tiers;
