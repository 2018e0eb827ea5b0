//! Layouts and helpers that compiled code, the collector and the runtime share.
