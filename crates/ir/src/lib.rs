//! Claret's SSA intermediate representation.
