//! Machine-independent passes over the IR.
