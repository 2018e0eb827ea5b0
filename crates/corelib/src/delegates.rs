//! delegates
