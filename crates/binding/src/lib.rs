//! Strong names, the global assembly cache and .NET Framework's binding policy.
//!
//! It finds and checks files. It never loads an assembly into a runtime.
#![forbid(unsafe_code)]

mod config;
mod error;
mod gac;
mod key;
mod policy;
mod signature;

pub use error::{Error, Problem};
pub use gac::Gac;
pub use key::{KeyPair, PublicKey};
pub use policy::{Policy, answers};
pub use signature::{SignedFile, identity};
