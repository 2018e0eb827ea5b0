//! Turns IR into machine code with Cranelift.
