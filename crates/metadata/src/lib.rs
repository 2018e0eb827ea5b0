//! Reads PE files, ECMA-335 tables, signatures and IL.
//!
//! Everything is read in place and on demand. Opening a file checks its headers and nothing else, so every accessor
//! checks what it touches and reports malformed input as a [`MetadataError`].

#![deny(unsafe_code)]

mod arena;
mod body;
mod edits;
mod encode;
mod error;
mod flags;
mod growable;
pub mod il;
mod in_use;
mod mapping;
mod metadata;
mod name;
mod pdb;
mod pe;
mod query;
mod reader;
mod schema;
mod signature;
#[cfg(test)]
mod tests;
mod token;

pub use arena::{Arena, Kept};
pub use body::{Clause, ClauseKind, MethodBody};
pub use encode::{SigCopier, StoredClause, encode_body, write_compressed};
pub use error::{MetadataError, OpenError, Result};
pub use flags::*;
pub use growable::{Growable, NewRow};
pub use il::op;
pub use mapping::{Stamp, peek_file};
pub use metadata::{Metadata, hash_name};
pub use name::{AssemblyName, InvalidAssemblyName, Version, public_key_token};
pub use pdb::{Await, Position, SequencePoint, Statement};
pub use pe::{Image, PdbLocation, SignedLayout};
pub use query::TypeName;
pub use reader::Reader;
pub use schema::{Col, Column, Table, col, column, row};
pub use signature::{ArrayShape, CallKind, Element, ElementType, MethodHeader, SigReader};
pub use token::{Token, Tokens};
