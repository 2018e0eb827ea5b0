//! Reads PE files, ECMA-335 tables, signatures and IL.
