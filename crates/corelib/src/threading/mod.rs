//! `System.Threading`.

use crate::prelude::*;

pub fn thread_ending(_: &Thread) {}

/// Returns when no foreground thread but this one is left.
pub fn wait_for_foreground_threads(_: &Thread) {}
